/* Warps and pads: how the blocks of warp.cl and pad.cl cover the result. */
#include "ir/warp.h"

#include "gpu/gpu.h"
#include "gpu/kernels/warp_arguments.h"

static sfumo_status launch_canvas(sf_gpu *gpu, const sf_step *step, const sf_launch *launch,
                                  const sf_canvas *canvas, sf_warp_arguments *arguments,
                                  sf_grid grid) {
    const sf_gpu_step *state = step->state;
    void *in = sf_view_of(gpu, &launch->input, launch->input_steps[0], &arguments->in);
    void *buffers[] = {
        in, sf_view_of(gpu, &launch->output, launch->output_steps[0], &arguments->out), in, in};
    if (step->ports->input_count > 1) {
        sfumo_tensor guide = launch->inputs[1];
        if (guide.rank == 1) { /* a list of numbers is read three to a row */
            guide.strides[1] = guide.strides[0];
            guide.strides[0] *= 3;
        }
        buffers[2] = sf_view_of(gpu, &guide, launch->input_steps[1], &arguments->guide);
    }
    arguments->strips = (int)grid.down;
    arguments->border = canvas->border;
    for (int c = 0; c < SF_COUNT(arguments->fill); c++)
        sf_store(launch->input.type, &arguments->fill[c], canvas->fill[c]);
    grid.down *= launch->items;
    grid.work =
        (2.0 * SF_SAMPLE_WORK * (double)sf_elements(&launch->output) + sf_step_flops(step)) *
        (double)launch->items;
    return sf_launch_grid(gpu, state->kernels[0], grid, buffers, &arguments->first_block,
                          launch->seconds);
}

static sf_recipe start_recipe(sf_step *step, const char *const *sources, int threads) {
    const sfumo_tensor *picture = &step->nodes->input->tensor;
    sf_recipe recipe = {sources, .threads = threads, .argument_bytes = sizeof(sf_warp_arguments)};
    sf_take_batches(step, &recipe);
    sf_name_kernel(step->nodes, recipe.name, sizeof recipe.name);
    sf_append(&recipe.definitions, "#define ARGUMENTS sf_warp_arguments\n");
    sf_define(&recipe, "CHANNELS", sf_channels(picture));
    sf_define(&recipe, "SIZE", sf_size_of(picture->type));
    return recipe;
}

#define SHARED_SOURCES                                                                            \
    "long_division.h", "expression.h", "quads.h", "realign.h", "warp_math.h", "warp_arguments.h", \
        "canvas.h"

static sfumo_status launch_pad(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_pad *pad = step->nodes->pad;
    int64_t bytes = sf_packed_size(&launch->output) / pad->canvas.height + SF_COPY_WORD - 1;
    int threads = ((const sf_gpu_step *)step->state)->kernels[0]->threads;
    return launch_canvas(
        gpu, step, launch, &pad->canvas, &(sf_warp_arguments){.left = pad->left, .top = pad->top},
        (sf_grid){sf_ceil_div(bytes, (int64_t)SF_COPY_WORD * threads), pad->canvas.height});
}

sfumo_status sf_prepare_pad(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {SHARED_SOURCES, "pad.cl", NULL};
    sf_recipe recipe = start_recipe(step, sources, sf_block_threads(gpu, 128));
    state->launch = launch_pad;
    return sf_build(gpu, &recipe, &state->kernels[0]);
}

static bool has_numbers(const sf_warp *warp) {
    return warp->guide == SF_BY_MATRIX || warp->guide == SF_BY_ANGLE;
}

/* Named numbers take a block a while to turn into a matrix, so it has several tiles if enough
 * blocks are left. */
static sfumo_status launch_warp(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    enum { BLOCKS_AT_ONCE = 16 };
    const sf_warp *warp = step->nodes->warp;
    const int64_t across = sf_ceil_div(warp->canvas.width, SF_WARP_TILE),
                  down = sf_ceil_div(warp->canvas.height, SF_WARP_TILE);
    const int tiles =
        (int)sf_clamp(across * down * launch->items / BLOCKS_AT_ONCE / gpu->multiprocessors, 1,
                      has_numbers(warp) ? SF_WARP_MOST_TILES : 1);
    return launch_canvas(gpu, step, launch, &warp->canvas,
                         &(sf_warp_arguments){.tiles = tiles,
                                              .is_inverse = warp->is_inverse,
                                              .matrix = warp->matrix},
                         (sf_grid){sf_ceil_div(across, tiles), down});
}

/* Room for the box of a tile at any angle, if it does not shrink. */
static int box_bytes(const sf_gpu *gpu, const sf_warp *warp, const sfumo_tensor *picture) {
    enum { FOR_FRAMES = 1024, MOST = 47 << 10 };
    int side = SF_WARP_TILE * 3 / 2 + warp->taps, size = sf_size_of(picture->type);
    int wanted = SF_MAX(side * (side * size * sf_channels(picture) + 48), 20 << 10);
    return warp->guide == SF_BY_MAP || size > 4
               ? 0
               : SF_MAX(SF_MIN(wanted, SF_MIN(gpu->max_shared_bytes - FOR_FRAMES, MOST)), 0);
}

sfumo_status sf_prepare_warp(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {SHARED_SOURCES, "warp_taps.h", "warp.cl", NULL};
    static const sfumo_type by_size[] = {
        [1] = SFUMO_U8, [2] = SFUMO_U16, [4] = SFUMO_F32, [8] = SFUMO_F32};
    const sf_node *node = step->nodes;
    const sf_warp *warp = node->warp;
    const sfumo_tensor *picture = &node->input->tensor;
    const int threads = sf_block_threads(gpu, warp->guide == SF_BY_MAP ? 256 : 128);
    sf_recipe recipe = start_recipe(step, sources, threads);
    state->launch = launch_warp;
    sf_define(&recipe, "TYPE",
              (int)(warp->taps > 1 ? picture->type : by_size[sf_size_of(picture->type)]));
    sf_define(&recipe, "TAPS", warp->taps);
    sf_define(&recipe, "RUN", warp->taps <= 2 ? 4 : threads < SF_WARP_TILE ? 2 : 1);
    sf_define(&recipe, "BY_MAP", warp->guide == SF_BY_MAP);
    sf_define(&recipe, "NUMBERS",
              has_numbers(warp) ? (int)sf_elements(&node->inputs[1]->tensor) : 0);
    sf_define(&recipe, "GUIDE_TYPE",
              (int)(has_numbers(warp) ? node->inputs[1]->tensor.type : SFUMO_F32));
    sf_define(&recipe, "S64", SFUMO_S64);
    sf_define(&recipe, "PROJECTIVE", warp->is_projective);
    sf_define(&recipe, "BOX_BYTES", box_bytes(gpu, warp, picture));
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
