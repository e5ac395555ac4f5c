/* Casts that change nothing, and operands that are read only for their type. */
#include "rewrite/rules/movers.h"

enum { MAX_MOVERS = 8 };

static int significant_bits(DType dtype) {
    switch (dtype) {
    case DT_BF16: return 8;
    case DT_F16: return 11;
    case DT_F32: return 24;
    case DT_F64: return 53;
    default: return dtype_info[dtype].bits - dtype_is_signed(dtype);
    }
}

static bool holds_every(DType wide, DType narrow) {
    if (!dtype_in(wide, NUMBER_TYPES) || !dtype_in(narrow, NUMBER_TYPES | BIT(DT_BOOL))) return false;
    if (narrow == DT_BOOL || narrow == wide) return true;
    if (dtype_is_float(narrow)) return dtype_is_float(wide) && dtype_size(wide) > dtype_size(narrow);
    if (dtype_is_signed(narrow) && dtype_in(wide, UNSIGNED_TYPES)) return false;
    return significant_bits(wide) >= significant_bits(narrow);
}

/* Cast(move(...Cast(x)))  =>  Cast(move(...x)), or no Cast at all. Equal readers of a mover have been merged. */
static Outcome remove_cast(Rewriter *rw, Node *node) {
    const DType to = node->out[0]->type.dtype;
    if (to && node->in[0]->type.dtype == to) return rw_replace(rw, node, node->in[0]);

    const Node *movers[MAX_MOVERS], *first = node->in[0]->producer;
    int count = 0;
    bool is_shared = false;
    for (; first && moves_one_tensor(first->op) && count < MAX_MOVERS; first = first->in[0]->producer) {
        is_shared |= !has_one_use(first->out[0]);
        movers[count++] = first;
    }
    if (!first || first->op != &op_Cast) return NO_MATCH;
    Value *x = first->in[0];
    const DType from = x->type.dtype, through = first->out[0]->type.dtype;
    GUARD(rw, holds_every(through, from), "the first Cast loses information");
    GUARD(rw, to != DT_STRING, "a number's text depends on its type");
    GUARD(rw, dtype_is_float(from) || !dtype_is_float(through) || !dtype_is_int(to) || holds_every(to, from),
          "an integer wraps where a float overflows");
    GUARD(rw, !is_shared || (to == from && count == 1 && (movers[0]->op->flags & OP_RESHAPES)),
          "others read what is moved between the Casts");
    GUARD(rw, !count || rw->target->runs || is_commonly_moved(from), "few runtimes move this type");
    x = build_moved(rw->b, movers, count, x);
    return rw_replace(rw, node, to == from ? x : build_with_input(rw->b, node, 0, x));
}

const Rule rule_cast_removal = {.name = "cast-removal",
                                .summary = "drop a Cast to the same type, or through a wider one, also across movers",
                                .roots = {&op_Cast},
                                .apply = remove_cast};

static Outcome replace_cast_like(Rewriter *rw, Node *node) {
    GUARD(rw, node->in[1]->type.dtype, "the type is not known");
    const Attrs attrs = attrs_with(rw->scratch, node->attrs, int_attr("to", node->in[1]->type.dtype));
    return rw_replace(rw, node, EMIT_WITH(rw->b, Cast, attrs, node->in[0]));
}

static Outcome replace_random_like(Rewriter *rw, Node *node) {
    const Type *type = &node->out[0]->type;
    GUARD(rw, shape_is_static(&type->shape) && type->shape.rank > 0, "the shape is not a list of constants");
    Attrs attrs = attrs_with(rw->scratch, node->attrs, int_attr("dtype", type->dtype));
    attrs = attrs_with(rw->scratch, attrs, ints_attr("shape", shape_dims(&type->shape)));
    const OpDef *op = node->op == &op_RandomNormalLike ? &op_RandomNormal : &op_RandomUniform;
    return rw_replace(rw, node, build_outputs(rw->b, op, attrs, (Values){0}, 1)[0]);
}

/* Broadcast-like and ones-like are Expand and ConstantOfShape of a Shape. A static one is folded. A dynamic one is
 * taken from an operand of the "like" value, which then need not be computed. */
static Outcome measure_operand(Rewriter *rw, Node *node) {
    const Value *like = node->in[0];
    const Node *producer = like->producer;
    if (!producer || !is_plain_tensor(&like->type)) return NO_MATCH;
    for (int i = 0; i < node_operand_count(producer); i++) {
        Value *x = producer->in[i];
        const bool is_unary = (producer->op->flags & OP_ELEMENTWISE) && producer->in_count == 1;
        if (!x || !is_plain_tensor(&x->type) || !(is_unary || shape_equal(&x->type.shape, &like->type.shape))) continue;
        GUARD(rw, has_one_use(like), "the value is computed anyway");
        return rw_replace(rw, node, build_with_input(rw->b, node, 0, x));
    }
    return NO_MATCH;
}

static Outcome replace_like(Rewriter *rw, Node *node) {
    if (node->op == &op_CastLike) return replace_cast_like(rw, node);
    return node->op->flags & OP_RANDOM ? replace_random_like(rw, node) : measure_operand(rw, node);
}

const Rule rule_like_replacement = {
    .name = "like-replacement",
    .summary = "stop computing a value that is read only for its type or shape",
    .roots = {&op_CastLike, &op_RandomNormalLike, &op_RandomUniformLike, &op_Shape, &op_Size},
    .apply = replace_like};
