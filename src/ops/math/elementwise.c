#include "ops/math/elementwise.h"

static Status read_settings(Diag *diag, const Elementwise *op, Attrs attrs, Settings *settings) {
    double *const values[] = {&settings->alpha, &settings->beta};
    for (int i = 0; i < COUNT_OF(values) && op->coefficients[i].name; i++)
        *values[i] = attr_float(attrs, op->coefficients[i].name, op->coefficients[i].fallback);
    return op->read_mode ? op->read_mode(diag, attrs, &settings->mode) : OK;
}

Status elementwise_infer(InferCtx *c) {
    if (c->op->params) TRY(read_settings(c->diag, c->op->params, c->attrs, &(Settings){0}));
    Shape *shape = &c->out[0].shape;
    *shape = c->in[0]->shape;
    for (int i = 1; i < c->in_count; i++)
        TRY(shape_broadcast(c->diag, c->dims, shape, &c->in[i]->shape, shape));
    return OK;
}

/* The inputs differ in type only for Pow. */
static Domain choose_domain(const EvalCtx *c, const Elementwise *op) {
    Domain domain = AS_INTEGER;
    for (int i = 0; i < c->in_count && domain != AS_REAL; i++)
        if (c->in[i] && domain_of(c->in[i]->dtype) != AS_INTEGER) domain = domain_of(c->in[i]->dtype);
    while (domain != AS_REAL && !op->combine.in[domain] && !op->finish.in[domain])
        domain--;
    return domain;
}

static Loop *loop_for(const Loops *loops, Domain domain, bool on_dims) {
    return on_dims ? loops->on_dims : loops->in[domain];
}

static Status run(EvalCtx *c, bool on_dims) {
    const Elementwise *op = c->op->params;
    const Tensor *out = &c->out[0];
    const Domain domain = on_dims ? AS_INTEGER : choose_domain(c, op);
    const bool checks = op->check_integers && domain != AS_REAL && !on_dims;
    Loop *finish = loop_for(&op->finish, domain, on_dims);
    Settings settings = {.operands = c->in_count, .dims = c->dims};
    TRY(read_settings(c->diag, op, c->attrs, &settings));

    Stream few[3];
    Stream *streams = c->in_count <= COUNT_OF(few) ? few : NEW_ARRAY(c->scratch, Stream, c->in_count);
    for (int i = 0; i < c->in_count; i++)
        if (c->in[i]) stream_init(&streams[i], c->in[i], &out->shape);

    for (int64_t done = 0; done < out->count; done += NUMBER_BLOCK) {
        const int64_t count = min_i64(out->count - done, NUMBER_BLOCK);
        Number xs[NUMBER_BLOCK], ys[NUMBER_BLOCK];
        stream_read(&streams[0], domain, count, xs);
        for (int i = 1; i < c->in_count; i++) {
            if (!c->in[i]) continue;
            stream_read(&streams[i], domain, count, ys);
            if (checks) TRY(op->check_integers(c, count, xs, ys));
            const Loops *combine = i == 2 && op->combine_third ? op->combine_third : &op->combine;
            loop_for(combine, domain, on_dims)(count, xs, ys, &settings);
        }
        if (finish) finish(count, xs, xs, &settings);
        store_numbers(domain, out->dtype, tensor_at(out, done), count, xs);
    }
    return OK;
}

Status elementwise_eval(EvalCtx *c) { return run(c, false); }
Status elementwise_eval_dims(EvalCtx *c) { return run(c, true); }
