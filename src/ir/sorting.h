/* Medians of 3x3 to 7x7 by sorting networks, for the CPU's kernels and the GPU's alike.
 *
 * The includer defines `keys`, which holds several samples side by side; `source`; and
 *   keys lower(int type, keys a, keys b), and upper()
 *   keys tap(int type, source *from, int row, int column)
 * Every count must be a constant. The loops then unroll, and the compiler drops each half of an
 * exchange that no median depends on. */
#ifndef SF_SORTING_H
#define SF_SORTING_H

#define SF_NETWORK_SIDE 7 /* at most */
#define SF_NETWORK_ROWS 4

SF_INLINE void exchange(int type, keys *v, int first, int second) {
    keys least = lower(type, v[first], v[second]);
    v[second] = upper(type, v[first], v[second]);
    v[first] = least;
}

SF_INLINE void sort_row(int type, keys *v, int side) {
    if (side == 7) {
        exchange(type, v, 0, 6), exchange(type, v, 2, 3), exchange(type, v, 4, 5);
        exchange(type, v, 0, 2), exchange(type, v, 1, 4), exchange(type, v, 3, 6);
        exchange(type, v, 0, 1), exchange(type, v, 2, 5), exchange(type, v, 3, 4);
        exchange(type, v, 1, 2), exchange(type, v, 4, 6);
        exchange(type, v, 2, 3), exchange(type, v, 4, 5);
        exchange(type, v, 1, 2), exchange(type, v, 3, 4), exchange(type, v, 5, 6);
    } else if (side == 5) {
        exchange(type, v, 0, 3), exchange(type, v, 1, 4);
        exchange(type, v, 0, 2), exchange(type, v, 1, 3);
        exchange(type, v, 0, 1), exchange(type, v, 2, 4);
        exchange(type, v, 1, 2), exchange(type, v, 3, 4);
        exchange(type, v, 2, 3);
    } else {
        exchange(type, v, 0, 1), exchange(type, v, 1, 2), exchange(type, v, 0, 1);
    }
}

/* Batcher's merge of two sorted lists of `count`, up to 16. */
SF_INLINE void merge(int type, keys *merged, const keys *a, const keys *b, int count) {
    REPEAT(i, count) {
        merged[2 * i] = lower(type, a[i], b[i]);
        merged[2 * i + 1] = upper(type, a[i], b[i]);
    }
    REPEAT(round, 4)
        REPEAT(i, count)
            if (i + (8 >> round) < count)
                exchange(type, merged, 2 * i + 1, 2 * (i + (8 >> round)));
}

/* The median of a window, from one of its rows and the middle side + 1 of the rest, both sorted. */
SF_INLINE keys median_of(int type, const keys *row, const keys *middle, int side) {
    keys median = middle[side];
    REPEAT(i, side)
        median = lower(type, median, upper(type, middle[i], row[side - 1 - i]));
    return median;
}

/* The middle side + 1 of a window's pairs of rows, which lie one after another, each sorted. */
SF_INLINE void find_middle(int type, keys *middle, const keys *pairs, int side) {
    keys four[4 * SF_NETWORK_SIDE], more[4 * SF_NETWORK_SIDE], last[16];
    if (side > 3)
        merge(type, four, pairs, pairs + 2 * side, 2 * side);
    if (side == 7) {
        /* Ranks 17 to 24 of 42. The least 3 of `four` lie below them, as do the least 14 of `more`.
         */
        merge(type, more, four + 3, pairs + 28, 14);
        merge(type, last, more + 14, four + 17, 8);
    }
    REPEAT(i, side + 1)
        middle[i] = side == 3 ? pairs[1 + i] : side == 5 ? four[7 + i] : last[i];
}

/* Of an even number of windows, one below another. Each row is sorted once, and so is each pair of
 * rows. Two windows share all their rows but one. */
SF_INLINE void find_medians(int type, keys *medians, source *from, int side, int count) {
    keys rows[SF_NETWORK_ROWS + SF_NETWORK_SIDE][SF_NETWORK_SIDE];
    keys pairs[(SF_NETWORK_ROWS + SF_NETWORK_SIDE) * SF_NETWORK_SIDE], middle[SF_NETWORK_SIDE + 1];
    REPEAT(j, count + side - 1) {
        const int top = j - (side - 1);
        REPEAT(i, side)
            rows[j][i] = tap(type, from, j, i);
        sort_row(type, rows[j], side);
        if (j && j % 2 == 0)
            merge(type, pairs + (j - 2) * side, rows[j - 1], rows[j], side);
        if (top >= 0 && top % 2 == 0)
            find_middle(type, middle, pairs + top * side, side);
        if (top >= 0)
            medians[top] = median_of(type, rows[top % 2 ? j : top], middle, side);
    }
}

#endif
