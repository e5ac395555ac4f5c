"""planish.onnxruntime: each use is made of it and of ONNX Runtime, and must see the same."""

import inspect
import pickle
import queue
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from support import DIGITS, counting_model, identity_model, make_model, relative_error, value_info

import planish
import planish.onnxruntime as ours
from bench.nodes import count_nodes

CPU = ["CPUExecutionProvider"]
X = np.arange(6, dtype=np.float32).reshape(2, 3)


def two_outputs():
    nodes = [helper.make_node("Neg", "x", "a"), helper.make_node("Add", "xk", "b")]
    model = make_model(nodes, [value_info("x", X, ["batch", 3]), value_info("k", X[0])], [], {"k": X[1]})
    model.graph.output.extend(value_info(name, X, ["batch", 3]) for name in "ab")
    return model


def open_session(ort, model=None, options=None):
    return ort.InferenceSession((model or two_outputs()).SerializeToString(), options, providers=CPU)


def same_in_both(use):
    """Makes a test of a function that takes either module, and gives what it saw."""

    def test():
        np.testing.assert_equal(use(ours), use(onnxruntime))

    return test


def fields(item):
    return {name: value for name, value in inspect.getmembers(item) if name[0] != "_" and not callable(value)}


def ports(session):
    lists = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    return [[str(port) for port in each] for each in lists]


def typed(arrays):
    return [(array.dtype.name, array.shape, array.tolist()) for array in arrays]


@same_in_both
def test_defaults_of_options(ort):
    return [
        {name: getattr(value, "name", value) for name, value in fields(options).items()}
        for options in (ort.SessionOptions(), ort.RunOptions())
    ]


@same_in_both
def test_enumerations(ort):
    kinds = ort.GraphOptimizationLevel, ort.ExecutionMode, ort.ExecutionOrder
    return [{name: int(member) for name, member in kind.__members__.items()} for kind in kinds]


@same_in_both
def test_options_hold_entries_and_refuse_a_misspelt_field(ort):
    options, run = ort.SessionOptions(), ort.RunOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    run.add_run_config_entry("key", "value")
    with pytest.raises(RuntimeError):
        options.get_session_config_entry("key")
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    kept = open_session(ort, options=options).get_session_options()
    return kept.get_session_config_entry("session.intra_op.allow_spinning"), run.get_run_config_entry("key")


@same_in_both
def test_a_model_from_a_file(ort):
    session = ort.InferenceSession(DIGITS, providers=[(CPU[0], {"arena_extend_strategy": "kSameAsRequested"})])
    (scores,) = session.run(None, {"image": np.load(DIGITS.with_name("digit.npy"))})
    providers = session.get_providers(), session.get_provider_options(), ort.get_device()
    return ports(session), fields(session.get_modelmeta()), providers, session._model_path, scores.argmax()


@same_in_both
def test_metadata(ort):
    model = two_outputs()
    model.producer_name, model.producer_version, model.domain, model.model_version = "a b", "1", "org.example", 0
    model.doc_string, model.graph.doc_string = "Größe", "of the graph"
    helper.set_model_props(model, {"labels": "cat\ndog", "empty": ""})
    session = open_session(ort, model)
    return fields(session.get_modelmeta()), ports(session)


@same_in_both
def test_types_and_shapes_of_ports(ort):
    model = identity_model({code: np.zeros((), code) for code in "?bBhHiIlLefdO"})
    narrow = [TensorProto.BFLOAT16, TensorProto.FLOAT8E4M3FN, TensorProto.FLOAT8E5M2FNUZ, TensorProto.INT4]
    vector = helper.make_tensor_type_proto(TensorProto.INT64, [3])
    kinds = [
        *(helper.make_tensor_type_proto(kind, [2]) for kind in narrow),
        *(helper.make_tensor_type_proto(TensorProto.FLOAT, shape) for shape in (None, [None, "n", 0])),
        helper.make_sequence_type_proto(vector),
        helper.make_optional_type_proto(vector),
        helper.make_optional_type_proto(helper.make_sequence_type_proto(vector)),
    ]
    model.graph.input.extend(helper.make_value_info(f"x{i}", kind) for i, kind in enumerate(kinds))
    return ports(open_session(ort, model))


@same_in_both
def test_outputs_come_as_named(ort):
    session = open_session(ort)
    runs = [session.run(names, {"x": X}) for names in (None, [], ["b"], ("b", "a", "b"))]
    runs.append(session.run(output_names=None, input_feed={"x": X, "k": X[0]}, run_options=ort.RunOptions()))
    return [(type(outputs), typed(outputs)) for outputs in runs]


@same_in_both
def test_lists_take_the_inputs_type(ort):
    session = open_session(ort)
    words = open_session(ort, identity_model({"x": np.array(["a", "b"])})).run(None, {"x": ["größe", ""]})
    return [typed(session.run(None, {"x": rows})) for rows in ([[1, 2, 3]], list(X.astype(float)))], typed(words)


@same_in_both
def test_a_sequence_stays_a_list(ort):
    items = helper.make_tensor_sequence_value_info("x", TensorProto.FLOAT, None)
    session = open_session(ort, make_model([helper.make_node("Identity", "x", "y")], [items], "y"))
    return typed(session.run(None, {"x": [X, X[0]]})[0])


@same_in_both
def test_a_free_dimension_can_be_fixed(ort):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = open_session(ort, options=options)
    return ports(session), typed(session.run(None, {"x": X}))


@same_in_both
def test_values(ort):
    value = ort.OrtValue.ortvalue_from_numpy(array := X.copy())
    value.update_inplace(X + 1)
    results = open_session(ort).run_with_ort_values(["b"], {"x": value})
    empty = ort.OrtValue.ortvalue_from_shape_and_type([2], TensorProto.INT64)
    questions = "shape data_type element_type device_name is_tensor is_tensor_sequence has_value tensor_size_in_bytes"
    answers = [getattr(each, name)() for each in (value, *results, empty) for name in questions.split()]
    arrays = [array, results[0].numpy(), *open_session(ort).run(None, {"x": ort.OrtValue.from_dlpack(array)})]
    return answers, typed(arrays), value.data_ptr() == array.ctypes.data


@same_in_both
def test_binding(ort):
    session, x, b, seen = open_session(ort), X.copy(), np.zeros_like(X), []
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("b", "cpu", 0, np.float32, b.shape, b.ctypes.data)
    binding.bind_output("a")
    for _ in range(2):
        session.run_with_iobinding(binding)
        seen += typed([b, *binding.copy_outputs_to_cpu(), binding.get_outputs()[1].numpy()])
        x += 1
    binding.clear_binding_outputs()
    binding.bind_cpu_input("x", X)
    binding.bind_ortvalue_output("a", ort.OrtValue.ortvalue_from_numpy(b))
    session.run_with_iobinding(binding)
    return seen, typed([b])


@same_in_both
def test_running_in_the_background(ort):
    options, calls = ort.SessionOptions(), queue.Queue()
    options.intra_op_num_threads = 2
    session, seen = open_session(ort, options=options), []
    for x in (X, X.T):
        session.run_async(["a"], {"x": x}, lambda *arguments: calls.put(arguments), "mine")
        results, data, error = calls.get()
        seen.append((typed(results), data, bool(error)))
    return seen


@pytest.mark.parametrize("ort", [ours, onnxruntime])
def test_errors_are_caught_by_the_same_names(ort):
    errors, session = ort.capi.onnxruntime_pybind11_state, open_session(ort)
    for names, feeds in [(["c"], {"x": X}), (None, {"x": X, "y": X}), (None, {"x": X.astype(float)})]:
        with pytest.raises(errors.InvalidArgument):
            session.run(names, feeds)
    with pytest.raises(ValueError, match="missing"):
        session.run(None, {})
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession("missing.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"no model")


@pytest.mark.parametrize("ort", [ours, onnxruntime])
def test_terminate_stops_a_run_in_progress_and_later_ones(ort):
    session, options = open_session(ort, counting_model()), ort.RunOptions()
    threading.Timer(0.02, setattr, (options, "terminate", True)).start()
    for trips in (2**62, 1):
        with pytest.raises(ort.capi.onnxruntime_pybind11_state.Fail, match="terminate"):
            session.run(None, {"trips": np.array(trips)}, options)
    options.terminate = False
    assert session.run(None, {"trips": np.array(2)}, options) == [2]


@pytest.mark.parametrize("ort", [ours, onnxruntime])
def test_a_lacking_provider_is_said(ort):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(DIGITS, providers=[("CUDAExecutionProvider", {"device_id": 0}), *CPU])
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider"):
        session.set_providers(["CoreMLExecutionProvider"])
    assert session.get_providers() == CPU
    assert "CUDAExecutionProvider" not in ort.get_available_providers()


def test_what_planish_cannot_do_is_said():
    options = ours.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    for attempt in (
        lambda: ours.InferenceSession(DIGITS, options, ["CUDAExecutionProvider"]),
        lambda: ours.OrtValue.ortvalue_from_numpy(X, "cuda"),
        lambda: open_session(ours).io_binding().bind_output("a", "cuda"),
        lambda: options.register_custom_ops_library("custom.so"),
        lambda: options.add_external_initializers(["k"], [X]),
    ):
        with pytest.raises(planish.UnsupportedError):
            attempt()
    options.enable_profiling = True
    with pytest.warns(UserWarning, match="no profile"):
        ours.InferenceSession(DIGITS, options)


def test_wrong_lists_and_buffers_are_refused():
    session = open_session(ours)
    with pytest.raises(planish.ArgumentError, match="input 'x' must hold float32"):
        session.run(None, {"x": [[1, 2, 3], [4]]})
    binding = session.io_binding()
    binding.bind_cpu_input("x", X[:1])
    binding.bind_ortvalue_output("a", ours.OrtValue.ortvalue_from_numpy(X.copy()))
    with pytest.raises(planish.ArgumentError, match=r"'a' is float32\[1, 3\], but its buffer is float32\[2, 3\]"):
        session.run_with_iobinding(binding)


def test_the_optimised_model_is_written(tmp_path):
    model = make_model([helper.make_node("Identity", "x", "t"), helper.make_node("Neg", "t", "y")], {"x": X}, "y")
    options = ours.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "m.onnx")
    open_session(ours, model, options)
    assert count_nodes(onnx.load(tmp_path / "m.onnx").graph) == 1


def test_a_session_pickles():
    session = open_session(ours)
    expected = session.run(None, {"x": X.tolist()})
    assert relative_error(pickle.loads(pickle.dumps(session)).run(None, {"x": X}), expected) == 0


def test_it_stands_in_for_onnxruntime():
    script = """
import sys, planish.onnxruntime
sys.modules["onnxruntime"] = planish.onnxruntime
from onnxruntime import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
assert NoSuchFile is planish.FileError and InferenceSession is planish.onnxruntime.InferenceSession
"""
    subprocess.run([sys.executable, "-c", script], check=True)
