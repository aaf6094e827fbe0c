/* A convolution of each channel alone, in f32. A thread takes one plane of a column of ROWS
 * positions, so each pixel that it reads serves HELD taps of a column. Its neighbours read the same
 * pixels again from the cache. The weights are [plane][tap][channel]. */
#define SPAN ((ROWS - 1) * STRIDE_Y + (HELD - 1) * DILATION_Y + 1)
#define PIXEL_WORDS (2 * FEATURE_BYTES)

/* `x` and `top` count from the corner of the patch. Without branches, the loads overlap. */
INLINE void multiply_taps(float (*totals)[8], GLOBAL const uchar *plane,
                          GLOBAL const uchar *weights, const sf_gpu_patch *patch, int top, int x) {
    uint pixels[SPAN][PIXEL_WORDS] ALIGNED, column = min((uint)x, (uint)patch->size[X] - 1);
    REPEAT(y, SPAN) {
        uint row = min((uint)(top + y), (uint)patch->size[Y] - 1);
        uint mask = row == top + y && column == x ? ~0u : 0;
        GLOBAL const uchar *from =
            plane + (row * (uint)patch->stride[Y] + column * 8 * FEATURE_BYTES);
        REPEAT(i, PIXEL_WORDS / 4)
            ((uint4 *)pixels[y])[i] = READ(uint4, from + 16 * i);
        REPEAT(i, PIXEL_WORDS)
            pixels[y][i] &= mask;
    }
    float w[HELD][8], v[8];
    REPEAT(j, HELD)
        read_floats(weights + 32 * j * TAPS_X, w[j], 8);
    REPEAT(y, SPAN) {
        REPEAT(c, 8) {
#if HALF
            v[c] = from_half(pixels[y][c / 2] >> 16 * (c % 2));
#else
            v[c] = as_float(pixels[y][c]);
#endif
        }
        REPEAT(row, ROWS)
            REPEAT(j, HELD)
                if (row * STRIDE_Y + j * DILATION_Y == y)
                    REPEAT(c, 8)
                        totals[row][c] = MULTIPLY_ADD(v[c], w[j][c], totals[row][c]);
    }
}

KERNEL {
    uint index = (uint)BLOCK_X * THREADS + THREAD, strips = CEIL_DIV(LAYER.count[Y], ROWS);
    uint strip = index / LAYER.count[X];
    int x = (int)(index % LAYER.count[X]), top = (int)(strip % strips * ROWS),
        plane = (int)(strip / strips), n = BLOCK_Y;
    if (plane >= SUMS / 8)
        return;
    float totals[ROWS][8];
    operands got[ROWS];
    REPEAT(row, ROWS) {
        read_floats(BIASES + 32 * plane, totals[row], 8);
        fetch_operands(&got[row], scratch, &LAYER, n, top + row, x, 8 * plane, 8);
    }
    for (int j = 0; j < TAPS_Y; j += HELD)
        for (int left = 0; left < TAPS_X; left += UNROLLED_COLUMNS)
            REPEAT(i, UNROLLED_COLUMNS)
                multiply_taps(totals, in + feature_at(&LAYER.in, n, 8 * plane, 0, 0),
                              WEIGHTS + 32 * ((long)plane * TAPS + j * TAPS_X + left + i),
                              &LAYER.in, LAYER.first_input[Y] + top * STRIDE_Y + j * DILATION_Y,
                              LAYER.first_input[X] + x * STRIDE_X + (left + i) * DILATION_X);
    REPEAT(row, ROWS)
        let_out(out, constants, alarms, &LAYER, n, top + row, x, 8 * plane, totals[row], &got[row],
                8);
}
