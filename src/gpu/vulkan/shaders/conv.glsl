/* What the convolutions share. The terms are those of kernels/conv.h and conv_tile.h. */
#include "layer.glsl"
#include "formula.glsl"

GIVEN(11, INPUTS)
GIVEN(12, OUTPUTS)
GIVEN(13, SUMS)
GIVEN(14, PITCH)
GIVEN(15, TAPS_Y)
GIVEN(16, TAPS_X)
GIVEN(17, STRIDE_Y)
GIVEN(18, STRIDE_X)
GIVEN(19, DILATION_Y)
GIVEN(20, DILATION_X)
GIVEN(21, FACTOR_Y)
GIVEN(22, FACTOR_X)
GIVEN(23, POINTWISE)
GIVEN(24, TILE_WIDTH)
GIVEN(25, TILE_HEIGHT)
GIVEN(26, ROWS)
GIVEN(27, HELD)
GIVEN(28, OPERANDS_BY_POSITION)
GIVEN(29, IS_TAME)

#define SPAN_X(width) (((width)-1) * STRIDE_X + (TAPS_X - 1) * DILATION_X + 1)
#define SPAN_Y(height) (((height)-1) * STRIDE_Y + (TAPS_Y - 1) * DILATION_Y + 1)
#define WEIGHTS (CONSTANTS + 4 * SUMS * (1 + TERM_ROWS))

const int TAPS = TAPS_Y * TAPS_X, PHASES = FACTOR_Y * FACTOR_X, IN_PLANES = CEIL_DIV(INPUTS, 8);
const int GROUPS = SUMS / OUTPUTS;
const int PATCH_WIDTH = SPAN_X(TILE_WIDTH), PATCH_PIXELS = PATCH_WIDTH * SPAN_Y(TILE_HEIGHT);

struct place {
    int n, y, x;
};

/* Of the block's tile. */
place corner_of_tile() {
    const int rows = quotient(count[Y] + TILE_HEIGHT - 1, TILE_HEIGHT);
    return place(quotient(BLOCK_Y, rows), remainder(BLOCK_Y, rows) * TILE_HEIGHT,
                 quotient(BLOCK_X, GROUPS) * TILE_WIDTH);
}

/* Position `index` of a tile, counted along its rows. */
place place_in(place corner, int index) {
    return place(corner.n, corner.y + quotient(index, TILE_WIDTH),
                 corner.x + remainder(index, TILE_WIDTH));
}

/* The input that lies `y` and `x` from a position's first tap, from the corner of the source. */
place input_at(place at, int y, int x) {
    return place(at.n, first_input[Y] + at.y * STRIDE_Y + y, first_input[X] + at.x * STRIDE_X + x);
}

bool is_in_source(place at) {
    const ivec4 size = LOADS != 0 ? sizes[0] : source.size;
    return is_within(at.y, size[Y]) && is_within(at.x, size[X]);
}

run read_input(place at, int plane) {
    if (!is_in_source(at))
        return run_of(0);
    if (LOADS != 0)
        return load_plane(target.from[N] + at.n, plane, at.y, at.x);
    return read_features(IN + feature_at(source, at.n, 8 * plane, at.y, at.x));
}

run bias_of(int sum) {
    return read_floats(CONSTANTS + 4 * sum);
}

/* Where a sum goes in the output. */
struct outlet {
    int channel, y, x;
    bool is_inside;
};

outlet outlet_of(place at, int sum) {
    const int phase = quotient(sum, PITCH);
    if (PHASES > 1) {
        at.y = first_output[Y] + at.y * FACTOR_Y + quotient(phase, FACTOR_X);
        at.x = first_output[X] + at.x * FACTOR_X + remainder(phase, FACTOR_X);
    }
    return outlet(remainder(sum, PITCH), at.y, at.x,
                  (SUMS <= PHASES * PITCH || phase < PHASES) && is_within(at.y, target.size[Y]) &&
                      is_within(at.x, target.size[X]));
}

/* What let_out() will need for the same sums. It takes any position. */
operands fetch_operands(place at, int sum) {
    operands got;
    REPEAT(i, STORE_TYPE != 0 ? 8 : 1) {
        outlet to = outlet_of(at, sum + i);
        if (OPERANDS_BY_POSITION != 0)
            to.y = at.y, to.x = at.x;
        if (STORE_TYPE == 0)
            got = fetch_run(at.n, to.channel, to.y, to.x);
        REPEAT(k, STORE_TYPE != 0 ? OPERANDS : 0)
            CHANNEL(got.of[k], i) =
                read_feature(SCRATCH + operand_at(others[k], k + 1, at.n, to.channel, to.y, to.x));
    }
    return got;
}

/* Takes 8 sums with their bias through the formula and the shuffle. In features they stay
 * together; in the network's output each has its own place. */
void let_out(place at, int sum, run v, operands got) {
    v = apply_formula(v, got);
    REPEAT(i, STORE_TYPE != 0 ? 8 : 1) {
        const outlet to = outlet_of(at, sum + i);
        if (to.is_inside && STORE_TYPE != 0)
            store(OUT + sample_at(target, at.n, to.channel, to.y, to.x), CHANNEL(v, i));
        else if (to.is_inside)
            write_features(OUT + feature_at(target, at.n, to.channel, to.y, to.x),
                           IS_TAME != 0 ? v : without_padding(v, target.size[C] - to.channel));
    }
}

void let_out(place at, int sum, run v) {
    fetch_terms(sum, SUMS);
    let_out(at, sum, v, fetch_operands(at, sum));
}
