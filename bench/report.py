"""Prints measurements as tables, a row at a time, and writes them as JSON."""

import json
import math
import platform
import re
import statistics
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from bench.engines import ENGINES, ONNX_RUNTIME, OPENVINO, PLANISH
from bench.speed import Speed
from bench.startup import Startup

_RATIOS = {"vs ORT": (ONNX_RUNTIME,), "vs fastest": (ONNX_RUNTIME, OPENVINO)}
_NAME_WIDTH = 27
_CELL_WIDTH = 12


def print_legend() -> None:
    print(", ".join(f"{name} {value}" for name, value in _environment().items()))
    print("Ratios are a peer's time over ours: above 1, Planish is faster. Errors are against ONNX Runtime (ORT).")
    print("'reference' is the largest share of the time that one step spends on the reference back end.")


def print_speed_heading(threads: int) -> None:
    print(f"\nMilliseconds per run in f32, {_threads(threads)}")
    print_row("model", [*ENGINES, *_RATIOS, "error", "reference"])


def print_speed(speed: Speed) -> None:
    times = [_milliseconds(speed.ms.get(engine)) for engine in ENGINES]
    ratios = [number(speed.ratio(*peers), ".2f") for peers in _RATIOS.values()]
    error = number(speed.errors.get(PLANISH), ".1e")
    share = number(speed.reference.share if speed.reference else None, ".1%")
    print_row(speed.model, [*times, *ratios, error, share])


def print_speed_summary(speeds: Sequence[Speed]) -> None:
    """Geometric means, then whatever needs attention, for the rows of one table."""
    times = [_milliseconds(_geometric_mean(speed.ms.get(engine) for speed in speeds)) for engine in ENGINES]
    ratios = [number(_geometric_mean(speed.ratio(*peers) for speed in speeds), ".2f") for peers in _RATIOS.values()]
    print_row("geometric mean", [*times, *ratios])
    shares = [(s.reference.share, s.model, s.reference.step) for s in speeds if s.reference and s.reference.step]
    if shares:
        share, model, step = max(shares)
        print(f"Largest share on the reference back end: {share:.1%} of {model}, in {step}")
    for speed in speeds:
        for engine, message in speed.failures.items():
            print(f"{speed.model}: {engine} cannot run it: {textwrap.shorten(message, 300)}")
        for engine, error in speed.errors.items():
            if error > speed.error_bound:
                print(f"{speed.model}: {engine}'s error of {error:.1e} is over the bound of {speed.error_bound:.0e}")


def print_startup_heading(threads: int) -> None:
    print(f"\nLoad time (to the first result, less one run) and peak memory of a fresh process, {_threads(threads)}")
    print_row("", ["load, ms"] * len(ENGINES) + ["peak, MB"] * len(ENGINES))
    print_row("model", [*ENGINES, *ENGINES])


def print_startup(startup: Startup) -> None:
    times = [_milliseconds(startup.load_ms.get(engine)) for engine in ENGINES]
    peaks = [number(startup.peak_mb.get(engine), ".0f") for engine in ENGINES]
    print_row(startup.model, [*times, *peaks])


def write_json(path: Path, speeds: Sequence[Speed], startups: Sequence[Startup]) -> None:
    document = {
        "environment": _environment(),
        "speed": [_speed_record(speed) for speed in speeds],
        "startup": [asdict(startup) for startup in startups],
    }
    path.write_text(json.dumps(document, indent=2) + "\n")


def _speed_record(speed: Speed) -> dict[str, object]:
    return asdict(speed) | {
        # JSON has no infinity.
        "errors": {engine: error if math.isfinite(error) else None for engine, error in speed.errors.items()},
        "ratios": {label: speed.ratio(*peers) for label, peers in _RATIOS.items()},
        "passed": speed.passed,
    }


def _environment() -> dict[str, str]:
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    versions = {package: metadata.version(package) for package in ("onnxruntime", "openvino")}
    return {"CPU": cpu[1] if cpu else platform.machine(), **versions}


def _geometric_mean(values: Iterable[float | None]) -> float | None:
    """None if a value is missing: a mean over fewer models would not be comparable."""
    everything = list(values)
    present = [value for value in everything if value is not None]
    return statistics.geometric_mean(present) if len(present) == len(everything) else None


def print_row(name: str, cells: Sequence[str]) -> None:
    print(name.ljust(_NAME_WIDTH), *(cell.rjust(_CELL_WIDTH) for cell in cells), flush=True)


def _milliseconds(value: float | None) -> str:
    return number(value, ".0f" if value is not None and value >= 99.95 else "#.3g")


def number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _threads(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"
