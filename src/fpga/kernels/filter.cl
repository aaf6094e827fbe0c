/* A filter, separable or DENSE, in integers or in REAL numbers. The host repeats this file for each
 * kind. A word is LANES samples whatever the channels, so fewer channels mean more pixels a clock.
 *
 * The line buffer gives each new sample the column above it. A dense filter slides those through
 * its window; a separable one sums each first. A filter with fewer taps than SIDE has them at the
 * end of the window, where the newest samples are. */
#define SIDE (DENSE ? MAX_SIDE : MAX_TAPS)
#define LANES (PIXELS * MAX_CHANNELS)
#define REACH ((SIDE - 1) * MAX_CHANNELS)
#define ROWS (DENSE ? SIDE : 1)
#define TAP_COUNT (DENSE ? SIDE * SIDE : 2 * SIDE)

/* The sample `pixels` before the newest of a lane, chosen among fixed places. */
#define BEHIND(row, lane, pixels, n) \
    row[REACH + (lane) - (pixels) * (n < MAX_CHANNELS ? n : MAX_CHANNELS)]
#define PICK(row, lane, pixels)                       \
    (a.channels == 1   ? BEHIND(row, lane, pixels, 1) \
     : a.channels == 2 ? BEHIND(row, lane, pixels, 2) \
     : a.channels == 3 ? BEHIND(row, lane, pixels, 3) \
                       : BEHIND(row, lane, pixels, 4))

/* An unused integer tap is 0. A real one must be skipped, as its sample may be infinite. */
#if REAL
#define STORE(bits) to_real(a.in_type, bits)
#define LOAD(sample) (sample)
#define ADD(sum, tap, value, used) sum = (used) ? FUSED(tap, value, sum) : sum
#define START a.delta
#define FINISH(sum) sample_bits(a.out_type, sum)
#else
#define STORE(bits) (whole_sample)(bits)
#define LOAD(sample) to_whole(a.in_type, sample)
#define ADD(sum, tap, value, used) sum += (whole_sum)(tap) * (value)
#define START (whole_sum) a.bias
#define FINISH(sum) finish_whole(&a, sum)
#endif

FPGA_KERNEL(NAME, sf_fpga_strip) {
#if REAL
    typedef float sample, tap, total;
#else
    typedef whole_sample sample;
    typedef int tap;
    typedef whole_sum total;
#endif
    sample lines[LINE_TURNS(LANES, REACH)][SIDE - 1][LANES] BANKED;
    total window[ROWS][REACH + LANES] REGISTERS = {{0}};
    tap taps[TAP_COUNT] REGISTERS; /* row by row; or the row's, then the column's */
    REPEAT(i, TAP_COUNT)
        taps[i] = READ(tap, constants + 4 * i);

    EACH_TURN(turn, row) {
        uint bits[LANES] REGISTERS;
        fetch(bits, LANES, REAL ? 4 : MAX_BITS / 8, in, &a, a.left + turn * LANES, a.top + row);
        REPEAT(j, ROWS)
            SLIDE(window[j], REACH, LANES);
        REPEAT(lane, LANES) {
            sample column[SIDE] REGISTERS;
            PUSH_COLUMN(column, SIDE, lines[turn], lane, STORE(bits[lane]));
#if DENSE
            REPEAT(j, SIDE)
                window[j][REACH + lane] = LOAD(column[j]);
#else
            total sum = 0;
            REPEAT(j, SIDE)
                ADD(sum, taps[SIDE + j], LOAD(column[j]), j >= SIDE - a.height);
            window[0][REACH + lane] = sum;
#endif
        }
        REPEAT(lane, LANES) {
            total sum = START;
            REPEAT(j, ROWS)
                REPEAT(i, SIDE)
                    ADD(sum, taps[j * SIDE + i], PICK(window[j], lane, SIDE - 1 - i),
                        j >= ROWS - a.height && i >= SIDE - a.width);
            bits[lane] = FINISH(sum);
        }
        if (turn >= a.lead && row >= a.height - 1)
            put(out, &a, a.first + (turn - a.lead) * LANES, row - (a.height - 1), bits, LANES);
    }
}

#undef SIDE
#undef LANES
#undef REACH
#undef ROWS
#undef TAP_COUNT
#undef BEHIND
#undef PICK
#undef STORE
#undef LOAD
#undef ADD
#undef START
#undef FINISH
