#include "support/rules.h"

#define X "(x: f32[N,4,8]) "
#define CENTERED(axes) "d = Sub(x, ReduceMean(x, " axes ")) v = Add(ReduceMean(Pow(d, 2.0), " axes "), 0.25) "
#define AFFINE(y, shape) "return Add(Mul(" y ", random(f32[" shape "])), random(f32[" shape "]))"
#define LAYER_NORM "return LayerNormalization<axis=-1, epsilon=0.25>(x, f32[8], f32[8])"
#define NORMED "LayerNormalization(x, random(f32[8]), random(f32[8]))"

static void layer_norms(void **state) {
    (void)state;
    static const char *const quotients[] = {"Div(d, Sqrt(v))", "Mul(Reciprocal(Sqrt(v)), d)",
                                            "Mul(d, Div(1.0, Sqrt(v)))", "Mul(d, Pow(v, -0.5))", "Div(d, Pow(v, 0.5))"};
    for (int i = 0; i < COUNT_OF(quotients); i++)
        EXPECT_FIRES("normalization", format_text(X CENTERED("[-1]") AFFINE("%s", "8"), quotients[i]), LAYER_NORM);
    EXPECT_FIRES("normalization",
                 X "d = Sub(x, ReduceMean(x, [-1])) m = ReduceMean(d, [-1]) "
                   "v = Add(Relu(Sub(ReduceMean(Mul(d, d), [-1]), Mul(m, m))), 0.25) " AFFINE("Div(d, Sqrt(v))", "8"),
                 LAYER_NORM);
    EXPECT_FIRES("normalization", X CENTERED("[1,2]") AFFINE("Div(d, Sqrt(v))", "1,4,8"),
                 "return LayerNormalization<axis=-2, epsilon=0.25>(x, f32[4,8], f32[4,8])");
    EXPECT_FIRES("normalization", X CENTERED("[1]") AFFINE("Div(d, Sqrt(v))", "4,1"),
                 "return Transpose<perm=[0,2,1]>(LayerNormalization<axis=-1, epsilon=0.25>("
                 "Transpose<perm=[0,2,1]>(x), f32[4], f32[4]))");
}

static void layer_norms_of_tensorflow_and_jax(void **state) {
    (void)state;
    EXPECT_FIRES("normalization",
                 X "m = ReduceMean(x, [2]) d = Sub(x, m)"
                   "r = Mul(Reciprocal(Sqrt(Add(ReduceMean(Mul(d, d), [2]), 0.25))), random(f32[8]))"
                   "return Add(Mul(x, r), Sub(random(f32[8]), Mul(m, r)))",
                 LAYER_NORM);
    EXPECT_FIRES("normalization",
                 X "m = Mul(ReduceSum<keepdims=0>(x, [2]), 0.125)"
                   "v = Max(0.0, Sub(Mul(ReduceSum<keepdims=0>(Mul(x, x), [2]), 0.125), Mul(m, m)))"
                   "r = Mul(Reciprocal(Sqrt(Add(Unsqueeze(v, [2]), 0.25))), random(f32[1,1,8]))"
                   "return Add(Mul(Sub(x, Unsqueeze(m, [2])), r), random(f32[1,1,8]))",
                 LAYER_NORM);
}

static void instance_norms(void **state) {
    (void)state;
    static const char *const outline = "return InstanceNormalization<epsilon=0.25>(x, f32[4], f32[4])";
    EXPECT_FIRES("normalization", "(x: f32[N,4,5,5]) " CENTERED("[2,3]") AFFINE("Div(d, Sqrt(v))", "4,1,1"), outline);
    EXPECT_FIRES("normalization", "(x: f32[N,4,H,W]) " CENTERED("[2,3]") "return Div(d, Sqrt(v))", outline);
}

static void rms_norms(void **state) {
    (void)state;
    EXPECT_FIRES("normalization",
                 X "return Mul(random(f32[8]), Mul(x, Div(1.0, Sqrt(Add(ReduceMean(Pow(x, 2.0), [-1]), 0.25)))))",
                 "return RMSNormalization<axis=-1, epsilon=0.25>(x, f32[8])");
    EXPECT_FIRES("normalization", X "return Div(x, Sqrt(Add(ReduceSum(Mul(x, x), [2]), 2.0)))",
                 "return RMSNormalization<axis=-1, epsilon=0.25>(x, f32[8])");
    EXPECT_FIRES("norm-casts",
                 "(h: f16[N,8]) x = Cast<to=f32>(h)"
                 "return Mul(random(f16[8]), Cast<to=f16>(Div(x, Sqrt(Add(ReduceMean(Pow(x, 2.0), [-1]), 0.25)))))",
                 "return RMSNormalization<axis=-1, epsilon=0.25>(h, f16[8])", .target = WRITING, .tolerance = 1e-3);
    EXPECT_DECLINES("norm-fusion",
                    "(x: f32[2,0,3]) return Mul(RMSNormalization<axis=1>(x, f32[1]{1}), random(f32[1,0,1]))", NULL);
    EXPECT_DECLINES("normalization", "(x: f32[2,N,0]) return Div(x, Sqrt(Add(ReduceMean(Mul(x, x), [1,2]), 0.25)))",
                    "lacks");
    /* It must not undo `widen-half`, which would then fire again. */
    EXPECT_DECLINES("norm-casts", "(h: f16[N,8]) return RMSNormalization(h, f16[8]{1})", "kernels", .target = RUNNING,
                    .tolerance = 1e-3);
    EXPECT_DECLINES("norm-casts", "(h: f16[N,8]) x = Cast<to=f32>(h) return Cast<to=f16>(" NORMED ")", "wider type");
    EXPECT_DECLINES("norm-casts", "(h: bf16[N,8]) return Cast<to=bf16>(RMSNormalization(Cast<to=f32>(h), f32[8]{1}))",
                    "lacks", .target = WRITING);
}

static void norm_lookalikes(void **state) {
    (void)state;
    EXPECT_DECLINES("normalization", X "return Div(x, Sqrt(Add(ReduceMean(Pow(x, 4.0), [2]), 0.25)))", NULL);
    EXPECT_DECLINES("normalization", X CENTERED("[2]") "return Div(x, Sqrt(v))", NULL);
    EXPECT_DECLINES("normalization", X CENTERED("[2]") "return Div(d, Add(Sqrt(v), 0.5))", NULL);
    EXPECT_DECLINES("normalization", "(x: f32[4,4]) return Div(x, Sqrt(ReduceMean<keepdims=0>(Mul(x, x), [1])))",
                    "other axes");
    EXPECT_DECLINES("normalization", X CENTERED("[2]") "s = Sqrt(v) return Div(d, s), s", "needed elsewhere");
    EXPECT_DECLINES("normalization", X CENTERED("[2]") "return Mul(d, Div(random(f32[2,1,1,1]), Sqrt(v)))", "enlarges");
    EXPECT_DECLINES("normalization", X CENTERED("[2]") "return Div(d, Sqrt(v))", "lacks",
                    .lacks = "LayerNormalization");
    EXPECT_DECLINES("normalization", "(x: f32[2,T]) " CENTERED("[1]") "return Div(d, Sqrt(v))", "lacks");
    /* The mean is over another axis than the variance, so only the division is a norm. */
    EXPECT_FIRES("normalization",
                 X "d = Sub(x, ReduceMean(x, [1])) return Div(d, Sqrt(Add(ReduceMean(Mul(d, d), [2]), 0.25)))",
                 "return RMSNormalization<axis=-1, epsilon=0.25>(Sub(x, ReduceMean(x, [1])), f32[8])");
}

static void norms_take_scales_and_shifts(void **state) {
    (void)state;
    EXPECT_FIRES("norm-fusion", X AFFINE(NORMED, "8"), "return LayerNormalization(x, f32[8], f32[8])");
    EXPECT_FIRES("norm-fusion", X "return Add(2.0, LayerNormalization(x, random(f32[8])))",
                 "return LayerNormalization(x, f32[8], f32[8])");
    EXPECT_FIRES("norm-fusion",
                 "(x: f32[N,8], g: f32[8], b: f32[8]) return Add(b, Mul(g, LayerNormalization(x, f32[8]{1})))",
                 "return LayerNormalization(x, g, b)");
    EXPECT_DECLINES("norm-fusion", "(x: f32[N,8], g: f32[8]) return Mul(g, " NORMED ")", "at run time");
    EXPECT_DECLINES("norm-fusion", X "return Mul(" NORMED ", random(f32[4,1]))", "other axes");
    EXPECT_DECLINES("norm-fusion", X "return Mul(" NORMED ", random(f32[1,1,1,8]))", "enlarges");
    EXPECT_DECLINES("norm-fusion", X "y = " NORMED " return Mul(y, 2.0), y", NULL);
    EXPECT_DECLINES("norm-fusion", X "return Add(RMSNormalization(x, random(f32[8])), 2.0)", NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layer_norms),     cmocka_unit_test(layer_norms_of_tensorflow_and_jax),
        cmocka_unit_test(instance_norms),  cmocka_unit_test(rms_norms),
        cmocka_unit_test(norm_lookalikes), cmocka_unit_test(norms_take_scales_and_shifts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
