/* Warps, a row of a tile at a time: first where its taps lie, then the interpolation.
 *
 * Most tiles lie over a small box of the input, and need no checks. A box that passes the input's
 * sides is copied first, with its border. Maps, and tiles that reach far, check each pixel. */
#include "cpu/kernels/warp_taps.h"

/* Whole numbers up to here are exact in floats. */
enum { EXACT = 1 << 24 };

typedef struct job {
    const sf_warp_part *part;
    const sfumo_tensor *in;
    int taps, before, channels, size, pixel;
    int slack; /* pixels that a word may reach past the last tap */
    bool is_packed, writes_packed;
    mixer *mix;
    char *box, *zipped, *row, *patched, *patches; /* the scratch */
} job;

typedef struct rect {
    int left, top, right, bottom;
} rect;

static sf_pixels packed_at(const job *job, char *data) {
    return (sf_pixels){data, job->pixel, job->size};
}

static void fill_pixels(const job *job, sf_pixels to, int count) {
    sf_copy_pixels(to, (sf_pixels){job->part->in.fill, 0, job->size}, count, job->channels,
                   job->size);
}

/* Where a mixer is to write: in the result if that has room for all its rounds. */
SF_INLINE char *start_row(const job *job, sf_pixels to, int count) {
    return job->writes_packed && count == TILE ? to.data : job->row;
}

SF_INLINE void end_row(const job *job, sf_pixels to, const char *row, int count) {
    if (row != to.data)
        sf_copy_pixels(to, packed_at(job, job->row), count, job->channels, job->size);
}

SF_INLINE vfloat whole_part(vfloat position, bool is_nearest) {
    return is_nearest ? round_to_even(position) : round_down(position);
}

/* Row `r` of a frame, for the vector of pixels from `x` on in the tile's row `y`. */
SF_INLINE vfloat frame_row(const float *m, int r, int x, int y) {
    const vfloat i = to_floats(lane_numbers() + (x - TILE / 2)),
                 j = to_floats(ints_of(y - TILE / 2));
    return fused(floats_of(m[3 * r]), i,
                 fused(floats_of(m[3 * r + 1]), j, floats_of(m[3 * r + 2])));
}

/* ---- Checking each pixel ---- */

typedef struct positions {
    _Alignas(VECTOR_BYTES) float along[2][TILE];
    int origin[2];
} positions;

static int first_tap(const job *job, int origin, float position, float *fraction) {
    position = SF_MIN(SF_MAX(position, -SF_WARP_FAR), SF_WARP_FAR);
    const float whole = job->taps == 1 ? rintf(position) : floorf(position);
    *fraction = position - whole;
    return origin + (int)whole - job->before;
}

/* Copies the taps of the pixels in `pending` side by side, with the border, and mixes those. */
static void patch_up(const job *job, char *row, const positions *from, uint64_t pending) {
    const ptrdiff_t patch = (ptrdiff_t)job->taps * job->pixel, pitch = TILE * patch;
    places places = {0};
    int count = 0;
    for (uint64_t left = pending; left; left &= left - 1, count++) {
        const int i = __builtin_ctzll(left);
        const int x = first_tap(job, from->origin[0], from->along[0][i], &places.across[count]),
                  y = first_tap(job, from->origin[1], from->along[1][i], &places.down[count]);
        places.at[count] = (int32_t)(count * patch);
        for (int j = 0; j < job->taps; j++)
            sf_copy_bordered(packed_at(job, job->patches + j * pitch + count * patch),
                             &job->part->in, x, y + j, job->taps, NULL);
    }
    job->mix(job->patched, (source){job->patches, pitch, job->channels, job->size}, &places, count);
    for (const char *result = job->patched; pending; pending &= pending - 1, result += job->pixel)
        memcpy(row + (ptrdiff_t)__builtin_ctzll(pending) * job->pixel, result, (size_t)job->pixel);
}

/* Whether whole positions, counted from `origin`, lie from `first` to before `end`. Beyond what
 * floats hold exactly, none does. */
SF_INLINE vint lies_within(vfloat whole, int origin, int first, int end) {
    return (whole >= (float)SF_MAX(first - origin, -EXACT)) &
           (whole < (float)SF_MIN(end - origin, EXACT));
}

/* The pixels that are the fill: those without a position, or with no tap on the picture. */
static uint64_t find_filled(const job *job, const positions *from) {
    const bool is_constant = job->part->in.border == SFUMO_BORDER_CONSTANT;
    uint64_t filled = 0;
    for (int x = 0; x < TILE; x += LANES) {
        vint shows = ints_of(-1);
        REPEAT(axis, 2) {
            vfloat position = load_floats(from->along[axis] + x);
            shows &= position == position;
            position = at_most(at_least(position, floats_of(-SF_WARP_FAR)), floats_of(SF_WARP_FAR));
            const vint first =
                nearest(whole_part(position, job->taps == 1)) + (from->origin[axis] - job->before);
            if (is_constant)
                shows &= (first > -job->taps) & (first < (int)job->in->shape[!axis]);
        }
        filled |= lane_bits(~shows) << x;
    }
    return filled;
}

/* The rows that 32 bits reach from the first of them, around the one that a row starts at. */
static sf_span rows_in_reach(const job *job, const positions *from) {
    const int64_t pitch = SF_MAX(job->in->strides[0], -job->in->strides[0]),
                  height = sf_height(job->in);
    const int64_t room = INT32_MAX - (int64_t)sf_width(job->in) * job->pixel;
    if (height * pitch <= room)
        return (sf_span){0, (int)height};
    const int64_t count = SF_MAX(room, 0) / SF_MAX(pitch, 1);
    const int y = first_tap(job, from->origin[1], from->along[1][0], &(float){0});
    return (sf_span){(int)sf_clamp(y - count / 2, 0, height - count), (int)count};
}

/* Mixes the pixels whose taps lie on the picture, spoils the others, and returns a bit for each. */
static uint64_t mix_inside(const job *job, char *row, const positions *from, int count) {
    const sf_span rows = rows_in_reach(job, from);
    const int pitch = (int)job->in->strides[0], after = job->taps - 1 - job->before;
    const int x0 = from->origin[0], y0 = from->origin[1], pixel = job->pixel, before = job->before;
    const int right = sf_width(job->in) - after - job->slack,
              bottom = rows.first + rows.count - after;
    const vint corner = add_ints(multiply_ints(ints_of(y0 - before - rows.first), ints_of(pitch)),
                                 multiply_ints(ints_of(x0 - before), ints_of(pixel)));
    const bool is_nearest = job->taps == 1;
    places places;
    uint64_t inside = 0;
    for (int x = 0; x < TILE; x += LANES) {
        const vfloat u = load_floats(from->along[0] + x), v = load_floats(from->along[1] + x);
        const vfloat column = whole_part(u, is_nearest), line = whole_part(v, is_nearest);
        const vint is_inside = lies_within(column, x0, before, right) &
                               lies_within(line, y0, rows.first + before, bottom);
        const vint at = add_ints(multiply_ints(nearest(line), ints_of(pitch)),
                                 multiply_ints(nearest(column), ints_of(pixel)));
        store_ints(places.at + x, add_ints(at, corner) & is_inside);
        store_floats(places.across + x, u - column);
        store_floats(places.down + x, v - line);
        inside |= lane_bits(is_inside) << x;
    }
    if (inside)
        job->mix(row,
                 (source){sf_sample_at(job->in, 0, rows.first, 0), pitch, job->channels, job->size},
                 &places, count);
    return inside;
}

static void warp_checked(const job *job, const positions *from, int x, int y, int count) {
    const sf_pixels to = sf_pixels_at(job->part->out, x, y);
    char *row = start_row(job, to, count);
    uint64_t pending = UINT64_MAX >> (TILE - count);
    pending &= job->is_packed ? ~mix_inside(job, row, from, count) : pending;
    uint64_t filled = pending ? pending & find_filled(job, from) : 0;
    if (pending & ~filled)
        patch_up(job, row, from, pending & ~filled);
    while (filled) {
        const uint64_t rest = filled & (filled + (filled & -filled)); /* without the first run */
        fill_pixels(job, packed_at(job, row + (ptrdiff_t)__builtin_ctzll(filled) * job->pixel),
                    __builtin_popcountll(filled ^ rest));
        filled = rest;
    }
    end_row(job, to, row, count);
}

static void remap(const job *job) {
    const sf_warp_part *part = job->part;
    const bool is_packed = sf_is_packed_from(part->map, 1);
    positions positions = {0};
    float copied[TILE][2] = {0};
    for (int y = part->top; y < part->bottom; y++) {
        for (int x = part->left; x < part->right; x += TILE) {
            const int count = SF_MIN(part->right - x, TILE);
            sf_pixels points = sf_pixels_at(part->map, x, y);
            REPEAT(i, (int)sizeof copied / SF_CACHE_LINE)
                __builtin_prefetch(points.data + (y + 1 < part->bottom) * part->map->strides[0] +
                                       i * SF_CACHE_LINE,
                                   0, 2);
            if (!is_packed || count < TILE) {
                sf_copy_pixels((sf_pixels){(char *)copied, sizeof *copied, sizeof(float)}, points,
                               count, 2, sizeof(float));
                points.data = (char *)copied;
            }
            for (int i = 0; i < TILE; i += LANES) {
                const wide_ints both = load_points(points.data + i * sizeof *copied);
                store_ints(positions.along[0] + i, both.low);
                store_ints(positions.along[1] + i, both.high);
            }
            warp_checked(job, &positions, x, y, count);
        }
    }
}

static void warp_far_tile(const job *job, const sf_frame *frame, rect tile) {
    positions positions = {.origin = {frame->origin[0], frame->origin[1]}};
    for (int y = 0; y < tile.bottom - tile.top; y++) {
        for (int x = 0; x < TILE; x += LANES) {
            const vfloat w = frame_row(frame->m, 2, x, y),
                         scale = (vfloat)((vint)(1 / w) | ~(w > 0));
            REPEAT(axis, 2)
                store_floats(positions.along[axis] + x, frame_row(frame->m, axis, x, y) * scale);
        }
        warp_checked(job, &positions, tile.left, tile.top + y, tile.right - tile.left);
    }
}

/* ---- Tiles over a box ---- */

/* Every pixel that the tile reads. */
static rect box_of(const job *job, const sf_frame *frame) {
    const int after = SF_MAX(job->taps / 2, 1);
    return (rect){frame->origin[0] + frame->low[0] - job->before,
                  frame->origin[1] + frame->low[1] - job->before,
                  frame->origin[0] + frame->high[0] + after,
                  frame->origin[1] + frame->high[1] + after};
}

static rect on_picture(const job *job, rect box) {
    return (rect){SF_MAX(box.left, 0), SF_MAX(box.top, 0), SF_MIN(box.right, sf_width(job->in)),
                  SF_MIN(box.bottom, sf_height(job->in))};
}

/* Rows of the input that the next tile will read, to be fetched while this one is computed. */
typedef struct lookahead {
    const char *row;
    ptrdiff_t pitch, bytes;
    int rows;
} lookahead;

static lookahead look_at(const job *job, const sf_frame *frame) {
    const rect box = on_picture(job, box_of(job, frame));
    if (!frame->has_box || !job->is_packed || box.left >= box.right || box.top >= box.bottom ||
        (box.right - box.left) * (box.bottom - box.top) > SF_WARP_BOX_BYTES / job->pixel)
        return (lookahead){0};
    return (lookahead){sf_sample_at(job->in, box.left, box.top, 0), job->in->strides[0],
                       (ptrdiff_t)(box.right - box.left) * job->pixel, box.bottom - box.top};
}

SF_INLINE void prefetch_share(const lookahead *ahead, int y) {
    for (int r = ahead->rows * y / TILE; r < ahead->rows * (y + 1) / TILE; r++)
        for (ptrdiff_t at = ahead->bytes - 1; at > -SF_CACHE_LINE; at -= SF_CACHE_LINE)
            __builtin_prefetch(ahead->row + r * ahead->pitch + SF_MAX(at, 0), 0, 2);
}

/* `corner` is the offset of the first tap for a position at the frame's origin. */
SF_INLINE void place_row(places *restrict places, const float *restrict m, int y, float corner,
                         float pixel, float pitch, bool is_projective, bool is_nearest) {
    REPEAT(n, TILE / LANES) {
        const int x = n * LANES;
        vfloat u = frame_row(m, 0, x, y), v = frame_row(m, 1, x, y);
        if (is_projective) {
            const vfloat scale = 1 / frame_row(m, 2, x, y);
            u *= scale, v *= scale;
        }
        const vfloat column = whole_part(u, is_nearest), line = whole_part(v, is_nearest);
        store_ints(places->at + x, nearest(multiply_add(
                                       line, floats_of(pitch),
                                       multiply_add(column, floats_of(pixel), floats_of(corner)))));
        if (!is_nearest) {
            store_floats(places->across + x, u - column);
            store_floats(places->down + x, v - line);
        }
    }
}

static source zip_box(const job *job, source from, int width, int height) {
    const ptrdiff_t pitch = 2 * sf_round_up(width, VECTOR_BYTES);
    for (int y = 0; y < height - 1; y++)
        for (ptrdiff_t x = 0; x < width; x += VECTOR_BYTES)
            store_zipped(job->zipped + y * pitch + 2 * x, load_ints(from.base + y * from.pitch + x),
                         load_ints(from.base + (y + 1) * from.pitch + x));
    return (source){job->zipped, pitch, 2, 1};
}

/* The box as packed rows, with room to read on after each; or without a base if it has none. A
 * constant border of floats is left to the checks, as a mix of its pixels may not equal it. */
static source find_box(const job *job, rect box, int slack) {
    const int width = box.right - box.left, height = box.bottom - box.top;
    const ptrdiff_t pitch = job->in->strides[0], packed = (ptrdiff_t)width * job->pixel;
    if (job->is_packed && box.left >= 0 && box.top >= 0 && box.right + slack <= sf_width(job->in) &&
        box.bottom <= sf_height(job->in) && (SF_MAX(pitch, -pitch) * height + packed) < EXACT / 2)
        return (source){sf_sample_at(job->in, box.left, box.top, 0), pitch, job->channels,
                        job->size};
    if (packed * height > SF_WARP_BOX_BYTES - SF_WARP_SLACK ||
        (job->in->type == SFUMO_F32 && job->part->in.border == SFUMO_BORDER_CONSTANT))
        return (source){0};
    for (int y = 0; y < height; y++)
        sf_copy_bordered(packed_at(job, job->box + y * packed), &job->part->in, box.left,
                         box.top + y, width, NULL);
    return (source){job->box, packed, job->channels, job->size};
}

static void warp_tile(const job *job, const sf_frame *frame, rect tile, const lookahead *ahead) {
    enum { MOST_ZIPPED = 6 * TILE * TILE }; /* of a box; in a larger one, too few pixels are read */
    const rect box = box_of(job, frame), shown = on_picture(job, box);
    const int width = box.right - box.left, height = box.bottom - box.top,
              count = tile.right - tile.left;
    if (frame->has_box && job->part->in.border == SFUMO_BORDER_CONSTANT &&
        (shown.left >= shown.right || shown.top >= shown.bottom)) {
        for (int y = tile.top; y < tile.bottom; y++)
            fill_pixels(job, sf_pixels_at(job->part->out, tile.left, y), count);
        return;
    }
    const bool zips = job->pixel == 1 && job->taps == 2 &&
                      sf_round_up(width, VECTOR_BYTES) * height <= MOST_ZIPPED;
    source from =
        frame->has_box
            ? find_box(job, box, zips ? (int)sf_round_up(width, VECTOR_BYTES) - width : job->slack)
            : (source){0};
    if (!from.base) {
        warp_far_tile(job, frame, tile);
        return;
    }
    from = zips ? zip_box(job, from, width, height) : from;
    const float pixel = (float)(from.channels * from.size), pitch = (float)from.pitch;
    const float corner = -((float)frame->low[0] * pixel + (float)frame->low[1] * pitch);
    const bool is_projective = job->part->warp->is_projective;
    mixer *mix = zips ? mix_zipped : job->mix;
    sf_pixels to = sf_pixels_at(job->part->out, tile.left, tile.top);
    places places;
    for (int y = 0; y < tile.bottom - tile.top; y++, to.data += job->part->out->strides[0]) {
        prefetch_share(ahead, y);
        for (int at = 0; at < TILE * job->pixel; at += SF_CACHE_LINE)
            __builtin_prefetch(to.data + TILE * job->pixel + at + SF_CACHE_LINE - 1, 1, 2);
        if (job->taps == 1)
            place_row(&places, frame->m, y, corner, pixel, pitch, is_projective, true);
        else if (is_projective)
            place_row(&places, frame->m, y, corner, pixel, pitch, true, false);
        else
            place_row(&places, frame->m, y, corner, pixel, pitch, false, false);
        char *row = start_row(job, to, count);
        mix(row, from, &places, count);
        end_row(job, to, row, count);
    }
}

static void warp(const sf_warp_part *part) {
    const sfumo_tensor *in = part->in.picture;
    job job = {part,
               in,
               part->warp->taps,
               SF_TAPS_BEFORE(part->warp->taps),
               sf_channels(in),
               sf_size_of(in->type)};
    job.pixel = job.channels * job.size;
    job.slack = job.taps > 1 ? (int)sf_ceil_div(4 - job.size, job.pixel) : 0;
    job.is_packed = sf_is_packed_from(in, 1);
    job.writes_packed = sf_is_packed_from(part->out, 1);
    job.mix = mixer_for(in->type, job.taps, job.channels);
    job.box = part->scratch;
    job.zipped = job.box + SF_WARP_BOX_BYTES;
    job.row = job.zipped + SF_WARP_BOX_BYTES;
    job.patched = job.row + sf_warp_row_bytes(in);
    job.patches = job.patched + sf_warp_row_bytes(in);
    if (part->warp->guide == SF_BY_MAP) {
        remap(&job);
        return;
    }
    sf_frame next = sf_frame_at(part->matrix, part->left, part->top);
    for (int left = part->left; left < part->right; left += TILE) {
        const sf_frame frame = next;
        next = sf_frame_at(part->matrix, left + TILE, part->top);
        const lookahead ahead = look_at(&job, &next);
        warp_tile(&job, &frame,
                  (rect){left, part->top, SF_MIN(left + TILE, part->right), part->bottom}, &ahead);
    }
}

const sf_warp_kernels FOR_ISA(sf_warp_kernels) = {warp};
