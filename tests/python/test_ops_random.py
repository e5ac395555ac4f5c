"""The random operators have the distributions that they name."""

import math

import numpy as np
import pytest
from onnx import TensorProto
from support import one_node_model, run_planish

COUNT = 20001


def draw(op, *inputs, **attributes):
    return run_planish(*one_node_model(op, inputs, seed=3.0, **attributes))["y0"].astype(np.float64)


def assert_uniform(shares):
    """Kolmogorov's test at a level of 1 in 1,000, and no link between neighbours."""
    assert np.abs(np.sort(shares) - np.linspace(0, 1, COUNT)).max() < 1.95 / math.sqrt(COUNT)
    assert abs(np.corrcoef(shares[1:], shares[:-1])[0, 1]) < 3.3 / math.sqrt(COUNT)


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE])
def test_normal_and_uniform(dtype):
    normal = draw("RandomNormal", shape=[COUNT], mean=1.0, scale=3.0, dtype=dtype)
    assert_uniform(np.array([1 + math.erf((x - 1) / 3 / math.sqrt(2)) for x in normal]) / 2)
    uniform = draw("RandomUniform", shape=[COUNT], low=-1.0, high=3.0, dtype=dtype)
    assert uniform.min() >= -1
    assert uniform.max() < 3
    assert_uniform((uniform + 1) / 4)


def test_bernoulli_and_multinomial():
    chances = np.float32([0.1, 0, 0.6, 0.3])
    np.testing.assert_allclose(draw("Bernoulli", np.tile(chances, (COUNT, 1))).mean(0), chances, atol=0.012)
    classes = draw("Multinomial", np.log(chances + 1e-30)[None], sample_size=COUNT)
    np.testing.assert_allclose(np.bincount(np.int64(classes[0])) / COUNT, chances, atol=0.012)
