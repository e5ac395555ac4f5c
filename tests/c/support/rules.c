#include "rules.h"

#include "backend/reference/reference.h"
#include "ir/verify.h"
#include "rewrite/rule.h"

enum { DEFAULT_OPSET = 23 };

typedef struct {
    const char *rule;
    bool fired, rounded;
    Text reasons, trace;
    const char *outline, *story;
} Trial;

typedef struct {
    Target target;
    const char *lacks;
} LackingTarget;

static bool lists(const char *list, const char *word) {
    return list && strstr(format_text(" %s ", list), format_text(" %s ", word));
}

static bool takes(const Target *target, const OpDef *op) {
    if (lists(((const LackingTarget *)target)->lacks, op->name)) return false;
    return target->runs ? reference_takes(op) : !(op->flags & OP_PRIVATE);
}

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
    const int64_t opset = options->opset ? options->opset : DEFAULT_OPSET;
    const LackingTarget lacking = {{takes, runs, .channels_last = runs, .opset = runs ? 0 : opset}, options->lacks};
    const char **skip = NEW_ARRAY(test_arena(), const char *, rule_count());
    RewriteOptions rewrite = {.target = &lacking.target, .skip = skip, .trace = record, .trace_context = &trial};
    bool exists = false;
    for (int i = 0; i < rule_count(); i++) {
        exists |= same_text(rule_at(i)->name, rule);
        const bool is_left_out = rule_at(i) == &rule_channels_last && !options->assigns_layout;
        if (is_left_out || lists(options->skip, rule_at(i)->name)) skip[rewrite.skip_count++] = rule_at(i)->name;
    }
    if (!exists) fail_msg("there is no rule '%s'", rule);

    Module *module = parse_text(text);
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
