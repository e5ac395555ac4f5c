"""The benchmark's chart shows the ratios that were measured."""

from xml.etree import ElementTree

import pytest

from bench import chart


def drawn(ratios):
    rows = [{"model": model, "threads": 1, "ratios": {"vs fastest": ratio}} for model, ratio in ratios.items()]
    return ElementTree.fromstring(chart.draw([{"precision": "f32", "speed": rows}]))


def test_bars_are_in_proportion_and_end_with_the_mean():
    picture = drawn({"<loss>": 0.5, "win": 2.0})
    assert {"<loss>", "0.50", "2.00", "1.00"} <= {*picture.itertext()}
    *_, loss, win, mean, _ = (float(box.get("width")) for box in picture.findall("{*}rect"))
    assert (loss / mean, win / mean) == pytest.approx((0.5, 2), rel=0.02)


def test_a_model_that_failed_leaves_no_mean():
    assert [*drawn({"failed": None, "win": 2.0}).itertext()].count("2.00") == 1
