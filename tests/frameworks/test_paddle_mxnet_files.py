"""Finding the graph and the weights of Paddle's and MXNet's models, and what damaged files give."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from limit_models import field
from support import CACHE, command_error, run_command

import planish

CORPUS = Path(os.environ.get("PLANISH_CORPUS", "no corpus"))
MODELS = {
    "json": ("paddle/small/conv-json", "model.json", "model.pdiparams"),
    "protobuf": ("paddle/small/conv-protobuf", "model.pdmodel", "model.pdiparams"),
    "mxnet": ("mxnet/small/conv", "model-symbol.json", "model-0000.params"),
}
FEEDS = {"x0": np.random.default_rng(0).random((1, 4, 9, 8), np.float32)}


@pytest.fixture(params=MODELS)
def files(request, tmp_path):
    folder, *names = MODELS[request.param]
    return [Path(shutil.copy(CACHE / "frameworks" / folder / name, tmp_path)) for name in names]


def assert_all_alike(*models):
    for model in models[1:]:
        np.testing.assert_equal(model.run(FEEDS), models[0].run(FEEDS))


def test_the_graph_the_weights_and_the_folder_all_name_the_model(files):
    graph, weights = files
    from_memory = planish.load(graph.read_bytes(), weights=weights)
    assert_all_alike(from_memory, *map(planish.load, (graph, weights, graph.parent)))


def test_weights_of_another_name_are_found(files):
    graph, weights = files
    before = planish.load(graph)
    weights.rename(weights.with_name("trained"))
    assert_all_alike(before, planish.load(graph))


def test_several_files_of_weights_are_named(files):
    graph, weights = files
    first = weights.rename(weights.with_stem("first"))
    shutil.copy(first, weights.with_stem("second"))
    with pytest.raises(planish.Error, match=r"'first\..*'second\..*--weights"):
        planish.load(graph)
    assert_all_alike(planish.load(graph, weights=first), planish.load(first))


def test_weights_alone_are_told_how_to_export(files):
    graph, weights = files
    graph.unlink()
    with pytest.raises(planish.Error, match=r"no graph lies beside it; export .*(jit\.save|HybridBlock\.export)"):
        planish.load(weights)


def test_missing_weights_are_named(files):
    graph, weights = files
    weights.unlink()
    assert "--weights" in command_error("run", graph)
    assert "--weights" in command_error("convert", graph, graph.with_name("out.onnx"))
    if "symbol" not in graph.name:
        assert "Conv" in run_command("inspect", graph).stdout


def test_another_models_weights_are_refused(files):
    graph, weights = files
    other = "mxnet/small/norms" if "symbol" in graph.name else "paddle/small/norms-json"
    with pytest.raises(planish.Error, match=r"another model's weights|does not have it"):
        planish.load(graph, weights=CACHE / "frameworks" / other / weights.name)


@pytest.mark.parametrize("victim", [0, 1])
def test_a_file_that_is_cut_short_is_refused(files, victim):
    whole = files[victim].read_bytes()
    for size in np.random.default_rng(0).integers(len(whole) // 2, size=40):
        files[victim].write_bytes(whole[:size])
        with pytest.raises(planish.Error):
            planish.load(files[0], weights=files[1])


def damaged(whole, is_text, random):
    """Text keeps its syntax, so that the damage reaches the reader."""
    data = np.frombuffer(whole, np.uint8).copy()
    places = np.flatnonzero((data >= ord("0")) & (data <= ord("9"))) if is_text else np.flatnonzero(data < ord(" "))
    data[random.choice(places, 3)] = random.choice(list(b"0123456789" if is_text else b"\0\1\2\3\7\x7f\xff"), 3)
    return data.tobytes()


@pytest.mark.parametrize("framework", ["paddle", "mxnet"])
def test_damage_gives_a_model_or_an_error(framework, tmp_path):
    random, refusals = np.random.default_rng(0), 0
    for path in sorted((CACHE / "frameworks" / framework / "small").glob("*/case.json")):
        if path.parent.name.startswith("corpus"):
            continue
        folder = Path(shutil.copytree(path.parent, tmp_path / path.parent.name, ignore=lambda *_: ["case.json"]))
        options = json.loads(path.read_text())["options"]
        for victim in sorted(file for file in folder.iterdir() if file.suffix != ".npz" and file.stat().st_size):
            whole = victim.read_bytes()
            for _ in range(int(os.environ.get("PLANISH_DAMAGES", "4"))):
                victim.write_bytes(damaged(whole, victim.suffix == ".json", random))
                refusals += 1
                with contextlib.suppress(planish.Error):
                    planish.load(folder, threads=1, **options)
                    refusals -= 1
            victim.write_bytes(whole)
    assert refusals > 50


@pytest.mark.skipif(not CORPUS.is_dir(), reason="PLANISH_CORPUS names no folder")
def test_a_last_squeeze_follows_the_sizes():
    model = planish.load(CORPUS / "paddle/mtcnn-pnet")
    for size, shape in ((12, (1, 2)), (20, (1, 2, 5, 5))):
        assert next(iter(model.run({"x": np.ones((1, 3, size, size), np.float32)}).values())).shape == shape


@pytest.mark.skipif(not CORPUS.is_dir(), reason="PLANISH_CORPUS names no folder")
def test_the_graph_without_weights_is_inspected():
    assert "ConvTranspose" in run_command("inspect", CORPUS / "paddle/ppocr-v5-det-pir-graph-only").stdout


def paddle_operator(kind, source, result, **lists):
    slots = field(1, field(1, "X"), field(2, source)) + field(2, field(1, "Out"), field(2, result))
    numbers = {name: [field(6, n % 2**64) for n in items] for name, items in lists.items()}
    attributes = [field(4, field(1, name), field(2, 3), *items) for name, items in numbers.items()]
    return field(4, slots, field(3, kind), *attributes)


@pytest.mark.parametrize(("version", "expected"), [(2005002, [2, 1, 0]), (3000000, [])])
def test_paddle_2_slices_backward_to_an_open_end(version, expected):
    x = field(3, field(1, "x"), field(2, field(1, 7), field(3, field(1, field(1, 5), field(2, 4)))))
    operators = [
        paddle_operator("feed", "feed", "x"),
        paddle_operator("strided_slice", "x", "y", axes=[0], starts=[2], ends=[-1], strides=[-1]),
        paddle_operator("fetch", "y", "fetch"),
    ]
    program = field(1, field(1, 0), field(2, 0), x, *operators) + field(4, field(1, version))
    assert planish.load(program).run({"x": np.arange(4, dtype=np.float32)})["y"].tolist() == expected
