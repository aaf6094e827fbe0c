/* Interpolating one pixel of a warp from TAPS x TAPS of TYPE, as src/reference/warp.c does. */
#define BEFORE SF_TAPS_BEFORE(TAPS)
#define ROW_WORDS CEIL_DIV(TAPS *PIXEL, 4)

/* Pixels that a row's words may reach past its taps. */
#define BY_WORDS (CHANNELS > 1 && SIZE < 4)
#define SLACK (BY_WORDS && PIXEL % 4 ? CEIL_DIV(4 * ROW_WORDS + 4, PIXEL) - TAPS : 0)

/* Integers become floats by lying in the low bits of this, which differences need not take away. */
#define BIAS (TYPE == F32 ? 0.0f : TYPE == S16 ? SF_ROUNDER + 0x8000 : SF_ROUNDER)

INLINE float biased(uint bits) {
    return as_float(TYPE == F32 ? bits : bits ^ as_uint(BIAS));
}

/* The first tap on one axis, and how far the position lies past the pixel below it. */
typedef struct place {
    int first;
    float fraction;
} place;

INLINE place place_anywhere(float position) {
    position = fmin(fmax(position, -SF_WARP_FAR), SF_WARP_FAR);
    const int whole = (int)(TAPS == 1 ? rint(position) : floor(position));
    place result = {whole - BEFORE, position - (float)whole};
    return result;
}

/* For a position below 2^22, which then needs no conversions. */
INLINE place place_nearby(float position) {
#if PTX
    float rounded = position + SF_ROUNDER;
    if (TAPS > 1)
        asm("add.rm.f32 %0, %1, %2;" : "=f"(rounded) : "f"(position), "f"(SF_ROUNDER));
    place result = {(int)as_uint(rounded) - (SF_ROUNDER_BITS + BEFORE),
                    position - (rounded - SF_ROUNDER)};
    return result;
#else
    return place_anywhere(position);
#endif
}

typedef struct weighing {
    float fraction, weights[TAPS];
} weighing;

INLINE weighing weigh(float fraction) {
    weighing result;
    result.fraction = fraction;
    if (TAPS > 2)
        sf_warp_weights(result.weights, TAPS, fraction);
    return result;
}

/* Of samples that lie `step` apart. Only floats need the test for a fraction of 0. */
INLINE float interpolate(const float *samples, int step, const weighing *by, float bias) {
    const float first = bias != 0 ? samples[0] - bias : samples[0];
    float sum =
        TAPS == 2 ? FUSED(by->fraction, samples[step] - samples[0], first) : by->weights[0] * first;
    REPEAT(i, TAPS > 2 ? TAPS - 1 : 0)
        sum = FUSED(by->weights[i + 1], samples[(i + 1) * step] - bias, sum);
    return TYPE == F32 && by->fraction == 0 ? samples[BEFORE * step] : sum;
}

/* A line between two samples cannot leave their type's range. */
INLINE uint result_bits(float value) {
    return TAPS == 2 && TYPE != F32 ? as_uint(value + SF_ROUNDER) : sample_bits(TYPE, value);
}

/* Packed rows: in shared memory if they are `staged`, which is a constant, and else in the input.
 */
typedef struct source {
    LOCAL const uchar *box;
    GLOBAL const uchar *in;
    long row;
} source;

#define FETCH(type, at) \
    (staged ? *(LOCAL const type *)(from.box + (int)(at)) : READ(type, from.in + (at)))

/* The samples under a row of taps, biased; or for nearest, their bits. */
INLINE void read_row(float *samples, bool staged, source from, long at) {
    uint words[ROW_WORDS + 1];
    if (BY_WORDS) {
        const int skip = PIXEL % 4 ? (int)at & 3 : 0;
        REPEAT(i, ROW_WORDS + (PIXEL % 4 != 0))
            words[i] = FETCH(uint, at - skip + 4 * i);
        REPEAT(i, PIXEL % 4 ? ROW_WORDS : 0)
            words[i] = shifted(words[i], words[i + 1], 8 * skip);
    }
    REPEAT(i, TAPS * CHANNELS) {
        const uint high = TAPS > 1 && TYPE != S16 ? SF_ROUNDER_BITS : 0;
        const uint bits = !BY_WORDS   ? FETCH(element, at + i * SIZE) | (SIZE < 4 ? high : 0)
                          : SIZE == 1 ? pick_bytes(words[i / 4], high, 0x7650 + i % 4)
                                      : pick_bytes(words[i / 2], high, i % 2 ? 0x7632 : 0x7610);
        samples[i] = TAPS > 1 && TYPE == S16 ? biased(bits) : as_float(bits);
    }
}

/* For taps that all lie in the source, from the byte `at` on. */
INLINE void mix_inside(uint *bits, bool staged, source from, long at, float across, float down) {
    const weighing x = weigh(across), y = weigh(down);
    float row[TAPS * CHANNELS], column[TAPS * CHANNELS];
    REPEAT(j, TAPS) {
        read_row(row, staged, from, at + j * from.row);
        REPEAT(c, CHANNELS)
            column[j * CHANNELS + c] = TAPS > 1 ? interpolate(row + c, CHANNELS, &x, BIAS) : 0;
    }
    REPEAT(c, CHANNELS)
        bits[c] =
            TAPS > 1 ? result_bits(interpolate(column + c, CHANNELS, &y, 0)) : as_uint(row[c]);
}

/* Writes pixel (x, y) from any position, with any strides. */
INLINE void mix_anywhere(GLOBAL const uchar *in, GLOBAL uchar *out, const sf_warp_arguments *a,
                         int x, int y, const int *origin, float u, float v) {
    const place across = place_anywhere(u), down = place_anywhere(v);
    const weighing by_x = weigh(across.fraction), by_y = weigh(down.fraction);
    int columns[TAPS], rows[TAPS], all_columns = -1, all_rows = -1;
    REPEAT(i, TAPS) {
        all_columns &= columns[i] =
            border_index(origin[0] + across.first + i, a->in.width, a->border);
        all_rows &= rows[i] = border_index(origin[1] + down.first + i, a->in.height, a->border);
    }
    _Pragma("unroll 1") for (int c = 0; c < CHANNELS; c++) {
        element bits = fill_of(a, c);
        if ((all_columns | all_rows) >= 0 && u == u && v == v) {
            float row[TAPS], column[TAPS];
            REPEAT(j, TAPS) {
                REPEAT(i, TAPS)
                    row[i] = biased(bits = read_or_fill(in, a, columns[i], rows[j], c));
                column[j] = TAPS > 1 ? interpolate(row, 1, &by_x, BIAS) : 0;
            }
            bits = TAPS > 1 ? result_bits(interpolate(column, 1, &by_y, 0)) : bits;
        }
        write_element(out, a, x, y, c, bits);
    }
}
