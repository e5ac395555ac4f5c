/* The program of Paddle 1 and 2: a ProgramDesc, in a .pdmodel or __model__ file. */
#include "formats/wire/protobuf.h"
#include "formats/paddle/reader.h"

enum { PROGRAM_BLOCKS = 1, PROGRAM_VERSION = 4, VERSION_NUMBER = 1, BLOCK_VARIABLES = 3, BLOCK_OPS = 4 };
enum { OP_INPUTS = 1, OP_OUTPUTS = 2, OP_TYPE = 3, OP_ATTRS = 4, SLOT_NAME = 1, SLOT_TENSORS = 2 };
enum { VARIABLE_NAME = 1, VARIABLE_TYPE = 2, VARIABLE_PERSISTS = 3, TYPE_KIND = 1, TYPE_DENSE = 3, TYPE_ARRAY = 4 };
enum { KIND_DENSE = 7, KIND_ARRAY = 13, DENSE_TENSOR = 1 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_TYPE = 2, SCALAR_BOOL = 2, SCALAR_INT = 3, SCALAR_REAL = 4 };

typedef enum { INTEGERS, FLOATS, DOUBLES, SCALARS, TEXT, TEXTS, TENSORS } Form;

/* By the attribute's type. */
static const struct {
    int field;
    Form form;
} attribute_fields[] = {
    {3, INTEGERS},  {4, FLOATS},    {5, TEXT},      {6, INTEGERS},  {7, FLOATS},    {8, TEXTS},
    {10, INTEGERS}, {11, INTEGERS}, {12, INTEGERS}, {13, INTEGERS}, {14, INTEGERS}, {15, INTEGERS},
    {16, DOUBLES},  {17, TENSORS},  {18, TENSORS},  {19, DOUBLES},  {20, SCALARS},  {21, SCALARS},
};

/* Paddle 3 gave these names to other operators. */
static const char *const old_names[][2] = {
    {"sum", "add_n"},
    {"flatten", "flatten2"},
    {"expand", "tile"},
    {"one_hot", "one_hot_v1"},
};

typedef struct {
    PaddleReader *r;
    VEC(Bytes) blocks; /* each loses its data when it is read */
    Map types;
    PaddleEnds feeds, fetches;
} ProgramReader;

bool paddle_is_protobuf(Bytes file) {
    if (!bytes_hold(file, 0, "\x0a", 1)) return false;
    size_t at = 1;
    while (at < file.size && at < 5 && file.data[at] >= 0x80)
        at++;
    return bytes_hold(file, at + 1, "\x08\x00\x10", 3); /* block 0, and then its parent */
}

static double real_of(uint64_t bits, Form form) {
    const union {
        uint64_t bits;
        double wide;
        float narrow;
    } number = {bits};
    return form == FLOATS ? number.narrow : number.wide;
}

static ForeignAttr read_numbers(Arena *arena, const char *name, Bytes message, int field, Form form) {
    VEC(int64_t) ints = {0};
    VEC(double) reals = {0};
    uint64_t bits;
    if (form == SCALARS) {
        FOR_EACH_ITEM (scalar, message, field) {
            ProtoNumbers real = proto_numbers(scalar, SCALAR_REAL, WIRE_FIXED64);
            const int64_t integer = proto_int(scalar, SCALAR_INT, proto_int(scalar, SCALAR_BOOL, 0));
            const bool is_real = proto_next_number(&real, &bits);
            if (!is_real) VEC_PUSH(arena, ints, integer);
            VEC_PUSH(arena, reals, is_real ? real_of(bits, DOUBLES) : (double)integer);
        }
    } else {
        const WireType wire = form == INTEGERS ? WIRE_VARINT : form == FLOATS ? WIRE_FIXED32 : WIRE_FIXED64;
        for (ProtoNumbers numbers = proto_numbers(message, field, wire); proto_next_number(&numbers, &bits);) {
            if (form == INTEGERS) VEC_PUSH(arena, ints, (int64_t)bits);
            VEC_PUSH(arena, reals, real_of(bits, form));
        }
    }
    return ints.count == reals.count ? foreign_ints_attr(arena, name, (Ints){ints.items, ints.count})
                                     : foreign_reals_attr(arena, name, reals.items, reals.count);
}

static Status read_attribute(PaddleReader *r, Bytes message, ForeignNode *node) {
    TRY(proto_check(r->diag, message, "an attribute"));
    const char *name = bytes_text(r->arena, proto_bytes(message, ATTRIBUTE_NAME));
    const int64_t type = proto_int(message, ATTRIBUTE_TYPE, -1);
    if (type < 0 || type >= COUNT_OF(attribute_fields)) return fail(r->diag, "attribute '%s' has no known type", name);
    const int field = attribute_fields[type].field;
    switch (attribute_fields[type].form) {
    case TENSORS:
        FOR_EACH_ITEM (tensor, message, field)
            VEC_PUSH(r->arena, node->inputs, (ForeignPort){name, bytes_text(r->arena, tensor)});
        break;
    case TEXT:
        VEC_PUSH(r->arena, node->attrs, (ForeignAttr){name, .text = bytes_text(r->arena, proto_bytes(message, field))});
        break;
    case TEXTS: VEC_PUSH(r->arena, node->attrs, (ForeignAttr){name, proto_has(message, field)}); break;
    default: VEC_PUSH(r->arena, node->attrs, read_numbers(r->arena, name, message, field, attribute_fields[type].form));
    }
    return OK;
}

static bool is_main_result(const char *slot) {
    return same_text(slot, "Out") || same_text(slot, "Output") || same_text(slot, "Y") || same_text(slot, "Boxes");
}

static Status read_ports(PaddleReader *r, Bytes op, int field, ForeignNode *node) {
    for (int pass = 0; pass < 2; pass++) {
        FOR_EACH_ITEM (message, op, field) {
            TRY(proto_check(r->diag, message, "an operator's slot"));
            const char *slot = bytes_text(r->arena, proto_bytes(message, SLOT_NAME));
            if (is_main_result(slot) == (pass == 1)) continue;
            FOR_EACH_ITEM (tensor, message, SLOT_TENSORS) {
                const ForeignPort port = {slot, bytes_text(r->arena, tensor)};
                if (field == OP_INPUTS) VEC_PUSH(r->arena, node->inputs, port);
                if (field == OP_OUTPUTS) VEC_PUSH(r->arena, node->outputs, port);
            }
        }
    }
    return OK;
}

static Status read_variable(ProgramReader *p, Bytes message, ForeignGraph *block) {
    PaddleReader *r = p->r;
    TRY(proto_check(r->diag, message, "a variable"));
    const char *name = bytes_text(r->arena, proto_bytes(message, VARIABLE_NAME));
    const Bytes described = proto_bytes(message, VARIABLE_TYPE);
    const int64_t kind = proto_int(described, TYPE_KIND, 0);
    if ((kind != KIND_DENSE && kind != KIND_ARRAY) || map_get_text(&p->types, name)) return OK;
    Type *type = *map_slot_text(r->arena, &p->types, name) = NEW(r->arena, Type);
    const Bytes tensor =
        proto_bytes(proto_bytes(described, kind == KIND_DENSE ? TYPE_DENSE : TYPE_ARRAY), DENSE_TENSOR);
    TRY_IN(paddle_read_tensor_type(r->diag, tensor, type), r->diag, "variable '%s'", name);
    if (kind == KIND_ARRAY) {
        ForeignNode *node = foreign_add_node(r->arena, block, "create_array", name);
        VEC_PUSH(r->arena, node->attrs,
                 foreign_ints_attr(r->arena, "dtype", INTS(paddle_dtype_number(dtype_name(type->dtype)))));
        VEC_PUSH(r->arena, node->outputs, (ForeignPort){NULL, name});
        paddle_define(r, block, name);
    } else if (block == &r->graph && proto_int(message, VARIABLE_PERSISTS, 0)) {
        VEC_PUSH(r->arena, r->weights, (PaddleWeight){name, *type});
        paddle_define(r, block, name);
    }
    return OK;
}

static int64_t int_attribute(const ForeignNode *node, const char *name) {
    const ForeignAttr *attr = foreign_find_attr(node, name);
    return attr && attr->ints && attr->count == 1 ? attr->ints[0] : -1;
}

static Status read_block(ProgramReader *p, int64_t index, ForeignGraph *block);

/* Leaves the condition as the first input. The first results of a conditional block are the tensors that it creates. */
static Status read_nested(ProgramReader *p, ForeignNode *node, bool is_loop) {
    PaddleReader *r = p->r;
    const ForeignNode listed = *node;
    const char *condition = NULL;
    for (int i = 0; i < listed.inputs.count; i++)
        if (same_text(listed.inputs.items[i].slot, is_loop ? "Condition" : "Cond"))
            condition = listed.inputs.items[i].tensor;
    if (!condition) return fail(r->diag, "a %s has no condition", node->op);
    *node = (ForeignNode){listed.op, listed.name, .attrs = listed.attrs};
    VEC_PUSH(r->arena, node->inputs, (ForeignPort){NULL, condition});

    ForeignGraph *block = NEW(r->arena, ForeignGraph);
    TRY(read_block(p, int_attribute(node, "sub_block"), block));
    if (is_loop) VEC_PUSH(r->arena, block->outputs, (ForeignEnd){condition, condition});
    for (int i = 0; i < listed.outputs.count && !is_loop; i++) {
        const char *name = listed.outputs.items[i].tensor;
        if (map_get_text(&r->owners, name) != block) continue;
        VEC_PUSH(r->arena, node->outputs, (ForeignPort){NULL, name});
        VEC_PUSH(r->arena, block->outputs, (ForeignEnd){name, name});
    }
    VEC_PUSH(r->arena, node->attrs, foreign_ints_attr(r->arena, "@created", INTS(node->outputs.count)));
    paddle_close_blocks(r, node, &block, 1);
    return OK;
}

static Status read_end(ProgramReader *p, const ForeignNode *node, bool is_feed) {
    if (node->inputs.count != 1 || node->outputs.count != 1) return fail(p->r->diag, "a %s is damaged", node->op);
    const char *name = is_feed ? node->outputs.items->tensor : node->inputs.items->tensor;
    const Type *type = map_get_text(&p->types, name);
    if (is_feed && (!type || !type->dtype)) return fail(p->r->diag, "the input '%s' has no supported type", name);
    PaddleEnds *ends = is_feed ? &p->feeds : &p->fetches;
    VEC_PUSH(p->r->arena, *ends, (PaddleEnd){int_attribute(node, "col"), {name, name, type ? *type : unknown_type()}});
    paddle_define(p->r, &p->r->graph, name);
    return OK;
}

static Status read_op(ProgramReader *p, Bytes message, ForeignGraph *block) {
    PaddleReader *r = p->r;
    TRY(proto_check(r->diag, message, "an operator"));
    ForeignNode *node = NEW(r->arena, ForeignNode);
    node->op = bytes_text(r->arena, proto_bytes(message, OP_TYPE));
    for (int i = 0; i < COUNT_OF(old_names); i++)
        if (same_text(node->op, old_names[i][0])) node->op = old_names[i][1];
    TRY(read_ports(r, message, OP_INPUTS, node));
    TRY(read_ports(r, message, OP_OUTPUTS, node));
    node->name = node->outputs.count ? node->outputs.items->tensor : node->op;
    FOR_EACH_ITEM (attribute, message, OP_ATTRS)
        TRY_IN(read_attribute(r, attribute, node), r->diag, "node '%s'", node->name);

    const bool is_feed = same_text(node->op, "feed"), is_loop = same_text(node->op, "while");
    if (is_feed || same_text(node->op, "fetch")) return read_end(p, node, is_feed);
    if (is_loop || same_text(node->op, "conditional_block")) TRY(read_nested(p, node, is_loop));
    if (same_text(node->op, "write_to_array")) VEC_PUSH(r->arena, node->inputs, (ForeignPort){"0", node->name});
    const Type *declared = map_get_text(&p->types, node->name);
    if (declared && shape_equal(&declared->shape, &SHAPE(1))) VEC_PUSH(r->arena, node->attrs, (ForeignAttr){"@vector"});
    for (int i = 0; i < node->outputs.count; i++)
        paddle_define(r, block, node->outputs.items[i].tensor);
    VEC_PUSH(r->arena, block->nodes, node);
    return OK;
}

static Status read_block(ProgramReader *p, int64_t index, ForeignGraph *block) {
    Diag *diag = p->r->diag;
    if (index < 0 || index >= p->blocks.count || !p->blocks.items[index].data)
        return fail(diag, "block %" PRId64 " is missing, or used twice", index);
    if (p->r->depth++ > MAX_NESTING)
        return fail_as(ERROR_UNSUPPORTED, diag, "blocks are nested more than %d deep", MAX_NESTING);
    const Bytes message = p->blocks.items[index];
    p->blocks.items[index].data = NULL;
    TRY(proto_check(diag, message, "a block"));
    FOR_EACH_ITEM (variable, message, BLOCK_VARIABLES)
        TRY(read_variable(p, variable, block));
    FOR_EACH_ITEM (op, message, BLOCK_OPS)
        TRY(read_op(p, op, block));
    p->r->depth--;
    return OK;
}

Status paddle_read_protobuf(PaddleReader *r, Bytes file) {
    ProgramReader p = {r};
    TRY(proto_check(r->diag, file, "the program"));
    r->is_before_3 = proto_int(proto_bytes(file, PROGRAM_VERSION), VERSION_NUMBER, 0) < 3000000;
    FOR_EACH_ITEM (block, file, PROGRAM_BLOCKS)
        VEC_PUSH(r->arena, p.blocks, block);
    TRY(read_block(&p, 0, &r->graph));
    paddle_set_ends(r, p.feeds, p.fetches);
    return OK;
}
