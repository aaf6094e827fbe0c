/* Channel attention on tensor cores. A warp takes a part of a window of a head, BATCH pixels at a
 * time, with everything in registers. Its SUMS are laid out as [register][lane]. */
#define PLANES ROUND_UP(CEIL_DIV(DEPTH, 8), 2)
#define BATCH (PLANES > 4 ? 16 : PLANES > 2 ? 32 : 64)

/* Rows are the channels of q, and columns those of k. Squares are by row for both. */
typedef struct products {
    float both[PLANES / 2][PLANES][4], squares[2][PLANES];
} products;
static_assert(sizeof(products) == SUMS / 32 * sizeof(float), "the host has counted them");

INLINE float &sum_at(products *sums, int i) {
    const int square = i - 2 * PLANES * PLANES;
    return square < 0 ? sums->both[i / 4 / PLANES][i / 4 % PLANES][i % 4]
                      : sums->squares[square / PLANES][square % PLANES];
}

INLINE uint transposed(uint pair) {
    const int from = 8 * (LANE % 4) + LANE / 8;
    return pick_bytes(__shfl_sync(~0u, pair, from), __shfl_sync(~0u, pair, from + 4),
                      LANE / 4 % 2 ? 0x7632 : 0x5410);
}

/* A lane's pixel among eight, as they move through a part of the window. */
typedef struct cursor {
    int row, column, left;
} cursor;

INLINE cursor start_at(const sf_attention_arguments *a, uint first, uint end) {
    const uint at = first + LANE / 4;
    return {(int)(at / a->across.length), (int)(at % a->across.length), (int)(end - at)};
}

INLINE void advance(const sf_attention_arguments *a, cursor *at) {
    const bool wraps = (at->column += 8 % a->across.length) >= a->across.length;
    at->column -= wraps ? a->across.length : 0;
    at->row += 8 / a->across.length + wraps;
    at->left -= 8;
}

INLINE int pixel_of(const sf_attention_arguments *a, const sf_gpu_patch *patch, const window *w,
                    cursor at) {
    return pixel_at(a, patch, w, at.row, at.column, at.left > 0);
}

INLINE void add_batch(products *sums, const uchar *in, const sf_attention_arguments *a,
                      const window *w, cursor *at) {
    cursor places[BATCH / 8];
    uint m[2][BATCH / 8][PLANES];
    REPEAT(i, BATCH / 8)
        places[i] = *at, advance(a, at);
    REPEAT(i, BATCH / 8)
        REPEAT(role, 2)
            REPEAT(plane, PLANES)
                m[role][i][plane] =
                    read_pair(in, pairs_of(&a->in[role], w, role ? FIRST_K : FIRST_Q, 0), plane,
                              pixel_of(a, &a->in[role], w, places[i]));
    REPEAT(i, BATCH / 8) {
        REPEAT(role, 2) {
            REPEAT(plane, PLANES) {
                const uint pair = m[role][i][plane] = transposed(m[role][i][plane]);
                const float low = from_half(pair), high = from_half(pair >> 16);
                sums->squares[role][plane] =
                    fmaf(low, low, fmaf(high, high, sums->squares[role][plane]));
            }
        }
    }
    REPEAT(i, BATCH / 16) {
        REPEAT(j, PLANES / 2) {
            const uint q[] = {m[0][2 * i][2 * j], m[0][2 * i][2 * j + 1], m[0][2 * i + 1][2 * j],
                              m[0][2 * i + 1][2 * j + 1]};
            REPEAT(plane, PLANES)
                multiply_planes(sums->both[j][plane], q, &m[1][2 * i][plane], PLANES, 2);
        }
    }
}

INLINE void soften(const products *sums, float temperature, uint weights[PLANES][PLANES]) {
    float of_keys[2 * PLANES], of_queries[PLANES];
    REPEAT(plane, PLANES) {
        const float least = LEAST_NORM * LEAST_NORM,
                    own = rsqrtf(fmaxf(sum_of_row(sums->squares[1][plane]), least));
        REPEAT(i, 2)
            of_keys[2 * plane + i] = __shfl_sync(~0u, own, 4 * (2 * (LANE % 4) + i));
        of_queries[plane] =
            temperature * LOG2_E * rsqrtf(fmaxf(sum_of_row(sums->squares[0][plane]), least));
    }
    REPEAT(row, PLANES) {
        float scores[2 * PLANES], largest = MINUS_INFINITY, total = 0;
        REPEAT(i, 2 * PLANES) {
            scores[i] =
                i / 2 * 8 + 2 * (LANE % 4) + i % 2 < DEPTH
                    ? sums->both[row / 2][i / 2][row % 2 * 2 + i % 2] * of_keys[i] * of_queries[row]
                    : MINUS_INFINITY;
            largest = fmaxf(largest, scores[i]);
        }
        largest = largest_of_row(largest);
        REPEAT(i, 2 * PLANES)
            total += scores[i] = power_of_two(scores[i] - largest);
        const float share = __fdividef(1, sum_of_row(total));
        REPEAT(i, PLANES)
            weights[row][i] = pack_halves(scores[2 * i] * share, scores[2 * i + 1] * share);
    }
}

INLINE void mix_batch(const uint weights[PLANES][PLANES], const uchar *in, uchar *out,
                      const sf_attention_arguments *a, const window *w, cursor *at) {
    cursor places[BATCH / 8];
    uint values[BATCH / 16][2 * PLANES];
    REPEAT(i, BATCH / 8)
        places[i] = *at, advance(a, at);
    REPEAT(i, BATCH / 8)
        REPEAT(plane, PLANES)
            values[i / 2][2 * plane + i % 2] =
                read_pair(in, pairs_of(&a->in[2], w, FIRST_V, 0), plane,
                          pixel_of(a, &a->in[2], w, places[i]));
    REPEAT(i, BATCH / 16) {
        const int pixels[] = {pixel_of(a, &a->out, w, places[2 * i]),
                              pixel_of(a, &a->out, w, places[2 * i + 1])};
        REPEAT(plane, CEIL_DIV(DEPTH, 8)) {
            float mixed[4] = {0};
            multiply_planes(mixed, values[i], weights[plane], 1, PLANES);
            REPEAT(row, 2)
                write_pair(out, pairs_of(&a->out, w, 0, 0), plane, pixels[row],
                           pack_halves(mixed[2 * row], mixed[2 * row + 1]));
        }
    }
}

/* Neighbouring warps take neighbouring windows, or else heads, which share lines of the cache. */
KERNEL {
    const uint windows = a.down.count * a.across.count, index = BLOCK_X * (THREADS / 32) + WARP,
               unit = index % (HEADS * windows), part = index / (HEADS * windows);
    if (part >= a.parts)
        return;
    const window w =
        window_at(&a, BLOCK_Y, unit / a.across.count % HEADS,
                  unit / a.across.count / HEADS * a.across.count + unit % a.across.count);
    const uint first = part * (uint)a.per_part,
               end = min(first + (uint)a.per_part, (uint)(a.down.length * a.across.length));
    float *parts = (float *)(scratch + a.sums) +
                   ((long)BLOCK_Y * HEADS * windows + unit) * a.parts * SUMS + LANE;
    const cursor start = start_at(&a, first, end);
    cursor at = start;
    products sums = {};
    for (uint done = first; done < end && a.phase != SF_MIX_PARTS; done += BATCH)
        add_batch(&sums, in, &a, &w, &at);
    if (a.phase == SF_SUM_PARTS) {
        REPEAT(i, SUMS / 32)
            parts[part * SUMS + 32 * i] = sum_at(&sums, i);
        return;
    }
    if (a.phase == SF_MIX_PARTS)
        REPEAT(i, SUMS / 32)
            sum_at(&sums, i) = parts[32 * i];
    uint weights[PLANES][PLANES];
    soften(&sums, READ(float, constants + 4 * w.head), weights);
    at = start;
    for (uint done = first; done < end; done += BATCH)
        mix_batch(weights, in, out, &a, &w, &at);
    for (at = start; PADDED_CHANNELS > CHANNELS && w.head + 1 == HEADS && at.left > 0;
         advance(&a, &at))
        clear_padding(out, &a, &w, pixel_of(&a, &a.out, &w, at), LANE % 4, 4);
}
