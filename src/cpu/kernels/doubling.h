/* Enlarging bytes by 2. The two outputs of each span are sums with plain weights over the same
 * loads, so only their bytes need to be interleaved. */
#pragma once

#include "cpu/kernels/resample_down.h"
#include "cpu/simd/gather.h"

enum { MOST_DOUBLED_TAPS = 6 };

SF_INLINE void load_weights(vfloat weights[2][MOST_DOUBLED_TAPS], const sf_doubling *doubling,
                            int taps) {
    REPEAT(n, 2 * taps)
        weights[n % 2][n / 2] = floats_of(doubling->weights[n % 2][n / 2]);
}

/* The band starts with the second output of a pair, so its spans start at rows 0, 1, 1 and 2. */
SF_INLINE void double_columns(target out, sf_source_rows in, const sf_doubling *doubling, int count,
                              int taps) {
    vfloat weights[2][MOST_DOUBLED_TAPS];
    const char *rows[MOST_DOUBLED_TAPS + 2];
    load_weights(weights, doubling, taps);
    REPEAT(j, taps + 2)
        rows[j] = (const char *)in.rows[j] + in.x;
#pragma GCC unroll 1
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        x = SF_MIN(x, count - LANES);
        vfloat total[SF_BAND];
        REPEAT(j, taps + 2) {
            const vfloat samples = load_input(SFUMO_U8, rows[j], x);
            if (j >= taps) /* the others are in this band too */
                __builtin_prefetch(rows[j] + x + in.ahead, 0, 2);
            REPEAT(r, SF_BAND) {
                const int n = j - (r + 1) / 2;
                if (n >= 0 && n < taps)
                    total[r] = n ? fused(weights[(r + 1) % 2][n], samples, total[r])
                                 : weights[(r + 1) % 2][n] * samples;
            }
        }
        REPEAT(r, SF_BAND)
            store_floats(out.data + r * out.stride + 4 * x, total[r]);
    }
}

static void double_down(sf_rows out, const sf_source_rows *in, const sf_doubling *doubling,
                        int count) {
    if (doubling->taps == 4)
        double_columns(target_of(out), *in, doubling, count, 4);
    else
        double_columns(target_of(out), *in, doubling, count, 6);
}

SF_INLINE void double_samples(uint8_t *out, const float *in, const sf_doubling *doubling, int count,
                              int taps) {
    const ptrdiff_t channels = doubling->channels;
    const vint zip = load_groups(doubling->zip, 0), lane = lane_numbers(),
               order = lane % (LANES / 2) / 2 * 4 + lane / (LANES / 2) * 2 + lane % 2;
    vfloat weights[2][MOST_DOUBLED_TAPS];
    load_weights(weights, doubling, taps);
    for (ptrdiff_t x = 0; x < count; x += 2 * LANES) {
        vint sums[4];
        REPEAT(v, 2) {
            vfloat total[2];
            REPEAT(n, taps) {
                const vfloat samples = held(load_floats(in + x + v * LANES + n * channels));
                REPEAT(i, 2)
                    total[i] =
                        n ? fused(weights[i][n], samples, total[i]) : weights[i][n] * samples;
            }
            REPEAT(i, 2)
                sums[2 * v + i] = nearest(total[i]);
        }
        store_ints(out + 2 * x, shuffle(shuffle_groups(pack_groups(sums), zip), order));
    }
}

/* Turns each RRGGBB into RGBRGB. A shuffle gives 0 for a byte that the other one has. */
static void gather_triples(uint8_t *out, const uint8_t *in, const sf_doubling *doubling,
                           int count) {
    vint orders[2][3];
    REPEAT(n, 6)
        orders[n / 3][n % 3] = load_ints(doubling->triples[n / 3] + n % 3 * VECTOR_BYTES);
    for (ptrdiff_t x = 0; x < count; x += 3 * VECTOR_BYTES)
        REPEAT(v, 3) {
            const ptrdiff_t at = x + v * VECTOR_BYTES;
            store_ints(out + at, shuffle_groups(load_ints(in + at - 2), orders[0][v]) |
                                     shuffle_groups(load_ints(in + at + 2), orders[1][v]));
        }
}

static void double_across(uint8_t *out, const float *in, const sf_doubling *doubling, int count) {
    _Alignas(SF_CACHE_LINE) uint8_t room[2 * SF_MOST_DOUBLED + 2 * SF_CACHE_LINE];
    uint8_t *zipped = doubling->channels == 3 ? room + SF_CACHE_LINE : out;
    if (doubling->taps == 4)
        double_samples(zipped, in, doubling, count, 4);
    else
        double_samples(zipped, in, doubling, count, 6);
    if (zipped != out)
        gather_triples(out, zipped, doubling, 2 * count);
}
