"""No sound conversion is refused, and few are left unverified."""

import onnx
import pytest
from random_graphs import draw_case
from test_onnx_suite import CASES, required_inputs
from traps import CASES as TRAPS

import planish


@pytest.fixture
def verified(tmp_path):
    def convert(name, source, **options):
        try:
            return bool(planish.convert(source, tmp_path / "out.onnx", **options).verification)
        except planish.MismatchError as error:
            pytest.fail(f"{name}: {error}")

    return convert


def test_the_onnx_suite(verified):
    """The others mostly have empty or constant outputs, or take a shape as an input."""
    assert sum(verified(case.name, case.model) for case in CASES) > 0.9 * len(CASES)


@pytest.mark.slow
def test_the_onnx_suite_on_its_own_inputs(verified):
    def feeds(case):
        names = (value.name for value in required_inputs(onnx.load_from_string(case.model)))
        return dict(zip(names, case.data_sets[0][0], strict=False))

    assert sum(verified(case.name, case.model, feeds=feeds(case)) for case in CASES) > 0.9 * len(CASES)


@pytest.mark.parametrize("trap", TRAPS.values(), ids=TRAPS)
def test_a_trap(verified, trap):
    model, all_feeds = trap.build()
    verdicts = [verified(trap.name, model.SerializeToString(), feeds=feeds) for feeds in (None, *all_feeds)]
    # One gives the same bool for any input, and the other has no elements.
    assert verdicts[0] == (trap.name not in ("two_random_draws_differ", "reshape_chain_with_allowzero"))


@pytest.mark.parametrize("seeds", [range(100), pytest.param(range(100, 400), marks=pytest.mark.slow)], ids=str)
def test_random_graphs(verified, seeds):
    """Some have constant outputs, such as a shape."""
    assert sum(verified(seed, draw_case(seed).model().SerializeToString()) for seed in seeds) > 0.75 * len(seeds)
