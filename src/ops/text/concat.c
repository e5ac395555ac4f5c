#include "ops/math/broadcast.h"
#include "ops/ops.h"

static Status string_concat_infer(InferCtx *c) {
    return shape_broadcast(c->diag, c->dims, &c->in[0]->shape, &c->in[1]->shape, &c->out[0].shape);
}

static String joined(Arena *arena, String a, String b) {
    char *data = NEW_ARRAY(arena, char, (int64_t)(a.length + b.length + 1));
    copy_bytes(data, a.data, a.length);
    copy_bytes(data + a.length, b.data, b.length);
    return (String){data, a.length + b.length};
}

static Status string_concat_eval(EvalCtx *c) {
    const String *a = c->in[0]->data, *b = c->in[1]->data;
    String *y = c->out[0].data;
    Walk walk;
    walk_inputs(c, &walk);
    Cursor at = {0};
    for (int64_t row = 0; row < walk.rows; row++, walk_next(&walk, &at))
        for (int64_t i = 0; i < walk.length; i++)
            *y++ = joined(c->heap, a[at.offset[0] + i * walk.step[0]], b[at.offset[1] + i * walk.step[1]]);
    return OK;
}

const OpDef op_StringConcat = {.name = "StringConcat",
                               .signature = "T T -> T",
                               .types = {BIT(DT_STRING)},
                               .infer = string_concat_infer,
                               .eval = string_concat_eval};
