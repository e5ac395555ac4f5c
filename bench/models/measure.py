"""Times whole jobs, and finds the calls in them that are worth profiling."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from bench import engines, profile, speed
from bench.case import Case, Tensors
from bench.engines import ONNX_RUNTIME, PLANISH, Loader, Runner
from bench.models.jobs import Job


def measure(job: Job, threads: int, seconds: float, mode: engines.Mode) -> speed.Speed:
    job.paths()  # first, so that a failed export is not put down to an engine
    work = job.prepare()

    def load(loader: Loader) -> Runner:
        runners = job.load(loader, threads)
        return lambda feeds: work(*runners)

    result = speed.Speed(job.name, threads, None, job.error_bound, mode)
    speed.compare(result, load, [{}], seconds, least_runs=1)  # a job is long enough to warm the caches itself
    if PLANISH in result.ms and ONNX_RUNTIME in result.ms:
        calls = [profile.summarize(case, threads, mode) for case in typical_calls(job)]
        worst = max(filter(None, calls), key=lambda summary: summary.share, default=None)
        result.command = worst and replace(worst, ms=None)
    return result


def typical_calls(job: Job) -> list[Case]:
    """Each of the job's models with the inputs of its middle call: for a decoder, a step with half of the past."""
    calls = recorded_calls(job)
    return [Case(path.stem, path, partial(_middle, feeds), job.error_bound) for path, feeds in calls.items()]


def recorded_calls(job: Job) -> dict[Path, list[Tensors]]:
    """The inputs that each of the job's models gets when ONNX Runtime does the job."""
    calls: dict[Path, list[Tensors]] = {}

    def load_recording(path: Path, threads: int) -> Runner:
        run = engines.loader(ONNX_RUNTIME)(path, threads)

        def record(feeds: Tensors) -> Tensors:
            calls.setdefault(path, []).append(feeds)
            return run(feeds)

        return record

    job.prepare()(*job.load(load_recording, 1))
    return calls


def _middle(calls: list[Tensors], seed: int) -> Tensors:
    return calls[(len(calls) - 1) // 2]
