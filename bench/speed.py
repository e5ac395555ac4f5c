"""Measures one model's speed and error on every engine."""

from collections.abc import Callable
from dataclasses import dataclass, field

from bench import engines, profile, timing
from bench.case import Case, Tensors, relative_error
from bench.engines import ENGINES, ONNX_RUNTIME, PLANISH, Loader, Runner

_DISTINCT_INPUTS = 3
_LEAST_RUNS_PER_ROUND = 2  # the first finds the caches filled by another engine


@dataclass
class Speed:
    """The dictionaries are by engine. One that cannot run the model is only in `failures`."""

    model: str
    threads: int
    gflop: float | None
    error_bound: float
    ms: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)  # against ONNX Runtime
    failures: dict[str, str] = field(default_factory=dict)
    reference: profile.ReferenceShare | None = None

    def ratio(self, *peers: str) -> float | None:
        """The time of the fastest of these peers over ours."""
        times = [self.ms[peer] for peer in peers if peer in self.ms]
        return min(times) / self.ms[PLANISH] if times and PLANISH in self.ms else None

    @property
    def passed(self) -> bool:
        return PLANISH in self.errors and self.errors[PLANISH] <= self.error_bound


def measure(case: Case, threads: int, seconds: float) -> Speed:
    speed = Speed(case.name, threads, case.gflop, case.error_bound)
    inputs = [case.feeds(seed) for seed in range(_DISTINCT_INPUTS)]
    compare(speed, lambda loader: loader(case.path, threads), inputs, seconds, _LEAST_RUNS_PER_ROUND)
    if PLANISH in speed.ms:
        speed.reference = profile.largest_reference_share(case, threads)
    return speed


def compare(
    speed: Speed, load: Callable[[Loader], Runner], inputs: list[Tensors], seconds: float, least_runs: int
) -> None:
    """Fills in each engine's time, error or failure."""
    runners: dict[str, Runner] = {}
    outputs: dict[str, list[Tensors]] = {}
    for engine in ENGINES:
        loader = engines.loader(engine)
        try:
            run = load(loader)
            outputs[engine] = [run(feeds) for feeds in inputs]
        except Exception as error:  # the engines' errors share no other base
            speed.failures[engine] = " ".join(str(error).split())
        else:
            runners[engine] = run
    if expected := outputs.pop(ONNX_RUNTIME, None):
        speed.errors = {engine: max(map(relative_error, actual, expected)) for engine, actual in outputs.items()}
    speed.ms = timing.steady_ms(runners, inputs, seconds, least_runs)
