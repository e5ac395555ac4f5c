/* The text form prints and parses, and the verifier finds broken graphs. */
#include "ir/verify.h"
#include "support/support.h"

static void expect_message(Status status, const char *part) {
    if (status == OK) fail_msg("no error says '%s'", part);
    if (!strstr(test_diag.message, part)) fail_msg("'%s' does not say '%s'", test_diag.message, part);
}

static void printed_text_parses_to_the_same_graph(void **state) {
    (void)state;
    static const char *const texts[] = {
        "(x: f32[N,3,8,8], c: bool[], gain: f32[] = 2.0)"
        "y = Conv<pads=[1,1,1,1]>(x, random(f32[4,3,3,3])); a, b = Split<axis=1>(Clip(y, _, 6.0), [1,3])"
        "z = If(c) { () return Neg(a) } { () return a } return Mul(z, gain), b as rest",
        "(`a b\\``: f32[`n 1`,?], `return`: f32[1]) return Add(`a b\\``, `return`) as `7`",
        "() return [0.1, -0.0, inf, -inf, nan, 1e-45, 3.4028235e38], f64[]{0.1}, f16[2,2]{1.5}, i64[0]{}, f32[0]{}",
        "() return u64[1]{18446744073709551615}, -9223372036854775808, [true, false], i4[2]{-8,7}",
        "(x: f32[2]) return LeakyRelu<alpha=0.3>(Cast<to=f16>(x)), com.microsoft.Gelu(x)",
        "() return ConstantOfShape<value=i32[1]{7}>([2,3]), Pad<mode=\"edge\">([1,2], [1,1])",
        "(x: f32[2,1,3]) return RNN<activations=[\"Elu\"], activation_alpha=[0.5]>(x, random(f32[1,2,3]), "
        "f32[1,2,2]{1})",
        "(x: f32[3], c: bool[]) y, z = Loop(4, true, x) { (i, on, a)"
        "    return on, If(c) { () return Add(a, x) } { () return x }, i } return y, z",
    };
    for (int i = 0; i < COUNT_OF(texts); i++) {
        const char *printed = print_module(parse_text(texts[i]), TEXT_FULL);
        assert_string_equal(print_module(parse_text(printed), TEXT_FULL), printed);
        const RunOptions options = {.backend = "reference"};
        const RunResult before = run_module(parse_text(texts[i]), options),
                        after = run_module(parse_text(printed), options);
        expect_same_outputs(&after, &before, 0, printed);
    }
}

static void types_and_strings_survive(void **state) {
    (void)state;
    const char *text = "(a: sequence f32[?,2], b: optional i64[...], c: ?)\n"
                       "return a as p, b as q, c as r, [\"say \\\"so\\\"\",\"\\\\\"] as s";
    assert_string_equal(print_module(parse_text(text), TEXT_FULL), text);
}

static void outline_nests_what_has_one_reader(void **state) {
    (void)state;
    const Module *module = parse_text("(x: f32[2]) a = Relu(x); b = Neg(a); return Add(Mul(b, [1.0, 2.0]), a)");
    assert_string_equal(print_module(module, TEXT_OUTLINE), "t0 = Relu(x); return Add(Mul(Neg(t0), f32[2]), t0)");
}

static void bad_text_names_its_fault(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"(x: f32[2])\nreturn Relu(y)", "line 2"},
        {"(x: f32[2]) return Frob(x)", "Frob"},
        {"(x: f32[2]) return Relu<axis=1>(x)", "an attribute of Relu"},
        {"(x: f32[2]) return Add(x, f32[3]{0})", "broadcast"},
        {"(x: f32[2]) return Relu(x", "line 1"},
        {"() return \"open", "line 1"},
        {"() return f32[3]{1,2}", "line 1"},
        {"", "line 1"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Module *module;
        expect_message(module_parse(&test_diag, test_arena(), &core_ops, cases[i][0], &module), cases[i][1]);
    }
}

/* Breaks a sound graph of two nodes in one way, and expects the verifier to say so. */
#define EXPECT_FOUND(damage, message)                                                                                  \
    do {                                                                                                               \
        const Module *module = parse_text("(x: f32[2]) return Neg(Relu(x))");                                          \
        Node *relu = module->graph->first, *neg = relu->next;                                                          \
        (void)neg, damage;                                                                                             \
        expect_message(module_verify(&test_diag, module), message);                                                    \
    } while (0)

static void verifier_finds_damage(void **state) {
    (void)state;
    EXPECT_FOUND(node_set_input(relu, 0, neg->out[0]), "not defined before");
    EXPECT_FOUND(neg->in[0] = relu->in[0], "use list");
    EXPECT_FOUND(relu->out[0]->uses = NULL, "use list");
    EXPECT_FOUND(neg->out[0]->type.shape.dims[0] = 3, "its type rule gives");
    EXPECT_FOUND(neg->out[0]->producer = relu, "does not know its place");
    EXPECT_FOUND(neg->previous = NULL, "list of nodes");
    EXPECT_FOUND(neg->id = relu->id, "not unique");
    const Attrs foreign = ATTRS(int_attr("axis", 0));
    EXPECT_FOUND(neg->attrs = foreign, "axis");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printed_text_parses_to_the_same_graph), cmocka_unit_test(types_and_strings_survive),
        cmocka_unit_test(outline_nests_what_has_one_reader), cmocka_unit_test(bad_text_names_its_fault),
        cmocka_unit_test(verifier_finds_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
