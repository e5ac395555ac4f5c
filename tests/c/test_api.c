/* The public interface, as a C program uses it. */
#include "planish.h"
#include "support/support.h"

#include <math.h>
#include <pthread.h>
#include <unistd.h>

#define DIGITS PLANISH_SOURCE_DIR "/examples/digits.onnx"

enum { PIXELS = 64, CLASSES = 10, MOST_IMAGES = 4, THREADS = 6 };

static planish_error error;
static planish_model *model;
static planish_runner *runner;
static float pixels[MOST_IMAGES * PIXELS];
static float expected[MOST_IMAGES * CLASSES]; /* from the reference back end */

static void expect_done(planish_status status) {
    if (status != PLANISH_OK) fail_msg("%s", error.message);
}

static void expect_refusal(planish_status status, planish_status wanted, const char *message) {
    assert_int_equal(status, wanted);
    if (!strstr(error.message, message)) fail_msg("'%s' lacks '%s'", error.message, message);
}

static planish_model *load_with(const char *key, const char *value) {
    planish_options *options;
    planish_model *loaded;
    expect_done(planish_options_create(&options, &error));
    expect_done(planish_options_set(options, key, value, &error));
    expect_done(planish_load(DIGITS, options, &loaded, &error));
    planish_options_free(options);
    return loaded;
}

static planish_status run_images(planish_runner *on, const void *data, int64_t count, planish_error *failure) {
    return planish_run(on, &(planish_tensor){PLANISH_FLOAT32, 4, (int64_t[]){count, 1, 8, 8}, data}, 1, failure);
}

static bool is_right(const float *probabilities, int64_t images) {
    for (int64_t i = 0; i < images * CLASSES; i++)
        if (!(fabsf(probabilities[i] - expected[i]) < 1e-5f)) return false;
    return true;
}

static bool runs_right(planish_runner *on, int64_t images) {
    if (run_images(on, pixels, images, NULL)) return false;
    const planish_tensor *result = planish_result(on, 0);
    return result->dtype == PLANISH_FLOAT32 && planish_element_count(result) == images * CLASSES &&
           is_right(result->data, images);
}

static int start(void **state) {
    (void)state;
    model = load_with("threads", "2");
    return planish_runner_create(model, &runner, &error);
}

static int finish(void **state) {
    (void)state;
    planish_runner_free(runner);
    planish_model_free(model);
    return 0;
}

static int compute_expected(void **state) {
    uint64_t seed = 0;
    for (int i = 0; i < COUNT_OF(pixels); i++)
        pixels[i] = (float)random_unit(&seed);
    model = load_with("backend", "reference");
    expect_done(planish_runner_create(model, &runner, &error));
    expect_done(run_images(runner, pixels, MOST_IMAGES, &error));
    memcpy(expected, planish_result(runner, 0)->data, sizeof expected);
    return finish(state);
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(describes_the_model) {
    const planish_summary *summary = planish_model_summary(model);
    assert_string_equal(summary->format, "ONNX");
    assert_int_equal(summary->node_count, 8);
    assert_int_equal(summary->threads, 2);
    const planish_port *image = planish_model_input(model, 0);
    assert_string_equal(image->type, "float32[batch,1,8,8]");
    assert_memory_equal(image->shape, ((int64_t[]){-1, 1, 8, 8}), 4 * sizeof(int64_t));
    assert_string_equal(image->dim_names[0], "batch");
    assert_null(image->dim_names[1]);

    int index;
    expect_done(planish_find_output(model, "probabilities", &index, &error));
    assert_int_equal(index, 0);
    expect_refusal(planish_find_input(model, "x", &index, &error), PLANISH_ERROR_ARGUMENT, "'x'; it has 'image'");
}

TEST(lists_end_with_null) {
    for (int index = -1; index < 2000; index += 1000) {
        assert_null(planish_model_input(model, index));
        assert_null(planish_model_output(model, index));
        assert_null(planish_model_operator(model, index));
        assert_null(planish_model_property(model, index));
        assert_null(planish_result(runner, index));
        assert_null(planish_profile_step(runner, index));
        assert_null(planish_rule_name(index));
        assert_null(planish_dtype_name((planish_dtype)index));
    }
}

TEST(a_failure_leaves_no_handle) {
    planish_model *failed = model;
    expect_refusal(planish_load("missing.onnx", NULL, &failed, &error), PLANISH_ERROR_FILE, "missing.onnx");
    assert_null(failed);
    assert_int_equal(planish_load_bytes(NULL, 0, NULL, &failed, NULL), PLANISH_ERROR_MODEL);
    planish_model_free(failed);

    planish_model *inspected;
    planish_runner *none = runner;
    expect_done(planish_inspect(DIGITS, NULL, &inspected, &error));
    expect_refusal(planish_runner_create(inspected, &none, &error), PLANISH_ERROR_ARGUMENT, "only inspected");
    assert_null(none);
    planish_runner_free(none);
    planish_model_free(inspected);

    planish_options *options;
    expect_done(planish_options_create(&options, &error));
    expect_refusal(planish_options_set(options, "thread", "2", &error), PLANISH_ERROR_ARGUMENT, "no option 'thread'");
    planish_options_free(options);
}

TEST(refuses_wrong_inputs_and_goes_on) {
    const int64_t shape[] = {1, 1, 8, 8};
    const struct {
        planish_tensor input;
        const char *message;
    } cases[] = {
        {{0}, "input 'image' is missing; it must be float32[batch,1,8,8]"},
        {{PLANISH_INT32, 4, shape, pixels}, "input 'image' must be float32[batch,1,8,8], but is int32[1,1,8,8]"},
        {{PLANISH_FLOAT32, 3, shape, pixels}, "but is float32[1,1,8]"},
        {{PLANISH_FLOAT32, 4, (int64_t[]){1, 1, 8, 7}, pixels}, "but is float32[1,1,8,7]"},
        {{PLANISH_FLOAT32, 4, (int64_t[]){-1, 1, 8, 8}, pixels}, "input 'image'"},
        {{PLANISH_FLOAT32, 4, (int64_t[]){INT64_MAX, 1, 8, 8}, pixels}, "input 'image'"},
        {{PLANISH_FLOAT32, -1, shape, pixels}, "has rank -1"},
        {{PLANISH_FLOAT32, 4, NULL, pixels}, "without a shape"},
        {{PLANISH_FLOAT32, 4, shape, NULL}, "without data"},
        {{(planish_dtype)99, 4, shape, pixels}, "of an unknown element type"},
        {{PLANISH_FLOAT32, 1, shape, pixels, PLANISH_SEQUENCE}, "but is a sequence"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_true(runs_right(runner, i % (MOST_IMAGES + 1)));
        expect_refusal(planish_run(runner, &cases[i].input, 1, &error), PLANISH_ERROR_ARGUMENT, cases[i].message);
        assert_null(planish_result(runner, 0));
    }
    expect_refusal(planish_run(runner, NULL, 0, &error), PLANISH_ERROR_ARGUMENT, "is missing");
    expect_refusal(planish_run(runner, (planish_tensor[2]){0}, 2, &error), PLANISH_ERROR_ARGUMENT,
                   "2 inputs were given, but the model has 1");
}

TEST(takes_a_misaligned_input) {
    _Alignas(float) char bytes[1 + sizeof pixels];
    memcpy(bytes + 1, pixels, sizeof pixels);
    expect_done(run_images(runner, bytes + 1, MOST_IMAGES, &error));
    assert_true(is_right(planish_result(runner, 0)->data, MOST_IMAGES));
}

TEST(writes_into_the_callers_buffer) {
    const float guard = -7;
    float buffer[1 + 2 * CLASSES + 1] = {guard, [1 + 2 * CLASSES] = guard}, *inside = buffer + 1;
    const size_t size = sizeof(float) * 2 * CLASSES;
    expect_done(planish_bind_output(runner, 0, inside, size, &error));
    expect_refusal(run_images(runner, pixels, 3, &error), PLANISH_ERROR_ARGUMENT,
                   "output 'probabilities' is float32[3,10] and needs 120 bytes, but its buffer has 80");
    assert_true(runs_right(runner, 2));
    assert_ptr_equal(planish_result(runner, 0)->data, inside);
    assert_true(buffer[0] == guard && buffer[COUNT_OF(buffer) - 1] == guard);
    assert_null(planish_take_result(runner, 0));

    expect_done(planish_bind_output(runner, 0, (char *)inside + 1, size, &error));
    expect_refusal(run_images(runner, pixels, 1, &error), PLANISH_ERROR_ARGUMENT, "not aligned to 4 bytes");
    expect_refusal(planish_bind_output(runner, 1, inside, size, &error), PLANISH_ERROR_ARGUMENT, "no output 1");
    expect_done(planish_bind_output(runner, 0, NULL, 0, &error));
    assert_true(runs_right(runner, 3));
}

TEST(reuses_its_buffer_unless_that_is_taken) {
    assert_true(runs_right(runner, 2));
    const void *first = planish_result(runner, 0)->data;
    assert_true(runs_right(runner, 2));
    float *taken = planish_take_result(runner, 0);
    assert_ptr_equal(taken, first);
    assert_null(planish_take_result(runner, 0));
    expect_done(run_images(runner, pixels + PIXELS, 2, &error));
    assert_true(is_right(taken, 2));
    planish_free(taken);
}

TEST(a_runner_keeps_its_model_alive) {
    planish_model *clone;
    expect_done(planish_clone(model, &clone, &error));
    planish_model_free(model);
    planish_reset(clone);
    planish_model_free(clone);
    model = NULL;
    assert_true(runs_right(runner, 1));
}

TEST(a_cancel_stops_one_run) {
    planish_cancel(runner);
    expect_refusal(run_images(runner, pixels, 1, &error), PLANISH_ERROR_CANCELLED, "cancelled");
    assert_null(planish_result(runner, 0));
    assert_true(runs_right(runner, 1));
}

static planish_model *load_text(const char *text) {
    const Bytes bytes = text_to_onnx(text);
    planish_model *loaded;
    expect_done(planish_load_bytes(bytes.data, bytes.size, NULL, &loaded, &error));
    return loaded;
}

static void *cancel_soon(void *target) {
    usleep(20000);
    planish_cancel(target);
    return NULL;
}

TEST(another_thread_cancels_an_endless_loop) {
    model = load_text("(n: i64[]) return Loop(n, _, 0) { (i, on, sum) return on, Add(sum, 1) }");
    expect_done(planish_runner_create(model, &runner, &error));
    int64_t trips = INT64_MAX;
    const planish_tensor input = {PLANISH_INT64, .data = &trips};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel_soon, runner), 0);
    expect_refusal(planish_run(runner, &input, 1, &error), PLANISH_ERROR_CANCELLED, "cancelled");
    pthread_join(thread, NULL);

    trips = 5;
    expect_done(planish_run(runner, &input, 1, &error));
    assert_true(planish_element_real(planish_result(runner, 0), 0) == 5);
}

static bool stop_when_asked(void *calls) { return ++*(int *)calls; }

TEST(a_poll_stops_loads_and_runs_until_it_is_set_again) {
    int calls = 0;
    planish_model *loaded;
    planish_set_poll(stop_when_asked, &calls);
    run_images(runner, pixels, 1, NULL); /* starts the clock */
    usleep(120000);
    expect_refusal(planish_load(DIGITS, NULL, &loaded, &error), PLANISH_ERROR_CANCELLED, "cancelled");
    expect_refusal(run_images(runner, pixels, 1, &error), PLANISH_ERROR_CANCELLED, "cancelled");
    planish_set_poll(NULL, NULL);
    assert_int_equal(calls, 1);
    assert_true(runs_right(runner, 1));
}

TEST(an_explanation_needs_a_loaded_model_and_outlives_its_handle) {
    planish_report *report;
    planish_model *inspected;
    expect_done(planish_inspect(DIGITS, NULL, &inspected, &error));
    expect_refusal(planish_explain(inspected, &report, &error), PLANISH_ERROR_ARGUMENT, "only inspected");
    assert_null(report);
    planish_model_free(inspected);

    planish_model *clone;
    expect_done(planish_clone(model, &clone, &error));
    expect_done(planish_explain(clone, &report, &error));
    planish_model_free(clone);
    assert_int_equal(report->nodes.before, planish_model_summary(model)->node_count);
    assert_string_equal(report->regions[report->region_count - 1].outputs[0], "probabilities");
    for (int pass = 0; pass < 2; pass++) {
        planish_set_profiling(runner, true);
        assert_true(runs_right(runner, 1));
        const planish_step *step = planish_profile_step(runner, 1);
        assert_string_equal(report->regions[step->region].name, step->name);
    }
    planish_report_free(report);
}

TEST(a_profile_sums_runs_until_it_is_dropped) {
    planish_set_profiling(runner, true);
    assert_true(runs_right(runner, 1) && runs_right(runner, 3));
    int last = 0;
    while (planish_profile_step(runner, last + 1))
        last++;
    const planish_step *step = planish_profile_step(runner, last);
    assert_string_equal(step->name, "/10/Softmax");
    assert_string_equal(step->nodes[0], step->name);
    assert_int_equal(step->calls, 2);
    assert_int_equal(planish_element_count(&step->output), 3 * CLASSES);
    planish_set_profiling(runner, false);
    assert_true(runs_right(runner, 1));
    assert_null(planish_profile_step(runner, 0));
}

static void *run_repeatedly(void *outcome) {
    planish_runner *own;
    bool is_good = planish_runner_create(model, &own, NULL) == PLANISH_OK;
    for (int i = 0; is_good && i < 30; i++)
        is_good = runs_right(own, i % (MOST_IMAGES + 1));
    planish_runner_free(own);
    *(bool *)outcome = is_good;
    return NULL;
}

TEST(threads_share_a_model) {
    pthread_t threads[THREADS];
    bool outcomes[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_repeatedly, &outcomes[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        assert_true(outcomes[i]);
}

TEST(reads_elements_of_any_real_type) {
    const uint16_t halves[] = {0x3c00, 0xc100};
    assert_true(planish_element_real(&(planish_tensor){PLANISH_FLOAT16, 1, (int64_t[]){2}, halves}, 1) == -2.5);
    assert_true(isnan(planish_element_real(&(planish_tensor){PLANISH_COMPLEX64, .data = pixels}, 0)));
}

static void the_precision_can_be_checked_but_not_converted(void **state) {
    (void)state;
    planish_options *options;
    planish_report *report;
    expect_done(planish_options_create(&options, &error));
    expect_done(planish_options_set(options, "precision", "fast", &error));
    expect_done(planish_check(DIGITS, NULL, options, &report, &error));
    assert_int_equal(report->verification.verdict, PLANISH_VERIFIED);
    assert_true(report->verification.tolerance == 1e-3);
    planish_report_free(report);
    expect_refusal(planish_convert(DIGITS, NULL, options, NULL, &error), PLANISH_ERROR_ARGUMENT, "no file can hold");
    planish_options_free(options);
}

#define WITH_MODEL(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_MODEL(describes_the_model),
        WITH_MODEL(lists_end_with_null),
        WITH_MODEL(a_failure_leaves_no_handle),
        WITH_MODEL(refuses_wrong_inputs_and_goes_on),
        WITH_MODEL(takes_a_misaligned_input),
        WITH_MODEL(writes_into_the_callers_buffer),
        WITH_MODEL(reuses_its_buffer_unless_that_is_taken),
        WITH_MODEL(a_runner_keeps_its_model_alive),
        WITH_MODEL(a_cancel_stops_one_run),
        cmocka_unit_test_teardown(another_thread_cancels_an_endless_loop, finish),
        WITH_MODEL(a_poll_stops_loads_and_runs_until_it_is_set_again),
        WITH_MODEL(an_explanation_needs_a_loaded_model_and_outlives_its_handle),
        WITH_MODEL(a_profile_sums_runs_until_it_is_dropped),
        WITH_MODEL(threads_share_a_model),
        cmocka_unit_test(reads_elements_of_any_real_type),
        cmocka_unit_test(the_precision_can_be_checked_but_not_converted),
    };
    return cmocka_run_group_tests(tests, compute_expected, NULL);
}
