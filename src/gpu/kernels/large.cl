/* A stencil of any size, whose taps are in the constants. A thread sums four samples of ROWS rows
 * straight from global memory. A large separable filter is two of these, with a picture of 32-bit
 * sums between them.
 *
 * ARITHMETIC   FLOATS; or integers, whose column sums are UNSIGNED or SIGNED
 * PASS         DENSE_PASS, COLUMN_PASS or ROW_PASS
 *
 * Unsharp's row pass finds the original samples in `out`, where they have been copied. */
#define EXACT (ARITHMETIC != FLOATS)

#if EXACT
typedef long total;
#define TAP(n) (long)READ(int, constants + 4 * (n))
#define ADD(sum, tap, sample) ((sum) + (tap) * (sample))
#define OUTSIDE (PASS == ROW_PASS ? a->u.stencil.taps.whole[0] : (int)a->outside)
#define WIDEN(word) (ARITHMETIC == UNSIGNED ? (long)(uint)(word) : (long)(word))
#else
typedef float total;
#define TAP(n) READ(float, constants + 4 * (n))
#define ADD(sum, tap, sample) FUSED(tap, sample, sum)
#define OUTSIDE a->outside
#define WIDEN(word) (word)
#endif

INLINE total read_total(GLOBAL const uchar *address) {
#if EXACT && PASS == ROW_PASS
    return WIDEN(READ(int, address));
#else
    return (total)read_sample(IN_TYPE, address);
#endif
}

/* The sample under tap `i` of the window of sample `x`, in a row that may be the constant, -1. */
INLINE total read_anywhere(GLOBAL const uchar *in, const sf_arguments *a, int x, int i, int row) {
    int column = border_index(x / CHANNELS - a->anchor_x + i, a->in.width, a->border);
    if ((column | row) < 0)
        return WIDEN(OUTSIDE);
    return read_total(in + sample_offset(&a->in, CHANNELS, column * CHANNELS + x % CHANNELS, row));
}

KERNEL {
    const int width = a.u.stencil.width, height = a.u.stencil.height;
    int x = (BLOCK_X * THREADS + THREAD) * 4, top = BLOCK_Y * ROWS;
    if (x >= a.in.width * CHANNELS)
        return;
    bool inside =
        x / CHANNELS >= a.anchor_x && (x + 3) / CHANNELS + width - a.anchor_x <= a.in.width;
    total totals[ROWS][4];
    long starts[4];
    REPEAT(s, 4) {
        starts[s] = sample_offset(&a.in, CHANNELS, x + s, 0) - a.anchor_x * a.in.pixel;
        REPEAT(r, ROWS)
            totals[r][s] = PASS == COLUMN_PASS ? 0
                           : EXACT             ? (total)a.u.stencil.bias
                                               : (total)a.u.stencil.delta;
    }
    for (int n = 0; n < height + ROWS - 1; n++) {
        int row = border_index(top - a.anchor_y + n, a.in.height, a.border);
        for (int i = 0; i < width; i++) {
            total v[4];
            if (inside && row >= 0)
                REPEAT(s, 4)
                    v[s] = read_total(in + starts[s] + row * a.in.row + i * a.in.pixel);
            else
                REPEAT(s, 4)
                    v[s] = read_anywhere(in, &a, x + s, i, row);
            REPEAT(r, ROWS) {
                if (n < r || n - r >= height)
                    continue;
                total tap = TAP(a.u.stencil.first_tap + (n - r) * width + i);
                REPEAT(s, 4)
                    totals[r][s] = ADD(totals[r][s], tap, v[s]);
            }
        }
    }
    REPEAT(r, ROWS) {
        uint bits[4];
        REPEAT(s, 4) {
#if EXACT
            bits[s] = PASS == COLUMN_PASS ? (uint)totals[r][s]
                                          : sample_bits(OUT_TYPE, (float)(totals[r][s] >> SHIFT));
#else
            if (SHARPEN && x + s < a.out.width * CHANNELS && top + r < a.out.height) {
                float centre =
                    read_sample(OUT_TYPE, out + sample_offset(&a.out, CHANNELS, x + s, top + r));
                totals[r][s] = FUSED(a.u.stencil.sharpen, centre - totals[r][s], centre);
            }
            bits[s] = sample_bits(OUT_TYPE, totals[r][s]);
#endif
        }
        write_run(out, &a, x, top + r, bits, 0);
    }
}
