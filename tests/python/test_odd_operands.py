"""Operands that exporters seldom write: of unknown rank, fed where a constant is usual, empty, or with further axes."""

import numpy as np
import pytest
from support import assert_same_results, one_node_model, parse_model, reals, run_onnxruntime, run_planish
from tflite_written import assert_litert_agrees

import planish


def with_unranked(position, op, inputs, **attributes):
    """All the operands but the first and that one are constants."""
    constant = [i for i in range(1, len(inputs)) if i != position]
    model, feeds = one_node_model(op, inputs, constant=constant, **attributes)
    next(port for port in model.graph.input if port.name == f"x{position}").type.tensor_type.ClearField("shape")
    return model, feeds


IMAGE = reals(1, 2, 5, 20)
CONVOLUTIONS = {
    "Conv": [IMAGE, reals(2, 2, 1, 5), reals(2)],
    "ConvTranspose": [IMAGE, reals(2, 2, 3, 3), reals(2)],
    "DeformConv": [IMAGE, reals(2, 2, 1, 1), reals(1, 2, 5, 20), reals(2)],
}


@pytest.mark.parametrize("op", CONVOLUTIONS)
def test_groups_are_checked_though_the_bias_has_no_rank(op):
    inputs = CONVOLUTIONS[op]
    model, feeds = with_unranked(len(inputs) - 1, op, inputs)
    assert_same_results(run_planish(model, feeds), run_onnxruntime(model, feeds))
    for groups in 0, -7, 2**62 - 1:
        with pytest.raises(planish.Error, match="groups"):
            run_planish(*with_unranked(len(inputs) - 1, op, inputs, group=groups))


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_weights_are_checked_though_the_input_has_no_rank(op, gates):
    x, w, r = reals(3, 2, 5), reals(1, gates * 17, 5), reals(1, gates * 17, 17)
    model, feeds = with_unranked(0, op, [x, w, r], hidden_size=17)
    assert_same_results(run_planish(model, feeds), run_onnxruntime(model, feeds))
    for inputs in [x, w[:, :2], r], [x, w, r[:, :2]], [x, reals(5), r]:
        with pytest.raises(planish.Error, match=r"shape|rank"):
            run_planish(*with_unranked(0, op, inputs, hidden_size=17))


def test_an_empty_fill_pads_with_zeros(saved, tmp_path):
    x = reals(3, 20)
    model, feeds = one_node_model("Pad", [x, np.int64([1, 2, 0, 1]), reals(0)], constant=(1, 2))
    planish.convert(saved("pad.onnx", model), tmp_path / "pad.tflite")
    for name in "pad.onnx", "pad.tflite":
        np.testing.assert_array_equal(planish.load(tmp_path / name).run(feeds)["y0"], np.pad(x, [(1, 0), (2, 1)]))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_codes_with_a_fed_scale_are_decoded_with_a_stored_one(dtype, tmp_path):
    model = parse_model(
        f"""g (float[4,8] x, float fed) => (float[4,8] y) <float scale = {{0.125}}, {dtype} zero = {{9}}>
        {{ codes = QuantizeLinear(x, fed, zero)  y = DequantizeLinear(codes, scale, zero) }}"""
    )
    assert_litert_agrees(model, tmp_path / "out.tflite", {"x": reals(4, 8), "fed": np.array(0.25, np.float32)})


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("PRelu", [reals(3), reals(1, 1, 1)], {}),
        ("Trilu", [reals(3, 4), np.int64([[[1]]])], {}),
        ("DequantizeLinear", [np.arange(64, dtype=np.uint8).reshape(32, 2), reals(1)], {"axis": 0, "block_size": 8}),
    ],
    ids=["slope", "diagonal", "scale"],
)
def test_one_element_of_another_rank_is_written_as_tflite(op, inputs, attributes, tmp_path):
    model, _ = one_node_model(op, inputs, constant=[1], **attributes)
    assert planish.convert(model.SerializeToString(), tmp_path / "out.tflite").verification.verdict == "verified"
