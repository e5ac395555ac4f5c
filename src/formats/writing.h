/* What the writers of all formats share: listing what a format cannot express, and streaming into files. */
#pragma once

#include "base/map.h"
#include "base/output.h"
#include "ir/graph.h"

typedef struct Complaint Complaint;

/* Start from `(Complaints){arena}`. They are listed in the order of the graph, whichever way the caller walks it. */
typedef struct {
    Arena *arena;
    bool walks_backward;
    Map by_text;
    VEC(Complaint *) list;
} Complaints;

/* Equal complaints count once. */
void complain(Complaints *complaints, const char *subject, const char *reason, Origins origins);
/* A line for each, with the line break before it. */
const char *complaint_lines(const Complaints *complaints);

/* Gives the uses of a node's outputs, and their names, to those of `out` that are not NULL. */
void replace_outputs(Node *node, Value *const *out);

typedef struct {
    Output *model;         /* open it at output_staged_path(), and put it in place with commit_files() */
    Output *data;          /* NULL unless the weights are external */
    const char *data_path; /* where they are, if so */
    int64_t size;          /* of both */
} ModelFiles;

Status commit_files(Diag *diag, const ModelFiles *files);

/* A file on its way out. */
typedef struct {
    Diag *diag;
    Arena *weights;
    Output *output;
    int64_t size;
    uint64_t *hash; /* of all so far; NULL if nobody needs it */
} FileStream;

Status stream_bytes(FileStream *s, Bytes bytes);
/* Writes zeros until the file has this size. */
Status stream_padding(FileStream *s, int64_t size);
