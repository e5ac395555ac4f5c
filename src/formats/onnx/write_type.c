/* TypeProtos and ValueInfoProtos. */
#include "formats/onnx/writer.h"
#include "ir/verify.h"

enum { MAX_FORMULA_LENGTH = 64 };

static const char *dim_name(Writer *w, Dim dim);

/* Runtimes take dimensions of one name to be equal, so no two formulas get the same text. */
static const char *name_formula(Writer *w, Dim dim, DimParts parts) {
    const char *left = dim_name(w, parts.left), *right = dim_name(w, parts.right);
    if ((!left && !dim_is_const(parts.left)) || (!right && !dim_is_const(parts.right))) return NULL;
    if (parts.kind == DIM_BROADCAST) return left && right && same_text(left, right) ? left : NULL;
    Text text = text_start(w->arena);
    dim_print(&text, w->module->dims, dim);
    if (text.length > MAX_FORMULA_LENGTH || strstr(text.data, "broadcast(")) return NULL;
    void **slot = map_slot_text(w->arena, &w->named_dims, text.data);
    if (*slot) return NULL;
    return *slot = text.data;
}

/* NULL if it has none. */
static const char *dim_name(Writer *w, Dim dim) {
    const DimParts parts = dim_parts(w->module->dims, dim);
    if (parts.kind == DIM_CONST) return NULL;
    if (parts.kind == DIM_SYMBOL) return parts.name;
    const char **known = map_get(&w->dim_names, &dim, sizeof dim);
    if (known) return *known;
    const char *name = name_formula(w, dim, parts);
    *map_slot(w->arena, &w->dim_names, &dim, sizeof dim) = arena_copy(w->arena, &name, sizeof name);
    return name;
}

static void put_shape(Writer *w, const Shape *shape, Bytes record) {
    Encoder *e = &w->e;
    const Nested nested = begin_nested(e, ARRAY_SHAPE);
    if (proto_count(record, SHAPE_DIM) != shape->rank) record = (Bytes){0};
    for (int i = 0; i < shape->rank; i++) {
        const Nested dim = begin_nested(e, SHAPE_DIM);
        const char *name = dim_name(w, shape->dims[i]);
        if (dim_is_const(shape->dims[i])) encode_int(e, DIMENSION_DIM_VALUE, shape->dims[i]);
        if (name) encode_text(e, DIMENSION_DIM_PARAM, name);
        Bytes declared;
        if (proto_next_bytes(&record, SHAPE_DIM, &declared)) {
            /* Such names in the items of a sequence are not read. */
            if (shape->dims[i] == DIM_UNKNOWN) encode_copies(e, DIMENSION_DIM_PARAM, declared);
            encode_copies(e, DIMENSION_DENOTATION, declared);
        }
        end_nested(e, dim);
    }
    end_nested(e, nested);
}

static void put_wrapped(Writer *w, int field, int element_field, const Type *element, Bytes record) {
    const Nested nested = begin_nested(&w->e, field);
    onnx_encode_type(w, element_field, element, proto_bytes(proto_bytes(record, field), element_field));
    end_nested(&w->e, nested);
}

void onnx_encode_type(Writer *w, int field, const Type *type, Bytes record) {
    Encoder *e = &w->e;
    if (!type->dtype) { /* it may be one that only the source can describe, such as a map */
        if (record.size) encode_bytes(e, field, record);
        return;
    }
    const Nested nested = begin_nested(e, field);
    Type element = *type;
    if (type->is_optional) {
        element.is_optional = false;
        put_wrapped(w, TYPE_OPTIONAL_TYPE, OPTIONAL_ELEM_TYPE, &element, record);
    } else if (type->is_sequence) {
        element.is_sequence = false;
        put_wrapped(w, TYPE_SEQUENCE_TYPE, SEQUENCE_ELEM_TYPE, &element, record);
    } else {
        const Nested array = begin_nested(e, TYPE_TENSOR_TYPE);
        encode_int(e, ARRAY_ELEM_TYPE, type->dtype);
        w->dtypes |= BIT(type->dtype);
        if (is_ranked(type))
            put_shape(w, &type->shape, proto_bytes(proto_bytes(record, TYPE_TENSOR_TYPE), ARRAY_SHAPE));
        end_nested(e, array);
    }
    encode_copies(e, TYPE_DENOTATION, record);
    end_nested(e, nested);
}

void onnx_encode_info(Writer *w, int field, const char *name, const Type *type, Bytes record) {
    const Nested nested = begin_nested(&w->e, field);
    encode_text(&w->e, INFO_NAME, name);
    onnx_encode_type(w, INFO_TYPE, type, proto_bytes(record, INFO_TYPE));
    encode_copies(&w->e, INFO_DOC_STRING, record);
    encode_copies(&w->e, INFO_METADATA_PROPS, record);
    end_nested(&w->e, nested);
}

Type onnx_output_type(const Graph *graph, int index) {
    Type type = graph->sink->in[index]->type;
    /* What a body declares held for one iteration or one set of sizes, and no caller sees it. */
    if (!graph->declared_outputs || (graph->depth > 0 && type.dtype)) return type;
    const Type *declared = &graph->declared_outputs[index];
    if (!type.dtype) return *declared;
    if (types_conflict(&type, declared) || !is_ranked(declared)) return type;
    if (!is_ranked(&type)) type.shape = shape_unknown(declared->shape.rank);
    for (int i = 0; i < type.shape.rank && type.shape.rank == declared->shape.rank; i++) {
        const Dim stated = declared->shape.dims[i];
        if (!dim_is_const(type.shape.dims[i]) && (dim_is_const(stated) || dim_parts(graph->module->dims, stated).name))
            type.shape.dims[i] = stated;
    }
    return type;
}
