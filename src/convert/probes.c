#include "convert/probes.h"

#include "convert/difference.h"
#include "ir/builder.h"
#include "ops/ops.h"

#include <math.h>

/* A few disturbed runs only sample the noise, so a sound result may well lie some way beyond what they showed. */
static const double NOISE_MARGIN = 8;

typedef struct {
    double tolerance; /* what passes without a look at the model's sensitivity */
    double shake;     /* the largest relative error that is added to an element */
    int exact_bits;   /* a number with no more significant bits is taken for exact, as sizes, masks and bytes are */
} Precision;

/* Sums of many f32 terms err by several units in the last place. f64 fares no better, since attributes are f32. */
static Precision precision_of(DType dtype) {
    switch (dtype) {
    case DT_F32:
    case DT_F64:
    case DT_C64:
    case DT_C128: return (Precision){1e-4, 0x1p-19, 12};
    case DT_F16: return (Precision){4e-3, 0x1p-10, 5};
    case DT_BF16: return (Precision){3e-2, 0x1p-7, 4};
    default: return (Precision){0};
    }
}

double half_tolerance(const Graph *graph) {
    double tolerance = 0;
    FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->body_count; i++)
            tolerance = fmax(tolerance, half_tolerance(node->bodies[i]));
        bool is_computing = false;
        for (int i = 0; i < node->in_count; i++)
            is_computing |= node->in[i] && is_computed(node->in[i]);
        for (int i = 0; is_computing && i < node->out_count; i++)
            if (dtype_in(node->out[i]->type.dtype, HALF_TYPES))
                tolerance = fmax(tolerance, precision_of(node->out[i]->type.dtype).tolerance);
    }
    return tolerance;
}

double reading_tolerance(const Reading *reading) {
    const DType dtype = reading->expected.count ? reading->expected.items[0].dtype : DT_UNKNOWN;
    return fmax(precision_of(dtype).tolerance, NOISE_MARGIN * reading->noise);
}

static const Tensor *isolate(Arena *arena, Reading *reading, const Tensor *tensor, const Tensor *expected) {
    VEC_PUSH(arena, reading->isolated, tensor_copy(arena, tensor));
    reading->error = fmax(reading->error, tensor_distance(tensor, expected));
    return expected;
}

static const Tensor *substitute(Reading *reading, const Tensor *tensor) {
    if (reading->visits == reading->isolated.count) return tensor;
    const Tensor *isolated = &reading->isolated.items[reading->visits++];
    return tensors_match_in_type(isolated, tensor) ? isolated : tensor;
}

const Tensor *observe(const Probes *probes, const Point *point, const Tensor *tensor) {
    Trace *trace = probes->trace;
    Reading *reading = &trace->readings[point->index];
    if (probes->mode == RECORDING) {
        if (!reading->expected.count) reading->order = trace->reached++;
        VEC_PUSH(trace->arena, reading->expected, tensor_copy(trace->arena, tensor));
        return tensor;
    }
    if (probes->mode == SUBSTITUTING) return point == probes->substituted ? substitute(reading, tensor) : tensor;
    if (reading->visits == reading->expected.count) return tensor;
    const Tensor *expected = &reading->expected.items[reading->visits++];
    /* Inside a model, another shape may be another layout. If it is a fault, the outputs show it. */
    if (point->index >= probes->points.output_count && !tensors_match_in_type(tensor, expected)) return tensor;
    if (probes->mode == ISOLATING) return isolate(trace->arena, reading, tensor, expected);

    const double difference = tensor_difference(tensor, expected, trace->forgives_overflow);
    double *worst = probes->mode == SHAKING ? &reading->noise : &reading->error;
    *worst = fmax(*worst, difference);
    return point->is_pinned && difference <= reading_tolerance(reading) ? expected : tensor;
}

typedef struct {
    OpDef op;
    Probes *probes;
    const Point *point; /* for the probe that observes */
} Probe;

static Status probe_infer(InferCtx *c) {
    c->out[0] = tensor_type(c->in[0]->dtype, c->in[0]->shape);
    return OK;
}

static Status pass_on(EvalCtx *c, const Tensor *tensor) {
    copy_bytes(c->out[0].data, tensor->data, tensor_bytes(&c->out[0]));
    return OK;
}

static Status observe_eval(EvalCtx *c) {
    const Probe *probe = c->op->params;
    return pass_on(c, observe(probe->probes, probe->point, c->in[0]));
}

static Status count_eval(EvalCtx *c) {
    Probes *probes = ((const Probe *)c->op->params)->probes;
    if (probes->iterations_left-- <= 0) return fail(c->diag, "the loop does not end within the work budget");
    probes->trace->iterations += probes->mode == RECORDING;
    return pass_on(c, c->in[0]);
}

static Status stack_eval(EvalCtx *c) {
    const Probes *probes = ((const Probe *)c->op->params)->probes;
    probes->trace->has_blank_stack |= probes->mode == RECORDING && !c->in[0]->count;
    c->out[0] = tensor_copy(c->heap, c->in[0]);
    return OK;
}

/* Below it the steps between numbers stop shrinking. */
static const double SMALLEST_NORMAL_F16 = 0x1p-14;

static bool looks_exact(double x, int significant_bits) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return !(bits << (11 + significant_bits)) || (fabs(x) <= UINT8_MAX && x == (int)x);
}

static Status shake_by(EvalCtx *c, Precision precision) {
    Probes *probes = ((const Probe *)c->op->params)->probes;
    const Tensor *x = c->in[0];
    const double shake = precision.shake * probes->shake_sign;
    double reals[STRETCH];
    FOR_EACH_STRETCH (start, length, x->count) {
        load_reals(x->dtype, tensor_at(x, start), 1, length, reals);
        for (int64_t i = 0; i < length; i++) {
            const double error = shake * (2 * random_unit(&probes->random) - 1);
            /* Toward zero for the largest numbers, which must not overflow. */
            if (x->dtype == DT_F16 && reals[i] != 0 && fabs(reals[i]) < SMALLEST_NORMAL_F16)
                reals[i] += error * SMALLEST_NORMAL_F16;
            else if (!looks_exact(reals[i], precision.exact_bits))
                reals[i] *= 1 + (fabs(reals[i]) > 6e4 && error > 0 ? -error : error);
        }
        store_reals(x->dtype, tensor_at(&c->out[0], start), length, reals);
    }
    return OK;
}

static Status shake_eval(EvalCtx *c) { return shake_by(c, precision_of(c->in[0]->dtype)); }

/* An integer layer rounds its bias to a step of its sums, which tips more ties than rounding floats does. */
static Status shake_sums_eval(EvalCtx *c) { return shake_by(c, (Precision){.shake = 0x1p-10, .exact_bits = 12}); }

static const OpDef *probe_op(Module *module, Probes *probes, const Point *point, Status (*eval)(EvalCtx *)) {
    Probe *probe = NEW(module->arena, Probe);
    const OpDef op = {.name = "Probe",
                      .signature = "T -> T",
                      .flags = OP_RANDOM | OP_PRIVATE | OP_ANY_RANK,
                      .infer = probe_infer,
                      .eval = eval,
                      .params = probe};
    *probe = (Probe){op, probes, point};
    if (eval == stack_eval) probe->op.flags |= OP_SIZES_OUTPUTS; /* or it would not run on an empty tensor */
    return &probe->op;
}

typedef struct {
    Probes *probes;
    const OpDef *count, *stack, *shake, *shake_sums; /* `shake` may be NULL */
} Prober;

/* Returns the probe's output, which takes over all the uses of the value. */
static Value *insert_probe(Builder *b, const OpDef *op, Value *value) {
    Value *probed = build_outputs(b, op, NO_ATTRS, VALUES(value), 1)[0];
    value_replace_uses(value, probed);
    node_set_input(probed->producer, 0, value);
    return probed;
}

static Value *shaken(const Prober *prober, Builder *b, Value *value) {
    const bool applies = prober->shake && is_computed(value) && dtype_in(value->type.dtype, FLOAT_TYPES) && value->uses;
    return applies ? insert_probe(b, prober->shake, value) : value;
}

static bool only_moves(const OpDef *op) { return (op->flags & OP_RESHAPES) || (op->eval && op->eval_dims == op->eval); }

static bool is_quantized_sum(const Node *node, const Value *value) {
    const bool sums = node->op == &op_Conv || node->op == &op_ConvTranspose || node->op == &op_Gemm ||
                      (node->op == &op_Add && (is_const(node->in[0]) || is_const(node->in[1])));
    const Use *use = has_one_use(value) && is_computed(value) ? value->uses : NULL;
    if (use && (use->user->op == &op_Relu || use->user->op == &op_Clip)) use = use->user->out[0]->uses;
    return sums && use && use->user->op == &op_QuantizeLinear && use->index == 0;
}

/* The result may work out the other readers' values without the pinned one, and so with rounding errors of its own. */
static void pin_only_choices(Value *pinned, Value *shaken_value) {
    bool feeds_choice = false;
    FOR_EACH_USE (use, pinned)
        feeds_choice |= is_discontinuous(use->user);
    for (const Use *use = pinned->uses, *next; feeds_choice && use; use = next) {
        next = use->next;
        if (!is_discontinuous(use->user)) node_set_input(use->user, use->index, shaken_value);
    }
}

static bool may_be_blank_stack(const Node *node, const Value *value) {
    bool has_open_size = false;
    for (int i = 1; i < value_rank(value); i++)
        has_open_size |= !dim_is_const(value->type.shape.dims[i]);
    return (node->op == &op_Loop || node->op == &op_Scan) && has_open_size && !value->type.is_sequence &&
           !value->type.is_optional;
}

static void probe_outputs(const Prober *prober, Builder *b, const Node *node) {
    for (int i = 0; i < node->out_count; i++) {
        const char *name = node->out[i]->name;
        const Point *point = name ? map_get_text(&prober->probes->points.inner, name) : NULL;
        Value *value = only_moves(node->op) ? node->out[i] : shaken(prober, b, node->out[i]);
        if (prober->shake && !(point && point->is_pinned) && is_quantized_sum(node, value))
            value = insert_probe(b, prober->shake_sums, value);
        if (may_be_blank_stack(node, value)) value = insert_probe(b, prober->stack, value);
        if (!point) continue;
        Value *observed = insert_probe(b, probe_op(b->graph->module, prober->probes, point, observe_eval), value);
        if (prober->shake && point->is_pinned) pin_only_choices(observed, value);
    }
}

static Status count_iterations(Diag *diag, const Prober *prober, const Node *loop) {
    Node *sink = loop->bodies[0]->sink;
    Builder b = {loop->bodies[0], sink, loop->origins, .diag = diag};
    node_set_input(sink, 0, build_outputs(&b, prober->count, NO_ATTRS, VALUES(sink->in[0]), 1)[0]);
    return b.status;
}

static Status probe_graph(Diag *diag, const Prober *prober, Graph *graph) {
    for (Node *node = graph->first, *next; node != graph->sink; node = next) {
        next = node->next;
        for (int i = 0; i < node->body_count; i++)
            TRY(probe_graph(diag, prober, node->bodies[i]));
        if (node->op == &op_Loop && !node->failure) TRY(count_iterations(diag, prober, node));
        Builder b = {graph, next, node->origins, .diag = diag};
        probe_outputs(prober, &b, node);
        TRY(b.status);
    }
    return OK;
}

Status add_probes(Diag *diag, Module *module, Probes *probes, bool shakes) {
    const Prober prober = {
        probes, probe_op(module, probes, NULL, count_eval), probe_op(module, probes, NULL, stack_eval),
        shakes ? probe_op(module, probes, NULL, shake_eval) : NULL, probe_op(module, probes, NULL, shake_sums_eval)};
    Graph *graph = module->graph;
    TRY(probe_graph(diag, &prober, graph));
    /* Shaking the inputs stands for rounding the first layer's weights. */
    Builder b = {graph, graph->first, .diag = diag};
    for (int i = 0; i < graph->inputs.count; i++)
        shaken(&prober, &b, graph->inputs.items[i]);
    return b.status;
}
