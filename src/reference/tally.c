#include "reference/tally.h"

#include <string.h>

static void raise_key(uint32_t *words, uint64_t key) {
    if (key > sf_bits_at(SFUMO_U64, words))
        memcpy(words, &key, sizeof key);
}

void sf_note_range(uint32_t *tally, uint64_t least, uint64_t most, uint32_t count) {
    raise_key(tally + SF_AT_LEAST, ~least);
    raise_key(tally + SF_AT_MOST, most);
    tally[SF_AT_COUNT] += count;
}

void sf_tally_sample(const sf_node *node, uint32_t *tally, uint64_t bits) {
    const sf_reduce *reduce = node->reduce;
    int type = node->input->tensor.type;
    uint64_t key = sf_key_of(type, bits);
    if (reduce->kind == SF_STATS) {
        sf_note_range(tally, key, key, 1);
        sf_add_sample(tally, type, key);
    } else if (type == SFUMO_F32) {
        int bin = sf_find_bin(reduce->edges, reduce->bins, sf_bins_in_a_unit(reduce),
                              (float)sf_load(SFUMO_F32, &bits));
        if (bin >= 0)
            tally[bin]++;
    } else {
        tally[key]++;
    }
}

void sf_merge_tallies(const sf_node *node, uint32_t *tally, const uint32_t *other) {
    int type = node->input->tensor.type, words = sf_tally_words(node);
    if (node->reduce->kind != SF_STATS) {
        for (int i = 0; i < words; i++)
            tally[i] += other[i];
        return;
    }
    sf_note_range(tally, ~sf_bits_at(SFUMO_U64, other + SF_AT_LEAST),
                  sf_bits_at(SFUMO_U64, other + SF_AT_MOST), other[SF_AT_COUNT]);
    for (int i = SF_AT_SUM; i < words; i++)
        sf_add_from(tally, i < SF_AT_SQUARES(type) ? SF_AT_SQUARES(type) : words, i, other[i]);
}

/* Inlined, so that the compiler drops the fields that a caller does not read. */
SF_INLINE sf_summary summary_of(const uint32_t *counts, int levels, uint32_t clip) {
    sf_summary all = {0};
    for (int level = 0; level < levels; level++)
        all = sf_summarise(all, level, counts[level], clip);
    return all;
}

static int otsu_level(const uint32_t *counts, int levels) {
    sf_summary all = summary_of(counts, levels, SF_UNCLIPPED), lower = {0};
    int64_t centre = sf_centre_of(all);
    sf_cut best = {0};
    for (int level = all.first; level < all.last; level++) {
        if (!counts[level])
            continue;
        lower = sf_summarise(lower, level, counts[level], SF_UNCLIPPED);
        best = sf_better_cut(best, sf_cut_after(lower, all, centre), all.count);
    }
    return best.level;
}

static int triangle_level(const uint32_t *counts, int levels) {
    sf_summary all = summary_of(counts, levels, SF_UNCLIPPED);
    sf_coarse coarse = sf_coarsen(all, levels);
    uint32_t bins[SF_COARSE_BINS];
    for (int i = 0, first = coarse.origin; i < SF_COARSE_BINS; i++, first += coarse.width)
        bins[i] = sf_sum_counts(counts, levels, first, first + coarse.width);
    return sf_triangle_level(bins, all, levels);
}

/* Tables lie in the arena, so their entries are aligned. */
static void write_table(sf_ramp ramp, const uint32_t *counts, int levels, char *entry,
                        int64_t step) {
    for (int level = 0; level < levels; level++, entry += step) {
        int value = sf_climb(&ramp, level, counts[level]);
        if (levels > SF_COARSE_BINS)
            *(uint16_t *)entry = (uint16_t)value;
        else
            *(uint8_t *)entry = (uint8_t)value;
    }
}

/* A picture of one level stays as it is. */
static void equalise(const uint32_t *counts, int levels, const sfumo_tensor *table, int channel) {
    sf_summary all = summary_of(counts, levels, SF_UNCLIPPED);
    const sf_type_info *type = &sf_types[table->type];
    if (all.count > counts[all.first])
        write_table(sf_equalising_ramp((sf_summary){0}, all, counts[all.first], (float)type->high),
                    counts, levels, sf_sample_at(table, channel, 0, 0), table->strides[0]);
    else
        for (int level = 0; level < levels; level++)
            sf_store(table->type, sf_sample_at(table, channel, level, 0), type->low + level);
}

static void equalise_tile(const sf_reduce *reduce, const uint32_t *counts, int levels,
                          const sfumo_tensor *table, int tile) {
    sf_summary all = {.count = summary_of(counts, levels, SF_UNCLIPPED).count};
    uint32_t clip = sf_clip_for(reduce->clip, (uint64_t)sf_tile_area(reduce), all.count);
    all.kept = summary_of(counts, levels, clip).kept;
    float top = (float)sf_types[table->type].high;
    write_table(sf_clipped_ramp((sf_summary){0}, all, 0, levels, clip, top), counts, levels,
                sf_sample_at(table, 0, tile, 0), table->strides[1]);
}

static void write_bins(const sf_node *node, const uint32_t *counts, const sfumo_tensor *result,
                       int channel) {
    const float *edges = node->reduce->edges;
    for (int bin = 0, levels = sf_tally_words(node); bin < node->reduce->bins; bin++) {
        uint32_t count = node->input->tensor.type == SFUMO_F32
                             ? counts[bin]
                             : sf_sum_counts(counts, levels, (int)edges[bin], (int)edges[bin + 1]);
        memcpy(sf_sample_at(result, channel, bin, 0), &count, sizeof count);
    }
}

void sf_conclude(const sf_node *node, uint32_t *tally, const sfumo_tensor *result, int index) {
    int kind = node->reduce->kind, type = node->input->tensor.type, words = sf_tally_words(node);
    if (kind == SF_STATS) {
        uint64_t statistics[SF_STATISTICS];
        sf_conclude_moments(tally, type, statistics);
        for (int i = 0; i < SF_STATISTICS; i++)
            memcpy(sf_sample_at(result, i, index, 0), &statistics[i], sizeof *statistics);
    } else if (kind == SF_HISTOGRAM) {
        write_bins(node, tally, result, index);
    } else if (kind == SF_EQUALIZE) {
        equalise(tally, words, result, index);
    } else if (kind == SF_CLAHE) {
        equalise_tile(node->reduce, tally, words, result, index);
    } else {
        int level = (kind == SF_OTSU ? otsu_level : triangle_level)(tally, words);
        sf_store(result->type, sf_sample_at(result, index, 0, 0), sf_types[type].low + level);
    }
}
