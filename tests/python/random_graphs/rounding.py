"""Tells a wrong result from one that is rounded otherwise."""

from dataclasses import replace
from functools import cache

import numpy as np
from onnx import TensorProto, helper

import planish
from random_graphs.case import Body, Node, Value, is_float

# What passes at once, as a share of an element's size plus the mean size, and the error that shaking adds.
TOLERANCES = {"float64": 1e-6, "float32": 1e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
SHAKES = {"float64": 2**-23, "float32": 2**-21, "float16": 2**-10, "bfloat16": 2**-7}
SHAKEN_RUNS, MARGIN = 48, 4
WINOGRAD = 16  # its transforms round so many times more than a plain sum
STANDS_FOR_INFINITY = 1e4  # as in masks
EXACT = [
    "Abs",
    "Ceil",
    "Clip",
    "Compress",
    "Concat",
    "ConcatFromSequence",
    "ConstantOfShape",
    "DepthToSpace",
    "Dropout",
    "Expand",
    "Flatten",
    "Floor",
    "Gather",
    "GatherElements",
    "GatherND",
    "GlobalMaxPool",
    "Identity",
    "If",
    "Loop",
    "Max",
    "MaxPool",
    "Min",
    "Neg",
    "Pad",
    "ReduceMax",
    "ReduceMin",
    "Relu",
    "Reshape",
    "Round",
    "Scan",
    "SequenceAt",
    "Sign",
    "Slice",
    "SpaceToDepth",
    "Split",
    "Squeeze",
    "ThresholdedRelu",
    "Tile",
    "TopK",
    "Transpose",
    "Trilu",
    "Unsqueeze",
    "Where",
]


def reference(model):
    return planish.load(model.SerializeToString(), backend="reference", threads=1)


def is_3_by_3(node):
    return node.op == "Conv" and node.inputs[1].shape[2:] == (3, 3) and node.inputs[1].dtype == np.float32


class Shaker:
    """Adds random errors after each node that rounds. With `moves_codes`, quantized results move by a step too."""

    def __init__(self, moves_codes):
        self.moves_codes, self.count, self.nodes = moves_codes, 0, []

    def value(self, dtype, array=None):
        self.count += 1
        return Value(f"shaken{self.count}", np.dtype(dtype), (), array)

    def op(self, op, *inputs, into=None, **attributes):
        inputs = [x if isinstance(x, Value) else self.value(np.float64, np.float64(x)) for x in inputs]
        self.nodes.append(Node(op, inputs, [into or self.value(np.float64)], attributes))
        return self.nodes[-1].outputs[0]

    def disturbed(self, x, error, into=None):
        """x plus up to `error(x)`, all in float64."""
        wide = self.op("Cast", x, to=TensorProto.DOUBLE)
        noise = self.op("Mul", self.op("RandomUniformLike", wide, low=-1.0, high=1.0), error(wide))
        total = self.op("Add", wide, noise)
        if is_float(x.dtype):  # terms may cancel exactly, which a cast to bool tells
            total = self.op("Where", self.op("Less", self.op("Abs", wide), noise), 0, total)
        else:
            total = self.op("Clip", self.op("Round", total), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        return self.op("Cast", total, into=into or self.value(x.dtype), to=helper.np_dtype_to_tensor_dtype(x.dtype))

    def rounded(self, x, into=None, least=0, factor=1):
        """A sum errs by a share of its terms, for which the tensor's mean size and `least` stand."""

        def error(wide):
            sizes = self.op("Abs", wide)
            sizes = self.op("Where", self.op("Less", sizes, STANDS_FOR_INFINITY), sizes, 0)
            large = self.op("Min", self.op("Abs", wide), 1e30)
            total = self.op("Sum", large, self.op("ReduceMean", sizes, keepdims=0), least)
            return self.op("Mul", total, SHAKES[x.dtype.name] * factor)

        return self.disturbed(x, error, into)

    def append(self, node):
        """Gives the size of the node's terms. A norm errs by half a unit of its mean, over the spread."""
        self.nodes.append(node)
        if node.op != "LayerNormalization" or len(node.outputs) > 1:
            return 0.25
        node.outputs += [self.value(np.float32), self.value(np.float32)]
        mean, inverse_spread = (self.op("Cast", y, to=TensorProto.DOUBLE) for y in node.outputs[1:])
        return self.op("Max", self.op("Div", self.op("Abs", self.op("Mul", mean, inverse_spread)), 8), 0.25)

    def add(self, node):
        attributes = node.attributes | {name: self.body(body) for name, body in node.bodies.items()}
        node = replace(node, inputs=list(node.inputs), outputs=list(node.outputs), attributes=attributes)
        if node.op.endswith(("QuantizeLinear", "Normalization")):
            node.inputs[0] = self.rounded(node.inputs[0])
        if node.op.startswith("QLinear"):
            node.inputs[6] = self.rounded(node.inputs[6])
        if node.op == "DeformConv":  # an offset rounds when it is added to its pixel's position
            node.inputs[2] = self.rounded(node.inputs[2], least=max(node.inputs[2].shape[2:], default=0))
        count, least = len(node.outputs), self.append(node)
        is_widening = node.op.startswith("Cast") and node.outputs[0].dtype.itemsize >= node.inputs[0].dtype.itemsize
        for i, y in enumerate(node.outputs[:count]):
            if self.moves_codes and (node.op == "QuantizeLinear" or node.op.startswith("QLinear")):
                node.outputs[i] = self.value(y.dtype)
                self.disturbed(node.outputs[i], lambda _: 1, into=y)
            elif y.dtype.name in SHAKES and y.shape is not None and node.op not in EXACT and not is_widening:
                node.outputs[i] = self.value(y.dtype)
                self.rounded(node.outputs[i], into=y, least=least, factor=WINOGRAD if is_3_by_3(node) else 1)

    def shaken(self, nodes):
        outer, self.nodes = self.nodes, []
        for node in nodes:
            self.add(node)
        nodes, self.nodes = self.nodes, outer
        return nodes

    def body(self, body):
        return Body(body.inputs, self.shaken(body.nodes), body.outputs)


def distance(actual, expected):
    """For each element; infinite where only one is a number."""
    if not is_float(expected.dtype):
        return np.maximum(abs(actual.astype(np.float64) - expected), actual != expected)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    is_same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.where(is_same, 0, np.nan_to_num(abs(actual - expected), nan=np.inf, posinf=np.inf))


def tolerance(expected):
    sizes = np.nan_to_num(abs(expected.astype(np.float64)), nan=0, posinf=0)
    return TOLERANCES.get(expected.dtype.name, 0) * (sizes + np.where(sizes < STANDS_FOR_INFINITY, sizes, 0).mean())


class Spread:
    """How far each element has moved in the shaken runs so far."""

    def __init__(self, expectation, moves_codes):
        case = expectation.case
        self.model = reference(replace(case, nodes=Shaker(moves_codes).shaken(case.live_nodes()[0])).model())
        self.expectation, self.runs, self.moves = expectation, 0, dict.fromkeys(expectation.outputs, 0.0)

    def unexplained(self, name, excess):
        while (is_wrong := excess > MARGIN * self.moves[name]).any() and self.runs < SHAKEN_RUNS:
            self.runs += 1
            for each, shaken in self.model.run(self.expectation.feeds).items():
                self.moves[each] = np.maximum(self.moves[each], distance(shaken, self.expectation.outputs[each]))
        return is_wrong


class Expectation:
    """What the reference back end gives for one set of feeds."""

    def __init__(self, case, feeds, outputs):
        self.case, self.feeds, self.outputs = case, feeds, outputs
        self.accepted = {name: {array.tobytes()} for name, array in outputs.items()}
        self.spread = cache(lambda moves_codes: Spread(self, moves_codes))

    def objection(self, outputs, moves_codes=False):
        """What is wrong with these outputs, or None."""
        if list(outputs) != list(self.outputs):
            return f"names: {list(outputs)}, not {list(self.outputs)}"
        for name, expected in self.outputs.items():
            actual = outputs[name]
            if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
                return f"types: {name} is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
            if actual.tobytes() in self.accepted[name]:
                continue
            excess = distance(actual, expected) - tolerance(expected)
            if excess.max() > 0 and (is_wrong := self.spread(moves_codes).unexplained(name, excess)).any():
                at, share = tuple(np.argwhere(is_wrong)[0].tolist()), f"{is_wrong.sum()} of {is_wrong.size}"
                return f"values: {name}{list(at)} is {actual[at]}, not {expected[at]}, and {share} differ"
            self.accepted[name].add(actual.tobytes())
        return None
