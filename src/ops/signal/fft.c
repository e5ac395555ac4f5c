/* Stockham's mixed-radix algorithm, which needs no reordering. A length with a large prime factor becomes a
 * convolution of a smooth length, after Bluestein; a real signal of even length, a complex one of half the length. */
#include "ops/signal/fft.h"

#include <math.h>

enum { MAX_RADIX = 31, MAX_PASSES = 64 };

struct Fft {
    enum { MIXED_RADIX, BLUESTEIN, REAL_PAIRS } method;
    int64_t length;
    int passes, radices[MAX_PASSES];
    const Fft *inner;        /* the transform that the other two methods come down to */
    Complex *twiddles;       /* roots of unity; for Bluestein, the chirp */
    Complex *filter, *spare; /* the filter is the spectrum of the conjugate chirp, normalised */
};

static inline Complex plus(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
static inline Complex minus(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }
static inline Complex times(Complex a, Complex b) {
    return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
static inline Complex scaled(Complex a, double k) { return (Complex){a.re * k, a.im * k}; }
static inline Complex conjugate(Complex a) { return (Complex){a.re, -a.im}; }
static inline Complex times_minus_i(Complex a) { return (Complex){a.im, -a.re}; }

static Complex root_of_unity(int64_t power, int64_t order) {
    const double angle = -2 * M_PI * (double)power / (double)order;
    return (Complex){cos(angle), sin(angle)};
}

/* The transform of `radix` elements, whose roots of unity lie `step` apart. */
static ALWAYS_INLINE void butterfly(int radix, const Complex *roots, int64_t step, const Complex *x, Complex *y) {
    if (radix == 2) {
        y[0] = plus(x[0], x[1]);
        y[1] = minus(x[0], x[1]);
    } else if (radix == 4) {
        const Complex even_sum = plus(x[0], x[2]), even_gap = minus(x[0], x[2]);
        const Complex odd_sum = plus(x[1], x[3]), odd_gap = times_minus_i(minus(x[1], x[3]));
        y[0] = plus(even_sum, odd_sum);
        y[1] = plus(even_gap, odd_gap);
        y[2] = minus(even_sum, odd_sum);
        y[3] = minus(even_gap, odd_gap);
    } else { /* odd: outputs k and radix - k share their cosine and sine terms */
        y[0] = x[0];
        for (int k = 1; 2 * k < radix; k++) {
            Complex cosines = x[0], sines = {0, 0};
            for (int j = 1, power = k; 2 * j < radix; j++, power += power + k < radix ? k : k - radix) {
                cosines = plus(cosines, scaled(plus(x[j], x[radix - j]), roots[power * step].re));
                sines = plus(sines, scaled(minus(x[j], x[radix - j]), roots[power * step].im));
            }
            y[0] = plus(y[0], plus(x[k], x[radix - k]));
            y[k] = minus(cosines, times_minus_i(sines));
            y[radix - k] = plus(cosines, times_minus_i(sines));
        }
    }
}

/* Splits each of `stride` interleaved transforms into `radix` shorter ones. Inlined with each common radix. */
static ALWAYS_INLINE void run_pass(const Fft *fft, int radix, int64_t stride, const Complex *from, Complex *to) {
    const int64_t span = fft->length / radix;
    for (int64_t start = 0; start < span; start += stride)
        for (int64_t lane = 0; lane < stride; lane++) {
            Complex x[MAX_RADIX], y[MAX_RADIX], *out = to + start * radix + lane;
            x[0] = from[start + lane];
#pragma GCC unroll 5
            for (int j = 1; j < radix; j++)
                x[j] = from[start + lane + j * span];
            butterfly(radix, fft->twiddles, span, x, y);
            out[0] = y[0];
#pragma GCC unroll 5
            for (int k = 1; k < radix; k++)
                out[k * stride] = times(y[k], fft->twiddles[start * k]);
        }
}

static void run_mixed_radix(const Fft *fft, Complex *data) {
    Complex *from = data, *to = fft->spare;
    int64_t stride = 1;
    for (int pass = 0; pass < fft->passes; stride *= fft->radices[pass++]) {
        switch (fft->radices[pass]) {
        case 2: run_pass(fft, 2, stride, from, to); break;
        case 3: run_pass(fft, 3, stride, from, to); break;
        case 4: run_pass(fft, 4, stride, from, to); break;
        case 5: run_pass(fft, 5, stride, from, to); break;
        default: run_pass(fft, fft->radices[pass], stride, from, to);
        }
        Complex *written = to;
        to = from;
        from = written;
    }
    if (from != data) memcpy(data, from, (size_t)fft->length * sizeof *data);
}

static void run_bluestein(const Fft *fft, Complex *data) {
    Complex *padded = fft->spare;
    for (int64_t i = 0; i < fft->inner->length; i++)
        padded[i] = i < fft->length ? times(data[i], fft->twiddles[i]) : (Complex){0, 0};
    run_mixed_radix(fft->inner, padded);
    for (int64_t i = 0; i < fft->inner->length; i++)
        padded[i] = conjugate(times(padded[i], fft->filter[i]));
    run_mixed_radix(fft->inner, padded);
    for (int64_t i = 0; i < fft->length; i++)
        data[i] = times(conjugate(padded[i]), fft->twiddles[i]);
}

static void run_complex(const Fft *fft, Complex *data) {
    (fft->method == BLUESTEIN ? run_bluestein : run_mixed_radix)(fft, data);
}

static void run_real_pairs(const Fft *fft, Complex *data) {
    const int64_t half = fft->inner->length;
    Complex *pairs = fft->spare;
    for (int64_t i = 0; i < half; i++)
        pairs[i] = (Complex){data[2 * i].re, data[2 * i + 1].re};
    run_complex(fft->inner, pairs);
    for (int64_t k = 0; k < half; k++) {
        const Complex mirrored = conjugate(pairs[k ? half - k : 0]);
        const Complex even = scaled(plus(pairs[k], mirrored), 0.5);
        const Complex odd = times(scaled(times_minus_i(minus(pairs[k], mirrored)), 0.5), fft->twiddles[k]);
        data[k] = plus(even, odd);
        data[k + half] = minus(even, odd);
    }
}

void fft_run(const Fft *fft, Complex *data) { (fft->method == REAL_PAIRS ? run_real_pairs : run_complex)(fft, data); }

static Fft *create_plain(Arena *arena, int64_t length, int64_t twiddles) {
    Fft *fft = NEW(arena, Fft);
    fft->length = length;
    fft->spare = NEW_ARRAY(arena, Complex, twiddles);
    fft->twiddles = NEW_ARRAY(arena, Complex, twiddles);
    for (int64_t i = 0; i < twiddles; i++) /* the second half mirrors the first */
        fft->twiddles[i] = 2 * i <= length ? root_of_unity(i, length) : conjugate(fft->twiddles[length - i]);
    return fft;
}

/* NULL if the length has a prime factor beyond MAX_RADIX. */
static Fft *create_mixed_radix(Arena *arena, int64_t length) {
    int passes = 0, radices[MAX_PASSES];
    int64_t rest = length;
    for (; rest % 4 == 0; rest /= 4)
        radices[passes++] = 4;
    for (int radix = 2; radix <= MAX_RADIX; radix++)
        for (; rest % radix == 0; rest /= radix)
            radices[passes++] = radix;
    if (rest > 1) return NULL;
    Fft *fft = create_plain(arena, length, length);
    fft->passes = passes;
    memcpy(fft->radices, radices, (size_t)passes * sizeof *radices);
    return fft;
}

static Fft *create_bluestein(Arena *arena, int64_t length) {
    Fft *fft = NEW(arena, Fft);
    *fft = (Fft){BLUESTEIN, length, .twiddles = NEW_ARRAY(arena, Complex, length)};
    int64_t padded = 4;
    while (padded < 2 * length)
        padded *= 2;
    if (padded / 4 * 3 >= 2 * length) padded = padded / 4 * 3;
    fft->inner = create_mixed_radix(arena, padded);
    fft->spare = NEW_ARRAY(arena, Complex, padded);
    fft->filter = NEW_ARRAY(arena, Complex, padded);
    /* The chirp's power is i * i, reduced as it grows so that it stays exact. */
    for (int64_t i = 0, square = 0; i < length; square = (square + 2 * i + 1) % (2 * length), i++) {
        fft->twiddles[i] = root_of_unity(square, 2 * length);
        fft->filter[i] = fft->filter[i ? padded - i : 0] = scaled(conjugate(fft->twiddles[i]), 1 / (double)padded);
    }
    run_mixed_radix(fft->inner, fft->filter);
    return fft;
}

static Fft *create_complex(Arena *arena, int64_t length) {
    Fft *fft = create_mixed_radix(arena, length);
    return fft ? fft : create_bluestein(arena, length);
}

Fft *fft_create(Arena *arena, int64_t length, bool is_real) {
    if (!is_real || length % 2) return create_complex(arena, length);
    Fft *fft = create_plain(arena, length, length / 2);
    fft->method = REAL_PAIRS;
    fft->inner = create_complex(arena, length / 2);
    return fft;
}
