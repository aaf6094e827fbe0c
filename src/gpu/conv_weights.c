/* A convolution's weights, in the order that its kernel's file gives. */
#include <math.h>
#include <string.h>

#include "gpu/conv.h"
#include "gpu/formula.h"
#include "ir/weights.h"

#define LEAST_NORMAL_HALF 0x1p-14f

/* Whether f16 would keep only a few bits of even the largest weight. Kernels find those that are
 * too large. */
static bool has_tiny_weights(const sf_conv_design *design) {
    const sf_layer *layer = design->layer;
    const int across = layer->slide[SF_X].taps;
    bool any = false;
    for (int sum = 0; sum < design->sums; sum++) {
        for (int input = 0; input < sf_inputs(layer); input++) {
            for (int tap = 0; tap < sf_taps(layer); tap++) {
                float size =
                    fabsf(sf_weight(layer, design->pitch, sum, input, tap / across, tap % across));
                if (size >= LEAST_NORMAL_HALF)
                    return false;
                any |= size > 0;
            }
        }
    }
    return any;
}

/* The place of a tap among those of a chunk, with their zeros. */
static int64_t place_of_tap(const sf_conv_design *design, int y, int x) {
    return (int64_t)(x + 1) * (design->layer->slide[SF_Y].taps + design->stack - 1) - 1 - y;
}

int64_t sf_chunk_bytes(const sf_conv_design *design) {
    int64_t last = place_of_tap(design, 0, design->layer->slide[SF_X].taps - 1);
    return (last + design->stack) * design->outputs * SF_CHUNK * 2;
}

/* A fragment gives a thread two neighbouring columns of every 8. These become runs of slots. */
static int slot_of_column(const sf_conv_design *design, int column) {
    int run = sf_run_length(design), within = column % (4 * run);
    return column - within + within % 8 / 2 * run + within / 8 * 2 + within % 2;
}

/* As in conv_matrix.h. */
static int sum_in_slot(const sf_conv_design *design, int slot) {
    const int across = design->layer->shuffle.factor[SF_X], row = across * design->pitch;
    if (design->layer->stores || slot >= sf_phases(design->layer) * design->pitch)
        return slot;
    int plane = slot % row / SF_PLANE;
    return slot - slot % row + plane % across * design->pitch + plane / across * SF_PLANE +
           slot % SF_PLANE;
}

static void pack_halves(const sf_conv_design *design, int first, uint16_t *to) {
    const sf_layer *layer = design->layer;
    const int across = layer->slide[SF_X].taps, down = layer->slide[SF_Y].taps;
    const int64_t chunk_halves = sf_chunk_bytes(design) / 2,
                  tap_halves = (int64_t)design->outputs * SF_CHUNK;
    const int first_input = design->bundle ? first / design->bundle * design->own_inputs : 0;
    float listed[SF_MAX_CONV_EXTENT * SF_MAX_CONV_EXTENT][SF_PLANE];
    for (int column = 0; column < design->outputs; column++) {
        int sum = sum_in_slot(design, first + slot_of_column(design, column));
        for (int64_t plane = 0; plane < sf_ceil_div(design->own_inputs, SF_PLANE); plane++) {
            uint16_t *row =
                to + plane / 2 * chunk_halves + ((column / 8 * 2 + plane % 2) * 8 + column % 8) * 8;
            sf_list_weights(layer, design->pitch, sum, first_input + (int)plane * SF_PLANE,
                            SF_PLANE, *listed, 1, SF_PLANE);
            /* A plane without a partner pairs its columns: 0 with 1, and then zeros with 2. */
            const bool is_lone = plane == design->inputs / SF_CHUNK * INT64_C(2);
            for (int y = 0; y < down; y++)
                for (int x = 0; x < across; x++)
                    sf_to_halves(listed[y * across + x],
                                 row + place_of_tap(design, y, is_lone ? x / 2 : x) * tap_halves +
                                     (is_lone && x ? SF_PLANE * SF_PLANE : 0),
                                 SF_PLANE);
        }
    }
}

static void pack_floats(const sf_conv_design *design, int first, float *to) {
    const sf_layer *layer = design->layer;
    const ptrdiff_t taps = sf_taps(layer), outputs = design->outputs,
                    planes = sf_ceil_div(design->inputs, SF_PLANE);
    for (int o = 0; o < outputs; o++) {
        if (design->method == SF_CONV_DEPTHWISE)
            sf_list_weights(layer, design->pitch, o, o, 1,
                            to + o / SF_PLANE * taps * SF_PLANE + o % SF_PLANE, 0, SF_PLANE);
        if (design->method == SF_CONV_TILED)
            sf_list_weights(layer, design->pitch, first + o, 0, sf_inputs(layer), to + o,
                            taps * outputs, outputs);
        for (ptrdiff_t plane = 0; design->method == SF_CONV_SPLIT && plane < planes; plane++)
            sf_list_weights(layer, design->pitch, first + o, (int)plane * SF_PLANE,
                            SF_MIN(design->inputs, SF_PLANE), to + plane * SF_PLANE + o,
                            taps * planes * SF_PLANE, planes * SF_PLANE);
    }
}

int64_t sf_group_bytes(const sf_conv_design *design) {
    if (design->method == SF_CONV_MATRIX)
        return sf_matrix_group_bytes(design);
    if (design->method < SF_CONV_MMA)
        return (int64_t)design->inputs * sf_taps(design->layer) * design->outputs * 4;
    return design->inputs / SF_CHUNK * sf_chunk_bytes(design) +
           (design->inputs % SF_CHUNK ? sf_chunk_bytes(design) / 3 * 2 : 0);
}

int64_t sf_constant_bytes(const sf_conv_design *design) {
    return sf_term_bytes(design->layer, design->sums) +
           design->sums / design->outputs * sf_group_bytes(design);
}

static char *pack_layer(const sf_conv_design *design, char *at) {
    at = sf_pack_terms(design->layer, design->pitch, design->sums, at);
    for (int first = 0; first < design->sums; first += design->outputs) {
        if (design->method >= SF_CONV_MMA)
            pack_halves(design, first, (void *)at);
        else if (design->method == SF_CONV_MATRIX)
            sf_pack_matrices(design, first, (void *)at);
        else
            pack_floats(design, first, (void *)at);
        at += sf_group_bytes(design);
    }
    return at;
}

static void pack(void *bytes, const void *source) {
    const sf_conv_design *last = source;
    char *at = pack_layer(last, bytes);
    for (const sf_conv_design *link = last - last->earlier_count; link < last; link++)
        at = pack_layer(link, at);
}

sfumo_status sf_use_conv_weights(sf_gpu *gpu, sf_step *step, const sf_conv_design *design) {
    uint64_t key = SF_HASH_SEED;
    int64_t size = 0;
    for (const sf_conv_design *link = design - design->earlier_count; link <= design; link++) {
        const bool in_halves = link->method >= SF_CONV_MATRIX || link->is_packed;
        if (in_halves && has_tiny_weights(link)) /* the planner takes fp32 then */
            return SF_FAIL(SFUMO_OVERFLOW, "its weights are too small for fp16");
        const int order[] = {(int)link->method, link->outputs,       link->inputs, link->stack,
                             link->bundle,      link->layer->stores, link->depth};
        const uint64_t digest = sf_conv_digest(link->layer, link->pitch);
        key = sf_hash(sf_hash(key, &digest, sizeof digest), order, sizeof order);
        size += sf_constant_bytes(link);
    }
    return sf_use_constant(&gpu->device, step, key, size, pack, design);
}
