/* The shape and the weights of a convolution on cooperative matrices: see conv_matrix.comp. */
#include "gpu/conv.h"
#include "ir/weights.h"

enum { WORD = 16 /* bytes */, SUBGROUPS = 4, DEEPEST = 48 /* channels */ };

/* Of one output's weights in a stage. */
static int64_t output_words(const sf_conv_design *design) {
    return design->held * design->layer->slide[SF_Y].taps * design->depth / SF_PLANE | 1;
}

static int64_t stage_count(const sf_conv_design *design) {
    return (int64_t)design->inputs / design->depth * design->layer->slide[SF_X].taps / design->held;
}

int64_t sf_matrix_group_bytes(const sf_conv_design *design) {
    return stage_count(design) * design->outputs * output_words(design) * WORD;
}

/* The larger of a stage, and a column of the totals on their way out. */
static int64_t shared_bytes(const sf_matrices *shape, const sf_conv_design *design) {
    const int64_t pixels = sf_patch_span(design, SF_Y) * sf_patch_span(design, SF_X),
                  stage = pixels * (design->depth / SF_PLANE | 1) +
                          design->outputs * output_words(design),
                  totals = (int64_t)design->width * design->height * (shape->n / 4 | 1);
    return SF_MAX(stage, totals) * WORD;
}

/* Shapes the tile, and finds the deepest stage that fits. Only pointwise layers gain by depth. */
static bool fits(const sf_gpu *gpu, sf_conv_design *design) {
    const sf_matrices *shape = &gpu->matrices;
    const int subgroups = SF_MIN(SUBGROUPS, gpu->max_threads / shape->subgroup);
    design->threads = subgroups * shape->subgroup;
    sf_shape_tile(design, subgroups * design->rows * shape->m, SF_MIN(subgroups, 2) * shape->m,
                  INT32_MAX);
    for (design->depth = sf_is_pointwise(design->layer) ? DEEPEST : SF_CHUNK; design->depth;
         design->depth -= SF_CHUNK) {
        design->dynamic_bytes = (int)SF_MIN(shared_bytes(shape, design), INT32_MAX);
        if (design->inputs % design->depth == 0 && design->dynamic_bytes <= gpu->max_shared_bytes)
            return true;
    }
    return false;
}

/* The more rows and columns of matrices a subgroup keeps, the fewer it loads for each product. */
bool sf_design_matrix(const sf_gpu *gpu, sf_conv_design *design) {
    const sf_matrices *shape = &gpu->matrices;
    const bool holds_all_taps = !sf_has_many_taps(design->layer) && !gpu->is_software;
    if (!shape->m)
        return false;
    design->inputs = (int)sf_round_up(sf_inputs(design->layer), SF_CHUNK);
    design->held = holds_all_taps ? design->layer->slide[SF_X].taps : 1;
    for (int columns = gpu->has_few_registers ? 2 : 4; columns; columns /= 2) {
        design->outputs = sf_share_of_sums(design, columns * shape->n, shape->n);
        for (design->rows = gpu->is_software ? 2 : 4; design->rows; design->rows /= 2)
            if (fits(gpu, design))
                return true;
    }
    return false;
}

void sf_define_matrices(sf_recipe *recipe, const sf_gpu *gpu) {
    sf_define(recipe, "MATRIX_M", gpu->matrices.m);
    sf_define(recipe, "MATRIX_N", gpu->matrices.n);
    sf_define(recipe, "MATRIX_K", gpu->matrices.k);
    sf_define(recipe, "SUBGROUP", gpu->matrices.subgroup);
}

void sf_define_matrix_conv(sf_recipe *recipe, const sf_gpu *gpu, const sf_conv_design *design) {
    sf_define_matrices(recipe, gpu);
    sf_define(recipe, "DEPTH", design->depth);
    sf_define(recipe, "SHARED_WORDS", design->dynamic_bytes / WORD);
}

void sf_pack_matrices(const sf_conv_design *design, int first, uint16_t *to) {
    const sf_layer *layer = design->layer;
    const int across = layer->slide[SF_X].taps, down = layer->slide[SF_Y].taps;
    const int depth = design->depth, held = design->held;
    const int64_t each = output_words(design) * SF_PLANE;
    float listed[SF_MAX_CONV_EXTENT * SF_MAX_CONV_EXTENT][SF_PLANE];
    for (int output = 0; output < design->outputs; output++) {
        for (int input = 0; input < sf_inputs(layer); input += SF_PLANE) {
            sf_list_weights(layer, design->pitch, first + output, input, SF_PLANE, *listed, 1,
                            SF_PLANE);
            for (int tap = 0; tap < down * across; tap++) {
                const int y = tap / across, x = tap % across,
                          stage = input / depth * (across / held) + x / held;
                sf_to_halves(listed[tap],
                             to + (stage * design->outputs + output) * each +
                                 (x % held * down + y) * depth + input % depth,
                             SF_PLANE);
            }
        }
    }
}
