#include "support/rules.h"

#define IMAGE "(x: f32[N,4,5,6]) "
#define DENSE "Conv(x, random(f32[6,4,3,3]), random(f32[6]))"
#define STATISTICS(n) "random(f32[" #n "]), random(f32[" #n "]), random(f32[" #n "]), random(f32[" #n "], 0.5, 2)"

/* Each has six output channels. */
static const struct {
    const char *input, *call, *weights, *per_channel;
} layers[] = {
    {"N,4,5,6", "Conv", "6,4,3,3", "6,1,1"},
    {"N,4,5,6", "Conv<group=2>", "6,2,1,1", "1,6,1,1"},
    {"N,6,5,6", "Conv<group=6>", "6,1,3,3", "6,1,1"},
    {"N,4,7", "Conv", "6,4,5", "6,1"},
    {"N,5,6,4", "Conv<channels_last=1>", "6,4,3,3", "6"},
    {"N,4,3,3", "ConvTranspose", "4,6,2,2", "6,1,1"},
    {"N,4,3,3", "ConvTranspose<group=2>", "4,3,1,1", "6,1,1"},
    {"N,4", "Gemm", "4,6", "6"},
    {"4,N", "Gemm<alpha=0.5, transA=1, transB=1>", "6,4", "1,6"},
};

/* The form calls the layer y and the constant k. */
static void expect_folds_after_layers(const char *rule, const char *form, bool makes_bias) {
    for (int i = 0; i < COUNT_OF(layers); i++)
        for (int variant = 0; variant < 4; variant++) {
            const bool has_bias = variant & 1, is_scalar = variant & 2;
            const char *layer = format_text("%s(x, random(f32[%s])%s)", layers[i].call, layers[i].weights,
                                            has_bias ? ", random(f32[6])" : "");
            const char *constant = is_scalar ? "0.75" : format_text("random(f32[%s], 0.5, 2)", layers[i].per_channel);
            const char *text =
                format_text("(x: f32[%s]) y = %s; k = %s; return %s", layers[i].input, layer, constant, form);
            const char *outline = format_text("return %s(x, f32[%s]%s)", layers[i].call, layers[i].weights,
                                              has_bias || makes_bias ? ", f32[6]" : "");
            EXPECT_FIRES(rule, text, outline, .target = strstr(layer, "Gemm") ? WRITING : BOTH_TARGETS);
        }
}

static void shifts_become_biases(void **state) {
    (void)state;
    static const char *const forms[] = {"Add(y, k)", "Add(k, y)", "Sub(y, k)", "Sub(k, y)"};
    for (int i = 0; i < COUNT_OF(forms); i++)
        expect_folds_after_layers("bias-fusion", forms[i], true);
    EXPECT_FIRES("bias-fusion", "(x: f32[N,4]) return Add(Gemm<beta=-3.0>(x, random(f32[4,6]), 2.0), random(f32[6]))",
                 "return Gemm(x, f32[4,6], f32[6])", .target = WRITING);
    EXPECT_FIRES("bias-fusion", "(x: f32[2,N,4]) return Sub(random(f32[6]), MatMul(x, random(f32[4,6])))",
                 "return Add(MatMul(x, f32[4,6]), f32[6])");
    EXPECT_FIRES("bias-fusion", "(x: f32[1,4,5,6], w: f32[6,4,3,3]) return Add(Conv(x, w), 2.0)",
                 "return Conv(x, w, f32[6])");
}

static void shared_constants_stay_as_they_are(void **state) {
    (void)state;
    EXPECT_FIRES("bias-fusion",
                 IMAGE "w = random(f32[4,4,1,1]); b = random(f32[4]); k = random(f32[4,1,1])"
                       "return Sub(k, Conv(x, w, b)), Conv(Abs(x), w, b), Max(x, k)",
                 "return Conv(x, f32[4,4,1,1], f32[4]), Conv(Abs(x), f32[4,4,1,1], f32[4]), Max(x, f32[4,1,1])");
}

static void shifts_that_are_no_bias_stay(void **state) {
    (void)state;
    EXPECT_DECLINES("bias-fusion", IMAGE "return Add(Relu(" DENSE "), 1.0)", NULL);
    EXPECT_DECLINES("bias-fusion", IMAGE "y = " DENSE "return Add(y, 1.0), y", "needed elsewhere");
    EXPECT_DECLINES("bias-fusion", IMAGE "y = " DENSE "return Add(y, 1.0), Neg(y)", "needed elsewhere");
    EXPECT_DECLINES("bias-fusion", "(x: f32[1,4,8,8]) return Add(" DENSE ", random(f32[6]))", "off the channel");
    EXPECT_DECLINES("bias-fusion", IMAGE "return Add(" DENSE ", random(f32[1,1,6,1,1]))", "grows");
    EXPECT_DECLINES("bias-fusion", IMAGE "return Add(Conv(x, random(f32[1,4,1,1])), random(f32[6,1,1]))", "grows");
    EXPECT_DECLINES("bias-fusion", "(x: f32[1,4,5,6], k: f32[] = 2.0) return Add(" DENSE ", k)", NULL);
    EXPECT_DECLINES("bias-fusion", "(x: f32[1,4,5,6], b: f32[6]) return Add(Conv(x, random(f32[6,4,1,1]), b), 1.0)",
                    "the bias is not");
    EXPECT_DECLINES("bias-fusion", "(x: f32[3,4]) return Add(Gemm(x, random(f32[4,6]), random(f32[3,1])), 1.0)",
                    "the bias is not", .target = WRITING);
    EXPECT_DECLINES("bias-fusion", "(x: f32[1,4,5,6], w: f32[6,4,1,1]) return Sub(1.0, Conv(x, w))", "not constant");
    EXPECT_DECLINES("bias-fusion", "(x: f16[1,1,2]) return Add(Conv(x, f16[1,1,1]{1}, f16[1]{60000}), f16[]{60000})",
                    "does not fit", .target = WRITING);
}

static void scales_become_weights(void **state) {
    (void)state;
    static const char *const forms[] = {"Mul(y, k)", "Mul(k, y)", "Div(y, k)", "Neg(y)"};
    for (int i = 0; i < COUNT_OF(forms); i++)
        expect_folds_after_layers("scale-fusion", forms[i], false);
    EXPECT_FIRES("scale-fusion",
                 "(x: f32[2,N,4]) return Mul(random(f32[7]), Add(random(f32[7]), MatMul(x, random(f32[4,7]))))",
                 "return Add(MatMul(x, f32[4,7]), f32[7])");
    EXPECT_FIRES("scale-fusion", "(x: f64[1,4,5]) return Mul(Conv<group=2>(x, random(f64[6,2,3])), random(f64[6,1]))",
                 "return Conv<group=2>(x, f64[6,2,3])", .tolerance = 1e-14);
    EXPECT_FIRES("scale-fusion", "(x: f16[1,4,5]) return Mul(Conv(x, random(f16[6,4,3])), random(f16[6,1]))",
                 "return Conv(x, f16[6,4,3])", .target = WRITING, .tolerance = 2e-3);
    EXPECT_FIRES("scale-fusion",
                 IMAGE "return Mul(InstanceNormalization(x, random(f32[4]), random(f32[4])), random(f32[4,1,1]))",
                 "return InstanceNormalization(x, f32[4], f32[4])");
    EXPECT_FIRES("scale-fusion", IMAGE "return Mul(BatchNormalization(x, " STATISTICS(4) "), random(f32[4,1,1]))",
                 "return BatchNormalization(x, f32[4], f32[4], f32[4], f32[4])", .target = WRITING);
}

static void scales_that_weights_cannot_hold_stay(void **state) {
    (void)state;
    EXPECT_DECLINES("scale-fusion",
                    "(x: f32[2,4], q: f32[5,3]) return MatMul(q, Transpose(Mul(MatMul(x, random(f32[4,3])), 0.5)))",
                    "an attention", .target = RUNNING);
    EXPECT_DECLINES("scale-fusion", IMAGE "return Div(2.0, " DENSE ")", NULL);
    EXPECT_DECLINES("scale-fusion", IMAGE "return Div(" DENSE ", 0.0)", "huge or not a number");
    EXPECT_DECLINES("scale-fusion", "(x: i32[2,3]) return Div(MatMul(x, i32[3,2]{3}), i32[]{2})", "integers");
    EXPECT_DECLINES("scale-fusion", "(x: f16[2,3]) return Mul(MatMul(x, f16[3,2]{300}), f16[]{300})", "do not fit",
                    .target = WRITING);
    EXPECT_DECLINES("scale-fusion", "(x: f16[2,3]) return Mul(MatMul(x, f16[3,2]{0.001}), f16[]{0.0001})", "do not fit",
                    .target = WRITING);
    EXPECT_DECLINES("scale-fusion",
                    "(x: f32[2,32]) w = random(f32[32,32]) return Mul(MatMul(Relu(MatMul(x, w)), w), 2.0)", "shared");
}

static void channels_are_followed_through_movers(void **state) {
    (void)state;
    EXPECT_FIRES("scale-fusion", IMAGE "return Mul(Transpose<perm=[0,2,3,1]>(" DENSE "), random(f32[6]))",
                 "return Transpose<perm=[0,2,3,1]>(Conv(x, f32[6,4,3,3], f32[6]))");
    EXPECT_FIRES("bias-fusion", "(x: f32[2,4,5,6]) return Add(Reshape(" DENSE ", [2,6,12]), random(f32[6,1]))",
                 "return Reshape(Conv(x, f32[6,4,3,3], f32[6]), [2,6,12])");
    EXPECT_DECLINES("bias-fusion", "(x: f32[2,4,5,6]) return Add(Reshape(" DENSE ", [2,12,6]), random(f32[6]))",
                    "off the channel");
}

static void batch_norms_become_weights(void **state) {
    (void)state;
    for (int i = 0; i < COUNT_OF(layers); i++) {
        const char *text =
            format_text("(x: f32[%s]) return BatchNormalization<epsilon=0.25>(%s(x, random(f32[%s])), %s)",
                        layers[i].input, layers[i].call, layers[i].weights, STATISTICS(6));
        const char *outline = format_text("return %s(x, f32[%s], f32[6])", layers[i].call, layers[i].weights);
        if (!strstr(text, "channels_last"))
            EXPECT_FIRES("batch-norm-fusion", text, outline, .target = strstr(text, "Gemm") ? WRITING : BOTH_TARGETS);
    }
    EXPECT_FIRES("batch-norm-fusion",
                 "(x: f32[N,4]) return BatchNormalization(MatMul(x, random(f32[4,6])), " STATISTICS(6) ")",
                 "return Add(MatMul(x, f32[4,6]), f32[6])", .target = RUNNING);
    EXPECT_DECLINES("batch-norm-fusion",
                    "(x: f32[N,6,4]) return BatchNormalization(MatMul(x, random(f32[4,6])), " STATISTICS(6) ")",
                    "off the channel");
    EXPECT_DECLINES("batch-norm-fusion",
                    IMAGE "return BatchNormalization<training_mode=1>(" DENSE ", " STATISTICS(6) ")", NULL);
}

static void input_scales_become_weights(void **state) {
    (void)state;
    EXPECT_FIRES("input-fusion",
                 IMAGE "return Conv<group=2, pads=[1,1,1,1]>(Mul(x, random(f32[4,1,1])), random(f32[6,2,3,3]))",
                 "return Conv<group=2, pads=[1,1,1,1]>(x, f32[6,2,3,3])");
    EXPECT_FIRES("input-fusion",
                 IMAGE "return ConvTranspose<group=2>(Mul(x, random(f32[4,1,1])), random(f32[4,3,2,2]))",
                 "return ConvTranspose<group=2>(x, f32[4,3,2,2])");
    EXPECT_FIRES("input-fusion",
                 IMAGE "return Conv<group=2>(Sub(Div(x, 4.0), random(f32[4,1,1])), random(f32[6,2,3,3]))",
                 "return Conv<group=2>(x, f32[6,2,3,3], f32[6])");
    EXPECT_FIRES("input-fusion", IMAGE "return Conv(BatchNormalization(x, " STATISTICS(4) "), random(f32[6,4,1,1]))",
                 "return Conv(x, f32[6,4,1,1], f32[6])");
    EXPECT_FIRES("input-fusion", IMAGE "return MatMul(Mul(x, random(f32[6])), random(f32[6,5]))",
                 "return MatMul(x, f32[6,5])");
    EXPECT_FIRES("input-fusion",
                 "(x: f32[4,N]) return Gemm<alpha=0.5, transA=1>(Sub(random(f32[4,1]), x), random(f32[4,6]))",
                 "return Gemm<alpha=0.5, transA=1>(x, f32[4,6], f32[6])", .target = WRITING);
    EXPECT_FIRES("input-fusion", "(x: f32[N,4]) return Gemm<transB=1>(Sub(random(f32[4]), x), random(f32[6,4]))",
                 "return Gemm<transB=1>(x, f32[6,4], f32[6])", .target = WRITING);
}

static void input_scales_that_weights_cannot_hold_stay(void **state) {
    (void)state;
    EXPECT_DECLINES("input-fusion", IMAGE "y = Mul(x, 2.0) return Conv(y, random(f32[6,4,1,1])), y",
                    "needed elsewhere");
    EXPECT_DECLINES("input-fusion", "(x: f32[N,1]) return MatMul(Mul(x, random(f32[3])), random(f32[3,2]))", "grows");
    EXPECT_DECLINES("input-fusion", IMAGE "return Conv(Mul(x, random(f32[6])), random(f32[6,4,1,1]))",
                    "off the channel");
    EXPECT_DECLINES("input-fusion", IMAGE "return Conv<pads=[0,0,0,1]>(Add(x, 1.0), random(f32[6,4,3,3]))", "padding");
    EXPECT_DECLINES("input-fusion", IMAGE "return Conv<auto_pad=\"SAME_UPPER\">(Add(x, 1.0), random(f32[6,4,3,3]))",
                    "padding");
    EXPECT_DECLINES("input-fusion", IMAGE "return ConvTranspose(Add(x, 1.0), random(f32[4,4,3,3]))", "no bias");
    EXPECT_DECLINES("input-fusion", IMAGE "return Conv(Add(x, 1e6), random(f32[6,4,3,3]))", "cancel");
    EXPECT_DECLINES("input-fusion", "(x: f32[1,4,5], b: f32[6]) return Conv(Add(x, 1.0), random(f32[6,4,3]), b)",
                    "the bias is not");
    EXPECT_DECLINES("input-fusion",
                    IMAGE "return MatMul(Mul(Mul(x, Add(Erf(Div(x, 1.4142135)), 1.0)), 0.5), random(f32[6,2]))",
                    "find the pattern", .target = WRITING, .lacks = "Gelu");
    EXPECT_DECLINES("input-fusion",
                    IMAGE
                    "return MatMul(Mul(Div(x, Sqrt(ReduceMean(Mul(x, x), [3]))), random(f32[6])), random(f32[6,2]))",
                    "find the pattern", .target = WRITING, .lacks = "RMSNormalization");
    EXPECT_DECLINES("input-fusion", "(x: f32[1,1,2]) return Conv(Add(x, 200.0), f32[1,1,1]{3e37})", "does not fit");
    EXPECT_DECLINES("input-fusion", "(x: f16[2,3]) return MatMul(Mul(x, f16[]{2}), random(f16[3,2]))", "half",
                    .target = WRITING);
}

static void large_weights_are_transposed_as_they_are_packed(void **state) {
    (void)state;
    const char *const results[] = {
        "Gemm<transB=1>(Flatten<axis=2>(x), w, random(f32[260]))",
        "BatchNormalization(Gemm<transB=1>(Flatten<axis=2>(x), w), " STATISTICS(260) ")",
        "Reshape(Gemm<transB=1>(Reshape(x, [6,256]), w), [2,3,260])",
        "Mul(MatMul(x, Transpose(w)), 0.5)",
    };
    for (int i = 0; i < COUNT_OF(results); i++) {
        const char *text = format_text("(x: f32[2,3,256]) w = random(f32[260,256]); return %s", results[i]);
        const RunResult run = CHECK_AGAINST_REFERENCE(text, .tolerance = 1e-5);
        assert_int_equal(run.profile.steps.count, 1);
        assert_ptr_equal(run.profile.steps.items[0].nodes[1]->op, &op_Transpose);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_weights_are_transposed_as_they_are_packed),
        cmocka_unit_test(shifts_become_biases),
        cmocka_unit_test(shared_constants_stay_as_they_are),
        cmocka_unit_test(shifts_that_are_no_bias_stay),
        cmocka_unit_test(scales_become_weights),
        cmocka_unit_test(scales_that_weights_cannot_hold_stay),
        cmocka_unit_test(channels_are_followed_through_movers),
        cmocka_unit_test(batch_norms_become_weights),
        cmocka_unit_test(input_scales_become_weights),
        cmocka_unit_test(input_scales_that_weights_cannot_hold_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
