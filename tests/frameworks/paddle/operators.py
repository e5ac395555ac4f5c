"""Paddle's operators across their attributes. Each case has its inputs, and a function that gives all its outputs.

A shape stands for normal floats. The first axis is declared unknown, and so is any other whose size is negated.
"""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.static.nn import cond, while_loop
from paddle.vision import ops as vision

CASES = {}
IMAGE, OPEN_IMAGE, CUBE, VOLUME = (2, 4, 9, 8), (2, 4, -9, -8), (2, 3, 4), (1, 2, 5, 6, 4)
INTS = np.array([[7, -7, 3, 0], [-2, 5, 9, -11]], np.int64)
RANDOM = np.random.default_rng(0)


def case(name, *inputs, only=None, error=None):
    """`only` names the one generation that has the operator."""

    def add(function):
        CASES[name] = (inputs, function, only, error)

    return add


def each(module, names, *arguments):
    return [getattr(module, name)(*arguments) for name in names.split()]


def weight(*shape):
    values = RANDOM.normal(0, 0.5, shape).astype(np.float32)
    return paddle.create_parameter(shape, "float32", default_initializer=nn.initializer.Assign(values))


def old(kind, inputs, outputs=("Out",), dtypes=(), **attrs):
    """An operator of protobuf programs that Paddle 3 runs, but has no function for."""
    block = paddle.static.default_main_program().current_block()
    results = [block.create_var(dtype=dict(enumerate(dtypes)).get(i, "float32")) for i in range(len(outputs))]
    block.append_op(type=kind, inputs=inputs, outputs=dict(zip(outputs, results, strict=True)), attrs=attrs)
    return results


case("unary", CUBE)(
    lambda x: (
        each(paddle, "abs asinh atan ceil cos cosh erf exp expm1 floor round sign sin sinh square tan tanh", x)
        + each(paddle, "acos asin atanh", paddle.tanh(x) * 0.9)
        + each(paddle, "acosh log log1p log2 log10 reciprocal rsqrt sqrt", x * x + 1.5)
        + each(paddle, "isnan isinf isfinite", paddle.log(paddle.round(x)))
    )
)
case("halves", np.float32([[0.5, 1.5, 2.5, -0.5, -2.5, 0.49999997, 8388609]]))(lambda x: [paddle.round(x)])
case("squeezed-twice", (2, 1, 3, 1))(lambda x: [paddle.squeeze(x, [1, -3, 2])])
case("activations", CUBE)(
    lambda x: (
        each(F, "relu relu6 sigmoid softsign hardswish hardsigmoid swish silu mish selu gelu elu celu", x * 4)
        + each(F, "tanhshrink log_sigmoid hardtanh leaky_relu hardshrink softshrink softplus thresholded_relu", x * 4)
        + each(F, "leaky_relu elu celu hardshrink softshrink thresholded_relu softplus", x, 0.3)
        + [F.gelu(x, True), F.hardsigmoid(x, 0.3, 0.4), F.selu(x, 1.5, 0.5), F.hardtanh(x, -0.2, 0.7)]
        + [F.softplus(x, 2, 1), paddle.stanh(x, 0.5, 2), F.softmax(x, 1), F.softmax(x), F.log_softmax(x, 0)]
    )
)
case("scalars", CUBE, INTS)(
    lambda x, n: (
        [
            x * 2 + 1,
            x**3,
            paddle.scale(x, 2, 3, False),
            paddle.scale(x, x.mean()),
            n * 3 - 1,
            x.clip(-0.5),
            x.clip(max=x.mean()),
            n.clip(-3, 4),
            n.clip(0),
            (x * 3).cast("int32"),
            n.cast("bool"),
            n.cast("float32"),
        ]
    )
)
case("binary", CUBE, (3, 1))(
    lambda x, y: (
        each(paddle, "add subtract multiply divide maximum minimum remainder floor_divide", x, y)
        + each(paddle, "equal not_equal less_than less_equal greater_than greater_equal", x.round(), y.round())
        + each(paddle, "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor", x > 0, y > 0)
        + [paddle.pow(x.abs(), y), paddle.logical_not(x > 0), ~(x > 0), paddle.add_n([x, x, x * x])]
        + [paddle.where(x > 0, x, x * 3), paddle.masked_fill(x, x > 0, 2.0)]
    )
)
case("integers", INTS, np.array([2, 3, -4, 5], np.int64))(
    lambda n, m: [*each(paddle, "remainder floor_divide maximum bitwise_and bitwise_or bitwise_xor", n, m), ~n]
)
case("aligned", IMAGE, (4, 9), only="protobuf")(
    lambda x, y: [old(f"elementwise_{name}", {"X": x, "Y": y}, axis=1)[0] for name in ("add", "sub", "mul", "max")]
)
case("reductions", CUBE, INTS)(
    lambda x, n: (
        [
            getattr(paddle, name)(x, axis, keepdim=keeps)
            for name in ("sum", "mean", "max", "min", "prod", "logsumexp", "amax")
            for axis, keeps in ((None, False), (1, True), ([0, -1], False))
        ]
        + [(x > 0).all(1), (x > 1).any(), (x > 0).sum(), n.cast("int32").sum(1), x.cumsum(), x.cumsum(1)]
        + [paddle.linalg.vector_norm(x, p, 1, p == 2) for p in (0, 1, 2, 3, np.inf, -np.inf)]
        + [paddle.norm(x), F.normalize(x), paddle.norm(x, "fro", [1, 2]), x.std(1)]
    )
)
case("products", CUBE, (4, 3), (4,))(
    lambda x, m, v: (
        [
            x @ m,
            x @ v,
            paddle.matmul(x, m, True, True),
            paddle.bmm(x, x.transpose([0, 2, 1])),
            v.dot(v),
            F.linear(x, weight(4, 5), weight(5)),
            paddle.addmm(weight(3), x[0], weight(4, 3), 2, 3),
            paddle.einsum("bij,jk->kb", x, m),
        ]
    )
)
case("old-operators", IMAGE, only="protobuf")(
    lambda x: (
        [old("mul", {"X": x, "Y": weight(size, 3)}, x_num_col_dims=n)[0] for n, size in ((1, 288), (2, 72))]
        + old("matmul", {"X": x, "Y": x}, transpose_Y=True, alpha=0.5)
        + old("flatten2", {"X": x}, ("Out", "XShape"), axis=2)[:1]
        + old("norm", {"X": x}, ("Out", "Norm"), axis=1, epsilon=0.1)[:1]
        + old("lrn", {"X": x}, ("Out", "MidOut"), n=3, alpha=0.1, k=1.5)[:1]
        + old("affine_channel", {"X": x, "Scale": weight(4), "Bias": weight(4)}, data_layout="NCHW")
        + old("fill_constant_batch_size_like", {"Input": x}, shape=[3, -1, 2], output_dim_idx=1, value=2.0, dtype=5)
        + old("shuffle_channel", {"X": x}, group=2)
        + old("bilinear_interp", {"X": x}, scale=1.7, align_corners=False, align_mode=0, interp_method="bilinear")
        + old("nearest_interp", {"X": x}, out_h=5, out_w=11, align_corners=True, interp_method="nearest")
        + old("expand", {"X": x}, expand_times=[1, 2, 1, 2])
    )
)
case("making", CUBE)(
    lambda x: (
        [
            paddle.full([2, 3], 1.5) + x[..., 0],
            paddle.full([x.shape[1], paddle.shape(x)[0]], 7, "int64"),
            paddle.full([2], x.mean()),
            paddle.ones_like(x),
            paddle.full_like(x, 3, "int32"),
            paddle.shape(x),
            x.numel(),
            paddle.arange(paddle.shape(x)[0]),
            paddle.arange(1, 3, 0.5) * x,
            paddle.linspace(-1, 2, 4) * x,
            paddle.eye(3, 4) * x,
            paddle.assign(np.arange(4, dtype=np.float32)) + x,
            paddle.assign(x),
        ]
    )
)
case("reshaping", (2, 1, 3, -4))(
    lambda x: (
        [
            x.reshape([0, -1, 2]),
            x.reshape([paddle.shape(x)[3], -1]),
            x.flatten(),
            x.flatten(1),
            x.flatten(1, 2),
            x.flatten(2),
            x.squeeze([1, 2]),
            x.unsqueeze([0, 2]),
            x.unsqueeze([3, 0, -1]),
            x.transpose([3, 0, 2, 1]),
            x.flip([0, -1]),
            x.tile([2, 3]),
            x.tile([2, 1, 1, 1, 2]),
            x.expand([3, -1, 2, 3, -1]),
            x.tril(1),
            x.triu(-1),
            x.roll(5),
            x.roll([1, -1], [2, 3]),
            x.repeat_interleave(2, 2),
            F.pad(x, [0, 1, 1, 0, 2, 0, 0, 3], value=2.0),
        ]
    )
)
case("joining", (2, 6, 3), (3,))(
    lambda x, v: (
        [
            paddle.concat([x, x * 2], -1),
            paddle.stack([x, x * 2], 2),
            *x.split(3, 1),
            *x.split([1, -1, 2], 1),
            *x.unbind(2),
            *paddle.unstack(x, -1),
            *paddle.meshgrid(v, x[0, :, 0]),
            v.expand_as(x),
            x[0, :1].squeeze(),
        ]
    )
)
case("slices", (2, 5, -6))(
    lambda x: (
        [
            x[1],
            x[-1],
            x[:, -1],
            x[:, 1:-1, 2:],
            x[0, 1],
            x[0, -1, 2],
            x[..., ::2],
            x[:, ::-1],
            x[:, 3:0:-2],
            x[:, None, 2:100],
            x[:, : paddle.shape(x)[0]],
            x[:, paddle.shape(x)[0]],
            x[:, -2::-1, 1],
        ]
    )
)
# Each changes a tensor of its own: Paddle's threads fetch one that is still being changed at any moment.
case("assigning", (2, 5, 6))(
    lambda x: [
        paddle.static.setitem(x * 3, index, value)
        for index, value in (
            (np.s_[:, 1:3], 2.0),
            (np.s_[0, ::2], x[1, 0]),
            (np.s_[:, 2], x[:, 0] * 2),
            (np.s_[..., -1], np.arange(5, dtype=np.float32)),
        )
    ]
)
case("assigning-twice", (2, 5, 6))(
    lambda x: (y := x * 3, paddle.static.setitem(y, 0, 2.0), paddle.static.setitem(y, np.s_[:, 1], 4.0), [y + 1])[-1]
)
case("gathers", (4, 5), np.array([3, 0, 2], np.int64), np.array([[1, 2], [3, 0], [1, 2], [0, 0]], np.int64))(
    lambda x, i, j: (
        [x.gather(i), x.gather(i, 1), x.index_select(i, 1), x.gather_nd(j), x.index_sample(j)]
        + [x.take_along_axis(j, 1), F.embedding(j, weight(4, 3)), F.embedding(j, weight(4, 3), 2), F.one_hot(j, 5)]
        + [x.put_along_axis(j[:3], x[:3, :2], 1, how, broadcast=False) for how in ("assign", "add", "mul")]
        + [x.scatter(i, x[:3] * 2), x.scatter(j[:, 0], x, False), x.scatter_nd_add(j, x[:, 0])]
    )
)
case("searches", CUBE)(
    lambda x: (
        [
            x.argmax(),
            x.argmax(1),
            x.argmin(-1, True, "int32"),
            x.argmax(keepdim=True),
            *x.topk(2),
            *x.topk(2, 1, False),
            x.argsort(1),
            x.sort(descending=True),
        ]
    )
)
case("increment", (1,))(lambda x: [paddle.increment(x.sum(keepdim=True), 2.5)])
case("pool-values", IMAGE)(lambda x: [F.max_pool2d(x, 3, 2, 1, return_mask=True)[0]])
case("old-lookup", np.array([[1], [3]], np.int64), only="protobuf")(
    lambda i: old("lookup_table", {"Ids": i, "W": weight(4, 3)}, padding_idx=3)
)
case("selections", CUBE)(lambda x: [paddle.nonzero(x > 0), x.masked_select(x > 0.5)])
case("conv", OPEN_IMAGE)(
    lambda x: (
        [
            F.conv2d(x, weight(6, 4 // options.get("groups", 1), 3, 2), weight(6), **options)
            for options in (
                {},
                {"stride": [2, 1], "padding": [1, 2], "dilation": [1, 2]},
                {"padding": [0, 1, 2, 1], "groups": 2},
                {"padding": "SAME", "stride": 2},
                {"padding": "VALID", "stride": 3},
            )
        ]
        + [F.conv2d(x, weight(8, 1, 3, 3), groups=4), F.conv1d(x[:, :, 0], weight(3, 4, 3), padding=[1, 2], stride=2)]
    )
)
case("conv-transpose", IMAGE)(
    lambda x: (
        [
            F.conv2d_transpose(x, weight(4, 3, 3, 2), **options)
            for options in (
                {"stride": 2, "padding": [1, 0], "output_padding": [1, 0]},
                {"stride": 2, "output_size": [20, 17]},
                {"groups": 2, "padding": [0, 1, 1, 0]},
                {"dilation": 2, "padding": "VALID"},
            )
        ]
        + [F.conv2d_transpose(x, weight(4, 1, 2, 2), stride=2, groups=4)]
    )
)
case("volumes", VOLUME)(
    lambda x: (
        [F.conv3d(x, weight(3, 2, 2, 3, 1), padding=1), F.conv3d_transpose(x, weight(2, 3, 2, 2, 2), stride=2)]
        + [F.max_pool3d(x, 2), F.avg_pool3d(x, 3, 2, 1), F.adaptive_avg_pool3d(x, [2, 3, 1])]
        + [F.interpolate(x, [3, 9, 6], mode="trilinear", data_format="NCDHW")]
        + [F.pad(x, [1, 2, 0, 1, 2, 0], mode, data_format="NCDHW") for mode in ("constant", "replicate")]
    )
)
case("deformable", (1, 4, 6, 6), (1, 36, 6, 6), (1, 18, 6, 6))(
    lambda x, offsets, mask: [
        vision.deform_conv2d(x, offsets, weight(6, 2, 3, 3), None, 1, 1, 1, 2, 2, given) for given in (mask, None)
    ]
)
case("pools", IMAGE)(
    lambda x: (
        [
            pool(x, *window, ceil_mode=rounds_up)
            for pool in (F.max_pool2d, F.avg_pool2d)
            for window in ((2,), (3, 2, 1), ([3, 2], [2, 1], [1, 0]))
            for rounds_up in (False, True)
        ]
        + [F.avg_pool2d(x, 3, 2, 1, rounds_up, exclusive=False) for rounds_up in (False, True)]
        + [F.max_pool2d(x, 3, 2, "SAME"), F.avg_pool2d(x, 2, 2, "SAME"), F.max_pool2d(x, 3, 1, [0, 1, 2, 1])]
        + [F.max_pool1d(x[0], 3, 2), F.avg_pool2d(x, [10, 2], 2), F.max_pool2d(x, 2, 2, 1, ceil_mode=True).clip(-9)]
    )
)
for name, shape in (("adaptive", IMAGE), ("adaptive-open", OPEN_IMAGE)):
    case(name, shape)(
        lambda x: [
            pool(x, size) for pool in (F.adaptive_avg_pool2d, F.adaptive_max_pool2d) for size in (1, [3, 2], [4, 11])
        ]
    )
case("norms", IMAGE)(
    lambda x: (
        [
            F.batch_norm(x, weight(4), weight(4).exp(), weight(4), weight(4), epsilon=0.001),
            F.batch_norm(x[:, :, 0, 0], weight(4), weight(4).exp(), weight(4), weight(4)),
            F.instance_norm(x, weight=weight(4), bias=weight(4), eps=0.1),
            F.instance_norm(x),
            F.group_norm(x, 2, 0.1, weight(4), weight(4)),
            F.group_norm(x, 2),
            F.local_response_norm(x, 3, 0.1),
            F.layer_norm(x, 8, weight(8), weight(8)),
            F.layer_norm(x, [9, 8], weight(72), epsilon=0.001),
            F.layer_norm(x, 8),
            F.prelu(x, weight(1)),
            F.prelu(x, weight(4)),
            F.dropout(x, 0.3, training=False),
            F.dropout(x, 0.3, training=False, mode="downscale_in_infer"),
        ]
    )
)
LAST = {"data_format": "NHWC"}
case("channels-last", (2, 6, 8, 4))(
    lambda x: (
        [F.conv2d(x, weight(3, 4, 3, 3), weight(3), 2, 1, **LAST), F.prelu(x, weight(4), **LAST)]
        + [F.conv2d_transpose(x, weight(4, 3, 2, 2), stride=2, **LAST), F.max_pool2d(x, 3, 2, 1, **LAST)]
        + [F.batch_norm(x, weight(4), weight(4).exp(), weight(4), weight(4), **LAST), F.pad(x, [1, 0, 2, 1], **LAST)]
        + [F.adaptive_avg_pool2d(x, 1, **LAST), F.interpolate(x, scale_factor=2, **LAST), F.group_norm(x, 2, **LAST)]
        + [shuffle(x, 2, **LAST) for shuffle in (F.pixel_shuffle, F.pixel_unshuffle, F.channel_shuffle)]
    )
)
for mode in ("nearest", "bilinear", "bicubic"):
    ALIGNMENTS = [{}, {"align_corners": True}, {"align_mode": 1}][: {"nearest": 1, "bicubic": 2}.get(mode, 3)]
    case(mode, OPEN_IMAGE)(
        lambda x, mode=mode, alignments=ALIGNMENTS: [
            F.interpolate(x, mode=mode, **target, **alignment)
            for target in (
                {"size": [5, 13]},
                {"scale_factor": 2},
                {"scale_factor": [1.7, 0.6]},
                {"size": paddle.shape(x)[2:] + 2},
                {"size": [paddle.shape(x)[3], 3]},
                {"size": [2, 1 + (mode == "bicubic")]},
            )
            for alignment in alignments
        ]
    )
case("pads", OPEN_IMAGE)(
    lambda x: (
        [F.pad(x, [1, 2, 3, 0], mode) for mode in ("constant", "reflect", "replicate", "circular")]
        + [F.pad(x, [1, 1, 1, 1], value=2.0), F.pad(x[0], [2, 1], "reflect", data_format="NCL")]
    )
)
case("shuffles", (2, 8, 4, 6))(
    lambda x: (
        [
            F.pixel_shuffle(x, 2),
            F.pixel_unshuffle(x, 2),
            F.channel_shuffle(x, 4),
            F.unfold(x, 2),
            F.unfold(x, [3, 2], [1, 2], [1, 0], [1, 2]),
        ]
    )
)
case("sampling", IMAGE, (2, 3, 5, 2), (2, 2, 3))(
    lambda x, grid, theta: (
        [
            F.grid_sample(x, grid, mode, padding, aligns)
            for mode in ("bilinear", "nearest")
            for padding, aligns in (("zeros", True), ("border", False), ("reflection", True))
        ]
        + [F.affine_grid(theta, [2, 1, 3, 4], aligns) for aligns in (False, True)]
    )
)
EIGHTHS = np.arange(-28, 29, dtype=np.float32) / 8
case("sampling-ties", (1, 2, -5, -4), np.stack(np.meshgrid(EIGHTHS, EIGHTHS), -1)[None])(
    lambda x, grid: [
        F.grid_sample(x, grid, "nearest", padding, aligns)
        for padding in ("zeros", "border", "reflection")
        for aligns in (False, True)
    ]
)
for layer, options in ((nn.LSTM, {}), (nn.GRU, {}), (nn.SimpleRNN, {"activation": "relu"}), (nn.SimpleRNN, {})):
    case("-".join([layer.__name__, *options.values()]), (3, -5, 4), np.array([5, 2, 3], np.int64))(
        lambda x, lengths, layer=layer, options=options: paddle.utils.flatten(
            [layer(4, 6, **options)(x), layer(4, 3, 2, "bidirect", **options)(x, sequence_length=lengths)]
        )
    )


@case("branches", CUBE)
def _(x):
    w = weight(4)
    first = cond(x.sum() > 0, lambda: [x + w, x[:, :1]], lambda: [x * 2, x[:, 1:]])
    return [*first, cond(x.sum() < 0, lambda: cond(x.max() > 1, x.sin, x.cos), lambda: x - w)]


@case("loops", CUBE)
def _(x):
    w, start = weight(4, 4), paddle.zeros([1], "int64")

    def turn(i, y):
        return i + 1, cond(i % 2 == 0, lambda: (y @ w).tanh(), lambda: y + x)

    return while_loop(lambda i, y: i < paddle.shape(x)[0].cast("int64") + 2, turn, [start, x * 2])


@case("arrays", CUBE)
def _(x):
    start, array = paddle.zeros([1], "int64"), paddle.tensor.create_array("float32")
    paddle.tensor.array_write(x, paddle.zeros([1], "int64"), array)

    def turn(i):
        paddle.tensor.array_write(paddle.tensor.array_read(array, i).sin(), i + 1, array)
        return [i + 1]

    (count,) = while_loop(lambda i: i < 3, turn, [start])
    paddle.tensor.array_write(x * 3, count - 2, array)
    return [paddle.tensor.manipulation.tensor_array_to_tensor(array, 1, stacks)[0] for stacks in (False, True)] + [
        paddle.tensor.array_length(array).reshape([1])
    ]


CORNERS = RANDOM.uniform(0, 60, (2, 40, 2))
BOXES = np.concatenate([CORNERS, CORNERS + RANDOM.uniform(20, 50, CORNERS.shape)], -1).astype(np.float32)
SCORES = RANDOM.uniform(0, 1, (2, 3, 40)).astype(np.float32)

case("yolo", (2, 16, -4, -4), np.array([[100, 120], [64, 48]], np.int32))(
    lambda x, sizes: [
        *vision.yolo_box(x, sizes, [10, 13, 16, 30], 3, 0.4, 8),
        *vision.yolo_box(x, sizes, [10, 13, 16, 30], 2, 0.3, 16, False, None, 1.2, True, 0.3),
    ]
)
case("priors", (1, 2, -3, -4), (1, 3, -30, -40))(
    lambda x, image: [
        *vision.prior_box(x, image, [8.0, 12.0], [16.0, 20.0], [2.0, 3.0], flip=True, clip=True),
        *vision.prior_box(
            x, image, [8.0], [9.0], [1.0, 2.0], steps=[8, 9], offset=0.2, min_max_aspect_ratios_order=True
        ),
    ]
)
case("decoding", BOXES[0, :5], (5, 4), (5, 5, 4))(
    lambda priors, variances, deltas: [
        vision.box_coder(priors, given, deltas, "decode_center_size", normalized, axis)
        for given, normalized, axis in ((variances, True, 0), ([0.1, 0.1, 0.2, 0.2], False, 1), (variances, False, 1))
    ]
)
case("regions", (2, 3, 12, 12), BOXES[0, :5], np.array([2, 3], np.int32))(
    lambda x, boxes, counts: [
        vision.roi_align(x, boxes, counts, (3, 2), 0.1, ratio, aligned) for ratio, aligned in ((-1, True), (2, False))
    ]
)


def multiclass_nms(boxes, scores, *values):
    if paddle.framework.in_pir_mode():
        return paddle._C_ops.multiclass_nms3(boxes, scores, None, *values)
    names = "score_threshold", "nms_top_k", "keep_top_k", "nms_threshold", "normalized", "nms_eta", "background_label"
    outputs, dtypes = ("Out", "Index", "NmsRoisNum"), ("float32", "int32", "int32")
    return old(
        "multiclass_nms3", {"BBoxes": boxes, "Scores": scores}, outputs, dtypes, **dict(zip(names, values, strict=True))
    )


case("nms", BOXES, SCORES)(
    lambda boxes, scores: [
        *multiclass_nms(boxes, scores, 0.2, -1, -1, 0.4, True, 1.0, -1),
        *multiclass_nms(boxes, scores, 0.1, 15, 12, 0.3, False, 1.0, 0),
        *multiclass_nms(boxes, scores, 2.0, 100, 100, 0.3, True, 1.0, -1),
        vision.nms(boxes[0], 0.3),
    ]
)
case("matrix-nms", BOXES, SCORES)(
    lambda boxes, scores: [
        *vision.matrix_nms(boxes, scores, 0.2, 0.3, 20, 15, return_index=True),
        *vision.matrix_nms(boxes, scores, 0.1, 0.4, -1, -1, True, 1.5, -1, False, return_index=True),
    ]
)
case("adaptive-nms", BOXES, SCORES, error="multiclass_nms3.*'nms_eta' = 0.5 is not supported")(
    lambda boxes, scores: multiclass_nms(boxes, scores, 0.2, -1, -1, 0.7, True, 0.5, -1)
)
case("unknown-operators", (3, 3), error="not supported: .*(inverse.*lgamma|lgamma.*inverse)")(
    lambda x: [x.inverse().lgamma()]
)
case("pool-indices", IMAGE, error="max_pool2d_with_index.*output .* is not supported")(
    lambda x: F.max_pool2d(x, 2, return_mask=True)
)
