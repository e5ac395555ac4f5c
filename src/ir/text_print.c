#include "ir/text.h"
#include "ir/text_literal.h"

#include <ctype.h>

enum { MAX_LISTED_ELEMENTS = 8, MAX_NESTED_CALLS = 24 };

typedef struct {
    Text *text;
    TextStyle style;
    DimPool *dims;
    Map names;  /* from values */
    Map taken;  /* the names in use */
    Map depths; /* from the nodes that are nested in their reader, to how many calls deep they are */
    int next_number;
} Printer;

static void put(Printer *p, const char *text) { text_append(p->text, text, strlen(text)); }
static void separate(Printer *p, int64_t index, const char *separator) { put(p, index ? separator : ""); }

static void print_quoted(Printer *p, const char *quote, String string) {
    put(p, quote);
    for (size_t i = 0; i < string.length; i++) {
        if (string.data[i] == *quote || string.data[i] == '\\') put(p, "\\");
        text_append(p->text, &string.data[i], 1);
    }
    put(p, quote);
}

static void print_string(Printer *p, const char *string) { print_quoted(p, "\"", (String){string, strlen(string)}); }

static void print_name(Printer *p, const char *name) {
    Scanner s = {.at = name};
    bool is_plain = isalpha((unsigned char)name[0]) && !scan_sees_constant(&s) && !same_text(name, "return");
    for (const char *at = name; *at; at++)
        is_plain &= is_name_character(*at);
    if (is_plain)
        put(p, name);
    else
        print_quoted(p, "`", (String){name, strlen(name)});
}

/* In a form that cannot be read as an integer. */
static void print_real(Printer *p, double x, bool is_double) {
    const RealText digits = real_text(x, is_double);
    text_printf(p->text, "%s%s", digits.text, strpbrk(digits.text, ".en") ? "" : ".0");
}

static void print_type(Printer *p, const Type *type) {
    text_printf(p->text, "%s%s%s", type->is_optional ? "optional " : "", type->is_sequence ? "sequence " : "",
                dtype_info[type->dtype].shorthand);
    if (!type->dtype) return;
    put(p, is_ranked(type) ? "[" : "[...");
    for (int i = 0; i < type->shape.rank; i++) {
        separate(p, i, ",");
        const char *name = dim_parts(p->dims, type->shape.dims[i]).name;
        if (name)
            print_name(p, name);
        else
            dim_print(p->text, p->dims, type->shape.dims[i]);
    }
    put(p, "]");
}

static void print_element(Printer *p, const Tensor *tensor, int64_t i) {
    if (tensor->dtype == DT_STRING)
        print_quoted(p, "\"", ((const String *)tensor->data)[i]);
    else if (tensor->dtype == DT_BOOL)
        put(p, tensor_int(tensor, i) ? "true" : "false");
    else if (dtype_is_float(tensor->dtype))
        print_real(p, tensor_real(tensor, i), tensor->dtype == DT_F64);
    else
        text_printf(p->text, tensor->dtype == DT_U64 ? "%" PRIu64 : "%" PRId64, tensor_int(tensor, i));
}

static bool shows_elements(const Printer *p, const Tensor *tensor) {
    if (tensor->is_sequence || tensor->is_absent || tensor->dtype == DT_C64 || tensor->dtype == DT_C128) return false;
    const bool only_one = p->style == TEXT_OUTLINE && dtype_is_float(tensor->dtype);
    return p->style == TEXT_FULL || tensor->count <= (only_one ? 1 : MAX_LISTED_ELEMENTS);
}

static void print_tensor(Printer *p, const Tensor *tensor) {
    const DTypeSet implied = BIT(DT_I64) | (tensor->count ? BIT(DT_F32) | BIT(DT_BOOL) | BIT(DT_STRING) : 0);
    const bool needs_type = !shows_elements(p, tensor) || tensor->shape.rank > 1 || !dtype_in(tensor->dtype, implied);
    const Type type = type_of(tensor);
    if (needs_type) print_type(p, &type);
    if (!shows_elements(p, tensor)) return;
    put(p, needs_type ? "{" : tensor->shape.rank ? "[" : "");
    for (int64_t i = 0; i < tensor->count; i++) {
        separate(p, i, ",");
        print_element(p, tensor, i);
    }
    put(p, needs_type ? "}" : tensor->shape.rank ? "]" : "");
}

static void print_attr(Printer *p, const Attr *attr) {
    text_printf(p->text, "%s=", attr->name);
    switch (attr->kind) {
    case ATTR_INT:
        if ((same_text(attr->name, "to") || same_text(attr->name, "dtype")) && dtype_exists(attr->integer))
            put(p, dtype_info[attr->integer].shorthand);
        else
            text_printf(p->text, "%" PRId64, attr->integer);
        break;
    case ATTR_FLOAT: print_real(p, attr->real, false); break;
    case ATTR_STRING: print_string(p, attr->string); break;
    case ATTR_TENSOR: print_tensor(p, attr->tensor); break;
    case ATTR_TYPE: print_type(p, attr->type); break;
    default:
        put(p, "[");
        for (int i = 0; i < attr->count; i++) {
            separate(p, i, ",");
            if (attr->kind == ATTR_INTS) text_printf(p->text, "%" PRId64, attr->ints[i]);
            if (attr->kind == ATTR_FLOATS) print_real(p, attr->floats[i], false);
            if (attr->kind == ATTR_STRINGS) print_string(p, attr->strings[i]);
        }
        put(p, "]");
    }
}

/* Gives the value a name that nothing else has, its own if that is wanted and free. */
static void print_new_name(Printer *p, const Value *value, bool keep) {
    Arena *arena = p->text->arena;
    const char *name = keep ? value->name : NULL;
    while (!name || map_get_text(&p->taken, name))
        name = arena_printf(arena, "t%d", p->next_number++);
    *map_slot_text(arena, &p->taken, name) = (void *)name;
    *map_slot_pointer(arena, &p->names, value) = (void *)name;
    print_name(p, name);
}

static void print_call(Printer *p, const Node *node);
static void print_graph(Printer *p, const Graph *graph, const Node *owner);

static void print_value(Printer *p, const Value *value) {
    const char *name = map_get_pointer(&p->names, value);
    if (!value)
        put(p, "_");
    else if (name)
        print_name(p, name);
    else if (value->producer && map_get_pointer(&p->depths, value->producer))
        print_call(p, value->producer);
    else if (is_const(value))
        print_tensor(p, value->type.constant);
    else
        put(p, "undefined");
}

static void start_line(Printer *p, int depth) {
    if (p->style == TEXT_OUTLINE)
        put(p, depth ? " " : "");
    else
        text_printf(p->text, "\n%*s", 4 * depth, "");
}

static void print_call(Printer *p, const Node *node) {
    if (node->op->domain) text_printf(p->text, "%s.", node->op->domain);
    put(p, node->op->name);
    for (int i = 0; i < node->attrs.count; i++) {
        put(p, i ? ", " : "<");
        print_attr(p, &node->attrs.items[i]);
    }
    put(p, node->attrs.count ? ">(" : "(");
    for (int i = 0; i < node_operand_count(node); i++) {
        separate(p, i, ", ");
        print_value(p, node->in[i]);
    }
    put(p, ")");
    for (int i = 0; i < node->body_count; i++) {
        put(p, " { ");
        print_graph(p, node->bodies[i], node);
        start_line(p, node->graph->depth);
        put(p, p->style == TEXT_OUTLINE && !node->graph->depth ? " }" : "}");
    }
}

/* Decides whether the node is printed within its reader. */
static bool nests(Printer *p, const Node *node) {
    if (p->style != TEXT_OUTLINE || node->out_count != 1 || !has_one_use(node->out[0])) return false;
    if (node->out[0]->uses->index >= node_operand_count(node->out[0]->uses->user)) return false;
    int depth = 1;
    for (int i = 0; i < node->in_count; i++) {
        const int *inner = node->in[i] ? map_get_pointer(&p->depths, node->in[i]->producer) : NULL;
        if (inner && *inner >= depth) depth = *inner + 1;
    }
    if (depth > MAX_NESTED_CALLS) return false;
    *map_slot_pointer(p->text->arena, &p->depths, node) = arena_copy(p->text->arena, &depth, sizeof depth);
    return true;
}

static void print_statement(Printer *p, const Node *node) {
    start_line(p, node->graph->depth);
    for (int i = 0; i < node->out_count; i++) {
        separate(p, i, ", ");
        print_new_name(p, node->out[i], false);
    }
    put(p, " = ");
    print_call(p, node);
    if (p->style == TEXT_OUTLINE) put(p, node->graph->depth ? ";" : "; ");
    if (p->style != TEXT_LISTING) return;
    for (int i = 0; i < node->out_count; i++) {
        put(p, i ? ", " : "  # ");
        print_type(p, &node->out[i]->type);
    }
    if (node->origins.count) text_printf(p->text, " from %s", node->origins.names[0]);
}

static void print_inputs(Printer *p, const Graph *graph, const Node *owner) {
    const int own_count = graph->inputs.count - (owner ? owner->capture_count : 0);
    put(p, "(");
    for (int i = 0; i < own_count; i++) {
        const Value *input = graph->inputs.items[i];
        separate(p, i, ", ");
        print_new_name(p, input, true);
        if (owner) continue;
        put(p, ": ");
        print_type(p, &input->type);
        if (!input->default_value) continue;
        put(p, " = ");
        print_tensor(p, input->default_value);
    }
    put(p, ")");
    for (int i = own_count; owner && i < graph->inputs.count; i++) {
        void *name = map_get_pointer(&p->names, owner->in[node_operand_count(owner) + i - own_count]);
        *map_slot_pointer(p->text->arena, &p->names, graph->inputs.items[i]) = name;
    }
}

static void print_graph(Printer *p, const Graph *graph, const Node *owner) {
    const size_t start = p->text->length;
    print_inputs(p, graph, owner);
    if (p->style == TEXT_OUTLINE && !owner) p->text->data[p->text->length = start] = '\0';
    FOR_EACH_NODE (node, graph)
        if (!nests(p, node)) print_statement(p, node);
    start_line(p, graph->depth);
    put(p, "return ");
    for (int i = 0; i < graph->sink->in_count; i++) {
        separate(p, i, ", ");
        print_value(p, graph->sink->in[i]);
        if (owner || p->style == TEXT_OUTLINE || !graph->output_names[i]) continue;
        put(p, " as ");
        print_name(p, graph->output_names[i]);
    }
}

void graph_print(Text *text, const Graph *graph, TextStyle style) {
    print_graph(&(Printer){text, style, .dims = graph->module->dims}, graph, NULL);
}
