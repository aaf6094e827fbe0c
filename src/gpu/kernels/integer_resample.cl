/* One pass of SF_INTEGER_RESAMPLE. The first leaves bytes in the scratch, whose rows are aligned.
 * The axis in the arguments has whole weights, and each output a multiple of 4 of them, ending in
 * zeros.
 *
 * DOWN   whether this is the second pass. A thread then yields RUN samples of a row, and otherwise
 *        one pixel of ROWS rows
 * ACROSS the threads of a block that share a row */
#define HALF (1 << (WEIGHT_BITS - 1))

INLINE uint rounded(int sum) {
    return (uint)min(max(sum >> WEIGHT_BITS, 0), 255);
}

INLINE int byte_of(const uint *words, int index) {
    return (int)pick_bytes(words[index / 4], 0, 0x4440 + index % 4);
}

#if DOWN

KERNEL {
    ENTER_ITEM();
    const sf_gpu_axis axis = a.u.resample.y;
    const int x = (BLOCK_X * ACROSS + THREAD % ACROSS) * RUN,
              y = STRIP * (THREADS / ACROSS) + THREAD / ACROSS;
    if (x >= a.out.width * CHANNELS || y >= a.out.height)
        return;
    const int2 span = READ(int2, constants + axis.spans + (long)8 * y);
    GLOBAL const int *weights =
        (GLOBAL const int *)(constants + axis.weights) + (long)y * axis.taps;
    in += a.in.offset + span.x * a.in.row + x;
    int sums[RUN];
    REPEAT(i, RUN)
        sums[i] = HALF;
#pragma unroll 4
    for (int n = 0; n < span.y; n++, in += a.in.row) {
        const uint words[] = {READ(uint, in)};
        REPEAT(i, RUN)
            sums[i] += weights[n] * byte_of(words, i);
    }
    uint bits[RUN];
    REPEAT(i, RUN)
        bits[i] = rounded(sums[i]);
    write_run(out, &a, x, y, bits, 0);
}

#else

INLINE uint shift_pair(uint low, uint high, uint bits) {
#if PTX
    uint word;
    asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(bits));
    return word;
#else
    return (uint)(((ulong)high << 32 | low) >> bits);
#endif
}

/* Four pixels at a time, from the aligned words that hold them. */
INLINE void sum_words(int sums[ROWS][CHANNELS], GLOBAL const uchar *in, const long *starts,
                      GLOBAL const int4 *weights, int count) {
    uint last[ROWS];
    REPEAT(r, ROWS)
        last[r] = READ(uint, in + (starts[r] & ~(long)3));
    for (int n = 0; n < count; n += 4, in += 4 * CHANNELS) {
        const int4 four = *weights++;
        const int taps[] = {four.x, four.y, four.z, four.w};
        REPEAT(r, ROWS) {
            uint words[CHANNELS];
            REPEAT(i, CHANNELS) {
                const uint next = READ(uint, in + (starts[r] & ~(long)3) + 4 * (i + 1));
                words[i] = shift_pair(last[r], next, 8 * ((uint)starts[r] & 3));
                last[r] = next;
            }
            REPEAT(i, 4 * CHANNELS)
                sums[r][i % CHANNELS] += taps[i / CHANNELS] * byte_of(words, i);
        }
    }
}

KERNEL {
    const sf_gpu_axis axis = a.u.resample.x;
    const int x = BLOCK_X * ACROSS + THREAD % ACROSS,
              top = (STRIP * (THREADS / ACROSS) + THREAD / ACROSS) * ROWS;
    if (x >= a.out.width || top >= a.out.height)
        return;
    const int2 span = READ(int2, constants + axis.spans + (long)8 * x);
    GLOBAL const int *weights =
        (GLOBAL const int *)(constants + axis.weights) + (long)x * axis.taps;
    long starts[ROWS];
    int sums[ROWS][CHANNELS];
    REPEAT(r, ROWS) {
        starts[r] = a.in.offset + ITEM(a) * a.in.item + min(top + r, a.out.height - 1) * a.in.row +
                    span.x * a.in.pixel;
        REPEAT(c, CHANNELS)
            sums[r][c] = HALF;
    }
    /* The words may pass the end of a row, where more of the picture follows. */
    const bool is_followed = a.in.row == a.in.width * CHANNELS && top + ROWS < a.in.height;
    const int room = (is_followed ? 2 : 1) * a.in.width - span.x;
    if (a.in.pixel == CHANNELS && a.in.sample == 1 && (room - ROUND_UP(span.y, 4)) * CHANNELS >= 4)
        sum_words(sums, in, starts, (GLOBAL const int4 *)weights, span.y);
    else
        for (int n = 0; n < span.y; n++)
            REPEAT(r, ROWS)
                REPEAT(c, CHANNELS)
                    sums[r][c] += weights[n] * in[starts[r] + n * a.in.pixel + c * a.in.sample];
    out += a.out.offset + ITEM(a) * a.out.item + top * a.out.row + x * CHANNELS;
    REPEAT(r, ROWS)
        if (top + r < a.out.height)
            REPEAT(c, CHANNELS)
                out[r * a.out.row + c] = (uchar)rounded(sums[r][c]);
}

#endif
