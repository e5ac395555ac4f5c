"""The files that `planish run` reads inputs from and writes outputs to."""

import io
import pickle
import random

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper
from support import DIGITS, command_error, identity_model, make_model, run_command

NUMPY_TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16", "U"]
IMAGE = np.zeros((1, 1, 8, 8), np.float32)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + bytes(256)


@pytest.fixture
def echo(saved, tmp_path):
    """Passes the files through a model that takes inputs like `feeds`, and gives what it saved."""

    def run(feeds, files):
        inputs = [word for file in files for word in ("-i", file)]
        run_command("run", saved("m.onnx", identity_model(feeds)), *inputs, "-o", tmp_path / "out")
        return {name: np.load(tmp_path / "out" / f"{name}_out.npy") for name in feeds}

    return run


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_npy_files_of_every_type_and_layout(echo, saved, version, byte_order, order):
    values = np.random.default_rng(0).integers(0, 100, (2, 3, 4))
    feeds = {f"x{i}": (values * (1 + 2j if "c" in code else 1)).astype(code) for i, code in enumerate(NUMPY_TYPES)}
    stored = {name: array.astype(array.dtype.newbyteorder(byte_order), order) for name, array in feeds.items()}
    results = echo(feeds, [saved(f"{name}.npy", npy_bytes(array, version)) for name, array in stored.items()])
    for name, array in feeds.items():
        np.testing.assert_array_equal(results[name], array, strict=array.dtype.kind != "U")


def test_scalars_empty_arrays_and_text(echo, saved):
    feeds = {
        "scalar": np.array(1.5),
        "empty": np.zeros((2, 0, 3), np.int64, order="F"),
        "text": np.array(["", "größe", "\u8f93\U0001f600"]),
    }
    results = echo(feeds, [saved(f"{name}.npy", array) for name, array in feeds.items()])
    for name, array in feeds.items():
        assert (results[name].shape, results[name].tolist()) == (array.shape, array.tolist())
    assert echo({"x": np.array(["", ""])}, [saved("x.npy", np.array([b"ab", b"c"]))])["x"].tolist() == ["ab", "c"]


def test_a_pipe_is_read_like_a_file():
    digit = DIGITS.with_name("digit.npy")
    piped = run_command("run", DIGITS, "-i", "/dev/stdin", input=digit.read_bytes(), encoding=None)
    assert piped.stdout.decode() == run_command("run", DIGITS, "-i", digit).stdout


def test_pb_files_go_to_the_inputs_that_they_name(echo, saved):
    feeds = {
        "half": np.array([1.5, -2], ml_dtypes.bfloat16),
        "nibbles": np.array([-8, 7, 1], ml_dtypes.int4),
        "words": np.array(["a", "größe"], object),
    }
    files = [saved(f"{name}.pb", numpy_helper.from_array(array, name)) for name, array in feeds.items()]
    results = echo(feeds, reversed(files))
    assert [result.tolist() for result in results.values()] == [[1.5, -2], [-8, 7, 1], ["a", "größe"]]
    assert (results["half"].dtype, results["nibbles"].dtype) == (np.float32, np.int8)


def test_files_without_names_fill_the_remaining_inputs_in_order(echo, saved):
    feeds = {name: np.array([i]) for i, name in enumerate("abc")}
    b = saved("b.pb", numpy_helper.from_array(feeds["b"], "some_other_name"))
    files = [b, saved("lr=0.1.npy", feeds["c"]), f"a={saved('a=.npy', feeds['a'])}"]
    assert {name: result.tolist() for name, result in echo(feeds, files).items()} == {"a": [0], "b": [1], "c": [2]}


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("imago", IMAGE, "the model has no input 'imago'; it has 'image'"),
        ("image", IMAGE.astype(float), "input 'image' must be float32[batch,1,8,8], but is float64[1,1,8,8]"),
        ("image", IMAGE[0], "input 'image' must be float32[batch,1,8,8], but is float32[1,8,8]"),
        ("image", IMAGE[..., 1:], "input 'image' must be float32[batch,1,8,8], but is float32[1,1,8,7]"),
    ],
)
def test_a_wrong_input_is_told_what_was_expected(saved, name, array, message):
    assert command_error("run", DIGITS, "-i", f"{name}={saved('x.npy', array)}") == message


def test_too_few_and_too_many_inputs(saved):
    x = saved("x.npy", IMAGE)
    model = saved("m.onnx", make_model([helper.make_node("Add", "ab", "c")], {"a": IMAGE, "b": IMAGE}, "c"))
    assert command_error("run", model, "-i", x) == "input 'b' is missing; it must be float32[1,1,8,8]"
    assert command_error("run", DIGITS, "-i", x, "-i", x) == f"{x}: the model has no input left for it"


BAD_FILES = {
    "objects.npy": (np.array([{"a": 1}]), "Python objects"),
    "records.npy": (np.zeros(2, "f4,i4"), "records"),
    "dates.npy": (np.zeros(2, "M8[s]"), "no model takes elements of type M8"),
    "pickle.npy": (pickle.dumps(IMAGE), "does not start as a .npy file does"),
    "cut.npy": (npy_bytes(IMAGE)[:-1], "cut short"),
    "future.npy": (b"\x93NUMPY\x04\x00", "expected .npy version 1 to 3, not 4"),
    "keyless.npy": (with_header("{'descr': '<f4'}"), "has no 'fortran_order'"),
    "negative.npy": (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}"), "malformed"),
    "false.npy": (with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**50},)}}"), "cut short"),
    "vast.npy": (with_header(f"{{'descr': '<f4', 'fortran_order': True, 'shape': ({2**62}, 4)}}"), "too large"),
    "arrays.npz": (b"PK\3\4", "unzip it"),
    "photo.png": (b"\x89PNG\r\n\x1a\n", "an input must be a .npy or an ONNX .pb file"),
    "cut.pb": (numpy_helper.from_array(IMAGE).SerializeToString()[:-1], "cut short"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(saved, name):
    content, cause = BAD_FILES[name]
    path = saved(name, content)
    message = command_error("run", DIGITS, "-i", path)
    assert message.startswith(f"{path}: ")
    assert cause in message


def test_a_damaged_header_is_an_error_and_no_crash(saved):
    generator, intact = random.Random(0), npy_bytes(np.array([["ab", "c"]] * 2, ">U2", order="F"))
    for _ in range(40):
        damaged = bytearray(intact)
        damaged[generator.randrange(6, intact.index(b"}"))] = generator.choice(b"\0\xff'(),-09:")
        assert command_error("run", DIGITS, "-i", saved("x.npy", bytes(damaged)))
