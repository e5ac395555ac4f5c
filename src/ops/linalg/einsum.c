/* Einsum decomposes into matrix products of two operands at a time, so that it runs on MatMul's kernels. */
#include "ops/linalg/equation.h"
#include "ops/math/build.h"
#include "ops/ops.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/operands.h"
#include "ops/shape/transpose.h"

static Status read_equation(const InferCtx *c, Term **inputs, Term *output) {
    const char *equation = attr_string(c->attrs, "equation", "");
    *inputs = NEW_ARRAY(c->arena, Term, c->in_count);
    for (int i = 0; i < c->in_count; i++)
        (*inputs)[i].rank = c->in[i]->shape.rank;
    TRY_IN(equation_parse(c->diag, equation, *inputs, c->in_count, output), c->diag, "equation '%s'", equation);
    return OK;
}

static Status einsum_infer(InferCtx *c) {
    Term *inputs, output;
    TRY(read_equation(c, &inputs, &output));
    Dim sizes[LABEL_COUNT];
    for (int label = 0; label < LABEL_COUNT; label++)
        sizes[label] = 1;
    for (int i = 0; i < c->in_count; i++) {
        const Shape *shape = &c->in[i]->shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            const int label = inputs[i].labels[axis];
            const Dim size = shape->dims[axis];
            const bool broadcasts = size == 1 || sizes[label] == 1 || !dim_conflict(size, sizes[label]);
            if (!broadcasts || dim_conflict(size, shape->dims[term_axis(&inputs[i], label)]))
                return fail(c->diag, "axis %d of input %d, of shape %s, differs from another with its label", axis, i,
                            shape_text(shape).text);
            sizes[label] = dim_broadcast(c->dims, sizes[label], size);
        }
    }
    c->out[0].shape.rank = output.rank;
    for (int axis = 0; axis < output.rank; axis++)
        c->out[0].shape.dims[axis] = sizes[output.labels[axis]];
    return OK;
}

typedef struct {
    Value *value;
    Term term;
} Operand;

/* The labels of a term that are in the set, in the term's order. */
static Term term_part(const Term *term, LabelSet labels) {
    Term part = {0};
    for (int i = 0; i < term->rank; i++)
        if (labels & label_bit(term->labels[i])) part.labels[part.rank++] = term->labels[i];
    return part;
}

static Status join_terms(Diag *diag, const Term *parts, int count, Term *joined) {
    joined->rank = 0;
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < parts[i].rank; axis++)
            TRY(term_append(diag, joined, parts[i].labels[axis]));
    return OK;
}

static Value *build_ordered(Builder *b, const Operand *x, const Term *order) {
    int64_t perm[MAX_RANK];
    for (int i = 0; i < order->rank; i++)
        perm[i] = term_axis(&x->term, order->labels[i]);
    return build_transpose(b, x->value, (Ints){perm, order->rank});
}

/* Writes the sizes of x's axes [from, from + count), and returns the place after them. */
static Value **list_sizes(Builder *b, Value *x, int from, int count, Value **sizes) {
    for (int axis = from; axis < from + count; axis++)
        *sizes++ = build_extent(b, x, axis, axis + 1);
    return sizes;
}

/* Moves the two axes to the end and flattens them: then the diagonal is every (n + 1)th element. */
static void take_diagonal(Builder *b, Operand *x, int first, int second) {
    const Term old = x->term;
    int64_t perm[MAX_RANK];
    int others = 0;
    for (int axis = 0; axis < old.rank; axis++)
        if (axis != first && axis != second) perm[others++] = axis;
    perm[others] = first;
    perm[others + 1] = second;
    x->term.rank--;
    for (int axis = 0; axis < x->term.rank; axis++)
        x->term.labels[axis] = old.labels[perm[axis]];

    Value *square = build_transpose(b, x->value, (Ints){perm, old.rank}), *sizes[MAX_RANK];
    Value *side = build_extent(b, square, others, others + 1);
    *list_sizes(b, square, 0, others, sizes) = EMIT(b, Mul, side, side);
    Value *flat = build_reshape_to(b, square, (Values){sizes, others + 1});
    Value *step = EMIT(b, Add, side, build_int(b, 1));
    Value *start = build_ints(b, INTS(0)), *end = build_ints(b, INTS(INT64_MAX)), *axes = build_ints(b, INTS(others));
    Value *diagonal = EMIT(b, Slice, flat, start, end, axes, step);
    sizes[others] = side; /* which a Slice by a symbolic step loses track of */
    x->value = build_reshape_to(b, diagonal, (Values){sizes, others + 1});
}

static void take_diagonals(Builder *b, Operand *x) {
    for (int axis = 1; axis < x->term.rank; axis++) {
        const int first = term_axis(&x->term, x->term.labels[axis]);
        if (first == axis) continue;
        take_diagonal(b, x, first, axis);
        axis = 0;
    }
}

static void sum_all_but(Builder *b, Operand *x, LabelSet kept) {
    int64_t axes[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < x->term.rank; axis++)
        if (!(kept & label_bit(x->term.labels[axis]))) axes[count++] = axis;
    if (count) x->value = build_reduce(b, &op_ReduceSum, x->value, (Ints){axes, count}, false);
    x->term = term_part(&x->term, kept);
}

static Dim size_of(const Operand *x, int axis) {
    return is_ranked(&x->value->type) ? x->value->type.shape.dims[axis] : DIM_UNKNOWN;
}

/* MatMul does not broadcast what it sums over, so x is expanded along such an axis if it may be the one of size 1. */
static void expand_summed(Builder *b, Operand *x, const Operand *other, LabelSet summed) {
    Value *sizes[MAX_RANK];
    bool may_grow = false;
    for (int axis = 0; axis < x->term.rank; axis++) {
        const int label = x->term.labels[axis], there = term_axis(&other->term, label);
        const Dim size = size_of(x, axis), rival = summed & label_bit(label) ? size_of(other, there) : 1;
        const bool stays = rival == 1 || dim_equal(size, rival) || (dim_is_const(size) && size != 1);
        sizes[axis] = stays ? build_ints(b, INTS(1)) : build_extent(b, other->value, there, there + 1);
        may_grow |= !stays;
    }
    if (may_grow) x->value = EMIT(b, Expand, x->value, build_size_list(b, (Values){sizes, x->term.rank}));
}

/* Orders x's axes as batch, rows and columns, and merges each of the last two groups into one axis. */
static Status build_matrices(Builder *b, const Operand *x, const Term groups[3], Value **matrices) {
    Term order;
    TRY(join_terms(b->diag, groups, 3, &order));
    Value *ordered = build_ordered(b, x, &order), *sizes[MAX_RANK + 2];
    const int batch_rank = groups[0].rank, split = batch_rank + groups[1].rank;
    list_sizes(b, ordered, 0, batch_rank, sizes);
    sizes[batch_rank] = build_extent(b, ordered, batch_rank, split);
    sizes[batch_rank + 1] = build_extent(b, ordered, split, order.rank);
    *matrices = build_reshape_to(b, ordered, (Values){sizes, batch_rank + 2});
    return OK;
}

/* Replaces left with its product with right, summed over every label that is not needed later. */
static Status contract(Builder *b, Operand *left, Operand *right, LabelSet needed) {
    const LabelSet shared = term_labels(&left->term) & term_labels(&right->term);
    sum_all_but(b, left, needed | shared);
    sum_all_but(b, right, needed | shared);
    expand_summed(b, left, right, shared & ~needed);
    expand_summed(b, right, left, shared & ~needed);
    const Term batch = term_part(&left->term, shared & needed), summed = term_part(&left->term, shared & ~needed);
    const Term rows = term_part(&left->term, ~shared), columns = term_part(&right->term, ~shared);

    Term result;
    Value *x, *y, *sizes[MAX_RANK];
    TRY(join_terms(b->diag, (const Term[]){batch, rows, columns}, 3, &result));
    TRY(build_matrices(b, left, (const Term[]){batch, rows, summed}, &x));
    TRY(build_matrices(b, right, (const Term[]){batch, summed, columns}, &y));
    Value *product = summed.rank ? EMIT(b, MatMul, x, y) : EMIT(b, Mul, x, y);
    list_sizes(b, product, 0, batch.rank, sizes);
    for (int i = batch.rank; i < result.rank; i++) {
        const Operand *source = i < batch.rank + rows.rank ? left : right;
        list_sizes(b, source->value, term_axis(&source->term, result.labels[i]), 1, &sizes[i]);
    }
    *left = (Operand){build_reshape_to(b, product, (Values){sizes, result.rank}), result};
    return OK;
}

/* Brings a nearby operand that shares a label with the product so far to the front, to avoid an outer product. */
static void choose_next(const Operand *product, Operand *waiting, int count) {
    enum { MAX_CANDIDATES = 32 };
    for (int i = 0; i < min_i64(count, MAX_CANDIDATES); i++) {
        if (!(term_labels(&waiting[i].term) & term_labels(&product->term))) continue;
        const Operand chosen = waiting[i];
        waiting[i] = waiting[0];
        waiting[0] = chosen;
        return;
    }
}

/* Adds to the number of terms that wait for each of this one's labels. Returns the labels that some term waits for. */
static LabelSet count_waiting(int *waiting, const Term *term, int change) {
    LabelSet needed = 0;
    for (int axis = 0; axis < term->rank; axis++)
        waiting[term->labels[axis]] += change;
    for (int label = 0; label < LABEL_COUNT; label++)
        if (waiting[label]) needed |= label_bit(label);
    return needed;
}

static Status einsum_decompose(Builder *b, const Node *node, Value **out) {
    const InferCtx context = node_context(b->diag, builder_arena(b), node);
    Term *inputs, output;
    TRY(read_equation(&context, &inputs, &output));
    Operand *operands = NEW_ARRAY(builder_arena(b), Operand, node->in_count), *product = operands;
    int waiting[LABEL_COUNT] = {0};
    count_waiting(waiting, &output, 1);
    for (int i = 0; i < node->in_count; i++) {
        operands[i] = (Operand){node->in[i], inputs[i]};
        take_diagonals(b, &operands[i]);
        if (i) count_waiting(waiting, &operands[i].term, 1);
    }
    for (int i = 1; i < node->in_count; i++) {
        choose_next(product, &operands[i], node->in_count - i);
        TRY(contract(b, product, &operands[i], count_waiting(waiting, &operands[i].term, -1)));
    }
    sum_all_but(b, product, term_labels(&output));
    out[0] = build_ordered(b, product, &output);
    return OK;
}

const OpDef op_Einsum = {.name = "Einsum",
                         .signature = "T* -> T",
                         .types = {NUMBER_TYPES},
                         .attrs = "equation:s!",
                         .infer = einsum_infer,
                         .decompose = einsum_decompose};
