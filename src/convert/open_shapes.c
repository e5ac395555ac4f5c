/* Replaces the shapes that a model declares for its inputs. */
#include "convert/open_steps.h"
#include "ir/verify.h"

#include <ctype.h>

typedef struct {
    Diag *diag;
    Arena *arena;
    DimPool *dims;
} Parser;

static char *trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static char *strip_brackets(char *text) {
    const size_t length = strlen(text);
    if (!(text[0] == '[' && text[length - 1] == ']') && !(text[0] == '(' && text[length - 1] == ')')) return text;
    text[length - 1] = '\0';
    return trim(text + 1);
}

static Status parse_dim(const Parser *p, const char *word, Dim *dim) {
    const bool is_nameless = same_text(word, "?") || same_text(word, "-1");
    if (is_nameless || isalpha((unsigned char)word[0]) || word[0] == '_') {
        *dim = dim_symbol(p->dims, is_nameless ? NULL : word);
        return OK;
    }
    bool is_size = *word != '\0';
    *dim = 0;
    for (const char *digit = word; *digit && is_size; digit++)
        is_size = isdigit((unsigned char)*digit) && !__builtin_mul_overflow(*dim, 10, dim) &&
                  !__builtin_add_overflow(*dim, *digit - '0', dim);
    if (is_size) return OK;
    return fail_as(ERROR_ARGUMENT, p->diag, "'%s' is neither a size nor a name; write a shape as N,3,224,224", word);
}

/* An x separates only where no comma or bracket does, and not in a vector's shape, which may be a name like max_len. */
static Status parse_shape(const Parser *p, const char *spec, bool is_vector, Shape *shape) {
    const char *separator = is_vector || strpbrk(spec, ",[(") ? "," : "x";
    *shape = SCALAR_SHAPE;
    for (char *word = strip_brackets(trim(arena_strdup(p->arena, spec))), *next; *word; word = next) {
        next = word + strcspn(word, separator);
        if (*next) *next++ = '\0';
        TRY(check_rank(p->diag, shape->rank + 1));
        TRY(parse_dim(p, trim(word), &shape->dims[shape->rank++]));
    }
    return OK;
}

static Status find_input(const Parser *p, const Graph *graph, const char *name, Value **input) {
    VEC(Value *) required = {0};
    for (int i = 0; i < graph->inputs.count; i++) {
        *input = graph->inputs.items[i];
        if (name && same_text((*input)->name, module_unalias(graph->module, name))) return OK;
        if (!(*input)->default_value) VEC_PUSH(p->arena, required, *input);
    }
    if (!name && required.count == 1) {
        *input = required.items[0];
        return OK;
    }
    const char *names = list_names(p->arena, required.items, required.count);
    if (name)
        return fail_as(ERROR_ARGUMENT, p->diag, "there is no input '%s' to shape%s; the model has %s", name,
                       hint_name(name, required.items, required.count).text, names);
    return fail_as(ERROR_ARGUMENT, p->diag, "a shape needs the name of its input; the model has %s", names);
}

static Status override_shape(const Parser *p, Value *input, const char *spec) {
    if (input->type.is_sequence) return fail_as(ERROR_ARGUMENT, p->diag, "a sequence takes no shape");
    Shape shape;
    TRY(parse_shape(p, spec, value_rank(input) == 1, &shape));
    if (is_ranked(&input->type) && shape.rank != value_rank(input)) {
        Text declared = text_start(p->arena);
        type_print(&declared, p->dims, &input->type);
        return fail_as(ERROR_ARGUMENT, p->diag, "it has rank %d, but the input is %s", shape.rank, declared.data);
    }
    input->type.shape = shape;
    if (!input->default_value) return OK;
    /* A default of another shape is no longer a value that the input can take. */
    const Type fallback = type_of(input->default_value);
    if (types_conflict(&input->type, &fallback)) input->default_value = NULL;
    return OK;
}

/* The sizes that the file declares for the outputs held for its own inputs. */
static void forget_declared_sizes(Graph *graph) {
    if (!graph->declared_outputs) return;
    Type *types =
        arena_copy(graph->module->arena, graph->declared_outputs, (size_t)graph->sink->in_count * sizeof(Type));
    for (int i = 0; i < graph->sink->in_count; i++)
        types[i].shape = shape_unknown(types[i].shape.rank);
    graph->declared_outputs = types;
}

Status override_shapes(Diag *diag, Arena *scratch, Graph *graph, const OpenOptions *options) {
    const Parser p = {diag, scratch, graph->module->dims};
    for (int i = 0; i < options->shape_count; i++) {
        const ShapeOption *option = &options->shapes[i];
        Value *input;
        TRY(find_input(&p, graph, option->name, &input));
        TRY_IN(override_shape(&p, input, option->spec), diag, "the shape '%s' for input '%s'", option->spec,
               input->name);
    }
    if (options->shape_count) forget_declared_sizes(graph);
    return OK;
}
