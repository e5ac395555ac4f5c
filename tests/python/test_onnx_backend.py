"""`planish.backend`, as users of the `onnx.backend` interface call it."""

import unittest

import numpy as np
import onnx.backend.base
import pytest
from onnx import helper
from support import one_node_model

import planish.backend

X = np.array([[1, -2], [-3, 4]], np.float32)


def test_inputs_by_position_or_name_and_outputs_by_either():
    model, feeds = one_node_model("Sub", [X, 3 * X])
    prepared = planish.backend.prepare(model)
    assert isinstance(prepared, onnx.backend.base.BackendRep)
    np.testing.assert_array_equal(prepared.run([X, 3 * X])[0], -2 * X)
    np.testing.assert_array_equal(prepared.run(feeds)["y0"], -2 * X)
    with pytest.raises(planish.ArgumentError, match="3 inputs were given"):
        prepared.run([X, X, X])


def test_run_model_and_run_node():
    model, _ = one_node_model("Neg", [X])
    assert planish.backend.is_compatible(model)
    np.testing.assert_array_equal(planish.backend.run_model(model, X)[0], -X)
    clip = helper.make_node("Clip", ["x", "", "high"], ["y"])
    np.testing.assert_array_equal(planish.backend.run_node(clip, [X, np.float32(0)])[0], np.minimum(X, 0))
    old = helper.make_node("Unsqueeze", ["x"], ["y"], axes=[0])
    np.testing.assert_array_equal(planish.backend.run_node(old, [X], opset_version=11)[0], X[None])


def test_devices():
    assert planish.backend.supports_device("CPU")
    assert not planish.backend.supports_device("CUDA:0")
    with pytest.raises(planish.ArgumentError, match="CUDA"):
        planish.backend.prepare(one_node_model("Neg", [X])[0], "CUDA")


@pytest.mark.slow  # the runner generates all its cases anew
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_onnxs_own_runner_drives_it():
    from onnx.backend.test import BackendTest

    runner = BackendTest(planish.backend).include(
        r"^test_(add|loop13_seq|if_opt|strnorm_model_nostopwords_nochangecase)_cpu$"
    )
    result = runner.test_suite.run(unittest.TestResult())
    assert result.errors + result.failures == []
    assert result.testsRun - len(result.skipped) == 4
