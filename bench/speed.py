"""Measures one model's speed and error on every engine."""

from collections.abc import Callable
from dataclasses import dataclass, field

from bench import engines, profile, timing
from bench.case import Case, Tensors, relative_error
from bench.engines import BF16, DEFAULT_MODE, F32, FAST, LITERT, ONNX_RUNTIME, PLANISH, Loader, Mode, Runner

_DISTINCT_INPUTS = 3
_LEAST_RUNS_PER_ROUND = 2  # the first finds the caches filled by another engine
# Random weights amplify rounding, so these only catch wrong results. tests/models holds fast to 1e-3.
_ROUNDING_BOUNDS = {F32: 0, FAST: 1e-2, BF16: 1e-1}


@dataclass
class Speed:
    """The dictionaries are by engine. One that cannot run the model is only in `failures`."""

    model: str
    threads: int
    gflop: float | None
    error_bound: float
    mode: Mode = DEFAULT_MODE
    native: str = ONNX_RUNTIME
    ms: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)  # against the native engine
    failures: dict[str, str] = field(default_factory=dict)
    command: profile.Summary | None = None

    def __post_init__(self) -> None:
        self.error_bound = max(self.error_bound, _ROUNDING_BOUNDS[self.mode.precision])

    def share_of(self, peak: float | None) -> float | None:
        """Our rate over a peak in GFLOP/s. It counts the model's operations, so doing fewer can take it above 1."""
        return 1e3 * self.gflop / self.ms[PLANISH] / peak if peak and self.gflop and PLANISH in self.ms else None

    def ratio(self, *peers: str) -> float | None:
        """The time of the fastest of these peers over ours."""
        times = [self.ms[peer] for peer in peers if peer in self.ms]
        return min(times) / self.ms[PLANISH] if times and PLANISH in self.ms else None

    @property
    def passed(self) -> bool:
        return PLANISH in self.errors and self.errors[PLANISH] <= self.error_bound


def measure(case: Case, threads: int, seconds: float, mode: Mode) -> Speed:
    speed = Speed(case.name, threads, case.gflop, case.error_bound, mode, engines.native_to(case.path))
    inputs = [case.feeds(seed) for seed in range(_DISTINCT_INPUTS)]
    compare(speed, lambda loader: loader(case.path, threads), inputs, seconds, _LEAST_RUNS_PER_ROUND)
    if PLANISH in speed.ms:
        speed.command = profile.summarize(case, threads, mode)
    return speed


def compare(
    speed: Speed, load: Callable[[Loader], Runner], inputs: list[Tensors], seconds: float, least_runs: int
) -> None:
    """Fills in each engine's time, error or failure."""
    runners: dict[str, Runner] = {}
    outputs: dict[str, list[Tensors]] = {}
    for engine in engines.contenders(speed.mode.precision, speed.native):
        loader = engines.loader(engine, speed.mode)
        try:
            run = load(loader)
            outputs[engine] = [run(feeds) for feeds in inputs]
        except Exception as error:  # the engines' errors share no other base
            speed.failures[engine] = " ".join(str(error).split())
        else:
            runners[engine] = run
    if speed.native == LITERT:  # some name a TFLite model's outputs by its signature, and others by its tensors
        outputs = {engine: list(map(by_position, runs)) for engine, runs in outputs.items()}
    if expected := outputs.pop(speed.native, None):
        speed.errors = {engine: max(map(relative_error, actual, expected)) for engine, actual in outputs.items()}
    speed.ms = timing.steady_ms(runners, inputs, seconds, least_runs)


def by_position(outputs: Tensors) -> Tensors:
    return {str(position): array for position, array in enumerate(outputs.values())}
