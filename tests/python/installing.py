"""Installs Planish as a user would, and puts it to work. It imports no build of the module."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

JOB = """
import sys, numpy, planish, planish.onnxruntime
assert planish.__file__.startswith(sys.prefix)
assert planish.convert(sys.argv[1], "digits.tflite").verification
print(planish.load(sys.argv[1]).run({"image": numpy.load(sys.argv[2])})["probabilities"].argmax())
"""


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def check_pip_install(source, folder):
    """Into a new environment in the folder, which is outside the checkout."""
    outside = {"cwd": folder, "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}}
    python, command = folder / "env/bin/python", folder / "env/bin/planish"
    output_of(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    output_of(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", source, **outside)

    model, digit = ROOT / "examples/digits.onnx", ROOT / "examples/digit.npy"
    assert command.read_bytes().startswith(b"\x7fELF")
    output_of(command, "convert", model, "simple.onnx", cwd=folder, env={})
    assert output_of(command, "run", "simple.onnx", "-i", digit, cwd=folder, env={}).endswith("at index 7\n")
    assert output_of(python, "-c", JOB, model, digit, **outside) == "7\n"
