/* A lowered module as a FlatBuffer, with the weights left out. */
#pragma once

#include "formats/tflite/write/builtin.h"

/* The contents of a buffer. */
typedef struct {
    const Tensor *tensor;
    const int64_t *perm; /* NULL if it is written as it lies */
    int64_t offset;      /* in the tail; its length is in the four bytes before */
} Blob;

typedef struct {
    Bytes head;
    int64_t tail_size;
    VEC(Blob) blobs;
} Encoding;

Encoding tflite_encode(Arena *arena, const Module *module);
