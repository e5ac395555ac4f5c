"""Seeded models made of the operators that clean-up rules look at, in whatever order chance puts them."""

import math
import random
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

BATCH, LENGTH = 5, 7  # the sizes of the dynamic dimensions for which a model is sure to run
LARGEST = 2000


@dataclass(frozen=True)
class Value:
    """A float32 tensor, with its shape at those sizes."""

    name: str
    shape: tuple

    @property
    def rank(self):
        return len(self.shape)


class RandomGraph:
    """Each method whose name starts with `add_` appends a few nodes that read x. It gives their result, or None."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.nodes, self.constants, self.count = [], [], 0
        dims = [self.random.choice([1, 1, 2, 3, 4, 6, BATCH, LENGTH]) for _ in range(self.random.randint(1, 4))]
        self.input = Value("x", tuple(dims))
        self.values = [self.input]

    def model(self):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        # Few kinds of step in each model make it likely that two of a kind meet.
        steps = self.random.sample(steps, self.random.randint(1, 5))
        for _ in range(self.random.randint(2, 10)):
            x = self.values[-1] if self.chance(0.85) else self.random.choice(self.values)
            y = self.random.choice(steps)(x)
            if y and 0 < math.prod(y.shape) <= LARGEST and y.rank <= 6:
                self.values.append(y)
        results = [self.values[-1], *self.random.sample(self.values, self.random.randint(0, 1))]
        outputs = [
            helper.make_tensor_value_info(self.emit("Identity", y.name), TensorProto.FLOAT, [None] * y.rank)
            for y in results
        ]
        declared = [{BATCH: "N", LENGTH: "T"}.get(size, size) for size in self.input.shape]
        inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, declared)]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)

    def feeds(self, batch, length):
        shape = [{BATCH: batch, LENGTH: length}.get(size, size) for size in self.input.shape]
        return {"x": self.floats(shape)}

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def floats(self, shape):
        return np.random.default_rng(self.random.getrandbits(32)).uniform(-2, 2, shape).astype(np.float32)

    def fresh_name(self):
        self.count += 1
        return f"v{self.count}"

    def operand(self, given):
        if isinstance(given, str):
            return given
        array = given if isinstance(given, np.ndarray | np.generic) else np.array(given, np.int64)
        self.constants.append(numpy_helper.from_array(np.asarray(array), self.fresh_name()))
        return self.constants[-1].name

    def emit(self, op, *inputs, outputs=None, **attributes):
        names = [self.fresh_name() for _ in range(outputs or 1)]
        self.nodes.append(helper.make_node(op, [self.operand(given) for given in inputs], names, **attributes))
        return names if outputs else names[0]

    def either_sign(self, axis, rank):
        return axis - rank * self.chance()

    def some_axes(self, rank):
        return sorted(self.random.sample(range(rank), min(rank, self.random.randint(1, 2))))

    def size_list(self, sizes):
        """A constant, or pieces read from the shapes of earlier values, as exporters write them."""
        if not sizes or self.chance(0.3):
            return list(sizes)
        pieces = []
        for size in sizes:
            places = [(y, axis) for y in self.values for axis in range(y.rank) if y.shape[axis] == size]
            if not places:
                pieces.append([size])
                continue
            y, axis = self.random.choice(places)
            pieces.append(self.emit("Unsqueeze", self.emit("Gather", self.emit("Shape", y.name), axis), [0]))
        if self.chance(0.8):
            return self.emit("Concat", *pieces, axis=0)
        return self.emit("Slice", self.emit("Concat", *pieces[::-1], axis=0), [-1], [-(2**63)], [0], [-1])

    def partner(self, x):
        """A constant or an earlier value that broadcasts with x."""
        fitting = [
            y
            for y in self.values
            if all(1 in p or p[0] == p[1] for p in zip(x.shape[::-1], y.shape[::-1], strict=False))
        ]
        if self.chance(0.3):
            return self.random.choice(fitting)
        shape = [size if self.chance() and size < BATCH else 1 for size in x.shape[self.random.randint(0, x.rank) :]]
        if self.chance(0.1):
            shape = [2, *([1] * x.rank)]
        fill = self.random.choice([None, None, 0, 1, 0.5])
        array = self.floats(shape) if fill is None else np.full(shape, fill, np.float32)
        return Value(self.operand(array), tuple(shape))

    def add_reshape(self, x):
        same_count = [y.shape for y in self.values if math.prod(y.shape) == math.prod(x.shape)]
        shape = list(self.random.choice(same_count))
        at = self.random.randint(0, len(shape))
        if self.chance():
            shape[at : at + 2] = [math.prod(shape[at : at + 2])]
        elif at < len(shape) and shape[at] % 2 == 0:
            shape[at : at + 1] = [2, shape[at] // 2]
        target = [0 if x.shape[i : i + 1] == (size,) and self.chance() else size for i, size in enumerate(shape)]
        if target and self.chance():
            target[self.random.randrange(len(target))] = -1
        return Value(self.emit("Reshape", x.name, self.size_list(target)), tuple(shape))

    def add_unit_axis(self, x):
        units = [axis for axis in range(x.rank) if x.shape[axis] == 1]
        if units and self.chance():
            axis = self.random.choice(units)
            name = self.emit("Squeeze", x.name, [self.either_sign(axis, x.rank)])
            return Value(name, x.shape[:axis] + x.shape[axis + 1 :])
        axis = self.random.randint(0, x.rank)
        if self.chance(0.2):
            shape = math.prod(x.shape[:axis]), math.prod(x.shape[axis:])
            return Value(self.emit("Flatten", x.name, axis=axis), shape)
        name = self.emit("Unsqueeze", x.name, [self.either_sign(axis, x.rank + 1)])
        return Value(name, (*x.shape[:axis], 1, *x.shape[axis:]))

    def add_transpose(self, x):
        perm = self.random.sample(range(x.rank), x.rank)
        return x.rank and Value(self.emit("Transpose", x.name, perm=perm), tuple(x.shape[axis] for axis in perm))

    def add_transposed_reshape(self, x):
        for step in self.add_transpose, self.random.choice([self.add_reshape, self.add_unit_axis]), self.add_transpose:
            x = x and step(x)
        return x

    def add_slice(self, x):
        shape, axes = list(x.shape), self.some_axes(x.rank)
        starts, ends, steps = [], [], []
        for axis in axes:
            steps.append(self.random.choice([1, 1, 1, 2, -1]))
            first, last = self.random.choice([0, 0, 1, -3]), self.random.choice([2**63 - 1, shape[axis], -1, 2])
            starts.append(first if steps[-1] > 0 else -1)
            ends.append(last if steps[-1] > 0 else self.random.choice([0, -(2**63)]))
            shape[axis] = len(range(shape[axis])[starts[-1] : ends[-1] : steps[-1]])
        axes = [self.either_sign(axis, x.rank) for axis in axes]
        return x.rank and Value(self.emit("Slice", x.name, starts, self.size_list(ends), axes, steps), tuple(shape))

    def add_gather(self, x):
        if not x.rank:
            return None
        axis = self.random.randrange(x.rank)
        indices = np.array(self.random.choice([0, -1, [0], [[-1]], [-1, 0], list(range(x.shape[axis]))]))
        name = self.emit("Gather", x.name, indices, axis=self.either_sign(axis, x.rank))
        return Value(name, x.shape[:axis] + indices.shape + x.shape[axis + 1 :])

    def add_pieces(self, x):
        """Cuts x in two, and joins some of the pieces."""
        if not x.rank:
            return None
        axis = self.random.randrange(x.rank)
        size, cut = x.shape[axis], self.random.randint(0, x.shape[axis])
        if self.chance():
            names = self.emit("Split", x.name, [cut, size - cut], axis=axis, outputs=2)
        else:
            names = [self.emit("Slice", x.name, [start], [end], [axis]) for start, end in ((0, cut), (cut, size))]
        pieces = list(zip(names, (cut, size - cut), strict=True))
        if self.chance(0.7):
            pieces = self.random.choices([*pieces, (x.name, size)], k=self.random.randint(1, 3))
        name = self.emit("Concat", *(name for name, _ in pieces), axis=self.either_sign(axis, x.rank))
        return Value(name, (*x.shape[:axis], sum(size for _, size in pieces), *x.shape[axis + 1 :]))

    def add_repeat(self, x):
        target = [self.random.choice([1, 3, BATCH] if size == 1 else [1, size]) for size in (1, *x.shape)]
        target = target[self.random.randint(0, 1) :]
        if self.chance(0.6):
            return Value(self.emit("Expand", x.name, self.size_list(target)), np.broadcast_shapes(x.shape, target))
        if self.chance():
            fill = numpy_helper.from_array(np.float32([self.random.choice([0, 1, 2.5])]))
            filled = self.emit("ConstantOfShape", self.size_list(target), value=fill)
            return Value(self.emit("Mul", filled, x.name), np.broadcast_shapes(x.shape, target))
        repeats = [self.random.choice([1, 1, 2]) for _ in x.shape]
        return x.rank and Value(self.emit("Tile", x.name, repeats), tuple(np.multiply(x.shape, repeats).tolist()))

    def add_casts(self, x):
        name = self.emit("Cast", x.name, to=self.random.choice([TensorProto.DOUBLE, TensorProto.FLOAT]))
        moved = self.random.choice([self.add_transpose, self.add_unit_axis, self.add_gather])(Value(name, x.shape))
        return moved and Value(self.emit("Cast", moved.name, to=TensorProto.FLOAT), moved.shape)

    def add_unary(self, x):
        return Value(self.emit(self.random.choice(["Neg", "Abs", "Relu", "Tanh", "Identity"]), x.name), x.shape)

    def add_clamp(self, x):
        low, high = (np.float32(self.random.choice([-1, 0, 0.5, 1])) for _ in range(2))
        op, *bounds = self.random.choice(
            [("Relu",), ("Clip", low, high), ("Clip", "", high), ("Max", low), ("Min", high)]
        )
        return Value(self.emit(op, x.name, *bounds), x.shape)

    def add_arithmetic(self, x):
        y = self.partner(x)
        if self.chance(0.15):
            return Value(self.emit("Div", x.name, np.float32(self.random.choice([1, -3]))), x.shape)
        name = self.emit(self.random.choice(["Add", "Sub", "Mul"]), *self.random.sample([x.name, y.name], 2))
        return Value(name, np.broadcast_shapes(x.shape, y.shape))

    def add_choice(self, x):
        y = self.partner(x)
        condition = self.emit("Not", self.emit("Less", y.name, np.float32(0.25))) if self.chance() else np.bool_(False)
        return Value(self.emit("Where", condition, x.name, y.name), np.broadcast_shapes(x.shape, y.shape))

    def add_reduction(self, x):
        axes, keeps = self.some_axes(x.rank), self.chance()
        op = self.random.choice(["ReduceSum", "ReduceMax"])
        name = self.emit(op, x.name, [self.either_sign(axis, x.rank) for axis in axes], keepdims=keeps)
        return Value(name, tuple(1 if i in axes else size for i, size in enumerate(x.shape) if keeps or i not in axes))

    def add_product(self, x):
        if not x.rank:
            return None
        if self.chance(0.3):
            return Value(self.emit("Softmax", x.name, axis=self.random.randrange(-x.rank, x.rank)), x.shape)
        width = self.random.choice([3, x.shape[-1]])
        name = self.emit("MatMul", x.name, self.floats([x.shape[-1], width]) / np.float32(x.shape[-1]))
        return Value(self.emit("Add", name, self.floats([width])) if self.chance() else name, (*x.shape[:-1], width))

    def add_branches(self, x):
        def branch():
            outer, self.nodes = self.nodes, []
            result = helper.make_tensor_value_info(self.add_unary(x).name, TensorProto.FLOAT, None)
            inner, self.nodes = self.nodes, outer
            return helper.make_graph(inner, self.fresh_name(), [], [result])

        condition = self.emit("Less", self.emit("Size", x.name), self.random.choice([0, 20]))
        return Value(self.emit("If", condition, then_branch=branch(), else_branch=branch()), x.shape)
