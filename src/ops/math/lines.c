#include "ops/math/lines.h"

#include "ops/ops.h"

Status map_lines(EvalCtx *c, int64_t axis, LineFunction *function, const void *context) {
    const Tensor *x = c->in[0];
    const Domain domain = domain_of(x->dtype);
    int checked;
    TRY(checked_axis(c->diag, axis, x->shape.rank, &checked));
    const AxisView view = axis_view(&x->shape, checked);
    const int64_t slab_size = view.length * view.inner;
    Number *line = NEW_ARRAY(c->scratch, Number, view.length), *slab = NEW_ARRAY(c->scratch, Number, slab_size);
    for (int64_t start = 0; start < x->count; start += slab_size) {
        for (int64_t inner = 0; inner < view.inner; inner++) {
            load_numbers(domain, x->dtype, tensor_at(x, start + inner), view.inner, view.length, line);
            function(line, view.length, context);
            for (int64_t i = 0; i < view.length; i++)
                slab[i * view.inner + inner] = line[i];
        }
        store_numbers(domain, x->dtype, tensor_at(&c->out[0], start), slab_size, slab);
    }
    return OK;
}

Status infer_lines(InferCtx *c, int64_t default_axis) {
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", default_axis), c->in[0]->shape.rank, &axis));
    return infer_same_shape(c);
}
