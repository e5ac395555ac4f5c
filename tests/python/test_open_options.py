"""Initializers that callers may override, and the options `shapes`, `inputs` and `outputs`."""

import numpy as np
import pytest
from support import parse_model, relative_error, run_onnxruntime

import planish

X = np.array([[1, -2], [-3, 4]], np.float32)
W = np.array([[1, 2], [3, 4]], np.float32)


def load(graph, ir_version=10, **options):
    return planish.load(parse_model(graph, ir_version=ir_version).SerializeToString(), **options)


def names(ports):
    return [port.name for port in ports]


def assert_gives(model, feeds, **expected):
    assert relative_error(model.run(feeds), expected) < 1e-6


LISTED = """g (float[N,2] x, float[2,2] w = {1, 2, 3, 4}, float gain = {2}, float unused = {0}) => (float[N,2] y) {
    product = MatMul(x, w)  twice = Add(gain, gain)  y = Mul(product, twice) }"""


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_default_can_be_overridden_in_one_run_and_not_the_next(backend):
    model = load(LISTED, backend=backend)
    assert (names(model.inputs), names(model.overridable_inputs)) == (["x"], ["gain"])
    assert_gives(model, {"x": X}, y=X @ W * 4)
    assert_gives(model, {"x": X, "gain": np.float32(5)}, y=X @ W * 10)
    assert_gives(model, {"x": X}, y=X @ W * 4)


def test_a_frozen_weight_is_no_input():
    with pytest.raises(planish.ArgumentError, match="'w'"):
        load(LISTED).run({"x": X, "w": W})


def test_freezing_can_be_skipped():
    model = load(LISTED, skip=["freeze-weights"])
    assert (names(model.inputs), names(model.overridable_inputs)) == (["x"], ["w", "gain", "unused"])
    assert_gives(model, {"x": X, "w": -W}, y=X @ W * -4)
    assert_gives(model, {"x": X}, y=X @ W * 4)


def test_before_ir_4_every_initializer_is_a_constant():
    model = load(LISTED, ir_version=3)
    assert (names(model.inputs), model.overridable_inputs) == (["x"], [])
    assert_gives(model, {"x": X}, y=X @ W * 4)


@pytest.mark.parametrize(
    ("body", "overridable"),
    [
        ("t = Transpose(w)  y = MatMul(x, t)", []),
        ("y = MatMul(w, x)", []),
        ("y = LayerNormalization<axis = 0>(x, w)", []),
        ("y = Add(x, w)", ["w"]),
        ("t = Add(x, w)  y = MatMul(x, t)", ["w"]),
        ("y = LayerNormalization<axis = 0>(w, x)", ["w"]),
        (
            """y = If(c) <then_branch = a () => (float[2,2] p) { p = MatMul(x, w) },
                          else_branch = b () => (float[2,2] q) { q = Neg(x) }>""",
            [],
        ),
    ],
)
def test_which_defaults_are_weights(body, overridable):
    graph = f"g (float[2,2] x, bool c, float[2,2] w = {{1, 2, 3, 4}}) => (float[2,2] y) {{ {body} }}"
    model, feeds = load(graph), {"x": X, "c": np.array(True)}
    assert names(model.overridable_inputs) == overridable
    assert_gives(model, feeds, **run_onnxruntime(parse_model(graph), feeds))


def test_a_default_that_decides_a_shape_can_be_overridden():
    model = load("g (float[2,2] x, int64[2] size = {1, 4}) => (float[?,?] y) { y = Reshape(x, size) }")
    assert_gives(model, {"x": X}, y=X.reshape(1, 4))
    assert_gives(model, {"x": X, "size": np.array([4, 1])}, y=X.reshape(4, 1))


def test_a_default_may_be_overridden_with_another_declared_size():
    source = parse_model("g (float[2,2] x, float[1] k = {3}) => (float[2,2] y) { y = Mul(x, k) }")
    source.graph.input[1].type.tensor_type.shape.dim[0].dim_param = "N"
    model = planish.load(source.SerializeToString())
    assert_gives(model, {"x": X}, y=X * 3)
    assert_gives(model, {"x": X, "k": W[0]}, y=X * W[0])


CHAIN = """g (float[1,2] x, float[1,2] other) => (float[1,2] y, float[1,2] z) <float[2,2] w = {1, 2, 3, 4}> {
    a = MatMul(x, w)  b = Relu(a)  y = Neg(b)  z = Add(b, other) }"""


@pytest.mark.parametrize(
    ("shape", "expected"),
    [(("N", 2), ("N", 2)), ("N,2", ("N", 2)), ("[?, 2]", (None, 2)), ((-1, 2), (None, 2)), ("2x2", (2, 2))],
)
def test_shapes_replace_what_the_model_declares(shape, expected):
    model = load(CHAIN, shapes={"x": shape})
    assert (model.inputs[0].shape, model.outputs[0].shape) == (expected, expected)
    b = np.maximum(X @ W, 0)
    assert_gives(model, {"x": X, "other": X[:1]}, y=-b, z=b + X[:1])


def test_shapes_reach_what_is_computed_from_them():
    graph = """g (float[1,2] x) => (float[1,2] y, int64[2] size) {
        size = Shape(x)  one = ConstantOfShape<value = float[1] {1}>(size)  y = Add(x, one) }"""
    assert_gives(load(graph, shapes={"x": ("N", 2)}), {"x": X}, y=X + 1, size=np.array([2, 2]))


def test_a_fixed_shape_is_enforced():
    with pytest.raises(planish.ArgumentError, match=r"\[3,2\]"):
        load(LISTED, shapes={"x": (3, 2)}).run({"x": X})


def test_outputs_drop_what_they_do_not_need():
    model = load(CHAIN, outputs=["b", "a"])
    assert names(model.inputs) == ["x"]
    assert_gives(model, {"x": X[:1]}, b=np.maximum(X[:1] @ W, 0), a=X[:1] @ W)


def test_inputs_drop_what_led_to_them():
    model = load(CHAIN, inputs=["b"], shapes={"b": ("N", 2)})
    assert names(model.inputs) == ["b", "other"]
    assert_gives(model, {"b": X, "other": X[:1]}, y=-X, z=X + X[:1])


def test_a_weight_can_become_an_input():
    assert_gives(load(CHAIN, inputs=["w"], outputs=["a"]), {"x": X[:1], "w": -W}, a=X[:1] @ -W)


def test_one_tensor_as_both_ends():
    assert_gives(load(CHAIN, inputs=["a"], outputs=["a"]), {"a": X[:1]}, a=X[:1])


def test_a_cut_can_leave_out_unknown_operators():
    graph = """g (float[2,2] x) => (float[2,2] y) <float[2,2] a> {
        a = org.example.Decode(x)  b = Relu(a)  y = org.example.Encode(b) }"""
    assert_gives(load(graph, inputs=["a"], outputs=["b"]), {"a": X}, b=np.maximum(X, 0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": ["othr"]}, r"no tensor 'othr' \(did you mean 'other'\?\); the model has 'other'"),
        ({"inputs": ["c"]}, "no tensor 'c'"),
        ({"outputs": ["a", "a"]}, "'a' is named twice"),
        ({"shapes": {"a": (1, 2)}}, "no input 'a' to shape; the model has 'x', 'other'"),
        ({"shapes": {"x": (2,)}}, r"rank 1, but the input is float32\[1,2\]"),
        ({"shapes": {"x": "1,2.5"}}, "'2.5' is neither a size nor a name"),
        ({"shapes": {"x": (1, 3)}}, r"node 'a' \(MatMul\)"),
        ({"signature": "serving_default"}, "no signatures"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(planish.Error, match=message):
        load(CHAIN, **options)
