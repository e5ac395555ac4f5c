/* How ONNX's operators differ between opsets. Core operators exist only in their newest form. */
#pragma once

#include "ops/ops.h"

#define SOFTMAXES "Softmax LogSoftmax Hardmax"
#define OTHER_REDUCTIONS                                                                                               \
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare"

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
    Value **out;      /* NULL until it is built */
    const Node *node; /* on the way down: the one that it is a draft of, */
    int64_t opset;    /* and where it is going */
} Draft;

typedef enum {
    OP_RENAMED,        /* to `name` */
    INPUT_ADDED,       /* at `index` */
    OUTPUT_ADDED,      /* at `index` */
    ATTR_ADDED,        /* with a default that keeps the old behaviour, which `attr` holds if it has a kind */
    ATTR_DROPPED,      /* it had no effect on inference */
    ATTR_RENAMED,      /* to `name` */
    ATTR_BECAME_INPUT, /* at `index`, in the form that `form` gives */
    DEFAULT_CHANGED,   /* from the value in `attr` to that in `now` */
    CHOICE_RENAMED,    /* from the string in `attr` to `name` */
    CHOICE_ADDED,      /* the string in `attr` */
    RELAXED,           /* it takes more than before, in a way that only `downgrade` can say */
    REWORKED, /* in a way that only `upgrade` and `downgrade` can say; without the latter, the old form takes the new */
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
    /* Edits the draft, or fails if the old form cannot say the same. It runs before what the kind implies. */
    Status (*downgrade)(Draft *draft);
    Attr now;
} OpsetChange;

/* In order of `since`: reading walks up the table, and writing down. */
extern const OpsetChange opset_changes[];
extern const int opset_change_count;

/* Whether the name is among those in a list, which are separated by spaces. */
bool is_listed(const char *list, const char *name);

/* Brings a node of the default domain from its opset to the newest. */
Status onnx_upgrade(Draft *draft, int64_t opset);

/* Edits a node's draft down to draft->opset. It fails, with the reason, if no one node there says the same. */
Status onnx_downgrade(Draft *draft);
/* For reasons: "X needs opset N". */
Status needs_opset(const Draft *draft, int64_t opset, const char *what);

Values join_values(Arena *arena, Values first, Values second);
/* Sets draft->out. */
void draft_build(Draft *draft, const OpDef *op);
static inline Value *draft_input(const Draft *draft, int index) {
    return index < draft->in.count ? draft->in.items[index] : NULL;
}
/* An empty list often stands for an omitted input. */
static inline Value *unless_empty(Value *list) {
    return list && !shape_equal(&list->type.shape, &SHAPE(0)) ? list : NULL;
}
void draft_set_input(Draft *draft, int index, Value *value);
void draft_set_attr(Draft *draft, Attr attr);
void draft_drop_attr(Draft *draft, const char *name);
void draft_rename_attr(Draft *draft, const Attr *attr, const char *name);
/* Whether a string attribute is that choice; `is_default` is the answer if it is absent. */
bool draft_has_choice(const Draft *draft, const char *name, const char *choice, bool is_default);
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
Status downgrade_resize_coordinates(Draft *draft);
Status downgrade_resize_placeholders(Draft *draft);

/* new_forms.c */
Status downgrade_variadic_broadcast(Draft *draft);
Status downgrade_scan_batches(Draft *draft);
Status downgrade_dropout_mask(Draft *draft);
Status downgrade_slice_steps(Draft *draft);
Status downgrade_gemm_bias(Draft *draft);
Status downgrade_negative_axes(Draft *draft);
Status downgrade_dropout_training(Draft *draft);
Status downgrade_quantize_axis(Draft *draft);
Status downgrade_softmax_flattening(Draft *draft);
Status downgrade_empty_axes(Draft *draft);
Status downgrade_reshape_zeros(Draft *draft);
Status downgrade_shape_end(Draft *draft);
Status downgrade_batch_norm_types(Draft *draft);
Status downgrade_optional_operand(Draft *draft);
Status downgrade_split_count(Draft *draft);
Status downgrade_grid_rank(Draft *draft);
Status downgrade_narrow_casts(Draft *draft);
Status downgrade_float_modulo(Draft *draft);
Status downgrade_pow_types(Draft *draft);
Status downgrade_quantized_type(Draft *draft);
Status downgrade_scale_type(Draft *draft);
Status downgrade_last_window(Draft *draft);
Status downgrade_gemm_rank(Draft *draft);
Status downgrade_variance_axes(Draft *draft);
