/* The taps of a separable filter on bytes, as its two passes take them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/bytes.h"
#include "cpu/processor.h"
#include "ir/arithmetic.h"

enum { FEW_PAIRS = 3 }; /* whose weights stay in registers */

/* Each axis is a list of whole numbers, and a factor. */
typedef struct axis {
    const int32_t *integers;
    const float *floats; /* with neither, all are 1 */
    int length;
    double factor;
    int first, last; /* that are not 0 */
    double gains[2]; /* of the negative taps, and of the others */
    double heaviest; /* NaN if some tap is not whole */
} axis;

static double tap_at(const axis *axis, int i) {
    if (i < 0 || i >= axis->length)
        return 0;
    return axis->factor * (axis->integers ? axis->integers[i]
                           : axis->floats ? (double)axis->floats[i]
                                          : 1);
}

static axis measured(axis axis) {
    axis.first = axis.length, axis.last = -1, axis.gains[0] = axis.gains[1] = axis.heaviest = 0;
    for (int i = 0; i < axis.length; i++) {
        const double tap = tap_at(&axis, i);
        axis.gains[tap >= 0] += fabs(tap);
        axis.heaviest = tap != rint(tap)            ? NAN
                        : fabs(tap) > axis.heaviest ? fabs(tap)
                                                    : axis.heaviest;
        if (tap != 0)
            axis.first = SF_MIN(axis.first, i), axis.last = i;
    }
    return axis;
}

static double gain_of(const axis *axis) {
    return axis->gains[0] + axis->gains[1];
}

/* (start + the sum) >> shift */
typedef struct passes {
    axis row, column;
    double start;
    int shift;
} passes;

/* Returns whether these passes give the node's results. */
static bool find_passes(const sf_node *node, passes *found) {
    passes p = {{.length = node->window.width, .factor = 1},
                {.length = node->window.height, .factor = 1}};
    double most = INT32_MAX;
    if (node->kind == SF_INTEGER_SEPARABLE) {
        p.row.integers = node->integer_taps.row, p.column.integers = node->integer_taps.column;
        p.start = (double)node->integer_taps.bias, p.shift = node->integer_taps.shift;
    } else if (node->kind == SF_SEPARABLE && !node->separable.sharpen) {
        p.row.floats = node->separable.row, p.column.floats = node->separable.column;
        p.start = node->separable.delta;
        most = 0x1p24; /* up to which floats sum exactly */
    } else if (node->kind == SF_BOX) {
        /* The column's taps hold the reciprocal, which must be exact for every sum. */
        const int area = node->window.width * node->window.height, half = area / 2;
        p.shift = SF_MIN(14 + (int)ceil(log2(area)), 22);
        p.column.factor = ceil(ldexp(1, p.shift) / area);
        p.start = half * p.column.factor;
        if (area > SF_BOX_TIES_UP_AREA ||
            (p.column.factor * area - (1 << p.shift)) * (UINT8_MAX * area + half) >= 1 << p.shift)
            return false;
    } else {
        return false;
    }
    p.row = measured(p.row), p.column = measured(p.column);
    *found = p;
    return p.row.heaviest > 0 && p.column.heaviest > 0 && p.column.heaviest <= INT16_MAX &&
           UINT8_MAX * gain_of(&p.row) <= UINT16_MAX && p.start == rint(p.start) && p.shift < 32 &&
           fabs(p.start) + UINT8_MAX * gain_of(&p.row) * gain_of(&p.column) <= most;
}

/* Quads hold no tap of 128, which the usual Gaussian of three has. */
static void lighten_row(passes *p) {
    axis half = p->row;
    half.factor /= 2;
    half = measured(half);
    if (p->row.heaviest > INT8_MAX && half.heaviest > 0 && 2 * p->column.heaviest <= INT16_MAX)
        p->row = half, p->column.factor *= 2, p->column = measured(p->column);
}

/* A pair's two products must sum within 16 bits, so a heavy tap is split over several. */
static int deal_into_pairs(const axis *row, ptrdiff_t spacing, sf_tap_pair *pairs) {
    int count = 0;
    for (int at = row->first, left = (int)tap_at(row, at), total = (int)gain_of(row); total;
         count++) {
        int index[2], weight[2], room = SF_PAIR_WEIGHT;
        for (int half = 0; half < 2; half++) {
            while (!left && total)
                left = (int)tap_at(row, ++at);
            const int most = SF_MIN(room, INT8_MAX);
            index[half] = at;
            weight[half] = (int)sf_clamp(left, -most, most);
            left -= weight[half], room -= abs(weight[half]), total -= abs(weight[half]);
        }
        pairs[count] = (sf_tap_pair){index[0] * spacing, index[1] * spacing,
                                     sf_pair_weights(weight[0], weight[1])};
    }
    return count;
}

/* Returns 0 if some pair would be too heavy. */
static int pair_neighbours(const axis *row, ptrdiff_t spacing, sf_tap_pair *pairs) {
    int count = 0;
    for (int at = row->first; at <= row->last; at += 2) {
        const int first = (int)tap_at(row, at), second = (int)tap_at(row, at + 1);
        if (abs(first) + abs(second) >= SF_PAIR_WEIGHT)
            return 0;
        pairs[count++] = (sf_tap_pair){at * spacing, (at + (second != 0)) * spacing,
                                       sf_pair_weights(first, second)};
    }
    return count;
}

static sfumo_status lay_out_row(sf_byte_filter *filter, const axis *row,
                                const sf_byte_kernels *kernels, sf_heap *heap) {
    sf_byte_separable *taps = &filter->separable;
    if (kernels->has_quads && sf_processor_has(SF_HAS_AVX512_VNNI) && row->heaviest <= INT8_MAX &&
        filter->channels <= SF_KERNEL_CHANNELS) {
        taps->quad_count = (row->last - row->first) / 4 + 1;
        uint32_t *quads = sf_heap_new(heap, (size_t)taps->quad_count, sizeof *quads);
        if (!quads)
            return SF_OUT_OF_MEMORY();
        for (int i = 0; i <= row->last - row->first; i++)
            quads[i / 4] |= (uint32_t)(uint8_t)(int)tap_at(row, row->first + i) << i % 4 * 8;
        taps->quads = (const int32_t *)quads;
        taps->left = row->first * filter->channels;
        return SFUMO_OK;
    }
    sf_tap_pair *pairs = sf_heap_new(heap, (size_t)row->length + 2, sizeof *pairs);
    if (!pairs)
        return SF_OUT_OF_MEMORY();
    int count = pair_neighbours(row, filter->channels, pairs);
    if (count > FEW_PAIRS && filter->channels <= SF_KERNEL_CHANNELS)
        taps->neighbours = filter->channels;
    else
        count = deal_into_pairs(row, filter->channels, pairs);
    taps->pairs = (sf_tap_pairs){pairs, count, row->gains[0] > 0};
    return SFUMO_OK;
}

sfumo_status sf_plan_byte_passes(sf_byte_filter *filter, const sf_byte_kernels *kernels,
                                 sf_heap *heap) {
    sf_byte_separable *taps = &filter->separable;
    passes p;
    if (!find_passes(filter->node, &p))
        return SFUMO_OK;
    lighten_row(&p);
    taps->newest = p.column.last;
    taps->kept = SF_MAX((p.column.last - p.column.first + 1) / 2, 1);
    uint32_t(*column)[2] = sf_heap_new(heap, 2 * ((size_t)taps->kept + 1), sizeof *column);
    if (!column)
        return SF_OUT_OF_MEMORY();
    for (int j = 0, top = taps->newest - 2 * taps->kept; j < 2 * taps->kept + 2; j++)
        for (int r = 0; r < 2; r++) /* the lower row of output starts a row later */
            column[j / 2][r] |= (uint32_t)(uint16_t)(int)tap_at(&p.column, top + j - r)
                                << j % 2 * 16;
    memcpy(column + taps->kept + 1, column, ((size_t)taps->kept + 1) * sizeof *column);
    taps->newest += filter->node->kind == SF_BOX; /* its rows start with the one that left */
    taps->column = (const int32_t(*)[2])column;

    /* The row's sums start so as to fit signed words, and the column's sums take that back. */
    const int row_start = INT16_MIN + UINT8_MAX * (int)p.row.gains[0];
    taps->row_start = (int32_t)((uint16_t)row_start * 0x10001u);
    taps->start =
        (int32_t)(uint32_t)(int64_t)(p.start - row_start * (p.column.gains[1] - p.column.gains[0]));
    taps->shift = p.shift;
    filter->kernel = kernels->separable;
    return lay_out_row(filter, &p.row, kernels, heap);
}
