/* Whether a page is streamed, and in bands of how many rows. */
#include "ir/levels.h"
#include "job/stream.h"

enum {
    BAND_BYTES = 8 << 20,
    LEAST_BYTES = 64 << 20,        /* of a page and its result */
    LEAST_NETWORK_BYTES = 1 << 30, /* a network's tiles are more efficient where it has it all */
};

/* Neighbouring bands both compute the rows that they share. This is the most that they may add. */
#define REPETITION 0.25
#define NETWORK_REPETITION 0.06

/* Whether the plan depends on what the samples show to be white or opaque. */
static bool needs_samples(const sfumo_graph *graph, const sf_image *page) {
    bool needs = page->meaning.opaque;
    for (int i = 0; i < graph->stage_count; i++)
        needs |= graph->stages[i].op->uses_levels && !sf_has_levels(&page->meaning);
    return needs && sf_hides_white(page->pixels.type);
}

static bool can_read_in_bands(const sfumo_graph *graph, const sf_reader *reader) {
    const sf_image *page = &reader->image;
    return graph->input_count == 1 && !graph->further_count && page->pixels.rank >= 2 &&
           page->metadata.orientation <= 1 && !reader->sequence.is_animation &&
           !needs_samples(graph, page);
}

/* Clears `bands` unless each needs rows no further up than the one before does. */
static void measure(const sf_program *whole, int64_t unit, sf_bands *bands, double *repetition) {
    int64_t height = whole->output->tensor.shape[0], shared = 0, total = 0;
    sfumo_rect before = {0}, needs;
    bands->held_rows = 0;
    for (int64_t y = 0; y < height; y += bands->rows, before = needs) {
        if (sf_find_needs(whole, sf_band_at(whole, bands->rows, y), &needs) || needs.y < before.y ||
            needs.y + needs.height < before.y + before.height) {
            *bands = (sf_bands){0};
            return;
        }
        shared += SF_MAX(before.y + before.height - needs.y, 0);
        total += needs.height;
        bands->held_rows = SF_MAX(bands->held_rows, sf_round_up(needs.y + needs.height, unit) -
                                                        needs.y / unit * unit);
    }
    *repetition = (double)shared / (double)(total - shared);
}

static sf_bands choose(const sf_program *whole, int64_t unit) {
    const sfumo_tensor *input = &whole->input->tensor, *output = &whole->output->tensor;
    bool has_network = sf_main_network(whole);
    int64_t in = sf_packed_size(input), out = sf_packed_size(output), height = output->shape[0];
    if (in + out < (has_network ? LEAST_NETWORK_BYTES : LEAST_BYTES) || output->rank < 2 || !out)
        return (sf_bands){0};
    int64_t count = SF_MIN(sf_ceil_div(SF_MAX(in, out), BAND_BYTES), input->shape[0] / unit);
    for (; count > 2; count = count * 2 / 3) {
        sf_bands bands = {sf_ceil_div(height, count)};
        double repetition = 0;
        measure(whole, unit, &bands, &repetition);
        if (!bands.rows)
            break;
        bands.first = sf_band_at(whole, bands.rows, 0);
        bands.bytes =
            2 * (bands.held_rows * sf_row_bytes(input) + bands.rows * sf_row_bytes(output));
        if (repetition <= (has_network ? NETWORK_REPETITION : REPETITION))
            return bands.bytes < in + out ? bands : (sf_bands){0};
    }
    return (sf_bands){0};
}

sfumo_status sf_choose_bands(sfumo_graph *graph, const sf_reader *reader, const sf_usage *usage,
                             const sf_format_info *format, sf_bands *bands) {
    enum { LEAST_INPUT_BYTES = 4 << 20 }; /* spares small pages a second lowering */
    *bands = (sf_bands){0};
    if (sf_packed_size(&reader->image.pixels) < LEAST_INPUT_BYTES || usage->batch ||
        graph->has_depth || !can_read_in_bands(graph, reader))
        return SFUMO_OK;
    sf_lowering *lowering;
    SF_TRY(sf_share_lowering(graph, &reader->image.pixels, usage, &lowering));
    /* Other formats take the levels of floats from all of them, and refuse any that are NaN. */
    if (!sf_is_float(lowering->program.output->tensor.type) ||
        format->holds >= SF_HOLDS_ANY_PICTURE)
        *bands = choose(&lowering->program, SF_MAX(reader->stored.band_rows, 1));
    sf_release_lowering(lowering);
    return SFUMO_OK;
}
