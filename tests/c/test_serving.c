/* What a server asks of a loaded model: many threads, changing shapes, forks, and always the same bits. */
#include "planish.h"
#include "support/support.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CALLERS = 8, RUNS_EACH = 80, SHAPES = 20, WIDTH = 24, CHANNELS = 8, MOST_ELEMENTS = 3 * CHANNELS * 32 * WIDTH };

/* Its steps are large enough to be shared among workers. It has a loop, and a shape that depends on the data. */
static const char model_text[] =
    "(x: f32[N,8,H,24])"
    "c = Relu(Conv<pads=[1,1,1,1]>(x, random(f32[32,8,3,3]), random(f32[32])))"
    "d = Conv<pads=[1,1,1,1], group=32>(c, random(f32[32,1,3,3]))"
    "t = LayerNormalization(Transpose<perm=[0,2,1]>(Reshape(d, [0,32,-1])), random(f32[32]))"
    "few = Slice(t, [0], [40], [1])"
    "a = MatMul(Softmax(MatMul(t, Transpose<perm=[0,2,1]>(few))), few)"
    "m = ReduceMean<keepdims=0>(a, [1])"
    "z = Loop(2, true, m) { (i, go, v) return go, Tanh(MatMul(v, random(f32[32,32]))) }"
    "return a, z, Compress(z, Reshape(Greater(z, 0.0), [-1])) as positive";

static float elements[MOST_ELEMENTS];
static planish_model *model;
static uint64_t expected[SHAPES]; /* from one caller alone */

static planish_model *load(const char *threads) {
    const Bytes file = text_to_onnx(model_text);
    planish_options *options;
    planish_model *loaded = NULL;
    planish_error error;
    if (planish_options_create(&options, &error) || planish_options_set(options, "threads", threads, &error) ||
        planish_load_bytes(file.data, file.size, options, &loaded, &error))
        fail_msg("%s", error.message);
    planish_options_free(options);
    return loaded;
}

/* Of all the outputs' bits; 0 for a failure. There are more shapes than cached plans. */
static uint64_t digest_of_run(planish_runner *runner, int shape) {
    const int64_t dims[] = {1 + shape % 3, CHANNELS, 2 + shape, WIDTH};
    if (planish_run(runner, &(planish_tensor){PLANISH_FLOAT32, 4, dims, elements}, 1, NULL)) return 0;
    uint64_t digest = 0;
    const planish_tensor *y;
    for (int i = 0; (y = planish_result(runner, i)); i++)
        digest = digest * 31 + hash_bytes(y->data, (size_t)planish_element_count(y) * sizeof(float));
    return digest;
}

/* Shapes come at random, or grow as a decoder's do. */
static int count_wrong_runs(planish_model *of, uint64_t seed) {
    planish_runner *runner;
    if (planish_runner_create(of, &runner, NULL)) return RUNS_EACH;
    const bool grows = seed % 2;
    int wrong = 0;
    for (int i = 0; i < RUNS_EACH; i++) {
        const int shape = grows ? i * 3 % SHAPES : (int)(random_bits(&seed) % SHAPES);
        wrong += digest_of_run(runner, shape) != expected[shape];
    }
    planish_runner_free(runner);
    return wrong;
}

static int start(void **state) {
    (void)state;
    uint64_t seed = 0;
    for (int i = 0; i < MOST_ELEMENTS; i++)
        elements[i] = (float)random_unit(&seed) - 0.5f;
    model = load("3");
    planish_runner *runner;
    if (planish_runner_create(model, &runner, NULL)) return 1;
    bool has_failed = false;
    for (int shape = SHAPES - 1; shape >= 0; shape--)
        has_failed |= !(expected[shape] = digest_of_run(runner, shape));
    planish_runner_free(runner);
    return has_failed;
}

static int finish(void **state) {
    (void)state;
    planish_model_free(model);
    return 0;
}

typedef struct {
    pthread_t thread;
    uint64_t seed;
    int wrong;
} Caller;

static void *call(void *argument) {
    Caller *caller = argument;
    caller->wrong = count_wrong_runs(model, caller->seed);
    return NULL;
}

static void start_callers(Caller *callers, int count) {
    for (int i = 0; i < count; i++) {
        callers[i].seed = (uint64_t)i;
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call, &callers[i]), 0);
    }
}

static void expect_right_runs(const Caller *callers, int count) {
    int wrong = 0;
    for (int i = 0; i < count; i++) {
        pthread_join(callers[i].thread, NULL);
        wrong += callers[i].wrong;
    }
    assert_int_equal(wrong, 0);
}

static void callers_at_once_get_the_bits_of_one_alone(void **state) {
    (void)state;
    Caller callers[CALLERS];
    start_callers(callers, CALLERS);
    expect_right_runs(callers, CALLERS);
}

static void another_load_gives_the_same_bits(void **state) {
    (void)state;
    planish_model *again = load("3");
    assert_int_equal(count_wrong_runs(again, 1), 0);
    planish_model_free(again);
}

/* The child may find the workers taken, and sessions in use, by threads that it does not have. */
static void a_child_forked_among_callers_runs(void **state) {
    (void)state;
#ifdef PLANISH_SANITIZE
    const int others = 0; /* the locks of a sanitizer or an emulator do not survive that */
#else
    const int others = getenv("PLANISH_TEST_EMULATED") ? 0 : 2;
#endif
    Caller callers[CALLERS];
    start_callers(callers, others);
    const pid_t child = fork();
    if (!child) _exit(count_wrong_runs(model, 0));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    expect_right_runs(callers, others);
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(callers_at_once_get_the_bits_of_one_alone),
                                       cmocka_unit_test(another_load_gives_the_same_bits),
                                       cmocka_unit_test(a_child_forked_among_callers_runs)};
    return cmocka_run_group_tests(tests, start, finish);
}
