/* The driver's work grows with the graph, and no faster. Work is counted in the matches of rules. */
#include "ir/verify.h"
#include "rewrite/rule.h"
#include "support/support.h"

enum { SHORT_CHAIN = 300, LONGER_BY = 10 };

static int64_t work;

static bool takes_all(const Target *target, const OpDef *op) {
    (void)target, (void)op;
    return true;
}

static const Target writing = {.takes = takes_all, .opset = 17};

static void count_match(void *context, const Rule *rule, const Node *root, const char *declined) {
    (void)context, (void)rule, (void)root, (void)declined;
    work++;
}

/* The link makes its result from the last one, $, and may read the input x and the constant k. */
static Module *chain_of(const char *link, int length) {
    Text text = text_start(test_arena());
    text_printf(&text, "(x: f32[N,4]) k = Neg(-1.0001); y0 = Sin(x)\n");
    for (int i = 0; i < length; i++) {
        text_printf(&text, "y%d = ", i + 1);
        for (const char *c = link; *c; c++)
            *c == '$' ? text_printf(&text, "y%d", i) : text_append(&text, c, 1);
        text_printf(&text, "\n");
    }
    text_printf(&text, "return y%d", length);
    return parse_text(text.data);
}

static int64_t work_for(const char *link, int length, int *nodes_left) {
    Module *module = chain_of(link, length);
    work = 0;
    expect_ok(rewrite_module(&test_diag, module, &(RewriteOptions){&writing, .trace = count_match}));
    expect_ok(module_verify(&test_diag, module));
    *nodes_left = 0;
    FOR_EACH_NODE (node, module->graph)
        ++*nodes_left;
    test_arena_reset();
    return work;
}

static void test_chains_collapse_with_linear_work(void **state) {
    (void)state;
    static const struct {
        const char *link;
        int nodes_left;
    } chains[] = {
        {"Identity($)", 1},
        {"Transpose(Transpose($))", 1},
        {"Cast<to=f32>(Cast<to=f64>($))", 1},
        {"Reshape(Flatten<axis=0>($), Shape(x))", 1},
        {"Mul($, k)", 2},
        {"Add($, Sin(x))", 1 + SHORT_CHAIN * LONGER_BY},
        {"Tanh(Mul($, 3.0))", 1 + 2 * SHORT_CHAIN * LONGER_BY},
    };
    for (int i = 0; i < COUNT_OF(chains); i++) {
        int nodes_left;
        const int64_t little = work_for(chains[i].link, SHORT_CHAIN, &nodes_left);
        const int64_t much = work_for(chains[i].link, SHORT_CHAIN * LONGER_BY, &nodes_left);
        if (much > little * (LONGER_BY + 1) || nodes_left != chains[i].nodes_left)
            fail_msg("%s: work %" PRId64 ", then %" PRId64 "; %d nodes left", chains[i].link, little, much, nodes_left);
    }
}

static void test_rewriting_again_changes_nothing(void **state) {
    (void)state;
    Module *module = chain_of("Mul(Relu(Unsqueeze(Squeeze(Unsqueeze(Min($, k), [0]), [0]), [0])), 2.0)", 5);
    expect_ok(rewrite_module(&test_diag, module, &(RewriteOptions){&writing}));
    int64_t *fired = NEW_ARRAY(test_arena(), int64_t, rule_count());
    expect_ok(rewrite_module(&test_diag, module, &(RewriteOptions){&writing, .fired = fired}));
    for (int i = 0; i < rule_count(); i++)
        if (fired[i]) fail_msg("'%s' fired again", rule_at(i)->name);
}

static void test_skipped_rules(void **state) {
    (void)state;
    Module *module = parse_text("(x: f32[2]) return Neg(Neg(Identity(x)))");
    RewriteOptions options = {&writing, .skip = (const char *[]){"applied-twice"}, .skip_count = 1};
    expect_ok(rewrite_module(&test_diag, module, &options));
    assert_string_equal(print_module(module, TEXT_OUTLINE), "return Neg(Neg(x))");
    options.skip = (const char *[]){"twice"};
    assert_int_equal(rewrite_module(&test_diag, module, &options), ERROR_ARGUMENT);
    assert_non_null(strstr(test_diag.message, "no rule 'twice'"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_chains_collapse_with_linear_work),
        cmocka_unit_test(test_rewriting_again_changes_nothing),
        cmocka_unit_test(test_skipped_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
