/* Transposes that a step absorbs, and reads or writes through by strides. */
#pragma once

#include "backend/cpu/steps/step.h"

/* A tensor as a step reads or writes it, perhaps through a Transpose that the step has absorbed. */
typedef struct {
    const Tensor *tensor;
    Shape shape;
    Strides strides;
} View;

/* For a Transpose of a ranked tensor that has passed its type rule. */
void perm_of(const Node *transpose, int64_t *perm);
bool keeps_last_axis(const Node *transpose);
View input_view(const PlanCtx *c, const Region *region, const Value *value);
View output_view(const PlanCtx *c, const Region *region, const Value *value);
/* How the view is read when broadcast to `rank` axes. */
Strides view_strides(const View *view, int rank);
