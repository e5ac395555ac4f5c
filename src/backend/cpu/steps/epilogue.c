#include "backend/cpu/steps/epilogue.h"

#include "backend/cpu/steps/point_function.h"

bool is_row_of(const Shape *part, const Shape *result) {
    return part->rank > 0 && part->rank <= result->rank && dim_equal(last_dim(part), last_dim(result)) &&
           shape_product(NULL, part, 0, part->rank - 1) == 1;
}

static bool add_binary(EpilogueNodes *nodes, const Node *node, PointOp op) {
    const bool is_second = node->in[1] == nodes->result;
    const Value *other = node->in[!is_second];
    if (node->in_count != 2 || !is_f32(other) || (is_second && !(node->op->flags & OP_COMMUTATIVE))) return false;
    const Shape *result = &nodes->result->type.shape;
    const bool is_row = is_row_of(&other->type.shape, result), is_whole = shape_equal(&other->type.shape, result);
    const bool is_summed = op == POINT_ADD && !nodes->form.activation.op;
    if (is_summed && is_row && !nodes->bias) {
        nodes->bias = other;
    } else if (is_summed && is_whole && !nodes->addend) {
        nodes->addend = other;
    } else {
        nodes->operand = other;
        nodes->form.combine = op;
        nodes->form.operand_is_row = is_row;
    }
    return is_row || is_whole;
}

static bool add_node(EpilogueNodes *nodes, const Node *node) {
    PointNode point;
    if (node != only_reader(nodes->result) || nodes->operand || !point_node_of(node, &point) || !is_f32(node->out[0]))
        return false;
    if (point.arity == 1) {
        if (nodes->form.activation.op) return false;
        nodes->form.activation = point.function;
    } else if (point.arity != 2 || !add_binary(nodes, node, point.function.op)) {
        return false;
    }
    nodes->result = node->out[0];
    return true;
}

EpilogueNodes epilogue_of(const Region *region, const Node *head) {
    EpilogueNodes nodes = {head->out[0], head->op == &op_Conv ? node_input(head, 2) : NULL};
    for (const Node *next = only_reader(nodes.result); region_has(region, next); next = only_reader(nodes.result)) {
        EpilogueNodes longer = nodes;
        if (!add_node(&longer, next)) break;
        nodes = longer;
    }
    return nodes;
}

bool epilogue_takes(const EpilogueNodes *nodes, const Node *consumer) {
    EpilogueNodes longer = *nodes;
    return add_node(&longer, consumer);
}

bool takes_own_epilogue(const Region *region, const Node *consumer) {
    const EpilogueNodes epilogue = epilogue_of(region, region->seed);
    return epilogue_takes(&epilogue, consumer);
}

EpiloguePlan plan_epilogue(const PlanCtx *c, const EpilogueNodes *nodes) {
    return (EpiloguePlan){plan_tensor(c, nodes->result), plan_tensor(c, nodes->bias), plan_tensor(c, nodes->addend),
                          plan_tensor(c, nodes->operand), nodes->form};
}

void offer_addend(PlanCtx *c, const Region *region, const EpilogueNodes *nodes) {
    if (!nodes->addend) return;
    int readers = 0;
    for (int n = 0; n < region->node_count; n++)
        for (int i = 0; i < region->nodes[n]->in_count; i++)
            readers += region->nodes[n]->in[i] == nodes->addend;
    if (readers == 1) c->overwritable[0] = plan_tensor(c, nodes->addend);
}
