"""If, Loop and Scan, with other steps in their bodies."""

import math

import numpy as np

from random_graphs.case import Body, Dynamic, is_dynamic
from random_graphs.drawing import BOOL, I64, step

DEEPEST = 2


def changed_in_place(g, x):
    """A few steps from x that keep its type and shape."""
    for _ in range(g.between(0, 3)):
        y = g.advance(x)
        x = y if (y.dtype, y.shape) == (x.dtype, x.shape) else x
    return x


def body(g, nodes, inputs, results):
    return Body(inputs, nodes, [g.op("Identity", y) for y in results])


@step(weight=2)
def branches(g, x):
    if g.depth == DEEPEST:
        return None
    size = g.op("Size", x, shape=(), dtype=I64)
    condition = g.pick(g.constant(g.chance()), g.input((), BOOL), g.op("Less", size, g.pick(0, 20, 200), dtype=BOOL))
    with g.nested() as nodes:
        y = g.advance(x)
        first = body(g, nodes, [], [y, g.pick(x, changed_in_place(g, x))])
    with g.nested() as nodes:
        other = x if (y.dtype, y.shape) == (x.dtype, x.shape) else g.constant(g.numbers(y.shape, y.dtype))
        second = body(g, nodes, [], [changed_in_place(g, other), x])
    bodies = dict(zip(("then_branch", "else_branch"), g.random.sample([first, second], 2), strict=True))
    return g.pick(*g.emit("If", [condition], [(y.dtype, y.shape), (x.dtype, x.shape)], **bodies))


@step(floats=True, ranks=(3, 3), fixed=(0,), weight=0.4)
def squeeze_if_one(g, x):
    """As PyTorch exports squeeze(), before a node that needs the lower rank."""
    size = g.extent(5) or g.extent(7)
    if not size or 0 in x.shape:
        return None
    count = g.op("Sub", g.op("Min", size, [2]), [1])
    x = g.op("Slice", x, [0], count, shape=[Dynamic(1), *x.shape[1:]])
    condition = g.op("Equal", g.op("Shape", x, shape=[1], dtype=I64, end=1), [1], dtype=BOOL)
    with g.nested() as nodes:
        squeezed = Body([], nodes, [g.op("Squeeze", x, [0], shape=x.shape[1:])])
    with g.nested() as nodes:
        kept = body(g, nodes, [], [x])
    y = g.emit("If", [condition], [(x.dtype, x.shape[1:])], then_branch=squeezed, else_branch=kept)[0]
    g.values = [value for value in g.values if value is not y]  # its rank varies
    return g.transpose(y, [1, 0])


@step(ranks=(0, 4), weight=2)
def loop(g, x):
    if g.depth == DEEPEST or math.prod(x.shape) > 2000:
        return None
    turns, by_condition = g.between(1, 3), g.chance(0.3)
    with g.nested() as nodes:
        inputs = [g.value(I64, ()), g.value(BOOL, ()), g.value(x.dtype, x.shape), g.value(x.dtype, x.shape)]
        turn, goes_on, first, second = inputs
        g.values += [first, second] if x in g.values else []
        if by_condition:
            goes_on = g.op("Less", turn, turns - 1, dtype=BOOL)
        carried = [changed_in_place(g, first), g.pick(first, second, second)]
        inner = body(g, nodes, inputs, [goes_on, *carried, g.pick(*carried, x)])
    count = None if by_condition else g.input((), I64, lambda *_: np.array(turns)) if g.chance(0.3) else turns
    types = [(x.dtype, x.shape), (x.dtype, x.shape), (x.dtype, (Dynamic(turns), *x.shape))]
    return g.pick(*g.emit("Loop", [count, np.bool_(True), x, g.twin(x)], types, body=inner))


@step(ranks=(1, 4), weight=0.7)
def scan(g, x):
    if g.depth == DEEPEST or x.dtype == BOOL or not 0 < x.shape[0] < 10 or is_dynamic(x.shape[0]) or 0 in x.shape:
        return None
    row = x.shape[1:]
    with g.nested() as nodes:
        inputs = [g.value(x.dtype, row), g.value(x.dtype, row)]
        total = g.op("Add", changed_in_place(g, inputs[0]), inputs[1])
        inner = body(g, nodes, inputs, [total, total])
    directions = {f"scan_{side}_directions": [g.between(0, 1)] for side in ("input", "output")}
    operands, types = [g.op("Gather", x, 0, shape=row), x], [(x.dtype, row), (x.dtype, x.shape)]
    return g.pick(*g.emit("Scan", operands, types, body=inner, num_scan_inputs=1, **directions))
