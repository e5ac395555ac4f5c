/* Traces a mismatch to its cause. All this takes many runs, so none of it is done for models that agree. */
#include "convert/compare.h"
#include "rewrite/rule.h"

typedef struct {
    Arena *arena;
    const char *rule, *node;
} Firing;

static void note_firing(void *context, const Rule *rule, const Node *root, const char *declined) {
    Firing *last = context;
    if (declined) return;
    last->rule = rule->name;
    last->node = root->origins.count ? arena_strdup(last->arena, root->origins.names[0]) : NULL;
}

/* Stops the rules after at most *firings, which becomes the number that fired. */
static bool differs_after(Comparison comparison, int64_t *firings, Firing *last) {
    int64_t left = *firings;
    comparison.result.rules.firings_left = &left;
    comparison.result.rules.trace = note_firing;
    comparison.result.rules.trace_context = last;
    Diag ignored;
    Verification verification;
    const Status status = compare_models(&ignored, last->arena, &comparison, &verification);
    *firings -= left;
    return status == OK && verification.verdict == MISMATCH;
}

static void blame_rule(Arena *arena, const Comparison *comparison, Verification *result) {
    /* The models agree after `sound` firings, and differ after `faulty`. */
    int64_t sound = -1, faulty = INT64_MAX;
    Firing culprit = {arena};
    if (!differs_after(*comparison, &faulty, &culprit)) {
        result->reason = arena_printf(arena, "%s; no rule made it so, but writing the model did", result->reason);
        return;
    }
    while (faulty - sound > 1) {
        const int64_t middle = sound + (faulty - sound) / 2;
        Firing last = {arena};
        if (differs_after(*comparison, &(int64_t){middle}, &last))
            faulty = middle, culprit = last;
        else
            sound = middle;
    }
    result->rule = culprit.rule;
    result->node = culprit.node;
    const char *place = culprit.node ? arena_printf(arena, " at node '%s'", culprit.node) : "";
    result->reason = !culprit.rule
                         ? arena_printf(arena, "%s; no rule made it so, but a decomposition did", result->reason)
                         : arena_printf(arena, "%s; rule '%s' made it so%s, and `--skip %s` leaves it out",
                                        result->reason, culprit.rule, place, culprit.rule);
}

Status verify_models(Diag *diag, Arena *arena, const Comparison *comparison, const Subject *rewritten,
                     Verification *result) {
    TRY(compare_models(diag, arena, comparison, result));
    if (result->verdict != MISMATCH || !result->sample) return OK;

    Comparison again = *comparison;
    again.sample = result->sample;
    again.compares_all = true;
    Verification closer;
    TRY(compare_models(diag, arena, &again, &closer));
    /* Probes everywhere keep kernels from fusing, which may hide a fault of theirs. */
    if (closer.verdict == MISMATCH) *result = closer;
    if (!rewritten) return OK;
    again.compares_all = false;
    again.result = *rewritten;
    blame_rule(arena, &again, result);
    return OK;
}
