/* A Gaussian or a box on bytes, as two exact products with banded matrices on the tensor cores.
 *
 * A block walks down a strip, 16 rows at a step. A warp multiplies them by the row's band, and
 * keeps the 16-bit sums of the latest steps in registers, as high and low bytes. Those times the
 * column's band are 16 rows of the result. The constants hold both bands, laid out by banded.c so
 * that no sum has to change lanes between the products.
 *
 * LEFT     the bytes that a line holds before the tile; a multiple of 16
 * DEPTH    16 results of a row read so many times 32 samples
 * GROUPS   and 16 results of a column read so many times 16 rows
 * PARTS    a warp takes so many times 16 columns, 32 apart, and its neighbour those between
 * STAGES   the steps whose input is in shared memory, or on its way */

/* Both bands, for one byte of the taps. */
typedef struct bands {
    uint row[4 * DEPTH], column[2 * GROUPS];
} bands;

/* Each byte of the row sums of 8 columns, with a word for each group of rows, the oldest first. */
typedef struct history {
    uint bytes[2 * SIZE][GROUPS];
} history;

/* Parts four 16-bit numbers into their low bytes and their high ones. */
INLINE uint bytes_of(uint first, uint second, int byte) {
    return pick_bytes(first, second, byte ? 0x7531 : 0x6420);
}

/* Takes a lane's two sums from each of the upper and the lower 8 rows. */
INLINE void remember(history *past, const uint *upper, const uint *lower) {
    REPEAT(byte, 2 * SIZE) {
        const uint halves = byte < 2 ? 0x5410 : 0x7632;
        REPEAT(i, GROUPS - 1)
            past->bytes[byte][i] = past->bytes[byte][i + 1];
        past->bytes[byte][GROUPS - 1] = bytes_of(pick_bytes(upper[0], upper[1], halves),
                                                 pick_bytes(lower[0], lower[1], halves), byte % 2);
    }
}

/* Each byte of 32 samples in 16 rows. */
INLINE void load_samples(uint samples[SIZE][4], LOCAL const uint4 *line) {
    uint words[SIZE][4];
    REPEAT(i, SIZE)
        load_bytes(words[i], line + 2 * i);
    REPEAT(byte, SIZE)
        REPEAT(i, 4) {
            const uint *two = words[i % SIZE] + i / 2 * 2;
            samples[byte][i] = SIZE == 1 ? words[0][i] : bytes_of(two[0], two[1], byte);
        }
}

INLINE void sum_rows(history *past, LOCAL const uint4 *line, const bands *taps) {
    uint sums[PARTS][2][2 * SIZE - 1][4] = {{{{0}}}}; /* by the power of 256 that they stand for */
    REPEAT(i, PARTS - 1 + DEPTH) {
        uint samples[SIZE][4];
        load_samples(samples, line + 2 * SIZE * i);
        REPEAT(byte, SIZE)
            REPEAT(tap, SIZE)
                REPEAT(part, PARTS)
                    REPEAT(rows, i >= part && i - part < DEPTH ? 2 : 0)
                        multiply_bytes(sums[part][rows][byte + tap], taps[tap].row + 4 * (i - part),
                                       samples[byte] + 2 * rows, true);
    }
    REPEAT(part, PARTS) {
        uint whole[2][4] = {{0}};
        REPEAT(power, 2 * SIZE - 1)
            REPEAT(i, 8)
                whole[i / 4][i % 4] += sums[part][i / 4][power][i % 4] << 8 * power;
        REPEAT(i, 2)
            remember(past + 2 * part + i, whole[0] + 2 * i, whole[1] + 2 * i);
    }
}

/* Adds those products of the column's band that stand for this power of 256. */
INLINE void add_columns(uint sums[2 * PARTS][4], const history *past, const bands *taps,
                        int power) {
    REPEAT(tap, SIZE)
        if (power >= tap && power - tap < 2 * SIZE)
            REPEAT(pair, CEIL_DIV(GROUPS, 2))
                REPEAT(i, 2 * PARTS)
                    multiply_bytes(sums[i], taps[tap].column + 4 * pair,
                                   past[i].bytes[power - tap] + 2 * pair, 2 * pair + 1 < GROUPS);
}

/* The whole sums of 16-bit samples need 48 bits, so each power's low byte is dropped on the way. */
INLINE void sum_columns(LOCAL uint *results, const history *past, const bands *taps,
                        const sf_arguments *a) {
    uint sums[2 * PARTS][4] = {{0}};
    add_columns(sums, past, taps, SIZE == 1);
    REPEAT(power, SIZE == 1 ? 1 : 4) {
        REPEAT(i, 8 * PARTS) {
            uint *sum = &sums[i / 4][i % 4];
            *sum = SIZE == 1 ? 256 * *sum + a->u.sums.area / 2 : (*sum + (power == 3) * 128) >> 8;
        }
        add_columns(sums, past, taps, SIZE == 1 ? 0 : power + 1);
    }
    REPEAT(part, PARTS)
        REPEAT(rows, 2) {
            uint four[4];
            REPEAT(n, 4) {
                uint sum = sums[2 * part + n / 2][2 * rows + n % 2];
                four[n] = ARITHMETIC == BOX ? byte_mean(a, sum) : sum;
            }
            REPEAT(i, SIZE)
                results[8 * rows * 4 * OUT_PIECES + 8 * SIZE * part + i] =
                    word_of(SIZE == 1 ? U8 : U16, four, i, ARITHMETIC == BOX ? MEAN_BYTE : 2);
        }
}

INLINE void load_bands(bands *taps, GLOBAL const uchar *constants) {
    REPEAT(byte, SIZE) {
        GLOBAL const uint *words =
            (GLOBAL const uint *)(constants + 32 * byte * sizeof(bands)) + THREAD % 32;
        REPEAT(i, 4 * DEPTH)
            taps[byte].row[i] = words[32 * i];
        REPEAT(i, 2 * GROUPS)
            taps[byte].column[i] = words[32 * (4 * DEPTH + i)];
    }
}

KERNEL {
    enum { STAGE = 16 * IN_PIECES, RESULT = 16 * OUT_PIECES };
    SHARED uint4 fetched[STAGES * STAGE], results[2 * RESULT];
    SHARED int sources[16 * IN_PIECES];
    ENTER_ITEM();
    const int left = BLOCK_X * TILE, top = STRIP * a.u.sums.rows;
    const int steps = CEIL_DIV(min(a.u.sums.rows, a.out.height - top), 16) + GROUPS - 1;
    const reach reach = find_reach(&a, left);

    /* Where in each stage the thread's pieces lie, and its share of the products. */
    const int lane = THREAD % 32, piece = (THREAD / 64 * 2 * PARTS + THREAD / 32 % 2) * SIZE;
    const int moved_in = kept(OWN_ROW * IN_PIECES + OWN_PIECE),
              moved_out = kept(OWN_ROW * OUT_PIECES + OWN_PIECE),
              loaded = kept((lane % 8 + lane / 16 * 8) * IN_PIECES + piece + lane / 8 % 2),
              stored = kept(4 * (lane / 4 * OUT_PIECES + piece) + lane % 4 * SIZE);

    /* So many rows can be moved in whole aligned pieces, with no more checks. */
    const int bytes = min(a.out.width * PIXEL - left, TILE);
    const uint plain_in = kept(a.in.pitch && reach.end_fetched % 16 == 0 ? a.in.height : 0),
               plain_out = kept(a.out.pitch && bytes % 16 == 0 ? a.out.height : 0);
    const int room = kept(bytes - 16 * OWN_PIECE);
    bool fetches[IN_ROUNDS];
    REPEAT(i, IN_ROUNDS)
        fetches[i] = kept(count_fetched(reach, i) > 0);
    const bool has_sides = kept(count_sides(reach));

    int y_in = top - a.anchor_y + OWN_ROW, y_out = top + OWN_ROW;
#pragma unroll 1
    for (int step = 0; step < STAGES - 1; step++, y_in += 16) {
        if (step < steps)
            fetch_pieces(fetched + step * STAGE + moved_in, in, &a, reach, y_in);
        commit_fetches();
    }
#pragma unroll 1
    for (int i = THREAD; i < count_sides(reach); i += THREADS)
        sources[i] = border_byte(&a, side_at(reach, i));
    bands taps[SIZE];
    load_bands(taps, constants);
    BARRIER();

    /* Each step fetches for a later one, and writes the results of the one before. */
    history past[2 * PARTS] = {{{{0}}}};
    GLOBAL const uchar *from = in + a.in.offset + y_in * a.in.row + reach.origin + 16 * OWN_PIECE;
    GLOBAL uchar *to = out + a.out.offset + y_out * a.out.row + left + 16 * OWN_PIECE;
    int stage = 0, free_stage = (STAGES - 1) * STAGE, result = 0;
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        AWAIT_FETCHES(STAGES - 2);
        if (has_sides)
            fill_sides(fetched + stage, in, &a, sources, reach, top - a.anchor_y + 16 * step);
        BARRIER();
        if (step + STAGES - 1 < steps) {
            if ((uint)y_in < plain_in) {
                REPEAT(i, IN_ROUNDS)
                    if (fetches[i])
                        start_fetch(fetched + free_stage + moved_in + LANES * i,
                                    from + 16 * LANES * i);
            } else {
                fetch_pieces(fetched + free_stage + moved_in, in, &a, reach, y_in);
            }
        }
        commit_fetches();
        y_in += 16, from += 16 * a.in.row;
        if (step >= GROUPS) {
            if ((uint)y_out < plain_out) {
                REPEAT(i, OUT_ROUNDS)
                    if (16 * LANES * i < room)
                        WRITE(uint4, to + 16 * LANES * i) = results[result + moved_out + LANES * i];
            } else {
                write_pieces(out, &a, results + result + moved_out, left, y_out);
            }
            y_out += 16, to += 16 * a.out.row;
        }
        result = RESULT - result;
        sum_rows(past, fetched + stage + loaded, taps);
        if (step >= GROUPS - 1)
            sum_columns((LOCAL uint *)(results + result) + stored, past, taps, &a);
        free_stage = stage;
        stage = stage == (STAGES - 1) * STAGE ? 0 : stage + STAGE;
    }
    BARRIER();
    write_pieces(out, &a, results + result + moved_out, left, y_out);
}
