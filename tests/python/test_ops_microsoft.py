"""ONNX Runtime's own operators, against ONNX Runtime."""

import ml_dtypes
import numpy as np
from operator_cases import Case, drawn, ints


def microsoft(names, rounds=16, halves=False):
    floats = [np.dtype(np.float32), *[np.dtype(np.float16)] * halves]
    return drawn(" ".join(f"com.microsoft.{name}" for name in names.split()), rounds, typed=None, floats=floats)


def tokens(d):
    """A batch size, a length and a width."""
    return d.int(1, 3), d.int(1, 6), d.pick(4, 9, 32)


@microsoft("Gelu BiasGelu FastGelu QuickGelu", 6, halves=True)
def test_gelu(d):
    x = d.reals(*tokens(d)) * 4
    if d.op.endswith(("BiasGelu", "FastGelu")):
        return Case(x, d.reals(x.shape[-1]) if "Bias" in d.op or d.flag() else None)
    return Case(x, alpha=d.maybe(1.0) if "Quick" in d.op else None)


@microsoft("SkipLayerNormalization SkipSimplifiedLayerNormalization", halves=True)
def test_skip_norm(d):
    shape = tokens(d)
    vectors = [d.maybe(d.reals(shape[2])) for _ in range(1 if "Simplified" in d.op else 2)]
    skip = d.reals(*d.pick(shape, (1, *shape[1:]), shape[1:]))
    return Case(d.reals(*shape), skip, d.reals(shape[2]), *vectors, epsilon=d.maybe(0.01))


@drawn("SimplifiedLayerNormalization", 6, typed=None)
def test_simplified_norm(d):
    shape, axis = tokens(d), d.pick(-1, 1, 2)
    return Case(d.reals(*shape), d.reals(*shape[axis:]), axis=axis, epsilon=1e-6, stash_type=1)


@microsoft("EmbedLayerNormalization", halves=True)
def test_embed_norm(d):
    (batch, length, width), has_segments = tokens(d), d.flag()
    ids, segments, positions = (np.int32(d.rng.integers(0, size, (batch, length))) for size in (11, 2, 8))
    tables = d.reals(11, width), d.reals(8, width), d.reals(2, width) if has_segments else None
    mask = d.maybe(np.int32(np.arange(length) < np.c_[d.ints(batch, 1, length)]))
    rest = d.reals(width), d.reals(width), mask, d.pick(None, positions, positions[:1])
    return Case(ids, segments if has_segments else None, *tables, *rest, outputs=d.int(2, 3))


@microsoft("QEmbedLayerNormalization", 6)
def test_quantized_embed_norm(d):
    batch, length, width = tokens(d)
    ids = [np.int32(d.rng.integers(0, size, (batch, length))) for size in (11, 2)]
    codes, scales, zeros = zip(
        *(quantized(d, np.uint8, *rows, width) for rows in ([11], [8], [2], [], [])), strict=True
    )
    return Case(*ids, *codes, d.maybe(np.ones_like(ids[0])), *scales, *zeros, outputs=2)


def padding_mask(d, batch, length, total, forms):
    """Every query sees the first key, or in the form with starts the last."""
    ends = np.int32(d.ints(batch, 1, total))
    return {
        "none": None,
        "ends": ends,
        "starts": np.int32([total] * batch + d.ints(batch, 0, max(total - length, 0))),
        "keys": np.int32(np.arange(total) < ends[:, None]),
        "pairs": np.int32((d.reals(batch, length, total) > 0) | (np.arange(total) == 0)),
    }[d.pick("none", *forms.split())]


@microsoft("Attention", 60, halves=True)
def test_attention(d):
    (batch, length, width), heads, size, past = tokens(d), d.int(1, 3), d.pick(2, 8), d.pick(0, 0, 1, 5)
    sizes = [heads * size] * 2 + [heads * (size if past or d.flag() else 5)]
    mask = padding_mask(d, batch, length, past + length, "ends starts keys pairs")
    cache = d.reals(2, batch, heads, past, size) if past else None
    bias = None if past else d.maybe(d.reals(d.pick(1, batch), d.pick(1, heads), length, length))
    return Case(
        *(d.reals(batch, length, width), d.reals(width, sum(sizes)), d.reals(sum(sizes)), mask, cache, bias),
        outputs=2 if past else 1,
        num_heads=heads,
        qkv_hidden_sizes=sizes if sizes[2] != sizes[0] else None,
        unidirectional=d.flag(),
        scale=d.maybe(0.3),
        mask_filter_value=d.maybe(-3.4e38),
    )


@microsoft("QAttention")
def test_quantized_attention(d):
    (batch, length, width), heads, past, dtype = tokens(d), d.int(1, 3), d.pick(0, 3), d.pick(np.uint8, np.int8)
    each = d.pick((), (12 * heads,))
    operands = d.codes(np.uint8, batch, length, width), d.codes(dtype, width, 12 * heads) // 2, d.reals(12 * heads)
    scales = np.float32(0.01), d.reals(*each, low=0.002, high=0.005)
    mask = padding_mask(d, batch, length, past + length, "ends keys")
    rest = d.codes(np.uint8), d.codes(dtype, *each) // 2, d.reals(2, batch, heads, past, 4) if past else None
    return Case(*operands, *scales, mask, *rest, outputs=2 if past else 1, num_heads=heads, unidirectional=d.flag())


@microsoft("MultiHeadAttention", 60, halves=True)
def test_multi_head_attention(d):
    (batch, length, _), heads, size = tokens(d), d.int(1, 3), d.pick(2, 8)
    kind = d.pick("self", "cached", "cross", "cached cross")
    keys, past = d.int(1, 7) if "cross" in kind else length, d.int(1, 4) if kind == "cached" else 0
    shape = (batch, heads, keys, size) if kind == "cached cross" else (batch, keys, heads * size)
    biases = d.maybe(d.reals(3 * heads * size))
    mask = padding_mask(d, batch, length, past + keys, "ends keys")
    bias = d.maybe(d.reals(d.pick(1, batch), d.pick(1, heads), length, past + keys))
    cache = [d.reals(batch, heads, past, size) for _ in range(2 if past else 0)]
    return Case(
        *(d.reals(batch, length, heads * size), d.reals(*shape), d.reals(*shape), biases, mask, bias, *cache),
        outputs=3 if past or (kind != "cached cross" and d.flag()) else 1,
        num_heads=heads,
        unidirectional="cross" not in kind and d.flag(),
        scale=d.maybe(0.3),
    )


def rotation_caches(d, pairs):
    angles = d.reals(24, pairs) * 3
    return np.cos(angles), np.sin(angles)


@microsoft("GroupQueryAttention", 80, halves=True)
def test_group_query_attention(d):
    groups, size, past = d.int(1, 2), d.pick(16, 32), d.pick(0, 1, 6)
    heads, length = groups * d.int(1, 3), d.pick(1, 1, 4) if past else d.int(2, 6)
    batch, total = 1 if past and length > 1 else d.int(1, 3), past + length
    parts = [d.reals(batch, length, count * size) for count in (heads, groups, groups)]
    if d.flag():
        parts = [np.concatenate(parts, -1), None, None]
    cache = [d.reals(batch, groups, past, size) for _ in range(2)]
    rotates = d.flag()
    caches = rotation_caches(d, d.pick(8, size // 2)) if rotates else (None, None)
    positions = d.maybe(np.arange(past, total) + np.zeros((batch, 1), np.int64)) if rotates else None
    bias = d.pick(None, None, d.reals(d.pick(1, batch), d.pick(1, heads), length, total))
    sink = d.pick(None, None, d.reals(heads) * 3)
    return Case(
        *(*parts, *cache, np.full(batch, total - 1, np.int32), np.int32(total), *caches, positions, bias, sink),
        constant=(7, 8),
        outputs=3,
        num_heads=heads,
        kv_num_heads=groups,
        do_rotary=rotates,
        rotary_interleaved=d.flag(),
        local_window_size=d.pick(-1, -1, 3),
        smooth_softmax=d.pick(None, None, 0, 1),
        softcap=d.maybe(1.5),
        scale=d.maybe(0.3),
    )


@microsoft("GroupQueryAttention")
def test_decoding_sequences_of_different_lengths_in_a_buffer(d):
    batch, room = d.int(2, 3), d.int(6, 12)
    lengths = np.int32(d.ints(batch, 1, room - 1))
    cache = [d.reals(batch, 2, room, 16) * (np.arange(room) < lengths[:, None])[:, None, :, None] for _ in range(2)]
    inputs = *(d.reals(batch, 1, 16 * heads) for heads in (4, 2, 2)), *cache, lengths, lengths.max() + 1
    options = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": d.flag(), "local_window_size": d.pick(-1, 3)}
    return Case(*inputs, *rotation_caches(d, 8), constant=(7, 8), outputs=3, **options)


@microsoft("RotaryEmbedding", 32, halves=True)
def test_rotary(d):
    (batch, length, _), heads, size = tokens(d), d.int(1, 3), d.pick(4, 16)
    rotated = d.pick(0, size // 2)
    x = d.reals(*d.pick((batch, length, heads * size), (batch, heads, length, size)))
    positions = d.pick(ints(d.int(0, 9)), d.rng.integers(0, 24, (batch, length)))
    options = {"num_heads": heads if rotated else d.maybe(heads), "rotary_embedding_dim": rotated}
    return Case(x, positions, *rotation_caches(d, (rotated or size) // 2), interleaved=d.flag(), **options)


@microsoft("MatMulNBits", 60, halves=True)
def test_matmul_n_bits(d):
    bits, block, depth, rows = d.pick(2, 4, 4, 4, 8), d.pick(16, 32, 128), d.pick(16, 40, 96, 256), d.int(1, 20)
    blocks = -(-depth // block)
    zeros = [
        None,
        d.codes(np.uint8, rows, -(-blocks * bits // 8)),
        *[d.reals(rows, blocks, low=5, high=9)] * (bits == 4),
    ]
    scales, zeros = d.reals(rows, blocks) / 2**bits, d.pick(*zeros)
    if d.flag():  # as older files have them
        scales, zeros = scales.ravel(), None if zeros is None else zeros.ravel()
    a, b = d.reals(*d.ints(d.int(1, 2), 1, 4), depth), d.codes(np.uint8, rows, blocks, block * bits // 8)
    sizes = {"K": depth, "N": rows, "bits": bits, "block_size": block}
    return Case(a, b, scales, zeros, None, d.maybe(d.reals(rows)), constant=(1, 2, 3), **sizes)


@microsoft("MatMulBnb4", halves=True)
def test_matmul_bnb4(d):
    depth, rows, block = d.pick(16, 40, 96), d.int(1, 9), d.pick(16, 64)
    weights = d.codes(np.uint8, depth * rows // 2), d.reals(-(-depth * rows // block), low=0.1)
    return Case(d.reals(2, d.int(1, 3), depth), *weights, K=depth, N=rows, block_size=block, quant_type=d.flag())


@microsoft("GatherBlockQuantized", 32, halves=True)
def test_gather_block_quantized(d):
    dtype, block, blocks = d.pick(np.uint8, ml_dtypes.int4, ml_dtypes.uint4), d.pick(16, 32), d.int(1, 4)
    bits = d.pick(4, 8) if dtype is np.uint8 else 4
    per_element = 8 // bits if dtype is np.uint8 else 1
    codes, zeros = d.codes(dtype, 7, blocks * block // per_element), d.codes(dtype, 7, -(-blocks // per_element))
    inputs = codes, d.indices(7, 2, d.int(1, 3)), d.reals(7, blocks), d.maybe(zeros)
    return Case(*inputs, constant=(0, 3), bits=bits, block_size=block, gather_axis=0, quantize_axis=1)


@microsoft("FusedConv")
def test_fused_conv(d):
    name, parameters = d.pick(
        ("Relu", None), ("Tanh", None), ("LeakyRelu", [0.2]), ("Clip", [-0.5, 0.6]), ("HardSigmoid", [0.3, 0.4])
    )
    inputs = d.reals(2, 4, 5, 6), d.reals(6, 2, 3, 3), d.maybe(d.reals(6)), d.maybe(d.reals(2, 6, 5, 6))
    return Case(*inputs, group=2, pads=[1] * 4, activation=name, activation_params=parameters)


@microsoft("FusedGemm", 8)
def test_fused_gemm(d):
    name, alpha = d.pick(("Relu", None), ("Sigmoid", None), ("LeakyRelu", 0.2))
    return Case(d.reals(3, 5), d.reals(4, 5), d.maybe(d.reals(4)), transB=1, activation=name, activation_alpha=alpha)


@microsoft("FusedMatMul", 32, halves=True)
def test_fused_matmul(d):
    batch, (m, k, n), flags = d.ints(d.int(1, 2), 1, 3), d.ints(3, 1, 6), {}
    operands = []
    for name, shape in (("A", [m, k]), ("B", [k, n])):
        flags[f"trans{name}"], flags[f"transBatch{name}"] = d.flag(), d.flag()
        first, second = shape[::-1] if flags[f"trans{name}"] else shape
        operands.append(
            d.reals(first, *batch, second) if flags[f"transBatch{name}"] else d.reals(*batch, first, second)
        )
    return Case(*operands, alpha=d.maybe(0.25), **flags)


@microsoft("DynamicQuantizeMatMul MatMulIntegerToFloat")
def test_dynamic_matmul(d):
    shape, n, dtype = tokens(d), d.int(1, 20), d.pick(np.uint8, np.int8)
    each = d.pick((), (n,))
    b, scale = d.codes(dtype, shape[2], n) // 2, d.reals(*each, low=0.01, high=0.02)
    zero, bias = d.maybe(d.codes(dtype, *each) // 2), d.maybe(d.reals(n))
    if "Dynamic" in d.op:
        return Case(d.reals(*shape), b, scale, zero, bias)
    return Case(d.codes(np.uint8, *shape), b, np.float32(0.02), scale, d.maybe(d.codes(np.uint8)), zero, bias)


def parameters(d, dtype):
    """A scale and a zero point."""
    return d.reals(low=0.02, high=0.05), d.codes(dtype)


def quantized(d, dtype, *shape):
    return d.codes(dtype, *shape), *parameters(d, dtype)


@microsoft("QLinearAdd QLinearMul QLinearWhere QLinearConcat")
def test_qlinear_of_several(d):
    dtype, shape = d.pick(np.uint8, np.int8), d.shape(1, empty=False)
    if "Concat" in d.op:
        parts = [part for _ in range(d.int(1, 3)) for part in quantized(d, dtype, *shape)]
        return Case(*parameters(d, dtype), *parts, axis=d.axis(len(shape)), steps=1)
    condition = [d.reals(*shape) > 0] * ("Where" in d.op)
    operands = *quantized(d, dtype, *shape), *quantized(d, dtype, *d.broadcastable(shape))
    return Case(*condition, *operands, *parameters(d, dtype), steps=1)


@microsoft("QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QLinearGlobalAveragePool QLinearAveragePool")
def test_qlinear_of_one(d):
    dtype, name = d.pick(np.uint8, np.int8), d.op.rpartition("QLinear")[2]
    window = {
        "kernel_shape": [2, 3],
        "strides": d.ints(2, 1, 2),
        "pads": d.ints(4, 0, 1),
        "count_include_pad": d.flag(),
    }
    attributes = {
        "LeakyRelu": {"alpha": 0.2},
        "Softmax": {"axis": d.axis(4), "opset": d.pick(11, 13)},
        "GlobalAveragePool": {"channels_last": d.flag()},
        "AveragePool": {"channels_last": d.flag(), **window},
    }.get(name, {})
    output = (np.float32(1 / 256), dtype(np.iinfo(dtype).min)) if name == "Softmax" else parameters(d, dtype)
    return Case(*quantized(d, dtype, *d.ints(4, 3, 6)), *output, constant=(1, 2, 3, 4), steps=1, **attributes)


@microsoft("QGemm", 24)
def test_qgemm(d):
    (m, k, n), dtype, flips = d.ints(3, 1, 12), d.pick(np.uint8, np.int8), d.flag()
    each = d.pick((), (n,))
    b = (
        d.codes(dtype, *((n, k) if flips else (k, n))) // 2,
        d.reals(*each, low=0.001, high=0.004),
        d.codes(dtype, *each),
    )
    bias, output = d.maybe(d.indices(9000, n, dtype=np.int32)), d.pick((), parameters(d, np.uint8))
    return Case(*quantized(d, np.uint8, m, k), *b, bias, *output, transB=flips, alpha=d.maybe(0.5), steps=1)


@microsoft("QuantizeLinear DequantizeLinear", 12)
def test_quantize(d):
    dtype, each = d.pick(np.uint8, np.int8, np.uint16, np.int16), d.pick((), (3,))
    x = d.codes(dtype, 2, 3, 5) if "Dequantize" in d.op else d.reals(2, 3, 5) * 9
    return Case(x, d.reals(*each, low=0.02, high=0.05), d.codes(dtype, *each), axis=1)


@microsoft("DynamicQuantizeLSTM")
def test_dynamic_lstm(d):
    (batch, length, width), size, ways, dtype = tokens(d), d.int(2, 9), d.int(1, 2), d.pick(np.uint8, np.int8)
    each = d.pick((ways,), (ways, 4 * size))
    weights = [d.codes(dtype, ways, rows, 4 * size) // 2 for rows in (width, size)]
    states = [d.maybe(d.reals(ways, batch, size)) for _ in range(2)]
    scaling = d.reals(*each, low=0.002, high=0.005), np.full(each, 64 * (dtype is np.uint8), dtype)
    inputs = d.reals(length, batch, width), *weights, d.reals(ways, 8 * size), None, *states, None, *scaling, *scaling
    # ONNX Runtime rounds the activations to 8 bits at every step, and we do not.
    return Case(*inputs, outputs=3, hidden_size=size, direction=["forward", "bidirectional"][ways - 1], tolerance=1e-2)
