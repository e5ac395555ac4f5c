"""Shows how the processor time and the peak memory of whole commands grow when a model is ten times as large."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def _model(
    nodes: Iterable[onnx.NodeProto],
    inputs: Iterable[str],
    outputs: Iterable[str],
    constants: Iterable[onnx.TensorProto] = (),
    shape: tuple[int, ...] = (1, 4),
) -> onnx.ModelProto:
    declared = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in inputs]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(list(nodes), "scaled", declared, results, list(constants))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def _weights(count: int, *shape: int) -> list[onnx.TensorProto]:
    random = np.random.default_rng(0)
    return [numpy_helper.from_array(random.random(shape, np.float32) / shape[0], f"w{i}") for i in range(count)]


def chain(count: int) -> onnx.ModelProto:
    """Add and Mul by a constant, which merge."""
    nodes = (helper.make_node(("Mul", "Add")[i % 2], [f"v{i}", "w"], [f"v{i + 1}"]) for i in range(count))
    return _model(nodes, ["v0"], [f"v{count}"], [numpy_helper.from_array(np.array([1.0000001], np.float32), "w")])


def _layers(count: int, width: int, batch: int) -> onnx.ModelProto:
    nodes = []
    for i in range(count):
        nodes += [helper.make_node("MatMul", [f"v{i}", f"w{i}"], [f"p{i}"])]
        nodes += [helper.make_node("Relu", [f"p{i}"], [f"v{i + 1}"])]
    return _model(nodes, ["v0"], [f"v{count}"], _weights(count, width, width), (batch, width))


def layers(count: int) -> onnx.ModelProto:
    """MatMul and Relu, whose weights are listed as inputs too."""
    model = _layers(count // 2, 4, 1)
    model.graph.input.extend(
        helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in model.graph.initializer
    )
    return model


def readers(count: int) -> onnx.ModelProto:
    """All read one value, and one Concat reads them all."""
    nodes = [helper.make_node("Mul", ["x", f"w{i}"], [f"v{i}"]) for i in range(count)]
    join = helper.make_node("Concat", [f"v{i}" for i in range(count)], ["y"], axis=0)
    return _model([helper.make_node("Sin", ["u"], ["x"]), *nodes, join], ["u"], ["y"], _weights(count, 4))


def ports(count: int) -> onnx.ModelProto:
    """Each node has an input and an output of its own."""
    nodes = [helper.make_node("Sin", [f"x{i}"], [f"y{i}"]) for i in range(count)]
    return _model(nodes, (node.input[0] for node in nodes), (node.output[0] for node in nodes))


CASES: dict[str, tuple[Callable[[int], onnx.ModelProto], int]] = {
    "nodes: chain": (chain, 10_000),
    "nodes: layers": (layers, 10_000),
    "nodes: readers": (readers, 5_000),
    "nodes: ports": (ports, 2_000),
    "weights, MB": (lambda megabytes: _layers(megabytes // 4, 1024, 1), 40),
    "batch": (lambda batch: _layers(4, 256, batch), 10_000),
}


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds outside the kernel, whose cost of fresh pages varies manyfold, and megabytes."""
    timed = ["time", "-f", "%U %M", "-o", "usage", "planish", *command]
    subprocess.run(timed, cwd=folder, check=True, capture_output=True)
    seconds, kilobytes = (folder / "usage").read_text().split()
    return float(seconds), int(kilobytes) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases whose names hold this")
    pattern = parser.parse_args().pattern
    commands = {
        "run": ["run", "in.onnx", "--threads", "1"],
        "to ONNX": ["convert", "in.onnx", "out.onnx", "--threads", "1"],
        "to TFLite": ["convert", "in.onnx", "out.tflite", "--no-verify"],
    }
    print(f"| Grows | From, to | {' | '.join(commands)} |\n|{'---|' * (2 + len(commands))}")
    for name, (build, size) in CASES.items():
        if pattern not in name:
            continue
        usages = []
        for factor in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                onnx.save(build(size * factor), f"{folder}/in.onnx")
                usages.append([measure(command, Path(folder)) for command in commands.values()])
        cells = [f"{a[0]:.2f}, {b[0]:.2f} s; {a[1]:.0f}, {b[1]:.0f} MB" for a, b in zip(*usages, strict=True)]
        print(f"| {name} | {size:,}, {10 * size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
