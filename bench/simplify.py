"""Times `planish convert` beside other simplifiers, as whole commands, and counts the nodes that each leaves.

A result counts only if onnx.checker takes it and ONNX Runtime gets the source's outputs from it.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

import onnx

from bench import corpus, engines, zoo
from bench.case import Case, Tensors, relative_error, select
from bench.nodes import nodes_in
from bench.report import number, print_row
from bench.timing import CommandError, time_command

UNVERIFIED, VERIFIED = "no-verify", "Planish"
_OPTIMIZE = """import sys, onnx_ir, onnxscript.optimizer
onnx_ir.save(onnxscript.optimizer.optimize(onnx_ir.load(sys.argv[1])), sys.argv[2])"""
# Each takes the source and the destination.
COMMANDS = {
    UNVERIFIED: ["planish", "convert", "--no-verify"],
    VERIFIED: ["planish", "convert", "--json"],
    "onnxslim": [sys.executable, "-m", "onnxslim"],
    "onnxsim": [sys.executable, "-m", "onnxsim"],
    "onnxscript": [sys.executable, "-c", _OPTIMIZE],
}
PEERS = ("onnxslim", "onnxsim", "onnxscript")
TIMED_PEERS = ("onnxslim", "onnxsim")


@dataclass
class Result:
    """Without a valid result there are no figures, only the problem."""

    seconds: float | None = None
    peak_mb: float | None = None
    nodes: int | None = None
    problem: str | None = None


@dataclass
class Row:
    model: str
    file_mb: float
    nodes: int
    results: dict[str, Result]

    def speedup(self, ours: str) -> float | None:
        """Over the faster of onnxslim and onnxsim."""
        times = [seconds for peer in TIMED_PEERS if (seconds := self.results[peer].seconds)]
        own = self.results[ours].seconds
        return min(times) / own if times and own else None

    def excess_nodes(self) -> int | None:
        """Ours less those of the best peer."""
        counts = [nodes for peer in PEERS if (nodes := self.results[peer].nodes) is not None]
        own = self.results[VERIFIED].nodes
        return own - min(counts) if counts and own is not None else None


def _outputs(case: Case, path: Path) -> Tensors:
    return engines.loader(engines.ONNX_RUNTIME)(path, 1)(case.feeds(0))


def _problem(case: Case, path: Path, expected: Tensors) -> str | None:
    try:
        onnx.checker.check_model(path)
        error = relative_error(_outputs(case, path), expected)
    except Exception as failure:  # ONNX Runtime's errors have no base of their own
        return str(failure).partition("\n")[0]
    return None if error <= case.error_bound else f"an error of {error:.1e}"


def _measure(tool: str, case: Case, expected: Tensors, repeats: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        written, peak = Path(folder, "result.onnx"), Path(folder, "peak")
        # Through GNU time, since a direct child would inherit this process's peak.
        command = ["time", "-f", "%M", "-o", str(peak), *COMMANDS[tool], str(case.path), str(written)]
        times = []
        for _ in range(repeats):
            written.unlink(missing_ok=True)
            try:
                seconds, output = time_command(command)
            except CommandError as failure:
                return Result(problem=str(failure).rpartition("\n")[2])
            times.append(seconds)
        unverified = json.loads(output)["verification"]["reason"] if tool == VERIFIED else None
        if problem := unverified or _problem(case, written, expected):
            return Result(problem=problem)
        return Result(statistics.median(times), int(peak.read_text()) * 1024 / 1e6, nodes_in(written))


def _measure_row(case: Case, repeats: int) -> Row:
    print(f"{case.name} ...", file=sys.stderr, flush=True)
    expected = _outputs(case, case.path)
    results = {tool: _measure(tool, case, expected, repeats) for tool in COMMANDS}
    return Row(case.name, case.path.stat().st_size / 1e6, nodes_in(case.path), results)


def _print_table(title: str, headings: Sequence[str], rows: list[Row], cells: Callable[[Row], list[str]]) -> None:
    print(f"\n{title}")
    print_row("model", headings)
    for row in rows:
        print_row(row.model, cells(row))


def _time_cells(row: Row) -> list[str]:
    times = [number(result.seconds, ".3f") for result in row.results.values()]
    return times + [number(row.speedup(ours), ".1f") for ours in (UNVERIFIED, VERIFIED)]


def _memory_cells(row: Row) -> list[str]:
    return [number(size, ".1f") for size in (row.file_mb, *(result.peak_mb for result in row.results.values()))]


def _node_cells(row: Row) -> list[str]:
    counts = [number(row.results[tool].nodes, "d") for tool in (VERIFIED, *PEERS)]
    return [str(row.nodes), *counts, number(row.excess_nodes(), "+d")]


def _print_report(rows: list[Row]) -> None:
    print(", ".join(f"{peer} {metadata.version(peer)}" for peer in PEERS))
    title = "Seconds, and the speedup over the faster of onnxslim and onnxsim, which do not verify"
    _print_table(title, [*COMMANDS, f"x {UNVERIFIED}", f"x {VERIFIED}"], rows, _time_cells)
    _print_table("Peak memory, MB", ["file", *COMMANDS], rows, _memory_cells)
    _print_table("Nodes", ["source", VERIFIED, *PEERS, "vs best"], rows, _node_cells)
    for row in rows:
        for tool, result in row.results.items():
            if result.problem:
                print(f"{row.model}: no valid result from {tool}: {result.problem[:300]}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.simplify", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="NAME", help="only the models whose name contains one of these")
    parser.add_argument("--repeats", type=int, choices=range(1, 10), default=1, metavar="N", help="give the median")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the measurements to this file")
    options = parser.parse_intermixed_args()
    for program in ("planish", "time"):
        if not shutil.which(program):
            parser.error(f"there is no `{program}` on the PATH; `make bench-simplify` provides it")

    own = zoo.cases()
    cases = select(own + corpus.cases(), options.models)
    zoo.build_missing(case for case in cases if case in own)
    rows = [_measure_row(case, options.repeats) for case in cases]
    _print_report(rows)
    if options.json:
        options.json.write_text(json.dumps([asdict(row) for row in rows], indent=2) + "\n")
    return int(any(row.results[ours].problem for row in rows for ours in (UNVERIFIED, VERIFIED)))


if __name__ == "__main__":
    sys.exit(main())
