"""planish.load and Model.run."""

import array as stdlib_array
import gc
import os
import sys
import threading
import tracemalloc
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support import (
    DIGITS,
    identity_model,
    make_model,
    one_node_model,
    relative_error,
    run_onnxruntime,
    run_planish,
    value_info,
)

import planish

IMAGES = np.random.default_rng(0).random((6, 1, 8, 8), np.float32)


@pytest.fixture(scope="module")
def digits():
    return planish.load(DIGITS, threads=2)


@pytest.fixture(scope="module")
def expected():
    return run_onnxruntime(DIGITS, {"image": IMAGES})["probabilities"]


def error_on(model, expected, count=None):
    return relative_error(model.run({"image": IMAGES[:count]})["probabilities"], expected[:count])


@pytest.mark.parametrize("form", [str, bytes, bytearray, memoryview])
def test_a_model_loads_from_a_path_or_from_memory(form, expected):
    source = form(DIGITS if form is str else DIGITS.read_bytes())
    assert error_on(planish.load(source), expected) < 1e-5


def test_one_load_serves_every_batch_size(digits, expected):
    for count in (1, 6, 0, 2, 6):
        assert error_on(digits, expected, count) < 1e-5


def test_ports(digits):
    assert digits.inputs == [planish.Port("image", np.dtype(np.float32), ("batch", 1, 8, 8))]
    assert digits.outputs == [planish.Port("probabilities", np.dtype(np.float32), ("batch", 10))]
    assert repr(digits) == "<planish.Model from ['image'] to ['probabilities']>"
    assert planish.load(DIGITS, shapes={"image": (4, 1, 8, 8)}).outputs[0].shape == (4, 10)
    assert planish.load(DIGITS, shapes={"image": (None, 1, 8, 8)}).inputs[0].shape == (None, 1, 8, 8)


def test_outputs_show_names_and_no_broadcasts():
    inputs = [value_info(name, IMAGES, ["batch", length]) for name, length in zip("abc", "MMK", strict=True)]
    nodes = [helper.make_node("Add", ["a", other], [f"a+{other}"]) for other in "bc"]
    model = make_model(nodes, inputs, ["a+b", "a+c"])
    assert [port.shape for port in planish.load(model.SerializeToString()).outputs] == [("batch", "M"), ("batch", None)]
    model.graph.output[1].CopyFrom(value_info("a+c", IMAGES, ["batch", "longest"]))
    assert planish.load(model.SerializeToString()).outputs[1].shape == ("batch", "longest")


def test_outputs_come_in_the_order_asked_for():
    names = ["probabilities", "/2/Relu_output_0", "image"]
    assert list(planish.load(DIGITS, outputs=names).run({"image": IMAGES})) == names


def test_an_input_with_a_default_may_be_left_out():
    one = np.ones(1, np.float32)
    source = make_model([helper.make_node("Add", "xk", "y")], {"x": one, "k": one}, "y", {"k": one * 10})
    helper.set_model_props(source, {"größe": "1"})
    model = planish.load(source.SerializeToString())
    assert ([port.name for port in model.inputs], [port.name for port in model.overridable_inputs]) == (["x"], ["k"])
    assert [model.run(feeds)["y"][0] for feeds in ({"x": one}, {"x": one, "k": one}, {"x": one})] == [11, 2, 11]
    assert model.metadata == {"größe": "1"}


def misaligned(array):
    view = np.frombuffer(bytearray(array.nbytes + 1), array.dtype, offset=1).reshape(array.shape)
    view[...] = array
    return view


class Subclass(np.ndarray):
    pass


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
    "misaligned": misaligned,
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "subclass": lambda array: array.view(Subclass),
    "buffer": memoryview,
    "strided buffer": lambda array: memoryview(np.asfortranarray(array)),
    "dlpack": OnlyDLPack,
    "strided dlpack": lambda array: OnlyDLPack(np.asfortranarray(array)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_array_may_have_any_layout(digits, layout):
    given = LAYOUTS[layout](IMAGES.copy())
    assert relative_error(digits.run({"image": given}), digits.run({"image": IMAGES})) == 0
    np.testing.assert_array_equal(np.from_dlpack(given) if "dlpack" in layout else given, IMAGES)


def test_buffers_from_the_standard_library():
    feeds = {"bytes": b"a\0", "bytearray": bytearray(b"a\0"), "array": stdlib_array.array("B", [97, 0])}
    results = run_planish(identity_model(dict.fromkeys(feeds, np.zeros(2, np.uint8))), feeds)
    assert [result.tolist() for result in results.values()] == [[97, 0]] * 3


@pytest.mark.parametrize("wrap", [memoryview, OnlyDLPack])
def test_a_foreign_array_is_read_in_place(wrap):
    source, feeds = one_node_model("Neg", [np.ones(1 << 16, np.float32)])
    model = planish.load(source.SerializeToString())
    tracemalloc.start()
    model.run({"x0": wrap(feeds["x0"])})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < feeds["x0"].nbytes / 4


def test_every_element_type_comes_back_as_it_went_in():
    numpys = [*"?bBhHiIlLqQefdFD"]
    narrow = [ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.float4_e2m1fn, ml_dtypes.int4, ml_dtypes.int2]
    values = np.array([[1, 0, -1], [-2, 1, 0]])
    feeds = {f"x{i}": values.astype(dtype).T for i, dtype in enumerate(numpys + narrow)}
    feeds |= {"scalar": np.float32(2), "empty": np.zeros((0, 2)), "broadcast": np.broadcast_to(np.int8(3), (2, 2))}
    results = run_planish(identity_model(feeds), feeds)
    for result, given in zip(results.values(), feeds.values(), strict=True):
        np.testing.assert_array_equal(result, given, strict=True)


@pytest.mark.parametrize("dtype", [object, str, np.dtypes.StringDType()])
def test_text_stays_text(dtype):
    words = ["", "größe", "a\0b"]
    model = identity_model({"größe": np.array(words)})
    assert run_planish(model, {"größe": np.array(words, dtype)})["größe_out"].tolist() == words


def test_sequences_are_lists_and_absent_optionals_are_none():
    items = helper.make_sequence_type_proto(helper.make_tensor_type_proto(TensorProto.INT64, [None]))
    source = make_model(
        [helper.make_node("Identity", "x", "y")],
        [helper.make_value_info("x", helper.make_optional_type_proto(items))],
        "y",
    )
    model = planish.load(source.SerializeToString())
    assert [item.tolist() for item in model.run({"x": [np.arange(2), np.arange(6)[::2]]})["y"]] == [[0, 1], [0, 2, 4]]
    assert [model.run(feeds)["y"] for feeds in ({"x": []}, {"x": None}, {})] == [[], None, None]
    with pytest.raises(planish.ArgumentError, match=r"but is a sequence that holds float64\[1\]"):
        model.run({"x": [np.ones(1)]})


@pytest.mark.parametrize("mapping", [OrderedDict, MappingProxyType])
def test_inputs_may_be_any_mapping(digits, mapping):
    assert digits.run(mapping({"image": IMAGES}))["probabilities"].shape == (6, 10)


EXPECTED = "input 'image' must be float32[batch,1,8,8]"


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"imago": IMAGES}, "the model has no input 'imago'; it has 'image'"),
        ({"image": IMAGES, "extra": IMAGES}, "the model has no input 'extra'; it has 'image'"),
        ({0: IMAGES}, "0 is not a name"),
        ({"image\0": IMAGES}, r"'image\x00' is not a name"),
        ({}, "input 'image' is missing; it must be float32[batch,1,8,8]"),
        ({"image": None}, "input 'image' is missing; it must be float32[batch,1,8,8]"),
        ({"image": IMAGES.astype(float)}, f"{EXPECTED}, but is float64[6,1,8,8]"),
        ({"image": IMAGES[0]}, f"{EXPECTED}, but is float32[1,8,8]"),
        ({"image": IMAGES[..., :7]}, f"{EXPECTED}, but is float32[6,1,8,7]"),
        ({"image": "photo.png"}, f"{EXPECTED}, but is string[]"),
        ({"image": {}}, f"{EXPECTED}: it holds an object of type dict"),
        ({"image": np.zeros(1, "M8[s]")}, f"{EXPECTED}: no model takes datetime64[s]"),
        ({"image": OnlyDLPack(np.zeros(1, ">f4"))}, f"{EXPECTED}: DLPack only supports"),
        ({"image": [[1], [1, 2]]}, f"{EXPECTED}: "),
        ({"image": np.zeros((1,) * 32, np.float32)}, "input 'image' has rank 32; the limit is"),
        (IMAGES, "inputs must be a dict from names to arrays, not ndarray"),
    ],
)
def test_a_wrong_input_is_told_what_was_expected(digits, expected, feeds, message):
    with pytest.raises(planish.ArgumentError) as raised:
        digits.run(feeds)
    assert str(raised.value).startswith(message)
    assert error_on(digits, expected) < 1e-5


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ("missing.onnx", {}, planish.FileError, "missing.onnx: there is no such file"),
        (b"", {}, planish.ModelError, "a model was expected, but this is empty"),
        (None, {}, planish.ArgumentError, "must be a path or bytes, not NoneType"),
        (DIGITS, {"threads": 0}, planish.ArgumentError, "threads must be a number from 1"),
        (DIGITS, {"backend": "gpu"}, planish.ArgumentError, "backend must be 'cpu'"),
        (DIGITS, {"skip": "nothing"}, planish.ArgumentError, "there is no rule 'nothing'"),
        (DIGITS, {"shapes": {"x": [1]}}, planish.ArgumentError, "there is no input 'x'"),
        (DIGITS, {"outputs": ["x"]}, planish.ArgumentError, "there is no tensor 'x'"),
    ],
)
def test_a_failed_load_raises_the_right_error(source, options, error, message):
    with pytest.raises(error, match=message):
        planish.load(source, **options)


def test_a_model_survives_a_failed_run():
    source, _ = one_node_model("ConstantOfShape", [np.array([1, 1])])
    model = planish.load(source.SerializeToString())
    with pytest.raises(planish.OutOfMemoryError, match="node 'node'"):
        model.run({"x0": np.array([2**25, 2**25])})
    with pytest.raises(planish.ModelError, match="node 'node'"):
        model.run({"x0": np.array([-1, 2])})
    assert model.run({"x0": np.array([1, 2])})["y0"].tolist() == [[0, 0]]


def test_results_are_the_callers_own():
    x = np.zeros(3, np.float32)
    nodes = [helper.make_node("Identity", "x", "a"), helper.make_node("Identity", "k", "b")]
    model = planish.load(make_model(nodes, {"x": x}, "ab", {"k": x}).SerializeToString())
    first = model.run({"x": x})
    for result in first.values():
        result += 1
    second = model.run({"x": x})
    del model
    gc.collect()
    assert [array.sum() for array in (x, *first.values(), *second.values())] == [0, 3, 3, 0, 0]


def test_a_run_copies_no_plain_array_and_keeps_nothing():
    source, feeds = one_node_model("Neg", [np.ones(1 << 16, np.float32)])
    model = planish.load(source.SerializeToString())
    x = feeds["x0"]
    references = sys.getrefcount(x)
    tracemalloc.start()
    for _ in range(200):
        model.run(feeds)
    _, peak = tracemalloc.get_traced_memory()  # it sees Python's and NumPy's memory, but not Planish's own
    tracemalloc.stop()
    assert peak < 4096
    assert sys.getrefcount(x) == references


def test_a_clone_outlives_its_model(expected):
    clone = planish.load(DIGITS).clone()
    clone.reset()
    assert error_on(clone, expected) < 1e-5


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_the_files_may_be_overwritten_after_loading(tmp_path, expected, backend, is_external):
    onnx.save(onnx.load(DIGITS), tmp_path / "m.onnx", save_as_external_data=is_external, size_threshold=0)
    model = planish.load(tmp_path / "m.onnx", backend=backend)
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) not in maps.read()
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    assert error_on(model, expected) < 1e-5
    assert model.outputs[0].name == "probabilities"


def test_the_bytes_may_be_overwritten_after_loading(expected):
    data = bytearray(DIGITS.read_bytes())
    model = planish.load(data)
    data[:] = bytes(len(data))
    assert error_on(model, expected) < 1e-5
    assert model.inputs[0].shape[0] == "batch"


def test_many_threads_share_one_model(digits, expected):
    with ThreadPoolExecutor(8) as pool:
        assert max(pool.map(lambda i: error_on(digits, expected, i % 7), range(200))) < 1e-5


def test_other_threads_go_on_during_a_run():
    """The model loops until its input, which it reads in place, is changed by a thread that needs the GIL."""
    flags = [helper.make_tensor_value_info(name, TensorProto.BOOL, []) for name in ("was_on", "is_on")]
    count = helper.make_tensor_value_info("i", TensorProto.INT64, [])
    nodes = [helper.make_node("Less", ["i", "limit"], ["is_on"]), helper.make_node("Identity", ["was_on"], ["seen"])]
    body = helper.make_graph(nodes, "body", [count, flags[0]], [flags[1], helper.make_empty_tensor_value_info("seen")])
    limit = np.array(10**7)
    loop = helper.make_node("Loop", ["", "on"], ["trips"], body=body)
    model = planish.load(make_model([loop], {"limit": limit}, ["trips"], {"on": True}).SerializeToString())

    started, interval = threading.Event(), sys.getswitchinterval()
    stopper = threading.Thread(target=lambda: started.wait() and limit.fill(0))
    stopper.start()
    sys.setswitchinterval(1000)  # so that only the run gives the GIL up
    try:
        started.set()
        trips = len(model.run({"limit": limit})["trips"])
    finally:
        sys.setswitchinterval(interval)
        stopper.join()
    assert trips < 10**7


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_runs_and_frees_the_model(expected):
    model = planish.load(DIGITS, threads=2)
    many = np.tile(IMAGES, (8, 1, 1, 1))  # enough to start the workers
    before = model.run({"image": many})
    if not (child := os.fork()):
        status = 1
        try:
            status = int(relative_error(model.run({"image": many}), before) > 1e-6)
            del model
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert error_on(model, expected) < 1e-5
