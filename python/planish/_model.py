"""Loading and running."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from planish import _native
from planish._errors import ArgumentError
from planish._origin import Origin, Recipe, open_source, reload
from planish._values import encode_name, numpy_dtype

Path: TypeAlias = str | os.PathLike[str]
Shapes: TypeAlias = Mapping[str, str | Sequence[int | str | None]]


@dataclass(frozen=True)
class Port:
    """An input or an output of a model."""

    name: str
    dtype: np.dtype[Any] | None
    """`object` for strings, and None if it is not known."""
    shape: tuple[int | str | None, ...] | None
    """A dimension that is not fixed is its name, or None if it has none. The whole is None if the rank is unknown."""
    is_sequence: bool = False
    """The value is a list of such arrays."""
    is_optional: bool = False
    """The value may be None."""


def _ports(described: Iterable["_native.PortFields"], *, with_default: bool = False) -> list[Port]:
    return [
        Port(name, numpy_dtype(code) if code else None, shape, is_sequence, is_optional)
        for name, code, shape, is_sequence, is_optional, has_default in described
        if has_default == with_default
    ]


class Model:
    """A compiled model, from `load`. It may be run from many threads at once, and pickled."""

    __module__ = "planish"  # the one name that a pickle holds

    def __init__(self, handle: _native.Handle, origin: Origin) -> None:
        self._handle, self._origin = handle, origin

    def __getstate__(self) -> Recipe:
        return self._origin.recipe()

    def __setstate__(self, recipe: Recipe) -> None:
        self._handle, self._origin = reload(recipe)

    def __copy__(self) -> "Model":
        return self.clone()

    def __deepcopy__(self, memo: object) -> "Model":
        return self.clone()

    def __repr__(self) -> str:
        inputs, outputs = ([port.name for port in ports] for ports in (self.inputs, self.outputs))
        return f"<planish.Model from {inputs} to {outputs}>"

    @cached_property
    def inputs(self) -> list[Port]:
        """The inputs that the model has no value for."""
        return _ports(self._handle.inputs())

    @cached_property
    def overridable_inputs(self) -> list[Port]:
        """The inputs that take a value from the model when they are left out."""
        return _ports(self._handle.inputs(), with_default=True)

    @cached_property
    def outputs(self) -> list[Port]:
        return _ports(self._handle.outputs())

    @cached_property
    def metadata(self) -> dict[str, str]:
        return dict(self._handle.properties())

    def run(self, inputs: Mapping[str, object]) -> dict[str, Any]:
        """Runs on arrays by name, and gives new arrays by name, in the model's order.

        An array is anything that offers NumPy's interface, the buffer protocol or DLPack.
        It may have any memory layout, but must have the input's element type: nothing is cast.
        A sequence is a list of arrays, and an optional that holds nothing is None.
        """
        return self._handle.run(inputs)

    def reset(self) -> None:
        """Puts a stateful model back in its first state."""
        self._handle.reset()

    def clone(self) -> "Model":
        """A model that shares this one's weights, with fresh state."""
        return Model(self._handle.clone(), self._origin)


def _names(names: str | Iterable[str] | None) -> Iterable[str]:
    return [names] if isinstance(names, str) else names or ()


def _shape_text(shape: str | Sequence[int | str | None]) -> str:
    return shape if isinstance(shape, str) else ",".join("?" if dim is None else str(dim) for dim in shape)


def encode_settings(
    shapes: Shapes | None,
    inputs: Iterable[str] | None,
    outputs: Iterable[str] | None,
    skip: Iterable[str],
    weights: Path | None,
    **others: str | None,
) -> list[tuple[str, bytes]]:
    """The keys and values of planish_options_set."""
    settings = [
        *others.items(),
        ("weights", None if weights is None else os.fspath(weights)),
        *(("shape", f"{name}={_shape_text(shape)}") for name, shape in (shapes or {}).items()),
        *(("input", name) for name in _names(inputs)),
        *(("output", name) for name in _names(outputs)),
        *(("skip", name) for name in _names(skip)),
    ]
    return [(key, encode_name(value)) for key, value in settings if value is not None]


def load(
    path_or_bytes: Path | bytes | bytearray | memoryview,
    threads: int | None = None,
    precision: str = "f32",
    backend: str = "cpu",
    shapes: Shapes | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    weights: Path | None = None,
    signature: str | None = None,
    skip: Iterable[str] = (),
) -> Model:
    """Reads a model, whose format is told by its content, and compiles it.

    Args:
        path_or_bytes: The model's file, or what that holds. Either may be overwritten once this returns.
        threads: How many to run on; by default, as many as the process may use.
        precision: "f32"; "fast", which multiplies in scaled int16; or "bf16", which only "onednn" takes.
        backend: "cpu", "onednn", or "reference", which is slow and rewrites nothing.
        shapes: Shapes for inputs, as in `{"image": ("N", 3, 224, 224)}`.
        inputs: Tensors at which to cut the graph and start.
        outputs: Tensors at which to cut the graph and stop.
        weights: The file of weights, for formats that keep them apart.
        signature: The signature to use, for formats that have several.
        skip: Rules to leave out, as `planish rules` names them.
    """
    count = None if threads is None else str(threads)
    encoded = encode_settings(
        shapes, inputs, outputs, skip, weights, threads=count, precision=precision, backend=backend, signature=signature
    )
    if isinstance(path_or_bytes, bytes | bytearray | memoryview):
        return Model(*open_source(bytes(path_or_bytes), encoded))
    if isinstance(path_or_bytes, str | os.PathLike):
        return Model(*open_source(os.fsdecode(path_or_bytes), encoded))
    raise ArgumentError(f"a model must be a path or bytes, not {type(path_or_bytes).__name__}")
