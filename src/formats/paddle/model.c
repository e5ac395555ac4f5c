/* Opens a model of either generation. */
#include "formats/paddle/canon.h"
#include "formats/wire/json.h"

static const Canonicalizer *const tables[] = {
    paddle_math,      paddle_reductions, paddle_products, paddle_shapes, paddle_indexing, paddle_layers, paddle_images,
    paddle_detection, paddle_nms,        paddle_control,  NULL};

/* Where an operator came from, where it runs and which library runs it. "@" marks the readers' own notes. */
static const Dialect dialect = {
    "Paddle", tables,
    "@* op_* struct_name stop_gradient persistable place place_type force_cpu name is_test inplace use_cudnn "
    "use_mkldnn use_onednn mkldnn_data_type onednn_data_type use_quantizer=0 with_quant_attr out_threshold Scale_* "
    "force_fp32_output workspace_size_MB exhaustive_search x_data_format y_data_format use_gpudnn chunk_id "
    "fuse_activation= fuse_alpha fuse_beta fuse_brelu_threshold fuse_*=0 fused_*="};

/* Marks the nodes after which no operator needs to know a rank. */
static void mark_last_nodes(PaddleReader *r) {
    Map needs_rank = {0};
    for (int i = r->graph.nodes.count - 1; i >= 0; i--) {
        ForeignNode *node = r->graph.nodes.items[i];
        const bool is_last = node->outputs.count && !map_get_text(&needs_rank, node->outputs.items->tensor);
        if (is_last) VEC_PUSH(r->arena, node->attrs, (ForeignAttr){"@last"});
        if (is_last &&
            (same_text(node->op, "scale") || same_text(node->op, "softmax") || same_text(node->op, "sigmoid")))
            continue;
        for (int j = 0; j < node->inputs.count; j++)
            *map_slot_text(r->arena, &needs_rank, node->inputs.items[j].tensor) = node;
    }
}

bool paddle_recognizes(Bytes file) { return paddle_is_protobuf(file) || json_mentions(file, "\"base_code\""); }

Status paddle_read(Diag *diag, Arena *scratch, Module *module, Bytes file, const ReadOptions *options) {
    PaddleReader r = {diag, scratch, {.keeps_unused_inputs = true}};
    TRY(paddle_is_protobuf(file) ? paddle_read_protobuf(&r, file) : paddle_read_json(&r, file));
    mark_last_nodes(&r);
    TRY(paddle_read_weights(&r, module, options));
    return foreign_convert(diag, scratch, module, &r.graph, &dialect, options, &r);
}
