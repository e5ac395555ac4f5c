"""Files that are not whole models, and data beside the model."""

import os
import pickle
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper
from support import ROOT, make_model

import planish

WEIGHTS = np.arange(12, dtype=np.float32).reshape(3, 4)
FEEDS = {"x": np.ones((3, 4), np.float32)}
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 123456\n"


def adding_model():
    return make_model([helper.make_node("Add", ["x", "w"], ["y"])], FEEDS, ["y"], {"w": WEIGHTS})


def assert_adds(source):
    np.testing.assert_array_equal(planish.load(source).run(FEEDS)["y"], WEIGHTS + 1)


def refusal(path, error=planish.Error):
    with pytest.raises(error) as caught:
        planish.load(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ")
    assert "\n" not in message
    return message


def test_a_missing_file(tmp_path):
    assert "no such file" in refusal(tmp_path / "absent.onnx", planish.FileError).lower()


def test_a_folder(tmp_path):
    assert "folder" in refusal(tmp_path, planish.FileError).removeprefix(str(tmp_path))


@pytest.mark.parametrize(
    ("contents", "what"),
    [
        (b"", "empty"),
        (LFS_POINTER, "git lfs pull"),
        (b"\n<!DOCTYPE html><html></html>", "HTML"),
        (pickle.dumps({"weight": [1.0]}, protocol=2), "pickle"),
        (pickle.dumps({"weight": [1.0]}, protocol=4), "pickle"),
        (pickle.dumps({"weight": [1.0]}, protocol=5), "pickle"),
        (b"\x08\0\0\0\0\0\0\0{}      ", "safetensors"),
        (b"GGUF\3\0\0\0", "GGUF"),
        (b"These are notes, not a model.\n", "not a model"),
        (b'{"architectures": ["BertModel"]}', "not a model"),
        (bytes(100), "not a model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file(tmp_path, contents, what):
    (tmp_path / "m.onnx").write_bytes(contents)
    message = refusal(tmp_path / "m.onnx", planish.ModelError).removeprefix(str(tmp_path))
    assert what in message
    assert "was expected" in message


def test_an_archive_and_an_array(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.pt", "w") as archive:
        archive.writestr("data.pkl", "")
    assert "zip archive" in refusal(tmp_path / "m.pt")
    assert "NumPy array" in refusal(ROOT / "examples/digit.npy")


def test_a_tensor_is_no_model():
    with pytest.raises(planish.ModelError, match="not an ONNX model"):
        planish.load(onnx.numpy_helper.from_array(WEIGHTS, "w").SerializeToString())


def test_a_file_cut_at_any_point_says_so():
    whole = adding_model().SerializeToString()
    for size in range(1, len(whole)):
        with pytest.raises(planish.ModelError, match="cut short"):
            planish.load(whole[:size])


def test_a_cut_file_says_how_long_it_should_be(tmp_path):
    whole = (ROOT / "examples/digits.onnx").read_bytes()
    (tmp_path / "m.onnx").write_bytes(whole[:1000])
    message = refusal(tmp_path / "m.onnx", planish.ModelError)
    assert "it has 1000 bytes" in message
    assert len(whole) - 100 < int(message.split("at least ")[1].split()[0]) <= len(whole)


def test_a_damaged_byte_gives_a_model_or_an_error():
    whole = adding_model().SerializeToString()
    refused = 0
    for at in range(len(whole)):
        for flip in (0x01, 0x08, 0x80):
            try:
                planish.load(whole[:at] + bytes([whole[at] ^ flip]) + whole[at + 1 :], threads=1).run(FEEDS)
            except planish.Error:
                refused += 1
    assert 0 < refused < 3 * len(whole)


def test_a_model_from_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, adding_model().SerializeToString())
    os.close(writing)
    assert_adds(f"/dev/fd/{reading}")
    os.close(reading)


def save_external(folder, location="w.bin", **entries):
    """Writes only the model, whose weights are said to lie at the location."""
    model = adding_model()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_as_onnx_writes_it(tmp_path, one_file):
    constant = helper.make_node("Constant", [], ["c"], value=onnx.numpy_helper.from_array(WEIGHTS * 2, "c"))
    nodes = [constant, helper.make_node("Sum", ["x", "c", "w"], ["y"])]
    model = make_model(nodes, FEEDS, ["y"], {"w": -WEIGHTS})
    options = {"all_tensors_to_one_file": one_file, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, **options)
    assert len(list(tmp_path.iterdir())) == (2 if one_file else 3)
    assert_adds(tmp_path / "m.onnx")


def test_external_data_unaligned_in_a_subfolder_by_a_relative_path(tmp_path, monkeypatch):
    save_external(tmp_path, "data/w.bin", offset=3, length=WEIGHTS.nbytes)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(b"abc" + WEIGHTS.tobytes() + b"rest")
    monkeypatch.chdir(tmp_path)
    assert_adds("m.onnx")


def test_a_loaded_model_does_not_need_its_files(tmp_path):
    path = save_external(tmp_path)
    WEIGHTS.tofile(tmp_path / "w.bin")
    model = planish.load(path)
    path.write_bytes(b"")
    (tmp_path / "w.bin").write_bytes(b"")
    np.testing.assert_array_equal(model.run(FEEDS)["y"], WEIGHTS + 1)


def test_links_into_the_folder_where_the_model_really_lies(tmp_path):
    """As in Hugging Face's cache."""
    save_external(tmp_path / "blobs")
    WEIGHTS.tofile(tmp_path / "blobs/0123")
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to("../blobs/m.onnx")
    (tmp_path / "snapshot/w.bin").symlink_to("../blobs/0123")
    assert_adds(tmp_path / "snapshot/m.onnx")


def test_missing_external_data(tmp_path):
    message = refusal(save_external(tmp_path), planish.FileError)
    assert "initializer 'w'" in message
    assert f"expected beside the model, at {tmp_path.resolve()}/w.bin" in message


@pytest.mark.parametrize(
    ("contents", "entries", "what"),
    [
        (b"", {}, "it has 0 bytes, but at least 48 were expected"),
        (bytes(47), {}, "it has 47 bytes, but at least 48 were expected"),
        (bytes(48), {"offset": 8}, "it has 48 bytes, but at least 56 were expected"),
        (bytes(48), {"offset": 2**63 - 1}, "cut short"),
        (bytes(48), {"offset": -1}, "a number of bytes was expected"),
        (bytes(48), {"offset": 2**64}, "a number of bytes was expected"),
        (bytes(48), {"length": 40}, "given as 40 bytes, but the tensor needs 48"),
        (LFS_POINTER, {}, "git lfs pull"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_external_data(tmp_path, contents, entries, what):
    (tmp_path / "w.bin").write_bytes(contents)
    assert what in refusal(save_external(tmp_path, **entries))


@pytest.mark.parametrize("location", ["../w.bin", "inner/../../w.bin", "{outside}/w.bin", "link.bin", "up/w.bin"])
def test_external_data_stays_in_the_folder(tmp_path, location):
    WEIGHTS.tofile(tmp_path / "w.bin")
    path = save_external(tmp_path / "model", location.format(outside=tmp_path))
    (path.parent / "inner").mkdir()
    (path.parent / "link.bin").symlink_to("../w.bin")
    (path.parent / "up").symlink_to("..")
    assert "the model's folder" in refusal(path, planish.ModelError)


def test_a_folder_whose_name_starts_like_the_models_is_outside(tmp_path):
    path = save_external(tmp_path / "model")
    (tmp_path / "model2").mkdir()
    WEIGHTS.tofile(tmp_path / "model2/w.bin")
    (path.parent / "w.bin").symlink_to("../model2/w.bin")
    assert "the model's folder" in refusal(path, planish.ModelError)


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_external_data_must_be_a_regular_file(tmp_path, make):
    make(tmp_path / "w.bin")
    assert "not a regular file" in refusal(save_external(tmp_path), planish.FileError)


def test_external_data_of_a_model_in_memory(tmp_path):
    with pytest.raises(planish.ArgumentError, match="open it by its path"):
        planish.load(save_external(tmp_path).read_bytes())
