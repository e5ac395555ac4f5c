/* Writing ONNX: choose a target, rewrite the module for it, lower the module, then write it. */
#pragma once

#include "formats/writing.h"
#include "rewrite/rewrite.h"

/* What a file can hold at an opset; 0 asks for the source's. Call it before any rewriting, since it notes which
 * non-standard operators the source has. The target lives as long as the module. */
Status onnx_target(Diag *diag, Module *module, int64_t opset, const Target **target);

/* Gives each node the form that it has in the file, and each value its name there. Fails with one error that lists all
 * that the opset cannot express, so check_legal() is not needed. Afterwards the module can be written and its nodes
 * counted, but it can no longer be rewritten or run. Its opset is then the file's. */
Status onnx_lower(Diag *diag, Module *module, const Target *target);

/* These take a lowered module. The bytes live in the arena; a model past protobuf's 2 GB is an error. */
Status onnx_write_memory(Diag *diag, Arena *arena, const Module *module, Bytes *bytes);

/* Leaves what is at the path alone. Destroying the arena before the commit removes all that was written.
 * Messages leave naming the file to the caller. */
Status onnx_write_files(Diag *diag, Arena *arena, const Module *module, const char *path, ModelFiles *files);
