#include "backend/onednn/weights.h"

#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/rescaling.h"
#include "base/system.h"

#include <stdatomic.h>

/* Plans add packings from any thread, so these are in no arena. The data follows. */
typedef struct Packing {
    _Alignas(DATA_ALIGNMENT) struct Packing *next;
    WeightLayout *layout;
    size_t bytes; /* with this header */
} Packing;

struct Weights {
    const Plugin *plugin;
    _Atomic(Packing *) packings;
    /* Where further packings come from. Packed bytes hold sums that cannot be reordered, so they keep a plain copy. */
    const WeightLayout *source_layout;
    const void *source;
    Status failure; /* of the first packing, which has to wait until a plan can report it */
};

static void release_packing(const Plugin *plugin, Packing *packing) {
    plugin->release_layout(packing->layout);
    memory_free(packing, packing->bytes);
}

static void release_packings(void *context) {
    const Weights *weights = context;
    for (Packing *packing = weights->packings, *next; packing; packing = next) {
        next = packing->next;
        release_packing(weights->plugin, packing);
    }
}

static Status add_packing(Weights *weights, Pool *pool, const Choice *choice, void **data) {
    const size_t bytes = sizeof(Packing) + choice->weight_bytes;
    Packing *packing = memory_allocate(bytes);
    if (!packing) return ERROR_MEMORY;
    *packing = (Packing){weights->packings, NULL, bytes};
    *data = packing + 1;
    const Status status = weights->plugin->pack(choice->primitive, (Workers){pool, pool_run}, weights->source_layout,
                                                weights->source, *data, &packing->layout);
    if (status != OK) return release_packing(weights->plugin, packing), status;
    while (!atomic_compare_exchange_weak(&weights->packings, &packing->next, packing))
        continue;
    return OK;
}

static Status find_packing(Weights *weights, Pool *pool, const Choice *choice, void **data) {
    if (weights->failure) return weights->failure;
    for (Packing *packing = weights->packings; packing; packing = packing->next)
        if (weights->plugin->reads(choice->primitive, packing->layout)) return *data = packing + 1, OK;
    return weights->source ? add_packing(weights, pool, choice, data) : ERROR_UNSUPPORTED;
}

Status weights_for(Weights *weights, const Choice *choice, void **data) {
    return find_packing(weights, NULL, choice, data);
}

/* Writes the weights less their zero points, unless `to` is NULL. False if one is no signed byte. */
static bool centre_weights(const Node *product, int8_t *to) {
    const Tensor *w = product->in[PRODUCT_W]->type.constant;
    const AxisView view = axis_view(&w->shape, product->op == &op_MatMulInteger);
    bool fits = true;
    for (int64_t column = 0; column < view.length; column++) {
        const int zero = weight_zero(product, column);
        for (int64_t outer = 0; outer < view.outer; outer++)
            for (int64_t i = (outer * view.length + column) * view.inner, end = i + view.inner; i < end; i++) {
                const int code = w->dtype == DT_I8 ? ((const int8_t *)w->data)[i] : ((const uint8_t *)w->data)[i];
                fits &= code - zero >= INT8_MIN && code - zero <= INT8_MAX;
                if (to) to[i] = (int8_t)(code - zero);
            }
    }
    return fits;
}

bool weights_fit_bytes(const Node *product) { return centre_weights(product, NULL); }

static Weights *create_weights(CompileCtx *c, const void *source) {
    Weights *weights = NEW(c->arena, Weights);
    weights->plugin = plugin_of(c->backend_state);
    weights->source = source;
    arena_defer(c->arena, release_packings, weights);
    return weights;
}

static void pack_for(CompileCtx *c, Weights *weights, const Layer *layer) {
    Choice choice;
    void *unused;
    Status status = weights->plugin->choose(layer, &choice);
    if (status == OK) status = find_packing(weights, c->pool, &choice, &unused);
    weights->plugin->release(choice.primitive);
    weights->failure = status;
}

static Weights *pack_bytes(CompileCtx *c, const Node *product, const Layer *layer) {
    const Value *constant = product->in[PRODUCT_W];
    const bool keeps_copy = !shape_is_static(&product->in[PRODUCT_X]->type.shape);
    int8_t *centred = arena_data(keeps_copy ? c->arena : c->scratch, tensor_bytes(constant->type.constant));
    centre_weights(product, centred);
    compile_absorb(c, constant);
    Weights *weights = create_weights(c, centred);
    pack_for(c, weights, layer);
    if (!keeps_copy) weights->source = NULL;
    return weights;
}

/* Tells apart the ways to read one constant, and lies far from the variants of our own kernels. */
static int64_t variant_of(const Node *product) {
    const bool is_transposed = product->op == &op_ConvTranspose || producer_if(product->in[PRODUCT_W], &op_Transpose);
    return INT64_MIN + 2 * conv_groups(product) + is_transposed;
}

/* On most processors, oneDNN reorders f16 only in a slow loop. */
static const void *widened(Arena *arena, const Tensor *constant) {
    if (constant->dtype == DT_F32) return constant->data;
    enum { PIECE = 512 };
    float *floats = arena_data(arena, float_bytes(constant->count));
    for (int64_t first = 0; first < constant->count; first += PIECE) {
        const int64_t count = min_i64(PIECE, constant->count - first);
        uint16_t aligned[PIECE];
        double reals[PIECE];
        memcpy(aligned, tensor_at(constant, first), (size_t)count * sizeof *aligned);
        load_reals(constant->dtype, aligned, 1, count, reals);
        store_reals(DT_F32, floats + first, count, reals);
    }
    return floats;
}

Weights *pack_layer_weights(CompileCtx *c, const Node *product, const Value *constant, const Layer *layer) {
    if (layer->weights.dtype == DT_I8) return pack_bytes(c, product, layer);
    Weights **shared = (Weights **)compile_packing(c, constant, variant_of(product));
    if (!*shared) *shared = create_weights(c, widened(c->scratch, constant->type.constant));
    Weights *weights = *shared;
    pack_for(c, weights, layer);
    if (!weights->failure && !weights->source_layout) {
        weights->source_layout = weights->packings->layout;
        weights->source = weights->packings + 1;
    }
    return weights;
}
