"""Times each call of the Python interface on a model of one node and on a large one, beside ONNX Runtime's."""

import importlib
import pickle
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

import planish
from bench import zoo
from bench.case import Tensors, select
from bench.clients import MODULES
from bench.engines import Runner
from bench.timing import steady_ms

Call = Callable[[], object]
Row = tuple[str, Call, Call | None]  # a name, our call, and ONNX Runtime's like one

_BATCH_SECONDS = 0.002
_SECONDS = 0.15


class _OnlyDLPack:
    def __init__(self, array: Any) -> None:
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def _repeating(call: Call, count: int) -> Runner:
    timer = timeit.Timer(call)

    def run(feeds: Tensors) -> Tensors:
        timer.timeit(count)
        return feeds

    return run


def _microseconds(calls: list[Call]) -> list[float]:
    """Short calls are timed in batches that are long enough for the clock."""
    count = int(_BATCH_SECONDS / timeit.timeit(calls[0], number=1)) + 1
    runners = {str(index): _repeating(call, count) for index, call in enumerate(calls)}
    return [1e3 * ms / count for ms in steady_ms(runners, [{}], _SECONDS, least_runs=1).values()]


def _model_rows(path: Path, feeds: Tensors, ort: Any) -> Iterator[Row]:
    data, model, session = path.read_bytes(), planish.load(path), ort.InferenceSession(path)
    yield "load(path)", lambda: planish.load(path), lambda: ort.InferenceSession(path)
    yield "load(bytes)", lambda: planish.load(data), lambda: ort.InferenceSession(data)
    model.run(feeds), session.run(None, feeds)
    yield "run", lambda: model.run(feeds), lambda: session.run(None, feeds)
    for name, wrap in {"buffer": memoryview, "DLPack": _OnlyDLPack}.items():
        wrapped = {key: wrap(array) for key, array in feeds.items()}
        yield f"run({name})", lambda: model.run(wrapped), None  # noqa: B023 (it is timed before the loop goes on)
    yield "clone", model.clone, None
    yield "clone, inputs, outputs", lambda: ((twin := model.clone()).inputs, twin.outputs, twin.metadata), None
    yield "reset", model.reset, None
    yield "load, pickle.dumps", lambda: pickle.dumps(planish.load(path)), None
    pickled = pickle.dumps(model)
    yield "pickle.dumps again", lambda: pickle.dumps(model), None
    yield "pickle.loads", lambda: pickle.loads(pickled), None


def _session_calls(path: Path, feeds: Tensors, ort: Any) -> dict[str, Call]:
    session, options, lists = ort.InferenceSession(path), ort.RunOptions(), {k: v.tolist() for k, v in feeds.items()}
    values = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in feeds.items()}
    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output(session.get_outputs()[0].name)
    session.run(None, feeds)
    return {
        "InferenceSession": lambda: ort.InferenceSession(path),
        "get_inputs, get_modelmeta": lambda: (session.get_inputs(), session.get_modelmeta()),
        "run": lambda: session.run(None, feeds),
        "run(lists)": lambda: session.run(None, lists),
        "run(RunOptions)": lambda: session.run(None, feeds, options),
        "run_with_ort_values": lambda: session.run_with_ort_values(None, values),
        "run_with_iobinding": lambda: session.run_with_iobinding(binding),
    }


def _rows(path: Path, feeds: Tensors, folder: Path) -> Iterator[Row]:
    ours, theirs = map(importlib.import_module, MODULES.values())
    yield from _model_rows(path, feeds, theirs)
    calls = _session_calls(path, feeds, theirs)
    yield from ((f"ort {name}", call, calls[name]) for name, call in _session_calls(path, feeds, ours).items())
    yield "convert", lambda: planish.convert(path, folder / "out.onnx"), None
    yield "convert(verify=False)", lambda: planish.convert(path, folder / "out.onnx", verify=False), None
    yield "check", lambda: planish.check(path), None
    proto = onnx.load(path)
    yield "simplify", lambda: planish.simplify(proto), None
    backend = importlib.import_module("planish.backend")
    yield "backend.prepare", lambda: backend.prepare(proto), None


def _report(path: Path, feeds: Tensors, folder: Path) -> None:
    print(f"{path.stem + ', microseconds':30}{'Planish':>14}{'ONNX Runtime':>14}{'share':>8}")
    for name, call, peer in _rows(path, feeds, folder):
        ours, *theirs = _microseconds([call, peer] if peer else [call])
        beside = "".join(f"{time:14,.2f}{ours / time:8.2f}" for time in theirs)
        print(f"{name:30}{ours:14,.2f}{beside}", flush=True)


def _write_one_node(path: Path) -> Tensors:
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return {"x": np.ones(4, np.float32)}


def _main() -> None:
    """The arguments name models of the zoo, or "one-node"."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for model in sys.argv[1:] or ["one-node", "bert-base-128"]:
            if model == "one-node":
                _report(folder / "one-node.onnx", _write_one_node(folder / "one-node.onnx"), folder)
                continue
            zoo.build_missing(cases := select(zoo.cases(), [model]))
            for case in cases:
                _report(case.path, case.feeds(0), folder)


if __name__ == "__main__":
    _main()
