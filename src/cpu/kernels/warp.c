/* Warps, a strip of a tile at a time: first where its taps lie, then the interpolation.
 *
 * Most tiles lie over a small box of the input, and need no checks. A box that passes the input's
 * sides is copied first, with its border. Maps, and tiles that reach far, check each pixel. */
#include "cpu/kernels/warp_maps.h"

/* ---- Frames ---- */

/* X, Y and W of a frame along one row of its tile: each is slope * i + start. */
typedef struct line {
    vfloat slope[3], start[3];
} line;

/* X and Y are multiplied by `scale`, a power of two. */
SF_INLINE line line_at(const sf_frame *frame, int y, float scale) {
    line line;
    REPEAT(r, 3) {
        const float *m = frame->m + 3 * r, factor = r < 2 ? scale : 1;
        line.slope[r] = floats_of(m[0] * factor);
        line.start[r] = floats_of(fmaf(m[1], (float)y - 0.5f * TILE, m[2]) * factor);
    }
    return line;
}

/* For pixels of the row. Returns W. */
SF_INLINE vfloat find_positions(vfloat at[2], const line *line, vint pixels, bool is_projective) {
    const vfloat i = to_floats(pixels - TILE / 2), w = fused(line->slope[2], i, line->start[2]);
    REPEAT(axis, 2) {
        at[axis] = fused(line->slope[axis], i, line->start[axis]);
        at[axis] = is_projective ? at[axis] * (1 / w) : at[axis];
    }
    return w;
}

static void warp_far_tile(const job *job, const sf_frame *frame, rect tile) {
    positions positions = {.origin = {frame->origin[0], frame->origin[1]}};
    for (int y = 0; y < tile.bottom - tile.top; y++) {
        const line line = line_at(frame, y, 1);
        for (int x = 0; x < TILE; x += LANES) {
            vfloat at[2];
            const vint is_behind = ~(find_positions(at, &line, lane_numbers() + x, true) > 0);
            REPEAT(axis, 2)
                store_ints(positions.along[axis] + x, (vint)at[axis] | is_behind); /* NaN */
        }
        warp_checked(job, &positions, tile.left, tile.top + y, tile.right - tile.left);
    }
}

/* `corner` is the offset of the first tap for a position at the frame's origin. */
SF_INLINE void place_row(places *restrict places, const line line, source from, int corner,
                         bool is_projective, int taps, bool counts_steps) {
    const int pixel = from.channels * from.size, pitch = (int)from.pitch;
    REPEAT(n, TILE / LANES) {
        vfloat at[2];
        vint whole[2];
        find_positions(at, &line, lane_numbers() + n * LANES, is_projective);
        REPEAT(axis, 2) {
            const vfloat below = whole_part(at[axis], taps == 1);
            whole[axis] = counts_steps ? nearest(at[axis]) >> STEP_BITS
                                       : nearest(taps == 1 ? at[axis] : below);
            if (taps > 1)
                store_ints(places->steps[axis] + n * LANES,
                           counts_steps ? nearest(at[axis]) & FRACTION : (vint)(at[axis] - below));
        }
        store_ints(places->at + n * LANES, whole[1] * pitch + whole[0] * pixel + corner);
    }
}

SF_INLINE void mix_strip(const job *job, const sf_frame *frame, source from, sf_pixels to,
                         int width, sf_span rows, const lookahead *next, bool is_projective) {
    const int corner = -(frame->low[0] * job->pixel + frame->low[1] * (int)from.pitch);
    if (job->has_runs &&
        SF_MAX(frame->high[0] - frame->low[0], frame->high[1] - frame->low[1]) < RUN_SPREAD) {
        run_positions positions;
        for (int y = 0; y < rows.count; y++) {
            prefetch_share(job, next, rows.first + y, TILE);
            const line line = line_at(frame, rows.first + y, SF_WARP_STEPS);
            REPEAT(n, RUN_VECTORS) {
                vfloat at[4];
                REPEAT(odd, 2)
                    find_positions(at + 2 * odd, &line, even_pixels() + first_of_runs(n) + odd,
                                   is_projective);
                REPEAT(i, 4)
                    positions.steps[y][n][i] = nearest(at[i]);
            }
        }
        if (mix_runs(to.data, to.row, rows.count, (source){from.base + corner, from.pitch},
                     &positions))
            return;
    }
    places places;
    for (int y = rows.first; y < rows.first + rows.count; y++, to.data += to.row) {
        prefetch_share(job, next, y, TILE);
        if (job->counts_steps)
            place_row(&places, line_at(frame, y, SF_WARP_STEPS), from, corner, is_projective, 2,
                      true);
        else if (job->taps == 1)
            place_row(&places, line_at(frame, y, 1), from, corner, is_projective, 1, false);
        else
            place_row(&places, line_at(frame, y, 1), from, corner, is_projective, 2, false);
        job->mix(to.data, from, &places, width);
    }
}

/* ---- Boxes ---- */

/* Every pixel that the tile reads. */
static rect box_of(const job *job, const sf_frame *frame) {
    const int after = SF_MAX(job->taps / 2, 1);
    return (rect){frame->origin[0] + frame->low[0] - job->before,
                  frame->origin[1] + frame->low[1] - job->before,
                  frame->origin[0] + frame->high[0] + after,
                  frame->origin[1] + frame->high[1] + after};
}

/* The box as packed rows, or no base if it is too large. A constant border of floats is left to the
 * checks, as a mix of its pixels may not equal it. */
static source find_box(const job *job, rect box) {
    const int width = box.right - box.left, height = box.bottom - box.top, margin = margin_of(job);
    const ptrdiff_t pitch = job->in->strides[0], packed = (ptrdiff_t)width * job->pixel;
    if (job->is_packed && box.left >= 0 && box.right <= sf_width(job->in) && box.top >= margin &&
        box.bottom + margin <= sf_height(job->in) &&
        SF_MAX(pitch, -pitch) * height + packed < INT32_MAX / 4)
        return (source){sf_sample_at(job->in, box.left, box.top, 0), pitch, job->channels,
                        job->size};
    if (packed * (height + 2 * margin) > SF_WARP_BOX_BYTES - 2 * GROUP_BYTES ||
        (job->in->type == SFUMO_F32 && job->part->in.border == SFUMO_BORDER_CONSTANT))
        return (source){0};
    const sf_pixels to = {job->box + GROUP_BYTES + margin * packed, packed, job->pixel, job->size};
    sf_copy_bordered(to, &job->part->in, (sfumo_rect){box.left, box.top, width, height}, NULL);
    return (source){to.data, packed, job->channels, job->size};
}

/* `ahead` is what the next tile reads. */
static void warp_tile(const job *job, const sf_frame *frame, rect tile, rect ahead) {
    const rect box = box_of(job, frame);
    const int width = tile.right - tile.left, height = tile.bottom - tile.top;
    sf_pixels to = sf_pixels_at(job->part->out, tile.left, tile.top);
    if (frame->has_box && job->part->in.border == SFUMO_BORDER_CONSTANT &&
        !on_picture(job, box).right) {
        fill_pixels(job, to, width, height);
        return;
    }
    const source from = frame->has_box ? find_box(job, box) : (source){0};
    if (!from.base) {
        warp_far_tile(job, frame, tile);
        return;
    }
    const lookahead next = {
        ahead, {tile.right, tile.top, SF_MIN(tile.right + TILE, job->part->right), tile.bottom}};
    for (int y = 0; y < height; y += STRIP, to.data += STRIP * to.row) {
        const sf_span rows = {y, SF_MIN(height - y, STRIP)};
        const sf_pixels written = start_rows(job, to, width);
        if (job->part->warp->is_projective)
            mix_strip(job, frame, from, written, width, rows, &next, true);
        else
            mix_strip(job, frame, from, written, width, rows, &next, false);
        end_rows(job, to, written, width, rows.count);
    }
}

static job start_job(const sf_warp_part *part) {
    const sfumo_tensor *in = part->in.picture;
    const int taps = part->warp->taps;
    job job = {part, in, taps, SF_TAPS_BEFORE(taps), sf_channels(in), sf_size_of(in->type)};
    job.pixel = job.channels * job.size;
    job.counts_steps = sf_counts_steps(part->warp, in->type);
    job.has_runs = HAS_BYTE_SHUFFLE && job.counts_steps && job.channels == 1;
    job.is_packed =
        sf_is_packed_from(in, 1) && SF_MAX(in->strides[0], -in->strides[0]) >= GROUP_BYTES;
    job.writes_packed = sf_is_packed_from(part->out, 1);
    job.mix = job.counts_steps ? mix_bytes : mixer_for(in->type, taps);
    job.box = part->scratch;
    job.rows = job.box + SF_WARP_BOX_BYTES;
    job.patched = job.rows + STRIP * sf_warp_row_bytes(in);
    job.patches = job.patched + sf_warp_row_bytes(in);
    return job;
}

static void warp(const sf_warp_part *part) {
    const job job = start_job(part);
    if (part->warp->guide == SF_BY_MAP) {
        for (int top = part->top; top < part->bottom; top += STRIP)
            for (int left = part->left; left < part->right; left += TILE)
                remap_strip(&job, (rect){left, top, SF_MIN(left + TILE, part->right),
                                         SF_MIN(top + STRIP, part->bottom)});
        return;
    }
    sf_frame next = sf_frame_at(part->matrix, part->left, part->top);
    for (int left = part->left; left < part->right; left += TILE) {
        const sf_frame frame = next;
        next = sf_frame_at(part->matrix, left + TILE, part->top);
        warp_tile(&job, &frame,
                  (rect){left, part->top, SF_MIN(left + TILE, part->right), part->bottom},
                  next.has_box ? worth_fetching(&job, box_of(&job, &next)) : (rect){0});
    }
}

const sf_warp_kernels FOR_ISA(sf_warp_kernels) = {warp};
