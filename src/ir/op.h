/* What an operator is: a type rule, plus a reference evaluation, a decomposition, or both. */
#pragma once

#include "ir/attr.h"

typedef struct OpDef OpDef;
typedef struct Builder Builder;
typedef struct Node Node;
typedef struct Value Value;

/* Input arrays hold at least this many entries, with NULL for what is omitted, so optional inputs need no count. */
enum { MIN_INPUT_SLOTS = 16 };

/* All that a type rule sees. It serves symbolic shapes at load and concrete ones at run time. */
typedef struct InferCtx InferCtx;
struct InferCtx {
    const OpDef *op;
    Attrs attrs;
    int in_count, out_count;
    const Type *const *in;
    Type *out;     /* these come unranked, with the dtypes that the signature fixes */
    DimPool *dims; /* NULL at run time */
    Arena *arena;  /* outlives the types */
    Diag *diag;
    /* Control flow: the types of a body's outputs, given those of its inputs. Captures are passed for the rule, and
     * in_count leaves them out. Fails unless the counts are the body's. */
    Status (*infer_body)(InferCtx *c, int body, const Type *in, int in_count, Type *out, int out_count);
    void *host; /* the callback's own */
    int depth;  /* how many bodies lie around the node */
};

typedef struct EvalCtx EvalCtx;
struct EvalCtx {
    const OpDef *op;
    Attrs attrs;
    int in_count, out_count;
    const Tensor *const *in; /* they have passed the type rule, with every shape and shape input known */
    Tensor *out;             /* allocated but not initialised, unless the operator is OP_SIZES_OUTPUTS */
    Arena *scratch;          /* until the evaluation returns */
    Arena *heap;             /* as long as the outputs: for strings, and outputs that the operator sizes */
    DimPool *dims;           /* for eval_dims only */
    uint64_t *random;        /* the state for random_bits(), when the node has no seed */
    Diag *diag;
    /* Control flow: runs a body, adding the captures. Its outputs are allocated in `arena`, but a sequence
     * shares the items that came from the inputs or captures. */
    Status (*run_body)(EvalCtx *c, int body, const Tensor *in, Tensor *out, Arena *arena);
    void *host;
};

enum {
    OP_ANY_RANK = BIT(0),      /* the type rule copes with unranked inputs; otherwise it is skipped for them */
    OP_SIZES_OUTPUTS = BIT(1), /* only evaluation finds the output shapes: it allocates them in the heap */
    OP_RANDOM = BIT(2),        /* never folded or merged */
    OP_ELEMENTWISE = BIT(3),   /* each output element depends on the same element of the broadcast inputs */
    OP_RESHAPES = BIT(4),      /* the output has the bytes of input 0, so it needs no evaluation */
    OP_HAS_LAYOUT = BIT(5),    /* takes `channels_last` for input 0 and output 0, which rule and evaluation never see */
    OP_COMMUTATIVE = BIT(6),
    OP_PRIVATE = BIT(7), /* ours alone: no file holds it */
    OP_OPAQUE = BIT(8),  /* made by a reader for an operator that we do not know */
};

struct OpDef {
    const char *name;
    const char *domain; /* NULL for ONNX's own */
    int64_t version;    /* of the domain, for an OP_OPAQUE one */
    /* Inputs, "->", outputs, as in "T I i64? -> T". Each is one of:
     *   T, U, V  a tensor of a type in types[0], [1] or [2] (0 allows any), the same wherever the letter recurs
     *   I        an i32 or i64 tensor
     *   f32, ... a tensor of that type
     *   _        anything, even a sequence; for an output, the type rule sets it
     * with "?" after it if it is optional, or "*" if it repeats; "_*" may be omitted or empty. */
    const char *signature;
    DTypeSet types[3];
    const char *attrs;  /* every attribute with its AttrKind, and "!" if it is required: "axis:i! mode:s" */
    const char *bodies; /* the names of its nested graphs, in order: "then_branch else_branch" */
    unsigned flags;
    /* Bits for inputs; the highest bit stands for all later inputs too. */
    uint32_t shape_inputs; /* their values, not just their shapes, decide the output shapes */
    uint32_t type_inputs;  /* only their types and shapes are read; their data may be missing */
    uint32_t dim_inputs;   /* eval_dims accepts symbolic elements in them */

    Status (*infer)(InferCtx *c);
    Status (*eval)(EvalCtx *c);
    /* Evaluates with the dim_inputs and the outputs as i64 tensors of Dims. An operator that only moves elements
     * passes its eval. */
    Status (*eval_dims)(EvalCtx *c);
    /* Builds the node's outputs from other operators, all out_count of them. */
    Status (*decompose)(Builder *b, const Node *node, Value **out);
    const void *params; /* for functions that a family of operators shares */
};

#define ALL_INPUTS UINT32_MAX
static inline bool input_in(uint32_t inputs, int index) { return inputs & BIT(index < 31 ? index : 31); }

typedef struct {
    const OpDef *const *ops;
    int count;
} OpTable;

/* NULL if there is none. The domain is NULL for ONNX's own. */
const OpDef *op_find(const OpTable *table, const char *domain, const char *name);
/* The AttrKind that the operator gives this name, or 0. */
char op_attr_kind(const OpDef *op, const char *name);
/* Checks the attributes' names and kinds against the definition. */
Status op_check_attrs(Diag *diag, const OpDef *op, Attrs attrs);
/* Checks the signature and runs the type rule. Fills c->out even when it fails. */
Status op_infer(InferCtx *c);
Status op_eval(EvalCtx *c);

static inline bool is_channels_last(Attrs attrs) { return attr_int(attrs, "channels_last", 0); }

/* For type rules: the elements of an integer input, or NULL items if it is omitted or they are not known.
 * known_dims() also gives symbolic elements, and DIM_UNKNOWN for each element of a short input of static shape. */
Ints known_ints(const InferCtx *c, int input);
Ints known_dims(const InferCtx *c, int input);
/* For evaluations: the same list, from a tensor. */
Ints input_ints(const EvalCtx *c, int input);
