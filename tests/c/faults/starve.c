/* starve MODEL SHAPE [DESTINATION [VERIFY]] runs a model of one float input, or converts it, again and again, with each
 * of the allocations refused in turn; every other time, all later ones are too. Each attempt must report the lack of
 * memory or else give the right result, and leave nothing behind. It prints the number of attempts. */
#include "base/map.h"
#include "ledger.h"
#include "planish.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_ELEMENTS = 1 << 12 };

static const char *source, *shape, *destination, *verifies;
static planish_error error;

static planish_status run(const planish_options *options, uint64_t *digest) {
    static float elements[MOST_ELEMENTS];
    for (int i = 0; i < MOST_ELEMENTS; i++)
        elements[i] = (float)(i % 7) - 3;
    planish_model *model;
    planish_runner *runner = NULL;
    planish_status status = planish_load(source, options, &model, &error);
    if (!status) status = planish_runner_create(model, &runner, &error);
    if (!status) {
        const planish_port *port = planish_model_input(model, 0);
        status = planish_run(runner, &(planish_tensor){PLANISH_FLOAT32, port->rank, port->shape, elements}, 1, &error);
    }
    if (!status) {
        const planish_tensor *y = planish_result(runner, 0);
        *digest = hash_bytes(y->data, (size_t)planish_element_count(y) * planish_dtype_size(y->dtype));
    }
    planish_runner_free(runner);
    planish_model_free(model);
    return status;
}

/* 0 if there is none. */
static uint64_t take_destination(void) {
    static char contents[1 << 16];
    FILE *file = fopen(destination, "rb");
    if (!file) return 0;
    const size_t size = fread(contents, 1, sizeof contents, file);
    fclose(file);
    remove(destination);
    return hash_bytes(contents, size);
}

static planish_status attempt(uint64_t *digest) {
    planish_options *options;
    planish_status status = planish_options_create(&options, &error);
    if (!status) status = planish_options_set(options, "threads", "1", &error);
    if (!status) status = planish_options_set(options, "shape", shape, &error);
    if (!status) status = planish_options_set(options, "verify", verifies, &error);
    if (!status && !destination) status = run(options, digest);
    if (!status && destination) status = planish_convert(source, destination, options, NULL, &error);
    planish_options_free(options);
    if (destination) *digest = take_destination();
    return status;
}

static const char *find_fault(planish_status status, uint64_t digest, uint64_t expected) {
    if (status == PLANISH_OK) return digest == expected ? NULL : "the result is wrong";
    if (status != PLANISH_ERROR_MEMORY || !strstr(error.message, "out of memory")) return error.message;
    return digest ? "it failed, but wrote its destination" : NULL;
}

int main(int argc, char **argv) {
    if (argc < 3) return EXIT_FAILURE;
    source = argv[1], shape = argv[2], destination = argv[3], verifies = argc > 4 ? argv[4] : "false";
    uint64_t expected = 0;
    if (attempt(&expected)) return fprintf(stderr, "%s\n", error.message), EXIT_FAILURE;
    const int64_t bytes = ledger_bytes_held();
    const int files = ledger_open_files();
    int64_t count = 0;
    for (bool has_refused = true; has_refused; count++) {
        uint64_t digest = 0;
        ledger_refuse_after(count, count % 2);
        const planish_status status = attempt(&digest);
        has_refused = ledger_relent();
        const char *fault = find_fault(status, digest, expected);
        if (ledger_bytes_held() != bytes) fault = "memory leaked";
        if (ledger_open_files() != files) fault = "a file stays open";
        if (fault) return fprintf(stderr, "with allocation %" PRId64 " refused: %s\n", count, fault), EXIT_FAILURE;
    }
    printf("%" PRId64 "\n", count);
    return EXIT_SUCCESS;
}
