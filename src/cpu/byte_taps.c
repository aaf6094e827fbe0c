/* The taps of filters on bytes, in the pairs that their kernels multiply and add at once. */
#include <math.h>

#include "cpu/chain.h"
#include "ir/arithmetic.h"

/* A pair's two products must sum within 16 bits. */
enum { MOST_WEIGHT = 128, LARGEST_STENCIL = 49, SMALLEST_BOX = 16, WIDEST_BOX = 64 };

static int32_t both_weights(int first, int second) {
    return (int32_t)(((uint8_t)first | (uint32_t)(uint8_t)second << 8) * 0x10001);
}

/* Deals taps that sum to 256 into pairs. A tap that is too heavy for one is split over several. */
static int pair_row_taps(const int32_t *taps, ptrdiff_t spacing, sf_tap_pair *pairs) {
    int count = 0;
    for (int at = 0, left = taps[0], total = 256; total; count++) {
        int index[2], weight[2], room = MOST_WEIGHT;
        for (int half = 0; half < 2; half++) {
            while (!left && total)
                left = taps[++at];
            index[half] = at;
            weight[half] = SF_MIN(left, SF_MIN(room, INT8_MAX));
            left -= weight[half], room -= weight[half], total -= weight[half];
        }
        pairs[count] = (sf_tap_pair){index[0] * spacing, index[1] * spacing,
                                     both_weights(weight[0], weight[1])};
    }
    return count;
}

static sfumo_status pair_gaussian(sf_link *link, sf_heap *heap) {
    const sf_node *node = link->node;
    sf_tap_pair *pairs = sf_heap_new(heap, (size_t)node->window.width + 2, sizeof *pairs);
    int32_t(*column)[2] = sf_heap_new(heap, (size_t)sf_row_pairs(node), sizeof *column);
    if (!pairs || !column)
        return SF_OUT_OF_MEMORY();
    for (int j = 0; j < node->window.height; j++)
        for (int r = 0; r < 2; r++) /* the lower row of output starts a row later */
            column[(j + r) / 2][r] |= node->integer_taps.column[j] << (j + r) % 2 * 16;
    link->row_taps =
        (sf_tap_pairs){pairs, pair_row_taps(node->integer_taps.row, link->channels, pairs)};
    link->column_taps = (const int32_t(*)[2])column;
    return SFUMO_OK;
}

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
    return is_whole(down) && is_whole(across) && fabs(down) <= MOST_WEIGHT ? down * across : NAN;
}

static double delta_of(const sf_node *node) {
    return node->kind == SF_DENSE ? node->dense.delta
           : node->kind == SF_BOX ? 0
                                  : node->separable.delta;
}

static bool is_byte_stencil(const sf_node *node, sfumo_type result) {
    int area = node->window.width * node->window.height;
    bool is_linear = node->kind == SF_DENSE || (node->kind == SF_BOX && area > 1) ||
                     (node->kind == SF_SEPARABLE && !node->separable.sharpen);
    if (!is_linear || area > LARGEST_STENCIL || node->input->tensor.type != SFUMO_U8 ||
        (result != SFUMO_U8 && (result != SFUMO_S16 || node->kind == SF_BOX)))
        return false;
    double gains[2] = {0}; /* of the negative taps, and of the others */
    for (int index = 0; index < area; index++) {
        double tap = whole_tap(node, index);
        gains[tap >= 0] += fabs(tap);
    }
    return gains[0] < MOST_WEIGHT && gains[1] < MOST_WEIGHT && is_whole(delta_of(node)) &&
           fabs(delta_of(node)) + UINT8_MAX * fmax(gains[0], gains[1]) <= INT16_MAX;
}

/* A sum of floats is -0 only if it starts from that. */
bool sf_fits_words(const sf_node *node) {
    return node->output->tensor.type == SFUMO_F32 && is_byte_stencil(node, SFUMO_S16) &&
           !(delta_of(node) == 0 && signbit(delta_of(node)));
}

/* For the rounded mean of a box. Returns whether the reciprocal is exact for every sum, as it is up
 * to an area of 128. */
static bool divide_by_area(const sf_node *node, sf_byte_stencil *stencil) {
    int area = node->window.width * node->window.height;
    stencil->start = (uint16_t)(area / 2);
    stencil->shift = (int)log2(area - 1);
    int one = 1 << (16 + stencil->shift);
    stencil->multiplier = (uint16_t)sf_ceil_div(one, area);
    return (stencil->multiplier * area - one) * (UINT8_MAX * area + area / 2) < one;
}

/* A smaller box is quicker as a stencil, and a wider one by running sums. A large one must have
 * no ties, and four of its columns must sum within 16 bits. */
static bool is_byte_box(const sf_node *node, sf_byte_stencil *stencil) {
    int width = node->window.width, height = node->window.height, area = width * height;
    if (node->kind != SF_BOX || node->input->tensor.type != SFUMO_U8 ||
        node->output->tensor.type != SFUMO_U8 || area < SMALLEST_BOX || width > WIDEST_BOX ||
        (area > SF_BOX_TIES_UP_AREA && (area % 2 == 0 || height > WIDEST_BOX)))
        return false;
    return divide_by_area(node, stencil) || area > SF_BOX_TIES_UP_AREA;
}

static sfumo_status pair_stencil(sf_link *link, sf_heap *heap) {
    const sf_node *node = link->node;
    int width = node->window.width, area = width * node->window.height, count = 0;
    int places[LARGEST_STENCIL + 1] = {0}, weights[LARGEST_STENCIL + 1] = {0};
    for (int index = 0; index < area; index++)
        if ((weights[count] = (int)whole_tap(node, index)))
            places[count++] = index;
    sf_tap_pair *pairs = sf_heap_new(heap, (size_t)count / 2 + 1, sizeof *pairs);
    if (!pairs)
        return SF_OUT_OF_MEMORY();
    for (int n = 0; n < count; n += 2)
        pairs[n / 2] = (sf_tap_pair){
            places[n] % width * link->channels, places[n + 1] % width * link->channels,
            both_weights(weights[n], weights[n + 1]), (int16_t)(places[n] / width),
            (int16_t)(places[n + 1] / width)};
    sf_byte_stencil *stencil = &link->stencil;
    *stencil = (sf_byte_stencil){
        {pairs, (count + 1) / 2}, (uint16_t)(int)delta_of(node), .type = node->output->tensor.type};
    if (node->kind == SF_BOX)
        divide_by_area(node, stencil);
    return SFUMO_OK;
}

sfumo_status sf_pair_taps(sf_link *link, sf_heap *heap) {
    link->method = sf_is_byte_gaussian(link->node)                                ? SF_BYTE_GAUSSIAN
                   : is_byte_box(link->node, &link->stencil)                      ? SF_BYTE_BOX
                   : is_byte_stencil(link->node, link->node->output->tensor.type) ? SF_BYTE_STENCIL
                                                                                  : link->method;
    return link->method == SF_BYTE_GAUSSIAN  ? pair_gaussian(link, heap)
           : link->method == SF_BYTE_STENCIL ? pair_stencil(link, heap)
                                             : SFUMO_OK;
}
