/* As spin.comp, with products of cooperative matrices. */
#include "common.glsl"
#include "features.glsl"
#include "matrices.glsl"

GIVEN(6, ROUNDS)
GIVEN(7, CHAINS)
ARGUMENTS {
    FIRST_ARGUMENTS;
};

void main() {
    left_matrix left;
    right_matrix right;
    for (int i = 0; i < left.length(); i++) /* zeros would run faster */
        left[i] = float16_t(sin(THREAD + 0.3 * i));
    for (int i = 0; i < right.length(); i++)
        right[i] = float16_t(cos(THREAD + 0.3 * i));
    sum_matrix totals[CHAINS], sum = sum_matrix(0);
    REPEAT(n, CHAINS)
        totals[n] = sum_matrix(n);
    [[dont_unroll]] for (int round = 0; round < ROUNDS; round++)
        REPEAT(n, CHAINS)
            totals[n] = coopMatMulAdd(left, right, totals[n]);
    REPEAT(n, CHAINS)
        sum += totals[n];
    for (int i = 0; i < sum.length(); i++) /* or a part of each product could be left out */
        if (sum[i] == 0.5)
            WRITE(float, OUT) = 0;
}
