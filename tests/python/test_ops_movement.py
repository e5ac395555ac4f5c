"""Operators that move or choose elements."""

import numpy as np
from operator_cases import Case, drawn, ints, run_reference

HUGE = np.iinfo(np.int64).max


@drawn("Slice", 100)
def test_slice(d):
    shape = d.shape(1)
    axes = d.axes(len(shape), 1)
    starts, ends = ([d.pick(d.int(-7, 7), d.int(-2, 2), d.pick(HUGE - 1, -HUGE - 1)) for _ in axes] for _ in range(2))
    steps = [d.pick(1, 1, 2, 3, -1, -2) for _ in axes]
    return Case(d.data(*shape), ints(*starts), ints(*ends), ints(*axes), d.maybe(ints(*steps)))


@drawn("Pad", 80)
def test_pad(d):
    mode = d.pick("constant", "reflect", "edge", "wrap")
    shape = d.shape(1, empty=mode == "constant")
    axes = d.maybe(d.axes(len(shape), 1))
    padded = axes or range(len(shape))
    pads = [d.int(-(shape[axis] // 3), 6) for axis in [*padded, *padded]]

    def formula(x, _, value=None, axes=None):
        widths = np.zeros((x.ndim, 2), int)
        widths[list(padded)] = np.reshape(pads, (2, -1)).T
        x = x[tuple(slice(max(-a, 0), size + min(b, 0)) for (a, b), size in zip(widths, x.shape, strict=True))]
        fill = {"constant_values": value} if mode == "constant" and value is not None else {}
        return np.pad(x, np.maximum(widths, 0), mode, **fill)

    return Case(d.data(*shape), ints(*pads), d.maybe(d.data()), axes and ints(*axes), mode=mode, formula=formula)


@drawn("Transpose", 48)
def test_transpose(d):
    shape = d.pick(d.shape(1, 5), d.shape(1, 5), [d.int(1, 2), *d.ints(2, 30, 70)])
    return Case(d.data(*shape), perm=d.maybe(d.rng.permutation(len(shape)).tolist()))


@drawn("Concat", 32)
def test_concat(d):
    shape = d.shape(1)
    axis = d.axis(len(shape))
    return Case(*(d.data(*resized(shape, axis, d.int(0, 4))) for _ in range(d.int(1, 4))), axis=axis)


def resized(shape, axis, size):
    return [size if i == axis % len(shape) else old for i, old in enumerate(shape)]


@drawn("Split", 32)
def test_split(d):
    shape, count = d.shape(1), d.int(1, 4)
    axis, sizes = d.axis(len(shape)), d.ints(count, 0, 4)
    if d.flag():
        return Case(d.data(*resized(shape, axis, sum(sizes))), ints(*sizes), axis=axis, outputs=count)
    length = count * d.int(2, 4) - (count > 1) * d.flag()
    return Case(d.data(*resized(shape, axis, length)), axis=axis, num_outputs=count, outputs=count)


@drawn("Reshape", 32)
def test_reshape(d):
    shape = d.shape(1, empty=False)
    kept = d.int(0, len(shape))
    target = [d.pick(0, size) for size in shape[:kept]] + d.rng.permutation([*shape[kept:], 1]).tolist()
    if d.flag():
        target[d.axis(len(target))] = -1
    return Case(d.data(*shape), ints(*target))


@drawn("Squeeze Unsqueeze Flatten", 12)
def test_axes_come_and_go(d):
    shape = d.shape(1)
    axes = d.axes(len(shape), 1)
    if d.op == "Flatten":
        return Case(d.data(*shape), axis=d.int(-len(shape), len(shape)))
    x = d.data(*np.delete(shape, axes))
    return Case(x, ints(*axes)) if d.op == "Unsqueeze" else Case(np.expand_dims(x, axes), d.maybe(ints(*axes)))


@drawn("Expand", 32)
def test_expand(d):
    shape = d.shape()
    x, target = d.data(*d.broadcastable(shape)), d.broadcastable(shape)
    return Case(x, ints(*target), formula=lambda x, _: x * np.ones(target, np.float32))


@drawn("Tile", 32)
def test_tile(d):
    shape = d.shape(1)
    return Case(d.data(*shape), ints(*(d.pick(0, 1, 1, 1, 2, 2, 3, 3) for _ in shape)), formula=np.tile)


@drawn("Trilu", 32)
def test_trilu(d):
    return Case(d.data(*d.shape(2)), d.maybe(np.int64(d.int(-6, 6))), upper=d.flag())


@drawn("DepthToSpace SpaceToDepth", 12)
def test_blocks(d):
    size, (batch, depth, height, width) = d.int(1, 3), d.ints(4, 1, 3)
    if d.op == "SpaceToDepth":
        return Case(d.data(batch, depth, height * size, width * size), blocksize=size)
    return Case(d.data(batch, depth * size * size, height, width), blocksize=size, mode=d.pick("DCR", "CRD"))


@drawn("ReverseSequence", 12)
def test_reverse_sequence(d):
    shape, time = d.shape(2, empty=False), d.flag()
    return Case(d.data(*shape), ints(*d.ints(shape[1 - time], 1, shape[time])), time_axis=time, batch_axis=1 - time)


@drawn("Where", 48, typed=1)
def test_where(d):
    shape = d.shape()
    return Case(
        d.reals(*d.broadcastable(shape)) > 0, *(d.data(*d.broadcastable(shape)) for _ in range(2)), formula=np.where
    )


@drawn("Gather", 48)
def test_gather(d):
    shape = d.shape(1, empty=False)
    axis = d.axis(len(shape))
    return Case(d.data(*shape), d.indices(shape[axis], *d.shape(0, 2), dtype=d.pick(np.int32, np.int64)), axis=axis)


def reduction(d):
    return d.pick("none", "add", "mul", "max", "min") if d.dtype.kind in "fiu" and d.dtype.itemsize > 2 else "none"


@drawn("GatherElements ScatterElements", 48)
def test_elements(d):
    shape = d.shape(1, empty=False)
    axis = d.axis(len(shape))
    part = resized([d.int(1, size) for size in shape], axis, d.int(0, 6))
    indices = d.indices(shape[axis], *part, dtype=d.pick(np.int32, np.int64))
    if d.op == "GatherElements":
        return Case(d.data(*shape), indices, axis=axis)
    return Case(d.data(*shape), indices, d.data(*part), axis=axis, reduction=reduction(d))


@drawn("GatherND ScatterND", 40)
def test_nd(d):
    shape = d.shape(1, empty=False)
    batch = d.int(0, len(shape) - 1) if d.op == "GatherND" else 0
    end, outer = d.int(batch + 1, len(shape)), shape[:batch] + d.ints(d.int(0, 2), 1, 3)
    indices = np.stack([d.indices(size, *outer) for size in shape[batch:end]], -1)
    if d.op == "GatherND":
        return Case(d.data(*shape), indices, batch_dims=batch)
    return Case(d.data(*shape), indices, d.data(*outer, *shape[end:]), reduction=reduction(d), oracle=run_reference)


@drawn("Compress")
def test_compress(d):
    x = d.data(*d.shape(1))
    axis = d.maybe(d.axis(x.ndim))
    condition = d.reals(d.int(0, x.size if axis is None else x.shape[axis])) > 0
    return Case(x, condition, axis=axis, formula=lambda x, condition: np.compress(condition, x, axis))


@drawn("NonZero", 32)
def test_non_zero(d):
    return Case(np.trunc(d.data(*d.shape(1))), formula=lambda x: np.array(np.nonzero(x)))


@drawn("Unique")
def test_unique(d):
    shape = d.shape(1, 3, empty=False)
    axis = d.maybe(d.axis(len(shape)))
    return Case(np.abs(np.trunc(d.data(*shape))), axis=axis, sorted=d.flag(), outputs=d.int(1, 4))


@drawn("OneHot", 16, typed=2)
def test_one_hot(d):
    shape, depth = d.shape(1, 3, empty=False), d.int(1, 5)
    return Case(d.indices(depth + 1, *shape), np.int64(depth), d.data(2), axis=d.axis(len(shape) + 1))


def long_lines(d):
    """Values with ties, and an axis that may span several of the blocks in which elements are read."""
    shape = d.shape(1, 3, empty=False)
    axis = d.axis(len(shape))
    shape[d.pick(axis, d.axis(len(shape)))] = d.pick(1, 7, 600, 1100)
    return (np.round(d.data(*shape) * 50) / 50 if d.flag() else d.data(*shape)), axis


@drawn("TopK", 48)
def test_top_k(d):
    (x, axis), largest = long_lines(d), d.flag()
    k = min(d.pick(0, 1, 5, d.int(0, x.shape[axis]), x.shape[axis]), x.shape[axis])
    if d.dtype.kind == "f" and d.flag(0.3):
        x[d.reals(*x.shape) > 0.9] = np.nan

    def formula(x, _):
        ranks = np.where(np.isnan(x), np.inf, x)
        order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
        return np.take_along_axis(x, order, axis), order

    return Case(x, ints(k), axis=axis, largest=largest, outputs=2, formula=formula)


@drawn("ArgMax ArgMin", 48)
def test_arg(d):
    x, axis = long_lines(d)
    if d.dtype.kind == "f" and d.flag():
        x[d.reals(*x.shape) > 0.99] = d.pick(np.nan, np.inf, -np.inf)
    return Case(x, axis=axis, keepdims=d.flag(), select_last_index=d.flag(), oracle=run_reference)


@drawn("NonMaxSuppression", 32, typed=None)
def test_non_max_suppression(d):
    batch, count, is_centred = d.int(1, 2), d.pick(1, 9, 40, 700), d.flag()
    scores = np.round(d.reals(batch, d.int(1, 3), count), d.pick(1, 6))
    limits = ints(d.pick(0, 3, 50, HUGE)), d.maybe(d.reals(1, low=0)), d.maybe(d.reals(1))
    return Case(d.reals(batch, count, 4, low=0), scores, *limits, center_point_box=is_centred)


@drawn("Range", 20)
def test_range(d):
    return Case(d.data(), d.data() * d.pick(1, 400), np.float32(d.pick(1, 2, 3, -1, -2)), tolerance=1e-4)
