/* A network's layers: their arguments, and all kernels but the convolutions. */
#include "gpu/network.h"

#include <string.h>

#include "gpu/formula.h"
#include "gpu/tensor_layers.h"

_Static_assert(SF_MEAN_PARTS * sizeof(float) <= SF_MEAN_BYTES, "a mean's sums must fit");

void sf_define_features(sf_recipe *recipe, const sf_step *step) {
    const sf_layer *layer = step->layer;
    const sfumo_tensor *input = &step->nodes->inputs[layer->load.input]->tensor;
    recipe->argument_bytes = sizeof(sf_layer_arguments);
    sf_append(&recipe->definitions, "#define ARGUMENTS sf_layer_arguments\n");
    sf_define(recipe, "HALF", step->tiling->type == SFUMO_F16);
    sf_define(recipe, "STORE_TYPE", layer->stores ? (int)step->nodes->output->tensor.type : 0);
    sf_define(recipe, "LOADS", layer->loads ? (int)input->shape[SF_C] : 0);
    sf_define(recipe, "LOAD_TYPE", layer->loads ? (int)input->type : 0);
    sf_define(recipe, "ENLARGE", layer->load.enlarge);
    sf_define_formula((const sf_gpu *)step->tiling->device, recipe, layer);
}

/* Constants that are pieces of host memory, one after another. */
typedef struct pieces {
    struct {
        const void *data;
        size_t size;
    } list[1 + 2 * SF_AXES];
    int count;
    int64_t size;
    uint64_t digest;
} pieces;

/* Returns its offset. */
static int64_t add_piece(pieces *pieces, const void *data, size_t size) {
    pieces->list[pieces->count].data = data;
    pieces->list[pieces->count++].size = size;
    pieces->digest = sf_hash(pieces->digest, data, size);
    return (pieces->size += (int64_t)size) - (int64_t)size;
}

static void copy_pieces(void *bytes, const void *source) {
    const pieces *pieces = source;
    for (int i = 0; i < pieces->count; bytes = (char *)bytes + pieces->list[i++].size)
        memcpy(bytes, pieces->list[i].data, pieces->list[i].size);
}

static sfumo_status use_pieces(sf_gpu *gpu, sf_step *step, const pieces *pieces) {
    return sf_use_constant(&gpu->device, step, pieces->digest, pieces->size, copy_pieces, pieces);
}

static sfumo_status set_gather(sf_gpu *gpu, sf_step *step, sf_gpu_layer *arguments) {
    static const float one = 1;
    const sf_layer *layer = step->layer;
    pieces tables = {.digest = SF_HASH_SEED};
    add_piece(&tables, &one, sizeof one);
    for (int axis = 0; axis < SF_AXES; axis++) {
        const sf_axis *table = &layer->gather.axes[axis];
        size_t length = (size_t)layer->size[axis];
        if (!table->spans)
            continue;
        arguments->u.gather.taps[axis] = table->taps;
        arguments->u.gather.spans[axis] =
            add_piece(&tables, table->spans, length * sizeof *table->spans);
        arguments->u.gather.weights[axis] =
            add_piece(&tables, table->weights, length * (size_t)table->taps * sizeof(float));
    }
    arguments->u.gather.fill = layer->gather.fill;
    return use_pieces(gpu, step, &tables);
}

static int padded_channels(const sf_step *step) {
    return (int)sf_round_up(step->layer->size[SF_C], step->tiling->multiple);
}

static void pack_terms(void *bytes, const void *source) {
    const sf_step *step = source;
    sf_pack_terms(step->layer, padded_channels(step), padded_channels(step), bytes);
}

static sfumo_status set_terms(sf_gpu *gpu, sf_step *step) {
    const int channels = padded_channels(step);
    return sf_use_constant(&gpu->device, step, sf_conv_digest(step->layer, channels),
                           sf_term_bytes(step->layer, channels), pack_terms, step);
}

static void set_pool(const sf_step *step, sf_gpu_layer *arguments) {
    for (int axis = 0; axis < SF_AXES; axis++) {
        const sf_slide *slide = &step->layer->slide[axis];
        arguments->u.pool.taps[axis] = slide->taps;
        arguments->u.pool.stride[axis] = slide->stride;
        arguments->u.pool.dilation[axis] = slide->dilation;
        arguments->u.pool.pad[axis] = slide->pad;
    }
    memcpy(arguments->u.pool.counted, step->layer->pool.counted, sizeof arguments->u.pool.counted);
}

static sfumo_status build(sf_gpu *gpu, const sf_step *step, const char *const *sources,
                          const char *name, const sf_gpu_kernel **kernel) {
    const sf_layer *layer = step->layer;
    sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, 256)};
    sf_format(recipe.name, sizeof recipe.name, "%s_%s", name, sf_types[step->tiling->type].name);
    sf_define_features(&recipe, step);
    sf_define(&recipe, "KIND", (int)layer->kind);
    sf_define(&recipe, "POOLING", layer->kind == SF_POOL ? (int)layer->pool.kind : 0);
    sf_define(&recipe, "TRANSPOSES", layer->kind == SF_GATHER && layer->gather.transposes);
    return sf_build(gpu, &recipe, kernel);
}

sfumo_status sf_prepare_gpu_layer(sf_gpu *gpu, sf_step *step, sf_heap *heap) {
    static const char *const layers[] = {"features.h", "formula.h", "layers.cl", NULL};
    static const char *const sums[] = {"features.h", "sums.cl", NULL};
    const sf_layer *layer = step->layer;
    if (sf_is_transformer_layer(layer))
        return sf_prepare_gpu_attention(gpu, step, heap);
    sf_gpu_layer_step *state = step->state = sf_heap_new(heap, 1, sizeof *state);
    if (!state)
        return SF_OUT_OF_MEMORY();
    sf_gpu_layer *arguments = &state->arguments;
    *arguments = (sf_gpu_layer){.planes = padded_channels(step) / SF_PLANE,
                                .load_scale = layer->load.scale,
                                .store_scale = layer->store_scale};
    sf_set_numbers(&layer->formula, arguments->numbers);
    memcpy(arguments->load_offsets, layer->load.offsets, sizeof arguments->load_offsets);
    memcpy(arguments->load_pad, layer->load.pad, sizeof arguments->load_pad);
    for (int k = 0; k < SF_MAX_OPERANDS; k++)
        memcpy(arguments->sizes[k], layer->in[k].box.size, sizeof arguments->sizes[k]);
    if (sf_is_tensor_layer(layer))
        return sf_prepare_gpu_tensor_layer(gpu, step, state);
    if (sf_has_sums(layer) || layer->kind == SF_CASCADE)
        return sf_prepare_gpu_conv(gpu, step, heap);
    switch (layer->kind) {
    case SF_POOL: set_pool(step, arguments); break;
    case SF_MEAN: SF_TRY(build(gpu, step, sums, "sums", &state->kernels[1])); break;
    case SF_FORMULA: SF_TRY(set_terms(gpu, step)); break;
    case SF_GATHER: SF_TRY(set_gather(gpu, step, arguments)); break;
    default: break;
    }
    return build(gpu, step, layers, sf_layer_kind_name(layer->kind), &state->kernels[0]);
}

sf_gpu_patch sf_gpu_patch_of(const sf_patch *patch) {
    sf_gpu_patch made = {patch->offset};
    memcpy(made.stride, patch->stride, sizeof made.stride);
    memcpy(made.from, patch->from, sizeof made.from);
    memcpy(made.size, patch->size, sizeof made.size);
    return made;
}

/* As in sf_grid, for all layers but the convolution. */
static double work_of(const sf_layer *layer, const sf_layer_launch *launch) {
    double results = (double)sf_volume(launch->out.size), reads = results;
    if (layer->kind == SF_MEAN)
        reads = (double)sf_volume(launch->in->size);
    if (layer->kind == SF_POOL)
        reads *= sf_taps(layer);
    for (int axis = 0; layer->kind == SF_GATHER && axis < SF_AXES; axis++)
        reads *= SF_MAX(layer->gather.axes[axis].taps, 1);
    return SF_SAMPLE_WORK * (reads + results);
}

sfumo_status sf_launch_gpu_layer(sf_gpu *gpu, const sf_step *step, const sf_layer_launch *launch) {
    if (sf_is_transformer_layer(step->layer))
        return sf_launch_gpu_attention(gpu, step, launch);
    const sf_gpu_layer_step *state = step->state;
    sf_layer_arguments arguments = {.layer = state->arguments};
    sf_gpu_layer *layer = &arguments.layer;
    layer->in = sf_gpu_patch_of(&launch->in[0]);
    for (int k = 1; k < SF_MAX_OPERANDS; k++)
        layer->others[k - 1] = sf_gpu_patch_of(&launch->in[k]);
    layer->out = sf_gpu_patch_of(&launch->out);
    layer->refuses_nan = step->refuses_nan;
    gpu->may_be_alarmed |= step->refuses_nan || step->tiling->type == SFUMO_F16;
    void *arena = launch->scratch.data;
    void *buffers[] = {launch->in->data ? launch->in->data : arena, launch->out.data,
                       step->constant ? step->constant->bytes.data : arena, arena};
    if (sf_is_tensor_layer(step->layer))
        return sf_launch_gpu_tensor_layer(gpu, step, launch, buffers, &arguments);
    if (state->design)
        return sf_launch_gpu_conv(gpu, step, launch, &arguments, buffers);
    const int *size = launch->out.size;
    sf_grid grid = {
        sf_ceil_div((int64_t)layer->planes * size[SF_Y] * size[SF_X], state->kernels[0]->threads),
        size[SF_N], work_of(step->layer, launch)};
    if (step->layer->kind == SF_MEAN)
        SF_TRY(
            sf_launch_grid(gpu, state->kernels[1],
                           (sf_grid){(int64_t)layer->planes * SF_MEAN_PARTS, grid.down, grid.work},
                           buffers, &arguments.first_block, launch->seconds));
    return sf_launch_grid(gpu, state->kernels[0], grid, buffers, &arguments.first_block,
                          launch->seconds);
}
