"""What the tests of the TFLite writer share."""

from collections import Counter

from ai_edge_litert import schema_py_generated as schema
from support import relative_error, run_onnxruntime

import planish
from bench import litert

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def parsed(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes())


def operators_in(model):
    """Pairs of a builtin's name and the operator, in all subgraphs."""
    codes = [NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in model.operatorCodes]
    return [(codes[operator.opcodeIndex], operator) for graph in model.subgraphs for operator in graph.operators or ()]


def census(path):
    return Counter(name for name, _ in operators_in(parsed(path)))


def assert_litert_agrees(source, out, feeds, bound=1e-5):
    """Converts a ModelProto or a file, and holds LiteRT's results against ONNX Runtime's for the source."""
    verification = planish.convert(getattr(source, "SerializeToString", lambda: source)(), out).verification
    assert verification, verification.reason
    assert relative_error(litert.load(out)(feeds), run_onnxruntime(source, feeds)) <= bound
