"""Quantized layers, in each form that files have them."""

import math

import numpy as np

from random_graphs.drawing import F32, I8, I32, U8, replaced, step
from random_graphs.steps.arithmetic import clamp
from random_graphs.steps.layers import filters, window
from random_graphs.steps.movement import concat, gather, indices_below, reshape, slice_, transpose


def coding(g, dtype=None, scale=0.02):
    """A scale and a zero point."""
    dtype = dtype or g.pick(U8, I8)
    zero = g.pick(0, 128, 128, g.between(0, 255)) - 128 * (dtype == I8)
    return g.constant(scale * g.pick(1, 1.37, 0.78125), F32), g.constant(zero, dtype)


def quantize(g, x, parameters):
    return g.op("QuantizeLinear", g.cast(x, F32), *parameters, dtype=parameters[1].dtype)


def dequantize(g, codes, parameters, **attributes):
    return g.op("DequantizeLinear", codes, *parameters, dtype=F32, **attributes)


def rounded(g, x, parameters):
    return dequantize(g, quantize(g, x, parameters), parameters)


@step(floats=True, ranks=(1, 5), weight=2)
def between_codes(g, x):
    parameters = coding(g)
    dtype, y = parameters[1].dtype, rounded(g, x, parameters)
    match g.between(0, 6):
        case 0:
            y = clamp(g, y)
        case 1:
            y = concat(g, [y, rounded(g, g.twin(y), g.pick(parameters, coding(g, dtype)))], g.axis(y))
        case 2:
            y = g.map(g.pick("Add", "Mul", "Sub"), y, rounded(g, g.partner(y), coding(g, dtype)))
        case 3:
            y = g.op(g.pick("Sigmoid", "Tanh", "Relu", "LeakyRelu", "HardSwish", "Softmax"), y)
        case 4 if y.rank > 2 and 0 not in y.shape:
            attributes, sizes = window(g, y, is_pool=True)
            if attributes.pop("dilations", None):
                return None
            y = g.op(g.pick("MaxPool", "MaxPool", "AveragePool"), y, shape=[*y.shape[:2], *sizes], **attributes)
        case _:
            y = g.pick(gather, reshape, slice_, transpose)(g, y) or y
    return rounded(g, y, parameters if g.chance(0.6) else coding(g, g.pick(dtype, dtype, None)))


def coded_weights(g, shape, axis):
    """Codes, a scale and a zero point; the last two may have an element for each output channel."""
    dtype, each = g.pick(I8, I8, U8), (shape[axis],) if g.chance() else ()
    scale = g.arrays.uniform(0.5, 1, each) / 128 * (math.prod(shape) / shape[axis]) ** -0.5
    zero = np.full(each, 128 * (dtype == U8) + g.pick(0, 0, 0, 3))
    return g.constant(g.numbers(shape, dtype)), g.constant(scale, F32), g.constant(zero, dtype)


def layer(g, x, op, filter_shape, shape, **attributes):
    is_conv, x = op == "Conv", g.cast(x, F32)
    axis = 0 if is_conv else 1
    w, *w_coding = coded_weights(g, filter_shape, axis)
    x_coding, outputs = coding(g), filter_shape[axis]
    y_coding = coding(g, x_coding[1].dtype)
    offsets = g.constant(g.arrays.integers(-2000, 2000, outputs), I32) if is_conv and g.chance(0.7) else None
    form = g.between(0, 5)
    if form == 0:
        operands = quantize(g, x, x_coding), *x_coding, w, *w_coding, *y_coding, offsets
        return dequantize(g, g.op(f"QLinear{op}", *operands, shape=shape, **attributes), y_coding)
    if form == 1:
        codes, scale, zero = g.emit("DynamicQuantizeLinear", [x], [(U8, x.shape), (F32, ()), (U8, ())])
        w_zero = g.constant(w_coding[1].array.flat[0])
        sums = g.op(f"{op}Integer", codes, w, zero, w_zero, shape=shape, dtype=I32, **attributes)
        w_scale = g.constant(w_coding[0].array.reshape(-1, *[1] * (x.rank - 2) * is_conv))
        return g.map("Mul", g.cast(sums, F32), g.map("Mul", scale, w_scale))
    bias = offsets and dequantize(g, offsets, [x_coding[0].array * w_coding[0].array], axis=0)
    x = x if form == 2 else rounded(g, x, x_coding)
    y = g.op(op, x, dequantize(g, w, w_coding, axis=axis), bias, shape=shape, **attributes)
    if g.chance(0.3):
        y = g.map("Add", y, rounded(g, g.partner(y), coding(g, y_coding[1].dtype)))
    return rounded(g, clamp(g, y) if g.chance(0.4) else y, y_coding) if g.chance(0.7) else y


@step(floats=True, ranks=(3, 4), fixed=(1,), weight=2)
def coded_convolution(g, x):
    (groups, outputs), (attributes, sizes) = filters(g, x), window(g, x)
    filter_shape = [outputs, x.shape[1] // groups, *attributes["kernel_shape"]]
    if math.prod(filter_shape) * math.prod(sizes) * x.shape[0] > 1_000_000:
        return None
    return layer(g, x, "Conv", filter_shape, [x.shape[0], outputs, *sizes], group=groups, **attributes)


@step(floats=True, ranks=(2, 4), fixed=(-1,), weight=2)
def coded_dense(g, x):
    width = g.fixed_size()
    return layer(g, x, "MatMul", [x.shape[-1], width], replaced(x.shape, -1, width))


@step(floats=True, ranks=(1, 1), weight=0.6)
def coded_table(g, _):
    """Weights alone are quantized, in blocks or as a table to look up."""
    depth, width = g.pick(32, 64, 96), g.fixed_size()
    w, scale, zero = coded_weights(g, [depth, width], 1)
    if g.chance(0.3):
        indices = indices_below(g, depth, [3, 2])
        return g.op("Gather", dequantize(g, w, [scale, zero]), indices, shape=[3, 2, width])
    if g.opset < 21:
        return None
    scale = g.constant(g.arrays.uniform(0.001, 0.002, [depth // 32, width]), F32)
    reals = dequantize(g, w, [scale, g.pick(None, g.constant(g.numbers(scale.shape, w.dtype)))], axis=0, block_size=32)
    return g.matmul(g.input([g.size(), depth], F32), reals)
