/* One kernel for a stencil whose halo fits a block, with the maps before and after it. */
#include <string.h>

#include "gpu/byte_windows.h"

enum { MAX_SIDE = SF_INLINE_TAPS / 2, PREFETCH_BYTES = 4 << 20 };
enum { MAX_UNROLLED_TAPS = 64, MAX_UNROLLED_HEIGHT = 16 };
enum { TILED_RUN = 12 }; /* whole pixels, and an odd number of quads, which share no banks */
enum { MOST_NODES = 2 * SF_FUSED_CONVERTS };

typedef struct geometry {
    int threads, rows, run, tile;
    bool is_narrow; /* one tile spans the picture */
} geometry;

static bool is_separable(const sf_node *node) {
    return node->kind == SF_SEPARABLE || node->kind == SF_INTEGER_SEPARABLE || node->kind == SF_BOX;
}

static bool is_small(const sf_node *node) {
    int side = SF_MAX(node->window.width, node->window.height);
    if (node->kind == SF_BOX && node->input->tensor.type != SFUMO_U8 &&
        node->window.width * node->window.height > 256) /* floats would round its sums */
        return false;
    return (is_separable(node) || node->kind == SF_DENSE) && side <= MAX_SIDE;
}

/* Whether it has too many taps to unroll, and so goes to dense_tiled.cl. */
static bool is_tiled(const sf_node *node) {
    return node->kind == SF_DENSE &&
           (node->window.width * node->window.height > MAX_UNROLLED_TAPS ||
            node->window.height > MAX_UNROLLED_HEIGHT);
}

/* Samples that a thread writes at once. */
static int run_for(const sf_node *node, const sfumo_tensor *output) {
    bool bytes = sf_is_byte_gaussian(node);
    if (sf_channels(&node->input->tensor) == 3 && sf_channels(output) == 1)
        return bytes ? 24 : 12; /* a later grey needs whole pixels */
    if (node->kind == SF_DENSE)
        return 4;
    return bytes ? 16 : 8;
}

/* More rows for each thread save reads of shared memory, if that can hold them. */
static bool choose_tiles(const sf_gpu *gpu, const sf_node *node, geometry *chosen) {
    const sf_window *window = &node->window;
    const int64_t channels = sf_channels(&node->input->tensor),
                  halo = sf_round_up(window->anchor_x * channels, 4) +
                         sf_round_up((window->width - 1 - window->anchor_x) * channels, 4),
                  taps = window->height * sf_round_up(window->width, 4);
    for (int threads = sf_block_threads(gpu, 128); threads >= SF_MIN_THREADS; threads /= 2) {
        const int runs = threads > 64 ? 8 : 4;
        for (int own_rows = channels > 1 ? 3 : 2; own_rows > 0; own_rows--) {
            *chosen = (geometry){threads, threads / runs * own_rows, TILED_RUN, runs * TILED_RUN};
            int64_t floats = (chosen->rows + window->height - 1) * (chosen->tile + halo) + taps;
            if (4 * floats <= gpu->max_shared_bytes)
                return true;
        }
    }
    return false;
}

/* Chooses how blocks cover a stencil whose results end as `output`. Returns whether any way fits.
 */
static bool choose_geometry(const sf_gpu *gpu, const sf_node *node, const sfumo_tensor *output,
                            geometry *chosen) {
    if (node->kind == SF_SUSAN) {
        *chosen = (geometry){sf_block_threads(gpu, 256), 32, 4, 64};
        return true;
    }
    if (!is_small(node))
        return false;
    if (is_tiled(node))
        return choose_tiles(gpu, node, chosen);
    const sf_window *window = &node->window;
    int64_t channels = sf_channels(&node->input->tensor);
    int fetched =
        sf_is_byte_gaussian(node) ? 8 : 4; /* samples for each thread: 16 bytes of a line */
    int halo = (int)(sf_round_up(window->anchor_x * channels, fetched) +
                     sf_round_up((window->width - 1 - window->anchor_x) * channels, fetched));
    int run = run_for(node, output), multiple = run % 3 ? 32 : 96;
    int extra_rows = node->kind == SF_DENSE ? window->height - 1 : 0;
    int most = sf_block_threads(gpu, halo > 32 * fetched ? 256 : 128);
    int64_t samples = sf_width(output) * channels,
            spanning = sf_round_up(sf_ceil_div(sf_round_up(samples, multiple) + halo, fetched), 32);
    bool narrows = sf_root(node->output)->is_batched && spanning <= sf_block_threads(gpu, 256);
    for (int threads = narrows ? (int)spanning : most; threads >= 32; threads = threads / 64 * 32) {
        int tile = (fetched * threads - halo) / multiple * multiple, words = run / fetched;
        int line_bytes = 16 * (threads + (words % 2 ? 0 : threads / words)); /* with its gaps */
        bool is_narrow = narrows && tile >= samples;
        for (int rows = 8; rows >= 4 && (tile >= threads || is_narrow); rows /= 2) {
            *chosen = (geometry){threads, rows, run, tile, is_narrow};
            if ((rows + extra_rows) * line_bytes <= gpu->max_shared_bytes)
                return true;
        }
    }
    return false;
}

/* The end of the maps from `first` on that one kernel can hold. `converts` counts towards that. */
static int end_of_maps(const sf_node *nodes, int first, int count, int *converts) {
    while (first < count && sf_is_map(&nodes[first]) && *converts < SF_FUSED_CONVERTS)
        *converts += nodes[first++].kind == SF_CONVERT;
    return first;
}

/* How many of the nodes, up to `most`, each feed only the next. */
static int chain_length(const sf_node *nodes, int most) {
    int length = 1;
    for (; length < most; length++) {
        const sf_value *value = nodes[length - 1].output;
        if (nodes[length].input != value || value->readers != 1 || value->writers != 1 ||
            value->parent || value->is_output)
            break;
    }
    return length;
}

int sf_fusable(const sf_gpu *gpu, const sf_node *nodes, int count) {
    count = chain_length(nodes, SF_MIN(count, MOST_NODES));
    int converts = 0, stencil = end_of_maps(nodes, 0, count, &converts);
    if (stencil == count)
        return count;
    if (sf_outruns_fusion(gpu, &nodes[stencil], stencil > 0))
        return stencil;
    int end = nodes[stencil].kind == SF_SUSAN ? stencil + 1
                                              : end_of_maps(nodes, stencil + 1, count, &converts);
    geometry unused;
    return choose_geometry(gpu, &nodes[stencil], &nodes[end - 1].output->tensor, &unused) ? end
                                                                                          : stencil;
}

static void define_maps(sf_recipe *recipe, const sf_node *node, const sf_node *end,
                        sf_arguments *arguments, int *converts) {
    for (; node < end; node++) {
        const sfumo_tensor *input = &node->input->tensor;
        if (node->kind == SF_GRAY) {
            sf_append(&recipe->definitions, " GRAY(%d, %d)", input->type, sf_channels(input));
            continue;
        }
        sf_append(&recipe->definitions, " CONVERT(%d, %d)", node->output->tensor.type, *converts);
        arguments->converts[*converts][0] = node->convert.scale;
        arguments->converts[(*converts)++][1] = node->convert.offset;
    }
    sf_append(&recipe->definitions, "\n");
}

static void define_pictures(sf_recipe *recipe, const sfumo_tensor *in, const sfumo_tensor *working,
                            const sfumo_tensor *out, int run) {
    sf_define(recipe, "IN_TYPE", (int)in->type);
    sf_define(recipe, "IN_CHANNELS", sf_channels(in));
    sf_define(recipe, "TYPE", (int)working->type);
    sf_define(recipe, "CHANNELS", sf_channels(working));
    sf_define(recipe, "OUT_TYPE", (int)out->type);
    sf_define(recipe, "OUT_CHANNELS", sf_channels(out));
    sf_define(recipe, "RUN", run);
}

void sf_define_plain_pixels(sf_recipe *recipe, sfumo_type in, sfumo_type out, int channels) {
    sfumo_tensor from = sfumo_picture(NULL, in, 1, 1, channels, 0),
                 to = sfumo_picture(NULL, out, 1, 1, channels, 0);
    define_pictures(recipe, &from, &from, &to, 4);
    sf_append(&recipe->definitions, "#define BEFORE\n#define AFTER\n");
}

void sf_name_variant(sf_recipe *recipe, const sf_node *node, const char *variant) {
    const sfumo_tensor *input = &node->input->tensor;
    sf_format(recipe->name, sizeof recipe->name, "%s_%sc%d_%s", sf_kind_of(node)->name,
              sf_types[input->type].name, sf_channels(input), variant);
}

void sf_set_window(sf_arguments *arguments, const sf_node *node) {
    const sf_window *window = &node->window;
    arguments->border = (int)window->border;
    arguments->anchor_x = window->anchor_x;
    arguments->anchor_y = window->anchor_y;
    arguments->outside = window->outside;
    arguments->u.stencil.width = window->width;
    arguments->u.stencil.height = window->height;
    arguments->u.stencil.reciprocal = 1 / (float)(window->width * window->height);
    if (node->kind == SF_INTEGER_SEPARABLE)
        arguments->u.stencil.bias = node->integer_taps.bias;
    if (node->kind == SF_DENSE)
        arguments->u.stencil.delta = node->dense.delta;
    if (node->kind == SF_SEPARABLE) {
        arguments->u.stencil.delta = node->separable.delta;
        arguments->u.stencil.sharpen = node->separable.sharpen;
    }
}

sf_gpu_arithmetic sf_arithmetic_of(const sf_node *node) {
    if (node->kind != SF_INTEGER_SEPARABLE)
        return node->kind == SF_BOX ? SF_GPU_BOX : SF_GPU_FLOATS;
    return node->integer_taps.gaussian ? SF_GPU_UNSIGNED : SF_GPU_SIGNED;
}

static void set_taps(sf_arguments *arguments, const sf_node *node) {
    float *real = arguments->u.stencil.taps.real;
    int *whole = arguments->u.stencil.taps.whole;
    size_t width = (size_t)node->window.width, height = (size_t)node->window.height;
    if (node->kind == SF_DENSE) {
        memcpy(real, node->dense.taps, width * height * sizeof *real);
    } else if (node->kind == SF_SEPARABLE) {
        memcpy(real, node->separable.column, height * sizeof *real);
        memcpy(real + height, node->separable.row, width * sizeof *real);
    } else if (node->kind == SF_INTEGER_SEPARABLE) {
        memcpy(whole, node->integer_taps.column, height * sizeof *whole);
        memcpy(whole + height, node->integer_taps.row, width * sizeof *whole);
        for (size_t i = 0; i < width && sf_is_byte_gaussian(node); i += 2) {
            const int32_t *row = node->integer_taps.row + i;
            whole[height + i / 2] = row[0] | (i + 1 < width ? row[1] << 8 : 0);
        }
    }
}

static void define_stencil(sf_recipe *recipe, const sf_node *node, sf_arguments *arguments) {
    static const char *const separable[] = {"quads.h", "pixels.h", "lines.h", "separable.cl", NULL};
    static const char *const gaussian[] = {"quads.h", "pixels.h", "gaussian.cl", NULL};
    static const char *const dense[] = {"quads.h", "pixels.h", "lines.h", "dense.cl", NULL};
    static const char *const tiled[] = {"quads.h", "pixels.h", "lines.h", "dense_tiled.cl", NULL};
    static const char *const susan[] = {"quads.h", "pixels.h", "susan.cl", NULL};
    sf_set_window(arguments, node);
    if (node->kind == SF_SUSAN) {
        recipe->sources = susan;
        sf_define(recipe, "RADIUS", node->susan.radius);
        arguments->u.susan.reciprocal = node->susan.reciprocal;
        arguments->u.susan.geom = node->susan.geom;
        arguments->u.susan.close = node->susan.close;
        arguments->u.susan.enough = node->susan.enough;
        return;
    }
    if (!is_tiled(node))
        set_taps(arguments, node);
    recipe->sources = sf_is_byte_gaussian(node) ? gaussian
                      : is_separable(node)      ? separable
                      : is_tiled(node)          ? tiled
                                                : dense;
    sf_define(recipe, "WIDTH", node->window.width);
    sf_define(recipe, "HEIGHT", node->window.height);
    sf_define(recipe, "ANCHOR_X", node->window.anchor_x);
    sf_define(recipe, "ARITHMETIC", (int)sf_arithmetic_of(node));
    sf_define(recipe, "SHIFT", node->kind == SF_INTEGER_SEPARABLE ? node->integer_taps.shift : 0);
    sf_define(recipe, "SHARPEN", arguments->u.stencil.sharpen != 0);
}

static sfumo_status launch_fused(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    sf_arguments arguments = state->arguments;
    sf_dispatch dispatch = {
        state->kernels[0], &launch->input, &launch->output,
        sf_ceil_div((int64_t)sf_width(&launch->input) * state->channels, state->tile),
        sf_ceil_div(sf_height(&launch->input), state->rows)};
    int64_t ahead = sf_ceil_div(PREFETCH_BYTES, sf_packed(&launch->input).strides[0]);
    arguments.items_ahead = (int)(launch->items > 1 ? ahead / sf_height(&launch->input) : 0);
    arguments.rows_ahead = arguments.items_ahead ? 0 : (int)ahead;
    return sf_dispatch_kernel(gpu, step, launch, dispatch, &arguments);
}

sfumo_status sf_prepare_fused(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const maps_alone[] = {"quads.h", "pixels.h", "map.cl", NULL};
    const sf_node *first = step->nodes, *end = first + step->count, *stencil = first;
    while (stencil < end && sf_is_map(stencil))
        stencil++;
    const sfumo_tensor *output = &end[-1].output->tensor;
    const sfumo_tensor *working = stencil < end ? &stencil->input->tensor : output;
    const sf_node *after = stencil < end ? stencil + 1 : end;

    if (stencil < end && is_tiled(stencil))
        SF_TRY(sf_use_dense_taps(gpu, step, stencil));
    sf_recipe recipe = {maps_alone};
    int threads = sf_block_threads(gpu, 128), converts = 0;
    geometry shape = {threads, 4, 4, 4 * threads};
    if (stencil < end) {
        choose_geometry(gpu, stencil, output, &shape);
        define_stencil(&recipe, stencil, &state->arguments);
    }
    sf_name_kernel(stencil < end ? stencil : first, recipe.name, sizeof recipe.name);
    recipe.threads = shape.threads;
    if (stencil < end && is_tiled(stencil)) {
        sf_name_variant(&recipe, stencil, "tiled");
        sf_define(&recipe, "MIN_BLOCKS",
                  stencil->window.width * sf_channels(working) <= 16 ? 6 : 4);
    }
    sf_take_batches(step, &recipe);
    sf_define(&recipe, "NARROW", shape.is_narrow);
    if (stencil < end && sf_is_byte_gaussian(stencil) && stencil->window.height <= 15)
        sf_define(&recipe, "MIN_BLOCKS",
                  768 / shape.threads); /* 80 registers: room for all loads at once */
    define_pictures(&recipe, &first->input->tensor, working, output, shape.run);
    sf_define(&recipe, "ROWS", shape.rows);
    sf_define(&recipe, "TILE", shape.tile);
    sf_define(&recipe, "HAS_BEFORE", stencil > first);
    sf_define(&recipe, "HAS_AFTER", after < end);
    sf_append(&recipe.definitions, "#define BEFORE");
    define_maps(&recipe, first, stencil, &state->arguments, &converts);
    sf_append(&recipe.definitions, "#define AFTER");
    if (after < end)
        sf_append(&recipe.definitions, " ROUND(%d)", stencil->output->tensor.type);
    define_maps(&recipe, after, end, &state->arguments, &converts);

    state->launch = launch_fused;
    state->tile = shape.tile;
    state->rows = shape.rows;
    state->channels = sf_channels(working);
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
