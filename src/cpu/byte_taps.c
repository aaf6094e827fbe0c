/* Which filters on bytes have a kernel of their own, and the taps of the small stencils. */
#include <math.h>

#include "cpu/bytes.h"
#include "cpu/chain.h"
#include "ir/arithmetic.h"

enum { FEW_TAPS = 10 };    /* are quicker in one pass than in two */
enum { SHORT_SIDES = 14 }; /* a box whose two add up to more is quicker by running sums */

static bool is_whole(double number) {
    return number == rint(number);
}

/* NaN where the float sums that define the filter would not be exact. */
static double whole_tap(const sf_node *node, int index) {
    int i = index % node->window.width, j = index / node->window.width;
    if (node->kind == SF_BOX)
        return 1;
    double down = node->kind == SF_DENSE ? 1 : node->separable.column[j],
           across = node->kind == SF_DENSE ? node->dense.taps[index] : node->separable.row[i];
    return is_whole(down) && is_whole(across) && fabs(down) <= SF_PAIR_WEIGHT ? down * across : NAN;
}

static double delta_of(const sf_node *node) {
    return node->kind == SF_DENSE ? node->dense.delta
           : node->kind == SF_BOX ? 0
                                  : node->separable.delta;
}

static bool is_byte_stencil(const sf_node *node, sfumo_type result) {
    int area = node->window.width * node->window.height;
    bool is_linear = node->kind == SF_DENSE ||
                     (node->kind == SF_BOX && area > 1 && area <= FEW_TAPS) ||
                     (node->kind == SF_SEPARABLE && !node->separable.sharpen);
    if (!is_linear || area > SF_LARGEST_STENCIL || node->input->tensor.type != SFUMO_U8 ||
        (result != SFUMO_U8 && (result != SFUMO_S16 || node->kind == SF_BOX)))
        return false;
    double gains[2] = {0}; /* of the negative taps, and of the others */
    for (int index = 0; index < area; index++) {
        double tap = whole_tap(node, index);
        gains[tap >= 0] += fabs(tap);
    }
    return gains[0] < SF_PAIR_WEIGHT && gains[1] < SF_PAIR_WEIGHT && is_whole(delta_of(node)) &&
           fabs(delta_of(node)) + UINT8_MAX * fmax(gains[0], gains[1]) <= INT16_MAX;
}

/* A sum of floats is -0 only if it starts from that. */
bool sf_fits_words(const sf_node *node) {
    return node->output->tensor.type == SFUMO_F32 && is_byte_stencil(node, SFUMO_S16) &&
           !(delta_of(node) == 0 && signbit(delta_of(node)));
}

static sfumo_status pair_stencil(sf_byte_filter *filter, sf_heap *heap) {
    const sf_node *node = filter->node;
    int width = node->window.width, area = width * node->window.height, count = 0;
    const bool is_box = node->kind == SF_BOX; /* whose rows start with the one that left */
    int places[SF_LARGEST_STENCIL + 1] = {0}, weights[SF_LARGEST_STENCIL + 1] = {0};
    for (int index = 0; index < area; index++)
        if ((weights[count] = (int)whole_tap(node, index)))
            places[count++] = index;
    sf_tap_pair *pairs = sf_heap_new(heap, (size_t)count / 2 + 1, sizeof *pairs);
    if (!pairs)
        return SF_OUT_OF_MEMORY();
    for (int n = 0; n < count; n += 2)
        pairs[n / 2] = (sf_tap_pair){
            places[n] % width * filter->channels, places[n + 1] % width * filter->channels,
            sf_pair_weights(weights[n], weights[n + 1]), (int16_t)(places[n] / width + is_box),
            (int16_t)(places[n + 1] / width + is_box)};
    filter->stencil =
        (sf_byte_stencil){{pairs, (count + 1) / 2, true}, (uint16_t)(int)delta_of(node)};
    if (is_box) { /* this reciprocal is exact for every sum of so few taps */
        filter->stencil.start = (uint16_t)(area / 2);
        filter->stencil.multiplier = (uint16_t)sf_ceil_div(1 << 16, area);
    }
    return SFUMO_OK;
}

static int count_taps(const sf_node *node) {
    int count = 0;
    for (int index = 0; index < node->window.width * node->window.height; index++)
        count += whole_tap(node, index) != 0;
    return count;
}

/* Its sums must also fit integers. */
static bool can_widen(const sf_node *node, int channels) {
    const int width = node->window.width, height = node->window.height;
    if (node->kind != SF_DENSE || height < SF_BAND - 1 || height > SF_TALLEST_WIDENED ||
        width < 3 || (width - 1) * channels > SF_WIDENED_HALO)
        return false;
    double most = fabsf(node->dense.delta);
    for (int i = 0; i < width * height; i++)
        most += UINT8_MAX * fabs((double)node->dense.taps[i]);
    return most < 0x1p30;
}

static bool can_run_sums(const sf_node *node, int channels) {
    return node->kind == SF_BOX && channels <= SF_KERNEL_CHANNELS &&
           node->window.width * UINT8_MAX <= INT16_MAX;
}

sfumo_status sf_plan_bytes(sf_link *link, const sf_kernels *kernels, sf_heap *heap) {
    const sf_node *node = link->node;
    const sfumo_type type = node->output->tensor.type;
    if (node->input->tensor.type != SFUMO_U8 || (type != SFUMO_U8 && type != SFUMO_S16))
        return SFUMO_OK;
    sf_byte_filter filter = {
        .node = node, .channels = link->channels, .size = sf_size_of(type), .round = SF_CACHE_LINE};
    const bool is_stencil = is_byte_stencil(node, type);
    const bool runs_sums = type == SFUMO_U8 && can_run_sums(node, link->channels);
    if (!(is_stencil && count_taps(node) <= FEW_TAPS) &&
        !(runs_sums && node->window.width + node->window.height > SHORT_SIDES))
        SF_TRY(sf_plan_byte_passes(&filter, kernels->bytes, heap));
    if (filter.kernel) {
        link->kept_bytes = (filter.separable.kept + 1) * (int)sizeof(int32_t);
    } else if (is_stencil) {
        filter.kernel = kernels->bytes->stencil;
        filter.round = SF_BYTE_ROUND;
        SF_TRY(pair_stencil(&filter, heap));
    } else if (type == SFUMO_U8 && can_widen(node, link->channels)) {
        filter.kernel = kernels->bytes->dense;
        filter.fixed_bytes =
            (node->window.height + SF_BAND) * (int64_t)sizeof(float[SF_WIDENED_ROW]);
    } else if (runs_sums) {
        filter.kernel = kernels->bytes->box;
        link->kept_bytes = sizeof(int32_t);
    } else {
        return SFUMO_OK;
    }
    link->method = SF_ON_BYTES;

    link->reads_in_blocks = filter.kernel != kernels->bytes->box; /* which restarts in each */
    link->on_bytes = sf_heap_copy(heap, &filter, sizeof filter);
    return link->on_bytes ? SFUMO_OK : SF_OUT_OF_MEMORY();
}
