"""NaN and infinity where a fused kernel or a rule could let them through, or lose them."""

import numpy as np
import pytest
from support import parse_model

import planish

BACKENDS = pytest.mark.parametrize("backend", ["cpu", "reference"])


def load(graph, backend):
    return planish.load(parse_model(graph).SerializeToString(), backend=backend)


@BACKENDS
@pytest.mark.parametrize("garbage", [np.nan, np.inf, 3e38])
def test_a_where_hides_whatever_a_masked_key_holds(backend, garbage):
    model = load(
        """g (float[2,5,8] q, float[2,8,20] k, float[2,20,4] v, bool[20] seen) => (float[2,5,4] y)
        <float low = {-3e38}> { s = MatMul(q, k)  m = Where(seen, s, low)  p = Softmax(m)  y = MatMul(p, v) }""",
        backend,
    )
    rng, seen = np.random.default_rng(0), np.arange(20) < 13
    q, k, v = (rng.standard_normal(shape, np.float32) for shape in ((2, 5, 8), (2, 8, 20), (2, 20, 4)))
    weights = np.exp(q @ k[..., seen])
    k[..., ~seen] = garbage
    y = model.run({"q": q, "k": k, "v": v, "seen": seen})["y"]
    np.testing.assert_allclose(y, weights / weights.sum(-1, keepdims=True) @ v[:, seen], atol=1e-5)


@BACKENDS
@pytest.mark.parametrize("position", [0, 70, 9999])
def test_dynamic_quantization_passes_nan_on_in_its_scale(backend, position):
    model = load("g (float[10000] x) => (float scale) { codes, scale, zero = DynamicQuantizeLinear(x) }", backend)
    x = np.ones(10000, np.float32)
    x[position] = np.nan
    assert np.isnan(model.run({"x": x})["scale"])


@BACKENDS
@pytest.mark.parametrize("slope", [0, 0.25, -2, np.inf, -np.inf])
@pytest.mark.parametrize(
    ("body", "formula"),
    [
        ("p = Mul(x, k)  y = Max(x, p)", lambda x, k: np.maximum(x, k * x)),
        ("p = Mul(x, k)  c = Greater(x, zero)  y = Where(c, x, p)", lambda x, k: np.where(x > 0, x, k * x)),
        (
            "n = Neg(x)  m = Relu(n)  p = Mul(m, k)  r = Relu(x)  y = Add(r, p)",
            lambda x, k: np.maximum(x, 0) + k * np.maximum(-x, 0),
        ),
        (
            "a = Abs(x)  m = Sub(x, a)  p = Mul(m, k)  r = Relu(x)  y = Add(r, p)",
            lambda x, k: np.maximum(x, 0) + k * (x - abs(x)),
        ),
    ],
    ids=["max", "where", "relus", "abs"],
)
def test_a_spelled_out_leaky_relu_keeps_its_nans(backend, slope, body, formula):
    model = load(f"g (float[6] x) => (float[6] y) <float k = {{{slope}}}, float zero = {{0}}> {{ {body} }}", backend)
    x = np.float32([-np.inf, -1, 0, 1, np.inf, np.nan])
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(model.run({"x": x})["y"], formula(x, slope))
