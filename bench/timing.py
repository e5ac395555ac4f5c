"""Times whole commands, and several engines on the same inputs, fairly."""

import itertools
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from bench.case import Tensors
from bench.engines import Runner

_ROUNDS = 4
_PERCENTILE = 20  # interference only ever adds time


class CommandError(Exception):
    """Its message ends with what the command last printed."""


def time_command(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> tuple[float, str]:
    """The seconds from its start to its end, and its standard output."""
    start = time.perf_counter()
    process = subprocess.run(command, capture_output=True, env=environment, check=False)
    seconds = time.perf_counter() - start
    output, errors = (stream.decode(errors="replace") for stream in (process.stdout, process.stderr))
    if process.returncode:
        raise CommandError(f"{command[0]} failed\n{output[-2000:]}\n{errors[-2000:]}".strip())
    return seconds, output


def steady_ms(
    runners: Mapping[str, Runner], inputs: Sequence[Tensors], seconds: float, least_runs: int
) -> dict[str, float]:
    """Each engine's time per run. They take turns, so that a drifting clock or a busy spell hits all alike."""
    samples: dict[str, list[float]] = {engine: [] for engine in runners}
    streams = {engine: itertools.cycle(inputs) for engine in runners}
    for _ in range(_ROUNDS):
        for engine, run in runners.items():
            _wait_for_idle_threads()
            samples[engine] += _time_round(run, streams[engine], seconds / _ROUNDS, least_runs)
    return {engine: 1e3 * float(np.percentile(times, _PERCENTILE)) for engine, times in samples.items()}


def _time_round(run: Runner, inputs: Iterator[Tensors], seconds: float, least_runs: int) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < least_runs or time.perf_counter() < deadline:
        feeds = next(inputs)
        start = time.perf_counter()
        run(feeds)
        times.append(time.perf_counter() - start)
    return times


def _wait_for_idle_threads() -> None:
    """Thread pools spin for a while after a run, and would take cores from the next engine."""
    pause = 0.02
    for _ in range(50):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return
