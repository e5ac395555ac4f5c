#include "formats/foreign/graph.h"

#include <math.h>

ForeignNode *foreign_add_node(Arena *arena, ForeignGraph *graph, const char *op, const char *name) {
    ForeignNode *node = NEW(arena, ForeignNode);
    *node = (ForeignNode){op, name};
    VEC_PUSH(arena, graph->nodes, node);
    return node;
}

void foreign_add_constant(Arena *arena, ForeignGraph *graph, const char *name, const Tensor *tensor) {
    ForeignNode *node = foreign_add_node(arena, graph, FOREIGN_CONSTANT, name);
    VEC_PUSH(arena, node->attrs, (ForeignAttr){"value", .data = arena_copy(arena, tensor, sizeof *tensor)});
    VEC_PUSH(arena, node->outputs, (ForeignPort){NULL, name});
}

ForeignAttr foreign_ints_attr(Arena *arena, const char *name, Ints ints) {
    int64_t *copy = NEW_ARRAY(arena, int64_t, ints.count);
    double *reals = NEW_ARRAY(arena, double, ints.count);
    for (int i = 0; i < ints.count; i++)
        reals[i] = (double)(copy[i] = ints.items[i]);
    return (ForeignAttr){name, ints.count, copy, reals};
}

ForeignAttr foreign_reals_attr(Arena *arena, const char *name, const double *reals, int count) {
    int64_t *ints = NEW_ARRAY(arena, int64_t, count);
    for (int i = 0; i < count && ints; i++) {
        if (reals[i] == floor(reals[i]) && fabs(reals[i]) < 0x1p63)
            ints[i] = (int64_t)reals[i];
        else
            ints = NULL;
    }
    return (ForeignAttr){name, count, ints, arena_copy(arena, reals, (size_t)count * sizeof *reals)};
}

const ForeignAttr *foreign_find_attr(const ForeignNode *node, const char *name) {
    for (int i = 0; i < node->attrs.count; i++)
        if (same_text(node->attrs.items[i].name, name)) return &node->attrs.items[i];
    return NULL;
}
