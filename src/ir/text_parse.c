#include "ir/builder.h"
#include "ir/text.h"
#include "ir/text_literal.h"

enum { MAX_CALL_DEPTH = 100 };

typedef VEC(Value *) ValueList;
typedef VEC(const char *) NameList;

/* A node being read. Its captures join its inputs as its bodies mention them. */
typedef struct {
    ValueList in;
    int operand_count;
    VEC(Graph *) bodies;
} Call;

typedef struct Scope {
    Scanner *s;
    Graph *graph;
    Map values;
    int call_depth;
    struct Scope *outer; /* these two are NULL except in a body */
    Call *owner;
} Scope;

static Arena *scope_arena(const Scope *scope) { return scope->s->module->arena; }

static Value *capture(Scope *scope, Value *outside) {
    Call *call = scope->owner;
    int at = call->operand_count;
    while (at < call->in.count && call->in.items[at] != outside)
        at++;
    if (at == call->in.count) {
        VEC_PUSH(scope_arena(scope), call->in, outside);
        for (int i = 0; i < call->bodies.count; i++)
            graph_add_input(call->bodies.items[i], NULL, outside->type);
    }
    return scope->graph->inputs.items[scope->graph->inputs.count - (call->in.count - at)];
}

static Value *look_up(Scope *scope, const char *name) {
    Value *value = map_get_text(&scope->values, name);
    if (value || !scope->outer) return value;
    value = look_up(scope->outer, name);
    return value ? capture(scope, value) : NULL;
}

static Status define(Scope *scope, const char *name, Value *value) {
    void **slot = map_slot_text(scope_arena(scope), &scope->values, name);
    if (*slot) return fail(scope->s->diag, "'%s' is defined twice", name);
    if (!value) return fail(scope->s->diag, "'%s' needs a value", name);
    *slot = value;
    if (!value->name) value->name = name;
    return OK;
}

static Status expect_name(Scanner *s, const char **name) {
    *name = scan_name(s);
    return *name ? OK : fail(s->diag, "expected a name");
}

static Status find_op(Scanner *s, const char *name, const OpDef **op) {
    const char *dot = strrchr(name, '.');
    const char *domain = dot ? arena_text(s->module->arena, name, (size_t)(dot - name)) : NULL;
    *op = op_find(s->module->ops, domain, dot ? dot + 1 : name);
    return *op ? OK : fail(s->diag, "there is no operator %s", name);
}

static Status parse_graph(Scope *scope);
static Status parse_expression(Scope *scope, const char *origin, int count, Value **out);

static Status parse_operands_and_bodies(Scope *scope, Call *call) {
    Scanner *s = scope->s;
    TRY(scan_expect(s, "("));
    FOR_EACH_ITEM (s, ")") {
        Value *operand;
        TRY(parse_expression(scope, NULL, 1, &operand));
        VEC_PUSH(scope_arena(scope), call->in, operand);
    }
    call->operand_count = call->in.count;
    while (scan_accept(s, "{")) {
        if (scope->graph->depth >= MAX_NESTING) return fail(s->diag, "bodies nest too deeply");
        Graph *body = graph_create(s->module, scope->graph->depth + 1);
        VEC_PUSH(scope_arena(scope), call->bodies, body);
        TRY(parse_graph(&(Scope){s, body, .call_depth = scope->call_depth, .outer = scope, .owner = call}));
        TRY(scan_expect(s, "}"));
    }
    return OK;
}

static Status parse_call(Scope *scope, const char *name, const char *origin, int count, Value **out) {
    Scanner *s = scope->s;
    const OpDef *op;
    Attrs attrs;
    Call call = {0};
    TRY(find_op(s, name, &op));
    TRY(scan_attrs(s, op, &attrs));
    if (++scope->call_depth > MAX_CALL_DEPTH) return fail(s->diag, "calls nest too deeply");
    TRY(parse_operands_and_bodies(scope, &call));
    scope->call_depth--;
    if (call.bodies.count && !op->bodies) return fail(s->diag, "%s takes no bodies", name);

    Builder b = builder_at_end(s->diag, scope->graph);
    if (origin) b.origins = (Origins){arena_copy(scope_arena(scope), &origin, sizeof origin), 1};
    const Values in = {call.in.items, call.in.count};
    Value **built = op->bodies ? build_with_bodies(&b, op, attrs, in, count, call.bodies.items, call.bodies.count,
                                                   call.in.count - call.operand_count)
                               : build_outputs(&b, op, attrs, in, count);
    copy_bytes(out, built, (size_t)count * sizeof(Value *));
    return b.status;
}

static Status parse_expression(Scope *scope, const char *origin, int count, Value **out) {
    Scanner *s = scope->s;
    *out = NULL;
    if (scan_accept(s, "_")) return OK;
    if (scan_sees_constant(s)) {
        const Tensor *tensor;
        TRY(scan_constant(s, &tensor));
        *out = graph_constant(scope->graph, tensor);
        return OK;
    }
    const char *name;
    TRY(expect_name(s, &name));
    if (scan_sees(s, "(") || scan_sees(s, "<")) return parse_call(scope, name, origin, count, out);
    *out = look_up(scope, name);
    return *out ? OK : fail(s->diag, "'%s' is not defined", name);
}

static Status parse_statement(Scope *scope) {
    Scanner *s = scope->s;
    NameList names = {0};
    do {
        VEC_PUSH(scope_arena(scope), names, NULL);
        TRY(expect_name(s, &names.items[names.count - 1]));
    } while (scan_accept(s, ","));
    TRY(scan_expect(s, "="));
    Value **values = NEW_ARRAY(scope_arena(scope), Value *, names.count);
    TRY(parse_expression(scope, names.items[0], names.count, values));
    for (int i = 0; i < names.count; i++)
        if (!same_text(names.items[i], "_")) TRY(define(scope, names.items[i], values[i]));
    scan_accept(s, ";");
    return OK;
}

static Status parse_inputs(Scope *scope) {
    Scanner *s = scope->s;
    TRY(scan_expect(s, "("));
    FOR_EACH_ITEM (s, ")") {
        const char *name;
        Type type = unknown_type();
        TRY(expect_name(s, &name));
        if (scan_accept(s, ":")) TRY(scan_type(s, &type));
        Value *input = graph_add_input(scope->graph, name, type);
        if (scan_accept(s, "=")) TRY(scan_constant(s, &input->default_value));
        TRY(define(scope, name, input));
    }
    const Call *owner = scope->owner;
    for (int i = owner ? owner->operand_count : 0; owner && i < owner->in.count; i++)
        graph_add_input(scope->graph, NULL, owner->in.items[i]->type);
    return OK;
}

static Status parse_outputs(Scope *scope) {
    Scanner *s = scope->s;
    ValueList values = {0};
    NameList names = {0};
    do {
        Value *value;
        TRY(parse_expression(scope, NULL, 1, &value));
        if (!value) return fail(s->diag, "an output cannot be omitted");
        const char *name = value->name ? value->name : arena_printf(scope_arena(scope), "output%d", values.count);
        if (scan_accept(s, "as")) TRY(expect_name(s, &name));
        VEC_PUSH(scope_arena(scope), values, value);
        VEC_PUSH(scope_arena(scope), names, name);
    } while (scan_accept(s, ","));
    graph_set_outputs(scope->graph, values.count, values.items, names.items);
    return OK;
}

static Status parse_graph(Scope *scope) {
    TRY(parse_inputs(scope));
    while (!scan_accept(scope->s, "return"))
        TRY(parse_statement(scope));
    return parse_outputs(scope);
}

Status module_parse(Diag *diag, Arena *parent, const OpTable *ops, const char *source, Module **module) {
    *module = module_create(parent, ops);
    Scanner s = {source, *module, .diag = diag};
    Status status = parse_graph(&(Scope){.s = &s, .graph = (*module)->graph});
    if (status == OK && scan_sees(&s, "") && *s.at) status = fail(diag, "expected the end");
    if (status == OK) return OK;

    int line = 1;
    const char *line_start = source;
    for (const char *at = source; at < s.at; at++)
        if (*at == '\n') line++, line_start = at + 1;
    diag_prefix(diag, "line %d, column %td", line, s.at - line_start + 1);
    return status;
}
