"""`make test-onednn-pip` runs this, with oneDNN where CMake finds it."""

import os

from installing import ROOT, check_pip_install, output_of

JOB = """
import sys, numpy, planish
print(planish.load(sys.argv[1], backend="onednn").run({"image": numpy.load(sys.argv[2])})["probabilities"].argmax())
"""


def test_the_command_and_the_module_find_the_plugin(tmp_path):
    check_pip_install(ROOT, tmp_path)
    programs, model, digit = tmp_path / "env/bin", ROOT / "examples/digits.onnx", ROOT / "examples/digit.npy"
    printed = output_of(programs / "planish", "run", model, "-i", digit, "--backend", "onednn", env={})
    assert printed.endswith("at index 7\n")
    environment = {"LD_PRELOAD": os.environ["LD_PRELOAD"]}
    assert output_of(programs / "python", "-c", JOB, model, digit, env=environment, cwd=tmp_path) == "7\n"
