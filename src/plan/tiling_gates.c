/* A gate multiplies a map by a factor for each channel, as after a squeeze and an excitation. That
 * is a whole pass over the map, which is spared if each reader multiplies for itself. */
#include <string.h>

#include "plan/fusion.h"
#include "plan/fusion_draft.h"
#include "plan/tiling.h"

enum { MOST_READERS = 4, FARTHEST_READER = 256 };

typedef struct gate {
    sf_operand map, factors;
} gate;

/* A join might still get gaps, which the factors would lack. */
static bool find_gate(const sf_network *network, const sf_layer *layer, gate *found) {
    if (layer->kind != SF_FORMULA || layer->operand_count != 2 || layer->formula.count != 3 ||
        layer->formula.steps[2].function != SF_MULTIPLY ||
        layer->formula.steps[0].function != SF_OPERAND ||
        layer->formula.steps[1].function != SF_OPERAND)
        return false;
    const int map = !sf_same_size(layer->in->box.size, layer->size);
    *found = (gate){layer->in[map], layer->in[!map]};
    const int *size = found->factors.box.size;
    return sf_same_size(found->map.box.size, layer->size) && size[SF_C] == layer->size[SF_C] &&
           size[SF_Y] == 1 && size[SF_X] == 1 && network->layers[found->map.layer].kind != SF_JOIN;
}

/* Multiplies operand `k` of a formula by operand `factors`. `steps` gets the new formula. */
static bool multiply_operand(sf_layer *reader, int k, int factors, sf_formula_step *steps) {
    sf_draft draft = {0};
    int operands[SF_MAX_OPERANDS];
    for (int i = 0; i < SF_MAX_OPERANDS; i++)
        operands[i] = sf_draft_step(&draft, (sf_formula_step){SF_OPERAND, .operand = i});
    operands[k] =
        sf_draft_step(&draft, (sf_formula_step){SF_MULTIPLY, {operands[k], operands[factors]}});
    if (!sf_trim_draft(&draft, sf_draft_formula(&draft, &reader->formula, operands)))
        return false;
    memcpy(steps, draft.steps, (size_t)draft.count * sizeof *steps);
    reader->formula = (sf_formula){steps, draft.count};
    return true;
}

/* Rewrites a convolution whose operand `k` is the gate's result. */
static bool take_gate(sf_tiling *tiling, gate gate, sf_layer *reader, int k,
                      sf_formula_step *steps) {
    const int last = reader->operand_count;
    if (reader->kind != SF_CONV || reader->is_gated || reader->repeat > 1 ||
        last == SF_MAX_OPERANDS)
        return false;
    sf_crop_operand(&gate.map, &reader->in[k].box);
    sf_crop_operand(&gate.factors, &reader->in[k].box);
    reader->in[k] = gate.map;
    reader->in[reader->operand_count++] = gate.factors;
    reader->repeat = 1;
    reader->is_gated = !k;
    return k ? multiply_operand(reader, k, last, steps)
             : tiling->device->backend->takes_gate(tiling, reader);
}

/* Changes either all the readers or none. One that is farther away would keep the gate alive. */
static sfumo_status defer(sf_tiling *tiling, int index, gate gate, int readers, sf_heap *heap) {
    sf_layer *layers = tiling->network.layers, changed[MOST_READERS];
    sf_formula_step *steps = sf_heap_new(heap, (size_t)readers * SF_LONGEST_FORMULA, sizeof *steps);
    if (!steps)
        return SF_OUT_OF_MEMORY();
    int places[MOST_READERS], count = 0;
    for (int i = index + 1; i < SF_MIN(index + FARTHEST_READER, tiling->network.count); i++) {
        sf_layer reader = layers[i];
        for (int k = reader.loads; k < layers[i].operand_count; k++) {
            if (reader.in[k].layer != index)
                continue;
            if (!take_gate(tiling, gate, &reader, k, steps))
                return SFUMO_OK;
            steps += SF_LONGEST_FORMULA;
            changed[count] = reader;
            places[count++] = i;
        }
    }
    for (int i = 0; count == readers && i < count; i++)
        layers[places[i]] = changed[i];
    return SFUMO_OK;
}

sfumo_status sf_defer_gates(sf_tiling *tiling, sf_heap *heap) {
    sf_network *network = &tiling->network;
    if (!tiling->device->backend->takes_gate || tiling->type != SFUMO_F16)
        return SFUMO_OK;
    const int *readers = sf_count_readers(network, heap);
    if (!readers)
        return SF_OUT_OF_MEMORY();
    gate gate;
    for (int i = 0; i < network->count; i++)
        if (readers[i] && readers[i] <= MOST_READERS &&
            find_gate(network, &network->layers[i], &gate))
            SF_TRY(defer(tiling, i, gate, readers[i], heap));
    return sf_prune(network, heap);
}
