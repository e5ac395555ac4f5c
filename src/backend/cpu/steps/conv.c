#include "backend/cpu/steps/view.h"
#include "backend/cpu/steps/winograd.h"

/* With so few channels, moving them to the end costs more than it gains. */
enum { MOST_PLANAR_CHANNELS = 4 };
/* Fewer gain little. Short lines are also those of a voice's text encoder, which amplifies rounding a hundredfold. */
enum { FEWEST_WINOGRAD_PIXELS = 256 };

/* Which operand of a Mul before a 1 x 1 convolution has a gate for each image's channels, as in squeeze-and-excite
 * blocks; -1 if neither. */
static int find_gates(const Node *conv, const Node *mul) {
    if (mul != producer_if(conv->in[0], &op_Mul) || !has_one_use(conv->in[0]) || !is_pointwise_conv(conv)) return -1;
    const Shape *x = &conv->in[0]->type.shape;
    Shape gates = *x;
    for (int i = 1; i < gates.rank - 1; i++)
        gates.dims[i] = 1;
    for (int side = 1; side >= 0 && !shape_equal(x, &gates); side--)
        if (shape_equal(&mul->in[side]->type.shape, &gates) && shape_equal(&mul->in[!side]->type.shape, x)) return side;
    return -1;
}

static bool conv_takes_producer(const Region *region, const Node *producer) {
    const Node *node = region->seed;
    if (find_gates(node, producer) >= 0) return true;
    const Shape *filter = conv_filter(node);
    if (!is_own_transpose(producer, node->in[0]) || conv_groups(node) > 1 || filter->dims[1] > MOST_PLANAR_CHANNELS)
        return false;
    int64_t perm[MAX_RANK], channels_last[MAX_RANK];
    perm_of(producer, perm);
    channels_last_perm(filter->rank, channels_last);
    return last_dim(filter) > 1 && !memcmp(perm, channels_last, (size_t)filter->rank * sizeof *perm);
}

static const void *compile_conv(CompileCtx *c, const Region *region) {
    const Node *node = region->seed;
    const Shape *filter = conv_filter(node);
    const int64_t groups = conv_groups(node), depth = shape_span(filter, 1, filter->rank);
    Conv *conv = NEW(c->arena, Conv);
    conv->epilogue = epilogue_of(region, node);
    const Node *absorbed = region_has(region, node->in[0]->producer) ? node->in[0]->producer : NULL;
    const int gates = absorbed ? find_gates(node, absorbed) : -1;
    conv->is_planar = absorbed && gates < 0;
    conv->input = !absorbed ? node->in[0] : absorbed->in[gates == 0];
    conv->gates = gates < 0 ? NULL : absorbed->in[gates];
    conv->weights = packed_layout(kernels_of(c->backend_state), groups, depth, filter->dims[0] / groups);
    conv->filter = (Unpacked){NULL, 1, depth, conv->is_planar || filter->dims[1] == 1 ? 1 : depth / filter->dims[1]};
    if (!is_weight(node->in[1])) return conv;
    conv->winograd = conv->is_planar ? NULL : pack_winograd(c, node, conv);
    /* A line of unknown length may be a whole recording, or the few frames of a stream. */
    if (!conv->winograd || (conv->winograd->is_line && !dim_is_const(rows_of(node->out[0]))))
        pack_product_weights(c, node->in[1], conv->is_planar ? AS_PLANAR_FILTERS : AS_FILTERS, &conv->weights,
                             conv->filter,
                             (Operand){rows_of(node->out[0]), conv->is_planar ? last_dim(filter) : filter->dims[1]});
    return conv;
}

static bool takes_winograd(const ConvPlan *plan) {
    const Winograd *w = plan->conv->winograd;
    if (!w || !plan->conv->weights.data) return w;
    const Tensor *y = plan->epilogue.result;
    const WindowAxis *line = &plan->window.axes[w->axes[TILE_AXES - 1]];
    return y->count / last_dim(&y->shape) >= FEWEST_WINOGRAD_PIXELS && line->output >= 2 * w->size * line->dilation;
}

static Status plan_conv(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const Conv *conv = compiled;
    const Node *node = region->seed;
    ConvPlan common = {.conv = conv,
                       .kernels = kernels_of(c->backend_state),
                       .x = plan_tensor(c, conv->input),
                       .gates = plan_tensor(c, conv->gates),
                       .filter = plan_tensor(c, node->in[1]),
                       .epilogue = plan_epilogue(c, &conv->epilogue)};
    TRY(image_window(c->diag, node, &plan_tensor(c, node->in[0])->shape, &common.window));
    if (conv->weights.pairing) c->name = is_narrow(&conv->weights) ? "conv int16" : "conv paired";
    if (conv->weights.type) c->name = "conv by 16 bits";
    *plan = (takes_winograd(&common) ? plan_winograd_conv : plan_direct_conv)(c, &common);
    offer_addend(c, region, &conv->epilogue);
    c->flops = 2 * (double)common.epilogue.result->count * (double)conv->weights.depth;
    return OK;
}

static Status run_conv(const RunCtx *c, const void *plan) {
    const ConvPlan *common = plan;
    common->run(c, common);
    return OK;
}

const Kernel conv_step = {.name = "conv",
                          .seeds = is_image_conv,
                          .takes_producer = conv_takes_producer,
                          .takes_consumer = takes_own_epilogue,
                          .compile = compile_conv,
                          .plan = plan_conv,
                          .run = run_conv,
                          .objects = padding_objection};
