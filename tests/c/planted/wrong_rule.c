/* Linked into a copy of the command, so that its tests can see a conversion refused. */
#include "rewrite/rule.h"

static Outcome take_sine_for_cosine(Rewriter *rw, Node *node) {
    return rw_replace(rw, node, EMIT(rw->b, Cos, node->in[0]));
}

const Rule planted __asm__("__wrap_rule_freeze_weights") = {
    .name = "planted", .summary = "", .roots = {&op_Sin}, .apply = take_sine_for_cosine};
