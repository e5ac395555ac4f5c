"""Each allocation fails in turn. tests/frameworks does the same for the other formats."""

import pytest
from support import DIGITS, assert_survives_starving

import planish


@pytest.mark.parametrize("destination", [None, "out.onnx", "out.tflite"])
@pytest.mark.parametrize("source", ["in.onnx", "in.tflite"])
def test_loading_running_and_converting(source, destination, tmp_path):
    planish.convert(DIGITS, tmp_path / source, verify=False)
    assert_survives_starving(tmp_path / source, "1,1,8,8", tmp_path / "written", destination)
