/* The elementwise nodes that a layer does on its way out. */
#pragma once

#include "backend/backend.h"
#include "backend/onednn/library.h"

typedef struct {
    const Value *result; /* of the last node that they cover */
    const Value *bias;   /* of a float product: its own, or a row that is added first */
    PostOp items[MAX_POST_OPS];
    const Value *operands[MAX_POST_OPS];
    int count;
} PostOps;

/* Follows the region's nodes from its seed on. */
PostOps post_ops_of(const Region *region);
bool takes_post_op(const Region *region, const Node *consumer);
bool is_on_bytes(const Node *node);
/* Whether an integer product's sums only become f32, perhaps after an offset for each channel. */
bool sums_become_floats(const Node *product);
