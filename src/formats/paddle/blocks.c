/* What the programs of both generations share: blocks, inputs and outputs. */
#include "formats/paddle/reader.h"

#include <stdlib.h>

void paddle_define(PaddleReader *r, const ForeignGraph *block, const char *tensor) {
    void **owner = map_slot_text(r->arena, &r->owners, tensor);
    if (!*owner) *owner = (void *)block;
}

static void forget(PaddleReader *r, const ForeignGraph *block, const char *tensor) {
    if (map_get_text(&r->owners, tensor) == block) *map_slot_text(r->arena, &r->owners, tensor) = NULL;
}

typedef struct {
    PaddleReader *reader;
    Map is_listed;
    VEC(const char *) names;
} Outsiders;

static void note_outsider(Outsiders *list, const char *tensor) {
    Arena *arena = list->reader->arena;
    if (!map_get_text(&list->reader->owners, tensor) || map_get_text(&list->is_listed, tensor)) return;
    *map_slot_text(arena, &list->is_listed, tensor) = list;
    VEC_PUSH(arena, list->names, tensor);
}

static void note_writes(Outsiders *list, const ForeignGraph *block) {
    for (int i = 0; i < block->inputs.count; i++)
        forget(list->reader, block, block->inputs.items[i].tensor);
    for (int i = 0; i < block->nodes.count; i++) {
        const ForeignNode *node = block->nodes.items[i];
        for (int j = 0; j < node->outputs.count; j++) {
            forget(list->reader, block, node->outputs.items[j].tensor);
            note_outsider(list, node->outputs.items[j].tensor);
        }
    }
}

static void note_reads(Outsiders *list, const ForeignGraph *block) {
    for (int i = 0; i < block->nodes.count; i++)
        for (int j = 0; j < block->nodes.items[i]->inputs.count; j++)
            note_outsider(list, block->nodes.items[i]->inputs.items[j].tensor);
    for (int i = 0; i < block->outputs.count; i++)
        note_outsider(list, block->outputs.items[i].tensor);
}

void paddle_close_blocks(PaddleReader *r, ForeignNode *node, ForeignGraph *const *blocks, int count) {
    Outsiders list = {r};
    for (int i = 0; i < count; i++)
        note_writes(&list, blocks[i]);
    const int written = list.names.count;
    for (int i = 0; i < count; i++) {
        note_reads(&list, blocks[i]);
        VEC_PUSH(r->arena, node->bodies, blocks[i]);
    }
    for (int i = 0; i < list.names.count; i++) {
        const char *name = list.names.items[i];
        VEC_PUSH(r->arena, node->inputs, (ForeignPort){NULL, name});
        if (i < written) VEC_PUSH(r->arena, node->outputs, (ForeignPort){NULL, name});
        for (int j = 0; j < count; j++) {
            VEC_PUSH(r->arena, blocks[j]->inputs, (ForeignEnd){name, name});
            if (i < written) VEC_PUSH(r->arena, blocks[j]->outputs, (ForeignEnd){name, name});
        }
    }
}

static int by_column(const void *a, const void *b) {
    const int64_t first = ((const PaddleEnd *)a)->column, second = ((const PaddleEnd *)b)->column;
    return (first > second) - (first < second);
}

/* Sorts them, and drops those whose names repeat. */
static int tidy_ends(Arena *arena, PaddleEnds ends) {
    if (ends.count) qsort(ends.items, (size_t)ends.count, sizeof *ends.items, by_column);
    Map is_named = {0};
    int count = 0;
    for (int i = 0; i < ends.count; i++) {
        void **seen = map_slot_text(arena, &is_named, ends.items[i].end.name);
        if (!*seen) ends.items[count++] = ends.items[i];
        *seen = ends.items;
    }
    return count;
}

void paddle_set_ends(PaddleReader *r, PaddleEnds feeds, PaddleEnds fetches) {
    for (int i = 0, count = tidy_ends(r->arena, feeds); i < count; i++)
        VEC_PUSH(r->arena, r->graph.inputs, feeds.items[i].end);
    for (int i = 0, count = tidy_ends(r->arena, fetches); i < count; i++)
        VEC_PUSH(r->arena, r->graph.outputs, fetches.items[i].end);
}
