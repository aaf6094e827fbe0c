/* Finding peaks and ordering them. A key holds the inverted bits of a peak's value, which is
 * positive, above its position: keys are distinct, and rising keys are the order of the table. So
 * the order in which threads find them does not matter. The scratch starts with some counters. */
#define KEYS(offset) ((GLOBAL ulong *)(scratch + a.scratch + (offset)))
#define COUNTERS ((volatile GLOBAL int *)(scratch + a.scratch))
#define COUNTER(index) ((GLOBAL int *)COUNTERS + (index))
#define STRONGEST 2 /* after the counts of FIND and SIFT: the bits of a value */

#if PASS == CLEAR

KERNEL {
    if (THREAD <= STRONGEST)
        COUNTERS[THREAD] = 0;
}

#elif PASS == FIND

INLINE float value_at(GLOBAL const uchar *in, const sf_arguments *a, int x, int y) {
    return read_sample(TYPE, in + sample_offset(&a->in, 1, x, y));
}

/* A block looks at THREADS x ROWS pixels, and takes room for its peaks with one atomic. It knows
 * only the strongest value so far, and so leaves some peaks for SIFT to drop. */
KERNEL {
    SHARED ulong found[THREADS * ROWS / 4];
    SHARED int count, first, strongest;
    int rim = a.u.peaks.margin - 1, x = rim + BLOCK_X * THREADS + THREAD,
        top = rim + BLOCK_Y * ROWS;
    int right = a.in.width - 1 - rim, bottom = a.in.height - 1 - rim;
    if (THREAD == 0)
        count = 0, strongest = HAS_FLOOR ? COUNTERS[STRONGEST] : 0;
    float values[ROWS], most = 0;
    REPEAT(r, ROWS) {
        values[r] = x <= right && top + r <= bottom ? value_at(in, &a, x, top + r) : 0.0f;
        most = fmax(most, values[r]);
    }
    BARRIER();
#if HAS_FLOOR
    if ((int)as_uint(most) > COUNTERS[STRONGEST]) {
        ATOMIC_MAX(&strongest, (int)as_uint(most));
        ATOMIC_MAX(COUNTER(STRONGEST), (int)as_uint(most));
    }
    BARRIER();
#endif
    float floor = a.u.peaks.quality * as_float((uint)strongest);
    REPEAT(r, ROWS) {
        float value = values[r];
        if (!(value > floor) || value < values[max(r - 1, 0)] ||
            value < values[min(r + 1, ROWS - 1)] || x == rim || x == right || top + r == rim ||
            top + r == bottom)
            continue;
        float earlier = 0, later = 0;
        REPEAT(n, 4) {
            earlier = fmax(earlier, value_at(in, &a, x + n % 3 - 1, top + r + n / 3 - 1));
            later = fmax(later, value_at(in, &a, x - n % 3 + 1, top + r - n / 3 + 1));
        }
        if (value > later && (TAKES_TIES ? value >= earlier : value > earlier))
            found[ATOMIC_ADD(&count, 1)] = peak_key(value, x, top + r, a.in.width);
    }
    BARRIER();
    if (THREAD == 0 && count)
        first = ATOMIC_ADD(COUNTER(0), count);
    BARRIER();
    for (int i = THREAD; i < count; i += THREADS)
        KEYS(a.u.peaks.to)[first + i] = found[i];
}

#elif PASS == SIFT

/* The host does not know the count yet, so a grid of `run` threads steps through the keys. */
KERNEL {
    float floor = a.u.peaks.quality * as_float((uint)*COUNTER(STRONGEST));
    for (int at = BLOCK_X * THREADS + THREAD, end = *COUNTER(0); at < end; at += a.u.peaks.run) {
        ulong key = KEYS(a.u.peaks.from)[at];
        if (as_float(~(uint)(key >> 32)) > floor)
            KEYS(a.u.peaks.to)[ATOMIC_ADD(COUNTER(1), 1)] = key;
    }
}

#elif PASS == SORT

/* A block sorts a run of SORTED keys with a bitonic network. */
KERNEL {
    SHARED ulong keys[SORTED];
    int first = BLOCK_X * SORTED, count = min(SORTED, a.u.peaks.count - first);
    for (int i = THREAD; i < SORTED; i += THREADS)
        keys[i] = i < count ? KEYS(a.u.peaks.from)[first + i] : ~(ulong)0;
    BARRIER();
    for (int size = 2; size <= SORTED; size *= 2) {
        for (int gap = size / 2; gap; gap /= 2) {
            for (int pair = THREAD; pair < SORTED / 2; pair += THREADS) {
                int i = 2 * pair - (pair & (gap - 1));
                ulong low = keys[i], high = keys[i + gap];
                if ((low > high) == !(i & size))
                    keys[i] = high, keys[i + gap] = low;
            }
            BARRIER();
        }
    }
    for (int i = THREAD; i < count; i += THREADS)
        KEYS(a.u.peaks.to)[first + i] = keys[i];
}

#elif PASS == MERGE

/* Merges WAYS sorted runs at a time: a key goes after all those below it, which it counts with
 * one binary search in each run. The searches go step by step together, so their loads overlap. */
KERNEL {
    int at = BLOCK_X * THREADS + THREAD, run = a.u.peaks.run;
    if (at >= a.u.peaks.count)
        return;
    long group = at & -((long)run * WAYS), rank = group;
    GLOBAL const ulong *keys = KEYS(a.u.peaks.from);
    ulong key = keys[at];
    int below[WAYS] = {0};
    for (int step = run; step; step /= 2) {
        REPEAT(way, WAYS) {
            long probe = group + (long)way * run + below[way] + step - 1;
            bool valid = below[way] + step <= run && probe < a.u.peaks.count;
            below[way] += keys[valid ? probe : at] < key ? step : 0;
        }
    }
    REPEAT(way, WAYS)
        rank += below[way];
    KEYS(a.u.peaks.to)[rank] = key;
}

#else

KERNEL {
    int row = BLOCK_X * THREADS + THREAD;
    if (row >= a.u.peaks.count)
        return;
    ulong key = KEYS(a.u.peaks.from)[row];
    WRITE(float, out + sample_offset(&a.out, 1, 0, row)) = (float)((uint)key % (uint)a.in.width);
    WRITE(float, out + sample_offset(&a.out, 1, 1, row)) = (float)((uint)key / (uint)a.in.width);
    WRITE(uint, out + sample_offset(&a.out, 1, 2, row)) = ~(uint)(key >> 32);
}

#endif
