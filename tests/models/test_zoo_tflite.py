"""The zoo converts to TFLite, and LiteRT gives the source's outputs."""

import pytest
from tflite_written import assert_litert_agrees, operators_in, parsed

import planish
from bench import zoo

PLAIN_CNNS = [case for case in zoo.cases() if case.name.startswith(("resnet", "mobilenet", "efficientnet"))]


@pytest.mark.parametrize("case", zoo.cases(), ids=lambda case: case.name)
def test_agrees_in_litert(case, tmp_path):
    zoo.build_missing([case])
    out = tmp_path / "out.tflite"
    assert_litert_agrees(case.path, out, case.feeds(0), case.error_bound)
    out.unlink()


@pytest.mark.parametrize("case", PLAIN_CNNS, ids=lambda case: case.name)
def test_no_transpose_and_no_loose_bias(case, tmp_path):
    zoo.build_missing([case])
    out = tmp_path / "out.tflite"
    assert planish.convert(case.path, out, layout="nhwc").verification
    model = parsed(out)
    for name, operator in operators_in(model):
        assert name not in ("TRANSPOSE", "RELU", "RELU6")
        assert name not in ("ADD", "SUB") or not any(model.subgraphs[0].tensors[i].buffer for i in operator.inputs)
    out.unlink()
