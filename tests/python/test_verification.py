"""What verification concludes about pairs of models. tests/c/test_verification.c tests it on wrong rules."""

import numpy as np
import pytest
from onnx import numpy_helper
from support import parse_model

import planish

RNG = np.random.default_rng(0)


def parse(graph, **constants):
    model = parse_model(graph, imports=', "custom": 1')
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    return model


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


@pytest.fixture
def compare(saved):
    """Checks two bodies that share a signature and constants."""

    def run(signature, first, second=None, feeds=None, **constants):
        bodies = {"a.onnx": first, "b.onnx": second or first}
        paths = [saved(name, parse(f"g {signature} {{ {body} }}", **constants)) for name, body in bodies.items()]
        return planish.check(*paths, feeds=feeds)

    return run


def test_an_error_is_judged_against_the_models_sensitivity(compare):
    signature, cancelling = "(float[64] x) => (float[64] y)", "t = Add(x, big)  y = Sub(t, big)"
    result = compare(signature, cancelling, "y = Identity(x)", big=np.float32(3000))
    assert result.verdict == "verified"
    assert 1e-4 < result.error <= result.tolerance
    # The same error, in a model that would not make it by itself.
    assert compare(signature, "y = Identity(x)", cancelling, big=np.float32(3000)).verdict == "mismatch"
    assert compare(signature, cancelling, "y = Neg(x)", big=np.float32(3000)).verdict == "mismatch"


def test_a_model_that_rounding_rules_is_not_verified_but_not_refused(compare):
    chaos = "  b = Mul(a, big)  y = Sin(b)"
    result = compare(
        "(float[64] x) => (float[64] y)",
        "a = Div(x, three)" + chaos,
        "a = Mul(x, third)" + chaos,
        three=np.float32(3),
        third=np.float32(1 / 3),
        big=np.float32(3e10),
    )
    assert (result.verdict, "rounding alone" in result.reason) == ("unverified", True)


def test_half_precision_rounds_more(compare):
    layers = "".join(f"h{i + 1} = MatMul(h{i}, w)  " for i in range(6))
    weights = (normal(32, 32) / 5).astype(np.float16)
    signature, halved = "(float16[8,32] h0) => (float16[8,32] y)", layers + "y = Identity(h6)"
    once = (
        "x = Cast<to=1>(h0)  v = Cast<to=1>(w)  " + layers.replace("h0", "x").replace("w", "v") + "y = Cast<to=10>(h6)"
    )
    assert compare(signature, halved, once, w=weights).verdict == "verified"
    assert compare(signature, halved, halved.replace("(h6)", "(h5)"), w=weights).verdict == "mismatch"


# (x + 1) - 1 rounds, and among so many elements some lie on each side of a step, or tie.
CHOICES = {
    "floor": "k = Floor(s)  y = Mul(k, x)",
    "cast": "k = Cast<to=7>(s)  y = Cast<to=1>(k)",
    "quantize": "q = QuantizeLinear(s, one)  y = DequantizeLinear(q, one)",
    "threshold": "k = Greater(s, one)  y = Cast<to=1>(k)",
    "arg_max": "k = ArgMax<axis=1>(s)  y = Cast<to=1>(k)",
    "top_k": "v, k = TopK(s, two)  y = Cast<to=1>(k)",
    "non_zero": "f = Floor(s)  k = NonZero(f)  y = Cast<to=1>(k)",
}


@pytest.mark.parametrize("choice", CHOICES.values(), ids=CHOICES)
def test_what_feeds_a_choice_is_compared_rather_than_what_is_chosen(compare, saved, choice):
    steps = RNG.integers(0, 4, (64, 8)).astype(np.float32) / 2
    feeds = {"x": steps + normal(64, 8) * 1e-7}
    signature = "(float[64,8] x) => (float[?,?] y)"
    constants = {"one": np.float32(1), "eight": np.float32(8), "two": [2]}
    exact, rounded = "s = Mul(x, one)  " + choice, "t = Add(x, eight)  s = Sub(t, eight)  " + choice
    models = [parse(f"g {signature} {{ {body} }}", **constants).SerializeToString() for body in (exact, rounded)]
    assert not np.array_equal(*(planish.load(model, backend="reference").run(feeds)["y"] for model in models))
    assert compare(signature, exact, rounded, feeds, **constants).verdict == "verified"
    wrong = compare(signature, exact, "s = Mul(x, eight)  " + choice, feeds, **constants)
    assert (wrong.verdict, wrong.tensor) == ("mismatch", "s")


def test_a_near_tie_is_not_refused_where_the_names_differ(compare):
    result = compare(
        "(float[2] x) => (int64[1] y)",
        "s = Mul(x, one)  y = ArgMax(s)",
        "t = Add(x, one)  u = Sub(t, one)  y = ArgMax(u)",
        {"x": np.float32([0.3, 0.30000004])},
        one=np.float32(1),
    )
    assert result.verdict != "mismatch"


def test_both_sides_draw_the_same_random_numbers(compare):
    signature, draws = "(float[64] x) => (float[64] y)", "a = RandomNormalLike(x)  b = RandomUniformLike(x)  "
    mix = "c = Sub(a, b)  y = Dropout(c, half, on)"
    constants = {"half": np.float32(0.5), "on": True}
    swapped = "b = RandomUniformLike(x)  a = RandomNormalLike(x)  "
    scaled = "  c = Sub(a, b)  d = Mul(c, x)  y = Dropout(d, half, on)"
    assert compare(signature, draws + scaled, swapped + scaled, **constants).error == 0
    renamed = (draws + scaled).replace("a", "p").replace("Rpndom", "Random").replace("Normpl", "Normal")
    assert compare(signature, draws + scaled, renamed.replace("hplf", "half"), **constants).verdict == "verified"
    assert compare(signature, draws + scaled, draws + mix, **constants).verdict == "mismatch"


FUSSY = {
    "tokens": (
        "(int64[B,T] ids, int64[B,T] attention_mask) => (float[B,T] y)",
        """e = Gather(table, ids)  t = Shape<start=1>(ids)  p = Slice(positions, zero, t)  s = Add(e, p)
        m = Cast<to=1>(attention_mask)  y = Mul(s, m)""",
        {"table": normal(5), "positions": normal(16), "zero": [0]},
    ),
    "strides": (
        "(float[N,1,H,W] x) => (float[N,1,H,W] y)",
        "p = MaxPool<kernel_shape=[32,32], strides=[32,32]>(x)  u = Resize(p, , scales)  y = Add(x, u)",
        {"scales": np.float32([1, 1, 32, 32])},
    ),
    "a_batch_of_one": ("(float[N,T,2] x) => (float[T,2] y)", "y = Squeeze(x, zero)", {"zero": [0]}),
    "nameless_but_equal": ("(float[?,?] a, float[?,?] b) => (float[?,?] y)", "y = Add(a, b)", {}),
    "matrices": ("(float[?,?] a, float[?,?] b) => (float[?,?] y)", "y = MatMul(a, b)", {}),
    "a_cache": (
        "(float[B,past_length] past, float[B,length] x, float[B,total_length] mask) => (float[B,?] y)",
        "all = Concat<axis=1>(past, x)  y = Mul(all, mask)",
        {},
    ),
    "audio": (
        "(float[B,T] x) => (float[B,1,?] y)",
        "u = Unsqueeze(x, one)  y = Conv(u, w)",
        {"one": [1], "w": normal(1, 1, 400)},
    ),
    "an_exact_size": ("(float[N,F] x) => (float[N,3] y)", "y = MatMul(x, w)", {"w": normal(77, 3)}),
    "a_divisor": ("(int32[N] a, int32[N] b) => (int32[N] y)", "y = Div(a, b)", {}),
    "positive": ("(float[N] x) => (float[N] y)", "y = Log(x)", {}),
    "text": ("(string[N] x) => (float[N] y)", "y = Cast<to=1>(x)", {}),
    "a_sequence": ("(seq(float[N]) x) => (float[?] y)", "y = ConcatFromSequence<axis=0>(x)", {}),
}


@pytest.mark.parametrize(("signature", "body", "constants"), FUSSY.values(), ids=FUSSY)
def test_inputs_are_found_at_two_sizes(compare, signature, body, constants):
    result = compare(signature, body, **constants)
    assert result.verdict == "verified", result.reason
    assert len(result.samples) > 1
    assert len(set(result.samples)) > 1 or "seq" in signature


def test_a_sample_rate_takes_each_branch(compare):
    signature = "(float[8] x, int64 rate) => (float[8] y)"
    branches = """wide = Equal(rate, hertz)  y = If(wide) <then_branch = t () => (float[8] a) {{ a = {}(x) }},
                                                           else_branch = e () => (float[8] b) {{ b = {}(x) }}>"""
    for ops, verdict in {("Sin", "Cos"): "verified", ("Tan", "Cos"): "mismatch", ("Sin", "Tan"): "mismatch"}.items():
        assert compare(signature, branches.format("Sin", "Cos"), branches.format(*ops), hertz=22050).verdict == verdict


ENDLESS = """y = Loop(, on, x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] w) {
    d = Identity(c)  w = Sin(v) }>"""
UNVERIFIABLE = {
    "custom": ("(float[4] x) => (float[4] y)", "y = custom.Op(x)", {}, "Op (domain custom"),
    "empty": (
        "(float[N] x) => (int64[1,?] y)",
        "g = Greater(x, big)  y = NonZero(g)",
        {"big": np.float32(1e9)},
        "empty",
    ),
    "zero": ("(float[N] x) => (float[N] y)", "a = Abs(x)  n = Neg(a)  y = Relu(n)", {}, "constant"),
    "constant": ("(float[4] x) => (float[4] y)", "z = Sub(x, x)  y = Add(z, c)", {"c": normal(4)}, "constant"),
    "constant_rows": ("(float[N,4] x) => (float[N,4] y)", "z = Sub(x, x)  y = Add(z, c)", {"c": normal(4)}, "constant"),
    "no_sizes": ("(float[N] x) => (float[7,111] y)", "y = Reshape(x, size)", {"size": [7, 111]}, "no sizes or values"),
    "endless": ("(float[4] x) => (float[4] y)", ENDLESS, {"on": True}, "does not end"),
    "huge": ("(float[1] x) => (float[?] y)", "y = Expand(x, size)", {"size": [2**29]}, "past the budget"),
    "costly": ("(float[20000,20000] x) => (float[?,?] y)", "y = MatMul(x, x)", {}, "past the budget"),
}


@pytest.mark.parametrize(("signature", "body", "constants", "reason"), UNVERIFIABLE.values(), ids=UNVERIFIABLE)
def test_unverified_says_why(compare, signature, body, constants, reason):
    result = compare(signature, body, **constants)
    assert (result.verdict, result.error, bool(result)) == ("unverified", None, False)
    assert reason in result.reason


def test_constant_outputs_can_still_differ(compare):
    assert compare("(float[4] x) => (float[4] y)", "y = Sin(c)", "y = Cos(c)", c=normal(4)).verdict == "mismatch"


def test_the_users_inputs_are_used_and_the_others_seeded(compare):
    signature, body = "(float[N] x, float[N] z) => (float[777] y)", "s = Add(x, z)  y = Reshape(s, size)"
    result = compare(signature, body, feeds={"x": normal(777)}, size=[777])
    assert set(result.samples) == {"x float32[777], z float32[777]"}
    assert "source fails" in compare(signature, body, feeds={"x": normal(3), "z": normal(3)}, size=[777]).reason


def test_a_nan_that_the_user_gives_must_come_through(compare):
    bodies = "(float[2] x) => (float[2] y)", "y = Identity(x)", "n = IsNaN(x)  y = Where(n, zero, x)"
    assert compare(*bodies, zero=np.float32(0)).verdict == "verified"
    assert compare(*bodies, {"x": np.float32([1, np.nan])}, zero=np.float32(0)).verdict == "mismatch"


def test_zeros_that_an_overflow_leaves_are_passed_over(compare):
    signature, spelled = "(int8[4,33] x) => (float[4,33] y)", "e = Exp(f)  s = ReduceSum(e, last)  y = Div(e, s)"
    bodies = (f"f = Cast<to=1>(x)  {body}" for body in (spelled, "y = Softmax(f)"))
    assert compare(signature, *bodies, last=[-1]).verdict != "mismatch"


def test_a_result_that_cancels_to_zero_may_leave_a_trace(compare):
    bodies = "(float[4] x) => (float[4] y)", "y = Sub(x, x)", "y = Mul(x, trace)"
    assert compare(*bodies, trace=np.float32(1e-12)).verdict == "unverified"
    assert compare(*bodies, trace=np.float32(1e-5)).verdict == "mismatch"


def test_sizes_that_the_source_refuses_do_not_count(tmp_path):
    body = "rest = Pad(x, crop)  y = ConvTranspose<group=2, strides=[3], pads=[0,1]>(rest, w)"
    model = parse(f"g (float[1,2,T] x) => (float[1,2,L] y) {{ {body} }}", w=normal(2, 1, 2), crop=[0] * 5 + [-1])
    assert planish.convert(model.SerializeToString(), tmp_path / "y.tflite").verification.verdict == "verified"


def test_the_sizes_in_a_stack_of_nothing_do_not_count(tmp_path):
    body = "b (int64 i, bool c) => (bool d, float[N] z) { d = Identity(c)  z = Identity(x) }"
    loop = f"turns = Mod(n, two)  s = Loop(turns, )<body = {body}>"
    model = parse(f"g (int64 n, float[N] x) => (float[A,B] y) {{ {loop}  y = Pad(s, pads) }}", pads=[0, 0, 1, 1], two=2)
    assert planish.convert(model.SerializeToString(), tmp_path / "y.tflite").verification.verdict == "verified"


def test_large_integers_are_compared_exactly(compare):
    bodies = "(int64[2] x) => (int64[2] y)", "y = Identity(x)", "y = Add(x, one)"
    assert compare(*bodies, {"x": np.array([2**60, 2**61])}, one=1).verdict == "mismatch"


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ("(float[N] z) => (float[N] y) { y = Sin(z) }", "input 'x' is gone"),
        ("(double[N] x) => (double[N] y) { y = Sin(x) }", "input 'x' was float32[N], and is now float64[N]"),
        ("(float[N] x, float[N] z) => (float[N] y) { y = Add(x, z) }", "input 'z' is new"),
        ("(float[N] x) => (float[N] z) { z = Sin(x) }", "output 'y' is gone"),
        (
            "(float[N] x) => (float[N] y, float[N] z) { y = Sin(x)  z = Cos(x) }",
            "there were 1 outputs, and now there are 2",
        ),
        ("(float[7] x) => (float[7] y) { y = Sin(x) }", None),
    ],
)
def test_inputs_and_outputs_must_correspond(saved, other, reason):
    first = saved("a.onnx", parse("g (float[N] x) => (float[N] y) { y = Sin(x) }"))
    result = planish.check(first, saved("b.onnx", parse(f"g {other}")))
    assert (result.verdict, result.reason) == ("mismatch" if reason else "verified", reason)
