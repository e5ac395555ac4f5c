/* An expression is a polynomial in canonical order over atoms: symbols, and the operations that polynomials lack. */
#include "ir/dim.h"

#include "base/map.h"

/* Anything larger becomes DIM_UNKNOWN, which bounds the time and the recursion spent on one expression. */
enum { MAX_TERMS = 8, MAX_FACTORS = 6, MAX_SIZE = 96 };

typedef struct {
    int64_t coefficient;
    int32_t factors[MAX_FACTORS]; /* atom numbers from 1, descending, then zeros */
} Term;

typedef struct {
    int count;
    Term terms[MAX_TERMS]; /* by descending factors, so that the constant comes last */
} Sum;

typedef struct {
    DimParts parts;
    int size;
    bool nonnegative;
} Atom;

typedef struct {
    int count;
    const Term *terms;
} StoredSum;

struct DimPool {
    Arena *arena;
    VEC(Atom) atoms;
    VEC(StoredSum) sums;
    Map atom_dims, sum_dims; /* the values point to a Dim */
};

DimPool *dim_pool_create(Arena *arena) {
    DimPool *pool = NEW(arena, DimPool);
    pool->arena = arena;
    return pool;
}

static bool is_constant_term(const Term *term) { return !term->factors[0]; }
static const Atom *atom_of(const DimPool *pool, int32_t factor) { return &pool->atoms.items[factor - 1]; }

static bool expand(const DimPool *pool, Dim d, Sum *sum) {
    if (dim_is_const(d)) {
        sum->count = d != 0;
        sum->terms[0] = (Term){.coefficient = d};
        return true;
    }
    const int64_t index = d - DIM_UNKNOWN - 1;
    if (!pool || index < 0 || index >= pool->sums.count) return false;
    sum->count = pool->sums.items[index].count;
    memcpy(sum->terms, pool->sums.items[index].terms, (size_t)sum->count * sizeof(Term));
    return true;
}

static int sum_size(const DimPool *pool, const Sum *sum) {
    int size = 0;
    for (int t = 0; t < sum->count; t++)
        for (int f = 0; f < MAX_FACTORS && sum->terms[t].factors[f]; f++)
            size += atom_of(pool, sum->terms[t].factors[f])->size;
    return size;
}

static Dim constant(int64_t value) { return dim_is_const(value) ? value : DIM_UNKNOWN; }

static Dim intern(DimPool *pool, const Sum *sum) {
    if (!sum->count) return 0;
    if (is_constant_term(&sum->terms[0])) return constant(sum->terms[0].coefficient);
    if (sum_size(pool, sum) > MAX_SIZE) return DIM_UNKNOWN;
    const size_t bytes = (size_t)sum->count * sizeof(Term);
    void **known = map_slot(pool->arena, &pool->sum_dims, sum->terms, bytes);
    if (!*known) {
        VEC_PUSH(pool->arena, pool->sums, (StoredSum){sum->count, arena_copy(pool->arena, sum->terms, bytes)});
        *known = arena_copy(pool->arena, &(Dim){DIM_UNKNOWN + pool->sums.count}, sizeof(Dim));
    }
    return *(const Dim *)*known;
}

static Dim intern_term(DimPool *pool, Term term) { return intern(pool, &(Sum){1, {term}}); }

static int compare_factors(const Term *a, const Term *b) {
    for (int f = 0; f < MAX_FACTORS; f++)
        if (a->factors[f] != b->factors[f]) return a->factors[f] < b->factors[f] ? -1 : 1;
    return 0;
}

static bool add_term(Sum *sum, Term term) {
    int at = 0;
    while (at < sum->count && compare_factors(&sum->terms[at], &term) > 0)
        at++;
    Term *place = &sum->terms[at];
    if (at < sum->count && !compare_factors(place, &term)) {
        if (__builtin_add_overflow(place->coefficient, term.coefficient, &place->coefficient)) return false;
        if (!place->coefficient) memmove(place, place + 1, (size_t)(--sum->count - at) * sizeof(Term));
        return true;
    }
    if (!term.coefficient) return true;
    if (sum->count == MAX_TERMS) return false;
    memmove(place + 1, place, (size_t)(sum->count++ - at) * sizeof(Term));
    *place = term;
    return true;
}

static bool multiply_terms(const Term *a, const Term *b, Term *product) {
    *product = *a;
    for (int f = 0; f < MAX_FACTORS && b->factors[f]; f++) {
        int at = MAX_FACTORS - 1;
        if (product->factors[at]) return false;
        for (; at > 0 && product->factors[at - 1] < b->factors[f]; at--)
            product->factors[at] = product->factors[at - 1];
        product->factors[at] = b->factors[f];
    }
    return !__builtin_mul_overflow(a->coefficient, b->coefficient, &product->coefficient);
}

/* Succeeds only if the division is exact. The divisor's coefficient is positive. */
static bool divide_terms(const Term *a, const Term *divisor, Term *quotient) {
    *quotient = (Term){.coefficient = a->coefficient / divisor->coefficient};
    int cancelled = 0, kept = 0;
    for (int f = 0; f < MAX_FACTORS && a->factors[f]; f++) {
        if (a->factors[f] == divisor->factors[cancelled])
            cancelled++;
        else
            quotient->factors[kept++] = a->factors[f];
    }
    return a->coefficient % divisor->coefficient == 0 && (cancelled == MAX_FACTORS || !divisor->factors[cancelled]);
}

static Dim add_atom(DimPool *pool, Atom atom) {
    VEC_PUSH(pool->arena, pool->atoms, atom);
    return intern_term(pool, (Term){1, {pool->atoms.count}});
}

Dim dim_symbol(DimPool *pool, const char *name) {
    return add_atom(pool, (Atom){{DIM_SYMBOL, .name = name ? arena_strdup(pool->arena, name) : NULL}, 1, true});
}

static Dim operation(DimPool *pool, DimKind kind, Dim a, Dim b, bool nonnegative) {
    Sum left, right;
    if (!pool || !expand(pool, a, &left) || !expand(pool, b, &right)) return DIM_UNKNOWN;
    const int64_t key[] = {kind, a, b};
    const Dim *known = map_get(&pool->atom_dims, key, sizeof key);
    if (known) return *known;
    const int size = 1 + sum_size(pool, &left) + sum_size(pool, &right);
    const Dim d = add_atom(pool, (Atom){{kind, a, b, NULL}, size, nonnegative});
    *map_slot(pool->arena, &pool->atom_dims, key, sizeof key) = arena_copy(pool->arena, &d, sizeof d);
    return d;
}

/* The atom, if the term is that alone. */
static const Atom *lone_atom(const DimPool *pool, const Term *term) {
    return term->coefficient == 1 && term->factors[0] && !term->factors[1] ? atom_of(pool, term->factors[0]) : NULL;
}

Dim dim_add(DimPool *pool, Dim a, Dim b) {
    int64_t result;
    if (dim_is_const(a) && dim_is_const(b))
        return __builtin_add_overflow(a, b, &result) ? DIM_UNKNOWN : constant(result);
    Sum left, right;
    if (!expand(pool, a, &left) || !expand(pool, b, &right)) return DIM_UNKNOWN;
    for (int t = 0; t < right.count; t++)
        if (!add_term(&left, right.terms[t])) return DIM_UNKNOWN;
    return intern(pool, &left);
}

Dim dim_mul(DimPool *pool, Dim a, Dim b) {
    int64_t result;
    if (dim_is_const(a) && dim_is_const(b))
        return __builtin_mul_overflow(a, b, &result) ? DIM_UNKNOWN : constant(result);
    if (a == 0 || b == 0) return 0;
    Sum left, right, product = {0};
    if (!expand(pool, a, &left) || !expand(pool, b, &right)) return DIM_UNKNOWN;
    for (int i = 0; i < left.count; i++)
        for (int j = 0; j < right.count; j++) {
            Term term;
            if (!multiply_terms(&left.terms[i], &right.terms[j], &term) || !add_term(&product, term))
                return DIM_UNKNOWN;
        }
    return intern(pool, &product);
}

Dim dim_sub(DimPool *pool, Dim a, Dim b) { return dim_add(pool, a, dim_mul(pool, b, -1)); }

/* What remains of a dividend once the multiples of the divisor are taken out of it. */
static Dim divide_remainder(DimPool *pool, const Sum *rest, int64_t divisor) {
    if (!rest->count || is_constant_term(&rest->terms[0])) return 0;
    const Atom *inner = lone_atom(pool, &rest->terms[0]);
    const bool is_shifted = rest->count == 2 && is_constant_term(&rest->terms[1]);
    if (inner && inner->parts.kind == DIM_DIV && (rest->count == 1 || is_shifted)) {
        /* (x/p + c)/q is (x + c*p)/(p*q), so that a chain of strides stays one division. */
        const DimParts parts = inner->parts;
        const Dim shift = dim_mul(pool, is_shifted ? rest->terms[1].coefficient : 0, parts.right);
        return dim_div(pool, dim_add(pool, parts.left, shift), dim_mul(pool, parts.right, divisor));
    }
    const Dim dividend = intern(pool, rest);
    return operation(pool, DIM_DIV, dividend, divisor, dim_at_least(pool, dividend, 0));
}

Dim dim_div(DimPool *pool, Dim a, Dim b) {
    if (dim_is_const(b) && b <= 0) return DIM_UNKNOWN;
    if (dim_is_const(a) && dim_is_const(b)) return constant(floor_div(a, b));
    if (dim_equal(a, b)) return 1;
    Sum dividend, divisor, whole = {0}, rest = {0};
    if (!expand(pool, a, &dividend) || !expand(pool, b, &divisor)) return DIM_UNKNOWN;
    if (divisor.count != 1 || divisor.terms[0].coefficient <= 0) return DIM_UNKNOWN;
    for (int t = 0; t < dividend.count; t++) {
        Term term = dividend.terms[t], quotient;
        if (!divide_terms(&term, &divisor.terms[0], &quotient)) {
            if (!dim_is_const(b)) return DIM_UNKNOWN;
            quotient = (Term){.coefficient = is_constant_term(&term) ? floor_div(term.coefficient, b) : 0};
            if (is_constant_term(&term)) term.coefficient = term.coefficient % b + (term.coefficient < 0 ? b : 0);
            add_term(&rest, term);
        }
        if (!add_term(&whole, quotient)) return DIM_UNKNOWN;
    }
    return dim_add(pool, intern(pool, &whole), divide_remainder(pool, &rest, b));
}

Dim dim_ceil_div(DimPool *pool, Dim a, int64_t b) {
    if (b <= 0) return DIM_UNKNOWN;
    return dim_is_const(a) ? constant(ceil_div(a, b)) : dim_div(pool, dim_add(pool, a, b - 1), b);
}

bool dim_at_least(DimPool *pool, Dim a, Dim b) {
    if (dim_is_const(a) && dim_is_const(b)) return a >= b;
    Sum difference;
    if (!expand(pool, dim_sub(pool, a, b), &difference)) return false;
    for (int t = 0; t < difference.count; t++) {
        const Term *term = &difference.terms[t];
        if (term->coefficient < 0) return false;
        for (int f = 0; f < MAX_FACTORS && term->factors[f]; f++)
            if (!atom_of(pool, term->factors[f])->nonnegative) return false;
    }
    return true;
}

/* Whether d is the given operation with x as an operand, at any depth: applying it to x again changes nothing. */
static bool absorbs(DimPool *pool, DimKind kind, Dim d, Dim x) {
    if (dim_equal(d, x)) return true;
    const DimParts parts = dim_parts(pool, d);
    return parts.kind == kind && (absorbs(pool, kind, parts.left, x) || absorbs(pool, kind, parts.right, x));
}

Dim dim_min(DimPool *pool, Dim a, Dim b) {
    if (dim_at_least(pool, b, a) || absorbs(pool, DIM_MIN, a, b)) return a;
    if (dim_at_least(pool, a, b) || absorbs(pool, DIM_MIN, b, a)) return b;
    const bool nonnegative = dim_at_least(pool, a, 0) && dim_at_least(pool, b, 0);
    return operation(pool, DIM_MIN, min_i64(a, b), max_i64(a, b), nonnegative);
}

Dim dim_max(DimPool *pool, Dim a, Dim b) {
    if (dim_at_least(pool, a, b) || absorbs(pool, DIM_MAX, a, b)) return a;
    if (dim_at_least(pool, b, a) || absorbs(pool, DIM_MAX, b, a)) return b;
    const bool nonnegative = dim_at_least(pool, a, 0) || dim_at_least(pool, b, 0);
    return operation(pool, DIM_MAX, min_i64(a, b), max_i64(a, b), nonnegative);
}

/* Operands are kept as a chain in ascending order, so that the order of broadcasting does not matter. */
Dim dim_broadcast(DimPool *pool, Dim a, Dim b) {
    if (a == 1 || (dim_is_const(b) && b != 1)) return b;
    if (b == 1 || dim_is_const(a) || absorbs(pool, DIM_BROADCAST, a, b)) return a;
    const DimParts chain = dim_parts(pool, a), other = dim_parts(pool, b);
    if (other.kind == DIM_BROADCAST) return dim_broadcast(pool, dim_broadcast(pool, a, other.left), other.right);
    if (chain.kind != DIM_BROADCAST) return operation(pool, DIM_BROADCAST, min_i64(a, b), max_i64(a, b), true);
    if (b > chain.right) return operation(pool, DIM_BROADCAST, a, b, true);
    return operation(pool, DIM_BROADCAST, dim_broadcast(pool, chain.left, b), chain.right, true);
}

DimParts dim_parts(DimPool *pool, Dim d) {
    if (dim_is_const(d)) return (DimParts){.kind = DIM_CONST};
    Sum sum;
    if (!expand(pool, d, &sum)) return (DimParts){.kind = DIM_SYMBOL};
    Term last = sum.terms[--sum.count];
    if (sum.count) return (DimParts){DIM_ADD, intern(pool, &sum), intern_term(pool, last), NULL};
    const Atom *atom = lone_atom(pool, &last);
    if (atom) return atom->parts;

    Term first = {.coefficient = last.coefficient};
    if (last.coefficient == 1) {
        first.factors[0] = last.factors[0];
        memmove(last.factors, last.factors + 1, sizeof last.factors - sizeof last.factors[0]);
        last.factors[MAX_FACTORS - 1] = 0;
    }
    last.coefficient = 1;
    return (DimParts){DIM_MUL, intern_term(pool, first), intern_term(pool, last), NULL};
}

static void print_operand(Text *text, DimPool *pool, Dim d) {
    const DimKind kind = dim_parts(pool, d).kind;
    const bool needs_brackets = kind == DIM_ADD || kind == DIM_DIV;
    text_printf(text, "%s", needs_brackets ? "(" : "");
    dim_print(text, pool, d);
    text_printf(text, "%s", needs_brackets ? ")" : "");
}

/* Sizes that go by one name broadcast to that name, though they are separate symbols. */
static void print_call(Text *text, DimPool *pool, DimParts parts) {
    Text left = text_start(text->arena), right = text_start(text->arena);
    dim_print(&left, pool, parts.left);
    dim_print(&right, pool, parts.right);
    const char *name = parts.kind == DIM_MIN ? "min" : parts.kind == DIM_MAX ? "max" : "broadcast";
    if (parts.kind == DIM_BROADCAST && dim_parts(pool, parts.right).name && same_text(left.data, right.data))
        text_printf(text, "%s", left.data);
    else
        text_printf(text, "%s(%s,%s)", name, left.data, right.data);
}

void dim_print(Text *text, DimPool *pool, Dim d) {
    const DimParts parts = dim_parts(pool, d);
    switch (parts.kind) {
    case DIM_CONST: text_printf(text, "%" PRId64, d); break;
    case DIM_SYMBOL: text_printf(text, "%s", parts.name ? parts.name : "?"); break;
    case DIM_ADD:
        dim_print(text, pool, parts.left);
        if (!dim_is_const(parts.right) || parts.right > 0) text_printf(text, "+");
        dim_print(text, pool, parts.right);
        break;
    case DIM_MUL:
    case DIM_DIV:
        print_operand(text, pool, parts.left);
        text_printf(text, "%s", parts.kind == DIM_MUL ? "*" : "/");
        print_operand(text, pool, parts.right);
        break;
    default: print_call(text, pool, parts);
    }
}
