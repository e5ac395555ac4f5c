#include "convert/samples.h"

#include "convert/seeded.h"
#include "convert/work.h"
#include "ir/verify.h"

#include <math.h>

/* In floating-point operations. */
static const double RUN_BUDGET = 1e12, TOTAL_BUDGET = 2e12, CHEAP_RUN = 5e8;
/* For the failures on the way to one sample. Most fail early, so they are charged little of their work. */
static const double SEARCH_BUDGET = 2e10, FAILURE_SHARE = 1.0 / 16, SEEDING_WORK = 100;

/* One for each sample. The second is as wide as the first, since it may take other branches. */
static const RealStyle real_styles[] = {REALS_SIGNED, REALS_SIGNED, REALS_TINY, REALS_POSITIVE, REALS_PIXELS};

enum { FREE_FAILURES = 16, FEWEST_ITERATIONS = 64, MOST_ITERATIONS = 100000 };
enum { FEWEST_ELEMENTS = 1 << 20, MOST_ELEMENTS = 1 << 28 };

typedef enum { OVERRIDE_ALL, OVERRIDE_REALS, OVERRIDE_NONE } Override;

typedef struct {
    const Value *value;
    const Tensor *given;
    Hints hints;
    bool may_override;
} Input;

struct Sampler {
    Arena *arena;
    Input *inputs;
    int input_count;
    bool seeds_any, seeds_discrete, may_override;
    SizeTable table;
    VEC(Sizes *) accepted;
    double spent;
};

static void add_input(Sampler *sampler, const Value *value, const Value *counterpart, const Tensor *given) {
    Input *input = &sampler->inputs[sampler->input_count++];
    *input = (Input){value, given, find_hints(sampler->arena, value), !given && value->default_value && counterpart};
    const Tensor *known = given ? given : value->default_value;
    if (known && !known->is_sequence && !known->is_absent) sizes_fix(&sampler->table, value, &known->shape);
    if (counterpart) sizes_fix(&sampler->table, value, &counterpart->type.shape);
    sampler->may_override |= input->may_override;
    sampler->seeds_any |= !known;
    sampler->seeds_discrete |= !known && (!dtype_is_float(value->type.dtype) || !is_ranked(&value->type));
}

Sampler *sampler_create(Arena *arena, const Module *module, const Module *other, const Map *given) {
    const Graph *graph = module->graph, *other_graph = other ? other->graph : graph;
    Map others = {0};
    for (int i = 0; i < other_graph->inputs.count; i++)
        *map_slot_text(arena, &others, other_graph->inputs.items[i]->name) = other_graph->inputs.items[i];

    Sampler *sampler = NEW(arena, Sampler);
    *sampler = (Sampler){arena, NEW_ARRAY(arena, Input, graph->inputs.count), .table = sizes_start(arena, module)};
    for (int i = 0; i < graph->inputs.count; i++) {
        const Value *value = graph->inputs.items[i];
        add_input(sampler, value, map_get_text(&others, value->name), map_get_text(given, value->name));
    }
    /* Whoever gives every required input means just those. */
    sampler->may_override &= sampler->seeds_any || !given->count;
    sizes_propose(&sampler->table);
    return sampler;
}

int sampler_wanted(const Sampler *sampler) {
    if (!sampler->accepted.count || (!sampler->seeds_any && !sampler->may_override)) return 1;
    if (sampler->accepted.items[0]->work <= CHEAP_RUN) return 3;
    return sampler->table.candidates.count > 1 || sampler->may_override ? 2 : 1;
}

/* One sample in the making. */
typedef struct {
    Sampler *sampler;
    SampleRun run;
    void *context;
    Diag *diag;
    Style style;
    Override override;
    int failures;
    double wasted, least_refused;
    Diag first_failure;
} Search;

static Status seed_tensor(Search *s, Arena *arena, const Input *input, const Sizes *sizes, Tensor *tensor) {
    const Shape shape = sizes_shape(&s->sampler->table, sizes, input->value, (2 + (int)s->style.ints) % 5);
    TRY(tensor_allocate(s->diag, arena, input->value->type.dtype, &shape, tensor));
    fill_seeded(tensor, &input->hints, &s->style);
    return OK;
}

static Status seed_input(Search *s, Arena *arena, const Input *input, const Sizes *sizes, Tensor *tensor) {
    const Type *type = &input->value->type;
    const int round = s->sampler->accepted.count;
    if (!type->dtype) return fail(s->diag, "input '%s' has no declared type", input->value->name);
    *tensor = (Tensor){.dtype = type->dtype, .is_sequence = type->is_sequence};
    tensor->is_absent = type->is_optional && round == 1 && s->style.reals != REALS_POSITIVE;
    if (tensor->is_absent) return OK;
    if (!type->is_sequence) return seed_tensor(s, arena, input, sizes, tensor);

    tensor->count = 3;
    tensor->shape = SHAPE(tensor->count);
    Tensor *items = tensor->data = NEW_ARRAY(arena, Tensor, tensor->count);
    for (int64_t i = 0; i < tensor->count; i++)
        TRY(seed_tensor(s, arena, input, sizes, &items[i]));
    return OK;
}

/* *made is NULL for an input that keeps its default. */
static Status make_input(Search *s, Arena *arena, const Input *input, const Sizes *sizes, const Tensor **made) {
    const Tensor *fallback = input->value->default_value;
    *made = input->given;
    if (input->given) return OK;
    if (fallback && (!input->may_override || s->override == OVERRIDE_NONE || fallback->is_sequence)) return OK;
    if (fallback && s->override == OVERRIDE_REALS && !dtype_is_float(fallback->dtype)) return OK;
    Tensor *tensor = NEW(arena, Tensor);
    *made = tensor;
    if (!fallback) return seed_input(s, arena, input, sizes, tensor);
    *tensor = tensor_copy(arena, fallback);
    vary_seeded(tensor, &s->style);
    return OK;
}

static void describe_input(Text *text, const char *name, const Tensor *tensor) {
    enum { LONGEST = 200 };
    if (text->length > LONGEST) return;
    text_printf(text, "%s%s ", text->length ? ", " : "", name);
    if (tensor->is_absent || tensor->is_sequence)
        text_printf(text, "%s", tensor->is_absent ? "absent" : "sequence");
    else
        text_printf(text, "%s%s", dtype_name(tensor->dtype), shape_text(&tensor->shape).text);
    if (text->length > LONGEST) text_printf(text, " ...");
}

static Status offer(Search *s, Arena *arena, const Sizes *sizes) {
    const Sampler *sampler = s->sampler;
    Sample *sample = NEW(arena, Sample);
    Text description = text_start(arena);
    s->style.length = sizes->extent;
    for (int i = 0; i < sampler->input_count; i++) {
        const Input *input = &sampler->inputs[i];
        const Tensor *tensor;
        TRY(make_input(s, arena, input, sizes, &tensor));
        if (!tensor) continue;
        *map_slot_text(arena, &sample->tensors, input->value->name) = (void *)tensor;
        describe_input(&description, input->value->name, tensor);
        s->wasted += SEEDING_WORK * (double)tensor->count;
        sample->is_seeded |= !input->given;
    }
    sample->description = description.data;
    const bool is_users = sample->tensors.count && !sample->is_seeded;
    const int64_t iterations = clamp_i64((int64_t)(RUN_BUDGET / sizes->work), FEWEST_ITERATIONS, MOST_ITERATIONS);
    sample->most_iterations = is_users ? INT64_MAX : iterations;
    sample->most_elements = is_users ? INT64_MAX : clamp_i64((int64_t)sizes->work / 8, FEWEST_ELEMENTS, MOST_ELEMENTS);
    return s->run(s->context, sample);
}

static bool is_exhausted(const Search *s) { return s->failures >= FREE_FAILURES && s->wasted > SEARCH_BUDGET; }

static bool try_sizes(Search *s, Sizes *sizes) {
    Sampler *sampler = s->sampler;
    const double work = estimate_work(&sampler->table, sizes);
    const bool is_users = !sampler->seeds_any && !sampler->accepted.count && sampler->input_count;
    if (!is_users && (work > RUN_BUDGET || sampler->spent + work > TOTAL_BUDGET)) {
        s->least_refused = fmin(s->least_refused, work);
        return false;
    }
    Arena *arena = arena_create(sampler->arena);
    if (offer(s, arena, sizes) == OK) {
        VEC_PUSH(sampler->arena, sampler->accepted, sizes);
        sampler->spent += work;
        return true;
    }
    arena_destroy(arena);
    if (!s->failures++) s->first_failure = *s->diag;
    s->wasted += FAILURE_SHARE * work;
    return false;
}

/* 0 if every dimension differs from the samples so far, 1 if some do, and 2 for sizes that one of them has. */
static int familiarity(const Sampler *sampler, const Sizes *sizes) {
    double nearest = 1;
    for (int i = 0; i < sampler->accepted.count; i++)
        nearest = fmin(nearest, sizes_distance(&sampler->table, sizes, sampler->accepted.items[i]));
    return (nearest < 1) + (nearest == 0);
}

static bool search_sizes(Search *s) {
    const Sampler *sampler = s->sampler;
    const int count = sampler->table.candidates.count;
    /* The third sample is the smallest, since dimensions of 1 broadcast and squeeze as others do not. */
    const bool is_smallest_first = sampler->accepted.count == 2;
    VEC(Sizes *) failed = {0};
    for (int level = is_smallest_first; level <= 2; level++) {
        for (int i = 0; i < count && (level == 2 || !is_exhausted(s)); i++) {
            const int index = is_smallest_first ? (sampler->table.smallest - i + count) % count : i;
            Sizes *sizes = &sampler->table.candidates.items[index];
            if (sizes->is_refused || max_i64(familiarity(sampler, sizes), is_smallest_first) != level) continue;
            if (!try_sizes(s, sizes)) {
                if (level < 2) VEC_PUSH(sampler->arena, failed, sizes);
                continue;
            }
            while (failed.count)
                failed.items[--failed.count]->is_refused = true;
            return true;
        }
    }
    return false;
}

static bool search_values(Search *s, RealStyle first) {
    const int round = s->sampler->accepted.count;
    const int real_tries = s->sampler->seeds_any && first != REALS_POSITIVE ? 2 : 1;
    for (int r = 0; r < real_tries; r++) {
        for (int i = 0; i < (s->sampler->seeds_discrete ? INT_STYLES : 1); i++) {
            s->style.reals = r ? REALS_POSITIVE : first;
            s->style.ints = (IntStyle)((round + i) % INT_STYLES);
            if (search_sizes(s)) return true;
        }
    }
    return false;
}

Status sampler_next(Diag *diag, Sampler *sampler, bool stays_positive, SampleRun run, void *context) {
    const int round = sampler->accepted.count;
    if (round == COUNT_OF(real_styles) || (round && !sampler->seeds_any && !sampler->may_override))
        return fail(diag, "there are no other inputs to try");
    Search s = {sampler, run, context, diag, .style.random = (uint64_t)round, .least_refused = INFINITY};
    for (s.override = sampler->may_override && round % 2 ? OVERRIDE_ALL : OVERRIDE_NONE; s.override <= OVERRIDE_NONE;
         s.override++)
        if (search_values(&s, stays_positive ? REALS_POSITIVE : real_styles[round])) return OK;
    if (!s.failures)
        return fail(diag, "one run would take %.0f GFLOP, past the budget of %.0f; inputs that you give are run anyway",
                    s.least_refused / 1e9, RUN_BUDGET / 1e9);
    return fail(diag, "%s: %s",
                sampler->seeds_any ? "no sizes or values were found on which the source runs" : "the source fails",
                s.first_failure.message);
}

Status bind_sample(Diag *diag, const Graph *graph, const Sample *sample, const Tensor **inputs) {
    for (int i = 0; i < graph->inputs.count; i++) {
        const Value *input = graph->inputs.items[i];
        inputs[i] = map_get_text(&sample->tensors, input->name);
        if (!inputs[i] || inputs[i]->is_absent || inputs[i]->is_sequence) continue;
        Type type = type_of(inputs[i]);
        type.is_optional = input->type.is_optional;
        if (types_conflict(&type, &input->type))
            return fail(diag, "input '%s' cannot be %s", input->name, shape_text(&type.shape).text);
    }
    return OK;
}
