"""Times `planish convert` beside each framework's usual converter, as whole commands, and counts the nodes left.

The models are those that tests/frameworks writes, whose tests check our results: the corpus's, and the large ones.
"""

import argparse
import json
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import cache
from bench.nodes import nodes_in
from bench.report import number, print_row
from bench.timing import CommandError, time_command

ORACLES = cache.folder() / "frameworks"
# The peers are installed without bytecode, and should not compile themselves anew each time.
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
_TO_TFLITE = """import sys, tensorflow as tf
model, inputs, outputs, written = sys.argv[1:]
if model.endswith(".pb"):
    converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(model, inputs.split(","), outputs.split(","))
else:
    converter = tf.lite.TFLiteConverter.from_saved_model(model)
open(written, "wb").write(converter.convert())"""


@dataclass
class Model:
    name: str
    path: Path
    inputs: list[str]
    outputs: list[str]
    cuts: list[str]


@dataclass
class Peer:
    name: str
    framework: str
    extension: str
    arguments: Callable[[Model, Path], list[str]]  # for the Python of the framework's environment


def _tf2onnx(model: Model, written: Path) -> list[str]:
    inputs, outputs = (",".join(f"{name}:0" for name in names) for names in (model.inputs, model.outputs))
    frozen = ["--graphdef", str(model.path), "--inputs", inputs, "--outputs", outputs]
    source = ["--saved-model", str(model.path)] if model.path.is_dir() else frozen
    return ["-m", "tf2onnx.convert", *source, "--opset", "18", "--output", str(written)]


def _tflite_converter(model: Model, written: Path) -> list[str]:
    return ["-c", _TO_TFLITE, str(model.path), ",".join(model.inputs), ",".join(model.outputs), str(written)]


def _paddle2onnx(model: Model, written: Path) -> list[str]:
    folder = model.path if model.path.is_dir() else model.path.parent
    graph = next(path for path in folder.iterdir() if path.match("*model*") and "params" not in path.name)
    weights = next(folder.glob("*params*"), graph)  # it cannot read a file for each weight
    files = ["--model_dir", str(folder), "--model_filename", graph.name, "--params_filename", weights.name]
    return ["-m", "paddle2onnx.command", *files, "--opset_version", "18", "--save_file", str(written)]


PEERS = [
    Peer("tf2onnx", "tensorflow", ".onnx", _tf2onnx),
    Peer("TFLiteConverter", "tensorflow", ".tflite", _tflite_converter),
    Peer("paddle2onnx", "paddle", ".onnx", _paddle2onnx),
]


def _models(framework: str) -> Iterator[Model]:
    for pattern in ("small/corpus*/case.json", "large/*/case.json"):
        for path in sorted((ORACLES / framework).glob(pattern)):
            facts = json.loads(path.read_text())
            if "runs" in facts:
                inputs, outputs = facts["runs"][0]
                yield Model(path.parent.name, Path(facts["model"]), inputs, outputs, facts["options"].get("inputs", []))


def _holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0  # paddle2onnx may fail by writing nothing


def _measure(command: list[str], written: Path, repeats: int) -> tuple[float | None, int | None]:
    """Seconds and nodes, or neither if the command fails."""
    times = []
    for _ in range(repeats):
        written.unlink(missing_ok=True)
        try:
            times.append(time_command(command, _ENVIRONMENT)[0])
        except CommandError:
            return None, None
        if not _holds_data(written):
            return None, None
    return statistics.median(times), nodes_in(written)


def _compare(peer: Peer, model: Model, repeats: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        written = Path(folder, "model" + peer.extension)
        ours = ["planish", "convert", str(model.path), str(written), *(f"--input={name}" for name in model.cuts)]
        theirs = [str(ORACLES / peer.framework / "env/bin/python"), *peer.arguments(model, written)]
        (bare, _), (own, nodes), (other, other_nodes) = (
            _measure(command, written, repeats) for command in ([*ours, "--no-verify"], ours, theirs)
        )
    times = [number(seconds, ".3f") for seconds in (bare, own, other)]
    speedups = [number(other / seconds if other and seconds else None, ".1f") for seconds in (bare, own)]
    return [*times, *speedups, number(nodes, "d"), number(other_nodes, "d")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.frameworks", description=__doc__)
    parser.add_argument("models", nargs="*", help="parts of the models' names; by default, all")
    parser.add_argument("--peer", choices=[peer.name for peer in PEERS], help="by default, all")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for peer in PEERS:
        if options.peer not in (None, peer.name):
            continue
        print(f"\nSeconds, speed-up and nodes, beside {peer.name}")
        print_row("model", ["no-verify", "Planish", "peer", "x no-verify", "x Planish", "our nodes", "their nodes"])
        for model in _models(peer.framework):
            if not options.models or any(part in model.name for part in options.models):
                print_row(model.name, _compare(peer, model, options.repeats))


if __name__ == "__main__":
    main()
