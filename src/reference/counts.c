/* Reductions and lookups. */
#include <string.h>

#include "ir/lookup.h"
#include "reference/reference.h"
#include "reference/tally.h"

static uint64_t bits_of(const sfumo_tensor *picture, int x, int y, int channel) {
    x = sf_border_index(x, sf_width(picture), SFUMO_BORDER_REFLECT101);
    y = sf_border_index(y, sf_height(picture), SFUMO_BORDER_REFLECT101);
    return sf_bits_at(picture->type, sf_sample_at(picture, x, y, channel));
}

static bool counts(const sf_reduce *reduce, const sfumo_tensor *picture, int x, int y,
                   int channel) {
    int type = picture->type, alpha = sf_channels(picture) - 1;
    uint64_t bits = bits_of(picture, x, y, channel);
    if (sf_is_nan(type, bits))
        return false;
    if (reduce->has_alpha && channel == alpha)
        return true;
    return !(reduce->has_alpha && sf_is_clear(type, bits_of(picture, x, y, alpha))) &&
           !(reduce->has_no_data && sf_key_of(type, bits) == reduce->no_data);
}

void sf_define_reduce(const sf_node *node, const sf_launch *launch) {
    const sf_reduce *reduce = node->reduce;
    uint32_t *tally = (uint32_t *)sf_origin(&launch->scratch);
    for (int index = 0; index < sf_count_tiles(reduce) * reduce->channels; index++) {
        int tile = index / reduce->channels, channel = index % reduce->channels;
        int left = tile % reduce->across * reduce->tile_width,
            top = tile / reduce->across * reduce->tile_height;
        memset(tally, 0, (size_t)sf_tally_bytes(node));
        for (int y = top; sf_goes_on(launch, y, top + reduce->tile_height); y++)
            for (int x = left; x < left + reduce->tile_width; x++)
                if (counts(reduce, &launch->input, x, y, channel))
                    sf_tally_sample(node, tally, bits_of(&launch->input, x, y, channel));
        sf_conclude(node, tally, &launch->output, index);
    }
}

static float blend(const sf_lookup *lookup, const sfumo_tensor *table, int x, int y, int level) {
    sf_between across = sf_tiles_around(&lookup->across, x),
               down = sf_tiles_around(&lookup->down, y);
    float rows[2];
    for (int i = 0; i < 2; i++) {
        int row = (i ? down.second : down.first) * lookup->across.count;
        rows[i] = sf_read(table, level, row + across.first, 0) * (1 - across.weight) +
                  sf_read(table, level, row + across.second, 0) * across.weight;
    }
    return rows[0] * (1 - down.weight) + rows[1] * down.weight;
}

void sf_define_lookup(const sf_node *node, const sf_launch *launch) {
    const sf_lookup *lookup = node->lookup;
    const sfumo_tensor *input = &launch->input, *output = &launch->output;
    const sfumo_tensor *table = lookup->table.data ? &lookup->table : &launch->inputs[1];
    for (int y = 0; sf_goes_on(launch, y, sf_height(output)); y++) {
        for (int x = 0; x < sf_width(output); x++) {
            for (int c = 0; c < sf_channels(output); c++) {
                int level = (int)sf_key_of(input->type, bits_of(input, x, y, c));
                if (lookup->across.count)
                    sf_write(output, x, y, c, blend(lookup, table, x, y, level));
                else
                    memcpy(sf_sample_at(output, x, y, c),
                           sf_origin(table) + level * table->strides[0] + c * sf_column_step(table),
                           (size_t)sf_size_of(table->type));
            }
        }
    }
}
