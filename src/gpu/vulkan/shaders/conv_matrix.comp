/* A convolution as products of cooperative matrices in f16, with sums in f32.
 *
 * A block takes one tile and OUTPUTS sums. Each subgroup takes ROWS rows of MATRIX_M positions,
 * and COLUMNS matrices of the sums. The input comes through shared memory in stages of DEPTH
 * channels and HELD columns of taps. A pixel's channels lie together there, so a tap is just an
 * address.
 *
 * For each group of OUTPUTS, the weights are [stage][output][column][row][channel]. Sizes are in
 * words of 16 bytes, and each stride is odd, so that a matrix's rows lie in different banks. */
#include "common.glsl"
#include "features.glsl"
#include "matrices.glsl"
#include "conv.glsl"

GIVEN(30, DEPTH)
GIVEN(31, SHARED_WORDS)

const int COLUMNS = OUTPUTS / MATRIX_N, PLANES = DEPTH / 8, PARTS = TAPS_X / HELD;
const int STAGES = CEIL_DIV(INPUTS, DEPTH) * PARTS;
const int PIXEL_WORDS = PLANES | 1, PATCH_WORDS = PATCH_PIXELS * PIXEL_WORDS;
const int OUTPUT_WORDS = HELD * TAPS_Y * PLANES | 1;
const int STAGE_WORDS = OUTPUTS * OUTPUT_WORDS;
const int PATCH_ROUNDS = CEIL_DIV(PATCH_PIXELS, THREADS);
const int WEIGHT_ROUNDS = CEIL_DIV(STAGE_WORDS, THREADS);

/* From one of a subgroup's rows to the next: in the tile, and in the patch. */
const int ROW_STEP = POINTWISE != 0 ? MATRIX_M : TILE_WIDTH;
const int PATCH_STEP = POINTWISE != 0 ? MATRIX_M : PATCH_WIDTH;

shared uvec4 memory[SHARED_WORDS];

sum_matrix totals[ROWS * COLUMNS];

/* A thread's share of a stage. Fetching all of it first has the loads in flight together. Fetching
 * it a stage ahead is slower, as the registers run out. */
int offsets[PATCH_ROUNDS]; /* of its pixels in a plane; negative in the padding */
uvec4 next_pixels[PATCH_ROUNDS * PLANES], next_weights[WEIGHT_ROUNDS];

bool has_share(int round, int total) {
    return (round + 1) * THREADS <= total || round * THREADS + THREAD < total;
}

place pixel_of(place corner, int round) {
    const int index = round * THREADS + THREAD;
    return input_at(corner, quotient(index, PATCH_WIDTH), remainder(index, PATCH_WIDTH));
}

void fetch_patch(place corner, int first) {
    REPEAT(plane, PLANES) {
        const int64_t from = IN + feature_at(source, corner.n, first + 8 * plane, 0, 0);
        REPEAT(round, PATCH_ROUNDS) {
            uvec4 word = uvec4(0);
            if (LOADS == 0 && offsets[round] >= 0)
                word = READ(uvec4, from + uint(offsets[round]));
            if (LOADS != 0 && plane == 0 && offsets[round] >= 0)
                word = pack_run(read_input(pixel_of(corner, round), 0));
            next_pixels[round * PLANES + plane] = word;
        }
    }
}

void fetch(place corner, int64_t weights, int stage) {
    if (remainder(stage, PARTS) == 0)
        fetch_patch(corner, quotient(stage, PARTS) * DEPTH);
    weights += 16 * (stage * STAGE_WORDS + THREAD);
    REPEAT(round, WEIGHT_ROUNDS)
        if (has_share(round, STAGE_WORDS))
            next_weights[round] = READ(uvec4, weights + 16 * round * THREADS);
}

void share(int stage) {
    REPEAT(round, PATCH_ROUNDS)
        if (remainder(stage, PARTS) == 0 && has_share(round, PATCH_PIXELS))
            REPEAT(plane, PLANES)
                memory[(round * THREADS + THREAD) * PIXEL_WORDS + plane] =
                    next_pixels[round * PLANES + plane];
    REPEAT(round, WEIGHT_ROUNDS)
        if (has_share(round, STAGE_WORDS))
            memory[PATCH_WORDS + round * THREADS + THREAD] = next_weights[round];
}

/* Where the taps are neighbours, a row of pixels stays in registers for the next tap. */
void multiply_column(int pixels, int weights) {
    left_matrix rows[SPAN_Y(ROWS)];
    REPEAT(j, TAPS_Y) {
        REPEAT(row, ROWS) {
            const int y = row * STRIDE_Y + j * DILATION_Y;
            if (j == 0 || row == ROWS - 1 || STRIDE_Y != DILATION_Y)
                coopMatLoad(rows[y], memory, pixels + y * PATCH_STEP * PIXEL_WORDS,
                            STRIDE_X * PIXEL_WORDS, BY_ROWS);
        }
        REPEAT(column, COLUMNS) {
            right_matrix w;
            coopMatLoad(w, memory, weights + column * MATRIX_N * OUTPUT_WORDS + j * PLANES,
                        OUTPUT_WORDS, BY_COLUMNS);
            REPEAT(row, ROWS)
                totals[row * COLUMNS + column] = coopMatMulAdd(
                    rows[row * STRIDE_Y + j * DILATION_Y], w, totals[row * COLUMNS + column]);
        }
    }
}

/* Which thread holds which total is the driver's secret, so they go out through shared memory, a
 * column of matrices at a time. A thread then takes one plane of them at several positions. */
const int RUNS = MATRIX_N / 8, POSITIONS = ROWS * MATRIX_M, TEAM = SUBGROUP / RUNS;
const int PIECES = CEIL_DIV(POSITIONS, TEAM);
const int TOTAL_WORDS = 2 * RUNS | 1;

void let_column_out(place corner, int first_position, int first_sum, int first_word) {
    const int member = remainder(LANE, TEAM), plane = quotient(LANE, TEAM);
    const int sum = first_sum + 8 * plane;
    fetch_terms(sum, SUMS);
    place places[PIECES];
    operands got[PIECES];
    REPEAT(piece, PIECES) {
        const int index = piece * TEAM + member;
        places[piece] = place_in(corner, first_position + quotient(index, MATRIX_M) * ROW_STEP +
                                             remainder(index, MATRIX_M));
        got[piece] = fetch_operands(places[piece], sum);
    }
    REPEAT(piece, PIECES) {
        const int index = piece * TEAM + member;
        const int word = first_word + index * TOTAL_WORDS + 2 * plane;
        if (POSITIONS % TEAM == 0 || index < POSITIONS)
            let_out(places[piece], sum,
                    run(uintBitsToFloat(memory[word]), uintBitsToFloat(memory[word + 1])),
                    got[piece]);
    }
}

void let_totals_out(place corner, int first_position, int first_sum) {
    const int first_word = int(gl_SubgroupID) * POSITIONS * TOTAL_WORDS;
    [[dont_unroll]] for (int turn = 0; turn < COLUMNS; turn++) {
        REPEAT(column, COLUMNS)
            if (column == turn)
                REPEAT(row, ROWS)
                    coopMatStore(totals[row * COLUMNS + column], memory,
                                 first_word + row * MATRIX_M * TOTAL_WORDS, TOTAL_WORDS, BY_ROWS);
        SUBGROUP_BARRIER();
        let_column_out(corner, first_position, first_sum + turn * MATRIX_N, first_word);
        SUBGROUP_BARRIER();
    }
}

void main() {
    const place corner = corner_of_tile();
    const int group = remainder(BLOCK_X, GROUPS), strip = int(gl_SubgroupID);
    const int top = quotient(strip, ROW_STEP / MATRIX_M) * ROWS,
              left = remainder(strip, ROW_STEP / MATRIX_M) * MATRIX_M;
    const int64_t weights = WEIGHTS + int64_t(group) * STAGES * STAGE_WORDS * 16;

    REPEAT(round, PATCH_ROUNDS) {
        const place at = pixel_of(corner, round);
        const int offset = LOADS != 0 ? 0 : at.y * int(source.stride[Y]) + 16 * at.x;
        offsets[round] = has_share(round, PATCH_PIXELS) && is_in_source(at) ? offset : -1;
    }
    REPEAT(column, COLUMNS) {
        const int sum = group * OUTPUTS + column * MATRIX_N;
        coopMatLoad(totals[column], vec4_source(uint64_t(CONSTANTS + 4 * sum)).at, 0, 0, BY_ROWS);
        REPEAT(row, ROWS)
            totals[row * COLUMNS + column] = totals[column];
    }
    [[dont_unroll]] for (int stage = 0; stage < STAGES; stage++) {
        fetch(corner, weights, stage);
        share(stage);
        barrier();
        REPEAT(i, HELD) {
            const int x = left * STRIDE_X + (remainder(stage, PARTS) * HELD + i) * DILATION_X;
            REPEAT(k, DEPTH / MATRIX_K)
                multiply_column((top * STRIDE_Y * PATCH_STEP + x) * PIXEL_WORDS + k * MATRIX_K / 8,
                                PATCH_WORDS + i * TAPS_Y * PLANES + k * MATRIX_K / 8);
        }
        barrier();
    }
    let_totals_out(corner, top * ROW_STEP + left, group * OUTPUTS);
}
