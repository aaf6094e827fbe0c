/* One band of each primitive, from the kernels. */
#include "cpu/block.h"

int sf_edge_samples(const sf_link *link, bool right) {
    if (link->method == SF_ON_BYTES)
        return sf_byte_edge(link);
    if (sf_sums_floats(link))
        return sf_sum_edge(link);
    bool has_long_blocks = link->readers && link->ranking.has_long_blocks;
    int last = has_long_blocks ? LONG_BLOCK_MULTIPLE : block_length(link);
    return (right ? last + reach_of(link) : first_length(link) + SF_CACHE_LINE) + 2 * halo_of(link);
}

static sf_line line_of(const sf_band *band, int r, int x) {
    return (sf_line){(char *)sf_row(band->line, r) + (ptrdiff_t)x * band->link->line_size,
                     band->link->twin};
}

static void move_to_front(sf_line line, int from, int size) {
    for (char *to = line.data, *end = to + size; to < end; to += SF_CACHE_LINE) {
        memcpy(to, to + from, SF_CACHE_LINE);
        memcpy(to + line.twin, to + from, SF_CACHE_LINE);
    }
}

/* The column pass runs a halo ahead of the row pass, and each block hands that on to the next. */
static void integer_separable(const sf_band *band) {
    const sf_link *link = band->link;
    int halo = (int)sf_round_up(halo_of(link), SF_CACHE_LINE / link->line_size), passed = 0;
    for (block block = {0}; next_block(band, &block); passed = block.count) {
        int known = passed ? halo : 0;
        int needed = SF_MIN(block.count + halo, samples_in(band) - block.x);
        for (int r = 0; r < band->rows && known; r++)
            move_to_front(line_of(band, r, 0), passed * link->line_size, halo * link->line_size);
        for (int r = 0; r < band->rows; r++)
            band->kernels->fixed_column(line_of(band, r, known), link->node, block.input + r,
                                        block.x + known, needed - known);
        for (int r = 0; r < band->rows; r++) {
            band->kernels->fixed_row(sf_row(block.results, r), link->node, line_of(band, r, 0),
                                     block.count);
            emit(band, &block, r);
        }
    }
}

static void map(const sf_band *band) {
    const sf_node *node = band->link->node;
    sfumo_type type = node->input->tensor.type;
    ptrdiff_t size = sf_size_of(type), channels = band->link->channels;
    for (int x = 0, total = samples_out(band); x < total; x += 2 * BLOCK) {
        block block;
        set_exact_block(band, &block, x, SF_MIN(2 * BLOCK, total - x));
        for (int r = 0; r < band->rows; r++) {
            const char *in = band->input[r];
            if (node->kind == SF_GRAY)
                band->kernels->gray(type, sf_row(block.results, r), in + x * channels * size,
                                    (int)channels, block.count);
            else
                band->kernels->to_f32(sf_row(block.results, r), type, in + x * size, block.count,
                                      &node->convert);
            emit(band, &block, r);
        }
    }
}

/* The column sums move down a row at a time, so their cost does not depend on the height. */
static void box(const sf_band *band) {
    const sf_kernels *kernels = band->kernels;
    const sf_node *node = band->link->node;
    block whole;
    set_block(band, &whole, 0, samples_out(band));
    sfumo_type type = band->link->ring_type;
    int32_t *sums = sf_row(band->line, 0);
    int height = node->window.height;
    if (!band->follows) {
        memset(sums, 0, (size_t)samples_in(band) * sizeof *sums);
        for (int j = 0; j < height; j++)
            kernels->box_slide(sums, type, band->input[j], NULL, samples_in(band));
    }
    for (int r = 0; r < band->rows; r++) {
        kernels->box_slide(sums, type, band->input[r + height], band->input[r], samples_in(band));
        kernels->box_row(sf_row(whole.results, r), node, sums, sf_row(band->line, 1), whole.count);
        emit(band, &whole, r);
    }
}

void sf_compute_band(const sf_band *band) {
    static void (*const by_kind[])(const sf_band *) = {
        [SF_CONVERT] = map,
        [SF_GRAY] = map,
        [SF_SEPARABLE] = sf_sum_band,
        [SF_INTEGER_SEPARABLE] = integer_separable,
        [SF_DENSE] = sf_sum_band,
        [SF_BOX] = box,
        [SF_SUSAN] = sf_respond,
        [SF_FAST] = sf_respond,
        [SF_BILATERAL] = sf_bilateral_band,
        [SF_PEAKS] = sf_add_peaks,
        [SF_RESAMPLE] = sf_compute_resampling,
        [SF_EXPRESSION] = sf_run_routine,
    };
    static void (*const by_method[])(const sf_band *) = {[SF_ON_BYTES] = sf_filter_bytes,
                                                         [SF_RESAMPLING] = sf_compute_resampling,
                                                         [SF_LOOKING_UP] = sf_look_up,
                                                         [SF_SHRINKING] = sf_shrink,
                                                         [SF_STRUCTURE] = sf_structure_band};
    if (band->link->method == SF_RANKING)
        band->link->ranking.compute(band);
    else if (band->link->method)
        by_method[band->link->method](band);
    else
        by_kind[band->link->node->kind](band);
}
