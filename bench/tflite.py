"""Converts the zoo's CNNs to TFLite beside onnx2tf, as whole commands, and times both files in LiteRT with XNNPACK.

Both take images channels-last. onnx2tf's files and times stay in the cache; --again measures them anew.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

import numpy as np

from bench import cache, engines, litert, zoo
from bench.case import Case, Tensors, relative_error, select
from bench.report import number, print_row
from bench.timing import steady_ms, time_command

UNVERIFIED, PLANISH, PEER = "no-verify", "Planish", "onnx2tf"
CNNS = ("resnet", "mobilenet", "efficientnet", "shufflenet", "convnext")


@dataclass
class Row:
    model: str
    convert_seconds: dict[str, float]
    run_ms: dict[str, float]  # only of files that give the source's outputs
    errors: dict[str, float]


def _peer_programs() -> Path:
    return cache.folder() / PEER / "bin"


def _convert_with_peer(case: Case, again: bool) -> tuple[Path, float]:
    kept = cache.folder() / f"{PEER}-results" / f"{case.name}.tflite"
    record = kept.with_suffix(".json")
    if again or not record.exists():
        kept.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            source = shutil.copy(case.path, folder)  # it simplifies its source in place
            environment = os.environ | {"PATH": f"{_peer_programs()}{os.pathsep}{os.environ['PATH']}"}
            seconds, _ = time_command([_peer_programs() / PEER, "-i", source, "-o", folder, "-n"], environment)
            shutil.move(Path(folder, f"{case.name}_float32.tflite"), kept)
        record.write_text(json.dumps({"seconds": seconds}))
    return kept, json.loads(record.read_text())["seconds"]


def _channels_last(feeds: Tensors) -> Tensors:
    return {name: np.ascontiguousarray(array.transpose(0, 2, 3, 1)) for name, array in feeds.items()}


def _measure(case: Case, options: argparse.Namespace) -> Row:
    print(f"{case.name} ...", file=sys.stderr, flush=True)
    theirs, peer_seconds = _convert_with_peer(case, options.again)
    with tempfile.TemporaryDirectory() as folder:
        ours = Path(folder, "result.tflite")
        command = ("planish", "convert", case.path, ours, "--layout", "nhwc")
        (bare, _), (verified, _) = time_command([*command, "--no-verify"]), time_command(command)
        seconds = {UNVERIFIED: bare, PLANISH: verified, PEER: peer_seconds}
        runners = {PLANISH: litert.load(ours, options.threads), PEER: litert.load(theirs, options.threads)}
    inputs = [_channels_last(case.feeds(seed)) for seed in range(2)]
    expected = engines.loader(engines.ONNX_RUNTIME)(case.path, 1)(case.feeds(0))
    errors = {tool: relative_error(run(inputs[0]), expected) for tool, run in runners.items()}
    valid = {tool: run for tool, run in runners.items() if errors[tool] <= case.error_bound}
    return Row(case.name, seconds, steady_ms(valid, inputs, options.seconds, least_runs=3), errors)


def _print_report(rows: list[Row], threads: int) -> None:
    (peer,) = metadata.distributions(name=PEER, path=[*map(str, _peer_programs().parent.glob("lib/*/site-*"))])
    print(f"{PEER} {peer.version}, LiteRT {metadata.version('ai-edge-litert')}")
    print(f"\nSeconds to convert, and the speedup over {PEER}, which does not verify")
    print_row("model", [UNVERIFIED, PLANISH, PEER, f"x {UNVERIFIED}", f"x {PLANISH}"])
    for row in rows:
        times = row.convert_seconds
        speedups = [number(times[PEER] / times[ours], ".1f") for ours in (UNVERIFIED, PLANISH)]
        print_row(row.model, [*(number(seconds, ".3f") for seconds in times.values()), *speedups])
    print(f"\nMilliseconds a run, with {threads} thread{'s' * (threads > 1)}")
    print_row("model", [PLANISH, PEER, "speedup", f"{PLANISH} error", f"{PEER} error"])
    for row in rows:
        ours, theirs = row.run_ms.get(PLANISH), row.run_ms.get(PEER)
        figures = [number(figure, ".2f") for figure in (ours, theirs, ours and theirs and theirs / ours)]
        print_row(row.model, [*figures, *(number(error, ".1e") for error in row.errors.values())])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.tflite", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="NAME", help="only the models whose name contains one of these")
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="for LiteRT")
    parser.add_argument("--seconds", type=float, default=2, metavar="S", help="how long to time each file")
    parser.add_argument("--again", action="store_true", help=f"run {PEER} even where the cache has its result")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the measurements to this file")
    options = parser.parse_intermixed_args()
    if not shutil.which("planish") or not (_peer_programs() / PEER).exists():
        parser.error(f"it needs `planish` on the PATH and {PEER} in the cache; `make bench-tflite` provides both")

    cases = select([case for case in zoo.cases() if case.name.startswith(CNNS)], options.models)
    zoo.build_missing(cases)
    rows = [_measure(case, options) for case in cases]
    _print_report(rows, options.threads)
    if options.json:
        options.json.write_text(json.dumps([asdict(row) for row in rows], indent=2) + "\n")
    return int(any(PLANISH not in row.run_ms for row in rows))


if __name__ == "__main__":
    sys.exit(main())
