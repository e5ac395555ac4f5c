"""Arithmetic, reductions, products, norms, recurrent layers, quantization and signals."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from operator_cases import Case, check_model, drawn, ints, is_float, run_reference
from support import make_model, one_node_model, run_planish

import planish


@drawn("Add Sub Mul Div Max Min Less LessOrEqual Greater GreaterOrEqual Equal")
def test_binary(d):
    shape = d.shape()
    x, y = (d.data(*d.broadcastable(shape)) for _ in range(2))
    return Case(x, np.where(y == 0, 1, y) if d.op == "Div" else y, oracle=run_reference)


@drawn("Mod")
def test_mod(d):
    shape, truncates = d.shape(), is_float(d.dtype) or d.flag()
    x, y = (d.data(*d.broadcastable(shape)) for _ in range(2))
    return Case(x * 7, np.where(y == 0, 2, y), fmod=truncates, formula=np.fmod if truncates else np.mod)


@drawn("Abs Neg Sign Relu Floor Ceil Round Erf Exp Tanh Sigmoid Softplus Softsign Elu Selu HardSwish Mish Gelu", 8)
def test_unary(d):
    return Case(d.data(*d.shape()))


@drawn("Clip")
def test_clip(d):
    return Case(d.data(*d.shape()), d.maybe(d.data()), d.maybe(d.data()), oracle=run_reference)


@drawn("Cast", 150, typed=None)
def test_cast(d):
    types = (
        bool,
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
        "float16",
        "float32",
        "float64",
    )
    source, target = (np.dtype(d.pick(*types, ml_dtypes.bfloat16)) for _ in range(2))
    x = d.reals(d.pick(0, 5, 1100), low=0 if "u" in source.kind + target.kind else -120, high=120).astype(source)
    return Case(x, to=helper.np_dtype_to_tensor_dtype(target), formula=lambda x: x.astype(target))


@drawn("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare")
def test_reduce(d):
    shape = d.shape(empty=d.op != "ReduceMean")
    x, axes = d.data(*shape), d.maybe(ints(*d.axes(len(shape))))
    if d.op == "ReduceProd":
        x = np.sign(x) * (1 + x / 64 * is_float(d.dtype))
    if d.dtype.kind == "b" and not x.size:
        x = d.data(*np.maximum(shape, 1))
    return Case(x, axes, keepdims=d.flag(), noop_with_empty_axes=d.flag(0.2), oracle=run_reference)


@drawn("ReduceLogSum ReduceLogSumExp", 12, typed=None)
def test_reduce_logarithms(d):
    shape = d.shape(1, empty=False)
    return Case(d.reals(*shape, low=0.1, high=200), ints(*d.axes(len(shape), 1)), keepdims=d.flag())


@drawn("CumSum", 32)
def test_cum_sum(d):
    shape = d.shape(1)
    return Case(d.data(*shape), np.int64(d.axis(len(shape))), exclusive=d.flag(), reverse=d.flag())


@drawn("Softmax LogSoftmax Hardmax")
def test_softmax(d):
    shape = d.shape(1)
    return Case(d.data(*shape) * d.pick(1, 60), axis=d.axis(len(shape)))


@drawn("MatMul", 60)
def test_matmul(d):
    batch, (m, k, n) = d.ints(d.int(0, 2), 1, 3), (d.pick(0, 1, 1, 2, 5, 5, 16, 17, 35, 67) for _ in range(3))
    left = [k] if d.flag(0.15) else [*d.broadcastable(batch), m, k]
    right = [k] if d.flag(0.15) else [*d.broadcastable(batch), k, n]
    return Case(d.data(*left), d.data(*right), formula=np.matmul)


@drawn("Gemm", 40)
def test_gemm(d):
    (m, k, n), flips = d.ints(3, 1, 35), (d.flag(), d.flag())
    a, b = (d.data(*shape[:: -1 if flip else 1]) for shape, flip in zip(([m, k], [k, n]), flips, strict=True))
    factors = {"alpha": d.pick(1.0, 2.0), "beta": d.pick(0.0, 1.0, 3.0)}
    return Case(a, b, d.maybe(d.data(*d.broadcastable([m, n]))), transA=flips[0], transB=flips[1], **factors)


@drawn("Einsum", 80)
def test_einsum(d):
    sizes, batch = dict(zip("abcDe", d.ints(5, 1, 4), strict=True)), d.maybe(d.ints(d.int(0, 2), 1, 3))
    terms = ["".join(d.pick(*sizes) for _ in range(d.int(0, 3))) for _ in range(d.int(1, 3))]
    letters, dots = sorted(set("".join(terms))), "" if batch is None else "..."
    result = "".join(d.rng.permutation(letters)[: d.int(0, len(letters))])
    equation = ",".join(dots + term for term in terms) + d.pick("", f"->{dots}{result}", f" -> {result}{dots}")
    operands = [d.data(*(d.pick(size, 1) for size in batch or ()), *map(sizes.get, term)) for term in terms]
    return Case(*operands, equation=equation or "->", formula=lambda *xs: np.einsum(equation, *xs))


@drawn("LayerNormalization RMSNormalization", typed=None)
def test_layer_norm(d):
    shape = [*d.shape(0, 3, empty=False), d.int(3, 40)]
    axis = d.axis(len(shape))
    scale, bias = d.reals(*shape[axis:]), d.maybe(d.reals(*shape[axis:]))
    if d.op == "RMSNormalization":
        return Case(d.reals(*shape), scale, axis=axis, epsilon=d.maybe(0.01))
    return Case(d.reals(*shape), scale, bias, axis=axis, epsilon=d.maybe(0.01), outputs=d.pick(1, 3))


@drawn("BatchNormalization InstanceNormalization GroupNormalization LRN", 12, typed=None)
def test_channel_norm(d):
    groups = d.int(1, 4)
    count = groups * d.int(1, 5)
    x = d.reals(d.int(1, 2), count, *d.ints(2 if d.op == "LRN" else d.int(1, 3), 3, 6))
    if d.op == "LRN":
        return Case(x, size=d.pick(1, 3, 5), alpha=0.3, beta=d.pick(0.5, 0.75), bias=2.0)
    statistics = [d.reals(count), d.reals(count, low=0.1)] * (d.op == "BatchNormalization")
    return Case(x, d.reals(count), d.reals(count), *statistics, num_groups=groups if "Group" in d.op else None)


@drawn("Attention", 48, typed=None)
def test_attention(d):
    batch, groups, queries, keys, width, value_width = d.int(1, 2), d.int(1, 2), *d.ints(4, 1, 9)
    heads, past, is_causal = groups * d.int(1, 3), d.maybe(d.int(1, 4)), d.flag()
    q, k, v = d.reals(batch, heads, queries, width), *(d.reals(batch, groups, keys, w) for w in (width, value_width))
    counts = {}
    if d.flag():
        q, k, v = (x.swapaxes(1, 2).reshape(batch, x.shape[2], -1) for x in (q, k, v))
        counts = {"q_num_heads": heads, "kv_num_heads": groups}
    mask = d.reals(*d.broadcastable([batch, heads]), queries, keys + (past or 0))
    mask = d.pick(None, mask, (mask > 0) | (np.arange(mask.shape[-1]) == 0))
    cache = [d.reals(batch, groups, past, w) for w in (width, value_width)] if past else []
    options = {"is_causal": is_causal, "scale": d.maybe(0.4), "softcap": d.maybe(1.5)}
    return Case(q, k, v, mask, *cache, outputs=3 if past else 1, oracle=run_reference, **options, **counts)


@drawn("RNN GRU LSTM", 40)
def test_recurrent(d):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.op]
    direction = d.pick("forward", "reverse", "bidirectional")
    ways, steps, batch, width, size = 1 + (direction == "bidirectional"), d.int(1, 5), d.int(1, 3), *d.ints(2, 1, 19)
    weights = [d.reals(ways, gates * size, columns) / 2 for columns in (width, size)]
    inputs = [d.reals(ways, 2 * gates * size), np.int32(d.ints(batch, 0, steps)), d.reals(ways, batch, size)]
    attributes = {"direction": direction, "hidden_size": size, "clip": d.pick(None, None, 0.7)}
    if d.flag(0.3):
        attributes["activations"] = [d.pick("Sigmoid", "Tanh", "Softsign") for _ in range(functions * ways)]
    if d.op == "GRU":
        attributes["linear_before_reset"] = d.flag()
    if d.op == "LSTM":
        inputs += [d.reals(ways, batch, size), d.reals(ways, 3 * size)]
        attributes["input_forget"] = d.flag(0.2)
    outputs = d.int(1, 2 + (d.op == "LSTM"))
    return Case(d.data(steps, batch, width), *weights, *map(d.maybe, inputs), outputs=outputs, **attributes)


@drawn("RNN GRU LSTM", 6, typed=None)
def test_recurrent_with_the_batch_first(d):
    rows, (batch, steps, width) = 5 * {"RNN": 1, "GRU": 3, "LSTM": 4}[d.op], d.ints(3, 1, 4)
    inputs = d.reals(batch, steps, width), d.reals(1, rows, width), d.reals(1, rows, 5), d.reals(1, 2 * rows)
    return Case(*inputs, hidden_size=5, layout=1, outputs=2, oracle=run_reference)


@drawn("QuantizeLinear DequantizeLinear", 72, typed=None)
def test_quantize(d):
    dtype = d.pick(np.uint8, np.int8, np.uint8, np.int8, np.uint16, np.int16, ml_dtypes.int4, ml_dtypes.uint4)
    shape = d.shape(1, empty=False)
    axis, block = d.axis(len(shape)), d.pick(0, 0, 2, 16)
    shape[d.axis(len(shape))] = d.pick(2, 37, 600)
    each = d.pick([], [shape[axis]])
    if block:
        each = list(shape)
        each[axis] = -(-shape[axis] // block)
    scale = d.pick(np.full(each, 0.5, np.float32), d.reals(*each, low=0.01))  # halves make ties
    x = np.round(d.reals(*shape) * 400) / 4 if d.op == "QuantizeLinear" else d.codes(dtype, *shape)
    return Case(x, scale, d.codes(dtype, *each), axis=axis, block_size=block, oracle=run_reference)


@drawn("DynamicQuantizeLinear", typed=None)
def test_dynamic_quantize(d):
    return Case(d.reals(*d.shape(empty=False)) * d.pick(0, 1, 30) + d.pick(-2, 0, 2), outputs=3)


@drawn("MatMulInteger QLinearMatMul", typed=None)
def test_integer_matmul(d):
    (m, k, n), dtype = d.ints(3, 1, 35), d.pick(np.uint8, np.int8)
    a, b, each = d.codes(np.uint8, *d.ints(d.int(0, 2), 1, 3), m, k), d.codes(dtype, k, n) // 2, d.pick((), (n,))
    zeros = d.codes(np.uint8), d.codes(dtype, *each)
    if d.op == "MatMulInteger":
        return Case(a, b, *map(d.maybe, zeros))
    scales = np.float32(0.02), d.reals(*each, low=0.002, high=0.01), np.float32(0.13)
    return Case(a, scales[0], zeros[0], b, scales[1], zeros[1], scales[2], d.codes(np.uint8), steps=1)


def as_complex(x):
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def as_parts(z):
    return np.stack([z.real, z.imag], -1).astype(np.float32)


@drawn("DFT", 60)
def test_dft(d):
    shape, parts, inverse = d.ints(d.int(1, 3), 1, 4), d.int(1, 2), d.flag()
    axis, onesided = d.int(0, len(shape) - 1), parts == 1 and not inverse and d.flag()
    shape[axis], length = d.pick(d.int(1, 40), d.int(1, 300), 256, 400), d.maybe(np.int64(d.int(1, 80)))
    transform = np.fft.rfft if onesided else np.fft.ifft if inverse else np.fft.fft
    inputs = d.data(*shape, parts), length, np.int64(axis - d.flag() * (len(shape) + 1))
    return Case(
        *inputs,
        inverse=inverse,
        onesided=onesided,
        formula=lambda x, *_: as_parts(transform(as_complex(x), length, axis)),
    )


@drawn("STFT", 32)
def test_stft(d):
    length, step, parts = d.pick(d.int(1, 80), 128, 400), d.int(1, 50), d.int(1, 2)
    onesided, window = parts == 1 and d.flag(), d.maybe(d.data(length))

    def formula(x, _, window, __=None):
        frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), length, 1)[:, ::step]
        return as_parts((np.fft.rfft if onesided else np.fft.fft)(frames * (1 if window is None else window)))

    x, given = d.data(d.int(1, 2), length + d.int(0, 200), parts), np.int64(length)
    return Case(
        x, np.int64(step), window, given if window is None else d.maybe(given), onesided=onesided, formula=formula
    )


def test_numerals_reach_the_top_of_uint64():
    numerals = np.array(["1e19", "9223372036854775808.0", "18446744073709551615", "7.9"], object)
    model, feeds = one_node_model("Cast", [numerals], to=TensorProto.UINT64)
    assert run_planish(model, feeds)["y0"].tolist() == [10**19, 2**63, 2**64 - 1, 7]


def test_bit_cast_makes_any_byte_but_zero_plainly_true():
    x = np.arange(256, dtype=np.uint8)
    feeds = {"x": x, "true": np.ones(256, bool)}
    nodes = [
        helper.make_node("BitCast", ["x"], ["flags"], to=TensorProto.BOOL),
        helper.make_node("Equal", ["flags", "true"], ["same"]),
        helper.make_node("Cast", ["flags"], ["reals"], to=TensorProto.FLOAT),
    ]
    check_model(make_model(nodes, feeds, ["same", "reals"], {}), feeds, [x != 0, np.float32(x != 0)])


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("Cast", {"to": 2**40}, "attribute to is 1099511627776, which is no element type"),
        ("EyeLike", {"dtype": TensorProto.STRING}, "attribute dtype is string, but must be one of float32, "),
        ("RandomUniformLike", {}, "attribute dtype, by default, is int32, but must be one of float32, "),
    ],
)
def test_an_attribute_that_names_a_wrong_type_is_refused(op, attributes, message):
    model, _ = one_node_model(op, [np.zeros((2, 2), np.int32)], **attributes)
    with pytest.raises(planish.ModelError, match=message):
        planish.load(model.SerializeToString())
