"""Checks a range of seeds, and prints each fault with its shrunk case. Exits with 1 if there is any."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import onnxruntime  # noqa: F401 (so that no child has to import it)

from random_graphs import draw_case
from random_graphs.isolation import findings
from random_graphs.shrinking import shrink


def main():
    parser = argparse.ArgumentParser(prog="python -m random_graphs", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--shrink", type=int, default=5, metavar="N", help="shrink the first N faults")
    arguments = parser.parse_args()
    totals, faults = Counter(), []
    # Conversions wait for the disk, unless they write to memory.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        seeds = range(arguments.first, arguments.first + arguments.count)
        for seed, fault, tally in findings(seeds, draw_case, Path(name)):
            totals += tally
            if fault:
                faults.append((seed, fault))
                print(f"seed {seed}: {fault.stage}: {fault.detail}", flush=True)
        for seed, fault in faults[: arguments.shrink]:
            case, fault = shrink(draw_case(seed), fault, Path(name))
            print(f"\nseed {seed}, shrunk: {fault.stage}: {fault.detail}\n{case}", flush=True)
    for outcome, count in sorted(totals.items()):
        print(f"{count:7} {outcome}")
    print(f"{len(faults)} faults in {arguments.count} graphs")
    return bool(faults)


sys.exit(main())
