#include "formats/writing.h"

enum { STREAMED_BYTES = 4 << 20 };

struct Complaint {
    const char *text, *node;
};

void complain(Complaints *complaints, const char *subject, const char *reason, Origins origins) {
    const char *text = arena_printf(complaints->arena, "%s: %s", subject, reason);
    void **slot = map_slot_text(complaints->arena, &complaints->by_text, text);
    if (*slot && !complaints->walks_backward) return;
    if (!*slot) {
        *slot = NEW(complaints->arena, Complaint);
        VEC_PUSH(complaints->arena, complaints->list, *slot);
    }
    *(Complaint *)*slot = (Complaint){text, origins.count ? origins.names[0] : NULL};
}

const char *complaint_lines(const Complaints *complaints) {
    Text text = text_start(complaints->arena);
    Complaint *const *list = complaints->list.items;
    for (int i = 0; i < complaints->list.count; i++) {
        const Complaint *complaint = list[complaints->walks_backward ? complaints->list.count - 1 - i : i];
        text_printf(&text, "\n  %s", complaint->text);
        if (complaint->node) text_printf(&text, " (first in node '%s')", complaint->node);
    }
    return text.data;
}

void replace_outputs(Node *node, Value *const *out) {
    for (int i = 0; i < node->out_count; i++) {
        if (!out[i]) continue;
        if (!out[i]->name) out[i]->name = node->out[i]->name;
        value_replace_uses(node->out[i], out[i]);
    }
}

/* The data has its name already, so the model's rename is the one step that changes anything. */
Status commit_files(Diag *diag, const ModelFiles *files) {
    TRY(output_commit(diag, files->model));
    return files->data ? output_commit(diag, files->data) : OK;
}

/* A step at a time, so that little of a mapped source is ever resident. */
Status stream_bytes(FileStream *s, Bytes bytes) {
    for (size_t at = 0; at < bytes.size; at += STREAMED_BYTES) {
        const Bytes step = {bytes.data + at, (size_t)min_i64(STREAMED_BYTES, (int64_t)(bytes.size - at))};
        if (s->hash)
            *s->hash = hash_bytes((uint64_t[]){*s->hash, hash_bytes(step.data, step.size)}, 2 * sizeof *s->hash);
        TRY(output_write(s->diag, s->output, step));
        arena_release_file_pages(s->weights, step.data, step.size);
    }
    s->size += (int64_t)bytes.size;
    return OK;
}

Status stream_padding(FileStream *s, int64_t size) {
    static const uint8_t zeros[4096];
    while (s->size < size)
        TRY(stream_bytes(s, (Bytes){zeros, (size_t)min_i64(size - s->size, sizeof zeros)}));
    return OK;
}
