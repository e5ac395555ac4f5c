"""A loaded model pickles as its source and its options."""

import copy
import hashlib
import os
import pickle
import pickletools
import shutil
import time

import numpy as np
import onnx
import pytest
from support import DIGITS, ROOT, relative_error
from test_tflite_graphs import ONES, accumulator

import planish

FEEDS = {"image": np.random.default_rng(0).random((2, 1, 8, 8), np.float32)}


def again(model):
    return pickle.loads(pickle.dumps(model))


@pytest.fixture
def split(tmp_path):
    """A model with its weights in a second file."""
    onnx.save(onnx.load(DIGITS), tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    return tmp_path / "m.onnx"


def change(path):
    """In place, keeping the size and the time of modification, and leaving a valid model."""
    before, content = path.stat(), path.read_bytes()
    path.write_bytes(content.replace(b"pytorch", b"PyTorch") if path.suffix == ".onnx" else content[4:] + content[:4])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("source", [DIGITS, DIGITS.read_bytes()], ids=["path", "bytes"])
def test_the_options_come_along(source):
    model = planish.load(source, 1, "fast", shapes={"image": (2, 1, 8, 8)}, outputs=["/9/Gemm_output_0"])
    restored = again(again(model.clone()))
    assert (restored.inputs, restored.outputs) == (model.inputs, model.outputs)
    assert relative_error(restored.run(FEEDS), model.run(FEEDS)) == 0


def test_a_buffer_is_pickled_as_it_was_at_loading():
    data = bytearray(DIGITS.read_bytes())
    model = planish.load(data)
    data.clear()
    assert relative_error(again(model).run(FEEDS), model.run(FEEDS)) == 0


def test_the_form_is_small_and_stable():
    digest = hashlib.sha256(DIGITS.read_bytes()).hexdigest()
    stored = (
        f"ccopyreg\n__newobj__\n(cplanish\nModel\ntR(Vsource\nV{DIGITS}\nVoptions\n((Voutput\n".encode()
        + b"C\x05imagetl"
        + f"Vsha256\n((Vdigits.onnx\nV{digest}\ntldb.".encode()
    )
    assert list(pickle.loads(stored).run(FEEDS)) == ["image"]
    model = planish.load(DIGITS)
    assert model.__getstate__().keys() == {"source", "options", "sha256"}
    assert model.inputs  # what it has cached stays out
    written = pickle.dumps(model, protocol=3)
    assert [name for op, name, _ in pickletools.genops(written) if op.name == "GLOBAL"] == ["planish Model"]
    assert len(written) < 400 + len(str(DIGITS))


def test_a_relative_path_survives_a_change_of_folder(split, monkeypatch):
    monkeypatch.chdir(split.parent)
    model = planish.load(split.name)
    monkeypatch.chdir(ROOT)
    assert relative_error(again(model).run(FEEDS), model.run(FEEDS)) == 0


@pytest.mark.parametrize("name", ["m.onnx", "m.data"])
def test_a_file_that_changes_after_pickling_is_an_error(split, name):
    pickled, path = pickle.dumps(planish.load(split)), split.with_name(name)
    original = path.read_bytes()
    change(path)
    with pytest.raises(planish.FileError, match=f"{name}: it has changed since the model was pickled"):
        pickle.loads(pickled)
    path.unlink()
    with pytest.raises(planish.FileError, match="there is no such file"):
        pickle.loads(pickled)
    path.write_bytes(original)  # as on another machine: only the content counts
    assert pickle.loads(pickled).run(FEEDS)["probabilities"].shape == (2, 10)


@pytest.mark.parametrize("age", [0, 0.05])
@pytest.mark.parametrize("name", ["m.onnx", "m.data"])
def test_a_file_that_changes_between_loading_and_pickling_is_an_error(split, name, age):
    time.sleep(age)
    model = planish.load(split)
    change(split.with_name(name))
    with pytest.raises(planish.FileError, match=f"{name}: .*it has changed since the model was"):
        again(model)


def test_a_model_from_a_pipe_says_that_it_cannot_be_pickled():
    reading, writing = os.pipe()
    os.write(writing, bytes(accumulator()))
    os.close(writing)
    model = planish.load(f"/dev/fd/{reading}")
    with pytest.raises(planish.FileError, match="a pickle needs this file, but it is a pipe"):
        pickle.dumps(model)
    os.close(reading)


def test_a_copy_needs_no_file(split):
    model = planish.load(split)
    shutil.rmtree(split.parent)
    for twin in (copy.copy(model), copy.deepcopy(model)):
        assert relative_error(twin.run(FEEDS), model.run(FEEDS)) == 0


def test_a_stateful_model_arrives_in_its_first_state():
    model = planish.load(bytes(accumulator()))
    first = model.run(ONES)
    assert relative_error(again(model).run(ONES), first) == 0


@pytest.mark.parametrize(
    ("folder", "suffixes"),
    [
        ("paddle/ppocr-v2-cls", {".pdmodel", ".pdiparams"}),
        ("mxnet/mtcnn-pnet", {".json", ".params"}),
        ("tf/basic-pitch", {".pb", ".index", ".data-00000-of-00001"}),
    ],
)
def test_a_frameworks_weights_are_hashed_too(corpus, folder, suffixes):
    model = planish.load(corpus / folder)
    assert {os.path.splitext(name)[1] for name, _ in model.__getstate__()["sha256"]} == suffixes
    assert again(model).outputs == model.outputs


def test_relative_weights_survive_a_change_of_folder(corpus, monkeypatch):
    monkeypatch.chdir(corpus / "paddle/ppocr-v2-cls")
    with open("inference.pdmodel", "rb") as graph:
        model = planish.load(graph.read(), weights="inference.pdiparams")
    monkeypatch.chdir(ROOT)
    assert again(model).outputs == model.outputs
