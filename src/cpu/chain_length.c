/* Where a chain ends. If a task would need much of a picture in its scratch memory, then the whole
 * picture is better kept once, between two chains. */
#include "cpu/chain.h"

enum { LARGEST_RING = 4 << 20 }; /* bytes, of a resampling */

static double shrinking_across(const sf_node *node) {
    return node->kind != SF_RESAMPLE
               ? 1
               : (double)sf_width(&node->input->tensor) / sf_width(&node->output->tensor);
}

bool sf_shrinks_far(const sf_node *node) {
    if (node->kind != SF_RESAMPLE)
        return false;
    const sfumo_tensor *input = &node->input->tensor;
    double down = (double)sf_height(input) / sf_height(&node->output->tensor);
    double rows = SF_MIN(node->resample.y.taps + (SF_BAND - 1) * down, sf_height(input));
    double samples = SF_MIN(node->resample.x.taps + SF_STRIP_MULTIPLE * shrinking_across(node),
                            sf_width(input)) *
                     sf_channels(input);
    return rows * (samples * sf_size_of(input->type) + SF_OVERRUN) > LARGEST_RING ||
           samples > SF_WIDEST_ROW;
}

bool sf_needs_whole_rows(const sf_node *node, bool is_first) {
    return node->window.border == SFUMO_BORDER_WRAP && node->window.width > 1 &&
           (!is_first || sf_width(&node->input->tensor) <= SF_WIDEST_ROW);
}

/* Whether the links after the first can do with rows of moderate length from those before. */
static bool can_follow_first(const sf_node *nodes, int count) {
    double columns = SF_STRIP_MULTIPLE;
    for (const sf_node *node = nodes + count - 1; node > nodes; node--) {
        int width = sf_width(sf_read_by(node));
        int halo = node->kind == SF_RESAMPLE ? node->resample.x.taps : node->window.width - 1;
        columns = columns * shrinking_across(node) + (double)SF_HALO_SHARE * halo;
        if (columns > width || sf_needs_whole_rows(node, false))
            columns = width;
        if (columns > SF_WIDEST_ROW || sf_shrinks_far(node))
            return false;
    }
    return sf_shrinks_far(nodes) ||
           SF_MIN(columns * shrinking_across(nodes), sf_width(sf_read_by(nodes))) <= SF_WIDEST_ROW;
}

int sf_chain_length(const sf_node *nodes, int count) {
    int length = 1;
    while (length < count && can_follow_first(nodes, length + 1))
        length++;
    while (length > 1 && !sf_can_link(nodes, length))
        length--;
    return length;
}
