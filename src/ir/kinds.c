#include "ir/kinds.h"

#include <math.h>

#include "base/text.h"
#include "ir/label.h"
#include "ir/lookup.h"
#include "ir/rank.h"
#include "ir/reduce.h"
#include "ir/warp.h"
#include "reference/reference.h"

static void one_channel(const sf_node *node, sfumo_tensor *shape) {
    (void)node;
    shape->rank = 2;
}

static void resampled(const sf_node *node, sfumo_tensor *shape) {
    shape->shape[0] = node->resample.height;
    shape->shape[1] = node->resample.width;
}

static void table_of_peaks(const sf_node *node, sfumo_tensor *shape) {
    *shape = (sfumo_tensor){.type = shape->type, .rank = 2, .shape = {node->peaks.capacity, 3}};
}

/* Pixels beyond a side are copies of some within it, which a mirror may take from further in than
 * the window reaches, and wrapping from the far side. */
sf_span sf_under_window(const sf_node *node, int axis, sf_span part) {
    const sf_window *window = &node->window;
    int length = (int)node->input->tensor.shape[axis];
    int first = part.first - (axis ? window->anchor_x : window->anchor_y),
        end = first + part.count + (axis ? window->width : window->height) - 1;
    if (window->border == SFUMO_BORDER_WRAP && (first < 0 || end > length))
        return (sf_span){0, length};
    int begin = SF_MAX(SF_MIN(first, 2 * length - 1 - end), 0);
    return (sf_span){begin, SF_MIN(SF_MAX(end, 1 - first), length) - begin};
}

static sf_span under_spans(const sf_node *node, int axis, sf_span part) {
    const sf_span *spans = (axis ? node->resample.x : node->resample.y).spans + part.first;
    sf_span last = spans[part.count - 1];
    return (sf_span){spans->first, last.first + last.count - spans->first};
}

static sfumo_status cut_tables(sf_node *node, sf_spans from, sf_spans to, sf_heap *heap) {
    for (int side = 0; side < 2; side++) {
        sf_axis *axis = side ? &node->resample.x : &node->resample.y;
        sf_span part = to.along[side];
        sf_span *spans =
            sf_heap_copy(heap, axis->spans + part.first, (size_t)part.count * sizeof *spans);
        if (!(axis->spans = spans))
            return SF_OUT_OF_MEMORY();
        for (int i = 0; i < part.count; i++)
            spans[i].first -= from.along[side].first;
        axis->weights += (ptrdiff_t)part.first * axis->taps;
        if (axis->wide_weights)
            axis->wide_weights += (ptrdiff_t)part.first * axis->taps;
    }
    node->resample.height = to.along[0].count;
    node->resample.width = to.along[1].count;
    return SFUMO_OK;
}

static bool reads_elements(const sf_node *node, int input) {
    const sf_instruction *code = node->expression.code;
    for (int i = 0; i < node->expression.count; i++)
        if (code[i].opcode == SF_OP_ELEMENT && code[i].input == input)
            return true;
    /* A value whose only use was folded away is no picture to be cut either. */
    const sfumo_tensor *given = &node->inputs[input]->tensor, *result = &node->output->tensor;
    return given->rank < 2 || sf_height(given) != sf_height(result) ||
           sf_width(given) != sf_width(result);
}

static double samples_of(const sf_node *node) {
    return (double)sf_elements(&node->output->tensor);
}

static double one_tap(const sf_node *node) {
    return 2 * samples_of(node);
}

static double five_operations(const sf_node *node) {
    return 5 * samples_of(node);
}

static double two_passes(const sf_node *node) {
    return one_tap(node) * (node->window.width + node->window.height);
}

static double whole_window(const sf_node *node) {
    return one_tap(node) * node->window.width * node->window.height;
}

/* About ten for each sample under the window, most of them for its weight. */
static double each_neighbour(const sf_node *node) {
    return 5 * whole_window(node);
}

static double two_resamplings(const sf_node *node) {
    double shrink = (double)sf_width(&node->input->tensor) / node->resample.width;
    return one_tap(node) * (node->resample.x.taps + node->resample.y.taps * shrink);
}

static double each_instruction(const sf_node *node) {
    int operations = 0;
    for (int i = 0; i < node->expression.count; i++)
        operations += SF_MAX(sf_operand_count(node->expression.code[i].opcode) - 1,
                             node->expression.code[i].opcode > SF_OP_ELEMENT);
    return samples_of(node) * operations / node->expression.result_count;
}

static double each_layer(const sf_node *node) {
    double flops = 0;
    for (int i = 0; i < node->network.count; i++)
        flops += sf_layer_flops(&node->network.layers[i], node->network.layers[i].size);
    return flops * sf_cell_count(&node->network);
}

static int64_t row_of_sums(const sf_node *node) {
    return (sf_width(&node->input->tensor) + node->window.width) * (int64_t)sizeof(int64_t);
}

static int64_t column_of_bytes(const sf_node *node) {
    return sf_height(&node->input->tensor);
}

static int64_t all_peaks(const sf_node *node) {
    return sf_most_peaks(&node->input->tensor) * 3 * (int64_t)sizeof(float) +
           (node->peaks.spacing ? sf_elements(&node->input->tensor) : 0);
}

static double sum_of(const float *taps, int count) {
    double sum = 0;
    while (count--)
        sum += taps[count];
    return sum;
}

static double unit_gain(const sf_node *node) {
    (void)node;
    return 1;
}

static double convert_gain(const sf_node *node) {
    return node->convert.offset ? NAN : node->convert.scale;
}

static double separable_gain(const sf_node *node) {
    const sf_separable *taps = &node->separable;
    return taps->delta
               ? NAN
               : sum_of(taps->row, node->window.width) * sum_of(taps->column, node->window.height);
}

static double gaussian_gain(const sf_node *node) {
    return node->integer_taps.gaussian ? 1 : NAN;
}

static double dense_gain(const sf_node *node) {
    return node->dense.delta ? NAN
                             : sum_of(node->dense.taps, node->window.width * node->window.height);
}

#define STENCIL(name, gain_, cost_, reference_)                                         \
    {                                                                                   \
        name, SF_LOCAL, .on_pictures = true, .needs = sf_under_window, .gain = (gain_), \
                        .cost = (cost_), .reference = (reference_),                     \
                        .reference_scratch = row_of_sums                                \
    }

const sf_kind_info sf_kinds[] = {
    [SF_EXPRESSION] = {"expression", SF_POINTWISE, .on_pictures = true, .reads_all = reads_elements,
                       .cost = each_instruction, .reference = sf_define_expression},
    [SF_CONVERT] = {"convert", SF_POINTWISE, .on_pictures = true, .gain = convert_gain,
                    .cost = one_tap, .reference = sf_define_convert},
    [SF_GRAY] = {"gray", SF_POINTWISE, .on_pictures = true, .shape = one_channel,
                 .cost = five_operations, .reference = sf_define_gray},
    [SF_SEPARABLE] = STENCIL("separable", separable_gain, two_passes, sf_define_separable),
    [SF_INTEGER_SEPARABLE] = STENCIL("fixed", gaussian_gain, two_passes, sf_define_integer_sums),
    [SF_DENSE] = STENCIL("dense", dense_gain, whole_window, sf_define_dense),
    [SF_BOX] = STENCIL("box", unit_gain, five_operations, sf_define_integer_sums),
    [SF_SUSAN] = STENCIL("susan", NULL, whole_window, sf_define_susan),
    [SF_FAST] = STENCIL("fast", NULL, whole_window, sf_define_fast),
    [SF_BILATERAL] = STENCIL("bilateral", NULL, each_neighbour, sf_define_bilateral),
    [SF_PEAKS] = {"peaks", SF_WHOLE, .on_pictures = true, .counts_rows = true,
                  .shape = table_of_peaks, .reference = sf_define_peaks,
                  .reference_scratch = all_peaks},
    [SF_RESAMPLE] = {"resample", SF_LOCAL, .on_pictures = true, .shape = resampled,
                     .needs = under_spans, .crop = cut_tables, .gain = unit_gain,
                     .cost = two_resamplings, .reference = sf_define_resample,
                     .reference_scratch = row_of_sums},
    [SF_INTEGER_RESAMPLE] = {"fixed_resample", SF_LOCAL, .on_pictures = true, .shape = resampled,
                             .needs = under_spans, .crop = cut_tables, .gain = unit_gain,
                             .cost = two_resamplings, .reference = sf_define_integer_resample,
                             .reference_scratch = column_of_bytes},
    [SF_RANK] = {"rank", SF_LOCAL, .on_pictures = true, .needs = sf_under_window,
                 .cost = sf_rank_cost, .reference = sf_define_rank,
                 .reference_scratch = sf_rank_scratch},
    [SF_LOOKUP] = {"lookup", SF_POINTWISE, .reads_all = sf_is_table_input, .crop = sf_crop_lookup,
                   .cost = sf_lookup_cost, .reference = sf_define_lookup},
    [SF_REDUCE] = {"reduce", SF_WHOLE, .shape = sf_reduced_shape, .cost = sf_reduce_cost,
                   .reference = sf_define_reduce, .reference_scratch = sf_tally_bytes},
    [SF_LABEL] = {"label", SF_WHOLE, .on_pictures = true, .shape = sf_label_shape,
                  .cost = sf_label_cost, .reference = sf_define_label,
                  .reference_scratch = sf_label_reference_scratch},
    [SF_LABEL_STATS] = {"label_stats", SF_WHOLE, .on_pictures = true, .counts_rows = true,
                        .shape = sf_label_shape, .cost = sf_label_cost,
                        .reference = sf_define_label,
                        .reference_scratch = sf_label_reference_scratch},
    [SF_WARP] = {"warp", SF_WHOLE, .on_pictures = true, .shape = sf_warped_shape,
                 .cost = sf_warp_cost, .reference = sf_define_warp},
    [SF_PAD] = {"pad", SF_LOCAL, .on_pictures = true, .shape = sf_padded_shape,
                .needs = sf_under_pad, .crop = sf_cut_pad, .reference = sf_define_pad},
    [SF_TOP] = {"top", SF_WHOLE, .reference = sf_define_top},
    [SF_COPY] = {"copy", SF_POINTWISE, .gain = unit_gain, .reference = sf_define_copy},
    [SF_NETWORK] = {"network", SF_BY_LAYERS, .cost = each_layer},
};

bool sf_takes_means(const sf_node *node) {
    const sf_kind_info *kind = sf_kind_of(node);
    return kind->gain && fabs(kind->gain(node) - 1) < 1e-5 &&
           node->window.border != SFUMO_BORDER_CONSTANT;
}

sf_node *sf_main_network(const sf_program *program) {
    sf_node *found = NULL;
    for (sf_node *node = program->nodes; node < program->nodes + program->node_count; node++)
        if (sf_kind_of(node)->reach == SF_BY_LAYERS &&
            (!found || sf_node_flops(node) > sf_node_flops(found)))
            found = node;
    return found;
}

void sf_name_kernel(const sf_node *node, char *name, size_t size) {
    const sfumo_tensor *input = &node->input->tensor;
    size_t at = (size_t)sf_format(name, size, "%s_%sc%d", sf_kind_of(node)->name,
                                  sf_types[input->type].name, sf_channels(input));
    if (node->window.width * node->window.height > 1 && at < size)
        sf_format(name + at, size - at, "_%dx%d", node->window.width, node->window.height);
}
