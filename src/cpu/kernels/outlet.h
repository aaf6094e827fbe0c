/* Where a convolution's sums go: through the bias, the formula and the pixel shuffle, to features
 * or to the network's output. */
#pragma once

#include "cpu/kernels/curves.h"
#include "cpu/outlet.h"

typedef struct place {
    int n, y, x; /* among the positions of a launch */
} place;

/* Positions along a row, or on into the next rows if the launch is_dense. */
typedef struct run {
    place at;
    int count;
} run;

enum { LONGEST_ROW = 32, LONGEST_BATCH = 64 };

SF_INLINE ptrdiff_t offset_of(const ptrdiff_t steps[3], place at) {
    return at.n * steps[0] + at.y * steps[1] + at.x * steps[2];
}

SF_INLINE vint to_bytes(vfloat v) {
    return nearest(at_most(at_least(v, (vfloat){0}), floats_of(UINT8_MAX)));
}

SF_INLINE vint nan_lanes(vfloat v) {
    return ~(v <= floats_of(INFINITY));
}

SF_INLINE void store_sample(sfumo_type type, char *to, float value) {
    if (type == SFUMO_U8)
        *to = (char)to_bytes(floats_of(value))[0];
    else if (type == SFUMO_F32)
        memcpy(to, &value, sizeof value);
    else
        sf_store(type, to, value);
}

/* Takes the sums of some runs, one after another and with their bias, and overwrites them. They are
 * at most LONGEST_BATCH. Each call interprets the formula anew, so more are quicker. */
void FOR_ISA(sf_let_out)(const sf_conv *conv, const sf_outlet *outlet, const run *runs,
                         int run_count, vfloat *sums);

/* The same for sums without their bias. */
SF_INLINE void let_out_runs(const sf_conv *conv, const sf_outlet *outlet, const run *runs,
                            int run_count, vfloat *sums) {
    const vfloat bias = load_floats(outlet->biases), slope = load_floats(outlet->slopes);
    vfloat *next = sums;
    for (const run *each = runs; each < runs + run_count; each++) {
        vfloat *out = (vfloat *)(outlet->out + offset_of(outlet->steps, each->at));
        const vfloat *end = next + each->count;
        if (conv->is_plain)
            while (next < end)
                *out++ = leak(*next++ + bias, slope);
        while (next < end)
            *next++ += bias;
    }
    if (!conv->is_plain)
        FOR_ISA(sf_let_out)(conv, outlet, runs, run_count, sums);
}

/* The same for positions of one image in reading order. */
SF_INLINE void let_out_run(const sf_conv *conv, const sf_outlet *outlet, place at, vfloat *sums,
                           int count) {
    run runs[LONGEST_BATCH], *next = runs;
    for (; !conv->is_dense && at.x + count > conv->across.count; at = (place){at.n, at.y + 1}) {
        *next = (run){at, conv->across.count - at.x};
        count -= next++->count;
    }
    *next++ = (run){at, count};
    let_out_runs(conv, outlet, runs, (int)(next - runs), sums);
}

/* Takes the first `valid` of `count` sums along a row, which is at most LONGEST_ROW. */
SF_INLINE void let_out_row(const sf_conv *conv, const sf_outlet *outlet, place at,
                           const vfloat *sums, int count, int valid) {
    const vfloat bias = load_floats(outlet->biases);
    if (conv->is_plain) {
        const vfloat slope = load_floats(outlet->slopes);
        vfloat *out = (vfloat *)(outlet->out + offset_of(outlet->steps, at));
        REPEAT(i, count)
            if (i < valid)
                out[i] = leak(sums[i] + bias, slope);
    } else {
        vfloat biased[LONGEST_ROW];
        REPEAT(i, count)
            biased[i] = sums[i] + bias;
        FOR_ISA(sf_let_out)(conv, outlet, &(run){at, SF_MIN(count, valid)}, 1, biased);
    }
}
