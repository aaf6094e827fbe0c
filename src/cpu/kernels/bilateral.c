/* The bilateral filter's weights and sums. A polynomial gives the weights sooner than a table, for
 * which each lane would need a load of its own. */
#include "cpu/bilateral.h"

#include "cpu/kernels/common.h"

enum { ROUND = 4 }; /* vectors at a time */

/* Runs `call` with CHANNELS as a constant. */
#define WITH_CHANNELS(channels, call) \
    REPEAT(n, SF_RGBA_CHANNELS) {     \
        const int CHANNELS = n + 1;   \
        if ((channels) == CHANNELS)   \
            (call);                   \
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

SF_INLINE void find_exponents(float *exponents, const float *centres, const float *others,
                              int channels, float reciprocal, int count) {
    for (ptrdiff_t x = 0; x < count; x += ROUND * LANES) {
        REPEAT(v, ROUND) {
            vfloat u = distance_at(centres, others, channels, x + v * LANES) * reciprocal;
            store_floats(exponents + x + v * LANES, at_most(u * u, floats_of(SF_UNLIKE)));
        }
    }
}

SF_INLINE vfloat likeness(vfloat z) {
    vfloat rounded = SF_EXPONENT_ROUNDER - z, rest = (SF_EXPONENT_ROUNDER - rounded) - z;
    return fused(SF_ROUGH_EXP2(fused, floats_of, rest), (vfloat)((vuint)rounded << 23),
                 floats_of(-SF_LEAST_LIKENESS));
}

/* In two loops, as a processor overlaps short chains of operations better than long ones. */
static void weigh(float *weights, const float *centres, const float *others, int channels,
                  float reciprocal, float nearness, int count) {
    WITH_CHANNELS(channels, find_exponents(weights, centres, others, CHANNELS, reciprocal, count));
    for (float *at = weights; at < weights + count; at += ROUND * LANES)
        REPEAT(v, ROUND)
            store_floats(at + v * LANES, likeness(load_floats(at + v * LANES)) * nearness);
}

SF_INLINE void add_each(float *sums, bool goes_on, const float *centres,
                        const sf_neighbours *neighbours, int neighbour_count, int channels,
                        int count) {
    const int fitting = (REGISTERS - 2) / (2 * channels + 1),
              vectors = fitting >= ROUND ? ROUND : SF_MIN(fitting, 2);
    for (ptrdiff_t x = 0; x < count; x += vectors * LANES) {
        vfloat centre[ROUND][SF_RGBA_CHANNELS], sum[ROUND][SF_RGBA_CHANNELS + 1];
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

static void split_rgb(float *lines, const uint8_t *pixels, int count) {
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vint rgb = load_rgb(pixels + 3 * x);
        REPEAT(c, 3)
            store_floats(lines + c * SF_LINE_PITCH + x, to_floats(rgb >> 8 * c & UINT8_MAX));
    }
}

/* The channels of each pixel in the low bytes of its lane. A mean of bytes needs no clamping. */
SF_INLINE vint bytes_at(const float *sums, const float *centres, int channels, ptrdiff_t x) {
    vfloat share = 1 / load_floats(sums + x);
    vuint pixels = {0};
    REPEAT(c, channels)
        pixels |= (vuint)nearest(fused(load_line(sums, c + 1, x), share, load_line(centres, c, x)))
                  << 8 * c;
    return (vint)pixels;
}

static void finish_bytes(uint8_t *out, const float *sums, const float *centres, int channels,
                         int count) {
    vint without_fourths = {0};
    REPEAT(i, LANES)
        without_fourths[i] = (int32_t[]){0x04020100, 0x09080605, 0x0e0d0c0a, 0}[i % 4];
    for (ptrdiff_t x = 0; x < count && channels == 3; x += LANES)
        store_groups(out + 3 * x, 12,
                     shuffle_groups(bytes_at(sums, centres, 3, x), without_fourths));
    for (ptrdiff_t x = 0; x < count && channels == 1; x += 4 * LANES) {
        vint greys[4];
        REPEAT(v, 4)
            greys[v] = bytes_at(sums, centres, 1, x + v * LANES);
        store_u8(out + x, greys);
    }
}

const sf_bilateral_kernels FOR_ISA(sf_bilateral_kernels) = {bound,  weigh,     add,
                                                            finish, split_rgb, finish_bytes};
