"""`check` with the precision "fast"."""

import json

import numpy as np
import pytest
from onnx import helper
from support import DIGITS, command_error, make_model, relative_error, run_command, run_planish

import planish

WIDTH = 256
RNG = np.random.default_rng(0)
X = RNG.normal(size=(32, WIDTH)).astype(np.float32)
WEIGHTS = {name: RNG.normal(0, WIDTH**-0.5, (WIDTH, WIDTH)).astype(np.float32) for name in ("w1", "w2", "w3")}


def chain(offset, last="Identity", **attributes):
    """Three products. The second cancels an offset, which takes up the range of its int16."""
    nodes = [
        helper.make_node("MatMul", ["x", "w1"], ["a"], "first"),
        helper.make_node("Add", ["a", "offset"], ["b"], "shift"),
        helper.make_node("Abs", ["b"], ["c"]),
        helper.make_node("MatMul", ["c", "w2"], ["d"], "cancels"),
        helper.make_node("Relu", ["d"], ["e"]),
        helper.make_node("MatMul", ["e", "w3"], ["f"], "last"),
        helper.make_node(last, ["f"], ["y"], **attributes),
    ]
    constants = WEIGHTS | {"w2": WEIGHTS["w2"] - WEIGHTS["w2"].mean(0), "offset": np.full(WIDTH, offset, np.float32)}
    return make_model(nodes, {"x": X}, ["y"], constants)


def true_error(model):
    error = relative_error(run_planish(model, {"x": X}, precision="fast"), run_planish(model, {"x": X}))
    if error == 0:
        pytest.skip("this processor runs 'fast' in f32")
    return error


def test_the_error_is_that_of_running_the_model(saved):
    model = chain(0)
    result = planish.check(saved("model.onnx", model), precision="fast", feeds={"x": X})
    assert result.error == pytest.approx(true_error(model), rel=1e-3)
    assert (result.verdict, result.tolerance, result.tensor) == ("verified", 1e-3, "y")
    assert {layer.name for layer in result.layers} == {"first", "cancels", "last"}
    # The layers round independently, so their errors add in squares.
    assert np.linalg.norm([layer.error for layer in result.layers]) == pytest.approx(result.error, rel=0.1)


def test_the_layer_at_fault_comes_first(saved):
    model = chain(300)
    error = true_error(model)
    result = planish.check(saved("model.onnx", model), precision="fast", feeds={"x": X})
    assert result.verdict == "mismatch"
    worst, second, _ = result.layers
    assert (worst.name, worst.op) == ("cancels", "MatMul")
    assert worst.error == pytest.approx(error, rel=0.05)
    assert second.error < error / 10


def test_the_command(saved, tmp_path):
    model = chain(300)
    error = true_error(model)
    np.save(tmp_path / "x.npy", X)
    command = ["check", saved("model.onnx", model), "--precision", "fast", "-i", tmp_path / "x.npy"]
    verdict, inputs, _, worst, *_ = run_command(*command, status=1).stdout.splitlines()
    assert verdict == f"mismatch   output 'y' has an error of {error:.2g} against f32, over the bound of 0.001"
    assert inputs == "  on       x float32[32,256]"
    assert worst.endswith("  cancels (MatMul)")
    layer = json.loads(run_command(*command, "--json", status=1).stdout)["layers"][0]
    assert layer == {"name": "cancels", "op": "MatMul", "error": pytest.approx(error, rel=0.05)}


def test_inputs_that_are_not_given_are_seeded(saved):
    result = planish.check(saved("model.onnx", chain(0)), precision="fast")
    assert (result.verdict, result.samples) == ("verified", ("x float32[32,256]",))


def test_both_precisions_draw_the_same_random_numbers(saved):
    result = planish.check(saved("model.onnx", chain(0, "RandomNormalLike")), precision="fast")
    assert (result.verdict, result.error, result.layers) == ("verified", 0, ())


def test_a_layer_in_a_branch_is_named(saved):
    inner = chain(300)
    true_error(inner)
    del inner.graph.input[:]
    other = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "other", [], inner.graph.output)
    feeds = {"x": X, "chooses": np.array(True)}
    model = make_model(
        [helper.make_node("If", ["chooses"], ["z"], then_branch=inner.graph, else_branch=other)], feeds, ["z"]
    )
    assert planish.check(saved("model.onnx", model), precision="fast", feeds=feeds).layers[0].name == "cancels"


def test_outputs_of_zero_prove_nothing(saved):
    result = planish.check(saved("model.onnx", chain(0)), precision="fast", feeds={"x": np.zeros_like(X)})
    assert (result.verdict, result.error) == ("unverified", None)
    assert "empty, zero or not finite" in result.reason


def test_it_is_refused_where_it_means_nothing(tmp_path):
    message = command_error("convert", DIGITS, tmp_path / "out.onnx", "--precision", "fast", status=2)
    assert "convert has no option '--precision', which is for run, check, bench and inspect" in message
    with pytest.raises(planish.ArgumentError, match="leave out the second"):
        planish.check(DIGITS, DIGITS, precision="fast")
    with pytest.raises(planish.ArgumentError, match="'bf16' is only for running a model on the back end 'onednn'"):
        planish.check(DIGITS, precision="bf16")
