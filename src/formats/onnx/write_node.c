/* NodeProtos and their attributes. */
#include "formats/onnx/reader.h"
#include "formats/onnx/writer.h"

static AttributeType put_value(Writer *w, const Attr *attr) {
    Encoder *e = &w->e;
    switch (attr->kind) {
    case ATTR_INT: encode_int(e, ATTRIBUTE_I, attr->integer); return HOLDS_INT;
    case ATTR_FLOAT: encode_float(e, ATTRIBUTE_F, attr->real); return HOLDS_FLOAT;
    case ATTR_STRING: encode_text(e, ATTRIBUTE_S, attr->string); return HOLDS_STRING;
    case ATTR_TENSOR: onnx_encode_tensor(w, ATTRIBUTE_T, NULL, attr->tensor, (Bytes){0}); return HOLDS_TENSOR;
    case ATTR_TYPE: onnx_encode_type(w, ATTRIBUTE_TP, attr->type, (Bytes){0}); return HOLDS_TYPE_PROTO;
    case ATTR_INTS:
        for (int i = 0; i < attr->count; i++)
            encode_int(e, ATTRIBUTE_INTS, attr->ints[i]);
        return HOLDS_INTS;
    case ATTR_FLOATS:
        for (int i = 0; i < attr->count; i++)
            encode_float(e, ATTRIBUTE_FLOATS, attr->floats[i]);
        return HOLDS_FLOATS;
    default:
        for (int i = 0; i < attr->count; i++)
            encode_text(e, ATTRIBUTE_STRINGS, attr->strings[i]);
        return HOLDS_STRINGS;
    }
}

static void put_attr(Writer *w, const Attr *attr) {
    const Nested nested = begin_nested(&w->e, NODE_ATTRIBUTE);
    encode_text(&w->e, ATTRIBUTE_NAME, attr->name);
    encode_int(&w->e, ATTRIBUTE_TYPE, put_value(w, attr));
    end_nested(&w->e, nested);
}

/* An unknown operator's attribute may hold more than an Attr does, such as binary strings. But a tensor may refer to
 * the source's external data, and an attribute in a function to that of its caller. */
static bool is_copied(const Node *node, const char *name, Bytes attribute) {
    if (proto_has(attribute, ATTRIBUTE_REF_ATTR_NAME) || proto_has(attribute, ATTRIBUTE_G)) return false;
    if (is_annotation(name)) return true;
    return (node->op->flags & OP_OPAQUE) && proto_has(attribute, ATTRIBUTE_TYPE) && !proto_has(attribute, ATTRIBUTE_T);
}

static void put_attrs(Writer *w, const Node *node) {
    Map copied = {0};
    FOR_EACH_ITEM (attribute, node->record, NODE_ATTRIBUTE) {
        char *name = (char *)proto_text(w->arena, attribute, ATTRIBUTE_NAME);
        if (!is_copied(node, name, attribute)) continue;
        encode_bytes(&w->e, NODE_ATTRIBUTE, attribute);
        *map_slot_text(w->arena, &copied, name) = name;
    }
    for (int i = 0; i < node->attrs.count; i++)
        if (!map_get_text(&copied, node->attrs.items[i].name)) put_attr(w, &node->attrs.items[i]);
}

static void put_bodies(Writer *w, const Node *node) {
    const char *name = node->op->bodies;
    for (int i = 0; i < node->body_count; i++) {
        const size_t length = strcspn(name, " ");
        const Nested nested = begin_nested(&w->e, NODE_ATTRIBUTE);
        encode_bytes(&w->e, ATTRIBUTE_NAME, (Bytes){(const uint8_t *)name, length});
        onnx_encode_graph(w, ATTRIBUTE_G, node->bodies[i]);
        encode_int(&w->e, ATTRIBUTE_TYPE, HOLDS_GRAPH);
        end_nested(&w->e, nested);
        name += length + (name[length] == ' ');
    }
}

static void put_domain(Writer *w, const OpDef *op) {
    encode_text(&w->e, NODE_DOMAIN, op->domain);
    void **seen = map_slot_text(w->arena, &w->seen_domains, op->domain);
    if (!*seen) VEC_PUSH(w->arena, w->domains, op);
    *seen = w;
}

static const char *name_of(const Value *value) { return value && value->name ? value->name : ""; }

void onnx_encode_node(Writer *w, const Node *node) {
    Encoder *e = &w->e;
    const Nested nested = begin_nested(e, GRAPH_NODE);
    for (int i = 0; i < node_operand_count(node); i++)
        encode_text(e, NODE_INPUT, name_of(node->in[i]));
    for (int i = 0; i < node->out_count; i++)
        encode_text(e, NODE_OUTPUT, name_of(node->out[i]));
    if (node->origins.count) encode_text(e, NODE_NAME, node->origins.names[0]);
    encode_text(e, NODE_OP_TYPE, node->op->name);
    put_attrs(w, node);
    put_bodies(w, node);
    encode_copies(e, NODE_DOC_STRING, node->record);
    if (node->op->domain) put_domain(w, node->op);
    encode_copies(e, NODE_METADATA_PROPS, node->record);
    end_nested(e, nested);
}
