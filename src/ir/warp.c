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

/* A part near a mirror takes all that the mirror shows, so that bands never need earlier rows than
 * those before them did, and can be streamed. */
sf_span sf_under_pad(const sf_node *node, int axis, sf_span part) {
    const sf_pad *pad = node->pad;
    const sfumo_border border = pad->canvas.border;
    const int length = (int)node->input->tensor.shape[axis], before = axis ? pad->left : pad->top,
              after = (axis ? pad->canvas.width : pad->canvas.height) - before - length;
    int first = part.first - before, end = first + part.count;
    if (border == SFUMO_BORDER_WRAP && (first < 0 || end > length))
        return (sf_span){0, length};
    if (border == SFUMO_BORDER_REFLECT || border == SFUMO_BORDER_REFLECT101) {
        first = SF_MIN(first, length - 1 - after);
        end = SF_MAX(end, before + 1);
    }
    first = (int)sf_clamp(first, 0, length - 1);
    return (sf_span){first, (int)sf_clamp(end, first + 1, length) - first};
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
