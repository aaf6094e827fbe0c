/* The FAST response, as ir/node.h defines it. A thread takes four pixels at a time. */

INLINE float weaker(bool is_bright, float a, float b) {
    return is_bright ? fmin(a, b) : fmax(a, b);
}

/* The weakest sample of the strongest arc. Two arcs share each four of the ring's eight pairs. */
INLINE float best_arc(bool is_bright, const float *ring) {
    float pairs[8], fours[8], best = 0;
    REPEAT(n, 8)
        pairs[n] = weaker(is_bright, ring[2 * n], ring[2 * n + 1]);
    REPEAT(n, 8)
        fours[n] = weaker(is_bright, pairs[n], pairs[(n + 1) % 8]);
    REPEAT(n, 8) {
        float end = weaker(!is_bright, ring[(2 * n + 15) % 16], ring[(2 * n + 8) % 16]);
        float arc = weaker(is_bright, weaker(is_bright, fours[n], end), fours[(n + 2) % 8]);
        best = n ? weaker(!is_bright, best, arc) : arc;
    }
    return best;
}

INLINE float response_at(LOCAL const float4 *framed, const sf_arguments *a, int x, int y, int dx) {
    float centre = framed_sample(framed, x, y, dx, 0), ring[16];
    bool is_finite = TYPE != F32 || isfinite(centre);
    REPEAT(n, 16) {
        ring[n] = framed_sample(framed, x, y + SF_FAST_Y(n), dx + SF_FAST_X(n), 0);
        is_finite &= TYPE != F32 || isfinite(ring[n]);
    }
    float contrast = fmax(best_arc(true, ring) - centre, centre - best_arc(false, ring));
    return is_finite && contrast > a->u.fast.threshold ? contrast - a->u.fast.step : 0.0f;
}

INLINE bool is_inner(int at, int length) {
    return at >= RADIUS && at < length - RADIUS;
}

KERNEL {
    SHARED float4 framed[FRAMED_ROWS * FRAMED_QUADS];
    ENTER_ITEM();
    int left = BLOCK_X * TILE, top = STRIP * ROWS;
    fetch_framed(framed, in, &a, left, top);
    BARRIER();
#pragma unroll 1
    for (int item = THREAD; item < TILE / 4 * ROWS; item += THREADS) {
        int x = item % (TILE / 4) * 4, y = item / (TILE / 4);
        float responses[4];
        REPEAT(dx, 4) {
            float response = response_at(framed, &a, x, y, dx);
            bool has_ring = is_inner(left + x + dx, a.in.width) && is_inner(top + y, a.in.height);
            responses[dx] = has_ring ? response : 0.0f;
        }
        put(out, &a, left + x, top + y, responses);
    }
}
