"""Models as ONNX Runtime's optimizers and quantizers write them."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from operator_cases import Draw
from support import parse_model, relative_error, run_onnxruntime

import planish

# One layer of BERT, in the form that PyTorch exports.
ENCODER = """(int64[batch, 6] input_ids, int64[batch, 6] attention_mask) => (float[batch, 6, 32] y)
    <int64[4] to_heads = {0, 0, 2, 16}, int64[3] to_rows = {0, 0, 32}, int64[1] first = {1}, int64[1] second = {2},
     int64[1, 6] places = {0, 1, 2, 3, 4, 5}, float one = {1}, float half = {0.5}, float root_2 = {1.4142135},
     float root_width = {4}, float hidden = {-10000}> {
    word = Gather(words, input_ids)  place = Gather(positions, places)  embedded = Add(word, place)
    x = LayerNormalization<axis = -1>(embedded, gamma_0, beta_0)
    m1 = Unsqueeze(attention_mask, first)  m2 = Unsqueeze(m1, second)  m3 = Cast<to = 1>(m2)
    m4 = Sub(one, m3)  mask = Mul(m4, hidden)
    q1 = MatMul(x, w_q)  q2 = Add(b_q, q1)  q3 = Reshape(q2, to_heads)  q = Transpose<perm = [0, 2, 1, 3]>(q3)
    k1 = MatMul(x, w_k)  k2 = Add(b_k, k1)  k3 = Reshape(k2, to_heads)  k = Transpose<perm = [0, 2, 3, 1]>(k3)
    v1 = MatMul(x, w_v)  v2 = Add(b_v, v1)  v3 = Reshape(v2, to_heads)  v = Transpose<perm = [0, 2, 1, 3]>(v3)
    s1 = MatMul(q, k)  s2 = Div(s1, root_width)  s3 = Add(s2, mask)  s = Softmax<axis = -1>(s3)
    a1 = MatMul(s, v)  a2 = Transpose<perm = [0, 2, 1, 3]>(a1)  a3 = Reshape(a2, to_rows)
    a4 = MatMul(a3, w_o)  a5 = Add(b_o, a4)  a6 = Add(a5, x)  a = LayerNormalization<axis = -1>(a6, gamma_1, beta_1)
    f1 = MatMul(a, w_up)  f2 = Add(b_up, f1)
    g1 = Div(f2, root_2)  g2 = Erf(g1)  g3 = Add(g2, one)  g4 = Mul(f2, g3)  g = Mul(g4, half)
    d1 = MatMul(g, w_down)  d2 = Add(b_down, d1)  d3 = Add(d2, a)
    y = LayerNormalization<axis = -1>(d3, gamma_2, beta_2)
}"""
LAYERS = ("q", "k", "v", "o", "up", "down")
ENCODER_WEIGHTS = {
    "words": (20, 32),
    "positions": (8, 32),
    **{f"w_{name}": (32, 32) for name in LAYERS},
    **{f"b_{name}": (32,) for name in LAYERS},
    **{f"{name}_{i}": (32,) for name in ("gamma", "beta") for i in range(3)},
}

CLASSIFIER = """(float[batch, 3, 8, 8] x) => (float[batch, 5] y, float[batch, 5] scores) {
    c1 = Conv<pads = [1, 1, 1, 1]>(x, w_1, b_1)  r1 = Relu(c1)
    c2 = Conv<pads = [1, 1, 1, 1], group = 8>(r1, w_2, b_2)  r2 = LeakyRelu<alpha = 0.1>(c2)
    gate = Sigmoid(r2)  gated = Mul(r2, gate)  sum = Add(gated, r1)
    mean = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(sum)
    most = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(sum)
    both = Concat<axis = 1>(mean, most)  pooled = GlobalAveragePool(both)  flat = Flatten(pooled)
    scores = Gemm<transB = 1>(flat, w_3, b_3)  y = Softmax(scores)
}"""
CLASSIFIER_WEIGHTS = {"w_1": (8, 3, 3, 3), "b_1": (8,), "w_2": (8, 1, 3, 3), "b_2": (8,), "w_3": (5, 16), "b_3": (5,)}

TOKENS = {"input_ids": np.arange(12).reshape(2, 6), "attention_mask": np.int64(np.arange(6) < [[6], [4]])}
IMAGES = {"x": Draw(1).reals(2, 3, 8, 8)}
QUANTIZED_TOLERANCE = 2e-2


def build(graph, weights):
    model, draw = parse_model(f"tiny {graph}"), Draw(0)
    for name, shape in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(draw.reals(*shape) / 2 + ("gamma" in name), name))
    for index, node in enumerate(model.graph.node):
        node.name = f"node_{index}"
    return model


def optimized_by_session(model, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return onnx.load(options.optimized_model_filepath)


def optimized_encoder(multi_head=False):
    from onnxruntime.transformers import fusion_options, optimizer

    options = fusion_options.FusionOptions("bert")
    options.use_multi_head_attention = multi_head
    model = optimizer.optimize_by_fusion(build(ENCODER, ENCODER_WEIGHTS), "bert", 2, 32, options).model
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


def quantized_dynamically(model, folder, **options):
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(model, folder / "dynamic.onnx", reduce_range=True, extra_options=extra, **options)
    return onnx.load(folder / "dynamic.onnx")


def check(model, feeds, operators, tolerance):
    assert set(operators.split()) <= {node.op_type for node in model.graph.node}
    feeds = {
        x.name: feeds[x.name].astype(onnx.helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type))
        for x in model.graph.input
    }
    expected = run_onnxruntime(model, feeds)
    for backend in ("reference", "cpu"):
        assert (
            relative_error(planish.load(model.SerializeToString(), backend=backend).run(feeds), expected) <= tolerance
        )


@pytest.mark.parametrize("attention", ["Attention", "MultiHeadAttention"])
def test_fused_encoder(attention):
    model = optimized_encoder(attention == "MultiHeadAttention")
    check(model, TOKENS, f"{attention} EmbedLayerNormalization BiasGelu SkipLayerNormalization", 1e-5)


def test_graphs_that_a_session_saves(tmp_path):
    check(optimized_by_session(build(ENCODER, ENCODER_WEIGHTS), tmp_path), TOKENS, "SkipLayerNormalization", 1e-5)
    check(optimized_by_session(build(CLASSIFIER, CLASSIFIER_WEIGHTS), tmp_path), IMAGES, "FusedConv QuickGelu", 1e-5)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantization(per_channel, tmp_path):
    model = quantized_dynamically(build(ENCODER, ENCODER_WEIGHTS), tmp_path, per_channel=per_channel)
    check(model, TOKENS, "DynamicQuantizeLinear MatMulInteger", QUANTIZED_TOLERANCE)
    check(optimized_by_session(model, tmp_path), TOKENS, "DynamicQuantizeMatMul", QUANTIZED_TOLERANCE)
    model = quantized_dynamically(optimized_encoder(), tmp_path, per_channel=per_channel)
    check(model, TOKENS, "QAttention", QUANTIZED_TOLERANCE)


def test_dynamic_quantization_of_lstm(tmp_path):
    graph = """(float[5, 2, 4] x) => (float[5, 2, 2, 3] y) {
        y = LSTM<hidden_size = 3, direction = "bidirectional">(x, w, r)
    }"""
    model = quantized_dynamically(build(graph, {"w": (2, 12, 4), "r": (2, 12, 3)}), tmp_path, per_channel=True)
    check(model, {"x": Draw(2).reals(5, 2, 4)}, "DynamicQuantizeLSTM", QUANTIZED_TOLERANCE)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([IMAGES])

    def get_next(self):
        return next(self.batches, None)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("form", "activations", "operators"),
    [
        ("QOperator", "QUInt8", "QLinearConv QLinearAdd QLinearMul QLinearConcat QLinearSoftmax QGemm"),
        ("QDQ", "QInt8", "QuantizeLinear DequantizeLinear"),
    ],
)
def test_static_quantization(form, activations, operators, per_channel, tmp_path):
    onnx.save(build(CLASSIFIER, CLASSIFIER_WEIGHTS), tmp_path / "float.onnx")
    options = {"quant_format": quantization.QuantFormat[form], "activation_type": quantization.QuantType[activations]}
    paths = tmp_path / "float.onnx", tmp_path / "static.onnx"
    quantization.quantize_static(*paths, Calibration(), per_channel=per_channel, reduce_range=True, **options)
    check(onnx.load(paths[1]), IMAGES, operators, QUANTIZED_TOLERANCE)


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_block_quantization(is_symmetric):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model = build(ENCODER, ENCODER_WEIGHTS)
    quantizer = MatMulNBitsQuantizer(
        model, block_size=16, is_symmetric=is_symmetric, op_types_to_quantize=("MatMul", "Gather")
    )
    quantizer.process()
    check(quantizer.model.model, TOKENS, "MatMulNBits GatherBlockQuantized", 1e-5)
