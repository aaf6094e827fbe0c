/* Building and launching the kernel of a convolution. */
#include "gpu/conv.h"

static const struct {
    const char *name, *sources[10];
} methods[] = {
    [SF_CONV_DEPTHWISE] = {"depthwise", {"features.h", "formula.h", "conv.h", "conv_depthwise.cl"}},
    [SF_CONV_SPLIT] = {"split", {"features.h", "formula.h", "conv.h", "conv_split.cl"}},
    [SF_CONV_TILED] = {"tiled",
                       {"features.h", "formula.h", "conv.h", "conv_tile.h", "conv_tiled.cl"}},
    [SF_CONV_MATRIX] = {"matrix", {"conv_matrix.comp"}},
    [SF_CONV_MMA] = {"mma",
                     {"features.h", "formula.h", "conv.h", "conv_tile.h", "tensor_cores.h",
                      "conv_matrix.h", "conv_mma.cu"}},
    [SF_CONV_WGMMA] = {"wgmma",
                       {"features.h", "formula.h", "conv.h", "conv_tile.h", "tensor_cores.h",
                        "hopper.h", "conv_matrix.h", "conv_arguments.h", "conv_wgmma.cu"}},
    [SF_CONV_ROWS] = {"rows",
                      {"features.h", "formula.h", "conv.h", "conv_tile.h", "tensor_cores.h",
                       "hopper.h", "conv_matrix.h", "conv_arguments.h", "conv_rows.cu"}}};

static void define_conv(sf_recipe *recipe, const sf_conv_design *design) {
    const sf_layer *layer = design->layer;
    const sf_slide *down = &layer->slide[SF_Y], *across = &layer->slide[SF_X];
    const struct {
        const char *name;
        int value;
    } values[] = {{"INPUTS", sf_inputs(layer)},
                  {"CHUNKS", design->inputs / SF_CHUNK},
                  {"BUNDLE_PLANES", design->bundle ? design->own_inputs / SF_PLANE : 0},
                  {"OUTPUTS", design->outputs},
                  {"SUMS", design->sums},
                  {"PITCH", design->pitch},
                  {"SCATTERS", layer->stores && !sf_stores_pixels(layer, design->method)},
                  {"STORED_CHANNELS", layer->stores ? layer->size[SF_C] : 0},
                  {"TAPS_Y", down->taps},
                  {"TAPS_X", across->taps},
                  {"STRIDE_Y", down->stride},
                  {"STRIDE_X", across->stride},
                  {"DILATION_Y", down->dilation},
                  {"DILATION_X", across->dilation},
                  {"POINTWISE", sf_is_pointwise(layer)},
                  {"FACTOR_Y", layer->shuffle.factor[SF_Y]},
                  {"FACTOR_X", layer->shuffle.factor[SF_X]},
                  {"TILE_WIDTH", design->width},
                  {"TILE_HEIGHT", design->height},
                  {"ROWS", design->rows},
                  {"SPLIT", design->split},
                  {"HELD", design->held},
                  {"UNROLLED_COLUMNS", design->unrolled_columns},
                  {"STACK", design->stack},
                  {"FETCHED", design->fetched}};
    for (int i = 0; i < SF_COUNT(values); i++)
        sf_define(recipe, values[i].name, values[i].value);
}

static void name_kernel(sf_recipe *recipe, const sf_conv_design *links, int count) {
    const sf_slide *slide = links->layer->slide;
    char *at = recipe->name, *end = at + sizeof recipe->name;
    at += sf_format(at, (size_t)(end - at), "conv_%d", sf_inputs(links->layer));
    for (int k = 0; k < count; k++)
        at += sf_format(at, (size_t)(end - at), "to%d", links[k].layer->size[SF_C]);
    sf_format(at, (size_t)(end - at), "_%dx%d_%s%s", slide[SF_X].taps, slide[SF_Y].taps,
              links->layer->is_gated ? "gated_" : "", methods[links->method].name);
}

sfumo_status sf_prepare_gpu_conv(sf_gpu *gpu, sf_step *step, sf_heap *heap) {
    const sf_layer *layer = step->layer;
    sf_gpu_layer_step *state = step->state;
    const sf_cascade cascade = layer->kind == SF_CASCADE ? layer->cascade : (sf_cascade){layer, 1};
    sf_conv_design *links = sf_heap_new(heap, (size_t)cascade.count, sizeof *links);
    if (!links)
        return SF_OUT_OF_MEMORY();
    sf_conv_design *design = &links[cascade.count - 1];
    if (step->tiling->type != SFUMO_F16 ||
        !sf_design_rows(gpu, cascade.links, cascade.count, links))
        *design = sf_design_conv(gpu, step);
    state->design = design;
    SF_TRY(sf_use_conv_weights(gpu, step, design));

    sf_recipe recipe = {methods[design->method].sources, .threads = design->threads,
                        .dynamic_bytes = design->dynamic_bytes};
    name_kernel(&recipe, links, cascade.count);
    sf_define_features(&recipe, step);
    define_conv(&recipe, design);
    if (design->method == SF_CONV_MATRIX)
        sf_define_matrix_conv(&recipe, gpu, design);
    if (design->method == SF_CONV_WGMMA)
        sf_define_wgmma(&recipe, design);
    if (design->method == SF_CONV_ROWS)
        sf_define_rows(&recipe, design);
    return sf_build(gpu, &recipe, &state->kernels[0]);
}

/* Only conv_wgmma.cu applies gates. Plain 3x3 layers gain more from conv_rows.cu. */
bool sf_takes_gate(sf_tiling *tiling, const sf_layer *conv) {
    const sf_step step = {.layer = conv, .tiling = tiling};
    return conv->weights.groups <= 1 && !sf_is_plain_3x3(conv) &&
           sf_design_conv((const sf_gpu *)tiling->device, &step).method == SF_CONV_WGMMA;
}

static sf_grid grid_of(const sf_conv_design *design, const int count[SF_AXES]) {
    int64_t groups = design->sums / design->outputs;
    if (design->method == SF_CONV_DEPTHWISE)
        return (sf_grid){sf_ceil_div(design->sums / SF_PLANE *
                                         sf_ceil_div(count[SF_Y], design->rows) * count[SF_X],
                                     design->threads),
                         count[SF_N]};
    if (design->method == SF_CONV_SPLIT)
        return (sf_grid){
            sf_ceil_div((int64_t)count[SF_N] * count[SF_Y] * count[SF_X], design->width), groups};
    return (sf_grid){groups * sf_ceil_div(count[SF_X], design->width),
                     count[SF_N] * sf_ceil_div(count[SF_Y], design->height)};
}

sfumo_status sf_launch_gpu_conv(sf_gpu *gpu, const sf_step *step, const sf_layer_launch *launch,
                                sf_layer_arguments *arguments, void *const *buffers) {
    const sf_gpu_layer_step *state = step->state;
    const sf_layer *layer = step->layer;
    arguments->layer.count[SF_N] = launch->out.size[SF_N];
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        sf_sweep sweep = sf_sweep_along(layer, launch, axis);
        arguments->layer.count[axis] = sweep.count;
        arguments->layer.first_input[axis] = sweep.first_input;
        arguments->layer.first_output[axis] = sweep.first_output;
    }
    if (state->design->method == SF_CONV_ROWS)
        return sf_launch_rows(gpu, step, launch, arguments, buffers);
    sf_grid grid = grid_of(state->design, arguments->layer.count);
    if (state->design->method == SF_CONV_WGMMA)
        return sf_launch_wgmma(gpu, step, launch, arguments, buffers, grid.across * grid.down);

    /* Kernels multiply by the zeros between groups too, unless they take each channel alone. */
    grid.work = 2.0 * SF_SAMPLE_WORK * (double)sf_volume(launch->out.size) +
                sf_layer_flops(layer, launch->out.size) *
                    (layer->kind == SF_CONV ? layer->weights.groups : 1);
    return sf_launch_grid(gpu, state->kernels[0], grid, buffers, &arguments->first_block,
                          launch->seconds);
}
