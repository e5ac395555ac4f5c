#include "ops/math/broadcast.h"

void stream_init(Stream *stream, const Tensor *tensor, const Shape *whole) {
    /* A single element serves any shape, even one of lower rank. */
    const Strides strides = tensor->count == 1 ? (Strides){0} : broadcast_strides(&tensor->shape, whole->rank);
    stream->tensor = tensor;
    stream->cursor = (Cursor){0};
    stream->column = 0;
    walk_init(&stream->walk, whole, 1, &strides);
}

void stream_read(Stream *stream, Domain domain, int64_t count, Number *numbers) {
    const Walk *walk = &stream->walk;
    for (int64_t done = 0; done < count;) {
        const int64_t piece = min_i64(count - done, walk->length - stream->column);
        const char *from = tensor_at(stream->tensor, stream->cursor.offset[0] + stream->column * walk->step[0]);
        load_numbers(domain, stream->tensor->dtype, from, walk->step[0], piece, numbers + done);
        done += piece;
        stream->column += piece;
        if (stream->column < walk->length) return;
        stream->column = 0;
        walk_next(walk, &stream->cursor);
    }
}

void walk_inputs(const EvalCtx *c, Walk *walk) {
    Strides strides[MAX_WALKED];
    for (int i = 0; i < c->in_count; i++)
        strides[i] = broadcast_strides(&c->in[i]->shape, c->out[0].shape.rank);
    walk_init(walk, &c->out[0].shape, c->in_count, strides);
}

Status check_broadcasts_to(Diag *diag, const char *name, const Shape *part, const Shape *whole) {
    if (part->rank == UNRANKED || whole->rank == UNRANKED) return OK;
    bool fits = part->rank <= whole->rank;
    for (int i = 0; i < part->rank && fits; i++)
        fits = part->dims[i] == 1 || !dim_conflict(part->dims[i], whole->dims[i + whole->rank - part->rank]);
    if (fits) return OK;
    return fail(diag, "%s has shape %s, which does not broadcast to %s", name, shape_text(part).text,
                shape_text(whole).text);
}
