"""One-operator TFLite models, for every builtin that Planish reads and across its options."""

import itertools
import struct
from dataclasses import dataclass, field

import numpy as np
from flatbuffers import flexbuffers
from tflite_models import Tensor, const, one_operator, result, table, variable

rng = np.random.default_rng(5)
BOTH = (False, True)
SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
BOOL, INT32, INT64 = result("bool"), result("int32"), result("int64")


@dataclass
class Case:
    name: str
    inputs: tuple
    out: object
    kind: str | None
    options: dict
    custom: bytes | None
    steps: int  # by how much quantized results may differ
    error: float  # the relative error that float results may have
    xnnpack: bool
    model: object = field(init=False)

    def __post_init__(self):
        options = table(self.kind + "Options", **self.options) if self.kind else None
        self.model = one_operator(self.name, self.inputs, self.out, options, self.custom)


CASES = []


def case(name, *inputs, out=None, kind=None, custom=None, steps=1, error=1e-5, xnnpack=False, **options):
    CASES.append(Case(name, inputs, out, kind, options, custom, steps, error, xnnpack))


def real(*shape, scale=1.0):
    return np.asarray(rng.normal(0, scale, shape), np.float32)


def weight(*shape):
    return const(real(*shape, scale=0.5))


def ints(*shape, low=-9, high=10, dtype=np.int32):
    return np.asarray(rng.integers(low, high, shape), dtype)


def flags(*shape):
    return rng.random(shape) < 0.5


def i32(*elements):
    return np.array(elements, np.int32)


def quantized(*shape, dtype="int8", span=4.0, is_constant=False, axis=None, zero=None):
    """Random integers over the type's range, which stands for about -span to span."""
    limits = np.iinfo(dtype)
    data = ints(*shape, low=limits.min + 1, high=limits.max + 1, dtype=dtype)
    scale = 2 * span / (limits.max - limits.min) * (1 if axis is None else rng.uniform(0.5, 1, shape[axis]))
    if zero is None:
        zero = 120 if dtype == "uint8" else 0 if is_constant or dtype == "int16" else -7
    return Tensor(data, is_constant=is_constant, scale=scale, zero=zero, axis=axis or 0)


def narrow(*shape, **options):
    return quantized(*shape, span=0.7, is_constant=True, **options)


def like(x, times=1.0):
    return result(x.data.dtype.name, scale=x.scale * times, zero=x.zero)


def bias(x, w, count):
    dtype = np.int64 if x.data.dtype == np.int16 else np.int32
    return const(ints(count, low=-3000, high=3000, dtype=dtype), scale=np.float32(x.scale) * np.float32(w.scale))


def elementwise():
    for name in ("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOGISTIC", "NEG"):
        case(name, real(2, 9, scale=4))
    for name in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"):
        case(name, real(2, 9, scale=4))
    for name in ("SIGN", "SIN", "SQUARE", "TANH", "ZEROS_LIKE", "LOG_SOFTMAX"):
        case(name, real(2, 9, scale=4))
    for name in ("LOG", "SQRT", "RSQRT"):
        case(name, abs(real(2, 9)))
    case("ROUND", np.arange(-3, 3, 0.25, np.float32))
    case("LEAKY_RELU", real(2, 9), kind="LeakyRelu", alpha=0.3)
    for approximate in BOTH:
        case("GELU", real(2, 9, scale=2), kind="Gelu", approximate=approximate)
    for name, activation in itertools.product(("Add", "Sub", "Mul", "Div"), range(4)):
        case(name.upper(), real(2, 1, 5, scale=5), weight(3, 1), kind=name, fusedActivationFunction=activation)
    for name in ("ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"):
        case(name, ints(4, 4), i32(2, -3, 4, -1), out=INT32)
    for name in ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"):
        case(name, real(4, 4, scale=3), real(4))
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        case(name, ints(4, 6, low=0, high=3), ints(6, low=0, high=3), out=BOOL)
    case("LOGICAL_AND", flags(3, 5), flags(5), out=BOOL)
    case("LOGICAL_OR", flags(3, 5), flags(5), out=BOOL)
    case("LOGICAL_NOT", flags(3, 5), out=BOOL)
    case("POW", abs(real(3, 4)), real(4))
    case("PRELU", real(1, 3, 3, 4), weight(1, 1, 4))
    case("ATAN2", *np.float32(list(itertools.product((-2, -0.0, 0, 3), repeat=2))).T.copy())
    case("BITWISE_XOR", ints(3, 4), ints(4), out=INT32)
    case("RIGHT_SHIFT", ints(3, 4, low=-999, high=999), i32(0, 1, 4, 31), out=INT32)
    case("ADD_N", real(2, 3), real(2, 3), real(2, 3))
    case("SELECT", flags(4), real(4, 2, 4), real(4, 2, 4))
    case("SELECT", flags(4, 2), real(4, 2), real(4, 2))
    case("SELECT_V2", flags(4), real(4, 1), real(3, 1, 4))
    case("CAST", real(9, scale=5), out=INT32)
    case("CAST", ints(9, low=0, high=3), out=BOOL)
    case("CAST", ints(9, low=0, high=200, dtype=np.uint8))
    case("BITCAST", ints(5), out=result("uint32"))
    case("FAKE_QUANT", real(40), kind="FakeQuant", min=-0.9, max=1.7, numBits=5)
    case("BUCKETIZE", np.float32([np.nan, 0]), out=INT32, kind="Bucketize", boundaries=[-1, 0.2])
    case("BUCKETIZE", np.arange(-2, 3, 0.5, np.float32), out=INT32, kind="Bucketize", boundaries=[-1, 0.2, 2])


def reductions():
    for name, keeps in itertools.product(("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"), BOTH):
        case(name, real(2, 3, 4, 2), const([1, -2, 1] if keeps else 0), kind="Reducer", keepDims=keeps)
    case("SUM", real(2, 3), const(i32()), kind="Reducer")
    case("SUM", real(2, 3), i32(1), kind="Reducer", keepDims=True)
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        case(name, flags(12, 2), const([1]), out=BOOL, kind="Reducer")
    case("ARG_MAX", ints(3, 9, low=0, high=3), const(-1), out=INT32, kind="ArgMax", outputType=2)
    case("ARG_MIN", real(3, 4, 2), const([1]), out=INT64, kind="ArgMin", outputType=4)
    for exclusive, reverse in itertools.product(BOTH, BOTH):
        case("CUMSUM", real(2, 5), const(1), kind="Cumsum", exclusive=exclusive, reverse=reverse)
    case("TOPK_V2", real(2, 7), const(3), out=[result(), INT32])
    for beta in (1, 0.4):
        case("SOFTMAX", real(2, 3, 5), kind="Softmax", beta=beta)
    case("L2_NORMALIZATION", real(3, 5) * np.float32([[0], [1], [2]]), kind="L2Norm")
    options = {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.7}
    case("LOCAL_RESPONSE_NORMALIZATION", real(1, 2, 3, 7), kind="LocalResponseNormalization", **options)


def movement():
    x = real(2, 3, 4)
    case("RESHAPE", x, const([4, -1]))
    case("RESHAPE", x, i32(-1, 2))
    case("RESHAPE", x, kind="Reshape", newShape=[6, 4])
    case("RESHAPE", real(1), kind="Reshape", newShape=[0])
    for axes in ([], [-1]):
        case("SQUEEZE", real(1, 3, 1), kind="Squeeze", squeezeDims=axes)
    case("EXPAND_DIMS", x, const(-2))
    case("TRANSPOSE", x, const([2, 0, -2]))
    case("TILE", x, const([1, 2, 3]))
    case("BROADCAST_TO", real(3, 1), const([2, 3, 4]))
    case("BROADCAST_ARGS", i32(3, 1), i32(2, 1, 4), out=INT32)
    case("CONCATENATION", x, real(2, 1, 4), kind="Concatenation", axis=-2)
    for axis in (0, -1):
        case("PACK", x, real(2, 3, 4), kind="Pack", valuesCount=2, axis=axis)
    case("UNPACK", x, out=[result()] * 3, kind="Unpack", num=3, axis=-2)
    case("SPLIT", const(-1), x, out=[result()] * 2, kind="Split", numSplits=2)
    for sizes in ([1, 3], [-1, 1]):
        case("SPLIT_V", x, const(sizes), const(2), out=[result()] * 2, kind="SplitV", numSplits=2)
    case("SLICE", x, const([1, 0, 1]), const([1, -1, 2]))
    case("SLICE", x, i32(0, 1, 1), i32(-1, 2, 2))
    for begin, end, strides, masks in [
        ([0, 1, -3], [2, 9, -1], [1, 2, 1], {}),
        ([1, 2, 3], [0, -9, 0], [-1, -1, -2], {}),
        ([1, 1, 1], [0, 0, 3], [1, -1, 1], {"beginMask": 0b110, "endMask": 0b011}),
        ([-1, 0, 2], [0, 2, 3], [1, 1, 1], {"shrinkAxisMask": 0b101}),
        ([0, 1], [0, 3], [1, 1], {"ellipsisMask": 0b01}),
        ([1, 0, 0, 0], [2, 0, 0, 0], [1] * 4, {"shrinkAxisMask": 1, "newAxisMask": 0b1010, "ellipsisMask": 0b100}),
        ([1], [2], [1], {}),
        ([0, 1, 2], [1, 2, 2], [1, 1, 1], {"offset": True}),
    ]:
        case("STRIDED_SLICE", x, const(begin), const(end), const(strides), kind="StridedSlice", **masks)
    case("STRIDED_SLICE", x, i32(1, 1), i32(2, 3), const([1, 1]), kind="StridedSlice", shrinkAxisMask=1)
    case("REVERSE_V2", x, const([1, 2]))
    case("REVERSE_SEQUENCE", x, i32(1, 2, 2, 0), kind="ReverseSequence", seqDim=0, batchDim=2)
    pads = const([[0, 1], [2, 0], [1, 3]])
    case("PAD", x, pads)
    case("PADV2", x, pads, const([1.5]))
    for mode in (0, 1):
        case("MIRROR_PAD", x, pads, kind="MirrorPad", mode=mode)
    case("SHAPE", x, out=INT32, kind="Shape", outType=2)
    case("RANK", x, out=INT32)
    case("FILL", i32(2, 3), real())
    case("RANGE", np.int32(9), const(2), const(-3), out=INT32)
    case("SPACE_TO_BATCH_ND", real(2, 5, 4, 3), const([2, 3]), const([[1, 0], [0, 2]]))
    case("SPACE_TO_BATCH_ND", real(2, 5, 3), const([3]), const([[1, 0]]))
    case("BATCH_TO_SPACE_ND", real(12, 3, 2, 3), const([2, 3]), const([[1, 0], [0, 2]]))
    case("BATCH_TO_SPACE_ND", real(6, 2, 3), const([3]), const([[1, 1]]))
    case("SPACE_TO_DEPTH", real(1, 4, 6, 3), kind="SpaceToDepth", blockSize=2)
    case("DEPTH_TO_SPACE", real(1, 2, 3, 12), kind="DepthToSpace", blockSize=2)


def indexing():
    x = real(2, 3, 4, 3)
    for axis, batch in ((0, 0), (-1, 0), (1, 1), (3, 1), (2, -1)):
        case("GATHER", x, ints(2, 5, low=0, high=2), kind="Gather", axis=axis, batchDims=batch)
    case("GATHER_ND", x, ints(5, 2, low=0, high=2))
    case("EMBEDDING_LOOKUP", i32(2, 0, 2), weight(3, 4))
    case("EMBEDDING_LOOKUP", i32(2, 0, 2), narrow(3, 4, axis=0))
    case("SCATTER_ND", i32([1], [3], [1]), real(3, 2), const([4, 2]))
    case("SPARSE_TO_DENSE", i32([0, 1], [2, 0]), const([3, 2]), real(2), const(0.5), kind="SparseToDense")
    case("SPARSE_TO_DENSE", i32(1, 3), const([5]), real(), const(0.5), kind="SparseToDense")
    case("SEGMENT_SUM", real(4, 3), i32(0, 0, 1, 2))
    for name in ("SUM", "PROD", "MAX", "MIN"):
        case("UNSORTED_SEGMENT_" + name, ints(5, 3), i32(2, -1, 0, 2, 0), const(4), out=INT32)
    for axis in (-1, 0):
        case("ONE_HOT", i32([0, -1], [2, 3]), const(3), const(2.0), const(-1.0), kind="OneHot", axis=axis)
    case("DYNAMIC_UPDATE_SLICE", x, real(1, 2, 4, 3), i32(1, 2, 0, 0))
    case("DYNAMIC_UPDATE_SLICE", x, real(2, 1, 2, 1), i32(-1, 1, 1, 2))
    case("MATRIX_DIAG", real(2, 3))
    case("MATRIX_SET_DIAG", x, real(2, 3, 3))
    case("WHERE", flags(3, 4), out=INT64)
    case("UNIQUE", ints(12, low=0, high=5).astype(np.float32), out=[result(), INT32], kind="Unique")


def layers():
    x = real(2, 7, 8, 4)
    for padding, (h, w), dilation in itertools.product((SAME, VALID), ((1, 1), (2, 3)), (1, 2)):
        window = {"padding": padding, "strideH": h, "strideW": w, "fusedActivationFunction": h + dilation - 1}
        dilated = window | {"dilationHFactor": dilation}
        case("CONV_2D", x, weight(6, 3, 2, 4 // dilation), weight(6), kind="Conv2D", **dilated)
        case("DEPTHWISE_CONV_2D", x, weight(1, 3, 2, 4 * h), weight(4 * h), kind="DepthwiseConv2D", **dilated)
        deep = dilated | {"strideD": w, "dilationDFactor": 3 - dilation}
        case("CONV_3D", real(1, 5, 6, 4, 2), weight(2, 3, 2, 2, 3), weight(3), kind="Conv3D", **deep)
        for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
            case(name, x, kind="Pool2D", filterHeight=3, filterWidth=2 * dilation, **window)
    for padding, stride, size in itertools.product((SAME, VALID), (1, 2, 3), (8, 9)):
        given = [-(-n // stride) if padding == SAME else (n - k) // stride + 1 for n, k in ((size, 3), (7, 2))]
        options = {"padding": padding, "strideH": stride, "strideW": stride, "fusedActivationFunction": size - 8}
        shape = i32(1, size, 7, 3)
        inputs = weight(3, 3, 2, 4), real(1, *given, 4), weight(3)
        case("TRANSPOSE_CONV", const(shape), *inputs, kind="TransposeConv", **options)
        if stride == 2:
            case("TRANSPOSE_CONV", shape, *inputs[:2], kind="TransposeConv", **options)
            inputs = const([1, 2, size, 7, 3]), weight(1, 3, 2, 3, 4), real(1, 2, *given, 4), weight(3)
            case("CONV_3D_TRANSPOSE", *inputs, kind="Conv3D", strideD=1, **options)
    for padding in (SAME, VALID):
        inputs, custom = (real(1, 3, 4, 4), weight(2, 2, 2, 4), weight(2)), struct.pack("3i", padding + 1, 2, 2)
        case("Convolution2DTransposeBias", *inputs, out=result(shape=(1, 6, 8, 2)), custom=custom, xnnpack=True)
    for keeps in BOTH:
        case("FULLY_CONNECTED", x, weight(5, 4), weight(5), kind="FullyConnected", keepNumDims=keeps)
    case("FULLY_CONNECTED", x, real(5, 32), None, kind="FullyConnected", fusedActivationFunction=RELU6)
    for left, right in itertools.product(BOTH, BOTH):
        case("BATCH_MATMUL", real(2, 1, 4, 4), real(3, 4, 4), kind="BatchMatMul", adjX=left, adjY=right)
    for mode, size in itertools.product(({}, {"alignCorners": True}, {"halfPixelCenters": True}), ([13, 16], [3, 1])):
        case("RESIZE_BILINEAR", x, const(size), kind="ResizeBilinear", **mode)
        case("RESIZE_NEAREST_NEIGHBOR", x, const(size), kind="ResizeNearestNeighbor", **mode)


def quantization():
    window = {"strideH": 2, "strideW": 1, "fusedActivationFunction": RELU6}
    for dtype in ("int8", "uint8", "int16"):
        x, other = quantized(1, 5, 6, 4, dtype=dtype), quantized(1, 5, 6, 4, dtype=dtype, span=3)
        per_channel, weights = dtype != "uint8", "uint8" if dtype == "uint8" else "int8"
        w = narrow(3, 3, 3, 4, dtype=weights, axis=0 if per_channel else None)
        case("CONV_2D", x, w, bias(x, w, 3), out=like(x, 2), kind="Conv2D", **window)
        transposed = const([1, 10, 6, 3]), w, x, bias(x, w, 3)
        case("TRANSPOSE_CONV", *transposed, out=like(x, 2), kind="TransposeConv", strideH=2, strideW=1)
        w = narrow(1, 3, 3, 4, dtype=weights, axis=3 if per_channel else None)
        case("DEPTHWISE_CONV_2D", x, w, bias(x, w, 4), out=like(x), kind="DepthwiseConv2D", **window)
        w = narrow(5, 4, dtype=weights)
        case("FULLY_CONNECTED", x, w, bias(x, w, 5), out=like(x), kind="FullyConnected")
        for name in ("Add", "Sub", "Mul"):
            case(name.upper(), x, other, out=like(x, 1.7), kind=name)
        for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
            case(name, x, out=like(x), kind="Pool2D", filterHeight=2, filterWidth=3, **window)
        case("MEAN", x, const([1, 2]), out=like(x, 0.5), kind="Reducer")
        case("PAD", x, const([[0, 0], [1, 0], [0, 1], [0, 0]]), out=like(x))
        case("CONCATENATION", x, x, out=like(x), kind="Concatenation", axis=3)
        case("TRANSPOSE", x, const([0, 3, 1, 2]), out=like(x))
        case("QUANTIZE", real(3, 9, scale=3), out=like(x))
        case("QUANTIZE", x, out=like(x, 1.3))
        case("DEQUANTIZE", x)
    x, chance = quantized(3, 20), result("int8", scale=1 / 256, zero=-128)
    case("SOFTMAX", x, out=chance, kind="Softmax", beta=1)
    case("LOGISTIC", x, out=chance)
    case("DEQUANTIZE", narrow(3, 4, axis=1))
    case("DEQUANTIZE", const(real(3, 4).astype(np.float16)))
    nibbles = const(ints(20, low=0, high=256, dtype=np.uint8), "int4", shape=(5, 8), scale=0.1)
    # LiteRT rounds the activations of a hybrid layer to 8 bits, and we do not.
    for w in (narrow(5, 8), narrow(5, 8, axis=0), nibbles):
        case(
            "FULLY_CONNECTED",
            real(3, 8),
            w,
            weight(5),
            kind="FullyConnected",
            asymmetricQuantizeInputs=True,
            error=2e-2,
        )
    old = const(ints(5, 8, low=0, high=128, dtype=np.uint8) * 2 + 1, scale=0.01)
    case("FULLY_CONNECTED", real(3, 8), old, weight(5), kind="FullyConnected", error=2e-2)
    case("CONV_2D", real(1, 5, 6, 4), narrow(3, 3, 3, 4, axis=0), weight(3), kind="Conv2D", error=2e-2, **window)


def lstm_weights(width, *, coupled=False, peepholes=False, projects=False, matrix=weight):
    """For 4 cells, which a projection makes 3 outputs."""

    def gates(make, count=4, is_there=True):
        return [make() if is_there and (i or not coupled) else None for i in range(count)]

    return [
        *gates(lambda: matrix(4, width)),
        *gates(lambda: matrix(4, 3 if projects else 4)),
        *gates(lambda: weight(4), 3, peepholes),
        *gates(lambda: weight(4)),
        *((matrix(3, 4), weight(3)) if projects else (None, None)),
    ]


def recurrent():
    for parts, options in [
        ({}, {}),
        ({"coupled": True, "peepholes": True}, {"timeMajor": True}),
        ({"peepholes": True}, {"cellClip": 0.6}),
        ({"projects": True}, {"projClip": 0.4, "timeMajor": True}),
        ({"coupled": True}, {"fusedActivationFunction": RELU}),
    ]:
        options = {"fusedActivationFunction": TANH} | options
        x = real(5, 2, 6) if options.get("timeMajor") else real(2, 5, 6)
        state = variable(2, 3 if parts.get("projects") else 4), variable(2, 4)
        for norms in ([], [None if parts.get("coupled") and not i else weight(4) for i in range(4)]):
            inputs = x, *lstm_weights(6, **parts), *state, *norms
            case("UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs, kind="UnidirectionalSequenceLSTM", error=1e-4, **options)
        merges = options.get("timeMajor", False)  # merging batch-major outputs, LiteRT reads past its state
        inputs = x, *lstm_weights(6, **parts), *lstm_weights(6, **parts), *state, *state, *[None] * 9
        both = {"timeMajor": False, "mergeOutputs": merges} | options
        case(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            *inputs,
            out=[result()] * (2 - merges),
            kind="BidirectionalSequenceLSTM",
            **both,
        )
        options.pop("timeMajor", None)
        case("LSTM", real(2, 6), *lstm_weights(6, **parts), *state, kind="LSTM", **options)
    hybrid = real(2, 5, 6), *lstm_weights(6, matrix=narrow), variable(2, 4), variable(2, 4)
    case(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        *hybrid,
        kind="UnidirectionalSequenceLSTM",
        fusedActivationFunction=TANH,
        error=2e-2,
    )

    def cell():
        return weight(4, 6), weight(4, 4), weight(4), variable(2, 4)

    for activation in (NONE, RELU, TANH):
        case("RNN", real(2, 6), *cell(), kind="RNN", fusedActivationFunction=activation)
    for major in BOTH:
        x, options = real(3, 2, 6) if major else real(2, 3, 6), {"timeMajor": major, "fusedActivationFunction": TANH}
        case("UNIDIRECTIONAL_SEQUENCE_RNN", x, *cell(), kind="SequenceRNN", **options)
        inputs, out = (x, *cell(), *cell(), None, None, None), [result()] * (2 - major)
        case(
            "BIDIRECTIONAL_SEQUENCE_RNN",
            *inputs,
            out=out,
            kind="BidirectionalSequenceRNN",
            mergeOutputs=major,
            **options,
        )
    for rank in (1, 2):
        inputs = real(2, 5), weight(6, 5), weight(6, 2), weight(6 // rank), variable(2, 12)
        case("SVDF", *inputs, kind="SVDF", rank=rank, fusedActivationFunction=rank - 1)


def detection():
    corners = rng.random((30, 2), np.float32)
    boxes = np.hstack([corners, corners + 0.5])
    inputs = boxes, rng.random(30, np.float32), const(20), const(0.3), const(0.2)
    case("NON_MAX_SUPPRESSION_V4", *inputs, out=[INT32, INT32])
    case("NON_MAX_SUPPRESSION_V5", *inputs, const(0.0), out=[INT32, result(), INT32])
    anchors = const(np.hstack([corners, np.full((30, 2), 0.4, np.float32)]))
    options = {"num_classes": 3, "max_detections": 6, "nms_iou_threshold": 0.3, "detections_per_class": 3}
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    # LiteRT leaves the unused places of the fast kind undefined, so that kind finds enough here.
    for regular, each, least in ((False, 1, 0.1), (False, 2, 0.1), (True, 1, 0.1), (True, 1, 0.97)):
        chosen = {"use_regular_nms": regular, "max_classes_per_detection": each, "nms_score_threshold": least}
        inputs = real(1, 30, 6), rng.random((1, 30, 4), np.float32), anchors
        case(
            "TFLite_Detection_PostProcess",
            *inputs,
            out=[result()] * 4,
            custom=bytes(flexbuffers.Dumps(options | chosen)),
        )


for family in (elementwise, reductions, movement, indexing, layers, quantization, recurrent, detection):
    family()
