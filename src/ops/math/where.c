#include "ops/math/elementwise.h"

#define CHOOSE_EACH(Element)                                                                                           \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        const Element x = ((const Element *)in[1])[i], y = ((const Element *)in[2])[i];                                \
        ((Element *)to)[i] = conditions[i] ? x : y;                                                                    \
    }                                                                                                                  \
    break

VECTORIZED static void choose(size_t size, int64_t count, const void *const in[3], void *restrict to) {
    const uint8_t *conditions = in[0];
    switch (size) {
    case 1: CHOOSE_EACH(uint8_t);
    case 2: CHOOSE_EACH(uint16_t);
    case 4: CHOOSE_EACH(uint32_t);
    case 8: CHOOSE_EACH(uint64_t);
    default:
        for (size_t at = 0; at < (size_t)count * size; at += size)
            memcpy((char *)to + at, (const char *)in[*conditions++ ? 1 : 2] + at, size);
    }
}

/* An operand that stays the same along a row is spread over a block, so that one loop serves every broadcast. */
static Status where_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    Walk walk;
    Cursor at = {0};
    walk_inputs(c, &walk);
    const int64_t block = min_i64(walk.length, NUMBER_BLOCK);
    void *spread[3];
    const void *spread_from[3] = {NULL}, *in[3];
    for (int i = 0; i < COUNT_OF(in); i++)
        spread[i] = arena_data(c->scratch, (size_t)block * tensor_element_size(c->in[i]));
    for (int64_t row = 0; row < walk.rows; row++, walk_next(&walk, &at))
        for (int64_t done = 0; done < walk.length; done += block) {
            for (int i = 0; i < COUNT_OF(in); i++) {
                const void *from = tensor_at(c->in[i], at.offset[i] + done * walk.step[i]);
                if (!walk.step[i] && from != spread_from[i])
                    fill_elements(spread[i], from, block, tensor_element_size(c->in[i]));
                spread_from[i] = from;
                in[i] = walk.step[i] ? from : spread[i];
            }
            choose(tensor_element_size(y), min_i64(walk.length - done, block), in,
                   tensor_at(y, row * walk.length + done));
        }
    return OK;
}

static Status where_eval_dims(EvalCtx *c) {
    Dim *to = c->out[0].data;
    Walk walk;
    Cursor at = {0};
    walk_inputs(c, &walk);
    for (int64_t row = 0; row < walk.rows; row++, walk_next(&walk, &at))
        for (int64_t i = 0; i < walk.length; i++) {
            Dim in[3];
            for (int j = 0; j < COUNT_OF(in); j++)
                in[j] = tensor_int(c->in[j], at.offset[j] + i * walk.step[j]);
            *to++ = dim_is_const(in[0]) || dim_equal(in[1], in[2]) ? in[in[0] ? 1 : 2] : DIM_UNKNOWN;
        }
    return OK;
}

const OpDef op_Where = {.name = "Where",
                        .signature = "bool T T -> T",
                        .flags = OP_ELEMENTWISE,
                        .dim_inputs = ALL_INPUTS,
                        .infer = elementwise_infer,
                        .eval = where_eval,
                        .eval_dims = where_eval_dims};
