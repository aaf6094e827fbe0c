/* Canny's gradient and its ridges, as bits of weak and of strong pixels. See ir/label.h.
 *
 * A thread walks down 8 columns, which are a byte of each, with its rows in registers. TYPE is that
 * of the input, of whose PIXEL channels the first CHANNELS count. */
#define OWN 8
#define KEYS (OWN + 2)
#define SAMPLES (KEYS + 2)
#define LEAD 4 /* pixels before its own from which a thread loads, to stay aligned */
#define WORDS ((OWN + 2 * LEAD) * PIXEL / 4)

/* Sums of bytes are exact in floats, and their keys are compared as the bits of those. */
#define HAS_FLOAT_KEYS (TYPE != S16)

typedef struct slopes {
    int keys[KEYS];
    float dx[KEYS], dy[KEYS];
} slopes;

/* As key_of() in ir/label.c. The error of a square can move its floor only if the square is whole.
 */
INLINE int key_of_limit(float limit) {
    limit = limit <= 0 ? 0 : limit == limit ? limit : as_float(0x7f800000u);
    if (TYPE == F32)
        return (int)as_uint(SQUARES ? limit * limit : limit);
    limit = fmin(limit, 32767.0f);
    float square = limit * limit;
    return !SQUARES ? (int)limit
                    : (int)square +
                          (square == floor(square) ? (int)floor(FUSED(limit, limit, -square)) : 0);
}

INLINE void take_slope(slopes *row, int i, bool is_first, float dx, float dy) {
    float size = SQUARES ? FUSED(dx, dx, dy * dy) : fabs(dx) + fabs(dy);
    int key = TYPE == F32 && !isfinite(size) ? 0
              : HAS_FLOAT_KEYS               ? (int)as_uint(size)
              : SQUARES                      ? (int)dx * (int)dx + (int)dy * (int)dy
                                             : (int)size;
    if (is_first || key > row->keys[i])
        row->keys[i] = key, row->dx[i] = dx, row->dy[i] = dy;
}

#if TYPE == U8

/* The latest three rows, each sample plus 2^15, which cancels; and the bytes of the next. */
typedef struct source {
    float rows[3][CHANNELS][SAMPLES];
    uint words[WORDS];
} source;

#define WARM_UP 3

#define BYTE_OF(i, c) (((i) + LEAD - 2) * PIXEL + (c))

/* Leaves out what is beyond the sides. */
INLINE void load_words(uint *words, GLOBAL const uchar *row, const sf_label_arguments *a, int x) {
    const int first = (x - LEAD) * PIXEL, bytes = a->in.width * PIXEL;
    if (a->is_aligned) {
        REPEAT(n, WORDS)
            words[n] = (uint)(first + 4 * n) < (uint)bytes ? READ(uint, row + first + 4 * n) : 0;
        return;
    }
#pragma unroll 1 /* the rarer path must not be the one that needs the most registers */
    for (int at = first; at < first + 4 * WORDS; at += 4) {
        uint word = 0;
        REPEAT(i, 4)
            if ((uint)(at + i) < (uint)bytes)
                word |= (uint)row[(at + i) / PIXEL * a->in.pixel + (at + i) % PIXEL * a->in.sample]
                        << 8 * i;
        REPEAT(n, WORDS)
            words[n] = n + 1 < WORDS ? words[(n + 1) % WORDS] : word;
    }
}

INLINE void advance(source *from, GLOBAL const uchar *in, const sf_label_arguments *a, int x,
                    int y) {
    REPEAT(c, CHANNELS) {
        REPEAT(i, SAMPLES) {
            from->rows[0][c][i] = from->rows[1][c][i];
            from->rows[1][c][i] = from->rows[2][c][i];
            from->rows[2][c][i] = as_float(pick_bytes(from->words[BYTE_OF(i, c) / 4], 0x47000000,
                                                      0x7404 | BYTE_OF(i, c) % 4 << 4));
        }
    }
    load_words(from->words, in + min(max(y + 2, 0), a->in.height - 1) * a->in.row, a, x);
    if (x && x + OWN + 2 <= a->in.width)
        return;
    REPEAT(c, CHANNELS) {
        float *samples = from->rows[2][c];
        samples[1] = x ? samples[1] : samples[2];
        REPEAT(i, OWN + 1)
            samples[i + 3] = x + i + 1 == a->in.width ? samples[i + 2] : samples[i + 3];
    }
}

INLINE void find_slopes(slopes *row, const source *from) {
    REPEAT(c, CHANNELS) {
        float sums[SAMPLES], rises[SAMPLES];
        REPEAT(i, SAMPLES) {
            sums[i] = FUSED(from->rows[1][c][i], 2.0f, from->rows[0][c][i] + from->rows[2][c][i]);
            rises[i] = from->rows[2][c][i] - from->rows[0][c][i];
        }
        REPEAT(i, KEYS)
            take_slope(row, i, !c, sums[i + 2] - sums[i],
                       FUSED(rises[i + 1], 2.0f, rises[i] + rises[i + 2]));
    }
}

#else

#define WARM_UP 0

INLINE void read_slopes(slopes *row, GLOBAL const uchar *dx, GLOBAL const uchar *dy,
                        const sf_label_arguments *a, int x, int y) {
    y = min(max(y, 0), a->in.height - 1);
    REPEAT(i, KEYS) {
        int at = min(max(x + i - 1, 0), a->in.width - 1);
        REPEAT(c, CHANNELS)
            take_slope(row, i, !c,
                       read_sample(TYPE, dx + y * a->in.row + at * a->in.pixel + c * a->in.sample),
                       read_sample(TYPE, dy + y * a->other.row + at * a->other.pixel +
                                             c * a->other.sample));
    }
}

#endif

/* The key that pixel i of `row` must exceed to be a ridge. */
INLINE int bar_for(const int *above, const slopes *row, const int *below, int i) {
    const float tangent = (float)TANGENT / (1 << TANGENT_BITS);
    float across = fabs(row->dx[i]), down = fabs(row->dy[i]);
    bool rises = (as_uint(row->dx[i]) ^ as_uint(row->dy[i])) >> 31;
    int bar = rises ? max(above[i + 1], below[i - 1]) : max(above[i - 1], below[i + 1]);
    bar = FUSED(across, tangent + 2, -down) < 0 ? max(above[i], below[i] - 1) : bar;
    return FUSED(across, tangent, -down) > 0 ? max(row->keys[i - 1], row->keys[i + 1] - 1) : bar;
}

/* The ridges above `low` in the low byte, and those above `high` in the next. */
INLINE uint find_ridges(const int *above, const slopes *row, const int *below, const int *limits) {
    int most = 0;
    REPEAT(i, OWN)
        most = max(most, row->keys[i + 1]);
    if (most <= limits[0])
        return 0;
    uint weak = 0, steep = 0;
    REPEAT(i, OWN) {
        weak |= row->keys[i + 1] > max(bar_for(above, row, below, i + 1), limits[0]) ? 1 << i : 0;
        steep |= row->keys[i + 1] > limits[1] ? 1 << i : 0;
    }
    return weak | (weak & steep) << 8;
}

ENTRY NAME(GLOBAL const uchar *restrict in, GLOBAL const uchar *restrict other,
           GLOBAL const uchar *restrict given, GLOBAL uchar *restrict scratch,
           const sf_label_arguments a, GLOBAL int *restrict alarms) {
    const int bytes = 4 * a.across, column = INDEX % bytes, x = column * OWN,
              top = INDEX / bytes * a.rows, end = min(top + a.rows, a.in.height);
    if (top >= end)
        return;
    int limits[] = {a.low, a.high}, above[KEYS] = {0};
    REPEAT(i, 2) {
        if (a.reads_limits)
            limits[i] = key_of_limit(READ(float, given + START_OF(limits) + i * a.limits.sample));
        limits[i] = TYPE == U8 ? (int)as_uint((float)limits[i]) : limits[i];
    }
    in += START_OF(in);
    GLOBAL uchar *weak = (GLOBAL uchar *)BITS + column,
                 *strong = (GLOBAL uchar *)STRONG_BITS + column;
    slopes row = {0}, below = {0};
#if TYPE == U8
    source from = {0};
#endif
#pragma unroll 1
    for (int y = top - 1 - WARM_UP; y <= end; y++) {
#if TYPE == U8
        advance(&from, in, &a, x, y);
        find_slopes(&below, &from);
#else
        read_slopes(&below, in, other + START_OF(other), &a, x, y);
#endif
        if (!x || x + OWN >= a.in.width || y < 0 || y == a.in.height)
            REPEAT(i, KEYS)
                if ((uint)(x + i - 1) >= (uint)a.in.width || (uint)y >= (uint)a.in.height)
                    below.keys[i] = 0;
        if (y > top) {
            uint ridges = find_ridges(above, &row, below.keys, limits);
            weak[(y - 1) * bytes] = (uchar)(ridges ^ ridges >> 8);
            strong[(y - 1) * bytes] = (uchar)(ridges >> 8);
        }
        REPEAT(i, KEYS)
            above[i] = row.keys[i];
        row = below;
    }
}
