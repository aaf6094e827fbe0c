/* What the two convolutions on tensor cores share: implicit matrix products in f16, with f32 sums.
 *
 * Four warps take 32 x 2 ROWS positions of OUTPUTS sums, each warp 16 x ROWS of them. The input
 * comes 16 channels at a time. Eight pixels of a plane are one 8x8 matrix, so a tap is just an
 * address.
 *
 * For each group of OUTPUTS, the weights are [16 inputs][tap][8 outputs][8 inputs][output][input].
 * Their outputs are dealt out so that each thread ends with runs of RUN neighbouring sums. */
#define GROUPS (SUMS / OUTPUTS)
#define CHUNKS CEIL_DIV(INPUTS, 16)
#define RUN (OUTPUTS % 32 ? 4 : 8)
#define PATCH_WIDTH SPAN_X(32)
#define PATCH_PIXELS (PATCH_WIDTH * SPAN_Y(2 * ROWS))
#define PATCH_ROUNDS CEIL_DIV(PATCH_PIXELS, 128)
#define TAP_WORDS (2 * OUTPUTS) /* all sizes are in 16-byte words */
#define CHUNK_WORDS (TAPS * TAP_WORDS)
#define LANE (THREAD % 32)
#define MEMBER (THREAD % 128)

struct corner {
    int n, y, x;
};

/* Where one thread's pixels of a patch come from. */
struct source {
    const uchar *planes;
    int offsets[PATCH_ROUNDS]; /* negative in the padding */
};

INLINE source source_of(const uchar *in, const sf_gpu_layer *layer, corner at) {
    source made = {in + feature_at(&layer->in, at.n, 0, 0, 0)};
    REPEAT(round, PATCH_ROUNDS) {
        int y = layer->first_input[Y] + at.y * STRIDE_Y + (round * 128 + MEMBER) / PATCH_WIDTH;
        int x = layer->first_input[X] + at.x * STRIDE_X + (round * 128 + MEMBER) % PATCH_WIDTH;
        bool inside = (uint)y < (uint)layer->in.size[Y] && (uint)x < (uint)layer->in.size[X];
        made.offsets[round] = inside ? y * (int)layer->in.stride[Y] + 16 * x : -1;
    }
    return made;
}

/* Starts copying the next two planes. */
INLINE void start_patch(uint4 *patch, const sf_gpu_layer *layer, source *from) {
    REPEAT(plane, 2) {
        REPEAT(round, PATCH_ROUNDS)
            if (round * 128 + MEMBER < PATCH_PIXELS)
                start_copy(patch + plane * PATCH_PIXELS + round * 128 + MEMBER,
                           from->planes + (uint)max(from->offsets[round], 0),
                           from->offsets[round] >= 0);
        from->planes += layer->in.stride[C];
    }
}

/* The word of a patch that this thread names to load_matrices(), for its warp's first position. */
INLINE int first_word() {
    return LANE / 16 * PATCH_PIXELS + MEMBER / 64 * ROWS * STRIDE_Y * PATCH_WIDTH +
           (MEMBER / 32 % 2 * 16 + LANE % 16) * STRIDE_X;
}

/* The total that holds sum `i` of a run, for the first or second of a thread's two columns. */
#define TOTAL(row, run, column, i) \
    totals[row][2 * RUN * (run) + (i) / 2 * 4 + 2 * (column) + (i) % 2]

INLINE int first_sum(int group, int run) {
    return group * OUTPUTS + (4 * run + LANE % 4) * RUN;
}

INLINE void start_totals(float (*totals)[OUTPUTS / 2], const uchar *constants, int group) {
    REPEAT(run, OUTPUTS / 4 / RUN) {
        float bias[RUN];
        read_floats(BIASES + 4 * first_sum(group, run), bias, RUN);
        REPEAT(row, ROWS)
            REPEAT(i, 2 * RUN)
                TOTAL(row, run, i / RUN, i % RUN) = bias[i % RUN];
    }
}

INLINE void let_totals_out(float (*totals)[OUTPUTS / 2], uchar *out, const uchar *constants,
                           const uchar *arena, int *alarms, const sf_gpu_layer *layer, corner at,
                           int group) {
    REPEAT(run, OUTPUTS / 4 / RUN) {
        const int top = at.y + MEMBER / 64 * ROWS, left = at.x + MEMBER / 32 % 2 * 16 + LANE / 4,
                  sum = first_sum(group, run);
        operands got[2 * ROWS];
        REPEAT(p, 2 * ROWS)
            fetch_operands(&got[p], arena, layer, at.n, top + p / 2, left + p % 2 * 8, sum, RUN);
        REPEAT(p, 2 * ROWS) {
            float v[8];
            REPEAT(i, RUN)
                v[i] = TOTAL(p / 2, run, p % 2, i);
            let_out(out, constants, alarms, layer, at.n, top + p / 2, left + p % 2 * 8, sum, v,
                    &got[p], RUN);
        }
    }
}
