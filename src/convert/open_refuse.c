/* Files that people take for models, and what to tell them. */
#include "convert/open_steps.h"

#include <ctype.h>

#define MAGIC(offset, text) offset, text, sizeof(text) - 1
#define KERAS_ADVICE "load it in Keras, and write a SavedModel with model.export(folder)"

static const struct {
    size_t offset;
    const char *magic;
    size_t length;
    const char *what, *advice;
} lookalikes[] = {
    {MAGIC(30, "metadata.json"), "a Keras archive", KERAS_ADVICE},
    {MAGIC(0, "PK\3\4"), "a zip archive, such as a PyTorch checkpoint",
     "unpack it, or export it with torch.onnx.export"},
    {MAGIC(0, "\x80\2"), "a pickle, such as a PyTorch checkpoint", "export it with torch.onnx.export"},
    {MAGIC(0, "\x80\4"), "a pickle, such as a PyTorch checkpoint or a .pdparams file",
     "export it with torch.onnx.export or paddle.jit.save"},
    {MAGIC(0, "\x80\5"), "a pickle, such as a PyTorch checkpoint", "export it with torch.onnx.export"},
    {MAGIC(4, "\0\0\0\0{"), "a safetensors file, which holds weights but no graph", "export the whole model"},
    {MAGIC(0, "GGUF"), "a GGUF file, which holds weights but no graph", "export the whole model"},
    {MAGIC(0, "\x89HDF"), "an HDF5 file, such as a Keras model or its weights", KERAS_ADVICE},
    {MAGIC(0, "node {"), "a TensorFlow graph as text", "write it with as_text=False"},
    {MAGIC(0, "saved_model_schema_version"), "a SavedModel as text", "write it with as_text=False"},
    {MAGIC(0, "model_checkpoint_path"), "the list of a folder's TensorFlow checkpoints",
     "name a checkpoint's .meta file"},
    {MAGIC(0, "\x1f\x8b"), "a gzip archive", "unpack it first"},
    {MAGIC(0, "\x93NUMPY"), "a NumPy array", "give it as an input instead"},
};

/* 0 if there is none. */
static int first_visible(Bytes file) {
    size_t at = bytes_hold(file, MAGIC(0, "\xef\xbb\xbf")) ? 3 : 0;
    while (at < file.size && isspace(file.data[at]))
        at++;
    return at < file.size ? file.data[at] : 0;
}

static Status refuse_as(Diag *diag, const char *what, const char *advice) {
    return fail(diag, "a model was expected, but this is %s; %s", what, advice);
}

Status refuse_file(Diag *diag, Bytes file) {
    if (!file.size) return refuse_as(diag, "empty", "a download or an export may have failed");
    if (is_git_lfs_pointer(file)) return refuse_as(diag, "a Git LFS pointer", "fetch the model with `git lfs pull`");
    for (int i = 0; i < COUNT_OF(lookalikes); i++)
        if (bytes_hold(file, lookalikes[i].offset, lookalikes[i].magic, lookalikes[i].length))
            return refuse_as(diag, lookalikes[i].what, lookalikes[i].advice);
    if (first_visible(file) == '<')
        return refuse_as(diag, "an HTML page or other markup", "download the raw file, not the page that shows it");
    return refuse_as(diag, "not a model in any format that Planish knows", "check the path");
}
