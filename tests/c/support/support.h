/* What the C tests share: models from text, seeded inputs, runs and comparisons. Anything that goes wrong fails the
 * current cmocka test with a message. */
#pragma once

#include "convert/prepare.h"
#include "ir/text.h"
#include "ops/ops.h"

#include <setjmp.h>
#include <stdarg.h>

/* cmocka's fail() and ours share a name. Tests use fail_msg(). */
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#undef fail
#undef fail_msg
#pragma pop_macro("fail")
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), __builtin_trap())

/* Holds all that these functions give, until the process ends or test_arena_reset() is called. */
Arena *test_arena(void);
void test_arena_reset(void);
/* Formats a model's text, or anything else. */
#define format_text(...) arena_printf(test_arena(), __VA_ARGS__)

/* For passing to what expect_ok() checks. */
extern Diag test_diag;
void expect_ok(Status status);

/* From 0 to limit - 1. */
static inline int below(uint64_t *seed, int limit) { return (int)(random_bits(seed) % (uint64_t)limit); }

/* Parses and verifies. */
Module *parse_text(const char *text);
/* The bytes of an ONNX file that holds the model. */
Bytes text_to_onnx(const char *text);
const char *print_module(const Module *module, TextStyle style);

typedef struct {
    /* The sizes of named dimensions, as in "N=2 T=17". Any other symbolic dimension is 3. */
    const char *sizes;
    /* Floats are uniform in [-1,1) and integers in [0,3). For other values, give the input a default in the text. */
    uint64_t seed;
    const char *backend; /* NULL means "cpu" */
    int threads;         /* 0 means 1 */
    const char *skip;    /* the name of a rule; may be NULL */
    double tolerance;    /* of tensor_error() */
    bool is_fast, is_bf16;
} RunOptions;

typedef struct {
    const Tensor *outputs;
    int output_count;
    const char *kernels; /* each step's "backend/kernel" in order, with a space between them */
    Profile profile;
} RunResult;

/* Prepares the module, which uses it up, and runs it. */
RunResult run_module(Module *module, RunOptions options);

/* The L2 norm of the difference over that of `expected`. NaNs and infinities count for nothing where they are the same
 * in both. It is infinite where they are not, and if types, shapes or elements that are not floats differ. */
double tensor_error(const Tensor *actual, const Tensor *expected);
/* `text` is shown on failure. */
void expect_same_outputs(const RunResult *actual, const RunResult *expected, double tolerance, const char *text);

/* Runs the text as the options say and on the reference back end, compares the outputs, and gives the first run:
 *     RunResult run = CHECK_AGAINST_REFERENCE("(x: f32[N,8]) return Relu(x)", .threads = 2, .tolerance = 1e-6); */
RunResult check_against_reference(const char *text, RunOptions options);
#define CHECK_AGAINST_REFERENCE(text, ...) check_against_reference(text, (RunOptions){__VA_ARGS__})
