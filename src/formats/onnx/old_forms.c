/* The changes between opsets that the table cannot express. These may rely on an input's rank, but never on its sizes,
 * which the user may still override. */
#include "formats/onnx/opsets.h"
#include "formats/onnx/reader.h"

#include <math.h>

static int rank_of(const Value *value) { return value ? value_rank(value) : UNRANKED; }

/* Finishes a draft with one output. */
static Status finish(Draft *d, Value *result) {
    if (d->out_count != 1) return fail(d->b->diag, "it has %d outputs, but gives only one", d->out_count);
    d->out = arena_copy(d->arena, &result, sizeof(Value *));
    return OK;
}

static Value *as_vector(Builder *b, Value *x) { return EMIT(b, Reshape, x, build_ints(b, INTS(-1))); }

static Value *as_indices(Builder *b, Value *x) {
    return as_vector(b, EMIT_WITH(b, Cast, ATTRS(int_attr("to", DT_I64)), x));
}

/* Builds the draft on a matrix whose rows start at the axis, and gives the result its old shape again. */
static Status finish_flattened(Draft *d, const OpDef *op, int64_t axis) {
    Builder *b = d->b;
    Value *x = draft_input(d, 0);
    draft_set_input(d, 0, EMIT_WITH(b, Flatten, ATTRS(int_attr("axis", axis)), x));
    draft_build(d, op);
    return finish(d, EMIT_WITH(b, Reshape, ATTRS(int_attr("allowzero", 1)), d->out[0], EMIT(b, Shape, x)));
}

/* Gives input 1 trailing axes of size 1, so that broadcasting lines it up with input 0 at the axis. */
static Status align_at_axis(Draft *d, int64_t given) {
    const int rank = rank_of(draft_input(d, 0)), own_rank = rank_of(draft_input(d, 1));
    if (own_rank == 0) return OK;
    if (rank == UNRANKED || own_rank == UNRANKED)
        return fail_as(ERROR_UNSUPPORTED, d->b->diag, "broadcasting along an axis needs inputs of known rank");
    int axis, count = 0;
    TRY(checked_axis(d->b->diag, given, rank, &axis));
    int64_t added[MAX_RANK];
    for (int i = own_rank; i < rank - axis; i++)
        added[count++] = i;
    if (count) draft_set_input(d, 1, EMIT(d->b, Unsqueeze, draft_input(d, 1), build_ints(d->b, (Ints){added, count})));
    return OK;
}

Status upgrade_float_p(Draft *d) {
    const Attr *p;
    TRY(draft_take_attr(d, "p", ATTR_FLOAT, &p));
    if (!p) return OK;
    if (p->real != floorf(p->real) || fabsf(p->real) > 0x1p30f)
        return fail_as(ERROR_UNSUPPORTED, d->b->diag, "p is %g, but must be a whole number", p->real);
    draft_set_attr(d, int_attr("p", (int64_t)p->real));
    return OK;
}

Status upgrade_cast_name(Draft *d) {
    const Attr *to = attr_find(d->attrs, "to");
    if (!to || to->kind != ATTR_STRING) return OK;
    int index;
    TRY(attr_choice(d->b->diag, d->attrs, "to",
                    "FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 STRING BOOL FLOAT16 DOUBLE UINT32 UINT64", &index));
    draft_set_attr(d, int_attr("to", DT_F32 + index));
    return OK;
}

/* The inputs were a count and the one axis to repeat. */
Status upgrade_tile_axis(Draft *d) {
    if (d->in.count != 3) return OK;
    Builder *b = d->b;
    Value *x = d->in.items[0];
    Value *ones = EMIT(b, Expand, build_int(b, 1), EMIT(b, Shape, EMIT(b, Shape, x)));
    Value *axis = as_indices(b, d->in.items[2]), *count = as_indices(b, d->in.items[1]);
    return finish(d, EMIT(b, Tile, x, EMIT(b, ScatterElements, ones, axis, count)));
}

Status upgrade_broadcast_axis(Draft *d) {
    const Attr *broadcast, *axis;
    TRY(draft_take_attr(d, "broadcast", ATTR_INT, &broadcast));
    TRY(draft_take_attr(d, "axis", ATTR_INT, &axis));
    return broadcast && broadcast->integer && axis ? align_at_axis(d, axis->integer) : OK;
}

/* A vector of slopes ran along the channels. */
Status upgrade_prelu_channels(Draft *d) {
    return rank_of(draft_input(d, 1)) == 1 && rank_of(draft_input(d, 0)) > 2 ? align_at_axis(d, 1) : OK;
}

Status upgrade_batch_norm_is_test(Draft *d) {
    const Attr *is_test;
    TRY(draft_take_attr(d, "is_test", ATTR_INT, &is_test));
    if (is_test && is_test->integer) d->out_count = 1;
    return OK;
}

/* Without `spatial`, each element of a sample has its own parameters. MXNet clears it but still writes vectors. */
Status upgrade_batch_norm_spatial(Draft *d) {
    const Attr *spatial;
    TRY(draft_take_attr(d, "spatial", ATTR_INT, &spatial));
    if (!spatial || spatial->integer || rank_of(draft_input(d, 1)) == 1) return OK;
    for (int i = 1; i <= 4; i++)
        draft_set_input(d, i, as_vector(d->b, draft_input(d, i)));
    return finish_flattened(d, &op_BatchNormalization, 1);
}

/* Asking for the statistics meant training. The two that were saved for the gradient are gone. */
Status upgrade_batch_norm_training(Draft *d) {
    if (d->out_count == 1) return OK;
    draft_set_attr(d, int_attr("training_mode", 1));
    if (d->out_count > 3) d->out_count = 3;
    return OK;
}

static Status nest_deeper(Diag *diag, Graph *graph) {
    TRY(onnx_check_nesting(diag, ++graph->depth));
    FOR_EACH_NODE (node, graph)
        for (int i = 0; i < node->body_count; i++)
            TRY(nest_deeper(diag, node->bodies[i]));
    return OK;
}

/* Every operand had a batch axis first, so the scan goes inside another scan over that axis. */
Status upgrade_scan_batches(Draft *d) {
    Diag *diag = d->b->diag;
    if (draft_input(d, 0)) return fail_as(ERROR_UNSUPPORTED, diag, "sequence_lens, of opset 8, is not supported");
    if (d->in.count < 2 || d->body_count != 1) return fail(diag, "it has nothing to scan");
    d->in = (Values){d->in.items + 1, d->in.count - 1};
    TRY(nest_deeper(diag, d->bodies[0]));

    Graph *per_batch = graph_create(d->b->graph->module, d->b->graph->depth + 1);
    for (int i = 0; i < d->in.count + d->captures.count; i++)
        graph_add_input(per_batch, NULL, unknown_type());
    Builder inside = builder_at_end(diag, per_batch);
    inside.origins = d->b->origins;
    Value **out =
        build_with_bodies(&inside, &op_Scan, d->attrs, (Values){per_batch->inputs.items, per_batch->inputs.count},
                          d->out_count, d->bodies, 1, d->captures.count);
    d->b->status = inside.status;
    graph_set_outputs(per_batch, d->out_count, out, NULL);

    d->bodies[0] = per_batch;
    d->attrs = attrs_with(d->arena, NO_ATTRS, int_attr("num_scan_inputs", d->in.count));
    return OK;
}

/* The mask had the input's type. */
Status upgrade_dropout_mask(Draft *d) {
    if (d->out_count != 2) return OK;
    Value *x = draft_input(d, 0);
    Value **out = build_outputs(d->b, &op_Dropout, NO_ATTRS, d->in, 2);
    d->out = arena_copy(d->arena, (Value *[]){out[0], EMIT(d->b, CastLike, out[1], x)}, 2 * sizeof(Value *));
    return OK;
}

/* They ran over all the axes from `axis` on. */
Status upgrade_softmax_flattening(Draft *d) {
    const Attr *axis;
    TRY(draft_take_attr(d, "axis", ATTR_INT, &axis));
    draft_set_attr(d, int_attr("axis", -1));
    const int rank = rank_of(draft_input(d, 0));
    if (!axis || axis->integer == -1 || (rank > 0 && axis->integer == rank - 1)) return OK;
    draft_set_attr(d, *axis);
    draft_build(d, op_find(d->b->graph->module->ops, NULL, arena_printf(d->arena, "Flat%s", d->op)));
    return OK;
}

Status upgrade_split_count(Draft *d) {
    if (!draft_input(d, 1)) draft_set_attr(d, int_attr("num_outputs", d->out_count));
    return OK;
}

/* The scale and the bias had an element for each group, and now have one for each channel. */
Status upgrade_group_norm_scales(Draft *d) {
    Builder *b = d->b;
    Value *channels = EMIT_WITH(b, Shape, ATTRS(int_attr("start", 1), int_attr("end", 2)), draft_input(d, 0));
    for (int i = 1; i <= 2; i++) {
        Value *column = EMIT(b, Unsqueeze, draft_input(d, i), build_ints(b, INTS(1)));
        Value *group_size = EMIT(b, Div, channels, EMIT(b, Shape, draft_input(d, i)));
        draft_set_input(d, i, as_vector(b, EMIT(b, Expand, column, group_size)));
    }
    return OK;
}
