/* Files should list nodes in topological order, but not all do. Those that do keep their order. */
#include "formats/onnx/reader.h"

typedef VEC(Bytes) Names;

typedef struct Vertex {
    Bytes message;
    enum { UNSEEN, WAITING, PLACED } state;
    int next_read, reads_end; /* what is left of its range among all the names read */
    struct Vertex *waiter;    /* the one below it on the stack of the search */
} Vertex;

typedef struct {
    Diag *diag;
    Arena *arena;
    VEC(Vertex) vertices;
    Names reads;
    Map producers;
} Sorter;

Status onnx_check_nesting(Diag *diag, int depth) {
    if (depth <= MAX_NESTING) return OK;
    return fail_as(ERROR_UNSUPPORTED, diag, "graphs are nested deeper than the limit of %d", MAX_NESTING);
}

static Status add_reads(Sorter *s, Bytes node, int depth, Names *reads);

static void note_defined(Sorter *s, Map *defined, Bytes name) {
    *map_slot(s->arena, defined, name.data, name.size) = defined;
}

/* The names that a body reads and does not define. */
static Status add_free_names(Sorter *s, Bytes graph, int depth, Names *free_names) {
    TRY(onnx_check_nesting(s->diag, depth));
    Map defined = {0};
    Names reads = {0};
    FOR_EACH_ITEM (info, graph, GRAPH_INPUT)
        note_defined(s, &defined, proto_bytes(info, INFO_NAME));
    FOR_EACH_ITEM (tensor, graph, GRAPH_INITIALIZER)
        note_defined(s, &defined, proto_bytes(tensor, TENSOR_NAME));
    FOR_EACH_ITEM (sparse, graph, GRAPH_SPARSE_INITIALIZER)
        note_defined(s, &defined, proto_bytes(proto_bytes(sparse, SPARSE_VALUES), TENSOR_NAME));
    FOR_EACH_ITEM (node, graph, GRAPH_NODE) {
        FOR_EACH_ITEM (name, node, NODE_OUTPUT)
            note_defined(s, &defined, name);
        TRY(add_reads(s, node, depth, &reads));
    }
    FOR_EACH_ITEM (info, graph, GRAPH_OUTPUT)
        VEC_PUSH(s->arena, reads, proto_bytes(info, INFO_NAME));
    for (int i = 0; i < reads.count; i++)
        if (!map_get(&defined, reads.items[i].data, reads.items[i].size))
            VEC_PUSH(s->arena, *free_names, reads.items[i]);
    return OK;
}

static Status add_reads(Sorter *s, Bytes node, int depth, Names *reads) {
    FOR_EACH_ITEM (name, node, NODE_INPUT)
        VEC_PUSH(s->arena, *reads, name);
    FOR_EACH_ITEM (attribute, node, NODE_ATTRIBUTE) {
        const Bytes graph = proto_bytes(attribute, ATTRIBUTE_G);
        if (graph.data) TRY(add_free_names(s, graph, depth + 1, reads));
    }
    return OK;
}

static Status index_nodes(Sorter *s, Bytes message, int field) {
    FOR_EACH_ITEM (node, message, field) {
        TRY(proto_check(s->diag, node, "a node"));
        const int first_read = s->reads.count;
        TRY(add_reads(s, node, 0, &s->reads));
        VEC_PUSH(s->arena, s->vertices, (Vertex){node, UNSEEN, first_read, s->reads.count});
    }
    for (int i = 0; i < s->vertices.count; i++) {
        FOR_EACH_ITEM (name, s->vertices.items[i].message, NODE_OUTPUT) {
            if (!name.size) continue;
            void **producer = map_slot(s->arena, &s->producers, name.data, name.size);
            if (*producer) return fail(s->diag, "the tensor '%s' is defined twice", bytes_text(s->arena, name));
            *producer = &s->vertices.items[i];
        }
    }
    return OK;
}

/* Depth first, with the stack threaded through the vertices. */
static Status place(Sorter *s, Vertex *top, Arena *arena, NodeList *nodes) {
    while (top) {
        top->state = WAITING;
        if (top->next_read == top->reads_end) {
            VEC_PUSH(arena, *nodes, top->message);
            top->state = PLACED;
            top = top->waiter;
            continue;
        }
        const Bytes name = s->reads.items[top->next_read++];
        Vertex *producer = map_get(&s->producers, name.data, name.size);
        if (!producer || producer->state == PLACED) continue;
        if (producer->state == WAITING)
            return fail(s->diag, "the graph has a cycle: '%s' is computed from itself", bytes_text(s->arena, name));
        producer->waiter = top;
        top = producer;
    }
    return OK;
}

Status onnx_order_nodes(Reader *r, Arena *arena, Bytes message, int field, NodeList *nodes) {
    *nodes = (NodeList){0};
    Sorter s = {r->diag, arena_create(arena)};
    TRY(index_nodes(&s, message, field));
    for (int i = 0; i < s.vertices.count; i++)
        if (s.vertices.items[i].state == UNSEEN) TRY(place(&s, &s.vertices.items[i], arena, nodes));
    arena_destroy(s.arena);
    return OK;
}
