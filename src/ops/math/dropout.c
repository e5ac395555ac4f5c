#include "ops/ops.h"
#include "ops/shape/operands.h"

/* MT19937. With a seed, Dropout draws from it just as ONNX's reference does, and so drops the same elements. */
enum { TWISTER_WORDS = 624, TWISTER_OFFSET = 397 };

typedef struct {
    uint32_t words[TWISTER_WORDS];
    int next;
} Twister;

static Twister *twister_create(Arena *arena, uint32_t seed) {
    Twister *twister = NEW(arena, Twister);
    for (uint32_t i = 0; i < TWISTER_WORDS; i++) {
        twister->words[i] = seed;
        seed = 1812433253u * (seed ^ (seed >> 30)) + i + 1;
    }
    return twister;
}

static uint32_t twister_bits(Twister *twister) {
    uint32_t *words = twister->words;
    const int at = twister->next;
    twister->next = (at + 1) % TWISTER_WORDS;
    const uint32_t joined = (words[at] & 0x80000000u) | (words[twister->next] & 0x7fffffffu);
    uint32_t x = words[at] = words[(at + TWISTER_OFFSET) % TWISTER_WORDS] ^ (joined >> 1) ^ (joined & 1) * 0x9908b0dfu;
    x ^= x >> 11;
    x ^= (x << 7) & 0x9d2c5680u;
    x ^= (x << 15) & 0xefc60000u;
    return x ^ (x >> 18);
}

static double twister_unit(Twister *twister) {
    const double high = twister_bits(twister) >> 5, low = twister_bits(twister) >> 6;
    return high * 0x1p-27 + low * 0x1p-53;
}

static Status dropout_infer(InferCtx *c) {
    TRY(check_single(c, 1, "ratio"));
    TRY(check_single(c, 2, "training_mode"));
    return infer_same_shape(c);
}

static Status dropout_eval(EvalCtx *c) {
    const Tensor *x = c->in[0];
    uint8_t *mask = c->out_count > 1 ? c->out[1].data : NULL;
    if (!c->in[2] || !tensor_int(c->in[2], 0)) {
        memcpy(c->out[0].data, x->data, tensor_bytes(x));
        if (mask) memset(mask, true, (size_t)x->count);
        return OK;
    }

    const double ratio = c->in[1] ? tensor_real(c->in[1], 0) : 0.5;
    if (!(ratio >= 0 && ratio < 1)) return fail(c->diag, "the ratio is %g, but must be in [0, 1)", ratio);
    const Attr *seed = attr_find(c->attrs, "seed");
    Twister *seeded = seed ? twister_create(c->scratch, (uint32_t)seed->integer) : NULL;
    double *reals = tensor_reals(c->scratch, x);
    for (int64_t i = 0; i < x->count; i++) {
        const bool keeps = (seeded ? twister_unit(seeded) : random_unit(c->random)) >= ratio;
        reals[i] *= keeps / (1 - ratio);
        if (mask) mask[i] = keeps;
    }
    tensor_set_reals(&c->out[0], reals);
    return OK;
}

const OpDef op_Dropout = {.name = "Dropout",
                          .signature = "T U? bool? -> T bool?",
                          .types = {FLOAT_TYPES | NARROW_FLOAT_TYPES, FLOAT_TYPES | NARROW_FLOAT_TYPES},
                          .attrs = "seed:i",
                          .flags = OP_RANDOM | OP_ANY_RANK,
                          .infer = dropout_infer,
                          .eval = dropout_eval};
