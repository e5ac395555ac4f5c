#include "support/rules.h"

#define X "(x: f32[N,8]) "

static void gelu_in_every_order(void **state) {
    (void)state;
    static const struct {
        const char *curve, *outline;
    } curves[] = {
        {"Erf(Div(x, 1.4142135))", "return Gelu(x)"},
        {"Erf(Mul(0.70710677, x))", "return Gelu(x)"},
        {"Tanh(Mul(0.7978846, Add(x, Mul(0.044715, Pow(x, 3.0)))))", "return Gelu<approximate=\"tanh\">(x)"},
        {"Tanh(Mul(Add(Mul(x, Mul(x, Mul(0.044715, x))), x), 0.7978846))", "return Gelu<approximate=\"tanh\">(x)"},
        {"Tanh(Mul(Mul(x, 0.7978846), Add(1.0, Mul(Mul(x, x), 0.044715))))", "return Gelu<approximate=\"tanh\">(x)"},
    };
    static const char *const products[] = {"Mul(Mul(x, Add(c, 1.0)), 0.5)", "Mul(Mul(0.5, x), Add(1.0, c))",
                                           "Mul(x, Mul(0.5, Add(c, 1.0)))", "Div(Mul(Add(c, 1.0), x), 2.0)",
                                           "Mul(x, Add(0.5, Mul(c, 0.5)))"};
    for (int i = 0; i < COUNT_OF(curves); i++)
        for (int j = 0; j < COUNT_OF(products); j++)
            EXPECT_FIRES("gelu", format_text(X "c = %s return %s", curves[i].curve, products[j]), curves[i].outline);
    EXPECT_FIRES("gelu", X "return Mul(Mul(0.5, x), Sub(1.0, Erf(Mul(Neg(x), 0.70710677))))", "return Gelu(x)");
}

static void gelu_lookalikes(void **state) {
    (void)state;
    EXPECT_DECLINES("gelu", X "return Mul(Mul(x, Sub(1.0, Erf(Div(x, 1.4142135)))), 0.5)", "another argument");
    EXPECT_DECLINES("gelu", X "return Mul(Mul(x, Add(Erf(Div(x, 1.5)), 1.0)), 0.5)", "another argument");
    EXPECT_DECLINES("gelu", X "return Mul(Mul(x, Add(Erf(Div(Abs(x), 1.4142135)), 1.0)), 0.5)", "another argument");
    EXPECT_DECLINES("gelu", X "return Mul(Mul(x, Add(Tanh(Mul(x, 0.7978846)), 1.0)), 0.5)", "another argument");
    EXPECT_DECLINES("gelu", X "return Mul(Mul(x, Add(Erf(Div(x, 1.4142135)), 1.0)), 0.4)", NULL);
    EXPECT_DECLINES("gelu", X "e = Erf(Div(x, 1.4142135)) return Mul(Mul(x, Add(e, 1.0)), 0.5), e", NULL);
    EXPECT_DECLINES("gelu", X "return Mul(Mul(x, Add(Erf(Div(x, 1.4142135)), 1.0)), f32[1,1,1]{0.5})", "enlarges");
    EXPECT_DECLINES("gelu", X "return Mul(Mul(x, Add(Erf(Div(x, 1.4142135)), 1.0)), 0.5)", "lacks", .lacks = "Gelu");
}

static void swish_and_mish(void **state) {
    (void)state;
    EXPECT_FIRES("swish", X "return Mul(Sigmoid(x), x)", "return Swish(x)", .target = RUNNING);
    EXPECT_FIRES("swish", X "return Mul(x, Sigmoid(Mul(x, 1.75)))", "return Swish<alpha=1.75>(x)", .target = RUNNING);
    EXPECT_DECLINES("swish", X "return Mul(x, Sigmoid(Add(x, 1.0)))", "another argument");
    EXPECT_DECLINES("swish", "(x: f64[4]) return Mul(x, Sigmoid(x))", "lacks");
    EXPECT_FIRES("mish", X "return Mul(x, Tanh(Log(Add(Exp(x), 1.0))))", "return Mish(x)", .target = RUNNING);
    EXPECT_FIRES("mish", X "return Mul(x, Tanh(Softplus(x)))", "return Mish(x)");
    EXPECT_DECLINES("swish", X "return Mul(x, Sigmoid(x))", "faster", .target = WRITING);
    EXPECT_DECLINES("mish", X "return Mul(x, Tanh(Softplus(Neg(x))))", NULL);
    EXPECT_FIRES("softplus", X "return Log1p(Exp(x))", "return Softplus(x)", .target = RUNNING);
    EXPECT_DECLINES("softplus", X "return Log(Add(Exp(x), 2.0))", NULL);
}

static void hard_gates(void **state) {
    (void)state;
    static const char *const products[] = {"Div(Mul(x, c), 6.0)", "Mul(x, Div(c, 6.0))", "Mul(c, Mul(x, 0.16666667))"};
    for (int i = 0; i < COUNT_OF(products); i++)
        EXPECT_FIRES(
            "hard-swish",
            format_text("(x: f32[64] = random(f32[64], -5, 5)) c = Clip(Add(x, 3.0), 0.0, 6.0) return %s", products[i]),
            "return HardSwish(x)");
    EXPECT_DECLINES("hard-swish", X "return Mul(x, HardSigmoid(x))", "another slope");
    EXPECT_FIRES("hard-sigmoid", X "return Mul(Clip(Add(Mul(x, 8.0), 1.0), 0.0, 4.0), 0.25)",
                 "return HardSigmoid<alpha=2.0, beta=0.25>(x)");
    EXPECT_FIRES("hard-sigmoid", X "return Clip(Add(Mul(x, 2.0), 0.5), 0.0, 1.0)",
                 "return HardSigmoid<alpha=2.0, beta=0.5>(x)");
    EXPECT_FIRES("hard-sigmoid", X "return Div(Mul(x, Clip(Add(x, 2.0), 0.0, 4.0)), 4.0)",
                 "return Mul(x, HardSigmoid<alpha=0.25, beta=0.5>(x))");
    EXPECT_DECLINES("hard-sigmoid", X "return Clip(x, 0.0, 1.0)", NULL);
    EXPECT_DECLINES("hard-sigmoid", X "return Div(Clip(Add(x, 3.0), 0.0, 6.0), 5.0)", NULL);
    EXPECT_DECLINES("hard-sigmoid", X "return Div(Mul(x, Clip(x, 0.0, 4.0)), 4.0)", "lacks", .lacks = "HardSigmoid");
    EXPECT_DECLINES("hard-sigmoid", X "return Div(Mul(x, Clip(x, 0.0, 4.0)), f32[1,1,1]{4})", "enlarges");
}

static void leaky_relus(void **state) {
    (void)state;
    EXPECT_FIRES("leaky-relu", X "return Max(Mul(0.25, x), x)", "return LeakyRelu<alpha=0.25>(x)");
    EXPECT_FIRES("leaky-relu", X "return Max(x, Mul(x, random(f32[8])))", "return PRelu(x, f32[8])", .target = RUNNING);
    EXPECT_FIRES("leaky-relu", X "return Add(Relu(x), Mul(-0.25, Relu(Neg(x))))", "return LeakyRelu<alpha=0.25>(x)");
    EXPECT_FIRES("leaky-relu", X "return Add(Mul(Relu(Neg(x)), random(f32[8])), Relu(x))", "return PRelu(x, f32[8])",
                 .target = RUNNING);
    EXPECT_DECLINES("leaky-relu", X "return Add(Relu(x), Mul(0.25, Sub(Neg(x), Abs(x))))", NULL);
    EXPECT_DECLINES("leaky-relu", X "return Max(x, Mul(x, 0.0))", "slope of 0");
    EXPECT_DECLINES("leaky-relu", X "return Max(x, Mul(x, -inf))", "not finite");
    EXPECT_FIRES("leaky-relu", X "return Where(Greater(x, 0.0), x, Mul(x, 2.0))", "return LeakyRelu<alpha=2.0>(x)");
    EXPECT_FIRES("leaky-relu", X "return Where(Less(x, 0.0), Mul(x, 2.0), x)", "return LeakyRelu<alpha=2.0>(x)");
    EXPECT_DECLINES("leaky-relu", X "return Max(x, Mul(x, 2.0))", "above 1");
    EXPECT_DECLINES("leaky-relu", X "return Where(Less(x, 0.0), x, Mul(x, 2.0))", NULL);
}

static void softmaxes(void **state) {
    (void)state;
    EXPECT_FIRES("softmax", X "e = Exp(Sub(x, ReduceMax(x, [1]))) return Div(e, ReduceSum(e, [-1]))",
                 "return Softmax<axis=1>(x)");
    EXPECT_FIRES("softmax",
                 X "e = Exp(Sub(x, Unsqueeze(Max(-inf, ReduceMax<keepdims=0>(x, [1])), [1])))"
                   "return Div(e, Unsqueeze(ReduceSum<keepdims=0>(e, [1]), [1]))",
                 "return Softmax<axis=1>(x)");
    EXPECT_FIRES("softmax", X "s = Sub(x, ReduceMax(x, [0])) return Sub(s, Log(ReduceSum(Exp(s), [0])))",
                 "return LogSoftmax<axis=0>(x)", .target = RUNNING);
    EXPECT_FIRES("softmax", X "e = Exp(Sub(x, ReduceMax(x, [0]))) return Div(e, ReduceSum(e, [1]))",
                 "return Softmax<axis=1>(Sub(x, ReduceMax(x, [0])))");
    EXPECT_DECLINES("softmax", X "e = Exp(x) return Div(e, ReduceSum(e, [0]))", "faster", .target = WRITING);
    EXPECT_DECLINES("softmax", X "e = Exp(x) return Div(e, ReduceSum(e))", "several axes");
    EXPECT_DECLINES("softmax", "(x: f32[4,4]) e = Exp(x) return Div(e, ReduceSum<keepdims=0>(e, [1]))", "another axis");
    EXPECT_DECLINES("softmax", X "e = Exp(x) return Div(e, ReduceSum(e, [1]))", "lacks", .lacks = "Softmax");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gelu_in_every_order), cmocka_unit_test(gelu_lookalikes), cmocka_unit_test(swish_and_mish),
        cmocka_unit_test(hard_gates),          cmocka_unit_test(leaky_relus),     cmocka_unit_test(softmaxes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
