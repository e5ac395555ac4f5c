#include "rewrite/rule.h"

static Outcome fold_constants(Rewriter *rw, Node *node) {
    if (!node_can_fold(node)) return NO_MATCH;
    Diag ignored;
    Value **constants = NEW_ARRAY(builder_arena(rw->b), Value *, node->out_count);
    GUARD(rw, node_fold(&ignored, node, constants) == OK, "evaluating it fails, which running it will report");
    return rw_replace_all(rw, node, constants);
}

const Rule rule_fold_constants = {
    .name = "fold-constants", .summary = "evaluate nodes whose inputs are known", .apply = fold_constants};
