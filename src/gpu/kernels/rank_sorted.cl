/* Medians of wide samples, in time that grows with the window's side.
 *
 * A block sorts a square of one channel. A sample's place in that order then stands for it, and a
 * bin of a histogram for PER_BIN places. A thread slides its histogram down a column, and looks
 * through the places of the median's bin for those that its window holds. */
#define SIDE 64
#define PLACES (SIDE * SIDE)
#define PER_BIN (PLACES / 256)
#define RESULTS (SIDE - WIDTH + 1) /* along each side */
#define NO_PLACE 0xffff            /* of a NaN */

/* A key of 16 bits has room for its index, which saves moving that by itself. */
INLINE void sort(LOCAL uint *sorted, LOCAL ushort *indices) {
    for (int length = 2; length <= PLACES; length *= 2) {
        for (int gap = length / 2; gap; gap /= 2) {
            BARRIER();
#pragma unroll 4
            for (int n = THREAD; n < PLACES / 2; n += THREADS) {
                const int i = 2 * n - (n & (gap - 1)), j = i + gap;
                const uint first = sorted[i], second = sorted[j];
                if ((first > second) != !(i & length))
                    continue;
                sorted[i] = second, sorted[j] = first;
                if (SIZE == 4) {
                    ushort index = indices[i];
                    indices[i] = indices[j], indices[j] = index;
                }
            }
        }
    }
    BARRIER();
}

/* Returns by how much the count of numbers changes. */
INLINE int count_row(histogram *counts, LOCAL const ushort *places, int change) {
    int numbers = 0;
#pragma unroll 8
    for (int i = 0; i < WIDTH; i++) {
        const uint place = places[i];
        if (TYPE != F32 || place != NO_PLACE)
            count(counts, place / PER_BIN, change), numbers += change;
    }
    return numbers;
}

/* The index of the median of the window that starts at (x, y) of the square. */
INLINE uint find_index(histogram *counts, LOCAL const ushort *indices, int numbers, int x, int y) {
    int rank = (numbers - 1) / 2;
    uint median = 0;
    indices += find(counts, &rank) * PER_BIN;
    REPEAT(i, PER_BIN) {
        const uint index = indices[i];
        median = rank ? median : index; /* the last time is for a place in the window */
        rank -= index % SIDE - x < WIDTH && index / SIDE - y < HEIGHT;
    }
    return median;
}

KERNEL {
    SHARED uint words[PLACES]; /* the keys, and then the histograms */
    SHARED ushort indices[PLACES], places[PLACES];
    ENTER_ITEM();
    const int left = BLOCK_X / CHANNELS * RESULTS, top = STRIP * RESULTS,
              channel = BLOCK_X % CHANNELS;
#pragma unroll 2
    for (int i = THREAD; i < PLACES; i += THREADS) {
        uint key = to_keys(
            fetch_bits(in, &a, left - ANCHOR_X + i % SIDE, top - ANCHOR_Y + i / SIDE, channel));
        words[i] = SIZE == 4 ? key : key << 16 | i;
        indices[i] = (ushort)i;
    }
    sort(words, indices);
    for (int i = THREAD; i < PLACES; i += THREADS) {
        indices[i] = SIZE == 4 ? indices[i] : (ushort)words[i];
        places[indices[i]] = (ushort)(IS_NUMBER(words[i]) ? i : NO_PLACE);
    }
    BARRIER();
    for (int x = THREAD; x < min(RESULTS, a.out.width - left); x += THREADS) {
        histogram counts = {words + x, 0, 0};
        int numbers = 0;
        clear(&counts);
#pragma unroll 1
        for (int y = 1 - HEIGHT; y < min(RESULTS, a.out.height - top); y++) {
            numbers += count_row(&counts, places + (y + HEIGHT - 1) * SIDE + x, 1);
            if (y < 0)
                continue;
            const int index = numbers ? find_index(&counts, indices, numbers, x, y) : y * SIDE + x;
            write_bits(
                TYPE,
                out + sample_offset(&a.out, CHANNELS, (left + x) * CHANNELS + channel, top + y),
                fetch_bits(in, &a, left - ANCHOR_X + index % SIDE, top - ANCHOR_Y + index / SIDE,
                           channel));
            numbers += count_row(&counts, places + y * SIDE + x, -1);
        }
    }
}
