/* Window attention on tensor cores. A block takes a part of a window's queries, for one head after
 * another. A warp has TILES x 16 of them, and keeps their scores in registers, STEP keys at a time.
 * The block copies the whole planes that hold a head's keys and values, so q is shifted to match k,
 * with zeros for the channels of other heads.
 *
 * The bias is in f16, divided by the scale: [head][16 queries][16 keys][lane][8]. A product with
 * the identity adds it. */
#define HEADROOM 8 /* powers of two by which a weight may exceed 1 */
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

/* Each thread keeps to one key of a chunk, and to every GROUPS-th plane. */
#define GROUPS (THREADS / SF_KEY_CHUNK)
#define GROUP (THREAD / SF_KEY_CHUNK)
#define OWN_KEY (THREAD % SF_KEY_CHUNK)

INLINE void start_chunk(chunk to, const uchar *in, const sf_attention_arguments *a, const window *w,
                        int index) {
    REPEAT(role, 2) {
        const sf_gpu_patch *patch = &a->in[1 + role];
        const int first = role ? FIRST_V : FIRST_K, count = role ? VALUE_PLANES : KEY_PLANES,
                  phase = phase_of(w, first),
                  pixel = key_at(a, patch, w, index * SF_KEY_CHUNK + OWN_KEY);
        const uchar *from =
            in + channel_at(patch, w, first, 8 * GROUP - phase) + (uint)max(pixel, 0);
        REPEAT(round, CEIL_DIV(count, GROUPS)) {
            const int plane = round * GROUPS + GROUP;
            if ((round + 1) * GROUPS <= count || plane < count)
                start_copy(&to[role * KEY_PLANES + plane][OWN_KEY],
                           from + round * GROUPS * patch->stride[C],
                           pixel >= 0 & 8 * plane < phase + DEPTH);
        }
    }
    commit_copies();
}

/* An infinite key could give a weight of 0, and so go unseen. It turns `zeros` into NaN. */
INLINE void look_at_keys(const chunk keys, uint *zeros) {
    REPEAT(round, CEIL_DIV(KEY_PLANES, GROUPS)) {
        const uint4 v = keys[min(round * GROUPS + GROUP, KEY_PLANES - 1)][OWN_KEY];
        const uint words[] = {v.x, v.y, v.z, v.w};
        REPEAT(i, 4)
            asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(*zeros) : "r"(words[i]), "r"(0));
    }
}

/* What a lane keeps for a tile of queries: two rows of it. Weights are relative to `base`. */
typedef struct tile {
    int from[2], to[2];
    uint q[2 * KEY_PLANES], bias[STEP / 4], weights[STEP / 4];
    float scores[STEP / 8][4], sums[VALUE_PLANES][4], base[2], totals[2];
} tile;

INLINE void read_queries(tile *tiles, const uchar *in, const sf_attention_arguments *a,
                         const window *w) {
    const pairs of = pairs_of(&a->in[0], w, FIRST_Q, phase_of(w, FIRST_K));
    REPEAT(t, TILES)
        REPEAT(i, 2 * KEY_PLANES)
            tiles[t].q[i] = read_pair(in, of, i / 2, tiles[t].from[i % 2]);
}

INLINE void read_bias(tile *tiles, const uchar *constants, int head, int first_tile,
                      int first_key) {
    REPEAT(t, HAS_BIAS * TILES) {
        const uint row = head * QUERY_TILES + min(first_tile + t, QUERY_TILES - 1);
        const uint4 *from =
            (const uint4 *)constants + (row * (2 * CHUNKS * SF_KEY_CHUNK) + 2 * first_key + LANE);
        REPEAT(i, STEP / 16) {
            const uint4 v = from[32 * i];
            uint *to = tiles[t].bias + 4 * i;
            to[0] = v.x, to[1] = v.y, to[2] = v.z, to[3] = v.w;
        }
    }
}

INLINE void find_scores(tile *tiles, const chunk staged, int first) {
    const uint identity = LANE / 8 == LANE % 4 ? 0x3c00u << 16 * (LANE / 4 % 2) : 0;
    REPEAT(part, STEP / 32) {
        uint keys[KEY_PLANES][4];
        REPEAT(pair,
               KEY_PLANES / 2) /* a product wants both of its planes in neighbouring registers */
            REPEAT(half, 2)
                load_matrices(&keys[2 * pair + half][0],
                              &staged[2 * pair + LANE / 8 % 2]
                                     [first + 32 * part + 16 * half + LANE / 16 * 8 + LANE % 8]);
        if (KEY_PLANES % 2)
            load_matrices(keys[KEY_PLANES - 1], &staged[KEY_PLANES - 1][first + 32 * part + LANE]);
        REPEAT(t, TILES) {
            REPEAT(i, 4) {
                float *scores = tiles[t].scores[4 * part + i];
                REPEAT(k, 4)
                    scores[k] = 0;
                REPEAT(pair, KEY_PLANES / 2)
                    multiply<16>(scores, tiles[t].q + 4 * pair, &keys[2 * pair + i / 2][i % 2 * 2]);
                if (KEY_PLANES % 2)
                    multiply<8>(scores, tiles[t].q + 2 * KEY_PLANES - 2, &keys[KEY_PLANES - 1][i]);
                if (HAS_BIAS)
                    multiply<8>(scores, tiles[t].bias + 2 * (4 * part + i), &identity);
            }
        }
    }
}

INLINE void drop_absent_keys(tile *tiles, const sf_attention_arguments *a, const window *w,
                             int first) {
    REPEAT(part, STEP / 32) {
        const uint present =
            __ballot_sync(~0u, takes_part(a, w, first + 32 * part + LANE)) >> 2 * (LANE % 4);
        REPEAT(i, 16 * TILES)
            if (!(present >> (i % 16 / 4 * 8 + i % 2) & 1))
                tiles[i / 16].scores[4 * part + i % 16 / 4][i % 4] = MINUS_INFINITY;
    }
}

/* The base follows the largest score only when that has run far ahead of it. */
INLINE void soften(tile *t, float scale) {
    float largest[2];
    REPEAT(row, 2) {
        largest[row] = t->scores[0][2 * row];
        REPEAT(i, STEP / 4 - 1)
            largest[row] = fmaxf(largest[row], t->scores[(i + 1) / 2][2 * row + (i + 1) % 2]);
        largest[row] *= scale;
    }
    if (KEYS <= STEP ||
        __any_sync(~0u, fmaxf(largest[0] - t->base[0], largest[1] - t->base[1]) > HEADROOM)) {
        REPEAT(row, 2) {
            const float base = fmaxf(largest_of_row(largest[row]), t->base[row]),
                        fade = power_of_two(t->base[row] - base);
            t->base[row] = base;
            REPEAT(i, KEYS > STEP ? 2 * VALUE_PLANES : 0)
                t->sums[i / 2][2 * row + i % 2] *= fade;
            t->totals[row] *= KEYS > STEP ? fade : 1;
        }
    }
    REPEAT(i, STEP / 4) {
        const float *scores = t->scores[i / 2] + i % 2 * 2, base = t->base[i % 2];
        const float low = power_of_two(fmaf(scores[0], scale, -base)),
                    high = power_of_two(fmaf(scores[1], scale, -base));
        t->totals[i % 2] += low + high;
        t->weights[i] = pack_halves(low, high);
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

INLINE void start_head(tile *tiles) {
    REPEAT(t, TILES) {
        REPEAT(i, 4 * VALUE_PLANES)
            tiles[t].sums[i / 4][i % 4] = 0;
        REPEAT(row, 2)
            tiles[t].base[row] = -1e30f, tiles[t].totals[row] = 0;
    }
}

INLINE void write_head(const tile *tiles, uchar *out, const sf_attention_arguments *a,
                       const window *w) {
    const pairs of = pairs_of(&a->out, w, 0, phase_of(w, FIRST_V));
    REPEAT(t, TILES) {
        REPEAT(row, 2) {
            const float share = __fdividef(1, sum_of_row(tiles[t].totals[row]));
            REPEAT(plane, VALUE_PLANES) {
                const float *sums = tiles[t].sums[plane] + 2 * row;
                write_pair(out, of, plane, tiles[t].to[row],
                           pack_halves(sums[0] * share, sums[1] * share));
            }
        }
    }
}

/* The heads are dealt out to `parts` blocks. All that comes next is read ahead. */
KERNEL {
    __shared__ chunk staged[2];
    const uint block = (uint)BLOCK_X / a.parts, heads = (uint)a.per_part;
    window w = window_at(&a, BLOCK_Y, (uint)BLOCK_X % a.parts * heads, block / PARTS);
    const int first_tile = (block % PARTS * (THREADS / 32) + WARP) * TILES,
              last_head = w.head + heads - 1;
    const bool is_cut = !takes_part(&a, &w, 0) | !takes_part(&a, &w, KEYS - 1);
    start_chunk(staged[0], in, &a, &w, 0);
    tile tiles[TILES];
    REPEAT(i, 2 * TILES) {
        const int query = 16 * first_tile + 8 * i + LANE / 4;
        tiles[i / 2].from[i % 2] = query_at(&a, &a.in[0], &w, query);
        tiles[i / 2].to[i % 2] = query_at(&a, &a.out, &w, query);
    }
    read_queries(tiles, in, &a, &w);
    read_bias(tiles, constants, w.head, first_tile, 0);
    uint zeros = 0;
    for (int turn = 0;; w.head++) {
        start_head(tiles);
#pragma unroll 1
        for (int index = 0; index < CHUNKS; index++, turn ^= 1) {
            const bool ends = index + 1 == CHUNKS, goes_on = !ends || w.head < last_head;
            const window next = {w.n, w.head + (ends && goes_on), w.top, w.left};
            const int next_index = ends ? 0 : index + 1;
            await_copies();
            BARRIER();
            if (goes_on)
                start_chunk(staged[turn ^ 1], in, &a, &next, next_index);
            look_at_keys(staged[turn], &zeros);
            REPEAT(step, SF_KEY_CHUNK / STEP) {
                const int first = index * SF_KEY_CHUNK + step * STEP;
                const bool is_last = (step + 1) * STEP == SF_KEY_CHUNK;
                find_scores(tiles, staged[turn], step * STEP);
                read_bias(tiles, constants, is_last ? next.head : w.head, first_tile,
                          is_last ? next_index * SF_KEY_CHUNK : first + STEP);
                if (is_last && ends && goes_on)
                    read_queries(tiles, in, &a, &next);
                if (is_cut || first + STEP > KEYS)
                    drop_absent_keys(tiles, &a, &w, first);
                REPEAT(t, TILES)
                    soften(&tiles[t], a.scale * LOG2_E);
                add_values(tiles, staged[turn], step * STEP);
            }
        }
        write_head(tiles, out, &a, &w);
        if (w.head == last_head)
            break;
    }
    REPEAT(i, 2 * TILES)
        clear_padding(out, &a, &w, tiles[i / 2].to[i % 2], LANE % 4, 4);
    if (zeros & 0x7fff7fff)
        alarms[SF_OVERFLOW_ALARM] = 1;
}
