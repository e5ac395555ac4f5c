#include "convert/ports.h"

#include "base/map.h"
#include "ir/verify.h"

static const char *type_text(Arena *arena, const Graph *graph, const Value *value) {
    Text text = text_start(arena);
    type_print(&text, graph->module->dims, &value->type);
    return text.data;
}

/* The dimensions belong to different pools, so symbols are only told from numbers. */
static bool takes_the_same(const Type *a, const Type *b, bool is_strict) {
    if (types_conflict(a, b)) return false;
    for (int i = 0; is_strict && a->shape.rank == b->shape.rank && i < a->shape.rank; i++)
        if (dim_is_const(a->shape.dims[i]) != dim_is_const(b->shape.dims[i])) return false;
    return true;
}

static Status match_inputs(Diag *diag, Arena *arena, const Graph *source, const Graph *result, bool is_strict) {
    Map unmatched = {0};
    for (int i = 0; i < result->inputs.count; i++)
        *map_slot_text(arena, &unmatched, result->inputs.items[i]->name) = result->inputs.items[i];
    for (int i = 0; i < source->inputs.count; i++) {
        const Value *input = source->inputs.items[i], *other = map_get_text(&unmatched, input->name);
        *map_slot_text(arena, &unmatched, input->name) = NULL;
        if (!other && (is_strict || !input->default_value)) return fail(diag, "input '%s' is gone", input->name);
        if (!other) continue;
        if (input->default_value && !other->default_value)
            return fail(diag, "input '%s' lost its default", input->name);
        if (!takes_the_same(&input->type, &other->type, is_strict))
            return fail(diag, "input '%s' was %s, and is now %s", input->name, type_text(arena, source, input),
                        type_text(arena, result, other));
    }
    for (int i = 0; i < result->inputs.count; i++) {
        const Value *other = result->inputs.items[i];
        if (map_get_text(&unmatched, other->name) && !other->default_value)
            return fail(diag, "input '%s' is new", other->name);
    }
    return OK;
}

Status match_ports(Diag *diag, Arena *arena, const Graph *source, const Graph *result, bool is_strict, int *positions) {
    TRY(match_inputs(diag, arena, source, result, is_strict));
    Map outputs = {0};
    for (int i = 0; i < result->sink->in_count; i++)
        *map_slot_text(arena, &outputs, result->output_names[i]) = (void *)&result->output_names[i];
    for (int i = 0; i < source->sink->in_count; i++) {
        const char **name = (const char **)map_get_text(&outputs, source->output_names[i]);
        if (!name) return fail(diag, "output '%s' is gone", source->output_names[i]);
        positions[i] = (int)(name - result->output_names);
    }
    if (source->sink->in_count == result->sink->in_count) return OK;
    return fail(diag, "there were %d outputs, and now there are %d", source->sink->in_count, result->sink->in_count);
}

bool *outputs_with_inputs(Arena *arena, const Graph *graph) {
    bool *is_reached = NEW_ARRAY(arena, bool, graph->value_count);
    for (int i = 0; i < graph->inputs.count; i++)
        is_reached[graph->inputs.items[i]->id] = true;
    FOR_EACH_NODE (node, graph) {
        bool reads_input = false;
        for (int i = 0; i < node->in_count; i++)
            reads_input |= node->in[i] && is_reached[node->in[i]->id] && !input_in(node->op->type_inputs, i);
        for (int i = 0; i < node->out_count; i++)
            is_reached[node->out[i]->id] = reads_input;
    }
    bool *outputs = NEW_ARRAY(arena, bool, graph->sink->in_count);
    for (int i = 0; i < graph->sink->in_count; i++)
        outputs[i] = is_reached[graph->sink->in[i]->id];
    return outputs;
}
