/* A convolution without matrices. A block takes one tile and OUTPUTS sums, and a thread one plane
 * of them in ROWS rows of 32 positions. The input comes through shared memory HELD channels at a
 * time, with its weights, which for each group of OUTPUTS are [input][tap][output].
 *
 * With HALF, products are packed pairs of f16. Their sums join totals in f32 after about nine
 * terms, or a column of a wide kernel. With twice as many, SPAN errs by three levels. */
#include "common.glsl"
#include "features.glsl"
#include "conv.glsl"

const int HELD_WEIGHTS = HELD * TAPS * OUTPUTS / 4, HELD_PLANES = CEIL_DIV(HELD, 8);
const int PATCH_STEP = POINTWISE != 0 ? 32 : PATCH_WIDTH;
const int BUNCH = LARGER(9 / TAPS, 1); /* the channels that are summed in f16 */
const int UNROLLED = TAPS_X <= 3 ? TAPS_X : 1;

/* A pixel in f16 is kept twice, ready to multiply a pair of weights. */
#if HALF
#define factor f16vec2
#define SPREAD(pixel) pixel.xyxy
#else
#define factor float
#define SPREAD vec4
#endif

shared factor pixels[HELD * PATCH_PIXELS];
shared real4 weights[HELD_WEIGHTS];

real4 sums[ROWS * 2];

/* Channels from `first` on, which are whole planes or a part of one. */
void read_patch(place corner, int first) {
    for (int i = THREAD; i < PATCH_PIXELS; i += THREADS) {
        const place at = input_at(corner, quotient(i, PATCH_WIDTH), remainder(i, PATCH_WIDTH));
        REPEAT(plane, HELD_PLANES) {
            const run v = (first >> 3) + plane < IN_PLANES ? read_input(at, (first >> 3) + plane)
                                                           : run_of(0);
            REPEAT(c, 8)
                if (HELD >= 8 || c / HELD == quotient(first & 7, HELD))
                    pixels[(8 * plane + c) % HELD * PATCH_PIXELS + i] = factor(CHANNEL(v, c));
        }
    }
}

void multiply_column(int first_pixel, int first_weight) {
    factor column[SPAN_Y(ROWS)];
    REPEAT(y, SPAN_Y(ROWS))
        column[y] = pixels[first_pixel + y * PATCH_STEP];
    REPEAT(j, TAPS_Y) {
        REPEAT(side, 2) {
            const real4 w = weights[first_weight + j * TAPS_X * OUTPUTS / 4 + side];
            REPEAT(y, ROWS)
                sums[2 * y + side] =
                    fma(SPREAD(column[y * STRIDE_Y + j * DILATION_Y]), w, sums[2 * y + side]);
        }
    }
}

void main() {
    const place corner = corner_of_tile();
    const int group = remainder(BLOCK_X, GROUPS), x = THREAD & 31, plane = THREAD >> 5;
    const int sum = group * OUTPUTS + 8 * plane;
    int64_t packed = WEIGHTS + int64_t(group) * CEIL_DIV(INPUTS, HELD) * HELD_WEIGHTS * 16;

    run totals[ROWS];
    REPEAT(y, ROWS) {
        totals[y] = bias_of(sum);
        REPEAT(side, 2)
            sums[2 * y + side] = real4(HALF != 0 ? vec4(0) : totals[y][side]);
    }
    for (int first = 0; first < INPUTS; first += HELD, packed += HELD_WEIGHTS * 16) {
        read_patch(corner, first);
        for (int i = THREAD; i < HELD_WEIGHTS; i += THREADS)
            weights[i] = real4(READ(vec4, packed + 16 * i));
        barrier();
        [[dont_unroll]] for (int c = 0; c < HELD; c++) {
            [[dont_unroll]] for (int left = 0; left < TAPS_X; left += UNROLLED) {
                REPEAT(i, UNROLLED)
                    multiply_column(c * PATCH_PIXELS + x * STRIDE_X + (left + i) * DILATION_X,
                                    (TAPS * c + left + i) * (OUTPUTS / 4) + 2 * plane);
                if (HALF != 0 && (remainder(c + 1, BUNCH) == 0 || c + 1 == HELD)) {
                    REPEAT(i, 2 * ROWS) {
                        totals[i / 2][i % 2] += vec4(sums[i]);
                        sums[i] = real4(0);
                    }
                }
            }
        }
        barrier();
    }
    REPEAT(y, HALF != 0 ? 0 : ROWS)
        totals[y] = run(sums[2 * y], sums[2 * y + 1]);

    /* Moving the totals along keeps them in registers, with one copy of the formula. */
    fetch_terms(sum, SUMS);
    [[dont_unroll]] for (int y = 0; y < ROWS; y++) {
        const place at = place_in(corner, 32 * y + x);
        let_out(at, sum, totals[0], fetch_operands(at, sum));
        REPEAT(i, ROWS - 1)
            totals[i] = totals[i + 1];
    }
}
