/* Window attention without matrices. */
#include "common.glsl"
#include "features.glsl"
#include "attention_windows.glsl"

shared run keys[CHUNK * RUNS], values[CHUNK * RUNS];

void main() {
    find_query();
    run q[RUNS], sums[RUNS];
    float largest = LOWEST, total = 0;
    for (int i = 0; i < RUNS; i++) {
        q[i] = read_watched(QUERY, query_at(sources[QUERY]), i);
        sums[i] = run_of(0);
    }
    [[dont_unroll]] for (int first = 0; first < KEYS; first += CHUNK) {
        barrier();
        for (int i = THREAD; i < CHUNK * RUNS; i += THREADS) {
            keys[i] = read_key(KEY, first + remainder(i, CHUNK), quotient(i, CHUNK));
            values[i] = read_key(VALUE, first + remainder(i, CHUNK), quotient(i, CHUNK));
        }
        barrier();
        [[dont_unroll]] for (int key = 0; key < min(KEYS - first, CHUNK); key += 4) {
            vec4 scores = vec4(0);
            for (int i = 0; i < RUNS; i++)
                REPEAT(k, 4)
                    scores[k] += dot(q[i][0], keys[i * CHUNK + key + k][0]) +
                                 dot(q[i][1], keys[i * CHUNK + key + k][1]);
            const float before = largest;
            REPEAT(k, 4)
                largest = max(largest, scores[k] = score_of(first + key + k, scores[k]));
            const float fade = exp2(before - largest);
            scores = exp2(scores - largest);
            total = total * fade + dot(scores, vec4(1));
            for (int i = 0; i < RUNS; i++) {
                sums[i] *= fade;
                REPEAT(k, 4)
                    sums[i] += scores[k] * values[i * CHUNK + key + k];
            }
        }
    }
    for (int i = 0; i < RUNS; i++)
        write_head(query_at(target), i, sums[i] * (1 / total));
}
