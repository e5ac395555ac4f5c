/* Tells the three kinds of file apart, and reads each down to its graph. */
#include "formats/foreign/files.h"
#include "formats/tensorflow/reader.h"
#include "formats/tensorflow/tensorflow.h"

#include <ctype.h>

typedef enum { NOT_TENSORFLOW, GRAPH_DEF, META_GRAPH_DEF, SAVED_MODEL } FileKind;

/* Takes a field that holds bytes off the front, or as much of it as a cut file has. */
static bool take_field(Bytes *rest, int number, Bytes *contents) {
    ProtoField field;
    const ProtoStep step = proto_next(rest, &field);
    if ((step != PROTO_FIELD && step != PROTO_CUT) || field.number != number || field.type != WIRE_BYTES) return false;
    *contents = step == PROTO_CUT ? *rest : field.bytes;
    return true;
}

static bool starts_graph(Bytes rest) {
    Bytes node, name, op;
    return take_field(&rest, GRAPH_NODES, &node) && take_field(&node, NODE_NAME, &name) &&
           take_field(&node, NODE_OP, &op) && op.size && (isalpha(op.data[0]) || op.data[0] == '_');
}

static FileKind kind_of(Bytes file) {
    Bytes rest = file, part;
    if (bytes_hold(file, 0, "\x08\x01", 2)) {
        rest = (Bytes){file.data + 2, file.size - 2};
        return take_field(&rest, SAVED_MODEL_META_GRAPHS, &part) && take_field(&part, META_INFO, &rest)
                   ? SAVED_MODEL
                   : NOT_TENSORFLOW;
    }
    if (starts_graph(file)) return GRAPH_DEF;
    return take_field(&rest, META_INFO, &part) && take_field(&rest, META_GRAPH, &part) && starts_graph(part)
               ? META_GRAPH_DEF
               : NOT_TENSORFLOW;
}

bool tensorflow_recognizes(Bytes file) { return kind_of(file) != NOT_TENSORFLOW; }

/* The one that is tagged for serving, or else the first. */
static Bytes choose_meta_graph(Bytes saved_model) {
    Bytes first = {0};
    FOR_EACH_ITEM (meta_graph, saved_model, SAVED_MODEL_META_GRAPHS) {
        if (!first.data) first = meta_graph;
        FOR_EACH_ITEM (tag, proto_bytes(meta_graph, META_INFO), INFO_TAGS)
            if (bytes_are(tag, "serve")) return meta_graph;
    }
    return first;
}

static bool has_variables(const TfGraph *graph) {
    for (int i = 0; i < graph->nodes.count; i++)
        if (!strncmp(graph->nodes.items[i]->node->op, "Var", 3)) return true;
    return false;
}

static Status open_weights(Reader *r, FileKind kind, const ReadOptions *options) {
    const char *index = options->weights;
    if (!index && options->path && kind == SAVED_MODEL) {
        index = path_join(r->arena, path_folder(r->arena, options->path), "variables/variables.index");
        if (!file_is_regular(index)) return OK;
    } else if (index && !file_is_regular(index) && file_is_regular(arena_printf(r->arena, "%s.index", index))) {
        index = arena_printf(r->arena, "%s.index", index); /* TensorFlow names a checkpoint by this prefix */
    }
    TRY(find_weights(r->diag, r->arena, options->path, index, tensorflow_recognizes_weights, &index));
    return index ? tf_open_bundle(r, index) : OK;
}

static Bytes placeholder_shape(const TfNode *node) {
    return op_is(node, "Placeholder") ? tf_attr_field(foreign_find_attr(node->node, "shape"), VALUE_SHAPE) : (Bytes){0};
}

/* Before version 22, any shape that was not wholly known was written as a scalar's. Freezing drops the version, but
 * a shape that is partly known gives the age away. */
static bool has_scalar_shapes(const TfGraph *graph) {
    for (int i = 0; i < graph->nodes.count; i++) {
        Shape shape;
        if (tf_shape(&(Diag){0}, placeholder_shape(graph->nodes.items[i]), &shape) == OK && !shape_is_static(&shape))
            return true;
    }
    return proto_int(proto_bytes(graph->message, GRAPH_VERSIONS), VERSIONS_PRODUCER, 0) >= 22;
}

static Status feed_placeholders(Reader *r, TfGraph *graph) {
    const bool has_scalars = has_scalar_shapes(graph);
    for (int i = 0; i < graph->nodes.count; i++) {
        TfNode *node = graph->nodes.items[i];
        const ForeignAttr *dtype = op_is(node, "Placeholder") ? foreign_find_attr(node->node, "dtype") : NULL;
        Type type = unknown_type();
        if (!dtype || !dtype->ints || !dtype->count || tf_dtype(r->diag, dtype->ints[0], &type.dtype) != OK) continue;
        const Bytes shape = placeholder_shape(node);
        if (shape.size || (shape.data && has_scalars))
            TRY_IN(tf_shape(r->diag, shape, &type.shape), r->diag, "input '%s'", node->node->name);
        tf_feed(r, graph, node->node->name, (Edge){node, 0}, type);
    }
    return OK;
}

/* What is known of the operators that read audio and images, after which users cut. */
static void declare_cuts(Reader *r, const TfGraph *graph) {
    static const struct {
        const char *op;
        DType dtype;
        int rank;
    } known[] = {{"AudioSpectrogram", DT_F32, 3},
                 {"DecodeJpeg", DT_U8, 3},
                 {"DecodePng", DT_U8, 3},
                 {"DecodeWav", DT_F32, 2},
                 {"Mfcc", DT_F32, 3}};
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < COUNT_OF(known); j++) {
            if (!op_is(graph->nodes.items[i], known[j].op)) continue;
            const Type type = tensor_type(known[j].dtype, shape_unknown(known[j].rank));
            graph->nodes.items[i]->node->declared = arena_copy(r->arena, &type, sizeof type);
        }
}

/* Users write "node:0" too, and may name an output that nothing reads. */
static Status spell_names(Reader *r, const TfGraph *graph, const char *const **names, int count) {
    const char **spelled = NEW_ARRAY(r->arena, const char *, count);
    for (int i = 0; i < count; i++) {
        Edge edge;
        TRY(tf_find_tensor(r, graph, (*names)[i], &edge));
        spelled[i] = edge.from && !edge.output ? edge.from->node->name : (*names)[i];
    }
    *names = spelled;
    return OK;
}

static void describe(Module *module, FileKind kind, Bytes meta_graph) {
    module->format = kind == SAVED_MODEL ? "TensorFlow SavedModel" : "TensorFlow graph";
    const Bytes version = proto_bytes(proto_bytes(meta_graph, META_INFO), INFO_TENSORFLOW_VERSION);
    if (version.size)
        module->producer = arena_printf(module->arena, "TensorFlow %s", bytes_text(module->arena, version));
}

Status tensorflow_read(Diag *diag, Arena *scratch, Module *module, Bytes file, const ReadOptions *options) {
    if (proto_check(diag, file, "it") != OK) return fail(diag, "this TensorFlow model is cut short or damaged");
    const FileKind kind = kind_of(file);
    const Bytes meta_graph = kind == SAVED_MODEL ? choose_meta_graph(file) : kind == META_GRAPH_DEF ? file : (Bytes){0};
    TRY(proto_check(diag, meta_graph, "the model"));
    describe(module, kind, meta_graph);

    Reader r = {diag, scratch, module};
    TfGraph graph = {0};
    TRY(tf_read_graph(&r, kind == GRAPH_DEF ? file : proto_bytes(meta_graph, META_GRAPH), &graph));
    if (has_variables(&graph) || options->weights) TRY(open_weights(&r, kind, options));
    tf_find_keys(&r, &graph, proto_bytes(meta_graph, META_SAVER));

    if (options->input_count) declare_cuts(&r, &graph);
    ReadOptions spelled = *options;
    TRY(spell_names(&r, &graph, &spelled.inputs, options->input_count));
    TRY(spell_names(&r, &graph, &spelled.outputs, options->output_count));
    TRY(tf_structure(&r, &graph));
    TRY(tf_apply_signature(&r, &graph, meta_graph, options->signature));
    if (!graph.graph.outputs.count) {
        tf_add_sinks(&r, &graph);
        if (kind == SAVED_MODEL && !graph.graph.outputs.count && !options->output_count)
            return fail(diag, "it has no signature; save it with tf.saved_model.save(model, path, signatures=...)");
        TRY(feed_placeholders(&r, &graph));
    }
    return tf_convert(&r, &graph.graph, &spelled);
}
