/* Reads protobuf's wire format in place. A message is just its bytes, and each accessor scans them.
 *
 * No accessor leaves the message, whatever it holds; they stop at damage, so call proto_check() on a message first.
 * As in protobuf itself, the last of a singular field wins, and a field of the wrong wire type is an unknown one. */
#pragma once

#include "base/file.h"

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } WireType;

typedef struct {
    int number;
    WireType type;
    uint64_t scalar; /* the bits of a number, or the length that WIRE_BYTES claims */
    Bytes bytes;
} ProtoField;

typedef enum { PROTO_FIELD, PROTO_END, PROTO_CUT, PROTO_MALFORMED } ProtoStep;

/* Takes one field off the front. */
ProtoStep proto_next(Bytes *rest, ProtoField *field);
/* Checks the message's own fields, not those of nested messages. `what` is for the error, as in "a node". */
Status proto_check(Diag *diag, Bytes message, const char *what);

/* Singular fields. The data of absent bytes is NULL. */
bool proto_has(Bytes message, int number);
int64_t proto_int(Bytes message, int number, int64_t fallback);
float proto_float(Bytes message, int number);
Bytes proto_bytes(Bytes message, int number);
const char *proto_text(Arena *arena, Bytes message, int number);

/* Repeated strings and messages. */
bool proto_next_bytes(Bytes *rest, int number, Bytes *item);
int64_t proto_count(Bytes message, int number);
#define FOR_EACH_ITEM(item, message, number)                                                                           \
    for (Bytes item, item##_rest = (message); proto_next_bytes(&item##_rest, number, &(item));)

/* Repeated numbers, packed or not. */
typedef struct {
    Bytes rest, packed;
    int number;
    WireType type;
} ProtoNumbers;

static inline ProtoNumbers proto_numbers(Bytes message, int number, WireType type) {
    return (ProtoNumbers){.rest = message, .number = number, .type = type};
}
bool proto_next_number(ProtoNumbers *numbers, uint64_t *bits);
/* Fails if a packed run ends inside a number. */
Status proto_count_numbers(Diag *diag, ProtoNumbers numbers, int64_t *count);

static inline const char *bytes_text(Arena *arena, Bytes bytes) {
    return arena_text(arena, (const char *)bytes.data, bytes.size);
}
static inline bool bytes_are(Bytes bytes, const char *text) {
    return bytes.size == strlen(text) && (!bytes.size || !memcmp(bytes.data, text, bytes.size));
}
