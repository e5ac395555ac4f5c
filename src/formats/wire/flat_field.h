/* A field of a FlatBuffers table as one integer constant: its slot, its type and its default. */
#pragma once

#include "base/util.h"

/* A bool is a FLAT_U8. A union is two fields: a FLAT_U8 that says which member it holds, and a FLAT_TABLE. */
typedef enum { FLAT_I8, FLAT_U8, FLAT_U16, FLAT_I32, FLAT_U32, FLAT_I64, FLAT_U64, FLAT_F32, FLAT_TABLE } FlatType;

typedef int FlatField;

#define FLAT_FIELD(slot, type, fallback) ((slot) | FLAT_##type << 8 | (fallback) << 16)
/* A string is a vector of U8. */
#define FLAT_VECTOR(slot, type) (FLAT_FIELD(slot, type, 0) | 1 << 15)

static inline int flat_slot(FlatField field) { return field & 0xff; }
/* That of the items, for a vector. */
static inline FlatType flat_type(FlatField field) { return (FlatType)(field >> 8 & 0x7f); }
static inline bool flat_is_vector(FlatField field) { return field >> 15 & 1; }
static inline int64_t flat_default(FlatField field) { return field >> 16; }

static inline size_t flat_type_size(FlatType type) {
    return type <= FLAT_U8 ? 1 : type == FLAT_U16 ? 2 : type == FLAT_I64 || type == FLAT_U64 ? 8 : 4;
}
