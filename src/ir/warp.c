#include "ir/warp.h"

void sf_store_fill(const sf_canvas *canvas, sfumo_type type, int channels, void *pixel) {
    for (int c = 0; c < channels; c++)
        sf_store(type, (char *)pixel + (ptrdiff_t)c * sf_size_of(type),
                 canvas->fill[c % SF_RGBA_CHANNELS]);
}

sf_pair sf_split_double(double value) {
    union {
        double value;
        uint64_t bits;
    } high = {value};
    high.bits &= ~UINT64_C(0x1fffffff);
    return sf_pair_of((float)high.value, (float)(value - high.value));
}

static sf_pair read_number(const sfumo_tensor *numbers, int index) {
    double value = sf_load(numbers->type, sf_origin(numbers) + sf_element_offset(numbers, index));
    return sf_split_double(numbers->type == SFUMO_F64 ? value : (float)value);
}

sf_matrix sf_matrix_of(const sf_warp *warp, const sfumo_tensor *picture,
                       const sfumo_tensor *numbers) {
    if (warp->guide == SF_BY_ANGLE)
        return sf_warp_by_angle(read_number(numbers, 0), sf_sides_of(warp, picture));
    if (warp->guide != SF_BY_MATRIX)
        return warp->matrix;
    sf_matrix given = {.at[8] = {1}};
    for (int i = 0; i < sf_elements(numbers); i++)
        given.at[i] = read_number(numbers, i);
    return sf_warp_by(given, warp->is_inverse, sf_sides_of(warp, picture));
}

void sf_warped_shape(const sf_node *node, sfumo_tensor *shape) {
    shape->shape[0] = node->warp->canvas.height;
    shape->shape[1] = node->warp->canvas.width;
}

double sf_warp_cost(const sf_node *node) {
    enum { FOR_POSITION = 8 };
    const sf_warp *warp = node->warp;
    return (double)warp->canvas.width * warp->canvas.height *
           (FOR_POSITION + 2.0 * (warp->taps * warp->taps - 1) * sf_channels(&node->input->tensor));
}

void sf_padded_shape(const sf_node *node, sfumo_tensor *shape) {
    shape->shape[0] = node->pad->canvas.height;
    shape->shape[1] = node->pad->canvas.width;
}

/* A pad reads what a window of one pixel would, if that were moved. */
sf_span sf_under_pad(const sf_node *node, int axis, sf_span part) {
    const sf_pad *pad = node->pad;
    sf_node moved = {.input = node->input,
                     .window = {1, 1, pad->left, pad->top, pad->canvas.border}};
    return sf_under_window(&moved, axis, part);
}

sfumo_status sf_cut_pad(sf_node *node, sf_spans from, sf_spans to, sf_heap *heap) {
    sf_pad *pad = sf_heap_copy(heap, node->pad, sizeof *pad);
    if (!(node->pad = pad))
        return SF_OUT_OF_MEMORY();
    pad->top += from.along[0].first - to.along[0].first;
    pad->left += from.along[1].first - to.along[1].first;
    pad->canvas.height = to.along[0].count;
    pad->canvas.width = to.along[1].count;
    return SFUMO_OK;
}
