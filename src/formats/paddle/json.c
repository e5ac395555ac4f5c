/* The program of Paddle 3, which Paddle calls PIR. A value that is a list of tensors stands for its members here. */
#include "formats/wire/json.h"
#include "formats/paddle/reader.h"

#include <math.h>
#include <stdlib.h>

enum { PARAMETER_NAME = 3, MAX_LISTED = 1 << 20 };

typedef VEC(const char *) Names;

typedef struct {
    PaddleReader *r;
    Map values; /* ids to the Names of their tensors */
    PaddleEnds feeds, fetches;
    int64_t listed; /* the inputs that lists have added to operators; any number of those may read one long list */
} PirReader;

static bool is_tagged(const Json *object, const char *tag) {
    const char *own = json_text(json_field(object, "#"));
    return own && same_text(own, tag);
}

static Status read_type(Diag *diag, const Json *result, Type *type) {
    const Json *parts = json_field(json_field(result, "TT"), "D"), *dims = json_item(parts, 1);
    *type =
        tensor_type(paddle_dtype(paddle_dtype_number(json_text(json_field(json_item(parts, 0), "#")))), SCALAR_SHAPE);
    if (!type->dtype || !json_is_list(dims)) return fail_as(ERROR_UNSUPPORTED, diag, "its type is not supported");
    for (int i = 0; i < json_count(dims); i++)
        TRY(paddle_append_dim(diag, &type->shape, json_int(json_item(dims, i), -1)));
    return OK;
}

/* Takes a bare number, a tagged one, or a scalar: its type's name and then the number. */
static bool read_number(const Json *value, double *real, int64_t *integer, bool *is_exact) {
    const char *special = json_text(json_field(value, "VD"));
    if (json_field(value, "D")) value = json_field(value, "D");
    if (json_text(json_item(value, 0))) value = json_item(value, 1);
    if (!special) special = json_text(value);
    *real = special ? parse_real(special, NULL) : json_number(value);
    *integer = json_int(value, 0);
    *is_exact &= json_is_int(value);
    return special ? !isfinite(*real) : json_is_number(value);
}

static ForeignAttr read_attribute(Arena *arena, const char *name, const Json *tagged) {
    const Json *data = json_field(tagged, "D");
    if (is_tagged(tagged, "1.a_dtype"))
        return foreign_ints_attr(arena, name, INTS(paddle_dtype_number(json_text(data))));
    if (json_text(data)) return (ForeignAttr){name, .text = json_text(data)};
    const bool is_list = json_is_list(data) && !json_text(json_item(data, 0));
    const int count = is_list ? json_count(data) : 1;
    double *reals = NEW_ARRAY(arena, double, count);
    int64_t *ints = NEW_ARRAY(arena, int64_t, count);
    bool is_exact = true;
    for (int i = 0; i < count; i++)
        if (!read_number(is_list ? json_item(data, i) : tagged, &reals[i], &ints[i], &is_exact))
            return (ForeignAttr){name, count};
    return is_exact ? foreign_ints_attr(arena, name, (Ints){ints, count})
                    : foreign_reals_attr(arena, name, reals, count);
}

static int64_t id_of(const Json *value) {
    return json_int(json_field(value, "%"), json_int(json_field(value, "#"), 0));
}

static Names *new_value(PirReader *p, const Json *result) {
    const int64_t id = id_of(result);
    return *map_slot(p->r->arena, &p->values, &id, sizeof id) = NEW(p->r->arena, Names);
}

static void name_value(PirReader *p, const Json *result, const char *name) {
    Names *names = new_value(p, result);
    VEC_PUSH(p->r->arena, *names, name);
}

static Status find_value(PirReader *p, int64_t id, const Names **names) {
    *names = map_get(&p->values, &id, sizeof id);
    return *names ? OK : fail(p->r->diag, "it reads value %" PRId64 ", which nothing computes", id);
}

static Status read_operands(PirReader *p, const Json *op, ForeignNode *node) {
    const Json *operands = json_field(op, "I");
    for (int i = 0; i < json_count(operands); i++) {
        const int64_t id = id_of(json_item(operands, i));
        if (!id) continue;
        const Names *names;
        TRY(find_value(p, id, &names));
        if (names->count > 1 && (p->listed += names->count) > MAX_LISTED)
            return fail_as(ERROR_UNSUPPORTED, p->r->diag, "the lists that operators read pass the limit of %d tensors",
                           MAX_LISTED);
        const char *slot = arena_printf(p->r->arena, "%d", i);
        for (int j = 0; j < names->count; j++)
            VEC_PUSH(p->r->arena, node->inputs, (ForeignPort){slot, names->items[j]});
    }
    return OK;
}

/* The tensor that an operator changes in place, if its name says so. */
static const char *changed_tensor(const ForeignNode *node) {
    if (same_text(node->op, "batch_norm") || same_text(node->op, "rnn") || same_text(node->op, "share_data"))
        return NULL;
    const int index = same_text(node->op, "assign_out");
    return index < node->inputs.count ? node->inputs.items[index].tensor : NULL;
}

static void read_results(PirReader *p, const Json *results, const char *changed, ForeignNode *node) {
    Arena *arena = p->r->arena;
    for (int i = 0; i < json_count(results); i++) {
        const Json *result = json_item(results, i), *type = json_field(result, "TT");
        const char *slot = arena_printf(arena, "%d", i);
        const bool is_list = is_tagged(type, "0.t_vec");
        const char *name =
            i == 0 && changed && !is_list ? changed : arena_printf(arena, "%.80s.%" PRId64, node->op, id_of(result));
        Names *names = new_value(p, result);
        for (int j = 0; j < (is_list ? json_count(json_field(type, "D")) : !is_tagged(type, "NULL")); j++) {
            VEC_PUSH(arena, *names, is_list ? arena_printf(arena, "%s.%d", name, j) : name);
            VEC_PUSH(arena, node->outputs, (ForeignPort){slot, names->items[j]});
        }
    }
}

static void combine(PirReader *p, const Json *result, const ForeignNode *node) {
    Names *names = new_value(p, result);
    for (int i = 0; i < node->inputs.count; i++)
        VEC_PUSH(p->r->arena, *names, node->inputs.items[i].tensor);
}

/* It costs only the members that it takes, since each of them may have a slice of its own. */
static Status take_apart(PirReader *p, const Json *list, const Json *results, const ForeignNode *node) {
    const Names *names;
    TRY(find_value(p, id_of(list), &names));
    const ForeignAttr *index = foreign_find_attr(node, "index");
    const int64_t first = index && index->ints && index->count == 1 ? index->ints[0] : 0;
    if (first < 0 || first > names->count - json_count(results)) return fail(p->r->diag, "its list is too short");
    for (int i = 0; i < json_count(results); i++)
        name_value(p, json_item(results, i), names->items[first + i]);
    return OK;
}

static Status read_parameter(PirReader *p, const char *name, const Json *result, bool is_stored) {
    PaddleWeight weight = {name};
    if (!name) return fail(p->r->diag, "it has no name");
    name_value(p, result, name);
    if (!is_stored) return OK; /* only training reads it */
    TRY(read_type(p->r->diag, result, &weight.type));
    if (!map_get_text(&p->r->owners, name)) VEC_PUSH(p->r->arena, p->r->weights, weight);
    paddle_define(p->r, &p->r->graph, name);
    return OK;
}

static const char *text_attribute(const ForeignNode *node, const char *name) {
    const ForeignAttr *attr = foreign_find_attr(node, name);
    return attr ? attr->text : NULL;
}

static Status read_end(PirReader *p, const ForeignNode *node, const Json *result, bool is_feed) {
    PaddleEnds *ends = is_feed ? &p->feeds : &p->fetches;
    const char *name = text_attribute(node, "name");
    if (!name || node->inputs.count != !is_feed) return fail(p->r->diag, "it has no name, or the wrong operands");
    const ForeignAttr *column = foreign_find_attr(node, "col");
    PaddleEnd end = {column && column->ints && column->count ? column->ints[0] : ends->count,
                     {name, is_feed ? name : node->inputs.items->tensor}};
    if (is_feed) TRY(read_type(p->r->diag, result, &end.end.type));
    name_value(p, result, end.end.tensor);
    paddle_define(p->r, &p->r->graph, end.end.tensor);
    VEC_PUSH(p->r->arena, *ends, end);
    return OK;
}

static Status read_region(PirReader *p, const Json *region, ForeignGraph *block);

static Status read_regions(PirReader *p, const Json *regions, ForeignNode *node) {
    ForeignGraph **blocks = NEW_ARRAY(p->r->arena, ForeignGraph *, json_count(regions));
    for (int i = 0; i < json_count(regions); i++)
        TRY(read_region(p, json_item(regions, i), blocks[i] = NEW(p->r->arena, ForeignGraph)));
    paddle_close_blocks(p->r, node, blocks, json_count(regions));
    return OK;
}

static Status read_op(PirReader *p, const Json *op, const char *tag, ForeignGraph *block) {
    Arena *arena = p->r->arena;
    const Json *attributes = json_field(op, "A"), *results = json_field(op, "O"), *first = json_item(results, 0);
    if (same_text(tag, "p"))
        return read_parameter(p, json_text(json_item(attributes, PARAMETER_NAME)), results,
                              json_int(json_item(json_field(op, "OA"), 0), true));
    if (!strncmp(tag, "1.", 2)) tag += 2;
    const bool is_in_place = *tag && tag[strlen(tag) - 1] == '_';
    ForeignNode *node = NEW(arena, ForeignNode);
    node->op = arena_text(arena, tag, strlen(tag) - is_in_place);
    node->name = arena_printf(arena, "%s.%" PRId64, node->op, id_of(first));
    for (int i = 0; i < json_count(attributes); i++) {
        const char *name = json_text(json_field(json_item(attributes, i), "N"));
        if (!name) return fail(p->r->diag, "an attribute has no name");
        VEC_PUSH(arena, node->attrs, read_attribute(arena, name, json_field(json_item(attributes, i), "AT")));
    }

    if (same_text(tag, "0.split") || same_text(tag, "0.slice"))
        return take_apart(p, json_item(json_field(op, "I"), 0), results, node);
    TRY(read_operands(p, op, node));
    const bool is_feed = same_text(tag, "data") || same_text(tag, "feed");
    if (is_feed || same_text(tag, "fetch")) return read_end(p, node, first, is_feed);
    if (same_text(tag, "0.parameter")) return read_parameter(p, text_attribute(node, "parameter_name"), first, true);
    if (same_text(tag, "0.combine")) return combine(p, first, node), OK;
    if (same_text(tag, "2.yield")) {
        for (int i = 0; i < node->inputs.count; i++)
            VEC_PUSH(arena, block->outputs, (ForeignEnd){node->inputs.items[i].tensor, node->inputs.items[i].tensor});
        return OK;
    }
    const Json *dims = json_item(json_field(json_field(first, "TT"), "D"), 1);
    if (json_is_list(dims)) VEC_PUSH(arena, node->attrs, foreign_ints_attr(arena, "@rank", INTS(json_count(dims))));
    read_results(p, results, is_in_place ? changed_tensor(node) : NULL, node);
    TRY(read_regions(p, json_field(op, "regions"), node));
    for (int i = 0; i < node->outputs.count; i++)
        paddle_define(p->r, block, node->outputs.items[i].tensor);
    VEC_PUSH(arena, block->nodes, node);
    return OK;
}

/* The depth of JSON bounds the recursion. */
static Status read_region(PirReader *p, const Json *region, ForeignGraph *block) {
    const Json *blocks = json_field(region, "blocks");
    if (json_count(blocks) > 1) return fail_as(ERROR_UNSUPPORTED, p->r->diag, "a region has several blocks");
    const Json *arguments = json_field(json_item(blocks, 0), "args"), *ops = json_field(json_item(blocks, 0), "ops");
    for (int i = 0; i < json_count(arguments) && block != &p->r->graph; i++) {
        const char *name = arena_printf(p->r->arena, "argument%" PRId64, id_of(json_item(arguments, i)));
        name_value(p, json_item(arguments, i), name);
        VEC_PUSH(p->r->arena, block->inputs, (ForeignEnd){name, name});
        paddle_define(p->r, block, name);
    }
    for (int i = 0; i < json_count(ops); i++) {
        const char *tag = json_text(json_field(json_item(ops, i), "#"));
        if (!tag) return fail(p->r->diag, "operator %d has no name", i);
        TRY_IN(read_op(p, json_item(ops, i), tag, block), p->r->diag, "operator %d (%.80s)", i, tag);
    }
    return OK;
}

Status paddle_read_json(PaddleReader *r, Bytes file) {
    PirReader p = {r};
    const Json *root;
    TRY(json_parse(r->diag, r->arena, file, &root));
    const Json *region = json_item(json_field(json_field(root, "program"), "regions"), 0);
    if (!region) return fail(r->diag, "it holds no program");
    TRY(read_region(&p, region, &r->graph));
    paddle_set_ends(r, p.feeds, p.fetches);
    return OK;
}
