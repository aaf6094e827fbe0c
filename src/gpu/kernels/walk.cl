/* A part of a graph, made of expressions and small stencils, whose values never leave registers.
 *
 * A thread owns four columns of pixels, and walks down a strip of rows, STEP at a time. Each value
 * is an array of its latest rows. Stencils sum down those, and get the sums of the columns to
 * either side from the block's other threads, of which the outer HALO only serve that purpose. On
 * NVIDIA's GPUs a block is one warp, which needs no shared memory.
 *
 * VALUES    applies a macro to the name, channels and kept rows of each value
 * LOADS     applies one to the first new row, port, type, channels and lead of each input
 * NODES     the statements that compute row `r` of those, in every other value, and STORE() it
 * LEAD      how many rows the furthest load is ahead of the walk
 * WARM_UP   how many rows before the strip the nodes must start
 * BORDER    that of the loads */
#define PIXELS 4
#define MOST_SAMPLES (PIXELS * SF_WALK_CHANNELS)
#define MOST_TAPS (2 * SF_WALK_REACH + 1)

/* Where a thread is. Away from the sides, and with aligned ports, nothing needs `care`. */
typedef struct place {
    bool care, writes;
    int x, top, bottom, width, height;
    int columns[PIXELS]; /* that it loads */
    LOCAL float *sums;   /* through which a block that is no warp exchanges them */
} place;

INLINE bool is_whole(const place *at, const sf_port *port) {
    return !at->care || (port->is_aligned && at->x >= 0 && at->x + PIXELS <= at->width);
}

/* A stencil puts in a constant border itself, so any pixel serves there. */
INLINE int load_index(int at, int length) {
    return max(border_index(at, length, BORDER), 0);
}

/* Without care, a thread fetches the words of each step while it computes the step before. */
INLINE void fetch(uint *words, GLOBAL const uchar *origin, const sf_port *port, int type,
                  int channels, const place *at, int y) {
    if (at->care)
        return;
    origin += y * port->row + at->x * channels * SIZE_OF(type);
    REPEAT(r, STEP)
        REPEAT(i, channels)
            fetch_four(type, words + (r * channels + i) * SIZE_OF(type),
                       origin + r * port->row + 4 * i * SIZE_OF(type));
}

INLINE void load_row(float *v, GLOBAL const uchar *row, const sf_port *port, int type, int channels,
                     const place *at, bool whole) {
    if (whole)
        REPEAT(i, channels)
            read_four(type, v + 4 * i, row + (at->x * channels + 4 * i) * SIZE_OF(type));
    else
        REPEAT(p, PIXELS)
            REPEAT(c, channels)
                v[p * channels + c] =
                    read_sample(type, row + port_offset(port, at->columns[p], 0, c));
}

INLINE void load(float *v, const uint *words, GLOBAL const uchar *origin, const sf_port *port,
                 int type, int channels, const place *at, int y) {
    if (!at->care) {
        REPEAT(i, STEP * PIXELS * channels)
            v[i] = unpack(type, words + i / 4 * SIZE_OF(type), i % 4);
        return;
    }
    GLOBAL const uchar *rows[STEP];
    REPEAT(r, STEP)
        rows[r] = origin + load_index(y + r, at->height) * port->row;
    if (is_whole(at, port))
        REPEAT(r, STEP)
            load_row(v + r * PIXELS * channels, rows[r], port, type, channels, at, true);
    else
        REPEAT(r, STEP)
            load_row(v + r * PIXELS * channels, rows[r], port, type, channels, at, false);
}

/* A warp's 128 pixels of three words are 96 quads, three in each thread. They change threads so
 * that each store covers 32 in a row, as memory takes half-filled sectors at half the speed. */
#if PTX && !HALO
INLINE void store_across_warp(GLOBAL uchar *first_pixel, const uint *bits) {
    uint passed[3][4];
    REPEAT(k, 3)
        REPEAT(i, 4) /* 11 is the inverse of 3, modulo 32 */
            asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;"
                         : "=r"(passed[k][i])
                         : "r"(bits[4 * k + i]), "r"((THREAD + 32 - k) * 11 % 32));
    REPEAT(j, 3) {
        const int quad = 32 * j + THREAD, k = quad % 3;
        uint words[4];
        REPEAT(i, 4)
            words[i] = k == 0 ? passed[0][i] : k == 1 ? passed[1][i] : passed[2][i];
        write_words(F32, first_pixel + 16 * quad, 16, words, 0);
    }
}
#endif

INLINE void store(const float *v, GLOBAL uchar *origin, const sf_port *port, int type, int channels,
                  const place *at, int y) {
    uint bits[MOST_SAMPLES];
    REPEAT(i, PIXELS * channels)
        bits[i] = sample_bits(type, v[i]);
    if (!at->writes || ((LEAD || at->care) && (y < at->top || y >= at->bottom)))
        return;
#if PTX && !HALO
    if (!at->care && channels == 3 && SIZE_OF(type) == 4) {
        store_across_warp(origin + y * port->row + (at->x - PIXELS * THREAD) * 12, bits);
        return;
    }
#endif
    if (is_whole(at, port))
        write_words(type, origin + y * port->row + at->x * channels * SIZE_OF(type),
                    PIXELS * channels * SIZE_OF(type), bits, 0);
    else
        REPEAT(p, PIXELS)
            if (at->x + p < at->width)
                REPEAT(c, channels)
                    write_bits(type, origin + port_offset(port, at->x + p, y, c),
                               bits[p * channels + c]);
}

/* `line` holds the thread's own PIXELS from `reach` on, and gets as many to either side. */
INLINE void exchange(float *line, int reach, const place *at) {
#if PTX
    REPEAT(d, reach) {
        asm volatile("shfl.sync.up.b32 %0, %1, %2, 0, -1;"
                     : "=f"(line[reach - 1 - d])
                     : "f"(line[reach + PIXELS - 1 - d % PIXELS]), "r"(1 + d / PIXELS));
        asm volatile("shfl.sync.down.b32 %0, %1, %2, 31, -1;"
                     : "=f"(line[reach + PIXELS + d])
                     : "f"(line[reach + d % PIXELS]), "r"(1 + d / PIXELS));
    }
#elif HALO
    LOCAL float *own = at->sums + SF_WALK_REACH + PIXELS * THREAD;
    BARRIER();
    REPEAT(p, PIXELS)
        own[p] = line[reach + p];
    BARRIER();
    REPEAT(i, PIXELS + 2 * reach)
        line[i] = own[i - reach];
#endif
}

/* Loads come with their border, but what a stencil has made of them does not. This gives the window
 * around `centre` a border that mirrors or repeats, on an axis that is longer than `reach`. */
INLINE void mend(float *window, int reach, int border, int centre, int length) {
    REPEAT(d, reach + 1)
        REPEAT(inside, d) { /* the pixels between the centre and the side */
            const int source = border == REPLICATE ? inside : 2 * inside - d + (border == REFLECT);
            if (centre == inside)
                window[reach - d] = window[reach - source];
            if (centre == length - 1 - inside)
                window[reach + d] = window[reach + source];
        }
}

typedef struct stencil {
    int channels, reach_x, reach_y, border;
    bool mends;
    const uint *numbers; /* the constant border, what the sum starts from, and then the taps */
} stencil;

#define OUTSIDE(s) as_float((s).numbers[0])
#define DELTA(s) as_float((s).numbers[1])
#define TAP(s, index) as_float((s).numbers[2 + (index)])

/* The column around row y of pixel p. `rows` is the first that the window covers. */
INLINE void take_column(float *window, const float *rows, stencil s, const place *at, int p,
                        int y) {
    REPEAT(j, 2 * s.reach_y + 1) {
        bool is_inside =
            (uint)(at->x + p) < (uint)at->width && (uint)(y + j - s.reach_y) < (uint)at->height;
        window[j] = at->care && s.border == CONSTANT && !is_inside
                        ? OUTSIDE(s)
                        : rows[(j * PIXELS + p) * s.channels];
    }
    if (at->care && s.mends)
        mend(window, s.reach_y, s.border, y, at->height);
}

/* Adds a row of taps, over the `line` that all the threads hold, to one channel of `sums`. */
INLINE void add_along(float *sums, float *line, stencil s, int first_tap, const place *at) {
    exchange(line, s.reach_x, at);
    REPEAT(p, PIXELS) {
        float window[MOST_TAPS];
        REPEAT(i, 2 * s.reach_x + 1)
            window[i] = line[p + i];
        if (at->care && s.mends)
            mend(window, s.reach_x, s.border, at->x + p, at->width);
        REPEAT(i, 2 * s.reach_x + 1)
            sums[p * s.channels] = FUSED(TAP(s, first_tap + i), window[i], sums[p * s.channels]);
    }
}

INLINE void separable(float *sums, const float *rows, stencil s, const place *at, int y) {
    REPEAT(c, s.channels) {
        float line[PIXELS + MOST_TAPS];
        REPEAT(p, PIXELS) {
            float window[MOST_TAPS], sum = 0;
            take_column(window, rows + c, s, at, p, y);
            REPEAT(j, 2 * s.reach_y + 1)
                sum = FUSED(TAP(s, j), window[j], sum);
            line[s.reach_x + p] = sum;
            sums[p * s.channels + c] = DELTA(s);
        }
        add_along(sums + c, line, s, 2 * s.reach_y + 1, at);
    }
}

INLINE void dense(float *sums, const float *rows, stencil s, const place *at, int y) {
    REPEAT(c, s.channels) {
        float windows[PIXELS][2 * SF_WALK_NEAR + 1], line[PIXELS + 2 * SF_WALK_NEAR];
        REPEAT(p, PIXELS) {
            take_column(windows[p], rows + c, s, at, p, y);
            sums[p * s.channels + c] = DELTA(s);
        }
        REPEAT(j, 2 * s.reach_y + 1) {
            REPEAT(p, PIXELS)
                line[s.reach_x + p] = windows[p][j];
            add_along(sums + c, line, s, j * (2 * s.reach_x + 1), at);
        }
    }
}

DEFINE_BOX_MEAN(int)

/* The statements of a walk. A `row` is one of a value's, and `lead` that of the value. */
#define LOAD(row, port, type, channels, lead) \
    load(row, words##port, PORT(port), type, channels, &at, y + (lead));
#define FETCH(row, port, type, channels, lead) \
    fetch(words##port, PORT(port), type, channels, &at, next + (lead));
#define DECLARE_WORDS(row, port, type, channels, lead) \
    uint words##port[STEP * (channels)*SIZE_OF(type)];
#define STORE(row, port, type, channels, lead) \
    store(row, PORT(port), type, channels, &at, y + r + (lead));
#define STENCIL(sum, row, first_row, lead, channels, reach_x, reach_y, border, mends, number) \
    {                                                                                         \
        const stencil s = {channels, reach_x, reach_y, border, mends, &NUMBER(number)};       \
        sum(row, first_row, s, &at, y + r + (lead));                                          \
    }

#define EACH_SAMPLE(channels) REPEAT(i, PIXELS * (channels))
#define ROUND(row, channels, type) EACH_SAMPLE(channels) row[i] = representable(type, row[i]);
#define SHIFT(row, channels, scale) EACH_SAMPLE(channels) row[i] = floor(row[i] * (scale));
#define MEAN(row, channels, type, area, number) \
    EACH_SAMPLE(channels) row[i] = box_mean(type, (int)row[i], area, REAL_NUMBER(number));
#define SHARPEN(row, channels, centre, number) \
    EACH_SAMPLE(channels) row[i] = FUSED(REAL_NUMBER(number), centre[i] - row[i], centre[i]);
#define CONVERT(row, channels, from, number) \
    EACH_SAMPLE(channels) row[i] = FUSED(from[i], REAL_NUMBER(number), REAL_NUMBER((number) + 1));
#define GRAY(row, channels, from, type)                                        \
    REPEAT(p, PIXELS)                                                          \
        row[p] = gray_of(type, from[p * (channels)], from[p * (channels) + 1], \
                         from[p * (channels) + 2]);

#define EACH_POSITION(repeats) \
    REPEAT(p, PIXELS)          \
        REPEAT(each_channel, repeats)
#define SAMPLE(row, channels, channel) as_uint(row[p * (channels) + (channel)])
#define RESULT(row, channels, channel, bits) row[p * (channels) + (channel)] = as_float(bits)

#define DECLARE(name, channels, kept) float name[(kept) + STEP][PIXELS * (channels)] = {{0}};
#define ADVANCE(name, channels, kept) \
    REPEAT(j, kept)                   \
        EACH_SAMPLE(channels) name[j][i] = name[j + STEP][i];

/* PoCL loses stores unless every path through a step meets the same barriers, and ends at one. */
#if PTX || !HALO
#define IS_WARM(y) (WARM_UP + STEP > 2 * LEAD || (y) + STEP > at.top - WARM_UP)
#define END_STEP()
#else
#define IS_WARM(y) true
#define END_STEP BARRIER
#endif

#define WALK(with_care)                       \
    {                                         \
        at.care = with_care;                  \
        int next = at.top - 2 * LEAD;         \
        VALUES(DECLARE)                       \
        LOADS(DECLARE_WORDS)                  \
        LOADS(FETCH)                          \
        _Pragma("unroll 1") do {              \
            const int y = next;               \
            LOADS(LOAD)                       \
            if ((next += STEP) < at.bottom) { \
                LOADS(FETCH)                  \
            }                                 \
            if (IS_WARM(y))                   \
                REPEAT(r, STEP) {             \
                    NODES                     \
                }                             \
            VALUES(ADVANCE)                   \
            END_STEP();                       \
        }                                     \
        while (next < at.bottom)              \
            ;                                 \
    }

PORT_KERNEL {
    const int item = BLOCK_Y / a.strips, left = PIXELS * (BLOCK_X * (THREADS - 2 * HALO) - HALO);
    place at;
    at.x = left + PIXELS * THREAD;
    at.writes = THREAD >= HALO && THREAD < THREADS - HALO;
    at.width = a.width, at.height = a.height;
    at.top = BLOCK_Y % a.strips * a.rows, at.bottom = min(at.top + a.rows, a.height);
#if PTX
    if (a.is_aligned && left >= 0 && left + PIXELS * THREADS <= a.width && at.top >= LEAD &&
        at.top + a.rows + LEAD <= a.height) {
        WALK(false)
        return;
    }
#else
    SHARED float sums[PIXELS * THREADS + 2 * SF_WALK_REACH];
    at.sums = sums;
#endif
    REPEAT(p, PIXELS)
        at.columns[p] = load_index(at.x + p, a.width);
    WALK(true)
}
