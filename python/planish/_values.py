"""The extension's slow path: it calls these for whatever is not a plain array of a type that NumPy has."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planish._errors import ArgumentError, Error, FileError, ModelError, OutOfMemoryError, UnsupportedError

# Both in the order of planish.h. The types from bfloat16 on are those of ml_dtypes.
_ERRORS = {1: ModelError, 2: FileError, 3: UnsupportedError, 4: ArgumentError, 5: OutOfMemoryError}
_NAMES = (
    *("float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "object", "bool", "float16", "float64"),
    *("uint32", "uint64", "complex64", "complex128", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2"),
    *("float8_e5m2fnuz", "uint4", "int4", "float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2", "float6_e2m3fn"),
    "float6_e3m2fn",
)
_CODES = {name: code for code, name in enumerate(_NAMES, start=1)}
# Planish widens these to a byte's worth of the same value; ml_dtypes leaves the upper bits to chance.
_NARROW_INTEGERS = {_CODES[name] for name in ("int4", "uint4", "int2", "uint2")}


def exception(status: int, message: str) -> Exception:
    return _ERRORS.get(status, Error)(message)


def main_thread() -> int | None:
    return threading.main_thread().ident


def dtype_name(code: int) -> str:
    if not 0 < code <= len(_NAMES):
        raise ArgumentError(f"{code} is not one of ONNX's element types")
    return _NAMES[code - 1]


def numpy_dtype(code: int) -> np.dtype[Any]:
    name = dtype_name(code)
    if code < _CODES["bfloat16"]:
        return np.dtype(name)
    try:
        import ml_dtypes

        scalar: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(scalar)
    except (ImportError, AttributeError):
        raise UnsupportedError(f"NumPy has no {name}; `pip install --upgrade ml_dtypes` adds it") from None


def as_dict(inputs: object) -> dict[str, object]:
    if not isinstance(inputs, Mapping):
        raise ArgumentError(f"inputs must be a dict from names to arrays, not {type(inputs).__name__}")
    return dict(inputs)


def encode_name(name: object) -> bytes:
    if isinstance(name, str) and "\0" not in name:
        with suppress(UnicodeEncodeError):
            return name.encode(errors="surrogateescape")
    raise ArgumentError(f"{name!r} is not a name")


def _encode_string(item: object) -> bytes:
    if isinstance(item, bytes):
        return item
    if not isinstance(item, str):
        raise ValueError(f"it holds an object of type {type(item).__name__}")
    return item.encode(errors="surrogateescape")


@lru_cache
def _code_of(dtype: np.dtype[Any]) -> int | None:
    return _CODES.get(dtype.name)  # NumPy takes longer to work out a name than a small model takes to run


def _encode_array(array: NDArray[Any]) -> tuple[int, NDArray[Any]]:
    if array.dtype.kind in "OSUT":
        strings = np.fromiter(map(_encode_string, array.flat), object, array.size)
        return _CODES["object"], strings.reshape(array.shape)
    code = _code_of(array.dtype)
    if code is None:
        raise ValueError(f"no model takes {array.dtype}")
    dtype = np.dtype(np.int8) if code in _NARROW_INTEGERS else array.dtype
    array = array.astype(dtype if dtype.isnative else dtype.newbyteorder("="), "C", copy=False)
    return code, array if array.flags.aligned else array.copy()


def _as_array(value: Any, input_type: str) -> NDArray[Any]:
    if isinstance(value, bytes) and input_type.startswith("uint8"):
        return np.frombuffer(value, np.uint8)  # NumPy would take it for one string
    # NumPy's own interface comes first, since it also carries the types of ml_dtypes.
    if not hasattr(value, "__array__") and hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def encode(value: object, input_name: str, input_type: str) -> tuple[int, NDArray[Any]]:
    """An element type and an array that is laid out as C wants it. No value changes."""
    try:
        return _encode_array(_as_array(value, input_type))
    except (ValueError, TypeError, BufferError, RuntimeError) as error:
        raise ArgumentError(f"input '{input_name}' must be {input_type}: {error}") from None


def decode(code: int, raw: NDArray[Any]) -> NDArray[Any]:
    """Gives an array of integers of the right size its type from ml_dtypes."""
    dtype = numpy_dtype(code)
    return raw.astype(dtype) if code in _NARROW_INTEGERS else raw.view(dtype)
