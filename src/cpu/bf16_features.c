/* Which features are kept in bf16: pairs of planes that one convolution in bf16 writes, and only
 * such convolutions read, as a pair. They would round them anyway, so no result changes. */
#include "cpu/bf16.h"
#include "plan/tiling.h"

static int64_t planes_of(int channels) {
    return sf_ceil_div(channels, SF_RUN);
}

static bool *find_pairs(bool *const *buffers, const sf_tiling *tiling, const sf_operand *operand) {
    const sf_home *home = &tiling->homes[operand->layer];
    return buffers[home->layer] + (home->channel + operand->box.from[SF_C]) / SF_RUN;
}

const bool *sf_bf16_pairs(const sf_tiling *tiling, const sf_operand *operand) {
    return find_pairs(tiling->state, tiling, operand);
}

static void mark_written(const sf_tiling *tiling, int index) {
    const sf_layer *layer = &tiling->network.layers[index];
    bool *pairs = find_pairs(tiling->state, tiling, &(sf_operand){index});
    for (int plane = 0; plane + 1 < planes_of(layer->size[SF_C]); plane += 2)
        pairs[plane] = true;
}

static void unmark_read(const sf_tiling *tiling, const sf_operand *operand, bool reads_pairs) {
    bool *pairs = find_pairs(tiling->state, tiling, operand);
    const int64_t planes = planes_of(operand->box.size[SF_C]);
    for (int plane = -1; plane < planes; plane++)
        pairs[plane] &= reads_pairs && plane % 2 == 0 && plane + 1 < planes;
}

sfumo_status sf_choose_bf16_pairs(const sf_cpu *cpu, sf_tiling *tiling, sf_heap *heap) {
    const sf_layer *layers = tiling->network.layers;
    const int count = tiling->network.count;
    bool **buffers = sf_heap_new(heap, (size_t)count, sizeof *buffers);
    if (!buffers)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < count; i++) {
        bool *flags = sf_heap_new(heap, (size_t)planes_of(layers[i].size[SF_C]) + 1, sizeof *flags);
        if (!flags)
            return SF_OUT_OF_MEMORY();
        buffers[i] = flags + 1; /* a reader also looks at the plane before its first */
    }
    tiling->state = buffers;
    for (int i = 0; i < count; i++)
        if (tiling->in_bf16 && sf_suits_bf16(cpu, &layers[i]) && sf_phases(&layers[i]) == 1 &&
            !layers[i].stores)
            mark_written(tiling, i);
    for (int i = 0; i < count; i++)
        for (int k = layers[i].loads; !tiling->homes[i].is_idle && k < layers[i].operand_count; k++)
            unmark_read(tiling, &layers[i].in[k],
                        !k && tiling->in_bf16 && sf_suits_bf16(cpu, &layers[i]));
    return SFUMO_OK;
}
