/* See ir/top.h. A block takes a row of scores, and finds the next best once for each result. */

/* Greater for what comes earlier, and never 0. */
INLINE ulong key_of(uint bits, int index) {
    uint size = bits & 0x7fffffff;
    uint order = size > 0x7f800000 ? ~0u : bits >> 31 ? 0x80000000 - size : 0x80000000 + size;
    return (ulong)order << 32 | (0x7fffffff - index);
}

KERNEL {
    SHARED ulong keys[THREADS];
    ENTER_ITEM();
    in += a.in.offset + STRIP * a.in.row;
    out += a.out.offset + STRIP * a.out.row;
    ulong latest = ~(ulong)0;
    for (int rank = 0; rank < a.out.width; rank++, out += a.out.pixel) {
        ulong best = 0;
        for (int i = THREAD; i < a.in.width; i += THREADS) {
            const ulong key = key_of(READ(uint, in + i * a.in.pixel), i);
            best = key < latest && key > best ? key : best;
        }
        keys[THREAD] = best;
        BARRIER();
        for (int step = THREADS / 2; step; step /= 2) {
            if (THREAD < step && keys[THREAD + step] > keys[THREAD])
                keys[THREAD] = keys[THREAD + step];
            BARRIER();
        }
        latest = keys[0];
        if (!THREAD) {
            const int index = 0x7fffffff - (int)(uint)latest;
            WRITE(float, out) = (float)index;
            WRITE(uint, out + a.out.sample) = READ(uint, in + index * a.in.pixel);
        }
        BARRIER();
    }
}
