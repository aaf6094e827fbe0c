/* Channel attention on cooperative matrices. The subgroups deal out the tiles of each product.
 * Heads are padded to PITCH channels, and the sums have room for as many rows. */
#include "common.glsl"
#include "features.glsl"
#include "matrices.glsl"
#include "attention_channels.glsl"

const int BATCH = DEPTH > 32 ? 32 : 64, PLANES = PITCH / 8, ROW_WORDS = PLANES | 1;
const int SUBGROUPS = THREADS / SUBGROUP, COLUMNS = PITCH / MATRIX_N;
const int TILES = PITCH / MATRIX_M * COLUMNS, PER_SUBGROUP = CEIL_DIV(TILES, SUBGROUPS);

/* A batch of q or v, and then one of k or the weights. */
const int SECOND = BATCH * ROW_WORDS;
shared uvec4 rows[SECOND + LARGER(BATCH, PITCH) * ROW_WORDS];

void stage(int start, int role, int first) {
    for (int i = THREAD; i < BATCH * PLANES; i += THREADS) {
        const int pixel = remainder(i, BATCH), plane = quotient(i, BATCH);
        rows[start + pixel * ROW_WORDS + plane] =
            pack_run(read_head(role, pixel_of(sources[role], first + pixel), plane));
    }
}

/* Over a batch, of two channels of q or, after those, of k. */
vec2 sum_squares(int pair) {
    const int word = quotient(pair, PITCH / 2) * SECOND + remainder(pair, PITCH / 2) / 4;
    vec2 total = vec2(0);
    for (int p = 0; p < BATCH; p++) {
        const vec2 v = unpackFloat2x16(rows[word + p * ROW_WORDS][pair & 3]);
        total += v * v;
    }
    return total;
}

#define TOP(tile) (quotient(tile, COLUMNS) * MATRIX_M)
#define LEFT(tile) (remainder(tile, COLUMNS) * MATRIX_N)

void sum_pixels(int first) {
    sum_matrix own[PER_SUBGROUP];
    vec2 squares = vec2(0);
    REPEAT(i, PER_SUBGROUP)
        own[i] = sum_matrix(0);
    for (; first < end; first += BATCH) {
        stage(0, QUERY, first);
        stage(SECOND, KEY, first);
        barrier();
        [[dont_unroll]] for (int p = 0; p < BATCH * ROW_WORDS; p += MATRIX_K * ROW_WORDS) {
            REPEAT(i, PER_SUBGROUP) {
                const int tile = min(i * SUBGROUPS + int(gl_SubgroupID), TILES - 1);
                left_matrix k;
                right_matrix q;
                coopMatLoad(k, rows, SECOND + p + TOP(tile) / 8, ROW_WORDS, BY_COLUMNS);
                coopMatLoad(q, rows, p + LEFT(tile) / 8, ROW_WORDS, BY_ROWS);
                own[i] = coopMatMulAdd(k, q, own[i]);
            }
        }
        if (THREAD < PITCH)
            squares += sum_squares(THREAD);
        barrier();
    }
    REPEAT(i, PER_SUBGROUP) {
        const int tile = i * SUBGROUPS + int(gl_SubgroupID);
        if (tile < TILES)
            coopMatStore(own[i], sums, TOP(tile) * PITCH + LEFT(tile), PITCH, BY_ROWS);
    }
    barrier();
    REPEAT(i, 2)
        if (THREAD < PITCH)
            SUM(DEPTH, 2 * THREAD + i) = squares[i];
}

/* Once the weights are in f16, the results of a batch pass through the sums' memory. */
void mix_pixels(int first) {
    for (int i = THREAD; i < PITCH * PLANES; i += THREADS) {
        const int row = quotient(i, PLANES), plane = remainder(i, PLANES);
        run weights;
        REPEAT(c, 8)
            CHANNEL(weights, c) = SUM(row, 8 * plane + c);
        rows[SECOND + row * ROW_WORDS + plane] =
            pack_run(without_padding(weights, row < DEPTH ? DEPTH - 8 * plane : 0));
    }
    for (; first < end; first += BATCH) {
        stage(0, VALUE, first);
        barrier();
        for (int tile = int(gl_SubgroupID); tile < BATCH / MATRIX_M * COLUMNS; tile += SUBGROUPS) {
            sum_matrix mixed = sum_matrix(0);
            for (int c = 0; c < PITCH; c += MATRIX_K) {
                left_matrix v;
                right_matrix weights;
                coopMatLoad(v, rows, TOP(tile) * ROW_WORDS + c / 8, ROW_WORDS, BY_ROWS);
                coopMatLoad(weights, rows, SECOND + c * ROW_WORDS + LEFT(tile) / 8, ROW_WORDS,
                            BY_ROWS);
                mixed = coopMatMulAdd(v, weights, mixed);
            }
            coopMatStore(mixed, sums, LEFT(tile) * BATCH + TOP(tile), BATCH, BY_COLUMNS);
        }
        barrier();
        for (int i = THREAD; i < BATCH * RUNS; i += THREADS) {
            const int pixel = remainder(i, BATCH), index = quotient(i, BATCH);
            run mixed;
            REPEAT(c, 8)
                CHANNEL(mixed, c) = sums[(8 * index + c) * BATCH + pixel];
            write_head(pixel_of(target, first + pixel), index, mixed);
        }
    }
}
