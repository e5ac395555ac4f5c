"""Times Planish beside ONNX Runtime and OpenVINO. Run it with `python -m bench`."""
