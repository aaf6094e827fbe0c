/* PNG's row filters, 16 bytes at a time. Each row takes the one that leaves the least. */
#include "io/formats/png_filter.h"

#include <stdlib.h>
#include <string.h>

enum { NONE, SUB, UP, AVERAGE, PAETH, FILTERS };
enum { LANES = 16, SAMPLED = 4 /* one vector in so many decides */ };

typedef uint8_t bytes __attribute__((vector_size(LANES)));
typedef uint16_t words __attribute__((vector_size(LANES)));

SF_INLINE bytes load(const uint8_t *from) {
    bytes v;
    memcpy(&v, from, sizeof v);
    return v;
}

SF_INLINE bytes choose(bytes condition, bytes yes, bytes no) {
    return (condition & yes) | (~condition & no);
}

SF_INLINE bytes distance(bytes a, bytes b) {
    return choose((bytes)(a > b), a - b, b - a);
}

/* The corner is nearest only if it lies between the others, where its distance fits a byte. */
SF_INLINE bytes paeth(bytes left, bytes up, bytes corner) {
    bytes to_left = distance(up, corner), to_up = distance(left, corner);
    bytes to_corner = distance(to_left, to_up) | (bytes)((up >= corner) == (left >= corner));
    return choose((bytes)(to_left <= to_up) & (bytes)(to_left <= to_corner), left,
                  choose((bytes)(to_up <= to_corner), up, corner));
}

SF_INLINE bytes filtered(int filter, const uint8_t *row, const uint8_t *above, ptrdiff_t pixel) {
    bytes here = load(row), left = load(row - pixel), up = load(above);
    switch (filter) {
    case SUB: return here - left;
    case UP: return here - up;
    case AVERAGE: return here - ((left & up) + ((left ^ up) >> 1));
    case PAETH: return here - paeth(left, up, load(above - pixel));
    default: return here;
    }
}

static int best_filter(const uint8_t *row, const uint8_t *above, ptrdiff_t pixel, ptrdiff_t size) {
    enum { ROUND = 128 * SAMPLED * LANES }; /* before a word may overflow */
    uint64_t totals[FILTERS] = {0};
    for (ptrdiff_t start = 0; start < size; start += ROUND) {
        words sums[FILTERS] = {0};
        for (ptrdiff_t x = start; x < SF_MIN(start + ROUND, size);
             x += (ptrdiff_t)SAMPLED * LANES) {
#pragma GCC unroll 5
            for (int filter = 0; filter < FILTERS; filter++) {
                bytes v = filtered(filter, row + x, above + x, pixel);
                words magnitudes = (words)choose((bytes)(v > 127), -v, v);
                sums[filter] += (magnitudes & 255) + (magnitudes >> 8);
            }
        }
        for (int i = 0; i < FILTERS * LANES / 2; i++)
            totals[i / (LANES / 2)] += sums[i / (LANES / 2)][i % (LANES / 2)];
    }
    int best = PAETH;
    for (int filter = 0; filter < PAETH; filter++)
        if (totals[filter] + totals[filter] / 16 < totals[best])
            best = filter;
    return best;
}

static void copy_row(uint8_t *to, const sfumo_tensor *picture, const uint8_t *from,
                     ptrdiff_t size) {
    if (picture->type == SFUMO_U8)
        memcpy(to, from, (size_t)size);
    for (ptrdiff_t i = 0; picture->type == SFUMO_U16 && i < size; i += 2)
        to[i] = from[i + 1], to[i + 1] = from[i];
}

bool sf_filter_png_rows(const sfumo_tensor *picture, const uint8_t *before, const uint8_t *from,
                        int64_t count, bool filters, uint8_t *out) {
    ptrdiff_t pixel = (ptrdiff_t)sf_channels(picture) * sf_size_of(picture->type),
              size = pixel * sf_width(picture);
    ptrdiff_t padded = LANES + size + LANES;
    uint8_t *rows = calloc(2, (size_t)padded);
    if (!rows)
        return false;
    if (before)
        copy_row(rows + padded + LANES, picture, before, size);
    for (int64_t y = 0; y < count; y++) {
        uint8_t *row = rows + y % 2 * padded + LANES, *above = rows + (y + 1) % 2 * padded + LANES;
        copy_row(row, picture, from + y * size, size);
        int filter = *out++ = (uint8_t)(filters ? best_filter(row, above, pixel, size) : NONE);
        for (ptrdiff_t x = 0; x < size; x += LANES) {
            bytes v = filtered(filter, row + x, above + x, pixel);
            memcpy(out + x, &v, sizeof v);
        }
        out += size;
    }
    free(rows);
    return true;
}
