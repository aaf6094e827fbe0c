/* Choosing among the whole, tiles and bands. */
#include <math.h>

#include "ir/reach.h"
#include "plan/tiling.h"

/* Over the whole's, before more memory is tried. On a CPU that would leave the caches. */
#define TOLERABLE_EFFORT 1.25
#define TOLERABLE_NEAR_EFFORT 1.1 /* if twice the memory holds the whole */
#define TOLERABLE_GPU_EFFORT 1.04
#define WORTHWHILE_SAVING 0.96

/* Beyond these a cut is wasteful, unless it repeats only a few flops: for halos, and for all the
 * passes. Whoever asks for a size of tile may wait longer. */
#define MOST_REPETITION 2
#define MOST_PASSES 6
#define FEW_FLOPS 2e10
#define FEW_FLOPS_IF_ASKED 1e13

/* In input pixels. A band is a multiple of what kernels take at once: 6 rows on a CPU, 8 on a GPU.
 */
enum { MIN_TILE = 8, MAX_TILE = 8192, BAND = 24, CPU_ROWS = 6, GPU_ROWS = 8 };

/* Blended tiles aim for this much of the room. Memory may grow faster than their area, so one try
 * keeps a least share of that. */
#define BLENDED_FILL 0.95
#define LEAST_SHARE 0.125

/* A blended tile's least side, in overlaps; and a picture beyond any local model's reach. */
enum { LEAST_OVERLAPS = 4, LARGE_PICTURE = 1 << 20 /* pixels */ };

typedef struct search {
    sf_tiling *tiling;
    sfumo_status status; /* the first failure; no cut fits after it */
    sf_cut whole;
    double passes; /* the flops of all passes without any halo, as far as they were counted */
    bool sees_far, may_band;
    sf_cut bands; /* the latest of the full width, and of BAND rows or more */
} search;

static sf_cut costed(search *search, sf_cut cut) {
    if (!search->status)
        search->status = sf_lay_out_cut(search->tiling, &cut, false);
    cut.bytes = search->status ? SF_TOO_LARGE : cut.bytes;
    return cut;
}

static double few_flops(const search *search) {
    return search->tiling->network.tile_side ? FEW_FLOPS_IF_ASKED : FEW_FLOPS;
}

static bool has_dear_passes(const search *search) {
    return search->passes > fmax(MOST_PASSES * search->whole.flops, few_flops(search));
}

static void count_passes(search *search) {
    sf_tiling *tiling = search->tiling;
    tiling->first_pass = 0;
    for (const sf_pass *pass = sf_last_pass(tiling);
         pass >= tiling->passes && !has_dear_passes(search); pass--) {
        sf_bounds whole = sf_whole(sf_tiled_size(tiling, pass));
        sf_find_boxes(tiling, pass, &whole);
        for (int i = 0; i <= pass->target; i++)
            search->passes += sf_layer_flops(&tiling->network.layers[i], tiling->boxes[i].size);
    }
}

static bool is_wasteful(const search *search, const sf_cut *cut) {
    return cut->flops > MOST_REPETITION * search->passes &&
           cut->flops > search->whole.flops + few_flops(search);
}

static bool suits(const search *search, const sf_cut *cut, int64_t most) {
    return cut->bytes <= most && cut->bytes < SF_TOO_LARGE && !is_wasteful(search, cut);
}

/* ---- Tiles ---- */

static sf_cut with_side(const search *search, sf_cut cut, int side) {
    const int *size = search->tiling->input_size, period = search->tiling->period;
    for (int axis = SF_Y; axis <= SF_X; axis++)
        cut.cuts[axis] = (int)sf_ceil_div(
            size[axis], side > period && side < size[axis] ? side / period * period : side);
    return cut;
}

static sf_cut with_images(const search *search, sf_cut cut, int images) {
    cut.cuts[SF_N] = (int)sf_ceil_div(search->tiling->input_size[SF_N], images);
    return cut;
}

/* The cut with the largest length from `low` to `high` that fits, or else with `low`. */
static sf_cut bisect(search *search, sf_cut cut, sf_cut (*with)(const struct search *, sf_cut, int),
                     int low, int high, int64_t budget) {
    for (int next = high; low < high; next = high - (high - low) / 2) {
        sf_cut found = costed(search, with(search, cut, next));
        if (found.bytes > budget)
            high = next - 1;
        else if ((low = next) == high)
            return found;
    }
    return costed(search, with(search, cut, low));
}

static sf_cut fit_tiles(search *search, int64_t budget) {
    const int *size = search->tiling->input_size, asked = search->tiling->network.tile_side;
    bool keeps_images = has_dear_passes(search);
    int longest = SF_MAX(size[SF_Y], size[SF_X]), limit = asked && !keeps_images ? asked : longest;
    sf_cut cut =
        bisect(search, with_side(search, search->whole, limit), with_images, 1, size[SF_N], budget);
    if (cut.bytes <= budget || keeps_images)
        return cut;
    limit = SF_MIN(SF_MIN(limit, longest), MAX_TILE);
    cut = bisect(search, cut, with_side, SF_MIN(MIN_TILE, limit), limit, budget);

    /* Equal shares are smaller than the square that fitted, so one cut less may fit too. */
    for (int axis = SF_Y; axis <= SF_X && cut.bytes <= budget && !asked; axis++) {
        sf_cut fewer = cut;
        if (--fewer.cuts[axis] && (fewer = costed(search, fewer)).bytes <= budget)
            cut = fewer;
    }
    return cut;
}

/* ---- Bands ---- */

static sf_cut bands_of(search *search, int columns, int height) {
    return costed(search, (sf_cut){{1, 1, 1, columns}, height});
}

/* Lower bands, and then fewer columns at once. */
static sf_cut shrink_bands(search *search, int64_t most) {
    const int unit = sf_has_own_memory(search->tiling->device) ? GPU_ROWS : CPU_ROWS;
    int columns = 1;
    sf_cut cut = bands_of(search, columns, unit);
    while (cut.bytes > most && !is_wasteful(search, &cut) && cut.bytes < SF_TOO_LARGE &&
           columns < search->tiling->input_size[SF_X] / BAND)
        cut = bands_of(search, columns += 1 + columns / 4, unit);
    for (int height = 2 * unit; height <= BAND && cut.bytes <= most; height += unit) {
        sf_cut taller = bands_of(search, columns, height);
        if (taller.bytes > most)
            break;
        cut = taller;
    }
    return cut;
}

/* What bands keep is seldom touched, so only `most` bounds it. */
static sf_cut fit_bands(search *search, int64_t budget, int64_t most) {
    if (!search->bands.band_height)
        search->bands = bands_of(search, 1, BAND);
    sf_cut *cut = &search->bands;
    if (cut->bytes > most && budget == most)
        return shrink_bands(search, most);
    double times = (double)SF_MIN(budget, most - cut->kept_bytes) /
                   (double)(cut->bytes - cut->kept_bytes),
           height = fmin(cut->band_height * times, search->tiling->input_size[SF_Y] / 2.0);
    if (height >= cut->band_height + BAND) {
        sf_cut taller = bands_of(search, 1, (int)height / BAND * BAND);
        *cut = taller.bytes <= most ? taller : *cut;
    }
    return cut->bytes - cut->kept_bytes <= budget ? *cut : (sf_cut){.bytes = SF_TOO_LARGE};
}

/* ---- The choice ---- */

static void consider(const search *search, sf_cut cut, int64_t most, sf_cut *best) {
    if (suits(search, &cut, most) &&
        (best->bytes == SF_TOO_LARGE || cut.effort < WORTHWHILE_SAVING * best->effort))
        *best = cut;
}

static double tolerable_effort(const search *search, int64_t budget) {
    return search->whole.effort * (sf_has_own_memory(search->tiling->device) ? TOLERABLE_GPU_EFFORT
                                   : search->whole.bytes / 2 <= budget       ? TOLERABLE_NEAR_EFFORT
                                                                             : TOLERABLE_EFFORT);
}

/* Its bytes are SF_TOO_LARGE if no cut suits. */
static sf_cut choose(search *search, int64_t least, int64_t most) {
    sf_cut best = {.bytes = SF_TOO_LARGE};
    search->bands = (sf_cut){0};
    for (int64_t budget = SF_MIN(least, most);; budget = budget > most / 2 ? most : 2 * budget) {
        sf_cut tiles = fit_tiles(search, budget);
        if (tiles.bytes <= budget)
            consider(search, tiles, most, &best);
        bool cuts_images = tiles.cuts[SF_Y] > 1 || tiles.cuts[SF_X] > 1 || tiles.bytes > budget;
        if (search->may_band && cuts_images)
            consider(search, fit_bands(search, budget, most), most, &best);
        if (budget == most || search->status ||
            (best.bytes < SF_TOO_LARGE &&
             (!cuts_images || best.effort <= tolerable_effort(search, budget))))
            return best;
    }
}

/* Within some 5% of the least memory, above `low`, in which a cut suits. */
static sf_cut least_above(search *search, int64_t low) {
    sf_cut best = {.bytes = SF_TOO_LARGE};
    for (int64_t most = SF_MAX(low, 1 << 16); best.bytes == SF_TOO_LARGE && most < SF_TOO_LARGE / 4;
         low = best.bytes == SF_TOO_LARGE ? most : low) {
        most *= 4;
        best = choose(search, most, most);
    }
    while (best.bytes < SF_TOO_LARGE && best.bytes - low > best.bytes / 20) {
        int64_t most = (low + best.bytes) / 2;
        sf_cut found = choose(search, most, most);
        low = found.bytes <= most ? low : most;
        best = found.bytes <= most ? found : best;
    }
    return best;
}

/* The packed weights count against a limit that was given, up to half of it. */
static int64_t room_beside_weights(const sf_tiling *tiling, int64_t most) {
    int64_t weights = 0;
    for (int i = 0; i < tiling->network.count && tiling->device->options.memory; i++)
        weights += tiling->steps[i].constant ? tiling->steps[i].constant->bytes.shape[0] : 0;
    return most - SF_MIN(weights, most / 2);
}

/* A final layout looks at every tile, and may take more than the search expected. */
static sfumo_status settle(search *search, int64_t most, sf_cut *cut) {
    sf_tiling *tiling = search->tiling;
    for (int64_t room = most, wished = room_beside_weights(tiling, most);; wished = room) {
        *cut = choose(search, tiling->device->tile_bytes, wished);
        if (cut->bytes > wished && wished < room)
            continue;
        bool fits = cut->bytes <= room;
        if (!fits)
            *cut = least_above(search, most);
        int64_t expected = cut->bytes;
        SF_TRY(search->status);
        if (expected == SF_TOO_LARGE)
            return SFUMO_OK;
        SF_TRY(sf_lay_out_cut(tiling, cut, true));
        if (!fits || cut->bytes <= most)
            return SFUMO_OK;
        room = (int64_t)((double)expected * (double)most / (double)cut->bytes) - 1;
    }
}

/* ---- Blending ---- */

/* The side of the largest tiles that would fit whole, or 0 if they would mostly overlap. */
static int side_within(const search *search, int64_t most) {
    const int *size = search->tiling->input_size;
    const double shorter = SF_MIN(size[SF_Y], size[SF_X]), longer = SF_MAX(size[SF_Y], size[SF_X]);
    double share = fmax((double)most / (double)search->whole.bytes, LEAST_SHARE),
           area = BLENDED_FILL * share * shorter * longer;
    int least = LEAST_OVERLAPS * search->tiling->network.blending.overlap;
    return longer > least ? (int)fmax(fmax(sqrt(area), area / shorter), least) : 0;
}

/* Whether no exact cut is to be had, however much memory short of the whole's there were. */
static bool resists_cutting(const search *search, const sf_cut *least) {
    const int *size = search->tiling->input_size;
    bool is_whole = least->cuts[SF_Y] == 1 && least->cuts[SF_X] == 1 && !least->band_height;
    return search->sees_far || has_dear_passes(search) ||
           (!search->tiling->network.tile_side && (is_whole || least->bytes == SF_TOO_LARGE) &&
            (int64_t)size[SF_Y] * size[SF_X] > LARGE_PICTURE);
}

/* Or 0, if `cut` stands. */
static int side_to_blend(const search *search, const sf_cut *cut, int64_t most) {
    const sf_blending *blending = &search->tiling->network.blending;
    const int *size = search->tiling->input_size, asked = search->tiling->network.tile_side;
    if (!blending->overlap)
        return 0;
    if (blending->is_asked || blending->cells[SF_Y])
        return search->whole.bytes > most ? side_within(search, most) : 0;
    if (!resists_cutting(search, cut))
        return 0;
    if (asked && asked < SF_MAX(size[SF_Y], size[SF_X]) &&
        (cut->bytes > most || has_dear_passes(search)))
        return asked;
    return cut->bytes > most ? side_within(search, most) : 0;
}

sfumo_status sf_cut_tiles(sf_tiling *tiling, int64_t most) {
    if (!tiling->network.count)
        return SFUMO_OK;
    const sf_blending *blending = &tiling->network.blending;
    const int asked = tiling->network.tile_side;
    search search = {tiling};
    sf_cut cut = search.whole = costed(&search, (sf_cut){{1, 1, 1, 1}});
    tiling->repetition = 1;
    if (tiling->windows)
        return sf_lay_out_cut(tiling, &cut, true);
    count_passes(&search);
    search.sees_far = sf_sees_far(&tiling->network);
    search.may_band = !asked && tiling->pass_count == 1 &&
                      tiling->input_size[SF_Y] > 2 * CPU_ROWS && !search.sees_far;
    SF_TRY(settle(&search, SF_MIN(most, SF_TOO_LARGE - 1), &cut));
    if ((tiling->blended_side = side_to_blend(&search, &cut, most)))
        return SFUMO_OK;
    if (search.whole.flops)
        tiling->repetition = cut.flops / search.whole.flops;
    tiling->repetition *= blending->cells[SF_Y] ? blending->repetition : 1;
    if (cut.bytes < SF_TOO_LARGE)
        return SFUMO_OK;
    if (asked)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "tiles of %d pixels would repeat most of the network's work: leave --tile "
                       "out, or add --overlap 32 to blend them",
                       asked);
    return SF_FAIL(SFUMO_BAD_DATA,
                   "too large: the network needs its input whole, or too many tiles along a batch");
}
