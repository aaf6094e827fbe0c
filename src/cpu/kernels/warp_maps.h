/* Warping a strip of a tile by a map. */
#pragma once

#include "cpu/kernels/warp_checked.h"

SF_INLINE vint find_extreme(vint v, bool greatest) {
    REPEAT(i, __builtin_ctz(LANES))
        v = (greatest ? greater_ints : lesser_ints)(v, shuffle(v, lane_numbers() ^ 1 << i));
    return v;
}

/* Fails unless the strip lies well inside the picture, over a small box; or is all fill. */
static bool remap_runs(const job *job, int left, int top, const lookahead *next) {
    enum { FARTHEST = INT32_MAX / SF_WARP_STEPS };
    const sf_pixels map = sf_pixels_at(job->part->map, left, top);
    const ptrdiff_t pitch = job->in->strides[0];
    run_positions positions;
    vint low[2] = {ints_of(INT32_MAX), ints_of(INT32_MAX)}, high[2] = {~low[0], ~low[1]};
    for (int y = 0; y < STRIP; y++) {
        prefetch_share(job, next, y, STRIP);
        REPEAT(n, RUN_VECTORS) {
            const uint8_t *points = (uint8_t *)map.data + y * map.row + first_of_runs(n) * 8;
            vint steps[4];
            REPEAT(i, 4) {
                const vfloat both = (vfloat)load_groups(points + i * GROUP_BYTES, GROUP_BYTES * 8);
                steps[i] = nearest(
                    at_least(both * SF_WARP_STEPS, floats_of(-2 * SF_WARP_STEPS))); /* not NaN */
            }
            REPEAT(i, GROUPS)
                __builtin_prefetch(map.data + y * map.row +
                                   (2 * TILE * 8 + (n * GROUPS + i) * SF_CACHE_LINE));
            transpose_groups(steps);
            REPEAT(i, 4)
                low[i % 2] = lesser_ints(low[i % 2], steps[i]),
                        high[i % 2] = greater_ints(high[i % 2], steps[i]);
            REPEAT(i, 4)
                positions.steps[y][n][i] = steps[i];
        }
    }
    const sf_pixels to = sf_pixels_at(job->part->out, left, top);
    bool is_inside = true, is_outside = false;
    REPEAT(axis, 2) {
        const int first = find_extreme(low[axis], false)[0] >> STEP_BITS,
                  last = find_extreme(high[axis], true)[0] >> STEP_BITS;
        const int margin = axis * margin_of(job),
                  end = (int)SF_MIN(job->in->shape[!axis], FARTHEST);
        is_outside |= end < FARTHEST && (last < -1 || first >= end);
        is_inside &= first >= margin && last + 1 + margin < end && last - first < RUN_SPREAD &&
                     (!axis || last * SF_MAX(pitch, -pitch) < INT32_MAX / 2);
    }
    if (!is_outside || job->part->in.border != SFUMO_BORDER_CONSTANT)
        return is_inside &&
               mix_runs(to.data, to.row, STRIP, (source){sf_origin(job->in), pitch}, &positions);
    fill_pixels(job, to, TILE, STRIP);
    return true;
}

/* Goes by the corners of a strip, as most maps are smooth. */
static lookahead look_at(const job *job, rect strip) {
    const sf_pixels map = sf_pixels_at(job->part->map, strip.left, strip.top);
    int low[2] = {EXACT, EXACT}, high[2] = {0, 0};
    REPEAT(corner, 4) {
        REPEAT(axis, 2) {
            float at;
            memcpy(&at,
                   map.data + corner / 2 * (strip.bottom - strip.top - 1) * map.row +
                       corner % 2 * (strip.right - strip.left - 1) * map.pixel + axis * map.sample,
                   sizeof at);
            const int whole = at > 0 && at < EXACT ? (int)at : 0;
            low[axis] = SF_MIN(low[axis], whole),
            high[axis] = SF_MAX(high[axis], whole + job->taps);
        }
    }
    const bool is_small = high[0] - low[0] < 2 * TILE && high[1] - low[1] < TILE;
    return (lookahead){
        is_small ? on_picture(job, (rect){low[0], low[1], high[0], high[1]}) : (rect){0}, strip};
}

static void remap_strip(const job *job, rect strip) {
    const lookahead next =
        strip.right + TILE > job->part->right
            ? (lookahead){0}
            : look_at(job, (rect){strip.right, strip.top, strip.right + TILE, strip.bottom});
    const int width = strip.right - strip.left;
    const bool is_whole = sf_is_packed_from(job->part->map, 1) && width == TILE;
    if (job->has_runs && job->is_packed && job->writes_packed && is_whole &&
        strip.bottom - strip.top == STRIP && remap_runs(job, strip.left, strip.top, &next))
        return;
    positions positions;
    float copied[TILE][2];
    positions.origin[0] = positions.origin[1] = 0;
    for (int y = strip.top; y < strip.bottom; y++) {
        prefetch_share(job, &next, y - strip.top, STRIP);
        sf_pixels points = sf_pixels_at(job->part->map, strip.left, y);
        REPEAT(i, (int)sizeof copied / SF_CACHE_LINE)
            __builtin_prefetch(points.data + 2 * sizeof copied + i * SF_CACHE_LINE);
        if (!is_whole) {
            memset(copied, 0, sizeof copied);
            sf_copy_pixels((sf_pixels){(char *)copied, 0, sizeof *copied, sizeof(float)}, points,
                           (sf_pixel_block){width, 1, 2, sizeof(float)}, NULL);
            points.data = (char *)copied;
        }
        for (int i = 0; i < TILE; i += LANES) {
            const wide_ints both = load_points(points.data + i * sizeof *copied);
            store_ints(positions.along[0] + i, both.low);
            store_ints(positions.along[1] + i, both.high);
        }
        warp_checked(job, &positions, strip.left, y, width);
    }
}
