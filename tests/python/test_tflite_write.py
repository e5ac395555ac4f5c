"""Written TFLite runs in LiteRT, and has the form that its kernels and delegates want."""

import math
import zipfile

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from circle_schema.v0_9.circle.Model import Model as CircleModel
from onnx import TensorProto, helper
from support import (
    DIGITS,
    assert_same_results,
    make_model,
    one_node_model,
    reals,
    relative_error,
    run_command,
    run_onnxruntime,
    value_info,
)
from tflite_written import assert_litert_agrees, census, operators_in, parsed

import planish
from bench import corpus as manifest
from bench import litert

node = helper.make_node


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.tflite"


@pytest.mark.usefixtures("corpus")
@pytest.mark.parametrize(
    "case", [pytest.param(c, id=c.name) for c in manifest.cases() if c.path.suffix == ".onnx"] or [None]
)
def test_corpus(case, out):
    assert_litert_agrees(case.path, out, case.feeds(0), case.error_bound)
    assert planish.convert(case.path, out.with_suffix(".circle")).verification


def two_runs(path):
    """By position, so that the signatures do not matter. The second run shows the state."""
    interpreter, rng, results = Interpreter(str(path)), np.random.default_rng(0), []
    interpreter.allocate_tensors()
    for _ in range(2):
        for port in interpreter.get_input_details():
            high = 1 if port["dtype"] == np.float32 else 127
            interpreter.set_tensor(port["index"], rng.uniform(0, high, port["shape"]).astype(port["dtype"]))
        interpreter.invoke()
        results += [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]
    return results


def test_tflite_stays_as_it_was(corpus, out, subtests):
    for source in sorted(corpus.glob("tflite/*/*.tflite")):
        with subtests.test(source.parent.name):
            assert planish.convert(source, out).verification
            assert relative_error(two_runs(out), two_runs(source)) <= 1e-3
            assert out.stat().st_size < source.stat().st_size + 8192  # room for the parts of a fused layer


def test_an_empty_input_stays_dynamic(out):
    x = reals(3, 0)
    model = make_model([node("Neg", ["x"], ["y"])], [value_info("x", x, ["N", 0])], ["y"])
    planish.convert(model.SerializeToString(), out)
    assert planish.load(out).run({"x": x})["y"].shape == (3, 0)


def test_a_huge_multiple_of_a_size_is_not_divided_in_32_bits(out):
    nodes = [node("Shape", ["x"], ["s"]), node("Mul", ["s", "huge"], ["m"]), node("Div", ["m", "three"], ["y"])]
    model = make_model(nodes, [value_info("x", reals(5), ["N"])], ["y"], {"huge": 2**30, "three": 3})
    with pytest.raises(planish.UnsupportedError, match="Div: it cannot compute in int64"):
        planish.convert(model.SerializeToString(), out)


@pytest.mark.parametrize("seed", range(8))
def test_rounding_a_float_bias_is_no_mismatch(seed, out):
    rng = np.random.default_rng(seed)
    nodes = [
        node("QuantizeLinear", ["x", "step", "zero"], ["codes"]),
        node("DequantizeLinear", ["codes", "step", "zero"], ["reals"]),
        node("DequantizeLinear", ["w", "w_step", "zero"], ["weights"]),
        node("Conv", ["reals", "weights", "bias"], ["sums"]),
        node("QuantizeLinear", ["sums", "step", "zero"], ["result"]),
        node("DequantizeLinear", ["result", "step", "zero"], ["y"]),
    ]
    constants = {"step": np.float32(0.02), "w_step": np.float32(0.00213), "zero": np.int8(0)}
    constants |= {"w": rng.integers(-127, 128, (4, 3, 3, 3), np.int8), "bias": rng.uniform(-1, 1, 4).astype(np.float32)}
    model = make_model(nodes, {"x": reals(1, 3, 12, 12)}, ["y"], constants)
    assert planish.convert(model.SerializeToString(), out).verification
    assert census(out)["DEQUANTIZE"] == 1


def test_litert_does_not_overwrite_what_is_read_later(out):
    nodes = [
        node("Sin", ["x"], ["sine"]),
        node("Add", ["sine", "x"], ["sum"]),
        node("Flatten", ["sum"], ["row"], axis=0),
        node("Mul", ["row", "gains"], ["scaled"]),
        node("Cos", ["scaled"], ["y"]),
        node("Abs", ["sum"], ["z"]),
    ]
    feeds = {"x": reals(4, 8)}
    model = make_model(nodes, feeds, ["y", "z"], {"gains": reals(1, 32)})
    planish.convert(model.SerializeToString(), out)
    assert_same_results(litert.load(out, delegates=False)(feeds), run_onnxruntime(model, feeds))


def test_depthwise_channels_may_be_dynamic(out):
    x = reals(1, 3, 4, 4)
    layer = node("Conv", ["x", "w"], ["y"], group=3)
    model = make_model([layer], [value_info("x", x, [1, "C", 4, 4])], ["y"], {"w": reals(6, 1, 3, 3)})
    planish.convert(model.SerializeToString(), out, verify=False)
    assert_same_results(planish.load(out).run({"x": x}), run_onnxruntime(model, {"x": x}))


@pytest.mark.parametrize("length", [0, 3])
def test_hardmax_along_a_dynamic_axis(length, out):
    x = reals(2, length)
    model = make_model([node("Hardmax", ["x"], ["y"])], [value_info("x", x, [2, "T"])], ["y"])
    planish.convert(model.SerializeToString(), out)
    expected = (x == x.max(1, keepdims=True, initial=-2)).astype(np.float32)
    assert_same_results(planish.load(out).run({"x": x}), {"y": expected})


def test_same_padding_adds_no_row_to_an_empty_image(out):
    feeds = {"x": reals(1, 2, 0, 9)}
    layer = node("Conv", ["x", "w"], ["y"], strides=[2, 2], auto_pad="SAME_UPPER")
    planish.convert(make_model([layer], feeds, ["y"], {"w": reals(3, 2, 5, 3)}).SerializeToString(), out)
    assert planish.load(out).run(feeds)["y"].shape == (1, 3, 0, 5)


@pytest.mark.parametrize(
    ("op", "function"),
    [("Asinh", np.arcsinh), ("Atanh", np.arctanh), ("Sinh", np.sinh), ("Erf", np.vectorize(math.erf))],
)
def test_odd_functions_keep_their_digits_near_zero(op, function, out):
    x = np.geomspace(1e-9, 0.9, 99, dtype=np.float32) * np.float32([[1], [-1]])
    model, feeds = one_node_model(op, [x])
    planish.convert(model.SerializeToString(), out)
    np.testing.assert_allclose(litert.load(out)(feeds)["y0"], function(x), rtol=2e-5)


HUGE = np.geomspace(1, 3e38, 200)


@pytest.mark.parametrize("delegates", [False, True])
@pytest.mark.parametrize(
    ("op", "function", "x"),
    [
        ("Sinh", np.sinh, np.linspace(-89.4, 89.4, 999)),
        ("Cosh", np.cosh, np.linspace(-89.4, 89.4, 999)),
        ("Asinh", np.arcsinh, [*HUGE, *-HUGE, np.nan]),
        ("Acosh", np.arccosh, [*HUGE, *(1 + np.geomspace(1e-7, 1, 99)), np.nan]),
        ("Softplus", lambda x: np.logaddexp(x, 0), [*HUGE, *np.linspace(-80, 80, 99)]),
    ],
)
def test_formulas_keep_their_digits_at_the_extremes(op, function, x, delegates, out):
    x = np.float32(x)
    model, feeds = one_node_model(op, [x])
    planish.convert(model.SerializeToString(), out)
    np.testing.assert_allclose(litert.load(out, delegates=delegates)(feeds)["y0"], function(np.float64(x)), rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
@pytest.mark.parametrize("constant", [(), (1,)])
@pytest.mark.parametrize(
    ("op", "indices", "shape"),
    [
        ("ScatterND", [[1], [-2], [0], [1]], (4, 2)),
        ("ScatterND", [[[2, 1], [0, 1]], [[2, 1], [2, -1]]], (2, 2)),
        ("ScatterND", [1], (2,)),
        ("ScatterElements", [[1, 0], [1, 2], [1, 0]], (3, 2)),
    ],
)
def test_the_last_update_to_a_place_wins(op, indices, shape, constant, dtype, out):
    most = np.iinfo(dtype).max if dtype != np.float32 else 3e38
    updates = (most // np.arange(1, math.prod(shape) + 1)).astype(dtype).reshape(shape)
    x = np.arange(6, dtype=dtype).reshape(3, 2)
    model, feeds = one_node_model(op, [x, np.int64(indices), updates], constant=constant)
    assert_litert_agrees(model, out, feeds, bound=0)


def test_a_scatter_may_have_any_number_of_updates(out):
    ports = [value_info("x", reals(1), ["N", 2]), value_info("i", np.int64([0]), ["K", 1])]
    model = make_model(
        [node("ScatterND", ["x", "i", "u"], ["y"])], [*ports, value_info("u", reals(1), ["K", 2])], ["y"]
    )
    planish.convert(model.SerializeToString(), out, verify=False)
    for count in (5, 0):
        feeds = {"x": reals(3, 2), "i": np.arange(count).reshape(-1, 1) % 2, "u": reals(count, 2)}
        assert_same_results(litert.load(out)(feeds), run_onnxruntime(model, feeds))


@pytest.mark.parametrize("fed", [(), ("start",), ("start", "step")])
def test_a_backward_slice_from_before_the_start_takes_the_first_element(fed, out):
    bounds = {"start": np.int64([-5]), "end": np.int64([-99]), "axis": np.int64([1]), "step": np.int64([-2])}
    feeds = {name: bounds.pop(name) for name in fed}
    ports = [value_info("x", reals(1), [2, "T"]), *(value_info(*feed) for feed in feeds.items())]
    model = make_model([node("Slice", ["x", "start", "end", "axis", "step"], ["y"])], ports, ["y"], bounds)
    planish.convert(model.SerializeToString(), out, verify=False)
    for length in (1, 4, 5, 9):
        feeds["x"] = reals(2, length)
        assert_same_results(litert.load(out)(feeds), run_onnxruntime(model, feeds))


def test_pytorch_resizes_to_one_pixel_from_the_start(out):
    x = reals(1, 2, 4, 5)
    modes = {"coordinate_transformation_mode": "pytorch_half_pixel", "nearest_mode": "round_prefer_ceil"}
    layer = node("Resize", ["x", "", "", "sizes"], ["y"], **modes)
    model = make_model([layer], [value_info("x", x, [1, 2, 4, "W"])], ["y"], {"sizes": [1, 2, 8, 1]})
    with pytest.raises(planish.UnsupportedError, match="Resize"):
        planish.convert(model.SerializeToString(), out, verify=False)


def test_a_dynamic_resize_does_not_lose_its_aspect_ratio(out):
    modes = {"coordinate_transformation_mode": "align_corners", "keep_aspect_ratio_policy": "not_larger"}
    layer = node("Resize", ["x", "", "", "sizes"], ["y"], mode="linear", axes=[2, 3], **modes)
    model = make_model([layer], [value_info("x", reals(1), [1, 2, "H", "W"])], ["y"], {"sizes": [8, 8]})
    with pytest.raises(planish.UnsupportedError, match=r"Resize: .* needs fixed sizes"):
        planish.convert(model.SerializeToString(), out, verify=False)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_lowest_integer_is_among_the_smallest(dtype, out):
    x = np.array([3, np.iinfo(dtype).min, 0], dtype)
    model, feeds = one_node_model("TopK", [x, np.int64([2])], constant=[1], outputs=2, largest=0)
    assert_litert_agrees(model, out, feeds, bound=0)


def test_four_bit_weights_that_are_too_large_to_fold_are_cast(out):
    weights = (np.arange(2**20) % 16 - 8).astype(helper.tensor_dtype_to_np_dtype(TensorProto.INT4))
    nodes = [node("Cast", ["w"], ["reals"], to=TensorProto.FLOAT), node("Add", ["reals", "x"], ["y"])]
    feeds = {"x": np.float32([1])}
    planish.convert(make_model(nodes, feeds, ["y"], {"w": weights}, opset=21).SerializeToString(), out)
    assert_same_results(litert.load(out)(feeds), {"y": weights.astype(np.float32) + 1})


def scan_model(x):
    port = [value_info(name, x[0]) for name in ("sum", "row", "next")]
    body = helper.make_graph([node("Add", ["sum", "row"], ["next"])], "body", port[:2], port[2:])
    scan = node("Scan", ["first", "x"], ["y"], body=body, num_scan_inputs=1)
    return make_model([scan], {"x": x}, ["y"], {"first": x[0]})


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32])
def test_a_scan_over_a_type_that_gather_lacks(dtype, out):
    x = np.arange(12, dtype=dtype).reshape(4, 3)
    planish.convert(scan_model(x).SerializeToString(), out)
    assert_same_results(litert.load(out)({"x": x}), {"y": x[0] + x.sum(0, dtype)})


IMAGE = reals(2, 4, 9, 8)
LAYERS = {
    "CONV_2D": ("Conv", IMAGE, (6, 4, 3, 3), (6, 1, 1), {"pads": [1, 1, 1, 1]}),
    "DEPTHWISE_CONV_2D": ("Conv", IMAGE, (8, 1, 3, 3), (8, 1, 1), {"group": 4}),
    "TRANSPOSE_CONV": ("ConvTranspose", IMAGE, (4, 6, 2, 2), (6, 1, 1), {"strides": [2, 2]}),
    "FULLY_CONNECTED": ("MatMul", reals(2, 3, 4), (4, 5), (5,), {}),
}


def layer_model(builtin, shift="Add", bounds=(0, 6)):
    op, x, weights, bias, attributes = LAYERS[builtin]
    nodes = [
        node(op, ["x", "w"], ["product"], **attributes),
        node(shift, ["product", "b"], ["sum"]),
        node("Clip", ["sum", "low", "high"], ["y"]),
    ]
    low, high = np.float32(bounds)
    return make_model(nodes, {"x": x}, ["y"], {"w": reals(*weights), "b": reals(*bias), "low": low, "high": high}), {
        "x": x
    }


@pytest.mark.parametrize("builtin", LAYERS)
@pytest.mark.parametrize(("shift", "bounds"), [("Add", (0, 6)), ("Sub", (-1, 1)), ("Add", (0, np.inf))])
def test_a_layer_takes_its_bias_and_its_clamp(builtin, shift, bounds, out):
    model, feeds = layer_model(builtin, shift, bounds)
    assert_litert_agrees(model, out, feeds)
    planish.convert(model.SerializeToString(), out, layout="nhwc")
    assert census(out) == {builtin: 1}


def test_a_result_that_others_read_is_not_clamped(out):
    model, feeds = layer_model("CONV_2D")
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in ("sum", "product"))
    assert_litert_agrees(model, out, feeds)


@pytest.mark.parametrize("extension", [".onnx", ".tflite", ".circle"])
def test_layout_there_and_back(extension, saved, tmp_path):
    model, feeds = layer_model("CONV_2D")
    model.graph.input.append(value_info("table", IMAGE))  # four axes, but no image
    model.graph.node.append(node("Neg", ["table"], ["negated"]))
    model.graph.output.append(helper.make_empty_tensor_value_info("negated"))
    feeds["table"] = IMAGE
    expected, last, first = run_onnxruntime(model, feeds), tmp_path / f"last{extension}", tmp_path / "first.onnx"

    run_command("convert", saved("in.onnx", model), last, "--layout", "nhwc")
    assert planish.convert(last, last, layout="nhwc").verification
    actual = planish.load(last).run(feeds | {"x": IMAGE.transpose(0, 2, 3, 1)})
    assert_same_results(actual, expected | {"y": expected["y"].transpose(0, 2, 3, 1)})
    planish.convert(last, first, layout="nchw")
    assert_same_results(run_onnxruntime(first, feeds), expected)


@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_batch_and_length_stay_dynamic(op, out):
    rows = 3 * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    layer = node(op, ["x", "w", "r", "b"], ["y", "h"], hidden_size=3, direction="bidirectional")
    constants = {"w": reals(2, rows, 5), "r": reals(2, rows, 3), "b": reals(2, 2 * rows)}
    model = make_model([layer], [value_info("x", IMAGE, ["T", "N", 5])], ["y", "h"], constants)
    assert_litert_agrees(model, out, {"x": reals(11, 2, 5)})
    run = litert.load(out)
    for feeds in {"x": reals(1, 3, 5)}, {"x": reals(20, 1, 5)}:
        assert_same_results(run(feeds), run_onnxruntime(model, feeds))


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize(
    ("activations", "weights", "per_channel"),
    [("QInt8", "QInt8", True), ("QUInt8", "QInt8", True), ("QUInt8", "QUInt8", False)],
)
def test_quantized_layers_stay_quantized(form, activations, weights, per_channel, saved, tmp_path, out):
    from onnxruntime import quantization

    nodes = [
        node("Conv", ["x", "w", "b"], ["a"], pads=[1] * 4, strides=[2, 2]),
        node("Relu", ["a"], ["r"]),
        node("MaxPool", ["r"], ["p"], kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
        node("Conv", ["p", "d"], ["e"], group=6, pads=[1] * 4),
        node("Add", ["e", "p"], ["s"]),
        node("Flatten", ["s"], ["f"]),
        node("MatMul", ["f", "m"], ["y"]),
    ]
    constants = {"w": reals(6, 4, 3, 3), "b": reals(6), "d": reals(6, 1, 3, 3), "m": reals(36, 7)}
    model = make_model(nodes, {"x": IMAGE}, [], constants, opset=17)
    model.graph.output.append(value_info("y", reals(2, 7)))
    samples, source = iter([{"x": IMAGE}]), tmp_path / "quantized.onnx"
    quantization.quantize_static(
        saved("float.onnx", model),
        source,
        type("Samples", (), {"get_next": lambda self: next(samples, None)})(),
        quantization.QuantFormat[form],
        per_channel=per_channel,
        activation_type=quantization.QuantType[activations],
        weight_type=quantization.QuantType[weights],
    )
    assert_litert_agrees(source, out, {"x": IMAGE}, manifest.QUANTIZED_ERROR_BOUND)
    written = parsed(out)
    layers = [op for name, op in operators_in(written) if name.endswith(("CONV_2D", "CONNECTED", "ADD"))]
    assert len(layers) == 4
    assert all(written.subgraphs[0].tensors[op.outputs[0]].quantization for op in layers)


def test_the_signature_has_the_sources_names(out):
    nodes = [node("Identity", ["b/ü:0"], ["same"]), node("Neg", ["a"], ["z"]), node("Identity", ["z"], ["twin"])]
    feeds = {"b/ü:0": reals(2), "a": reals(3)}
    model = make_model(nodes, feeds, ["z", "same", "twin", "fixed"], {"fixed": reals(4)})
    assert_litert_agrees(model, out, feeds)
    actual = Interpreter(str(out)).get_signature_runner("serving_default")(**feeds)
    assert_same_results({name: actual[name] for name in ("z", "same", "twin", "fixed")}, run_onnxruntime(model, feeds))


def test_an_input_with_a_default_becomes_a_constant(out):
    model = make_model(
        [node("Pow", ["x", "k"], ["y"])], {"x": IMAGE, "k": np.float32([2])}, ["y"], {"k": np.float32([2])}
    )
    assert_litert_agrees(model, out, {"x": IMAGE})


@pytest.mark.parametrize("extension", [".tflite", ".circle"])
def test_metadata_and_carried_files_are_kept(extension, out, tmp_path):
    model, _ = layer_model("CONV_2D")
    helper.set_model_props(model, {"author": "Zoë"})
    planish.convert(model.SerializeToString(), out)
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    again = tmp_path / f"again{extension}"
    planish.convert(out, again, layout="nhwc")
    written = parsed(again)
    assert {note.name: bytes(written.buffers[note.buffer].data) for note in written.metadata} == {
        b"author": "Zoë".encode()
    }
    assert zipfile.ZipFile(again).read("labels.txt") == b"cat\ndog\n"
    assert int.from_bytes(again.read_bytes()[-6:-2], "little") == again.read_bytes().rindex(b"PK\1\2")


def test_circle_as_its_own_package_reads_it(tmp_path):
    model, feeds = one_node_model("InstanceNormalization", [IMAGE, reals(4), reals(4) + 1], constant=(1, 2))
    out = tmp_path / "out.circle"
    assert planish.convert(model.SerializeToString(), out, layout="nhwc").verification
    assert CircleModel.ModelBufferHasIdentifier(out.read_bytes(), 0)
    root = CircleModel.GetRootAs(out.read_bytes())
    graph, code = root.Subgraphs(0), root.OperatorCodes(0)
    assert (graph.OperatorsLength(), code.DeprecatedBuiltinCode(), code.BuiltinCode()) == (1, -2, -2)
    x, scale, _ = (graph.Tensors(index) for index in graph.Operators(0).InputsAsNumpy())
    assert (x.Name(), list(x.ShapeAsNumpy())) == (b"x0", [2, 9, 8, 4])
    assert root.Buffers(scale.Buffer()).DataAsNumpy().tobytes() == reals(4).tobytes()
    actual = planish.load(out).run({"x0": IMAGE.transpose(0, 2, 3, 1)})["y0"].transpose(0, 3, 1, 2)
    assert relative_error(actual, run_onnxruntime(model, feeds)["y0"]) <= 1e-5


def test_one_error_lists_all_that_is_lacking(out):
    nodes = [
        node("Det", ["x"], ["a"], name="volume"),
        node("Det", ["x"], ["b"]),
        node("Exp", ["wide"], ["c"], name="exp"),
    ]
    model = make_model(nodes, {"x": reals(2, 2), "wide": np.ones(2)}, ["a", "b", "c"])
    with pytest.raises(planish.UnsupportedError) as error:
        planish.convert(model.SerializeToString(), out)
    assert str(error.value).splitlines()[1:] == [
        "  Det: no builtin operators stand for it (first in node 'volume')",
        "  Exp: it cannot compute in float64 (first in node 'exp')",
    ]
    assert not list(out.parent.iterdir())


def test_the_same_input_gives_the_same_bytes(out, tmp_path):
    planish.convert(DIGITS, out, verify=False)
    run_command("convert", DIGITS, tmp_path / "other.tflite")
    assert out.read_bytes() == (tmp_path / "other.tflite").read_bytes()
