/* The 8-bit Gaussian, shaped like separable.cl but on pairs of 16-bit sums throughout. A thread
 * takes eight samples of a row, as four words: samples 0 and 2, 1 and 3, 4 and 6, 5 and 7.
 *
 * The taps after the column's are the row's, two bytes to a word.
 *
 * The sides are much of a NARROW picture, which one tile spans. Its threads then fetch nothing
 * beyond them, and the columns there are copied from the sums of those within. */
#define LEFT ROUND_UP(ANCHOR_X *CHANNELS, 8)
#define RUNS (TILE / RUN)
#define FIRST_TAP (LEFT - ANCHOR_X * CHANNELS)
#define OCTETS CEIL_DIV(FIRST_TAP + RUN + (WIDTH - 1) * CHANNELS, 8) /* under a run */

/* Runs of two octets would meet in the same banks, so each gets a gap. */
#define PLACE(octet) (RUN == 16 ? (octet) + (octet) / 2 : (octet))

INLINE uint byte_of(float sample) {
    return as_uint(sample + SF_ROUNDER) & 0xff;
}

INLINE void fetch_bytes(uint2 *bytes, int count, GLOBAL const uchar *in, const sf_arguments *a,
                        int x, int y) {
#if HAS_BEFORE
    REPEAT(part, 2) {
        quad quads[PER_FETCH];
        fetch(quads, count, in, a, x + 4 * part, y);
        REPEAT(n, count) {
            uint word = 0;
            REPEAT(s, 4)
                word |= byte_of(quads[n].v[s]) << 8 * s;
            bytes[n].x = part ? bytes[n].x : word, bytes[n].y = word;
        }
    }
#else
    int rows[PER_FETCH];
    if (find_rows(rows, count, a, x, 8, y)) {
        REPEAT(n, count)
            bytes[n] = READ(uint2, direct_address(in, a, x, rows[n]));
        return;
    }
    REPEAT(n, count)
        bytes[n].x = bytes[n].y = 0;
    int end =
        min(8, (a->in.width + WIDTH - 1 - ANCHOR_X) * CHANNELS - x); /* no window reads more */
#pragma unroll 1
    for (int s = max(0, -ANCHOR_X * CHANNELS - x); s < end; s++) {
        float column[PER_FETCH];
        fetch_column(column, rows, count, in, a, x + s);
        uint here = 1u << s % 4 * 8, low = s < 4 ? here : 0, high = here - low;
        REPEAT(n, count) {
            bytes[n].x += byte_of(column[n]) * low;
            bytes[n].y += byte_of(column[n]) * high;
        }
    }
#endif
}

INLINE uint word_with(const uint *words, int sample) {
    return words[sample / 4 * 2 + sample % 2];
}

/* The sums of two samples in one word. Both positions are constants. */
INLINE uint pair_of(const uint *words, int first, int second) {
    return pick_bytes(word_with(words, first), word_with(words, second),
                      (first & 2 ? 0x32 : 0x10) | (second & 2 ? 0x7600 : 0x5400));
}

INLINE LOCAL ushort *sum_at(LOCAL uint4 *line, int x) {
    const int sample = x + LEFT;
    return (LOCAL ushort *)(line + PLACE(sample / 8)) + (sample & 4) + sample % 2 * 2 +
           sample / 2 % 2;
}

INLINE void copy_sides(LOCAL uint4 *lines, const sf_arguments *a) {
    for (int item = THREAD; item < ROWS * (WIDTH - 1) * CHANNELS; item += THREADS) {
        LOCAL uint4 *line = lines + item % ROWS * PLACE(THREADS);
        int channel = item / ROWS % CHANNELS, pixel = item / ROWS / CHANNELS - ANCHOR_X;
        pixel += pixel < 0 ? 0 : a->in.width;
        int source = border_index(pixel, a->in.width, a->border);
        *sum_at(line, pixel * CHANNELS + channel) =
            source < 0 ? (ushort)(256 * (int)a->outside)
                       : *sum_at(line, source * CHANNELS + channel);
    }
}

KERNEL {
    SHARED uint4 lines[ROWS][PLACE(THREADS)];
    ENTER_ITEM();
    int left = BLOCK_X * TILE, top = STRIP * ROWS, x = left - LEFT + 8 * THREAD;

    const int samples = a.in.width * CHANNELS;
    if (NARROW ? x >= 0 && x < samples : x < ROUND_UP(samples, RUN) + 8 * OCTETS - RUN - LEFT) {
        uint sums[ROWS][4] = {{0}};
        REPEAT(part, FETCHES) {
            uint2 bytes[PER_FETCH];
            const int first = part * PER_FETCH, count = min(PER_FETCH, FETCHED - first);
            fetch_bytes(bytes, count, in, &a, x, top - a.anchor_y + first);
            REPEAT(n, count) {
                uint words[] = {bytes[n].x & 0xff00ff, pick_bytes(bytes[n].x, 0, 0x4341),
                                bytes[n].y & 0xff00ff, pick_bytes(bytes[n].y, 0, 0x4341)};
                REPEAT(r, ROWS)
                    if (first + n >= r && first + n - r < HEIGHT)
                        REPEAT(i, 4)
                            sums[r][i] += words[i] * a.u.stencil.taps.whole[first + n - r];
            }
        }
        REPEAT(r, ROWS) {
            uint4 octet;
            octet.x = sums[r][0], octet.y = sums[r][1], octet.z = sums[r][2], octet.w = sums[r][3];
            lines[r][PLACE(THREAD)] = octet;
        }
    }
    prefetch_ahead(in, &a, left, top);
    BARRIER();
#if NARROW
    copy_sides(lines[0], &a);
    BARRIER();
#endif

    for (int item = THREAD; item < ROWS * RUNS; item += THREADS) {
        int row = item / RUNS, run = item % RUNS;
        if (left + run * RUN >= samples)
            continue;
        uint words[4 * OCTETS], totals[RUN];
        REPEAT(i, OCTETS) {
            uint4 octet = lines[row][run * PLACE(RUN / 8) + PLACE(i)];
            words[4 * i] = octet.x, words[4 * i + 1] = octet.y;
            words[4 * i + 2] = octet.z, words[4 * i + 3] = octet.w;
        }
        REPEAT(i, RUN)
            totals[i] = 1 << 15;
        REPEAT(pair, WIDTH / 2) {
            REPEAT(i, RUN) {
                const int at = FIRST_TAP + 2 * pair * CHANNELS + i;
                totals[i] = add_pair(totals[i], pair_of(words, at, at + CHANNELS),
                                     a.u.stencil.taps.whole[HEIGHT + pair]);
            }
        }
        REPEAT(i,
               RUN) { /* the odd tap out. If it is the only one, it is 256, which no byte holds */
            const int at = FIRST_TAP + (WIDTH - 1) * CHANNELS + i;
            uint word = word_with(words, at), tap = a.u.stencil.taps.whole[HEIGHT + WIDTH / 2];
            totals[i] = WIDTH > 1 ? add_pair(totals[i], word, at & 2 ? tap << 8 : tap)
                                  : totals[i] + (at & 2 ? word >> 16 : word & 0xffff) * tap;
        }
#if HAS_AFTER
        float v[RUN];
        REPEAT(i, RUN)
            v[i] = small_to_float(totals[i] >> 16);
        put(out, &a, left + run * RUN, top + row, v);
#else
        write_run(out, &a, left + run * RUN, top + row, totals, 2);
#endif
    }
}
