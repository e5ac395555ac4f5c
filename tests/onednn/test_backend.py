"""The back end on oneDNN, as users meet it. `make test-onednn` runs these."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from support import (
    BUILD,
    DIGITS,
    assert_same_results,
    make_model,
    relative_error,
    run_command,
    run_onnxruntime,
    run_planish,
    value_info,
)
from traps import CASES as TRAPS

import planish
from bench import corpus, engines

CORPUS = [pytest.param(case, id=case.name) for suffix in (".onnx", ".tflite") for case in corpus.cases(suffix)]
RNG = np.random.default_rng(0)
SIZES = [(1, 9, 9), (3, 40, 33), (1, 1, 1), (0, 5, 5), (1, 2, 70), (1, 3, 70), (1, 4, 70), (1, 5, 70), (2, 7, 7)]
IMAGES = [{"x": RNG.normal(size=(n, 24, height, width)).astype(np.float32)} for n, height, width in SIZES]


def network():
    """A residual convolution, a pool and a product, on images of any size."""
    nodes = [
        helper.make_node("Conv", ["x", "first"], ["a"], pads=[1] * 4),
        helper.make_node("Conv", ["a", "second"], ["b"]),
        helper.make_node("Relu", ["b"], ["c"]),
        helper.make_node("Conv", ["c", "second"], ["d"]),
        helper.make_node("Add", ["d", "a"], ["e"]),
        helper.make_node("MaxPool", ["e"], ["f"], kernel_shape=[3, 3], pads=[1] * 4),
        helper.make_node("Transpose", ["f"], ["g"], perm=[0, 2, 3, 1]),
        helper.make_node("MatMul", ["g", "third"], ["y"]),
    ]
    shapes = {"first": (96, 24, 3, 3), "second": (96, 96, 1, 1), "third": (96, 80)}
    weights = {name: RNG.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    return make_model(nodes, [value_info("x", IMAGES[0]["x"], ["N", 24, "H", "W"])], ["y"], weights)


NETWORK = network()
EXPECTED = [run_onnxruntime(NETWORK, feeds) for feeds in IMAGES]


def load(**options):
    return planish.load(NETWORK.SerializeToString(), backend="onednn", **options)


def error_on(model, index):
    return relative_error(model.run(IMAGES[index]), EXPECTED[index])


def kernels(*options, **settings):
    profile = run_command("bench", DIGITS, "--profile", "--json", "--seconds", 0.01, *options, **settings)
    return [step["kernel"] for step in json.loads(profile.stdout)["steps"] if step["backend"] == "onednn"]


@pytest.mark.parametrize("trap", TRAPS.values(), ids=TRAPS)
def test_traps(trap):
    model, all_feeds = trap.build()
    for feeds in all_feeds:
        assert_same_results(run_planish(model, feeds, backend="onednn"), run_onnxruntime(model, feeds))


@pytest.mark.skipif(not CORPUS, reason="PLANISH_CORPUS does not name a folder of real models")
@pytest.mark.parametrize("case", CORPUS)
def test_corpus(case):
    oracle = engines.loader(engines.native_to(case.path))(case.path, 1)
    feeds = case.feeds(0)
    actual = planish.load(case.path, backend="onednn", threads=2).run(feeds)
    assert relative_error(list(actual.values()), list(oracle(feeds).values())) <= case.error_bound


@pytest.mark.parametrize("threads", [1, 3])
def test_shapes_change(threads):
    model = load(threads=threads)
    assert max(error_on(model, index) for index in 2 * list(range(len(IMAGES)))) < 1e-5


def test_many_threads_share_one_model():
    model = load(threads=2)
    with ThreadPoolExecutor(6) as pool:
        assert max(pool.map(lambda i: error_on(model, i % len(IMAGES)), range(120))) < 1e-5


@pytest.mark.parametrize("threads", [1, 4])
def test_a_model_starts_no_more_threads_than_it_is_given(threads):
    before = set(os.listdir("/proc/self/task"))
    model = load(threads=threads)
    assert error_on(model, 1) < 1e-5
    assert len(set(os.listdir("/proc/self/task")) - before) == threads - 1


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_runs_old_and_new_shapes():
    model = load(threads=2)
    assert error_on(model, 1) < 1e-5
    if not (child := os.fork()):
        status = 1
        try:
            status = int(max(error_on(model, 1), error_on(model, 4)) > 1e-5)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "needs the back end 'onednn', not 'cpu'"), ({"backend": "reference"}, "not 'reference'")],
)
def test_no_other_back_end_takes_bf16(options, message):
    with pytest.raises(planish.ArgumentError, match=message):
        planish.load(DIGITS, precision="bf16", **options)
    with pytest.raises(planish.ArgumentError, match="only for running"):
        planish.check(DIGITS, precision="bf16")


def test_bf16_rounds_where_the_processor_has_it():
    has_bf16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text().split()
    model = load(precision="bf16")
    worst = max(error_on(model, index) for index in range(len(IMAGES)))
    assert 1e-4 < worst < 1e-2 if has_bf16 else worst < 1e-5
    without = kernels("--backend", "onednn", "--precision", "bf16", env={"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert without
    assert not any(" bf16 " in kernel for kernel in without)


def test_inspect_gives_the_reason_for_a_node_that_runs_elsewhere(saved):
    nodes = [helper.make_node(op, ["x"], [op], op) for op in ("Softmax", "LogSoftmax")]
    model = make_model(nodes, {"x": np.zeros((4, 64), np.float32)}, ["Softmax", "LogSoftmax"])
    path = saved("m.onnx", model)
    regions = json.loads(run_command("inspect", path, "--backend=onednn", "--json").stdout)["regions"]
    reason = "oneDNN loses the digits of results near 0"
    assert {region["name"]: (region["backend"], region["reason"]) for region in regions} == {
        "Softmax": ("onednn", None),
        "LogSoftmax": ("cpu", reason),
    }
    assert reason in run_command("inspect", path, "--backend=onednn").stdout.partition("not claimed by onednn")[2]


def test_the_installed_command_finds_the_plugin_and_says_when_it_cannot(tmp_path):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "first"], check=True, capture_output=True)
    prefix = Path(shutil.move(tmp_path / "first", tmp_path / "moved"))
    settings = {"program": prefix / "bin" / "planish", "env": {}}
    assert kernels("--backend", "onednn", **settings)

    def message():
        return run_command("run", DIGITS, "--backend", "onednn", status=1, **settings).stderr

    (plugin,) = prefix.rglob("libplanish-onednn.so")
    plugin.write_bytes(plugin.read_bytes().replace(b"libdnnl.so.3", b"libdnnl.so.0"))
    assert "libdnnl.so.0: cannot open" in message()
    assert "LD_LIBRARY_PATH" in message()
    plugin.unlink()
    assert "libplanish-onednn.so: cannot open" in message()
    assert "built only if CMake finds oneDNN" in message()
    assert not kernels(**settings)


@pytest.mark.parametrize("file", ["planish", "libplanish.so", "python/planish/_native.abi3.so"])
def test_only_the_plugin_links_onednn(file):
    needed = subprocess.check_output(["readelf", "--dynamic", BUILD / file], text=True)
    assert "libc.so" in needed
    assert "libdnnl" not in needed
