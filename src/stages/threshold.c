/* threshold: an expression that compares each sample with a level. The level is a number, a value
 * of each run, what the histogram suggests, or the mean around the sample. */
#include <math.h>

#include "ir/functions.h"
#include "stages/reduction.h"
#include "stages/stencil.h"

enum { DEFAULT_SIZE = 11 };

typedef enum method { BY_VALUE, OTSU, TRIANGLE, MEAN, GAUSSIAN } method;
typedef enum mode { BINARY, BINARY_INV, TRUNC, TOZERO, TOZERO_INV } mode;

typedef struct threshold {
    sf_values value, offset, max;
    method method;
    mode mode;
    int size;
    sfumo_type type;
    sfumo_alpha alpha;
} threshold;

static bool is_adaptive(const threshold *asked) {
    return asked->method >= MEAN;
}

static bool gives_mask(const threshold *asked) {
    return asked->mode <= BINARY_INV;
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    threshold *asked = options;
    if (sf_is_given(&asked->value) && asked->method)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --value or --method, not both");
    if (!sf_is_given(&asked->value) && !asked->method)
        asked->method = OTSU;
    if (!is_adaptive(asked) && (asked->size || sf_is_given(&asked->offset)))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s needs --method mean or gaussian",
                       asked->size ? "size" : "offset");
    if (!gives_mask(asked) && (asked->type || sf_is_given(&asked->max)))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s needs --mode binary or binary-inv",
                       asked->type ? "type" : "max");
    if (asked->size && asked->size % 2 == 0)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--size must be odd, not %d", asked->size);
    return SFUMO_OK;
}

/* A level that the histogram gives is a further result, under the name of its method. */
static sfumo_status bind(void *options, sfumo_graph *graph, sf_stage *stage) {
    const threshold *asked = options;
    if (asked->method != OTSU && asked->method != TRIANGLE)
        return SFUMO_OK;
    stage->further_results = 1;
    return sf_offer_name(graph, asked->method == OTSU ? "otsu" : "triangle",
                         (sf_ref){graph->stage_count, 1});
}

static sf_table table(const void *options, int port) {
    (void)options;
    return port ? (sf_table){SF_TABLE_OF_ROWS, .rest = "level"} : (sf_table){0};
}

/* ---- The level ---- */

static sfumo_status emit_filter(sf_program *program, const threshold *asked) {
    int size = asked->size ? asked->size : DEFAULT_SIZE;
    sf_window window = sf_centred_window(program, size, size, SFUMO_BORDER_REPLICATE, 0);
    if (asked->method == MEAN && !sf_is_float(program->output->tensor.type))
        return sf_emit(program, (sf_node){SF_BOX, .window = window}, SFUMO_SAME_TYPE);
    double *even = sf_new_taps(program, size);
    if (!even)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < size; i++)
        even[i] = 1.0 / size;
    const double *taps = even;
    SF_TRY(asked->method == GAUSSIAN ? sf_gaussian_taps(program, size, &taps) : SFUMO_OK);
    return sf_emit_separable(program, window, taps, taps, (sf_separable){0}, SFUMO_SAME_TYPE);
}

/* A NaN is left out of its neighbours' means, as a missing sample is. */
static sfumo_status emit_mean(sf_program *program, const threshold *asked) {
    if (sf_is_float(program->output->tensor.type) && !program->meaning.has_no_data) {
        program->meaning.has_no_data = true;
        program->meaning.no_data = NAN;
    }
    sf_mixing mixing = sf_start_mixing(program);
    SF_TRY(emit_filter(program, asked));
    return sf_average_visible(program, mixing);
}

static sfumo_status emit_choice(sf_program *program, method method) {
    sfumo_type type = program->output->tensor.type,
               wider = type == SFUMO_U8 ? SFUMO_S16 : SFUMO_F32;
    SF_TRY(sf_require_levels(program, "without --value, --method otsu and triangle take"));
    sf_reduce reduce = {method == OTSU ? SF_OTSU : SF_TRIANGLE, sf_count_colours(program)};
    SF_TRY(sf_emit_reduction(program, reduce, method == OTSU ? type : wider));
    *program->further_results = sf_latest_result(program);
    return SFUMO_OK;
}

/* Makes the level the latest result, unless the options hold it. */
static sfumo_status emit_level(sf_program *program, const threshold *asked) {
    const int colours = sf_count_colours(program);
    if (is_adaptive(asked))
        return emit_mean(program, asked);
    if (asked->method)
        return emit_choice(program, asked->method);
    int64_t count = sf_count_values(&asked->value);
    if (asked->value.name) {
        program->output = sf_result_of(program, asked->value.ref)->value;
        const sfumo_tensor *given = &program->output->tensor;
        if (given->type > SFUMO_F64 && given->type != SFUMO_S32)
            return SF_FAIL(SFUMO_BAD_DATA, "--value %s is %s, not u8, u16, s16, s32, f32 or f64",
                           asked->value.name, sf_describe(given).text);
        count = sf_elements(given);
    }
    if (count != 1 && count != colours)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "--value has %.0f numbers: give one, or one for each colour, of which the "
                       "picture has %d. A level for each picture of a batch is Nx1x1x1, and for "
                       "one at each pixel, use calc",
                       (double)count, colours);
    return SFUMO_OK;
}

/* Among whole samples, it rounds as in OpenCV. */
static double offset_of(const threshold *asked, bool is_whole) {
    double offset = sf_number_or(&asked->offset, 0);
    return !is_whole ? offset : asked->mode == BINARY_INV ? floor(offset) : ceil(offset);
}

/* Among whole samples, a level counts as its floor. */
static int level_of(sf_assembler *code, const threshold *asked, const sfumo_tensor *levels,
                    bool is_whole, int channel) {
    if (is_adaptive(asked)) {
        double offset = offset_of(asked, is_whole);
        int mean = sf_sample(code, 1, channel);
        return offset ? SF_DO(SUBTRACT, mean, sf_literal(code, offset)) : mean;
    }
    if (asked->value.numbers.taps) {
        double value = asked->value.numbers.taps[sf_count_values(&asked->value) > 1 ? channel : 0];
        return sf_literal(code, is_whole ? floor(value) : value);
    }
    int level = SF_DO(ELEMENT, .input = 1, .immediate = sf_elements(levels) > 1 ? channel : 0);
    return is_whole && sf_is_float(levels->type) ? SF_DO(FLOOR, level) : level;
}

/* ---- The comparison ---- */

/* Two values that compare as a sample and its level do. */
typedef struct sides {
    int sample, level;
} sides;

/* Neither of these leaves the range of whole samples, so they need no wider lanes. */
static sides narrow_sides(sf_assembler *code, int sample, int mean, double offset) {
    int excess = offset > 0 ? SF_DO(SUBTRACT, mean, sample) : SF_DO(SUBTRACT, sample, mean);
    int zero = sf_literal(code, 0), size = sf_literal(code, fabs(offset));
    excess = SF_DO(MAX, excess, zero);
    return offset > 0 ? (sides){size, excess} : (sides){excess, size};
}

/* A NaN is neither above the level nor at or below it. */
static int compare(sf_assembler *code, mode mode, int sample, int level, sides sides, int max) {
    int zero = sf_literal(code, 0), above = SF_DO(LESS, sides.level, sides.sample),
        below = SF_DO(LESS_EQUAL, sides.sample, sides.level);
    switch (mode) {
    case BINARY: return SF_DO(SELECT, above, max, zero);
    case BINARY_INV: return SF_DO(SELECT, below, max, zero);
    case TRUNC: return SF_DO(MIN, level, sample);
    case TOZERO: return SF_DO(SELECT, below, zero, sample);
    default: return SF_DO(SELECT, above, zero, sample);
    }
}

/* A mask keeps both of its values, so its no-data value gives way. */
static void describe_mask(sf_program *program, sfumo_type type, double max) {
    sf_meaning *meaning = &program->meaning;
    double white = sf_hides_white(type) && max > 0 ? max : sf_natural_white(type);
    program->tones = (sf_tones){.contrast = white, .depth = 1, .gain = 1};
    sf_set_levels(program, 0, white, true);
    meaning->is_coded = true;
    meaning->opaque = meaning->opaque ? sf_natural_white(type) : 0;
    if (!meaning->has_no_data)
        return;
    sf_fit_no_data(meaning, type);
    if (meaning->no_data == 0 || meaning->no_data == max)
        meaning->no_data = sf_is_float(type) ? NAN : max == 1 ? 2 : 1;
}

static sfumo_status emit_comparison(sf_program *program, const threshold *asked,
                                    const sf_result *source, double max) {
    sf_value *inputs[] = {source->value, program->output};
    const sfumo_tensor *picture = &source->value->tensor;
    const sf_meaning *before = &source->meaning, *after = &program->meaning;
    sfumo_type type = asked->type ? asked->type : picture->type;
    sf_resume_from(program, source);
    if (gives_mask(asked))
        describe_mask(program, type, max);

    const bool is_whole = !sf_is_float(picture->type);
    bool repeats = !before->opaque && sf_count_values(&asked->value) < 2;
    int count = repeats ? 1 : sf_channels(picture), results[SF_MAX_CHANNELS];
    sf_assembler assembler = {program->heap, .in_doubles = picture->type == SFUMO_F64},
                 *code = &assembler;
    for (int c = 0; c < count; c++) {
        int channel = repeats ? SF_EACH_CHANNEL : c, sample = sf_sample(code, 0, channel);
        if (before->opaque && c == count - 1) {
            double scale = after->opaque / before->opaque;
            results[c] = scale == 1 ? sample : SF_DO(MULTIPLY, sample, sf_literal(code, scale));
            break;
        }
        int level = level_of(code, asked, &inputs[1]->tensor, is_whole, channel);
        sides sides = {sample, level};
        if (is_whole && offset_of(asked, true))
            sides = narrow_sides(code, sample, sf_sample(code, 1, channel), offset_of(asked, true));
        results[c] = compare(code, asked->mode, sample, level, sides, sf_literal(code, max));
        if (before->has_no_data)
            results[c] =
                sf_mark_missing(code, after, type, sf_is_missing(code, before, sample), results[c]);
    }
    return sf_emit_code(program, code, results, count, inputs, asked->value.numbers.taps ? 1 : 2,
                        picture->rank > 2 ? sf_channels(picture) : 0, type);
}

static sfumo_status lower(sf_program *program, const void *options) {
    const threshold *asked = options;
    const sf_result source = sf_latest_result(program);
    const sfumo_tensor *picture = &source.value->tensor;
    sfumo_type type = asked->type ? asked->type : picture->type;
    double max = sf_number_or(&asked->max, sf_natural_white(type));
    if (!sf_is_float(type) && sf_representable(type, max) != rint(max))
        return SF_FAIL(SFUMO_BAD_DATA, "--max %.9g does not fit %s: give a wider --type", max,
                       sf_types[type].name);
    SF_TRY(emit_level(program, asked));
    bool has_one_level = asked->value.numbers.taps ? sf_count_values(&asked->value) == 1
                                                   : sf_elements(&program->output->tensor) == 1;
    max = sf_representable(type, max);
    SF_TRY(emit_comparison(program, asked, &source, max));
    if (gives_mask(asked) && max && !is_adaptive(asked) && has_one_level &&
        picture->type == SFUMO_U8 && type == SFUMO_U8 && !source.meaning.opaque &&
        !source.meaning.has_no_data)
        program->nodes[program->node_count - 1].expression.shortcut =
            (sf_shortcut){SF_BYTES_TO_MASK, .level = (float)floor(sf_number_or(&asked->value, 0)),
                          .above = asked->mode == BINARY ? (uint8_t)max : 0,
                          .below = asked->mode == BINARY ? 0 : (uint8_t)max};
    return SFUMO_OK;
}

static const sf_option options[] = {
    {"value", "V", "the level: a number, one for each colour, or the name of a value of each run",
     SF_OPTION_VALUES, offsetof(threshold, value), .most = SF_MAX_CHANNELS, .takes_name = true},
    {"method", "otsu|triangle|mean|gaussian",
     "find the level in the histogram, or around each pixel (default: otsu)", SF_OPTION_CHOICE,
     offsetof(threshold, method), .low = OTSU, .high = GAUSSIAN},
    {"size", "N", "the odd side of the window of mean and gaussian (default: 11)",
     SF_OPTION_INTEGER, offsetof(threshold, size), .low = 3, .high = SF_MAX_TAPS},
    {"offset", "C", "how far their level lies below the mean (default: 0)", SF_OPTION_VALUES,
     .offset = offsetof(threshold, offset)},
    {"mode", "binary|binary-inv|trunc|tozero|tozero-inv",
     "what samples above the level, and the others, become (default: binary)", SF_OPTION_CHOICE,
     offsetof(threshold, mode), .high = TOZERO_INV},
    {"max", "V", "a binary result's value beside 0 (default: the type's maximum, or 1 in floats)",
     SF_OPTION_VALUES, .offset = offsetof(threshold, max)},
    SF_TYPE_OPTION(threshold, "the input's"),
    SF_ALPHA_OPTION(threshold),
    {0},
};

const sf_op sf_op_threshold = {
    .name = "threshold",
    .summary = "compare each sample with a given, found or local level",
    .options = options,
    .size = sizeof(threshold),
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare,
    .bind = bind,
    .lower = lower,
    .table = table,
};
