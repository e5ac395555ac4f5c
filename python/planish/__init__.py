"""Planish loads a trained neural network, compiles it, and runs it on the CPU.

model = planish.load("model.onnx")
outputs = model.run({"image": array})
"""

from planish._errors import ArgumentError, Error, FileError, ModelError, OutOfMemoryError, UnsupportedError
from planish._model import Model, Port, load
from planish._native import version as __version__

__all__ = [
    "ArgumentError",
    "Error",
    "FileError",
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "Port",
    "UnsupportedError",
    "__version__",
    "load",
]
