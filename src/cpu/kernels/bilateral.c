/* The bilateral filter's weights and sums. A polynomial gives the weights sooner than a table, for
 * which each lane would need a load of its own. */
#include "cpu/bilateral.h"

#include "cpu/kernels/common.h"

enum { WEIGHED = 4 }; /* vectors at a time, as each is one long chain of operations */

/* Runs `call` with CHANNELS as a constant. */
#define WITH_CHANNELS(channels, call) \
    REPEAT(n, SF_RGBA_CHANNELS) {     \
        const int CHANNELS = n + 1;   \
        if ((channels) == CHANNELS)   \
            call;                     \
    }

SF_INLINE vfloat load_line(const float *lines, int line, ptrdiff_t x) {
    return load_floats(lines + line * SF_LINE_PITCH + x);
}

static void bound(float *samples, int count) {
    for (int x = 0; x < count; x += LANES)
        store_floats(samples + x, at_most(at_least(load_floats(samples + x), floats_of(-SF_BOUND)),
                                          floats_of(SF_BOUND)));
}

/* One channel keeps its sign, as the distance is squared. */
SF_INLINE vfloat distance_at(const float *centres, const float *others, int channels, ptrdiff_t x) {
    vfloat distance = {0};
    REPEAT(c, channels) {
        vfloat difference = load_line(others, c, x) - load_line(centres, c, x);
        vfloat size = channels > 1 ? (vfloat)((vint)difference & INT32_MAX) : difference;
        distance = c ? distance + size : size;
    }
    return distance;
}

SF_INLINE vfloat exponent_at(const float *centres, const float *others, int channels,
                             float reciprocal, ptrdiff_t x) {
    vfloat u = distance_at(centres, others, channels, x) * reciprocal;
    return at_most(u * u, floats_of(SF_UNLIKE));
}

SF_INLINE vfloat likeness(vfloat z) {
    vfloat rounded = SF_EXPONENT_ROUNDER - z, rest = (SF_EXPONENT_ROUNDER - rounded) - z;
    return fused(SF_ROUGH_EXP2(fused, floats_of, rest), (vfloat)((vuint)rounded << 23),
                 floats_of(-SF_LEAST_LIKENESS));
}

/* Each round finds the exponents of the next, which halves the chains. */
SF_INLINE void weigh_each(float *weights, const float *centres, const float *others, int channels,
                          float reciprocal, float nearness, int count) {
    vfloat z[WEIGHED];
    REPEAT(v, WEIGHED)
        z[v] = exponent_at(centres, others, channels, reciprocal, v * LANES);
    ptrdiff_t x = 0;
    for (; x + WEIGHED * LANES < count; x += WEIGHED * LANES) {
        REPEAT(v, WEIGHED) {
            vfloat weight = likeness(z[v]) * nearness;
            z[v] = exponent_at(centres, others, channels, reciprocal, x + (WEIGHED + v) * LANES);
            store_floats(weights + x + v * LANES, weight);
        }
    }
    REPEAT(v, WEIGHED)
        store_floats(weights + x + v * LANES, likeness(z[v]) * nearness);
}

static void weigh(float *weights, const float *centres, const float *others, int channels,
                  float reciprocal, float nearness, int count) {
    WITH_CHANNELS(channels,
                  weigh_each(weights, centres, others, CHANNELS, reciprocal, nearness, count));
}

SF_INLINE void add_each(float *sums, bool goes_on, const float *centres,
                        const sf_neighbours *neighbours, int neighbour_count, int channels,
                        int count) {
    enum { MOST = SF_LINE_ROUND / SF_MAX_LANES };
    const int fitting = (REGISTERS - 2) / (2 * channels + 1),
              vectors = fitting >= MOST ? MOST : SF_MIN(fitting, 2);
    for (ptrdiff_t x = 0; x < count; x += vectors * LANES) {
        vfloat centre[MOST][SF_RGBA_CHANNELS], sum[MOST][SF_RGBA_CHANNELS + 1];
        REPEAT(v, vectors) {
            REPEAT(c, channels)
                centre[v][c] = load_line(centres, c, x + v * LANES);
            REPEAT(c, channels + 1)
                sum[v][c] = goes_on ? load_line(sums, c, x + v * LANES) : floats_of(!c);
        }
        for (const sf_neighbours *each = neighbours; each < neighbours + neighbour_count; each++) {
            const float *weights = each->weights + x, *samples = each->samples + x;
            REPEAT(v, vectors) {
                vfloat weight = held(load_floats(weights + v * LANES));
                sum[v][0] += weight;
                REPEAT(c, channels)
                    sum[v][c + 1] = fused(weight, load_line(samples, c, v * LANES) - centre[v][c],
                                          sum[v][c + 1]);
            }
        }
        REPEAT(v, vectors)
            REPEAT(c, channels + 1)
                store_floats(sums + c * SF_LINE_PITCH + x + v * LANES, sum[v][c]);
    }
}

static void add(float *sums, bool goes_on, const float *centres, const sf_neighbours *neighbours,
                int neighbour_count, int channels, int count) {
    if (neighbour_count < 1)
        __builtin_unreachable();
    if (goes_on) {
        WITH_CHANNELS(channels,
                      add_each(sums, true, centres, neighbours, neighbour_count, CHANNELS, count));
    } else {
        WITH_CHANNELS(channels, add_each(sums, false, centres, neighbours, 1, CHANNELS, count));
    }
}

SF_INLINE void finish_each(float *sums, const float *centres, int channels, int count) {
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vfloat share = 1 / load_floats(sums + x);
        REPEAT(c, channels)
            store_floats(sums + (c + 1) * SF_LINE_PITCH + x,
                         fused(load_line(sums, c + 1, x), share, load_line(centres, c, x)));
    }
}

static void finish(float *sums, const float *centres, int channels, int count) {
    WITH_CHANNELS(channels, finish_each(sums, centres, CHANNELS, count));
}

const sf_bilateral_kernels FOR_ISA(sf_bilateral_kernels) = {bound, weigh, add, finish};
