/* How ONNX's operators differ between opsets. Core operators exist only in their newest form. */
#pragma once

#include "ops/ops.h"

/* A node on its way from one opset to another. */
typedef struct {
    Builder *b;
    Arena *arena; /* until the node is built */
    const char *op;
    Attrs attrs;
    Values in;
    int out_count;
    Graph **bodies;
    int body_count;
    Values captures;
    Value **out; /* NULL until it is built */
} Draft;

typedef enum {
    OP_RENAMED,        /* to `name` */
    INPUT_ADDED,       /* at `index` */
    OUTPUT_ADDED,      /* at `index` */
    ATTR_ADDED,        /* with a default that keeps the old behaviour, which `attr` holds if it has a kind */
    ATTR_DROPPED,      /* it had no effect on inference */
    ATTR_RENAMED,      /* to `name` */
    ATTR_BECAME_INPUT, /* at `index`, in the form that `form` gives */
    DEFAULT_CHANGED,   /* from the value in `attr` */
    CHOICE_RENAMED,    /* from the string in `attr` to `name` */
    REWORKED,          /* in a way that only `upgrade` can say */
} ChangeKind;

typedef enum { AS_INTS, AS_ONE_INT_VECTOR, AS_INT, AS_FLOATS, AS_FLOAT, AS_ELEMENT /* of input 0's type */ } InputForm;

typedef struct {
    int64_t since;   /* the first opset with the new form */
    const char *ops; /* separated by spaces; NULL for all */
    ChangeKind kind;
    Attr attr;
    const char *name;
    int index;
    InputForm form;
    /* Either edits the draft and leaves the rest to later changes, or builds it. */
    Status (*upgrade)(Draft *draft);
} OpsetChange;

/* In order of `since`: reading walks up the table, and writing down. */
extern const OpsetChange opset_changes[];
extern const int opset_change_count;

/* Brings a node of the default domain from its opset to the newest. */
Status onnx_upgrade(Draft *draft, int64_t opset);

/* Sets draft->out. */
void draft_build(Draft *draft, const OpDef *op);
static inline Value *draft_input(const Draft *draft, int index) {
    return index < draft->in.count ? draft->in.items[index] : NULL;
}
void draft_set_input(Draft *draft, int index, Value *value);
void draft_set_attr(Draft *draft, Attr attr);
/* Removes an attribute and gives it, or NULL. No definition describes the old ones, so this checks the kind. */
Status draft_take_attr(Draft *draft, const char *name, AttrKind kind, const Attr **attr);

/* old_forms.c */
Status upgrade_float_p(Draft *draft);
Status upgrade_cast_name(Draft *draft);
Status upgrade_tile_axis(Draft *draft);
Status upgrade_broadcast_axis(Draft *draft);
Status upgrade_prelu_channels(Draft *draft);
Status upgrade_batch_norm_is_test(Draft *draft);
Status upgrade_batch_norm_spatial(Draft *draft);
Status upgrade_batch_norm_training(Draft *draft);
Status upgrade_scan_batches(Draft *draft);
Status upgrade_dropout_mask(Draft *draft);
Status upgrade_softmax_flattening(Draft *draft);
Status upgrade_split_count(Draft *draft);
Status upgrade_group_norm_scales(Draft *draft);

/* old_resize.c */
Status upgrade_upsample_scales(Draft *draft);
Status upgrade_upsample_to_resize(Draft *draft);
Status upgrade_resize_coordinates(Draft *draft);
Status upgrade_resize_placeholders(Draft *draft);
