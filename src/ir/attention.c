#include "ir/attention.h"

#include "ir/network.h"

sf_window_run sf_windows_over(const sf_windows *windows, int from, int size) {
    if (windows->step > 1)
        return (sf_window_run){0, windows->step};
    int first = sf_window_at(windows, from);
    return (sf_window_run){first, sf_window_at(windows, from + size - 1) - first + 1};
}

void sf_widen_to_windows(const sf_attention *attention, bool rows, int64_t *first, int64_t *last) {
    const int from = (int)*first, size = (int)(*last - *first + 1);
    for (int end = 0; end < 2; end++) {
        int head = end ? attention->heads - 1 : 0;
        const sf_windows *windows =
            rows ? sf_windows_down(attention, head) : sf_windows_across(attention, head);
        sf_window_run run = sf_windows_over(windows, from, size);
        int64_t last_start = sf_window_start(windows, run.first + run.count - 1) - windows->margin;
        *first = SF_MIN(*first, sf_window_start(windows, run.first) - windows->margin);
        *last = SF_MAX(*last, last_start + (int64_t)(windows->keys - 1) * windows->step);
    }
}

uint64_t sf_constant_digest(const sf_layer *layer) {
    const sf_attention *spec = &layer->attention;
    if (layer->kind != SF_LAYER_NORM) {
        const int64_t shape[] = {layer->kind, spec->heads, sf_query_count(spec),
                                 sf_key_count(spec)};
        return sf_hash(spec->digest, shape, sizeof shape);
    }
    const float *terms[] = {layer->norm.scale, layer->norm.offset};
    const int shape[] = {layer->kind, layer->size[SF_C], !terms[0], !terms[1]};
    uint64_t digest = sf_hash(SF_HASH_SEED, shape, sizeof shape);
    for (int i = 0; i < SF_COUNT(terms); i++)
        digest =
            sf_hash(digest, terms[i], terms[i] ? (size_t)layer->size[SF_C] * sizeof(float) : 0);
    return digest;
}

void sf_pack_norm(const sf_layer *layer, int block, float *terms) {
    const sf_layer_norm *norm = &layer->norm;
    for (int c = 0; c < sf_round_up(layer->size[SF_C], block); c++) {
        float *scale = terms + (ptrdiff_t)c / block * 2 * block + c % block;
        *scale = c >= layer->size[SF_C] ? 0 : norm->scale ? norm->scale[c] : 1;
        scale[block] = c < layer->size[SF_C] && norm->offset ? norm->offset[c] : 0;
    }
}
