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

/* See SF_WARP_STEPS. Fractions are then whole numbers of steps. */
#define COUNTS_STEPS (TAPS == 2 && TYPE == U8)
#if COUNTS_STEPS
typedef uint fraction;
#else
typedef float fraction;
#endif

/* The first tap on one axis, and how far the position lies past the pixel below it. */
typedef struct place {
    int first;
    fraction past;
} place;

/* A position within NEARBY of 0 needs no conversions: a sum leaves it in the low bits of a float.
 * `first` is then too large by NEARBY_EXCESS. */
#define NEARBY (COUNTS_STEPS ? 127 : 1 << 20)
#define NEARBY_EXCESS (COUNTS_STEPS ? 0x43c00000u / SF_WARP_STEPS : SF_ROUNDER_BITS + BEFORE)

INLINE place place_nearby(float position) {
#if COUNTS_STEPS
    const uint steps = as_uint(position + 384);
    place result = {(int)(steps / SF_WARP_STEPS), steps % SF_WARP_STEPS};
#else
    float rounded = (TAPS > 1 ? floor(position) : position) + SF_ROUNDER;
#if PTX && TAPS > 1
    asm("add.rm.f32 %0, %1, %2;" : "=f"(rounded) : "f"(position), "f"(SF_ROUNDER));
#endif
    place result = {(int)as_uint(rounded), position - (rounded - SF_ROUNDER)};
#endif
    return result;
}

INLINE place place_anywhere(float position) {
    position = fmin(fmax(position, -SF_WARP_FAR), SF_WARP_FAR);
    const int whole = (int)(TAPS == 1 || COUNTS_STEPS ? rint(position) : floor(position));
#if COUNTS_STEPS
    place result = place_nearby(position - (float)whole);
    result.first += whole - (int)NEARBY_EXCESS;
#else
    place result = {whole - BEFORE, position - (float)whole};
#endif
    return result;
}

/* Sums along a row round to units, and their sum down to levels. Ties go up. */
#define HALF_A_UNIT (SF_WARP_STEPS / SF_WARP_UNIT / 2)

INLINE uint sum_down(uint upper, uint lower, uint down) {
    return (upper / (2 * HALF_A_UNIT) * (SF_WARP_STEPS - down) + lower / (2 * HALF_A_UNIT) * down +
            SF_WARP_UNIT * (SF_WARP_STEPS / 2)) /
           (SF_WARP_UNIT * SF_WARP_STEPS);
}

INLINE uint sum_across(uint left, uint right, uint across) {
    return left * (SF_WARP_STEPS - across) + (right * across + HALF_A_UNIT);
}

typedef struct weighing {
    float past, weights[TAPS];
} weighing;

INLINE weighing weigh(float past) {
    weighing result;
    result.past = past;
    if (TAPS > 2)
        sf_warp_weights(result.weights, TAPS, past);
    return result;
}

/* Of samples that lie `step` apart. Only floats need the test for a fraction of 0. */
INLINE float interpolate(const float *samples, int step, const weighing *by, float bias) {
    const float first = bias != 0 ? samples[0] - bias : samples[0];
    float sum =
        TAPS == 2 ? FUSED(by->past, samples[step] - samples[0], first) : by->weights[0] * first;
    REPEAT(i, TAPS > 2 ? TAPS - 1 : 0)
        sum = FUSED(by->weights[i + 1], samples[(i + 1) * step] - bias, sum);
    return TYPE == F32 && by->past == 0 ? samples[BEFORE * step] : sum;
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

/* The bytes under a row of taps, in words. */
INLINE void read_words(uint *words, bool staged, source from, long at) {
    const int skip = PIXEL % 4 ? (int)at & 3 : 0;
    REPEAT(i, ROW_WORDS + (PIXEL % 4 != 0))
        words[i] = FETCH(uint, at - skip + 4 * i);
    REPEAT(i, PIXEL % 4 ? ROW_WORDS : 0)
        words[i] = shifted(words[i], words[i + 1], 8 * skip);
}

INLINE void mix_bytes(uint *bits, bool staged, source from, long at, uint across, uint down) {
    uint sums[2][CHANNELS], words[ROW_WORDS + 1] = {0};
    REPEAT(j, 2) {
        if (BY_WORDS)
            read_words(words, staged, from, at + j * from.row);
        REPEAT(c, CHANNELS)
            sums[j][c] = BY_WORDS
                             ? add_pair(HALF_A_UNIT, across * 0xffff + SF_WARP_STEPS,
                                        pick_bytes(words[0], words[1], 0x11 * c + 0x10 * CHANNELS))
                             : sum_across(FETCH(uchar, at + j * from.row),
                                          FETCH(uchar, at + j * from.row + 1), across);
    }
    REPEAT(c, CHANNELS)
        bits[c] = sum_down(sums[0][c], sums[1][c], down);
}

/* The samples under a row of taps, biased; or for nearest, their bits. */
INLINE void read_row(float *samples, bool staged, source from, long at) {
    uint words[ROW_WORDS + 1];
    if (BY_WORDS)
        read_words(words, staged, from, at);
    REPEAT(i, TAPS * CHANNELS) {
        const uint high = TAPS > 1 && TYPE != S16 ? SF_ROUNDER_BITS : 0;
        const uint bits = !BY_WORDS   ? FETCH(element, at + i * SIZE) | (SIZE < 4 ? high : 0)
                          : SIZE == 1 ? pick_bytes(words[i / 4], high, 0x7650 + i % 4)
                                      : pick_bytes(words[i / 2], high, i % 2 ? 0x7632 : 0x7610);
        samples[i] = TAPS > 1 && TYPE == S16 ? biased(bits) : as_float(bits);
    }
}

/* For taps that all lie in the source, from the byte `at` on. */
INLINE void mix_inside(uint *bits, bool staged, source from, long at, fraction across,
                       fraction down) {
    if (COUNTS_STEPS) {
        mix_bytes(bits, staged, from, at, across, down);
        return;
    }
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
    const weighing by_x = weigh(across.past), by_y = weigh(down.past);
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
            uint sums[TAPS];
            REPEAT(j, TAPS) {
                REPEAT(i, TAPS)
                    row[i] = biased(bits = read_or_fill(in, a, columns[i], rows[j], c));
                column[j] = TAPS > 1 ? interpolate(row, 1, &by_x, BIAS) : 0;
                sums[j] = COUNTS_STEPS ? sum_across(as_uint(row[0]) & 0xff, bits, across.past) : 0;
            }
            bits = COUNTS_STEPS ? sum_down(sums[0], sums[TAPS - 1], down.past)
                   : TAPS > 1   ? result_bits(interpolate(column, 1, &by_y, 0))
                                : bits;
        }
        write_element(out, a, x, y, c, bits);
    }
}
