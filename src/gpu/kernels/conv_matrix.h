/* What the two convolutions on tensor cores share: implicit matrix products in f16, with f32 sums.
 *
 * Each warp takes ROWS rows of 16 positions, and OUTPUTS sums. The input comes in chunks of 16
 * channels. Eight pixels of a plane are one 8x8 matrix, so a tap is just an address.
 *
 * For each group of OUTPUTS, the weights are [chunk][column][row, from the last][8 outputs]
 * [8 inputs][output][input], with STACK - 1 taps of zeros around each column. Their outputs are
 * dealt out so that each thread ends with runs of RUN neighbouring sums. Each
 * group's inputs start BUNDLE_PLANES after those of the last. */
#define RUN (OUTPUTS % 32 ? 4 : 8)
#define TAP_WORDS (2 * OUTPUTS) /* all sizes are in 16-byte words */
#define COLUMN_WORDS ((TAPS_Y + STACK - 1) * TAP_WORDS)
#define CHUNK_WORDS (TAPS_X * COLUMN_WORDS + (STACK - 1) * TAP_WORDS)
#define LANE ((uint)THREAD % 32)
#define WARP ((uint)THREAD / 32 % (TILE_WIDTH * TILE_HEIGHT / (16 * ROWS))) /* within its tile */

/* From one of a warp's rows to the next: in the tile, and in the patch. */
#define ROW_STEP (POINTWISE ? 16 : TILE_WIDTH)
#define PATCH_STEP (POINTWISE ? 16 : PATCH_WIDTH)

INLINE uint first_position() {
    return WARP / (ROW_STEP / 16) * ROWS * ROW_STEP + WARP % (ROW_STEP / 16) * 16;
}

/* The word of a patch that this thread names to load_matrices(), for its warp's first row. */
INLINE int first_word() {
    uint at = first_position() + LANE % 16;
    return LANE / 16 * PATCH_PIXELS + at / ROW_STEP * STRIDE_Y * PATCH_STEP +
           at % ROW_STEP * STRIDE_X;
}

/* The total that holds sum `i` of a run, for the first or second of a thread's two columns. */
#define TOTAL(row, run, column, i) \
    totals[(row) * (OUTPUTS / 2) + 2 * RUN * (run) + (i) / 2 * 4 + 2 * (column) + (i) % 2]
#define TOTALS (ROWS * OUTPUTS / 2)

/* A shuffle puts the phases across of each plane side by side in memory. They are side by side in
 * the slots too, so that a warp writes whole sectors. */
INLINE uint sum_in_slot(uint slot) {
    const uint row = FACTOR_X * PITCH, plane = slot % row / 8;
    if (STORE_TYPE || FACTOR_X == 1 || slot >= FACTOR_Y * row)
        return slot;
    return slot - slot % row + plane % FACTOR_X * PITCH + plane / FACTOR_X * 8 + slot % 8;
}

INLINE int first_sum(int group, int run) {
    return sum_in_slot(group * OUTPUTS + (4 * run + LANE % 4) * RUN);
}

INLINE void start_totals(float *totals, const uchar *constants, int group) {
    REPEAT(run, OUTPUTS / 4 / RUN) {
        float bias[RUN];
        read_floats(BIASES + 4 * first_sum(group, run), bias, RUN);
        REPEAT(row, ROWS)
            REPEAT(i, 2 * RUN)
                TOTAL(row, run, i / RUN, i % RUN) = bias[i % RUN];
    }
}

/* A thread lets its totals out in pieces: one run at one position. What a piece needs from other
 * operands is fetched ahead: at first for FETCHED pieces, which is as far as the registers go. */
#define PIECES (TOTALS / RUN)
#define RUN_OF(piece) ((piece) / (2 * ROWS))
static_assert(FETCHED > 0, "the first piece needs its operands");

INLINE place place_of_piece(place corner, int piece) {
    if (POINTWISE)
        return place_in(corner, first_position() + piece % (2 * ROWS) * 8 + LANE / 4);
    place at = place_in(corner, first_position() + LANE / 4);
    at = {at.n, at.y + piece / 2 % ROWS, at.x + piece % 2 * 8};
#ifdef KEPT_WIDTH /* the tile's other columns go nowhere */
    at.x = KEPT_WIDTH == TILE_WIDTH || at.x - corner.x < KEPT_WIDTH ? at.x : -1;
#endif
    return at;
}

INLINE void fetch_pieces(operands *got, const uchar *arena, const sf_gpu_layer *layer, place corner,
                         int group, int first, int count) {
    REPEAT(i, count) {
        place at = place_of_piece(corner, first + i);
        if (first + i < PIECES)
            fetch_operands(got + first + i, arena, layer, at.n, at.y, at.x,
                           first_sum(group, RUN_OF(first + i)), RUN);
    }
}

INLINE void let_totals_out(const float *totals, operands *got, uchar *out, const uchar *constants,
                           const uchar *arena, int *alarms, const sf_gpu_layer *layer, place corner,
                           int group) {
    REPEAT(piece, PIECES) {
        float v[8];
        REPEAT(i, RUN)
            v[i] = TOTAL(piece / 2 % ROWS, RUN_OF(piece), piece % 2, i);
        place at = place_of_piece(corner, piece);
        let_out(out, constants, alarms, layer, at.n, at.y, at.x, first_sum(group, RUN_OF(piece)), v,
                got + piece, RUN);
        /* The totals that are out leave room for the operands of two more. */
        fetch_pieces(got, arena, layer, corner, group, FETCHED + 2 * piece, 2);
    }
}
