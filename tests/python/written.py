"""What the tests of the ONNX writer share."""

import json
from contextlib import suppress
from functools import cache

import onnx
from onnx.shape_inference import InferenceError, infer_shapes
from support import one_node_model, run_command, run_onnxruntime

import planish


@cache
def all_rules():
    return [rule["name"] for rule in json.loads(run_command("rules", "--json").stdout)["rules"]]


def passes_inference(model):
    try:
        infer_shapes(model, check_type=True, strict_mode=True)
    except InferenceError:
        return False
    return True


def rewritten(model, **options):
    """Converts a ModelProto, which ONNX's checker must then accept in full, unless its inference refuses the source."""
    result = planish.simplify(model, verify=False, **options)
    try:
        onnx.checker.check_model(result, full_check=True)
    except InferenceError:
        if passes_inference(model):
            raise
    return result


def written_back(model, **options):
    """The same without any rule."""
    return rewritten(model, skip=all_rules(), **options)


@cache
def newest_opset_that_runs():
    """In ONNX Runtime."""
    for opset in range(onnx.defs.onnx_opset_version(), 0, -1):
        with suppress(Exception):
            run_onnxruntime(*one_node_model("Abs", [1.0], opset=opset))
            return opset


def opset_of(model):
    return next(opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx"))


def graphs_in(graph):
    """The graph and all its bodies."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def operators_in(model):
    """Those that compute something, in order."""
    return [node.op_type for graph in graphs_in(model.graph) for node in graph.node if node.op_type != "Constant"]
