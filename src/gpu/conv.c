/* Convolutions: which of the four kernels serves a layer, and its weights in that kernel's order.
 */
#include <math.h>

#include "gpu/formula.h"
#include "gpu/network.h"

enum { BLOCK_WIDTH = 32, MAX_OUTPUTS = 64, WORD = 16, STAGES = 3, MAX_TAPS = 81, MAX_EXTENT = 17 };

#define LEAST_NORMAL_HALF 0x1p-14f

typedef struct design {
    const sf_layer *layer;
    int method;
    int pitch, sums, outputs; /* all the sums, padded to whole groups of `outputs` */
    int threads, dynamic_bytes;
    int rows, split;
} design;

static int64_t span_of(const sf_slide *slide, int positions) {
    return (int64_t)(positions - 1) * slide->stride + sf_extent(slide);
}

static int64_t patch_pixels(const sf_layer *layer, int height) {
    return span_of(&layer->slide[SF_X], BLOCK_WIDTH) * span_of(&layer->slide[SF_Y], height);
}

static bool has_stride(const sf_layer *layer) {
    return layer->slide[SF_Y].stride > 1 || layer->slide[SF_X].stride > 1;
}

/* Equal groups of at most `most` sums. */
static int share_of(const design *design, int most, int multiple) {
    return (int)sf_round_up(sf_ceil_div(design->sums, sf_ceil_div(design->sums, most)), multiple);
}

static bool try_wgmma(const sf_gpu *gpu, design *design) {
    enum { MAX_PIXEL_ROWS = 8 };
    const sf_layer *layer = design->layer;
    design->rows = 4;
    if (!gpu->has_warpgroups || has_stride(layer) || layer->slide[SF_X].taps > 5 ||
        span_of(&layer->slide[SF_Y], design->rows) > MAX_PIXEL_ROWS || layer->loads)
        return false;
    for (design->outputs = MAX_OUTPUTS; design->outputs >= WORD; design->outputs /= 2) {
        if (design->outputs > WORD &&
            sf_round_up(design->sums, design->outputs) * 3 > sf_round_up(design->sums, WORD) * 4)
            continue; /* over a quarter would be padding */
        int64_t weights =
            sf_round_up(sf_inputs(layer), WORD) * sf_taps(layer) * design->outputs * 2;
        for (int teams = design->outputs == MAX_OUTPUTS ? 2 : 3; teams >= 2;
             teams--) { /* as registers allow */
            int64_t patches = patch_pixels(layer, 2 * design->rows) * 2 * WORD * teams * STAGES;
            design->threads = 128 * teams;
            design->dynamic_bytes = (int)SF_MIN(weights + patches, INT32_MAX);
            if (design->dynamic_bytes <= gpu->max_dynamic_bytes)
                return true;
        }
    }
    return false;
}

static bool try_mma(const sf_gpu *gpu, design *design) {
    design->threads = 128;
    for (int most = MAX_OUTPUTS; most >= WORD; most /= 2) {
        for (design->rows = 4; design->rows >= 2; design->rows /= 2) {
            design->outputs = share_of(design, most, WORD);
            int64_t words = patch_pixels(design->layer, 2 * design->rows) +
                            (int64_t)sf_taps(design->layer) * design->outputs;
            design->dynamic_bytes = (int)SF_MIN(
                words * 2 * WORD * (sf_inputs(design->layer) > WORD ? 2 : 1), INT32_MAX);
            if (design->dynamic_bytes <= gpu->max_dynamic_bytes)
                return true;
        }
    }
    return false;
}

static bool try_tiled(const sf_gpu *gpu, design *design) {
    const sf_layer *layer = design->layer;
    design->rows = gpu->has_few_registers ? 2 : 4;
    for (int most = sf_block_threads(gpu, 4 * MAX_OUTPUTS) / 4;
         most >= SF_PLANE && !has_stride(layer); most /= 2) {
        design->outputs = share_of(design, most, SF_PLANE);
        design->threads = 4 * design->outputs;
        int64_t floats =
            patch_pixels(layer, 2 * design->rows) + (int64_t)sf_taps(layer) * design->outputs;
        if (floats * SF_MIN(sf_inputs(layer), SF_PLANE) * (int64_t)sizeof(float) + WORD <=
            gpu->max_shared_bytes)
            return true;
    }
    return false;
}

static design choose_design(const sf_gpu *gpu, const sf_step *step) {
    const sf_layer *layer = step->layer;
    int pitch = sf_pitch(layer, step->tiling->multiple);
    const design blank = {layer, SF_CONV_SPLIT, pitch, sf_phases(layer) * pitch};
    bool in_blocks =
        (layer->size[SF_Y] > 1 || layer->size[SF_X] > 1) && sf_taps(layer) <= MAX_TAPS &&
        SF_MAX(sf_extent(&layer->slide[SF_Y]), sf_extent(&layer->slide[SF_X])) <= MAX_EXTENT;
    bool in_halves = step->tiling->type == SFUMO_F16;
    bool (*const trials[])(const sf_gpu *, design *) = {
        [SF_CONV_TILED] = try_tiled, [SF_CONV_MMA] = try_mma, [SF_CONV_WGMMA] = try_wgmma};
    for (int method = in_halves ? SF_CONV_WGMMA : SF_CONV_TILED;
         in_blocks && method > SF_CONV_SPLIT; method--) {
        design made = blank;
        made.method = method;
        if (trials[method](gpu, &made))
            return made;
    }
    design made = blank;
    made.outputs = SF_PLANE;
    made.threads = sf_block_threads(gpu, gpu->max_shared_bytes > 20 << 10 ? 128 : 64);
    int64_t items = sf_taps(layer) * sf_ceil_div(sf_inputs(layer), SF_PLANE);
    for (made.split = 1; made.split < made.threads && made.split * INT64_C(2) < items;)
        made.split *= 2;
    return made;
}

static float weight_of(const design *design, int sum, int input, int tap) {
    int across = design->layer->slide[SF_X].taps;
    return sf_weight(design->layer, design->pitch, sum, input, tap / across, tap % across);
}

/* Whether f16 would keep only a few bits of even the largest weight. Kernels find those that are
 * too large. */
static bool has_tiny_weights(const design *design) {
    bool any = false;
    for (int sum = 0; sum < design->sums; sum++) {
        for (int input = 0; input < sf_inputs(design->layer); input++) {
            for (int tap = 0; tap < sf_taps(design->layer); tap++) {
                float size = fabsf(weight_of(design, sum, input, tap));
                if (size >= LEAST_NORMAL_HALF)
                    return false;
                any |= size > 0;
            }
        }
    }
    return any;
}

/* A fragment gives a thread two neighbouring columns of every 8. These become runs of sums. */
static int sum_in_column(const design *design, int column) {
    int run = design->outputs % 32 ? 4 : 8, within = column % (4 * run);
    return column - within + within % 8 / 2 * run + within / 8 * 2 + within % 2;
}

static int64_t padded_inputs(const design *design) {
    int inputs = sf_inputs(design->layer);
    return design->method >= SF_CONV_MMA ? sf_round_up(inputs, WORD)
           : inputs < SF_PLANE           ? inputs
                                         : sf_round_up(inputs, SF_PLANE);
}

/* As each kernel's file says. */
static void *pack_group(const design *design, int first, void *bytes) {
    const int taps = sf_taps(design->layer), inputs = (int)padded_inputs(design),
              outputs = design->outputs;
    const int planes = (int)sf_ceil_div(inputs, SF_PLANE);
    float *floats = bytes;
    uint16_t *halves = bytes;
    for (int64_t input = 0; input < inputs; input++) {
        for (int tap = 0; tap < taps; tap++) {
            for (int o = 0; o < outputs; o++) {
                if (design->method == SF_CONV_SPLIT)
                    floats[((input % 8 * taps + tap) * planes + input / 8) * 8 + o] =
                        weight_of(design, first + o, (int)input, tap);
                else if (design->method == SF_CONV_TILED)
                    floats[(input * taps + tap) * outputs + o] =
                        weight_of(design, first + o, (int)input, tap);
                else
                    halves[((((input / 16 * taps + tap) * outputs + o) / 8 * 2 + input / 8 % 2) *
                                8 +
                            o % 8) *
                               8 +
                           input % 8] =
                        sf_to_half(
                            weight_of(design, first + sum_in_column(design, o), (int)input, tap));
            }
        }
    }
    int64_t count = (int64_t)inputs * taps * outputs;
    return design->method >= SF_CONV_MMA ? (void *)(halves + count) : floats + count;
}

static void pack(void *bytes, const void *source) {
    const design *design = source;
    bytes = sf_pack_terms(design->layer, design->pitch, design->sums, bytes);
    for (int first = 0; first < design->sums; first += design->outputs)
        bytes = pack_group(design, first, bytes);
}

static void define_conv(sf_recipe *recipe, const design *design) {
    const sf_layer *layer = design->layer;
    const sf_slide *down = &layer->slide[SF_Y], *across = &layer->slide[SF_X];
    const struct {
        const char *name;
        int value;
    } values[] = {{"INPUTS", sf_inputs(layer)},
                  {"OUTPUTS", design->outputs},
                  {"SUMS", design->sums},
                  {"PITCH", design->pitch},
                  {"TAPS_Y", down->taps},
                  {"TAPS_X", across->taps},
                  {"STRIDE_Y", down->stride},
                  {"STRIDE_X", across->stride},
                  {"DILATION_Y", down->dilation},
                  {"DILATION_X", across->dilation},
                  {"FACTOR_Y", layer->shuffle.factor[SF_Y]},
                  {"FACTOR_X", layer->shuffle.factor[SF_X]},
                  {"ROWS", design->rows},
                  {"STAGES", STAGES},
                  {"SPLIT", design->split}};
    for (int i = 0; i < SF_COUNT(values); i++)
        sf_define(recipe, values[i].name, values[i].value);
}

sfumo_status sf_prepare_gpu_conv(sf_gpu *gpu, sf_step *step, sf_gpu_layer_step *state) {
    static const struct {
        const char *name, *sources[7];
    } methods[] = {
        {"split", {"features.h", "formula.h", "conv.h", "conv_split.cl"}},
        {"tiled", {"features.h", "formula.h", "conv.h", "conv_tiled.cl"}},
        {"mma",
         {"features.h", "formula.h", "conv.h", "tensor_cores.h", "conv_matrix.h", "conv_mma.cu"}},
        {"wgmma",
         {"features.h", "formula.h", "conv.h", "tensor_cores.h", "conv_matrix.h",
          "conv_wgmma.cu"}}};
    const sf_layer *layer = step->layer;
    design design = choose_design(gpu, step);
    if (design.method >= SF_CONV_MMA && has_tiny_weights(&design)) /* the planner takes fp32 then */
        return SF_FAIL(SFUMO_OVERFLOW, "its weights are too small for fp16");
    design.sums = (int)sf_round_up(design.sums, design.outputs);
    int64_t per_sum =
        padded_inputs(&design) * sf_taps(layer) * (design.method >= SF_CONV_MMA ? 2 : 4) +
        sf_term_bytes(layer, 1);
    uint64_t key = sf_hash(sf_conv_digest(layer, design.pitch),
                           (int[]){design.method, design.outputs}, 2 * sizeof(int));
    SF_TRY(sf_use_constant(&gpu->device, step, key, design.sums * per_sum, pack, &design));

    sf_recipe recipe = {methods[design.method].sources, .threads = design.threads,
                        .dynamic_bytes = design.dynamic_bytes};
    sf_format(recipe.name, sizeof recipe.name, "conv_%dto%d_%dx%d_%s", sf_inputs(layer),
              layer->size[SF_C], layer->slide[SF_X].taps, layer->slide[SF_Y].taps,
              methods[design.method].name);
    sf_define_features(&recipe, step);
    define_conv(&recipe, &design);
    state->method = design.method;
    state->groups = design.sums / design.outputs;
    state->width = design.method == SF_CONV_SPLIT ? 4 * design.threads / design.split : BLOCK_WIDTH;
    state->height = 2 * design.rows;
    return sf_build(gpu, &recipe, &state->kernels[0]);
}

void sf_place_gpu_conv(const sf_gpu *gpu, const sf_step *step, const sf_layer_launch *launch,
                       sf_gpu_layer *arguments, sf_grid *grid) {
    const sf_gpu_layer_step *state = step->state;
    int *count = arguments->count;
    count[SF_N] = launch->out.size[SF_N];
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        sf_sweep sweep = sf_sweep_along(step->layer, launch, axis);
        count[axis] = sweep.count;
        arguments->first_input[axis] = sweep.first_input;
        arguments->first_output[axis] = sweep.first_output;
    }
    /* Kernels multiply by the zeros between groups too. */
    grid->work += sf_layer_flops(step->layer, launch->out.size) * step->layer->weights.groups;
    if (state->method == SF_CONV_SPLIT) {
        grid->across = sf_ceil_div((int64_t)count[SF_N] * count[SF_Y] * count[SF_X], state->width);
        grid->down = state->groups;
        return;
    }
    grid->across = sf_ceil_div(count[SF_X], state->width);
    grid->down = count[SF_N] * sf_ceil_div(count[SF_Y], state->height);
    if (state->method == SF_CONV_WGMMA) {
        grid->across = sf_clamp(gpu->multiprocessors / state->groups, 1, grid->across * grid->down);
        grid->down = 1;
        grid->work = 0; /* its blocks share the job out themselves, and Hopper has no display */
    }
    grid->across *= state->groups;
}
