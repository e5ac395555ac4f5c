"""Products, convolutions, pools, norms and recurrent layers, with what rules and kernels fuse around them."""

import math

import numpy as np

from random_graphs.case import is_dynamic
from random_graphs.drawing import F32, I64, Unfit, step
from random_graphs.steps.arithmetic import affine, arithmetic, clamp, curve
from random_graphs.steps.formulas import gated
from random_graphs.steps.movement import like, pad, slice_, transpose, unit_axis


def batch_norm(g, x):
    if x.rank < 2 or is_dynamic(x.shape[1]) or not x.shape[1]:
        return x
    variance = g.constant(g.arrays.uniform(0.3, 2, x.shape[1:2]), x.dtype)
    operands = [g.weights(x.shape[1:2], x.dtype) for _ in range(3)]
    return g.op("BatchNormalization", x, *operands, variance, epsilon=g.pick(None, 0.01))


def with_epilogue(g, y):
    for _ in range(g.pick(0, 1, 1, 2, 3)):
        y = g.pick(affine, arithmetic, arithmetic, clamp, curve, gated, batch_norm, unit_axis)(g, y)
    return y


@step(floats=True, ranks=(1, 5), fixed=(-1,), weight=4)
def dense(g, x):
    depth, width = x.shape[-1], g.pick(x.shape[-1], g.fixed_size(), 64)
    x = affine(g, x) if g.chance(0.2) else x
    if x.shape[-1] != depth:
        return None

    def weights(*shape):
        return g.weights(shape, x.dtype, depth**-0.5)

    if x.rank == 2 and g.chance():
        flips = {"transA": g.between(0, 1), "transB": g.between(0, 1)}
        a, b = g.transpose(x, [1, 0]) if flips["transA"] else x, weights(*(depth, width)[:: 1 - 2 * flips["transB"]])
        c = g.weights(g.part_of((x.shape[0], width)), x.dtype) if g.chance(0.7) else None
        scales = {name: g.pick(None, None, 0.5, -2.0, 0.0) for name in ("alpha", "beta")}
        return with_epilogue(g, g.op("Gemm", a, b, c, shape=[x.shape[0], width], **flips, **scales))
    if g.chance(0.15):
        ys = [g.matmul(x, weights(depth, width)) for _ in range(3)]
        ys = [g.map("Add", y, weights(width)) if g.chance(0.7) else y for y in ys]
        return g.map("Mul", g.map("Sub", ys[0], ys[1]), ys[2])
    if g.chance(0.1):
        equation, shape = g.pick(("...i,ij->...j", (depth, width)), ("...i,ji->...j", (width, depth)))
        return g.op("Einsum", x, weights(*shape), shape=(*x.shape[:-1], width), equation=equation)
    if g.chance(0.15):
        rows = g.matmul(g.reshape(x, [math.prod(x.shape[:-1]), depth]), weights(depth, width))
        return g.reshape(g.map("Add", rows, weights(width)), [*x.shape[:-1], width])
    match g.between(0, 7):
        case 0:
            b = weights(depth)
        case 1:
            b = weights(*g.part_of(x.shape[:-2]), depth, width)
        case 2:
            b = g.transpose(weights(width, depth), [1, 0])
        case _:
            b = weights(depth, width)
    return with_epilogue(g, g.matmul(x, b))


@step(floats=True, ranks=(2, 5))
def gram(g, x):
    swap = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    if x.shape[-2] ** 2 * math.prod(x.shape[:-2]) > 20_000 or x.shape[-1] > 100:
        return None
    return with_epilogue(g, g.matmul(x, g.transpose(g.twin(x), swap)))


def window(g, x, kernel=None, rounds_up=False, is_pool=False):
    """The attributes of a window over x, and the spatial sizes of its result."""
    rank = x.rank - 2

    def each(*choices):
        return [g.pick(*choices)] * rank if g.chance(0.7) else [g.pick(*choices) for _ in range(rank)]

    kernel, strides, dilations = kernel or each(1, 2, 3, 3, 3, 5), each(1, 1, 1, 2, 3), each(1, 1, 1, 1, 1, 2)
    attributes = {"kernel_shape": kernel, "strides": strides}
    if g.chance(0.15) and not rounds_up:
        attributes["auto_pad"] = g.pick("SAME_UPPER", "SAME_LOWER")
        return attributes, [(size + stride - 1) // stride for size, stride in zip(x.shape[2:], strides, strict=True)]
    pads = (
        [size // 2 for size in kernel] * 2
        if g.chance()
        else [g.between(0, k - is_pool) // 2 * g.between(0, 2) for k in kernel * 2]
    )
    pads = [min(amount, k - 1) if is_pool else amount for amount, k in zip(pads, kernel * 2, strict=True)]
    attributes |= {"pads": pads, "dilations": dilations if set(dilations) != {1} else None}
    sizes = []
    for i, size in enumerate(x.shape[2:]):
        room = size + pads[i] + pads[rank + i] - (kernel[i] - 1) * dilations[i] - 1
        if room < 0 or not size:
            raise Unfit
        count = (room + (strides[i] - 1) * rounds_up) // strides[i] + 1
        sizes.append(count - 1 if rounds_up and (count - 1) * strides[i] >= size + pads[i] else count)
    return attributes, sizes


def filters(g, x):
    """The groups, and the number of output channels."""
    channels = x.shape[1]
    groups = g.pick(1, 1, 1, channels, 2 if channels % 2 == 0 else 1)
    return groups, groups * (g.pick(1, 1, 2) if groups > 2 else g.pick(channels, g.fixed_size()))


def conv(g, x, groups, outputs, kernel=None, **given):
    attributes, sizes = (given, x.shape[2:]) if given else window(g, x, kernel)
    shape = [outputs, x.shape[1] // groups, *attributes["kernel_shape"]]
    if math.prod(shape) * math.prod(sizes) * x.shape[0] > 3_000_000:
        raise Unfit
    weights, bias = g.weights(shape, x.dtype, math.prod(shape[1:]) ** -0.5), g.weights([outputs], x.dtype)
    return g.op(
        "Conv", x, weights, g.pick(bias, bias, None), shape=[x.shape[0], outputs, *sizes], group=groups, **attributes
    )


def padded(g, x):
    return pad(g, x, list(range(1 if g.slips() and is_dynamic(x.shape[1]) else 2, x.rank))) if g.chance(0.25) else x


@step(floats=True, ranks=(3, 5), fixed=(1,), weight=6)
def convolution(g, x):
    y = g.pick(affine, batch_norm)(g, x) if g.chance(0.2) else x
    x = padded(g, y if y.shape == x.shape else x)
    return with_epilogue(g, conv(g, x, *filters(g, x)))


@step(floats=True, ranks=(4, 4), fixed=(1,), weight=2)
def mobile_block(g, x):
    def pointwise(y, outputs):
        return conv(g, y, 1, outputs, kernel_shape=[1, 1])

    def finished(y):
        z = with_epilogue(g, y) if g.chance() else g.op("Relu", y)
        return z if z.shape == y.shape else y

    y = finished(pointwise(x, g.pick(4, 16, 24, 33))) if g.chance(0.7) else x
    y = finished(conv(g, y, y.shape[1], y.shape[1], g.pick([3, 3], [3, 3], [5, 5], None)))
    if g.chance(0.3):
        pooled = g.op("GlobalAveragePool", y, shape=[*y.shape[:2], 1, 1])
        y = g.map("Mul", y, g.op("Sigmoid", pointwise(pooled, y.shape[1])))
    y = pointwise(y, x.shape[1])
    return g.map("Add", y, x) if y.shape == x.shape else y


@step(floats=True, ranks=(1, 1), weight=0.4)
def wide_convolution(g, _):
    """Large enough for Winograd's method, or for the kernels that take several pixels at once."""
    if g.chance():
        x = g.input([1, g.pick(16, 24, 32), g.between(6, 16), g.between(6, 16)], F32)
        return with_epilogue(g, conv(g, x, 1, g.pick(16, 32, 33), kernel_shape=[3, 3], pads=[1] * 4))
    x = g.input([g.size(), g.pick(1, 3), *[3] * g.between(0, 1), g.between(33, 90)], F32)
    return conv(g, x, 1, g.pick(1, 2, 4), [1] * (x.rank - 3) + [g.pick(3, 7, 13)])


@step(floats=True, ranks=(3, 5), fixed=(1,), weight=2)
def transposed_convolution(g, x):
    groups, outputs = filters(g, x)
    kernel, strides, dilations = (
        [g.pick(*some) for _ in x.shape[2:]] for some in ((1, 2, 3, 4), (1, 2, 2, 3), (1, 1, 1, 2))
    )
    pads, extra = [g.pick(0, 0, 1, 2) for _ in kernel * 2], [g.between(0, n - 1) * g.between(0, 1) for n in strides]
    sizes = [
        (size - 1) * strides[i] + (kernel[i] - 1) * dilations[i] + 1 + extra[i] - pads[i] - pads[len(kernel) + i]
        for i, size in enumerate(x.shape[2:])
    ]
    if min(sizes) < 1 or 0 in x.shape[2:] or math.prod(sizes) * outputs * x.shape[0] > 10_000:
        return None
    weights = g.weights([x.shape[1], outputs // groups, *kernel], x.dtype, x.shape[1] ** -0.5)
    attributes = {"group": groups, "strides": strides, "dilations": dilations, "pads": pads, "output_padding": extra}
    bias = g.weights([outputs], x.dtype) if g.chance() else None
    y = g.op("ConvTranspose", x, weights, bias, shape=[x.shape[0], outputs, *sizes], **attributes)
    return slice_(g, y) if g.chance(0.4) else with_epilogue(g, y)


@step(floats=True, ranks=(3, 5), weight=3)
def pool(g, x):
    if 0 in x.shape[1:]:
        return None
    if g.chance(0.15):
        return g.op(g.pick("GlobalAveragePool", "GlobalMaxPool"), x, shape=[*x.shape[:2], *[1] * (x.rank - 2)])
    x, rounds_up = padded(g, g.op("Relu", x) if g.chance(0.3) else x), g.chance(0.25)
    attributes, sizes = window(g, x, rounds_up=rounds_up, is_pool=True)
    shape = [*x.shape[:2], *sizes]
    # A dilated window can step over a short input, and ONNX does not say what it then gives.
    if attributes.get("dilations") and (g.opset < 19 or any(is_dynamic(n) or n < 2 for n in x.shape[2:])):
        return None
    attributes["ceil_mode"] = int(rounds_up)
    if g.chance():
        return g.op("AveragePool", x, shape=shape, count_include_pad=g.between(0, 1), **attributes)
    return g.emit("MaxPool", [x], [(x.dtype, shape), (I64, shape)][: 1 + g.chance(0.1)], **attributes)[0]


@step(floats=True, ranks=(3, 4), weight=1.5)
def resize(g, x):
    if 0 in x.shape:
        return None
    mode = g.pick("nearest", "nearest", "linear", "linear", "cubic" if x.rank == 4 else "linear")
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": g.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"),
        "nearest_mode": g.pick(None, "floor", "ceil", "round_prefer_ceil") if mode == "nearest" else None,
    }
    if g.chance():
        scales = [1, 1, *(g.pick(1, 2, 2, 4 if size < 9 else 0.5) for size in x.shape[2:])]
        shape = [like(size, int(size * scale)) for size, scale in zip(x.shape, scales, strict=True)]
        return g.op("Resize", x, None, np.float32(scales), shape=shape, **attributes)
    shape = [*x.shape[:2], *(g.pick(1, 4, 8, size) for size in x.shape[2:])]
    return g.op("Resize", x, None, None, g.size_list(shape), shape=shape, **attributes)


@step(floats=True, ranks=(3, 5), fixed=(1, -1), weight=2)
def norm(g, x):
    kind, epsilon = g.between(0, 4), g.pick(None, 0.01)
    if kind == 0:
        return with_epilogue(g, batch_norm(g, x))
    if kind <= 2:
        scale, bias = (g.weights(x.shape[1:2], x.dtype) for _ in range(2))
        groups = g.pick(1, x.shape[1], 2 - x.shape[1] % 2) if kind == 2 and g.opset >= 21 else None
        op = "GroupNormalization" if groups else "InstanceNormalization"
        return with_epilogue(g, g.op(op, x, scale, bias, epsilon=epsilon, num_groups=groups))
    axis = -2 if g.chance(0.2) and not is_dynamic(x.shape[-2]) else -1
    op = "RMSNormalization" if g.opset >= 23 and g.chance() else "LayerNormalization"
    operands = [g.weights(x.shape[axis:], x.dtype) for _ in range(1 + (op == "LayerNormalization" and g.chance()))]
    y = g.op(op, x, *operands, axis=axis, epsilon=epsilon)
    return with_epilogue(g, transpose(g, y) if g.chance(0.2) else y)


@step(floats=True, ranks=(3, 3), fixed=(2,))
def recurrent(g, x):
    if 0 in x.shape or x.shape[0] > 12:
        return None
    (op, gates), hidden = g.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4)), g.pick(1, 3, 8, 17)
    direction = g.pick("forward", "reverse", "bidirectional")
    ways, (length, batch, depth) = 1 + (direction == "bidirectional"), x.shape
    w, r = (g.weights([ways, gates * hidden, n], x.dtype, n**-0.5) for n in (depth, hidden))
    bias = g.weights([ways, 2 * gates * hidden], x.dtype) if g.chance() else None
    state = g.input([ways, batch, hidden], x.dtype) if g.chance() and (not is_dynamic(batch) or batch.name) else None
    types = [(x.dtype, [length, ways, batch, hidden]), *[(x.dtype, [ways, batch, hidden])] * (1 + (op == "LSTM"))]
    attributes = {"hidden_size": hidden, "direction": direction, "clip": g.pick(None, None, None, 1.0)}
    if op == "GRU":
        attributes["linear_before_reset"] = g.between(0, 1)
    return g.pick(*g.emit(op, [x, w, r, bias, None, state], types, **attributes))


@step(floats=True, ranks=(4, 4), fixed=(0, 1, 2, 3), weight=0.7)
def sampling(g, x):
    (n, c, h, w), kind = x.shape, g.between(0, 3)
    if x.dtype != F32 or g.opset < 19:
        return None

    def uniform(low, high, *shape):
        return g.constant(g.arrays.uniform(low, high, shape), F32)

    if kind == 0:
        return g.op("GridSample", x, uniform(-1.2, 1.2, n, 3, 5, 2), shape=(n, c, 3, 5), align_corners=g.between(0, 1))
    if kind == 1:
        regions = g.constant(np.sort(g.arrays.uniform(0, [w, h], (3, 2, 2)), 1).reshape(3, 4), F32)
        images = g.constant(g.arrays.integers(0, n, 3), I64)
        return g.op("RoiAlign", x, regions, images, shape=(3, c, 2, 3), output_height=2, output_width=3)
    if kind == 2:
        weights = g.weights((4, c, 2, 1), F32, c**-0.5)
        return g.op("DeformConv", x, weights, uniform(-2, 2, n, 4, h, w), shape=(n, 4, h, w), pads=[1, 0, 0, 0])
    y = g.op("Conv", x, g.weights((8, c, 1, 1), F32, c**-0.5), shape=(n, 8, h, w))
    return g.op("DepthToSpace", y, shape=(n, 2, 2 * h, 2 * w), blocksize=2, mode=g.pick("DCR", "CRD"))
