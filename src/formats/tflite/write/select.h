/* Choosing builtin operators for core ones. A selection builds builtin nodes, or plainer core nodes, which come next.
 */
#pragma once

#include "formats/foreign/idioms.h"
#include "formats/tflite/write/builtin.h"
#include "formats/writing.h"

typedef struct Selection Selection;

/* The node at hand. */
typedef struct {
    Builder *b;
    const Node *node;
    Value *const *in; /* with NULL for what is omitted, up to MIN_INPUT_SLOTS */
    Value **out;
    const Selection *row;
    Arena *scratch;
    Lowered *lowered;
} Choice;

struct Selection {
    const OpDef *op;
    Status (*select)(Choice *c);
    /* The element types that it copes with, or 0 for all. Narrower ones are widened, and the results cast back. */
    DTypeSet types;
    Builtin code;  /* for a function that several rows share */
    uint32_t data; /* the inputs that have such a type, if not just the first */
    bool any_rank; /* it copes with tensors of unknown rank */
};

enum {
    F32 = BIT(DT_F32),
    F32_I32 = F32 | BIT(DT_I32),
    ARITHMETIC = F32 | INDEX_TYPES,
    MOVABLE = ARITHMETIC | BYTE_TYPES | BIT(DT_BOOL),
};

/* Each ends with an empty row. */
extern const Selection math_selections[], formula_selections[], reduce_selections[], shape_selections[],
    slice_selections[], pad_selections[], index_selections[], window_selections[], resize_selections[],
    product_selections[], control_selections[], recurrent_selections[], quantization_selections[];

#define refuse(c, ...) fail_as(ERROR_UNSUPPORTED, (c)->b->diag, __VA_ARGS__)

static inline Status give(Choice *c, Value *y) { return c->out[0] = y, OK; }
static inline const Shape *shape_of(const Value *value) { return &value->type.shape; }

static inline bool is_empty(const Value *value) {
    return is_ranked(&value->type) && shape_product(NULL, shape_of(value), 0, value_rank(value)) == 0;
}

/* emit.c */
/* Its outputs are still without types. */
Node *emit_node(Builder *b, Builtin code, Ints options, Values in, int out_count);
Value *emit(Builder *b, Builtin code, Ints options, Values in, DType dtype, const Shape *shape);
/* Gives the node's first output with one operator. */
Status give_builtin(Choice *c, Builtin code, Ints options, Values in);
/* The same with the row's operator on the node's inputs. */
Status select_directly(Choice *c);
Status limit_rank(Choice *c, const Value *value, int most);
/* These become constants of 32 bits. */
Value *build_i32(Builder *b, Shape shape, const int64_t *elements);
static inline Value *build_i32s(Builder *b, Ints list) { return build_i32(b, SHAPE(list.count), list.items); }
/* The shape of `result` as TFLite's operators take it; `sizes` computes it, for when it is not static. */
Value *build_shape_operand(Builder *b, const Value *result, Value *sizes);
Value *build_copy(Builder *b, Value *x);
/* A scalar of x's type. */
static inline Value *number(Builder *b, const Value *x, double value) { return build_scalar(b, x->type.dtype, value); }
/* The size of an axis: as an i64 vector of one element, and as a scalar. */
static inline Value *build_size(Builder *b, Value *x, int axis) { return build_extent(b, x, axis, axis + 1); }
static inline Value *build_length(Builder *b, Value *x, int axis) { return EMIT(b, Squeeze, build_size(b, x, axis)); }
/* Swaps an axis with the last one, which a second call undoes. */
Value *build_swapped(Builder *b, Value *x, int axis);
/* 0, 1, 2 and so on along one axis of x, with size 1 along the later ones. */
Value *build_axis_positions(Builder *b, Value *x, int axis);
/* Fails unless the input is a constant. NULL items if it is omitted. */
Status fixed_ints(Choice *c, int input, const char *name, Ints *list);
/* The attribute `axis`, counted from the front of input 0. */
int chosen_axis(const Choice *c, int64_t fallback);

/* weights.c */
/* Whether a value is a constant, or one that is only dequantized or widened. */
bool is_stored(const Value *value);
/* Such a value moved by a Transpose or a reshaping node, still stored; or NULL. */
Value *build_moved_weights(Builder *b, const Node *mover);
/* A Transpose that, of a constant, waits until the file is written. */
Value *build_weight_transpose(Choice *c, Value *weights, Ints perm);
/* Whether a Transpose moves only axes of size 1. */
bool moves_no_data(const Shape *shape, Ints perm);
/* Turns the waiting Transposes into constants. */
void defer_transposes(Lowered *lowered, Graph *graph);

/* control.c */
/* A value that a WHILE hands from one iteration to the next. */
typedef struct {
    Value *initial;        /* outside */
    Value *current, *next; /* in the body; `next` is NULL if it stays as it is */
} Carried;

typedef struct {
    Builder *outer, inner;
    VEC(Carried) carried;
    Value *count;            /* the limit, outside */
    Value *counter, *limit;  /* in the body; i64 scalars */
    Value *starts, *goes_on; /* bool scalars, outside and in the body; NULL means true */
} While;

/* `inner` then builds at the body's start. The limit may be NULL. */
While while_start(Builder *outer, Graph *body, Value *limit);
/* Both give a position among the results. A NULL `current` asks for a new input of the body. */
int while_carry(While *loop, Value *initial, Value *current, Value *next);
/* Call it once `starts` and `goes_on` are set. If either is, the stack has a spare first item. */
Status while_stack(While *loop, Value *item, int *position);
/* The present iteration's slice of an outer value. */
Value *while_item(While *loop, Value *x, int axis);
/* An outer value, inside the body. */
Value *while_capture(While *loop, Value *value);
Value **while_finish(While *loop);

/* The passes over the builtin operators of one graph. */
void store_state(Lowered *lowered, Graph *graph);
void fuse_builtins(Graph *graph);
void quantize_builtins(Diag *diag, Lowered *lowered, Graph *graph);

/* Copies each operand that LiteRT would overwrite while others still need it. */
void protect_shared_values(Diag *diag, Graph *graph);
