/* Loop. A body may stop it even if the node has no condition, as in ONNX Runtime: exporters write `break` that way. */
#include "ir/contents.h"
#include "ops/control/body.h"
#include "ops/control/iteration.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

enum { TRIP_COUNT, CONDITION, FIRST_CARRIED };

static BodyLayout loop_layout(int node_in_count) {
    const int in_count = (int)max_i64(node_in_count, FIRST_CARRIED);
    return (BodyLayout){in_count, in_count - FIRST_CARRIED, .carried_in = FIRST_CARRIED, .carried_out = 1};
}

static bool is_always_true(const Type *type) {
    return type->dtype == DT_BOOL && type->constant && type->constant->count == 1 && tensor_int(type->constant, 0);
}

static Dim iteration_count(const InferCtx *c, const Type *goes_on) {
    const bool starts = !c->in[CONDITION] || is_always_true(c->in[CONDITION]);
    const Ints limit = known_dims(c, TRIP_COUNT);
    return starts && is_always_true(goes_on) && limit.count == 1 ? dim_max(c->dims, limit.items[0], 0) : DIM_UNKNOWN;
}

static Status loop_infer(InferCtx *c) {
    TRY(check_single(c, TRIP_COUNT, "the trip count"));
    TRY(check_single(c, CONDITION, "the condition"));
    TRY(check_inputs_given(c, FIRST_CARRIED));
    const BodyLayout layout = loop_layout(c->in_count);
    Type *in = NEW_ARRAY(c->arena, Type, layout.in_count);
    in[TRIP_COUNT] = tensor_type(DT_I64, SCALAR_SHAPE);
    in[CONDITION] = tensor_type(DT_BOOL, c->in[CONDITION] ? c->in[CONDITION]->shape : SCALAR_SHAPE);
    contents_set(c->arena, &in[CONDITION], &(Dim){true}); /* or the body would not be running */

    const Type *results;
    TRY(infer_iterations(c, layout, in, &results));
    const Dim length = iteration_count(c, &results[0]);
    for (int i = layout.carried_count; i < c->out_count; i++)
        TRY(infer_stacked(c, i, &results[layout.carried_out + i], length, 0));
    return OK;
}

static Status loop_eval(EvalCtx *c) {
    const Tensor always = {.dtype = DT_BOOL, .count = 1, .data = &(bool){true}};
    const Tensor *condition = c->in[CONDITION] ? c->in[CONDITION] : &always;
    TRY(check_single_value(c->diag, condition, DT_BOOL, "the condition"));
    if (c->in[TRIP_COUNT]) TRY(check_single_value(c->diag, c->in[TRIP_COUNT], DT_I64, "the trip count"));
    const int64_t limit = c->in[TRIP_COUNT] ? tensor_int(c->in[TRIP_COUNT], 0) : INT64_MAX;

    Iterations run = iterations_start(c, loop_layout(c->in_count));
    run.in[TRIP_COUNT] = (Tensor){.dtype = DT_I64, .count = 1, .data = &run.count};
    run.in[CONDITION] = *condition;
    while (run.count < limit && tensor_int(condition, 0)) {
        TRY(iterations_step(&run));
        condition = &run.results[0];
        TRY(check_single_value(c->diag, condition, DT_BOOL, "the body's condition"));
    }
    return iterations_finish(&run, (Ints){0}, (Ints){0});
}

const OpDef op_Loop = {.name = "Loop",
                       .signature = "i64? bool? _* -> _*",
                       .bodies = "body",
                       .flags = OP_SIZES_OUTPUTS,
                       .infer = loop_infer,
                       .eval = loop_eval};
