"""Every canonicalizer, across its attributes. Each output of a case is one variant."""

from functools import partial
from itertools import product

import numpy as np
import tensorflow as tf
from graphs import Free, flags, frozen, integers, normal, uniform

raw = tf.raw_ops
BOTH = (False, True)


def each(names, *inputs):
    """Applies raw operators whose arguments have the usual names."""
    return [getattr(raw, name)(**dict(zip("xy", inputs, strict=False))) for name in names.split()]


def elementwise(add):
    x, y = normal(2, 3, 4) * 3, normal(3, 1)
    add("unary", partial(each, "Abs Ceil Cos Exp Floor Neg Rint Round Sigmoid Sign Sin Square Tanh"), x)
    add("positive", partial(each, "Inv Log Log1p Reciprocal Rsqrt Sqrt Expm1"), uniform(0.1, 3, 9))
    add("trigonometry", partial(each, "Acos Asin Asinh Atan Atanh Cosh Sinh Tan"), uniform(-0.9, 0.9, 9))
    add("acosh", tf.acosh, uniform(1.1, 3, 9))
    add("erf", partial(each, "Erf Erfc"), normal(9))
    add("special", partial(each, "IsFinite IsInf IsNan"), np.float32([0, np.inf, -np.inf, np.nan, 1]))
    nn = tf.nn
    activations = (nn.elu, nn.selu, nn.relu, nn.relu6, nn.softplus, nn.softsign, nn.softmax, nn.log_softmax, nn.silu)
    add("activations", lambda x: [f(x) for f in (*activations, nn.leaky_relu)] + [nn.leaky_relu(x, 0.7)], x)
    add("gelu", lambda x: [nn.gelu(x, approximate) for approximate in BOTH], x)
    arithmetic = "Add AddV2 Sub Mul Div FloorDiv FloorMod Maximum Minimum SquaredDifference"
    add("binary", partial(each, arithmetic + " RealDiv"), x, y)
    whole, divisors = integers(-20, 20, 5, 4), np.int32([3, -3, 7, -1])
    add("binary-integers", partial(each, arithmetic), whole, divisors)
    add("truncating", partial(each, "Mod TruncateMod TruncateDiv"), x, y)
    add("truncating-integers", partial(each, "Mod TruncateMod TruncateDiv"), whole, divisors)
    add("powers", lambda x, y: (x**y, x**2.0, x**0.5), uniform(0.1, 3, 3, 4), y)
    add("comparisons", partial(each, "Equal NotEqual Less LessEqual Greater GreaterEqual"), whole % 4, divisors)
    add("logic", lambda x, y: (x & y, x | y, ~x), flags(3, 4), flags(4))
    add("bits", lambda x, y: (each("BitwiseAnd BitwiseOr BitwiseXor", x, y), each("Invert", x)), whole, divisors)
    add("shifts", partial(each, "LeftShift RightShift"), np.uint32([1, 200, 77]), np.uint32([3, 1, 0]))
    zeros = np.float32([0, 0, 1, -2, 3, -1]), np.float32([0, 2, 0, 0, 4, 0.5])
    add("zero-by-second", partial(each, "DivNoNan MulNoNan"), *zeros)
    add("zero-by-first", partial(each, "Xdivy Xlogy Xlog1py"), np.float32([0, 0, 0, -2]), np.float32([0, -1, 2, 3]))
    add("atan2-zeros", tf.atan2, np.float32([1, -1, 0, -0.0, -0.0]), np.float32([-0.0, -0.0, -0.0, -1, -0.0]))
    extremes = np.float32(list(product((np.inf, -np.inf, np.nan, 0, 2, -2), repeat=2)))
    add("atan2-extremes", tf.atan2, *extremes.T.copy())
    add("fake-quant-empty", lambda x: tf.quantization.fake_quant_with_min_max_vars(x, 0.0, 0.0), np.float32([0, -2]))
    add("atan2", tf.atan2, np.float32([0, 0, 0, 1, -2, 3, -1, 1, -1]), np.float32([0, 2, -2, 0, 0, 4, 0.5, -1, -3]))
    add("add-n", lambda x, y: tf.add_n([x, y, x]), x, x + 1)
    add("clip", lambda x, y: raw.ClipByValue(t=x, clip_value_min=-1.0, clip_value_max=y), x, np.float32(2))
    add("cast", lambda x: [tf.cast(x, dtype) for dtype in (tf.int32, tf.int64, tf.bool, tf.uint8)], uniform(0, 9, 7))
    add("cast-truncate", lambda x: raw.Cast(x=x, DstT=tf.half, Truncate=True), x, error="truncates mantissas")
    add("bitcast", lambda x: tf.bitcast(x, tf.int32), x, opset=26)
    add("select", lambda c, x: (raw.Select(condition=c, x=x, y=-x), tf.where(c, x, 1.0)), flags(4), normal(4, 4))
    leftovers = (tf.stop_gradient, lambda x: raw.PreventGradient(input=x), lambda x: raw.Snapshot(input=x))
    add("leftovers", lambda x: ([f(x) + 1 for f in leftovers], tf.debugging.check_numerics(x, "x") * 2), x)
    add("identity-n", lambda x, y: [z + 1 for z in tf.identity_n([x, y])], x, y)
    add("default", lambda x: x * tf.compat.v1.placeholder_with_default(0.5, []), x)
    add("random", lambda x: (tf.shape(tf.random.normal(tf.shape(x))), tf.shape(tf.random.uniform([3]))), Free(x))
    quantization = tf.quantization
    ranges = [{"num_bits": bits, "narrow_range": narrow} for bits, narrow in product((4, 8), BOTH)]
    for name, function, ends in [
        ("args", quantization.fake_quant_with_min_max_args, (-2.1, 3.0)),
        ("vars", quantization.fake_quant_with_min_max_vars, (0.5, 4.0)),
        ("channels", quantization.fake_quant_with_min_max_vars_per_channel, (-uniform(1, 2, 4), uniform(1, 3, 4))),
    ]:
        add(f"fake-quant-{name}", lambda x, f=function, ends=ends: [f(x, *ends, **options) for options in ranges], x)
    add("constants", lambda x: [tf.cast(x, t) + tf.constant(3, t, [3, 1]) for t in (tf.int32, tf.int64)], y)
    add("unsupported", lambda x: tf.math.lgamma(tf.math.digamma(x)), x, error="not supported: Digamma .*, Lgamma")


def products(add):
    for name, shapes in {"matmul": ((4, 4), (4, 4)), "batch-matmul": ((2, 1, 4, 4), (3, 4, 4))}.items():
        pair = [normal(*shape) for shape in shapes]
        add(name, lambda x, y: [tf.matmul(x, y, a, b) for a, b in product(BOTH, BOTH)], *pair)
    equations = ("abc,dc->abd", "...c,dc->...d", "abc,dc->da")
    add("einsum", lambda x, y: [tf.einsum(e, x, y) for e in equations], normal(2, 3, 4), normal(5, 4))
    add("determinant", tf.linalg.det, normal(2, 3, 3))


def reductions(add):
    x = normal(2, 3, 4)
    ways = list(product((None, 1, (0, -1), ()), BOTH))
    for name in ("sum", "mean", "max", "min", "prod", "any", "all"):
        function = getattr(tf, f"reduce_{name}")
        add(name, lambda x, f=function: [f(x, *way) for way in ways], x > 0 if name[0] == "a" else x)
    add("norms", lambda x: (tf.math.reduce_euclidean_norm(x, 1), tf.nn.l2_loss(x), tf.reduce_logsumexp(x, 2)), x)
    add("extremes", lambda x: [f(x, a, t) for f in (tf.argmax, tf.argmin) for a, t in ((0, "int32"), (-1, "int64"))], x)
    add("cumsum", lambda x: [tf.cumsum(x, 1, *way) for way in product(BOTH, BOTH)], x)
    add("cumprod", lambda x: [tf.math.cumprod(x, -1, *way) for way in product(BOTH, BOTH)], x, opset=26)
    add("top-k", lambda x: (*tf.math.top_k(x, 2), *tf.math.top_k(x, 3, index_type=tf.int64)), x)
    add("unique", lambda x: (*tf.unique(x), *tf.unique_with_counts(x, tf.int64)), integers(0, 5, 12, dtype=np.int64))
    ordered, sought = np.sort(integers(0, 9, 2, 6)), integers(0, 9, 2, 5)

    def search(bounds, x):
        return [raw.LowerBound(sorted_inputs=bounds, values=x), raw.UpperBound(sorted_inputs=bounds, values=x)]

    add("search", search, ordered, sought)
    special = np.float32([[np.nan, np.inf, -np.inf, *range(-1, 9)]] * 2)
    rows = [(np.float32([np.arange(n), np.arange(n) // 2]), special) for n in (8, 7, 1, 0)]
    add("search-any-length", search, Free(rows[0][0], (1,)), special, more=rows[1:])
    many = np.linspace(-4, 4, 2**17, dtype=np.float32)  # all pairs would take 16 GiB even as flags
    add("search-long", search, many[None], many[None, ::-1] * 1.5)
    add("buckets-long", lambda x: raw.Bucketize(input=x, boundaries=many.tolist()), many * 1.5)
    add("buckets", lambda x: raw.Bucketize(input=x, boundaries=[-1, 0, 0.5]), np.float32([[-3, 0], [0.2, 0.5]]))
    add("buckets-exact", lambda x: raw.Bucketize(input=x, boundaries=[0, 1]), np.float64([1 - 1e-12, 1, -1e-60]))
    add("buckets-nan", lambda x: raw.Bucketize(input=x, boundaries=[0, 1]), np.float32([np.nan, 0.5]))
    add("no-segments", tf.math.segment_sum, Free(np.zeros((0, 2), np.float32)), Free(np.zeros(0, np.int32)))
    add("segments", lambda x: tf.math.segment_sum(x, [0, 0, 2, 2, 3]), normal(5, 2))
    add("unsorted-segments", lambda x: tf.math.unsorted_segment_sum(x, [[2, -1, 0], [2, 2, 0]], 4), x)


def shapes(add):
    x = normal(2, 3, 4)
    add("measures", lambda x: (tf.shape(x), tf.shape(x, tf.int64), tf.size(x), raw.Rank(input=x)), Free(x))
    add("shape-n", lambda x, y: tf.shape_n([x, y]), Free(x), Free(normal(5)))
    add(
        "reshape", lambda x: (tf.reshape(x, [-1, 6]), tf.reshape(x, [tf.shape(x)[0], -1]), tf.reshape(x, [-1])), Free(x)
    )
    add("squeeze", lambda x: (tf.squeeze(x), tf.squeeze(x, [-2]), tf.expand_dims(x, -1)), normal(1, 3, 1, 2))
    add("transpose", lambda x: (tf.transpose(x), tf.transpose(x, [0, 2, 1])), x)
    add("join", lambda x: (tf.concat([x, -x], -1), raw.Concat(concat_dim=1, values=[x, x]), tf.stack([x, -x], -2)), x)
    add(
        "split",
        lambda x: (tf.split(x, 2, -1), tf.split(x, [1, -1, 1], 2), tf.split(x, [2, 1], 1), tf.unstack(x, axis=1)),
        x,
    )
    add("repeat", lambda x: (tf.tile(x, [2, 1, 3]), tf.broadcast_to(x, [2, 2, 3, 4]), tf.repeat(x, 2, 1)), x)
    add("fill", lambda x: (tf.fill(tf.shape(x), x[0, 0, 0]), raw.ZerosLike(x=x), raw.OnesLike(x=x)), Free(x))
    add("broadcast-args", lambda x: tf.broadcast_dynamic_shape(tf.shape(x), [5, 1, 1, 4]), Free(x))
    pads = [[0, 0], [2, 1], [0, 3]]
    add(
        "pad",
        lambda x: (
            [tf.pad(x, pads, m) for m in ("CONSTANT", "REFLECT", "SYMMETRIC")] + [tf.pad(x, pads, constant_values=2)]
        ),
        x,
    )
    add("roll-empty", lambda x: tf.roll(x, 1, 0), Free(np.zeros((0, 2), np.float32)))
    add("reverse", lambda x: (tf.reverse(x, [0, -1]), tf.roll(x, [1, -5], [1, 2])), x)
    add(
        "reverse-sequence",
        lambda x, n: [tf.reverse_sequence(x, n, *axes) for axes in ((1, 0), (0, 2), (2, 1))],
        normal(3, 3, 3),
        np.int32([3, 1, 2]),
    )
    add("ranges", lambda n: (tf.range(n), tf.range(7.0, tf.cast(n, tf.float32), -0.5)), np.int32(4))
    add("linspace", lambda x: raw.LinSpace(start=x, stop=3.0, num=5), np.float32(-1))
    add("ensure-shape", lambda x: tf.ensure_shape(x, [None, 3, 4]) + 1, Free(x))


def indexing(add):
    x, s = normal(3, 4, 5, 6), np.s_
    keys = [
        s[1],
        s[-1],
        s[1:],
        s[::-1],
        s[:, 1:3],
        s[..., 2],
        s[..., None],
        s[None, ..., -1, None],
        s[1, None, ..., ::2],
        s[2:0:-1, -3:],
        s[:, ::-2, 0, -1],
        s[0, 1, 2, 3],
        s[-9:9, None, 1],
        s[:, ..., 1:, 4:1:-2],
        s[None, 0, None],
    ]
    add("strided-slice", lambda x: [x[key] for key in keys], x)
    add("strided-slice-free", lambda x: [x[key] for key in keys], Free(x, (0, 3)))
    add("strided-slice-computed", lambda x, i: (x[i], x[:, i:], x[i, :i, i]), x, np.int32(-1), more=[(x, np.int32(2))])
    add("slice", lambda x: tf.slice(x, [1, 0, 2, 0], [2, -1, 1, -1]), x)
    ways = ((0, 0), (-1, 0), (1, 1), (3, 1), (2, 2))
    add("gather", lambda x, i: [tf.gather(x, i, axis=a, batch_dims=b) for a, b in ways], x, integers(0, 3, 3, 4, 2))
    add("gather-short", tf.gather, x, np.int16([1, 0]))
    add("gather-old", lambda x, i: raw.Gather(params=x, indices=i), x, integers(0, 3, 5))
    places = np.int32([[0, 1], [2, 3], [1, 0]])
    add("gather-nd", tf.gather_nd, x, places)
    for name in ("update", "add", "sub", "max", "min"):
        add(f"scatter-{name}", getattr(tf, f"tensor_scatter_nd_{name}"), normal(3, 4, 2), places, normal(3, 2))
    add("scatter-new", lambda u: tf.scatter_nd([[1], [3], [1]], u, [4, 2]), normal(3, 2))
    ordered = [[0, 1], [1, 0], [2, 3]]
    add(
        "sparse-to-dense",
        lambda u: raw.SparseToDense(sparse_indices=ordered, output_shape=[3, 4], sparse_values=u, default_value=7.0),
        normal(3),
    )
    add("where", tf.where, flags(3, 4))
    add("one-hot", lambda i: [tf.one_hot(i, 4, 2.0, -1.0, axis) for axis in (-1, 0, 1)], integers(-1, 6, 3, 5))
    add("band", lambda x: [tf.linalg.band_part(x, *band) for band in ((-1, 0), (0, -1), (1, 2))], x)
    add("diagonals", lambda x: (tf.linalg.diag(x), tf.linalg.diag_part(x)), normal(2, 3, 4))
    add("set-diagonal", lambda x, d: tf.linalg.set_diag(x, d), normal(2, 4, 3), normal(2, 3))
    add("invert-permutation", tf.math.invert_permutation, np.int32([2, 0, 3, 1]))
    add("other-diagonal", lambda x: tf.linalg.diag_part(x, k=1), x, error="only the main diagonal")


def channels_first(add, name, function, x):
    """`function` takes the input and its format. The CPU runs few layers with their channels first."""
    rank = x.ndim
    first, last = ("NCHW", "NHWC") if rank == 4 else ("NCDHW", "NDHWC")

    def oracle(x):
        results = tf.nest.flatten(function(tf.transpose(x, [0, *range(2, rank), 1]), last))
        return [tf.transpose(y, [0, rank - 1, *range(1, rank - 1)]) for y in results]

    add(f"{name}-channels-first", lambda x: function(x, first), x, oracle=oracle)


def layers(add):
    nn = tf.nn
    x, volume, w = normal(2, 9, 8, 4), normal(1, 5, 6, 7, 2), normal(3, 2, 4, 6)
    explicit = [[0, 0], [1, 2], [0, 1], [0, 0]]
    windows = [(s, p, d) for s, d in ((1, 1), (2, 1), (1, 2)) for p in ("SAME", "VALID", explicit)]
    pools = list(product((2, (3, 2)), (1, 2), ("SAME", "VALID")))
    for name, given in {"": x, "-free": Free(x, (0, 1, 2))}.items():
        add(f"conv{name}", lambda x: [nn.conv2d(x, w, s, p, dilations=d) for s, p, d in windows], given)
        add(
            f"depthwise{name}",
            lambda x: [nn.depthwise_conv2d(x, w[..., :2], [1, s, s, 1], p) for s, p, _ in windows[:6]],
            given,
        )
        add(f"max-pool{name}", lambda x: [nn.max_pool2d(x, *way) for way in [*pools, (3, 2, explicit)]], given)
        add(f"average-pool{name}", lambda x: [nn.avg_pool2d(x, *way) for way in pools], given)
        add(
            f"dilation{name}",
            lambda x: [nn.atrous_conv2d(x, w, rate, p) for rate in (2, 3) for p in ("SAME", "VALID")],
            given,
        )
    add("conv-groups", lambda x: nn.conv2d(x, w[:, :, :2], 1, "SAME"), x)
    add("conv-1d", lambda x: [nn.conv1d(x, w[0], 2, "SAME"), nn.convolution(x, w[0], 1, "SAME", dilations=3)], x[0])
    add("depthwise-dilation", lambda x: nn.depthwise_conv2d(x, w[..., :1], [1] * 4, "SAME", dilations=[2, 3]), x)
    cube = normal(2, 3, 2, 2, 3)
    add("conv-3d", lambda x: [nn.conv3d(x, cube, [1, 1, 2, 2, 1], p) for p in ("SAME", "VALID")], volume)
    add("pool-3d", lambda x: [f(x, 2, 2, p) for f in (nn.max_pool3d, nn.avg_pool3d) for p in ("SAME", "VALID")], volume)
    add("max-pool-v2", lambda x: raw.MaxPoolV2(input=x, ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="SAME"), x)
    add(
        "pool-channels",
        lambda x: nn.max_pool(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"),
        x,
        error="across the batch or the channels",
    )

    small = normal(2, 4, 4, 6)
    sizes = [
        (8, 8, 2, "SAME"),
        (7, 7, 2, "SAME"),
        (9, 8, 2, "VALID"),
        (10, 9, 2, "VALID"),
        (12, 10, 3, "SAME"),
        (4, 4, 1, "SAME"),
        (6, 7, 2, explicit),
    ]
    add("deconv", lambda x: [nn.conv2d_transpose(x, w, [2, h, v, 4], s, p) for h, v, s, p in sizes], small)
    dilated = partial(nn.conv2d_transpose, filters=w, output_shape=[2, 4, 4, 4], strides=1, padding="SAME", dilations=2)
    by_blocks = partial(nn.atrous_conv2d_transpose, filters=w, output_shape=[2, 4, 4, 4], rate=2, padding="SAME")
    add("deconv-dilated", dilated, small, oracle=by_blocks)
    add(
        "deconv-free",
        lambda x: nn.conv2d_transpose(x, w, tf.shape(x) * [1, 2, 2, 0] + [0, 0, 0, 4], 2, "SAME"),
        Free(small, (0, 1, 2)),
    )
    add("deconv-computed", lambda x, n: nn.conv2d_transpose(x, w, n, 2, "SAME"), small, np.int32([2, 7, 8, 4]))
    add("deconv-3d", lambda x: nn.conv3d_transpose(x, cube, [1, 4, 6, 4, 2], 2), normal(1, 2, 3, 2, 3))

    scale, shift, mean, variance = normal(4), normal(4), normal(4), uniform(0.5, 2, 4)
    statistics = {"scale": scale, "offset": shift, "mean": mean, "variance": variance}
    norms = (raw.FusedBatchNorm, raw.FusedBatchNormV2, raw.FusedBatchNormV3)
    add("batch-norm", lambda x: [f(x=x, **statistics, is_training=t, epsilon=0.01)[0] for f in norms for t in BOTH], x)
    add("batch-norm-statistics", lambda x: norms[2](x=x, **statistics)[1], x, error="its output .*:1' is not supported")
    add("lrn", lambda x: (nn.lrn(x), nn.lrn(x, 1, 2.0, 0.3, 0.75)), x)
    add("bias", lambda x: nn.bias_add(x, shift), x)
    add("blocks", lambda x: (nn.depth_to_space(x, 2), nn.space_to_depth(x, 2)), normal(1, 4, 6, 8))
    add(
        "batch-blocks",
        lambda x: (tf.space_to_batch(x, [2, 3], [[1, 0], [0, 1]]), tf.batch_to_space(x, [2], [[1, 2]])),
        x,
    )
    add(
        "patches",
        lambda x: [
            tf.image.extract_patches(x, [1, 3, 2, 1], [1, s, s, 1], [1, d, d, 1], p)
            for s, p, d in windows
            if p != explicit
        ],
        x,
    )

    spotted = np.where(np.arange(x.size).reshape(x.shape) % 17, x, np.float32(np.inf))
    add(
        "patches-any-size",
        lambda x: [tf.image.extract_patches(x, [1, 2, 3, 1], [1, 3, 2, 1], [1, 1, 2, 1], p) for p in ("SAME", "VALID")],
        Free(spotted, (0, 1, 2)),
        more=[[spotted[:, 1:, 1:]], [spotted[:, 2:, 2:]]],
    )
    deep = np.arange(2**17, dtype=np.int32).reshape(1, 32, 32, 128)
    add("patches-large", lambda x: tf.image.extract_patches(x, [1, 32, 32, 1], [1] * 4, [1] * 4, "VALID"), deep)

    first = normal(2, 4, 6, 8)
    for name, function in {
        "conv": lambda x, f: nn.conv2d(x, w, [2, 1], "SAME", f),
        "depthwise": lambda x, f: nn.depthwise_conv2d(x, w, [1] * 4, "SAME", f),
        "deconv": lambda x, f: nn.conv2d_transpose(
            x, w[:, :, :, :4], [2, 4, 12, 16] if f == "NCHW" else [2, 12, 16, 4], 2, "SAME", f
        ),
        "pools": lambda x, f: [pool(x, (3, 2), (1, 2), "SAME", f) for pool in (nn.max_pool2d, nn.avg_pool2d)],
        "norm": lambda x, f: norms[2](x=nn.bias_add(x, shift, f), **statistics, is_training=False, data_format=f)[0],
        "blocks": lambda x, f: (nn.depth_to_space(x, 2, data_format=f), nn.space_to_depth(x, 2, data_format=f)),
    }.items():
        channels_first(add, name, function, first)
    channels_first(add, "conv-3d", lambda x, f: nn.conv3d(x, cube, [1] * 5, "SAME", f), normal(1, 2, 4, 5, 3))


def images(add):
    x = normal(2, 5, 6, 3)
    mappings = ({}, {"align_corners": True}, {"half_pixel_centers": True})
    for name in ("Bilinear", "NearestNeighbor", "Bicubic"):
        resize = getattr(raw, f"Resize{name}")
        # TensorFlow takes its cubic weights from a table of 1024 steps.
        add(
            f"resize-{name.lower()}",
            lambda x, f=resize: [f(images=x, size=s, **m) for s in ((10, 12), (3, 11)) for m in mappings],
            x,
            tolerance=1e-3 if name == "Bicubic" else 1e-4,
        )
    add("resize-free", lambda x: tf.image.resize(x, tf.shape(x)[1:3] * 2), Free(x, (0, 1, 2)))
    boxes = np.float32([[0.1, 0.2, 0.8, 0.9], [0.7, 0.9, 0.1, 0.3], [-0.2, 0.1, 0.6, 1.3]])
    ways = product(((3, 4), (1, 2)), ("bilinear", "nearest"))
    add(
        "crop-and-resize",
        lambda x, b: [tf.image.crop_and_resize(x, b, [1, 0, 1], s, m, 5.0) for s, m in ways],
        x,
        boxes,
    )

    def suppress(boxes, scores):
        given = {"boxes": boxes, "scores": scores, "max_output_size": 12, "iou_threshold": 0.3}
        later = given | {"score_threshold": 0.4}
        return (
            raw.NonMaxSuppression(**given),
            raw.NonMaxSuppressionV2(**given),
            raw.NonMaxSuppressionV3(**later),
            *raw.NonMaxSuppressionV4(**later, pad_to_max_output_size=True),
            *raw.NonMaxSuppressionV5(**later, soft_nms_sigma=0.0),
        )

    found = uniform(0, 1, 20, 4), uniform(0, 1, 20)
    add("suppression", suppress, *found)
    add(
        "soft-suppression",
        lambda b, s: tf.image.non_max_suppression_with_scores(b, s, 5, soft_nms_sigma=0.5),
        *found,
        error="soft suppression",
    )


def record(recorder):
    for family in (elementwise, products, reductions, shapes, indexing, layers, images):
        family(partial(frozen, recorder))
