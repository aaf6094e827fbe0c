/* Which separable filters on floats have a kernel that does both passes. */
#include <string.h>

#include "cpu/chain.h"

/* By their bits, as 0 and -0 are not the same tap. */
static bool has_mirrored_taps(const sf_separable *taps, int side) {
    bool are_same = !memcmp(taps->row, taps->column, (size_t)side * sizeof(float));
    for (int i = 0; i < side / 2; i++) {
        uint32_t bits[2];
        memcpy(bits, &taps->row[i], sizeof *bits);
        memcpy(bits + 1, &taps->row[side - 1 - i], sizeof *bits);
        are_same &= bits[0] == bits[1];
    }
    return are_same;
}

sf_square_filter *sf_find_square_filter(const sf_node *node, const sf_kernels *kernels) {
    const int side = node->window.width;
    if (node->kind != SF_SEPARABLE || node->separable.sharpen || side != node->window.height ||
        side % 2 == 0 || side == 1)
        return NULL;
    const int channels = sf_channels(&node->input->tensor);
    if (channels == 1 && side <= SF_WIDEST_SLIDING)
        return kernels->sliding_band;
    const bool fits = channels <= SF_KERNEL_CHANNELS && side <= SF_WIDEST_WEAVE;
    return fits && has_mirrored_taps(&node->separable, side) ? kernels->weave : NULL;
}
