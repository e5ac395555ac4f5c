"""Whatever the rules make of a random model agrees with ONNX Runtime, at every size at which the model runs."""

import onnx
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as errors
from random_graphs import BATCH, LENGTH, RandomGraph
from support import assert_same_results, count_nodes, run_onnxruntime

import planish


def check_seed(seed):
    graph = RandomGraph(seed)
    model = graph.model()
    simplified = planish.simplify(model, verify=False)
    onnx.checker.check_model(simplified, full_check=True)
    assert count_nodes(simplified.graph) <= count_nodes(model.graph)
    loaded = planish.load(model.SerializeToString(), threads=1)
    for sizes in (BATCH, LENGTH), (1, 2):
        feeds = graph.feeds(*sizes)
        try:
            expected = run_onnxruntime(model, feeds)
        except (errors.Fail, errors.InvalidArgument, errors.RuntimeException):
            assert sizes != (BATCH, LENGTH)
            continue
        assert_same_results(run_onnxruntime(simplified, feeds), expected)
        assert_same_results(loaded.run(feeds), expected)


@pytest.mark.parametrize("seed", range(200))
def test_few(seed):
    check_seed(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(200, 3000))
def test_many(seed):
    check_seed(seed)
