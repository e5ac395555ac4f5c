/* TensorList, and TF 1's TensorArray, whose flow is the list here.
 *
 * A list is a tensor with its items along axis 0. In a model that concatenates lists, items may differ in length, so
 * a list that starts blank is a sequence. Its first item is an empty one that carries the type. */
#include "formats/tensorflow/ops/ops.h"

static Conversion *conversion(Canon *c) { return c->context; }
static Value *scalar_index(Builder *b, Value *x) {
    x = build_cast(b, x, DT_I64);
    return value_rank(x) == 0 ? x : build_reshape(b, x, (Ints){0});
}

static Value *zeros(Builder *b, DType dtype, Value *length, Ints item) {
    Value *shape = build_size_list(b, VALUES(build_index_vector(b, length), build_ints(b, item)));
    return build_fill(b, shape, build_scalar(b, dtype, 0));
}

/* A size that is not known starts as 1, and the first write broadcasts it. */
static Value *start_with_items(Canon *c, Value *length, DType dtype, Shape item) {
    if (item.rank == UNRANKED)
        return foreign_fail(c, ERROR_ARGUMENT,
                            "the rank of a list's items is not known; give the model's input shapes with --shape");
    for (int i = 0; i < item.rank; i++)
        if (!dim_is_const(item.dims[i])) item.dims[i] = 1;
    if (!conversion(c)->reader->joins_lists || !item.rank) return zeros(c->b, dtype, length, shape_dims(&item));
    return EMIT(c->b, SequenceConstruct, zeros(c->b, dtype, build_int(c->b, 0), (Ints){item.dims + 1, item.rank - 1}));
}

Value *tf_start_list(Canon *c, Value *length, const Type *later) {
    Shape item = later->shape;
    if (!later->is_sequence && item.rank > 0) (void)shape_splice(&(Diag){0}, &item, 0, 1, (Ints){0});
    return start_with_items(c, length, later->dtype, item);
}

static Value *length_of(Canon *c, Value *list) {
    Builder *b = c->b;
    if (list->type.is_sequence) return EMIT(b, Sub, EMIT(b, SequenceLength, list), build_int(b, 1));
    return tf_is_blank_list(list) ? list : build_squeeze(b, build_extent(b, list, 0, 1), INTS(0));
}

static Value *filled(Canon *c, Value *list) {
    return tf_is_blank_list(list) ? foreign_refuse(c, "it reads a list that has had no item") : list;
}

static Value *stacked(Canon *c, Value *list) {
    if (!list->type.is_sequence) return filled(c, list);
    return EMIT_WITH(c->b, ConcatFromSequence, ATTRS(int_attr("axis", 0), int_attr("new_axis", 1)),
                     EMIT(c->b, SequenceErase, list, build_int(c->b, 0)));
}

/* The list as it must be to take such an item. */
static Value *fit_to(Canon *c, Value *list, Value *item) {
    Builder *b = c->b;
    if (tf_is_blank_list(list)) list = start_with_items(c, list, item->type.dtype, item->type.shape);
    if (list->type.is_sequence) return list;
    bool fits = is_ranked(&item->type) && value_rank(list) == value_rank(item) + 1;
    for (int i = 0; fits && i < value_rank(item); i++)
        fits = dim_equal(list->type.shape.dims[i + 1], item->type.shape.dims[i]);
    return fits ? list
                : EMIT(b, Expand, list, build_size_list(b, VALUES(build_ints(b, INTS(1)), EMIT(b, Shape, item))));
}

static Value *lengthened(Canon *c, Value *list, Value *length) {
    Builder *b = c->b;
    Value *missing = EMIT(b, Max, EMIT(b, Sub, length, length_of(c, list)), build_int(b, 0));
    const int rank = foreign_rank(c, list);
    Value *before = build_ints(b, repeated_ints(c->arena, 0, rank)),
          *others = build_ints(b, repeated_ints(c->arena, 0, rank - 1));
    return EMIT(b, Pad, list, build_size_list(b, VALUES(before, build_index_vector(b, missing), others)));
}

static Value *write_item(Canon *c, Value *given, Value *index, Value *item, bool grows) {
    Builder *b = c->b;
    Value *list = fit_to(c, given, item), *at = scalar_index(b, index), *next = EMIT(b, Add, at, build_int(b, 1));
    if (list->type.is_sequence) { /* it can only be appended to: any other position fails when it runs */
        Value *is_end = EMIT(b, Equal, next, EMIT(b, SequenceLength, list));
        return EMIT(b, SequenceInsert, list, item, EMIT(b, Where, is_end, next, build_int(b, INT32_MAX)));
    }
    Value *row = build_unsqueeze(b, item, INTS(0));
    if (!grows && value_rank(list) > 0 && list->type.shape.dims[0] == 1) return row;
    Value *result = EMIT(b, ScatterND, grows ? lengthened(c, list, next) : list, build_reshape(b, at, INTS(1, 1)), row);
    *map_slot_pointer(c->arena, &conversion(c)->list_writes, result) =
        arena_copy(c->arena, &(ListWrite){given, index, item}, sizeof(ListWrite));
    return result;
}

static Value *read_item(Canon *c, Value *list, Value *index) {
    if (!list->type.is_sequence) return EMIT(c->b, Gather, filled(c, list), index);
    return EMIT(c->b, SequenceAt, list, EMIT(c->b, Add, scalar_index(c->b, index), build_int(c->b, 1)));
}

static Value *scatter(Canon *c, Value *list, Value *indices, Value *items, bool grows) {
    Builder *b = c->b;
    const Node *range = producer_if(indices, &op_Range);
    bool is_in_order = range && is_const(range->in[0]) && is_const(range->in[2]) &&
                       !tensor_int(range->in[0]->type.constant, 0) && tensor_int(range->in[2]->type.constant, 0) == 1;
    if (is_const(indices)) {
        const Ints given = foreign_known_ints(c, indices, "the indices");
        is_in_order = true;
        for (int i = 0; i < given.count; i++)
            is_in_order &= given.items[i] == i;
    }
    if (tf_is_blank_list(list) && is_in_order) {
        const Tensor *length = is_const(list) ? list->type.constant : list->type.contents;
        const bool is_full =
            length && value_rank(items) > 0 && dim_equal(tensor_int(length, 0), items->type.shape.dims[0]);
        return is_full ? items : lengthened(c, items, list);
    }
    indices = build_cast(b, indices, DT_I64);
    if (tf_is_blank_list(list))
        list = build_fill(b,
                          build_size_list(b, VALUES(build_index_vector(b, list),
                                                    EMIT_WITH(b, Shape, ATTRS(int_attr("start", 1)), items))),
                          build_scalar_like(b, items, 0));
    if (grows)
        list = lengthened(c, list,
                          EMIT(b, Add, build_reduce(b, &op_ReduceMax, indices, (Ints){0}, false), build_int(b, 1)));
    return EMIT(b, ScatterND, list, build_unsqueeze(b, indices, INTS(1)), items);
}

static Value *joined(Canon *c, Value *list) {
    Builder *b = c->b;
    if (list->type.is_sequence) return EMIT_WITH(b, ConcatFromSequence, ATTRS(int_attr("axis", 0)), list);
    list = filled(c, list);
    return build_reshape_to(
        b, list, VALUES(build_extent(b, list, 0, 2), EMIT_WITH(b, Shape, ATTRS(int_attr("start", 2)), list)));
}

/* It stays blank unless the shape of its items is known. */
static Value *new_list(Canon *c, Value *length, const Shape *item, const char *type_attr) {
    const DType dtype = tf_type_attr(c, type_attr, DT_F32);
    length = scalar_index(c->b, length);
    return shape_is_static(item) && !conversion(c)->reader->joins_lists ? zeros(c->b, dtype, length, shape_dims(item))
                                                                        : length;
}

static Value *list_reserve(Canon *c) {
    const Ints sizes = is_const(IN(0)) && value_rank(IN(0)) == 1 ? foreign_known_ints(c, IN(0), "the shape") : INTS(-1);
    Shape item = {sizes.count < MAX_RANK ? sizes.count : UNRANKED};
    for (int i = 0; i < item.rank; i++)
        item.dims[i] = sizes.items[i] < 0 ? DIM_UNKNOWN : sizes.items[i];
    return new_list(c, c->entry->variant ? IN(1) : build_int(c->b, 0), &item, "element_dtype");
}

static Value *list_set(Canon *c) {
    return write_item(c, IN(0), IN(1), IN(2), foreign_int(c, "resize_if_index_out_of_bounds", 0));
}
static Value *list_push(Canon *c) { return write_item(c, IN(0), length_of(c, IN(0)), IN(1), true); }
static Value *list_get(Canon *c) { return read_item(c, IN(0), IN(1)); }
static Value *list_stack(Canon *c) { return stacked(c, IN(0)); }
static Value *list_gather(Canon *c) { return EMIT(c->b, Gather, stacked(c, IN(0)), IN(1)); }
static Value *list_concat(Canon *c) { return joined(c, IN(0)); }
static Value *list_length(Canon *c) { return build_cast(c->b, length_of(c, IN((int)c->entry->variant)), DT_I32); }
static Value *list_scatter_into(Canon *c) { return scatter(c, IN(0), IN(2), IN(1), true); }

static Value *list_scatter(Canon *c) {
    Value *length =
        c->entry->variant ? EMIT(c->b, Max, scalar_index(c->b, IN(3)), build_int(c->b, 0)) : build_int(c->b, 0);
    return scatter(c, length, IN(1), IN(0), true);
}

static Value *list_pop(Canon *c) {
    Value *list = stacked(c, IN(0));
    foreign_set_output(c, 1, EMIT(c->b, Gather, list, build_int(c->b, -1)));
    return build_slice(c->b, list, 0, 0, -1);
}

static Value *list_resize(Canon *c) {
    Value *length = scalar_index(c->b, IN(1));
    if (tf_is_blank_list(IN(0))) return length;
    return EMIT(c->b, Slice, lengthened(c, stacked(c, IN(0)), length), build_ints(c->b, INTS(0)),
                build_index_vector(c->b, length));
}

/* An array's handle says only whether it may grow. */
static Value *array_create(Canon *c) {
    Shape item;
    const Bytes shape = tf_attr_field(foreign_attr(c, "element_shape"), VALUE_SHAPE);
    if (!shape.data || tf_shape(&(Diag){0}, shape, &item) != OK) item.rank = UNRANKED;
    foreign_set_output(c, 1, new_list(c, IN(0), &item, "dtype"));
    return build_scalar(c->b, DT_BOOL, (double)foreign_int(c, "dynamic_size", 0));
}

static bool array_grows(Canon *c) { return foreign_known_int(c, IN(0), "the array"); }
static Value *array_write(Canon *c) { return write_item(c, IN(3), IN(1), IN(2), array_grows(c)); }
static Value *array_read(Canon *c) { return read_item(c, IN(2), IN(1)); }
static Value *array_scatter(Canon *c) { return scatter(c, IN(3), IN(1), IN(2), array_grows(c)); }
static Value *array_gather(Canon *c) { return EMIT(c->b, Gather, stacked(c, IN(2)), IN(1)); }
static Value *array_concat(Canon *c) { return joined(c, IN(1)); }

#define ITEMS "element_* shape_type"

const Canonicalizer tf_lists[] = {
    {"EmptyTensorList", list_reserve, ITEMS},
    {"TensorArrayConcatV3", array_concat, ITEMS},
    {"TensorArrayGatherV3", array_gather, ITEMS},
    {"TensorArrayReadV3", array_read},
    {"TensorArrayScatterV3", array_scatter},
    {"TensorArraySizeV3", list_length, .variant = 1},
    {"TensorArrayV3", array_create, "clear_after_read identical_element_shapes tensor_array_name"},
    {"TensorArrayWriteV3", array_write},
    {"TensorListConcat TensorListConcatV2", list_concat, ITEMS},
    {"TensorListFromTensor", foreign_identity, ITEMS},
    {"TensorListGather", list_gather, ITEMS},
    {"TensorListGetItem", list_get, ITEMS},
    {"TensorListLength", list_length},
    {"TensorListPopBack", list_pop, ITEMS},
    {"TensorListPushBack", list_push, ITEMS},
    {"TensorListReserve", list_reserve, ITEMS, .variant = true},
    {"TensorListResize", list_resize},
    {"TensorListScatter", list_scatter, ITEMS},
    {"TensorListScatterIntoExistingList", list_scatter_into, ITEMS},
    {"TensorListScatterV2", list_scatter, ITEMS, .variant = true},
    {"TensorListSetItem", list_set, ITEMS},
    {"TensorListStack", list_stack, ITEMS " num_elements"},
    {0},
};
