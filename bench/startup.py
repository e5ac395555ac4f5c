"""Measures load time and peak memory, each engine in a fresh process that runs this module."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench import PROJECT, engines
from bench.case import Case

_STEADY_RUNS = 2


@dataclass
class Startup:
    """The dictionaries are by engine."""

    model: str
    threads: int
    load_ms: dict[str, float] = field(default_factory=dict)
    peak_mb: dict[str, float] = field(default_factory=dict)


def measure(case: Case, threads: int, mode: engines.Mode, engine_names: Iterable[str]) -> Startup:
    startup = Startup(case.name, threads)
    with tempfile.TemporaryDirectory() as folder:
        # Passed as a file, so that whatever makes the inputs stays out of the child's memory.
        feeds_path = Path(folder, "feeds.npz")
        np.savez(feeds_path, allow_pickle=False, **case.feeds(0))
        for engine in engine_names:
            arguments = [engine, *mode, str(case.path), str(threads), str(feeds_path)]
            output = subprocess.check_output(
                [sys.executable, "-m", "bench.startup", *arguments], cwd=PROJECT, text=True
            )
            startup.load_ms[engine], startup.peak_mb[engine] = json.loads(output.splitlines()[-1])
    return startup


def _load_ms(load: engines.Loader, model: Path, threads: int, feeds_path: Path) -> float:
    """Time to the first result less one steady run, so that work put off until the first run counts too."""
    feeds = dict(np.load(feeds_path))
    marks = [time.perf_counter()]
    run = load(model, threads)
    for _ in range(1 + _STEADY_RUNS):
        run(feeds)
        marks.append(time.perf_counter())
    first, *steady = np.diff(marks)
    return 1e3 * float(first - min(steady))


def _peak_mb() -> float:
    # Not getrusage: its maximum survives exec, so it would be the parent's.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def _main() -> None:
    engine, precision, backend, model, threads, feeds_path = sys.argv[1:]
    load_ms = _load_ms(
        engines.loader(engine, engines.Mode(precision, backend)), Path(model), int(threads), Path(feeds_path)
    )
    print(json.dumps([load_ms, _peak_mb()]))


if __name__ == "__main__":
    _main()
