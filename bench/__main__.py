"""Times Planish beside ONNX Runtime and OpenVINO, and fails if its outputs are wrong."""

import argparse
import math
import sys
from pathlib import Path

from bench import corpus, engines, report, speed, startup, zoo
from bench.case import Case, select


def main() -> int:
    options = _parse_arguments()
    _require_engines()
    cases = _prepare_cases(options.suite, options.models)
    report.print_legend()
    speeds = [row for threads in options.threads for row in _speed_table(cases, threads, options.seconds)]
    startups = [] if options.no_load else _startup_table(cases, speeds[-len(cases) :])
    if options.json:
        report.write_json(options.json, speeds, startups)
    failed = sorted({row.model for row in speeds if not row.passed})
    if failed:
        print(f"\nFAILED: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="NAME", help="only the models whose name contains one of these")
    parser.add_argument("--suite", choices=["zoo", "corpus"], default="zoo", help="the corpus needs PLANISH_CORPUS")
    parser.add_argument("--threads", type=_thread_counts, default=[1, 2], metavar="N[,N...]", help="default: 1,2")
    parser.add_argument("--seconds", type=float, default=1.2, help="per engine, model and thread count (default: 1.2)")
    parser.add_argument("--no-load", action="store_true", help="skip the table of load time and peak memory")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the measurements to this file")
    options = parser.parse_intermixed_args()
    if not 0 < options.seconds < math.inf:
        parser.error("--seconds takes a positive number")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    return options


def _thread_counts(text: str) -> list[int]:
    parts = text.split(",")
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise argparse.ArgumentTypeError(f"expected positive counts such as 1,2 but got '{text}'")
    return [int(part) for part in parts]


def _require_engines() -> None:
    for engine in engines.ENGINES:
        try:
            engines.loader(engine)
        except ImportError as error:
            sys.exit(f"cannot import {engine} ({error}): run `pip install . -r bench/requirements.txt`")


def _prepare_cases(suite: str, filters: list[str]) -> list[Case]:
    if suite == "zoo":
        cases = select(zoo.cases(), filters)
        zoo.build_missing(cases)
        return cases
    advice = "set PLANISH_CORPUS to a folder whose MANIFEST.tsv lists ONNX models"
    try:
        cases = corpus.cases()
    except OSError as error:
        sys.exit(f"{error}: {advice}")
    if not cases:
        sys.exit(advice)
    return select(cases, filters)


def _speed_table(cases: list[Case], threads: int, seconds: float) -> list[speed.Speed]:
    report.print_speed_heading(threads)
    rows = []
    for case in cases:
        rows.append(speed.measure(case, threads, seconds))
        report.print_speed(rows[-1])
    report.print_speed_summary(rows)
    return rows


def _startup_table(cases: list[Case], speeds: list[speed.Speed]) -> list[startup.Startup]:
    """Measures the engines that ran each case, at the thread count of `speeds`."""
    report.print_startup_heading(speeds[0].threads)
    rows = []
    for case, timed in zip(cases, speeds, strict=True):
        rows.append(startup.measure(case, timed.threads, timed.ms.keys()))
        report.print_startup(rows[-1])
    return rows


if __name__ == "__main__":
    sys.exit(main())
