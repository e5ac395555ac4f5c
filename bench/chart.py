"""Draws the ratios in the benchmark's JSON files as bars: a panel for each thread count, a colour for each file."""

import argparse
import html
import json
import math
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

Document = dict[str, Any]
_Ratios = dict[str, float]  # by model

_MEAN = "geometric mean"
_COLOURS = ("#2f6db5", "#e08a1e", "#4c9a62")
_INK, _FAINT = "#24292f", "#dde1e6"
_MARGIN, _TOP, _CHARACTER, _PANEL, _GUTTER, _BAR, _GAP = 16, 84, 7, 260, 48, 11, 8


def draw(documents: Sequence[Document]) -> str:
    """The SVG text. A model that an engine could not run has no bar."""
    thread_counts = sorted({row["threads"] for document in documents for row in document["speed"]})
    panels = {threads: [_ratios(document, threads) for document in documents] for threads in thread_counts}
    models = [*dict.fromkeys(row["model"] for document in documents for row in document["speed"]), _MEAN]
    largest = max([1, *(ratio for panel in panels.values() for series in panel for ratio in series.values())])
    pitch = _BAR * len(documents) + _GAP
    tops = {model: _TOP + _GAP + pitch * index for index, model in enumerate(models)}
    left, bottom = _MARGIN + _CHARACTER * max(map(len, models)), _TOP + _GAP + pitch * len(models)

    parts = [*_heading(documents)]
    parts += [_text(left - 8, top + (pitch - _GAP) / 2, model, "end", model == _MEAN) for model, top in tops.items()]
    for index, (threads, panel) in enumerate(panels.items()):
        x = left + index * (_PANEL + _GUTTER)
        parts.append(_text(x, _TOP - 12, "1 thread" if threads == 1 else f"{threads} threads", bold=True))
        parts += _panel(panel, tops, x, bottom, largest)
    width, height = left + len(panels) * (_PANEL + _GUTTER), bottom + 30
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
            f' font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{_INK}">',
            _box(0, 0, width, height, "white"),
            *parts,
            "</svg>\n",
        ]
    )


def _ratios(document: Document, threads: int) -> _Ratios:
    found = {row["model"]: row["ratios"]["vs fastest"] for row in document["speed"] if row["threads"] == threads}
    ratios = {model: ratio for model, ratio in found.items() if ratio}
    return ratios | {_MEAN: statistics.geometric_mean(ratios.values())} if found and ratios == found else ratios


def _heading(documents: Sequence[Document]) -> Iterator[str]:
    yield _text(_MARGIN, 20, "Speed relative to the fastest peer in f32 (above 1, Planish is faster)", bold=True)
    for index, document in enumerate(documents):
        x = _MARGIN + 110 * index
        yield _box(x, 36, _BAR, _BAR, _COLOURS[index])
        yield _text(x + _BAR + 6, 36 + _BAR / 2, f"Planish, {document['precision']}")


def _panel(panel: list[_Ratios], tops: dict[str, int], left: float, bottom: float, largest: float) -> Iterator[str]:
    unit = _PANEL / largest
    step = 0.5 if largest <= 3 else math.ceil(largest / 6)
    for tick in (step * index for index in range(int(largest / step) + 1)):
        yield _box(left + tick * unit, _TOP, 1, bottom - _TOP, _FAINT)
        yield _text(left + tick * unit, bottom + 12, f"{tick:g}", "middle")
    for index, series in enumerate(panel):
        for model, ratio in series.items():
            top = tops[model] + index * _BAR
            yield _box(left, top, ratio * unit, _BAR - 1, _COLOURS[index])
            # The number of a loss stands clear of the line at 1.
            yield _text(left + max(ratio, 1) * unit + 4, top + _BAR / 2, f"{ratio:.2f}", bold=model == _MEAN, size=10)
    yield _box(left + unit, _TOP, 1, bottom - _TOP, _INK)


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" fill="{colour}"/>'


def _text(x: float, middle: float, text: str, anchor: str = "start", bold: bool = False, size: int = 12) -> str:
    style = f'text-anchor="{anchor}" font-size="{size}"' + (' font-weight="bold"' if bold else "")
    return f'<text x="{x:.0f}" y="{middle + size / 3:.0f}" {style}>{html.escape(text)}</text>'


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chart", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, metavar="JSON", help="written by `python -m bench --json`")
    parser.add_argument("-o", dest="chart", required=True, type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    if len(options.results) > len(_COLOURS):
        parser.error(f"a chart takes at most {len(_COLOURS)} files")
    try:
        options.chart.write_text(draw([json.loads(path.read_text()) for path in options.results]))
    except (OSError, json.JSONDecodeError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
