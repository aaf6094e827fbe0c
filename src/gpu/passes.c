/* Filters that no block can hold: large stencils and boxes. All but the dense one are a column pass
 * into a picture of 32-bit sums in the scratch, and a row pass out of it. */
#include <math.h>
#include <string.h>

#include "gpu/gpu.h"

enum { LARGE_ROWS = 4, MIN_BOX_SLIDE = 64 };

/* Returns their size in bytes. */
static int64_t lay_out_sums(const sf_gpu *gpu, const sf_node *node, sfumo_tensor *sums) {
    *sums = node->input->tensor;
    sums->type = SFUMO_F32;
    return sf_lay_out(&gpu->device, sums);
}

static sfumo_tensor sums_in_scratch(const sf_gpu *gpu, const sf_step *step,
                                    const sf_launch *launch) {
    sfumo_tensor sums;
    lay_out_sums(gpu, step->nodes, &sums);
    sums.data = launch->scratch.data;
    sums.offset = launch->scratch.offset;
    return sums;
}

static sfumo_status build_pass(sf_gpu *gpu, const sf_node *node, const char *const *sources,
                               sf_gpu_pass pass, const sf_gpu_kernel **kernel) {
    static const char *const suffixes[] = {"large", "columns", "rows"};
    const sfumo_tensor *input = &node->input->tensor;
    bool fixed = node->kind == SF_INTEGER_SEPARABLE;
    sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, 128)};
    sf_name_variant(&recipe, node, suffixes[pass]);
    sf_define_plain_pixels(&recipe, pass == SF_GPU_ROW_PASS ? SFUMO_F32 : input->type,
                           pass == SF_GPU_COLUMN_PASS ? SFUMO_F32 : node->output->tensor.type,
                           sf_channels(input));
    sf_define(&recipe, "PASS", (int)pass);
    sf_define(&recipe, "ROWS", LARGE_ROWS);
    sf_define(&recipe, "ARITHMETIC", (int)sf_arithmetic_of(node));
    sf_define(&recipe, "SHIFT", fixed ? node->integer_taps.shift : 0);
    sf_define(&recipe, "SHARPEN",
              pass == SF_GPU_ROW_PASS && node->kind == SF_SEPARABLE && node->separable.sharpen);
    return sf_build(gpu, &recipe, kernel);
}

static sfumo_status build_passes(sf_gpu *gpu, sf_step *step, const char *const *sources) {
    sf_gpu_step *state = step->state;
    sfumo_tensor sums;
    step->scratch = lay_out_sums(gpu, step->nodes, &sums);
    sf_name_kernel(step->nodes, step->name, sizeof step->name);
    SF_TRY(build_pass(gpu, step->nodes, sources, SF_GPU_COLUMN_PASS, &state->kernels[0]));
    return build_pass(gpu, step->nodes, sources, SF_GPU_ROW_PASS, &state->kernels[1]);
}

/* A grid over `out` in which a thread takes `samples` samples of `rows` rows. */
static sf_dispatch over(const sf_gpu_kernel *kernel, const sfumo_tensor *in,
                        const sfumo_tensor *out, int samples, int rows) {
    int64_t across =
        sf_ceil_div((int64_t)sf_width(out) * sf_channels(out), (int64_t)samples * kernel->threads);
    return (sf_dispatch){kernel, in, out, across, sf_ceil_div(sf_height(out), rows)};
}

static void join(void *bytes, const void *source) {
    const sf_parts *parts = source;
    for (int i = 0; i < SF_COUNT(parts->data) && parts->data[i]; i++)
        bytes = mempcpy(bytes, parts->data[i], parts->size[i]);
}

sfumo_status sf_use_parts(sf_gpu *gpu, sf_step *step, const sf_parts *parts) {
    uint64_t key = SF_HASH_SEED;
    size_t size = 0;
    for (int i = 0; i < SF_COUNT(parts->data); size += parts->size[i++])
        key = sf_hash(key, parts->data[i], parts->size[i]);
    return sf_use_constant(&gpu->device, step, key, (int64_t)size, join, parts);
}

sfumo_status sf_use_dense_taps(sf_gpu *gpu, sf_step *step, const sf_node *node) {
    size_t count = (size_t)node->window.width * (size_t)node->window.height;
    return sf_use_parts(gpu, step, &(sf_parts){{node->dense.taps}, {count * sizeof(float)}});
}

/* Beyond a constant border, the row pass meets the sum of a constant column. */
static void set_outside_sum(sf_arguments *arguments, const sf_node *node) {
    float outside = node->window.outside, real = 0;
    uint32_t whole = 0;
    for (int j = 0; j < node->window.height; j++) {
        if (node->kind == SF_SEPARABLE)
            real = fmaf(node->separable.column[j], outside, real);
        else
            whole +=
                (uint32_t)(node->kind == SF_INTEGER_SEPARABLE ? node->integer_taps.column[j] : 1) *
                (uint32_t)(int)outside;
    }
    arguments->outside = real;
    arguments->u.stencil.taps.whole[0] = (int)whole;
}

static sfumo_status launch_large(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    const sfumo_tensor *in = &launch->input, *out = &launch->output;
    sf_arguments down = state->arguments, across = down;
    if (step->nodes->kind == SF_DENSE)
        return sf_dispatch_kernel(gpu, step, launch,
                                  over(state->kernels[0], in, out, 4, LARGE_ROWS), &down);

    sfumo_tensor sums = sums_in_scratch(gpu, step, launch);
    down.u.stencil.width = across.u.stencil.height = 1;
    down.anchor_x = across.anchor_y = 0;
    across.u.stencil.first_tap = step->nodes->window.height;
    set_outside_sum(&across, step->nodes);
    SF_TRY(sf_dispatch_kernel(gpu, step, launch, over(state->kernels[0], in, &sums, 4, LARGE_ROWS),
                              &down));
    if (state->kernels[2])
        SF_TRY(sf_launch_copy(gpu, state->kernels[2], step, launch));
    return sf_dispatch_kernel(gpu, step, launch, over(state->kernels[1], &sums, out, 4, LARGE_ROWS),
                              &across);
}

sfumo_status sf_prepare_large(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"quads.h", "pixels.h", "large.cl", NULL};
    const sf_node *node = step->nodes;
    size_t width = (size_t)node->window.width, height = (size_t)node->window.height;
    state->launch = launch_large;
    sf_set_window(&state->arguments, node);
    if (node->kind == SF_DENSE) {
        SF_TRY(sf_use_dense_taps(gpu, step, node));
        return build_pass(gpu, node, sources, SF_GPU_DENSE_PASS, &state->kernels[0]);
    }
    sf_parts taps = {{node->separable.column, node->separable.row}, {4 * height, 4 * width}};
    if (node->kind == SF_INTEGER_SEPARABLE)
        taps = (sf_parts){{node->integer_taps.column, node->integer_taps.row},
                          {4 * height, 4 * width}};
    SF_TRY(sf_use_parts(gpu, step, &taps));
    if (state->arguments.u.stencil.sharpen != 0)
        SF_TRY(sf_build_copy(gpu, &state->kernels[2]));
    return build_passes(gpu, step, sources);
}

static sfumo_status launch_box(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    sfumo_tensor sums = sums_in_scratch(gpu, step, launch);
    sf_arguments down = state->arguments, across = down;
    int slide =
        SF_MAX(MIN_BOX_SLIDE, down.u.stencil.height / 2); /* bounds the first window's share */
    down.u.stencil.width = slide;
    set_outside_sum(&across, step->nodes);
    SF_TRY(sf_dispatch_kernel(gpu, step, launch,
                              over(state->kernels[0], &launch->input, &sums, 1, slide), &down));
    sf_dispatch rows = {state->kernels[1], &sums, &launch->output, 1, sf_height(&sums)};
    return sf_dispatch_kernel(gpu, step, launch, rows, &across);
}

sfumo_status sf_prepare_box(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"box.cl", NULL};
    state->launch = launch_box;
    sf_set_window(&state->arguments, step->nodes);
    return build_passes(gpu, step, sources);
}
