#include "rules.h"

#include "backend/reference/reference.h"
#include "ir/verify.h"
#include "rewrite/rule.h"

typedef struct {
    const char *rule;
    bool fired, rounded;
    Text reasons, trace;
    const char *outline, *story;
} Trial;

static const char *lacking; /* a Target has no context */

static bool lists(const char *list, const char *word) {
    return list && strstr(format_text(" %s ", list), format_text(" %s ", word));
}

static bool running_takes(const OpDef *op) { return reference_takes(op) && !lists(lacking, op->name); }
static bool writing_takes(const OpDef *op) { return !(op->flags & OP_PRIVATE) && !lists(lacking, op->name); }

static void record(void *context, const Rule *rule, const Node *root, const char *declined) {
    Trial *trial = context;
    text_printf(&trial->trace, "  %s on %s: %s\n", rule->name, root->op->name, declined ? declined : "fired");
    trial->rounded |= !declined && rule->rounds;
    if (!same_text(rule->name, trial->rule)) return;
    trial->fired |= !declined;
    if (declined) text_printf(&trial->reasons, "%s\n", declined);
}

static Trial run_trial(const char *rule, const char *text, const RuleOptions *options, bool runs) {
    Trial trial = {rule, .reasons = text_start(test_arena()), .trace = text_start(test_arena())};
    const Target target = {.takes = runs ? running_takes : writing_takes, .runs = runs};
    const char **skip = NEW_ARRAY(test_arena(), const char *, rule_count());
    RewriteOptions rewrite = {.target = &target, .skip = skip, .trace = record, .trace_context = &trial};
    bool exists = false;
    for (int i = 0; i < rule_count(); i++) {
        exists |= same_text(rule_at(i)->name, rule);
        if (lists(options->skip, rule_at(i)->name)) skip[rewrite.skip_count++] = rule_at(i)->name;
    }
    if (!exists) fail_msg("there is no rule '%s'", rule);

    Module *module = parse_text(text);
    lacking = options->lacks;
    if (rewrite_module(&test_diag, module, &rewrite) != OK || module_verify(&test_diag, module) != OK)
        fail_msg("%s\n%s\n%s", test_diag.message, text, trial.trace.data);
    trial.outline = print_module(module, TEXT_OUTLINE);
    trial.story =
        format_text("for %s, %s\n%sgives %s", runs ? "running" : "writing", text, trial.trace.data, trial.outline);

    const RunOptions plain = {.sizes = options->sizes, .seed = options->seed, .backend = "reference"};
    const RunResult after = run_module(module, plain), before = run_module(parse_text(text), plain);
    expect_same_outputs(&after, &before,
                        options->tolerance ? options->tolerance
                        : trial.rounded    ? 1e-5
                                           : 0,
                        trial.story);
    return trial;
}

void expect_fires(const char *rule, const char *text, const char *outline, RuleOptions options) {
    for (int runs = options.target == RUNNING; runs <= (options.target != WRITING); runs++) {
        const Trial trial = run_trial(rule, text, &options, runs);
        if (!trial.fired) fail_msg("'%s' did not fire %s", rule, trial.story);
        if (!same_text(trial.outline, outline)) fail_msg("%s\n  not %s", trial.story, outline);
    }
}

void expect_declines(const char *rule, const char *text, const char *reason, RuleOptions options) {
    for (int runs = options.target == RUNNING; runs <= (options.target != WRITING); runs++) {
        const Trial trial = run_trial(rule, text, &options, runs);
        if (trial.fired) fail_msg("'%s' fired %s", rule, trial.story);
        if (reason && !strstr(trial.reasons.data, reason))
            fail_msg("'%s' never said '%s' %s", rule, reason, trial.story);
    }
}
