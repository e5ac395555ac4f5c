/* The discrete Fourier transform of any length in O(n log n). */
#pragma once

#include "base/arena.h"

typedef struct {
    double re, im;
} Complex;

/* Holds the twiddles and the working memory, so it serves one thread. */
typedef struct Fft Fft;

/* The length is positive. Real signals, which must have no imaginary parts, take about half the time. */
Fft *fft_create(Arena *arena, int64_t length, bool is_real);
/* The forward transform, in place and not normalised. The inverse is the same between two conjugations. */
void fft_run(const Fft *fft, Complex *data);
