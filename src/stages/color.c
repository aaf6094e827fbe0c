/* color: which samples a conversion reads, and what its result means. */
#include "ir/functions.h"
#include "stages/colour_spaces.h"
#include "stages/no_data.h"
#include "stages/stages.h"

typedef struct color_options {
    sf_colour_space from, to;
} color_options;

static bool is_plain(sf_colour_space space) {
    return space <= SF_IN_GRAY;
}

static sfumo_status check_input(const sf_program *program, color_options change) {
    const sfumo_tensor *input = &program->output->tensor;
    SF_TRY(sf_require_colours(program));
    if (sf_channels(input) < 3 && change.from != SF_IN_GRAY)
        return SF_FAIL(SFUMO_BAD_DATA, "--from names three colours, but %s is grey: leave it out",
                       sf_describe(input).text);
    if (sf_channels(input) > 2 && change.from == SF_IN_GRAY)
        return SF_FAIL(SFUMO_BAD_DATA, "--from gray, but %s has colours: name their space",
                       sf_describe(input).text);
    if (input->type == SFUMO_S16 && !(is_plain(change.from) && is_plain(change.to)))
        return SF_FAIL(SFUMO_BAD_DATA, "only rgb, bgr and gray have a range in s16: start with "
                                       "'convert --type f32 --scale auto'");
    return SFUMO_OK;
}

/* Only pictures show their white in their samples. Other floats have OpenCV's ranges, but HSV and
 * linear light keep the scale that an earlier stage gave them. */
static sf_tones find_tones(sf_program *program, sf_colour_space from) {
    const sf_tones natural = {.white = sf_natural_white(program->output->tensor.type),
                              .contrast = 1,
                              .depth = 1,
                              .gain = 1};
    if (is_plain(from)) {
        sf_tones tones = sf_consult_tones(program, SF_PREFERS_WHITE);
        return tones.is_guess && tones.from_samples ? natural : tones;
    }
    bool has_scale = from == SF_IN_HSV || from == SF_IN_LINEAR;
    return has_scale && !program->tones.from_samples ? program->tones : natural;
}

/* Gives the colours, and the latest result's levels, the range of their type. Between floats and
 * HSV, any range serves. */
static void fill_range(sf_program *program, sf_assembler *code, sf_colour *colour,
                       color_options change) {
    const sf_tones tones = find_tones(program, change.from);
    const bool is_float = colour->type == SFUMO_F32;
    if (is_float && SF_MAX(change.from, change.to) == SF_IN_HSV) {
        program->tones = tones;
        program->tones.from_samples = false;
        sf_set_levels(program, tones.black, tones.white, false);
        return;
    }
    double scale = sf_natural_white(colour->type) / (tones.white - tones.black);
    for (int c = 0; c < 3 && (scale != 1 || tones.black); c++) {
        int *x = &colour->values[c];
        if (change.from != SF_IN_HSV || c == 2) {
            *x = SF_DO(SUBTRACT, *x, sf_literal(code, (float)tones.black));
            *x = SF_DO(MULTIPLY, *x, sf_literal(code, (float)scale));
        }
        if (!is_float)
            *x = sf_round_to(code, colour->type, *x);
    }
    sf_reset_levels(program);
    program->tones.depth = tones.depth == 1 || is_float ? 1 : program->tones.white / UINT8_MAX;
    if (is_float && change.to >= SF_IN_HSV && change.to <= SF_IN_LAB)
        sf_set_levels(program, 0, 1, false);
}

/* Opaque follows white, where that has moved. */
static int assemble_alpha(sf_program *program, sf_assembler *code, const sf_result *input) {
    int alpha = sf_sample(code, 0, sf_channels(&input->value->tensor) - 1);
    double before = input->meaning.opaque;
    if (!before || program->tones.white == input->tones.white)
        return alpha;
    program->meaning.opaque = program->tones.white;
    return SF_DO(MULTIPLY, alpha, sf_literal(code, (float)(program->meaning.opaque / before)));
}

/* For three channels of bytes that are read as they are. */
static sf_shortcut shortcut_for(color_options change) {
    static const sf_shortcut_kind kinds[SF_IN_LINEAR + 1] = {
        [SF_IN_RGB] = SF_BYTES_AS_THEY_ARE, [SF_IN_BGR] = SF_BYTES_AS_THEY_ARE,
        [SF_IN_HSV] = SF_BYTES_TO_HSV,      [SF_IN_HLS] = SF_BYTES_TO_HLS,
        [SF_IN_LAB] = SF_BYTES_TO_LAB,      [SF_IN_YCRCB] = SF_BYTES_TO_YCRCB};
    return (sf_shortcut){change.from <= SF_IN_BGR ? kinds[change.to] : SF_NO_SHORTCUT,
                         change.from == SF_IN_BGR || change.to == SF_IN_BGR};
}

static sfumo_status emit(sf_program *program, color_options change) {
    const sf_result input = sf_latest_result(program);
    const sfumo_type type = input.value->tensor.type;
    const int channels = sf_channels(&input.value->tensor), count = channels % 2 ? 3 : 4;
    const bool computes = !is_plain(change.from) || !is_plain(change.to);
    sf_assembler code = {program->heap};
    sf_colour colour = {.type = type, .is_whole = !sf_is_float(type)};
    for (int c = 0; c < 3; c++)
        colour.values[c] = sf_sample(&code, 0, channels > 2 ? c : 0);
    if (computes)
        fill_range(program, &code, &colour, change);
    const bool has_plain_bytes = type == SFUMO_U8 && channels == 3 && !input.meaning.has_no_data &&
                                 *colour.values == sf_sample(&code, 0, 0);
    sf_convert_colour(&code, &colour, change.from, change.to);
    int results[] = {colour.values[0], colour.values[1], colour.values[2], 0};
    if (computes)
        SF_TRY(sf_spread_no_data(program, &code, &input, 1, results, 3));
    if (count == 4)
        results[3] = assemble_alpha(program, &code, &input);
    SF_TRY(sf_emit_code(program, &code, results, count, &input.value, 1, count, type));
    if (has_plain_bytes)
        program->nodes[program->node_count - 1].expression.shortcut = shortcut_for(change);
    return SFUMO_OK;
}

static sfumo_status lower(sf_program *program, const void *options) {
    color_options change = *(const color_options *)options;
    if (!change.from)
        change.from = sf_channels(&program->output->tensor) < 3 ? SF_IN_GRAY : SF_IN_RGB;
    SF_TRY(check_input(program, change));
    const color_options first = {change.from, change.to == SF_IN_GRAY ? SF_IN_RGB : change.to};
    if (change.from != change.to && first.from != first.to)
        SF_TRY(emit(program, first));
    if (first.from != first.to && first.from != SF_IN_GRAY) /* grey may be a mask */
        program->meaning.is_coded = first.to != SF_IN_RGB;
    else
        program->meaning.is_coded |= first.to > SF_IN_GRAY;
    return change.to == SF_IN_GRAY ? sf_op_gray.lower(program, NULL) : SFUMO_OK;
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    color_options *change = options;
    if (!change->from && !change->to)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --to or --from, such as --to hsv");
    change->to = change->to ? change->to : SF_IN_RGB;
    return SFUMO_OK;
}

bool sf_assumes_srgb(const sf_stage *stage) {
    const color_options *change = stage->options;
    if (stage->op != &sf_op_color)
        return stage->op == &sf_op_gray;
    return change->from <= SF_IN_RGB &&
           (change->to == SF_IN_GRAY || change->to == SF_IN_LAB || change->to == SF_IN_LINEAR);
}

#define SPACES "rgb|bgr|gray|hsv|hls|lab|ycrcb|linear"

static const sf_option options[] = {
    {"from", SPACES, "the input's space (default: rgb, or gray for one colour)", SF_OPTION_CHOICE,
     offsetof(color_options, from), .low = SF_IN_RGB, .high = SF_IN_LINEAR},
    {"to", SPACES, "the output's space (default: rgb)", SF_OPTION_CHOICE,
     offsetof(color_options, to), .low = SF_IN_RGB, .high = SF_IN_LINEAR},
    {0},
};

const sf_op sf_op_color = {
    .name = "color",
    .summary = "from one colour space to another",
    .options = options,
    .size = sizeof(color_options),
    .uses_levels = true,
    .prepare = prepare,
    .lower = lower,
};
