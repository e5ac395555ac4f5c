"""A model with its inputs, in a form that is easy to build and to cut down."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper


class Dynamic(int):
    """A size that changes with the inputs, at its value for the first feeds. An input's own has a name."""

    name = None


def _stays_dynamic(method):
    return lambda size, other: Dynamic(method(size, other)) if isinstance(other, int) else NotImplemented


for _name in "__add__", "__radd__", "__sub__", "__rsub__", "__mul__", "__rmul__", "__floordiv__":
    setattr(Dynamic, _name, _stays_dynamic(getattr(int, _name)))


def is_dynamic(size):
    return isinstance(size, Dynamic)


def is_float(dtype):
    return "float" in dtype.name


@dataclass(eq=False, slots=True)
class Value:
    name: str
    dtype: np.dtype
    shape: tuple | None  # None for a sequence
    array: np.ndarray | None = None  # of a constant

    @property
    def rank(self):
        return len(self.shape)


@dataclass(eq=False, slots=True)
class Node:
    op: str
    inputs: list  # with None for those that are omitted
    outputs: list
    attributes: dict = field(default_factory=dict)

    @property
    def bodies(self):
        return {name: body for name, body in self.attributes.items() if isinstance(body, Body)}

    def reads(self):
        """Its inputs, and all that its bodies read."""
        values = [value for value in self.inputs if value]
        for body in self.bodies.values():
            values += body.outputs + [value for node in body.nodes for value in node.reads()]
        return values


@dataclass(eq=False)
class Body:
    inputs: list
    nodes: list
    outputs: list


def all_nodes(nodes):
    """Those in bodies too."""
    for node in nodes:
        yield node
        for body in node.bodies.values():
            yield from all_nodes(body.nodes)


def _declare(port, value, dims):
    port.name = value.name
    port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(value.dtype)
    if dims is not None:
        port.type.tensor_type.shape.SetInParent()
    for size in dims or ():
        dim = port.type.tensor_type.shape.dim.add()
        if not is_dynamic(size):
            dim.dim_value = size
        elif size.name:
            dim.dim_param = size.name


def _add_nodes(graph, nodes):
    for node in nodes:
        inputs, outputs = ([value.name if value else "" for value in side] for side in (node.inputs, node.outputs))
        added = graph.node.add(op_type=node.op, input=inputs, output=outputs)
        for name, given in node.attributes.items():
            if isinstance(given, Body):
                _fill_body(added.attribute.add(name=name, type=onnx.AttributeProto.GRAPH).g, given)
            else:
                added.attribute.append(helper.make_attribute(name, given))


def _fill_body(graph, body):
    graph.name = "body"
    for value in body.inputs:
        _declare(graph.input.add(), value, [Dynamic()] * value.rank)
    _add_nodes(graph, body.nodes)
    for value in body.outputs:
        _declare(graph.output.add(), value, None)


@dataclass(eq=False)
class Case:
    nodes: list
    outputs: list
    feeds: list  # dicts of arrays; the model is sure to run on the first
    opset: int
    written_opset: int | None = None
    threads: int = 1
    verifies: bool = False

    def live_nodes(self):
        """The nodes that the outputs need, and the values that come from outside those nodes."""
        needed, nodes = dict.fromkeys(self.outputs), []
        for node in reversed(self.nodes):
            if any(value in needed for value in node.outputs):
                nodes.append(node)
                needed.update(dict.fromkeys(node.reads()))
        return nodes[::-1], [value for value in needed if value.array is not None or value.name in self.feeds[0]]

    def model(self):
        model = onnx.ModelProto(ir_version=11, opset_import=[helper.make_opsetid("", self.opset)])
        graph = model.graph
        graph.name = "random"
        nodes, sources = self.live_nodes()
        _add_nodes(graph, nodes)
        for value in sources:
            if value.array is None:
                _declare(graph.input.add(), value, value.shape)
            else:
                code = helper.np_dtype_to_tensor_dtype(value.dtype)
                graph.initializer.add(name=value.name, data_type=code, dims=value.shape, raw_data=value.array.tobytes())
        for value in self.outputs:
            _declare(graph.output.add(), value, [Dynamic()] * value.rank)
        return model

    def feeds_for(self, model):
        return [{port.name: feeds[port.name] for port in model.graph.input} for feeds in self.feeds]

    def __str__(self):
        model = self.model()
        lines = [onnx.printer.to_text(model)[:6000], f"written at opset {self.written_opset}, {self.threads} threads"]
        with np.printoptions(threshold=24, linewidth=120):
            constants = {value.name: value.array for value in self.live_nodes()[1] if value.array is not None}
            for arrays in constants, *self.feeds_for(model):
                lines += [
                    f"{name}: {array.dtype}{list(array.shape)} = {array.ravel()}" for name, array in arrays.items()
                ]
        return "\n".join(lines)
