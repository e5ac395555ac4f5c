"""Draws a case: a few steps, each of which may slip from the pattern that it builds."""

import math
import random
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import ml_dtypes
import numpy as np
from onnx import defs, helper

from random_graphs.case import Case, Dynamic, Node, Value, is_dynamic, is_float

F32, F16, F64, BF16 = map(np.dtype, (np.float32, np.float16, np.float64, ml_dtypes.bfloat16))
I64, I32, I8, U8, BOOL = map(np.dtype, (np.int64, np.int32, np.int8, np.uint8, np.bool_))
INTEGERS = [I64, I32, I8, U8, *map(np.dtype, (np.int16, np.uint16, np.uint32, np.uint64))]
PLAIN_TYPES = [F32, F16, F64, BOOL, *INTEGERS]
FIRST_SIZES = {"N": 5, "T": 7}  # no fixed size is a multiple of these
LARGEST = 20_000
LOOKALIKES = {"Add": "Sub", "Sub": "Add", "Mul": "Add", "Max": "Min", "Min": "Max", "Tanh": "Erf", "Erf": "Tanh"}
COMPARISONS = ["Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"]


@dataclass(frozen=True)
class Step:
    build: object
    floats: bool
    ranks: range
    fixed: tuple
    weight: float


STEPS = []


def step(*, floats=False, ranks=(0, 6), fixed=(), weight=1):
    """Registers a step. Its x has a rank in that closed range, and sizes that are fixed and not 0 on those axes."""

    def register(build):
        STEPS.append(Step(build, floats, range(ranks[0], ranks[1] + 1), fixed, weight))
        return build

    return register


def named_size(name):
    size = Dynamic(FIRST_SIZES[name])
    size.name = name
    return size


@cache
def takes_bfloat16(op, opset):
    return any("bfloat16" in name for name in defs.get_schema(op, opset).inputs[0].types)


def broadcast(*shapes):
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1 and (size != 1 or is_dynamic(size)):
                result[axis] = size
    return tuple(result)


def replaced(shape, axis, *sizes):
    axis %= len(shape)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


class Drawing:
    def __init__(self, seed):
        self.random, self.arrays = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.values, self.inputs, self.count, self.depth = [], [], {}, 0, 0
        self.opset = self.pick(18, 21, 23, 24)
        self.float = self.random.choices([F32, F16, F64, BF16], [80, 13, 5, 2])[0]
        self.slip_rate, self.dynamic_rate = self.pick(0, 0.03, 0.1), self.pick(0, 0.2, 0.4)
        # Few kinds of step in each model make it likely that two of a kind meet.
        self.steps = self.random.choices(STEPS, [step.weight for step in STEPS], k=self.between(1, 5))

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def slips(self):
        return self.chance(self.slip_rate)

    def pick(self, *choices):
        return self.random.choice(choices)

    def between(self, low, high):
        return self.random.randint(low, high)

    def axis(self, x):
        return self.random.randrange(x.rank)

    def signed(self, axis, rank):
        return axis - rank * self.chance()

    def some_axes(self, x):
        return self.random.sample(range(x.rank), self.between(1, min(x.rank, self.pick(1, 2, 4))))

    def fixed_size(self):
        return self.pick(1, 1, 2, 2, 3, 4, 4, 6, 8, 9, 12, 16, 17, 33)

    def size(self):
        if self.chance(self.dynamic_rate):
            return named_size(self.pick(*FIRST_SIZES))
        return 0 if self.chance(0.004) else self.fixed_size()

    def numbers(self, shape, dtype, scale=2):
        if dtype == BOOL:
            return np.asarray(self.arrays.random(shape) < 0.5)
        if not is_float(dtype):
            bound = 128 if dtype.itemsize == 1 else 10
            return np.asarray(self.arrays.integers(-bound * (dtype.kind == "i" or bound > 10), bound, shape)).astype(
                dtype
            )
        array = self.arrays.uniform(-scale, scale, shape)
        # Halves make ties, for comparing and rounding.
        return np.asarray(np.round(array * 2) / 2 if scale >= 2 and self.chance(0.15) else array).astype(dtype)

    def value(self, dtype, shape, array=None):
        self.count += 1
        return Value(f"v{self.count}", dtype, None if shape is None else tuple(shape), array)

    def constant(self, given, dtype=None):
        array = np.asarray(given, dtype)
        return self.value(array.dtype, array.shape, array)

    def input(self, shape, dtype, numbers=None):
        """A size that is dynamic but no input's own becomes 1."""
        if dtype not in PLAIN_TYPES:
            return self.cast(self.input(shape, F32, numbers), dtype)
        x = self.value(dtype, [1 if is_dynamic(size) and not size.name else size for size in shape])
        self.inputs[x] = numbers or self.numbers
        self.values.append(x)
        return x

    def weights(self, shape, dtype, scale=1):
        """Mostly a constant."""
        if math.prod(shape) > 5 * LARGEST:
            raise Unfit
        if self.chance(0.06):
            return self.input(shape, dtype, lambda shape, dtype: self.numbers(shape, dtype, scale))
        if self.chance(0.05):
            return self.constant(np.full(shape, self.pick(0, 1)), dtype)
        return self.constant(self.numbers(shape, dtype, scale))

    def scalar(self, number, like):
        """After a slip it is slightly off, has further axes, or differs from place to place."""
        shape = ()
        if self.slips():
            shape = self.pick(shape, (1,) * self.between(1, like.rank + 1), self.part_of(like.shape))
            if is_float(like.dtype) and self.chance():
                number = number * self.arrays.choice([1, 1.01, -1, 2], shape if self.chance() else ())
        return self.constant(np.full(shape, number).astype(like.dtype))

    def part_of(self, shape):
        """A fixed shape that broadcasts to this one: often one along a single axis."""
        kept = {self.pick(1, len(shape) - 1, self.between(0, len(shape)))}
        if self.chance(0.4):
            kept = {axis for axis in range(len(shape)) if self.chance(0.7)}
        part = [size if axis in kept and not is_dynamic(size) else 1 for axis, size in enumerate(shape)]
        while part and part[0] == 1 and self.chance(0.7):
            del part[0]
        return tuple(part)

    def twin(self, x):
        """An earlier value of x's type and shape; perhaps x."""
        return self.pick(x, *(y for y in self.values if y.shape == x.shape and y.dtype == x.dtype))

    def partner(self, x):
        """A value that broadcasts with x, and seldom enlarges it."""
        if self.chance(0.3):
            return self.twin(x)
        if self.chance(0.15):
            return self.input(x.shape, x.dtype)
        shape = self.part_of(x.shape)
        if self.chance(0.08):
            shape = self.pick((2, *[1] * x.rank), (1, *shape), tuple(3 if size == 1 else 1 for size in x.shape))
        return self.weights(shape, x.dtype, 2)

    def emit(self, op, inputs, types, **attributes):
        """Lists and numbers become int64 constants. `types` has a dtype and a shape for each output."""
        inputs = [
            x if x is None or isinstance(x, Value) else self.constant(x, getattr(x, "dtype", I64)) for x in inputs
        ]
        while inputs and inputs[-1] is None:
            inputs.pop()
        if inputs[0] and inputs[0].dtype == BF16 and not takes_bfloat16(op, self.opset):
            raise Unfit
        outputs = [self.value(*described) for described in types]
        self.nodes.append(Node(op, inputs, outputs, {k: v for k, v in attributes.items() if v is not None}))
        self.values += [y for y in outputs if y.shape is not None and y.dtype in PLAIN_TYPES]
        return outputs

    def op(self, op, x, *others, shape=None, dtype=None, **attributes):
        """One output, by default of x's type and shape."""
        return self.emit(op, [x, *others], [(dtype or x.dtype, x.shape if shape is None else shape)], **attributes)[0]

    def map(self, op, *operands, **attributes):
        """An elementwise node, in which numbers stand for scalars. After a slip it has another operator or operand."""
        like = [x for x in operands if isinstance(x, Value)][-1]
        operands = [x if isinstance(x, Value) else self.scalar(x, like) for x in operands]
        if op in ("Add", "Mul", "Max", "Min") and self.chance(0.3):
            operands.reverse()
        if self.slips() and like.dtype in (F32, F16):
            if self.chance():
                op = LOOKALIKES.get(op, op)
            elif op == "Sub" and self.chance():
                operands.reverse()
            elif op not in ("Sqrt", "Log", "Pow", "Reciprocal"):
                operands[0] = self.twin(operands[0])
        dtype = BOOL if op in (*COMPARISONS, "IsNaN", "IsInf") else operands[op == "Where"].dtype
        shapes = [x.shape for x in operands]
        if any(len({size for size in sizes if size != 1}) - 1 > 0 for sizes in _aligned(shapes)):
            raise Unfit
        return self.op(op, *operands, shape=broadcast(*shapes), dtype=dtype, **attributes)

    def cast(self, x, dtype):
        """ONNX leaves a float that an integer cannot hold open, so floats are clipped first."""
        if x.dtype == dtype:
            return x
        if is_float(x.dtype) and dtype.kind in "iu":
            x = self.op("Clip", x, *(self.constant(end, x.dtype) for end in (-100 * (dtype.kind == "i"), 100)))
        return self.op("Cast", x, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(dtype))

    def transpose(self, x, perm):
        return self.op("Transpose", x, shape=[x.shape[axis] for axis in perm], perm=list(perm))

    def extent(self, size):
        """A list of one size, read from the shape of an earlier value as exporters do, or None."""
        places = [(y, i) for y in self.values for i in range(y.rank) if y.shape[i] == size and y.array is None]
        if not places:
            factor = next((n for n in FIRST_SIZES.values() if size > n and size % n == 0), None)
            left, rest = factor and self.extent(factor), factor and int(size) // factor
            return left and self.op("Mul", left, ((rest % 5 == 0 or rest % 7 == 0) and self.extent(rest)) or [rest])
        y, axis = self.pick(*places)
        if self.chance(0.2):
            return self.op("Shape", y, shape=[1], dtype=I64, start=axis, end=axis + 1)
        whole = self.op("Shape", y, shape=[y.rank], dtype=I64)
        if self.chance(0.3):
            return self.op("Slice", whole, [axis], [axis + 1], shape=[1])
        return self.op("Unsqueeze", self.op("Gather", whole, self.signed(axis, y.rank), shape=()), [0], shape=[1])

    def size_list(self, sizes):
        """A constant, or a list that the model computes."""
        if not sizes or (not any(map(is_dynamic, sizes)) and self.chance(0.8)):
            return self.constant(sizes, I64)
        known = len(self.values)
        pieces = [((is_dynamic(size) or self.chance(0.2)) and self.extent(size)) or [size] for size in sizes]
        is_reversed = self.chance(0.1)
        joined = self.emit("Concat", pieces[:: 1 - 2 * is_reversed], [(I64, [len(sizes)])], axis=0)[0]
        if is_reversed:
            joined = self.op("Slice", joined, [-1], [-(2**63)], [0], [-1])
        del self.values[known:]
        return joined

    def reshape(self, x, shape):
        if math.prod(shape) != math.prod(x.shape):
            raise Unfit
        if 0 in shape or self.chance(0.15):
            return self.op("Reshape", x, self.size_list(shape), shape=shape, allowzero=1)
        target = [0 if x.shape[i : i + 1] == (size,) and self.chance() else size for i, size in enumerate(shape)]
        if target and self.chance():
            dynamic = [axis for axis, size in enumerate(target) if is_dynamic(size)]
            target[self.pick(*dynamic or range(len(target)))] = -1
        return self.op("Reshape", x, self.size_list(target), shape=shape)

    def reduce(self, op, x, axes, keeps=True):
        shape = [1 if i in axes else size for i, size in enumerate(x.shape) if keeps or i not in axes]
        return self.op(op, x, [self.signed(axis, x.rank) for axis in axes], shape=shape, keepdims=int(keeps))

    def matmul(self, a, b):
        shape = (*broadcast(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *(b.shape[-1:] if b.rank > 1 else ()))
        if a.shape[-1] != b.shape[-min(b.rank, 2)]:
            raise Unfit
        return self.op("MatMul", a, b, shape=shape)

    @contextmanager
    def nested(self):
        """Gives the list that collects a body's nodes."""
        outer, known, self.nodes = self.nodes, len(self.values), []
        self.depth += 1
        try:
            yield self.nodes
        finally:
            self.depth -= 1
            self.nodes = outer
            del self.values[known:]

    def fitted(self, x, step):
        """x, or a new input if x does not suit the step."""
        if not x or x.rank not in step.ranks or any(is_dynamic(x.shape[i]) or not x.shape[i] for i in step.fixed):
            rank = min(max(self.pick(0, 1, 2, 2, 3, 3, 4, 4, 4, 5), step.ranks[0]), step.ranks[-1])
            while True:
                shape = [self.size() for _ in range(rank)]
                for axis in step.fixed:
                    shape[axis] = self.fixed_size()
                if math.prod(shape) <= LARGEST // 8:
                    break
            x = self.input(shape, self.float if step.floats or self.chance(0.55) else self.pick(*PLAIN_TYPES))
        return self.cast(x, self.float) if step.floats and not is_float(x.dtype) else x

    def advance(self, x):
        """The result of one more step, or x."""
        step, count, known = self.pick(*self.steps), len(self.nodes), len(self.values)
        try:
            y = step.build(self, self.fitted(x, step))
        except Unfit:
            y = None
        if y and y.rank <= 6 and math.prod(y.shape) <= LARGEST:
            return y
        del self.nodes[count:], self.values[known:]
        return x

    def feeds(self, sizes):
        return {
            x.name: numbers([sizes[size.name] if is_dynamic(size) else size for size in x.shape], x.dtype)
            for x, numbers in self.inputs.items()
        }


class Unfit(Exception):
    """A step has met shapes with which it cannot go on."""


def _aligned(shapes):
    return ([shape[-i] for shape in shapes if len(shape) >= i] for i in range(1, max(map(len, shapes)) + 1))


def draw_case(seed):
    g, results = Drawing(seed), [None]
    for _ in range(g.between(2, 7)):
        results.append(g.advance(results[-1] if g.chance(0.85) or not g.values else g.pick(*g.values)))
    read = {value for node in g.nodes for value in node.reads()}
    ends = [y for y in results[:-1] if y and y not in read][-2:]
    ends.append(results[-1] or g.input([2], F32))
    ends += g.random.sample(g.values, min(len(g.values), g.pick(0, 0, 0, 1, 2)))
    outputs = [y if y.dtype in PLAIN_TYPES else g.cast(y, F32) for y in dict.fromkeys(ends)]
    outputs = [g.op("Identity", y) if y in g.inputs or y.array is not None or g.chance(0.1) else y for y in outputs]
    sizes = [FIRST_SIZES]
    if any(is_dynamic(size) for x in g.inputs for size in x.shape):
        sizes.append({name: g.pick(1, 1, 2, 3, 8) for name in FIRST_SIZES})
        if g.chance(0.4):
            sizes.append({name: g.pick(0, 0, 1, 4) for name in FIRST_SIZES})
    written_opset = g.pick(11, 13, 17, 24) if g.chance(0.2) else None
    return Case(
        g.nodes,
        outputs,
        [g.feeds(each) for each in sizes],
        g.opset,
        written_opset,
        g.pick(1, 1, 1, 2, 3),
        g.chance(0.1),
    )
