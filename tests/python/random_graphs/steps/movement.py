"""Steps that move elements of any type."""

import math

import numpy as np
from onnx import numpy_helper

from random_graphs.case import Dynamic, is_dynamic
from random_graphs.drawing import BOOL, F32, I32, I64, broadcast, replaced, step

END = 2**63 - 1


def like(size, number):
    return Dynamic(number) if is_dynamic(size) else number


@step(weight=3)
def reshape(g, x):
    shape = list(g.pick(x, *(y for y in g.values if math.prod(y.shape) == math.prod(x.shape))).shape)
    at, factor = g.between(0, len(shape)), g.pick(2, 2, 3)
    if g.chance():
        shape[at : at + 2] = [math.prod(shape[at : at + 2])]
    elif at < len(shape) and shape[at] % factor == 0:
        shape[at : at + 1] = g.random.sample([factor, shape[at] // factor], 2)
    return g.reshape(x, shape)


@step(ranks=(1, 5))
def reshape_by_a_stranger(g, x):
    """A size of the target comes from another value, and is 0 or -1 for some feeds."""
    axis, size = g.axis(x), g.extent(g.pick(5, 7))
    if not size or 0 in x.shape:
        return None
    if x.shape[axis] not in (5, 7) or g.chance(0.3):
        size = g.op("Sub", g.op("Min", size, [2]), [g.pick(2, 3)])
    else:
        size = g.extent(x.shape[axis]) or g.constant([0])
    pieces = [size if i == axis else [0] for i in range(x.rank)]
    return g.op("Reshape", x, g.emit("Concat", pieces, [(I64, [x.rank])], axis=0)[0])


@step(weight=2)
def unit_axis(g, x):
    units = [axis for axis in range(x.rank) if x.shape[axis] == 1]
    if units and g.chance():
        axis = g.pick(*units)
        return g.op("Squeeze", x, [g.signed(axis, x.rank)], shape=replaced(x.shape, axis))
    axis = g.between(0, x.rank)
    if g.chance(0.25):
        return g.op("Flatten", x, shape=[math.prod(x.shape[:axis]), math.prod(x.shape[axis:])], axis=axis)
    return g.op("Unsqueeze", x, [g.signed(axis, x.rank + 1)], shape=(*x.shape[:axis], 1, *x.shape[axis:]))


@step(ranks=(1, 6), weight=4)
def transpose(g, x):
    axes = list(range(x.rank))
    if x.rank > 2 and g.chance():
        return g.transpose(x, g.pick([0, *axes[2:], 1], [0, axes[-1], *axes[1:-1]], [*axes[:-2], *axes[:-3:-1]]))
    return g.transpose(x, g.random.sample(axes, x.rank))


@step(ranks=(2, 5))
def movers_in_turn(g, x):
    for move in g.pick(
        (transpose, reshape, transpose), (reshape, transpose, reshape), (transpose, unit_axis, transpose)
    ):
        x = move(g, x) if x.rank else x
    return x


@step(ranks=(1, 5))
def shuffle(g, x):
    axis, groups = g.axis(x), g.pick(2, 2, 3, 4)
    if x.shape[axis] % groups:
        return None
    split = g.reshape(x, replaced(x.shape, axis, groups, x.shape[axis] // groups))
    at = g.axis(x) if g.slips() else axis
    return g.reshape(g.transpose(split, [*range(at), at + 1, at, *range(at + 2, split.rank)]), x.shape)


@step(ranks=(3, 5))
def batched_transpose(g, x):
    merged = g.reshape(x, [math.prod(x.shape[:-2]), *x.shape[-2:]])
    last = x.shape[-2:] if g.slips() else x.shape[:-3:-1]
    return g.reshape(g.transpose(merged, [0, 2, 1]), [*x.shape[:-2], *last])


@step(ranks=(4, 4))
def blocks(g, x):
    (n, c, h, w), b = x.shape, g.pick(2, 2, 3)
    if c % (b * b) == 0:
        op, shape, mode = "DepthToSpace", (n, c // (b * b), h * b, w * b), g.pick("DCR", "CRD")
        inner = (n, b, b, shape[1], h, w) if mode == "DCR" else (n, shape[1], b, b, h, w)
        perm = (0, 3, 4, 1, 5, 2) if mode == "DCR" else (0, 1, 4, 2, 5, 3)
    elif h % b == 0 and w % b == 0:
        op, shape, mode = "SpaceToDepth", (n, c * b * b, h // b, w // b), None
        inner, perm = (n, c, h // b, b, w // b, b), g.pick((0, 3, 5, 1, 2, 4), (0, 1, 3, 5, 2, 4))
    else:
        return None
    if g.chance(0.3):
        return g.op(op, x, shape=shape, blocksize=b, mode=mode)
    return g.reshape(g.transpose(g.reshape(x, inner), g.random.sample(perm, 6) if g.slips() else perm), shape)


@step(ranks=(1, 6), weight=3)
def slice_(g, x):
    shape, axes, starts, ends, steps = list(x.shape), g.some_axes(x), [], [], []
    for axis in axes:
        size = shape[axis]
        steps.append(g.pick(1, 1, 1, 1, 2, 3, -1, -2))
        if steps[-1] > 0:
            starts.append(g.pick(0, 0, 0, 1, -3, -100))
            ends.append(g.pick(END, END, size, size, -1, 2, 4, 2**31))
        else:
            starts.append(g.pick(-1, -1, END, 2))
            ends.append(g.pick(0, -END - 1, -END, -4, -100))
        shape[axis] = like(size, len(range(size)[starts[-1] : ends[-1] : steps[-1]]))
    axes = [g.signed(axis, x.rank) for axis in axes]
    if 0 in shape and g.chance(0.9):
        return None
    return g.op("Slice", x, starts, g.size_list(ends), axes, steps if set(steps) != {1} else None, shape=shape)


def indices_below(g, size, shape):
    """Valid for a dynamic axis that has an element, too."""
    bound = 1 if is_dynamic(size) else size

    def numbers(shape, dtype):
        return np.asarray(g.arrays.integers(-bound, bound, shape)).astype(dtype)

    return g.input(shape, g.pick(I64, I32), numbers) if g.chance(0.3) else g.constant(numbers(shape, I64))


@step(ranks=(1, 5), weight=2)
def gather(g, x):
    axis = g.pick(g.axis(x), x.rank - 1)
    size = x.shape[axis]
    if not size:
        return None
    indices = indices_below(g, size, g.pick((), (1,), (3,), (1, 1), (2, 2), (int(size),)))
    if g.chance(0.15) and not is_dynamic(size):
        indices = g.constant(np.arange(size))
    return g.op("Gather", x, indices, shape=replaced(x.shape, axis, *indices.shape), axis=g.signed(axis, x.rank))


@step(ranks=(1, 4), fixed=(0,))
def scatter_or_gather(g, x):
    rows = g.random.sample(range(x.shape[0]), g.between(1, x.shape[0])) if g.chance() else list(range(x.shape[0]))
    places, shape = [[g.signed(row, x.shape[0]) if g.slips() else row] for row in rows], (len(rows), *x.shape[1:])
    if g.chance(0.3):
        return g.op("GatherND", x, places, shape=shape)
    if g.chance(0.3) and not any(map(is_dynamic, x.shape)) and 0 not in x.shape:
        axis = g.axis(x)
        indices = indices_below(g, x.shape[axis], replaced(x.shape, axis, g.between(1, 3)))
        return g.op("GatherElements", x, indices, shape=indices.shape, axis=axis)
    updates = g.op("Gather", g.twin(x), rows[::-1], shape=shape)
    return g.op("ScatterND", x, places, updates, reduction=g.pick(None, None, "add", "max") if x.dtype == F32 else None)


def concat(g, parts, axis):
    shape = replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return g.op("Concat", *parts, shape=shape, axis=g.signed(axis, len(shape)))


@step(ranks=(1, 6), weight=3)
def pieces(g, x):
    """Cuts x in two, and joins some of the pieces."""
    axis = g.pick(g.axis(x), x.rank - 1)
    size = x.shape[axis]
    cut = g.between(0, size) if g.chance(0.15) or size < 2 else g.between(1, size - 1)
    types = [(x.dtype, replaced(x.shape, axis, length)) for length in (cut, size - cut)]
    if g.chance(0.4) and not is_dynamic(size):
        parts = g.emit("Split", [x, [cut, size - cut]], types, axis=axis)
    elif g.chance(0.2) and size > 1:
        types = [(x.dtype, replaced(x.shape, axis, length)) for length in ((size + 1) // 2, size // 2)]
        parts = g.emit("Split", [x], types, axis=axis, num_outputs=2)
    else:
        bounds = zip(((0, cut), (cut, END)), types, strict=True)
        parts = [g.op("Slice", x, [start], [end], [axis], shape=shape) for (start, end), (_, shape) in bounds]
    return concat(g, parts if g.chance(0.3) else g.random.choices([*parts, x], k=g.between(1, 3)), axis)


@step(ranks=(1, 6), weight=2)
def join(g, x):
    axis, parts = g.pick(g.axis(x), x.rank - 1), [g.twin(x) for _ in range(g.between(1, 3))]
    if g.chance(0.2) and x.shape[axis]:
        shape = replaced(x.shape, axis, 1)
        parts = [g.op("Gather", x, [g.pick(0, -1)], shape=shape, axis=axis) for _ in parts]
    y, size = concat(g, parts, axis), parts[0].shape[axis]
    if g.chance(0.7) or is_dynamic(size):
        return y
    start = min(size * g.between(0, len(parts) - 1) + g.slips(), y.shape[axis] - size)
    return g.op("Slice", y, [start], [start + size], [axis], shape=parts[0].shape)


@step(ranks=(0, 5), weight=2)
def repeat(g, x):
    if g.chance(0.3) and x.rank:
        repeats = [g.pick(1, 1, 2, 3) for _ in x.shape]
        return g.op("Tile", x, repeats, shape=[size * count for size, count in zip(x.shape, repeats, strict=True)])
    target = [g.pick(1, g.size()) if size == 1 else g.pick(1, size) for size in (1, *x.shape)][g.between(0, 1) :]
    if g.chance(0.3):
        small = g.weights(g.part_of(x.shape), x.dtype)
        sizes = g.op("Shape", x, shape=[x.rank], dtype=I64)
        fill = numpy_helper.from_array(np.array([g.pick(0, 1, 2)]).astype(x.dtype))
        if g.chance() or x.dtype.name == "bfloat16":
            filled = g.op("Expand", small, sizes, shape=x.shape)
        else:
            filled = g.op("ConstantOfShape", sizes, shape=x.shape, dtype=x.dtype, value=fill)
        return g.map("Xor" if x.dtype == BOOL else g.pick("Add", "Mul"), filled, g.pick(x, g.partner(x)))
    return g.op("Expand", x, g.size_list(target), shape=broadcast(x.shape, target))


@step(ranks=(1, 5), weight=2)
def pad(g, x, axes=None):
    axes, mode = (
        axes or g.some_axes(x),
        g.pick(*["constant"] * 6, "reflect", "edge", "wrap" if g.opset > 18 else "edge"),
    )
    amounts, shape = [0] * 2 * x.rank, list(x.shape)
    for axis in axes:
        size = shape[axis]
        most = 2 if mode == "constant" else max(min(size - 1, 2), 0)
        low = -1 if mode == "constant" and size > 2 and g.chance(0.15) else 0
        amounts[axis], amounts[x.rank + axis] = g.between(low, most), g.between(low, most)
        shape[axis] += amounts[axis] + amounts[x.rank + axis]
    fill = g.constant(g.pick(0, 1), x.dtype) if g.chance(0.3) else None
    if g.chance(0.2):
        listed = [amounts[side + axis] for side in (0, x.rank) for axis in axes]
        return g.op("Pad", x, listed, fill, [g.signed(axis, x.rank) for axis in axes], shape=shape, mode=mode)
    return g.op("Pad", x, amounts, fill, shape=shape, mode=mode)


@step(ranks=(2, 5), weight=0.5)
def triangle(g, x):
    return g.op("Trilu", x, g.pick(None, 0, 1, -1, 100), upper=g.between(0, 1))


@step(ranks=(1, 4), fixed=(0,))
def sequence(g, x):
    if g.chance():
        items, shape = (
            g.emit("SplitToSequence", [x], [(x.dtype, None)], keepdims=(keeps := g.between(0, 1)))[0],
            x.shape,
        )
        return g.op("SequenceAt", items, g.between(-shape[0], shape[0] - 1), shape=(1,) * keeps + shape[1:])
    items, count = g.emit("SequenceConstruct", [x, g.twin(x)], [(x.dtype, None)])[0], 2
    if g.chance():
        items, count = g.emit("SequenceInsert", [items, g.twin(x), g.pick(None, 0, -1)], [(x.dtype, None)])[0], 3
    if g.chance():
        return g.op("SequenceAt", items, g.between(-count, count - 1), shape=x.shape)
    axis, stacks = g.axis(x), g.between(0, 1)
    shape = replaced(x.shape, axis, *((count, x.shape[axis]) if stacks else (count * x.shape[axis],)))
    return g.op("ConcatFromSequence", items, shape=shape, axis=axis, new_axis=stacks)


@step(ranks=(1, 4), weight=0.7)
def chosen_rows(g, x):
    """How many there are depends on the data, though not for the first feeds."""
    axis, first = g.axis(x), iter([True])
    if not x.shape[axis] or (is_dynamic(x.shape[axis]) and not x.shape[axis].name):
        return None
    kept = g.numbers([x.shape[axis]], BOOL)
    mask = g.input([x.shape[axis]], BOOL, lambda shape, dtype: kept if next(first, False) else g.numbers(shape, dtype))
    shape = replaced(x.shape, axis, count := Dynamic(kept.sum()))
    if g.chance():
        return g.op("Compress", x, mask, shape=shape, axis=axis)
    rows = g.op("Squeeze", g.op("NonZero", mask, shape=[1, count], dtype=I64), [0], shape=[count])
    return g.op("Gather", x, rows, shape=shape, axis=axis)
