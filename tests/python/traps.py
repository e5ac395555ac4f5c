"""Small ONNX models that tempt a graph optimiser into an unsound rewrite.

Every case is a valid model plus feeds. A tool passes when, for every feed, its result has
the same output names, types, shapes and values as the model run with no optimisation.

max_nodes: the node count that a sound rewrite into standard ONNX operators reaches at the
same opset. Nodes in If and Loop bodies count; initializers and Constant nodes do not.
max_bytes: a cap on the size of the simplified file.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser

Feeds = list[dict[str, np.ndarray]]


@dataclass(frozen=True)
class Case:
    name: str
    doc: str
    build: Callable[[], tuple[onnx.ModelProto, Feeds]]
    max_nodes: int | None = None
    max_bytes: int | None = None


CASES: dict[str, Case] = {}


def case(fn=None, *, max_nodes=None, max_bytes=None):
    """Register a function that returns (model text or ModelProto, feeds)."""

    def register(fn):
        def build():
            m, feeds = fn()
            return (model(m) if isinstance(m, str) else m), feeds

        assert fn.__name__ not in CASES, fn.__name__
        CASES[fn.__name__] = Case(fn.__name__, fn.__doc__, build, max_nodes, max_bytes)
        return fn

    return register(fn) if fn else register


def rng(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def tensor(name, spec):
    """Tuple: seeded normal float32 of that shape. Float: float32. Int or list: int64. Else as is."""
    if isinstance(spec, (np.ndarray, np.generic)):
        return np.asarray(spec)
    if isinstance(spec, tuple):
        return np.asarray(rng(name, spec).standard_normal(spec), np.float32)
    return np.array(spec, np.float32 if isinstance(spec, float) else np.int64)


def feed(**specs):
    return {name: tensor(name, spec) for name, spec in specs.items()}


def model(text, opset=17, **initializers):
    """Parse a graph in the ONNX text syntax and attach initializers (see tensor)."""
    if not text.lstrip().startswith("<"):
        text = f'<ir_version: {8 if opset < 19 else 9}, opset_import: ["" : {opset}]>\n{text}'
    m = onnx.parser.parse_model(text)
    for name, value in feed(**initializers).items():
        m.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return m


def batchnorm(tag, channels):
    """Initializers <tag>_scale, <tag>_bias, <tag>_mean and <tag>_var."""
    specs = {f"{tag}_{part}": (channels,) for part in ("scale", "bias", "mean")}
    specs[f"{tag}_var"] = rng(tag).uniform(0.5, 2.0, channels).astype(np.float32)
    return specs


def f32(values):
    return np.array(values, np.float32)


INT64_MAX = 2**63 - 1
INT64_MIN = -(2**63)


# Padding and pooling


@case
def zero_pad_before_maxpool():
    """Explicit zeros win over negative inputs, whereas MaxPool's own padding never wins."""
    return model(
        """g (float[1,2,5,5] x) => (float[1,2,3,3] y) {
        p = Pad(x, pads)
        y = MaxPool<kernel_shape=[3,3], strides=[2,2]>(p)
    }""",
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
    ), [feed(x=-1 - abs(tensor("x", (1, 2, 5, 5))))]


@case
def cropping_pad_before_conv():
    """A negative Pad crops, and Conv's pads attribute may not be negative."""
    return model(
        """g (float[1,2,7,6] x) => (float[1,3,4,4] y) {
        p = Pad(x, pads)
        y = Conv(p, w)
    }""",
        pads=[0, 0, -2, 1, 0, 0, 1, -1],
        w=(3, 2, 3, 3),
    ), [feed(x=(1, 2, 7, 6))]


@case
def pad_before_averagepool_with_own_pads():
    """Explicit zeros count in the divisor and the pool's own pads do not, so they cannot merge."""
    return model(
        """g (float[1,2,4,4] x) => (float[1,2,6,6] y) {
        p = Pad(x, pads)
        y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=0>(p)
    }""",
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
    ), [feed(x=(1, 2, 4, 4))]


@case
def pad_shared_by_conv_and_other_reader():
    """The second reader still needs the padded tensor after the Conv absorbs the Pad."""
    return model(
        """g (float[1,2,4,4] x) => (float[1,3,4,4] y, float[1,2,6,6] z) {
        p = Pad(x, pads)
        y = Conv(p, w)
        z = Sigmoid(p)
    }""",
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
        w=(3, 2, 3, 3),
    ), [feed(x=(1, 2, 4, 4))]


@case
def averagepool_ceil_mode_overhang():
    """The divisor counts declared pads but not the cells that ceil_mode adds beyond them."""
    return model(
        """g (float[1,2,6,6] x) => (float[1,2,4,4] y) {
        y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1],
                        ceil_mode=1, count_include_pad=1>(x)
    }""",
        opset=19,
    ), [feed(x=(1, 2, 6, 6))]


@case
def resize_nearest_modes_differ():
    """Nearest Resize picks pixels by both coordinate mode and rounding, so these three differ."""
    return model(
        """g (float[1,1,3,4] x) => (float[1,1,6,12] a, float[1,1,6,12] b, float[1,1,6,12] c) {
        a = Resize<coordinate_transformation_mode="half_pixel", nearest_mode="floor">(x, , s)
        b = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , s)
        c = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="round_prefer_ceil">(x, , s)
    }""",
        s=f32([1, 1, 2, 3]),
    ), [feed(x=(1, 1, 3, 4))]


# Folding into weights


@case(max_nodes=2)
def batchnorms_after_convs_sharing_weights():
    """Each BatchNormalization must be folded into its own copy of the shared weight and bias."""
    return model(
        """g (float[1,2,5,5] a, float[1,2,4,4] b) => (float[1,3,3,3] y, float[1,3,2,2] z) {
        ca = Conv(a, w, bias)
        cb = Conv(b, w, bias)
        y = BatchNormalization(ca, p_scale, p_bias, p_mean, p_var)
        z = BatchNormalization<epsilon=0.25>(cb, q_scale, q_bias, q_mean, q_var)
    }""",
        w=(3, 2, 3, 3),
        bias=(3,),
        **batchnorm("p", 3),
        **batchnorm("q", 3),
    ), [feed(a=(1, 2, 5, 5), b=(1, 2, 4, 4))]


@case(max_nodes=1)
def batchnorm_after_grouped_convtranspose():
    """A ConvTranspose weight is [in, out/group, ...], so the scale is applied group by group."""
    return model(
        """g (float[1,6,3,3] x) => (float[1,6,6,6] y) {
        c = ConvTranspose<group=2, strides=[2,2]>(x, w)
        y = BatchNormalization(c, n_scale, n_bias, n_mean, n_var)
    }""",
        w=(6, 3, 2, 2),
        **batchnorm("n", 6),
    ), [feed(x=(1, 6, 3, 3))]


@case
def fusable_intermediates_are_outputs():
    """Values inside a fusable chain that are also graph outputs must survive unchanged."""
    return model(
        """g (float[1,2,4,4] x) => (float[1,3,4,4] c, float[1,3,4,4] gate, float[1,3,4,4] y) {
        c = Conv(x, w)
        n = BatchNormalization(c, n_scale, n_bias, n_mean, n_var)
        gate = Sigmoid(n)
        y = Mul(n, gate)
    }""",
        w=(3, 2, 1, 1),
        **batchnorm("n", 3),
    ), [feed(x=(1, 2, 4, 4))]


@case
def conv_add_along_width_is_not_bias():
    """A rank-1 addend broadcasts along the width even when its length equals the channel count."""
    return model(
        """g (float[1,2,4,4] x) => (float[1,4,4,4] y) {
        c = Conv<pads=[1,1,1,1]>(x, w, b)
        y = Add(c, row)
    }""",
        w=(4, 2, 3, 3),
        b=(4,),
        row=(4,),
    ), [feed(x=(1, 2, 4, 4))]


@case
def gemm_reshape_add_is_not_bias():
    """An addend that varies along axes made by the Reshape does not broadcast to the Gemm result."""
    return model(
        """g (float[6,4] x) => (float[2,3,5] y) {
        m = Gemm(x, w, b)
        r = Reshape(m, shape)
        y = Add(r, table)
    }""",
        w=(4, 5),
        b=(5,),
        shape=[2, 3, 5],
        table=(1, 3, 5),
    ), [feed(x=(6, 4))]


@case(max_nodes=1)
def gemm_alpha_beta_then_scale_and_shift():
    """Folding a later Mul and Add has to account for alpha, beta, transA and transB."""
    return model(
        """g (float[4,N] x) => (float[N,4] y) {
        m = Gemm<alpha=0.5, beta=-3.0, transA=1, transB=1>(x, w, b)
        s = Mul(m, scale)
        y = Add(s, shift)
    }""",
        w=(4, 4),
        b=(4,),
        scale=(4,),
        shift=(4,),
    ), [feed(x=(4, 4)), feed(x=(4, 2))]


@case(max_nodes=1)
def identity_transpose_before_gemm():
    """A Transpose with perm [0,1] does nothing and must not flip transA."""
    return model(
        """g (float[3,3] x) => (float[3,2] y) {
        t = Transpose<perm=[0,1]>(x)
        y = Gemm(t, w, b)
    }""",
        w=(3, 2),
        b=(2,),
    ), [feed(x=(3, 3))]


@case
def widening_mul_before_matmul():
    """The Mul widens its input from 1 to 3 columns, so scaling the weight alone cannot replace it."""
    return model(
        """g (float[N,1] x) => (float[N,2] y) {
        wide = Mul(x, gain)
        y = MatMul(wide, w)
    }""",
        gain=(3,),
        w=(3, 2),
    ), [feed(x=(3, 1)), feed(x=(5, 1))]


# Operators that only look removable


@case
def cast_through_integer_truncates():
    """Going from float to int32 and back drops the fraction, so the pair is not an identity."""
    return (
        """g (float[6] x) => (float[6] y) {
        i = Cast<to=6>(x)
        f = Cast<to=1>(i)
        y = Sub(x, f)
    }""",
        [feed(x=f32([-2.75, -0.5, 0.25, 1.5, 7.875, 100.125]))],
    )


@case(max_nodes=1)
def noop_cast_into_reciprocal_product():
    """Dropping the no-op Cast and turning (1/d)*n into n/d must leave a connected graph."""
    return model(
        """g (float[2,3] n, float[2,3] d) => (float[2,3] y) {
        same = Cast<to=1>(n)
        inv = Div(one, d)
        y = Mul(inv, same)
    }""",
        one=1.0,
    ), [feed(n=(2, 3), d=1 + abs(tensor("d", (2, 3))))]


@case
def neutral_operands_that_broadcast():
    """Adding zeros, multiplying by ones and Expand all change the shape here and have to stay."""
    return model(
        """g (float[3,1] x) => (float[3,4] a, float[1,3,1] b, float[2,3,1] c) {
        plus = Add(x, zeros)
        times = Mul(x, ones)
        grown = Expand(x, shape)
        a = Neg(plus)
        b = Neg(times)
        c = Neg(grown)
    }""",
        zeros=f32([0, 0, 0, 0]),
        ones=f32([[[1]]]),
        shape=[2, 1, 1],
    ), [feed(x=(3, 1))]


@case(max_nodes=1)
def relu_then_clip_without_max():
    """Relu then Clip with only a negative lower bound is just Relu."""
    return model(
        """g (float[2,5] x) => (float[2,5] y) {
        r = Relu(x)
        y = Clip(r, low)
    }""",
        low=-0.5,
    ), [feed(x=(2, 5))]


@case
def two_random_draws_differ():
    """Random nodes with equal inputs and attributes are separate draws and may not be merged."""
    return model(
        """g (float[64] x) => (bool differ) {
        a = RandomUniformLike(x)
        b = RandomUniformLike(x)
        d = Sub(a, b)
        gap = ReduceL1<keepdims=0>(d)
        differ = Greater(gap, zero)
    }""",
        zero=0.0,
    ), [feed(x=(64,))]


@case
def initializer_overridden_by_feed():
    """An initializer that is also a graph input is only a default, so it may not be folded."""
    return model(
        """g (float[2,3] x, float[3] gain) => (float[2,3] y) {
        squared = Mul(gain, gain)
        y = Mul(x, squared)
    }""",
        gain=f32([1, 1, 1]),
    ), [feed(x=(2, 3)), feed(x=(2, 3), gain=f32([2, -3, 0.5]))]


# Shapes and slices


@case
def reshape_chain_with_allowzero():
    """With allowzero a 0 is a real size, and a merged Reshape has to keep that meaning."""
    return model(
        """g (float[4,0] x) => (float[A,B,C] y) {
        flat = Reshape<allowzero=1>(x, s1)
        y = Reshape<allowzero=1>(flat, s2)
    }""",
        s1=[0, 7],
        s2=[0, 5, 2],
    ), [feed(x=(4, 0))]


@case(max_nodes=1)
def reshape_zero_copies_intermediate_dim():
    """A 0 copies a size from the first Reshape's result, not from the chain's input."""
    return model(
        """g (float[2,18] x) => (float[A,B] y) {
        r = Reshape(x, s1)
        y = Reshape(r, s2)
    }""",
        s1=[6, 2, 3],
        s2=[0, -1],
    ), [feed(x=(2, 18))]


@case(max_nodes=1)
def squeezes_with_negative_axes():
    """Each negative axis counts from the end of that Squeeze's own input."""
    return model(
        """g (float[1,N,1,1,3] x) => (float[1,N,3] y) {
        s = Squeeze(x, axis)
        y = Squeeze(s, axis)
    }""",
        axis=[-2],
    ), [feed(x=(1, 4, 1, 1, 3)), feed(x=(1, 1, 1, 1, 3))]


@case(max_nodes=1)
def shape_arithmetic_keeps_batch_dynamic():
    """The computed target is [-1, 12] for every batch size; the batch may not be frozen."""
    return model(
        """g (float[N,3,4] x) => (float[N,12] y) {
        s = Shape(x)
        n = Gather(s, first)
        h = Gather(s, second)
        w = Gather(s, third)
        hw = Mul(h, w)
        target = Concat<axis=0>(n, hw)
        y = Reshape(x, target)
    }""",
        first=[0],
        second=[1],
        third=[-1],
    ), [feed(x=(1, 3, 4)), feed(x=(5, 3, 4))]


@case
def reversing_slice_keeps_shape():
    """A step of -1 over a whole axis keeps the shape but reverses the data."""
    return model(
        """g (float[2,5] x) => (float[2,5] y) {
        r = Slice(x, start, end, axis, step)
        y = Sub(r, x)
    }""",
        start=[-1],
        end=[INT64_MIN],
        axis=[1],
        step=[-1],
    ), [feed(x=(2, 5))]


@case(max_nodes=1)
def strided_slices_on_one_axis():
    """Axes 1 and -1 are the same axis, and the second Slice indexes the first one's result."""
    return model(
        """g (float[2,20] x) => (float[2,3] y) {
        a = Slice(x, s1, e1, axis1, step1)
        y = Slice(a, s2, e2, axis2, step2)
    }""",
        s1=[1],
        e1=[19],
        axis1=[1],
        step1=[2],
        s2=[2],
        e2=[INT64_MAX],
        axis2=[-1],
        step2=[3],
    ), [feed(x=(2, 20))]


@case
def empty_batch_through_linear_layer():
    """Zero rows are legal: the layer gives an empty tensor and its sum over rows is zero."""
    return model(
        """g (float[2,T,4] x) => (float[2,T,3] y, float[2,3] total) {
        m = MatMul(x, w)
        y = Add(m, b)
        total = ReduceSum<keepdims=0>(y, axis)
    }""",
        w=(4, 3),
        b=(3,),
        axis=[1],
    ), [feed(x=(2, 3, 4)), feed(x=(2, 0, 4))]


# Constant folding


@case(max_nodes=2)
def integer_division_truncates():
    """Integer Div rounds toward zero, whether it is folded or run."""
    return model(
        """g (int64[4] x) => (int64[4] y) {
        folded = Div(top, bottom)
        live = Div(x, bottom)
        y = Add(folded, live)
    }""",
        top=[-9, 9, -1, 11],
        bottom=[2, -4, 3, 5],
    ), [feed(x=[-5, 7, -8, -14])]


@case(max_bytes=8192)
def tile_of_constant_stays_small():
    """Folding the Tile would turn 256 bytes of weights into a megabyte."""
    return model(
        """g (float[1,512] x) => (float[512] y) {
        grid = Tile(patch, repeats)
        shifted = Add(grid, x)
        y = ReduceMax<axes=[1], keepdims=0>(shifted)
    }""",
        patch=(8, 8),
        repeats=[64, 64],
    ), [feed(x=(1, 512))]


@case(max_bytes=6144)
def quantized_weight_stays_quantized():
    """Folding DequantizeLinear would store the 4096-byte weight at four times the size."""
    return model(
        """g (float[2,64] x) => (float[2,64] y) {
        w = DequantizeLinear(q, scale, zero)
        y = MatMul(x, w)
    }""",
        opset=19,
        scale=0.01,
        zero=np.int8(0),
        q=rng("q").integers(-127, 128, (64, 64)).astype(np.int8),
    ), [feed(x=(2, 64))]


# Control flow


@case
def noops_captured_by_if_branches():
    """Removing an outer Identity or Cast must also rewire the branches that read it by name."""
    return (
        """g (float[3] x, bool c) => (float[3] y) {
        e = Exp(x)
        alias = Identity(e)
        same = Cast<to=1>(x)
        y = If(c) <
            then_branch = yes () => (float[3] a) { a = Neg(alias) },
            else_branch = no () => (float[3] b) { b = Mul(same, alias) }>
    }""",
        [feed(x=(3,), c=np.True_), feed(x=(3,), c=np.False_)],
    )


@case(max_nodes=1)
def constant_if_with_constant_branches():
    """The taken branch has nothing but a constant, which simply replaces the If."""
    return model(
        """g (float[3] x) => (float[3] y) {
        k = If(c) <
            then_branch = yes () => (float[3] a) { a = Constant<value=float[3] {4, 5, 6}>() },
            else_branch = no () => (float[3] b) { b = Constant<value=float[3] {-1, 0.5, 9}>() }>
        y = Mul(x, k)
    }""",
        c=np.False_,
    ), [feed(x=(3,))]


# Look-alikes of fused operators


@case
def softmax_before_opset_13_flattens():
    """Before opset 13 Softmax normalises over the given axis and all later axes together."""
    return model(
        """g (float[2,3,4] x) => (float[2,4,3] y) {
        t = Transpose<perm=[0,2,1]>(x)
        y = Softmax<axis=1>(t)
    }""",
        opset=11,
    ), [feed(x=(2, 3, 4))]


def normalisation(shape, reduce, power=2.0):
    return model(
        f"""g (float[{shape}] x) => (float[{shape}] y) {{
        mean = ReduceMean<{reduce}>(x)
        centred = Sub(x, mean)
        raised = Pow(centred, power)
        moment = ReduceMean<{reduce}>(raised)
        guarded = Add(moment, epsilon)
        spread = Sqrt(guarded)
        unit = Div(centred, spread)
        scaled = Mul(unit, gamma)
        y = Add(scaled, beta)
    }}""",
        power=power,
        epsilon=1e-5,
        gamma=(4,),
        beta=(4,),
    )


@case
def layernorm_lookalike_over_middle_axis():
    """The statistics cover axis 1 only, whereas LayerNormalization covers all trailing axes."""
    return normalisation("2,4,4", "axes=[1]"), [feed(x=(2, 4, 4))]


@case
def layernorm_lookalike_without_keepdims():
    """Without keepdims the row statistics broadcast across columns, which is not a layer norm."""
    return normalisation("4,4", "axes=[-1], keepdims=0"), [feed(x=(4, 4))]


@case
def layernorm_lookalike_with_fourth_power():
    """The divisor comes from the fourth moment, not from the variance."""
    return normalisation("2,3,4", "axes=[-1]", power=4.0), [feed(x=(2, 3, 4))]


@case
def gelu_lookalike_with_other_divisor():
    """The argument of Erf is x/1.5 rather than x/sqrt(2), so this is not Gelu."""
    return model(
        """g (float[2,8] x) => (float[2,8] y) {
        d = Div(x, divisor)
        e = Erf(d)
        p = Add(e, one)
        m = Mul(x, p)
        y = Mul(m, half)
    }""",
        opset=20,
        divisor=1.5,
        one=1.0,
        half=0.5,
    ), [feed(x=(2, 8))]


@case
def sigmoid_gate_in_double():
    """A fused activation kernel may only replace this chain if it also handles double."""
    return model(
        """g (double[2,4] x) => (double[2,4] y) {
        s = Mul(x, slope)
        gate = Sigmoid(s)
        y = Mul(x, gate)
    }""",
        slope=np.float64(1.25),
    ), [feed(x=rng("x").standard_normal((2, 4)))]


@case
def attention_with_fully_masked_row():
    """A row masked with -inf turns into NaN and then zeros; with a finite fill it averages the values."""
    keep = np.tri(4, k=-1, dtype=bool)
    return model(
        """g (float[1,2,4,8] q, float[1,2,4,8] k, float[1,2,4,8] v, bool[4,4] keep)
            => (float[1,2,4,8] zeroed, float[1,2,4,8] averaged) {
        kt = Transpose<perm=[0,1,3,2]>(k)
        dots = MatMul(q, kt)
        scores = Mul(dots, scale)
        hard = Where(keep, scores, minus_inf)
        p = Softmax(hard)
        bad = IsNaN(p)
        safe = Where(bad, zero, p)
        zeroed = MatMul(safe, v)
        soft = Where(keep, scores, very_low)
        u = Softmax(soft)
        averaged = MatMul(u, v)
    }""",
        scale=8**-0.5,
        minus_inf=-np.inf,
        very_low=-1e9,
        zero=0.0,
    ), [feed(q=(1, 2, 4, 8), k=(1, 2, 4, 8), v=(1, 2, 4, 8), keep=keep)]


# Cast chains after an Unsqueeze


def cast_chain(through):
    return model(
        f"""g (int32[N] x, int32[1,3] r) => (int32[N,3] a, int32[N,3] b, int32[N,1] c) {{
        column = Unsqueeze(x, axis)
        there = Cast<to={through}>(column)
        back = Cast<to=6>(there)
        a = Add(back, r)
        b = Mul(r, back)
        c = Neg(back)
    }}""",
        axis=[1],
    ), [feed(x=np.array(x, np.int32), r=np.array([[2, -1, 5]], np.int32)) for x in ([7, 200, -300, 70001], [2**24 + 1])]


@case(max_nodes=4)
def unsqueeze_lossless_casts_many_readers():
    """Going through int64 loses nothing, so all three readers can take the Unsqueeze directly."""
    return cast_chain(onnx.TensorProto.INT64)


@case
def unsqueeze_lossy_casts_many_readers():
    """Going through int8 wraps around, and all three readers must see the wrapped values."""
    return cast_chain(onnx.TensorProto.INT8)


# The shape of a static tensor


@case(max_nodes=2)
def expand_to_shape_of_static_tensor():
    """The target shape is a constant, so Shape goes while Expand stays."""
    return (
        """g (float[3,1] x, float[2,3,4] like) => (float[2,3,4] y, float[2,3,4] t) {
        t = Tanh(like)
        s = Shape(t)
        y = Expand(x, s)
    }""",
        [feed(x=(3, 1), like=(2, 3, 4))],
    )


@case(max_nodes=1)
def expand_like_other_operand():
    """Sub broadcasts to the same shape by itself, so both Shape and Expand go."""
    return (
        """g (float[3,1] x, float[2,3,4] like) => (float[2,3,4] y) {
        s = Shape(like)
        e = Expand(x, s)
        y = Sub(e, like)
    }""",
        [feed(x=(3, 1), like=(2, 3, 4))],
    )


@case(max_nodes=1, max_bytes=2048)
def constantofshape_like_static_tensor():
    """The filled tensor acts as one scalar, which need not be stored at full size."""
    return (
        """g (float[128,128] x) => (float[128,128] y) {
        s = Shape(x)
        fill = ConstantOfShape<value=float[1] {2.5}>(s)
        y = Sub(fill, x)
    }""",
        [feed(x=(128, 128))],
    )


# Conv followed by Add or Sub of a constant


def conv_then_each_order(group, constant):
    """Four Convs, with and without a bias, followed by c+k, k+c, c-k and k-c."""
    outputs = ", ".join(f"float[N,4,3,3] y{i}" for i in range(4))
    return model(
        f"""g (float[N,4,5,5] x) => ({outputs}) {{
        c0 = Conv<group={group}>(x, w0, b0)
        c1 = Conv<group={group}>(x, w1)
        c2 = Conv<group={group}>(x, w2)
        c3 = Conv<group={group}>(x, w3, b3)
        y0 = Add(c0, k0)
        y1 = Add(k1, c1)
        y2 = Sub(c2, k2)
        y3 = Sub(k3, c3)
    }}""",
        b0=(4,),
        b3=(4,),
        **{f"w{i}": (4, 4 // group, 3, 3) for i in range(4)},
        **{f"k{i}": constant[i % 2] for i in range(4)},
    ), [feed(x=(1, 4, 5, 5)), feed(x=(3, 4, 5, 5))]


@case(max_nodes=4)
def conv_add_sub_per_channel():
    """A per-channel constant folds into the bias; constant minus Conv also negates the weight."""
    return conv_then_each_order(1, [(1, 4, 1, 1), (4, 1, 1)])


@case(max_nodes=4)
def conv_add_sub_scalar():
    """A one-element constant folds into every channel's bias, in either operand order."""
    return conv_then_each_order(1, [(), (1,)])


@case(max_nodes=4)
def depthwise_add_sub_per_channel():
    """A per-channel constant folds into a depthwise Conv in either operand order."""
    return conv_then_each_order(4, [(4, 1, 1), (1, 4, 1, 1)])


@case(max_nodes=4)
def depthwise_add_sub_scalar():
    """A one-element constant folds into a depthwise Conv in either operand order."""
    return conv_then_each_order(4, [(1,), ()])


@case(max_nodes=3)
def conv_add_sub_shared_constant():
    """The constant and the bias have several readers, so folding may not change either in place."""
    return model(
        """g (float[1,4,5,5] x) => (float[1,4,3,3] a, float[1,4,3,3] b, float[1,4,5,5] c) {
        dense = Conv(x, w, bias)
        depthwise = Conv<group=4>(x, d, bias)
        a = Add(dense, k)
        b = Sub(k, depthwise)
        c = Mul(x, k)
    }""",
        w=(4, 4, 3, 3),
        d=(4, 1, 3, 3),
        bias=(4,),
        k=(1, 4, 1, 1),
    ), [feed(x=(1, 4, 5, 5))]


@case
def conv_relu_then_add_sub():
    """A constant applied after a Relu cannot move into the bias, even once the Relu is fused."""
    return model(
        """g (float[1,4,5,5] x) => (float[1,4,3,3] a, float[1,4,3,3] b) {
        dense = Conv(x, w, bias)
        depthwise = Conv<group=4>(x, d)
        r1 = Relu(dense)
        r2 = Relu(depthwise)
        a = Add(k, r1)
        b = Sub(r2, s)
    }""",
        w=(4, 4, 3, 3),
        d=(4, 1, 3, 3),
        bias=(4,),
        k=(1, 4, 1, 1),
        s=0.75,
    ), [feed(x=(1, 4, 5, 5))]


@case
def scale_that_overflows_the_weights():
    """Tiny inputs keep the result finite, though the scale times the weights is not."""
    return model(
        """g (float[2,3] x) => (float[2,2] y) {
        product = MatMul(x, w)
        y = Mul(product, k)
    }""",
        w=tensor("w", (3, 2)) * f32(1e30),
        k=1e10,
    ), [feed(x=tensor("x", (2, 3)) * f32(1e-30))]
