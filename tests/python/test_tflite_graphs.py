"""TFLite models of several operators and subgraphs, and their state."""

import json
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same_results, relative_error, run_command, run_onnxruntime
from tflite_cases import BOOL, CASES, INT32, TANH, real, weight
from tflite_models import LiteRT, Model, Subgraph, Tensor, const, result, table, variable

import planish

HANDLE = result("resource")


@pytest.fixture
def agrees(tmp_path):
    """Runs a model on each of the feeds in turn: in LiteRT, in Planish, and converted, in ONNX Runtime."""

    def check(model, *runs):
        content, state = bytes(model), {}
        oracle, ours = LiteRT(content), [planish.load(content, backend=name) for name in ("cpu", "reference")]
        assert planish.convert(content, tmp_path / "m.onnx").verification
        for feeds in runs or [model.main.feeds]:
            expected = oracle.run(feeds)
            for loaded in ours:
                assert_same_results(loaded.run(feeds), expected)
            outputs = run_onnxruntime(tmp_path / "m.onnx", feeds | state)
            assert_same_results({name: outputs.pop(name) for name in expected}, expected)
            state = {name.removesuffix("_next"): array for name, array in outputs.items()}

    return check


def handle(graph, name):
    return graph.op("VAR_HANDLE", [], HANDLE, table("VarHandleOptions", container="", sharedName=name))


def initialise(model, **values):
    first = Subgraph(model)
    for name, value in values.items():
        first.op("ASSIGN_VARIABLE", [handle(first, name), value], [])
    model.main.op("CALL_ONCE", [], [], table("CallOnceOptions", initSubgraphIndex=first.index))


def add_to(graph, total, x):
    """Adds to a variable of three floats."""
    y = graph.op("ADD", [graph.op("READ_VARIABLE", [total], result(shape=(3,))), x], result(shape=(3,)))
    graph.op("ASSIGN_VARIABLE", [total, y], [])
    return y


def accumulator():
    """The sum of all inputs so far, from 1, times a variable that never changes."""
    model = Model()
    initialise(model, gain=const([2.0, 3.0, 4.0]), total=const([1.0, 1.0, 1.0]))
    g = model.main
    total = add_to(g, handle(g, "total"), g.tensor(real(3), "x"))
    gain = g.op("READ_VARIABLE", [handle(g, "gain")], result(shape=(3,)))
    g.returns(g.op("MUL", [total, gain], g.tensor(result(), "y")))
    return model


ONES = {"x": np.ones(3, np.float32)}


def test_resource_variables(agrees):
    agrees(accumulator(), *({"x": real(3)} for _ in range(3)))


def test_reset_and_clone():
    model = planish.load(bytes(accumulator()))
    assert [port.name for port in (*model.inputs, *model.overridable_inputs, *model.outputs)] == ["x", "y"]
    assert [model.run(ONES)["y"][0] for _ in range(2)] == [4, 6]
    clone = model.clone()
    assert (clone.run(ONES)["y"][0], model.run(ONES)["y"][0]) == (4, 8)
    with pytest.raises(planish.Error):
        model.run({"x": np.ones(4, np.float32)})
    assert model.run(ONES)["y"][0] == 10
    model.reset()
    assert model.run(ONES)["y"][0] == 4
    second = clone.clone()
    del model, clone
    assert second.run(ONES)["y"][0] == 4


def test_a_variable_keeps_its_shape():
    model = Model()
    initialise(model, last=const([1.0] * 3))
    g = model.main
    last = handle(g, "last")
    g.returns(g.op("READ_VARIABLE", [last], g.tensor(result(), "y")))
    g.op("ASSIGN_VARIABLE", [last, g.tensor(Tensor(real(3), fields={"shapeSignature": [-1]}), "x")], [])
    loaded = planish.load(bytes(model))
    with pytest.raises(planish.UnsupportedError, match=r"'last' is float32\[3\], and cannot become float32\[2\]"):
        loaded.run({"x": real(2)})
    assert loaded.run({"x": real(3)})["y"].tolist() == [1, 1, 1]


def test_runs_of_a_stateful_model_take_turns():
    model = planish.load(bytes(accumulator()), threads=1)
    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda _: model.run(ONES)["y"][0], range(1000))
    assert sorted(seen) == list(range(4, 2004, 2))


def test_the_command_tells_of_state(saved, tmp_path):
    path = saved("m.tflite", bytes(accumulator()))
    assert "\nstate     1 tensor\n" in run_command("inspect", path).stdout
    assert "\nstate      1 added to the inputs" in run_command("convert", path, tmp_path / "m.onnx").stdout
    assert json.loads(run_command("bench", path, "--json").stdout)
    assert run_command("check", path, tmp_path / "m.onnx").stdout.startswith("verified")
    converted = planish.load(tmp_path / "m.onnx")
    assert [port.name for port in (*converted.overridable_inputs, *converted.outputs)] == ["total", "y", "total_next"]


def test_a_cut_keeps_the_state_that_it_needs():
    model = Model()
    initialise(model, a=const([0.0] * 3), b=const([0.0] * 3))
    g = model.main
    first = add_to(g, handle(g, "a"), g.tensor(real(3), "x"))
    middle = g.op("NEG", [first], g.tensor(result(shape=(3,)), "middle"))
    g.returns(g.op("NEG", [add_to(g, handle(g, "b"), middle)], g.tensor(result(), "y")))
    for options, name, expected in [
        ({}, "x", [1, 3, 6]),
        ({"outputs": "middle"}, "x", [-1, -2, -3]),
        ({"inputs": "middle"}, "middle", [-1, -2, -3]),
    ]:
        cut = planish.load(bytes(model), **options)
        assert [next(iter(cut.run({name: ONES["x"]}).values()))[0] for _ in range(3)] == expected


def test_if(agrees):
    model = Model()
    initialise(model, total=const([0.0] * 3))
    then, otherwise, g = Subgraph(model), Subgraph(model), model.main
    then.returns(add_to(then, handle(then, "total"), then.tensor(real(3))))
    otherwise.returns(otherwise.op("NEG", [real(3)]))
    options = table("IfOptions", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index)
    g.returns(g.op("IF", [g.tensor(np.array([True]), "is"), g.tensor(real(3), "x")], options=options))
    agrees(model, *({"is": np.array([choice]), "x": real(3)} for choice in (True, False, True)))


def test_while(agrees):
    """It grows a tensor, adds to a variable whose handle it is given, and reads another."""
    model = Model()
    initialise(model, step=const([0.5] * 3), total=const([0.0] * 3))
    condition, body, g = Subgraph(model), Subgraph(model), model.main

    def arguments(graph):
        graph.root.inputs = [graph.tensor(spec) for spec in (INT32, result(shape=(3,)), HANDLE)]
        return graph.root.inputs

    condition.returns(condition.op("GREATER", [arguments(condition)[0], const(0)], BOOL))
    count, grown, total = arguments(body)
    step = body.op("READ_VARIABLE", [handle(body, "step")], result(shape=(3,)))
    grown = body.op("CONCATENATION", [grown, add_to(body, total, step)], options=table("ConcatenationOptions"))
    body.returns(body.op("SUB", [count, const(1)], INT32), grown, total)
    options = table("WhileOptions", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    inputs = g.tensor(np.int32(0), "n"), g.tensor(real(3), "x"), handle(g, "total")
    g.returns(*g.op("WHILE", inputs, [INT32, result(), HANDLE], options)[:2])
    agrees(model, *({"n": np.array(n, np.int32), "x": real(3)} for n in (2, 0, 3)))


def test_while_on_a_transposed_tensor(agrees):
    model = Model()
    condition, body, g = Subgraph(model), Subgraph(model), model.main
    condition.returns(condition.op("LESS", [condition.op("SUM", [real(3, 2), const([0, 1])]), const(50.0)], BOOL))
    body.returns(body.op("EXP", [real(3, 2)], result(shape=(3, 2))))
    options = table("WhileOptions", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    g.returns(g.op("WHILE", [g.op("TRANSPOSE", [real(2, 3, scale=0.01), const([1, 0])])], options=options))
    agrees(model)


def test_composite(agrees):
    model = Model()
    parts, g = Subgraph(model), model.main
    parts.returns(parts.op("TANH", [parts.op("SUB", [real(4), real(4)])]))
    options = table(
        "StableHLOCompositeOptions", name="my.op", decompositionSubgraphIndex=parts.index, compositeAttributes=[0, 0, 1]
    )
    g.returns(g.op("STABLEHLO_COMPOSITE", [real(4), weight(4)], options=options))
    agrees(model)


@pytest.mark.parametrize("lengths", [(1, 8), (4, 4)])
def test_spectrum(agrees, lengths):
    model, complex64 = Model(), result("complex64")
    g = model.main
    spectrum = g.op("RFFT2D", [real(2, lengths[0], 6), const(lengths)], complex64)
    flat = g.op("RESHAPE", [spectrum, const([2, -1])], complex64)
    g.returns(*(g.op(name, [flat]) for name in ("REAL", "IMAG", "COMPLEX_ABS")))
    agrees(model)


def test_mediapipe_pools():
    model, x, options = Model(), real(1, 4, 6, 2), struct.pack("10i", 2, 3, 2, 3, 2, 0, 0, 0, 0, 0)
    g, pooled = model.main, result(shape=(1, 2, 2, 2))
    largest, places = g.op("MaxPoolingWithArgmax2D", [x], [pooled, pooled], custom=options)
    g.returns(largest, g.op("MaxUnpooling2D", [largest, places], result(shape=x.shape), custom=options))
    expected = LiteRT(bytes(model), xnnpack=True).run(g.feeds)
    assert_same_results(planish.load(bytes(model)).run(g.feeds), expected)


def test_integer_lstm():
    rng = np.random.default_rng(3)

    def matrices(width):
        return [const(rng.integers(-127, 128, (8, width), np.int8), scale=2**-8) for _ in range(4)]

    model = Model()
    g, hidden = model.main, {"scale": 2**-7, "zero": 3}
    x = Tensor(rng.integers(-128, 128, (2, 5, 6), np.int8), scale=2**-6, zero=-5)
    biases = [const(rng.integers(-9000, 9000, 8, np.int32), scale=2**-14) for _ in range(4)]
    state = variable(2, 8, dtype="int8", **hidden), variable(2, 8, dtype="int16", scale=2**-11)
    inputs = x, *matrices(6), *matrices(8), *[None] * 3, *biases, None, None, *state, *[None] * 4
    options = table("UnidirectionalSequenceLSTMOptions", fusedActivationFunction=TANH, cellClip=10)
    g.returns(g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, result("int8", **hidden), options))
    g.root.operators[0].intermediates = [g.tensor(result("int8", (0,), **hidden)) for _ in range(5)]
    oracle, ours = LiteRT(bytes(model)), planish.load(bytes(model))
    for _ in range(3):
        assert relative_error(ours.run(g.feeds), oracle.run(g.feeds)) < 5e-2


def test_other_shapes_than_the_file_declares():
    for case in CASES:
        if case.name not in ("CONV_2D", "AVERAGE_POOL_2D", "RESIZE_BILINEAR") or case.inputs[0].__class__ is Tensor:
            continue
        content, x = bytes(case.model), real(3, 10, 9, 4)
        oracle = LiteRT(content)
        oracle.interpreter.resize_tensor_input(0, x.shape)
        oracle.interpreter.allocate_tensors()
        for shape in ("3,10,9,4", "N,H,W,4"):
            actual = planish.load(content, shapes={"t0": shape}).run({"t0": x})
            assert relative_error(actual, oracle.run({"t0": x})) < case.error
