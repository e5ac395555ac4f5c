"""Planish behind ONNX Runtime's interface for inference.

    import planish.onnxruntime as ort

To stand in for `onnxruntime` in other people's code, set `sys.modules["onnxruntime"] = ort` before importing that.
"""

import planish
from planish.onnxruntime import capi
from planish.onnxruntime._binding import IOBinding, OrtValue
from planish.onnxruntime._description import ModelMetadata, NodeArg
from planish.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from planish.onnxruntime._providers import get_all_providers, get_available_providers, get_device
from planish.onnxruntime._session import InferenceSession

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

# The release of ONNX Runtime whose interface this follows: clients compare it with the least that they need.
__version__ = "1.32.0"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"Planish {planish.__version__}, behind the interface of ONNX Runtime {__version__}"


def disable_telemetry_events() -> None:
    """Planish has no telemetry."""


def set_default_logger_severity(severity: int, /) -> None:
    """Planish logs nothing."""


def set_default_logger_verbosity(verbosity: int, /) -> None:
    """Planish logs nothing."""
