"""Signals during long work: Ctrl-C stops it, and the program's own handlers keep working."""

import os
import signal
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from support import counting_model
from test_tflite_graphs import add_to, handle, initialise
from tflite_cases import BOOL, INT32
from tflite_models import Model, Subgraph, const, table

import planish

ENDLESS = {"trips": np.array(2**62)}


@contextmanager
def alarm(handler):
    """Sends one SIGALRM, once the work has surely begun."""
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


class Stop(Exception):
    pass


def stop(*_):
    raise Stop


@pytest.fixture(scope="module")
def counter():
    return planish.load(counting_model().SerializeToString())


def test_ctrl_c_stops_a_run_and_leaves_the_model_usable(counter):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
            counter.run(ENDLESS)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert counter.run({"trips": np.array(3)})["count"] == 3


def test_a_handler_that_returns_lets_the_run_go_on_and_may_use_the_model(counter):
    seen = []

    def handler(*_):
        seen.append((counter.run({"trips": np.array(2)})["count"].item(), sys.float_info.min / 2 > 0))
        if len(seen) == 3:
            stop()
        signal.setitimer(signal.ITIMER_REAL, 0.02)

    with alarm(handler), pytest.raises(Stop):
        counter.run(ENDLESS)
    assert seen == [(2, True)] * 3


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_of_another_thread_is_stopped_too(counter):
    statuses = []

    def fork():
        if not (child := os.fork()):
            try:
                with alarm(stop):
                    counter.run(ENDLESS)
            finally:
                os._exit(0 if isinstance(sys.exception(), Stop) else 1)
        statuses.append(os.waitpid(child, 0)[1])

    thread = threading.Thread(target=fork)
    thread.start()
    thread.join()
    assert statuses == [0]


@pytest.mark.parametrize("job", [planish.convert, planish.check])
def test_a_stopped_comparison_writes_nothing(saved, tmp_path, job):
    source, destination = saved("source.onnx", counting_model()), saved("old.onnx", b"old")
    with alarm(stop), pytest.raises(Stop):
        job(source, destination if job is planish.convert else None, feeds=ENDLESS)
    assert destination.read_bytes() == b"old"
    assert sorted(tmp_path.iterdir()) == [destination, source]


def test_a_handler_is_refused_the_stateful_model_that_it_interrupts():
    source = Model()
    initialise(source, total=const([0.0] * 3))
    condition, body, g = Subgraph(source), Subgraph(source), source.main
    condition.returns(condition.op("GREATER", [np.int32(0), const(0)], BOOL))
    body.returns(body.op("SUB", [np.int32(0), const(1)], INT32))
    options = table("WhileOptions", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    total = add_to(g, handle(g, "total"), const([1.0] * 3))
    g.returns(total, g.op("WHILE", [g.tensor(np.int32(0), "n")], INT32, options))
    model, none = planish.load(bytes(source)), {"n": np.int32(0)}

    def handler(*_):
        for use in (model.reset, lambda: model.run(none)):
            with pytest.raises(planish.ArgumentError, match="the stateful model that it interrupts"):
                use()
        stop()

    with alarm(handler), pytest.raises(Stop):
        model.run({"n": np.int32(2**31 - 1)})
    assert next(iter(model.run(none).values())).tolist() == [1, 1, 1]
