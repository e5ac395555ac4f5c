"""Operators in their older forms, beside ONNX Runtime."""

from dataclasses import dataclass

import numpy as np
import pytest
from onnx import TensorProto, helper
from operator_cases import ints
from support import BUILD, make_model, one_node_model, run_onnxruntime, run_planish

import planish
from tools.operators import read_definitions

RNG = np.random.default_rng(0)
OLDEST = 7
REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")


def reals(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def positive(*shape):
    return np.abs(reals(*shape)) + 0.1


def floats(*values):
    return np.array(values, np.float32)


@dataclass(frozen=True)
class Form:
    op: str
    opset: int
    inputs: tuple
    settings: dict


def forms(op, opsets, *inputs, **settings):
    return [Form(op, opset, inputs, settings) for opset in opsets]


def normalization_forms():
    x = reals(2, 4, 3, 5)
    yield from forms("BatchNormalization", (7, 9, 14), x, reals(4), reals(4), reals(4), positive(4), epsilon=0.01)
    yield from forms("BatchNormalization", (7,), x, *(positive(4, 3, 5) for _ in range(4)), spatial=0)
    yield from forms("GroupNormalization", (18,), x, reals(2), reals(2), num_groups=2)
    yield from forms("MeanVarianceNormalization", (9, 13), x)
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        yield from forms(op, (7, 11, 13), x)
        for axis in (0, 2, 3, -1, -2):
            yield from forms(op, (12,), x, axis=axis)


def movement_forms():
    x = reals(2, 4, 3, 5)
    yield from forms("Slice", (7, 9), x, starts=[1, -4], ends=[1000, -1], axes=[1, 3])
    yield from forms("Slice", (9,), x, starts=[1, 0], ends=[2, 3])
    yield from forms("Pad", (7, 10), x, pads=[0, 0, 1, 2, 0, 0, 2, -1], value=1.5)
    yield from forms("Pad", (10,), x.astype(np.float64), pads=[0, 0, 1, 2, 0, 0, 2, 1], value=0.25)
    yield from forms("Pad", (10,), x, pads=[0, 0, 1, 2, 0, 0, 2, 1], mode="reflect")
    yield from forms("Squeeze", (7, 11), reals(1, 3, 1, 2), axes=[2])
    yield from forms("Squeeze", (7, 11), reals(1, 3, 1, 2))
    yield from forms("Unsqueeze", (7, 11), x, axes=[0, 3])
    yield from forms("Split", (7, 11), x, axis=1, split=[1, 3], outputs=2)
    yield from forms("Split", (7, 11, 13), x, axis=1, outputs=2)
    yield from forms("Split", (13,), x, ints(2, 0, 3), axis=-1, outputs=3)
    yield from forms("Scatter", (9, 10), reals(3, 3), ints([1, 0, 2], [0, 2, 1]), reals(2, 3))
    yield from forms("DepthToSpace", (7, 11), x, blocksize=2)
    yield from forms("TopK", (7, 9), x, k=2, axis=1, outputs=2)
    yield from forms("TopK", (10,), x, ints(3), outputs=2)
    yield from forms("DynamicSlice", (9,), x, ints(1), ints(3), ints(1))


def arithmetic_forms():
    x = positive(2, 4, 3)
    yield from forms("Clip", (7, 10), x, min=0.5, max=1.0)
    yield from forms("Clip", (7,), x, max=1.0)
    yield from forms("Dropout", (7, 10, 11), x, ratio=0.3)
    yield from forms("PRelu", (7, 9), reals(2, 3, 3), reals(3))
    yield from forms("ReduceSum", (7, 11), x, axes=[0, 2], keepdims=0)
    for name in REDUCTIONS:
        yield from forms(f"Reduce{name}", (7, 17), x, axes=[1])
        yield from forms(f"Reduce{name}", (13,), x, keepdims=0)
    yield from forms("DFT", (17,), reals(2, 6, 5, 2))
    yield from forms("DFT", (17,), reals(2, 6, 5, 1), axis=2, onesided=1)
    yield from forms("HammingWindow", (17,), np.int64(9))


def image_forms():
    x = reals(1, 2, 5, 6)
    for mode in ("nearest", "linear"):
        yield from forms("Upsample", (7, 8), x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode)
        yield from forms("Upsample", (9,), x, floats(1, 1, 3, 2.5), mode=mode)
        for scales in ((2, 1.5), (0.6, 0.5), (0.6, 2.5)):
            yield from forms("Resize", (10,), x, floats(1, 1, *scales), mode=mode)
        yield from forms("Resize", (11,), x, floats(), floats(1, 1, 2, 0.5), mode=mode)
        yield from forms("Resize", (11,), x, floats(), floats(), ints(1, 2, 7, 4), mode=mode)
    for rounding in ("floor", "round_prefer_floor"):
        shifted = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": rounding}
        yield from forms("Resize", (11,), x, floats(), floats(1, 1, 2, 0.5), **shifted)
    for mode in ("bilinear", "bicubic", "nearest"):
        yield from forms("GridSample", (16,), x, reals(1, 3, 4, 2), mode=mode)
    boxes = floats([0.5, 0.5, 4, 3], [1, 2, 5, 4])
    yield from forms("RoiAlign", (10, 16), x, boxes, ints(0, 0), output_height=2, output_width=2)
    yield from forms("MaxPool", (7, 8, 10), x, kernel_shape=[2, 3], strides=[2, 2], pads=[1, 1, 0, 1])
    yield from forms("AveragePool", (7, 10), x, kernel_shape=[2, 3], pads=[1, 1, 0, 1])
    yield from forms("ConvTranspose", (7, 11), x, reals(2, 3, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
    yield from forms("ConvTranspose", (7, 11), x, reals(2, 3, 3, 3), strides=[2, 2], output_shape=[10, 12])


FORMS = [*normalization_forms(), *movement_forms(), *arithmetic_forms(), *image_forms()]


# No opset allows a signal of rank 2, but PyTorch writes one and ONNX Runtime runs it.
FORMS += forms("STFT", (17,), reals(2, 40), np.int64(4), reals(16))


def assert_same(actual, expected):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        np.testing.assert_allclose(actual[name], array, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("form", FORMS, ids=lambda form: f"{form.op}-{form.opset}")
def test_old_form(form):
    """With the later inputs given at run time or stored, and with the first of known or unknown rank."""
    for constant in ((), range(1, len(form.inputs))):
        model, feeds = one_node_model(form.op, form.inputs, opset=form.opset, constant=constant, **form.settings)
        expected = run_onnxruntime(model, feeds)
        assert_same(run_planish(model, feeds), expected)
        model.graph.input[0].type.tensor_type.ClearField("shape")
        assert_same(run_planish(model, feeds), expected)


def test_every_change_has_a_form_from_before_it():
    tested = {(form.op, form.opset) for form in FORMS} | {("Scan", 8)}
    for change in read_definitions(BUILD).changes:
        if change["since"] > OLDEST and not change["is_addition"]:
            for name in change["ops"].split():
                assert any(op == name and opset < change["since"] for op, opset in tested), change


@pytest.mark.parametrize("directions", [[0], [1]])
def test_scan_over_a_batch(directions):
    state, item, total, product = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "sitp")
    nodes = [helper.make_node("Add", ["s", "i"], ["t"]), helper.make_node("Mul", ["t", "outer"], ["p"])]
    body = helper.make_graph(nodes, "body", [state, item], [total, product])
    scan = helper.make_node("Scan", ["", "start", "x"], ["y", "z"], body=body, num_scan_inputs=1, directions=directions)
    feeds = {"start": reals(3, 2), "x": reals(3, 4, 2), "outer": reals(2)}
    model = make_model([scan], feeds, ["y", "z"], opset=8)
    assert_same(run_planish(model, feeds), run_onnxruntime(model, feeds))


def test_an_old_dropout_mask_has_the_inputs_type():
    model, feeds = one_node_model("Dropout", [reals(2, 3)], outputs=2, opset=7)
    assert_same(run_planish(model, feeds), {"y0": feeds["x0"], "y1": np.ones((2, 3), np.float32)})


def test_an_old_batch_norm_trains_when_asked_for_statistics():
    x, mean = reals(4, 3, 2), reals(3)
    inputs = [x, reals(3), reals(3), mean, positive(3)]
    old, feeds = one_node_model("BatchNormalization", inputs, outputs=5, opset=9)
    new, _ = one_node_model("BatchNormalization", inputs, outputs=3, opset=15, training_mode=1)
    with pytest.raises(planish.UnsupportedError, match="'y3' is an output for training"):
        run_planish(old, feeds)
    del old.graph.output[3:]
    assert_same(run_planish(old, feeds), run_onnxruntime(new, feeds))


def test_a_resize_with_no_newer_form_is_refused():
    shifted = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "ceil"}
    model, feeds = one_node_model("Resize", [reals(4), floats(), floats(2)], opset=11, **shifted)
    with pytest.raises(planish.UnsupportedError, match="tf_half_pixel_for_nn is supported only"):
        run_planish(model, feeds)


def test_an_old_attribute_of_the_wrong_kind_is_refused():
    model, feeds = one_node_model("Squeeze", [reals(1, 2)], opset=11, axes=0)
    with pytest.raises(planish.ModelError, match=r"node 'node' \(Squeeze\).*axes is an integer, but must be a list"):
        run_planish(model, feeds)
