/* Exact integer filters: the 8-bit Gaussian, wider fixed-point sums, and the box. */
#pragma once

#include <math.h>

#include "cpu/kernels/common.h"

enum { WIDE_VECTORS = 4, FIXED_VECTORS = 8 };

static void gaussian_column(int16_t *out, const void *const *rows, sf_tap_pairs taps, int count) {
    const vint offset = (vint)((vword){0} + 0x8000);
    for (ptrdiff_t x = 0; x < count; x += WIDE_VECTORS * VECTOR_BYTES) {
        wide total[WIDE_VECTORS];
        REPEAT(v, WIDE_VECTORS)
            total[v] = (wide){offset, offset};
        for (const sf_tap_pair *pair = taps.pairs; pair < taps.pairs + taps.count; pair++) {
            const uint8_t *a = (const uint8_t *)rows[pair->first] + x;
            const uint8_t *b = (const uint8_t *)rows[pair->second] + x;
            REPEAT(v, WIDE_VECTORS) {
                wide part = dot_bytes(load_ints(a + v * VECTOR_BYTES),
                                      load_ints(b + v * VECTOR_BYTES), pair->weights);
                total[v].low = add_words(total[v].low, part.low);
                total[v].high = add_words(total[v].high, part.high);
            }
        }
        REPEAT(v, WIDE_VECTORS)
            store_words(out + x + v * VECTOR_BYTES, total[v]);
    }
}

static void gaussian_row(uint8_t *out, const int16_t *in, sf_tap_pairs taps, int count) {
    enum { WORDS = VECTOR_BYTES / 2 };
    const vint start = ints_of(0x8000 * 256 + 0x8000); /* undoes the offset, and rounds */
    for (ptrdiff_t x = 0; x < count; x += WIDE_VECTORS * WORDS) {
        wide total[WIDE_VECTORS];
        REPEAT(v, WIDE_VECTORS)
            total[v] = (wide){start, start};
        for (const sf_tap_pair *pair = taps.pairs; pair < taps.pairs + taps.count; pair++) {
            const int16_t *a = in + x + pair->first, *b = in + x + pair->second;
            REPEAT(v, WIDE_VECTORS) {
                wide part =
                    dot_words(load_ints(a + v * WORDS), load_ints(b + v * WORDS), pair->weights);
                total[v].low += part.low;
                total[v].high += part.high;
            }
        }
        REPEAT(v, WIDE_VECTORS / 2)
            store_bytes(out + x + v * VECTOR_BYTES, total + 2 * v);
    }
}

/* Column sums are signed, but a 16-bit Gaussian's use all 32 bits: those are offset by -2^31. */
SF_INLINE void fixed_column_of(double *out, sfumo_type type, const sf_node *node,
                               const void *const *rows, int count) {
    int32_t offset = node->fixed.gaussian ? INT32_MIN : 0, sums[FIXED_VECTORS * LANES];
    for (ptrdiff_t x = 0; x < count; x += SF_COUNT(sums)) {
        vint total[FIXED_VECTORS];
        REPEAT(v, FIXED_VECTORS)
            total[v] = ints_of(offset);
        for (int j = 0; j < node->window.height; j++) {
            vint tap = ints_of(node->fixed.column[j]);
            REPEAT(v, FIXED_VECTORS)
                total[v] = add_ints(total[v],
                                    multiply_ints(load_integers(type, rows[j], x + v * LANES), tap));
        }
        REPEAT(v, FIXED_VECTORS)
            store_ints(sums + v * LANES, total[v]);
        for (int i = 0, end = (int)SF_MIN(SF_COUNT(sums), count - x); i < end; i++)
            out[x + i] = (double)sums[i] - offset;
    }
}

static void fixed_column(double *out, const sf_node *node, const void *const *rows, int count) {
    WITH_INTEGER_TYPE(node->input->tensor.type, fixed_column_of(out, TYPE, node, rows, count));
}

/* Doubles hold these sums exactly, and multiply faster than 64-bit integers. */
static void fixed_row(float *out, const sf_node *node, const double *in, int count) {
    enum { DOUBLES = LANES / 2 };
    const sf_fixed fixed = node->fixed;
    int spacing = sf_channels(&node->input->tensor), width = node->window.width;
    double unit = 1 / (double)(INT64_C(1) << fixed.shift), rounder = 0x1.8p52;
    /* Moved so that the nearest whole number is the one that the shift would give. */
    double start = (double)fixed.bias - (1 / unit - 1) / 2;
    for (ptrdiff_t x = 0; x < count; x += FIXED_VECTORS * DOUBLES) {
        vdouble total[FIXED_VECTORS];
        REPEAT(v, FIXED_VECTORS)
            total[v] = doubles_of(start);
        const double *from = in + x;
        for (int i = 0; i < width; i++, from += spacing)
            REPEAT(v, FIXED_VECTORS)
                total[v] = multiply_add_doubles(doubles_of(fixed.row[i]),
                                                load_doubles(from + v * DOUBLES), total[v]);
        REPEAT(v, FIXED_VECTORS) {
            vdouble whole = multiply_add_doubles(total[v], doubles_of(unit), doubles_of(rounder));
            half_vfloat result = __builtin_convertvector(whole - rounder, half_vfloat);
            memcpy(out + x + v * DOUBLES, &result, sizeof result);
        }
    }
}

SF_INLINE void slide(int32_t *sums, sfumo_type type, const void *add, const void *drop, int count) {
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vint sum = add_ints(load_ints(sums + x), load_integers(type, add, x));
        store_ints(sums + x, drop ? subtract_ints(sum, load_integers(type, drop, x)) : sum);
    }
}

static void box_slide(int32_t *sums, sfumo_type type, const void *add, const void *drop, int count) {
    if (drop)
        WITH_INTEGER_TYPE(type, slide(sums, TYPE, add, drop, count));
    else
        WITH_INTEGER_TYPE(type, slide(sums, TYPE, add, NULL, count));
}

/* out[x] = in[x] + in[x - channels] + ..., modulo 2^32. */
SF_INLINE void accumulate(int32_t *out, const int32_t *in, int channels, int count) {
    vint lane, last_of_channel, before = {0};
    REPEAT(i, LANES) {
        lane[i] = i;
        last_of_channel[i] = LANES - channels + i % channels;
    }
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vint v = load_ints(in + x);
        REPEAT(round, 4) {
            int distance = channels << round;
            if (distance < LANES)
                v = add_ints(v, shuffle(v, (lane - distance) & (LANES - 1)) & (lane >= distance));
        }
        store_ints(out + x, v = add_ints(v, before));
        before = shuffle(v, last_of_channel);
    }
}

/* For windows whose sums outgrow 32 bits. A double's quotient shows ties exactly. */
static void huge_box_row(float *out, const sf_window *window, const int32_t *sums, int channels,
                         int count) {
    ptrdiff_t reach = (ptrdiff_t)(window->width - 1) * channels;
    double area = (double)window->width * window->height;
    for (int c = 0; c < channels; c++) {
        int64_t sum = 0;
        for (ptrdiff_t x = c; x < reach; x += channels)
            sum += sums[x];
        for (ptrdiff_t x = c; x < count; sum -= sums[x], x += channels)
            out[x] = (float)rint((double)(sum += sums[x + reach]) / area);
    }
}

static void box_row(float *out, const sf_node *node, const int32_t *sums, int32_t *spare, int count) {
    sfumo_type type = node->input->tensor.type;
    int channels = sf_channels(&node->input->tensor), span = node->window.width * channels;
    int32_t area = node->window.width * node->window.height;
    if (area * (sf_types[type].high + 1) > 0x1p31) {
        huge_box_row(out, &node->window, sums, channels, count);
        return;
    }
    store_ints(spare, (vint){0});
    int32_t *running = spare + LANES;
    switch (channels) {
    case 1: accumulate(running, sums, 1, count + span - 1); break;
    case 2: accumulate(running, sums, 2, count + span - 2); break;
    case 3: accumulate(running, sums, 3, count + span - 3); break;
    default: accumulate(running, sums, 4, count + span - 4);
    }
    /* A float estimate is within 1 of the mean, and the exact remainder settles it. */
    int32_t ties_up = type == SFUMO_U8 && area <= SF_BOX_TIES_UP_AREA;
    const int32_t *behind = running - channels;
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vint sum = subtract_ints(load_ints(behind + x + span), load_ints(behind + x));
        vint mean = nearest(to_floats(sum) * (1 / (float)area)), odd = mean & (1 - ties_up);
        vint rest = subtract_ints(sum, multiply_ints(mean, ints_of(area))), twice = add_ints(rest, rest);
        vint change = (twice < odd - area) - (twice > area - odd - ties_up);
        store_floats(out + x, to_floats(add_ints(mean, change)));
    }
}
