/* One band of a filter on floats: where its kernels read, and how the results leave. */
#include "cpu/sums.h"

#include "cpu/block.h"

enum { RUN = 384 }; /* samples that pass through the L1 cache at a time: whole tiles */
enum { LINE = SF_CACHE_LINE / sizeof(float), MOST_SKEW = SF_MAX_LANES + SF_KERNEL_CHANNELS };
enum { WIDEST_TRANSPOSED = 1024 };

/* How far past their results the kernels read. A column pass starts `skew` samples early. */
static int lead_of(const sf_link *link, int skew) {
    if (!link->one_pass)
        return (int)sf_round_up(halo_of(link) + skew, link->tile);
    return halo_of(link) + (link->node->kind == SF_DENSE ? 0 : SF_SQUARE_SLACK);
}

int sf_sum_edge(const sf_link *link) {
    return lead_of(link, MOST_SKEW) + halo_of(link) + link->tile + 2 * LINE;
}

int64_t sf_sum_line(const sf_link *link) {
    return link->one_pass ? 0 : RUN + lead_of(link, MOST_SKEW);
}

/* A band's results come in runs of tiles. */
typedef struct passes {
    const sf_band *band;
    sf_sum_kernel *column_pass, *last_pass; /* the first may be NULL */
    sf_sums down, last;
    int first, total; /* the tiles start up to two cache lines before the row does */
    int skew, lead;
    float delayed[2][SF_MAX_LANES];
    const void *window[WIDEST_TRANSPOSED + SF_BAND]; /* in the lines, under a run's first tile */
} passes;

static void plan_one_pass(passes *p) {
    const sf_link *link = p->band->link;
    const sf_node *node = link->node;
    const bool is_dense = node->kind == SF_DENSE;
    p->column_pass = NULL, p->last_pass = link->one_pass;
    p->skew = 0, p->lead = lead_of(link, 0);
    p->last = (sf_sums){is_dense ? node->dense.taps : node->separable.row,
                        node->window.width,
                        node->window.height,
                        link->channels,
                        is_dense ? node->dense.delta : node->separable.delta,
                        is_dense ? NULL : node->separable.column,
                        .lower_row = 2,
                        .ahead = p->band->ahead};
}

/* The column pass starts early, where its loads are aligned, and stays ahead by the halo. */
static void plan_two_passes(passes *p) {
    const sf_band *band = p->band;
    const sf_sum_kernels *kernels = band->kernels->sums;
    const sf_node *node = band->link->node;
    const int channels = band->link->channels, width = node->window.width;
    const bool transposes = channels <= SF_KERNEL_CHANNELS && width <= WIDEST_TRANSPOSED;
    const int run = transposes && channels != 3 ? channels : 1;
    if (transposes && channels == 3) {
        memset(p->delayed, 0, sizeof p->delayed);
        p->first -= p->first > -2 ? LINE : 0; /* the delay spoils the first two results */
    }
    const uintptr_t start =
        (uintptr_t)(band->direct ? *band->direct : *band->input) / sizeof(float);
    p->skew = (int)(start + (uintptr_t)p->first) & (band->kernels->lanes - run);
    p->lead = lead_of(band->link, p->skew + (transposes ? channels : 0));
    p->column_pass = transposes ? kernels->transposing[run] : kernels->dense;
    p->last_pass = transposes ? kernels->transposing[channels] : kernels->dense;
    p->down = (sf_sums){node->separable.column, 1, node->window.height, .lower_row = 2,
                        .ahead = band->ahead};
    if (transposes) {
        p->last = (sf_sums){node->separable.row, 1, width, .delayed = p->delayed,
                            .lower_x = 2 * band->line.stride / (ptrdiff_t)sizeof(float)};
        for (int n = 0, at = p->skew; n <= width; n++, at += channels)
            p->window[n] = (float *)sf_row(band->line, (at & run) != 0) + (at & ~run);
    } else {
        p->last = (sf_sums){node->separable.row, width, 1, channels, .lower_row = 2};
        for (int r = 0; r < SF_BAND; r++)
            p->window[r] = (float *)sf_row(band->line, r) + p->skew;
    }
    p->last.start = node->separable.delta;
    p->last.amount = node->separable.sharpen;
    p->last.ending = node->separable.sharpen ? SF_SHARPENED : SF_SUM_ALONE;
}

/* The results from sample `x` on. */
static void sum_run(passes *p, sf_rows out, const void *const *rows, int x, int count) {
    const sf_band *band = p->band;
    const sf_window *window = &band->link->node->window;
    const ptrdiff_t centre = (ptrdiff_t)window->anchor_x * band->link->channels;
    for (int r = 0; r < SF_BAND && p->last.ending; r++)
        p->last.others[r] = p->last.ending == SF_SHARPENED
                                ? (const float *)rows[r + window->anchor_y] + centre + x
                                : (const float *)sf_row(band->difference.other, r) + x;
    if (!p->column_pass) {
        p->last_pass(out, rows, x, count, &p->last);
        return;
    }
    const int known = x == p->first ? 0 : p->lead, from = x - p->skew + known;
    p->column_pass((sf_rows){band->line.data + known * sizeof(float), band->line.stride}, rows,
                   from, SF_MIN(count + p->lead - known, samples_in(band) - from), &p->down);
    p->last_pass(out, p->window, 0, count, &p->last);
    if (x + count < p->total)
        band->kernels->sums->move(band->line, count, p->lead);
}

/* For a run whose results cannot go straight to the output. Those before the row's start fall into
 * the spare end of the scratch row above. */
static void stage_run(passes *p, const void *const *rows, int x, int count) {
    const sf_band *band = p->band;
    const int start = SF_MAX(x, 0), stop = SF_MIN(x + count, p->total);
    block block;
    set_block(band, &block, start, stop - start);
    const bool is_copied = band->sink == SF_TO_SCRATCH && band->link->type == SFUMO_F32;
    const sf_rows results = is_copied ? band->result : block.results;
    sum_run(p, (sf_rows){results.data - (start - x) * sizeof(float), results.stride}, rows, x,
            count);
    for (int r = 0; r < band->rows && start < stop; r++)
        if (is_copied)
            memcpy(sf_row(block.results, r), sf_row(results, r),
                   (size_t)block.count * sizeof(float));
        else
            emit(band, &block, r);
}

void sf_sum_band(const sf_band *band) {
    const sf_link *link = band->link;
    const bool streams = band->sink == SF_PAST_CACHE;
    const bool is_in_line =
        can_stream_together(band->out) && (uintptr_t)band->out.data % sizeof(float) == 0;
    const bool delivers =
        link->type == SFUMO_F32 && band->rows == SF_BAND && (is_in_line || !streams);
    passes p;
    p.band = band;
    p.total = samples_out(band);
    p.first = delivers && streams ? -(int)((uintptr_t)band->out.data / sizeof(float) % LINE) : 0;
    (link->one_pass ? plan_one_pass : plan_two_passes)(&p);
    if (band->difference.other.data)
        p.last.ending = band->difference.other_first ? SF_OTHER_LESS_SUM : SF_SUM_LESS_OTHER;
    if (streams)
        prefetch_ends(band);

    /* Between these, runs need no border, and their results fit the output. */
    const int left = band->direct ? halo_of(link) + p.skew : 0,
              right = p.total - (band->direct ? p.lead : 0);
    const int inner = p.first + (int)sf_round_up(left - p.first, link->tile),
              outer = band->sink == SF_TO_SCRATCH && !band->direct
                          ? p.total
                          : right - (int)sf_mod(right - p.first, link->tile);
    for (int x = p.first, count; x < p.total; x += count) {
        const bool is_inner = x >= inner && x < outer;
        const void *const *rows = is_inner && band->direct ? band->direct : band->input;
        const int end = is_inner ? outer : x < inner ? SF_MIN(inner, p.total) : p.total;
        const bool is_long = is_inner && delivers && link->one_pass && !band->prefetch->rows;
        count = (int)sf_round_up(is_long ? end - x : SF_MIN(end - x, RUN), link->tile);
        if (delivers && (is_inner || (x >= 0 && band->sink == SF_TO_SCRATCH))) {
            sum_run(&p, (sf_rows){part_of_out(band, x).data, band->out.stride, streams}, rows, x,
                    count);
            prefetch(band->prefetch, SF_BAND * count);
        } else {
            stage_run(&p, rows, x, count);
        }
    }
}
