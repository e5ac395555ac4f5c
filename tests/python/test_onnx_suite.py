"""ONNX's own back-end suite, with its own tolerances. Each case runs in four variants; select with -k, as in

pytest tests/python/test_onnx_suite.py -k "gather and as_given"
"""

from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_cases import PYTORCH_SETS, is_available, load_cases

import planish.backend

SETS = ("node", "simple", *PYTORCH_SETS)


def required_inputs(model):
    initialized = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in initialized]


def as_given(model, inputs):
    return planish.backend.prepare(model).run(inputs)


def on_reference(model, inputs):
    return planish.backend.prepare(model, backend="reference").run(inputs)


def all_dynamic(model, inputs):
    """Every dimension of every input is a symbol of its own, so shapes are only known at run time."""
    for i, value in enumerate(required_inputs(model)):
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            dim.dim_param = f"d{i}_{axis}"
    return as_given(model, inputs)


def all_folded(model, inputs):
    """Every plain tensor among the inputs is an initializer, so most cases are computed while loading."""
    remaining = []
    for value, array in zip(required_inputs(model), inputs, strict=False):
        if value.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(array, value.name))
            model.graph.input.remove(value)
        else:
            remaining.append(array)
    return as_given(model, remaining)


VARIANTS = (as_given, on_reference, all_dynamic, all_folded)


def read_exclusions():
    lines = Path(__file__).with_name("onnx_suite_exclusions.txt").read_text().splitlines()
    pairs = (line.split(": ", 1) for line in lines if line and not line.startswith("#"))
    return {pattern if "@" in pattern else f"{pattern}@*": reason for pattern, reason in pairs}


EXCLUSIONS = read_exclusions()
CASES = [case for kind in SETS if is_available(kind) for case in load_cases(kind)]


def group_of(case):
    if case.kind != "node":
        return f"{case.kind} cases"
    return "node cases " + ("with plain tensors and the default domain" if case.is_plain else "of other kinds")


def parameters():
    for case in CASES:
        for variant in VARIANTS:
            name = f"{case.name}@{variant.__name__}"
            reasons = [reason for pattern, reason in EXCLUSIONS.items() if fnmatchcase(name, pattern)]
            marks = [pytest.mark.xfail(reason=reason, strict=not reason.startswith("by chance")) for reason in reasons]
            yield pytest.param(case, variant, id=f"{case.kind}-{case.name}-{variant.__name__}", marks=marks)


def assert_matches(actual, expected, rtol, atol):
    """The comparison of ONNX's runner."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        assert len(actual) == len(expected)
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_matches(actual_item, expected_item, rtol, atol)
    elif expected.dtype == object:
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.name == "bfloat16":
            actual, expected, rtol = actual.astype(np.float32), expected.astype(np.float32), max(rtol, 2**-6)
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)


@pytest.mark.parametrize(("case", "variant"), list(parameters()))
def test_case(case, variant, record_property):
    if variant in (as_given, on_reference):
        record_property("group", f"ONNX {group_of(case)}, {variant.__name__}")
    assert case.data_sets
    for inputs, expected in case.data_sets:
        actual = variant(onnx.load_from_string(case.model), inputs)
        assert_matches(list(actual), expected, case.rtol, case.atol)


@pytest.mark.parametrize("kind", SETS)
def test_few_cases_are_excluded(kind):
    if not is_available(kind):
        pytest.skip(f"the {kind} cases are not in the cache; `make test` puts them there")
    names = [case.name for case in CASES if case.kind == kind and case.is_plain]
    excluded = [name for name in names if any(fnmatchcase(f"{name}@as_given", pattern) for pattern in EXCLUSIONS)]
    assert len(excluded) <= 0.03 * len(names)
