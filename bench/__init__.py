"""Times Planish beside ONNX Runtime and OpenVINO. Run it with `python -m bench`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
