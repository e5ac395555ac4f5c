"""Times Planish beside ONNX Runtime, LiteRT and OpenVINO, and fails if its outputs are wrong."""

import argparse
import json
import math
import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from bench import chart, corpus, engines, peak, profile, quantized, report, speed, startup, wide, zoo
from bench.case import Case, select
from bench.models import measure
from bench.models.jobs import Job, jobs

_SUITES = {
    "zoo": "twelve common networks (the default)",
    "wide": "twenty other architectures, at batch 1 and 16",
    "corpus": "the ONNX and TFLite models in PLANISH_CORPUS",
    "quantized": "networks of the zoo as ONNX Runtime's tools quantize them, and the corpus's quantized models",
    "models": "whole jobs of trained models, such as generating text",
    "calls": "one typical call from those jobs for each model, such as a decoding step",
}


def main() -> int:
    options = _parse_arguments()
    _require_engines()
    cases = _prepare_cases(options.suite, options.models)
    if options.profile:
        return _print_profiles(cases, options.threads, options.mode)
    report.print_legend()
    speeds: list[speed.Speed] = []
    peaks = {}
    startups: list[startup.Startup] = []
    for group in (list(group) for _, group in groupby(cases, _native_engine)):
        for threads in options.threads:
            if any(isinstance(case, Case) and case.gflop for case in group):
                peaks[threads] = peak.gflop_per_second(threads, options.seconds)
            speeds += _speed_table(group, threads, options, peaks.get(threads))
        single = [case for case in group if isinstance(case, Case)]
        startups += _startup_table(single, speeds[-len(group) :]) if single and not options.no_load else []
    document = report.document(options.precision, peaks, speeds, startups)
    if options.json:
        options.json.write_text(json.dumps(document, indent=2) + "\n")
    if options.chart:
        options.chart.write_text(chart.draw([document]))
    failed = sorted({row.model for row in speeds if not row.passed})
    if failed:
        print(f"\nFAILED: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="NAME", help="only the models whose name contains one of these")
    parser.add_argument("--suite", choices=_SUITES, default="zoo", help="; ".join(map(": ".join, _SUITES.items())))
    parser.add_argument(
        "--precision",
        choices=[engines.F32, engines.FAST, engines.BF16],
        default=engines.F32,
        help="Planish's (default: f32); the others also time OpenVINO in bf16",
    )
    parser.add_argument("--backend", default=engines.DEFAULT_MODE.backend, help="Planish's (default: cpu)")
    parser.add_argument("--threads", type=_thread_counts, default=[1, 2], metavar="N[,N...]", help="default: 1,2")
    parser.add_argument("--seconds", type=float, default=1.2, help="per engine, model and thread count (default: 1.2)")
    parser.add_argument("--no-load", action="store_true", help="skip the table of load time and peak memory")
    parser.add_argument("--profile", action="store_true", help="only print the time of each of Planish's steps")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the measurements to this file")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the ratios, as SVG; see bench.chart too")
    options = parser.parse_intermixed_args()
    options.mode = engines.Mode(options.precision, options.backend)
    if not 0 < options.seconds < math.inf:
        parser.error("--seconds takes a positive number")
    for option, path in {"--json": options.json, "--chart": options.chart}.items():
        if path and not path.parent.is_dir():
            parser.error(f"{option}: there is no folder {path.parent}")
    return options


def _thread_counts(text: str) -> list[int]:
    parts = text.split(",")
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise argparse.ArgumentTypeError(f"expected positive counts such as 1,2 but got '{text}'")
    return [int(part) for part in parts]


def _require_engines() -> None:
    for engine in (*engines.ENGINES, engines.LITERT):
        try:
            engines.loader(engine)
        except ImportError as error:
            sys.exit(f"cannot import {engine} ({error}): run `pip install . -r bench/requirements.txt`")


def _prepare_cases(suite: str, filters: list[str]) -> Sequence[Case | Job]:
    if suite == "models":
        return select(jobs(), filters)
    if suite == "calls":
        return [case for job in select(jobs(), filters) for case in measure.typical_calls(job)]
    if suite == "zoo":
        cases = select(zoo.cases(), filters)
        zoo.build_missing(cases)
        return cases
    if suite == "wide":
        cases = select(wide.cases(), filters)
        wide.build_missing(cases)
        return cases
    if suite == "quantized":
        others = corpus.cases() + corpus.cases(".tflite")
        found = [case for case in others if case.error_bound == corpus.QUANTIZED_ERROR_BOUND]
        cases = select(quantized.cases() + found, filters)
        quantized.build_missing(cases)
        return cases
    advice = "set PLANISH_CORPUS to a folder whose MANIFEST.tsv lists models"
    try:
        cases = corpus.cases() + corpus.cases(".tflite")
    except OSError as error:
        sys.exit(f"{error}: {advice}")
    if not cases:
        sys.exit(advice)
    return select(cases, filters)


def _print_profiles(cases: Sequence[Case | Job], thread_counts: list[int], mode: engines.Mode) -> int:
    status = 0
    for whole in cases:
        for case in measure.typical_calls(whole) if isinstance(whole, Job) else [whole]:
            for threads in thread_counts:
                if text := profile.report(case, threads, mode):
                    print(f"{case.name}, --threads {threads}\n{text}", flush=True)
                else:
                    status = 1
    return status


def _native_engine(case: Case | Job) -> str:
    return engines.native_to(case.path) if isinstance(case, Case) else engines.ONNX_RUNTIME


def _speed_table(
    cases: Sequence[Case | Job], threads: int, options: argparse.Namespace, peak_rate: float | None
) -> list[speed.Speed]:
    table = report.SpeedTable(threads, options.precision, peak_rate, _native_engine(cases[0]))
    rows = []
    for case in cases:
        if isinstance(case, Job):
            rows.append(measure.measure(case, threads, options.seconds, options.mode))
        else:
            rows.append(speed.measure(case, threads, options.seconds, options.mode))
        table.print_speed(rows[-1])
    table.print_summary(rows)
    return rows


def _startup_table(cases: list[Case], speeds: list[speed.Speed]) -> list[startup.Startup]:
    """Measures the engines that ran each case, at the thread count of `speeds`."""
    listed = engines.contenders(native=speeds[0].native)
    report.print_startup_heading(speeds[0].threads, listed)
    rows = []
    for case, timed in zip(cases, speeds, strict=True):
        ran = [engine for engine in listed if engine in timed.ms]
        rows.append(startup.measure(case, timed.threads, timed.mode, ran))
        report.print_startup(rows[-1], listed)
    return rows


if __name__ == "__main__":
    sys.exit(main())
