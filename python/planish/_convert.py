"""Converting and checking."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from planish import _native
from planish._errors import ArgumentError
from planish._model import Path, Shapes, encode_settings
from planish._report import Change, Layer, MismatchError, Report, Verification
from planish._values import as_dict, encode_name

if TYPE_CHECKING:
    from onnx import ModelProto


def _encode_path(path: object, role: str) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"{role} must be a path, not {type(path).__name__}")
    return encode_name(os.fsdecode(path))


def _encode_feeds(feeds: Mapping[str, object] | None) -> list[tuple[bytes, object]]:
    return [] if feeds is None else [(encode_name(name), value) for name, value in as_dict(feeds).items()]


def _verification(fields: "_native.VerificationFields") -> Verification:
    verdict, reason, error, tolerance, samples, tensor, rule, node, rows = fields
    layers = tuple(Layer(*row) for row in rows)
    if verdict == "unverified":
        return Verification(verdict, reason, None, None, samples, tensor, rule, node, layers)
    return Verification(verdict, reason, error, tolerance, samples, tensor, rule, node, layers)


def _convert(
    source: Path | bytes | bytearray | memoryview,
    destination: bytes | None,
    settings: list[tuple[str, bytes]],
    feeds: Mapping[str, object] | None,
) -> tuple[Report, memoryview]:
    if isinstance(source, bytes | bytearray | memoryview):
        fields = _native.convert(None, source, destination, settings, _encode_feeds(feeds))
    else:
        fields = _native.convert(_encode_path(source, "the source"), b"", destination, settings, _encode_feeds(feeds))
    totals, operators, rules, data_path, state, verification, model = fields
    nodes, size, opset = (Change(before, after) for _, before, after in totals)
    by_operator = {name: Change(before, after) for name, before, after in operators}
    report = Report(nodes, size, opset, by_operator, dict(rules), data_path, _verification(verification), state)
    if report.verification.verdict == "mismatch":
        raise MismatchError(report)
    return report, memoryview(b"") if model is None else model.data


def _job_settings(opset: int | None, verify: bool) -> dict[str, str | None]:
    return {"opset": None if opset is None else str(opset), "verify": "true" if verify else "false"}


def convert(
    source: Path | bytes | bytearray | memoryview,
    destination: Path,
    opset: int | None = None,
    layout: str | None = None,
    skip: Iterable[str] = (),
    verify: bool = True,
    shapes: Shapes | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    weights: Path | None = None,
    signature: str | None = None,
    *,
    feeds: Mapping[str, object] | None = None,
) -> Report:
    """Simplifies a model, checks the result against it, and writes the result.

    Args:
        source: The model's file, or what that holds.
        destination: The file to write, which may be the source. Its extension tells the format: ".onnx",
            ".tflite" or ".circle".
        opset: The version of ONNX's operators to write; by default, the source's.
        layout: "nhwc" or "nchw": the order of axes for the inputs and outputs that are images.
        skip: Rules to leave out, as `planish rules` names them.
        verify: Whether to run both models and compare them.
        feeds: Arrays to verify on, by the inputs' names. The other inputs get seeded values.

    The other arguments are those of `load`.

    Raises:
        MismatchError: The result differs from the source. Nothing was written.
    """
    settings = encode_settings(
        shapes, inputs, outputs, skip, weights, signature=signature, layout=layout, **_job_settings(opset, verify)
    )
    return _convert(source, _encode_path(destination, "the destination"), settings, feeds)[0]


def simplify(
    model: "ModelProto",
    *,
    opset: int | None = None,
    skip: Iterable[str] = (),
    verify: bool = True,
    shapes: Shapes | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    feeds: Mapping[str, object] | None = None,
) -> "ModelProto":
    """Like `convert`, but from an `onnx.ModelProto` to a new one. It warns if the result could not be verified."""
    if not hasattr(model, "SerializeToString"):
        raise ArgumentError(f"the model must be an onnx.ModelProto, not {type(model).__name__}")
    settings = encode_settings(shapes, inputs, outputs, skip, None, **_job_settings(opset, verify))
    report, result = _convert(model.SerializeToString(), None, settings, feeds)
    if verify and not report.verification:
        warnings.warn(f"the simplified model is not verified: {report.verification.reason}", stacklevel=2)
    simplified: ModelProto = type(model).FromString(result)
    return simplified


def check(
    first: Path,
    second: Path | None = None,
    *,
    precision: str = "f32",
    skip: Iterable[str] = (),
    shapes: Shapes | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    weights: Path | None = None,
    signature: str | None = None,
    feeds: Mapping[str, object] | None = None,
) -> Verification:
    """Compares two models as `convert` does, or one model with the optimised form in which Planish runs it.

    With `precision="fast"`, it compares one model's outputs in that precision with those in f32.

    The other keywords are those of `convert`. A mismatch raises nothing: the result is true only on agreement.
    """
    settings = encode_settings(shapes, inputs, outputs, skip, weights, signature=signature, precision=precision)
    other = None if second is None else _encode_path(second, "a model")
    return _verification(_native.check(_encode_path(first, "a model"), other, settings, _encode_feeds(feeds)))
