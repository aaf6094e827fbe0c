/* The products that make up a sum in bf16, and their weights. */
#include <string.h>

#include "cpu/bf16.h"
#include "ir/weights.h"

static int find_sheet(sf_bf16_conv *shared, sf_sheet wanted) {
    for (int i = shared->sheet_count - 1; i >= 0 && shared->sheets[i].plane == wanted.plane; i--)
        if (!memcmp(&shared->sheets[i], &wanted, sizeof wanted))
            return i;
    shared->sheets[shared->sheet_count] = wanted;
    return shared->sheet_count++;
}

void sf_list_bf16_products(sf_bf16_conv *shared) {
    const sf_slide down = shared->conv.layer->slide[SF_Y], across = shared->conv.layer->slide[SF_X];
    for (int plane = 0; plane < shared->conv.in_planes; plane += 2) {
        const bool is_alone = plane + 1 == shared->conv.in_planes;
        for (int tap = 0; tap < across.taps; tap += 1 + is_alone) {
            for (int row = 0; row < down.taps; row++) {
                /* A last tap takes the second half of a line, which then stays in the window. */
                const bool is_last = is_alone && tap + 1 == across.taps;
                const int first = tap - (is_last && tap), y = row * down.dilation,
                          x = first * across.dilation;
                shared->products[shared->depth++] = (sf_bf16_product){
                    find_sheet(shared, (sf_sheet){plane, y % down.stride, x % across.stride}),
                    y / down.stride,
                    x / across.stride,
                    row,
                    {first == tap ? tap : -1, is_last && !tap ? -1 : first + is_alone}};
            }
        }
    }
}

/* To the nearest, with ties to even. */
static uint16_t to_bf16(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint16_t)((value != value ? bits | 1u << 22 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static float from_bf16(uint16_t value) {
    const uint32_t bits = (uint32_t)value << 16;
    float result;
    memcpy(&result, &bits, sizeof result);
    return result;
}

typedef uint16_t packed_product[2][SF_RUN][SF_RUN][2];

/* Puts the listed taps of one plane of inputs into the products of one sum. */
static void pack_plane(const sf_bf16_conv *shared, packed_product *packed, int sum, int plane) {
    const sf_conv *conv = &shared->conv;
    const int taps = sf_taps(conv->layer), across = conv->layer->slide[SF_X].taps,
              first = plane / 2 * taps, parts = 1 + shared->splits;
    const bool is_alone = plane % 2 == 0 && plane + 1 == conv->in_planes;
    for (ptrdiff_t k = first; k < SF_MIN(first + taps, shared->depth); k++) {
        const sf_bf16_product *product = &shared->products[k];
        for (int half = plane % 2; half <= plane % 2 + is_alone; half++) {
            if (product->taps[half] < 0)
                continue;
            const float *weights = shared->listed[product->row * across + product->taps[half]];
            uint16_t rounded[2][SF_RUN];
            for (int i = 0; i < SF_RUN; i++) {
                rounded[0][i] = to_bf16(weights[i]);
                rounded[1][i] = to_bf16(weights[i] - from_bf16(rounded[0][i]));
            }
            for (int part = 0; part < parts; part++)
                for (int i = 0; i < SF_RUN; i += 2)
                    memcpy(packed[k * parts + part][sum / SF_RUN % 2][(half * SF_RUN + i) / 2]
                                 [sum % SF_RUN],
                           &rounded[part][i], 2 * sizeof **rounded);
        }
    }
}

void sf_pack_bf16_weights(void *bytes, const void *source) {
    const sf_bf16_conv *shared = source;
    const sf_conv *conv = &shared->conv;
    for (int sum = 0; sum < conv->planes * SF_RUN; sum++) {
        void *packed = (char *)bytes + sum / (2 * SF_RUN) * (2 * sf_plane_weights(shared));
        for (int plane = 0; plane < conv->in_planes; plane++) {
            sf_list_weights(conv->layer, conv->pitch, sum, plane * SF_RUN, SF_RUN, *shared->listed,
                            1, SF_RUN);
            pack_plane(shared, packed, sum, plane);
        }
    }
}
