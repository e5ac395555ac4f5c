"""Operators that no rule looks for, but that writers take apart."""

import numpy as np

from random_graphs.case import is_dynamic
from random_graphs.drawing import BOOL, F32, I64, replaced, step
from random_graphs.steps.arithmetic import positive
from random_graphs.steps.movement import indices_below


@step(floats=True, ranks=(2, 4), weight=1.5)
def rare_function(g, x):
    axis = g.signed(g.axis(x), x.rank)
    match g.between(0, 6):
        case 0:
            return g.op("LpNormalization", positive(g, x), axis=axis, p=g.between(1, 2))
        case 1:
            return g.op("Hardmax", x, axis=axis)
        case 2 if x.dtype == F32:
            return g.op("Celu", x, alpha=g.pick(1.0, 0.5))
        case 3:
            return g.op("Shrink", x, lambd=0.5, bias=g.pick(0.0, 0.25))
        case 4:
            return g.map("Mod", x, g.constant(g.pick(0.75, -1.5), x.dtype), fmod=1)
        case 5:
            return g.op("ReduceLogSum", positive(g, x), [axis], shape=replaced(x.shape, axis, 1))
    if x.rank < 4 or 0 in x.shape:
        return None
    return (
        g.op("LRN", x, size=g.pick(1, 3, 5), alpha=0.5)
        if g.chance()
        else g.op("GlobalLpPool", x, shape=[*x.shape[:2], 1, 1])
    )


@step(ranks=(2, 4), fixed=(0, 1))
def rare_indexing(g, x):
    match g.between(0, 3):
        case 0:
            lengths = g.arrays.integers(1, x.shape[0] + 1, x.shape[1])
            return g.op("ReverseSequence", x, lengths, time_axis=0, batch_axis=1)
        case 1:
            indices, axis = indices_below(g, 4, x.shape[:2]), g.between(-1, 2)
            shape = [*indices.shape[: axis % 3], 4, *indices.shape[axis % 3 :]]
            return g.op("OneHot", g.cast(indices, I64), 4, np.float32([-1, 2]), shape=shape, dtype=F32, axis=axis)
        case 2:
            sizes = [g.between(1, size + 3) for size in x.shape[:2]]
            return g.op("CenterCropPad", x, sizes, shape=[*sizes, *x.shape[2:]], axes=[0, 1])
    if any(map(is_dynamic, x.shape)) or x.dtype == BOOL:
        return None
    indices = indices_below(g, x.shape[0], replaced(x.shape, 0, 1))
    reduction = g.pick(None, "add", "max") if x.dtype == F32 else None
    return g.op("ScatterElements", x, indices, g.weights(indices.shape, x.dtype), reduction=reduction)


@step(floats=True, ranks=(3, 3))
def einsum(g, x):
    sizes = dict(zip("abc", x.shape, strict=True))
    equation = g.pick("abc,abc->ab", "abc,abc->cb", "abc,adc->abd", "abc,abd->cd", "abc,dbc->da", "abc,abc->")
    second, result = equation[4:].split("->")
    sizes["d"] = x.shape[second.index("d")] if "d" in second else 1
    return g.op("Einsum", x, g.twin(x), shape=[sizes[letter] for letter in result], equation=equation)
