#include "formats/wire/protobuf.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers in model files are used as they lie");

enum { MAX_VARINT_BYTES = 10 };

static Bytes take(Bytes *rest, size_t size) {
    const Bytes taken = {rest->data, size};
    *rest = (Bytes){rest->data + size, rest->size - size};
    return taken;
}

static ProtoStep take_varint(Bytes *rest, uint64_t *bits) {
    *bits = 0;
    for (size_t i = 0; i < MAX_VARINT_BYTES; i++) {
        if (i == rest->size) return PROTO_CUT;
        *bits |= (uint64_t)(rest->data[i] & 0x7f) << (7 * i);
        if (rest->data[i] < 0x80) return take(rest, i + 1), PROTO_FIELD;
    }
    return PROTO_MALFORMED;
}

static ProtoStep take_number(Bytes *rest, WireType type, uint64_t *bits) {
    if (type == WIRE_VARINT || type == WIRE_BYTES) return take_varint(rest, bits);
    if (type != WIRE_FIXED32 && type != WIRE_FIXED64) return PROTO_MALFORMED;
    const size_t size = type == WIRE_FIXED32 ? 4 : 8;
    if (rest->size < size) return PROTO_CUT;
    *bits = 0;
    memcpy(bits, take(rest, size).data, size);
    return PROTO_FIELD;
}

ProtoStep proto_next(Bytes *rest, ProtoField *field) {
    *field = (ProtoField){0};
    if (!rest->size) return PROTO_END;
    uint64_t tag;
    ProtoStep step = take_varint(rest, &tag);
    if (step != PROTO_FIELD) return step;
    if (tag >> 3 == 0 || tag > UINT32_MAX) return PROTO_MALFORMED;
    field->number = (int)(tag >> 3);
    field->type = (WireType)(tag & 7);
    step = take_number(rest, field->type, &field->scalar);
    if (step != PROTO_FIELD || field->type != WIRE_BYTES) return step;
    if (field->scalar > rest->size) return PROTO_CUT;
    field->bytes = take(rest, field->scalar);
    return PROTO_FIELD;
}

Status proto_check(Diag *diag, Bytes message, const char *what) {
    ProtoField field;
    ProtoStep step = PROTO_FIELD;
    while (step == PROTO_FIELD)
        step = proto_next(&message, &field);
    return step == PROTO_END ? OK : fail(diag, "the file is damaged: %s is not valid protobuf", what);
}

static bool next_numbered(Bytes *rest, int number, ProtoField *field) {
    while (proto_next(rest, field) == PROTO_FIELD)
        if (field->number == number) return true;
    return false;
}

/* Its number is 0 if there is none. */
static ProtoField last_field(Bytes message, int number, WireType type) {
    ProtoField last = {0};
    for (ProtoField field; next_numbered(&message, number, &field);)
        if (field.type == type) last = field;
    return last;
}

bool proto_has(Bytes message, int number) { return next_numbered(&message, number, &(ProtoField){0}); }

int64_t proto_int(Bytes message, int number, int64_t fallback) {
    const ProtoField field = last_field(message, number, WIRE_VARINT);
    return field.number ? (int64_t)field.scalar : fallback;
}

float proto_float(Bytes message, int number) {
    const ProtoField field = last_field(message, number, WIRE_FIXED32);
    float real;
    memcpy(&real, &field.scalar, sizeof real);
    return real;
}

Bytes proto_bytes(Bytes message, int number) { return last_field(message, number, WIRE_BYTES).bytes; }

const char *proto_text(Arena *arena, Bytes message, int number) {
    return bytes_text(arena, proto_bytes(message, number));
}

bool proto_next_bytes(Bytes *rest, int number, Bytes *item) {
    for (ProtoField field; next_numbered(rest, number, &field);) {
        *item = field.bytes;
        if (field.type == WIRE_BYTES) return true;
    }
    return false;
}

int64_t proto_count(Bytes message, int number) {
    int64_t count = 0;
    FOR_EACH_ITEM (item, message, number)
        count++;
    return count;
}

bool proto_next_number(ProtoNumbers *numbers, uint64_t *bits) {
    for (ProtoField field; !numbers->packed.size;) {
        if (!next_numbered(&numbers->rest, numbers->number, &field)) return false;
        *bits = field.scalar;
        if (field.type == numbers->type) return true;
        numbers->packed = field.bytes;
    }
    return take_number(&numbers->packed, numbers->type, bits) == PROTO_FIELD;
}

Status proto_count_numbers(Diag *diag, ProtoNumbers numbers, int64_t *count) {
    *count = 0;
    for (uint64_t bits; proto_next_number(&numbers, &bits);)
        ++*count;
    return numbers.packed.size ? fail(diag, "the file is damaged: a list ends inside a number") : OK;
}
