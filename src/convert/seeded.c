#include "convert/seeded.h"

#include "convert/difference.h"
#include "ops/ops.h"

#include <math.h>

enum { MOST_FOLLOWED = 256, SAMPLE_RATE = 16000 };

static void add_special(Hints *hints, double x) {
    for (int i = 0; i < hints->special_count; i++)
        if (hints->specials[i] == x) return;
    if (hints->special_count < MAX_SPECIALS && isfinite(x)) hints->specials[hints->special_count++] = x;
}

static void note_table(Hints *hints, const Value *table, int64_t given_axis) {
    Diag ignored;
    int axis;
    if (checked_axis(&ignored, given_axis, value_rank(table), &axis) != OK) return;
    const Dim size = table->type.shape.dims[axis];
    if (dim_is_const(size) && (!hints->table_size || size < hints->table_size)) hints->table_size = size;
}

static void note_reader(Hints *hints, const Node *node, int index) {
    const OpDef *op = node->op;
    if (index == 1 && (op == &op_Gather || op == &op_GatherElements || op == &op_ScatterElements))
        note_table(hints, node->in[0], attr_int(node->attrs, "axis", 0));
    if (op == &op_MsEmbedLayerNormalization && index < 2 && node_input(node, 2 + 2 * index))
        note_table(hints, node->in[2 + 2 * index], 0);
    const Tensor *other = op == &op_Equal ? node->in[1 - index]->type.constant : NULL;
    if (other && other->count == 1 && dtype_in(other->dtype, NUMBER_TYPES)) add_special(hints, tensor_real(other, 0));
}

static bool keeps_values(const OpDef *op) {
    return (op->flags & OP_RESHAPES) || op == &op_Cast || op == &op_Slice || op == &op_Transpose || op == &op_Expand;
}

Hints find_hints(Arena *scratch, const Value *input) {
    const char *name = input->name;
    Hints hints = {.is_mask = strcasestr(name, "mask"), .is_length = strcasestr(name, "len")};
    VEC(const Value *) values = {0};
    VEC_PUSH(scratch, values, input);
    for (int i = 0; i < values.count && i < MOST_FOLLOWED; i++) {
        FOR_EACH_USE (use, values.items[i]) {
            const Node *node = use->user;
            if (!node->op || node->failure) continue;
            note_reader(&hints, node, use->index);
            if (use->index == 0 && keeps_values(node->op)) VEC_PUSH(scratch, values, node->out[0]);
            for (int b = 0; b < node->body_count && use->index >= node_operand_count(node); b++) {
                const Graph *body = node->bodies[b];
                VEC_PUSH(scratch, values, body->inputs.items[body->inputs.count - node->in_count + use->index]);
            }
        }
    }
    if (same_text(name, "sr") || (strcasestr(name, "sampl") && strcasestr(name, "rate")))
        add_special(&hints, SAMPLE_RATE);
    return hints;
}

static double between(Style *style, double low, double high) {
    return low + (high - low) * random_unit(&style->random);
}

static double seeded_real(Style *style) {
    const double x = between(style, -1, 1), x4 = x * x * x * x;
    switch (style->reals) {
    case REALS_SIGNED: return x * (1 + 7 * x4 * x4 * x4 * x4); /* mostly near 1, but far enough out to meet a clip */
    case REALS_POSITIVE: return 0.5 + 0.45 * x;
    case REALS_TINY: return 0.01 * x; /* where an epsilon matters */
    default: return 127.5 + 127.5 * x;
    }
}

static double seeded_int(DType dtype, const Hints *hints, Style *style, int64_t index) {
    const bool is_free = style->ints <= INTS_POSITIVE;
    if (is_free && hints->table_size) return floor(between(style, 0, (double)hints->table_size));
    if (is_free && hints->is_length && style->length) return (double)style->length;
    const bool is_narrow = dtype_size(dtype) == 1;
    const double low = fmax((double)dtype_int_min(dtype), is_narrow ? -128 : -9);
    switch (style->ints) {
    case INTS_WIDE: return floor(between(style, low, is_narrow ? (double)dtype_int_max(dtype) + 1 : 10));
    case INTS_POSITIVE: return floor(between(style, 1, 4));
    case INTS_BITS: return floor(between(style, 0, 2));
    case INTS_COUNTING: return (double)index;
    default: return style->ints == INTS_ONES;
    }
}

/* Each row is padded at its end, the first one least. */
static double seeded_mask(const Tensor *tensor, const Style *style, int64_t index) {
    const int64_t length = tensor->shape.dims[tensor->shape.rank - 1], row = index / length;
    return style->ints >= INTS_ONES || index % length < length - (1 + row % 2) * length / 5;
}

static double seeded_element(const Tensor *tensor, const Hints *hints, Style *style, int64_t index) {
    const DType dtype = tensor->dtype;
    /* A single value is likely to choose a branch, so each style takes another. */
    if (tensor->count == 1 && dtype == DT_BOOL) return style->ints % 2 == 0;
    if (tensor->count == 1 && (int)style->ints < hints->special_count) return hints->specials[style->ints];
    if (tensor->count > 1 && hints->is_mask) return seeded_mask(tensor, style, index);
    if (tensor->count > 1 && hints->special_count && style->ints <= INTS_POSITIVE && index % 8 == 2)
        return hints->specials[index / 8 % hints->special_count];
    if (dtype == DT_BOOL) return between(style, 0, 1) < 0.5;
    return dtype_is_int(dtype) ? seeded_int(dtype, hints, style, index) : seeded_real(style);
}

static void fill_strings(const Tensor *tensor, Style *style) {
    static const char *const words[] = {"the", "Quick brown", "fox", "a-b.c", "12", "0.5", "-3", "7"};
    const int first = style->ints == INTS_WIDE ? 0 : COUNT_OF(words) / 2; /* the others are numerals */
    for (int64_t i = 0; i < tensor->count; i++) {
        const char *word = words[(int)between(style, first, COUNT_OF(words))];
        ((String *)tensor->data)[i] = (String){word, strlen(word)};
    }
}

void fill_seeded(const Tensor *tensor, const Hints *hints, Style *style) {
    if (tensor->dtype == DT_STRING) {
        fill_strings(tensor, style);
        return;
    }
    const Tensor view = real_view(tensor);
    double reals[STRETCH];
    FOR_EACH_STRETCH (start, length, view.count) {
        for (int64_t i = 0; i < length; i++)
            reals[i] = seeded_element(&view, hints, style, start + i);
        store_reals(view.dtype, tensor_at(&view, start), length, reals);
    }
}

void vary_seeded(const Tensor *tensor, Style *style) {
    const Tensor view = real_view(tensor);
    for (int64_t i = 0; i < view.count && view.dtype != DT_STRING; i++) {
        const double x = tensor_real(&view, i), factor = between(style, 1.25, 1.75);
        if (dtype_is_float(view.dtype))
            tensor_set_real(&view, i, x == 0 ? factor - 1 : x * factor);
        else
            tensor_set_int(&view, i, tensor_int(&view, i) ^ 1);
    }
}
