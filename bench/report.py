"""Prints measurements as tables, a row at a time, and gathers them for JSON."""

import math
import platform
import re
import statistics
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from importlib import metadata
from operator import methodcaller
from pathlib import Path

from bench.engines import ONNX_RUNTIME, OPENVINO, OPENVINO_BF16, PLANISH, contenders
from bench.peak import DESCRIPTION as PEAK_DESCRIPTION
from bench.speed import Speed
from bench.startup import Startup

_NAME_WIDTH = 27
_CELL_WIDTH = 12


def print_legend() -> None:
    print(", ".join(f"{name} {value}" for name, value in _environment().items()))
    print("Ratios are a peer's time over ours: above 1, Planish is faster. ORT is ONNX Runtime.")
    print("Errors are against ORT, or for a TFLite model against LiteRT.")
    print("The peers run in f32, but for 'OV bf16', which is OpenVINO in bf16 and never counts as the fastest.")
    print("Engines are called from Python; 'from C' is Planish as `planish bench` times it, right afterwards.")
    print("'reference' is the largest share of the time that one step spends on the reference back end.")


def _ratios(native: str) -> dict[str, tuple[str, ...]]:
    label = "vs ORT" if native == ONNX_RUNTIME else f"vs {native}"
    return {label: (native,), "vs fastest": (native, OPENVINO), "vs bf16": (OPENVINO_BF16,)}


@dataclass(frozen=True)
class _Column:
    heading: str
    value: Callable[[Speed], float | None]
    text: Callable[[float | None], str]
    has_mean: bool = True


class SpeedTable:
    """Prints its heading when it is made. `peak` is in GFLOP/s, if it was measured."""

    def __init__(self, threads: int, precision: str, peak: float | None, native: str) -> None:
        engines = contenders(precision, native)
        self._columns = [_Column(engine, partial(_time, engine), _milliseconds) for engine in engines]
        self._columns.insert(1, _Column("from C", _time_from_c, _milliseconds))
        for label, peers in _ratios(native).items():
            if peers[0] in engines:
                self._columns.append(_Column(label, methodcaller("ratio", *peers), partial(number, style=".2f")))
        if peak:
            self._columns.append(_Column("of peak", methodcaller("share_of", peak), partial(number, style=".0%")))
        for label, engine in {"error": PLANISH, "bf16 error": OPENVINO_BF16}.items():
            if engine in engines:
                self._columns.append(_Column(label, partial(_error, engine), partial(number, style=".1e"), False))
        self._columns.append(_Column("reference", _reference_share, partial(number, style=".1%"), False))

        print(f"\nMilliseconds per run, Planish in {precision}, {_threads(threads)}")
        if peak:
            print(f"The f32 peak is {peak:.0f} GFLOP/s: {PEAK_DESCRIPTION}.")
        print_row("model", [column.heading for column in self._columns])

    def print_speed(self, speed: Speed) -> None:
        print_row(speed.model, [column.text(column.value(speed)) for column in self._columns])

    def print_summary(self, speeds: Sequence[Speed]) -> None:
        means = [column.text(_geometric_mean(map(column.value, speeds))) for column in self._columns if column.has_mean]
        print_row("geometric mean", means)
        _print_remarks(speeds)


def _time(engine: str, speed: Speed) -> float | None:
    return speed.ms.get(engine)


def _error(engine: str, speed: Speed) -> float | None:
    return speed.errors.get(engine)


def _reference_share(speed: Speed) -> float | None:
    return speed.command.share if speed.command else None


def _time_from_c(speed: Speed) -> float | None:
    return speed.command.ms if speed.command else None


def _print_remarks(speeds: Sequence[Speed]) -> None:
    shares = [(s.command.share, s.model, s.command.step) for s in speeds if s.command and s.command.step]
    if shares:
        share, model, step = max(shares)
        print(f"Largest share on the reference back end: {share:.1%} of {model}, in {step}")
    for speed in speeds:
        for engine, message in speed.failures.items():
            print(f"{speed.model}: {engine} cannot run it: {textwrap.shorten(message, 300)}")
        for engine, error in speed.errors.items():
            if error > speed.error_bound and engine != OPENVINO_BF16:
                print(f"{speed.model}: {engine}'s error of {error:.1e} is over the bound of {speed.error_bound:.0e}")


def print_startup_heading(threads: int, engines: Sequence[str]) -> None:
    print(f"\nLoad time (to the first result, less one run) and peak memory of a fresh process, {_threads(threads)}")
    print_row("", ["load, ms"] * len(engines) + ["peak, MB"] * len(engines))
    print_row("model", [*engines, *engines])


def print_startup(startup: Startup, engines: Sequence[str]) -> None:
    times = [_milliseconds(startup.load_ms.get(engine)) for engine in engines]
    peaks = [number(startup.peak_mb.get(engine), ".0f") for engine in engines]
    print_row(startup.model, [*times, *peaks])


def document(
    precision: str, peaks: dict[int, float], speeds: Sequence[Speed], startups: Sequence[Startup]
) -> dict[str, object]:
    """All the measurements, ready for JSON. `peaks` is by thread count."""
    return {
        "environment": _environment(),
        "precision": precision,
        "peak_gflop_per_second": peaks,
        "speed": [_speed_record(speed) | {"of_peak": speed.share_of(peaks.get(speed.threads))} for speed in speeds],
        "startup": [asdict(startup) for startup in startups],
    }


def _speed_record(speed: Speed) -> dict[str, object]:
    return asdict(speed) | {
        # JSON has no infinity.
        "errors": {engine: error if math.isfinite(error) else None for engine, error in speed.errors.items()},
        "ratios": {label: speed.ratio(*peers) for label, peers in _ratios(speed.native).items()},
        "passed": speed.passed,
    }


def _environment() -> dict[str, str]:
    cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    versions = {package: metadata.version(package) for package in ("onnxruntime", "ai-edge-litert", "openvino")}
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
