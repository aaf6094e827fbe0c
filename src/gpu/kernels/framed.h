/* A block's TILE x ROWS pixels in shared memory, as floats, in a frame of RADIUS more. The frame is
 * MARGIN wide at the sides, so that fours of samples stay aligned. */
#define MARGIN ROUND_UP(RADIUS, 4)
#define FRAMED_QUADS ((TILE + 2 * MARGIN) * CHANNELS / 4)
#define FRAMED_DEPTH 4 /* rows that a thread fetches at once */
#define FRAMED_ROWS ROUND_UP(ROWS + 2 * RADIUS, FRAMED_DEPTH)

INLINE void fetch_framed(LOCAL float4 *framed, GLOBAL const uchar *in, const sf_arguments *a,
                         int left, int top) {
    for (int item = THREAD; item < FRAMED_QUADS * FRAMED_ROWS / FRAMED_DEPTH; item += THREADS) {
        int x = item % FRAMED_QUADS, y = item / FRAMED_QUADS * FRAMED_DEPTH;
        quad fetched[FRAMED_DEPTH];
        fetch(fetched, FRAMED_DEPTH, in, a, (left - MARGIN) * CHANNELS + 4 * x, top - RADIUS + y);
        REPEAT(n, FRAMED_DEPTH) {
            float4 four;
            four.x = fetched[n].v[0], four.y = fetched[n].v[1];
            four.z = fetched[n].v[2], four.w = fetched[n].v[3];
            framed[(y + n) * FRAMED_QUADS + x] = four;
        }
    }
}

/* Channel `c` of the pixel `dx` to the right of the tile's pixel (x, y), where x is a multiple
 * of 4. In unrolled code, that takes one load for every four samples. */
INLINE float framed_sample(LOCAL const float4 *framed, int x, int y, int dx, int c) {
    int at = (MARGIN + dx) * CHANNELS + c;
    framed += (y + RADIUS) * FRAMED_QUADS + x / 4 * CHANNELS;
#if UNROLLS
    float4 four = framed[at / 4];
    return at % 4 == 0 ? four.x : at % 4 == 1 ? four.y : at % 4 == 2 ? four.z : four.w;
#else
    return ((LOCAL const float *)framed)[at];
#endif
}
