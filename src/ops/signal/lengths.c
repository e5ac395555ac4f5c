#include "ops/signal/lengths.h"

#include "ops/shape/operands.h"

Status known_length(const InferCtx *c, int input, const char *name, Dim fallback, int64_t least, Dim *length) {
    Ints given;
    TRY(check_single(c, input, name));
    TRY(known_vector(c, input, name, &given));
    *length = c->in[input] ? ints_at(given, 0, DIM_UNKNOWN) : fallback;
    if (!dim_is_const(*length) || *length >= least) return OK;
    return fail(c->diag, "%s is %" PRId64 ", but must be at least %" PRId64, name, *length, least);
}
