"""Other people's TFLite models agree with LiteRT."""

import pytest
from support import relative_error, run_onnxruntime

import planish
from bench import engines
from bench.corpus import cases

CASES = [pytest.param(case, id=case.name) for case in cases(".tflite")]


@pytest.mark.usefixtures("corpus")
@pytest.mark.parametrize("case", CASES or [None])  # without a corpus, the fixture says why it skips
def test_agrees_with_litert(case, tmp_path):
    model, oracle = planish.load(case.path), engines.loader(engines.LITERT)(case.path, 1)
    verification = planish.convert(case.path, tmp_path / "out.onnx").verification
    assert verification, verification.reason
    state, expected = {}, []
    for seed in range(2):
        feeds = case.feeds(seed)
        expected.append(list(oracle(feeds).values()))
        assert relative_error(list(model.run(feeds).values()), expected[-1]) <= case.error_bound
        named = dict(zip((port.name for port in model.inputs), feeds.values(), strict=True))
        outputs = run_onnxruntime(tmp_path / "out.onnx", named | state)
        assert relative_error([outputs.pop(port.name) for port in model.outputs], expected[-1]) <= case.error_bound
        state = {name.removesuffix("_next"): array for name, array in outputs.items()}
    for first, second in zip(*expected, strict=True):
        assert relative_error(first, second) > case.error_bound, "an output ignores the input"
