/* Which kernel serves a convolution, and in what shape. */
#include "gpu/conv.h"
#include "gpu/formula.h"

enum { USUAL_WIDTH = 32, MAX_OUTPUTS = 64, MAX_UNROLLED_TAPS = 49 };

static bool has_stride(const sf_layer *layer) {
    return layer->slide[SF_Y].stride > 1 || layer->slide[SF_X].stride > 1;
}

bool sf_has_many_taps(const sf_layer *layer) {
    return sf_taps(layer) > MAX_UNROLLED_TAPS;
}

bool sf_is_pointwise(const sf_layer *layer) {
    return sf_taps(layer) == 1 && !has_stride(layer);
}

static int64_t covered_by(const sf_layer *layer, int width, int height) {
    const int *factor = layer->shuffle.factor;
    return sf_round_up(sf_ceil_div(layer->size[SF_X], factor[SF_X]), width) *
           sf_round_up(sf_ceil_div(layer->size[SF_Y], factor[SF_Y]), height);
}

/* Another shape is another kernel to compile, so it has to spare a third of the work. */
void sf_shape_tile(sf_conv_design *design, int area, int usual, int widest) {
    int64_t least = covered_by(design->layer, usual, area / usual) * 2 / 3;
    design->width = usual;
    for (int width = SF_MIN(area, widest); width && sf_is_pointwise(design->layer); width /= 2) {
        int64_t covered = covered_by(design->layer, width, area / width);
        if (covered < least) {
            least = covered;
            design->width = width;
        }
    }
    design->height = area / design->width;
}

int64_t sf_patch_span(const sf_conv_design *design, int axis) {
    const sf_slide *slide = &design->layer->slide[axis];
    return (int64_t)((axis == SF_X ? design->width : design->height) - 1) * slide->stride +
           sf_extent(slide);
}

static int64_t patch_pixels(const sf_conv_design *design) {
    return sf_patch_span(design, SF_Y) * sf_patch_span(design, SF_X);
}

int sf_share_of_sums(const sf_conv_design *design, int most, int multiple) {
    if (design->bundle)
        return design->bundle;
    return (int)sf_round_up(sf_ceil_div(design->sums, sf_ceil_div(design->sums, most)), multiple);
}

int sf_fetched_pieces(const sf_conv_design *design, int registers) {
    int run = sf_run_length(design), each = SF_MAX(sf_further_operands(design->layer), 1) * run / 2;
    return (int)sf_clamp(registers / each, 0, design->rows * design->outputs / 2 / run);
}

static bool design_mma(const sf_gpu *gpu, sf_conv_design *design) {
    enum { WARPS = 4, SPARE_REGISTERS = 16 };
    const sf_layer *layer = design->layer;
    const int columns = layer->slide[SF_X].taps;
    if (!gpu->has_tensor_cores)
        return false;
    design->threads = 32 * WARPS;
    design->inputs = (int)sf_round_up(design->own_inputs, SF_CHUNK);
    design->held = sf_has_many_taps(layer) ? 1 : columns;
    for (int most = MAX_OUTPUTS; most >= SF_CHUNK; most /= 2) {
        for (design->rows = 4; design->rows >= 2; design->rows /= 2) {
            design->outputs = sf_share_of_sums(design, most, SF_CHUNK);
            design->fetched = sf_fetched_pieces(design, SPARE_REGISTERS);
            sf_shape_tile(design, WARPS * 16 * design->rows, USUAL_WIDTH, INT32_MAX);
            int patches = design->inputs > SF_CHUNK ? 2 : 1,
                parts = design->held < columns ? 2 : patches;
            int64_t bytes = patches * patch_pixels(design) * SF_CHUNK * 2 +
                            parts * sf_chunk_bytes(design) / columns * design->held;
            design->dynamic_bytes = (int)SF_MIN(bytes, INT32_MAX);
            if (bytes <= gpu->max_dynamic_bytes)
                return true;
        }
    }
    return false;
}

/* Holding more channels spares barriers. Less than a plane is for kernels with many taps. */
static bool design_tiled(const sf_gpu *gpu, sf_conv_design *design) {
    enum { MOST_HELD = 32 };
    const sf_layer *layer = design->layer;
    const int inputs = sf_inputs(layer);
    const bool is_large = sf_has_many_taps(layer);
    if (has_stride(layer) && !gpu->driver->shaders)
        return false;
    design->rows = gpu->has_few_registers || design->is_packed || has_stride(layer) ? 4 : 8;
    sf_shape_tile(design, 32 * design->rows, USUAL_WIDTH, INT32_MAX);
    for (int most = sf_block_threads(gpu, 4 * MAX_OUTPUTS) / 4; most >= SF_PLANE; most /= 2) {
        design->outputs = sf_share_of_sums(design, most, SF_PLANE);
        design->threads = 4 * design->outputs;
        int64_t floats = patch_pixels(design) + (int64_t)sf_taps(layer) * design->outputs;
        int held = is_large ? 1 : SF_PLANE;
        if (sf_is_pointwise(layer) && inputs >= 2 * MOST_HELD)
            held = (int)sf_clamp(design->outputs / 16 * SF_PLANE, SF_PLANE, MOST_HELD);
        for (; held >= (is_large ? 1 : SF_PLANE); held -= SF_PLANE) {
            design->held = SF_MIN(held, inputs);
            design->inputs = (int)sf_round_up(inputs, design->held);
            if ((floats * design->held + 4) * (int64_t)sizeof(float) <= gpu->max_shared_bytes)
                return true;
        }
    }
    return false;
}

static bool design_split(const sf_gpu *gpu, sf_conv_design *design) {
    int inputs = sf_inputs(design->layer);
    design->outputs = SF_PLANE;
    design->inputs = inputs < SF_PLANE ? inputs : (int)sf_round_up(inputs, SF_PLANE);
    design->threads = sf_block_threads(gpu, gpu->max_shared_bytes > 20 << 10 ? 128 : 64);
    int64_t items = sf_taps(design->layer) * sf_ceil_div(inputs, SF_PLANE);
    for (design->split = 1; design->split < design->threads && design->split * INT64_C(2) < items;)
        design->split *= 2;
    design->width = 4 * design->threads / design->split;
    return true;
}

static bool design_depthwise(const sf_gpu *gpu, sf_conv_design *design) {
    enum { MOST_HELD = 9 };
    const sf_slide *down = &design->layer->slide[SF_Y];
    bool shares_pixels = sf_extent(down) <= MOST_HELD && down->stride < down->taps;
    design->outputs = (int)sf_round_up(design->sums, SF_PLANE);
    design->inputs = 1;
    design->threads = sf_block_threads(gpu, 128);
    design->held = shares_pixels ? down->taps : 1;
    design->rows = !shares_pixels ? 1 : gpu->has_few_registers ? 2 : 4;
    if (sf_taps(design->layer) > MOST_HELD)
        design->unrolled_columns = 1;
    return true;
}

/* Finds the fewest sums that are whole groups of the layer, and whose inputs are whole chunks. */
static void bundle_groups(sf_conv_design *design) {
    const sf_layer *layer = design->layer;
    const int groups = layer->weights.groups, inputs = sf_inputs(layer);
    if (groups < 2 || sf_phases(layer) > 1 || layer->size[SF_C] != layer->weights.outputs)
        return;
    const int each = layer->weights.outputs / groups;
    for (int sums = SF_CHUNK; sums <= MAX_OUTPUTS && !design->bundle; sums += SF_CHUNK) {
        int64_t own = (int64_t)(sums / each) * (inputs / groups);
        if (sums % each == 0 && own < inputs && own % SF_CHUNK == 0 &&
            sf_round_up(inputs, SF_CHUNK) % own == 0) {
            design->bundle = sums;
            design->own_inputs = (int)own;
        }
    }
}

/* A designer may still decline, but for the two that serve any layer of their kind. */
static bool may_serve(sf_conv_method method, const sf_step *step) {
    enum { LEAST_DEPTHWISE_AREA = 32 * 32 };
    const sf_layer *layer = step->layer;
    const int64_t area = (int64_t)layer->size[SF_Y] * layer->size[SF_X];
    if (method >= SF_CONV_MATRIX && step->tiling->type != SFUMO_F16)
        return false;
    if (method >= SF_CONV_TILED &&
        (area == 1 || SF_MAX(sf_extent(&layer->slide[SF_Y]), sf_extent(&layer->slide[SF_X])) >
                          SF_MAX_CONV_EXTENT))
        return false;
    /* Hopper multiplies the zeros within a bundle sooner than threads can convert the pixels. */
    return layer->kind == SF_CONV || method == SF_CONV_DEPTHWISE ||
           (method == SF_CONV_WGMMA && area >= LEAST_DEPTHWISE_AREA);
}

sf_conv_design sf_design_conv(const sf_gpu *gpu, const sf_step *step) {
    static bool (*const designers[])(const sf_gpu *,
                                     sf_conv_design *) = {[SF_CONV_DEPTHWISE] = design_depthwise,
                                                          [SF_CONV_SPLIT] = design_split,
                                                          [SF_CONV_TILED] = design_tiled,
                                                          [SF_CONV_MATRIX] = sf_design_matrix,
                                                          [SF_CONV_MMA] = design_mma,
                                                          [SF_CONV_WGMMA] = sf_design_wgmma};
    const sf_layer *layer = step->layer;
    for (sf_conv_method method = SF_CONV_WGMMA;; method--) {
        const int pitch = sf_pitch_in(layer, method, step->tiling->multiple);
        sf_conv_design design = {
            layer,     method, pitch, sf_phases(layer) * pitch, .own_inputs = sf_inputs(layer),
            .stack = 1};
        design.unrolled_columns = sf_has_many_taps(layer) ? 1 : layer->slide[SF_X].taps;
        design.is_packed =
            method == SF_CONV_TILED && gpu->has_packed_halves && step->tiling->type == SFUMO_F16;
        if (method >= SF_CONV_MMA)
            bundle_groups(&design);
        if (may_serve(method, step) && designers[method](gpu, &design)) {
            design.sums = (int)sf_round_up(design.sums, design.outputs);
            return design;
        }
    }
}
