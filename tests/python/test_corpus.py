"""Other people's ONNX models agree with ONNX Runtime."""

import pytest
from support import relative_error, run_onnxruntime

import planish
from bench.corpus import cases

CASES = [pytest.param(case, id=case.name) for case in cases()]


@pytest.mark.usefixtures("corpus")
@pytest.mark.parametrize("case", CASES or [None])  # without a corpus, the fixture says why it skips
def test_agrees_with_onnxruntime(case):
    model = planish.load(case.path)
    inputs = [case.feeds(seed) for seed in range(2)]
    expected = [run_onnxruntime(case.path, feeds) for feeds in inputs]
    for name in expected[0]:
        assert relative_error(expected[0][name], expected[1][name]) > case.error_bound, f"{name} ignores the input"
    for feeds, outputs in zip(inputs, expected, strict=True):
        assert relative_error(model.run(feeds), outputs) <= case.error_bound


@pytest.mark.usefixtures("corpus")
@pytest.mark.parametrize("case", CASES or [None])
def test_converts_and_is_verified(case, tmp_path):
    verification = planish.convert(case.path, tmp_path / "out.onnx").verification
    assert verification, verification.reason
