/* Chooses among the methods for ranks, and takes a band through each. */
#include "cpu/block.h"

enum { TALL = 20 };        /* from this height on, a column keeps what earlier bands have found */
enum { CACHED_ROWS = 48 }; /* it then comes back to the others too seldom to need them cached */

/* For each median, in the time of one comparison of vectors. */
enum { COUNTING_COST = 25, SORTING_COST = 1200 };

static void small_shape(const sf_band *band) {
    const sf_link *link = band->link;
    for (block block = {0}; next_long_block(band, &block);) {
        band->kernels->rank->small_shape(block.results, block.input, block.x, link->node,
                                         link->ranking.shape, block.count);
        for (int r = 0; r < band->rows; r++)
            emit(band, &block, r);
    }
}

static void by_passes(const sf_band *band) {
    sf_rows lines = {band->line.data, band->link->ranking.fixed_bytes / SF_BAND};
    for (block block = {0}; next_block(band, &block);) {
        band->kernels->rank->passes(block.results, block.input, block.x, band->link->node, lines,
                                    block.count);
        for (int r = 0; r < band->rows; r++)
            emit(band, &block, r);
    }
}

/* Blocks would repeat too much of a wide window's halo. */
static void by_long_passes(const sf_band *band) {
    int64_t line = (int64_t)samples_in(band) * band->link->size + SF_OVERRUN;
    block whole;
    set_block(band, &whole, 0, samples_out(band));
    band->kernels->rank->passes(whole.results, band->input, 0, band->link->node,
                                (sf_rows){band->line.data, line - line % SF_CACHE_LINE},
                                whole.count);
    for (int r = 0; r < band->rows; r++)
        emit(band, &whole, r);
}

/* The rows that all the windows of a band hold move down by a band at a time. This many bands pass
 * before none of those rows is left. */
static int period_of(const sf_node *node) {
    return (int)sf_ceil_div(node->window.height - (SF_BAND - 1), SF_BAND);
}

/* A line for one block becomes the extreme of some rows and, unless it is NULL, another line. */
static void fill_line(const sf_band *band, const block *block, char *line, int first, int count,
                      const char *other) {
    const void *rows[SF_BAND + 1];
    for (int j = 0; j < count; j++)
        rows[j] = (const char *)block->input[first + j] + (ptrdiff_t)block->x * band->link->size;
    rows[count] = other;
    band->kernels->rank->column(line, rows, band->link->node, count + !!other, block->count);
}

/* Van Herk's method, on bands. At the start of a period, line n gets the extreme of the common rows
 * that will still be there n bands later. One more line collects those that come in meanwhile. */
static void tall_column(const sf_band *band) {
    enum { EDGE = SF_BAND - 1 }; /* rows above the common ones, and as many below */
    const sf_link *link = band->link;
    const int height = link->node->window.height, period = period_of(link->node);
    int *phase = (int *)band->line.data;
    *phase = band->follows ? (*phase + 1) % period : 0;
    char *lines = band->line.data + SF_CACHE_LINE;
    for (block block = {0}; next_block(band, &block);) {
        ptrdiff_t pitch = sf_round_up((int64_t)block.count * link->size, SF_RANK_ROUND);
        char *since = lines + period * pitch;
        if (*phase)
            fill_line(band, &block, since, height - SF_BAND, SF_BAND, *phase > 1 ? since : NULL);
        for (int n = period - 1; n >= 0 && !*phase; n--)
            fill_line(band, &block, lines + n * pitch, EDGE + n * SF_BAND,
                      SF_MIN(height - EDGE - n * SF_BAND, SF_BAND),
                      n + 1 < period ? lines + (n + 1) * pitch : NULL);
        const void *rows[2 * EDGE + 2] = {[EDGE] = lines + *phase * pitch, *phase ? since : lines};
        for (ptrdiff_t j = 0, at = (ptrdiff_t)block.x * link->size; j < EDGE; j++) {
            rows[j] = (const char *)block.input[j] + at;
            rows[EDGE + 2 + j] = (const char *)block.input[height + j] + at;
        }
        band->kernels->rank->columns(block.results, rows, link->node, EDGE + 2, block.count);
        for (int r = 0; r < band->rows; r++)
            emit(band, &block, r);
        lines = since + pitch;
    }
}

static void small_median(const sf_band *band) {
    const sf_median_kernels *kernels = band->kernels->median;
    const sf_node *node = band->link->node;
    for (block block = {0}; next_long_block(band, &block);) {
        (node->window.width <= SF_WIDEST_NETWORK ? kernels->network : kernels->bisect)(
            block.results, block.input, block.x, node, block.count);
        for (int r = 0; r < band->rows; r++)
            emit(band, &block, r);
    }
}

/* The line keeps the columns' counts, and after them the row that is the next to leave. */
static void counted_median(const sf_band *band) {
    const sf_median_kernels *kernels = band->kernels->median;
    const sf_node *node = band->link->node;
    const int side = node->window.width, samples = samples_in(band);
    sf_column_counts *columns = (sf_column_counts *)band->line.data;
    uint8_t *kept = (uint8_t *)(columns + samples);
    const uint8_t *leaving = band->follows ? kept : band->input[0];
    if (!band->follows) {
        memset(columns, 0, (size_t)samples * sizeof *columns);
        for (int j = -1; j < side - 1; j++)
            kernels->count_row(columns, band->input[SF_MAX(j, 0)], samples);
    }
    block whole;
    set_exact_block(band, &whole, 0, samples_out(band));
    for (int r = 0; r < band->rows; leaving = band->input[r++]) {
        const uint8_t *entering = band->input[r + side - 1];
        for (int c = 0; c < band->link->channels; c++)
            kernels->slide((uint8_t *)sf_row(whole.results, r) + c, columns + c, leaving + c,
                           entering + c, node, band->columns->count);
        emit(band, &whole, r);
    }
    memcpy(kept, leaving, (size_t)samples);
}

static int small_shape_of(const sf_link *link) {
    const sf_node *node = link->node;
    const sf_rank *rank = node->rank;
    int side = node->window.width, shape = 0;
    if (side != node->window.height || side > 5 ||
        (link->channels != 1 && (link->channels != 3 || link->type != SFUMO_U8)))
        return 0;
    for (const sf_run *run = rank->runs; run < rank->runs + rank->run_count; run++)
        shape |= ((1 << run->length) - 1) << (5 * run->row + run->first);
    bool has_kernel = side == 3 ? shape == SF_SQUARE_3 || shape == SF_CROSS_3
                                : shape == SF_SQUARE_5 || shape == SF_ELLIPSE_5;
    return has_kernel ? shape : 0;
}

static sf_ranking plan_extreme(const sf_link *link) {
    const sf_node *node = link->node;
    int shape = small_shape_of(link);
    if (shape)
        return (sf_ranking){small_shape, shape, .in_blocks = true, .has_long_blocks = true};
    if (node->window.width == 1 && node->window.height >= TALL && sf_is_rectangle(node)) {
        int64_t lines = period_of(node) + 1; /* the first and the last block end within a round */
        return (sf_ranking){tall_column, .fixed_bytes = SF_CACHE_LINE + lines * 2 * SF_RANK_ROUND,
                            .sample_bytes = lines * link->size,
                            .cached_bytes = CACHED_ROWS * link->size, .in_blocks = true};
    }
    if (SF_HALO_SHARE * halo_of(link) > block_length(link))
        return (sf_ranking){by_long_passes, .fixed_bytes = SF_BAND * SF_OVERRUN,
                            .sample_bytes = SF_BAND * link->size};
    int64_t line =
        (int64_t)(block_length(link) + first_length(link) + SF_CACHE_LINE + halo_of(link)) *
        link->size;
    return (sf_ranking){by_passes, .in_blocks = true,
                        .fixed_bytes = SF_BAND * sf_round_up(line + SF_OVERRUN, SF_CACHE_LINE)};
}

/* Bisection makes one comparison for each bit of each sample, but many at once. */
static sf_ranking plan_median(const sf_link *link, int lanes) {
    const sf_node *node = link->node;
    int side = node->window.width, size = link->size;
    int comparisons = 8 * size * side * side * size / SF_MIN(4 * lanes, 32);
    if (side <= SF_WIDEST_NETWORK ||
        (side <= SF_WIDEST_BISECTION && comparisons <= (size == 1 ? COUNTING_COST : SORTING_COST)))
        return (sf_ranking){small_median, .in_blocks = true, .has_long_blocks = true};
    if (size == 1)
        return (sf_ranking){counted_median, .sample_bytes = sizeof(sf_column_counts) + 1,
                            .cached_bytes = (int)sizeof(sf_column_counts) + side};
    return (sf_ranking){sf_sorted_medians, .fixed_bytes = sf_sorted_median_bytes(node)};
}

void sf_plan_ranking(sf_link *link, int lanes) {
    bool is_median = link->node->rank->order == SF_MEDIAN;
    link->method = SF_RANKING;
    link->ranking = is_median ? plan_median(link, lanes) : plan_extreme(link);
}
