/* Window attention on tensor cores. A warp takes TILES x 16 queries of a head, and keeps their
 * scores in registers, STEP keys at a time. The block copies the whole planes that hold the head's
 * keys and values, so q is shifted to match k, with zeros for the channels of other heads.
 *
 * The bias is in f16, divided by the scale: [head][16 queries][16 keys][lane][8]. */
#define CHUNKS CEIL_DIV(KEYS, SF_KEY_CHUNK)
#define QUERY_TILES CEIL_DIV(QUERIES, 16)
#define PARTS CEIL_DIV(QUERY_TILES, THREADS / 32 * TILES)
#define PLANES (KEY_PLANES + VALUE_PLANES)

typedef uint4 chunk[PLANES][SF_KEY_CHUNK];

INLINE void load_transposed(uint *m, const uint4 *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"((uint)__cvta_generic_to_shared(row))
                 : "memory");
}

/* Where a head starts in its first plane. */
INLINE int phase_of(const window *w, int first) {
    return DEPTH % 8 ? (first + w->head * DEPTH) & 7 : first % 8;
}

/* Each thread keeps to one key of a chunk. */
#define GROUPS (THREADS / SF_KEY_CHUNK)
#define FOR_OWN_PLANES(plane, count)       \
    REPEAT(round, CEIL_DIV(count, GROUPS)) \
        if (const int plane = round * GROUPS + THREAD / SF_KEY_CHUNK; plane < (count))

INLINE void start_chunk(chunk to, const uchar *in, const sf_attention_arguments *a, const window *w,
                        int index) {
    const int key = THREAD % SF_KEY_CHUNK;
    REPEAT(role, 2) {
        const sf_gpu_patch *patch = &a->in[1 + role];
        const int first = role ? FIRST_V : FIRST_K, phase = phase_of(w, first),
                  pixel = key_at(a, patch, w, index * SF_KEY_CHUNK + key);
        const uchar *from = in + channel_at(patch, w, first, -phase) + max(pixel, 0);
        FOR_OWN_PLANES(plane, role ? VALUE_PLANES : KEY_PLANES) {
            const bool real = 8 * plane < phase + DEPTH;
            start_copy(&to[role * KEY_PLANES + plane][key], from + real * plane * patch->stride[C],
                       real && pixel >= 0);
        }
    }
    commit_copies();
}

/* An infinite key could give a weight of 0, and so go unseen. Sets the sign bits if there is one.
 */
INLINE uint look_at_keys(const chunk keys) {
    uint seen = 0;
    FOR_OWN_PLANES(plane, KEY_PLANES) {
        const uint4 v = keys[plane][THREAD % SF_KEY_CHUNK];
        const uint words[] = {v.x, v.y, v.z, v.w};
        REPEAT(i, 4)
            seen |= (words[i] & 0x7c007c00) + 0x04000400;
    }
    return seen;
}

/* What a lane keeps for a tile of queries: two rows of it. */
typedef struct tile {
    uint q[2 * KEY_PLANES];
    float scores[STEP / 8][4], sums[VALUE_PLANES][4], largest[2], totals[2];
    uint weights[STEP / 4];
} tile;

INLINE void start_scores(tile *t, const uint4 *bias) {
    REPEAT(i, STEP / 16) {
        const uint4 v = HAS_BIAS ? bias[32 * i] : make_uint4(0, 0, 0, 0);
        const uint words[] = {v.x, v.y, v.z, v.w};
        REPEAT(k, 8)
            t->scores[2 * i + k / 4][k % 4] =
                HAS_BIAS ? from_half(words[k / 2] >> 16 * (k % 2)) : 0;
    }
}

/* The sums are kept relative to the largest score so far. */
INLINE void soften(tile *t, float scale, bool is_first) {
    REPEAT(row, 2) {
        float largest = t->largest[row], total = 0;
        REPEAT(i, STEP / 4)
            largest = fmaxf(largest, t->scores[i / 2][2 * row + i % 2]);
        largest = largest_of_row(largest);
        const float fade = power_of_two((t->largest[row] - largest) * scale),
                    base = -largest * scale;
        REPEAT(i, STEP / 8) {
            const float low = power_of_two(fmaf(t->scores[i][2 * row], scale, base)),
                        high = power_of_two(fmaf(t->scores[i][2 * row + 1], scale, base));
            total += low + high;
            t->weights[2 * i + row] = pack_halves(low, high);
        }
        t->largest[row] = largest;
        t->totals[row] = is_first ? total : fmaf(t->totals[row], fade, total);
        REPEAT(i, is_first ? 0 : 2 * VALUE_PLANES)
            t->sums[i / 2][2 * row + i % 2] *= fade;
    }
}

INLINE void add_scores(tile *tiles, const chunk staged, int first) {
    REPEAT(part, STEP / 32) {
        uint keys[KEY_PLANES][4];
        REPEAT(plane, KEY_PLANES)
            load_matrices(keys[plane], &staged[plane][first + 32 * part + LANE]);
        REPEAT(t, TILES)
            REPEAT(i, 4)
                multiply_planes(tiles[t].scores[4 * part + i], tiles[t].q, &keys[0][i], 4,
                                KEY_PLANES);
    }
}

INLINE void add_values(tile *tiles, const chunk staged, int first) {
    REPEAT(part, STEP / 32) {
        REPEAT(plane, VALUE_PLANES) {
            uint values[4];
            load_transposed(values, &staged[KEY_PLANES + plane][first + 32 * part + LANE]);
            REPEAT(t, TILES)
                multiply_planes(tiles[t].sums[plane], tiles[t].weights + 8 * part, values, 1, 4);
        }
    }
}

KERNEL {
    __shared__ chunk staged[CHUNKS > 1 ? 2 : 1];
    const uint block = BLOCK_X;
    const window w = window_at(&a, BLOCK_Y, block % HEADS, block / HEADS / PARTS);
    const int first_tile = (block / HEADS % PARTS * (THREADS / 32) + WARP) * TILES;
    const bool is_cut = !takes_part(&a, &w, 0) || !takes_part(&a, &w, KEYS - 1);
    start_chunk(staged[0], in, &a, &w, 0);
    tile tiles[TILES] = {};
    const uint4 *bias[TILES];
    REPEAT(t, TILES) {
        REPEAT(row, 2) {
            const int pixel =
                query_at(&a, &a.in[0], &w, 16 * (first_tile + t) + 8 * row + LANE / 4);
            REPEAT(plane, KEY_PLANES)
                tiles[t].q[2 * plane + row] =
                    read_pair(in, &a.in[0], &w, FIRST_Q,
                              8 * plane + 2 * (LANE % 4) - phase_of(&w, FIRST_K), pixel);
            tiles[t].largest[row] = -1e20f;
        }
        bias[t] = (const uint4 *)constants + LANE +
                  (long)(w.head * QUERY_TILES + min(first_tile + t, QUERY_TILES - 1)) * CHUNKS *
                      (2 * SF_KEY_CHUNK);
    }
    uint seen = 0;
    for (int index = 0; index < CHUNKS; index++) {
        REPEAT(step, SF_KEY_CHUNK / STEP) {
            const int first = index * SF_KEY_CHUNK + step * STEP;
            REPEAT(t, TILES)
                start_scores(&tiles[t], bias[t] + 2 * first);
            if (!step) {
                await_copies();
                BARRIER();
                if (index + 1 < CHUNKS)
                    start_chunk(staged[(index + 1) % 2], in, &a, &w, index + 1);
                seen |= look_at_keys(staged[index % 2]);
            }
            if (is_cut || first + STEP > KEYS)
                REPEAT(i, STEP / 4)
                    if (!takes_part(&a, &w, first + i / 2 * 8 + 2 * (LANE % 4) + i % 2))
                        REPEAT(k, 2 * TILES)
                            tiles[k / 2].scores[i / 2][k % 2 * 2 + i % 2] = MINUS_INFINITY;
            add_scores(tiles, staged[index % 2], step * STEP);
            REPEAT(t, TILES)
                soften(&tiles[t], a.scale * LOG2_E, CHUNKS == 1 && !step);
            add_values(tiles, staged[index % 2], step * STEP);
        }
    }
    if (seen & 0x80008000)
        alarms[SF_OVERFLOW_ALARM] = 1;
    REPEAT(t, TILES) {
        REPEAT(row, 2) {
            const int pixel = query_at(&a, &a.out, &w, 16 * (first_tile + t) + 8 * row + LANE / 4);
            const float share = __fdividef(1, sum_of_row(tiles[t].totals[row]));
            REPEAT(plane, VALUE_PLANES) {
                const float *sums = tiles[t].sums[plane] + 2 * row;
                write_pair(out, &a.out, &w, 8 * plane + 2 * (LANE % 4) - phase_of(&w, FIRST_V),
                           pixel, pack_halves(sums[0] * share, sums[1] * share));
            }
            clear_padding(out, &a, &w, pixel, LANE % 4, 4);
        }
    }
}
