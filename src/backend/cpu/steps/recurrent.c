/* LSTM, GRU and RNN with their default functions. The inputs' shares of all steps are one product. */
#include "ops/nn/recurrent.h"

#include "backend/cpu/steps/paired.h"

#include <math.h>

enum { OUT_Y, OUT_H, OUT_C, OUTPUTS };

typedef struct {
    Recurrence form;
    int64_t size;
    Packed input, state; /* the directions are columns side by side in the first, and groups in the second */
    Unpacked input_layout, state_layout;
} Recurrent;

/* The items are each direction's sequences. */
typedef struct {
    const CpuKernels *kernels;
    const Recurrent *layer;
    const Tensor *in[RECURRENT_PEEPHOLES], *out[OUTPUTS];
    int64_t length, batch;
    ProductTasks projection;
    Ranges ranges;
} RecurrentPlan;

/* The type rule says nothing while any operand's rank is unknown, but the weights are packed before that is settled. */
static bool has_fitting_weights(const Node *node, const Recurrence *form) {
    const Shape *w = &node->in[RECURRENT_W]->type.shape, *r = &node->in[RECURRENT_R]->type.shape;
    if (w->rank != 3 || r->rank != 3) return false;
    const Dim rows = dim_mul(NULL, form->gates, r->dims[2]);
    return w->dims[0] == form->directions && r->dims[0] == form->directions && w->dims[1] == rows && r->dims[1] == rows;
}

static bool recurrent_seeds(const Node *node) {
    if (node->op != &op_LSTM && node->op != &op_GRU && node->op != &op_RNN) return false;
    Diag unused;
    Recurrence r;
    for (int i = RECURRENT_W; i <= RECURRENT_R; i++)
        if (!is_f32(node->in[i]) || !shape_is_static(&node->in[i]->type.shape)) return false;
    return recurrence_resolve(&unused, node->op, node->attrs, &r) == OK && has_fitting_weights(node, &r) &&
           r.has_default_functions && isinf(r.clip) && !r.couples_input_and_forget &&
           !node_input(node, RECURRENT_PEEPHOLES);
}

static const void *compile_recurrent(CompileCtx *c, const Region *region) {
    const CpuKernels *kernels = kernels_of(c->backend_state);
    const Node *node = region->seed;
    Recurrent *layer = NEW(c->arena, Recurrent);
    Diag unused;
    recurrence_resolve(&unused, node->op, node->attrs, &layer->form);
    const Value *w = node->in[RECURRENT_W], *r = node->in[RECURRENT_R];
    const int64_t size = layer->size = last_dim(&r->type.shape), width = last_dim(&w->type.shape),
                  gates = layer->form.gates * size;
    layer->input = packed_layout(kernels, 1, width, layer->form.directions * gates);
    layer->state = packed_layout(kernels, layer->form.directions, size, gates);
    layer->input_layout = (Unpacked){NULL, 1, width};
    layer->state_layout = (Unpacked){NULL, 1, size};
    if (is_weight(w))
        pack_product_weights(c, w, AS_TRANSPOSED, &layer->input, layer->input_layout,
                             (Operand){rows_of(node->in[RECURRENT_X]), width});
    if (is_weight(r)) pack_weights(c, r, AS_TRANSPOSED, &layer->state, layer->state_layout);
    return layer;
}

static int64_t gate_count(const Recurrent *layer) { return layer->state.columns; }
static int64_t computed_size(const Packed *b) { return b->data ? 0 : packed_size(b); }

static Status plan_recurrent(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const Node *node = region->seed;
    const Recurrent *layer = compiled;
    RecurrentPlan *p = NEW(c->arena, RecurrentPlan);
    *plan = p;
    *p = (RecurrentPlan){kernels_of(c->backend_state), layer};
    for (int i = 0; i < RECURRENT_PEEPHOLES; i++)
        p->in[i] = plan_tensor(c, node_input(node, i));
    for (int i = 0; i < node->out_count; i++)
        p->out[i] = plan_tensor(c, node->out[i]);
    p->length = p->in[RECURRENT_X]->shape.dims[layer->form.is_batch_first];
    p->batch = p->in[RECURRENT_X]->shape.dims[!layer->form.is_batch_first];
    const int64_t rows = p->length * p->batch, gates = gate_count(layer);
    if (rows) p->projection = product_tasks(c, rows, &layer->input);
    p->ranges = ranges_for(c->threads, layer->form.directions * p->batch,
                           (double)p->length * product_cycles(p->kernels, p->batch, &layer->state));
    p->ranges.tasks = min_i64(p->ranges.tasks, c->threads);
    c->scratch_bytes =
        float_bytes(computed_size(&layer->input) + computed_size(&layer->state) + (rows + 1) * layer->input.columns);
    c->worker_bytes += float_bytes(p->batch * (2 * gates + 3 * layer->size));
    c->flops = 2 * (double)rows * (double)layer->input.columns * (double)(layer->input.depth + layer->size);
    c->name = node->op->name;
    return OK;
}

typedef struct {
    const RecurrentPlan *plan;
    Packed state;
    const float *shares; /* of the inputs, with the gates of both directions in each row */
} RecurrentJob;

/* Some sequences in one direction, with a row for each. */
typedef struct {
    const RecurrentJob *job;
    int64_t direction, first, count;
    float *gates, *more_gates, *h, *c, *reset_h;
} Sweep;

static int64_t steps_of(const RecurrentPlan *p, int64_t sequence) {
    return p->in[RECURRENT_LENGTHS] ? ((const int32_t *)p->in[RECURRENT_LENGTHS]->data)[sequence] : p->length;
}

static int64_t state_offset(const Sweep *s, int64_t row) {
    const RecurrentPlan *p = s->job->plan;
    const Recurrence *form = &p->layer->form;
    const int64_t sequence = s->first + row;
    return p->layer->size *
           (form->is_batch_first ? sequence * form->directions + s->direction : s->direction * p->batch + sequence);
}

/* The states' share of the gates, with its own bias. */
static void multiply_states(const Sweep *s, const float *states, int64_t step, float *gates) {
    const RecurrentPlan *p = s->job->plan;
    const int64_t count = gate_count(p->layer);
    Product product = dense_product(p->kernels, &s->job->state);
    product.b.groups = 1;
    product.b.data += s->direction * packed_size(&product.b);
    product.a = states;
    product.c = gates;
    product.c_stride = count;
    if (p->in[RECURRENT_BIAS])
        product.epilogue.bias = floats_of(p->in[RECURRENT_BIAS]) + (2 * s->direction + 1) * count;
    /* Back and forth, so that weights too large for the cache are met again while most are still in it. */
    const int64_t panels = packed_panels(&product.b);
    for (int64_t i = 0; i < panels; i++) {
        const int64_t panel = step % 2 ? panels - 1 - i : i;
        product_block(&product, (Span){0, s->count}, (Span){panel, panel + 1}, false);
    }
}

/* The row of the input and of the output that a sequence is at. False once it has ended. */
static bool locate_step(const Sweep *s, int64_t row, int64_t step, const float **shares, float **y) {
    const RecurrentPlan *p = s->job->plan;
    const Recurrence *form = &p->layer->form;
    const int64_t sequence = s->first + row, steps = steps_of(p, sequence);
    const int64_t t = step < steps && (s->direction || form->is_reversed) ? steps - 1 - step : step;
    const int64_t x_row = form->is_batch_first ? sequence * p->length + t : t * p->batch + sequence;
    const int64_t y_row = form->is_batch_first ? x_row * form->directions + s->direction
                                               : (t * form->directions + s->direction) * p->batch + sequence;
    *shares = s->job->shares + (x_row * form->directions + s->direction) * gate_count(p->layer);
    *y = floats_of(p->out[OUT_Y]) + y_row * p->layer->size;
    return step < steps;
}

static void apply(const CpuKernels *kernels, PointOp op, int64_t count, float *y, const float *a, const float *b) {
    kernels->pointwise((PointFunction){op}, &(Block){y, 1, count}, (RowOperand[]){{a}, {b}});
}

/* Replaces the candidate's share by that of the reset states. */
static void multiply_reset_states(const Sweep *s, int64_t step) {
    const CpuKernels *kernels = s->job->plan->kernels;
    const int64_t size = s->job->plan->layer->size, count = GRU_GATES * size;
    const float *shares;
    float *y;
    for (int64_t row = 0; row < s->count; row++) {
        float *reset = s->reset_h + row * size;
        locate_step(s, row, step, &shares, &y);
        apply(kernels, POINT_ADD, size, reset, shares + size, s->gates + row * count + size);
        apply(kernels, POINT_SIGMOID, size, reset, reset, NULL);
        apply(kernels, POINT_MUL, size, reset, reset, s->h + row * size);
    }
    multiply_states(s, s->reset_h, step, s->more_gates);
    for (int64_t row = 0; row < s->count; row++)
        memcpy(s->gates + row * count + 2 * size, s->more_gates + row * count + 2 * size, float_bytes(size));
}

static void take_step(const Sweep *s, int64_t step) {
    const RecurrentPlan *p = s->job->plan;
    const Recurrence *form = &p->layer->form;
    const int64_t size = p->layer->size;
    multiply_states(s, s->h, step, s->gates);
    if (form->gates == GRU_GATES && !form->linear_before_reset) multiply_reset_states(s, step);
    for (int64_t row = 0; row < s->count; row++) {
        RecurrentCell cell = {size,
                              NULL,
                              s->gates + row * form->gates * size,
                              s->h + row * size,
                              s->c + row * size,
                              NULL,
                              !form->linear_before_reset};
        if (!locate_step(s, row, step, &cell.from_input, &cell.output))
            memset(cell.output, 0, float_bytes(size));
        else
            p->kernels->recurrent_cell(form->gates, &cell);
    }
}

static void run_sweep(Sweep *s, float *scratch) {
    const RecurrentPlan *p = s->job->plan;
    const int64_t size = p->layer->size, gates = gate_count(p->layer);
    s->gates = scratch;
    s->more_gates = s->gates + s->count * gates;
    s->h = s->more_gates + s->count * gates;
    s->c = s->h + s->count * size;
    s->reset_h = s->c + s->count * size;
    float *const states[] = {s->h, s->c};
    for (int64_t row = 0; row < s->count; row++)
        for (int i = 0; i < COUNT_OF(states); i++) {
            const float *initial = floats_of(p->in[RECURRENT_INITIAL_H + i]);
            if (initial && (!p->in[RECURRENT_LENGTHS] || steps_of(p, s->first + row)))
                memcpy(states[i] + row * size, initial + state_offset(s, row), float_bytes(size));
            else
                memset(states[i] + row * size, 0, float_bytes(size));
        }
    for (int64_t step = 0; step < p->length; step++)
        take_step(s, step);
    for (int64_t row = 0; row < s->count; row++)
        for (int i = 0; i < COUNT_OF(states) && p->out[OUT_H + i]; i++)
            memcpy(floats_of(p->out[OUT_H + i]) + state_offset(s, row), states[i] + row * size, float_bytes(size));
}

static void run_sequences(const void *context, int64_t first, int64_t end, void *scratch) {
    const RecurrentJob *job = context;
    const int64_t batch = job->plan->batch;
    while (first < end) {
        Sweep sweep = {job, first / batch, first % batch, min_i64(end - first, batch - first % batch)};
        run_sweep(&sweep, scratch);
        first += sweep.count;
    }
}

/* Weights that are computed are packed into the scratch memory, and the rest of that is given back. */
static float *pack_computed(const RunCtx *c, const RecurrentPlan *p, Packed *b, Unpacked layout, int input,
                            float *scratch) {
    if (b->data) return scratch;
    b->data = scratch;
    layout.data = p->in[input]->data;
    pack_panels(p->kernels, c->pool, b, &layout);
    return scratch + packed_size(b);
}

static Status run_recurrent(const RunCtx *c, const void *plan) {
    const RecurrentPlan *p = plan;
    const Recurrent *layer = p->layer;
    for (int64_t sequence = 0; sequence < p->batch; sequence++)
        TRY(check_sequence_length(c->diag, steps_of(p, sequence), p->length));
    RecurrentJob job = {p, layer->state};
    Product product = dense_product(p->kernels, &layer->input);
    float *scratch = pack_computed(c, p, &product.b, layer->input_layout, RECURRENT_W, c->scratch);
    scratch = pack_computed(c, p, &job.state, layer->state_layout, RECURRENT_R, scratch);
    product.a = floats_of(p->in[RECURRENT_X]);
    job.shares = product.c = scratch;
    if (p->in[RECURRENT_BIAS]) {
        float *bias = scratch + p->length * p->batch * layer->input.columns;
        for (int64_t direction = 0, count = gate_count(layer); direction < layer->form.directions; direction++)
            memcpy(bias + direction * count, floats_of(p->in[RECURRENT_BIAS]) + 2 * direction * count,
                   float_bytes(count));
        product.epilogue.bias = bias;
    }
    product_run(c, &product, &p->projection);
    run_ranges(c, p->ranges, run_sequences, &job);
    return OK;
}

const Kernel recurrent_step = {.name = "recurrent",
                               .seeds = recurrent_seeds,
                               .compile = compile_recurrent,
                               .plan = plan_recurrent,
                               .run = run_recurrent};
