/* Memory does not grow with the age of a server, or of a loop. */
#include "ledger.h"
#include "planish.h"
#include "support/support.h"

#ifdef PLANISH_SANITIZE
enum { RUNS = 4000, LOADS = 10 }; /* there, each allocation is one of the system's */
#else
enum { RUNS = 100000, LOADS = 1000 };
#endif
enum { MOST_ROWS = 40, MOST_COLUMNS = 30 };

static const char model_text[] = "(x: f32[N,T,4])"
                                 "y = Softmax(MatMul(x, random(f32[4,4])))"
                                 "kept = Compress(y, Reshape(Greater(y, 0.3), [-1]))"
                                 "z = Loop(2, true, kept) { (i, go, v) return go, Neg(v) }"
                                 "return y, z";

static planish_error error;

static void expect_done(planish_status status) {
    if (status != PLANISH_OK) fail_msg("%s", error.message);
}

static planish_options *one_thread(void) {
    planish_options *options;
    expect_done(planish_options_create(&options, &error));
    expect_done(planish_options_set(options, "threads", "1", &error));
    return options;
}

/* Stretches of random shapes alternate with growing ones, and some runs fail. Gives the most memory held. */
static int64_t run_many(planish_runner *runner, int count, uint64_t *seed) {
    static float elements[MOST_ROWS * MOST_COLUMNS * 4];
    int64_t most = 0;
    for (int i = 0; i < count; i++) {
        const bool grows = i / MOST_COLUMNS % 2, is_wrong = i % 97 == 0;
        const int64_t rows = grows ? 1 : 1 + below(seed, MOST_ROWS);
        const int64_t dims[] = {rows, 1 + (grows ? i : (int64_t)(random_bits(seed) >> 1)) % MOST_COLUMNS, 4 - is_wrong};
        elements[i % COUNT_OF(elements)] = (float)random_unit(seed) * 8;
        const planish_status status =
            planish_run(runner, &(planish_tensor){PLANISH_FLOAT32, 3, dims, elements}, 1, &error);
        assert_int_equal(status, is_wrong ? PLANISH_ERROR_ARGUMENT : PLANISH_OK);
        most = max_i64(most, ledger_bytes_held());
        if (i % 2) planish_free(planish_take_result(runner, 0));
    }
    return most;
}

static void runs_with_changing_shapes(void **state) {
    (void)state;
    const Bytes file = text_to_onnx(model_text);
    planish_options *options = one_thread();
    const int64_t before = ledger_bytes_held();
    planish_model *model;
    planish_runner *runner;
    expect_done(planish_load_bytes(file.data, file.size, options, &model, &error));
    expect_done(planish_runner_create(model, &runner, &error));
    uint64_t seed = 0;
    const int64_t early = run_many(runner, RUNS / 5, &seed) - before;
    assert_in_range(run_many(runner, RUNS - RUNS / 5, &seed) - before, 1, early + early / 10);
    planish_runner_free(runner);
    planish_model_free(model);
    assert_int_equal(ledger_bytes_held(), before);
    planish_options_free(options);
}

static void loads(void **state) {
    (void)state;
    planish_options *options = one_thread();
    const int64_t bytes = ledger_bytes_held();
    const int files = ledger_open_files();
    for (int i = 0; i < LOADS; i++) {
        planish_model *model;
        expect_done(planish_load(PLANISH_SOURCE_DIR "/examples/digits.onnx", options, &model, &error));
        assert_true(ledger_bytes_held() > bytes);
        assert_int_equal(ledger_open_files(), files);
        planish_model_free(model);
        assert_int_equal(ledger_bytes_held(), bytes);
    }
    planish_options_free(options);
}

typedef struct {
    int64_t written, most_held; /* bytes of tensors in all, and of the heap at one time */
} Cost;

static Cost cost;

void *real_arena_data(Arena *arena, size_t size) __asm__("__real_arena_data");
void *counted_arena_data(Arena *arena, size_t size) __asm__("__wrap_arena_data");
void *counted_arena_data(Arena *arena, size_t size) {
    void *data = real_arena_data(arena, size);
    cost.written += (int64_t)size;
    cost.most_held = max_i64(cost.most_held, ledger_bytes_held());
    return data;
}

enum { ITEM_FLOATS = 16384, TURNS = 40 };

/* Each turn makes `next` from the sequence s and an item that is filled with the turn's number, counted from 1. */
static Cost loop_cost(const char *body, int turns, int length) {
    Module *module = parse_text(format_text("(x: f32[%d], n: i64[] = %d) zeros = Sub(x, x) "
                                            "all = Loop(n, true, SequenceConstruct(zeros)) { (i, go, s) "
                                            "item = Add(zeros, Cast<to=f32>(Add(i, 1))) %s return go, next } "
                                            "return all",
                                            ITEM_FLOATS, turns, body));
    const int64_t before = ledger_bytes_held();
    cost = (Cost){0};
    const Tensor *all = run_module(module, (RunOptions){0}).outputs, *items = all->data;
    assert_int_equal(all->count, length);
    for (int i = 0; i < length; i++)
        assert_int_equal(tensor_int(&items[i], ITEM_FLOATS - 1), turns + 1 - length + i);
    return (Cost){cost.written, cost.most_held - before};
}

static void a_loop_that_appends_copies_in_proportion(void **state) {
    (void)state;
    static const char *const bodies[] = {
        "next = SequenceInsert(s, item)",
        "next = If(Less(i, n)) { () return SequenceInsert(s, item) } { () return s }",
        "next = Loop(Min(n, 1), true, s) { (j, on, t) return on, SequenceInsert(t, item) }",
    };
    for (int i = 0; i < COUNT_OF(bodies); i++) {
        const int64_t few = loop_cost(bodies[i], TURNS, TURNS + 1).written;
        assert_in_range(loop_cost(bodies[i], 4 * TURNS, 4 * TURNS + 1).written, 2 * few, 6 * few);
    }
}

static void a_loop_that_erases_frees_its_items(void **state) {
    (void)state;
    const char *body = "next = SequenceErase(SequenceInsert(s, item), 0)";
    const int64_t few = loop_cost(body, TURNS, 1).most_held;
    assert_in_range(loop_cost(body, 20 * TURNS, 1).most_held, 1, 2 * few);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(runs_with_changing_shapes), cmocka_unit_test(loads),
                                       cmocka_unit_test(a_loop_that_appends_copies_in_proportion),
                                       cmocka_unit_test(a_loop_that_erases_frees_its_items)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
