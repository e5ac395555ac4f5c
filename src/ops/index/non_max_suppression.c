#include "ops/index/order.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

enum { BOXES, SCORES, MAX_PER_CLASS, IOU_THRESHOLD, SCORE_THRESHOLD };

static Status non_max_suppression_infer(InferCtx *c) {
    c->out[0].shape = SHAPE(DIM_UNKNOWN, 3);
    TRY(check_shape(c, BOXES, "boxes", &SHAPE(DIM_UNKNOWN, DIM_UNKNOWN, 4)));
    const Shape boxes = is_ranked(c->in[BOXES]) ? c->in[BOXES]->shape : shape_unknown(3);
    TRY(check_shape(c, SCORES, "scores", &SHAPE(boxes.dims[0], DIM_UNKNOWN, boxes.dims[1])));
    for (int i = MAX_PER_CLASS; i <= SCORE_THRESHOLD; i++)
        if (element_count(c, i) != 0) TRY(check_single(c, i, i == MAX_PER_CLASS ? "the limit" : "a threshold"));
    return OK;
}

/* In float, like the frameworks, since an overlap may lie right at the threshold. */
typedef struct {
    float low[2], high[2], area;
} Box;

static float smaller(float a, float b) { return a < b ? a : b; }
static float larger(float a, float b) { return a > b ? a : b; }

static Box read_box(const float *given, bool is_centred) {
    Box box;
    for (int i = 0; i < 2; i++) {
        box.low[i] = is_centred ? given[i] - given[i + 2] / 2 : smaller(given[i], given[i + 2]);
        box.high[i] = is_centred ? given[i] + given[i + 2] / 2 : larger(given[i], given[i + 2]);
    }
    box.area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
    return box;
}

static float shared_extent(const Box *a, const Box *b, int axis) {
    return smaller(a->high[axis], b->high[axis]) - larger(a->low[axis], b->low[axis]);
}

static bool is_suppressed(const Box *box, const Box *kept, int64_t count, float threshold) {
    for (const Box *other = kept; other < kept + count; other++) {
        const float width = shared_extent(box, other, 0), height = shared_extent(box, other, 1);
        if (!(smaller(width, height) > 0)) continue;
        const float shared = width * height;
        if (shared / (box->area + other->area - shared) > threshold) return true;
    }
    return false;
}

/* An empty tensor counts as omitted. */
static const Tensor *option(const EvalCtx *c, int input) {
    return c->in[input] && c->in[input]->count ? c->in[input] : NULL;
}

/* The boxes of one class whose scores pass the threshold. They are ranked only as far as they are asked for. */
typedef struct {
    Selector selector;
    int64_t count, ranked;
    int64_t *boxes;
    float *scores;
    const Keyed *ranking;
} Candidates;

static void find_candidates(Candidates *found, const float *scores, int64_t count, const Tensor *threshold) {
    const float least = threshold ? *(const float *)threshold->data : 0;
    int64_t passed = 0;
    for (int64_t i = 0; i < count; i++) {
        if (threshold && !(scores[i] > least)) continue;
        found->boxes[passed] = i;
        found->scores[passed++] = scores[i];
    }
    load_descending_keys(DT_F32, found->scores, 1, passed, found->selector.keys);
    found->count = passed;
    found->ranked = 0;
}

/* Places are asked for in order. */
static int64_t box_at_place(Candidates *found, int64_t place, int64_t limit) {
    if (place == found->ranked) {
        found->ranked = min_i64(place ? 8 * place : 2 * min_i64(limit, found->count), found->count);
        found->ranking = select_smallest(&found->selector, found->count, found->ranked);
    }
    return found->boxes[found->ranking[place].index];
}

static Status non_max_suppression_eval(EvalCtx *c) {
    const Tensor *scores = c->in[SCORES];
    const int64_t limit = option(c, MAX_PER_CLASS) ? tensor_int(c->in[MAX_PER_CLASS], 0) : 0;
    const float threshold = option(c, IOU_THRESHOLD) ? (float)tensor_real(c->in[IOU_THRESHOLD], 0) : 0;
    if (!(threshold >= 0 && threshold <= 1))
        return fail(c->diag, "iou_threshold is %g, but must be between 0 and 1", threshold);
    if (limit <= 0 || !scores->count) return tensor_allocate(c->diag, c->heap, DT_I64, &SHAPE(0, 3), &c->out[0]);

    const int64_t classes = scores->shape.dims[1], count = scores->shape.dims[2];
    const bool is_centred = attr_int(c->attrs, "center_point_box", 0);
    Candidates found = {selector_create(c->scratch, count), .boxes = NEW_ARRAY(c->scratch, int64_t, count),
                        .scores = NEW_ARRAY(c->scratch, float, count)};
    Box *kept = arena_data(c->scratch, (size_t)min_i64(limit, count) * sizeof *kept);
    VEC(int64_t) selected = {0};
    for (int64_t group = 0; group < scores->count / count; group++) {
        const int64_t batch = group / classes;
        const float *boxes = (const float *)c->in[BOXES]->data + batch * count * 4;
        find_candidates(&found, (const float *)scores->data + group * count, count, option(c, SCORE_THRESHOLD));
        for (int64_t i = 0, kept_count = 0; i < found.count && kept_count < limit; i++) {
            const int64_t index = box_at_place(&found, i, limit);
            const Box box = read_box(boxes + index * 4, is_centred);
            if (is_suppressed(&box, kept, kept_count, threshold)) continue;
            kept[kept_count++] = box;
            VEC_PUSH(c->scratch, selected, batch);
            VEC_PUSH(c->scratch, selected, group % classes);
            VEC_PUSH(c->scratch, selected, index);
        }
    }
    TRY(tensor_allocate(c->diag, c->heap, DT_I64, &SHAPE(selected.count / 3, 3), &c->out[0]));
    tensor_set_ints(&c->out[0], selected.items);
    return OK;
}

const OpDef op_NonMaxSuppression = {.name = "NonMaxSuppression",
                                    .signature = "f32 f32 i64? f32? f32? -> i64",
                                    .attrs = "center_point_box:i",
                                    .flags = OP_ANY_RANK | OP_SIZES_OUTPUTS,
                                    .infer = non_max_suppression_infer,
                                    .eval = non_max_suppression_eval};
