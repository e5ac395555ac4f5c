"""Checks cases in forked processes, so that a crash or an endless loop of either side is a finding like any other."""

import mmap
import os
import pickle
import resource
import signal
import traceback
import warnings
from collections import Counter
from pathlib import Path

from random_graphs.checks import LITERT, ORT, Checker, Fault

CPU_SECONDS_FOR_A_CASE = 10
FURTHER_BYTES = 2**30
STAGE_BYTES = 64


def _work(keys, draw, folder, stage, crashing, pipe):
    def announce(name):
        stage[:] = name.encode().ljust(STAGE_BYTES)

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Counted from what the process has, which is terabytes under AddressSanitizer.
    data = int(Path("/proc/self/statm").read_text().split()[5]) * mmap.PAGESIZE + FURTHER_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (data, data))
    warnings.simplefilter("ignore")  # of overflows, and of conversions that are unverified
    for key in keys:
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_FOR_A_CASE)
        announce("drawing")
        checker = Checker(draw(key), folder, announce, crashing)
        pickle.dump((checker.first_fault(), checker.tally), pipe)
        pipe.flush()
        crashing = ()


def _in_child(keys, draw, folder, stage, crashing):
    """Gives the findings until the child ends."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            _work(keys, draw, folder, stage, crashing, os.fdopen(writing, "wb"))
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            while pipe.peek(1):
                yield pickle.load(pipe)
    finally:
        os.kill(child, signal.SIGKILL)  # the caller may have seen enough
        os.waitpid(child, 0)


def findings(keys, draw, folder):
    """For each key in turn: the key, the first fault of the case that `draw` makes of it or None, and a tally."""
    stage, crashing = mmap.mmap(-1, STAGE_BYTES), ()
    while keys:
        for fault, tally in _in_child(keys, draw, folder, stage, crashing):
            yield keys[0], fault, tally
            keys, crashing = keys[1:], ()
        name = stage[:].decode().strip()
        if name in (ORT, LITERT) and name not in crashing:
            crashing = (*crashing, name)  # the next child judges that crash, and goes on
        elif keys:
            yield keys[0], Fault(name, "crash: the process ended"), Counter()
            keys, crashing = keys[1:], ()
