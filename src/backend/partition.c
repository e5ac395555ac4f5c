/* Regions grow one neighbour at a time. A topological order of the contracted graph is kept throughout, so the search
 * for a cycle only looks between the two ends of an edge, and repairs the order there (Pearce and Kelly's method). */
#include "backend/partition.h"

#include <stdlib.h>

typedef struct {
    Region region; /* without nodes once it has been merged into another */
    int order;
    int64_t visit;
} Group;

typedef VEC(Group *) Groups;

typedef struct {
    Arena *arena, *scratch;
    bool *is_taken; /* these two by node id */
    Group **group_of;
    int64_t visit;
    Groups after, before;
    VEC(int) orders;
} Partitioner;

typedef struct {
    const Group *start, *goal;
    Groups *found;
    bool closes_cycle;
} Search;

static void reach(Partitioner *p, Search *search, const Group *from, const Node *node) {
    if (!node || !node->op) return;
    Group *group = p->group_of[node->id];
    search->closes_cycle |= group == search->goal && from != search->start;
    const int low = (int)min_i64(search->start->order, search->goal->order);
    const int high = (int)max_i64(search->start->order, search->goal->order);
    if (group->order <= low || group->order >= high || group->visit == p->visit) return;
    group->visit = p->visit;
    VEC_PUSH(p->scratch, *search->found, group);
}

/* Collects the groups that are ordered between start and goal and are connected to start in that direction.
 * False if one of them leads on to the goal. */
static bool search_between(Partitioner *p, const Group *start, const Group *goal, Groups *found) {
    Search search = {start, goal, found, false};
    const bool goes_forward = start->order < goal->order;
    found->count = 0;
    p->visit++;
    for (int next = -1; next < found->count && !search.closes_cycle; next++) {
        const Group *from = next < 0 ? start : found->items[next];
        for (int n = 0; n < from->region.node_count; n++) {
            const Node *node = from->region.nodes[n];
            for (int i = 0; goes_forward && i < node->out_count; i++)
                FOR_EACH_USE (use, node->out[i])
                    reach(p, &search, from, use->user);
            for (int i = 0; !goes_forward && i < node->in_count; i++)
                reach(p, &search, from, node->in[i] ? node->in[i]->producer : NULL);
        }
    }
    return !search.closes_cycle;
}

static int compare_ints(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static int compare_groups(const void *a, const void *b) {
    return (*(Group *const *)a)->order - (*(Group *const *)b)->order;
}

static void pool_orders(Partitioner *p, const Groups *groups) {
    if (groups->count) qsort(groups->items, (size_t)groups->count, sizeof(Group *), compare_groups);
    for (int i = 0; i < groups->count; i++)
        VEC_PUSH(p->scratch, p->orders, groups->items[i]->order);
}

/* Finds a place for the union of two groups, or -1 if it would close a cycle. */
static int make_room(Partitioner *p, const Group *early, const Group *late) {
    if (!search_between(p, early, late, &p->after)) return -1;
    if (!p->after.count) return late->order;
    search_between(p, late, early, &p->before);

    /* The places that these hold are dealt out again: the union's ancestors, the union, its descendants. */
    p->orders.count = 0;
    VEC_PUSH(p->scratch, p->orders, early->order);
    VEC_PUSH(p->scratch, p->orders, late->order);
    pool_orders(p, &p->before);
    pool_orders(p, &p->after);
    qsort(p->orders.items, (size_t)p->orders.count, sizeof(int), compare_ints);
    for (int i = 0; i < p->before.count; i++)
        p->before.items[i]->order = p->orders.items[i];
    for (int i = 0; i < p->after.count; i++)
        p->after.items[i]->order = p->orders.items[p->before.count + 2 + i];
    return p->orders.items[p->before.count];
}

static bool is_free(const Partitioner *p, const Node *node) { return node && node->op && !p->is_taken[node->id]; }

static bool offer(Partitioner *p, Group *group, const Node *node, bool (*takes)(const Region *, const Node *)) {
    Region *region = &group->region;
    if (!is_free(p, node) || !takes(region, node)) return false;
    Group *other = p->group_of[node->id];
    const int order = group->order < other->order ? make_room(p, group, other) : make_room(p, other, group);
    if (order < 0) return false;

    group->order = order;
    if (!region->objection) region->objection = other->region.objection;
    other->region.node_count = 0;
    p->group_of[node->id] = group;
    p->is_taken[node->id] = true;
    int at = region->node_count++;
    for (; at > 0 && region->nodes[at - 1]->id > node->id; at--)
        region->nodes[at] = region->nodes[at - 1];
    region->nodes[at] = node;
    return true;
}

static bool grow(Partitioner *p, Group *group) {
    const Kernel *kernel = group->region.kernel;
    for (int n = 0; n < group->region.node_count; n++) {
        const Node *member = group->region.nodes[n];
        for (int i = 0; kernel->takes_producer && i < member->in_count; i++)
            if (member->in[i] && offer(p, group, member->in[i]->producer, kernel->takes_producer)) return true;
        for (int i = 0; kernel->takes_consumer && i < member->out_count; i++)
            FOR_EACH_USE (use, member->out[i])
                if (offer(p, group, use->user, kernel->takes_consumer)) return true;
    }
    return false;
}

/* Seeds are tried last to first, so that a join goes to the branch that finishes last. */
static void claim_regions(Partitioner *p, const Graph *graph, const Backend *backend, const Kernel *kernel) {
    for (const Node *node = graph->sink->previous; node; node = node->previous) {
        if (!is_free(p, node) || !kernel->seeds(node)) continue;
        Group *group = p->group_of[node->id];
        const char *objection = kernel->objects ? kernel->objects(backend->state, node) : NULL;
        if (!group->region.objection) group->region.objection = objection;
        if (objection) continue;
        const Node *members[MAX_REGION_NODES] = {node};
        group->region.backend = backend;
        group->region.kernel = kernel;
        group->region.nodes = members;
        group->region.is_taken = p->is_taken;
        p->is_taken[node->id] = true;
        while (group->region.node_count < MAX_REGION_NODES && grow(p, group))
            continue;
        group->region.is_taken = NULL;
        group->region.nodes = arena_copy(p->arena, members, (size_t)group->region.node_count * sizeof(Node *));
    }
}

/* `last_reader` holds, by value id, the latest region that listed the value as an input. */
static void find_boundary(Arena *arena, Region *region, const Region **last_reader) {
    for (int n = 0; n < region->node_count; n++) {
        const Node *node = region->nodes[n];
        for (int i = 0; i < node->in_count; i++) {
            const Value *value = node->in[i];
            if (!value || region_has(region, value->producer) || last_reader[value->id] == region) continue;
            last_reader[value->id] = region;
            VEC_PUSH(arena, region->inputs, value);
        }
        for (int i = 0; i < node->out_count; i++) {
            bool leaves = region->node_count == 1;
            for (const Use *use = node->out[i]->uses; use && !leaves; use = use->next)
                leaves = !region_has(region, use->user);
            if (leaves) VEC_PUSH(arena, region->outputs, node->out[i]);
        }
    }
}

Partition partition_graph(Arena *arena, const Graph *graph, const Backend *backend, const bool *is_reserved) {
    Arena *scratch = arena_create(arena);
    const int node_count = graph->sink->id;
    Partitioner p = {arena, scratch, arena_copy(scratch, is_reserved, (size_t)node_count * sizeof(bool)),
                     NEW_ARRAY(scratch, Group *, node_count)};
    Group *groups = NEW_ARRAY(scratch, Group, node_count);
    const Node **lone_nodes = NEW_ARRAY(arena, const Node *, node_count);
    FOR_EACH_NODE (node, graph) {
        lone_nodes[node->id] = node;
        groups[node->id] = (Group){{.seed = node, .nodes = &lone_nodes[node->id], .node_count = 1}, node->id};
        p.group_of[node->id] = &groups[node->id];
    }
    for (; backend; backend = backend->rest)
        for (int i = 0; i < backend->kernel_count; i++)
            claim_regions(&p, graph, backend, backend->kernels[i]);

    const Group **in_order = NEW_ARRAY(scratch, const Group *, node_count);
    int count = 0;
    for (int i = 0; i < node_count; i++)
        if (groups[i].region.node_count) in_order[groups[i].order] = &groups[i], count++;
    Partition partition = {NEW_ARRAY(arena, Region, count), 0};
    const Region **last_reader = NEW_ARRAY(scratch, const Region *, graph->value_count);
    for (int i = 0; i < node_count; i++) {
        if (!in_order[i]) continue;
        partition.regions[partition.count] = in_order[i]->region;
        find_boundary(arena, &partition.regions[partition.count++], last_reader);
    }
    arena_destroy(scratch);
    return partition;
}
