/* MXNet's checkpoints and Gluon's exports: a -symbol.json file, with a .params file beside it. */
#pragma once

#include "formats/foreign/foreign.h"
#include "formats/mxnet/params.h"

bool mxnet_recognizes(Bytes file);
Status mxnet_read(Diag *diag, Arena *scratch, Module *module, Bytes file, const ReadOptions *options);
