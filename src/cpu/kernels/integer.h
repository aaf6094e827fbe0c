/* Exact integer filters whose sums are too wide for those on bytes: fixed point, and the box. */
#pragma once

#include <math.h>

#include "cpu/kernels/box_mean.h"

enum { FIXED_VECTORS = REGISTERS == 32 ? 4 : 8, MOST_SUMMED_COLUMNS = 3 };

/* Column sums are signed, but a 16-bit Gaussian's use all 32 bits: those are offset by -2^31. */
SF_INLINE void fixed_column_of(sf_line line, sfumo_type type, const sf_node *node,
                               const void *const *rows, int from, int count) {
    int32_t offset = node->integer_taps.gaussian ? INT32_MIN : 0, sums[FIXED_VECTORS * LANES];
    for (ptrdiff_t x = 0; x < count; x += SF_COUNT(sums)) {
        vint total[FIXED_VECTORS];
        REPEAT(v, FIXED_VECTORS)
            total[v] = ints_of(offset);
        for (int j = 0; j < node->window.height; j++) {
            vint tap = ints_of(node->integer_taps.column[j]);
            REPEAT(v, FIXED_VECTORS)
                total[v] = add_ints(
                    total[v],
                    multiply_ints(load_integers(type, rows[j], from + x + v * LANES), tap));
        }
        REPEAT(v, FIXED_VECTORS)
            store_ints(sums + v * LANES, total[v]);
        char *out = (char *)((double *)line.data + x);
        REPEAT(v, 2 * FIXED_VECTORS) {
            vdouble sum = load_as_doubles(sums + v * LANES / 2) - offset;
            REPEAT(copy, 1 + USES_TWINS)
                store_doubles(out + copy * line.twin + v * VECTOR_BYTES, sum);
        }
    }
}

static void fixed_column(sf_line out, const sf_node *node, const void *const *rows, int x,
                         int count) {
    WITH_INTEGER_TYPE(node->input->tensor.type, fixed_column_of(out, TYPE, node, rows, x, count));
}

/* Doubles hold these sums exactly, and multiply faster than 64-bit integers. */
static void fixed_row(float *out, const sf_node *node, sf_line line, int count) {
    enum { DOUBLES = LANES / 2, VECTORS = 8 };
    const sf_integer_taps fixed = node->integer_taps;
    int spacing = sf_channels(&node->input->tensor), width = node->window.width;
    double unit = 1 / (double)(INT64_C(1) << fixed.shift), rounder = 0x1.8p52;
    /* Moved so that the nearest whole number is the one that the shift would give. */
    double start = (double)fixed.bias - (1 / unit - 1) / 2;
    for (ptrdiff_t x = 0; x < count; x += VECTORS * DOUBLES) {
        vdouble total[VECTORS];
        REPEAT(v, VECTORS)
            total[v] = doubles_of(start);
        for (ptrdiff_t i = 0, at = 8 * x; i < width; i++, at += 8 * (ptrdiff_t)spacing) {
            REPEAT(v, VECTORS)
                total[v] = multiply_add_doubles(doubles_of(fixed.row[i]),
                                                load_doubles(vector_at(line, at, v)), total[v]);
        }
        REPEAT(v, VECTORS) {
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

static void box_slide(int32_t *sums, sfumo_type type, const void *add, const void *drop,
                      int count) {
    if (drop)
        WITH_INTEGER_TYPE(type, slide(sums, TYPE, add, drop, count));
    else
        WITH_INTEGER_TYPE(type, slide(sums, TYPE, add, NULL, count));
}

/* out[x] = in[x] + in[x - channels] + ..., modulo 2^32. Three vectors hold whole pixels, so what
 * one such group passes to the next is a plain sum, and slow shuffles do not wait for each other.
 */
SF_INLINE void accumulate(int32_t *out, const int32_t *in, int channels, int count) {
    enum { GROUP = 3 };
    vint lane, last_of_channel[GROUP], before[GROUP] = {0};
    REPEAT(i, LANES) {
        lane[i] = i;
        REPEAT(v, GROUP)
            last_of_channel[v][i] = LANES - channels + (v * LANES + i) % channels;
    }
    for (ptrdiff_t x = 0; x < count; x += GROUP * LANES) {
        vint previous = {0};
        REPEAT(v, GROUP) {
            vint sums = load_ints(in + x + v * LANES);
            REPEAT(round, 4) {
                int distance = channels << round;
                if (distance < LANES)
                    sums = add_ints(sums, shuffle(sums, (lane - distance) & (LANES - 1)) &
                                              (lane >= distance));
            }
            previous = v ? add_ints(sums, shuffle(previous, last_of_channel[0])) : sums;
            store_ints(out + x + v * LANES, add_ints(previous, before[v]));
        }
        REPEAT(v, GROUP)
            before[v] = add_ints(before[v], shuffle(previous, last_of_channel[v]));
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

/* The sums of the windows at x: of a few columns directly, or else from their running sums. */
SF_INLINE vint box_sums(const int32_t *in, bool running, ptrdiff_t x, int span, int channels) {
    if (running)
        return subtract_ints(load_ints(in + x + span - channels), load_ints(in + x - channels));
    vint sum = load_ints(in + x);
    for (int at = channels; at < span; at += channels)
        sum = add_ints(sum, load_ints(in + x + at));
    return sum;
}

SF_INLINE void box_means(float *out, const sf_node *node, const int32_t *in, bool running,
                         int width, int count) {
    const int channels = sf_channels(&node->input->tensor), span = width * channels;
    const box_divisor divisor = divisor_of(node);
    for (ptrdiff_t x = 0; x < count; x += LANES) {
        vint mean = box_sums(in, running, x, span, channels);
        divide_sums(&mean, 1, divisor);
        store_floats(out + x, to_floats(mean));
    }
}

static void box_row(float *out, const sf_node *node, const int32_t *sums, int32_t *spare,
                    int count) {
    const sf_window *window = &node->window;
    int channels = sf_channels(&node->input->tensor),
        padded = count + (window->width - 1) * channels;
    if (window->width * window->height * (sf_types[node->input->tensor.type].high + 1) > 0x1p31) {
        huge_box_row(out, window, sums, channels, count);
        return;
    }
    if (window->width <= MOST_SUMMED_COLUMNS || channels > SF_KERNEL_CHANNELS) {
        box_means(out, node, sums, false, window->width, count);
        return;
    }
    store_ints(spare, (vint){0});
    switch (channels) {
    case 1: accumulate(spare + LANES, sums, 1, padded); break;
    case 2: accumulate(spare + LANES, sums, 2, padded); break;
    case 3: accumulate(spare + LANES, sums, 3, padded); break;
    default: accumulate(spare + LANES, sums, 4, padded);
    }
    box_means(out, node, spare + LANES, true, window->width, count);
}
