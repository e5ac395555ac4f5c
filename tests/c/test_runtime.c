/* The partitioner and the planning of memory, on random graphs with kernels that choose their nodes at random. */
#include "backend/partition.h"
#include "runtime/plan.h"
#include "support/support.h"

enum { GRAPHS = 200, MOST_STATEMENTS = 40, INPUTS = 3, POISON = 0xff, LEAST_COVERED = 20 };

static uint64_t selector_seed;

/* The same question always gets the same answer. */
static int draw_for(const Node *node, int question, int bound) {
    return below(&(uint64_t){selector_seed << 32 | (uint64_t)node->id << 8 | (uint64_t)question}, bound);
}

/* Each gives f32[N,4] from the values $a and $b. */
static const char *const statements[] = {
    "$r = Add($a, $b)",
    "$r = Sub($a, $b)",
    "$r = Max($a, $b, random(f32[4]))",
    "$r = Neg($a)",
    "$r = Identity($a)",
    "$r = Reshape(Reshape($a, [-1]), Shape($b))",
    "$r = Reshape(Transpose($a), [-1,4])",
    "$r.0, $r.1 = Split<axis=1>($a, [1,3]); $r = Concat<axis=1>($r.1, $r.0)",
    "$r.0, $r.1 = Split<axis=1>($a, [1,3]); $r = Add($r.0, $b)",
    "$r = Slice(Concat<axis=1>($a, $b), [2], [6], [1])",
    "$r = Add($a, ReduceMax(past, [0]))",
    "$r.0 = Concat<axis=0>(past, $a); $r = Sub($b, ReduceMax(Neg($r.0), [0]))",
    "$r = Slice(Concat<axis=0>(past, $a), Shape<end=1>(past), [9999], [0])",
    "$r = Compress<axis=1>($a, [true,true,true,true])", /* a stage of its own */
    "$r = Reshape($a, Neg(negated_shape))",             /* starts a stage */
};

static const char *random_graph(uint64_t seed) {
    Text text = text_start(test_arena());
    text_printf(&text, "(v0: f32[N,4], v1: f32[N,4], past: f32[P,4], negated_shape: i64[2] = [1,-4]) v2 = Neg(v1)\n");
    const int end = INPUTS + below(&seed, MOST_STATEMENTS), reach = 2 + below(&seed, 8);
    const int kinds = COUNT_OF(statements) - below(&seed, 3);
    for (int r = INPUTS; r < end; r++) {
        const int a = r - 1 - below(&seed, (int)min_i64(r, reach)), b = r - 1 - below(&seed, (int)min_i64(r, reach));
        for (const char *c = statements[below(&seed, kinds)]; *c; c++)
            if (*c == '$')
                c++, text_printf(&text, "v%d", *c == 'r' ? r : *c == 'a' ? a : b);
            else
                text_printf(&text, "%c", *c);
        text_printf(&text, "\n");
    }
    /* Outputs may be inputs, and may repeat. */
    text_printf(&text, "return v%d as last", end - 1);
    for (int i = below(&seed, 5); i > 0; i--)
        text_printf(&text, ", v%d as y%d", below(&seed, end), i);
    return text.data;
}

/* Gives each output memory of its own. `tensors` is by value id. */
static void evaluate(const Node *node, const Tensor **tensors) {
    Arena *arena = test_arena();
    const Tensor *in[MIN_INPUT_SLOTS] = {NULL};
    for (int i = 0; i < node->in_count; i++)
        in[i] = is_literal(node->in[i]) ? node->in[i]->type.constant : tensors[node->in[i]->id];
    Tensor *out = NEW_ARRAY(arena, Tensor, node->out_count);
    expect_ok(describe_outputs(&test_diag, arena, node, in, out));
    for (int i = 0; i < node->out_count; i++) {
        out[i].data = arena_data(arena, tensor_bytes(&out[i]));
        tensors[node->out[i]->id] = &out[i];
    }
    expect_ok(op_eval(
        &(EvalCtx){node->op, node->attrs, node->in_count, node->out_count, in, out, arena, arena, .diag = &test_diag}));
}

static const Tensor *copy_of(const Tensor *tensor) {
    const Tensor copy = tensor_copy(test_arena(), tensor);
    return arena_copy(test_arena(), &copy, sizeof copy);
}

static bool gives_floats(const Node *node) { return node->out[0]->type.dtype == DT_F32; }
static bool seeds_rarely(const Node *node) { return gives_floats(node) && draw_for(node, 0, 6) == 0; }
static bool seeds_often(const Node *node) { return gives_floats(node) && draw_for(node, 1, 2) == 0; }

/* How often the selector of each seed has accepted each node. Only a cycle keeps an accepted node out of a region. */
static Map acceptances;

static int *times_accepted(const Region *region, const Node *node) {
    const Node *key[] = {region->seed, node};
    int **times = (int **)map_slot(test_arena(), &acceptances, key, sizeof key);
    return *times ? *times : (*times = NEW(test_arena(), int));
}

static bool takes_most(const Region *region, const Node *node) {
    const bool takes = gives_floats(node) && draw_for(node, 2 + region->node_count, 5) > 0;
    *times_accepted(region, node) += takes;
    return takes;
}
static bool takes_few(const Region *region, const Node *node) {
    return region->node_count < 3 && takes_most(region, node);
}

typedef struct {
    const Region *region;
    PlanCtx said;
} RandomPlan;

static Status plan_random(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    for (int i = 0, offered = 0; i < region->inputs.count && offered < MAX_OVERWRITABLE; i++)
        if (draw_for(region->seed, 64 + i, 4)) c->overwritable[offered++] = plan_tensor(c, region->inputs.items[i]);
    c->scratch_bytes = (size_t)draw_for(region->seed, 62, 3) * tensor_bytes(plan_tensor(c, region->inputs.items[0]));
    c->worker_bytes = (size_t)draw_for(region->seed, 63, 3) * 100;
    RandomPlan own = {region, *c};
    const size_t table_bytes = (size_t)region->seed->graph->value_count * sizeof(Tensor *);
    own.said.tensors = arena_copy(c->arena, c->tensors, table_bytes);
    *plan = arena_copy(c->arena, &own, sizeof own);
    return OK;
}

static bool is_offered(const PlanCtx *said, const Tensor *tensor) {
    for (int i = 0; i < MAX_OVERWRITABLE; i++)
        if (said->overwritable[i] == tensor) return true;
    return false;
}

static void spoil_scratch(const RunCtx *c, const PlanCtx *said) {
    memset(c->scratch, POISON, said->scratch_bytes);
    for (int worker = 0; worker < said->threads; worker++)
        memset(worker_scratch(c, worker), POISON, said->worker_bytes);
}

/* Spoils all the memory that a kernel may write, as early and as late as it may. */
static Status run_random(const RunCtx *c, const void *plan) {
    const Region *region = ((const RandomPlan *)plan)->region;
    const PlanCtx *said = &((const RandomPlan *)plan)->said;
    const Tensor **tensors = NEW_ARRAY(test_arena(), const Tensor *, region->seed->graph->value_count);
    spoil_scratch(c, said);
    for (int i = 0; i < region->inputs.count; i++) {
        const Tensor *input = plan_tensor(said, region->inputs.items[i]);
        tensors[region->inputs.items[i]->id] = is_offered(said, input) ? copy_of(input) : input;
    }
    for (int i = 0; i < region->outputs.count; i++) {
        const Tensor *output = plan_tensor(said, region->outputs.items[i]);
        memset(output->data, POISON, tensor_bytes(output));
    }
    for (int n = 0; n < region->node_count; n++)
        evaluate(region->nodes[n], tensors);
    for (int i = 0; i < region->outputs.count; i++) {
        const Tensor *result = tensors[region->outputs.items[i]->id];
        copy_bytes(plan_tensor(said, region->outputs.items[i])->data, result->data, tensor_bytes(result));
    }
    spoil_scratch(c, said);
    return OK;
}

static const char *objects_rarely(const void *state, const Node *node) {
    (void)state;
    return draw_for(node, 60, 5) ? NULL : "no";
}

static const Kernel wide_kernel = {"wide", seeds_rarely, takes_most, takes_most,
                                   NULL,   plan_random,  run_random, objects_rarely};
static const Kernel short_kernel = {"short", seeds_often, takes_few, takes_few, NULL, plan_random, run_random};
static const Backend second_backend = {"second", (const Kernel *const[]){&short_kernel}, 1};
static const Backend random_backend = {"first", (const Kernel *const[]){&wide_kernel}, 1, .rest = &second_backend};

/* The cases that the graphs must hold for the tests to mean much. */
typedef struct {
    int cycles;         /* a selector accepted a node that stayed out */
    int retries;        /* a node joined after it had once been kept out */
    int shared_outputs; /* several nodes outside a fused region read one of its outputs */
} Coverage;

static bool has_several_readers(const Region *region, const Value *output) {
    const Node *first = NULL;
    FOR_EACH_USE (use, output) {
        if (!use->user->op || region_has(region, use->user)) continue;
        if (first && first != use->user) return true;
        first = use->user;
    }
    return false;
}

static void cover(Coverage *coverage, const Region *region) {
    FOR_EACH_NODE (node, region->seed->graph) {
        const int times = *times_accepted(region, node);
        coverage->cycles += times > 0 && !region_has(region, node);
        coverage->retries += times > 1 && region_has(region, node);
    }
    for (int i = 0; i < region->outputs.count && region->node_count > 1; i++)
        coverage->shared_outputs += has_several_readers(region, region->outputs.items[i]);
}

static void expect_covered(Coverage c) {
    print_message("%d cycles, %d retries, %d shared outputs\n", c.cycles, c.retries, c.shared_outputs);
    assert_true(c.cycles >= LEAST_COVERED && c.retries >= LEAST_COVERED && c.shared_outputs >= LEAST_COVERED);
}

static void forget_graph(void) {
    acceptances = (Map){0};
    test_arena_reset();
}

static int times_listed(const Value *const *values, int count, const Value *value) {
    int times = 0;
    for (int i = 0; i < count; i++)
        times += values[i] == value;
    return times;
}

/* `region_of` is by node id, and holds only the regions up to this one. */
static void check_boundary(const Region *region, const Region *const *region_of) {
    for (int n = 0; n < region->node_count; n++) {
        const Node *node = region->nodes[n];
        assert_true(n == 0 || region->nodes[n - 1]->id < node->id);
        for (int i = 0; i < node->in_count; i++) {
            const Value *value = node->in[i];
            const Region *source = value->producer ? region_of[value->producer->id] : NULL;
            assert_int_equal(times_listed(region->inputs.items, region->inputs.count, value), source != region);
            if (!value->producer || source == region) continue;
            assert_non_null(source); /* it ran earlier, so there is no cycle */
            assert_int_equal(times_listed(source->outputs.items, source->outputs.count, value), 1);
        }
    }
}

/* A seed that is objected to starts no region of that kernel, and the region where it ends up says why. */
static void check_claim(const Region *region, const bool *is_reserved) {
    const bool is_wide = region->kernel == &wide_kernel;
    assert_ptr_equal(region->backend, is_wide ? &random_backend : region->kernel ? &second_backend : NULL);
    assert_false(is_wide && objects_rarely(NULL, region->seed));
    bool is_objected_to = false;
    for (const Node **node = region->nodes; node < region->nodes + region->node_count; node++)
        is_objected_to |= !is_reserved[(*node)->id] && seeds_rarely(*node) && objects_rarely(NULL, *node);
    if (!is_wide) assert_int_equal(region->objection != NULL, is_objected_to);
}

static void regions_are_ordered_and_closed(void **state) {
    (void)state;
    int largest = 0;
    Coverage coverage = {0};
    for (selector_seed = 0; selector_seed < GRAPHS; selector_seed++, forget_graph()) {
        Graph *graph = parse_text(random_graph(selector_seed))->graph;
        graph_renumber(graph);
        bool *is_reserved = NEW_ARRAY(test_arena(), bool, graph->node_count);
        FOR_EACH_NODE (node, graph)
            is_reserved[node->id] = draw_for(node, 61, 10) == 0;
        const Partition partition = partition_graph(test_arena(), graph, &random_backend, is_reserved);

        const Region **region_of = NEW_ARRAY(test_arena(), const Region *, graph->node_count);
        for (const Region *region = partition.regions; region < partition.regions + partition.count; region++) {
            assert_true(region_has(region, region->seed) && (region->kernel || region->node_count == 1));
            for (int n = 0; n < region->node_count; n++) {
                assert_false(region_of[region->nodes[n]->id] || (region->kernel && is_reserved[region->nodes[n]->id]));
                region_of[region->nodes[n]->id] = region;
            }
            check_boundary(region, region_of);
            check_claim(region, is_reserved);
            cover(&coverage, region);
            largest = (int)max_i64(largest, region->node_count);
        }
        FOR_EACH_NODE (node, graph)
            assert_non_null(region_of[node->id]);
    }
    assert_int_equal(largest, MAX_REGION_NODES);
    expect_covered(coverage);
}

static void check_run(Program *program, const char *text, int64_t rows, int64_t past) {
    const Graph *graph = parse_text(text)->graph;
    const Tensor **expected = NEW_ARRAY(test_arena(), const Tensor *, graph->value_count), *inputs[INPUTS + 1] = {NULL};
    static uint64_t seed;
    for (int i = 0; i < INPUTS; i++) {
        Tensor *input = NEW(test_arena(), Tensor);
        expect_ok(tensor_allocate(&test_diag, test_arena(), DT_F32, &SHAPE(i == INPUTS - 1 ? past : rows, 4), input));
        tensor_fill_random(input, &seed, -1, 1);
        inputs[i] = input;
        expected[graph->inputs.items[i]->id] = copy_of(input);
    }
    expected[graph->inputs.items[INPUTS]->id] = graph->inputs.items[INPUTS]->default_value;
    FOR_EACH_NODE (node, graph)
        evaluate(node, expected);

    Tensor *outputs = NEW_ARRAY(test_arena(), Tensor, graph->sink->in_count);
    expect_ok(program_run(&test_diag, program, &(RunRequest){inputs, outputs, .arena = test_arena()}));
    /* Each output is spoilt once it has passed, which shows any memory that it shares. */
    for (int i = 0; i < graph->sink->in_count; i++) {
        if (!tensor_same_bytes(&outputs[i], expected[graph->sink->in[i]->id]))
            fail_msg("output %d is wrong for N=%" PRId64 " and seed %" PRIu64 "\n%s", i, rows, selector_seed, text);
        memset(outputs[i].data, POISON, tensor_bytes(&outputs[i]));
    }
    for (int i = 0; i < INPUTS; i++)
        assert_true(tensor_same_bytes(inputs[i], expected[graph->inputs.items[i]->id]));
}

static void planned_memory_gives_the_plain_results(void **state) {
    (void)state;
    /* The memory moves under a cached plan. Then the past grows, as in a decoder, and then everything does. */
    const int64_t sizes[][2] = {{3, 1}, {300, 1}, {3, 1},  {0, 0},  {0, 1},  {0, 2}, {1, 2}, {1, 3},
                                {1, 4}, {1, 9},   {1, 40}, {2, 40}, {9, 41}, {3, 1}, {9, 41}};
    Coverage coverage = {0};
    for (selector_seed = 0; selector_seed < GRAPHS; selector_seed++, forget_graph()) {
        const char *text = random_graph(selector_seed);
        Program *program;
        expect_ok(program_compile(&test_diag, parse_text(text), &random_backend, 2, &program));
        for (int i = 0; i < COUNT_OF(sizes); i++)
            check_run(program, text, sizes[i][0], sizes[i][1]);
        for (int i = 0; i < program->main->step_count; i++)
            cover(&coverage, program->main->steps[i].region);
    }
    expect_covered(coverage);
}

static void a_large_table_is_kept_whole(void **state) {
    (void)state;
    const char *text = "(x: f32[1]) return random(f32[1100001])";
    const RunResult run = run_module(parse_text(text), (RunOptions){.threads = 2});
    assert_true(tensor_same_bytes(&run.outputs[0], parse_text(text)->graph->sink->in[0]->type.constant));
}

static void a_table_serves_both_lookups_and_products(void **state) {
    (void)state;
    CHECK_AGAINST_REFERENCE("(ids: i64[2]) w = random(f32[1100,512]); y = MatMul(Gather(w, ids), Transpose(w)); "
                            "return y, MatMul(Gather(w, [1099]), Reshape(w, [512,1100]))",
                            .tolerance = 1e-5);
}

/* With far more alive than are searched for a gap. */
static void live_slots_never_overlap(void **state) {
    (void)state;
    enum { SLOTS = 6000, WAVE = 2000, MOST_UNITS = 4 };
    Arena *arena = test_arena();
    Offsets offsets = {0};
    VEC(int) live = {0};
    uint64_t seed = 0;
    while (offsets.slots.count < SLOTS) {
        VEC_PUSH(arena, live, offsets_open(arena, &offsets, (size_t)below(&seed, MOST_UNITS * DATA_ALIGNMENT)));
        const int closings = offsets.slots.count % WAVE ? below(&seed, 3) / 2 : live.count - 100;
        for (int i = 0; i < closings; i++) {
            int *closed = &live.items[below(&seed, live.count)];
            offsets_close(arena, &offsets, *closed);
            *closed = live.items[--live.count];
        }
    }
    offsets_place(arena, &offsets);
    assert_in_range(offsets.peak, 1, WAVE * MOST_UNITS * DATA_ALIGNMENT);
    bool *is_taken = NEW_ARRAY(arena, bool, (int64_t)offsets.peak);
    for (const int *event = offsets.events.items; event < offsets.events.items + offsets.events.count; event++) {
        const Slot *slot = &offsets.slots.items[*event < 0 ? ~*event : *event];
        for (size_t at = slot->offset; at < slot->offset + slot->bytes; at += DATA_ALIGNMENT) {
            assert_int_equal(is_taken[at], *event < 0);
            is_taken[at] = *event >= 0;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_serves_both_lookups_and_products), cmocka_unit_test(a_large_table_is_kept_whole),
        cmocka_unit_test(regions_are_ordered_and_closed), cmocka_unit_test(live_slots_never_overlap),
        cmocka_unit_test(planned_memory_gives_the_plain_results)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
