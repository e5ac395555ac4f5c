/* PyTorch squeezes an axis only if its size is 1, so a dynamic axis is exported as an If, and the rank of all that
 * follows is lost. Mostly what follows works at one rank only. */
#include "rewrite/rules/supposition.h"

enum { MAX_NODES_AHEAD = 64 };

static Outcome always_squeeze(Rewriter *rw, Node *node) {
    if (node->out_count != 1) return NO_MATCH;
    const Node *squeeze = producer_if(node->bodies[0]->sink->in[0], &op_Squeeze);
    const Value *kept = node->bodies[1]->sink->in[0];
    if (!squeeze || !is_graph_input(kept) || !is_graph_input(squeeze->in[0]) || squeeze->in[0]->index != kept->index)
        return NO_MATCH;
    const Ints axes = constant_ints(rw, node_input(squeeze, 1));
    Value *x = node->in[1 + kept->index];
    if (!axes.count || squeeze->failure || !is_ranked(&x->type)) return NO_MATCH;

    Supposition s = {rw, .nodes_left = MAX_NODES_AHEAD};
    suppose(&s, node->out[0], x->type);
    GUARD(rw, leads_to_failure(&s, node->next), "what follows may work with the axis too");
    return rw_replace(rw, node, EMIT(rw->b, Squeeze, x, build_ints(rw->b, axes)));
}

const Rule rule_squeeze_if = {.name = "squeeze-if",
                              .summary =
                                  "replace an If that may squeeze with the Squeeze, if the model fails otherwise",
                              .roots = {&op_If},
                              .apply = always_squeeze};
