"""Convolutions, pools and resampling."""

import numpy as np
import pytest
from onnx import helper
from operator_cases import Case, assert_same, drawn, ints, run_reference
from support import make_model

import planish


def window(d, dilates=True):
    """Spatial sizes, a kernel that fits them, and attributes."""
    rank = d.pick(1, 2, 2, 3)
    kernel, strides = d.ints(rank, 1, 3 + (rank == 1) * 3), d.maybe(d.ints(rank, 1, 3))
    auto_pad = d.pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    dilations = d.maybe(d.ints(rank, 1, 3)) if dilates and auto_pad in (None, "VALID") else None
    pads = None if auto_pad else d.maybe([d.int(0, size - 1) for size in kernel * 2])
    extents = (np.array(kernel) - 1) * (dilations or 1) + 1
    sizes = [int(extent) + d.int(0, 18 // rank) for extent in extents]
    return sizes, kernel, {"strides": strides, "auto_pad": auto_pad, "dilations": dilations, "pads": pads}


def channels(d):
    """Groups, and the input and output channels of each."""
    return d.pick((1, d.int(1, 20), d.int(1, 20)), (d.int(2, 20), 1, d.pick(1, 1, 2)), d.ints(3, 1, 4))


@drawn("Conv", 80)
def test_conv(d):
    (sizes, kernel, attributes), (group, reads, writes) = window(d), channels(d)
    x, w = d.data(d.pick(0, 1, 1, 1, 2, 3), group * reads, *sizes), d.data(group * writes, reads, *kernel)
    return Case(x, w, d.maybe(d.data(group * writes)), group=group, kernel_shape=d.maybe(kernel), **attributes)


@drawn("ConvTranspose", 60)
def test_conv_transpose(d):
    (sizes, kernel, attributes), (group, reads, writes) = window(d), channels(d)
    strides = attributes["strides"] or [1] * len(sizes)
    if attributes["auto_pad"] in ("SAME_UPPER", "SAME_LOWER"):
        kernel = [max(pair) for pair in zip(kernel, strides, strict=True)]
    elif d.flag():
        attributes["output_padding"] = [d.int(0, stride - 1) for stride in strides]
    elif not attributes["pads"] and not attributes["auto_pad"]:
        whole = (np.array(sizes) - 1) * strides + (np.array(kernel) - 1) * (attributes["dilations"] or 1) + 1
        attributes["output_shape"] = [int(size) - d.int(0, k - 1) for size, k in zip(whole, kernel, strict=True)]
    x, w = d.data(d.int(1, 2), group * reads, *sizes), d.data(group * reads, writes, *kernel)
    return Case(x, w, d.maybe(d.data(group * writes)), group=group, **attributes)


@drawn("ConvInteger QLinearConv", typed=None)
def test_integer_conv(d):
    (sizes, kernel, attributes), (group, reads, writes) = window(d), channels(d)
    x, zero = d.codes(np.uint8, d.int(1, 2), group * reads, *sizes), d.codes(np.uint8)
    w = d.codes(np.uint8, group * writes, reads, *kernel)
    if d.op == "ConvInteger":
        return Case(x, w, d.maybe(zero), d.maybe(d.codes(np.uint8)), group=group, **attributes)
    each = d.pick((), (group * writes,))
    weights = (w, d.reals(*each, low=0.001, high=0.004), np.full(each, d.int(100, 150), np.uint8))
    bias = d.maybe(d.indices(5000, group * writes, dtype=np.int32))
    output = (np.float32(0.11), d.codes(np.uint8))
    return Case(x, np.float32(0.03), zero, *weights, *output, bias, group=group, steps=1, **attributes)


@drawn("MaxPool AveragePool LpPool", 60)
def test_pool(d):
    sizes, kernel, attributes = window(d)
    if attributes["auto_pad"] in ("SAME_UPPER", "SAME_LOWER") and attributes["strides"]:
        attributes["strides"] = [min(pair) for pair in zip(attributes["strides"], kernel, strict=True)]
    own = {
        "MaxPool": {"outputs": d.int(1, 2), "storage_order": d.flag()},
        "AveragePool": {"count_include_pad": d.flag()},
        "LpPool": {"p": d.int(1, 3)},
    }[d.op]
    x = d.data(d.pick(0, 1, 1, 1, 2), d.pick(1, 3, 19), *sizes)
    return Case(x, kernel_shape=kernel, ceil_mode=not attributes["auto_pad"] and d.flag(), **attributes, **own)


@drawn("GlobalAveragePool GlobalMaxPool", 8)
def test_global_pool(d):
    return Case(d.data(*d.shape(3, 5, empty=False)))


@drawn("Resize", 160)
def test_resize(d):
    mode = d.pick("nearest", "linear", "linear", "cubic") if d.dtype.kind == "f" else "nearest"
    transform = d.pick("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
    shape = [d.int(1, 2), d.pick(1, 3, 17), d.int(2, 9), d.int(2, 9)]
    attributes = {"mode": mode, "coordinate_transformation_mode": transform}
    if mode == "nearest":
        attributes["nearest_mode"] = d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    elif d.flag(0.3):
        attributes |= {"antialias": 1, "exclude_outside": mode == "cubic" and d.flag()}
    elif mode == "cubic":
        attributes |= {"cubic_coeff_a": d.pick(-0.5, -0.75), "exclude_outside": d.flag()}
    axes = d.pick(None, [2, 3], [3, 2])
    if d.flag():
        scales = [1, 1] * (not axes) + [d.pick(0.5, 0.75, 1, 1.5, 2, 2, 3, 4) for _ in range(2)]
        return Case(d.data(*shape), None, np.float32(scales), axes=axes, **attributes)
    sizes = ints(*shape[:2] * (not axes), *d.ints(2, 1, 14))
    return Case(d.data(*shape), None, None, sizes, axes=axes, **attributes)


@drawn("Resize", typed=None)
def test_resize_along_any_axes(d):
    shape = d.ints(d.int(1, 3), 2, 5)
    axes = [axis % len(shape) for axis in d.axes(len(shape), 1)]
    attributes = {"mode": d.pick("linear", "cubic"), "axes": axes, "oracle": run_reference}
    sizes = ints(*d.ints(len(axes), 3, 7))
    if d.flag():
        policy = d.pick("stretch", "not_larger", "not_smaller")
        return Case(d.reals(*shape), None, None, sizes, keep_aspect_ratio_policy=policy, **attributes)
    roi = np.concatenate([d.reals(len(axes), low=-0.2, high=0.4), d.reals(len(axes), low=0.6, high=1.2)])
    attributes |= {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    return Case(d.reals(*shape), roi, None, sizes, **attributes)


@pytest.mark.parametrize(("policy", "width"), [("not_larger", 4), ("not_larger", 16), ("not_smaller", 16)])
def test_resize_keeps_the_aspect_ratio_of_a_symbolic_height(policy, width):
    feeds = {"x": np.arange(32, dtype=np.float32).reshape(4, 8)}
    nodes = [
        helper.make_node("Shape", ["x"], ["height"], end=1),
        helper.make_node("Concat", ["height", "width"], ["sizes"], axis=0),
        helper.make_node("Resize", ["x", "", "", "sizes"], ["y"], keep_aspect_ratio_policy=policy),
    ]
    model = make_model(nodes, feeds, ["y"], {"width": ints(width)})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "height"
    assert_same(planish.load(model.SerializeToString()).run(feeds)["y"], run_reference(model, feeds)["y"])


@drawn("GridSample", 40, typed=None)
def test_grid_sample(d):
    rank, batch = d.int(2, 3), d.int(1, 2)
    grid = d.reals(batch, *d.ints(rank, 1, 4), rank, low=-1.6, high=1.6)
    mode, padding = d.pick(*("linear", "nearest", "cubic")[: 5 - rank]), d.pick("zeros", "border", "reflection")
    x = d.reals(batch, d.int(1, 3), *d.ints(rank, 2, 6))
    return Case(x, grid, mode=mode, padding_mode=padding, align_corners=d.flag())


@drawn("RoiAlign", typed=None)
def test_roi_align(d):
    count = d.int(1, 4)
    corners = d.reals(count, 2, low=-2, high=8)
    boxes = np.hstack([corners, corners + d.reals(count, 2, low=0.2, high=9)])
    return Case(
        d.reals(2, 3, 9, 11),
        boxes,
        ints(*d.ints(count, 0, 1)),
        output_height=d.int(1, 4),
        output_width=d.int(1, 4),
        sampling_ratio=d.int(0, 3),
        spatial_scale=d.pick(0.5, 1.0),
        coordinate_transformation_mode=d.pick("half_pixel", "output_half_pixel"),
    )


@drawn("Col2Im", 12, typed=None)
def test_col2im(d):
    rank = d.int(1, 3)
    block, strides, dilations, pads = (np.array(d.ints(rank, low, low + 1)) for low in (2, 1, 1, 0))
    extent = (block - 1) * dilations + 1
    image = extent + d.ints(rank, 0, 4)
    x = d.data(d.int(1, 2), d.int(1, 3) * block.prod(), ((image + 2 * pads - extent) // strides + 1).prod())
    attributes = {"strides": strides.tolist(), "dilations": dilations.tolist(), "pads": pads.tolist() * 2}
    return Case(x, image, block, oracle=run_reference, **attributes)
