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

/* Finds each pixel's first taps and fractions, and returns a bit for those that are the fill: they
 * have no position, or no tap on the picture. */
static uint64_t place_anywhere(const job *job, const positions *from, int32_t firsts[2][TILE],
                               places *places) {
    const bool is_constant = job->part->in.border == SFUMO_BORDER_CONSTANT;
    uint64_t filled = 0;
    for (int x = 0; x < TILE; x += LANES) {
        vint shows = ints_of(-1);
        REPEAT(axis, 2) {
            vfloat position = load_positions(job, from, axis, x);
            shows &= position == position;
            position = at_most(at_least(position, floats_of(-SF_WARP_FAR)), floats_of(SF_WARP_FAR));
            const vfloat whole = whole_part(position, job->taps == 1);
            const vint first = nearest(whole) + (from->origin[axis] - job->before);
            store_ints(firsts[axis] + x, first);
            store_fractions(job, places, axis, x, position - whole);
            if (is_constant)
                shows &= (first > -job->taps) & (first < (int)job->in->shape[!axis]);
        }
        filled |= lane_bits(~shows) << x;
    }
    return filled;
}

SF_INLINE void copy_taps(const job *job, char *to, ptrdiff_t pitch, int x, int y, int samples,
                         size_t size) {
    const sfumo_tensor *in = job->in;
    const sfumo_border border = job->part->in.border;
    int rows[MOST_TAPS];
    for (int j = 0; j < job->taps; j++)
        rows[j] = sf_border_index(y + j, sf_height(in), border);
    for (int i = 0; i < job->taps; i++, to += job->pixel) {
        const int column = sf_border_index(x + i, sf_width(in), border);
        for (int j = 0; j < job->taps; j++)
            for (int c = 0; c < samples; c++)
                memcpy(to + j * pitch + c * size,
                       (column | rows[j]) < 0 ? job->part->in.fill + c * size
                                              : sf_sample_at(in, column, rows[j], c),
                       size);
    }
}

/* Copies the taps of the pixels in `pending` side by side, with the border, and mixes those. */
static void patch_up(const job *job, char *row, int32_t firsts[2][TILE], places *places,
                     uint64_t pending) {
    const ptrdiff_t patch = (ptrdiff_t)job->taps * job->pixel, pitch = TILE * patch;
    int count = 0;
    memset(places->at, 0, sizeof places->at);
    for (uint64_t left = pending; left; left &= left - 1, count++) {
        const int i = __builtin_ctzll(left), x = firsts[0][i], y = firsts[1][i];
        char *to = job->patches + (places->at[count] = (int32_t)(count * patch));
        REPEAT(axis, 2)
            places->steps[axis][count] = places->steps[axis][i];
        if (job->size == 1)
            copy_taps(job, to, pitch, x, y, job->channels, 1);
        else
            copy_taps(job, to, pitch, x, y, job->channels, (size_t)job->size);
    }
    job->mix(job->patched, (source){job->patches, pitch, job->channels, job->size}, places, count);
    for (const char *result = job->patched; pending; pending &= pending - 1, result += job->pixel)
        memcpy(row + (ptrdiff_t)__builtin_ctzll(pending) * job->pixel, result, (size_t)job->pixel);
}

static void mix_outside(const job *job, char *row, const positions *from, uint64_t pending) {
    int32_t firsts[2][TILE];
    places places;
    uint64_t filled = pending & place_anywhere(job, from, firsts, &places);
    if (pending & ~filled)
        patch_up(job, row, firsts, &places, pending & ~filled);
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
        inside |= lane_bits(is_inside) << x;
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
