/* Boxes on bytes as running sums. See kernels/running_box.cl. */
#include "gpu/byte_windows.h"

enum {
    PIECE = 16,
    FEWEST_THREADS = 64,
    MOST_THREADS = 512,
    THREADS_AT_ONCE = 1024,
    SHARED_FOR_THREAD = 84
};
enum { PASSES = 3, COPIED_ROWS = 4, SUMMED_ROWS = 6 }; /* at once, in the first two */
enum { FEWEST_ROWS = 8, MOST_STRIPS_IN_WINDOW = 32 };

static int lead_of(const sf_node *node) {
    return (int)sf_round_up(
        (node->window.anchor_x + (int64_t)1) * sf_channels(&node->input->tensor), PIECE);
}

/* The samples that a block reads besides those that it writes. */
static int halo_of(const sf_node *node) {
    int64_t right = node->window.width - 1 - node->window.anchor_x;
    return lead_of(node) + (int)sf_round_up(right * sf_channels(&node->input->tensor), PIECE);
}

static int most_threads(const sf_gpu *gpu) {
    int threads = sf_block_threads(gpu, MOST_THREADS);
    while (threads * SHARED_FOR_THREAD > gpu->max_shared_bytes)
        threads /= 2;
    return threads;
}

bool sf_fits_running_box(const sf_gpu *gpu, const sf_node *node) {
    return sf_channels(&node->input->tensor) <= 4 &&
           halo_of(node) <= most_threads(gpu) * PIECE * 3 / 4;
}

/* The sums also have strips for the rows beyond the picture. */
static int64_t strips_of_sums(const sf_byte_sums *sums, int height) {
    return sf_ceil_div(height, sums->rows) + sums->height / sums->rows;
}

static sfumo_status launch_running_box(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    sf_arguments arguments = state->arguments;
    const sf_byte_sums *sums = &arguments.u.sums;
    const sfumo_tensor *in = &launch->input;
    const int height = sf_height(in);
    const int64_t grids[PASSES][2] = {
        {1, sf_ceil_div(height, COPIED_ROWS)},
        {sf_ceil_div(sums->span / PIECE, state->kernels[1]->threads), strips_of_sums(sums, height)},
        {sf_ceil_div((int64_t)sf_width(in) * sf_channels(in), sums->tile),
         sf_ceil_div(height, sums->rows)}};
    for (int pass = 0; pass < PASSES; pass++) {
        sf_dispatch dispatch = {state->kernels[pass], in, &launch->output, grids[pass][0],
                                grids[pass][1]};
        SF_TRY(sf_dispatch_kernel(gpu, step, launch, dispatch, &arguments));
    }
    return SFUMO_OK;
}

/* Cuts the picture into as many blocks as run at once. Returns their threads. */
static int cut_picture(const sf_gpu *gpu, const sf_node *node, sf_byte_sums *sums) {
    const sfumo_tensor *input = &node->input->tensor;
    int64_t samples = sf_round_up((int64_t)sf_width(input) * sf_channels(input), PIECE);
    int halo = halo_of(node), most = most_threads(gpu);
    int64_t across = sf_ceil_div(samples, most * PIECE - halo);
    sums->lead = lead_of(node);
    sums->span = (int)samples + halo;
    sums->tile = (int)sf_round_up(sf_ceil_div(samples, across), PIECE);
    int threads = (int)sf_round_up((sums->tile + halo) / PIECE, FEWEST_THREADS);
    /* Each count is another kernel, which only NVIDIA's compilers are quick to make. */
    if (threads > most || (threads > FEWEST_THREADS && !gpu->ptx))
        threads = most;
    int64_t strips = (int64_t)gpu->multiprocessors * (THREADS_AT_ONCE / threads) / across;
    int fewest = SF_MAX(FEWEST_ROWS, sums->height / MOST_STRIPS_IN_WINDOW);
    sums->rows = (int)SF_MAX(sf_ceil_div(sf_height(input), SF_MAX(strips, 1)), fewest);
    return threads;
}

sfumo_status sf_prepare_running_box(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"quads.h", "byte_lines.h", "running_box.cl", NULL};
    static const char *const names[PASSES] = {"sides", "strips", "running"};
    const sf_node *node = step->nodes;
    const int channels = sf_channels(&node->input->tensor),
              height = sf_height(&node->input->tensor);
    const sf_window *window = &node->window;
    sf_byte_sums *sums = &state->arguments.u.sums;
    state->launch = launch_running_box;
    for (int pass = 0; pass < PASSES; pass++) {
        sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, pass ? 128 : 256)};
        sf_name_variant(&recipe, node, names[pass]);
        sf_define_byte_window(&recipe, node, &state->arguments);
        sf_define(&recipe, "PASS", pass);
        if (pass < PASSES - 1) {
            sf_define(&recipe, "ROWS", pass ? SUMMED_ROWS : COPIED_ROWS);
        } else {
            recipe.threads = cut_picture(gpu, node, sums);
            sf_define(&recipe, "NEAR", (window->width - 1 - window->anchor_x) * channels % PIECE);
            sf_define(&recipe, "FAR", sums->lead - (window->anchor_x + 1) * channels);
        }
        sf_define(&recipe, "MIN_BLOCKS", THREADS_AT_ONCE / recipe.threads);
        SF_TRY(sf_build(gpu, &recipe, &state->kernels[pass]));
    }
    sf_format(step->name, sizeof step->name, "%s", state->kernels[PASSES - 1]->name);
    step->scratch = (height + 8 * strips_of_sums(sums, height)) * sums->span;
    return SFUMO_OK;
}
