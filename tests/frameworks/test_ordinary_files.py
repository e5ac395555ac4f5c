"""A model of each format opens however it was stored, and reports any lack of memory."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import CACHE, DIGITS, assert_survives_starving

import planish

CASES = CACHE / "frameworks"
# The folder, the graph's file in it, and the shape of the only input.
MODELS = {
    "onnx": (None, "model.onnx", (1, 1, 8, 8)),
    "tflite": (None, "model.tflite", (1, 1, 8, 8)),
    "tensorflow": ("tensorflow/small/tf1-saved-model/model", "saved_model.pb", (1, 4)),
    "paddle-json": ("paddle/small/conv-transpose-json", "model.json", (1, 4, 9, 8)),
    "paddle-protobuf": ("paddle/small/conv-transpose-protobuf", "model.pdmodel", (1, 4, 9, 8)),
    "mxnet": ("mxnet/small/params-v1", "old-symbol.json", (1, 3, 4, 5)),
}


def stored(name, folder):
    """Gives the graph's path."""
    case, graph, _ = MODELS[name]
    if case:
        shutil.copytree(CASES / case, folder, ignore=shutil.ignore_patterns("case.json", "runs.npz"))
    else:
        folder.mkdir()
        planish.convert(DIGITS, folder / graph, verify=False)
    if name == "onnx":
        onnx.save(onnx.load(folder / graph), folder / graph, save_as_external_data=True, location="poids é.bin")
    return folder / graph


def run(name, model):
    return model.run({model.inputs[0].name: np.random.default_rng(0).random(MODELS[name][2], np.float32)})


def results(name, path):
    return run(name, planish.load(path, threads=1))


def files_below(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("name", MODELS)
def test_in_the_linked_cache_of_hugging_face(name, tmp_path):
    (tmp_path / "snapshots").mkdir()
    (tmp_path / "blobs").mkdir()
    graph = stored(name, tmp_path / "snapshots/main")
    expected = results(name, graph)
    for i, file in enumerate(files_below(graph.parent)):
        file.symlink_to(os.path.relpath(file.rename(tmp_path / f"blobs/{i:040x}"), file.parent))
    np.testing.assert_equal(results(name, graph), expected)


@pytest.mark.parametrize("name", MODELS)
def test_in_a_read_only_folder_with_an_odd_name(name, tmp_path):
    expected = results(name, stored(name, tmp_path / "plain"))
    graph = stored(name, tmp_path / "mes modèles %s 模型 v1.0")
    paths = [graph.parent, *graph.parent.rglob("*")]
    for path in paths:
        path.chmod(0o555 if path.is_dir() else 0o444)
    # The superuser may write all the same, but that would show in the times.
    times = [path.stat().st_mtime_ns for path in paths]
    np.testing.assert_equal(results(name, graph), expected)
    assert planish.convert(
        graph, tmp_path / "résultat final.onnx", shapes={planish.load(graph).inputs[0].name: MODELS[name][2]}
    ).verification
    assert [path.stat().st_mtime_ns for path in paths] == times


@pytest.mark.parametrize("name", MODELS)
def test_the_files_may_be_emptied_after_loading(name, tmp_path):
    graph = stored(name, tmp_path / "model")
    expected, model = results(name, graph), planish.load(graph, threads=1)
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    for file in files_below(tmp_path):
        file.write_bytes(b"")
    np.testing.assert_equal(run(name, model), expected)


@pytest.mark.parametrize("name", ["paddle-json", "mxnet"])
@pytest.mark.parametrize(
    ("style", "newline", "encoding"),
    [
        ({"indent": "\t"}, "\n", "utf-8"),
        ({"indent": 4, "sort_keys": True}, "\r\n", "utf-8-sig"),
        ({"separators": (",", ":")}, "\n", "utf-8-sig"),
        ({"separators": (" , ", " : "), "indent": 1}, "\r\n", "utf-8"),
    ],
)
def test_json_that_an_editor_has_saved(name, style, newline, encoding, tmp_path):
    graph = stored(name, tmp_path / "model")
    expected = results(name, graph)
    graph.write_text(f"\n{json.dumps(json.loads(graph.read_text()), **style)}\n", encoding, newline=newline)
    np.testing.assert_equal(results(name, graph), expected)


@pytest.mark.parametrize(
    ("name", "destination", "verify"),
    [
        *((name, None, False) for name in MODELS if name != "tflite"),
        ("tensorflow", "out.tflite", False),
        ("paddle-protobuf", "out.onnx", False),
        ("mxnet", "out.onnx", True),
    ],
)
def test_each_allocation_fails_in_turn(name, destination, verify, tmp_path):
    shape = ",".join(map(str, MODELS[name][2]))
    assert_survives_starving(stored(name, tmp_path / "model"), shape, tmp_path / "written", destination, verify)
