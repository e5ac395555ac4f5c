/* The types that a file declares. */
#include "formats/onnx/reader.h"

/* Exporters reuse a name for sizes that differ, so names are only for display. */
static Status read_dim(Reader *r, Bytes message, bool may_name, Dim *dim) {
    TRY(proto_check(r->diag, message, "a dimension"));
    *dim = proto_int(message, DIMENSION_DIM_VALUE, -1);
    if (*dim >= 0) return OK;
    const char *name = proto_text(r->scratch, message, DIMENSION_DIM_PARAM);
    *dim = may_name ? dim_symbol(r->module->dims, *name ? name : NULL) : DIM_UNKNOWN;
    return OK;
}

static Status read_tensor_type(Reader *r, Bytes message, Type *type) {
    TRY(proto_check(r->diag, message, "a type"));
    const int64_t dtype = proto_int(message, ARRAY_ELEM_TYPE, DT_UNKNOWN);
    if (dtype == DT_UNKNOWN) return OK;
    TRY(onnx_dtype(r->diag, dtype, &type->dtype));

    const Bytes shape = proto_bytes(message, ARRAY_SHAPE);
    if (!shape.data) return OK;
    TRY(proto_check(r->diag, shape, "a shape"));
    type->shape.rank = 0;
    FOR_EACH_ITEM (dim, shape, SHAPE_DIM) {
        if (type->shape.rank == MAX_RANK) return check_rank(r->diag, proto_count(shape, SHAPE_DIM));
        /* The items of a sequence may differ, so there a symbol would claim too much. */
        TRY(read_dim(r, dim, !type->is_sequence, &type->shape.dims[type->shape.rank++]));
    }
    return OK;
}

/* Steps into an optional or a sequence, if the type is one. */
static Status unwrap(Diag *diag, Bytes *type, int field, int element_field, bool *is_wrapped) {
    TRY(proto_check(diag, *type, "a type"));
    const Bytes wrapper = proto_bytes(*type, field);
    *is_wrapped = wrapper.data != NULL;
    if (*is_wrapped) *type = proto_bytes(wrapper, element_field);
    return proto_check(diag, wrapper, "a type");
}

Status onnx_type(Reader *r, Bytes message, Type *type) {
    *type = unknown_type();
    TRY(unwrap(r->diag, &message, TYPE_OPTIONAL_TYPE, OPTIONAL_ELEM_TYPE, &type->is_optional));
    TRY(unwrap(r->diag, &message, TYPE_SEQUENCE_TYPE, SEQUENCE_ELEM_TYPE, &type->is_sequence));
    TRY(proto_check(r->diag, message, "a type"));
    TRY(read_tensor_type(r, proto_bytes(message, TYPE_TENSOR_TYPE), type));
    if (!type->dtype) *type = unknown_type();
    return OK;
}
