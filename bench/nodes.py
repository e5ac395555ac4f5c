"""Counts the nodes of ONNX and TFLite models."""

from pathlib import Path

import onnx


def count_nodes(graph: onnx.GraphProto) -> int:
    """Bodies count. Constant nodes do not, since they might as well be initializers."""
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return sum(node.op_type != "Constant" for node in graph.node) + sum(map(count_nodes, bodies))


def nodes_in(path: Path) -> int:
    if path.suffix == ".onnx":
        return count_nodes(onnx.load(path, load_external_data=False).graph)
    from ai_edge_litert.schema_py_generated import Model

    model = Model.GetRootAs(path.read_bytes())
    return sum(model.Subgraphs(i).OperatorsLength() for i in range(model.SubgraphsLength()))
