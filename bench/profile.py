"""Runs `planish bench --profile` on a case, to see where its time goes."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.case import Case
from bench.engines import Mode


@dataclass(frozen=True)
class Summary:
    ms: float | None  # of a run through the C interface; None for a job of many runs
    share: float  # that the slowest step on the reference back end has of the time of all steps
    step: str | None  # its name; None if there is no such step


def report(case: Case, threads: int, mode: Mode, *flags: str) -> str | None:
    """What the command prints. Without a profile, says why and returns None."""
    # The command beside this Python comes first: it was installed with the module that is being timed.
    program = shutil.which("planish", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if program is None:
        print(f"{case.name}: no profile: the planish command is not on PATH", file=sys.stderr)
        return None
    command = [program, "bench", str(case.path), "--profile", "--threads", str(threads), *flags]
    command += ["--precision", mode.precision, "--backend", mode.backend]
    with tempfile.TemporaryDirectory() as folder:
        for index, (name, array) in enumerate(case.feeds(0).items()):
            file = Path(folder, f"{index}.npy")
            np.save(file, array)
            command += ["-i", f"{name}={file}"]
        process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        print(f"{case.name}: no profile (status {process.returncode}): {process.stderr.strip()}", file=sys.stderr)
        return None
    return process.stdout


def summarize(case: Case, threads: int, mode: Mode) -> Summary | None:
    """None without a profile."""
    text = report(case, threads, mode, "--json")
    if text is None:
        return None
    found = json.loads(text)
    on_reference = [step for step in found["steps"] if step["backend"] == "reference"]
    if not on_reference:
        return Summary(found["p20_ms"], 0.0, None)
    slowest = max(on_reference, key=lambda step: step["ms"])
    total_ms = sum(step["ms"] for step in found["steps"])
    return Summary(found["p20_ms"], slowest["ms"] / total_ms if total_ms else 0.0, slowest["name"])
