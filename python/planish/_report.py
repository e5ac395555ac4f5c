"""What converting and checking give back."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from planish._errors import Error


class Change(NamedTuple):
    """A count in the source and in the result."""

    before: int
    after: int


class Layer(NamedTuple):
    """What one layer adds to the error of the precision "fast"."""

    name: str
    """Of the node in the model's file."""
    op: str
    error: float
    """Of the outputs, when this layer alone runs in that precision."""


@dataclass(frozen=True)
class Verification:
    """How two models compare. It is true only if they were verified to agree."""

    verdict: Literal["verified", "mismatch", "unverified"]
    reason: str | None
    """How the models differ, or why they were not compared."""
    error: float | None
    """Of the tensor that differs, or else the largest that was measured."""
    tolerance: float | None
    """The error that rounding explains in that tensor."""
    samples: tuple[str, ...]
    """The types and shapes of the inputs, for each run that counts."""
    tensor: str | None
    """The first tensor that differs."""
    rule: str | None
    """The rule that made it differ."""
    node: str | None
    """Where that rule fired."""
    layers: tuple[Layer, ...]
    """From a check of the precision "fast", the worst first."""

    def __bool__(self) -> bool:
        return self.verdict == "verified"


@dataclass(frozen=True)
class Report:
    """What a conversion did."""

    nodes: Change
    bytes: Change
    opset: Change
    operators: dict[str, Change]
    rules: dict[str, int]
    """How often each rule fired."""
    data_path: str | None
    """The file of external weights, if the result has one."""
    verification: Verification
    state: int = 0
    """So many last inputs and outputs of the result pass on what the source kept as state."""


class MismatchError(Error):
    """The result of a conversion differs from its source, so nothing was written."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return f"nothing was written: {self.report.verification.reason}"
