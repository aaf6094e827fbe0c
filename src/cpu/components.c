/* Components by union-find, twice: runs join into the pieces that each strip has of a component,
 * and pieces then join across the seams. A set's root is always its first member, so numbering the
 * roots in order gives raster order. */
#include "cpu/label.h"

enum { RUN_MARGIN = 2 * SF_MAX_LANES }; /* between the runs of two strips, for paint() */

typedef struct search {
    sf_label_job job;
    uint64_t *bits;
    uint32_t *first_runs; /* of each row */

    /* Of each run: its parent, then its piece within the strip, and at last its label. */
    uint32_t *runs;

    /* Of each piece: its parent, and then its label, or for statistics the index of its moments
     * plus 1. */
    uint32_t *pieces;
    uint32_t *first_pieces, *run_ends; /* of each strip */
    uint32_t count;                    /* of components */

    /* One for each component, and then one for each of their further pieces. */
    sf_moments *moments;
    uint32_t *owners; /* the components of the latter */
} search;

static int64_t most_runs(const sf_strips *strips) {
    return strips->rows * sf_ceil_div(strips->width, 2) + RUN_MARGIN;
}

static int64_t lay_out(search *search, const sf_node *node, const sf_strips *strips) {
    sf_carver carver = {search->job.memory};
    int64_t runs = strips->count * most_runs(strips) + RUN_MARGIN;
    search->bits = sf_carve(&carver, (int64_t)strips->height * strips->stride, sizeof(uint64_t));
    search->first_runs = sf_carve(&carver, strips->height, sizeof(uint32_t));
    search->first_pieces = sf_carve(&carver, strips->count + 1, sizeof(uint32_t));
    search->run_ends = sf_carve(&carver, strips->count, sizeof(uint32_t));
    search->runs = sf_carve(&carver, runs, sizeof(uint32_t));
    search->pieces = sf_carve(&carver, runs, sizeof(uint32_t));
    if (node->labelling->result == SF_MEASURES) {
        int64_t contacts = (int64_t)(strips->count - 1) * strips->width;
        search->moments =
            sf_carve(&carver, node->labelling->capacity + contacts, sizeof(sf_moments));
        search->owners = sf_carve(&carver, contacts, sizeof(uint32_t));
    }
    return carver.size;
}

void sf_size_components(const sf_node *node, sf_strips *strips) {
    strips->picture_bytes = lay_out(&(search){0}, node, strips);
    strips->worker_bytes =
        sf_round_up((strips->width + 1) * (int64_t)sizeof(sf_contact), SF_CACHE_LINE);
}

static uint32_t root_of(uint32_t *parents, uint32_t member) {
    while (parents[member] != member)
        member = parents[member] = parents[parents[member]];
    return member;
}

static void unite(uint32_t *parents, uint32_t a, uint32_t b) {
    a = root_of(parents, a);
    b = root_of(parents, b);
    parents[SF_MAX(a, b)] = SF_MIN(a, b);
}

/* Between row `y` and the one above. */
static int list_contacts(const search *search, int y, sf_contact *contacts) {
    const sf_label_job *job = &search->job;
    const uint64_t *lower = sf_bit_row(&job->strips, search->bits, y);
    return job->kernels->label->list_contacts(contacts, lower - job->strips.stride, lower,
                                              job->strips.words,
                                              job->node->labelling->joins_corners);
}

/* A run is alone until its first contact, which thus needs no search. */
static void join_upward(const search *search, int y, sf_contact *contacts) {
    uint32_t *parents = search->runs, upper = search->first_runs[y - 1],
             lower = search->first_runs[y], previous = UINT32_MAX;
    for (int i = 0, count = list_contacts(search, y, contacts); i < count; i++) {
        uint32_t run = lower + contacts[i].lower, above = parents[upper + contacts[i].upper];
        if (run != previous)
            parents[run] = above;
        else if (parents[run] != above)
            unite(parents, run, above);
        previous = run;
    }
}

static void find_pieces(void *context, int index, void *scratch) {
    search *search = context;
    const sf_label_job *job = &search->job;
    const sf_span rows = sf_rows_of_strip(&job->strips, index);
    const uint32_t first = (uint32_t)(index * most_runs(&job->strips) + RUN_MARGIN);
    uint32_t *runs = search->runs, end = first, pieces = 0;
    for (int y = rows.first; y < rows.first + rows.count; y++) {
        const char *bytes = sf_sample_at(job->inputs, 0, y, 0);
        if (job->inputs->strides[1] != 1) {
            sf_gather_row(job, scratch, job->inputs, y, 0);
            bytes = scratch;
        }
        int count = job->kernels->label->pack(sf_start_bit_row(&job->strips, search->bits, y),
                                              (const uint8_t *)bytes, job->strips.width);
        search->first_runs[y] = end;
        for (int i = 0; i < count; i++)
            runs[end + (size_t)i] = end + (uint32_t)i;
        end += (uint32_t)count;
        if (y > rows.first && count)
            join_upward(search, y, scratch);
    }
    for (uint32_t run = first; run < end; run++) {
        uint32_t parent = runs[run];
        runs[run] = pieces;
        runs[run] = runs[parent];
        pieces += parent == run;
    }
    search->first_pieces[index + 1] = pieces;
    search->run_ends[index] = end;
}

/* Returns how many pieces there are. */
static uint32_t join_seams(search *search) {
    const sf_strips *strips = &search->job.strips;
    uint32_t *firsts = search->first_pieces, *pieces = search->pieces;
    firsts[0] = 0;
    for (int i = 0; i < strips->count; i++)
        firsts[i + 1] += firsts[i];
    const uint32_t total = firsts[strips->count];
    for (uint32_t piece = 0; piece < total; piece++)
        pieces[piece] = piece;
    sf_contact *contacts = (sf_contact *)search->job.scratch;
    for (int index = 1, y = strips->rows; index < strips->count; index++, y += strips->rows) {
        const uint32_t *upper = search->runs + search->first_runs[y - 1],
                       *lower = search->runs + search->first_runs[y];
        for (int i = 0, count = list_contacts(search, y, contacts); i < count; i++)
            unite(pieces, firsts[index - 1] + upper[contacts[i].upper],
                  firsts[index] + lower[contacts[i].lower]);
    }
    return total;
}

static void number_pieces(search *search, uint32_t total) {
    uint32_t *pieces = search->pieces, count = 0;
    for (uint32_t piece = 0; piece < total; piece++)
        pieces[piece] = pieces[piece] == piece ? ++count : pieces[pieces[piece]];
    search->count = count;
}

static void paint_labels(void *context, int index, void *scratch) {
    const search *search = context;
    const sf_label_job *job = &search->job;
    const sf_span rows = sf_rows_of_strip(&job->strips, index);
    const uint32_t *labels = search->pieces + search->first_pieces[index];
    uint32_t *runs = search->runs;
    for (uint32_t run = search->first_runs[rows.first], end = search->run_ends[index]; run < end;
         run++)
        runs[run] = labels[runs[run]];
    bool is_large = sf_packed_size(&job->output) * job->launch->items >= SF_STREAM_BYTES;
    for (int y = rows.first; y < rows.first + rows.count; y++) {
        char *row = sf_place_row(job, y, scratch);
        job->kernels->label->paint(row, sf_bit_row(&job->strips, search->bits, y),
                                   runs + search->first_runs[y], job->strips.width,
                                   is_large && row != scratch);
        sf_finish_row(job, y, row);
    }
    job->kernels->end_streaming();
}

static void measure_pieces(void *context, int index, void *scratch) {
    const search *search = context;
    const sf_label_job *job = &search->job;
    const sf_span rows = sf_rows_of_strip(&job->strips, index);
    const uint32_t *places = search->pieces + search->first_pieces[index],
                   *run = search->runs + search->first_runs[rows.first];
    sf_moments *moments = search->moments;
    for (uint32_t i = 0; i < search->first_pieces[index + 1] - search->first_pieces[index]; i++)
        moments[places[i] - 1] = SF_NO_MOMENTS;
    int32_t *ends = scratch;
    for (int y = rows.first; y < rows.first + rows.count; y++) {
        int count = job->kernels->label->list_ends(ends, sf_bit_row(&job->strips, search->bits, y),
                                                   job->strips.words);
        for (int i = 0; i < count; i += 2) {
            int32_t left = ends[i], right = ends[i + 1] - 1;
            int64_t area = right - left + 1;
            sf_add_moments(
                &moments[places[*run++] - 1],
                (sf_moments){left, y, right, y, area, area * (left + right) >> 1, area * y});
        }
    }
}

static void write_rows(void *context, int index, void *scratch) {
    (void)scratch;
    const search *search = context;
    int64_t count = search->count, parts = search->job.strips.count;
    for (int64_t row = count * index / parts; row < count * (index + 1) / parts; row++)
        sf_write_moments(&search->job.output, row, &search->moments[row]);
}

/* Each piece is summed in moments of its own, so no two threads share one. */
static void measure(search *search, uint32_t total) {
    const sf_label_job *job = &search->job;
    job->launch->rows[job->item] = search->count;
    if (search->count > job->node->labelling->capacity)
        return;
    uint32_t further = 0;
    for (uint32_t piece = 0; further < total - search->count; piece++) {
        if (search->pieces[piece] == piece - further + 1)
            continue;
        search->owners[further++] = search->pieces[piece] - 1;
        search->pieces[piece] = search->count + further;
    }
    if (!sf_for_each_strip(search, measure_pieces))
        return;
    for (uint32_t i = 0; i < further; i++)
        sf_add_moments(&search->moments[search->owners[i]], search->moments[search->count + i]);
    sf_for_each_strip(search, write_rows);
}

void sf_find_components(const sf_label_job *job) {
    search search = {*job};
    lay_out(&search, job->node, &job->strips);
    if (!sf_for_each_strip(&search, find_pieces))
        return;
    uint32_t total = join_seams(&search);
    number_pieces(&search, total);
    if (job->node->labelling->result == SF_MEASURES)
        measure(&search, total);
    else
        sf_for_each_strip(&search, paint_labels);
}
