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

enum { LONGEST_BATCH = 64 };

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

/* A plain formula for one plane, to be kept in registers. */
typedef struct ending {
    vfloat bias, slope, shift;
    sf_plain_formula is;
    ptrdiff_t step; /* from pixel to pixel of the other map */
} ending;

SF_INLINE ending ending_of(const sf_conv *conv, const sf_outlet *outlet) {
    return (ending){load_floats(outlet->biases), load_floats(outlet->slopes),
                    load_floats(outlet->shifts), conv->plain, outlet->operands[1].steps[2]};
}

/* Where the other map of a plain formula has a position, if there is such a map. */
SF_INLINE const char *other_at(const sf_outlet *outlet, place at) {
    const sf_inlet *other = &outlet->operands[1];
    return (other->data ? other->data : outlet->out) + offset_of(other->steps, at);
}

/* Turns a few sums along a row, which have their bias, into results. `count` is a constant. */
SF_INLINE void activate(const ending *ending, vfloat *sums, int count, const char *other) {
    if (ending->is.curve == SF_LEAK) {
        if (ending->is.adds_before)
            REPEAT(i, count)
                sums[i] += load_floats(other + i * ending->step);
        REPEAT(i, count)
            sums[i] = leak(sums[i], ending->slope) + ending->shift;
    } else {
        REPEAT(i, count) {
            vfloat x = sums[i], gate = x;
            if (ending->is.adds_before) {
                x += load_floats(other + i * ending->step);
                gate = ending->is.curve == SF_OWN_GATE ? x : gate;
            }
            sums[i] = multiply_add(x, gated(floats_of(1), gate) + ending->slope, ending->shift);
        }
    }
    if (ending->is.adds_after)
        REPEAT(i, count)
            sums[i] += load_floats(other + i * ending->step);
}

SF_INLINE void finish(const ending *ending, vfloat *sums, int count, const char *other) {
    REPEAT(i, count)
        sums[i] += ending->bias;
    activate(ending, sums, count, other);
}

/* Takes the sums of some runs, one after another, and overwrites them. They are at most
 * LONGEST_BATCH. Each call interprets the formula anew, so more are quicker. */
void FOR_ISA(sf_let_out)(const sf_conv *conv, const sf_outlet *outlet, const run *runs,
                         int run_count, vfloat *sums);

/* The same for positions of one image in reading order. */
SF_INLINE void let_out_run(const sf_conv *conv, const sf_outlet *outlet, place at, vfloat *sums,
                           int count) {
    run runs[LONGEST_BATCH], *next = runs;
    for (; !conv->is_dense && at.x + count > conv->across.count; at = (place){at.n, at.y + 1}) {
        *next = (run){at, conv->across.count - at.x};
        count -= next++->count;
    }
    *next++ = (run){at, count};
    FOR_ISA(sf_let_out)(conv, outlet, runs, (int)(next - runs), sums);
}
