"""Elementwise steps, casts and reductions."""

import ml_dtypes
import numpy as np
from onnx import helper

from random_graphs.case import is_dynamic, is_float
from random_graphs.drawing import BF16, BOOL, COMPARISONS, F16, F32, I32, I64, PLAIN_TYPES, replaced, step
from random_graphs.steps.movement import gather, transpose, unit_axis

CURVES = (
    "Neg Abs Relu Tanh Sigmoid Erf Sin Cos Atan Asinh Softplus Softsign Mish HardSwish HardSigmoid Elu Selu LeakyRelu "
    "Identity Dropout Floor Ceil Round Sign ThresholdedRelu"
)
NARROW_TYPES = "float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz int4 uint4"


def positive(g, x):
    return g.op("Add", g.op("Abs", x), g.constant(0.5, x.dtype))


@step(floats=True, weight=4)
def curve(g, x):
    op = g.pick(
        *CURVES.split(), "Relu", "Neg", "Gelu" if g.opset >= 20 else "Relu", "Swish" if g.opset >= 24 else "Abs"
    )
    attributes = {}
    if op in ("Elu", "Selu", "LeakyRelu", "HardSigmoid", "Swish", "ThresholdedRelu") and g.chance():
        attributes["alpha"] = g.pick(0.25, 1.5, 1 / 6, -0.5)
    if op == "Gelu":
        attributes["approximate"] = g.pick("none", "tanh")
    y = g.op(op, x, **attributes)
    return g.op(op, y) if g.chance(0.15) else y


@step(floats=True)
def steep_curve(g, x):
    if g.chance(0.3):
        return g.op(
            g.pick("Exp", "Sinh", "Cosh", "Tan", "Asin", "Acos"), g.op("Mul", g.op("Tanh", x), g.constant(0.9, x.dtype))
        )
    if g.chance(0.3):
        return g.map("Pow", x, g.constant(g.pick(1, 2, 3, 0), g.pick(x.dtype, x.dtype, I64)))
    if g.chance(0.4):
        return g.map("Pow", positive(g, x), g.pick(0.5, -0.5, -1, 1.5, g.weights(g.part_of(x.shape), x.dtype)))
    return g.op(g.pick("Sqrt", "Log", "Reciprocal"), positive(g, x))


@step(weight=5)
def arithmetic(g, x):
    y = g.partner(x)
    operands = g.random.sample([x, y], 2)
    if x.dtype == BOOL:
        return g.map(g.pick("And", "Or", "Xor"), *operands) if g.chance(0.7) else g.op("Not", g.op("Not", x))
    if g.chance(0.75):
        return g.map(g.pick("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min"), *operands)
    if is_float(x.dtype):
        if g.chance(0.3):
            return g.map(g.pick("Sum", "Mean", "Max"), *operands, g.partner(x))
        if g.chance(0.3):
            return g.op("PRelu", x, g.weights(g.part_of(x.shape), x.dtype))
        divisor = positive(g, operands[1])
        if g.chance(0.6):
            return g.map("Div", operands[0], divisor)
        return g.map("Mul", operands[0], g.op("Reciprocal", divisor) if g.chance() else g.map("Div", 1, divisor))
    if g.chance(0.3):
        return g.map(g.pick("BitwiseAnd", "BitwiseOr", "BitwiseXor"), *operands)
    divisor = g.constant(g.pick(1, 2, 3, -3 if x.dtype.kind == "i" else 4), x.dtype)
    return g.map("Div", x, divisor) if g.chance() else g.map("Mod", x, divisor, fmod=g.between(0, 1))


@step(weight=3)
def affine(g, x):
    if x.dtype == BOOL:
        return None
    for _ in range(g.between(1, 3)):
        op = g.pick("Add", "Sub", "Mul", "Div" if is_float(x.dtype) else "Mul")
        shape = g.part_of(x.shape) if g.chance() else ()
        array = np.full(shape, g.pick(op in ("Mul", "Div"), 2, 3)) if g.chance(0.3) else g.numbers(shape, x.dtype)
        k = g.constant(np.where(abs(array) < 0.25, 3, array) if op == "Div" else array, x.dtype)
        x = g.map(op, k, x) if op == "Sub" and g.chance(0.3) else g.map(op, x, k)
    return x


@step(weight=2)
def clamp(g, x):
    if x.dtype == BOOL:
        return None
    for _ in range(g.between(1, 2)):
        ends = (0, 0, 1, 6, 6) + (-1,) * (x.dtype.kind != "u") + (0.5, np.inf, -np.inf) * is_float(x.dtype)
        low, high = sorted([g.pick(*ends), g.pick(*ends)], reverse=g.slips())
        if np.inf in (low, -high):
            low, high = 0, 6
        if g.chance(0.3):
            x = g.map("Max", x, g.constant(low, x.dtype)) if g.chance() else g.map("Min", x, g.constant(high, x.dtype))
        elif g.chance(0.3) and x.dtype.kind != "u":
            x = g.op("Relu", x)
        else:
            x = g.op("Clip", x, *(g.constant(end, x.dtype) if g.chance(0.85) else None for end in (low, high)))
    return x


@step(weight=2)
def choice(g, x):
    y = g.partner(x)
    if g.chance(0.3):
        condition = g.weights(g.part_of(x.shape), BOOL)
    else:
        condition = g.map("Equal" if x.dtype == BOOL else g.pick(*COMPARISONS), x, g.pick(y, 0))
    if g.chance(0.3):
        condition = g.op("Not", condition)
    return condition if g.chance(0.15) else g.map("Where", condition, *g.random.sample([x, y], 2))


@step(weight=3)
def casts(g, x):
    through = g.pick(*PLAIN_TYPES, F32, F32, F16, I32, I64, BF16)
    if g.chance(0.08) and g.opset >= 21 and x.dtype == F32:
        through = np.dtype(getattr(ml_dtypes, g.pick(*NARROW_TYPES.split())))
        y = g.cast(x if is_float(through) else g.cast(x, I32), through)
        return g.cast(y, F32)
    y = g.cast(x, through)
    if through == x.dtype:
        y = g.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(through))
    if y.rank and g.chance():
        y = g.pick(transpose, unit_axis, gather)(g, y) or y
    if g.chance(0.15) and is_float(x.dtype):
        return g.op("CastLike", y, x, dtype=x.dtype)
    return g.cast(y, x.dtype if g.chance() else g.pick(*PLAIN_TYPES))


@step(ranks=(1, 6), weight=3)
def reduction(g, x):
    ops = ["ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean"]
    if is_float(x.dtype):
        ops += ["ReduceMean", g.pick("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp", "ReduceProd")]
    elif x.dtype not in (I32, I64):
        x = g.cast(x, I32)
    op, keeps = g.pick(*ops), g.chance()
    if op == "ReduceProd":
        x = g.op("Cos", x)
    if g.chance(0.1):
        is_idle = g.between(0, 1)
        shape = x.shape if is_idle else (1,) * x.rank * keeps
        return g.op(op, x, shape=shape, keepdims=int(keeps), noop_with_empty_axes=is_idle)
    y = g.reduce(op, x, axes := g.some_axes(x), keeps)
    if g.chance(0.2):
        shape = [1 if i in axes else size for i, size in enumerate(x.shape) if not keeps or i not in axes]
        return g.op("Squeeze" if keeps else "Unsqueeze", y, axes, shape=shape)
    return g.reduce(op, y, g.some_axes(y), keeps != g.slips()) if y.rank and g.chance(0.25) else y


@step(floats=True, ranks=(1, 5), weight=1.5)
def ranking(g, x):
    axis = g.axis(x)
    size, signed = x.shape[axis], g.signed(axis, x.rank)
    if not size:
        return None
    if g.chance(0.3):
        return g.op("CumSum", x, signed, exclusive=g.between(0, 1), reverse=g.between(0, 1))
    if g.chance(0.4):
        count = 1 if is_dynamic(size) else g.between(1, size)
        types = [(dtype, replaced(x.shape, axis, count)) for dtype in (x.dtype, I64)]
        return g.pick(*g.emit("TopK", [x, [count]], types, axis=signed, largest=g.between(0, 1)))
    keeps, last = g.between(0, 1), g.between(0, 1)
    shape = replaced(x.shape, axis, *[1] * keeps)
    return g.op(
        g.pick("ArgMax", "ArgMin"), x, shape=shape, dtype=I64, axis=signed, keepdims=keeps, select_last_index=last
    )


@step(ranks=(1, 6), weight=1.5)
def size_arithmetic(g, x):
    """Symbolic sizes must do what integers do, for negative numbers and narrow types too."""
    sizes = g.op("Shape", x, shape=[x.rank], dtype=I64)
    for _ in range(g.between(1, 4)):
        op, k = (
            g.pick("Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Where", "Cast", "Abs"),
            g.pick(1, 2, 3, 8, -2),
        )
        if op == "Where":
            sizes = g.map(op, g.map(g.pick(*COMPARISONS), sizes, g.pick(k, 0, g.twin(sizes))), k, sizes)
        elif op == "Cast":
            wide = g.map("Mul", sizes, g.pick(1, 1, 100, 2**30))
            sizes = g.cast(g.cast(wide, g.pick(*(dtype for dtype in PLAIN_TYPES if not is_float(dtype)))), I64)
        elif op == "Abs":
            sizes = g.op(g.pick("Abs", "Neg", "Sign"), sizes)
        else:
            other = k if op in ("Div", "Mod") or g.chance(0.7) else g.twin(sizes)
            sizes = g.map(op, sizes, other, fmod=g.between(0, 1) if op == "Mod" else None)
    return sizes


@step(ranks=(1, 5), weight=0.7)
def positions(g, x):
    axis = g.axis(x)
    size = g.extent(x.shape[axis])
    if not size or x.dtype == BOOL:
        return None
    count = g.op("Squeeze", size, shape=())
    steps = g.emit("Range", [0, count, 1] if g.chance() else [count, 0, -1], [(I64, [x.shape[axis]])])[0]
    trailing = list(range(1, x.rank - axis))
    if trailing:
        steps = g.op("Unsqueeze", steps, trailing, shape=[x.shape[axis], *[1] * len(trailing)])
    return g.map("Add", x, g.cast(steps, x.dtype))
