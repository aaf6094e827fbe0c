/* Rows of a tile in shared memory, for the WIDTH x HEIGHT stencils.
 *
 * Each thread of a block fetches four neighbouring samples a row. Of those 4 * THREADS columns,
 * TILE become outputs, and the rest are the halo, LEFT of them before. A thread then reads the
 * samples under a RUN of outputs, 16 bytes at a time. */

#define LEFT ROUND_UP(ANCHOR_X *CHANNELS, 4)
#define RUNS (TILE / RUN)

/* Where a run's first tap lies, and how many samples it reads, from its own place in the line. */
#define FIRST_TAP (LEFT - ANCHOR_X * CHANNELS)
#define REACH (FIRST_TAP + RUN + (WIDTH - 1) * CHANNELS)

/* Runs an even number of quads apart would meet in the same banks, so those get a gap each. */
#define PLACE(x) (RUN % 8 ? (x) : (x) + (x) / RUN * 4)
#define PITCH PLACE(4 * THREADS)

INLINE void write_quad(LOCAL float *line, int x, const float *v) {
    float4 four;
    four.x = v[0], four.y = v[1], four.z = v[2], four.w = v[3];
    *(LOCAL float4 *)(line + PLACE(x)) = four;
}

/* The samples under the run that starts at `start`. */
INLINE void read_run(float *samples, LOCAL const float *line, int start) {
    REPEAT(q, CEIL_DIV(REACH, 4)) {
        float4 four = *(LOCAL const float4 *)(line + PLACE(start) + PLACE(4 * q));
        samples[4 * q] = four.x, samples[4 * q + 1] = four.y;
        samples[4 * q + 2] = four.z, samples[4 * q + 3] = four.w;
    }
}

/* Threads further right than this have nothing to fetch. */
INLINE bool is_needed(const sf_arguments *a, int x) {
    return x < ROUND_UP(a->in.width * CHANNELS, RUN) + ROUND_UP(REACH, 4) - RUN - LEFT;
}
