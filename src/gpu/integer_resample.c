/* SF_INTEGER_RESAMPLE: a kernel for each pass, and between them the rows that the second reads. */
#include "gpu/gpu.h"
#include "ir/kinds.h"
#include "ir/resample.h"

enum { ROWS = 4, RUN = 4, ACROSS = 32 }; /* the last is a block's threads along a row */

static sf_span rows_read(const sf_node *node) {
    return sf_kind_of(node)->needs(node, 0, (sf_span){0, node->resample.height});
}

/* Of one item. Returns its size in bytes. */
static int64_t lay_out_middle(const sf_node *node, sfumo_tensor *middle) {
    const int channels = sf_channels(&node->input->tensor), width = node->resample.width;
    *middle = sfumo_picture(NULL, SFUMO_U8, width, rows_read(node).count, channels,
                            sf_round_up((int64_t)width * channels, 16));
    return middle->shape[0] * middle->strides[0];
}

/* Each axis has its weights and then its spans, in a multiple of 16 bytes. */
static int64_t place_axis(const sf_axis *axis, int count, int64_t start, sf_gpu_axis *placed) {
    int taps = (int)sf_round_up(axis->taps, 4);
    *placed = (sf_gpu_axis){start + (int64_t)4 * count * taps, start, taps};
    return sf_round_up(placed->spans + count * (int64_t)sizeof(sf_span), 16);
}

static void write_axis(char *bytes, const sf_axis *axis, int count, int origin,
                       const sf_gpu_axis *placed) {
    int32_t *weights = (int32_t *)(bytes + placed->weights);
    sf_span *spans = (sf_span *)(bytes + placed->spans);
    for (int i = 0; i < count; i++) {
        spans[i] = (sf_span){axis->spans[i].first - origin, axis->spans[i].count};
        for (int n = 0; n < placed->taps; n++)
            *weights++ = n < spans[i].count ? sf_whole_weight(axis, i, n) : 0;
    }
}

static sfumo_status use_tables(sf_gpu *gpu, sf_step *step, sf_arguments *arguments) {
    const sf_resample *resample = &step->nodes->resample;
    sf_gpu_axis *x = &arguments->u.resample.x, *y = &arguments->u.resample.y;
    int64_t size = place_axis(&resample->x, resample->width, 0, x);
    size = place_axis(&resample->y, resample->height, size, y);
    sf_heap heap = {0};
    char *bytes = sf_heap_new(&heap, 1, (size_t)size);
    if (!bytes)
        return SF_OUT_OF_MEMORY();
    write_axis(bytes, &resample->x, resample->width, 0, x);
    write_axis(bytes, &resample->y, resample->height, resample->y.spans->first, y);
    sfumo_status status = sf_use_parts(gpu, step, &(sf_parts){{bytes}, {(size_t)size}});
    sf_heap_free(&heap);
    return status;
}

static sfumo_status launch_passes(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const sf_gpu_step *state = step->state;
    const sf_span rows = rows_read(step->nodes);
    const int lines = state->kernels[0]->threads / ACROSS;
    sfumo_tensor in = launch->input, middle;
    in.offset += rows.first * in.strides[0];
    in.shape[0] -= rows.first;
    sf_launch first = *launch, second = *launch;
    *first.output_steps = *second.input_steps = lay_out_middle(step->nodes, &middle);
    middle.data = launch->scratch.data;
    middle.offset = launch->scratch.offset;
    sf_arguments arguments = state->arguments;
    sf_dispatch across = {state->kernels[0], &in, &middle, sf_ceil_div(sf_width(&middle), ACROSS),
                          sf_ceil_div(rows.count, (int64_t)lines * ROWS)};
    sf_dispatch down = {state->kernels[1], &middle, &launch->output,
                        sf_ceil_div(middle.shape[1] * middle.strides[1], (int64_t)ACROSS * RUN),
                        sf_ceil_div(sf_height(&launch->output), lines)};
    SF_TRY(sf_dispatch_kernel(gpu, step, &first, across, &arguments));
    return sf_dispatch_kernel(gpu, step, &second, down, &arguments);
}

sfumo_status sf_prepare_integer_resample(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"quads.h", "pixels.h", "integer_resample.cl", NULL};
    const int channels = sf_channels(&step->nodes->input->tensor);
    state->launch = launch_passes;
    SF_TRY(use_tables(gpu, step, &state->arguments));
    sf_name_kernel(step->nodes, step->name, sizeof step->name);
    for (int down = 0; down < 2; down++) {
        sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, 128)};
        sf_take_batches(step, &recipe);
        sf_format(recipe.name, sizeof recipe.name, "%.50s_%s", step->name,
                  down ? "down" : "across");
        sf_define_plain_pixels(&recipe, SFUMO_U8, SFUMO_U8, channels);
        sf_define(&recipe, "DOWN", down);
        sf_define(&recipe, "ACROSS", ACROSS);
        sf_define(&recipe, "ROWS", ROWS);
        sf_define(&recipe, "WEIGHT_BITS", SF_WEIGHT_BITS);
        SF_TRY(sf_build(gpu, &recipe, &state->kernels[down]));
    }
    step->scratch = lay_out_middle(step->nodes, &(sfumo_tensor){0}) * step->items;
    return SFUMO_OK;
}
