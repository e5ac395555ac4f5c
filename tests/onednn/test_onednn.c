/* What oneDNN claims and why it leaves the rest, and drawn models at the edges of what it takes. The drawn models of
 * tests/c run on it too. */
#include "base/cpu.h"
#include "runtime/routine.h"
#include "support/draw.h"

#include <stdlib.h>

#define IMAGE "(x: f32[1,16,8,8], z: f32[1,16,8,8]) "
#define FILTER "random(f32[16,16,3,3])"
#define CONV "Conv<pads=[1,1,1,1]>(x, " FILTER ", random(f32[16]))"
#define ROWS "(x: f32[2,5,32], z: f32[2,5,32], w: f32[2,32,32]) "
#define PRODUCT "MatMul(x, random(f32[32,32]))"
#define BYTES "(x: u8[5,600] = random(u8[5,600], 0, 256)) "

static const char *const native_transposition = "untranspose-conv";

/* The operators of the steps that run on oneDNN. */
static const char *claimed_operators(const RunResult *run) {
    Text text = text_start(test_arena());
    for (const StepProfile *step = run->profile.steps.items; step < run->profile.steps.items + run->profile.steps.count;
         step++)
        for (int i = 0; i < step->node_count && same_text(step->backend, "onednn"); i++)
            text_printf(&text, "%s%s", i ? "+" : text.length ? " " : "", step->nodes[i]->op->name);
    return text.data;
}

static void expect_claimed(const char *text, const char *operators, double tolerance) {
    const RunResult run = CHECK_AGAINST_REFERENCE(text, .backend = "onednn", .threads = 2, .skip = native_transposition,
                                                  .tolerance = tolerance);
    if (!same_text(claimed_operators(&run), operators))
        fail_msg("'%s' is claimed of %s", claimed_operators(&run), text);
}

static void test_claims(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {IMAGE "return Relu(Add(" CONV ", MaxPool<kernel_shape=[1,1], dilations=[2,2]>(z)))", "Conv+Add+Relu"},
        {IMAGE "return Div(Gelu(" CONV "), random(f32[16,1,1], 1, 2))", "Conv+Gelu+Div"},
        {IMAGE "return Sub(1.0, Tanh(" CONV "))", "Conv+Tanh"},
        {IMAGE "return Clip(" CONV ", 0.0, 6.0)", "Conv"},
        {IMAGE "y = " CONV "; return Relu(y), y", "Conv"},
        {IMAGE "return Relu(ConvTranspose<strides=[2,2], output_padding=[1,1]>(x, " FILTER "))", "ConvTranspose+Relu"},
        {IMAGE "return MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x)", "MaxPool"},
        {IMAGE "return Sigmoid(AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x))", "AveragePool+Sigmoid"},
        {IMAGE "return InstanceNormalization(" CONV ", random(f32[16]), random(f32[16]))",
         "Conv InstanceNormalization"},
        {ROWS "return Mul(Swish(Add(Add(" PRODUCT ", random(f32[32])), z)), x)", "MatMul+Add+Add+Swish+Mul"},
        {ROWS "return Add(" PRODUCT ", x)", "MatMul+Add"},
        {ROWS "return MatMul(x, Transpose<perm=[0,2,1]>(w))", "MatMul+Transpose"},
        {ROWS "v = random(f32[32,32]); return MatMul(Abs(MatMul(x, v)), v)", "MatMul+Abs MatMul"},
        {"(x: f32[3,300]) return Gemm<transB=1>(x, random(f32[300,300]))", "MatMul+Transpose"},
        {"(x: f32[3,300]) return MatMul(x, Cast<to=f32>(random(f16[300,301])))", "MatMul+Cast"},
        {"(x: f32[3,300]) return Gemm<transB=1>(x, Cast<to=f32>(random(bf16[301,300])))", "MatMul+Cast+Transpose"},
        {ROWS "return LayerNormalization(x, random(f32[32]), random(f32[32]))", "LayerNormalization"},
        {ROWS "return RMSNormalization(x, random(f32[32]))", "RMSNormalization"},
        {ROWS "return Softmax<axis=1>(x)", "Softmax"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        expect_claimed(cases[i][0], cases[i][1], 1e-5);
}

/* The first that any step holds, or "". */
static const char *objection_to(const char *text) {
    Program *program;
    const PrepareOptions options = {"onednn", 1, &native_transposition, 1};
    expect_ok(prepare_program(&test_diag, parse_text(text), &options, &program));
    for (int i = 0; i < program->main->step_count; i++)
        if (program->main->steps[i].region->objection) return program->main->steps[i].region->objection;
    return "";
}

static void test_objections(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"(x: f64[1,2,8]) return Conv(x, random(f64[2,2,3]))", "not on f32"},
        {"(x: f32[1,2,8], w: f32[2,2,3]) return Conv(x, w)", "weights are computed"},
        {"(x: f32[1,2,3,3,3,3]) return Conv(x, random(f32[2,2,2,2,2,2]))", "three spatial axes"},
        {"(x: f32[1,2,8]) return Conv<pads=[3,0]>(x, random(f32[2,2,3]))", "only padding"},
        {"(x: f32[1,2,T]) return Conv<pads=[2,2]>(x, random(f32[2,2,3]))", "may be empty"},
        {"(x: f32[1,2,8]) return ConvTranspose<strides=[2], output_shape=[20]>(x, random(f32[2,2,3]))",
         "a whole stride"},
        {"(x: f32[8]) return MatMul(x, random(f32[8,8]))", "a vector"},
        {"(x: f32[2,K], w: f32[K,2]) return MatMul(x, w)", "depth may be 0"},
        {"(x: f32[1,64]) return MatMul(x, DequantizeLinear(random(i8[64,64], -9, 9), 0.5))", "4 or 8 bits"},
        {BYTES "return MatMulInteger(x, random(u8[600,8], 0, 256))", "not all signed bytes"},
        {BYTES "return MatMulInteger(x, random(i8[600,8], -128, 128))", "round its largest sums"},
        {IMAGE "y, where = MaxPool<kernel_shape=[2,2]>(x); return y, where", "indices"},
        {IMAGE "return MaxPool<kernel_shape=[2,2], dilations=[2,2]>(x)", "dilated"},
        {IMAGE
         "return AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1, count_include_pad=1>(x)",
         "past the padding"},
        {ROWS "return LayerNormalization(x, random(f32[1]))", "each element of a row"},
        {ROWS "return LogSoftmax(x)", "near 0"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        if (!strstr(objection_to(cases[i][0]), cases[i][1]))
            fail_msg("'%s' for %s", objection_to(cases[i][0]), cases[i][0]);
        expect_claimed(cases[i][0], "", 1e-5);
    }
}

/* Two such products overflow 16 bits. oneDNN takes the layers if and only if it can use VNNI or better. */
static void test_sums_never_saturate(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"(x: u8[9,64] = u8[9,64]{255}) return MatMulInteger(x, i8[64,32]{127})", "MatMulInteger"},
        {"(x: i8[N,64] = i8[9,64]{127}) return MatMulInteger(x, i8[64,32]{-127}, i8[]{-3})", "MatMulInteger"},
        {"(x: u8[1,32,N,6] = u8[1,32,6,6]{255}) return QLinearConv<pads=[1,1,1,1]>(x, 1.0, u8[]{2}, "
         "i8[32,32,3,3]{-128}, "
         "1.0, i8[]{0}, 50000.0, u8[]{250}, random(i32[32], -99999, 99999))",
         "ConvInteger+Add+Cast+Mul+QuantizeLinear"},
    };
    const char *isa = getenv("ONEDNN_MAX_CPU_ISA");
    const bool has_vnni = cpu_has_vnni() && !(isa && same_text(isa, "AVX2"));
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const bool is_refused = strstr(objection_to(cases[i][0]), "saturate");
        assert_false(has_vnni && is_refused);
        assert_false(isa && same_text(isa, "AVX2") && !is_refused);
        expect_claimed(cases[i][0], is_refused ? "" : cases[i][1], 0);
    }
}

static void test_activations_keep_nan(void **state) {
    (void)state;
    static const char *const activations[] = {
        "Relu(y)",      "Div(1.0, Relu(y))", "Clip(y, 0.0, 6.0)", "HardSigmoid(y)",
        "LeakyRelu(y)", "Tanh(y)",           "Sigmoid(y)",        "Elu(y)"};
    for (int i = 0; i < COUNT_OF(activations); i++)
        CHECK_AGAINST_REFERENCE(
            format_text("(x: f32[6,1] = f32[6,1]{nan,inf,-inf,0,-3,9}) y = MatMul(x, f32[1,2]{2,-2}); return %s",
                        activations[i]),
            .backend = "onednn", .tolerance = 1e-6);
}

/* Images hardly larger than their windows. Their sizes are unknown at load, so the weights are packed for others. */
static const char *draw_window(const char **sizes, const char **dims, Shape *filter, bool is_transposed) {
    const int rank = filter->rank - 2;
    Shape dilations = {rank}, pads = {2 * rank};
    *sizes = format_text("N=%d", draw(1, 3));
    *dims = "";
    for (int i = 0; i < rank; i++) {
        filter->dims[2 + i] = draw(1, 4);
        dilations.dims[i] = one_in(3) ? draw(2, 3) : 1;
        const int span = (int)((filter->dims[2 + i] - 1) * dilations.dims[i]);
        pads.dims[i] = draw(0, span);
        pads.dims[rank + i] = draw(0, is_transposed ? span - (int)pads.dims[i] : span);
        const int size = (int)max_i64(span + 1 - pads.dims[i] - pads.dims[rank + i], 1) + draw(0, one_in(2) ? 1 : 9);
        *sizes = format_text("%s S%d=%d", *sizes, i, size);
        const bool is_fixed = is_transposed ? !one_in(4) : pads.dims[i] + pads.dims[rank + i] > span;
        *dims = is_fixed ? format_text("%s,%d", *dims, size) : format_text("%s,S%d", *dims, i);
    }
    return format_text("strides=%s, dilations=%s, pads=%s", draw_list(rank, 1, draw(1, 3)), dims_text(&dilations),
                       dims_text(&pads));
}

static void test_small_images(void **state) {
    enum { PLAIN, ON_BYTES, TRANSPOSED, POOLED };
    (void)state;
    int claimed = 0, drawn = 0;
    for (; drawn < scaled_count(300); drawn++, test_arena_reset()) {
        draw_state = (uint64_t)drawn;
        const int rank = DRAW_FROM(int, 1, 2, 2, 2, 3), groups = one_in(3) ? draw_size(20) : 1,
                  most = groups == 1 ? 70
                         : one_in(2) ? 1
                                     : 8;
        const int in = draw_size(most), out = draw_size(most), kind = draw(PLAIN, POOLED);
        Shape filter = {rank + 2, {out * groups, in}};
        const char *sizes, *dims, *window = draw_window(&sizes, &dims, &filter, kind == TRANSPOSED), *value;
        if (kind == PLAIN) {
            value = format_text("Conv<group=%d, %s>(x, random(f32%s))", groups, window, dims_text(&filter));
        } else if (kind == ON_BYTES) {
            const char *type = ANY_TEXT("u8", "i8"), *zero = one_in(3) ? "_" : format_text("%s[]{77}", type);
            value = format_text(
                "ConvInteger<group=%d, %s>(QuantizeLinear(x, 0.0078125, %s[]{99}), random(i8%s, -128, 128), %s)",
                groups, window, type, dims_text(&filter), zero);
        } else if (kind == TRANSPOSED) {
            filter.dims[0] = in * groups;
            filter.dims[1] = out;
            value = format_text("ConvTranspose<group=%d, %s>(x, random(f32%s), random(f32[%d]))", groups, window,
                                dims_text(&filter), out * groups);
        } else {
            Shape kernel = {rank};
            memcpy(kernel.dims, filter.dims + 2, (size_t)rank * sizeof(Dim));
            value = format_text("%s<kernel_shape=%s, ceil_mode=%d, %s>(x)", ANY_TEXT("MaxPool", "AveragePool"),
                                dims_text(&kernel), draw(0, 1), window);
        }
        const char *text = format_text("(x: f32[N,%d%s]) return %s # %s", in * groups, dims, value, sizes);
        const RunResult run =
            CHECK_AGAINST_REFERENCE(text, sizes, (uint64_t)drawn, "onednn", draw(1, 3), native_transposition, 2e-5);
        claimed += strstr(run.kernels, "onednn/") != NULL;
    }
    print_message("oneDNN ran %d of %d\n", claimed, drawn);
    assert_true(claimed > drawn / 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_claims), cmocka_unit_test(test_objections), cmocka_unit_test(test_sums_never_saturate),
        cmocka_unit_test(test_activations_keep_nan), cmocka_unit_test(test_small_images)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
