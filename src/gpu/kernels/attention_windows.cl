/* Window attention. A thread takes a query, and the block shares CHUNK keys and values at a time.
 * The sums are kept relative to the largest score so far. The bias is [head][key][query], times
 * log2(e). */
#define QUADS CEIL_DIV(DEPTH, 4)
#define PARTS CEIL_DIV(QUERIES, THREADS)

#if DEPTH <= 64
#define FOR_DEPTH REPEAT
#else
#define FOR_DEPTH(i, count) _Pragma("unroll 1") for (int i = 0; i < (count); i++)
#endif

INLINE void stage(LOCAL float *rows, GLOBAL const uchar *in, GLOBAL int *alarms,
                  const sf_attention_arguments *a, const window *w, int role, int first_key) {
    for (int i = THREAD; i < CHUNK * 4 * QUADS; i += THREADS) {
        int c = i / (4 * CHUNK) * 4 + i % 4, key = i / 4 % CHUNK;
        int pixel = key_at(a, &a->in[role], w, first_key + key);
        float value =
            pixel < 0 || c >= DEPTH
                ? 0.0f
                : read_feature(in + channel_at(&a->in[role], w, role == 1 ? FIRST_K : FIRST_V, c) +
                               pixel);
        watch(alarms, &value, 1);
        rows[key * 4 * QUADS + c] = value;
    }
}

KERNEL {
    SHARED float4 keys[CHUNK][QUADS], values[CHUNK][QUADS];
    const uint block = BLOCK_X;
    const window w = window_at(&a, BLOCK_Y, block % HEADS, block / HEADS / PARTS);
    const int query = block / HEADS % PARTS * THREADS + THREAD,
              from = query_at(&a, &a.in[0], &w, query), to = query_at(&a, &a.out, &w, query);
    GLOBAL const float *bias =
        (GLOBAL const float *)constants + (long)w.head * KEYS * QUERIES + min(query, QUERIES - 1);
    float q[4 * QUADS], sums[4 * QUADS], largest = -1e30f, total = 0;
    FOR_DEPTH(c, 4 * QUADS) {
        q[c] = from < 0 || c >= DEPTH
                   ? 0.0f
                   : read_feature(in + channel_at(&a.in[0], &w, FIRST_Q, c) + from) *
                         (a.scale * LOG2_E);
        sums[c] = 0;
    }
    for (int first = 0; first < KEYS; first += CHUNK) {
        BARRIER();
        stage((LOCAL float *)keys, in, alarms, &a, &w, 1, first);
        stage((LOCAL float *)values, in, alarms, &a, &w, 2, first);
        BARRIER();
        for (int key = 0; key < min(KEYS - first, CHUNK) && to >= 0; key += STEP) {
            float scores[STEP], before = largest;
            REPEAT(i, STEP)
                scores[i] = !takes_part(&a, &w, first + key + i) ? MINUS_INFINITY
                            : HAS_BIAS ? bias[(long)(first + key + i) * QUERIES]
                                       : 0.0f;
            FOR_DEPTH(c, QUADS) {
                REPEAT(i, STEP) {
                    float4 k = keys[key + i][c];
                    scores[i] =
                        MULTIPLY_ADD(k.y, q[4 * c + 1], MULTIPLY_ADD(k.x, q[4 * c], scores[i]));
                    scores[i] =
                        MULTIPLY_ADD(k.w, q[4 * c + 3], MULTIPLY_ADD(k.z, q[4 * c + 2], scores[i]));
                }
            }
            REPEAT(i, STEP)
                largest = fmax(largest, scores[i]);
            float fade = exp2(before - largest);
            total *= fade;
            REPEAT(i, STEP)
                total += scores[i] = exp2(scores[i] - largest);
            FOR_DEPTH(c, QUADS) {
                REPEAT(i, 4)
                    sums[4 * c + i] *= fade;
                REPEAT(i, STEP) {
                    float4 v = values[key + i][c];
                    sums[4 * c] = MULTIPLY_ADD(v.x, scores[i], sums[4 * c]);
                    sums[4 * c + 1] = MULTIPLY_ADD(v.y, scores[i], sums[4 * c + 1]);
                    sums[4 * c + 2] = MULTIPLY_ADD(v.z, scores[i], sums[4 * c + 2]);
                    sums[4 * c + 3] = MULTIPLY_ADD(v.w, scores[i], sums[4 * c + 3]);
                }
            }
        }
    }
    if (to < 0)
        return;
    const float share = 1 / total;
    FOR_DEPTH(c, DEPTH)
    write_feature(out + channel_at(&a.out, &w, 0, c) + to, sums[c] * share);
    clear_padding(out, &a, &w, to, 0, 1);
}
