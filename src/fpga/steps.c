/* Which nodes the FPGA program can run, and running them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "fpga/board.h"
#include "ir/doubles.h"

typedef struct board_step {
    sfumo_status (*launch)(sf_gpu *gpu, const sf_step *step, const sf_launch *launch);
    const sf_gpu_kernel *kernel;
    sf_fpga_shape shape;
    sf_fpga_strip strip; /* what is the same for every strip and run */
    uint64_t *keys;      /* room on the host for all the peaks, */
    float (*table)[3];   /* and for the strongest */
} board_step;

/* ---- Choosing a kernel ---- */

/* Tap `i` of a filter: row by row; or along the row, then down the column. */
static double tap_of(const sf_node *node, int i) {
    int width = node->window.width;
    switch (node->kind) {
    case SF_DENSE: return node->dense.taps[i];
    case SF_SEPARABLE:
        return i < width ? node->separable.row[i] : node->separable.column[i - width];
    case SF_INTEGER_SEPARABLE:
        return i < width ? node->integer_taps.row[i] : node->integer_taps.column[i - width];
    default: return 1;
    }
}

static double start_of(const sf_node *node) {
    switch (node->kind) {
    case SF_DENSE: return node->dense.delta;
    case SF_SEPARABLE: return node->separable.delta;
    case SF_INTEGER_SEPARABLE: return (double)node->integer_taps.bias;
    default: return 0;
    }
}

/* The most that some taps multiply a sample by, or at least 1; infinite unless they are whole. */
static double gain_of(const sf_node *node, int first, int count) {
    double gain = 0;
    for (int i = first; i < first + count; i++)
        gain += tap_of(node, i) == rint(tap_of(node, i)) ? fabs(tap_of(node, i)) : INFINITY;
    return fmax(gain, 1);
}

static bool has_real_sums(const sf_node *node) {
    return node->kind == SF_SEPARABLE || node->kind == SF_DENSE;
}

/* Whether the integer kernels give a filter's result. Float sums do not round up to 2^24. */
static bool suits_integers(const sf_fpga_design *design, const sf_node *node) {
    sfumo_type type = node->input->tensor.type;
    int width = node->window.width, height = node->window.height;
    double start = start_of(node);
    double gain = node->kind == SF_DENSE ? gain_of(node, 0, width * height)
                                         : gain_of(node, 0, width) * gain_of(node, width, height);
    double limit = has_real_sums(node) ? 0x1p24 : design->bits == 8 ? 0x1p31 : 0x1p63;
    return 8 * sf_size_of(type) <= design->bits && start == rint(start) &&
           (start != 0 || !signbit(start)) &&
           (sf_types[type].high + 1) * gain + fabs(start) < limit;
}

static const char *choose_filter(const sf_fpga_design *design, const sf_node *node,
                                 sf_fpga_kernel *kernel) {
    bool dense = node->kind == SF_DENSE;
    sf_fpga_kernel whole = dense ? SF_FPGA_FILTER : SF_FPGA_SEPARABLE;
    sf_fpga_kernel real = dense ? SF_FPGA_FILTER_FLOAT : SF_FPGA_SEPARABLE_FLOAT;
    bool exact = suits_integers(design, node);
    *kernel = has_real_sums(node) && !(exact && sf_fpga_has(design, whole)) ? real : whole;
    if (node->kind == SF_SEPARABLE && node->separable.sharpen != 0)
        return "no kernel sharpens";
    if (SF_MAX(node->window.width, node->window.height) > (dense ? design->side : design->taps))
        return dense ? "the window is larger than --max-filter" : "more taps than --max-taps";
    if (sf_channels(&node->input->tensor) > design->channels)
        return "more channels than --max-channels";
    return *kernel == whole && !exact ? "the samples or sums need --max-bits 16" : NULL;
}

/* One kernel finds a SUSAN's plain peaks, and there is none for either alone. */
static const char *choose_corners(const sf_fpga_design *design, const sf_node *susan) {
    const sf_node *peaks = sf_root(susan->output)->last_reader;
    if (susan->kind != SF_SUSAN || peaks != susan + 1 || peaks->kind != SF_PEAKS)
        return "the kernel corners takes only --method susan, without no-data";
    if (peaks->peaks.quality || peaks->peaks.spacing)
        return "the kernel corners takes no --quality or --min-distance";
    return susan->susan.radius > design->radius ? "the radius is above --max-radius" : NULL;
}

/* Sets `kernel`, or returns why none will do. */
static const char *choose(const sf_fpga_design *design, const sf_node *node,
                          sf_fpga_kernel *kernel) {
    static const char *const missing[] = {
        "built without the kernel separable",       "built without the kernel filter",
        "built without the kernel separable_float", "built without the kernel filter_float",
        "built without the kernel corners",         "built without the kernel slice"};
    const char *fault = NULL;
    switch (node->kind) {
    case SF_SEPARABLE:
    case SF_INTEGER_SEPARABLE:
    case SF_BOX:
    case SF_DENSE: fault = choose_filter(design, node, kernel); break;
    case SF_PEAKS:
    case SF_SUSAN:
        *kernel = SF_FPGA_CORNERS;
        fault = choose_corners(design, node->kind == SF_PEAKS ? node->input->last_writer : node);
        break;
    case SF_COPY: *kernel = SF_FPGA_SLICE; break;
    default: return "no FPGA kernel does this";
    }
    return fault || sf_fpga_has(design, *kernel) ? fault : missing[*kernel];
}

const char *sf_board_declines(const sfumo_device *device, const sf_node *node) {
    sf_fpga_kernel kernel;
    if (sf_in_doubles(node))
        return "it computes in f64";
    return choose(&((const sf_board *)device)->design, node, &kernel);
}

/* ---- Launching ---- */

static sfumo_status launch_kernel(sf_gpu *gpu, const sf_step *step, const sf_launch *launch,
                                  const void *arguments) {
    void *scratch = launch->scratch.data;
    void *buffers[] = {launch->input.data, launch->output.data,
                       step->constant ? step->constant->bytes.data : scratch, scratch};
    return sf_gpu_launch(gpu, ((const board_step *)step->state)->kernel, 1, 1, buffers, arguments,
                         launch->seconds);
}

static sf_fpga_view view_of(const sfumo_tensor *picture) {
    return (sf_fpga_view){picture->offset,
                          picture->strides[0],
                          picture->strides[1],
                          sf_channel_stride(picture),
                          sf_width(picture),
                          sf_height(picture),
                          sf_is_packed_from(picture, 1)};
}

static sfumo_status launch_strips(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const board_step *state = step->state;
    sf_fpga_strip strip = state->strip;
    strip.in = view_of(&launch->input);
    strip.out = view_of(&launch->output);
    strip.keys = launch->scratch.offset;
    int lanes = state->shape.lanes, samples = strip.in.width * strip.channels;
    int most = sf_fpga_strip_samples(&((sf_board *)gpu)->design, lanes);
    for (; strip.first < samples; strip.first += most, strip.left += most) {
        strip.end = SF_MIN(strip.first + most, samples);
        strip.turns = sf_fpga_turns(strip.end - strip.first, strip.lead, lanes);
        SF_TRY(launch_kernel(gpu, step, launch, &strip));
    }
    return SFUMO_OK;
}

static int rising(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Peaks are few, and sorting does not stream, so the host orders them. */
static sfumo_status launch_corners(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    const board_step *state = step->state;
    const sfumo_tensor *scratch = &launch->scratch;
    uint32_t count = 0, width = (uint32_t)sf_width(&launch->input);
    SF_TRY(launch_strips(gpu, step, launch));
    SF_TRY(sf_gpu_fetch(gpu, scratch->data, scratch->offset, &count, sizeof count));
    if (count > sf_most_peaks(&launch->input))
        return SF_FAIL(SFUMO_DEVICE_ERROR, "it reports %u corners, more than can exist", count);
    if (!(*launch->rows = SF_MIN(count, launch->output.shape[0])))
        return SFUMO_OK;
    SF_TRY(sf_gpu_fetch(gpu, scratch->data, scratch->offset + SF_FPGA_FIRST_KEY, state->keys,
                        count * sizeof *state->keys));
    qsort(state->keys, count, sizeof *state->keys, rising);
    for (int64_t row = 0; row < *launch->rows; row++) {
        uint32_t position = (uint32_t)state->keys[row], bits = ~(uint32_t)(state->keys[row] >> 32);
        uint32_t x = position % width, y = position / width;
        state->table[row][0] = (float)x;
        state->table[row][1] = (float)y;
        memcpy(&state->table[row][2], &bits, sizeof bits);
    }
    sfumo_tensor written = launch->output;
    written.shape[0] = *launch->rows;
    sfumo_tensor table = sf_packed(&written);
    table.data = state->table;
    return sf_gpu_copy(gpu, &table, &written);
}

static sfumo_status launch_slice(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    sf_copy axes = sf_merge_axes(&launch->input, &launch->output);
    sf_fpga_copy copy = {launch->input.offset, launch->output.offset, axes.element};
    int axis = axes.rank - 1;
    if (axes.from[axis] == axes.element && axes.to[axis] == axes.element)
        copy.run *= axes.shape[axis--];
    copy.turns = sf_ceil_div(copy.run, SF_FPGA_COPY_WORD);
    int64_t from_span = 0, to_span = 0;
    for (int i = 0; axis >= 0; i++, axis--) {
        copy.turns *= copy.shape[i] = axes.shape[axis];
        copy.from_jump[i] = axes.from[axis] - from_span;
        copy.to_jump[i] = axes.to[axis] - to_span;
        from_span += (axes.shape[axis] - 1) * axes.from[axis];
        to_span += (axes.shape[axis] - 1) * axes.to[axis];
    }
    return launch_kernel(gpu, step, launch, &copy);
}

sfumo_status sf_board_launch(sfumo_device *device, const sf_step *step, const sf_launch *launch) {
    SF_TRY(sf_gpu_health((sf_gpu *)device));
    return ((const board_step *)step->state)->launch((sf_gpu *)device, step, launch);
}

/* ---- Preparing ---- */

static sf_fpga_strip first_strip(const sf_node *node, const sf_window *window, int lanes) {
    const sfumo_tensor *input = &node->input->tensor;
    int channels = sf_channels(input), lead = sf_fpga_lead(window->width, channels, lanes);
    sf_fpga_strip strip = {
        .left = (window->width - 1 - window->anchor_x) * channels - lead * lanes,
        .top = -window->anchor_y,
        .rows = sf_height(input) + window->height - 1,
        .lead = lead,
        .width = window->width,
        .height = window->height,
        .channels = channels,
        .border = (int)window->border,
        .in_type = (int)input->type,
        .out_type = (int)node->output->tensor.type,
    };
    sf_store(input->type, &strip.outside, window->outside);
    return strip;
}

static sfumo_status prepare_corners(sf_step *step, board_step *state, sf_heap *heap) {
    const sf_node *susan = step->nodes, *peaks = susan + 1;
    int side = state->shape.side;
    state->launch = launch_corners;
    state->strip =
        first_strip(susan, &(sf_window){side, side, side / 2, side / 2, SFUMO_BORDER_REPLICATE},
                    state->shape.lanes);
    state->strip.radius = susan->susan.radius;
    state->strip.reciprocal = susan->susan.reciprocal;
    state->strip.geom = susan->susan.geom;
    state->strip.margin = peaks->peaks.margin;
    size_t most = (size_t)sf_most_peaks(&susan->input->tensor);
    step->scratch = SF_FPGA_FIRST_KEY + (int64_t)(most * sizeof *state->keys);
    state->keys = sf_heap_new(heap, most, sizeof *state->keys);
    state->table =
        sf_heap_new(heap, (size_t)peaks->output->tensor.shape[0] + 1, sizeof *state->table);
    return state->keys && state->table ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static void copy_taps(void *bytes, const void *taps) {
    memcpy(bytes, ((const sf_bytes *)taps)->data, ((const sf_bytes *)taps)->size);
}

/* Lays the taps out at the end of the kernel's window, as filter.cl takes them. */
static sfumo_status use_taps(sf_gpu *gpu, sf_step *step, int side, bool real, sf_heap *heap) {
    const sf_node *node = step->nodes;
    int width = node->window.width, height = node->window.height;
    bool dense = node->kind == SF_DENSE;
    sf_bytes taps = {.size = sizeof(float) * (size_t)(dense ? side * side : 2 * side)};
    if (!(taps.data = sf_heap_new(heap, 1, taps.size)))
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < (dense ? width * height : width + height); i++) {
        int at = dense       ? (side - height + i / width) * side + side - width + i % width
                 : i < width ? side - width + i
                             : 2 * side - height + i - width;
        if (real)
            ((float *)taps.data)[at] = (float)tap_of(node, i);
        else
            ((int32_t *)taps.data)[at] = (int32_t)tap_of(node, i);
    }
    return sf_use_constant(&gpu->device, step, sf_hash(SF_HASH_SEED, taps.data, taps.size),
                           (int64_t)taps.size, copy_taps, &taps);
}

static sfumo_status prepare_filter(sf_gpu *gpu, sf_step *step, bool real, sf_heap *heap) {
    const sf_node *node = step->nodes;
    board_step *state = step->state;
    state->launch = launch_strips;
    state->strip = first_strip(node, &node->window, state->shape.lanes);
    if (real)
        state->strip.delta = (float)start_of(node);
    else
        state->strip.bias = (int64_t)start_of(node);
    if (node->kind == SF_INTEGER_SEPARABLE)
        state->strip.shift = node->integer_taps.shift;
    if (node->kind == SF_BOX) {
        state->strip.area = node->window.width * node->window.height;
        state->strip.reciprocal = 1.0f / (float)state->strip.area;
    }
    return use_taps(gpu, step, state->shape.side, real, heap);
}

sfumo_status sf_board_prepare(sfumo_device *device, sf_step *step, sf_heap *heap) {
    sf_board *board = (sf_board *)device;
    SF_TRY(sf_gpu_health(&board->gpu));
    sf_fpga_kernel kernel;
    const char *fault = choose(&board->design, step->nodes, &kernel);
    if (fault)
        return SF_FAIL(SFUMO_DEVICE_ERROR, "%s: %s", step->nodes->label, fault);
    board_step *state = step->state = sf_heap_new(heap, 1, sizeof *state);
    if (!state)
        return SF_OUT_OF_MEMORY();
    state->kernel = &board->kernels[kernel];
    sf_format(step->name, sizeof step->name, "%s", board->kernels[kernel].name);
    if (kernel == SF_FPGA_SLICE) {
        state->launch = launch_slice;
        return SFUMO_OK;
    }
    state->shape = sf_fpga_shape_of(&board->design, kernel);
    return kernel == SF_FPGA_CORNERS
               ? prepare_corners(step, state, heap)
               : prepare_filter(&board->gpu, step, kernel > SF_FPGA_FILTER, heap);
}
