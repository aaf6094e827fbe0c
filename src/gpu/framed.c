/* The stencils whose blocks hold a tile in its frame (kernels/framed.h): bilateral and FAST. */
#include "gpu/gpu.h"
#include "ir/bilateral.h"
#include "ir/kinds.h"

enum { MOST_PAIRED = 16 }; /* channels x radius^2. More would outgrow the instruction cache */
enum {
    TILE = 64,
    MOST_UNROLLED_RADIUS = 16,
    MOST_UNROLLED_ROWS = 9,
    MOST_DISTANCES = UINT8_MAX * SF_RGBA_CHANNELS + 1
};

static sfumo_status launch_tiles(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    sf_arguments arguments = state->arguments;
    sf_dispatch dispatch = {state->kernels[0], &launch->input, &launch->output,
                            sf_ceil_div(sf_width(&launch->input), TILE),
                            sf_ceil_div(sf_height(&launch->input), state->rows)};
    return sf_dispatch_kernel(gpu, step, launch, dispatch, &arguments);
}

static int64_t framed_bytes(const sf_node *node, int rows) {
    int64_t radius = node->window.anchor_x;
    return sf_round_up(rows + 2 * radius, 4) * (TILE + 2 * sf_round_up(radius, 4)) *
           sf_channels(&node->input->tensor) * (int64_t)sizeof(float);
}

/* state->rows is set. */
static sfumo_status build_tiles(sf_gpu *gpu, sf_step *step, sf_gpu_step *state, sf_recipe *recipe) {
    const sf_node *node = step->nodes;
    const sfumo_tensor *input = &node->input->tensor;
    state->launch = launch_tiles;
    recipe->threads = sf_block_threads(gpu, 128);
    sf_name_kernel(node, recipe->name, sizeof recipe->name);
    sf_take_batches(step, recipe);
    sf_define_plain_pixels(recipe, input->type, node->output->tensor.type, sf_channels(input));
    sf_define(recipe, "RADIUS", node->window.anchor_x);
    sf_define(recipe, "TILE", TILE);
    sf_define(recipe, "ROWS", state->rows);
    return sf_build(gpu, recipe, &state->kernels[0]);
}

sfumo_status sf_prepare_bilateral(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {
        "quads.h", "pixels.h", "long_division.h", "expression.h", "framed.h", "bilateral.cl", NULL};
    const sf_node *node = step->nodes;
    const sfumo_tensor *input = &node->input->tensor;
    const int radius = node->window.anchor_x, channels = sf_channels(input);
    float likenesses[MOST_DISTANCES];
    int distances = input->type == SFUMO_U8 ? UINT8_MAX * channels + 1 : 0;
    for (int distance = 0; distance < distances; distance++)
        likenesses[distance] = sf_likeness(node->bilateral, (float)distance);
    sf_parts tables = {
        {node->bilateral->nearness, likenesses},
        {(size_t)(radius * radius + 1) * sizeof(float), (size_t)distances * sizeof(float)}};
    SF_TRY(sf_use_parts(gpu, step, &tables));
    sf_set_window(&state->arguments, node);
    state->arguments.u.stencil.reciprocal = node->bilateral->reciprocal;

    int64_t room = gpu->max_shared_bytes - (int64_t)sizeof likenesses;
    state->rows = channels == 1 ? 32 : 16;
    while (state->rows > 8 && framed_bytes(node, state->rows) > room)
        state->rows /= 2;
    bool is_framed = framed_bytes(node, state->rows) <= room;
    bool unrolls = gpu->ptx && is_framed && radius <= MOST_UNROLLED_RADIUS;
    sf_recipe recipe = {sources};
    sf_define(&recipe, "FRAMED", is_framed);
    sf_define(&recipe, "UNROLLS", unrolls);
    sf_define(&recipe, "UNROLLS_ROWS", unrolls && node->window.height <= MOST_UNROLLED_ROWS);
    sf_define(&recipe, "DEPTH", unrolls && radius * radius * channels <= MOST_PAIRED ? 2 : 1);
    sf_define(&recipe, "TABULATES", distances > 0);
    return build_tiles(gpu, step, state, &recipe);
}

sfumo_status sf_prepare_fast(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"quads.h", "pixels.h", "framed.h", "fast.cl", NULL};
    sf_set_window(&state->arguments, step->nodes);
    state->arguments.u.fast.threshold = step->nodes->fast.threshold;
    state->arguments.u.fast.step = step->nodes->fast.step;
    state->rows = 32;
    sf_recipe recipe = {sources};
    sf_define(&recipe, "UNROLLS", gpu->ptx > 0);
    return build_tiles(gpu, step, state, &recipe);
}
