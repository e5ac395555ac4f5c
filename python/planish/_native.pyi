from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

# Name, element type, shape, is_sequence, is_optional, has_default.
PortFields: TypeAlias = tuple[str, int, tuple[int | str | None, ...] | None, bool, bool, bool]
# Inode, size, and the time of the last change in nanoseconds.
Stamp: TypeAlias = tuple[int, int, int]
# Those of planish_header, in its order.
HeaderFields: TypeAlias = tuple[str, str, str, str, str, int]
# Those of Verification, in its order.
VerificationFields: TypeAlias = tuple[
    Literal["verified", "mismatch", "unverified"],
    str | None,
    float,
    float,
    tuple[str, ...],
    str | None,
    str | None,
    str | None,
    tuple[tuple[str, str, float], ...],
]
Changes: TypeAlias = tuple[tuple[str, int, int], ...]
# Totals, operators, rules, the path of external data, the count of state tensors, the verification, and the model if it
# has no destination.
ReportFields: TypeAlias = tuple[
    Changes, Changes, tuple[tuple[str, int], ...], str | None, int, VerificationFields, NDArray[np.uint8] | None
]

version: str

@final
class Handle:
    def run(self, inputs: Mapping[str, object], /) -> dict[str, Any]: ...
    def run_polled(self, inputs: Mapping[str, object], poll: Callable[[], None], /) -> dict[str, Any]: ...
    def inputs(self) -> tuple[PortFields, ...]: ...
    def outputs(self) -> tuple[PortFields, ...]: ...
    def properties(self) -> tuple[tuple[str, str], ...]: ...
    def files(self) -> tuple[tuple[str, Stamp], ...]: ...
    def header(self) -> HeaderFields: ...
    def reset(self) -> None: ...
    def clone(self) -> Handle: ...

def load_path(path: bytes, settings: list[tuple[str, bytes]], /) -> Handle: ...
def load_bytes(data: bytes | bytearray | memoryview, settings: list[tuple[str, bytes]], /) -> Handle: ...
def convert(
    path: bytes | None,
    data: bytes | bytearray | memoryview,
    destination: bytes | None,
    settings: list[tuple[str, bytes]],
    feeds: list[tuple[bytes, object]],
    /,
) -> ReportFields: ...
def check(
    first: bytes, second: bytes | None, settings: list[tuple[str, bytes]], feeds: list[tuple[bytes, object]], /
) -> VerificationFields: ...
