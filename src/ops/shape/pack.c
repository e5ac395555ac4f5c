/* Pack and Unpack. Along an axis, each group of codes is a number with the codes as its digits, and those numbers
 * follow each other in a stream of bits. Digits, bits and words all start with the least significant. */
#include "ops/ops.h"
#include "ops/shape/operands.h"

enum { WORD_TYPES = BIT(DT_U8) | BIT(DT_U32) };

typedef struct {
    int axis, group_bits, word_bits;
    int64_t radix, group_size;
} Packing;

static Status read_packing(Diag *diag, Attrs attrs, int rank, DType word, Packing *p) {
    const bool has_bits = attr_find(attrs, "bits"), has_radix = attr_find(attrs, "radix");
    if (has_bits == has_radix || has_radix != (attr_find(attrs, "group_size") != NULL))
        return fail(diag, "it needs either bits, or both radix and group_size");
    const int64_t bits = attr_int(attrs, "bits", 1);
    if (bits < 1 || bits > 8) return fail(diag, "bits is %" PRId64 ", but must be between 1 and 8", bits);
    *p = (Packing){.word_bits = dtype_info[word].bits,
                   .radix = attr_int(attrs, "radix", INT64_C(1) << bits),
                   .group_size = attr_int(attrs, "group_size", 1)};
    if (p->radix < 2 || p->radix > 256)
        return fail(diag, "radix is %" PRId64 ", but must be between 2 and 256", p->radix);

    int64_t combinations = 1;
    bool fits = p->group_size >= 1;
    for (int64_t i = 0; fits && i < p->group_size; i++)
        fits = !__builtin_mul_overflow(combinations, p->radix, &combinations);
    if (!fits) return fail(diag, "group_size %" PRId64 " is out of range for radix %" PRId64, p->group_size, p->radix);
    p->group_bits = 64 - __builtin_clzll((uint64_t)combinations - 1);
    return checked_axis(diag, attr_int(attrs, "axis", -1), rank, &p->axis);
}

static Dim word_count(DimPool *pool, const Packing *p, Dim codes) {
    return dim_ceil_div(pool, dim_mul(pool, dim_ceil_div(pool, codes, p->group_size), p->group_bits), p->word_bits);
}

/* A queue of bits, which never holds more than a group and a word. */
typedef struct {
    unsigned __int128 bits;
    int count;
} BitQueue;

static void push_bits(BitQueue *queue, uint64_t bits, int count) {
    queue->bits |= (unsigned __int128)bits << queue->count;
    queue->count += count;
}

static uint64_t pop_bits(BitQueue *queue, int count) {
    const uint64_t bits = (uint64_t)queue->bits & ((UINT64_C(1) << count) - 1);
    queue->bits >>= count;
    queue->count -= count;
    return bits;
}

/* One row: its codes and its words both lie `stride` elements apart. */
typedef struct {
    uint8_t *codes;
    void *words;
    int64_t code_count, stride;
} Row;

static Status pack_row(Diag *diag, const Packing *p, Row row) {
    BitQueue queue = {0};
    for (int64_t first = 0, at = 0; first < row.code_count; first += p->group_size) {
        const int64_t end = min_i64(first + p->group_size, row.code_count);
        int64_t group = 0;
        for (int64_t i = end - 1; i >= first; i--) {
            const uint8_t code = row.codes[i * row.stride];
            if (code >= p->radix) return fail(diag, "code %d is out of range for radix %" PRId64, code, p->radix);
            group = group * p->radix + code;
        }
        push_bits(&queue, (uint64_t)group, p->group_bits);
        for (; queue.count >= (end < row.code_count ? p->word_bits : 1); at += row.stride) {
            if (p->word_bits == 8)
                ((uint8_t *)row.words)[at] = (uint8_t)pop_bits(&queue, 8);
            else
                ((uint32_t *)row.words)[at] = (uint32_t)pop_bits(&queue, 32);
        }
    }
    return OK;
}

/* For the widths that quantized weights have. Inlined with each, the loop becomes vector code. */
static ALWAYS_INLINE void split_bytes(int bits, const uint8_t *bytes, int64_t count, uint8_t *restrict codes) {
    const int per_byte = 8 / bits;
    for (int64_t byte = 0; byte < count / per_byte; byte++)
        for (int i = 0; i < per_byte; i++)
            codes[byte * per_byte + i] = bytes[byte] >> (i * bits) & (BIT(bits) - 1);
}

static void unpack_row(const Packing *p, Row row) {
    const bool fills_bytes = p->word_bits == 8 && p->group_size == 1 && row.stride == 1 && row.code_count % 4 == 0;
    if (fills_bytes && p->radix == 16) {
        split_bytes(4, row.words, row.code_count, row.codes);
        return;
    }
    if (fills_bytes && p->radix == 4) {
        split_bytes(2, row.words, row.code_count, row.codes);
        return;
    }
    BitQueue queue = {0};
    for (int64_t first = 0, at = 0; first < row.code_count; first += p->group_size) {
        for (; queue.count < p->group_bits; at += row.stride)
            push_bits(&queue, p->word_bits == 8 ? ((uint8_t *)row.words)[at] : ((uint32_t *)row.words)[at],
                      p->word_bits);
        uint64_t group = pop_bits(&queue, p->group_bits);
        for (int64_t i = first; i < min_i64(first + p->group_size, row.code_count); i++, group /= (uint64_t)p->radix)
            row.codes[i * row.stride] = (uint8_t)(group % (uint64_t)p->radix);
    }
}

static Status packing_eval(EvalCtx *c) {
    const bool packs = c->op == &op_Pack;
    const Tensor *codes = packs ? c->in[0] : &c->out[0], *words = packs ? &c->out[0] : c->in[0];
    Packing p;
    TRY(read_packing(c->diag, c->attrs, codes->shape.rank, words->dtype, &p));
    const AxisView view = axis_view(&codes->shape, p.axis);
    for (int64_t outer = 0; outer < view.outer; outer++)
        for (int64_t inner = 0; inner < view.inner; inner++) {
            const Row row = {(uint8_t *)codes->data + outer * view.length * view.inner + inner,
                             tensor_at(words, outer * words->shape.dims[p.axis] * view.inner + inner), view.length,
                             view.inner};
            if (packs)
                TRY(pack_row(c->diag, &p, row));
            else
                unpack_row(&p, row);
        }
    return OK;
}

static Status pack_infer(InferCtx *c) {
    DType word;
    TRY(attr_dtype(c->diag, c->attrs, "output_type", DT_U8, WORD_TYPES, &word));
    c->out[0] = tensor_type(word, c->in[0]->shape);
    if (!is_ranked(c->in[0])) return OK;
    Packing p;
    TRY(read_packing(c->diag, c->attrs, c->in[0]->shape.rank, word, &p));
    c->out[0].shape.dims[p.axis] = word_count(c->dims, &p, c->in[0]->shape.dims[p.axis]);
    return OK;
}

const OpDef op_Pack = {.name = "Pack",
                       .signature = "u8 -> _",
                       .attrs = "axis:i bits:i group_size:i output_type:i radix:i",
                       .flags = OP_ANY_RANK,
                       .infer = pack_infer,
                       .eval = packing_eval};

static Status unpack_infer(InferCtx *c) {
    Packing p;
    TRY(read_packing(c->diag, c->attrs, c->in[0]->shape.rank, c->in[0]->dtype, &p));
    TRY(check_single(c, 1, "count"));
    Ints given;
    TRY(known_vector(c, 1, "count", &given));
    const Dim count = ints_at(given, 0, DIM_UNKNOWN);
    Shape *shape = &c->out[0].shape;
    *shape = c->in[0]->shape;
    shape->dims[p.axis] = word_count(c->dims, &p, count);
    if (dim_is_const(count) && (count < 0 || !dim_is_const(shape->dims[p.axis])))
        return fail(c->diag, "count %" PRId64 " is out of range", count);
    TRY(check_shape(c, 0, "the input", shape));
    shape->dims[p.axis] = count;
    return OK;
}

const OpDef op_Unpack = {.name = "Unpack",
                         .signature = "T i64 -> u8",
                         .types = {WORD_TYPES},
                         .attrs = "axis:i bits:i group_size:i radix:i",
                         .shape_inputs = BIT(1),
                         .infer = unpack_infer,
                         .eval = packing_eval};
