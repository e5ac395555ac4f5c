/* A server's memory does not grow with its age. */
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
        const int64_t rows = grows ? 1 : 1 + (int64_t)(random_bits(seed) % MOST_ROWS);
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(runs_with_changing_shapes), cmocka_unit_test(loads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
