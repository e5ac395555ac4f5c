"""Writing ONNX at an old opset: the source's own, or one that is asked for."""

from itertools import product

import numpy as np
import pytest
import tflite_models
from onnx import TensorProto, helper
from operator_cases import ints
from support import assert_same_results, make_model, one_node_model, run_onnxruntime, run_planish, value_info
from test_onnx_opsets import FORMS, assert_same, floats, forms, reals
from written import operators_in, opset_of, rewritten, written_back

import planish


@pytest.mark.parametrize("form", FORMS, ids=lambda form: f"{form.op}-{form.opset}")
def test_an_old_form_comes_back(form):
    # ONNX's checker knows neither the first nor, any longer, the second.
    convert = planish.simplify if form.op == "DynamicSlice" else written_back
    is_one_node = form.op != "GroupNormalization" and form.settings.get("spatial", 1)
    for constant in ((), range(1, len(form.inputs))):
        source, feeds = one_node_model(form.op, form.inputs, opset=form.opset, constant=constant, **form.settings)
        expected = run_onnxruntime(source, feeds)
        result = convert(source)
        assert opset_of(result) == form.opset
        assert operators_in(result) == [form.op] or not is_one_node
        assert_same(run_onnxruntime(result, feeds), expected)
        assert_same(run_onnxruntime(rewritten(source, opset=21), feeds), expected)


def new_forms():
    """Those that the suite's cases leave out."""
    x, small = reals(2, 4, 3, 5), np.arange(-6, 6).reshape(3, 4)
    nan = floats(0, 1, np.nan, -1)
    yield from forms("GreaterOrEqual", (16,), nan, floats(0))
    yield from forms("LessOrEqual", (16,), small, ints(1))
    yield from forms("Trilu", (14,), small > 0, np.int64(1))
    yield from forms("Trilu", (14,), floats([np.inf, 1], [np.nan, 2]), upper=1)
    yield from forms("Celu", (12,), x, alpha=0.5)
    yield from forms("Softmax", (13,), x, axis=1)
    yield from forms("Softmax", (13,), reals(2, 4, 1, 1), axis=1)
    yield from forms("Split", (18,), x, axis=-1, num_outputs=3, outputs=3)
    yield from forms("Shape", (15,), x, start=1, end=-1)
    yield from forms("Reshape", (14,), x, ints(8, -1), allowzero=1)
    yield from forms("Max", (13,), small + 2**60, ints(2**60 + 1), small)
    yield from forms("Clip", (13,), small, np.int64(-2), np.int64(3))
    yield from forms("Relu", (14,), small.astype(np.int32))
    yield from forms("Pow", (15,), x, np.int64(2))
    yield from forms("Pow", (15,), np.float16([-1, 1]), ints(2049))
    yield from forms("Pad", (18,), x, ints(1, 0, 2, 1), np.float32(3), ints(-1, 1))
    yield from forms("Resize", (18,), x, None, None, ints(7, 4), axes=[3, 2], mode="linear")
    yield from forms("ReduceL1", (18,), x, ints(), noop_with_empty_axes=1)
    for padding, aligns, mode in product(("zeros", "border", "reflection"), (0, 1), ("linear", "nearest")):
        yield from forms(
            "GridSample", (20,), x, reals(2, 6, 7, 2), padding_mode=padding, align_corners=aligns, mode=mode
        )
    yield from forms("ArgMax", (13,), small // 2 * np.float64(1), axis=1, select_last_index=1)


@pytest.mark.parametrize("form", list(new_forms()), ids=lambda form: f"{form.op}-{form.opset}")
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_new_form_at_opset_11(form, is_dynamic):
    constant = range(1, len(form.inputs))
    source, feeds = one_node_model(form.op, form.inputs, opset=form.opset, constant=constant, **form.settings)
    for dim in source.graph.input[0].type.tensor_type.shape.dim if is_dynamic else ():
        dim.Clear()
    actual, expected = run_onnxruntime(rewritten(source, opset=11), feeds), run_onnxruntime(source, feeds)
    assert_same(actual, expected)
    assert all(np.array_equal(actual[name], array) for name, array in expected.items() if array.dtype.kind == "i")


def test_a_dilated_window_that_overhangs_far_keeps_rounding_up():
    window = {"kernel_shape": [3, 1], "strides": [3, 3], "dilations": [2, 2], "pads": [1, 0, 1, 0], "ceil_mode": 1}
    source, feeds = one_node_model("MaxPool", [reals(1, 2, 10, 5)], opset=21, **window)
    result = planish.simplify(source)  # as for the source, ONNX's inference counts a window too many
    assert_same(run_onnxruntime(result, feeds), run_onnxruntime(source, feeds))


@pytest.mark.parametrize("k", [-(2**63), 1 - 2**63, -1, 2**63 - 2, 2**63 - 1])
@pytest.mark.parametrize("upper", [0, 1])
@pytest.mark.parametrize("constant", [(), (1,)])
def test_a_far_diagonal_at_opset_11(k, upper, constant):
    x = reals(3, 4)
    source, feeds = one_node_model("Trilu", [x, np.int64(k)], opset=14, constant=constant, upper=upper)
    result, expected = rewritten(source, opset=11), (np.triu if upper else np.tril)(x, max(-4, min(k, 4)))
    for run in (run_onnxruntime, run_planish):
        np.testing.assert_array_equal(run(result, feeds)["y0"], expected)


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize(("dtype", "ends"), [(np.int8, (-128, 127)), (np.uint8, (0, 255)), (bool, (False, True))])
def test_an_extreme_of_nothing_at_opset_11(op, dtype, ends):
    source, feeds = one_node_model(op, [np.zeros((2, 0), dtype), ints(1)], opset=20, constant=(1,))
    result = rewritten(source, opset=11)
    for run in (run_onnxruntime, run_planish):
        assert run(result, feeds)["y0"].tolist() == [[ends[op == "ReduceMin"]]] * 2


def test_a_window_of_only_padding_at_opset_11():
    source, feeds = one_node_model(
        "MaxPool", [np.int8([[[5]]])], opset=12, kernel_shape=[2], dilations=[2], pads=[1, 1]
    )
    assert_same_results(run_planish(rewritten(source, opset=11), feeds), run_planish(source, feeds))


def test_a_bfloat16_exponent_is_widened_below_opset_15():
    base, exponent = (
        floats(*values).astype(helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)) for values in ((2, 9), (3, 0.5))
    )
    source, feeds = one_node_model("Pow", [base, exponent], opset=15)
    result = rewritten(source, opset=13)
    assert operators_in(result) == ["Cast", "Cast", "Pow", "Cast"]
    assert run_planish(result, feeds)["y0"].tolist() == [8, 3]


@pytest.mark.parametrize(("op", "function"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
def test_precision_near_zero_survives(op, function):
    x = floats(1e-30, -1e-8, 3e-7, 1e-4, -0.5, 0, 2, 80, -1, np.inf, np.nan)
    source, feeds = one_node_model(op, [x], opset=29)
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(run_onnxruntime(rewritten(source, opset=11), feeds)["y0"], function(x), rtol=2e-6)


@pytest.mark.parametrize("parts", [1, 2])
def test_a_spectrogram_becomes_a_convolution(parts):
    inputs = [reals(2, 100, parts), np.int64(7), reals(20)]
    source, feeds = one_node_model("STFT", inputs, opset=17, constant=(1, 2), onesided=2 - parts)
    result = rewritten(source, opset=13)
    signal = feeds["x0"] @ np.array([1, 1j])[:parts]
    spectra = np.fft.fft(np.lib.stride_tricks.sliding_window_view(signal, 20, axis=1)[:, ::7] * inputs[2])
    expected = np.stack([spectra.real, spectra.imag], -1)[:, :, : 11 if parts == 1 else 20]
    assert_same(run_onnxruntime(result, feeds), {"y0": expected.astype(np.float32)})


def test_a_scan_over_a_batch_comes_back():
    state, item, total = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "sit")
    body = helper.make_graph([helper.make_node("Sum", ["s", "i", "outer"], ["t"])], "body", [state, item], [total])
    scan = helper.make_node("Scan", ["", "start", "x"], ["y"], body=body, num_scan_inputs=1, directions=[1])
    feeds = {"start": reals(3, 2), "x": reals(3, 4, 2), "outer": reals(2)}
    source = make_model([scan], feeds, ["y"], opset=8)
    result = rewritten(source)
    assert operators_in(result) == ["Scan", "Sum"]
    assert_same(run_onnxruntime(result, feeds), run_onnxruntime(source, feeds))


@pytest.mark.parametrize("shape", [(2, 3), (0, 3), (2, 0), (0, 0)], ids=str)
def test_a_size_of_0_stays_a_size_without_allowzero(shape):
    nodes = [helper.make_node("Reshape", ["x", "sizes"], ["y"], allowzero=1)]
    feeds = {"x": reals(*shape), "sizes": ints(shape[1], 1, shape[0])}
    ports = [value_info("x", feeds["x"], ["N", "T"]), value_info("sizes", feeds["sizes"])]
    source = make_model(nodes, ports, ["y"])
    assert_same_results(run_onnxruntime(rewritten(source, opset=11), feeds), run_onnxruntime(source, feeds))


def test_one_error_lists_all_that_an_opset_lacks():
    nodes = [
        helper.make_node("CumProd", ["x", "axis"], ["a"], name="first"),
        helper.make_node("CumProd", ["a", "axis"], ["b"], name="second"),
        helper.make_node("Pad", ["b", "pads"], ["c"], name="pad", mode="wrap"),
        helper.make_node("Cast", ["c"], ["d"], name="cast", to=TensorProto.BFLOAT16),
        helper.make_node("Unsqueeze", ["c", "axes"], ["e"], name="unsqueeze"),
    ]
    feeds = {"x": reals(1, 1, 2, 2), "axis": np.array(2), "axes": ints(0)}
    source = make_model(nodes, feeds, ["d", "e"], {"pads": np.ones(8, np.int64)}, opset=26)
    with pytest.raises(planish.UnsupportedError, match="opset 11 cannot express") as caught:
        rewritten(source, opset=11)
    assert str(caught.value).splitlines()[1:] == [
        "  CumProd: it needs opset 26 (first in node 'first')",
        "  Pad: mode 'wrap' needs opset 19 (first in node 'pad')",
        "  Cast: bfloat16 needs opset 13 (first in node 'cast')",
        "  Unsqueeze: giving axes as a tensor needs opset 13 (first in node 'unsqueeze')",
    ]


def test_another_formats_scale_for_each_channel_needs_opset_13(saved, tmp_path):
    codes = tflite_models.Tensor(np.ones((2, 3), np.int8), scale=[0.5, 1, 2], zero=[0, 0, 0], axis=1)
    source = saved("model.tflite", bytes(tflite_models.one_operator("DEQUANTIZE", [codes], tflite_models.result())))
    with pytest.raises(planish.UnsupportedError, match="a scale for each channel needs opset 13"):
        planish.convert(source, tmp_path / "out.onnx", opset=11)


@pytest.mark.parametrize("opset", [10, 30])
def test_the_range_of_opsets(opset):
    with pytest.raises(planish.ArgumentError, match="choose one from 11 to 29"):
        rewritten(one_node_model("Abs", [reals(2)])[0], opset=opset)
