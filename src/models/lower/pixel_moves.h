/* Exported transformers roll a map and cut it into windows, and undo both after the attention.
 * Such a move is put off until after each layer that works on single pixels, and after an
 * attention, which takes the windows in place. So it meets its inverse, and nothing moves at all.
 */
#pragma once

#include "models/lower/rules.h"

/* If `map` is a new layer that can go before the moves that it reads, makes it those moves. */
sfumo_status sf_put_off_moves(sf_net_builder *builder, sf_operand *map);

/* If a layer reads consecutive channels of another map and no more, makes it read that map, and
 * returns the first of them. */
int sf_look_through_slices(const sf_network *network, sf_operand *operand);

/* A map whose images are the windows of another, each as one row. */
typedef struct sf_partition {
    sf_layer cut;
    sf_operand picture; /* before it is rolled by `shift`, and cut */
    int first_channel;
    int length[SF_AXES], step[SF_AXES], shift[SF_AXES];
} sf_partition;

/* Looks for a roll only if `rolls`, and then it must be shorter than a window. */
bool sf_find_partition(const sf_network *network, const sf_operand *windows, bool rolls,
                       sf_partition *found);

/* Whether two partitions differ only in their maps and channels. */
bool sf_cut_alike(const sf_partition *a, const sf_partition *b);

/* Gives each pixel of a window a bit for each axis along which the roll has brought it around. */
void sf_list_wrappings(const sf_partition *partition, int window, uint8_t *wrappings);

/* Rolls and cuts another map in the same way. */
sfumo_status sf_cut_again(sf_net_builder *builder, const sf_partition *partition, sf_operand *map);
