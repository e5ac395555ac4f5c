/* A tree of elementwise nodes as one pass: each tile goes through all the instructions while it is in the first-level
 * cache. Integers of one byte, bools and halves travel as floats. */
#include "backend/cpu/steps/coding.h"
#include "backend/cpu/steps/point_function.h"
#include "backend/cpu/steps/tiles.h"

enum {
    MAX_NODE_INPUTS = 4,
    MAX_INSTRUCTIONS = MAX_REGION_NODES * MAX_NODE_INPUTS,
    TILE_AREA = 1024,
    LONE_TILE_AREA = 8192,
    BYTE_VALUES = 256,
    LEAST_LOOKED_UP = 4 * BYTE_VALUES,
};
/* Operands below this are the region's inputs; the others are registers, each the size of a tile. */
enum { FIRST_REGISTER = MAX_INSTRUCTIONS };

typedef struct {
    PointFunction function;
    int arity, in[3], out;
    Elements widens; /* if not f32, it only loads an input of this type */
} Instruction;

typedef struct {
    Instruction *instructions;
    int count, registers;
    Elements result;
} Chain;

static bool is_byte(DType dtype) { return dtype_in(dtype, BYTE_TYPES | BIT(DT_BOOL)); }
static bool is_half(DType dtype) { return dtype_in(dtype, HALF_TYPES); }

static bool coding_instruction_of(const Node *node, PointNode *point) {
    Coding coding;
    const bool quantizes = coding_of(node, &op_QuantizeLinear, &coding);
    if (!quantizes && !coding_of(node, &op_DequantizeLinear, &coding)) return false;
    const PointOp op = !quantizes ? POINT_DEQUANTIZE : coding.is_signed ? POINT_QUANTIZE_I8 : POINT_QUANTIZE_U8;
    *point = (PointNode){{op, coding.scale, (float)coding.zero}, 1};
    return true;
}

static bool instruction_of(const Node *node, PointNode *point) {
    if (coding_instruction_of(node, point)) return true;
    if (!(node->op->flags & OP_ELEMENTWISE) || node->in_count > MAX_NODE_INPUTS || !is_ranked(&node->out[0]->type))
        return false;
    const DType from = node->in[0]->type.dtype, to = node->out[0]->type.dtype;
    if (node->op == &op_Cast && from == DT_F32 && dtype_in(to, BYTE_TYPES)) {
        *point = (PointNode){{POINT_TO_BYTE, (float)dtype_int_min(to)}, 1};
        return true;
    }
    if (node->op == &op_Cast) {
        *point = (PointNode){{to == DT_BOOL ? POINT_IS_NONZERO : POINT_NONE}, 1};
        return to == DT_F32    ? is_byte(from) || is_half(from) || from == DT_I32
               : is_half(to)   ? from == DT_F32
               : to == DT_BOOL ? is_byte(from) || from == DT_F32
                               : from == DT_BOOL && is_byte(to);
    }
    if (!point_node_of(node, point)) return false;
    if (node->op == &op_Equal && from == DT_I32) {
        point->function.op = POINT_SAME_BITS;
        return true;
    }
    for (int i = 0; i < (point->arity == 1 ? 1 : node->in_count); i++) {
        const DType dtype = node->in[i]->type.dtype;
        if (dtype != DT_F32 && dtype != DT_BOOL && !(is_byte(dtype) && to == DT_BOOL)) return false;
    }
    return true;
}

static bool elementwise_seeds(const Node *node) { return instruction_of(node, &(PointNode){0}); }

/* A node that is broadcast afterwards would be computed many times over. Halves are rounded only as they are stored. */
static bool elementwise_takes_producer(const Region *region, const Node *producer) {
    if (!elementwise_seeds(producer) || !shape_equal(&producer->out[0]->type.shape, &region->seed->out[0]->type.shape))
        return false;
    if (is_half(producer->out[0]->type.dtype)) return false;
    FOR_EACH_USE (use, producer->out[0])
        if (!region_has(region, use->user)) return false;
    const Value *walked[MAX_INSTRUCTIONS];
    int count = 0;
    for (int n = 0; n <= region->node_count; n++) {
        const Node *node = n < region->node_count ? region->nodes[n] : producer;
        for (int i = 0; i < node->in_count; i++) {
            const Value *value = node->in[i];
            bool is_new =
                value && value->producer != producer && !region_has(region, value->producer) && !has_one_element(value);
            for (int j = 0; is_new && j < count; j++)
                is_new = walked[j] != value;
            if (is_new) walked[count++] = value;
        }
    }
    return count < MAX_WALKED;
}

typedef struct {
    const Region *region;
    Chain *chain;
    int results[MAX_REGION_NODES], readers_left[MAX_REGION_NODES];
    uint64_t taken;
} Assembler;

static int emit(Assembler *a, Instruction instruction) {
    const int free_register = __builtin_ctzll(~a->taken);
    a->taken |= UINT64_C(1) << free_register;
    a->chain->registers = (int)max_i64(a->chain->registers, free_register + 1);
    instruction.out = FIRST_REGISTER + free_register;
    a->chain->instructions[a->chain->count++] = instruction;
    return instruction.out;
}

static void release(Assembler *a, int operand) {
    if (operand >= FIRST_REGISTER) a->taken &= ~(UINT64_C(1) << (operand - FIRST_REGISTER));
}

/* `is_spent` says that nothing reads the operand after this. */
static int read_operand(Assembler *a, const Value *value, bool as_bits, bool *is_spent) {
    for (int n = 0; n < a->region->node_count; n++) {
        if (a->region->nodes[n] != value->producer) continue;
        *is_spent = --a->readers_left[n] == 0;
        return a->results[n];
    }
    int input = 0;
    while (a->region->inputs.items[input] != value)
        input++;
    *is_spent = true;
    const Elements elements = as_bits ? ELEMENTS_F32 : elements_of(value->type.dtype);
    return elements ? emit(a, (Instruction){.arity = 1, .in = {input}, .widens = elements}) : input;
}

static int assemble_node(Assembler *a, const Node *node) {
    PointNode point = {0};
    instruction_of(node, &point);
    Instruction instruction = {point.function, point.arity};
    bool is_spent[3];
    const int inputs = point.arity == 2 ? node->in_count : point.arity;
    for (int i = 0, filled = 0; i < inputs; i++) {
        instruction.in[filled] = read_operand(a, node->in[i], point.function.op == POINT_SAME_BITS, &is_spent[filled]);
        if (++filled < point.arity) continue;
        /* A widened operand may be read many times over, so the result never takes an operand's register. */
        const int result = emit(a, instruction);
        for (int j = 0; j < point.arity; j++)
            if (is_spent[j]) release(a, instruction.in[j]);
        instruction.in[0] = result;
        is_spent[0] = true;
        filled = 1;
    }
    return instruction.in[0];
}

static const void *compile_elementwise(CompileCtx *c, const Region *region) {
    Chain *chain = NEW(c->arena, Chain);
    chain->instructions = NEW_ARRAY(c->arena, Instruction, region->node_count * MAX_NODE_INPUTS * 2);
    chain->result = elements_of(region->seed->out[0]->type.dtype);
    Assembler a = {region, chain};
    for (int n = 0; n < region->node_count; n++) {
        a.results[n] = assemble_node(&a, region->nodes[n]);
        for (const Use *use = region->nodes[n]->out[0]->uses; use && n < region->node_count - 1; use = use->next)
            a.readers_left[n]++;
    }
    return chain;
}

typedef struct {
    const CpuKernels *kernels;
    const Chain *chain;
    const Tensor **inputs, *y;
    int *walked; /* each input's place in the walk; 0, which is the output's, if it has one element */
    Tiles tiles;
    Ranges ranges;
    const IntegerKernels *integers;
    int input_count;
    int table_input; /* the bytes that alone decide the bytes of the output; -1 if there are none such */
} ElementwisePlan;

static Status plan_elementwise(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const Chain *chain = compiled;
    ElementwisePlan *p = arena_data(c->arena, sizeof *p);
    *plan = p;
    p->kernels = kernels_of(c->backend_state);
    p->chain = chain;
    p->y = plan_tensor(c, region->seed->out[0]);
    p->inputs = NEW_ARRAY(c->arena, const Tensor *, region->inputs.count);
    p->walked = NEW_ARRAY(c->arena, int, region->inputs.count);
    Strides strides[MAX_WALKED];
    strides[0] = dense_strides(&p->y->shape);
    int walked = 1;
    p->integers = integers_of(c->backend_state);
    p->input_count = region->inputs.count;
    p->table_input = -1;
    for (int i = 0, offered = 0; i < region->inputs.count; i++) {
        const Tensor *input = p->inputs[i] = plan_tensor(c, region->inputs.items[i]);
        if (input->count == 1) continue;
        p->table_input = walked == 1 && is_byte(input->dtype) ? i : -1;
        p->walked[i] = walked;
        strides[walked++] = broadcast_strides(&input->shape, p->y->shape.rank);
        if (input->count == p->y->count && offered < MAX_OVERWRITABLE) c->overwritable[offered++] = input;
    }
    walk_init(&p->tiles.walk, &p->y->shape, walked, strides);
    const int64_t area = chain->count == 1 && !chain->result ? LONE_TILE_AREA : TILE_AREA;
    tiles_cut(&p->tiles, p->tiles.walk.rank - 1, area, area);
    p->ranges =
        ranges_for(c->threads, p->tiles.count, (double)p->y->count * (2 + 2 * chain->count) / p->kernels->lanes);
    c->worker_bytes = float_bytes(chain->registers * TILE_AREA);
    if (!is_byte(p->y->dtype) || p->y->count < LEAST_LOOKED_UP || chain->count < 3) p->table_input = -1;
    if (p->table_input < 0) return OK;
    p->ranges = ranges_for(c->threads, ceil_div(p->y->count, TILE_AREA), (double)p->y->count / p->kernels->lanes);
    c->name = "elementwise table";
    return OK;
}

static RowOperand input_operand(const ElementwisePlan *p, const Tile *tile, int input) {
    const int place = p->walked[input];
    if (!place) return (RowOperand){p->inputs[input]->data, 0, true};
    const void *start = tensor_at(p->inputs[input], tile->offset[place]);
    return (RowOperand){start, p->tiles.row_stride[place], !p->tiles.walk.step[place]};
}

/* Only the distinct elements are widened, and the operand repeats them as the input does. */
static RowOperand widen(const ElementwisePlan *p, const Tile *tile, const Instruction *instruction, float *to) {
    const RowOperand from = input_operand(p, tile, instruction->in[0]);
    const int64_t rows = from.stride ? tile->rows : 1, columns = from.is_uniform ? 1 : tile->columns;
    p->kernels->widen(instruction->widens, rows * columns, to, from.data);
    return (RowOperand){to, from.stride ? columns : 0, from.is_uniform};
}

static void run_tile(const ElementwisePlan *p, const Tile *tile, float *registers) {
    const Chain *chain = p->chain;
    RowOperand held[MAX_REGION_NODES + MAX_NODE_INPUTS], in[3];
    void *y = tensor_at(p->y, tile->offset[0]);
    Block out = {NULL, tile->rows, tile->columns, tile->columns};
    for (const Instruction *next = chain->instructions, *last = next + chain->count - 1; next <= last; next++) {
        const int target = next->out - FIRST_REGISTER;
        out.data = next == last && !chain->result ? y : registers + target * TILE_AREA;
        if (next->widens) {
            held[target] = widen(p, tile, next, out.data);
            continue;
        }
        for (int i = 0; i < next->arity; i++)
            in[i] =
                next->in[i] < FIRST_REGISTER ? input_operand(p, tile, next->in[i]) : held[next->in[i] - FIRST_REGISTER];
        p->kernels->pointwise(next->function, &out, in);
        held[target] = (RowOperand){out.data, out.stride};
    }
    if (chain->result) p->kernels->narrow(chain->result, tile->rows * tile->columns, y, out.data);
}

static void run_tiles(const void *job, int64_t first, int64_t end, void *scratch) {
    const ElementwisePlan *p = job;
    Tile tile;
    for (tiles_seek(&p->tiles, first, &tile); first < end; first++, tiles_next(&p->tiles, &tile))
        run_tile(p, &tile, scratch);
}

/* The instructions run once for each value of a byte, which gives a table. */
static void look_up_tiles(const void *job, int64_t first, int64_t end, void *scratch) {
    const ElementwisePlan *p = job;
    const Tensor *x = p->inputs[p->table_input];
    uint8_t table[BYTE_VALUES];
    for (int i = 0; i < BYTE_VALUES; i++)
        table[i] = (uint8_t)i;
    const Tensor values = {x->dtype, .count = BYTE_VALUES, .data = table}, *inputs[MAX_INSTRUCTIONS];
    memcpy(inputs, p->inputs, (size_t)p->input_count * sizeof(Tensor *));
    ElementwisePlan once = *p;
    once.y = inputs[p->table_input] = &values;
    once.inputs = inputs;
    run_tile(&once, &(Tile){1, BYTE_VALUES}, scratch);
    const int64_t start = first * TILE_AREA;
    p->integers->look_up(min_i64(end * TILE_AREA, x->count) - start, (uint8_t *)p->y->data + start,
                         (const uint8_t *)x->data + start, table);
}

static Status run_elementwise(const RunCtx *c, const void *plan) {
    const ElementwisePlan *p = plan;
    run_ranges(c, p->ranges, p->table_input < 0 ? run_tiles : look_up_tiles, p);
    return OK;
}

const Kernel elementwise_step = {.name = "elementwise",
                                 .seeds = elementwise_seeds,
                                 .takes_producer = elementwise_takes_producer,
                                 .compile = compile_elementwise,
                                 .plan = plan_elementwise,
                                 .run = run_elementwise};
