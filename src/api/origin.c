/* Where a model came from: its files, and what they say of their making. */
#include "api/api.h"
#include "formats/onnx/header.h"

static void add_file(const FileStamp *stamp, void *context) {
    planish_model *model = context;
    VEC_PUSH(model->arena, model->files,
             (planish_file){arena_strdup(model->arena, stamp->path), stamp->inode, stamp->size, stamp->changed_ns});
}

void describe_origin(planish_model *model) {
    const OnnxHeader header = onnx_header(model->arena, model->module->record);
    model->header = (planish_header){header.producer_name,     header.domain, header.description, header.graph_name,
                                     header.graph_description, header.version};
    file_visit_mapped(model->module->weights, add_file, model);
}

const planish_header *planish_model_header(const planish_model *model) { return &model->header; }

const planish_file *planish_model_file(const planish_model *model, int index) { return ITEM_AT(model->files, index); }
