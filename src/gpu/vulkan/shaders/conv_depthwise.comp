/* A convolution of each channel alone, in f32. A thread takes one plane of a column of ROWS
 * positions, so each pixel serves HELD taps. The weights are [plane][tap][channel]. */
#include "common.glsl"
#include "features.glsl"
#include "conv.glsl"

const int SPAN = (ROWS - 1) * STRIDE_Y + (HELD - 1) * DILATION_Y + 1;

void main() {
    const int index = BLOCK_X * THREADS + THREAD, strips = CEIL_DIV(count[Y], ROWS);
    const int strip = quotient(index, count[X]), plane = quotient(strip, strips);
    const place top = place(BLOCK_Y, remainder(strip, strips) * ROWS, remainder(index, count[X]));
    if (plane >= SUMS / 8)
        return;
    run totals[ROWS];
    REPEAT(row, ROWS)
        totals[row] = bias_of(8 * plane);
    for (int first = 0; first < TAPS_Y; first += HELD) {
        for (int i = 0; i < TAPS_X; i++) {
            run column[SPAN];
            REPEAT(y, SPAN)
                column[y] =
                    read_input(input_at(top, first * DILATION_Y + y, i * DILATION_X), plane);
            REPEAT(j, HELD) {
                const run w =
                    read_floats(WEIGHTS + 32 * (int64_t(plane) * TAPS + (first + j) * TAPS_X + i));
                REPEAT(row, ROWS)
                    totals[row] += matrixCompMult(column[row * STRIDE_Y + j * DILATION_Y], w);
            }
        }
    }
    REPEAT(row, ROWS)
        let_out(place(top.n, top.y + row, top.x), 8 * plane, totals[row]);
}
