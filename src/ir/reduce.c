#include "ir/reduce.h"

#include <string.h>

int sf_tally_words(const sf_node *node) {
    sfumo_type type = node->input->tensor.type;
    if (node->reduce->kind == SF_STATS)
        return SF_MOMENT_WORDS(type);
    return sf_is_float(type) ? node->reduce->bins : sf_levels_of(type);
}

int64_t sf_tally_bytes(const sf_node *node) {
    return sf_tally_words(node) * (int64_t)sizeof(uint32_t);
}

uint64_t sf_bits_at(sfumo_type type, const void *sample) {
    uint64_t bits = 0;
    memcpy(&bits, sample, (size_t)sf_size_of(type));
    return bits;
}

void sf_reduced_shape(const sf_node *node, sfumo_tensor *shape) {
    const sf_reduce *reduce = node->reduce;
    int64_t rows = 1, columns = reduce->channels;
    switch (reduce->kind) {
    case SF_STATS: rows = reduce->channels, columns = SF_STATISTICS; break;
    case SF_HISTOGRAM: rows = reduce->bins; break;
    case SF_EQUALIZE: rows = sf_tally_words(node); break;
    case SF_CLAHE: rows = sf_count_tiles(reduce), columns = sf_tally_words(node); break;
    default: break;
    }
    *shape = (sfumo_tensor){.type = shape->type, .rank = 2, .shape = {rows, columns}};
}

double sf_reduce_cost(const sf_node *node) {
    const sf_reduce *reduce = node->reduce;
    double pixels = (double)sf_tile_area(reduce);
    return (reduce->kind == SF_STATS ? 5 : 1) * (pixels + sf_tally_words(node)) *
           sf_count_tiles(reduce) * reduce->channels;
}
