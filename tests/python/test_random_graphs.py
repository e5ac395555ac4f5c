"""A fixed share of the random graphs, and the means by which they are judged."""

import os
import subprocess
import sys

import numpy as np
import pytest
from random_graphs import draw_case
from random_graphs.rounding import Expectation, reference
from support import BUILD, ROOT, run_command

NEVER_DRAWN = {
    "rule freeze-weights",  # it needs a file that lists weights as inputs
    "rule lower-byte-resize",  # only floats are resized here; test_kernels_passes.c draws bytes
}


def campaign(*arguments):
    """In a process of its own, which has no threads and so can fork."""
    path = os.pathsep.join(map(str, [BUILD / "python", ROOT, ROOT / "tests" / "python"]))
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("seeds", [(0, 400), pytest.param((400, 1000), marks=pytest.mark.slow)], ids=str)
def test_no_fault(seeds):
    process = campaign("-m", "random_graphs", *seeds)
    assert process.returncode == 0, process.stdout + process.stderr[-2000:]
    agreed = [int(line.split()[0]) for line in process.stdout.splitlines() if line.endswith("agrees")]
    assert len(agreed) == 2
    assert min(agreed) > 0.75 * seeds[1]


@pytest.mark.slow
def test_every_rule_and_kernel_is_reached(tmp_path):
    paths = []
    for seed in range(1400):
        paths.append(tmp_path / f"{seed}.onnx")
        paths[-1].write_bytes(draw_case(seed).model().SerializeToString())
    reached = set(run_command(*paths, program="tests/c/print_reach").stdout.splitlines())
    assert set(run_command(program="tests/c/print_reach").stdout.splitlines()) - reached == NEVER_DRAWN


def test_a_slight_fault_is_not_taken_for_rounding():
    """One element is made wrong by a thousandth of the tensor's size."""
    caught = []
    for case in map(draw_case, range(100)):
        feeds = case.feeds_for(model := case.model())[0]
        outputs = reference(model).run(feeds)
        name, y = next(iter(outputs.items()))
        if y.size and np.isfinite(y).all() and all(x.dtype == np.float32 for node in case.nodes for x in node.outputs):
            wrong = y.copy()
            wrong.flat[0] += 1e-3 * (1 + abs(y).max())
            caught.append(bool(Expectation(case, feeds, outputs).objection(outputs | {name: wrong})))
    assert len(caught) > 10
    assert sum(caught) > 0.9 * len(caught)


PLANTED = """
import os, runpy, planish

def load(source, load=planish.load, **options):
    if options.get("backend") != "reference" and isinstance(source, bytes) and b"Transpose" in source:
        os.abort()
    return load(source, **options)

planish.load = load
runpy.run_module("random_graphs", run_name="__main__")
"""


def test_a_crash_is_survived_named_and_shrunk():
    seeds = [seed for seed in range(20) if b"Transpose" in draw_case(seed).model().SerializeToString()]
    process = campaign("-c", PLANTED, 0, 20, "--shrink", 1)
    assert process.returncode == 1
    listing, shrunk = process.stdout.split("shrunk: ")
    assert [int(line.split()[1][:-1]) for line in listing.splitlines() if "crash" in line] == seeds
    assert "Transpose" in shrunk
    assert shrunk.partition("written at")[0].count(" = ") <= 3
