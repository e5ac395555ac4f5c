"""Functions as exporters spell them out, which rules raise again."""

import math

import numpy as np

from random_graphs.case import is_dynamic
from random_graphs.drawing import BOOL, F32, step


def product(g, *factors):
    first, *others = g.random.sample(factors, len(factors))
    if not hasattr(first, "shape"):
        first, others[0] = others[0], first
    for factor in others:
        first = g.map("Mul", first, factor)
    return first


@step(floats=True)
def gelu(g, x):
    if g.chance():
        gate = g.map("Erf", g.map("Div", x, math.sqrt(2)) if g.chance() else g.map("Mul", x, math.sqrt(0.5)))
    else:
        cube = g.map("Pow", x, g.constant(3, x.dtype)) if g.chance() else product(g, x, x, x)
        gate = g.map("Tanh", g.map("Mul", g.map("Add", x, g.map("Mul", cube, 0.044715)), math.sqrt(2 / math.pi)))
    return product(g, x, g.map("Add", gate, 1), 0.5)


@step(floats=True, weight=2)
def gated(g, x):
    match g.between(0, 5):
        case 0:
            return g.map("Mul", x, g.map("Sigmoid", g.map("Mul", x, g.pick(1.702, -1)) if g.chance() else x))
        case 1:
            soft = g.map("Log", g.map("Add", g.map("Exp", x), g.constant(1, x.dtype))) if g.chance() else None
            return g.map("Mul", x, g.map("Tanh", soft or g.map("Softplus", x)))
        case 2:
            return g.map("Mul", x, g.map("HardSigmoid", x, alpha=0.2 if g.slips() else 1 / 6))
    clipped = g.op("Clip", g.map("Add", x, 3), g.constant(-1 * g.slips(), x.dtype), g.constant(6 - g.slips(), x.dtype))
    if g.chance():
        return g.map("Div", g.map("Mul", x, clipped), 6)
    gate = g.map("Mul", clipped, 1 / 6)
    return g.map("Mul", x, gate) if g.chance() else gate


@step(floats=True)
def leaky(g, x):
    slope = g.pick(0.1, 0.1, 1.5, -0.5, 0, g.weights(g.part_of(x.shape), x.dtype))
    match g.between(0, 3):
        case 0:
            return g.map("Max", x, g.map("Mul", x, slope))
        case 1:
            test = g.map(g.pick("Greater", "GreaterOrEqual", "Less", "LessOrEqual"), x, 0)
            return g.map("Where", test, *g.random.sample([x, g.map("Mul", x, slope)], 2))
    part = g.map("Relu", g.map("Neg", x)) if g.chance() else g.map("Sub", x, g.map("Abs", x))
    return g.map("Add", g.map("Relu", x), g.map("Mul", part, slope))


def statistic(g, op, x, axes):
    """A reduction that broadcasts back over x."""
    axes = g.some_axes(x) if g.slips() else axes
    if op == "ReduceMean" and g.chance(0.2) and not any(is_dynamic(x.shape[axis]) for axis in axes):
        return g.map("Div", g.reduce("ReduceSum", x, axes), max(math.prod(x.shape[axis] for axis in axes), 1))
    if g.chance(0.8):
        return g.reduce(op, x, axes)
    dropped = g.reduce(op, x, axes, keeps=False)
    return dropped if g.slips() else g.reshape(dropped, [1 if i in axes else n for i, n in enumerate(x.shape)])


@step(floats=True, ranks=(1, 5), weight=2)
def softmax(g, x):
    axis = g.pick(g.axis(x), x.rank - 1)
    if g.chance(0.4):
        y = g.op(op := g.pick("Softmax", "LogSoftmax"), x, axis=g.signed(axis, x.rank))
        return g.op("Log", y) if op == "Softmax" and g.chance(0.3) else y
    axes = g.some_axes(x) if g.slips() else [axis]
    shifted = g.map("Sub", x, statistic(g, "ReduceMax", x, axes)) if g.chance() else x
    total = statistic(g, "ReduceSum", powers := g.map("Exp", shifted), axes)
    return g.map("Div", powers, total) if g.chance() else g.map("Sub", shifted, g.map("Log", total))


def square(g, x):
    return g.op("Mul", x, x) if g.chance() else g.op("Pow", x, g.constant(2, x.dtype))


@step(floats=True, ranks=(1, 5), weight=3)
def normalization(g, x):
    dtype, axes = x.dtype, g.pick([x.rank - 1], [x.rank - 1], list(range(2, x.rank)) or [0], g.some_axes(x))
    x = g.cast(x, F32) if g.chance() else x
    mean = statistic(g, "ReduceMean", x, axes) if g.chance(0.7) else None
    centered = g.map("Sub", x, mean) if mean else x
    if mean and g.chance(0.2):
        variance = g.op("Relu", g.map("Sub", statistic(g, "ReduceMean", square(g, x), axes), square(g, mean)))
    else:
        variance = statistic(g, "ReduceMean", square(g, centered), axes)
    radicand = g.op("Add", variance, g.constant(g.pick(1e-5, 1e-3, 0.1), x.dtype))
    row = [n if i in axes and not is_dynamic(n) else 1 for i, n in enumerate(x.shape)][min(axes) :]
    gamma, beta = (g.weights(row if g.chance(0.7) else g.part_of(x.shape), dtype) for _ in range(2))
    if g.chance():
        y = g.map("Div", centered, g.op("Sqrt", radicand))
    else:
        inverse = (
            g.op("Reciprocal", g.op("Sqrt", radicand))
            if g.chance()
            else g.op("Pow", radicand, g.constant(-0.5, x.dtype))
        )
        if mean and x.dtype == dtype and g.chance(0.4):
            ratio = g.map("Mul", inverse, gamma)
            return g.map("Add", g.map("Mul", x, ratio), g.map("Sub", beta, g.map("Mul", mean, ratio)))
        y = g.map("Mul", centered, inverse)
    y = g.cast(y, dtype)
    y = g.map("Mul", y, gamma) if g.chance(0.7) else y
    return g.map("Add", y, beta) if g.chance() else y


def masked(g, scores):
    shape = [size if g.chance(0.7) else 1 for size in scores.shape[g.between(0, scores.rank - 1) :]]
    if g.chance(0.4):
        return g.map("Add", scores, g.input(shape, scores.dtype))
    lowest = -1e4 if scores.dtype.itemsize == 2 else g.pick(-1e4, -1e9, float(np.finfo(F32).min))
    mask, fill = g.input(shape, BOOL), g.constant(g.pick(lowest, lowest, -np.inf), scores.dtype)
    if g.chance(0.3):
        return g.op(
            "Add", scores, g.op("Where", mask, g.constant(0, fill.dtype), fill, shape=mask.shape, dtype=fill.dtype)
        )
    return g.op("Where", mask, *g.random.sample([scores, fill], 2), shape=scores.shape, dtype=scores.dtype)


@step(floats=True, ranks=(3, 3), fixed=(2,), weight=3)
def attention(g, x):
    (batch, length, width), memory = x.shape, g.twin(x)
    heads = g.pick(*(count for count in (1, 2, 3, 4) if width % count == 0))
    depth, is_merged = width // heads, g.chance(0.2)
    if g.chance(0.3) and (not is_dynamic(batch) or batch.name):
        memory = g.input([batch, g.size(), width], x.dtype)

    def split(source, perm):
        if g.chance():
            source = g.matmul(source, g.weights([width, width], x.dtype, width**-0.5))
        y = g.transpose(
            g.reshape(g.map("Mul", source, 0.5) if g.chance(0.1) else source, [*source.shape[:2], heads, depth]), perm
        )
        return g.reshape(y, [batch * heads, *y.shape[2:]]) if is_merged else y

    if g.opset >= 23 and g.chance(0.1) and not is_merged:
        return g.op("Attention", *(split(y, [0, 2, 1, 3]) for y in (x, memory, memory)), is_causal=g.between(0, 1))
    scores = g.matmul(split(x, [0, 2, 1, 3]), split(memory, [0, 2, 3, 1]))
    flat = scores.shape
    if is_merged:
        scores = g.reshape(scores, [batch, heads, *flat[1:]])
    for _ in range(g.between(0, 3)):
        scores = masked(g, scores) if g.chance() else g.map(*g.pick(("Div", scores, 2), ("Mul", scores, depth**-0.5)))
    if is_merged:
        scores = g.reshape(scores, flat)
    weights = g.op("Softmax", scores, axis=-2 if g.slips() else -1)
    if g.chance(0.3):
        weights = g.map("Where", g.op("IsNaN", weights, dtype=BOOL), 0, weights)
    y = g.matmul(weights, split(memory, [0, 2, 1, 3]))
    if is_merged:
        y = g.reshape(y, [batch, heads, length, depth])
    return g.reshape(g.transpose(y, [0, 2, 1, 3]), x.shape) if y.rank == 4 and g.chance(0.7) else y
