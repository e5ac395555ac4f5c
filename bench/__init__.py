"""Times Planish beside ONNX Runtime and OpenVINO. Run it with `python -m bench`."""

import os
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
