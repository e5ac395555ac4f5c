/* What passes between Planish and the plug-in in plugin/, which alone links oneDNN. The plug-in knows nothing of graphs
 * and calls nothing of ours: it is handed layers of concrete shapes. */
#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "base/pool.h"
#include "ir/walk.h"
#include "ops/nn/window.h"

#include <math.h>

enum { MAX_POST_OPS = 10 };

/* Axes are in oneDNN's order, with an image's channels second; the strides say where they lie. */
typedef struct {
    DType dtype; /* DT_UNKNOWN for an operand that is left out */
    Shape shape;
    Strides strides;
} Array;

/* How the operand of a post-op lies over the result. */
typedef enum {
    SPREAD_NONE, /* there is no operand */
    SPREAD_SINGLE,
    SPREAD_CHANNELS,
    SPREAD_WHOLE,
    SPREAD_IN_PLACE, /* whole, and in the result's memory before the run */
} Spread;

typedef struct {
    PointFunction function;
    Spread spread;
    DType dtype; /* of the operand */
} PostOp;

static inline bool is_relu(PointFunction f) { return f.op == POINT_CLAMP && f.alpha == 0 && f.beta == INFINITY; }

typedef enum {
    LAYER_CONV,
    LAYER_TRANSPOSED_CONV,
    LAYER_MATMUL,
    LAYER_MAX_POOL,
    LAYER_AVERAGE_POOL,
    LAYER_PADDED_AVERAGE_POOL, /* the padding counts */
    LAYER_NORM,                /* along the last axis, as is the next */
    LAYER_RMS_NORM,
    LAYER_INSTANCE_NORM,
    LAYER_SOFTMAX, /* along axis 1 */
} LayerKind;

typedef struct {
    LayerKind kind;
    Array x, weights, bias, y; /* a norm's scale stands for its weights */
    bool packs_weights;        /* oneDNN chooses their layout */
    bool is_bf16;              /* x and the weights are rounded to it */
    bool has_zero_point;       /* x has */
    Window window;
    float epsilon;
    PostOp post_ops[MAX_POST_OPS];
    int post_op_count;
    int threads;
} Layer;

/* The data of a run. The operands of the post-ops come last, each at its post-op's index. */
enum {
    DATA_X,
    DATA_WEIGHTS,
    DATA_BIAS,
    DATA_ZERO_POINT,
    DATA_Y,
    DATA_OPERANDS,
    DATA_COUNT = DATA_OPERANDS + MAX_POST_OPS
};

typedef struct Primitive Primitive;       /* for one thread at a time */
typedef struct WeightLayout WeightLayout; /* one of oneDNN's own */

typedef struct {
    Primitive *primitive; /* to be released even if choosing failed */
    const char *method;   /* oneDNN's name for its kernel; lives as long as the primitive */
    bool is_reference;    /* that kernel is a plain loop */
    size_t weight_bytes, scratch_bytes;
} Choice;

typedef struct {
    Pool *pool;
    void (*run)(Pool *pool, int64_t count, PoolTask task, const void *job);
} Workers;

/* Functions fail with ERROR_MEMORY or ERROR_UNSUPPORTED, and leave the message to the caller. */
typedef struct {
    int interface; /* PLUGIN_INTERFACE, as the plug-in saw it */
    Status (*start)(void);
    bool (*has_bf16)(void); /* in the processor's own instructions */
    bool (*has_function)(PointOp op);

    /* Finds the fastest kernel, leaving out those whose sums of bytes can saturate. */
    Status (*choose)(const Layer *layer, Choice *choice);
    void (*release)(Primitive *primitive); /* accepts NULL */
    /* Generates the kernel's code, after which it can run. */
    Status (*build)(Primitive *primitive);
    Status (*run)(Primitive *primitive, Workers workers, void *const *data, void *scratch);

    /* Reorders weights for the primitive into `to`, and describes them. With `layout` NULL, `from` is as in the layer.
     */
    Status (*pack)(Primitive *primitive, Workers workers, const WeightLayout *layout, const void *from, void *to,
                   WeightLayout **packed);
    bool (*reads)(const Primitive *primitive, const WeightLayout *layout);
    void (*release_layout)(WeightLayout *layout); /* accepts NULL */
} Plugin;

/* Raise the first term with any change that the others would miss. */
enum { PLUGIN_INTERFACE = 1000000 + sizeof(Layer) * 100 + sizeof(Plugin) + POINT_MULTIPLY_ADD };

#define PLUGIN_FILE "libplanish-onednn.so"
#define PLUGIN_SYMBOL "planish_onednn"
