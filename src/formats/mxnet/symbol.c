/* The graph: nodes that refer to those before them by number, and attributes that are all text. */
#include "formats/foreign/files.h"
#include "formats/mxnet/canon.h"
#include "formats/mxnet/mxnet.h"
#include "formats/wire/json.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_OUTPUTS = 1 << 12, FIRST_WITH_NEGATIVE_AXES = 905 };

static const Canonicalizer *const tables[] = {mxnet_math,   mxnet_shapes, mxnet_indexing, mxnet_layers, mxnet_sequences,
                                              mxnet_images, NULL};

/* Hints for training, placement and tuning. */
static const Dialect dialect = {
    "MXNet", tables,
    "__* ctx ctx_group lr_mult wd_mult force_mirroring mirror_stage weight_* bias_* gamma_* "
    "beta_* workspace cudnn_tune cudnn_off num_args"};

typedef struct {
    Diag *diag;
    Arena *arena;
    ForeignGraph graph;
    Map weights, is_taken;
    ForeignNode **nodes; /* by their numbers; a variable's is not in the graph */
    int64_t version;
} SymbolReader;

bool mxnet_recognizes(Bytes file) {
    return json_mentions(file, "\"arg_nodes\"") ||
           (json_mentions(file, "\"nodes\"") && json_mentions(file, "\"null\""));
}

static bool take_word(const char **text, const char *word) {
    if (strncasecmp(*text, word, strlen(word)) != 0) return false;
    *text += strlen(word);
    return true;
}

/* Python's spelling of a number, a truth, or tuples of them. */
static ForeignAttr parse_attribute(Arena *arena, const char *name, const char *text) {
    const char *const separators = "()[], L";
    double *reals = NEW_ARRAY(arena, double, (int64_t)strlen(text));
    int64_t *ints = NEW_ARRAY(arena, int64_t, (int64_t)strlen(text));
    bool is_whole = true;
    int count = 0;
    for (const char *at = text + strspn(text, separators); *at; at += strspn(at, separators), count++) {
        const bool is_true = take_word(&at, "true"), is_none = !is_true && take_word(&at, "None");
        if (is_true || is_none || take_word(&at, "false")) {
            reals[count] = (double)(ints[count] = is_none ? MX_NONE : is_true);
            continue;
        }
        char *end, *integer_end;
        reals[count] = parse_real(at, &end);
        ints[count] = strtoll(at, &integer_end, 10);
        if (end == at || !strchr(separators, *end)) return (ForeignAttr){name, .text = text};
        is_whole &= integer_end == end;
        at = end;
    }
    ForeignAttr attr =
        is_whole ? (ForeignAttr){name, count, ints, reals} : foreign_reals_attr(arena, name, reals, count);
    attr.text = text;
    return attr;
}

/* None stands for the default, but for the axis of the operators that sort. */
static bool means_default(const SymbolReader *r, const ForeignNode *node, const char *name, const char *text) {
    if (!same_text(name, "axis")) return same_text(text, "None");
    if (r->version < FIRST_WITH_NEGATIVE_AXES && !strncmp(node->op, "argm", 4) && same_text(text, "-1")) return true;
    return same_text(text, "None") && !strstr(node->op, "sort") && !strstr(node->op, "topk") &&
           !strstr(node->op, "pick");
}

static Status read_attributes(SymbolReader *r, const Json *described, ForeignNode *node) {
    static const char *const keys[] = {"attrs", "attr", "param"}; /* the newest first, since the first one counts */
    Map is_set = {0};
    for (int key = 0; key < COUNT_OF(keys); key++) {
        int count;
        const JsonField *fields = json_fields(json_field(described, keys[key]), &count);
        for (int i = 0; i < count; i++) {
            const char *name = fields[i].key, *text = json_text(fields[i].value);
            if (!text) return fail(r->diag, "attribute '%s' is not a text", name);
            if (key && map_get_text(&is_set, name)) continue;
            if (key < COUNT_OF(keys) - 1) *map_slot_text(r->arena, &is_set, name) = node;
            if (!means_default(r, node, name, text))
                VEC_PUSH(r->arena, node->attrs, parse_attribute(r->arena, name, text));
        }
    }
    return OK;
}

static bool is_named_like_a_weight(const char *name) {
    static const char *const endings[] = {"_weight",      "_bias",       "_gamma",        "_beta",
                                          "_moving_mean", "_moving_var", "_running_mean", "_running_var"};
    const size_t length = strlen(name);
    for (int i = 0; i < COUNT_OF(endings); i++)
        if (length > strlen(endings[i]) && same_text(name + length - strlen(endings[i]), endings[i])) return true;
    return false;
}

/* A stored shape is only a hint, often the training's, so no more than its rank is kept. */
static Status input_type(Diag *diag, const ForeignNode *node, Type *type) {
    const ForeignAttr *dtype = foreign_find_attr(node, "__dtype__"), *shape = foreign_find_attr(node, "__shape__");
    *type = tensor_type(dtype ? mx_named_dtype(dtype) : DT_F32, (Shape){UNRANKED});
    if (!type->dtype) type->dtype = DT_F32;
    if (!shape || !shape->ints || !shape->count) return OK;
    TRY(check_rank(diag, shape->count));
    type->shape = shape_unknown(shape->count);
    return OK;
}

/* A weight if the parameters have its name, and otherwise an input. Variables of one name are one. */
static Status add_variable(SymbolReader *r, const ForeignNode *node) {
    void **is_taken = map_slot_text(r->arena, &r->is_taken, node->name);
    if (*is_taken) return OK;
    *is_taken = r;
    const Tensor *weight = map_get_text(&r->weights, node->name);
    ForeignEnd input = {node->name, node->name};
    if (weight) {
        foreign_add_constant(r->arena, &r->graph, node->name, weight);
    } else if (is_named_like_a_weight(node->name)) {
        ForeignNode *missing = foreign_add_node(r->arena, &r->graph, MX_MISSING_WEIGHT, node->name);
        VEC_PUSH(r->arena, missing->outputs, (ForeignPort){NULL, node->name});
    } else {
        TRY(input_type(r->diag, node, &input.type));
        VEC_PUSH(r->arena, r->graph.inputs, input);
    }
    return OK;
}

static const char *output_name(Arena *arena, const ForeignNode *node, int count) {
    static const struct {
        const char *op;
        int index;
        const char *name;
    } own_names[] = {
        {"RNN", 1, "state_output"},     {"RNN", 2, "statecell_output"}, {"make_loss", 0, "loss"},
        {"_npi_concatenate", 0, "out"}, {"_npi_matmul", 0, "out"},      {"_npi_var", 0, "var"},
        {"_npi_std", 0, "std"},
    };
    const int index = node->outputs.count;
    for (int i = 0; i < COUNT_OF(own_names); i++)
        if (own_names[i].index == index && same_text(own_names[i].op, node->op)) return own_names[i].name;
    const bool is_layer =
        (isupper((unsigned char)*node->op) && !same_text(node->op, "SliceChannel")) || strstr(node->op, "BatchNorm");
    return count == 1 || (is_layer && !index) ? "output" : arena_printf(arena, "output%d", index);
}

/* As MXNet lists it, unless that name is taken: Gluon may give several nodes one name. */
static void add_output(SymbolReader *r, ForeignNode *node, int count) {
    const char *name = arena_printf(r->arena, "%s_%s", node->name, output_name(r->arena, node, count));
    while (map_get_text(&r->is_taken, name))
        name = arena_printf(r->arena, "%s_%d", name, r->graph.nodes.count);
    *map_slot_text(r->arena, &r->is_taken, name) = r;
    VEC_PUSH(r->arena, node->outputs, (ForeignPort){NULL, name});
}

static Status read_edge(const SymbolReader *r, const Json *edge, int node_count, const char **tensor) {
    const int64_t node = json_int(json_item(edge, 0), -1), output = json_int(json_item(edge, 1), -1);
    if (node < 0 || node >= node_count || output < 0 || output >= r->nodes[node]->outputs.count)
        return fail(r->diag, "it refers to output %" PRId64 " of node %" PRId64 ", which is not there", output, node);
    *tensor = r->nodes[node]->outputs.items[output].tensor;
    return OK;
}

/* Before version 0.9 a graph left out the statistics, and they were found by their names. */
static Status add_statistics(SymbolReader *r, ForeignNode *node) {
    for (int i = 0; i < 2; i++) {
        const char *name = arena_printf(r->arena, "%s_moving_%s", node->name, i ? "var" : "mean");
        TRY(add_variable(r, &(ForeignNode){.name = name}));
        VEC_PUSH(r->arena, node->inputs, (ForeignPort){NULL, name});
    }
    return OK;
}

/* The oldest files do not count the outputs. */
static int64_t output_count(const ForeignNode *node, const Json *starts, int index) {
    const ForeignAttr *parts = foreign_find_attr(node, "num_outputs");
    if (!starts) return parts && parts->ints && parts->count ? parts->ints[0] : 1;
    return clamp_i64(json_int(json_item(starts, index + 1), 0), 0, INT32_MAX) -
           clamp_i64(json_int(json_item(starts, index), 0), 0, INT32_MAX);
}

static Status read_node(SymbolReader *r, const Json *described, int index, const Json *starts) {
    ForeignNode *node = r->nodes[index] = NEW(r->arena, ForeignNode);
    *node = (ForeignNode){json_text(json_field(described, "op")), json_text(json_field(described, "name"))};
    if (!node->op || !node->name) return fail(r->diag, "it has no operator or no name");
    TRY(read_attributes(r, described, node));
    if (same_text(node->op, "null")) {
        VEC_PUSH(r->arena, node->outputs, (ForeignPort){NULL, node->name});
        return add_variable(r, node);
    }
    const Json *inputs = json_field(described, "inputs");
    for (int i = 0; i < json_count(inputs); i++) {
        VEC_PUSH(r->arena, node->inputs, (ForeignPort){0});
        TRY(read_edge(r, json_item(inputs, i), index, &node->inputs.items[i].tensor));
    }
    if (strstr(node->op, "BatchNorm") && node->inputs.count == 3) TRY(add_statistics(r, node));
    VEC_PUSH(r->arena, r->graph.nodes, node);
    const int64_t count = output_count(node, starts, index);
    if (count < 1 || count > MAX_OUTPUTS) return fail(r->diag, "it has %" PRId64 " outputs", count);
    while (node->outputs.count < count)
        add_output(r, node, (int)count);
    return OK;
}

static Status read_graph(SymbolReader *r, const Json *root) {
    const Json *nodes = json_field(root, "nodes"), *heads = json_field(root, "heads");
    r->nodes = NEW_ARRAY(r->arena, ForeignNode *, json_count(nodes));
    for (int i = 0; i < json_count(nodes); i++)
        TRY_IN(read_node(r, json_item(nodes, i), i, json_field(root, "node_row_ptr")), r->diag, "node %d", i);
    Map is_output = {0};
    for (int i = 0; i < json_count(heads); i++) {
        const char *tensor;
        TRY_IN(read_edge(r, json_item(heads, i), json_count(nodes), &tensor), r->diag, "output %d", i);
        void **seen = map_slot_text(r->arena, &is_output, tensor);
        if (!*seen) VEC_PUSH(r->arena, r->graph.outputs, (ForeignEnd){tensor, tensor});
        *seen = r;
    }
    return OK;
}

static Status read_weights(SymbolReader *r, Module *module, const char *path) {
    Bytes file;
    TRY(file_map(r->diag, module->weights, path, &file));
    module->file_bytes += (int64_t)file.size;
    return mxnet_read_params(r->diag, module->weights, file, &r->weights);
}

Status mxnet_read(Diag *diag, Arena *scratch, Module *module, Bytes file, const ReadOptions *options) {
    SymbolReader r = {diag, scratch};
    const Json *root;
    const char *weights;
    TRY(json_parse(diag, scratch, file, &root));
    r.version =
        clamp_i64(json_int(json_item(json_field(json_field(root, "attrs"), "mxnet_version"), 1), 0), 0, INT32_MAX);
    if (r.version)
        module->producer = arena_printf(module->arena, "MXNet %d.%d.%d", (int)r.version / 10000,
                                        (int)r.version / 100 % 100, (int)r.version % 100);
    TRY(find_weights(diag, scratch, options->path, options->weights, mxnet_is_params, &weights));
    if (weights) TRY_IN(read_weights(&r, module, weights), diag, "%s", weights);
    TRY(read_graph(&r, root));
    return foreign_convert(diag, scratch, module, &r.graph, &dialect, options, (void *)weights);
}
