/* What the parts of the reader share. Each operator of the file becomes core operators on real numbers, between a
 * DequantizeLinear for each quantized input and a QuantizeLinear for each quantized output. */
#pragma once

#include "base/map.h"
#include "formats/foreign/idioms.h"
#include "formats/implied.h"
#include "formats/tflite/options.h"
#include "formats/wire/flatbuffer.h"
#include "ops/ops.h"

enum { MAX_READ_ITEMS = 1 << 22 };

/* A variable tensor or a resource variable. */
typedef struct {
    const char *name;
    Value *value; /* as stored, at this point of the graph that is being built; NULL until it is assigned */
    Value *input; /* the state that the run before left, or NULL if the variable has no first value */
} Variable;

typedef struct {
    Diag *diag;
    Arena *scratch;
    Module *module;
    FlatBuffer file;
    FlatVector codes, subgraphs, buffers;
    bool is_circle, keeps_sizes;
    int depth;      /* of the subgraphs that are being read */
    int64_t budget; /* of tensors and operators, since a subgraph is read anew for each use */
    int64_t implied_bytes;
    Map names; /* those that are taken */
    Map opaque_ops, variables_by_key;
    VEC(Variable *) variables;
} Reader;

typedef struct {
    const Tensor *scale, *zero_point; /* no scale if the tensor is not quantized */
    int axis;
    int64_t block_size;
} Quantization;

/* A tensor of the file, and what it holds so far. */
typedef struct {
    const char *name;
    DType dtype; /* DT_UNKNOWN for a resource or a variant */
    Shape shape; /* as declared, which may be out of date */
    Quantization quantization;
    Value *stored;
    Value *imaginary;   /* a complex result is two tensors */
    Value *real;        /* `stored`, dequantized, once that was asked for */
    bool is_compressed; /* a float32 weight that `stored` holds in a narrower type */
    bool is_port;       /* its name is that of an input or an output of the model */
    Variable *variable; /* which it is, or is a handle of */
} Slot;

typedef struct {
    FlatTable table;
    Slot *slots;
    int slot_count;
    Slot **in, **out;
    int in_count, out_count;
} Subgraph;

typedef struct {
    Reader *r;
    Diag *diag;
    Builder *b;
    FlatTable table, options;
    Bytes custom_options;
    Builtin code;
    const OpDef *core; /* from its Translator */
    Slot **in, **results;
    int in_count, out_count;
    Value **out; /* what the translator sets, one for each result that it does not define by itself */
} Operator;

enum {
    AS_STORED = BIT(0), /* it does not quantize its outputs, as they are made from stored_in() */
    MOVES = BIT(1),     /* the same, and it only moves the elements of one input, so they may be complex */
    TAKES_COMPLEX = BIT(2),
    TAKES_HANDLES = BIT(3),
    ANY_OUTPUTS = BIT(4), /* there may be none */
    ALL_INPUTS_NEEDED = BIT(5),
};

typedef struct {
    Builtin code;
    Status (*translate)(Operator *op);
    int inputs; /* how many must be there */
    const OpDef *core;
    unsigned flags;
    int outputs;        /* how many must be there, if more than one */
    const char *custom; /* the name of a custom operator */
} Translator;

/* Each ends with an empty entry. */
extern const Translator tflite_math[], tflite_reductions[], tflite_shapes[], tflite_indexing[], tflite_layers[],
    tflite_images[], tflite_recurrent[], tflite_control[], tflite_detection[];

#define unsupported(diag, ...) fail_as(ERROR_UNSUPPORTED, diag, __VA_ARGS__)

/* tensor.c */
Status tflite_buffer(Reader *r, int64_t index, Bytes *bytes);
/* Bytes that lie in the FlatBuffer, or after it if the offset is above 1. */
Status tflite_bytes(Reader *r, FlatVector inside, int64_t offset, int64_t size, Bytes *bytes);
Status tflite_slot(Reader *r, Graph *graph, FlatVector tensors, int index, Slot *slot);
/* sparse.c */
Status tflite_densify(Reader *r, FlatTable sparsity, const Tensor *values, Tensor *dense);

/* graph.c */
Status spend_items(Reader *r, int64_t items);
Status subgraph_open(Reader *r, Graph *graph, int64_t index, Subgraph *subgraph);
/* Adds its operators to the graph, once its inputs are defined. */
Status subgraph_translate(Reader *r, Graph *graph, const Subgraph *subgraph);
Builtin operator_code(const Reader *r, FlatTable table);
const char *claim_name(Reader *r, const char *wanted);

/* control.c: refuses at once a model that would spend all its items only after seconds of work. */
Status check_expansion(Reader *r, int64_t main);

/* state.c */
Variable *variable_named(Reader *r, const char *key, const char *name);
/* Finds the variable tensors of all subgraphs, and gives variables their first values, as inputs of the model. */
Status begin_state(Reader *r, const Subgraph *main);
Variable *tensor_variable(Reader *r, int subgraph, int tensor);
/* Adds the variables that a run changes to the model's outputs, and makes constants of the others. */
Status end_state(Reader *r);

/* layers.c */
Status auto_pad(const Operator *op, int64_t padding, Attr *attr);
/* The first fields of custom options that are a C struct of 32-bit integers. */
Status custom_integers(const Operator *op, int count, int64_t *integers);

/* operand.c. Values are NULL for omitted inputs. */
static inline Slot *slot_in(const Operator *op, int i) { return i < op->in_count ? op->in[i] : NULL; }
/* Whether its integers stand for real numbers wherever it is read. Wider ones do so only as weights. */
bool is_quantized(const Slot *slot);
Value *slot_value(Builder *b, Slot *slot);
/* What the slot would store for these real numbers. */
Value *build_stored(Builder *b, const Slot *slot, Value *real);
Value *stored_in(const Operator *op, int i);
Value *real_in(const Operator *op, int i);
Values all_real_in(const Operator *op);
/* Real numbers too, transposed before they are widened. `perm` may be absent. */
Value *weights_in(const Operator *op, int i, Ints perm);
Value *indices_in(const Operator *op, int i); /* as i64 */
Value *vector_in(const Operator *op, int i);  /* the same, flattened */
Status known_in(const Operator *op, int i, Ints *elements);
Status known_scalar_in(const Operator *op, int i, int64_t *element);
/* As inferred, or else as declared. */
int rank_in(const Operator *op, int i);
Status size_in(const Operator *op, int i, int axis, int64_t *size);
Status check_rank_in(const Operator *op, int i, int rank);
static inline int64_t option(const Operator *op, FlatField field) { return flat_int(op->options, field); }

Status activate(const Operator *op, int64_t activation, Value **x);
/* Sets the only output. */
Status give(const Operator *op, Value *y);
Status give_all(const Operator *op, Value *const *ys);
Status give_activated(const Operator *op, FlatField activation, Value *y);

/* Unlike build_reshape_to(), it stays where it changes nothing, since the inputs' sizes may change yet. */
Value *build_with_sizes(Builder *b, Value *x, Values sizes);
Value *build_as_scalar(Builder *b, Value *x);
