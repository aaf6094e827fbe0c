/* The SUSAN response of a TILE x ROWS block. A cheap count rules out most pixels; the rest are
 * listed, so that whole warps work on them. */
#define HALO (RADIUS - 1)
#define LEFT ROUND_UP(HALO, 4)
#define QUADS (TILE / 4 + LEFT / 2)
#define DEPTH 4 /* rows that a thread takes at once */

#define EACH_NEIGHBOUR(i, j)    \
    REPEAT(j, 2 * HALO + 1)     \
        REPEAT(i, 2 * HALO + 1) \
            if ((i != HALO || j != HALO) && SF_SUSAN_COVERS(i - HALO, j - HALO, RADIUS))

INLINE void write_response(GLOBAL uchar *out, const sf_arguments *a, int x, int y, float response) {
    WRITE(float, out + sample_offset(&a->out, 1, x, y)) = response;
}

KERNEL {
    SHARED float tile[ROUND_UP(ROWS + 2 * HALO, DEPTH)][4 * QUADS];
    SHARED ushort candidates[TILE * ROWS];
    SHARED int count;
    ENTER_ITEM();
    int left = BLOCK_X * TILE, top = STRIP * ROWS;

    if (THREAD == 0)
        count = 0;
    for (int item = THREAD; item < QUADS * CEIL_DIV(ROWS + 2 * HALO, DEPTH); item += THREADS) {
        int x = item % QUADS * 4, y = item / QUADS * DEPTH;
        quad fetched[DEPTH];
        fetch(fetched, DEPTH, in, &a, left - LEFT + x, top - HALO + y);
        REPEAT(n, DEPTH)
            REPEAT(s, 4)
                tile[y + n][x + s] = fetched[n].v[s];
    }
    BARRIER();

    for (int item = THREAD; item < TILE * ROWS / DEPTH; item += THREADS) {
        int x = item % TILE, y = item / TILE * DEPTH, close[DEPTH] = {0};
        REPEAT(r, DEPTH)
            EACH_NEIGHBOUR(i, j)
                close[r] += fabs(tile[y + r + j][x + LEFT - HALO + i] -
                                 tile[y + r + HALO][x + LEFT]) < a.u.susan.close;
        REPEAT(r, DEPTH) {
            if (left + x >= a.out.width || top + y + r >= a.out.height)
                continue;
            if (close[r] >= a.u.susan.enough)
                write_response(out, &a, left + x, top + y + r, 0.0f);
            else
                candidates[ATOMIC_ADD(&count, 1)] = (ushort)((y + r) * TILE + x);
        }
    }
    BARRIER();

    for (int item = THREAD; item < count; item += THREADS) {
        int x = candidates[item] % TILE, y = candidates[item] / TILE, area = 1 << SF_SUSAN_BITS;
        float centre = tile[y + HALO][x + LEFT];
        EACH_NEIGHBOUR(i, j)
            area +=
                susan_weight((tile[y + j][x + LEFT - HALO + i] - centre) * a.u.susan.reciprocal);
        write_response(out, &a, left + x, top + y, susan_response(a.u.susan.geom, area, centre));
    }
}
