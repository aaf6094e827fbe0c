/* Window attention on cooperative matrices. Which thread holds which element is the driver's
 * secret, so each query has a row of shared memory. Its q, its scores, its weights and at last its
 * sums pass through that. Sizes are in words of 16 bytes, and strides are odd. */
#include "common.glsl"
#include "features.glsl"
#include "matrices.glsl"
#include "attention_windows.glsl"

const int PLANES = CEIL_DIV(DEPTH, 16) * 2, TILES = SUBGROUP / MATRIX_M;
const int STEPS = 8 * PLANES / MATRIX_K, SUMS = 8 * PLANES / MATRIX_N;
const int ROW_WORDS = LARGER(CHUNK / 4, PLANES) | 1, KEY_WORDS = PLANES | 1;

shared uvec4 rows[THREADS * ROW_WORDS], keys[CHUNK * KEY_WORDS], values[CHUNK * KEY_WORDS];
shared float fades[THREADS];

left_matrix q[TILES * STEPS];
sum_matrix sums[TILES * SUMS];
float largest = LOWEST, total = 0;

#define FIRST_ROW (int(gl_SubgroupID) * SUBGROUP)
#define TILE_AT(tile) ((FIRST_ROW + (tile)*MATRIX_M) * ROW_WORDS)
#define OWN_ROW (THREAD * ROW_WORDS)

void multiply_keys() {
    REPEAT(column, CHUNK / MATRIX_N) {
        right_matrix k[STEPS];
        REPEAT(i, STEPS)
            coopMatLoad(k[i], keys, column * MATRIX_N * KEY_WORDS + i * MATRIX_K / 8, KEY_WORDS,
                        BY_COLUMNS);
        REPEAT(tile, TILES) {
            sum_matrix products = sum_matrix(0);
            REPEAT(i, STEPS)
                products = coopMatMulAdd(q[tile * STEPS + i], k[i], products);
            coopMatStore(products, rows, TILE_AT(tile) + column * MATRIX_N / 4, ROW_WORDS, BY_ROWS);
        }
    }
}

void soften(int first) {
    const float before = largest;
    vec4 scores[CHUNK / 4];
    REPEAT(i, CHUNK / 4) {
        scores[i] = uintBitsToFloat(rows[OWN_ROW + i]);
        REPEAT(k, 4)
            largest = max(largest, scores[i][k] = score_of(first + 4 * i + k, scores[i][k]));
    }
    total *= fades[THREAD] = exp2(before - largest);
    REPEAT(i, CHUNK / 8) {
        const run weights = run(exp2(scores[2 * i] - largest), exp2(scores[2 * i + 1] - largest));
        total += dot(weights[0] + weights[1], vec4(1));
        rows[OWN_ROW + i] = pack_run(weights);
    }
}

void multiply_values() {
    REPEAT(tile, TILES) {
        sum_matrix fade;
        coopMatLoad(fade, fades, FIRST_ROW + tile * MATRIX_M, 0, BY_COLUMNS);
        REPEAT(column, SUMS)
            sums[tile * SUMS + column] = sums[tile * SUMS + column] * fade;
    }
    REPEAT(i, CHUNK / MATRIX_K) {
        left_matrix weights[TILES];
        REPEAT(tile, TILES)
            coopMatLoad(weights[tile], rows, TILE_AT(tile) + i * MATRIX_K / 8, ROW_WORDS, BY_ROWS);
        REPEAT(column, SUMS) {
            right_matrix v;
            coopMatLoad(v, values, i * MATRIX_K * KEY_WORDS + column * MATRIX_N / 8, KEY_WORDS,
                        BY_ROWS);
            REPEAT(tile, TILES)
                sums[tile * SUMS + column] =
                    coopMatMulAdd(weights[tile], v, sums[tile * SUMS + column]);
        }
    }
}

void main() {
    find_query();
    REPEAT(i, PLANES)
        rows[OWN_ROW + i] = pack_run(read_watched(QUERY, query_at(sources[QUERY]), i));
    SUBGROUP_BARRIER();
    REPEAT(i, TILES * STEPS)
        coopMatLoad(q[i], rows, TILE_AT(i / STEPS) + i % STEPS * MATRIX_K / 8, ROW_WORDS, BY_ROWS);
    REPEAT(i, TILES * SUMS)
        sums[i] = sum_matrix(0);
    [[dont_unroll]] for (int first = 0; first < KEYS; first += CHUNK) {
        barrier();
        for (int i = THREAD; i < CHUNK * PLANES; i += THREADS) {
            const int key = remainder(i, CHUNK), plane = quotient(i, CHUNK);
            keys[key * KEY_WORDS + plane] = pack_run(read_key(KEY, first + key, plane));
            values[key * KEY_WORDS + plane] = pack_run(read_key(VALUE, first + key, plane));
        }
        barrier();
        multiply_keys();
        SUBGROUP_BARRIER();
        soften(first);
        SUBGROUP_BARRIER();
        multiply_values();
    }
    REPEAT(column, SUMS) {
        SUBGROUP_BARRIER();
        REPEAT(tile, TILES)
            coopMatStore(sums[tile * SUMS + column], rows, TILE_AT(tile), ROW_WORDS, BY_ROWS);
        SUBGROUP_BARRIER();
        REPEAT(i, MATRIX_N / 8)
            write_head(query_at(target), column * MATRIX_N / 8 + i,
                       run(uintBitsToFloat(rows[OWN_ROW + 2 * i]),
                           uintBitsToFloat(rows[OWN_ROW + 2 * i + 1])) *
                           (1 / total));
    }
}
