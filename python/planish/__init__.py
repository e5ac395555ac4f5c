"""Planish loads a trained neural network, compiles it, and runs it on the CPU.

model = planish.load("model.onnx")
outputs = model.run({"image": array})
report = planish.convert("model.onnx", "small.onnx")
"""

from planish._convert import check, convert, simplify
from planish._errors import ArgumentError, Error, FileError, ModelError, OutOfMemoryError, UnsupportedError
from planish._model import Model, Port, load
from planish._native import version as __version__
from planish._report import Change, Layer, MismatchError, Report, Verification

__all__ = [
    "ArgumentError",
    "Change",
    "Error",
    "FileError",
    "Layer",
    "MismatchError",
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "Port",
    "Report",
    "UnsupportedError",
    "Verification",
    "__version__",
    "check",
    "convert",
    "load",
    "simplify",
]
