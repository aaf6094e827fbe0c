/* Nodes that compute in f64. Each is a step of its own, done in tiles. */
#pragma once

#include "cpu/cpu.h"
#include "ir/doubles.h"

extern const sf_cpu_method sf_cpu_in_doubles;

typedef struct sf_double_kernels {
    /* Samples lie `stride` bytes apart, and their doubles `step` elements. */
    void (*load)(double *out, ptrdiff_t step, sfumo_type type, const char *in, ptrdiff_t stride,
                 int count);
    void (*store)(sfumo_type type, char *out, ptrdiff_t stride, const double *in, ptrdiff_t step,
                  int count);

    /* Adds each row times its tap to the sums, which first become `*start` unless that is NULL. */
    void (*weigh)(double *sums, const double *start, const double *const *rows, const double *taps,
                  int tap_count, int count);

    /* Gives those `pixels` of a row from `line`, which starts where the span of the first does. */
    void (*resample)(double *out, const double *line, const sf_axis *axis, sf_span pixels,
                     int channels);

    /* The means of squares of four, in one channel: at least a vector's worth. For each byte that
     * it reads, it prefetches the one `ahead` on. */
    void (*halve)(double *out, const double *upper, const double *lower, ptrdiff_t ahead,
                  int count);

    /* One operation of an expression. The values of instruction i start at `values + i * pitch`. */
    void (*operate)(sf_double_word *values, ptrdiff_t pitch, const sf_instruction *code, int index,
                    int count);
} sf_double_kernels;
