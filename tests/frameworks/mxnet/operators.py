"""MXNet's operators across their attributes. Each case has its inputs, and a function that gives all its outputs.

A shape stands for normal floats. Planish is told the shapes, with the first axis left open, or told nothing at all.
"""

import mxnet as mx
import numpy as np

S, N, X = mx.sym, mx.sym.np, mx.sym.npx
C = S.contrib
CASES = {}
IMAGE, CUBE = (2, 4, 9, 8), (2, 3, 4)
PICKS = np.array([[0, 2, 1], [3, 1, 0]], np.float32)
RANDOM = np.random.default_rng(0)


def case(name, *inputs, shapes=True, error=None):
    """A name that starts with "numpy" gets NumPy's kind of symbols."""

    def add(function):
        CASES[name] = (inputs, function, shapes, error)

    return add


def each(module, names, *arguments, **options):
    return [getattr(module, name)(*arguments, **options) for name in names.split()]


def with_scalars(x):
    y = x * x + 1
    return [x + 2, x - 2, 2 - x, x * 3, x / 3, 3 / y, x % 0.7, 5 % y, y**1.5, 2**x, -x]


def comparisons(x, y):
    return [x == y, x != y, x > y, x >= y, x < y, x <= y]


def unary(module, x):
    return (
        each(module, "abs arcsinh arctan ceil cos cosh exp expm1 floor sign sin sinh square tan tanh", x)
        + each(module, "degrees radians rint fix trunc logical_not", module.floor(x * 4) / 2)
        + each(module, "arccos arcsin arctanh", module.tanh(x) * 0.9)
        + each(module, "arccosh log log1p log2 log10 reciprocal sqrt", x * x + 1.5)
    )


case("unary", CUBE)(
    lambda x: (
        unary(S, x)
        + each(S, "erf relu sigmoid softsign hard_sigmoid BlockGrad identity MakeLoss make_loss", x)
        + [S.round(S.floor(x * 4) / 2), S.rsqrt(x * x + 1), S.clip(x, -0.5, 1), S.cast(x * 3, "int32")]
        + [S.hard_sigmoid(x, 0.3, 0.1), S.Dropout(x, 0.3)]
    )
)
case("binary", CUBE, (1, 3, 1))(
    lambda x, y: (
        each(S, "broadcast_add broadcast_sub broadcast_mul broadcast_div broadcast_mod", x, y)
        + each(S, "broadcast_maximum broadcast_minimum broadcast_equal broadcast_not_equal", x.rint(), y.rint())
        + each(
            S, "broadcast_greater broadcast_greater_equal broadcast_lesser broadcast_lesser_equal", x.rint(), y.rint()
        )
        + each(S, "broadcast_logical_and broadcast_logical_or broadcast_logical_xor", x.relu(), y.relu())
        + [
            x + x.sin(),
            x - x.sin(),
            x * x,
            x / x.exp(),
            x.exp() ** x,
            S.broadcast_power(x.abs(), y),
            S.add_n(x, x, x * x),
        ]
        + [S.maximum(x, x * x), S.minimum(x, 0.5), S.maximum(x, 0.5), S.where(x > 0, x, x * 2), *with_scalars(x)]
        + [S.where(x.sum((1, 2)) > 0, x, x * 2), *comparisons(x.rint(), 1), *comparisons(x.rint(), x.floor())]
    )
)
case("reductions", CUBE)(
    lambda x: (
        [
            result
            for options in ({}, {"axis": 1, "keepdims": True}, {"axis": (0, -1)}, {"axis": 1, "exclude": True})
            for result in each(S, "sum mean prod max min", x, **options)
        ]
        + [S.norm(x), S.norm(x, 1, 1), S.norm(x, 2, (1, 2), keepdims=True), x.argmax(1), x.argmin(-1, keepdims=True)]
        + [S.cumsum(x, 1), S.cumsum(x)]
    )
)
case("products", CUBE, (4, 3))(
    lambda x, m: (
        [
            S.dot(x, m),
            S.dot(m, m, True),
            S.dot(m, m, False, True),
            S.dot(m.sum(0), m.max(0)),
            S.batch_dot(x, x, True),
            S.batch_dot(x, x, False, True),
            S.linalg.gemm2(x, x, True, False, 0.5),
            S.FullyConnected(x, num_hidden=5),
            S.FullyConnected(x, num_hidden=5, flatten=False, no_bias=True),
        ]
    )
)
case("reshapes", (2, 3, 4, 6))(
    lambda x: (
        [S.reshape(x, shape) for shape in ((0, -1), (6, 0, -1), (-3, -2), (0, -3, 2, -1), (0, 0, -4, 2, -1, 0))]
        + [S.reshape(x, shape, True) for shape in ((-1, 0), (-2, -3), (0, 0, -3))]
        + [S.reshape(x, target_shape=(0, 12)), S.reshape(x, target_shape=(9, 0, 4), keep_highest=True)]
        + [S.reshape_like(x.flatten(), x), S.reshape_like(x.flatten(), x, 1, None, -3, 4)]
    )
)
case("movements", (2, 1, 4, 6))(
    lambda x: (
        [x.expand_dims(-1), x.squeeze(1), x.transpose(), x.transpose((1, 3, 0, 2)), x.swapaxes(0, 2), x.flip(2)]
        + [S.concat(x, x * 2), S.concat(x, x * 2, dim=-1), S.stack(x, x * 2, axis=2), x.tile((2, 3)), x.repeat(2, 3)]
        + [x.repeat(2), *x.split(3, -1), *x.split(4, 2, True), *S.split_v2(x, (1, 4), 3), *S.split_v2(x, 2, 2)]
        + [S.pad(x, mode, (0, 0, 0, 0, 1, 2, 3, 0), 2) for mode in ("constant", "edge", "reflect")]
        + [x.broadcast_to((0, 3, 0, 0)), x.broadcast_axes(1, 3), x.mean(3, keepdims=True).broadcast_like(x)]
        + [S.broadcast_like(x, x, (1,), (3,)), x.space_to_depth(2), x.tile((8, 1, 1)).depth_to_space(2)]
    )
)
case("making", CUBE)(
    lambda x: (
        [
            x.zeros_like(),
            x.ones_like(),
            x.shape_array(),
            x.size_array(),
            x + S.zeros((0, 3, 4)),
            x + S.ones(CUBE),
            x * S.full(CUBE, 2.5),
            S.broadcast_mul(x, S.arange(4)),
            S.broadcast_mul(x, S.arange(1, 2, 0.5, 2)),
            C.arange_like(x, 1, 2),
            C.arange_like(x, axis=-2),
        ]
    )
)
case("slices", (2, 5, 6), CUBE)(
    lambda x, y: (
        [
            x.slice((0, 1), (1, None)),
            x.slice((None, None, 4), (None, None, None), (None, -1, -2)),
            x.slice_axis(1, 1, -1),
            x.slice_axis(-1, -2, None),
            S.slice_like(x, y),
            S.slice_like(x, y, (1,)),
        ]
    )
)
case("gathers", CUBE, PICKS)(
    lambda x, i: (
        [
            S.Embedding(i * 2 - 1, input_dim=4, output_dim=3),
            S.take(x, i),
            S.take(x, i - 2, 1, "wrap"),
            S.pick(x, i),
            S.pick(x, i + 2, 2, True, "wrap"),
            S.gather_nd(x, i.clip(0, 1).transpose()),
            S.one_hot(i - 1, 3, 5, -1),
            S.topk(x),
            *S.topk(x, 1, 2, "both", True),
            S.topk(x, k=2, ret_typ="value"),
            x.sort(1),
            x.argsort(-1, False),
        ]
    )
)
case("conv", IMAGE, shapes=False)(
    lambda x: (
        [
            S.Convolution(x, kernel=(3, 2), num_filter=6),
            S.Convolution(x, kernel=(3, 3), num_filter=4, num_group=4),
            S.Convolution(x, kernel=(3, 2), stride=(2, 1), pad=(1, 2), dilate=(1, 2), num_filter=2, no_bias=True),
            S.Deconvolution(x, kernel=(3, 3), stride=(2, 2), pad=(1, 0), adj=(1, 0), num_filter=6, num_group=2),
            S.Deconvolution(x, kernel=(2, 2), dilate=(2, 2), num_filter=3, no_bias=False),
        ]
    )
)
case("conv-ranks", IMAGE, (1, 2, 5, 6, 4))(
    lambda x, v: (
        [
            S.Convolution(x.sum(2), kernel=3, pad=1, num_filter=2),
            S.Pooling(x.sum(2), 3, stride=2),
            S.Convolution(v, kernel=(2, 3, 1), num_filter=3),
            S.Pooling(v, (2, 2, 2), "avg"),
            S.Deconvolution(x, kernel=(3, 3), stride=(2, 2), target_shape=(17, 15), pad=(1, 1), num_filter=2),
        ]
    )
)
case("deformable", (1, 4, 6, 6), (1, 18, 6, 6), (1, 9, 6, 6))(
    lambda x, offsets, mask: [
        C.ModulatedDeformableConvolution(x, offsets, mask, kernel=(3, 3), pad=(1, 1), num_filter=2, num_group=2),
    ]
)
case("pools", IMAGE)(
    lambda x: (
        [
            S.Pooling(x, (3, 3), kind, stride=(2, 2), pad=(1, 1), pooling_convention=convention, **options)
            for kind, options in (("max", {}), ("avg", {}), ("avg", {"count_include_pad": False}))
            for convention in ("valid", "full")
        ]
        + [
            S.Pooling(x, (2, 3), kind, whole, p_value=2)
            for kind in ("max", "avg", "sum", "lp")
            for whole in (False, True)
        ]
        + [S.Pooling(x, (2, 2), layout="NHWC"), *(C.AdaptiveAvgPooling2D(x, size) for size in ((1, 1), (3, 2), (4, 5)))]
        + [S.Pooling(x, (2, 2), stride=(2, 2), pad=(1, 1), pooling_convention="full").clip(-9, 9)]
    )
)
case("norms", IMAGE)(
    lambda x: (
        [S.BatchNorm(x), S.BatchNorm(x, fix_gamma=False, eps=0.1), S.BatchNorm(x, fix_gamma=False, axis=-1)]
        + [
            S.BatchNorm(x, axis=2),
            C.BatchNormWithReLU(x),
            C.SyncBatchNorm(x, key="a"),
            S.InstanceNorm(x),
            S.LayerNorm(x),
        ]
        + [S.LayerNorm(x, axis=1, eps=0.1), S.GroupNorm(x, num_groups=2), S.LRN(x, 0.1, 0.6, 1.5, 3)]
        + [S.L2Normalization(x, 0.1, mode) for mode in ("instance", "channel", "spatial")]
    )
)
case("activations", CUBE, PICKS + 1)(
    lambda x, lengths: (
        [S.Activation(x, kind) for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign")]
        + [S.LeakyReLU(x, act_type=kind) for kind in ("leaky", "elu", "selu", "gelu", "prelu")]
        + [
            S.LeakyReLU(x, slope=0.1),
            S.softmax(x),
            S.softmax(x, axis=1, temperature=2),
            S.softmin(x),
            S.log_softmax(x, 0),
        ]
        + [S.softmax(x, lengths.astype("int32"), use_length=True)]
    )
)
case("heads", CUBE)(
    lambda x: (
        [
            S.SoftmaxOutput(x),
            S.SoftmaxOutput(x, multi_output=True),
            S.SoftmaxOutput(x, preserve_shape=True),
            S.SoftmaxOutput(x.flatten()),
            S.SoftmaxActivation(x),
            S.SoftmaxActivation(x, "channel"),
            S.SVMOutput(x.flatten()),
            *each(S, "LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput", x),
        ]
    )
)
for mode in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
    case(mode, (5, 2, 4), (4, 2, 3))(
        lambda x, state, mode=mode: [
            result
            for start, layers in ((state, 2), (S.zeros((1, 0, 3)), 1))
            for result in S.RNN(
                x,
                state=start,
                **({"state_cell": start * 2} if mode == "lstm" else {}),
                state_size=3,
                num_layers=layers,
                bidirectional=layers == 2,
                mode=mode,
                state_outputs=True,
            )
        ]
    )
case("sequences", (3, 3, 2), np.array([1, 3, 2], np.float32))(
    lambda x, lengths: (
        [S.SequenceMask(x, lengths, True, -1, axis) for axis in (0, 1)]
        + [S.SequenceLast(x, lengths, True, axis) for axis in (0, 1)]
        + [S.SequenceReverse(x, lengths, True), *each(S, "SequenceMask SequenceLast SequenceReverse", x)]
    )
)
case("attention", (5, 2, 24), (3, 2, 12))(
    lambda x, queries: [
        C.interleaved_matmul_selfatt_valatt(x, C.interleaved_matmul_selfatt_qk(x, heads=2).softmax(), heads=2),
        C.interleaved_matmul_encdec_valatt(x, C.interleaved_matmul_encdec_qk(queries, x, heads=3).softmax(), heads=3),
        C.div_sqrt_dim(x),
    ]
)
case("resampling", (2, 2, 4, 6), (2, 2, 2, 3))(
    lambda x, y: (
        [S.UpSampling(x, scale=2, sample_type="nearest"), S.Crop(x, y, center_crop=True)]
        + [S.UpSampling(x, y, scale=3, sample_type="nearest", multi_input_mode=mode) for mode in ("concat", "sum")]
        + [S.UpSampling(x, scale=scale, sample_type="bilinear", num_filter=2, num_args=2) for scale in (2, 3)]
        + [C.BilinearResize2D(x, height=7, width=5, align_corners=aligns) for aligns in (False, True)]
        + [C.BilinearResize2D(x, scale_height=1.6, scale_width=2), C.BilinearResize2D(y, x, mode="like")]
        + [S.Crop(x, offset=(1, 2), h_w=(2, 3))]
    )
)
REGIONS = np.array([[0, 1, 2, 12, 14], [1, 0, 0, 6, 8], [1, 4, 6, 14, 12]], np.float32)
case("regions", IMAGE, REGIONS, (2, 2, 3, 3))(
    lambda x, regions, grid: (
        [
            S.ROIPooling(x, regions, (2, 3), 0.5),
            S.BilinearSampler(x, grid),
            C.ROIAlign(x, regions, (2, 3), 0.5),
            C.ROIAlign(x, regions, (2, 2), 0.5, 2, aligned=True),
        ]
    )
)
CORNERS = RANDOM.uniform(0, 1, (2, 30, 2))
DETECTIONS = [RANDOM.integers(3, size=(2, 30, 1)), RANDOM.uniform(0, 1, (2, 30, 1)), CORNERS, CORNERS + 0.5]
case("nms", np.concatenate(DETECTIONS, -1).astype(np.float32))(
    lambda x: (
        [
            C.box_nms(x),
            C.box_nms(x, 0.3, 0.2, 12, id_index=0),
            C.box_nms(x, 0.2, id_index=0, background_id=1),
            C.box_nms(x.sum(0), 0.3, id_index=0, force_suppress=True),
        ]
    )
)
case("numpy-elementwise", CUBE, (3, 1))(
    lambda x, y: (
        unary(N, x)
        + each(N, "add subtract multiply true_divide mod maximum minimum", x, y)
        + each(N, "isnan isinf isfinite", N.log(N.rint(x)))
        + [*with_scalars(x), *comparisons(N.rint(x), N.rint(y)), *comparisons(N.rint(x), 1), X.relu(x), X.sigmoid(x)]
        + [
            N.where(x > 0, x, y),
            N.where(x > 0, x, 2),
            N.where(x > 0, 2, x),
            (x * 3).astype("int32") / 2,
            x.clip(-1, 0.5),
        ]
    )
)
case("numpy-reductions", CUBE, (4, 3))(
    lambda x, m: (
        [
            result
            for options in ({}, {"axis": 1, "keepdims": True}, {"axis": (0, -1)})
            for result in each(N, "sum mean prod max min var std", x, **options)
        ]
        + [x.argmax(), x.argmin(1), N.dot(x, m), N.matmul(x, m), N.einsum("bij,jk->kb", x, m)]
    )
)
case("numpy-movements", (2, 1, 4, 6))(
    lambda x: (
        [x.reshape(-1, 8), N.squeeze(x, 1), N.transpose(x), N.flip(x), N.flip(x, 2), N.tril(x, 1)]
        + [X.reshape(x, shape) for shape in ((-2, -3, -4), (-5, -1), (-2, -2, -6, 2, -1, -2))]
        + [
            X.reshape(x, (-1, -5), reverse=True),
            N.concatenate([x, x * 2], 2),
            N.stack([x, x * 2], -1),
            *N.split(x, 2, 3),
        ]
        + [N.zeros_like(x), x + N.ones((4, 1)), x + N.arange(6), N.broadcast_to(x, (2, 3, 4, 6)), x + N.full((6,), 2.0)]
        + [N.pad(x, ((0, 0), (0, 0), (1, 2), (0, 1)), "constant")]
    )
)
case("always-dropout", CUBE, error="Dropout.*'mode' = 'always' is not supported")(
    lambda x: [S.Dropout(x, mode="always")]
)
case("same-pooling", CUBE, error="pooling_convention 'same' is not supported")(
    lambda x: [S.Pooling(x, (2,), stride=(2,), pad=(0,), pooling_convention="same")]
)
case("unknown-operators", CUBE, error="not supported: gamma .*erfinv")(lambda x: [S.erfinv(S.gamma(x))])
case("no-rank", CUBE, shapes=False, error="rank .* is not known; give the model's input shapes with --shape")(
    lambda x: [S.reshape(x, (-3, -2))]
)
