"""What most tests want: small models, the outside oracle, and the measure of error."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

import planish

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("PLANISH_CACHE") or "~/.cache/planish").expanduser()
# The build that the module comes from, unless it is installed.
BUILD = Path(planish.__file__).parents[2]
DIGITS = ROOT / "examples" / "digits.onnx"
OPSET = 23


def relative_error(actual, expected):
    """The L2 norm of the difference over that of the expected array; for dicts or lists, of the worst array.

    Shapes must be equal, and NaN or infinity in one array only is an infinite error.
    """
    if isinstance(expected, Mapping):
        assert list(actual) == list(expected)
        return relative_error(list(actual.values()), list(expected.values()))
    if isinstance(expected, list | tuple):
        return max((relative_error(a, e) for a, e in zip(actual, expected, strict=True)), default=0.0)
    assert actual.shape == expected.shape
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(actual) & np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    difference, size = np.linalg.norm(actual[finite] - expected[finite]), np.linalg.norm(expected[finite])
    return float(difference / size if size else difference)


def assert_same_results(actual, expected):
    """For dicts of arrays: the same names, types and shapes, and the same values but for the rounding of floats."""
    assert list(actual) == list(expected)
    for name, array in expected.items():
        tolerance = 1e-4 if array.dtype.kind == "f" else 0
        np.testing.assert_allclose(actual[name], array, rtol=tolerance, atol=tolerance, strict=True, err_msg=name)


def load_onnxruntime(model):
    """Loads a ModelProto or a file in ONNX Runtime, without its optimisations. Each run gives a dict."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda feeds: dict(zip(names, session.run(None, feeds), strict=True))


def run_onnxruntime(model, feeds):
    return load_onnxruntime(model)(feeds)


def run_planish(model, feeds, **options):
    """Runs a ModelProto. The options are those of planish.load."""
    return planish.load(model.SerializeToString(), **options).run(feeds)


def run_command(*arguments, status=0, program="planish", **options):
    """Runs the planish command, and checks its exit status. The options are those of subprocess.run."""
    # Python's own allowance for leaks does not extend to the command.
    environment = os.environ | {"ASAN_OPTIONS": "allocator_may_return_null=1"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", "env": environment} | options
    process = subprocess.run([BUILD / program, *map(str, arguments)], check=False, **options)
    assert process.returncode == status, process.stderr
    return process


def command_error(*arguments, status=1):
    """The message with which the command fails: it must be one line, with nothing else printed."""
    process = run_command(*arguments, status=status)
    assert process.stdout == ""
    (line,) = process.stderr.splitlines()
    assert line.startswith("planish: ")
    return line.removeprefix("planish: ")


def assert_survives_starving(source, shape, folder, destination=None, verify=False):
    """Runs the model, or converts it into the new folder, with each allocation failing in turn."""
    folder.mkdir()
    conversion = [folder / destination, str(verify).lower()] if destination else []
    assert int(run_command(source, shape, *conversion, program="tests/c/faults/starve").stdout) > 500
    assert not list(folder.iterdir())


def reals(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def value_info(name, array, shape=None):
    """Declares a tensor like the array, or of its type and the given shape."""
    dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, dtype, array.shape if shape is None else shape)


def make_model(nodes, inputs, outputs, constants=None, opset=OPSET):
    """A model with outputs of undeclared type.

    `inputs` is a dict of example arrays or a list of value infos, `outputs` a list of names, `constants` a dict.
    """
    if isinstance(inputs, Mapping):
        inputs = [value_info(name, array) for name, array in inputs.items()]
    graph = helper.make_graph(
        nodes,
        "test",
        inputs,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()],
    )
    domains = sorted({node.domain for node in nodes} - {""})
    imports = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in domains)]
    ir_version = max(4, helper.find_min_ir_version_for(imports, ignore_unknown=True))
    return helper.make_model(graph, opset_imports=imports, ir_version=ir_version)


def parse_model(graph, opset=21, ir_version=10, imports=""):
    """A model from a graph in ONNX's text form. `imports` goes on after ONNX's own opset, as in ', "custom": 1'."""
    return parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}{imports}]> {graph}')


def identity_model(feeds):
    """Gives back each input, under its name with "_out" appended."""
    nodes = [helper.make_node("Identity", [name], [f"{name}_out"]) for name in feeds]
    return make_model(nodes, feeds, [node.output[0] for node in nodes], opset=25)


def one_node_model(op, inputs: Sequence, *, outputs=1, constant=(), opset=OPSET, domain="", **attributes):
    """A model of one node, named "node", and the feeds for it.

    `inputs` are arrays, or None for omitted ones; those whose positions are in `constant` become initializers.
    They are named x0, x1, ... and the outputs y0, y1, ...
    """
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    feeds = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    constants = {names[i]: feeds.pop(names[i]) for i in constant if names[i]}
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op, names, results, name="node", domain=domain or None, **attributes)
    return make_model([node], feeds, results, constants, opset), feeds


def counting_model():
    """Gives as "count" its input "trips", by looping that often."""
    one = np.array(1)
    inputs = [value_info("i", one), value_info("was_on", np.array(True)), value_info("before", one)]
    outputs = [value_info("is_on", np.array(True)), value_info("after", one)]
    nodes = [helper.make_node("Identity", ["was_on"], ["is_on"]), helper.make_node("Add", ["before", "one"], ["after"])]
    body = helper.make_graph(nodes, "body", inputs, outputs)
    loop = helper.make_node("Loop", ["trips", "", "zero"], ["count"], body=body)
    return make_model([loop], {"trips": one}, ["count"], {"zero": 0, "one": 1})
