/* Warping a row of a tile from positions that may be anywhere, by checking each. */
#pragma once

#include "cpu/kernels/warp_job.h"

/* Whole numbers up to here are exact in floats. */
enum { EXACT = 1 << 24 };

/* Of a row of a tile, from the origin. */
typedef struct positions {
    _Alignas(VECTOR_BYTES) float along[2][TILE];
    int origin[2];
} positions;

SF_INLINE vfloat whole_part(vfloat position, bool is_nearest) {
    return is_nearest ? round_to_even(position) : round_down(position);
}

/* Rounds to steps where those count. NaN stays NaN. */
SF_INLINE vfloat load_positions(const job *job, const positions *from, int axis, int x) {
    const vfloat position = load_floats(from->along[axis] + x);
    return job->counts_steps ? round_to_even(position * SF_WARP_STEPS) * (1.0f / SF_WARP_STEPS)
                             : position;
}

SF_INLINE void store_fractions(const job *job, places *places, int axis, int x, vfloat fraction) {
    store_ints(places->steps[axis] + x,
               job->counts_steps ? nearest(fraction * SF_WARP_STEPS) : (vint)fraction);
}

/* For each axis, tap and pixel, as sf_border_index() gives them. */
typedef struct indices {
    _Alignas(VECTOR_BYTES) int32_t at[2][MOST_TAPS][TILE];
} indices;

/* The same for `taps` positions from `first` on. A quotient in floats leaves a rest that is small,
 * and a second one the remainder. */
SF_INLINE void find_indices(int32_t (*to)[TILE], int x, vint first, int taps, int length,
                            sfumo_border border) {
    const int edge = border == SFUMO_BORDER_REFLECT;
    const int period = border == SFUMO_BORDER_WRAP ? length : SF_MAX(2 * (length - 1 + edge), 1);
    if (border == SFUMO_BORDER_CONSTANT || border == SFUMO_BORDER_REPLICATE) {
        for (int i = 0; i < taps; i++, first += 1)
            store_ints(to[i] + x,
                       border == SFUMO_BORDER_CONSTANT
                           ? first | (first < 0) | (first >= length)
                           : lesser_ints(greater_ints(first, ints_of(0)), ints_of(length - 1)));
        return;
    }
    REPEAT(round, 2)
        first -= nearest(to_floats(first) * (1 / (float)period)) * period;
    first += (first < 0) & period;
    for (int i = 0; i < taps; i++, first = (first + 1) & (first + 1 < period))
        store_ints(to[i] + x, first + ((first >= length) & (period - edge - 2 * first)));
}

/* Finds each pixel's taps and fractions, and returns a bit for those that are the fill: they have
 * no position, or no tap on the picture. */
static uint64_t place_anywhere(const job *job, const positions *from, indices *indices,
                               places *places) {
    const sfumo_border border = job->part->in.border;
    const int taps = job->taps;
    uint64_t filled = 0;
    REPEAT(axis, 2) {
        const int length = (int)job->in->shape[!axis], origin = from->origin[axis] - job->before;
        for (int x = 0; x < TILE; x += LANES) {
            vfloat position = load_positions(job, from, axis, x);
            vint shows = position >= -INFINITY;
            position = at_most(at_least(position, floats_of(-SF_WARP_FAR)), floats_of(SF_WARP_FAR));
            const vfloat whole = whole_part(position, taps == 1);
            const vint first = nearest(whole) + origin;
            find_indices(indices->at[axis], x, first, taps, length, border);
            store_fractions(job, places, axis, x, position - whole);
            if (border == SFUMO_BORDER_CONSTANT)
                shows &= (first > -taps) & (first < length);
            filled |= lane_signs(~shows) << x;
        }
    }
    return filled;
}

/* Copies `bytes` from each tap of the pending pixels, from the channel `c` on, to their patches. */
SF_INLINE void copy_taps(const job *job, const indices *indices, uint64_t pending, int c,
                         int bytes) {
    const sf_pixels from = sf_pixels_at(job->in, 0, 0);
    const char *origin = from.data + c * from.sample, *fill = job->part->in.fill + c * job->size;
    const ptrdiff_t taps = job->taps, pixel = job->pixel;
    for (int j = 0; j < taps; j++) {
        for (int i = 0; i < taps; i++) {
            char *to = job->patches + (j * TILE * taps + i) * pixel + c * job->size;
            for (uint64_t left = pending; left; left &= left - 1, to += taps * pixel) {
                const int x = indices->at[0][i][__builtin_ctzll(left)],
                          y = indices->at[1][j][__builtin_ctzll(left)];
                memcpy(to, (x | y) < 0 ? fill : origin + y * from.row + x * from.pixel,
                       (size_t)bytes);
            }
        }
    }
}

SF_INLINE void put_patched(char *row, const char *patched, uint64_t pending, int pixel) {
    for (; pending; pending &= pending - 1, patched += pixel)
        memcpy(row + (ptrdiff_t)__builtin_ctzll(pending) * pixel, patched, (size_t)pixel);
}

/* Copies the taps of the pixels in `pending` side by side, with the border, and mixes those. */
static void patch_up(const job *job, char *row, const indices *indices, places *places,
                     uint64_t pending) {
    const int patch = job->taps * job->pixel, count = __builtin_popcountll(pending);
    const bool is_planar = sf_channel_stride(job->in) != job->size;
    for (int c = 0; c < (is_planar ? job->channels : 1); c++)
        WITH_PIXEL(is_planar ? job->size : job->pixel, copy_taps(job, indices, pending, c, PIXEL))
    for (int x = 0; x < TILE; x += LANES)
        store_ints(places->at + x, (lane_numbers() + x) * patch);
    int to = 0;
    for (uint64_t left = count < TILE ? pending : 0; left; left &= left - 1, to++)
        REPEAT(axis, 2)
            places->steps[axis][to] = places->steps[axis][__builtin_ctzll(left)];
    job->mix(count < TILE ? job->patched : row,
             (source){job->patches, (ptrdiff_t)TILE * patch, job->channels, job->size}, places,
             count);
    if (count < TILE)
        WITH_PIXEL(job->pixel, put_patched(row, job->patched, pending, PIXEL))
}

static void mix_outside(const job *job, char *row, const positions *from, uint64_t pending) {
    indices indices;
    places places;
    uint64_t filled = pending & place_anywhere(job, from, &indices, &places);
    if (pending & ~filled)
        patch_up(job, row, &indices, &places, pending & ~filled);
    while (filled) {
        const uint64_t rest = filled & (filled + (filled & -filled)); /* without the first run */
        fill_pixels(job, packed_at(job, row + (ptrdiff_t)__builtin_ctzll(filled) * job->pixel),
                    __builtin_popcountll(filled ^ rest), 1);
        filled = rest;
    }
}

/* The rows that a mixer may read. That leaves out the last in memory, as loads pass a row's end.
 * Offsets have 32 bits, so of a larger picture they are those around the first position. */
static sf_span rows_in_reach(const job *job, const positions *from) {
    const int64_t pitch = job->in->strides[0], height = sf_height(job->in) - 1;
    const int64_t room = INT32_MAX - (int64_t)sf_width(job->in) * job->pixel,
                  step = SF_MAX(pitch, -pitch);
    if (height * step <= room)
        return (sf_span){pitch < 0, (int)height};
    const int64_t count = SF_MAX(room, 0) / step;
    const int64_t y = from->origin[1] + (int)fminf(fmaxf(from->along[1][0], -EXACT), EXACT);
    return (sf_span){(int)sf_clamp(y - count / 2, 0, height - count) + (pitch < 0), (int)count};
}

/* Whether whole positions, counted from `origin`, lie from `first` to before `end`. Beyond what
 * floats hold exactly, none does. */
SF_INLINE vint lies_within(vfloat whole, int origin, int first, int end) {
    return (whole >= (float)SF_MAX(first - origin, -EXACT)) &
           (whole < (float)SF_MIN(end - origin, EXACT));
}

/* Mixes the pixels whose taps lie on the picture, spoils the others, and returns a bit for each. */
static uint64_t mix_inside(const job *given, char *row, const positions *from, int count) {
    const job own = *given, *job = &own; /* which no store can change */
    const sf_span rows = rows_in_reach(job, from);
    const int pitch = (int)job->in->strides[0], after = job->taps - 1 - job->before;
    const int x0 = from->origin[0], y0 = from->origin[1];
    const int right = sf_width(job->in) - after, bottom = rows.first + rows.count - after;
    const vint corner =
        add_ints(multiply_ints(ints_of(y0 - job->before - rows.first), ints_of(pitch)),
                 multiply_ints(ints_of(x0 - job->before), ints_of(job->pixel)));
    places places;
    uint64_t inside = 0;
    for (int x = 0; x < TILE; x += LANES) {
        const vfloat u = load_positions(job, from, 0, x), v = load_positions(job, from, 1, x);
        const vfloat column = whole_part(u, job->taps == 1), line = whole_part(v, job->taps == 1);
        const vint is_inside = lies_within(column, x0, job->before, right) &
                               lies_within(line, y0, rows.first + job->before, bottom);
        const vint at = add_ints(multiply_ints(nearest(line), ints_of(pitch)),
                                 multiply_ints(nearest(column), ints_of(job->pixel)));
        store_ints(places.at + x, add_ints(at, corner) & is_inside);
        store_fractions(job, &places, 0, x, u - column);
        store_fractions(job, &places, 1, x, v - line);
        inside |= lane_signs(is_inside) << x;
    }
    if (inside)
        job->mix(row,
                 (source){sf_sample_at(job->in, 0, rows.first, 0), pitch, job->channels, job->size},
                 &places, count);
    return inside;
}

static void warp_checked(const job *job, const positions *from, int x, int y, int count) {
    const sf_pixels to = sf_pixels_at(job->part->out, x, y), row = start_rows(job, to, count);
    uint64_t pending = UINT64_MAX >> (TILE - count);
    pending &= job->is_packed ? ~mix_inside(job, row.data, from, count) : pending;
    if (pending)
        mix_outside(job, row.data, from, pending);
    end_rows(job, to, row, count, 1);
}
