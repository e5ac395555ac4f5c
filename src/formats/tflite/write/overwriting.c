/* LiteRT lets a RESHAPE share its operand's memory, and arithmetic overwrite an operand that has no other reader. It
 * counts the readers of the first and the last tensor in such a chain, but not of those between. */
#include "formats/tflite/write/select.h"

static bool overwrites(const Node *node) {
    static const int codes[] = {BUILTIN_ADD, BUILTIN_SUB,     BUILTIN_MUL,
                                BUILTIN_DIV, BUILTIN_SOFTMAX, BUILTIN_DYNAMIC_UPDATE_SLICE};
    for (int i = 0; node && i < COUNT_OF(codes); i++)
        if (node->op == builtin_op(codes[i])) return true;
    return false;
}

/* Whether overwriting the value would change one that others read, and that LiteRT overlooks. */
static bool hides_readers(const Value *value) {
    while (has_one_use(value) && made_by(value, BUILTIN_RESHAPE)) {
        value = value->producer->in[0];
        if (!has_one_use(value)) return made_by(value, BUILTIN_RESHAPE) || overwrites(value->producer);
    }
    return false;
}

void protect_shared_values(Diag *diag, Graph *graph) {
    FOR_EACH_NODE (node, graph)
        for (int i = 0; overwrites(node) && i < node->in_count; i++) {
            Value *x = node->in[i];
            if (!dtype_in(x->type.dtype, ARITHMETIC) || !hides_readers(x)) continue;
            /* A copy that XNNPACK takes too. */
            Builder b = builder_before(diag, node);
            node_set_input(node, i, emit(&b, BUILTIN_MAXIMUM, NO_OPTIONS, VALUES(x, x), x->type.dtype, shape_of(x)));
        }
}
