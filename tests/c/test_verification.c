/* Verification catches wrong rules. The linker plants them: the library has no way to add one. */
#include "planish.h"
#include "rewrite/rule.h"
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* What the planted rule puts in place of the first output of each node of one operator; NULL leaves the node. */
typedef Value *Fault(Builder *b, Node *node);

static const OpDef *faulty_op;
static Fault *fault;

static Outcome apply_fault(Rewriter *rw, Node *node) {
    Value *replacement = node->op == faulty_op ? fault(rw->b, node) : NULL;
    return replacement ? rw_replace(rw, node, replacement) : NO_MATCH;
}

const Rule planted __asm__("__wrap_rule_freeze_weights") = {.name = "planted", .summary = "", .apply = apply_fault};

static void free_report(void *report) { planish_report_free(report); }

static const planish_report *convert_text(const char *text, const char *destination, planish_status expected) {
    const Bytes source = text_to_onnx(text);
    planish_report *report;
    planish_error error = {""};
    const planish_status status = planish_convert_bytes(source.data, source.size, destination, NULL, &report, &error);
    arena_defer(test_arena(), free_report, report);
    if (status != expected) fail_msg("status %d, not %d: %s\n%s", status, expected, error.message, text);
    return report;
}

/* The model verifies as it is, and with the fault it is refused. */
static const planish_report *expect_caught(const OpDef *op, Fault *wrong, const char *text, const char *tensor) {
    faulty_op = NULL;
    assert_int_equal(convert_text(text, NULL, PLANISH_OK)->verification.verdict, PLANISH_VERIFIED);
    faulty_op = op;
    fault = wrong;
    const planish_report *report = convert_text(text, NULL, PLANISH_ERROR_MISMATCH);
    faulty_op = NULL;
    const planish_verification *v = &report->verification;
    assert_int_equal(v->verdict, PLANISH_MISMATCH);
    assert_null(report->model);
    assert_true(v->error > v->tolerance);
    if (!same_text(v->tensor ? v->tensor : "", tensor)) fail_msg("%s\n%s", v->reason, text);
    assert_string_equal(v->rule ? v->rule : "", "planted");
    return report;
}

static Value *to_relu(Builder *b, Node *node) { return EMIT(b, Relu, node->in[0]); }

static void test_names_the_first_tensor_and_the_rule_among_many(void **state) {
    (void)state;
    const planish_report *report = expect_caught(&op_Elu, to_relu,
                                                 "(x: f32[N,8])"
                                                 "a = Tanh(MatMul(x, Neg(Neg(random(f32[8,8])))))"
                                                 "b = Elu(a)"
                                                 "c = Sigmoid(Add(b, Abs(random(f32[8]))))"
                                                 "return Mul(c, Exp(random(f32[8]))) as y",
                                                 "b");
    assert_true(report->rule_count > 1);
    assert_non_null(strstr(report->verification.reason, "tensor 'b' differs by"));
    assert_non_null(strstr(report->verification.reason, "rule 'planted'"));
}

static void test_inputs_reach_past_a_clip(void **state) {
    (void)state;
    expect_caught(&op_Clip, to_relu, "(x: f32[256]) y = Clip(x, 0.0, 6.0) return y", "y");
}

static Value *to_tanh_gelu(Builder *b, Node *node) {
    if (attr_find(node->attrs, "approximate")) return NULL;
    return EMIT_WITH(b, Gelu, ATTRS(string_attr("approximate", "tanh")), node->in[0]);
}

static Value *to_other_epsilon(Builder *b, Node *node) {
    if (attr_find(node->attrs, "epsilon")) return NULL;
    return build_like(b, node, ATTRS(float_attr("epsilon", 1e-6)), node_inputs(node))[0];
}

static void test_slight_faults_are_no_rounding(void **state) {
    (void)state;
    expect_caught(&op_Gelu, to_tanh_gelu, "(x: f32[256]) y = Gelu(x) return y", "y");
    expect_caught(&op_LayerNormalization, to_other_epsilon,
                  "(x: f32[4,64]) y = LayerNormalization(x, random(f32[64])) return y", "y");
}

static Value *to_scaled_elu(Builder *b, Node *node) {
    return attr_find(node->attrs, "alpha") ? NULL : EMIT_WITH(b, Elu, ATTRS(float_attr("alpha", 1.03)), node->in[0]);
}

/* Each layer enlarges the errors of those before it, and folding its scale rounds its weights anew. */
static void test_half_precision_hides_no_fault(void **state) {
    (void)state;
    const char *text = "(x: f16[4,32]) e = Elu(x) h0 = Sin(e)";
    for (int i = 0; i < 5; i++)
        text = format_text("%s h%d = Sin(Mul(MatMul(h%d, random(f16[32,32])), f16[]{0.7}))", text, i + 1, i);
    expect_caught(&op_Elu, to_scaled_elu, format_text("%s return h5", text), "e");
    expect_caught(&op_Elu, to_scaled_elu, format_text("%s return Cast<to=f32>(h5) as y", text), "e");
}

static void test_a_noisy_half_precision_layer_is_not_verified(void **state) {
    (void)state;
    const char *text =
        "(x: f16[4,32]) y = Sub(Mul(Add(MatMul(x, random(f16[32,32])), f16[]{300}), f16[]{0.7}), f16[]{210})"
        "return y";
    const planish_verification *v = &convert_text(text, NULL, PLANISH_OK)->verification;
    assert_int_equal(v->verdict, PLANISH_UNVERIFIED);
    assert_non_null(strstr(v->reason, "16 bits"));
}

static Value *to_one_wrong_element(Builder *b, Node *node) {
    Value *x = node->in[0];
    return EMIT(b, ScatterElements, EMIT(b, Mul, x, build_scalar(b, DT_F32, 2)), build_ints(b, INTS(0)),
                build_reals(b, DT_F32, SHAPE(1), &(double){0.123}));
}

static void test_one_wrong_element_shows_among_many(void **state) {
    (void)state;
    expect_caught(&op_Add, to_one_wrong_element, "(x: f32[200000]) y = Add(x, x) return y", "y");
}

static void test_a_mask_does_not_hide_a_fault(void **state) {
    (void)state;
    expect_caught(&op_Elu, to_relu, "(x: f32[64], c: bool[64]) e = Elu(x) return Where(c, e, -3e38) as y", "e");
}

static void test_a_fault_shows_where_the_choice_is_the_same(void **state) {
    (void)state;
    expect_caught(&op_Softsign, to_relu, "(x: f32[N,64]) s = Softsign(x) return ArgMax<axis=1>(s) as y", "s");
}

static Value *to_arg_min(Builder *b, Node *node) { return EMIT_WITH(b, ArgMin, node->attrs, node->in[0]); }

static void test_a_choice_and_what_follows_it_are_compared_too(void **state) {
    (void)state;
    expect_caught(&op_ArgMax, to_arg_min, "(x: f32[N,8]) s = Sin(x) y = ArgMax<axis=1>(s) return y", "y");
    expect_caught(&op_Elu, to_relu,
                  "(x: f32[64]) s = Sin(x) q = QuantizeLinear(s, 0.01, i8[]{0})"
                  "y = Elu(DequantizeLinear(q, 0.01, i8[]{0})) return y",
                  "y");
}

static Value *to_first_rows_of_tanh(Builder *b, Node *node) {
    Value *twice = EMIT(b, Mul, node->in[0], build_scalar(b, DT_F32, 2));
    Value *rows = EMIT(b, Slice, twice, build_ints(b, INTS(0)), build_ints(b, INTS(35)));
    return EMIT(b, Sub, EMIT(b, Mul, EMIT(b, Sigmoid, rows), build_scalar(b, DT_F32, 2)), build_scalar(b, DT_F32, 1));
}

static void test_a_fault_that_one_size_hides(void **state) {
    (void)state;
    const planish_report *report =
        expect_caught(&op_Tanh, to_first_rows_of_tanh, "(x: f32[T]) y = Tanh(x) return y", "y");
    assert_non_null(strstr(report->verification.reason, "output 'y' was float32[64], and is now float32[35]"));
}

static Value *to_default(Builder *b, Node *node) {
    const Tensor *fallback = node->in[1]->default_value;
    return fallback ? EMIT(b, Mul, node->in[0], graph_constant(b->graph, fallback)) : NULL;
}

static void test_an_overridable_input_is_overridden(void **state) {
    (void)state;
    expect_caught(&op_Mul, to_default, "(x: f32[8], gain: f32[] = 2.0) y = Mul(x, gain) return y", "y");
}

static Value *to_earlier_draw(Builder *b, Node *node) {
    (void)b;
    for (const Node *earlier = node->previous; earlier; earlier = earlier->previous)
        if (earlier->op == node->op) return earlier->out[0];
    return NULL;
}

static void test_merged_random_draws(void **state) {
    (void)state;
    expect_caught(&op_RandomNormalLike, to_earlier_draw,
                  "(x: f32[N]) a = RandomNormalLike(x) b = RandomNormalLike(x) d = Sub(a, b) return Mul(x, d) as y",
                  "d");
}

static void test_faults_in_bodies(void **state) {
    (void)state;
    expect_caught(&op_Elu, to_relu,
                  "(x: f32[8], c: bool[]) y = If(c) { () return Sin(x) } { () e = Elu(x) return Cos(e) } return y",
                  "e");
    expect_caught(&op_Elu, to_relu,
                  "(x: f32[8]) y = Loop(3, true, x) { (i, c, v) e = Elu(v) return c, Add(e, x) } return y", "e");
}

static Value *to_true(Builder *b, Node *node) {
    return EMIT(b, GreaterOrEqual, node->in[0], build_scalar(b, DT_F32, 0));
}

static void test_a_loop_that_no_longer_ends(void **state) {
    (void)state;
    expect_caught(
        &op_Less, to_true,
        "(x: f32[]) y = Loop(_, true, Abs(x)) { (i, c, v) w = Add(v, 1.0) more = Less(w, 20.0) return more, w }"
        "return y",
        "more");
}

static void test_only_a_mismatch_keeps_the_old_file(void **state) {
    (void)state;
    char folder[] = "/tmp/planish-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    const char *path = format_text("%s/model.onnx", folder), *text = "(x: f32[8]) y = Elu(x) return y";
    const planish_report *report = convert_text("(x: f32[8]) return Mul(Shape(x), 2) as y", path, PLANISH_OK);
    assert_int_equal(report->verification.verdict, PLANISH_UNVERIFIED);
    assert_non_null(strstr(report->verification.reason, "constant"));

    faulty_op = &op_Elu;
    fault = to_relu;
    convert_text(text, path, PLANISH_ERROR_MISMATCH);
    faulty_op = NULL;
    Bytes kept;
    expect_ok(file_map(&test_diag, test_arena(), path, &kept));
    assert_int_equal(kept.size, report->bytes.after);

    assert_int_equal(convert_text(text, path, PLANISH_OK)->verification.verdict, PLANISH_VERIFIED);
    assert_int_equal(planish_check(path, NULL, NULL, NULL, NULL), PLANISH_OK);
    faulty_op = &op_Elu;
    planish_error error;
    assert_int_equal(planish_check(path, NULL, NULL, NULL, &error), PLANISH_ERROR_MISMATCH);
    assert_non_null(strstr(error.message, "rule 'planted'"));
    assert_int_equal(planish_check(path, path, NULL, NULL, NULL), PLANISH_OK);
    faulty_op = NULL;

    assert_int_equal(remove(path), 0);
    assert_int_equal(rmdir(folder), 0); /* so nothing else was left in it */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_the_first_tensor_and_the_rule_among_many),
        cmocka_unit_test(test_inputs_reach_past_a_clip),
        cmocka_unit_test(test_slight_faults_are_no_rounding),
        cmocka_unit_test(test_half_precision_hides_no_fault),
        cmocka_unit_test(test_a_noisy_half_precision_layer_is_not_verified),
        cmocka_unit_test(test_one_wrong_element_shows_among_many),
        cmocka_unit_test(test_a_mask_does_not_hide_a_fault),
        cmocka_unit_test(test_a_fault_shows_where_the_choice_is_the_same),
        cmocka_unit_test(test_a_choice_and_what_follows_it_are_compared_too),
        cmocka_unit_test(test_a_fault_that_one_size_hides),
        cmocka_unit_test(test_an_overridable_input_is_overridden),
        cmocka_unit_test(test_merged_random_draws),
        cmocka_unit_test(test_faults_in_bodies),
        cmocka_unit_test(test_a_loop_that_no_longer_ends),
        cmocka_unit_test(test_only_a_mismatch_keeps_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
