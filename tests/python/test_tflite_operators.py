"""Each TFLite operator against LiteRT: as we run it, and as ONNX Runtime runs our conversion of it."""

import numpy as np
import onnx
import pytest
from support import relative_error, run_onnxruntime
from tflite_cases import CASES
from tflite_models import LiteRT

import planish

RUNS = 3  # of the same inputs, which differ in their outputs if there is state


def assert_close(actual, expected, case):
    for (name, array), tensor in zip(expected.items(), case.model.main.root.outputs, strict=True):
        assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape)
        if array.dtype.kind == "f":
            assert relative_error(actual[name], array) <= case.error
        else:
            steps = case.steps if case.model.main.root.tensors[tensor].quantization else 0
            np.testing.assert_allclose(actual[name].astype(np.int64), array.astype(np.int64), rtol=0, atol=steps)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_operator(case, tmp_path):
    content, feeds = bytes(case.model), case.model.main.feeds
    oracle, model = LiteRT(content, case.xnnpack), planish.load(content, threads=1)
    report = planish.convert(content, tmp_path / "model.onnx", verify=False)
    converted, state = onnx.load(tmp_path / "model.onnx"), {}
    onnx.checker.check_model(converted)
    for _ in range(RUNS if report.state else 1):
        expected, actual = oracle.run(feeds), model.run(feeds)
        assert list(actual) == list(expected)
        assert_close(actual, expected, case)
        outputs = run_onnxruntime(converted, feeds | state)
        assert_close(outputs, expected, case)
        state = {name.removesuffix("_next"): array for name, array in outputs.items() if name not in expected}
        assert len(state) == report.state
