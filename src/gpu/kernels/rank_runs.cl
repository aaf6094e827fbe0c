/* An extreme under any shape, by the PASSES and then the runs in the constants: see ir/rank.h.
 *
 * A block keeps its line in shared memory, and yields TILE pixels of GROUP channels: all or one.
 * Each lane takes a row of its own. */
#define AT_ONCE 4 /* places of the line for each thread */
#define GROUPS (CHANNELS / GROUP)

typedef struct pass {
    int taps, spacing, reach, runs, halo;
} pass;

typedef struct run {
    int row, first, length;
} run;

INLINE keys in_lanes(uint first, uint second) {
    return to_keys(SIZE == 4 ? first : pick_bytes(first, second, SIZE == 1 ? 0x4400 : 0x5410));
}

/* Takes in the row `y`, whose pixel `x` goes with the start of the line. */
INLINE void join(keys *best, GLOBAL const uchar *in, const sf_arguments *a, int x, int y,
                 int channel, int start, int count) {
    if (a->in.pitch && x + start / GROUP >= 0 && x + (count - 1) / GROUP < a->in.width && y >= 0 &&
        y + LANES <= a->in.height) {
        in += a->in.offset + (long)y * a->in.pitch + ((long)x * CHANNELS + channel) * SIZE;
        REPEAT(n, AT_ONCE) {
            GLOBAL const uchar *at = in + min(start + n * THREADS, count - 1) * (GROUPS * SIZE);
            best[n] = extreme(best[n],
                              in_lanes(read_bits(at), read_bits(at + (LANES - 1) * a->in.pitch)));
        }
        return;
    }
    REPEAT(n, AT_ONCE) {
        int i = min(start + n * THREADS, count - 1), pixel = x + i / GROUP, c = channel + i % GROUP;
        best[n] = extreme(best[n], in_lanes(fetch_bits(in, a, pixel, y, c),
                                            fetch_bits(in, a, pixel, y + LANES - 1, c)));
    }
}

KERNEL {
    SHARED keys line[(TILE + WIDTH - 1) * GROUP];
    ENTER_ITEM();
    const int left = BLOCK_X / GROUPS * TILE, channel = BLOCK_X % GROUPS, y = STRIP * LANES;
    const int pixels = min(TILE, a.out.width - left);
    GLOBAL const pass *passes = (GLOBAL const pass *)constants;
    GLOBAL const run *runs = (GLOBAL const run *)(passes + PASSES);
    for (int p = 0; p < PASSES; p++) {
        const pass now = passes[p];
        const int count = (pixels + now.halo) * GROUP;
        /* Taps lie to the right, so the line can be overwritten from the left. */
        for (int base = 0; base < count; base += AT_ONCE * THREADS) {
            const int start = min(base + THREAD, count - 1);
            keys best[AT_ONCE];
            REPEAT(n, AT_ONCE)
                best[n] = NEUTRAL;
            for (int t = 0; t < now.taps; t++)
                REPEAT(n, AT_ONCE)
                    best[n] = extreme(best[n], line[min(start + n * THREADS, count - 1) +
                                                    min(t * now.spacing, now.reach) * GROUP]);
            for (int r = 0; r < now.runs; r++)
                join(best, in, &a, left - ANCHOR_X + runs[r].first, y - ANCHOR_Y + runs[r].row,
                     channel, start, count);
            BARRIER();
            REPEAT(n, AT_ONCE)
                if (base + THREAD + n * THREADS < count)
                    line[base + THREAD + n * THREADS] = best[n];
        }
        BARRIER();
        runs += now.runs;
    }
    for (int i = THREAD; i < pixels * GROUP; i += THREADS) {
        GLOBAL uchar *to = out + a.out.offset + y * a.out.row + (left + i / GROUP) * a.out.pixel +
                           (channel + i % GROUP) * a.out.sample;
        REPEAT(lane, LANES)
            if (y + lane < a.out.height)
                write_bits(TYPE, to + lane * a.out.row,
                           from_keys(line[i]) >> (16 * lane + (SIZE == 1 ? 8 : 0)));
    }
}
