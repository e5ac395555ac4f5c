"""What TFLite and Circle files hold beside operators, and files that we refuse."""

import contextlib
import json
import re
import struct

import numpy as np
import onnx
import pytest
from support import ROOT, assert_same_results, relative_error, run_command, run_onnxruntime
from tflite_cases import CASES, RELU, ints, real, weight
from tflite_models import LiteRT, Model, Subgraph, circle, const, one_operator, result, table

import planish


def run(model, **options):
    (y,) = planish.load(bytes(model), **options).run(model.main.feeds).values()
    return y


def refusal(model, kind=planish.ModelError, **options):
    with pytest.raises(kind) as caught:
        planish.load(bytes(model), **options)
    return str(caught.value)


def signed():
    """Two signatures, whose entries are in another order than their subgraph's."""
    model = Model()
    model.root.signatureDefs = []
    for g, key, op in ((model.main, "difference", "SUB"), (Subgraph(model), "ratio", "DIV")):
        a, b = g.tensor(real(2), "arg:0"), g.tensor(real(2), "arg:1")
        g.returns(g.op(op, [a, b], g.tensor(result(), "call:0")), b)
        inputs = [table("TensorMap", name=name, tensorIndex=index) for name, index in (("a", b), ("z", a))]
        outputs = [table("TensorMap", name=name, tensorIndex=index) for name, index in (("same", b), ("y", 2))]
        model.root.signatureDefs.append(
            table("SignatureDef", signatureKey=key, subgraphIndex=g.index, inputs=inputs, outputs=outputs)
        )
    return model


def test_signatures():
    content, feeds = bytes(signed()), {"z": real(2), "a": real(2)}
    for key in (None, "difference", "ratio"):
        model = planish.load(content, signature=key)
        assert [port.name for port in (*model.inputs, *model.outputs)] == ["z", "a", "y", "same"]
        expected = LiteRT(content).interpreter.get_signature_runner(key or "difference")(**feeds)
        assert_same_results(model.run(feeds), {name: expected[name] for name in ("y", "same")})
    message = refusal(content, planish.Error, signature="sum")
    assert message.endswith("there is no signature 'sum'; the model has 'difference', 'ratio'")


def test_tensor_names_serve_too():
    model = planish.load(bytes(signed()), shapes={"arg:0": "1"}, outputs="call:0")
    assert model.run({"arg:0": np.float32([5]), "a": np.float32([1, 2])})["call:0"].tolist() == [4, 3]


def test_repeated_and_missing_names(tmp_path):
    model, x = Model(), real(3)
    g = model.main
    y = g.op("NEG", [g.op("EXP", [x])])
    g.returns(y, y, 0, g.tensor(const([7.0])))
    for tensor, name in zip(g.root.tensors, ("a", "a", "a", None), strict=True):
        tensor.name = name
    expected = {"a_1": -np.exp(x), "a_1_1": -np.exp(x), "a": x, "tensor3": np.float32([7])}
    assert_same_results(planish.load(bytes(model)).run({"a": x}), expected)
    planish.convert(bytes(model), tmp_path / "m.onnx")
    assert relative_error(list(run_onnxruntime(tmp_path / "m.onnx", {"a": x}).values()), [*expected.values()]) < 1e-6


def test_description_and_metadata(saved):
    model = one_operator("NEG", [real(2)])
    entries = {"author": "Zoë".encode(), "min_runtime_version": b"1.5.0".ljust(16, b"\0"), "table": b"\1\0\2"}
    model.root.description = "made by hand"
    model.root.metadata = [table("Metadata", name=name, buffer=model.buffer(data)) for name, data in entries.items()]
    report = json.loads(run_command("inspect", saved("no-extension", bytes(model)), "--json").stdout)
    assert (report["format"], report["producer"], report["metadata"]) == ("TFLite", "made by hand", {"author": "Zoë"})


def test_dynamic_sizes():
    model = one_operator("MEAN", [real(1, 1, 3), const([1])], options=table("ReducerOptions"))
    model.main.root.tensors[0].shapeSignature = [-1, -1, 3]
    x = real(2, 5, 3)
    assert relative_error(planish.load(bytes(model)).run({"t0": x})["t2"], x.mean(1)) < 1e-6


def test_strings():
    words = [b"one", b"", b"three"]
    offsets = np.cumsum([4 * (len(words) + 2), *map(len, words)])
    packed = np.frombuffer(struct.pack("5i", len(words), *offsets) + b"".join(words), np.uint8)
    model = one_operator("GATHER", [const(packed, "string", shape=(3,)), np.int32([2, 1, 0])], result("string"))
    assert run(model).tolist() == ["three", "", "one"]


@pytest.mark.parametrize("offset", [4099, (1 << 31) + 16])
def test_buffers_after_the_flatbuffer(tmp_path, offset):
    x, k = real(5), real(5)
    model = one_operator("MUL", [x, const(k)])
    model.root.buffers[1] = table("Buffer", offset=offset, size=k.nbytes)
    with (tmp_path / "m.tflite").open("wb") as file:  # the gap takes no room
        file.write(bytes(model))
        file.seek(offset)
        file.write(k.tobytes())
    np.testing.assert_array_equal(planish.load(tmp_path / "m.tflite").run({"t0": x})["t2"], x * k)
    assert "the file is cut short or damaged" in refusal(model)


def sparse_model(block, index_type):
    """A matrix in CSR form, whose entries are blocks."""
    rows, columns = 6 // block[0], 8 // block[1]
    present = np.random.default_rng(1).random((rows, columns)) < 0.4

    def vector(values):
        return table(index_type + "Vector", values=[int(value) for value in values])

    kind = ("Int32", "Uint16", "Uint8").index(index_type) + 1
    listed = table("DimensionMetadata", format=1, arraySegmentsType=kind, arrayIndicesType=kind)
    listed.arraySegments, listed.arrayIndices = vector([0, *present.sum(1).cumsum()]), vector(present.nonzero()[1])
    blocked = [axis for axis in (0, 1) if block[axis] > 1]
    levels = [table("DimensionMetadata", denseSize=size) for size in (rows, *(block[axis] for axis in blocked))]
    levels.insert(1, listed)
    sparsity = table("SparsityParameters", traversalOrder=[*range(len(levels))], blockMap=blocked, dimMetadata=levels)
    values = const(real(present.sum(), *block), shape=(6, 8), fields={"sparsity": sparsity})
    model = Model()
    model.main.returns(model.main.op("ADD", [model.main.op("DENSIFY", [values]), real(8)]))
    return model


@pytest.mark.parametrize(("block", "index_type"), [((1, 1), "Int32"), ((1, 4), "Uint16"), ((3, 2), "Uint8")])
def test_sparse_weights(block, index_type):
    model = sparse_model(block, index_type)
    np.testing.assert_array_equal(run(model), *LiteRT(bytes(model)).run(model.main.feeds).values())


def test_weights_in_blocks(tmp_path):
    model, x, codes, scales = Model(), real(2, 64), ints(3, 64, low=-8, high=8), abs(real(3, 2)).astype(np.float16)
    g = model.main
    w = g.tensor(const((codes[:, ::2] & 15 | codes[:, 1::2] << 4).astype(np.uint8), "int4", shape=codes.shape))
    blocks = table("BlockwiseQuantization", scales=g.tensor(const(scales)), zeroPoints=-1, blockSize=32)
    g.root.tensors[w].quantization = table("QuantizationParameters", detailsType=2, details=blocks)
    g.returns(g.op("FULLY_CONNECTED", [x, w, None]))
    expected = x @ (codes * scales.repeat(32, 1).astype(np.float64)).T
    assert relative_error(run(model), expected) < 1e-6
    planish.convert(bytes(model), tmp_path / "m.onnx")
    assert relative_error(*run_onnxruntime(tmp_path / "m.onnx", g.feeds).values(), expected) < 1e-6


def test_quantized_models_stay_quantized(tmp_path):
    case = next(case for case in CASES if case.name == "DEPTHWISE_CONV_2D" and case.out)
    planish.convert(bytes(case.model), tmp_path / "m.onnx")
    graph = onnx.load(tmp_path / "m.onnx").graph
    producers = {node.output[0]: node for node in graph.node}
    stored = {tensor.name: tensor.data_type for tensor in graph.initializer}
    (conv,) = (node for node in graph.node if node.op_type == "Conv")
    assert [stored[producers[name].input[0]] for name in conv.input[1:]] == [
        onnx.TensorProto.INT8,
        onnx.TensorProto.INT32,
    ]


def run_circle(name, inputs, kind, **options):
    return run(one_operator(name, inputs, options=table(kind, circle, **options), module=circle))


@pytest.mark.parametrize(("shape", "axes", "along"), [((2, 3, 5, 4), (1, 2), (4,)), ((2, 4, 7), (2,), (1, 4, 1))])
def test_circle_instance_norm(shape, axes, along):
    x, gamma, beta = real(*shape), real(*along), real(1)
    inputs = x, const(gamma), const(beta)
    y = run_circle("INSTANCE_NORM", inputs, "InstanceNormOptions", epsilon=0.1, fusedActivationFunction=RELU)
    normal = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.1)
    assert relative_error(y, np.maximum(normal * gamma + beta, 0)) < 1e-6


@pytest.mark.parametrize("width", [1, 6])
def test_circle_rms_norm(width):
    x, gamma = real(2, 3, 6), real(width)
    y = run_circle("RMS_NORM", [x, const(gamma)], "RmsNormOptions", epsilon=0.1)
    assert relative_error(y, x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1) * gamma) < 1e-6


@pytest.mark.parametrize(("mode", "first", "second"), [(0, np.s_[:3], np.s_[3:]), (1, np.s_[::2], np.s_[1::2])])
def test_circle_rope(mode, first, second):
    x, angles, spread = real(1, 2, 4, 6), real(1, 1, 4, 3), np.empty((1, 1, 4, 6), np.float32)
    spread[..., first] = spread[..., second] = angles
    y = run_circle("ROPE", [x, np.sin(spread), np.cos(spread)], "RoPEOptions", mode=mode)
    turned = (x[..., first] + 1j * x[..., second]) * np.exp(1j * angles)
    assert relative_error([y[..., first], y[..., second]], [turned.real, turned.imag]) < 1e-6


def test_old_circle_codes_have_only_a_byte():
    x = real(2, 4)
    model = one_operator("RMS_NORM", [x, const([1.0])], module=circle)
    expected = run(model)
    model.root.version = model.root.operatorCodes[0].builtinCode = 0
    np.testing.assert_array_equal(run(model), expected)


def test_one_error_lists_all_that_is_unsupported(saved, tmp_path):
    model, vector = Model(), result(shape=(1, 4))
    g = model.main
    y = g.op("NEG", [real(1, 4)], g.tensor(vector, "before"))
    y = g.op("FULLY_CONNECTED", [y, weight(4, 4)], vector, table("FullyConnectedOptions", weightsFormat=1))
    y = g.op("ADD", [y, y], vector, table("AddOptions", fusedActivationFunction=5))
    for name in ("FlexErf", "LSH_PROJECTION", "FlexErf"):
        y = g.op(name, [y], vector)
    g.returns(y)
    names = ["FULLY_CONNECTED with shuffled weights", "ADD with activation 5", "FlexErf", "LSH_PROJECTION"]
    assert re.findall(r"\n  (.*) \(domain", refusal(model, planish.UnsupportedError)) == names
    with pytest.raises(planish.UnsupportedError, match="FlexErf"):
        planish.convert(bytes(model), tmp_path / "m.onnx")
    assert run_command("inspect", saved("m.tflite", bytes(model))).stdout.count("(not supported)") == len(names)
    np.testing.assert_array_equal(run(model, outputs="before"), -g.feeds["t1"])


def test_a_subgraph_that_calls_itself():
    options = table("IfOptions", thenSubgraphIndex=0, elseSubgraphIndex=0)
    model = one_operator("IF", [np.array(True), 0], options=options)
    assert "call themselves" in refusal(model)


def test_a_cut_file():
    content = bytes(signed())
    for size in range(8, len(content) - 8):
        assert "cut short" in refusal(content[:size])


def test_a_damaged_file_never_crashes():
    rng = np.random.default_rng(0)
    models = [*{case.name: case.model for case in CASES}.values(), signed(), sparse_model((3, 2), "Uint8")]
    refused = 0
    for content in map(bytes, models):
        for _ in range(30):
            words = np.frombuffer(content, np.int32).copy()
            words[rng.choice(np.flatnonzero(abs(words) < 64))] = rng.choice([-1, 0, 1, 2, 3, 5, 13, 4096])
            refused += 1
            with contextlib.suppress(planish.Error):
                planish.load(words.tobytes(), threads=1)
                refused -= 1
    assert 5 * len(models) < refused < 30 * len(models)


def test_every_operator_is_tested_and_documented():
    reader = "".join(path.read_text() for path in (ROOT / "src/formats/tflite/read").glob("*.c"))
    names = {*re.findall(r"^    \{BUILTIN_(\w+),", reader, re.MULTILINE), *re.findall(r'custom = "(\w+)"', reader)}
    tests = "".join((ROOT / f"tests/python/test_tflite_{topic}.py").read_text() for topic in ("files", "graphs"))
    assert names - {case.name for case in CASES} - set(re.findall(r'"(\w+)"', tests)) <= {"CUSTOM"}
    assert names - set(re.findall(r"\w+", (ROOT / "docs/tflite.md").read_text())) <= {"CUSTOM"}


@pytest.mark.parametrize("pair", [(-1, 0), (0, 4)])
def test_a_symmetric_pad_must_lie_within_its_input(pair):
    model = one_operator("MIRROR_PAD", [np.ones(3, np.float32), const([pair])], None, table("MirrorPadOptions", mode=1))
    with pytest.raises(planish.ModelError, match="negative, or longer than that axis"):
        planish.load(bytes(model))
