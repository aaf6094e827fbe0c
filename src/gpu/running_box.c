/* Boxes on bytes as running sums. See kernels/running_box.cl. */
#include "gpu/byte_windows.h"

enum {
    PIECE = 16,
    FEWEST_THREADS = 64,
    MOST_THREADS = 512,
    THREADS_AT_ONCE = 1024,
    SHARED_FOR_THREAD = 84
};
enum { FEWEST_ROWS = 8, MOST_STRIPS_IN_WINDOW = 32 };

static int lead_of(const sf_node *node) {
    return (int)sf_round_up((node->window.anchor_x + 1L) * sf_channels(&node->input->tensor),
                            PIECE);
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

/* The first pass also has strips for the rows beyond the picture. */
static int64_t strips_of_sums(const sf_byte_sums *sums, int height) {
    return sf_ceil_div(height, sums->rows) + sf_ceil_div(sums->height, sums->rows);
}

static sfumo_status launch_running_box(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    sf_arguments arguments = state->arguments;
    const sf_byte_sums *sums = &arguments.u.sums;
    const sfumo_tensor *in = &launch->input;
    sf_dispatch first = {state->kernels[0], in, &launch->output,
                         strips_of_sums(sums, sf_height(in)),
                         sf_ceil_div(sums->span, 4L * state->kernels[0]->threads)};
    sf_dispatch second = {state->kernels[1], in, &launch->output,
                          sf_ceil_div((int64_t)sf_width(in) * sf_channels(in), sums->tile),
                          sf_ceil_div(sf_height(in), sums->rows)};
    SF_TRY(sf_dispatch_kernel(gpu, step, launch, first, &arguments));
    return sf_dispatch_kernel(gpu, step, launch, second, &arguments);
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
    const sf_node *node = step->nodes;
    int channels = sf_channels(&node->input->tensor), height = sf_height(&node->input->tensor);
    sf_byte_sums *sums = &state->arguments.u.sums;
    state->launch = launch_running_box;
    sf_format(step->name, sizeof step->name, "box_u8c%d_running", channels);

    sf_recipe first = {sources, "box_strip_sums", sf_block_threads(gpu, 128)};
    sf_define_byte_window(&first, node, &state->arguments);
    sf_define(&first, "MIN_BLOCKS", THREADS_AT_ONCE / first.threads);
    sf_define(&first, "PASS", SF_GPU_COLUMN_PASS);
    SF_TRY(sf_build(gpu, &first, &state->kernels[0]));

    sf_recipe second = {sources, "box_running"};
    sf_define_byte_window(&second, node, &state->arguments);
    second.threads = cut_picture(gpu, node, sums);
    step->scratch = (height + 8 * strips_of_sums(sums, height)) * sums->span;
    sf_define(&second, "PASS", SF_GPU_ROW_PASS);
    sf_define(&second, "NEAR", (node->window.width - 1 - node->window.anchor_x) * channels % PIECE);
    sf_define(&second, "FAR", sums->lead - (node->window.anchor_x + 1) * channels);
    sf_define(&second, "MIN_BLOCKS", THREADS_AT_ONCE / second.threads);
    return sf_build(gpu, &second, &state->kernels[1]);
}
