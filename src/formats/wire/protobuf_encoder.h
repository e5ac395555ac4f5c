/* Builds a protobuf message in one pass. Long data is not copied, but spliced in when the message is put out. */
#pragma once

#include "base/text.h"
#include "formats/wire/protobuf.h"

/* The most that protobuf's own parsers accept. */
enum { PROTO_MAX_SIZE = INT32_MAX };

typedef struct {
    size_t at; /* among the encoder's own bytes */
    Bytes bytes;
} ProtoSplice;

typedef struct {
    Text own;
    VEC(ProtoSplice) splices;
    size_t spliced_size;
} Encoder;

static inline Encoder encoder_start(Arena *arena) { return (Encoder){text_start(arena)}; }
static inline size_t encoder_size(const Encoder *e) { return e->own.length + e->spliced_size; }

void encode_int(Encoder *e, int number, int64_t x);
void encode_float(Encoder *e, int number, float x);
void encode_bytes(Encoder *e, int number, Bytes bytes);
void encode_text(Encoder *e, int number, const char *text);
/* The bytes must outlive the encoder. */
void encode_borrowed(Encoder *e, int number, Bytes bytes);
/* Every occurrence of a field in another message. */
void encode_copies(Encoder *e, int number, Bytes message);

/* What is put between these two calls becomes a nested message. */
typedef struct {
    size_t own_size, size;
    int splice_count;
} Nested;
Nested begin_nested(Encoder *e, int number);
void end_nested(Encoder *e, Nested nested);

/* The message is these pieces, in order. */
static inline int encoder_piece_count(const Encoder *e) { return 2 * e->splices.count + 1; }
Bytes encoder_piece(const Encoder *e, int index);
