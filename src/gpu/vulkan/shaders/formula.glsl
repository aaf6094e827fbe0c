/* A layer's formula. Each of its FORMULA_STEPS is a word of CODE: a function, and a byte for each
 * argument. The driver's compiler unrolls the loop over them, which leaves just the arithmetic. */
#include "functions.glsl"

GIVEN(6, OPERANDS)
GIVEN(7, ONE_CHANNEL_OPERANDS)
GIVEN(8, TERM_ROWS)
GIVEN(9, HIDDEN_OPERANDS)
GIVEN(10, FORMULA_STEPS)
LIST_24(GIVEN, 1000, CODE)

#define HAS_ONE_CHANNEL(k) ((ONE_CHANNEL_OPERANDS >> (k)&1) != 0)

/* Loading these apart from their use lets several loads be in flight. */
struct operands {
    run of[3]; /* all but the first */
};

run terms[LARGER(TERM_ROWS, 1)];

/* Clamping repeats an operand along its axes of length 1, and spares a branch at the edges. */
int64_t operand_at(box of, int k, int n, int channel, int y, int x) {
    const ivec4 at = ivec4(min(uvec4(n, 0, y, x), uvec4(of.size - 1)));
    return feature_at(of, at[N], HAS_ONE_CHANNEL(k) ? 0 : channel, at[Y], at[X]);
}

run read_operand(int64_t memory, box of, int k, int n, int channel, int y, int x) {
    const run v = read_features(memory + operand_at(of, k, n, channel, y, x));
    return HAS_ONE_CHANNEL(k) ? run_of(v[0].x) : v;
}

operands fetch_run(int n, int channel, int y, int x) {
    operands got;
    REPEAT(k, OPERANDS)
        got.of[k] = read_operand(SCRATCH, others[k], k + 1, n, channel, y, x);
    return got;
}

/* The constants start with rows of `sums` floats: the bias, and then the terms. */
void fetch_terms(int sum, int sums) {
    REPEAT(row, TERM_ROWS)
        terms[row] = read_floats(CONSTANTS + 4 * ((row + 1) * sums + sum));
}

/* `v` is operand 0. The terms must have been fetched. */
run apply_formula(run v, operands got) {
    REPEAT(k, 1 + OPERANDS)
        if ((HIDDEN_OPERANDS >> k & 1) != 0)
            watch(k == 0 ? v : got.of[max(k - 1, 0)]);
    int code[] = int[](LIST_24(ELEMENT, 1000, CODE) 0);
    REPEAT(side, FORMULA_STEPS > 0 ? 2 : 0) {
        vec4 values[LARGER(FORMULA_STEPS, 1)];
        REPEAT(i, FORMULA_STEPS) {
            const int function = code[i] & 0xff, a = code[i] >> 8 & 0xff;
            if (function == SF_OPERAND)
                values[i] = a == 0 ? v[side] : got.of[max(a - 1, 0)][side];
            else if (function == SF_NUMBER)
                values[i] = vec4(numbers[i]);
            else if (function == SF_TERMS)
                values[i] = terms[a][side];
            else
                values[i] = function_of(function, values[a], values[code[i] >> 16 & 0xff],
                                        values[code[i] >> 24]);
        }
        v[side] = values[LARGER(FORMULA_STEPS, 1) - 1];
    }
    return v;
}
