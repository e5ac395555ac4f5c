"""Where clients look for ONNX Runtime's errors."""

from planish.onnxruntime.capi import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
