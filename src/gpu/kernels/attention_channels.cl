/* Channel attention. A block takes a part of a window of a head, BATCH pixels at a time. Its SUMS
 * are a row of q * k for each channel of k, then q * q and k * k. */
#define QUADS CEIL_DIV(DEPTH, 4)
#define PITCH (4 * QUADS)
#define BATCH (DEPTH > 32 ? 16 : 64)
#define PER_THREAD CEIL_DIV(SUMS / 4, THREADS)

INLINE int pixel_of(const sf_attention_arguments *a, const sf_gpu_patch *patch, const window *w,
                    uint at, uint end) {
    return pixel_at(a, patch, w, at / a->across.length, at % a->across.length, at < end);
}

INLINE void stage(LOCAL float *rows, GLOBAL const uchar *in, const sf_attention_arguments *a,
                  const window *w, int role, uint first, uint end) {
    for (int i = THREAD; i < BATCH * QUADS; i += THREADS) {
        int pixel = pixel_of(a, &a->in[role], w, first + i / QUADS, end);
        REPEAT(k, 4) {
            int c = i % QUADS * 4 + k, start = role == 0 ? FIRST_Q : role == 1 ? FIRST_K : FIRST_V;
            rows[4 * i + k] =
                pixel < 0 || c >= DEPTH
                    ? 0.0f
                    : read_feature(in + channel_at(&a->in[role], w, start, c) + pixel);
        }
    }
}

INLINE void add_product(float *sums, LOCAL const float *four, float factor) {
    float4 v = *(LOCAL const float4 *)four;
    sums[0] = MULTIPLY_ADD(v.x, factor, sums[0]), sums[1] = MULTIPLY_ADD(v.y, factor, sums[1]);
    sums[2] = MULTIPLY_ADD(v.z, factor, sums[2]), sums[3] = MULTIPLY_ADD(v.w, factor, sums[3]);
}

/* Four of the sums, from `at` on, over a batch. */
INLINE void add_batch(float *sums, LOCAL const float *q, LOCAL const float *k, int at) {
    const int row = at / PITCH, column = at % PITCH;
    LOCAL const float *squared = (row == DEPTH ? q : k) + column;
    float batch[4] = {0};
    if (row < DEPTH)
        for (int p = 0; p < BATCH * PITCH; p += PITCH)
            add_product(batch, q + p + column, k[p + row]);
    else
        for (int p = 0; p < BATCH * PITCH; p += PITCH)
            REPEAT(i, 4)
                batch[i] = MULTIPLY_ADD(squared[p + i], squared[p + i], batch[i]);
    REPEAT(i, 4)
        sums[i] += batch[i];
}

/* Turns a column of the sums into weights. */
INLINE void soften(LOCAL float *sums, int column, float temperature) {
    LOCAL const float *squares = sums + DEPTH * PITCH;
    float factor = temperature / fmax(sqrt(squares[column]), LEAST_NORM), largest = MINUS_INFINITY,
          total = 0;
    for (int c = 0; c < DEPTH; c++)
        largest = fmax(largest, sums[c * PITCH + column] *=
                                factor / fmax(sqrt(squares[PITCH + c]), LEAST_NORM));
    for (int c = 0; c < DEPTH; c++)
        total += sums[c * PITCH + column] = exp(sums[c * PITCH + column] - largest);
    for (int c = 0; c < DEPTH; c++)
        sums[c * PITCH + column] /= total;
}

KERNEL {
    SHARED float sums[SUMS] ALIGNED, rows[2][BATCH * PITCH] ALIGNED;
    const uint windows = a.down.count * a.across.count, unit = (uint)BLOCK_X % (HEADS * windows),
               part = (uint)BLOCK_X / (HEADS * windows);
    const window w = window_at(&a, BLOCK_Y, unit / windows, unit % windows);
    const uint first = part * (uint)a.per_part,
               end = min(first + (uint)a.per_part, (uint)(a.down.length * a.across.length));
    GLOBAL float *parts = (GLOBAL float *)(scratch + a.sums) +
                          ((long)BLOCK_Y * HEADS * windows + unit) * a.parts * SUMS;
    float own[PER_THREAD][4] = {{0}};
    for (uint at = first; at < (a.phase == SF_MIX_PARTS ? first : end); at += BATCH) {
        stage(rows[0], in, &a, &w, 0, at, end);
        stage(rows[1], in, &a, &w, 1, at, end);
        BARRIER();
        REPEAT(i, PER_THREAD)
            if (4 * (i * THREADS + THREAD) < SUMS)
                add_batch(own[i], rows[0], rows[1], 4 * (i * THREADS + THREAD));
        BARRIER();
    }
    REPEAT(i, 4 * PER_THREAD) {
        int at = 4 * (i / 4 * THREADS + THREAD) + i % 4;
        if (at < SUMS && a.phase == SF_SUM_PARTS)
            parts[part * SUMS + at] = own[i / 4][i % 4];
        if (at < SUMS)
            sums[at] = a.phase == SF_MIX_PARTS ? parts[at] : own[i / 4][i % 4];
    }
    BARRIER();
    for (int column = THREAD; column < DEPTH; column += THREADS)
        soften(sums, column, READ(float, constants + 4 * w.head));
    for (uint at = first; at < (a.phase == SF_SUM_PARTS ? first : end); at += BATCH) {
        stage(rows[0], in, &a, &w, 2, at, end);
        BARRIER();
        for (int i = THREAD; i < BATCH * QUADS; i += THREADS) {
            const int pixel = pixel_of(&a, &a.out, &w, at + i / QUADS, end), column = i % QUADS * 4;
            float mixed[4] = {0};
            for (int c = 0; c < DEPTH; c++)
                add_product(mixed, sums + c * PITCH + column, rows[0][i / QUADS * PITCH + c]);
            REPEAT(k, 4)
                if (pixel >= 0 && column + k < DEPTH)
                    write_feature(out + channel_at(&a.out, &w, 0, column + k) + pixel, mixed[k]);
            clear_padding(out, &a, &w, pixel, i % QUADS, QUADS);
        }
        BARRIER();
    }
}
