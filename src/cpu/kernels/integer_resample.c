/* See cpu/integer_resample.h. */
#include "cpu/integer_resample.h"

#include "cpu/kernels/common.h"
#include "ir/resample.h"

#define WITH_CHANNELS(channels, call) \
    do {                              \
        if ((channels) == 1)          \
            call(1);                  \
        else if ((channels) == 2)     \
            call(2);                  \
        else if ((channels) == 3)     \
            call(3);                  \
        else                          \
            call(4);                  \
    } while (0)

SF_INLINE vint even_bytes(vint v) {
    return v & 0x00ff00ff;
}

SF_INLINE vint odd_bytes(vint v) {
    return (vint)((vword)v >> 8);
}

/* Puts the two samples of a pair into the even or the odd bytes of a lane. */
SF_INLINE vint pairing_order(int channels) {
    vint order = {0};
    REPEAT(i, LANES)
        REPEAT(odd, 2) {
            int n = SF_MIN(i % 4 * 2 + odd, sf_pairs_in_load(channels) * channels - 1);
            int first = n / channels * 2 * channels + n % channels;
            order[i] |= (first | (first + channels) << 16) << 8 * odd;
        }
    return order;
}

/* A group's lanes are its rows 0, 2, 1 and 3, so that as bytes the even ones make a pair too. */
SF_INLINE void turn_pixels(vint *out, const uint8_t *in, ptrdiff_t stride, int channels,
                           int loads) {
    const vint order = pairing_order(channels);
    const int vectors = sf_pairs_in_load(channels) * channels;
    for (int i = 0; i < loads; i++, in += 2 * vectors, out += vectors) {
        vint v[4];
        REPEAT(r, 4)
            v[r] =
                shuffle_groups(load_groups(in + (r % 2 * 2 + r / 2) * stride, 4 * stride), order);
        REPEAT(g, GROUPS) /* the next rows */
            __builtin_prefetch(in + (LANES + 4 * g + i % 4) * stride, 0, 2);
        transpose_groups(v);
        REPEAT(n, vectors / 2)
            out[2 * n] = even_bytes(v[n]), out[2 * n + 1] = odd_bytes(v[n]);
    }
}

static void turn(void *out, sf_rows in, int channels, int loads) {
#define TURN(CHANNELS) turn_pixels(out, (const uint8_t *)in.data, in.stride, CHANNELS, loads)
    WITH_CHANNELS(channels, TURN);
}

typedef struct sums {
    vint high[4], low[4];
} sums;

SF_INLINE void weigh(sums *total, const vint *in, sf_weight_pair weights, int vectors,
                     bool is_first) {
    REPEAT(v, vectors) {
        const vint pairs = (vint)held((vfloat)in[v]);
        const vint high = dot_halves(pairs, weights.high), low = dot_halves(pairs, weights.low);
        total->high[v] = is_first ? high : total->high[v] + high;
        total->low[v] = (is_first ? ints_of(1 << (SF_WEIGHT_BITS - 1)) : total->low[v]) + low;
    }
}

SF_INLINE vint rounded(const sums *total, int v) {
    return add_ints((vint)((vuint)total->high[v] << 8), total->low[v]) >> SF_WEIGHT_BITS;
}

SF_INLINE void weigh_pixels(vint *out, const vint *turned, sf_paired_axis axis, int channels,
                            int pixels) {
    const int origin = *axis.firsts;
    for (int x = 0; x < pixels; x++, out += channels) {
        const vint *in = turned + (ptrdiff_t)(axis.firsts[x] - origin) * channels;
        const sf_weight_pair *end = axis.weights + axis.pairs;
        sums total;
        weigh(&total, in, *axis.weights++, channels, true);
        while (axis.weights < end)
            weigh(&total, in += channels, *axis.weights++, channels, false);
        REPEAT(c, channels)
            out[c] = rounded(&total, c);
    }
}

static void across(sf_rows out, const void *turned, void *spare, sf_paired_axis axis, int channels,
                   int pixels) {
#define WEIGH(CHANNELS) weigh_pixels(spare, turned, axis, CHANNELS, pixels)
    WITH_CHANNELS(channels, WEIGH);
    const ptrdiff_t stride = out.stride;
    for (ptrdiff_t x = 0; x < (ptrdiff_t)pixels * channels; x += 4) {
        const vint bytes = pack_groups((const vint *)spare + x);
        store_groups((uint8_t *)out.data + 4 * x, 2 * stride, even_bytes(bytes));
        store_groups((uint8_t *)out.data + 4 * x + stride, 2 * stride, odd_bytes(bytes));
    }
}

static void down(uint8_t *out, sf_pair_ring ring, const char *row, const sf_weight_pair *weights,
                 int pairs, int count) {
    vint order;
    REPEAT(i, LANES)
        order[i] = i % GROUPS * 4 + i / GROUPS;
    for (ptrdiff_t x = 0; x < count; x += VECTOR_BYTES) {
        const char *at = row;
        sums total;
        weigh(&total, (const vint *)(at + 4 * x), *weights, 4, true);
        for (int n = 1; n < pairs; n++) {
            at = at + ring.stride == ring.end ? ring.first : at + ring.stride;
            weigh(&total, (const vint *)(at + 4 * x), weights[n], 4, false);
        }
        vint v[4];
        REPEAT(i, 4)
            v[i] = rounded(&total, i);
        const vint bytes = shuffle(pack_groups(v), order);
        if (x + VECTOR_BYTES <= count)
            store_ints(out + x, bytes);
        else
            memcpy(out + x, (vint[]){bytes}, (size_t)(count - x));
    }
}

const sf_integer_resample_kernels FOR_ISA(sf_integer_resample_kernels) = {turn, across, down};
