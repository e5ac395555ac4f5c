"""A model to measure, and how its outputs are judged."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Tensors = dict[str, Array]


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    feeds: Callable[[int], Tensors]  # the same seed always gives the same inputs
    error_bound: float
    gflop: float | None = None


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


Named = TypeVar("Named", bound=_HasName)


def select(cases: list[Named], filters: list[str]) -> list[Named]:
    """The cases whose name contains any of the filters; all without filters. Exits if one matches nothing."""
    for text in filters:
        if not any(text in case.name for case in cases):
            raise SystemExit(f"no model's name contains '{text}'; there are {', '.join(case.name for case in cases)}")
    return [case for case in cases if not filters or any(text in case.name for text in filters)]


def relative_error(actual: Tensors, expected: Tensors) -> float:
    """The L2 norm of the difference over that of the expected output, for the worst output.

    A missing output, a wrong shape or type, and NaN all give infinity, so that they fail any bound.
    """
    if actual.keys() != expected.keys():
        return math.inf
    return max(_output_error(actual[name], expected[name]) for name in expected)


def _output_error(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    exact = expected.astype(np.float64)
    difference = _l2_norm(actual.astype(np.float64) - exact)
    if difference == 0:
        return 0.0
    size = _l2_norm(exact)
    return difference / size if size > 0 and math.isfinite(difference) else math.inf


def _l2_norm(values: Array) -> float:
    # np.linalg.norm would wake the BLAS threads, which then spin beside the engine being timed.
    return math.sqrt(np.square(values).sum())
