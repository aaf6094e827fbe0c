/* Resampling and separable filters, as two passes of pass.comp with floats between them. */
#include <math.h>

#include "gpu/expression.h"
#include "gpu/vulkan/nodes.h"

enum { DOWN, ACROSS };

typedef struct pass {
    int32_t size, taps, anchor, border;
    int32_t spans, weights; /* in words from the start of the table; a filter has no spans */
    float start, outside;
} pass;

enum { FIRST_WORD = 2 * sizeof(pass) / sizeof(float) }; /* after the two passes */

static sfumo_status use_filter(sf_gpu *gpu, sf_step *step) {
    const sf_window *window = &step->nodes->window;
    const sf_separable *filter = &step->nodes->separable;
    const sfumo_tensor *input = &step->nodes->input->tensor;
    const int border = (int)window->border;
    float column = 0; /* what the second pass meets beyond a constant border */
    for (int j = 0; j < window->height; j++)
        column = fmaf(filter->column[j], window->outside, column);
    const pass passes[] = {{sf_height(input), window->height, window->anchor_y, border, 0,
                            FIRST_WORD, 0, window->outside},
                           {sf_width(input), window->width, window->anchor_x, border, 0,
                            FIRST_WORD + window->height, filter->delta, column}};
    return sf_use_parts(gpu, step,
                        &(sf_parts){{passes, filter->column, filter->row},
                                    {sizeof passes, (size_t)window->height * sizeof(float),
                                     (size_t)window->width * sizeof(float)}});
}

static sfumo_status use_resampling(sf_gpu *gpu, sf_step *step) {
    const sf_node *node = step->nodes;
    pass passes[2];
    sf_parts parts = {{passes}, {sizeof passes}};
    int64_t words = FIRST_WORD;
    for (int axis = DOWN; axis <= ACROSS; axis++) {
        const sf_axis *table = axis == DOWN ? &node->resample.y : &node->resample.x;
        const int64_t outputs = node->output->tensor.shape[axis];
        passes[axis] =
            (pass){(int)node->input->tensor.shape[axis], table->taps, .spans = (int32_t)words,
                   .weights = (int32_t)(words + 2 * outputs), .start = -0.0f};
        parts.data[1 + 2 * axis] = table->spans;
        parts.size[1 + 2 * axis] = (size_t)outputs * sizeof *table->spans;
        parts.data[2 + 2 * axis] = table->weights;
        parts.size[2 + 2 * axis] = (size_t)(outputs * table->taps) * sizeof *table->weights;
        words += outputs * (2 + table->taps);
    }
    if (words > INT32_MAX)
        return SF_FAIL(SFUMO_NO_MEMORY, "the weights of %s take more than 8 GiB", node->label);
    return sf_use_parts(gpu, step, &parts);
}

static sfumo_tensor between_passes(const sf_node *node) {
    const sfumo_tensor *input = &node->input->tensor;
    return sfumo_picture(NULL, SFUMO_F32, sf_width(input), sf_height(&node->output->tensor),
                         sf_channels(input), 0);
}

static sfumo_status launch_pass(sf_gpu *gpu, const sf_step *step, int axis,
                                const sfumo_tensor *from, const sfumo_tensor *to, double *seconds) {
    const sf_gpu_kernel *kernel = ((const sf_gpu_step *)step->state)->kernels[axis];
    sf_port_arguments arguments = {.width = sf_width(to), .strips = sf_height(to)};
    void *buffers[SF_KERNEL_PORTS] = {sf_describe_port(gpu, from, 0, &arguments.u.ports[0]),
                                      sf_describe_port(gpu, to, 0, &arguments.u.ports[1])};
    buffers[SF_KERNEL_PORTS - 1] = step->constant->bytes.data;
    const sf_grid grid = {sf_ceil_div((int64_t)sf_width(to) * sf_channels(to), kernel->threads),
                          sf_height(to), SF_SAMPLE_WORK * sf_step_flops(step)};
    return sf_launch_grid(gpu, kernel, grid, buffers, &arguments.first_block, seconds);
}

static sfumo_status launch(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    sfumo_tensor between = between_passes(step->nodes);
    between.data = launch->scratch.data;
    between.offset = launch->scratch.offset;
    SF_TRY(launch_pass(gpu, step, DOWN, &launch->input, &between, launch->seconds));
    return launch_pass(gpu, step, ACROSS, &between, &launch->output, launch->seconds);
}

sfumo_status sf_prepare_vulkan_passes(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"pass.comp", NULL};
    const sf_node *node = step->nodes;
    const sfumo_tensor between = between_passes(node);
    SF_TRY((node->kind == SF_RESAMPLE ? use_resampling : use_filter)(gpu, step));
    step->scratch = sf_packed_size(&between);
    state->launch = launch;
    for (int axis = DOWN; axis <= ACROSS; axis++) {
        sf_recipe recipe = {sources, "weighted_passes", sf_block_threads(gpu, 256),
                            .argument_bytes = sizeof(sf_port_arguments), .has_ports = true};
        sf_define(&recipe, "AXIS", axis);
        sf_define(&recipe, "CHANNELS", sf_channels(&between));
        sf_define(&recipe, "IN_TYPE", axis == DOWN ? (int)node->input->tensor.type : SFUMO_F32);
        sf_define(&recipe, "OUT_TYPE", axis == DOWN ? SFUMO_F32 : (int)node->output->tensor.type);
        SF_TRY(sf_build(gpu, &recipe, &state->kernels[axis]));
    }
    return SFUMO_OK;
}
