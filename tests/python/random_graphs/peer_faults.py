"""Where a peer departs from the specification, or refuses what that allows."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from random_graphs.case import Node, all_nodes, is_float
from random_graphs.rounding import reference

ORT, LITERT = "ONNX Runtime", "LiteRT"
CHECKER, ANYONE = "ONNX's checker", "anyone"
NORMS = "InstanceNormalization GroupNormalization LayerNormalization RMSNormalization LRN"
GLOBAL_POOLS = "GlobalMaxPool GlobalAveragePool GlobalLpPool"
WINDOWS = "Conv ConvInteger QLinearConv ConvTranspose MaxPool AveragePool"


@dataclass(frozen=True)
class PeerFault:
    peer: str
    name: str
    ops: str  # empty for any
    applies: Callable  # to a node and the arrays of its inputs and outputs
    details: str = "values|types|error|crash"  # a pattern for the start of the complaint


def has_empty(node, inputs, outputs):
    return any(array is not None and not array.size for array in inputs + outputs)


def has_no_number(node, inputs, outputs):
    arrays = (array for array in inputs + outputs if array is not None and is_float(array.dtype))
    return any(not np.isfinite(array.astype(np.float64)).all() for array in arrays)


def reflects(node, inputs, outputs):
    return node.attributes["mode"] == "reflect"


def overflows(node, inputs, outputs):
    return has_no_number(node, [], outputs) and not has_no_number(node, inputs, [])


def has_infinity(node, inputs, outputs):
    return any(array is not None and is_float(array.dtype) and np.isinf(array).any() for array in outputs)


def rounds_up(node, inputs, outputs):
    return node.attributes.get("ceil_mode")


def chooses_infinity(node, inputs, outputs):
    """For masks in bodies, where only the constant can be seen."""
    return has_infinity(node, [], inputs)


def has_huge(node, inputs, outputs):
    return any(array is not None and array.dtype == np.float32 and not (abs(array) < 1e6).all() for array in inputs)


def squares_overflow(node, inputs, outputs):
    return inputs[0] is not None and inputs[0].dtype == np.float32 and (abs(inputs[0]) > 1e19).any()


def has_few_pixels(node, inputs, outputs):
    return inputs[0] is not None and np.prod(inputs[0].shape[2:]) <= 4


def has_nan(node, inputs, outputs):
    return any(array is not None and is_float(array.dtype) and np.isnan(array).any() for array in inputs)


def pads_less_than_nothing(node, inputs, outputs):
    sizes = zip(node.attributes["kernel_shape"], node.attributes["strides"], strict=True)
    return "auto_pad" in node.attributes and any(kernel < stride for kernel, stride in sizes)


def has_one_pixel(node, inputs, outputs):
    return inputs[0] is not None and set(inputs[0].shape[2:]) == {1}


def has_flat_group(node, inputs, outputs):
    if (x := inputs[0]) is None or x.ndim < 2 or not x.size or x.shape[1] % node.attributes["num_groups"]:
        return False
    groups = x.astype(np.float64).reshape(len(x), node.attributes["num_groups"], -1)
    return (groups.var(-1) < 1e-2 * groups.mean(-1) ** 2).any()


def sums_past_its_type(node, inputs, outputs):
    x = inputs[0]
    return x is not None and x.dtype.kind in "iu" and abs(x.astype(np.float64)).sum() > np.iinfo(x.dtype).max


PEER_FAULTS = [
    # ONNX leaves these open: how precise the steps are, whether a weight of 0 skips its operand, and how NaN ranks.
    PeerFault(ANYONE, "an overflow that other rounding avoids", "", overflows, "values"),
    PeerFault(ANYONE, "sums of huge numbers overflow", f"ReduceMean {NORMS}", squares_overflow, "values"),
    PeerFault(ANYONE, "infinities meet weights of 0", "Conv ConvTranspose Resize", has_no_number, "values"),
    PeerFault(ANYONE, "the largest of NaNs", "MaxPool ArgMax ArgMin Hardmax", has_nan, "values"),
    # An overflow of integers is left open too. We wrap around, and it saturates.
    PeerFault(ORT, "a sum past its type", "ReduceSum", sums_past_its_type, "values"),
    # The definitions give NaN. It passes over some in a maximum, and its activations clamp them to numbers.
    PeerFault(ORT, "NaN becomes a number", "DynamicQuantizeLinear ReduceMax ReduceMin RNN GRU LSTM", has_nan, "values"),
    # A pixel less its own mean is 0, which leaves the bias. It misses that by a rounding error over sqrt(epsilon).
    PeerFault(ORT, "normalizing a single pixel", "InstanceNormalization", has_one_pixel, "values"),
    # The formula for the output's size gives 0, or counts windows in the padding. It refuses, or rounds up to 1.
    PeerFault(ORT, "empty images, and windows that fit nowhere", WINDOWS, has_empty),
    # A window that would start in the padding is dropped. Below opset 22, shape inference counts it.
    PeerFault(CHECKER, "rounding up into the padding", "MaxPool AveragePool", rounds_up, "invalid"),
    # The output's size is rounded down. Shape inference rounds toward zero.
    PeerFault(CHECKER, "empty images", WINDOWS, has_empty, "invalid"),
    # The definition is NumPy's mean, which is NaN. It gives 0, or crashes.
    PeerFault(ORT, "the mean of nothing", "ReduceMean", has_empty),
    # Without a step the state stays as it is. It gives memory that it never wrote, or crashes.
    PeerFault(ORT, "sequences without steps", "RNN GRU LSTM", has_empty),
    PeerFault(
        ORT, "empty operands", f"Attention Einsum Gather Pad Resize {NORMS} {GLOBAL_POOLS}", has_empty, "error|crash"
    ),
    # The mean is taken off first. It scales first, or squares first, and the terms then cancel.
    PeerFault(ORT, "normalizing a few elements", "InstanceNormalization GroupNormalization", has_few_pixels, "values"),
    PeerFault(ORT, "normalizing nearly equal elements", "GroupNormalization", has_flat_group, "values"),
    # The result is at most 1. It squares in float32, and divides by infinity.
    PeerFault(ORT, "the norm of huge numbers", "LpNormalization", squares_overflow, "values"),
    # SAME pads by at least 0.
    PeerFault(ORT, "SAME with a stride beyond the window", "MaxPool AveragePool", pads_less_than_nothing),
    PeerFault(ORT, "linear Resize of other axes", "Resize", lambda *_: True, "error.*'Linear' mode only supports"),
    # Its own inference refuses the source, which hides that it has no kernel for that either.
    PeerFault(ORT, "no kernel for a pool", "MaxPool AveragePool", rounds_up, "error.*NOT_IMPLEMENTED"),
    # The definition is NumPy's, which reflects again.
    PeerFault(ORT, "reflecting further than an axis is long", "Pad", reflects, "error"),
    PeerFault(LITERT, "reflecting further than an axis is long", "Pad", reflects, "error"),
    PeerFault(
        LITERT,
        "empty operands",
        f"{WINDOWS} Softmax LogSoftmax Exp Gather GatherND Resize RNN GRU LSTM",
        has_empty,
        "error|crash",
    ),
    PeerFault(LITERT, "empty operands", WINDOWS, lambda *_: True, r"error.* > 0 was not true.*\((IF|WHILE)\)"),
    PeerFault(LITERT, "an IF, on resizing or freeing", "If", lambda *_: True, "crash"),
    # QuantizeLinear saturates. It converts to int32 first.
    PeerFault(LITERT, "quantizing a huge number", "QuantizeLinear", has_huge, "values"),
    PeerFault(LITERT, "infinities become the largest float", "", has_infinity, "values"),
    PeerFault(LITERT, "infinities become the largest float", "Where", chooses_infinity, "values"),
]


def inner_values(case, feeds):
    """The array of each tensor outside the bodies."""
    nodes, sources = case.live_nodes()
    values = [y for node in nodes for y in node.outputs if y.shape is not None]
    model = replace(case, outputs=values).model()
    for port in model.graph.output:
        port.ClearField("type")
    arrays = feeds | reference(model).run({port.name: feeds[port.name] for port in model.graph.input})
    return {value: arrays.get(value.name, value.array) for value in sources + values}


def meets(fault, case, arrays):
    """A body's tensors cannot be seen, so those around it stand for them."""
    for outer in case.live_nodes()[0]:
        inputs, outputs = ([arrays.get(value) for value in side] for side in (outer.reads(), outer.outputs))
        nodes = (node for node in all_nodes([outer]) if not fault.ops or node.op in fault.ops.split())
        if any(fault.applies(node, inputs, outputs) for node in nodes):
            return True
    return False


def views(case, feeds):
    """The case with its arrays, and again with the taken branch in place of each If, for as long as there is one."""
    while True:
        arrays, nodes = inner_values(case, feeds), case.live_nodes()[0]
        yield case, arrays
        if not any(node.op == "If" for node in nodes):
            return
        case = replace(case, nodes=[each for node in nodes for each in taken(node, arrays)])


def taken(node, arrays):
    if node.op != "If":
        return [node]
    body = node.bodies["then_branch" if arrays[node.inputs[0]] else "else_branch"]
    return body.nodes + [Node("Identity", [x], [y]) for x, y in zip(body.outputs, node.outputs, strict=True)]


def recorded_fault(peer, case, all_feeds, detail):
    """The name of one that explains that complaint on some of the feeds, or None."""
    for view, arrays in (each for feeds in all_feeds for each in views(case, feeds)):
        for fault in PEER_FAULTS:
            if (
                fault.peer in (peer, ANYONE)
                and re.match(fault.details, detail, re.DOTALL)
                and meets(fault, view, arrays)
            ):
                return fault.name
    return None
