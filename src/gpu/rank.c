/* Chooses among the kernels for ranks. */
#include "ir/rank.h"

#include "gpu/gpu.h"

/* What rank_small.cl can unroll: the samples beside a result, the sides, and all its taps. */
enum { MOST_HALO = 96, MOST_WIDTH = 64, MOST_HEIGHT = 11, MOST_TAPS = 320 };
enum { ACROSS = 32, CHUNK_BYTES = 16 };

/* Each fills in a recipe, and says what a block covers: `tile` samples of `rows` rows. */

static void list_runs(sf_recipe *recipe, const sf_rank *rank) {
    sf_append(&recipe->definitions, "#define RUNS");
    for (const sf_run *run = rank->runs; run < rank->runs + rank->run_count; run++)
        sf_append(&recipe->definitions, " JOIN(%d, %d, %d, %d)", run->row, run->first, run->length,
                  run > rank->runs ? run[-1].length : 0);
    sf_append(&recipe->definitions, "\n");
    sf_define(recipe, "SHORTEST", rank->runs[rank->run_count - 1].length);
}

/* Returns whether the window is small enough. */
static bool in_registers(const sf_gpu *gpu, const sf_node *node, sf_recipe *recipe,
                         sf_gpu_step *state) {
    static const char *const sources[] = {"quads.h",   "keys.h",        "rank_tile.h",
                                          "sorting.h", "rank_small.cl", NULL};
    const sf_window *window = &node->window;
    const sf_rank *rank = node->rank;
    bool is_median = rank->order == SF_MEDIAN;
    int size = sf_size_of(node->input->tensor.type), halo = (window->width - 1) * state->channels;
    if (halo > MOST_HALO || window->width > MOST_WIDTH ||
        window->height > (is_median ? SF_WIDEST_NETWORK : MOST_HEIGHT) ||
        rank->run_count * (halo + CHUNK_BYTES / 2) > MOST_TAPS)
        return false;
    int words = is_median && window->width > 3 ? 2 : 4;
    int rows = gpu->ptx ? 4 : 2;
    int row_bytes = ACROSS * 4 * words + halo * size + 2 * CHUNK_BYTES;
    int threads = sf_block_threads(gpu, 128);
    while (threads >= ACROSS &&
           (threads / ACROSS * rows + window->height - 1) * row_bytes > gpu->max_shared_bytes)
        threads /= 2;
    if (threads < ACROSS)
        return false;
    recipe->sources = sources;
    recipe->threads = threads;
    sf_define(recipe, "WORDS", words);
    sf_define(recipe, "ROWS", rows);
    if (!is_median)
        list_runs(recipe, rank);
    state->tile = ACROSS * 4 * words / size;
    state->rows = threads / ACROSS * rows;
    return true;
}

static void down_columns(const sf_gpu *gpu, const sf_node *node, sf_recipe *recipe,
                         sf_gpu_step *state) {
    static const char *const sources[] = {"keys.h", "rank_column.cl", NULL};
    recipe->sources = sources;
    recipe->threads = sf_block_threads(gpu, 128);
    state->tile = recipe->threads * 4 / sf_size_of(node->input->tensor.type);
    state->rows = node->window.height;
}

static sfumo_status by_runs(sf_gpu *gpu, sf_step *step, sf_recipe *recipe, sf_gpu_step *state) {
    static const char *const sources[] = {"keys.h", "rank_runs.cl", NULL};
    enum { LINE = 1024 }; /* keys, unless the halo is much of that */
    const sf_node *node = step->nodes;
    const sf_rank *rank = node->rank;
    SF_TRY(sf_use_parts(gpu, step,
                        &(sf_parts){{rank->passes, rank->runs},
                                    {(size_t)rank->pass_count * sizeof *rank->passes,
                                     (size_t)rank->run_count * sizeof *rank->runs}}));
    int halo = node->window.width - 1, room = gpu->max_shared_bytes / (int)sizeof(uint32_t);
    int group = 2 * (halo + 1) * state->channels <= LINE ? state->channels : 1;
    int pixels = SF_MIN((int)sf_round_up(2 * (halo + 1) * group, LINE), room) / group - halo;
    recipe->sources = sources;
    recipe->threads = sf_block_threads(gpu, 128);
    sf_define(recipe, "TILE", pixels);
    sf_define(recipe, "GROUP", group);
    sf_define(recipe, "PASSES", rank->pass_count);
    state->tile = pixels * state->channels;
    state->lead = state->channels / group;
    state->rows = node->input->tensor.type == SFUMO_F32 ? 1 : 2;
    return SFUMO_OK;
}

static void by_histograms(const sf_gpu *gpu, const sf_node *node, sf_recipe *recipe,
                          sf_gpu_step *state) {
    static const char *const sources[] = {"keys.h", "rank_counts.h", "rank_histogram.cl", NULL};
    int side = node->window.width, count_bytes = side * side <= UINT8_MAX ? 1 : 2;
    recipe->sources = sources;
    recipe->threads = sf_block_threads(gpu, 64);
    while (recipe->threads * 256 * count_bytes > gpu->max_shared_bytes)
        recipe->threads /= 2;
    state->tile = recipe->threads;
    state->rows = node->input->tensor.type == SFUMO_U8 ? SF_MAX(64, 2 * side) : 2;
    sf_define(recipe, "BITS", 8 * count_bytes);
    sf_define(recipe, "HISTOGRAMS", recipe->threads);
    sf_define(recipe, "SLIDES", node->input->tensor.type == SFUMO_U8);
    sf_define(recipe, "ROWS", state->rows);
}

/* Returns whether a sorted square would hold enough windows to pay, and fit the device. */
static bool by_sorting(const sf_gpu *gpu, const sf_node *node, sf_recipe *recipe,
                       sf_gpu_step *state) {
    static const char *const sources[] = {"keys.h", "rank_counts.h", "rank_sorted.cl", NULL};
    enum { SIDE = 64, WIDEST = 51, SHARED_BYTES = SIDE * SIDE * 8 };
    if (node->input->tensor.type == SFUMO_U8 || node->window.width > WIDEST ||
        gpu->max_shared_bytes < SHARED_BYTES)
        return false;
    recipe->sources = sources;
    recipe->threads = sf_block_threads(gpu, 256);
    state->rows = SIDE - node->window.width + 1;
    state->tile = state->rows * state->channels;
    state->lead = state->channels;
    sf_define(recipe, "BITS", 8);
    sf_define(recipe, "HISTOGRAMS", SIDE);
    sf_define(recipe, "SLIDES", true);
    return true;
}

static sfumo_status launch_rank(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    sf_arguments arguments = state->arguments;
    int64_t tiles = sf_ceil_div((int64_t)sf_width(&launch->input) * state->channels, state->tile);
    sf_dispatch dispatch = {state->kernels[0], &launch->input, &launch->output, tiles * state->lead,
                            sf_ceil_div(sf_height(&launch->input), state->rows)};
    return sf_dispatch_kernel(gpu, step, launch, dispatch, &arguments);
}

static void define_rank(sf_recipe *recipe, const sf_node *node) {
    sf_define(recipe, "TYPE", (int)node->input->tensor.type);
    sf_define(recipe, "CHANNELS", sf_channels(&node->input->tensor));
    sf_define(recipe, "ORDER", (int)node->rank->order);
    sf_define(recipe, "GREATEST", SF_GREATEST);
    sf_define(recipe, "MEDIAN", SF_MEDIAN);
    sf_define(recipe, "WIDTH", node->window.width);
    sf_define(recipe, "HEIGHT", node->window.height);
    sf_define(recipe, "ANCHOR_X", node->window.anchor_x);
    sf_define(recipe, "ANCHOR_Y", node->window.anchor_y);
}

sfumo_status sf_prepare_rank(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    const sf_node *node = step->nodes;
    sf_recipe recipe = {0};
    state->launch = launch_rank;
    state->channels = sf_channels(&node->input->tensor);
    state->lead = 1; /* the blocks that share a tile */
    bool is_median = node->rank->order == SF_MEDIAN;
    if (!in_registers(gpu, node, &recipe, state) &&
        !(is_median && by_sorting(gpu, node, &recipe, state))) {
        if (is_median)
            by_histograms(gpu, node, &recipe, state);
        else if (node->window.width == 1 && sf_is_rectangle(node))
            down_columns(gpu, node, &recipe, state);
        else
            SF_TRY(by_runs(gpu, step, &recipe, state));
    }
    define_rank(&recipe, node);
    sf_set_window(&state->arguments, node);
    sf_name_kernel(node, recipe.name, sizeof recipe.name);
    sf_take_batches(step, &recipe);
    return sf_build(gpu, &recipe, &state->kernels[0]);
}
