/* Corner responses, and collecting their peaks. */
#include "cpu/block.h"
#include "cpu/spacing.h"
#include "ir/arithmetic.h"

/* Clears the pixels of a row whose ring passes a side. */
static void clear_sides(const sf_band *band, char *row, int y) {
    const sfumo_tensor *picture = sf_covered(band->link);
    int64_t first = band->columns->first, count = band->columns->count, size = band->link->size;
    bool is_inner = y >= SF_FAST_RADIUS && y < sf_height(picture) - SF_FAST_RADIUS;
    int64_t begin = sf_clamp(SF_FAST_RADIUS - first, 0, count),
            end = is_inner ? sf_clamp(sf_width(picture) - SF_FAST_RADIUS - first, 0, count) : 0;
    memset(row, 0, (size_t)(begin * size));
    memset(row + end * size, 0, (size_t)((count - end) * size));
}

void sf_respond(const sf_band *band) {
    const sf_node *node = band->link->node;
    block whole;
    set_block(band, &whole, 0, samples_out(band));
    for (int r = 0; r < band->rows; r++) {
        void *out = sf_row(whole.results, r);
        if (node->kind == SF_SUSAN) {
            band->kernels->corners->susan(out, node, band->input + r, whole.count);
        } else {
            band->kernels->corners->fast(out, node, band->input + r, whole.count);
            clear_sides(band, out, band->y + r);
        }
        emit(band, &whole, r);
    }
}

static const sf_node *node_of(const sf_chain *chain) {
    return chain->links[chain->count - 1].node;
}

static int64_t run_count(const sf_chain *chain) {
    return (int64_t)sf_height(&node_of(chain)->input->tensor) * chain->strips;
}

static int64_t key_count(const sf_chain *chain) {
    return 2 * sf_most_peaks(&node_of(chain)->input->tensor);
}

int64_t sf_peak_list_bytes(const sf_chain *chain) {
    return run_count(chain) * (int64_t)sizeof(sf_run_of_keys) +
           key_count(chain) * (int64_t)sizeof(uint64_t) + sf_spacer_bytes(node_of(chain));
}

void sf_start_peaks(sf_peak_list *peaks, const sf_chain *chain, void *memory) {
    peaks->chain = chain;
    peaks->node = node_of(chain);
    peaks->run_count = run_count(chain);
    peaks->runs = memset(memory, 0, (size_t)run_count(chain) * sizeof *peaks->runs);
    peaks->keys = (uint64_t *)(peaks->runs + run_count(chain));
    peaks->spacing = peaks->keys + key_count(chain);
}

/* The pixels of a band's row that are `margin` or more from every side, from the strip's start. */
static sf_span within(const sf_band *band, int r, int margin) {
    const sfumo_tensor *picture = sf_covered(band->link);
    int first = band->columns->first, begin = SF_MAX(margin - first, 0), y = band->y + r;
    int end = SF_MIN(band->columns->count, sf_width(picture) - margin - first);
    return (sf_span){begin, y < margin || y >= sf_height(picture) - margin ? 0 : end - begin};
}

static const void *sample_at(const sf_band *band, int row, int x) {
    return (const char *)band->input[row] + (ptrdiff_t)x * band->link->size;
}

static void note_strongest(const sf_band *band) {
    float strongest = 0, known = band->peaks->strongest;
    for (int r = 0; r < band->rows; r++) {
        sf_span part = within(band, r, band->link->node->peaks.margin - 1);
        if (part.count < 1)
            continue;
        float value = band->kernels->corners->strongest(
            band->link->type, sample_at(band, r + 1, part.first + 1), part.count);
        strongest = SF_MAX(strongest, value);
    }
    while (strongest > known &&
           !atomic_compare_exchange_weak(&band->peaks->strongest, &known, strongest))
        ;
}

/* The floor rises with the strongest value so far, and ends at least as high as it is here. */
void sf_add_peaks(const sf_band *band) {
    const sf_node *node = band->link->node;
    sf_peak_list *peaks = band->peaks;
    if (node->peaks.quality)
        note_strongest(band);
    const float floor = node->peaks.quality * peaks->strongest;
    const bool in_bytes = band->link->type == SFUMO_U8;
    int32_t *found = sf_row(band->line, 0);
    for (int r = 0; r < band->rows; r++) {
        sf_span part = within(band, r, node->peaks.margin);
        if (part.count < 1)
            continue;
        const void *rows[3];
        for (int j = 0; j < 3; j++)
            rows[j] = sample_at(band, r + j, part.first);
        int count = band->kernels->corners->peaks(found, node, rows, floor, part.count);
        int64_t first = atomic_fetch_add(&peaks->count, count), y = band->y + r;
        peaks->runs[y * peaks->chain->strips + band->columns->first / peaks->chain->strip_width] =
            (sf_run_of_keys){(uint32_t)first, (uint32_t)count};
        int64_t start = y * sf_width(&node->input->tensor) + band->columns->first + part.first;
        uint64_t *keys = peaks->keys + first;
        for (int i = 0; i < count; i++) {
            float value = in_bytes ? (float)((const uint8_t *)rows[1])[found[i] + 1]
                                   : ((const float *)rows[1])[found[i] + 1];
            keys[i] = sf_peak_key(value, (uint32_t)(start + found[i]));
        }
    }
}
