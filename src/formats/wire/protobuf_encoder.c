#include "formats/wire/protobuf_encoder.h"

static void put_varint(Encoder *e, uint64_t x) {
    uint8_t bytes[10];
    size_t length = 0;
    for (; x >= 0x80; x >>= 7)
        bytes[length++] = (uint8_t)(x | 0x80);
    bytes[length++] = (uint8_t)x;
    text_append(&e->own, bytes, length);
}

static void put_tag(Encoder *e, int number, WireType type) { put_varint(e, (uint64_t)number << 3 | type); }

void encode_int(Encoder *e, int number, int64_t x) {
    put_tag(e, number, WIRE_VARINT);
    put_varint(e, (uint64_t)x);
}

void encode_float(Encoder *e, int number, float x) {
    put_tag(e, number, WIRE_FIXED32);
    text_append(&e->own, &x, sizeof x);
}

void encode_bytes(Encoder *e, int number, Bytes bytes) {
    put_tag(e, number, WIRE_BYTES);
    put_varint(e, bytes.size);
    text_append(&e->own, bytes.data, bytes.size);
}

void encode_text(Encoder *e, int number, const char *text) {
    encode_bytes(e, number, (Bytes){(const uint8_t *)text, strlen(text)});
}

void encode_borrowed(Encoder *e, int number, Bytes bytes) {
    put_tag(e, number, WIRE_BYTES);
    put_varint(e, bytes.size);
    VEC_PUSH(e->own.arena, e->splices, (ProtoSplice){e->own.length, bytes});
    e->spliced_size += bytes.size;
}

void encode_copies(Encoder *e, int number, Bytes message) {
    ProtoField field;
    for (Bytes before = message; proto_next(&message, &field) == PROTO_FIELD; before = message)
        if (field.number == number) text_append(&e->own, before.data, before.size - message.size);
}

Nested begin_nested(Encoder *e, int number) {
    put_tag(e, number, WIRE_BYTES);
    return (Nested){e->own.length, encoder_size(e), e->splices.count};
}

/* The length belongs before the contents. Moving them costs one copy for each level of nesting. */
void end_nested(Encoder *e, Nested nested) {
    const size_t end = e->own.length;
    put_varint(e, encoder_size(e) - nested.size);
    const size_t width = e->own.length - end;
    char length[10], *start = e->own.data + nested.own_size;
    memcpy(length, e->own.data + end, width);
    memmove(start + width, start, end - nested.own_size);
    memcpy(start, length, width);
    for (int i = nested.splice_count; i < e->splices.count; i++)
        e->splices.items[i].at += width;
}

Bytes encoder_piece(const Encoder *e, int index) {
    const int next = index / 2;
    if (index % 2) return e->splices.items[next].bytes;
    const size_t start = next ? e->splices.items[next - 1].at : 0;
    const size_t end = next < e->splices.count ? e->splices.items[next].at : e->own.length;
    return (Bytes){(const uint8_t *)e->own.data + start, end - start};
}
