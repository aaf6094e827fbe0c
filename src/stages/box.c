/* box: the mean of a window, which of integers is exact. */
#include "ir/functions.h"
#include "stages/volume.h"

/* Sums below the first keep their mean clear of false ties in f32. Up to the second area, the sums
 * of a sample's two bytes stay below it. */
enum { LARGEST_SUM = 1 << 23, LARGEST_SPLIT = LARGEST_SUM / 256 };

typedef struct box_stage {
    sfumo_box_options options;
    int depth;
    sfumo_type type;
} box_stage;

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    sfumo_box_options *box = options;
    box->width = box->width ? box->width : 3;
    box->height = box->height ? box->height : box->width;
    return sf_check_border(box->border, box->border_value);
}

static double area_of(const sf_volume_filter *filter) {
    return (double)filter->window.width * filter->window.height * filter->depth;
}

/* Gives the filter taps that add up its window, or that average it. */
static sfumo_status set_taps(sf_program *program, sf_volume_filter *filter, bool averages) {
    const int counts[] = {filter->window.width, filter->window.height, filter->depth};
    const double **axes[] = {&filter->row, &filter->column, &filter->through};
    for (int axis = 0; axis < 3; axis++) {
        double *taps = sf_new_taps(program, counts[axis]);
        if (!(*axes[axis] = taps))
            return SF_OUT_OF_MEMORY();
        for (int i = 0; i < counts[axis]; i++)
            taps[i] = averages ? 1.0 / counts[axis] : 1;
    }
    filter->gain = averages ? 1 : filter->depth;
    return SFUMO_OK;
}

/* Appends an expression with one result, of the shape of its first input. */
static sfumo_status emit_each(sf_program *program, sf_assembler *code, int result,
                              sf_value *const *inputs, int count, sfumo_type type) {
    const sfumo_tensor *picture = &(*inputs)->tensor;
    return sf_emit_code(program, code, &result, 1, inputs, count,
                        picture->rank > 2 ? sf_channels(picture) : 0, type);
}

static sfumo_status sum_and_divide(sf_program *program, const sf_volume_filter *filter,
                                   sfumo_type type_of_sums, sfumo_type type) {
    SF_TRY(sf_emit_volume_filter(program, filter, type_of_sums));
    sf_assembler *code = &(sf_assembler){program->heap, type_of_sums == SFUMO_F64};
    int sum = sf_sample(code, 0, SF_EACH_CHANNEL);
    return emit_each(program, code, SF_DO(DIVIDE, sum, sf_literal(code, area_of(filter))),
                     &program->output, 1, type);
}

/* The window's sums of the high or the low bytes of 16-bit samples. */
static sfumo_status sum_bytes(sf_program *program, sf_value *input, sf_volume_filter filter,
                              bool is_low, sf_value **sums) {
    sf_assembler *code = &(sf_assembler){program->heap};
    int sample = sf_sample(code, 0, SF_EACH_CHANNEL);
    int high = SF_DO(FLOOR, SF_DO(MULTIPLY, sample, sf_literal(code, 1.0 / 256)));
    int low = SF_DO(FMA, high, sf_literal(code, -256), sample);
    double outside = filter.window.wide_outside, above = floor(outside / 256);
    filter.window.outside =
        (float)(filter.window.wide_outside = is_low ? outside - 256 * above : above);
    SF_TRY(emit_each(program, code, is_low ? low : high, &input, 1, is_low ? SFUMO_U8 : SFUMO_S16));
    SF_TRY(sf_emit_volume_filter(program, &filter, SFUMO_F32));
    *sums = program->output;
    return SFUMO_OK;
}

/* An even number near the mean leaves a rest that is small and exact, and that rounds as the mean
 * would. */
static sfumo_status sum_in_halves(sf_program *program, const sf_volume_filter *filter,
                                  sfumo_type type) {
    sf_value *input = program->output, *sums[2];
    for (int i = 0; i < 2; i++)
        SF_TRY(sum_bytes(program, input, *filter, i, &sums[i]));
    sf_assembler *code = &(sf_assembler){program->heap};
    int area = sf_literal(code, area_of(filter)), high = sf_sample(code, 0, SF_EACH_CHANNEL);
    int low = sf_sample(code, 1, SF_EACH_CHANNEL);
    high = SF_DO(MULTIPLY, high, sf_literal(code, 256));
    int near = SF_DO(ADD, high, low);
    near = SF_DO(ROUND, SF_DO(MULTIPLY, near, sf_literal(code, 0.5 / area_of(filter))));
    near = SF_DO(ADD, near, near);
    int rest = SF_DO(FMA, sf_negate(code, near), area, high);
    rest = SF_DO(DIVIDE, SF_DO(ADD, rest, low), area);
    rest = sf_is_float(type) ? rest : SF_DO(ROUND, rest);
    return emit_each(program, code, SF_DO(ADD, near, rest), sums, 2, type);
}

/* A running sum of floats would carry a NaN, or a large value's rounding, past its window, so they
 * take taps. So do pictures with hidden samples, whose filter is run again on the weights. */
static sfumo_status emit(sf_program *program, const void *options, sfumo_type type) {
    const box_stage *stage = options;
    const sfumo_box_options *box = options;
    const sf_meaning *meaning = &program->meaning;
    sfumo_type from = program->output->tensor.type;
    sf_volume_filter filter = {
        sf_centred_window(program, box->width, box->height, box->border, box->border_value),
        SF_MAX(stage->depth, 1)};
    type = type ? type : from;
    if (!sf_is_float(from) && type == from && filter.depth == 1)
        return sf_emit(program, (sf_node){SF_BOX, .window = filter.window}, type);
    bool averages = sf_is_float(from) || sf_hides_samples(meaning) ||
                    (meaning->opaque && box->border == SFUMO_BORDER_CONSTANT);
    SF_TRY(set_taps(program, &filter, averages));
    if (averages)
        return sf_emit_volume_filter(program, &filter, type);
    if (type == SFUMO_F64 || area_of(&filter) > LARGEST_SPLIT)
        return sum_and_divide(program, &filter, SFUMO_F64, type);
    return area_of(&filter) * (sf_types[from].high + 1) <= LARGEST_SUM
               ? sum_and_divide(program, &filter, SFUMO_F32, type)
               : sum_in_halves(program, &filter, type);
}

static sfumo_status lower(sf_program *program, const void *options) {
    return sf_lower_mean(program, emit, options, ((const box_stage *)options)->type);
}

static const sf_option options[] = {
    {"size", "W[xH[xD]]", "the window, with D planes of a stack (default: 3)", SF_OPTION_SIZE,
     offsetof(sfumo_box_options, width), .low = 1, .high = SF_MAX_TAPS,
     .third = offsetof(box_stage, depth)},
    SF_FILTER_TYPE_OPTION(box_stage, "the input's"),
    SF_BORDER_OPTIONS(sfumo_box_options),
    SF_ALPHA_OPTION(sfumo_box_options),
    {0},
};

const sf_op sf_op_box = {
    .name = "box",
    .summary = "the mean of a window",
    .options = options,
    .size = sizeof(box_stage),
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare,
    .lower = lower,
};

SF_DEFINE_ADD(box, sfumo_box_options)
