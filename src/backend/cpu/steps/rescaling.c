#include "backend/cpu/steps/rescaling.h"

#include "backend/cpu/steps/packed.h"
#include "ops/quant/quantize.h"

#include <math.h>

enum { PASS_ROWS = 48 };

struct RescalingNodes {
    const Value *result;
    const Value *offsets, *scales, *bias, *late_bias, *addend;
    EpilogueNodes last;
    Rescaling form; /* without its pointers */
};

bool is_integer_product(const Node *node, const OpDef *op) {
    if (node->op != op || !is_bytes(node->in[PRODUCT_X]) || !is_weight(node->in[PRODUCT_W])) return false;
    const Value *x_zero = node_input(node, PRODUCT_X_ZERO), *w_zero = node_input(node, PRODUCT_W_ZERO);
    const Tensor *w = node->in[PRODUCT_W]->type.constant;
    if (!w->count || (op == &op_ConvInteger ? !is_channels_last(node->attrs) : w->shape.rank != 2)) return false;
    return (!x_zero || has_one_element(x_zero)) && (!w_zero || is_weight(w_zero)) &&
           w->count / w->shape.dims[op == &op_MatMulInteger] <= MAX_BYTE_PRODUCTS;
}

int weight_zero(const Node *product, int64_t column) {
    const Value *zero = node_input(product, PRODUCT_W_ZERO);
    return zero ? (int)tensor_int(zero->type.constant, has_one_element(zero) ? 0 : column) : 0;
}

/* The kernel divides scales by each other, and bounds by them. */
static bool fused_coding_of(const Node *node, const OpDef *op, Coding *coding) {
    return coding_of(node, op, coding) && coding->scale >= 0x1p-50f && coding->scale <= 0x1p50f;
}

/* The next node, if it is in the region. */
static const Node *next_node(const Region *region, const RescalingNodes *nodes) {
    const Node *next = only_reader(nodes->result);
    return region_has(region, next) ? next : NULL;
}

/* Takes in an Add or a Mul by a value for each column, and gives that. */
static const Value *take_per_column(const Region *region, RescalingNodes *nodes, const OpDef *op) {
    const Node *next = next_node(region, nodes);
    if (!next || next->op != op) return NULL;
    const Value *other = next->in[next->in[0] == nodes->result];
    const bool is_uniform = has_one_element(other) && value_rank(other) <= value_rank(nodes->result);
    if (!is_uniform && !(is_ranked(&other->type) && is_row_of(&other->type.shape, &nodes->result->type.shape)))
        return NULL;
    nodes->result = next->out[0];
    return other;
}

static bool only_clamps(const EpilogueNodes *epilogue) {
    return epilogue->form.activation.op <= POINT_CLAMP && !epilogue->operand;
}

/* Takes in an epilogue, and the QuantizeLinear after it if there is one. */
static void take_stage(const Region *region, RescalingNodes *nodes) {
    nodes->last = epilogue_of(region, nodes->result->producer);
    nodes->result = nodes->last.result;
    nodes->addend = nodes->last.addend;
    Rescaling *form = &nodes->form;
    const PointFunction activation = nodes->last.form.activation;
    form->low = activation.op == POINT_CLAMP ? activation.alpha : -INFINITY;
    form->high = activation.op == POINT_CLAMP ? activation.beta : INFINITY;
    form->type = ELEMENTS_F32;
    const Node *next = next_node(region, nodes);
    if (!fused_coding_of(next, &op_QuantizeLinear, &form->coding)) return;
    form->type = form->coding.is_signed ? ELEMENTS_I8 : ELEMENTS_U8;
    nodes->result = next->out[0];
}

/* Several elementwise readers, as in x * Sigmoid(x), are likely to become one lookup in a table of the codes. */
static bool starts_formula(const Node *dequantize) {
    FOR_EACH_USE (use, dequantize->out[0])
        if (!use->user->op || !(use->user->op->flags & OP_ELEMENTWISE)) return false;
    return !has_one_use(dequantize->out[0]);
}

static RescalingNodes rescaling_of(const Region *region) {
    RescalingNodes nodes = {region->seed->out[0], .form.type = ELEMENTS_I32};
    Rescaling *form = &nodes.form;
    nodes.offsets = take_per_column(region, &nodes, &op_Add);
    const Node *cast = next_node(region, &nodes);
    if (!cast || cast->op != &op_Cast || !is_f32(cast->out[0])) return nodes;
    nodes.result = cast->out[0];
    nodes.scales = take_per_column(region, &nodes, &op_Mul);
    take_stage(region, &nodes);
    nodes.bias = nodes.last.bias;

    const Node *reread = next_node(region, &nodes);
    if (only_clamps(&nodes.last) && !nodes.addend && fused_coding_of(reread, &op_DequantizeLinear, &form->reread) &&
        !starts_formula(reread)) {
        form->rounds = true;
        form->rounded = form->coding;
        form->early_low = form->low;
        form->early_high = form->high;
        nodes.result = reread->out[0];
        take_stage(region, &nodes);
        nodes.late_bias = nodes.last.bias;
    }
    if (nodes.addend && region_has(region, nodes.addend->producer) &&
        fused_coding_of(nodes.addend->producer, &op_DequantizeLinear, &form->addend_coding))
        nodes.addend = nodes.addend->producer->in[0];
    return nodes;
}

bool rescaling_takes_producer(const Region *region, const Node *producer) {
    return fused_coding_of(producer, &op_DequantizeLinear, &(Coding){0}) && has_one_use(producer->out[0]) &&
           rescaling_of(region).addend == producer->out[0];
}

bool rescaling_takes_consumer(const Region *region, const Node *consumer) {
    const Node *members[MAX_REGION_NODES + 1] = {consumer};
    memcpy(members + 1, region->nodes, (size_t)region->node_count * sizeof(Node *));
    const Region longer = {.seed = region->seed, .nodes = members, .node_count = region->node_count + 1};
    return rescaling_of(&longer).result->producer == consumer;
}

const RescalingNodes *compile_rescaling(CompileCtx *c, const Region *region) {
    const RescalingNodes nodes = rescaling_of(region);
    return arena_copy(c->arena, &nodes, sizeof nodes);
}

RescalingPlan plan_rescaling(PlanCtx *c, const Region *region, const RescalingNodes *nodes) {
    /* In short rows, loading the addend would wait for the masked store of the row before. */
    const Tensor *y = plan_tensor(c, nodes->result);
    if (nodes->addend && dtype_size(nodes->addend->type.dtype) == dtype_size(y->dtype) &&
        last_dim(&y->shape) >= WIDEST_PANEL)
        offer_addend(c, region, &(EpilogueNodes){.addend = nodes->addend});
    return (RescalingPlan){c->backend_state,
                           nodes,
                           plan_tensor(c, region->seed->in[PRODUCT_X]),
                           plan_tensor(c, node_input(region->seed, PRODUCT_X_ZERO)),
                           plan_tensor(c, nodes->offsets),
                           plan_tensor(c, nodes->scales),
                           plan_tensor(c, nodes->bias),
                           plan_tensor(c, nodes->late_bias),
                           plan_tensor(c, nodes->addend),
                           plan_tensor(c, nodes->last.operand),
                           y};
}

Coding input_coding(const RescalingPlan *plan) {
    return (Coding){1, plan->x_zero ? (int)tensor_int(plan->x_zero, 0) : 0, plan->x->dtype == DT_I8};
}

static PerColumn per_column(const Tensor *tensor) {
    return tensor ? (PerColumn){tensor->data, tensor->count == 1} : (PerColumn){0};
}

Rescaling bound_rescaling(const RescalingPlan *plan) {
    Rescaling rescaling = plan->nodes->form;
    rescaling.x_zero = unsigned_zero(input_coding(plan));
    rescaling.offsets = per_column(plan->offsets);
    rescaling.scales = per_column(plan->scales);
    rescaling.bias = per_column(plan->bias);
    rescaling.late_bias = per_column(plan->late_bias);
    rescaling.y_stride = rescaling.addend_stride = last_dim(&plan->y->shape);
    return rescaling;
}

/* Points the rescaling at this element of the output. */
static void aim_rescaling(const RescalingPlan *plan, Rescaling *rescaling, int64_t offset) {
    rescaling->y = tensor_at(plan->y, offset);
    if (plan->addend && plan->addend->dtype == DT_F32)
        rescaling->addend = floats_of(plan->addend) + offset;
    else if (plan->addend)
        rescaling->coded_addend = (const uint8_t *)plan->addend->data + offset;
}

/* An epilogue that the kernel lacks works on floats, while they are in the first-level cache. */
static void multiply_in_passes(const RescalingPlan *plan, const BytePanel *panel, Rescaling rescaling, int64_t offset) {
    _Alignas(DATA_ALIGNMENT) float buffer[PASS_ROWS * WIDEST_PANEL];
    aim_rescaling(plan, &rescaling, offset);
    const Epilogue *form = &plan->nodes->last.form;
    const bool quantizes = rescaling.type != ELEMENTS_F32;
    const int64_t stride = rescaling.y_stride;
    const Block y = {rescaling.y, panel->rows, rescaling.columns, stride},
                floats = {buffer, y.rows, y.columns, panel->width}, *last = quantizes ? &floats : &y;
    rescaling.type = ELEMENTS_F32;
    rescaling.y = floats.data;
    rescaling.y_stride = floats.stride;
    plan->machine->integers->gemm(panel, &rescaling);

    RowOperand operands[2] = {{floats.data, floats.stride}};
    if (form->activation.op > POINT_CLAMP)
        plan->machine->kernels->pointwise(form->activation, plan->operand ? &floats : last, operands);
    if (plan->operand) {
        operands[1] = form->operand_is_row ? (RowOperand){floats_of(plan->operand) + rescaling.column}
                                           : (RowOperand){floats_of(plan->operand) + offset, stride};
        plan->machine->kernels->pointwise((PointFunction){form->combine}, last, operands);
    }
    if (quantizes) plan->machine->integers->quantize((uint8_t *)y.data, stride, &floats, rescaling.coding);
}

void multiply_rescaled(const RescalingPlan *plan, const BytePanel *panel, Rescaling *rescaling, int64_t row) {
    const int64_t offset = row * rescaling->y_stride + rescaling->column;
    if (only_clamps(&plan->nodes->last)) {
        aim_rescaling(plan, rescaling, offset);
        plan->machine->integers->gemm(panel, rescaling);
        return;
    }
    const int64_t passes = ceil_div(panel->rows, PASS_ROWS);
    BytePanel part = *panel;
    Rescaling of_part = *rescaling;
    part.prefetch_bytes /= passes;
    for (int64_t pass = 0; pass < passes; pass++, part.prefetch += part.prefetch_bytes) {
        const Span rows = share_of(panel->rows, pass, passes);
        part.rows = rows.end - rows.first;
        part.row_offsets = panel->row_offsets + rows.first;
        if (rescaling->row_totals) of_part.row_totals = rescaling->row_totals + rows.first;
        multiply_in_passes(plan, &part, of_part, offset + rows.first * rescaling->y_stride);
    }
}
