/* The elementwise nodes that a product or a convolution does on its way out. */
#pragma once

#include "backend/cpu/steps/step.h"

typedef struct {
    const Value *result; /* of the last node that it covers */
    const Value *bias, *addend, *operand;
    Epilogue form; /* without its pointers */
} EpilogueNodes;

/* Whether it has an element for each column of the result, and no more. */
bool is_row_of(const Shape *part, const Shape *result);
/* Follows the region's nodes from `head` on. A convolution's own bias is part of it. */
EpilogueNodes epilogue_of(const Region *region, const Node *head);
bool epilogue_takes(const EpilogueNodes *nodes, const Node *consumer);
/* The selector of a step whose seed is the head. */
bool takes_own_epilogue(const Region *region, const Node *consumer);

typedef struct {
    const Tensor *result, *bias, *addend, *operand;
    Epilogue form;
} EpiloguePlan;

EpiloguePlan plan_epilogue(const PlanCtx *c, const EpilogueNodes *nodes);
/* Lets the step's output take over the addend's memory, unless something else in the region reads that. */
void offer_addend(PlanCtx *c, const Region *region, const EpilogueNodes *nodes);

static inline Epilogue bound_epilogue(const EpiloguePlan *plan) {
    Epilogue epilogue = plan->form;
    epilogue.bias = floats_of(plan->bias);
    epilogue.addend = floats_of(plan->addend);
    epilogue.operand = floats_of(plan->operand);
    return epilogue;
}
