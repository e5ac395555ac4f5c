"""Times every command and C call on a tiny model, on heavy weights, on a deep graph and on a wide one.

`python -m bench.commands [MODEL]...` prints a table. C is called through ctypes, whose own cost is planish_version's.
"""

import ctypes
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from ctypes import byref, c_double, c_size_t, c_void_p
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench import PROJECT, zoo
from bench.case import select
from bench.timing import time_command

PROGRAM = Path(shutil.which("planish") or "planish")
DIGITS = PROJECT / "examples" / "digits.onnx"
HEAVY = "bert-base-128"
Timings = Iterator[tuple[str, float]]

COMMANDS = [
    "--version",
    "rules",
    "inspect {model}",
    "inspect {model} --backend cpu",
    "inspect {model} --html {folder}/page.html --no-profile",
    "run {model} --threads 1",
    "run {model} --threads 1 --json",
    "bench {model} --threads 1 --seconds 0 --profile",
    "convert {model} {folder}/out.onnx --no-verify",
    "check {model}",
]
LISTS = ("input", "output", "operator", "property", "file")


class Tensor(ctypes.Structure):
    _fields_ = (
        *(("dtype", ctypes.c_int), ("rank", ctypes.c_int)),
        *(("shape", c_void_p), ("data", c_void_p), ("kind", ctypes.c_int)),
    )


def best_seconds(work: Callable[[], object]) -> float:
    """The shortest of the calls that fit in 50 ms, and at least one."""
    times: list[float] = []
    end = time.perf_counter() + 0.05
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def time_commands(model: Path, folder: Path) -> Timings:
    for command in COMMANDS:
        words = [word.format(model=model, folder=folder) for word in command.split()]
        run = partial(time_command, [PROGRAM, *words])
        yield command.replace("{folder}/", "").replace(" {model}", ""), best_seconds(run)


def time_calls(model: Path) -> Timings:
    """Leaves out what only the commands above wrap: converting and checking."""
    library = ctypes.CDLL(str(PROGRAM.with_name("libplanish.so")))
    library.planish_result.restype = library.planish_take_result.restype = c_void_p
    library.planish_element_real.restype = c_double

    def again(name: str, *arguments: object) -> tuple[str, float]:
        return f"planish_{name}", best_seconds(partial(getattr(library, f"planish_{name}"), *arguments))

    def once(name: str, *arguments: object, label: str = "", can_fail: bool = True) -> tuple[str, float]:
        start = time.perf_counter()
        status = getattr(library, f"planish_{name}")(*arguments, *[None] * can_fail)
        seconds = time.perf_counter() - start
        if can_fail and status:
            raise RuntimeError(f"planish_{name} failed on {model}")
        return f"planish_{name}{label}", seconds

    graph = onnx.load(model, load_external_data=False).graph
    types = [port.type.tensor_type for port in graph.input]
    shapes = [np.array([dim.dim_value or 1 for dim in kind.shape.dim], np.int64) for kind in types]
    arrays = [np.ones(s, helper.tensor_dtype_to_np_dtype(t.elem_type)) for t, s in zip(types, shapes, strict=True)]
    views = zip(types, shapes, arrays, strict=True)
    inputs = (Tensor * len(types))(*(Tensor(t.elem_type, len(s), s.ctypes.data, a.ctypes.data) for t, s, a in views))
    options, inspected, loaded, copy, clone, runner, report = (c_void_p() for _ in range(7))
    path, content, index = bytes(model), model.read_bytes(), byref(ctypes.c_int())

    yield again("version")
    yield once("options_create", byref(options))
    yield again("options_set", options, b"threads", b"1", None)
    yield once("inspect", path, options, byref(inspected))
    yield once("load_bytes", content, c_size_t(len(content)), options, byref(copy))
    library.planish_model_free(copy)
    yield once("load", path, options, byref(loaded))
    yield from (again(f"model_{name}", loaded) for name in ("summary", "header"))
    yield from (again(f"model_{name}", loaded, 0) for name in LISTS)
    yield again("find_input", loaded, graph.input[-1].name.encode(), index, None)
    yield again("find_output", loaded, graph.output[-1].name.encode(), index, None)
    yield once("explain", loaded, byref(report))
    yield once("report_free", report, can_fail=False)
    yield once("clone", loaded, byref(clone))
    yield again("reset", clone)
    yield once("runner_create", loaded, byref(runner))
    yield once("run", runner, inputs, len(inputs), label=", first")
    yield again("run", runner, inputs, len(inputs), None)
    yield again("result", runner, 0)
    result = c_void_p(library.planish_result(runner, 0))
    yield from (again("element_count", result), again("element_real", result, ctypes.c_int64(0)))
    yield once("free", c_void_p(library.planish_take_result(runner, 0)), can_fail=False)
    yield again("bind_output", runner, 0, None, c_size_t(0), None)
    yield again("set_profiling", runner, True)
    yield once("run", runner, inputs, len(inputs), label=", first profiled")
    yield again("profile_step", runner, 0)
    yield again("cancel", runner)
    yield once("runner_free", runner, can_fail=False)
    library.planish_model_free(inspected)
    library.planish_model_free(clone)
    yield once("model_free", loaded, can_fail=False)
    yield once("options_free", options, can_fail=False)


def write_graph(path: Path, links: list[tuple[str, str]]) -> Path:
    """A Tanh or a MatMul, by turns, from the first name of each link to the second."""
    nodes = [helper.make_node("MatMul", [source, "w"], [target], target) for source, target in links]
    nodes = [node if i % 2 else helper.make_node("Tanh", node.input[:1], node.output) for i, node in enumerate(nodes)]
    sources, targets = map(dict.fromkeys, zip(*links, strict=True))

    def ports(names: dict[str, None], others: dict[str, None]) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [2, 2]) for n in names if n not in others]

    weights = numpy_helper.from_array(np.array([[0.8, 0.6], [-0.6, 0.8]], np.float32), "w")
    graph = helper.make_graph(nodes, path.stem, ports(sources, targets), ports(targets, sources), [weights])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)
    return path


def model_path(name: str, folder: Path) -> Path:
    if name == "deep":
        return write_graph(folder / "deep.onnx", [(f"t{i}", f"t{i + 1}") for i in range(100_000)])
    if name == "wide":
        return write_graph(folder / "wide.onnx", [(f"x{i}", f"y{i}") for i in range(10_000)])
    if name == "tiny":
        return DIGITS
    (case,) = select(zoo.cases(), [name])
    zoo.build_missing([case])
    return case.path


def main(names: list[str]) -> None:
    columns = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            model = model_path(name, Path(folder))
            columns.append(dict([*time_commands(model, Path(folder)), *time_calls(model)]))
    print(f"{'milliseconds':44}" + "".join(f"{name:>15}" for name in names))
    for row in columns[0]:
        print(f"{row:44}" + "".join(f"{column[row] * 1e3:15.4f}" for column in columns))


if __name__ == "__main__":
    main(sys.argv[1:] or ["tiny", HEAVY, "deep", "wide"])
