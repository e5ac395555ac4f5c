/* Reads little-endian records from the front of some bytes. Past the end it gives zeros, and remembers that. */
#pragma once

#include "base/file.h"

typedef struct {
    Bytes rest;
    bool is_cut;
} Stream;

static inline Bytes stream_bytes(Stream *stream, uint64_t size) {
    if (size > stream->rest.size) *stream = (Stream){.is_cut = true};
    if (stream->is_cut || !size) return (Bytes){stream->rest.data, 0};
    const Bytes taken = {stream->rest.data, size};
    stream->rest = (Bytes){taken.data + size, stream->rest.size - size};
    return taken;
}

static inline uint64_t stream_unsigned(Stream *stream, size_t size) {
    uint64_t bits = 0;
    const Bytes taken = stream_bytes(stream, size);
    copy_bytes(&bits, taken.data, taken.size);
    return bits;
}

static inline uint64_t stream_u64(Stream *stream) { return stream_unsigned(stream, 8); }
static inline uint32_t stream_u32(Stream *stream) { return (uint32_t)stream_unsigned(stream, 4); }
