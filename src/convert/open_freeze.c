/* The rule `freeze-weights`. An input with a default may be overridden, so it is never folded or packed. But old
 * exporters list every weight that way, and such a model would run slowly for a freedom that nobody asked for. */
#include "base/map.h"
#include "convert/open_steps.h"
#include "ops/ops.h"

#define AFTER_FIRST (ALL_INPUTS << 1)

/* Input 0 is data, and the initial states of recurrent layers are what callers do override. */
static const struct {
    const OpDef *op;
    uint32_t parameters;
} layers[] = {
    {&op_Conv, AFTER_FIRST},
    {&op_ConvTranspose, AFTER_FIRST},
    {&op_ConvInteger, AFTER_FIRST},
    {&op_QLinearConv, AFTER_FIRST},
    {&op_DeformConv, BIT(1) | BIT(3)},
    {&op_MatMul, AFTER_FIRST},
    {&op_Gemm, AFTER_FIRST},
    {&op_MatMulInteger, AFTER_FIRST},
    {&op_QLinearMatMul, AFTER_FIRST},
    {&op_RNN, BIT(1) | BIT(2) | BIT(3)},
    {&op_GRU, BIT(1) | BIT(2) | BIT(3)},
    {&op_LSTM, BIT(1) | BIT(2) | BIT(3) | BIT(7)},
    {&op_BatchNormalization, AFTER_FIRST},
    {&op_InstanceNormalization, AFTER_FIRST},
    {&op_LayerNormalization, AFTER_FIRST},
    {&op_GroupNormalization, AFTER_FIRST},
    {&op_RMSNormalization, AFTER_FIRST},
};

/* What a weight passes through on its way to its layer, besides reshaping. */
static const OpDef *const carriers[] = {&op_Transpose, &op_Cast,           &op_Slice,           &op_Split,
                                        &op_Concat,    &op_QuantizeLinear, &op_DequantizeLinear};

typedef struct {
    Arena *arena;
    Map stored; /* the values that carriers make from constants and defaults alone */
    Map frozen;
    bool freezes_shapes;
} Freezer;

static bool has(const Map *set, const Value *value) { return map_get_pointer(set, value) != NULL; }
static void add(Freezer *f, Map *set, Value *value) { *map_slot_pointer(f->arena, set, value) = value; }

static bool is_stored(const Freezer *f, const Value *value) {
    return !value || is_const(value) || value->default_value || has(&f->stored, value);
}

static bool is_carrier(const Node *node) {
    for (int i = 0; i < COUNT_OF(carriers); i++)
        if (node->op == carriers[i]) return true;
    return node->op->flags & OP_RESHAPES;
}

static void find_stored(Freezer *f, const Graph *graph) {
    FOR_EACH_NODE (node, graph) {
        for (int body = 0; body < node->body_count; body++) {
            for (int i = 0; i < node->capture_count; i++)
                if (is_stored(f, node->in[node_operand_count(node) + i]))
                    add(f, &f->stored, inner_capture(node, body, i));
            find_stored(f, node->bodies[body]);
        }
        bool carries_stored = is_carrier(node);
        for (int i = 0; i < node->in_count && carries_stored; i++)
            carries_stored = is_stored(f, node->in[i]);
        for (int i = 0; i < node->out_count && carries_stored; i++)
            add(f, &f->stored, node->out[i]);
    }
}

static uint32_t inputs_to_freeze(const Freezer *f, const Node *node) {
    for (int i = 0; i < node->out_count; i++)
        if (has(&f->frozen, node->out[i])) return ALL_INPUTS;
    uint32_t inputs = f->freezes_shapes ? node->op->shape_inputs : 0;
    for (int i = 0; i < COUNT_OF(layers); i++)
        if (node->op == layers[i].op) inputs |= layers[i].parameters;
    const bool is_product = node->op == &op_MatMul || node->op == &op_Gemm;
    return is_product && !is_stored(f, node_input(node, 1)) ? inputs | BIT(0) : inputs;
}

static void find_frozen(Freezer *f, const Graph *graph) {
    for (const Node *node = graph->sink->previous; node; node = node->previous) {
        const uint32_t inputs = inputs_to_freeze(f, node);
        for (int i = 0; i < node_operand_count(node); i++)
            if (node->in[i] && input_in(inputs, i) && is_stored(f, node->in[i])) add(f, &f->frozen, node->in[i]);
        for (int body = 0; body < node->body_count; body++) {
            find_frozen(f, node->bodies[body]);
            for (int i = 0; i < node->capture_count; i++)
                if (has(&f->frozen, inner_capture(node, body, i)))
                    add(f, &f->frozen, node->in[node_operand_count(node) + i]);
        }
    }
}

static bool has_default(const Graph *graph, const Map *among) {
    for (int i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i]->default_value && (!among || has(among, graph->inputs.items[i]))) return true;
    return false;
}

bool freeze_weights(Arena *scratch, Graph *graph, bool freezes_all) {
    if (!has_default(graph, NULL)) return false;
    Freezer f = {scratch};
    find_stored(&f, graph);
    find_frozen(&f, graph);
    /* An exporter that lists a layer's weights lists everything, so then its shape constants are no choice either. */
    f.freezes_shapes = has_default(graph, &f.frozen);
    if (f.freezes_shapes) find_frozen(&f, graph);

    VEC(Value *) kept = {0};
    for (int i = 0; i < graph->inputs.count; i++) {
        Value *input = graph->inputs.items[i];
        if (input->default_value && (freezes_all || !input->uses || has(&f.frozen, input))) {
            Value *constant = graph_constant(graph, input->default_value);
            constant->name = input->name;
            value_replace_uses(input, constant);
        } else {
            VEC_PUSH(scratch, kept, input);
        }
    }
    graph->module->frozen_weights = graph->inputs.count - kept.count;
    set_graph_inputs(graph, kept.items, kept.count);
    return graph->module->frozen_weights > 0;
}
