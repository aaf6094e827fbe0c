/* Products of matrices that fit the L1 cache, and the exponential that a softmax takes of them. */
#pragma once

#include "cpu/attention.h"
#include "cpu/kernels/wishes.h"

enum {
    ROWS = 6,
    WIDTH = REGISTERS == 32 ? SF_QUERY_VECTORS : 2 /* vectors */,
    TERMS_PER_GRANT = 10
};

/* For x <= 0. It stops at 2^-80, so that products of it are seldom denormal. */
SF_INLINE vfloat power_of_two(vfloat x) {
    return exp2_within(at_least(floats_of(-80), x));
}

/* out[row] = the sum over t of left[row * down + t * along] * right[t]. Rows of `out` and of
 * `right` are `pitch` floats apart. */
typedef struct product {
    float *out;
    const float *left, *right;
    ptrdiff_t down, along, pitch;
    int rows, terms;
    wish_list *wishes; /* or NULL */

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
    for (int terms = p->terms; terms > 0; terms -= TERMS_PER_GRANT) {
        if (p->wishes)
            grant(p->wishes);
        for (int t = SF_MIN(terms, TERMS_PER_GRANT); t > 0; t--, left += along, right += pitch) {
            REPEAT(v, vectors)
                under[v] = held(load_floats(right + v * LANES));
            REPEAT(i, rows * vectors)
                sums[i] =
                    multiply_add(floats_of(left[i / vectors * down]), under[i % vectors], sums[i]);
        }
    }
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
