"""The traps hold when Planish runs them, and when ONNX Runtime runs what Planish makes of them."""

import numpy as np
import onnx
import pytest
from support import assert_same_results, one_node_model, run_onnxruntime, run_planish
from traps import CASES

import planish
from bench.nodes import count_nodes

each_trap = pytest.mark.parametrize("trap", CASES.values(), ids=CASES)


@each_trap
def test_run(trap):
    model, all_feeds = trap.build()
    for feeds in all_feeds:
        assert_same_results(run_planish(model, feeds), run_onnxruntime(model, feeds))


@each_trap
def test_converted(trap):
    model, all_feeds = trap.build()
    simplified = planish.simplify(model, verify=False)
    onnx.checker.check_model(simplified, full_check=True)
    for feeds in all_feeds:
        assert_same_results(run_onnxruntime(simplified, feeds), run_onnxruntime(model, feeds))
    assert count_nodes(simplified.graph) <= (trap.max_nodes or count_nodes(model.graph))
    assert simplified.ByteSize() <= (trap.max_bytes or np.inf)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_sequence_without_steps_keeps_its_state(backend):
    x, w, state = np.zeros((0, 1, 2), np.float32), np.ones((1, 2, 2), np.float32), np.float32([[[3, 4]]])
    model, feeds = one_node_model("RNN", [x, w, w, None, None, state], outputs=2, constant=(1, 2), hidden_size=2)
    np.testing.assert_array_equal(run_planish(model, feeds, backend=backend)["y1"], state)
