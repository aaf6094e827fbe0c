/* Which kernel takes a large window on bytes, and what the two have in common. */
#include "gpu/byte_windows.h"

#include "ir/arithmetic.h"

/* Where each method overtakes the one before on an H200, by a window's width plus its height. */
enum { BANDS_FOR_BOX = 6, BANDS_FOR_U16 = 10, BANDS_FOR_U8 = 14 };
enum { RUNNING_SUMS = 40, RUNNING_SUMS_OVER_BANDS = 128 };

/* A fused kernel maps its whole halo again, but the maps after it cost little. */
enum { WITHOUT_MAPS_BEFORE = 18, WITHOUT_MAPS_AFTER = 56 };

enum { LARGEST_BOX = 1 << 20 }; /* whose means byte_mean() gets right */

static int extent_of(const sf_node *node) {
    return node->window.width + node->window.height;
}

sf_gpu_prepare *sf_byte_window_preparer(const sf_gpu *gpu, const sf_node *node) {
    const int extent = extent_of(node);
    if (node->kind == SF_INTEGER_SEPARABLE && node->integer_taps.gaussian) {
        const int least = node->input->tensor.type == SFUMO_U8 ? BANDS_FOR_U8 : BANDS_FOR_U16;
        return extent >= least && sf_fits_bands(gpu, node) ? sf_prepare_banded : NULL;
    }
    if (node->kind != SF_BOX || node->input->tensor.type != SFUMO_U8 ||
        (int64_t)node->window.width * node->window.height > LARGEST_BOX)
        return NULL;
    const bool has_bands = extent >= BANDS_FOR_BOX && sf_fits_bands(gpu, node);
    if (extent >= (has_bands ? RUNNING_SUMS_OVER_BANDS : RUNNING_SUMS) &&
        sf_fits_running_box(gpu, node))
        return sf_prepare_running_box;
    return has_bands ? sf_prepare_banded : NULL;
}

bool sf_outruns_fusion(const sf_gpu *gpu, const sf_node *node, bool has_maps_before) {
    return sf_byte_window_preparer(gpu, node) &&
           extent_of(node) >= (has_maps_before ? WITHOUT_MAPS_BEFORE : WITHOUT_MAPS_AFTER);
}

void sf_define_byte_window(sf_recipe *recipe, const sf_node *node, sf_arguments *arguments) {
    const sf_window *window = &node->window;
    int area = node->kind == SF_BOX ? window->width * window->height : 1 << 16;
    int byte =
        (area > 1 << 8) + (area > 1 << 16); /* the last that keeps the multiplier in 32 bits */
    arguments->border = (int)window->border;
    arguments->anchor_x = window->anchor_x;
    arguments->anchor_y = window->anchor_y;
    arguments->outside = window->outside;
    arguments->u.sums =
        (sf_byte_sums){window->width, window->height, (unsigned)area,
                       .multiplier = (unsigned)sf_ceil_div(INT64_C(1) << (32 + 8 * byte), area)};
    sf_define(recipe, "CHANNELS", sf_channels(&node->input->tensor));
    sf_define(recipe, "SIZE", sf_types[node->input->tensor.type].size);
    sf_define(recipe, "MEAN_BYTE", byte);
    sf_define(recipe, "TIES_TO_EVEN",
              node->kind == SF_BOX && area % 2 == 0 && area > SF_BOX_TIES_UP_AREA);
}
