#include "stages/reduction.h"

sfumo_status sf_emit_reduction(sf_program *program, sf_reduce reduce, sfumo_type type) {
    const sfumo_tensor *picture = &program->output->tensor;
    const sf_meaning *meaning = &program->meaning;
    if (picture->shape[0] * picture->shape[1] > SF_MOST_COUNTED)
        return SF_FAIL(SFUMO_BAD_DATA, "%s has 2^31 pixels or more: crop or shrink it first",
                       sf_describe(picture).text);
    if (!reduce.across) {
        reduce.across = reduce.down = 1;
        reduce.tile_width = sf_width(picture);
        reduce.tile_height = sf_height(picture);
    }
    reduce.items = sf_root(program->output)->is_batched ? program->batch : 1;
    reduce.has_alpha = meaning->opaque && sf_hides_samples(meaning);

    uint64_t bits = 0;
    sf_store(picture->type, &bits, meaning->no_data);
    reduce.no_data = sf_key_of(picture->type, bits);
    reduce.has_no_data = meaning->has_no_data && !sf_is_nan(picture->type, bits) &&
                         (sf_is_float(picture->type) ||
                          sf_representable(picture->type, meaning->no_data) == meaning->no_data);
    sf_node node = {SF_REDUCE, .reduce = sf_heap_copy(program->heap, &reduce, sizeof reduce)};
    if (!node.reduce)
        return SF_OUT_OF_MEMORY();
    node.inputs[node.input_count++] = program->output;
    program->meaning = (sf_meaning){0};
    program->tones = (sf_tones){.white = 1, .contrast = 1, .is_guess = true, .depth = 1, .gain = 1};
    program->placement.lost = true;
    return sf_emit(program, node, type);
}

sfumo_status sf_require_levels(const sf_program *program, const char *who) {
    if (!sf_is_float(program->output->tensor.type))
        return SFUMO_OK;
    return SF_FAIL(SFUMO_BAD_DATA,
                   "%s u8, u16 or s16, not floats: start with convert --type u16 --scale auto",
                   who);
}
