/* The loop that elementwise operators share. It starts from input 0, combines each later input into that, and applies
 * a last function. An operator supplies only those functions, as loops over a block of widened elements. */
#pragma once

#include "ops/math/broadcast.h"
#include "ops/ops.h"

/* What a formula sees besides its operands. */
typedef struct {
    double alpha, beta; /* the operator's coefficients, in order, whatever ONNX calls them */
    int mode;
    int operands;
    DimPool *dims;
} Settings;

/* Replaces each x with a function of x, or of x and y. */
typedef void Loop(int64_t count, Number *xs, const Number *ys, const Settings *k);

typedef struct {
    Loop *in[DOMAIN_COUNT]; /* without one for its domain, a u64 takes the loop for integers, and they that for reals */
    Loop *on_dims;
} Loops;

typedef struct {
    Loops combine, finish;
    const Loops *combine_third; /* if input 2 is treated otherwise than input 1 */
    Status (*check_integers)(const EvalCtx *c, int64_t count, const Number *xs,
                             const Number *ys); /* before combining */
    struct {
        const char *name;
        float fallback;
    } coefficients[2];
    Status (*read_mode)(Diag *diag, Attrs attrs, int *mode);
} Elementwise;

Status elementwise_infer(InferCtx *c);
Status elementwise_eval(EvalCtx *c);
Status elementwise_eval_dims(EvalCtx *c);

/* Defines a Loop from a formula in x, y and k. For a unary function, y is x again. */
#define LOOP(name, Element, member, formula)                                                                           \
    VECTORIZED static void name(int64_t count, Number *xs, const Number *ys, const Settings *k) {                      \
        Element *left = &xs->member; /* compilers make no vector code of a union's members */                          \
        const Element *right = &ys->member;                                                                            \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            const Element x = left[i], y = right[i];                                                                   \
            (void)y, (void)k;                                                                                          \
            left[i] = (formula);                                                                                       \
        }                                                                                                              \
    }
#define REAL_LOOP(name, formula) LOOP(name##_reals, double, real, formula)
#define INTEGER_LOOP(name, formula) LOOP(name##_integers, int64_t, integer, formula)
#define BITS_LOOP(name, formula) LOOP(name##_bits, uint64_t, bits, formula)
#define DIM_LOOP(name, formula) LOOP(name##_dims, Dim, integer, formula)

/* Defines op_Name. The rest are more fields of its OpDef, `.params` among them. */
#define ELEMENTWISE_OP(Name, its_signature, its_types, more_flags, ...)                                                \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .signature = its_signature,                                                               \
                             .types = {its_types},                                                                     \
                             .flags = OP_ELEMENTWISE | (more_flags),                                                   \
                             .infer = elementwise_infer,                                                               \
                             .eval = elementwise_eval,                                                                 \
                             __VA_ARGS__}
#define COMPUTES(...) .params = (&(const Elementwise){__VA_ARGS__})
#define TRACKS_DIMS .dim_inputs = ALL_INPUTS, .eval_dims = elementwise_eval_dims
