#include "formats/tflite/write/encode.h"

enum { TFLITE_VERSION = 3, CIRCLE_VERSION = 0, OLD_CODE_LIMIT = BUILTIN_PLACEHOLDER_FOR_GREATER_OP_CODES };

typedef VEC(FlatRef) Refs;

/* An entry of the metadata. */
typedef struct {
    const char *name;
    int buffer;
} Note;

typedef struct {
    Arena *arena;
    const Module *module;
    const Lowered *lowered;
    Encoding result;
    VEC(const Graph *) graphs;
    Map buffers;   /* their numbers, by what they hold */
    Map codes;     /* likewise */
    Map originals; /* the tensors' names, by those of the signature */
    VEC(Note) notes;
    FlatBuilder b;
    Refs operator_codes;
    int next_graph;
} Encoder;

/* One subgraph. */
typedef struct {
    Encoder *e;
    int *indices; /* by a value's id; 0 until it has a tensor, then its index plus 1 */
    Map names;
    Refs tensors;
} Subgraph;

static int *number_for(Encoder *e, Map *map, const void *key, size_t length) {
    void **slot = map_slot(e->arena, map, key, length);
    if (!*slot) *slot = NEW(e->arena, int);
    return *slot;
}

/* Buffer 0 is the empty one. Small constants are shared by their bytes, and weights by where they lie. */
static int buffer_for(Encoder *e, const Tensor *tensor, const int64_t *perm) {
    struct {
        size_t size;
        const void *data;
        int64_t bytes[2 * MAX_RANK];
    } key = {tensor_bytes(tensor)};
    if (perm || key.size > sizeof key.bytes)
        key.data = tensor->data;
    else
        copy_bytes(key.bytes, tensor->data, key.size);
    for (int i = 0; perm && i < tensor->shape.rank; i++) {
        key.bytes[i] = perm[i];
        key.bytes[MAX_RANK + i] = tensor->shape.dims[i];
    }
    int *number = number_for(e, &e->buffers, &key, sizeof key);
    if (*number || !key.size) return *number;
    const int64_t offset = round_up(e->result.tail_size + (int64_t)sizeof(uint32_t), FLAT_ALIGNMENT);
    VEC_PUSH(e->arena, e->result.blobs, (Blob){tensor, perm, offset});
    e->result.tail_size = offset + (int64_t)key.size;
    return *number = e->result.blobs.count;
}

static int buffer_of(Encoder *e, const Value *value) {
    if (!is_const(value) || is_graph_input(value)) return 0;
    return buffer_for(e, value->type.constant, map_get_pointer(&e->lowered->permutations, value));
}

/* Subgraphs are numbered level by level. */
static void plan_graphs(Encoder *e) {
    VEC_PUSH(e->arena, e->graphs, e->module->graph);
    for (int g = 0; g < e->graphs.count; g++)
        FOR_EACH_NODE (node, e->graphs.items[g]) {
            for (int i = 0; i < node->in_count; i++)
                buffer_of(e, node->in[i]);
            for (int i = 0; i < node->body_count; i++)
                VEC_PUSH(e->arena, e->graphs, node->bodies[i]);
        }
}

static void add_note(Encoder *e, const char *name, const void *data, size_t size) {
    const Tensor bytes = {DT_U8, .shape = SHAPE((Dim)size), (int64_t)size, (void *)data};
    VEC_PUSH(e->arena, e->notes, (Note){name, buffer_for(e, arena_copy(e->arena, &bytes, sizeof bytes), NULL)});
}

static void plan_metadata(Encoder *e) {
    const Module *module = e->module;
    for (int i = 0; i < module->metadata.count; i++)
        add_note(e, module->metadata.items[i].key, module->metadata.items[i].value,
                 strlen(module->metadata.items[i].value));
    for (int i = 0; i < module->attachments.count; i++)
        add_note(e, module->attachments.items[i].name, module->attachments.items[i].bytes.data,
                 module->attachments.items[i].bytes.size);
}

static FlatRef put_refs(Encoder *e, Refs refs) { return flat_put_refs(&e->b, refs.items, refs.count); }

static FlatRef put_sizes(Encoder *e, const Shape *shape, int32_t dynamic) {
    int32_t sizes[MAX_RANK];
    for (int i = 0; i < shape->rank; i++)
        sizes[i] = dim_is_const(shape->dims[i]) ? (int32_t)shape->dims[i] : dynamic;
    return flat_put_vector(&e->b, FLAT_I32, sizes, max_i64(shape->rank, 0));
}

static FlatRef put_quantization(Encoder *e, const Quantization *q) {
    if (!q) return 0;
    const FlatRef scales = flat_put_vector(&e->b, FLAT_F32, q->scales, q->count);
    const FlatRef zero_points = flat_put_vector(&e->b, FLAT_I64, q->zero_points, q->count);
    return FLAT_PUT(&e->b, {QuantizationParameters_scale, scales}, {QuantizationParameters_zero_point, zero_points},
                    {QuantizationParameters_quantized_dimension, q->axis});
}

static const char *unique_name(Subgraph *s, const char *wanted, const Value *value) {
    const char *stem = wanted ? wanted : value->producer ? value->producer->op->name : "constant", *name = stem;
    int *uses = number_for(s->e, &s->names, stem, strlen(stem));
    while (*number_for(s->e, &s->names, name, strlen(name)))
        name = arena_printf(s->e->arena, "%s_%d", stem, (*uses)++);
    *number_for(s->e, &s->names, name, strlen(name)) = 1;
    return name;
}

/* Where the source's signature renamed a tensor, ours does too. */
static const char *tensor_name(const Subgraph *s, const Value *value, const char *output_name) {
    const char *name = output_name ? output_name : value->name;
    const bool is_port = name && (output_name || is_graph_input(value));
    const char *original = is_port ? map_get_text(&s->e->originals, name) : NULL;
    return original ? original : name;
}

static int32_t tensor_index(Subgraph *s, const Value *value, const char *name) {
    if (!value) return -1;
    if (s->indices[value->id]) return s->indices[value->id] - 1;
    Encoder *e = s->e;
    const Shape *shape = &value->type.shape;
    TensorType type = TensorType_RESOURCE;
    if (value->type.dtype) tensor_type_of(value->type.dtype, &type);
    const FlatRef sizes = put_sizes(e, shape, 1),
                  signature = shape->rank > 0 && !shape_is_static(shape) ? put_sizes(e, shape, -1) : 0;
    const FlatRef text = flat_put_text(&e->b, unique_name(s, tensor_name(s, value, name), value));
    const FlatRef quantization = put_quantization(e, quantization_of(e->lowered, value));
    VEC_PUSH(e->arena, s->tensors,
             FLAT_PUT(&e->b, {Tensor_shape, sizes}, {Tensor_shape_signature, signature},
                      {Tensor_buffer, buffer_of(e, value)}, {Tensor_name, text}, {Tensor_quantization, quantization},
                      {Tensor_type, type}, {Tensor_has_rank, is_ranked(&value->type)}));
    s->indices[value->id] = s->tensors.count;
    return s->tensors.count - 1;
}

static FlatRef put_tensors(Subgraph *s, Value *const *values, int count, const char *const *names) {
    int32_t *indices = NEW_ARRAY(s->e->arena, int32_t, count);
    for (int i = 0; i < count; i++)
        indices[i] = tensor_index(s, values[i], names ? names[i] : NULL);
    return flat_put_vector(&s->e->b, FLAT_I32, indices, count);
}

static int code_index(Encoder *e, const Node *node) {
    const int code = builtin_code(node), version = builtin_version(e->lowered, node);
    int *number = number_for(e, &e->codes, (int[]){code, version}, 2 * sizeof(int));
    if (!*number) {
        VEC_PUSH(e->arena, e->operator_codes,
                 FLAT_PUT(&e->b, {OperatorCode_builtin_code, code}, {OperatorCode_version, version},
                          {OperatorCode_deprecated_builtin_code, min_i64(code, OLD_CODE_LIMIT)}));
        *number = e->operator_codes.count;
    }
    return *number - 1;
}

/* The options of a node with bodies are the numbers of their subgraphs. */
static FlatRef put_options(Encoder *e, const Node *node) {
    if (builtin_code(node) == BUILTIN_VAR_HANDLE) {
        const FlatRef name = flat_put_text(&e->b, attr_string(node->attrs, "variable", ""));
        return FLAT_PUT(&e->b, {VarHandle_shared_name, name});
    }
    const Ints options = builtin_options(node);
    FlatEntry *entries = NEW_ARRAY(e->arena, FlatEntry, options.count / 2);
    for (int i = 0; i < options.count; i += 2)
        entries[i / 2] =
            (FlatEntry){(FlatField)options.items[i], node->body_count ? e->next_graph++ : options.items[i + 1]};
    return builtin_options_type(node) ? flat_put_table(&e->b, entries, options.count / 2) : 0;
}

static FlatRef put_operator(Subgraph *s, const Node *node) {
    Encoder *e = s->e;
    const FlatRef in = put_tensors(s, node->in, node->in_count, NULL),
                  out = put_tensors(s, node->out, node->out_count, NULL);
    const FlatRef options = put_options(e, node);
    const int code = code_index(e, node);
    return FLAT_PUT(&e->b, {Operator_opcode_index, code}, {Operator_inputs, in}, {Operator_outputs, out},
                    {Operator_builtin_options, options}, {Operator_builtin_options_type, builtin_options_type(node)});
}

/* The inputs are the first tensors, and the outputs come next. */
static FlatRef put_subgraph(Encoder *e, int index) {
    const Graph *graph = e->graphs.items[index];
    Subgraph s = {e, NEW_ARRAY(e->arena, int, graph->value_count)};
    const FlatRef in = put_tensors(&s, graph->inputs.items, graph->inputs.count, NULL);
    const FlatRef out = put_tensors(&s, graph->sink->in, graph->sink->in_count, graph->output_names);
    Refs nodes = {0};
    FOR_EACH_NODE (node, graph)
        VEC_PUSH(e->arena, nodes, put_operator(&s, node));
    const FlatRef operators = put_refs(e, nodes), tensors = put_refs(e, s.tensors);
    const FlatRef name = flat_put_text(&e->b, index ? arena_printf(e->arena, "body_%d", index) : "main");
    return FLAT_PUT(&e->b, {SubGraph_tensors, tensors}, {SubGraph_inputs, in}, {SubGraph_outputs, out},
                    {SubGraph_operators, operators}, {SubGraph_name, name});
}

static FlatRef put_port(Encoder *e, const char *name, int tensor) {
    const FlatRef text = flat_put_text(&e->b, name);
    return FLAT_PUT(&e->b, {TensorMap_name, text}, {TensorMap_tensor_index, tensor});
}

static FlatRef put_signatures(Encoder *e) {
    const Graph *graph = e->module->graph;
    Refs inputs = {0}, outputs = {0};
    for (int i = 0; i < graph->inputs.count; i++)
        VEC_PUSH(e->arena, inputs, put_port(e, graph->inputs.items[i]->name, i));
    for (int i = 0; i < graph->sink->in_count; i++)
        VEC_PUSH(e->arena, outputs, put_port(e, graph->output_names[i], inputs.count + i));
    const FlatRef in = put_refs(e, inputs), out = put_refs(e, outputs),
                  key = flat_put_text(&e->b, e->module->signature ? e->module->signature : "serving_default");
    const FlatRef signature =
        FLAT_PUT(&e->b, {SignatureDef_inputs, in}, {SignatureDef_outputs, out}, {SignatureDef_signature_key, key});
    return flat_put_refs(&e->b, &signature, 1);
}

/* Past the limit of a FlatBuffer the tail lies outside it, from `tail_start` in the file on; otherwise that is 0. */
static FlatRef put_buffers(Encoder *e, int64_t tail_start) {
    Refs buffers = {0};
    VEC_PUSH(e->arena, buffers, flat_put_table(&e->b, NULL, 0));
    for (int i = 0; i < e->result.blobs.count; i++) {
        const Blob *blob = &e->result.blobs.items[i];
        const FlatRef data = flat_in_tail(&e->b, blob->offset - (int64_t)sizeof(uint32_t));
        VEC_PUSH(e->arena, buffers,
                 tail_start ? FLAT_PUT(&e->b, {Buffer_offset, tail_start + blob->offset},
                                       {Buffer_size, (int64_t)tensor_bytes(blob->tensor)})
                            : FLAT_PUT(&e->b, {Buffer_data, data}));
    }
    return put_refs(e, buffers);
}

static FlatRef put_metadata(Encoder *e) {
    Refs entries = {0};
    for (int i = 0; i < e->notes.count; i++) {
        const FlatRef name = flat_put_text(&e->b, e->notes.items[i].name);
        VEC_PUSH(e->arena, entries,
                 FLAT_PUT(&e->b, {Metadata_name, name}, {Metadata_buffer, e->notes.items[i].buffer}));
    }
    return put_refs(e, entries);
}

static Bytes put_model(Encoder *e, int64_t tail_start) {
    e->b = flat_start(e->arena, tail_start ? 0 : e->result.tail_size);
    e->codes = (Map){0};
    e->operator_codes = (Refs){0};
    e->next_graph = 1;
    const FlatRef buffers = put_buffers(e, tail_start);
    Refs graphs = {0};
    for (int i = 0; i < e->graphs.count; i++)
        VEC_PUSH(e->arena, graphs, put_subgraph(e, i));
    const FlatRef subgraphs = put_refs(e, graphs), codes = put_refs(e, e->operator_codes),
                  signatures = put_signatures(e);
    const FlatRef metadata = put_metadata(e), description = flat_put_text(&e->b, "Planish");
    const bool is_circle = e->lowered->is_circle;
    const FlatRef model =
        FLAT_PUT(&e->b, {Model_version, is_circle ? CIRCLE_VERSION : TFLITE_VERSION}, {Model_operator_codes, codes},
                 {Model_subgraphs, subgraphs}, {Model_description, description}, {Model_buffers, buffers},
                 {Model_metadata, metadata}, {Model_signature_defs, signatures});
    return flat_finish(&e->b, model, is_circle ? CIRCLE_IDENTIFIER : TFLITE_IDENTIFIER);
}

Encoding tflite_encode(Arena *arena, const Module *module) {
    Encoder e = {arena, module, module->lowered};
    plan_graphs(&e);
    plan_metadata(&e);
    for (int i = 0; i < module->aliases.count; i++)
        *map_slot_text(arena, &e.originals, module->aliases.items[i].value) = (void *)module->aliases.items[i].key;
    /* XNNPACK reads a little past the end of a tensor. */
    e.result.tail_size = round_up(e.result.tail_size, FLAT_ALIGNMENT) + FLAT_ALIGNMENT;
    e.result.head = put_model(&e, 0);
    if ((int64_t)e.result.head.size + e.result.tail_size <= FLAT_MAX_SIZE) return e.result;
    /* The offsets change nothing but themselves, so a first try tells the size. */
    e.result.head = put_model(&e, (int64_t)put_model(&e, FLAT_ALIGNMENT).size);
    return e.result;
}
