/* The least and the greatest sample under a shape. */
#include "cpu/kernels/keys.h"

enum { ROUND = 4, ROUND_BYTES = ROUND * VECTOR_BYTES, EDGE = SF_BAND - 1 };

/* A type and an order: each kernel is compiled for each pair. It is a number, as a struct does not
 * stay a constant under the sanitizers, whose build then takes minutes. */
typedef int way;
#define TYPE_OF(way) ((sfumo_type)((way) / 2))
#define ORDER_OF(way) ((sf_order)((way) % 2))

#define WITH_ORDER(node, call)                      \
    do {                                            \
        if ((node)->rank->order == SF_LEAST) {      \
            const way WAY = 2 * TYPE + SF_LEAST;    \
            call;                                   \
        } else {                                    \
            const way WAY = 2 * TYPE + SF_GREATEST; \
            call;                                   \
        }                                           \
    } while (0)

#define WITH_WAY(node, call) WITH_TYPE((node)->input->tensor.type, WITH_ORDER(node, call))

SF_INLINE keys extreme(way way, keys a, keys b) {
    return ORDER_OF(way) == SF_LEAST ? lower(TYPE_OF(way), a, b) : upper(TYPE_OF(way), a, b);
}

SF_INLINE keys keys_at(way way, const void *row, ptrdiff_t at) {
    return load_keys(TYPE_OF(way), ORDER_OF(way), (const char *)row + at);
}

/* Lines hold keys, and results samples. */
SF_INLINE void put(way way, target out, ptrdiff_t at, keys *v, int rows, int vectors,
                   bool is_last) {
    if (is_last)
        REPEAT(n, rows * vectors)
            v[n] = samples_of(TYPE_OF(way), ORDER_OF(way), v[n]);
    store_all(out, at, v, rows, vectors);
}

/* ---- Small shapes, in one go ---- */

SF_INLINE int side_of(int shape) {
    return shape == SF_SQUARE_3 || shape == SF_CROSS_3 ? 3 : 5;
}

/* Each row of a shape is full, or has only its centre. This joins `best` with the rows of one sort
 * under window `r`. The middle one is always full, and is left to the caller. */
SF_INLINE keys down(way way, int shape, bool full, const char *const *rows, int r, ptrdiff_t at,
                    keys best) {
    REPEAT(j, side_of(shape)) {
        if ((shape >> 5 * j & 1) == full && j != side_of(shape) / 2)
            best = extreme(way, best, keys_at(way, rows[r + j], at));
    }
    return best;
}

SF_INLINE keys full_rows(way way, int shape, const char *const *rows, int r, ptrdiff_t at) {
    return down(way, shape, true, rows, r, at, keys_at(way, rows[r + side_of(shape) / 2], at));
}

/* Neighbours come from registers, which is quicker than loads that straddle cache lines. */
SF_INLINE void small_shape_as(way way, int shape, target out, const void *const *given,
                              ptrdiff_t start, int pixel, ptrdiff_t bytes) {
    const int side = side_of(shape);
    const char *rows[5 + EDGE];
    keys next[SF_BAND], results[SF_BAND];
    REPEAT(j, side + EDGE)
        rows[j] = (const char *)given[j] + start;
    REPEAT(r, SF_BAND)
        next[r] = full_rows(way, shape, rows, r, 0);
    for (ptrdiff_t at = 0; at < bytes; at += VECTOR_BYTES) {
        REPEAT(r, SF_BAND) {
            const keys here = next[r];
            keys best = here;
            next[r] = full_rows(way, shape, rows, r, at + VECTOR_BYTES);
            REPEAT(i, side - 1)
                best = extreme(way, best,
                               HAS_BYTE_SHUFFLE
                                   ? bytes_from(here, next[r], (i + 1) * pixel)
                                   : full_rows(way, shape, rows, r, at + (i + 1) * pixel));
            results[r] = down(way, shape, false, rows, r, at + side / 2 * pixel, best);
        }
        put(way, out, at, results, SF_BAND, 1, true);
    }
}

SF_INLINE void small_shape_of(way way, int shape, target out, const void *const *rows, int x,
                              int channels, int count) {
    const int size = size_of(TYPE_OF(way));
    if (TYPE_OF(way) == SFUMO_U8 && channels == 3)
        small_shape_as(way, shape, out, rows, x, 3, count);
    else
        small_shape_as(way, shape, out, rows, (ptrdiff_t)x * size, size, (ptrdiff_t)count * size);
}

SF_INLINE void small_shape_in(way way, int shape, target out, const void *const *rows, int x,
                              int channels, int count) {
    switch (shape) {
    case SF_SQUARE_3: small_shape_of(way, SF_SQUARE_3, out, rows, x, channels, count); break;
    case SF_CROSS_3: small_shape_of(way, SF_CROSS_3, out, rows, x, channels, count); break;
    case SF_SQUARE_5: small_shape_of(way, SF_SQUARE_5, out, rows, x, channels, count); break;
    default: small_shape_of(way, SF_ELLIPSE_5, out, rows, x, channels, count);
    }
}

static void small_shape(sf_rows out, const void *const *rows, int x, const sf_node *node, int shape,
                        int count) {
    const int channels = sf_channels(&node->input->tensor);
    WITH_WAY(node, small_shape_in(WAY, shape, target_of(out), rows, x, channels, count));
}

/* ---- Any shape, in passes ---- */

/* The windows of a band share all their rows but those at the two edges. */
SF_INLINE void columns_as(way way, target out, const void *const *rows, ptrdiff_t start, int height,
                          ptrdiff_t bytes, bool is_last) {
    enum { WIDE = 2 };
    for (ptrdiff_t at = 0; at < bytes; at += WIDE * VECTOR_BYTES) {
        keys results[SF_BAND * WIDE], *common = results + EDGE * WIDE;
        REPEAT(v, WIDE)
            common[v] = keys_at(way, rows[EDGE], start + at + v * VECTOR_BYTES);
        for (int j = EDGE + 1; j < height; j++)
            REPEAT(v, WIDE)
                common[v] =
                    extreme(way, common[v], keys_at(way, rows[j], start + at + v * VECTOR_BYTES));
        REPEAT(v, WIDE) {
            const ptrdiff_t from = start + at + v * VECTOR_BYTES;
            REPEAT(n, EDGE)
                results[(EDGE - 1 - n) * WIDE + v] = extreme(
                    way, results[(EDGE - n) * WIDE + v], keys_at(way, rows[EDGE - 1 - n], from));
            keys below;
            REPEAT(n, EDGE) {
                keys row = keys_at(way, rows[height + n], from);
                below = n ? extreme(way, below, row) : row;
                results[(n + 1) * WIDE + v] = extreme(way, results[(n + 1) * WIDE + v], below);
            }
        }
        put(way, out, at, results, SF_BAND, WIDE, is_last);
    }
}

static void columns_from(sf_rows out, const void *const *rows, ptrdiff_t start, const sf_node *node,
                         int height, int count, bool is_last) {
    WITH_WAY(node, columns_as(WAY, target_of(out), rows, start, height,
                              (ptrdiff_t)count * size_of(TYPE), is_last));
}

static void columns(sf_rows out, const void *const *rows, const sf_node *node, int height,
                    int count) {
    columns_from(out, rows, 0, node, height, count, true);
}

/* What a row of results is the extreme of: so many places in a line, and then in rows. */
typedef struct taps {
    const void *const *places;
    int in_line, count;
} taps;

SF_INLINE void gather_round(way way, target out, taps taps, ptrdiff_t at, int vectors,
                            bool is_last) {
    keys results[ROUND];
    REPEAT(v, vectors) {
        const char *first = (const char *)taps.places[0] + at + v * VECTOR_BYTES;
        results[v] = taps.in_line ? load_ints(first) : keys_at(way, first, 0);
    }
    int n = 1;
    for (; TYPE_OF(way) == SFUMO_F32 && n < taps.in_line; n++)
        REPEAT(v, vectors)
            results[v] = extreme(way, results[v],
                                 load_ints((const char *)taps.places[n] + at + v * VECTOR_BYTES));
    for (; n < taps.count; n++)
        REPEAT(v, vectors)
            results[v] =
                extreme(way, results[v], keys_at(way, taps.places[n], at + v * VECTOR_BYTES));
    put(way, out, at, results, 1, vectors, is_last);
}

SF_INLINE void gather_as(way way, target out, taps taps, ptrdiff_t bytes, bool is_last) {
    ptrdiff_t at = 0;
    for (; at + ROUND_BYTES <= bytes; at += ROUND_BYTES)
        gather_round(way, out, taps, at, ROUND, is_last);
    for (; at < bytes; at += VECTOR_BYTES)
        gather_round(way, out, taps, at, 1, is_last);
}

static void gather(sf_rows out, const taps *taps, const sf_node *node, int count, bool is_last) {
    WITH_WAY(node,
             gather_as(WAY, target_of(out), *taps, (ptrdiff_t)count * size_of(TYPE), is_last));
}

static void column(void *out, const void *const *rows, const sf_node *node, int height, int count) {
    gather((sf_rows){out}, &(taps){rows, 0, height}, node, count, true);
}

static bool is_column(const sf_run *runs, int count) {
    int n = 1;
    while (n < count && runs[n].first == runs->first && runs[n].row == runs->row + n)
        n++;
    return n == count && count > EDGE;
}

/* Taps lie to the right, so a line can be overwritten from the left. */
static void passes(sf_rows out, const void *const *rows, int x, const sf_node *node, sf_rows lines,
                   int count) {
    const sf_rank *rank = node->rank;
    const int channels = sf_channels(&node->input->tensor);
    const ptrdiff_t size = size_of(node->input->tensor.type), pixel = channels * size;
    const void *places[SF_MOST_LINE_TAPS + SF_MOST_RUNS_IN_PASS];
    const sf_run *runs = rank->runs;
    const bool starts_in_row = rank->passes->runs == 1 && rank->pass_count > 1; /* not its copy */
    for (int p = 0; p < rank->pass_count; runs += rank->passes[p++].runs) {
        const sf_rank_pass pass = rank->passes[p];
        const bool is_last = p == rank->pass_count - 1;
        const sf_rows to = is_last ? out : lines;
        const int length = count + pass.halo * channels;
        if (!p && is_column(runs, pass.runs)) {
            columns_from(to, rows + runs->row, x * size + runs->first * pixel, node, pass.runs,
                         length, is_last);
            continue;
        }
        if (!p && starts_in_row)
            continue;
        for (int r = 0; r < SF_BAND; r++) {
            const bool in_row = p == 1 && starts_in_row;
            const char *line = in_row ? (const char *)rows[r + rank->runs->row] + x * size +
                                            rank->runs->first * pixel
                                      : sf_row(lines, r);
            for (int n = 0; n < pass.taps; n++)
                places[n] = line + SF_MIN(n * pass.spacing, pass.reach) * pixel;
            for (int n = 0; n < pass.runs; n++)
                places[pass.taps + n] =
                    (const char *)rows[r + runs[n].row] + x * size + runs[n].first * pixel;
            if (pass.taps < 0 || pass.runs < 0 || pass.taps + pass.runs < 1)
                __builtin_unreachable();
            gather(sf_rows_from(to, r),
                   &(taps){places, in_row ? 0 : pass.taps, pass.taps + pass.runs}, node, length,
                   is_last);
        }
    }
}

const sf_rank_kernels FOR_ISA(sf_rank_kernels) = {small_shape, passes, columns, column};
