/* Changes a model so that it mostly stays well formed: blind changes break a length or the syntax, and never get past
 * the first check. Each function appends a changed copy of its `own` bytes, perhaps with something of a donor's. */
#include "formats/wire/protobuf_encoder.h"
#include "harness.h"

#include <ctype.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *own, size_t own_size, const uint8_t *donor, size_t donor_size,
                                 uint8_t *out, size_t capacity, unsigned seed);

typedef struct {
    Arena *arena;
    uint64_t random;
    Encoder out;
} Mutator;

static size_t below(Mutator *m, size_t end) { return end ? random_bits(&m->random) % end : 0; }
static bool one_in(Mutator *m, size_t count) { return !below(m, count); }
static Bytes between(Bytes bytes, size_t first, size_t end) { return (Bytes){bytes.data + first, end - first}; }
static void put(Mutator *m, Bytes bytes) { text_append(&m->out.own, (const char *)bytes.data, bytes.size); }

/* Near the old one, small, or at the edge of some type. */
static uint64_t telling_number(Mutator *m, uint64_t old) {
    static const int edges[] = {7, 8, 15, 16, 20, 30, 31, 31, 32, 32, 40, 61, 62, 63, 63, 63};
    if (one_in(m, 4)) return old + below(m, 5) - 2;
    if (one_in(m, 2)) return one_in(m, 2) ? below(m, 4) - 1 : below(m, 36) - 6;
    const uint64_t edge = (UINT64_C(1) << edges[below(m, COUNT_OF(edges))]) - below(m, 2);
    return one_in(m, 3) ? -edge : edge;
}

/* Zero, infinity, NaN, the largest and the smallest, with either sign. */
static uint32_t telling_float(Mutator *m) {
    static const uint32_t bits[] = {0, 0x7f800000, 0x7fc00000, 0x7f7fffff, 1, 0x3f800000, 0x4f000000, 0x5f000000};
    return bits[below(m, COUNT_OF(bits))] | (uint32_t)below(m, 2) << 31;
}

static void mutate_blindly(Mutator *m, Bytes own) {
    const size_t capacity = own.size + 16;
    uint8_t *copy = arena_data(m->arena, capacity);
    copy_bytes(copy, own.data, own.size);
    put(m, (Bytes){copy, LLVMFuzzerMutate(copy, own.size, capacity)});
}

/* For FlatBuffers and raw data, where nothing may move. */
static void mutate_word(Mutator *m, Bytes own) {
    static const size_t widths[] = {1, 2, 4, 4, 4, 4, 8, 8};
    const size_t width = widths[below(m, COUNT_OF(widths))];
    if (own.size < width) return mutate_blindly(m, own);
    const size_t at = below(m, own.size / width) * width;
    uint64_t word = 0;
    memcpy(&word, own.data + at, width);
    word = width == 4 && one_in(m, 6) ? telling_float(m) : telling_number(m, word);
    put(m, between(own, 0, at));
    put(m, (Bytes){(const uint8_t *)&word, width});
    put(m, between(own, at + width, own.size));
}

typedef struct {
    ProtoField field;
    Bytes whole;
} Located;

static bool is_message(Bytes bytes) { return bytes.size && proto_check(&(Diag){0}, bytes, "") == OK; }

/* One of a message's fields, of the given number unless that is 0. Long ones are likelier, since more lies in them. */
static Located pick_field(Mutator *m, Bytes message, int number) {
    Located picked = {0};
    size_t total = 0;
    ProtoField field;
    for (Bytes rest = message, before = rest; proto_next(&rest, &field) == PROTO_FIELD; before = rest) {
        if (number && field.number != number) continue;
        const size_t weight = 4 + (size_t)min_i64((int64_t)field.bytes.size / 2, 60);
        total += weight;
        if (below(m, total) < weight) picked = (Located){field, between(before, 0, before.size - rest.size)};
    }
    return picked;
}

static void mutate_message(Mutator *m, Bytes own, Bytes donor);

static void mutate_field(Mutator *m, Located own, Located donor) {
    const ProtoField *field = &own.field;
    if (field->type == WIRE_VARINT)
        return encode_int(&m->out, field->number, (int64_t)telling_number(m, field->scalar));
    if (field->type != WIRE_BYTES) {
        const uint32_t bits = telling_float(m);
        put(m, between(own.whole, 0, own.whole.size - sizeof bits));
        return put(m, (Bytes){(const uint8_t *)&bits, sizeof bits});
    }
    const bool is_nested = is_message(field->bytes);
    if (!is_nested && donor.whole.size && one_in(m, 3)) return put(m, donor.whole);
    const Nested nested = begin_nested(&m->out, field->number);
    if (is_nested && !one_in(m, 32))
        mutate_message(m, field->bytes, donor.field.bytes);
    else if (one_in(m, 4))
        mutate_blindly(m, field->bytes);
    else
        mutate_word(m, field->bytes);
    end_nested(&m->out, nested);
}

static void mutate_message(Mutator *m, Bytes own, Bytes donor) {
    const Located picked = pick_field(m, own, 0), alike = pick_field(m, donor, picked.field.number);
    const size_t at = (size_t)(picked.whole.data - own.data);
    put(m, between(own, 0, at));
    switch (below(m, picked.field.bytes.size > 32 ? 64 : 20)) {
    case 0: break;
    case 1: put(m, picked.whole), put(m, picked.whole); break;
    case 2: put(m, picked.whole), put(m, pick_field(m, donor, 0).whole); break;
    case 3: put(m, alike.whole); break;
    default: mutate_field(m, picked, alike);
    }
    put(m, between(own, at + picked.whole.size, own.size));
}

static bool is_in_word(uint8_t c) { return isalnum(c) || c == '_' || c == '-'; }

/* A name or a number, in quotes or not: MXNet keeps its numbers in strings. */
static Bytes pick_word(Mutator *m, Bytes text, bool is_number) {
    size_t first = below(m, text.size);
    while (first < text.size && !(is_number ? isdigit(text.data[first]) : isalpha(text.data[first])))
        first++;
    size_t end = first;
    while (first && is_in_word(text.data[first - 1]))
        first--;
    while (end < text.size && is_in_word(text.data[end]))
        end++;
    return between(text, first, end);
}

/* From a comma to the end of the item that follows it. */
static Bytes pick_item(Mutator *m, Bytes text) {
    size_t first = below(m, text.size);
    while (first < text.size && text.data[first] != ',')
        first++;
    size_t end = first + (first < text.size);
    for (int depth = 0; end < text.size; end++) {
        const uint8_t c = text.data[end];
        depth += (c == '[' || c == '{' || c == '(') - (c == ']' || c == '}' || c == ')');
        if (depth < 0 || (!depth && c == ',')) break;
    }
    return between(text, first, end);
}

static void mutate_text(Mutator *m, Bytes own, Bytes donor) {
    enum { DROP_ITEM, REPEAT_ITEM, SWAP_NAME, KINDS = 7 };
    const size_t kind = below(m, KINDS);
    const Bytes old = kind <= REPEAT_ITEM ? pick_item(m, own) : pick_word(m, own, kind != SWAP_NAME);
    const size_t at = (size_t)(old.data - own.data);
    put(m, between(own, 0, at));
    if (kind == REPEAT_ITEM) put(m, old), put(m, old);
    if (kind == SWAP_NAME) put(m, pick_word(m, donor, false));
    if (kind > SWAP_NAME) text_printf(&m->out.own, "%" PRId64, (int64_t)telling_number(m, 1));
    put(m, between(own, at + old.size, own.size));
}

static void mutate_part(Mutator *m, Bytes own, Bytes donor) {
    if (one_in(m, 12)) return mutate_blindly(m, own);
    if (own.size && !memchr(own.data, 0, own.size) && !memchr(own.data, 0x12, own.size))
        return mutate_text(m, own, donor); /* every protobuf model has that tag */
    return is_message(own) ? mutate_message(m, own, donor) : mutate_word(m, own);
}

typedef struct {
    Mutator mutator;
    Bytes own, donor;
} Mutation;

static Status mutate_input(void *context) {
    enum { GRAPH_PART = 1, PART_COUNT = 5 };
    Mutation *job = context;
    Mutator *m = &job->mutator;
    m->out = encoder_start(m->arena);
    Bytes own[PART_COUNT], donor[PART_COUNT];
    for (int i = 0; i < PART_COUNT; i++) {
        own[i] = take_part(&job->own);
        donor[i] = take_part(&job->donor);
    }
    size_t chosen = one_in(m, 2) ? GRAPH_PART : below(m, PART_COUNT);
    if (!own[chosen].size) chosen = GRAPH_PART;
    for (size_t i = 0; i < PART_COUNT; i++) {
        if (i) text_printf(&m->out.own, PART_SEPARATOR);
        if (i == chosen)
            mutate_part(m, own[i], donor[i]);
        else
            put(m, own[i]);
    }
    return OK;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *own, size_t own_size, const uint8_t *donor, size_t donor_size,
                                 uint8_t *out, size_t capacity, unsigned seed) {
    allow_allocations(INT64_MAX);
    Mutation job = {{arena_create(NULL), seed}, {own, own_size}, {donor, donor_size}};
    const Text *result = &job.mutator.out.own;
    const bool fits = catch_out_of_memory(&(Diag){0}, mutate_input, &job) == OK && result->length <= capacity;
    if (fits) memcpy(out, result->data, result->length);
    arena_destroy(job.mutator.arena);
    return fits ? result->length : 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    return LLVMFuzzerCustomCrossOver(data, size, data, size, data, capacity, seed);
}
