#include "formats/tflite/write/builtin.h"

enum { LOWEST_CODE = BUILTIN_ATTENTION };

static const struct {
    OpDef op;
    int options_type;
} builtins[] = {
#define BUILTIN(builtin, code, options)                                                                                \
    [(code)-LOWEST_CODE] = {{#builtin, .version = (code), .params = builtins}, options},
#include "formats/tflite/builtins.def"
#undef BUILTIN
};

const OpDef *builtin_op(Builtin code) { return &builtins[code - LOWEST_CODE].op; }
bool is_builtin(const Node *node) { return node && node->op && node->op->params == builtins; }
Builtin builtin_code(const Node *node) { return (Builtin)node->op->version; }
int builtin_options_type(const Node *node) { return builtins[builtin_code(node) - LOWEST_CODE].options_type; }

int64_t builtin_option(const Node *node, FlatField field) {
    const Ints options = builtin_options(node);
    for (int i = 0; i < options.count; i += 2)
        if (options.items[i] == field) return options.items[i + 1];
    return flat_default(field);
}

void set_builtin_option(Node *node, FlatField field, int64_t value) {
    Arena *arena = node->graph->module->arena;
    const Ints old = builtin_options(node);
    int64_t *options = NEW_ARRAY(arena, int64_t, old.count + 2);
    copy_bytes(options, old.items, (size_t)old.count * sizeof *options);
    int at = 0;
    while (at < old.count && options[at] != field)
        at += 2;
    options[at] = field;
    options[at + 1] = value;
    node->attrs =
        attrs_with(arena, node->attrs, ints_attr("options", (Ints){options, (int)max_i64(old.count, at + 2)}));
}

bool tensor_type_of(DType dtype, TensorType *type) {
    static const TensorType types[DT_COUNT] = {
        [DT_F16] = TensorType_FLOAT16, [DT_BF16] = TensorType_BFLOAT16, [DT_F64] = TensorType_FLOAT64,
        [DT_I8] = TensorType_INT8,     [DT_I16] = TensorType_INT16,     [DT_I32] = TensorType_INT32,
        [DT_I64] = TensorType_INT64,   [DT_U8] = TensorType_UINT8,      [DT_U16] = TensorType_UINT16,
        [DT_U32] = TensorType_UINT32,  [DT_U64] = TensorType_UINT64,    [DT_BOOL] = TensorType_BOOL};
    *type = types[dtype];
    return dtype == DT_F32 || *type != TensorType_FLOAT32;
}
