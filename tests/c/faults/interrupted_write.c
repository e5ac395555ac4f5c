/* A model with external data replaces another, while each call that writes fails in turn, or is the process's last. */
#include "formats/wire/protobuf_encoder.h"

/* The writer again, for a protobuf that holds 4 KB in place of 2 GB. */
#define PROTO_MAX_SIZE 4096
#include "formats/onnx/write.c" /* NOLINT(bugprone-suspicious-include) */

#include "planish.h"
#include "support/support.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ELEMENTS = 4096, UNHINDERED = 100, KILLED };

static int calls_left = -1;
static bool kills;

static bool is_refused(void) {
    if (calls_left < 0 || calls_left--) return false;
    if (kills) _exit(KILLED);
    errno = ENOSPC;
    return true;
}

ssize_t real_write(int descriptor, const void *data, size_t size) __asm__("__real_write");
ssize_t hindered_write(int descriptor, const void *data, size_t size) __asm__("__wrap_write");
int real_rename(const char *from, const char *to) __asm__("__real_rename");
int hindered_rename(const char *from, const char *to) __asm__("__wrap_rename");

ssize_t hindered_write(int descriptor, const void *data, size_t size) {
    return is_refused() ? -1 : real_write(descriptor, data, (size_t)min_i64((int64_t)size, 10000));
}

int hindered_rename(const char *from, const char *to) { return is_refused() ? -1 : real_rename(from, to); }

static char folder[] = P_tmpdir "/planish-XXXXXX";
static const char *path;
static planish_error error;

/* The model gives `number` first. */
static planish_status write_model(int number) {
    Module *module = parse_text(format_text(
        "(x: i32[]) return Add(x, Concat<axis=0>(i32[1]{%d}, random(i32[%d], 0, 1000)))", number, ELEMENTS));
    const Target *target;
    expect_ok(onnx_target(&test_diag, module, 21, &target));
    expect_ok(onnx_lower(&test_diag, module, target));
    Storage storage = {test_arena(), module};
    const Encoder e = encode(&storage);
    const Bytes file = join_pieces(test_arena(), &e);
    return planish_convert_bytes(file.data, file.size, path, NULL, NULL, &error);
}

static int number_in_place(void) {
    planish_model *model;
    planish_runner *runner;
    if (planish_load(path, NULL, &model, &error) || planish_runner_create(model, &runner, &error) ||
        planish_run(runner, &(planish_tensor){PLANISH_INT32, .data = &(int32_t){0}}, 1, &error))
        fail_msg("%s", error.message);
    const int number = *(const int32_t *)planish_result(runner, 0)->data;
    planish_runner_free(runner);
    planish_model_free(model);
    return number;
}

static Paths files_in_folder(void) {
    Paths paths = {0};
    glob_t found;
    if (glob(format_text("%s/{*,.p*}", folder), GLOB_BRACE, NULL, &found)) return paths;
    for (size_t i = 0; i < found.gl_pathc; i++)
        VEC_PUSH(test_arena(), paths, arena_strdup(test_arena(), found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

static void empty_folder(void) {
    for (Paths paths = files_in_folder(); paths.count;)
        unlink(paths.items[--paths.count]);
}

static int write_in_child(int number, int calls) {
    const pid_t child = fork();
    if (!child) {
        calls_left = calls;
        const planish_status status = write_model(number);
        _exit(!status ? UNHINDERED : strstr(error.message, "No space left") ? (int)status : 0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

/* With the same number, the new data takes the very name of the old. */
static void replace(int number) {
    empty_folder();
    assert_int_equal(write_model(1), PLANISH_OK);
    assert_int_equal(files_in_folder().count, 2);
    int calls = 0;
    for (int outcome; (outcome = write_in_child(number, calls)) != UNHINDERED; calls++) {
        assert_int_equal(outcome, kills ? KILLED : PLANISH_ERROR_FILE);
        assert_int_equal(number_in_place(), 1);
        if (!kills) assert_int_equal(files_in_folder().count, 2);
    }
    assert_true(calls >= 4);
    assert_int_equal(number_in_place(), number);
}

static void a_full_disk_leaves_the_old_model_and_nothing_else(void **state) {
    (void)state;
    kills = false;
    replace(1);
    replace(2);
}

static void a_kill_leaves_the_old_model(void **state) {
    (void)state;
    kills = true;
    replace(1);
    replace(2);
}

int main(void) {
    if (!mkdtemp(folder)) return EXIT_FAILURE;
    path = format_text("%s/model.onnx", folder);
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_full_disk_leaves_the_old_model_and_nothing_else),
                                       cmocka_unit_test(a_kill_leaves_the_old_model)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    empty_folder();
    return rmdir(folder) || failures;
}
