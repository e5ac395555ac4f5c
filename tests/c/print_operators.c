/* Prints the operators' definitions and the changes between opsets as JSON, for tools/operators.py. */
#include "formats/onnx/lower.h"

#include <stdio.h>

static const char *or_empty(const char *text) { return text ? text : ""; }

static void print_op(const OpDef *op) {
    printf("{\"name\": \"%s\", \"domain\": \"%s\", \"signature\": \"%s\", \"attributes\": \"%s\", \"bodies\": \"%s\", "
           "\"types\": [%" PRIu32 ", %" PRIu32 ", %" PRIu32 "], \"is_private\": %d}",
           op->name, or_empty(op->domain), op->signature, or_empty(op->attrs), or_empty(op->bodies), op->types[0],
           op->types[1], op->types[2], (op->flags & OP_PRIVATE) != 0);
}

static void print_change(const OpsetChange *change) {
    const bool is_addition = change->kind == INPUT_ADDED || change->kind == OUTPUT_ADDED ||
                             change->kind == ATTR_ADDED || change->kind == CHOICE_ADDED || change->kind == RELAXED;
    printf("{\"since\": %" PRId64 ", \"ops\": \"%s\", \"attribute\": \"%s\", \"name\": \"%s\", \"is_reworked\": %d, "
           "\"is_addition\": %d, \"index\": %d}",
           change->since, or_empty(change->ops), or_empty(change->attr.name), or_empty(change->name),
           change->kind == REWORKED, is_addition, change->index);
}

static void print_addition(const Addition *addition) {
    printf("{\"since\": %" PRId64 ", \"ops\": \"%s\", \"types\": %" PRIu32 ", \"is_of_containers\": %d}",
           addition->since, or_empty(addition->ops), addition->types, addition->sequences || addition->optionals);
}

int main(void) {
    printf("{\"shorthands\": [\"\"");
    for (int i = DT_F32; i < DT_COUNT; i++)
        printf(", \"%s\"", dtype_info[i].shorthand);
    printf("],\n\"operators\": [\n");
    for (int i = 0; i < core_ops.count; i++) {
        print_op(core_ops.ops[i]);
        puts(i + 1 < core_ops.count ? "," : "],\n\"changes\": [");
    }
    for (int i = 0; i < opset_change_count; i++) {
        print_change(&opset_changes[i]);
        puts(i + 1 < opset_change_count ? "," : "],\n\"additions\": [");
    }
    for (int i = 0; i < opset_addition_count; i++) {
        print_addition(&opset_additions[i]);
        puts(i + 1 < opset_addition_count ? "," : "]}");
    }
    return 0;
}
