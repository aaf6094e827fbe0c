/* Products of matrices that fit the L1 cache, and the exponential that a softmax takes of them. */
#pragma once

#include "cpu/attention.h"
#include "cpu/kernels/common.h"

enum { ROWS = 6, WIDTH = REGISTERS == 32 ? SF_QUERY_VECTORS : 2 /* vectors */ };

/* 2^x for x <= 0, to 2e-7. It stops at 2^-80, so that products of it are seldom denormal. */
SF_INLINE vfloat power_of_two(vfloat x) {
    static const float terms[] = {1.3264727e-3f, 9.6715129e-3f, 5.5507337e-2f,
                                  0.24022242f,   0.69314698f,   1};
    x = at_least(floats_of(-80), x);
    const vfloat shifted = x + (0x1.8p23f + 127), rest = x - (shifted - (0x1.8p23f + 127));
    vfloat series = floats_of(*terms);
    REPEAT(i, SF_COUNT(terms) - 1)
        series = multiply_add(series, rest, floats_of(terms[i + 1]));
    return series * (vfloat)((vuint)shifted << 23);
}

/* Cache lines to prefetch, one with each term of a product. There is always one to point at. */
typedef struct wish_list {
    const char *const *next, *const *end;
} wish_list;

/* out[row] = the sum over t of left[row * down + t * along] * right[t]. Rows of `out` and of
 * `right` are `pitch` floats apart. */
typedef struct product {
    float *out;
    const float *left, *right;
    ptrdiff_t down, along, pitch;
    int rows, terms;
    wish_list *wishes;

    /* Optional. A row starts from the old one times `fades`, or from vector numbers[row] of the
     * bias, which has `bias_pitch` floats for each vector of a row. */
    const vfloat *fades;
    const float *bias;
    const int *numbers;
    ptrdiff_t bias_pitch;
    vfloat *largest; /* of each column so far */
} product;

SF_INLINE void multiply_block(const product *p, int column, int first, int rows, int vectors) {
    const ptrdiff_t down = p->down, along = p->along, pitch = p->pitch;
    const float *left = p->left + first * down, *right = p->right + column * LANES;
    float *out = p->out + first * pitch + column * LANES;
    vfloat sums[ROWS * WIDTH], under[WIDTH];
    REPEAT(i, rows * vectors)
        sums[i] = (vfloat){0};
    if (p->fades)
        REPEAT(i, rows * vectors)
            sums[i] = load_floats(out + i / vectors * pitch + i % vectors * LANES) *
                      p->fades[column + i % vectors];
    else if (p->bias)
        REPEAT(i, rows * vectors)
            sums[i] = load_floats(p->bias + (column + i % vectors) * p->bias_pitch +
                                  (ptrdiff_t)p->numbers[first + i / vectors] * LANES);
    const char *const *wish = p->wishes->next;
    const ptrdiff_t has_wishes = p->wishes->end - wish > p->terms;
    for (int t = p->terms; t > 0; t--, left += along, right += pitch, wish += has_wishes) {
        __builtin_prefetch(*wish, 0, 2);
        REPEAT(v, vectors)
            under[v] = held(load_floats(right + v * LANES));
        REPEAT(i, rows * vectors)
            sums[i] =
                multiply_add(floats_of(left[i / vectors * down]), under[i % vectors], sums[i]);
    }
    p->wishes->next = wish;
    REPEAT(i, rows * vectors)
        store_floats(out + i / vectors * pitch + i % vectors * LANES, sums[i]);
    if (!p->largest)
        return;
    REPEAT(v, vectors) {
        vfloat largest = p->largest[column + v];
        REPEAT(row, rows)
            largest = at_least(sums[row * vectors + v], largest);
        p->largest[column + v] = largest;
    }
}

SF_INLINE void multiply_rows(const product *p, int column, int vectors) {
    int row = 0;
    for (; p->rows - row >= ROWS && p->rows - row != 8; row += ROWS)
        multiply_block(p, column, row, ROWS, vectors);
    for (; p->rows - row >= 4; row += 4)
        multiply_block(p, column, row, 4, vectors);
    for (; row < p->rows; row++)
        multiply_block(p, column, row, 1, vectors);
}

static __attribute__((noinline)) void multiply(const product *p, int vectors) {
    for (int column = 0, width; column < vectors; column += width) {
        width = vectors - column >= WIDTH ? WIDTH : SF_MIN(vectors - column, 2);
        if (width == WIDTH)
            multiply_rows(p, column, WIDTH);
        else if (width == 2)
            multiply_rows(p, column, 2);
        else
            multiply_rows(p, column, 1);
    }
}
