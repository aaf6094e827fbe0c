/* The kernels and grids of the layers in ir/tensor_layers.h. */
#include "gpu/tensor_layers.h"

#include <string.h>

#include "run/move_tables.h"

enum {
    MATMUL_THREADS = 128,
    MATMUL_PIXELS = 4,     /* for each thread */
    FEW_THREADS = 1 << 16, /* fewer leave a large GPU idle */
    STEPS_PER_MEMBER = 8,  /* of a team, at least */
};

_Static_assert(sizeof(sf_gpu_layer){0}.u.tensor.grid == 2 * sizeof(sf_grid_axis), "two axes");

static int64_t planes_of(int channels) {
    return sf_ceil_div(channels, SF_PLANE);
}

/* Whether each plane of a rearrangement is a plane of its operand. */
static bool keeps_planes(const sf_layer *layer) {
    const sf_rearrange *view = &layer->rearrange;
    bool keeps = view->start[SF_C] % SF_PLANE == 0, is_lowest = true;
    for (const sf_digit *digit = view->digits; digit < view->digits + view->count; digit++) {
        if (digit->axis == SF_C && is_lowest)
            keeps &= digit->along == SF_C && digit->step == 1 &&
                     (digit->length % SF_PLANE == 0 || digit->length == layer->size[SF_C]);
        else
            keeps &= digit->along != SF_C || digit->step % SF_PLANE == 0;
        is_lowest &= digit->axis != SF_C;
    }
    return keeps;
}

static int64_t lines_of(const sf_layer *layer, const int size[SF_AXES], int planes) {
    int64_t lines = 1;
    for (int axis = SF_C; axis <= SF_X; axis++)
        lines *= axis == layer->reduction.axis ? 1 : axis == SF_C ? planes : size[axis];
    return lines;
}

/* How many threads share a line: one, a warp's worth or a block. */
static int team_for(const sf_layer *layer, int planes, int threads) {
    const int axis = layer->reduction.axis, length = layer->in->box.size[axis];
    const int64_t steps = axis == SF_C ? planes_of(length) : length;
    const bool few = lines_of(layer, layer->size, planes) * layer->size[SF_N] < FEW_THREADS;
    return few && steps >= (int64_t)threads * STEPS_PER_MEMBER ? threads
           : (few || axis == SF_X) && steps >= SF_MIN_THREADS  ? SF_MIN_THREADS
                                                               : 1;
}

static void define_reduction(sf_recipe *recipe, const sf_axis_reduction *how) {
    static const char *const names[] = {"SUM",    "MEAN",    "PRODUCT",    "MAX",         "MIN",
                                        "L1",     "L2",      "SQUARES",    "LOG_SUM_EXP", "ARGMAX",
                                        "ARGMIN", "SOFTMAX", "LOG_SOFTMAX"};
    _Static_assert(SF_COUNT(names) == SF_AXIS_LOG_SOFTMAX + 1, "each sf_axis_summary in turn");
    for (int i = 0; i < SF_COUNT(names); i++)
        sf_append(&recipe->definitions, "#define AXIS_%s %d\n", names[i], i);
    sf_define(recipe, "SUMMARY", (int)how->summary);
    sf_define(recipe, "AXIS", how->axis);
    sf_define(recipe, "TAKES_LAST", how->takes_last);
}

static sf_recipe recipe_for(const sf_gpu *gpu, const sf_step *step, const char *const *sources,
                            const char *name, int threads) {
    sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, threads)};
    sf_format(recipe.name, sizeof recipe.name, "%s_%s", name, sf_types[step->tiling->type].name);
    sf_define_features(&recipe, step);
    return recipe;
}

#define SOURCES(file) \
    { "features.h", "portable.h", "grid_math.h", "tensor_layers.h", file, NULL }

sfumo_status sf_prepare_gpu_tensor_layer(sf_gpu *gpu, sf_step *step, sf_gpu_layer_step *state) {
    static const char *const
        rearrange[] = SOURCES("rearrange.cl"),
        *const reduce[] = SOURCES("reduce_axis.cl"), *const matmul[] = SOURCES("matmul.cl"),
        *const sample[] = SOURCES("grid_sample.cl"), *const moments[] = SOURCES("group_moments.cl");
    const sf_layer *layer = step->layer;
    const char *name = sf_layer_kind_name(layer->kind);
    sf_gpu_layer *arguments = &state->arguments;
    sf_recipe recipe;
    memcpy(arguments->u.tensor.size, layer->size, sizeof layer->size);
    switch (layer->kind) {
    case SF_REARRANGE:
        SF_TRY(sf_use_move_tables(&gpu->device, step));
        arguments->u.tensor.keeps_planes = keeps_planes(layer);
        recipe = recipe_for(gpu, step, rearrange, name, 256);
        sf_define(&recipe, "FROM_CONSTANTS", !layer->operand_count);
        break;
    case SF_REDUCE_AXIS:
        recipe = recipe_for(gpu, step, reduce, name, 256);
        define_reduction(&recipe, &layer->reduction);
        sf_define(&recipe, "TEAM",
                  state->groups = team_for(layer, arguments->planes, recipe.threads));
        break;
    case SF_MATMUL:
        recipe = recipe_for(gpu, step, matmul, name, MATMUL_THREADS);
        sf_define(&recipe, "PLANES", state->groups = arguments->planes > 4 ? 8 : 4);
        sf_define(&recipe, "PIXELS", MATMUL_PIXELS);
        break;
    case SF_GRID_SAMPLE:
        memcpy(arguments->u.tensor.grid[0], &layer->grid.across, sizeof layer->grid.across);
        memcpy(arguments->u.tensor.grid[1], &layer->grid.down, sizeof layer->grid.down);
        arguments->u.tensor.border = (int)layer->grid.border;
        recipe = recipe_for(gpu, step, sample, name, 256);
        sf_define(&recipe, "TAPS", layer->grid.taps);
        break;
    default:
        arguments->u.tensor.groups = layer->moments.groups;
        arguments->u.tensor.epsilon = layer->moments.epsilon;
        recipe = recipe_for(gpu, step, moments, "moment_parts", 512);
        sf_define(&recipe, "CONCLUDES", false);
        SF_TRY(sf_build(gpu, &recipe, &state->kernels[1]));
        recipe = recipe_for(gpu, step, moments, "moments", 256);
        sf_define(&recipe, "CONCLUDES", true);
    }
    return sf_build(gpu, &recipe, &state->kernels[0]);
}

sfumo_status sf_launch_gpu_tensor_layer(sf_gpu *gpu, const sf_step *step,
                                        const sf_layer_launch *launch, void *const *buffers,
                                        sf_layer_arguments *arguments) {
    const sf_layer *layer = step->layer;
    const sf_gpu_layer_step *state = step->state;
    const int *size = launch->out.size, planes = arguments->layer.planes;
    const int threads = state->kernels[0]->threads;
    sf_grid grid = {sf_ceil_div((int64_t)planes * size[SF_Y] * size[SF_X], threads), size[SF_N],
                    SF_SAMPLE_WORK * (double)(sf_volume(size) + sf_volume(launch->in->size)) +
                        sf_tensor_layer_flops(layer, size)};
    if (layer->kind == SF_REDUCE_AXIS) {
        grid.across = sf_ceil_div(lines_of(layer, size, planes), threads / state->groups);
        grid.down = layer->reduction.axis == SF_N ? 1 : grid.down;
    } else if (layer->kind == SF_MATMUL) {
        grid.across = size[SF_Y] * sf_ceil_div(planes, state->groups) *
                      sf_ceil_div(size[SF_X], (int64_t)threads / state->groups * MATMUL_PIXELS);
    } else if (layer->kind == SF_MEAN) {
        grid.across = planes_of(sf_inputs(layer)) * SF_MOMENT_PARTS;
        SF_TRY(sf_launch_grid(gpu, state->kernels[1], grid, buffers, &arguments->first_block,
                              launch->seconds));
        grid = (sf_grid){layer->moments.groups, grid.down};
    }
    return sf_launch_grid(gpu, state->kernels[0], grid, buffers, &arguments->first_block,
                          launch->seconds);
}
