"""The traps hold when Planish runs them, and when ONNX Runtime runs what Planish makes of them."""

import numpy as np
import onnx
import pytest
from support import assert_same_results, count_nodes, run_onnxruntime, run_planish
from traps import CASES

import planish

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
