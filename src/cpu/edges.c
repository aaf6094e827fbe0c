/* Canny's edges. Each strip thins its gradient to bits of weak and strong pixels, and strength then
 * spreads: first by a few sweeps over whole rows, which settle most of a photograph, and then word
 * by word. A word is visited again only if it has gained pixels, so the worst case is linear. */
#include <string.h>

#include "cpu/label.h"

enum { RING = 3 }; /* rows */

typedef struct search {
    sf_label_job job;
    sf_thinning thinning;
    uint64_t *weak, *strong;
    uint32_t *stack; /* of words whose neighbours are yet to be visited */
} search;

/* A word is listed once by a sweep, and again for each run that it gains. */
static int64_t stack_for(const sf_strips *strips, int rows) {
    return (int64_t)rows * (strips->stride + sf_ceil_div(strips->width, 2));
}

static int64_t lay_out(search *search, const sf_strips *strips) {
    sf_carver carver = {search->job.memory};
    int64_t words = (int64_t)strips->height * strips->stride;
    search->weak = sf_carve(&carver, words, sizeof(uint64_t));
    search->strong = sf_carve(&carver, words, sizeof(uint64_t));
    search->stack = sf_carve(&carver, stack_for(strips, strips->height), sizeof(uint32_t));
    return carver.size;
}

/* An odd number of cache lines, so that the arrays fall into different sets of the cache. */
static ptrdiff_t pitch_for(const sf_strips *strips) {
    return (ptrdiff_t)strips->words * SF_WORD_BITS * 4 + 2 * (ptrdiff_t)SF_SLOPE_MARGIN +
           SF_CACHE_LINE;
}

void sf_size_edges(const sf_node *node, sf_strips *strips) {
    strips->picture_bytes = lay_out(&(search){0}, strips);
    strips->worker_bytes = pitch_for(strips) * RING * (SF_SLOPE_PARTS + node->labelling->channels);
}

/* ---- Thinning ---- */

static char *slopes_of(const search *search, char *scratch, int y) {
    return scratch + SF_SLOPE_MARGIN +
           search->thinning.pitch * SF_SLOPE_PARTS * ((y + RING) % RING);
}

static char *planes_of(const search *search, char *scratch, int y) {
    const sf_thinning *thinning = &search->thinning;
    return scratch + SF_SLOPE_MARGIN +
           thinning->pitch * (RING * SF_SLOPE_PARTS + (y + RING) % RING * thinning->channels);
}

static void gather_planes(const search *search, char *planes, const sfumo_tensor *picture, int y) {
    const sf_thinning *thinning = &search->thinning;
    y = (int)sf_clamp(y, 0, sf_height(picture) - 1);
    for (int c = 0; c < thinning->channels; c++, planes += thinning->pitch) {
        sf_gather_row(&search->job, planes, picture, y, c);
        if (thinning->type == SFUMO_U8) {
            planes[-1] = planes[0];
            planes[thinning->width] = planes[thinning->width - 1];
        }
    }
}

/* `is_first` says that the planes of the rows before it are not there yet. */
static void find_slopes(const search *search, char *scratch, int y, bool is_first) {
    const sf_thinning *thinning = &search->thinning;
    const sfumo_tensor *inputs = search->job.inputs;
    const int height = sf_height(inputs);
    char *slopes = slopes_of(search, scratch, y);
    if (y < 0 || y == height) {
        memset(slopes - SF_SLOPE_MARGIN, 0, (size_t)thinning->pitch);
        return;
    }
    const char *rows[RING];
    for (int i = 0; i < RING; i++) {
        char *planes = planes_of(search, scratch, y - 1 + i);
        rows[i] = planes;
        if (thinning->type == SFUMO_U8 && (is_first || i == RING - 1))
            gather_planes(search, planes, inputs, y - 1 + i);
        else if (thinning->type != SFUMO_U8 && i < 2)
            gather_planes(search, planes, &inputs[i], y);
    }
    const char *ahead = sf_sample_at(inputs, 0, SF_MIN(y + 2, height - 1), 0);
    search->job.kernels->label->find_slopes(slopes, rows, ahead, thinning);
}

/* ---- Hysteresis ---- */

/* Promotes pixels of row `y`, by those of `rows`. With `changed`, it lists words there. */
static int promote(const search *search, sf_span rows, int y, uint32_t *changed) {
    const sf_strips *strips = &search->job.strips;
    uint64_t *strong = sf_bit_row(strips, search->strong, y);
    return search->job.kernels->label->promote(
        sf_bit_row(strips, search->weak, y), strong,
        y > rows.first ? strong - strips->stride : strong,
        y + 1 < rows.first + rows.count ? strong + strips->stride : strong, strips->words, changed,
        (uint32_t)(strong - search->strong));
}

/* The runs of `bits` that hold one of `seeds`. */
static uint64_t runs_with(uint64_t seeds, uint64_t bits) {
    uint64_t found = (((bits + seeds) ^ bits) & bits) | seeds;
    for (uint64_t more = found >> 1 & bits & ~found; more; more = more >> 1 & bits & ~found)
        found |= more;
    return found;
}

SF_INLINE uint32_t *visit(const search *search, uint32_t *top, uint32_t word, uint64_t touched) {
    uint64_t weak = search->weak[word];
    if (!(weak & touched))
        return top;
    uint64_t gained = runs_with(weak & touched, weak);
    search->weak[word] = weak ^ gained;
    search->strong[word] |= gained;
    *top = word;
    return top + 1;
}

/* Spreads from the words on a stack, as far as it can within `rows`. */
static void flood(const search *search, sf_span rows, const uint32_t *stack, uint32_t *top) {
    const uint32_t stride = (uint32_t)search->job.strips.stride,
                   second = (uint32_t)(rows.first + 1) * stride,
                   last = (uint32_t)(rows.first + rows.count - 1) * stride;
    while (top > stack) {
        uint32_t word = *--top;
        uint64_t strong = search->strong[word];
        const uint32_t near[] = {word >= second ? word - stride : word, word,
                                 word < last ? word + stride : word};
        for (int i = 0; i < SF_COUNT(near); i++)
            top = visit(search, top, near[i], strong | strong << 1 | strong >> 1);
        for (int i = 0; i < SF_COUNT(near) && (strong << 63 | strong >> 63); i++) {
            top = visit(search, top, near[i] - 1, strong << 63);
            top = visit(search, top, near[i] + 1, strong >> 63);
        }
    }
}

static void settle_strip(void *context, int index, void *scratch) {
    const search *search = context;
    const sf_strips *strips = &search->job.strips;
    const sf_span rows = sf_rows_of_strip(strips, index);
    const int end = rows.first + rows.count;
    find_slopes(search, scratch, rows.first - 1, true);
    find_slopes(search, scratch, rows.first, !rows.first);
    for (int y = rows.first; y < end; y++) {
        find_slopes(search, scratch, y + 1, false);
        char *slopes[RING];
        for (int i = 0; i < RING; i++)
            slopes[i] = slopes_of(search, scratch, y - 1 + i);
        search->job.kernels->label->thin(sf_start_bit_row(strips, search->weak, y),
                                         sf_start_bit_row(strips, search->strong, y), slopes,
                                         &search->thinning);
    }
    for (int y = rows.first; y < end; y++)
        promote(search, rows, y, NULL);
    for (int y = end - 1; y >= rows.first; y--)
        promote(search, rows, y, NULL);
    uint32_t *stack = search->stack + stack_for(strips, rows.first), *top = stack;
    for (int y = rows.first; y < end; y++)
        top += promote(search, rows, y, top);
    flood(search, rows, stack, top);
}

/* Spreads between row `y` and the one above, and on within `rows`. */
static void cross(const search *search, sf_span rows, int y) {
    uint32_t *stack = search->stack + stack_for(&search->job.strips, rows.first);
    for (int side = y - 1; side <= y; side++)
        flood(search, rows, stack, stack + promote(search, rows, side, stack));
}

static int middle_of(const sf_strips *strips, int index) {
    sf_span rows = sf_rows_of_strip(strips, index);
    return rows.first + (rows.count + 1) / 2;
}

/* The halves of two strips that meet at a seam are one task. That leaves little to do for the one
 * thread that then crosses the middles. */
static void cross_seam(void *context, int index, void *scratch) {
    (void)scratch;
    const search *search = context;
    const sf_strips *strips = &search->job.strips;
    if (!index)
        return;
    int first = middle_of(strips, index - 1);
    cross(search, (sf_span){first, middle_of(strips, index) - first}, index * strips->rows);
}

static void cross_middles(const search *search) {
    const sf_strips *strips = &search->job.strips;
    for (int index = 0; index < strips->count && strips->count > 1; index++)
        if (middle_of(strips, index) < strips->height)
            cross(search, (sf_span){0, strips->height}, middle_of(strips, index));
}

static void paint_strip(void *context, int index, void *scratch) {
    const search *search = context;
    const sf_label_job *job = &search->job;
    const sf_span rows = sf_rows_of_strip(&job->strips, index);
    for (int y = rows.first; y < rows.first + rows.count; y++) {
        char *row = sf_place_row(job, y, scratch);
        job->kernels->label->unpack((uint8_t *)row, sf_bit_row(&job->strips, search->strong, y),
                                    job->strips.width);
        sf_finish_row(job, y, row);
    }
}

void sf_find_edges(const sf_label_job *job) {
    const sf_labelling *labelling = job->node->labelling;
    search search = {*job,
                     {job->inputs->type, labelling->squares, labelling->channels, job->strips.width,
                      pitch_for(&job->strips), sf_find_edge_limits(job->node, job->inputs)}};
    lay_out(&search, &job->strips);
    if (!sf_for_each_strip(&search, settle_strip))
        return;
    if (!sf_for_each_strip(&search, cross_seam))
        return;
    cross_middles(&search);
    sf_for_each_strip(&search, paint_strip);
}
