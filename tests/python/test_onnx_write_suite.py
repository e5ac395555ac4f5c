"""ONNX's back-end suite, after conversion. ONNX Runtime judges the cases that it passes as they are given."""

import onnx
import pytest
from onnx import numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel
from support import run_onnxruntime
from test_onnx_suite import CASES, as_given, assert_matches, required_inputs
from written import newest_opset_that_runs, operators_in, opset_of, rewritten

import planish


def on_onnxruntime(model, inputs):
    names = (value.name for value in required_inputs(model))
    return run_onnxruntime(model, dict(zip(names, inputs, strict=False))).values()


def check(case, run, model, input_count=None):
    inputs, expected = case.data_sets[0]
    assert_matches(list(run(model, inputs[:input_count])), expected, case.rtol, case.atol)


def passes(case, run, model, input_count=None):
    try:
        check(case, run, model, input_count)
    except Exception:
        return False
    return True


def store_later_inputs(case, model):
    """Makes constants of all inputs but the first, as axes and the like are in real models."""
    pairs = list(zip(required_inputs(model), case.data_sets[0][0], strict=False))
    if not all(value.type.HasField("tensor_type") for value, _ in pairs):
        return None
    for value, array in pairs[1:]:
        model.graph.initializer.append(numpy_helper.from_array(array, value.name))
        model.graph.input.remove(value)
    model.ir_version = max(model.ir_version, 4)
    return 1


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.kind}-{case.name}")
def test_at_its_own_opset(case):
    source = onnx.load_from_string(case.model)
    result = rewritten(source)
    for role in ("input", "output"):
        names = [value.name for value in getattr(source.graph, role)]
        assert [value.name for value in getattr(result.graph, role)] in (
            names,
            [v.name for v in required_inputs(source)],
        )
    if any(not opset.domain and opset.version >= 7 for opset in source.opset_import):
        assert opset_of(result) == opset_of(source)
    if not source.functions and "FlexAttention" not in operators_in(source):  # both are inlined
        assert len(operators_in(result)) <= len(operators_in(source)) or opset_of(result) == 7
    try:
        check(case, on_onnxruntime, result)
    except Exception:
        if passes(case, on_onnxruntime, source):
            raise
        assert passes(case, as_given, result) or not passes(case, as_given, source)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opset", "stores", "share"),
    [(11, True, 0.75), (11, False, 0.7), (13, True, 0.8), (17, True, 0.82), (newest_opset_that_runs(), False, 0.96)],
)
def test_at_another_opset(opset, stores, share, subtests):
    """Where ONNX Runtime has no kernel at that opset, or fails the source too, Planish runs the result."""
    converted = 0
    for case in CASES:
        with subtests.test(case.name):
            model = onnx.load_from_string(case.model)
            input_count = store_later_inputs(case, model) if stores else None
            try:
                result = rewritten(model, opset=opset)
            except planish.UnsupportedError:
                continue
            converted += 1
            assert opset_of(result) == opset
            try:
                check(case, on_onnxruntime, result, input_count)
            except Exception as error:
                if not isinstance(error, NoKernel) and passes(case, on_onnxruntime, model, input_count):
                    raise
                if passes(case, as_given, model, input_count):
                    check(case, as_given, result, input_count)
    assert converted >= share * len(CASES)
