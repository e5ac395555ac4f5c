/* TensorFlow's formats: a GraphDef, a MetaGraphDef with its checkpoint, and a SavedModel. */
#pragma once

#include "formats/foreign/foreign.h"

/* Whether the bytes are one of them, or the start of one. */
bool tensorflow_recognizes(Bytes file);
/* Whether they are the index of a checkpoint. */
bool tensorflow_recognizes_weights(Bytes file);
Status tensorflow_read(Diag *diag, Arena *scratch, Module *module, Bytes file, const ReadOptions *options);
