/* equalize and clahe: a reduction makes tables from the histogram, and a lookup applies them. Of a
 * picture in colour, only the brightness changes. */
#include <math.h>

#include "ir/functions.h"
#include "ir/lookup.h"
#include "stages/no_data.h"
#include "stages/reduction.h"

enum { DEFAULT_LIMIT = 40, DEFAULT_TILES = 8, MOST_TILES = 256, MOST_DEEP_TILES = 1024 };

typedef struct equalize {
    sfumo_alpha alpha;
    sf_values limit;
    int across, down; /* 0 for equalize */
} equalize;

/* As in OpenCV, both sides are padded if either is no multiple of its tiles. */
static sf_reduce clipped_tiles(const sfumo_tensor *picture, const equalize *asked) {
    int width = sf_width(picture), height = sf_height(picture);
    bool pads = width % asked->across || height % asked->down;
    sf_reduce reduce = {SF_CLAHE,
                        1,
                        .across = asked->across,
                        .down = asked->down,
                        .tile_width = width / asked->across + pads,
                        .tile_height = height / asked->down + pads};
    double area = (double)sf_tile_area(&reduce), limit = sf_number_or(&asked->limit, DEFAULT_LIMIT);
    double clip = limit ? fmax(limit * area / sf_levels_of(picture->type), 1) : area;
    reduce.clip = (uint32_t)fmin(fmin(clip, area), UINT32_MAX);
    return reduce;
}

/* Equalises some channels of `source`, from the `first` on, into `result`. */
static sfumo_status emit_channels(sf_program *program, const sf_result *source, int first,
                                  sf_reduce reduce, sf_value *result) {
    sf_value *channels = sf_channel_view(program, source->value, first, reduce.channels);
    sf_lookup *lookup = sf_heap_new(program->heap, 1, sizeof *lookup);
    if (!channels || !lookup)
        return SF_OUT_OF_MEMORY();
    if (reduce.kind == SF_CLAHE) {
        lookup->across = (sf_tiles){reduce.across, 1 / (float)reduce.tile_width};
        lookup->down = (sf_tiles){reduce.down, 1 / (float)reduce.tile_height};
    }
    sf_resume_from(program, source);
    program->output = source->meaning.opaque ? source->value : channels;
    SF_TRY(sf_emit_reduction(program, reduce, SFUMO_SAME_TYPE));
    sf_node node = {SF_LOOKUP, .inputs = {channels, program->output}, 2, .lookup = lookup};
    return sf_emit_to(program, node, sf_channel_view(program, result, first, reduce.channels));
}

/* Takes bands, or grey with or without alpha. The result has no alpha. */
static sfumo_status emit_equalised(sf_program *program, const equalize *asked) {
    const sf_result source = sf_latest_result(program);
    sfumo_tensor shape = source.value->tensor;
    int colours = sf_count_colours(program);
    shape.shape[2] = shape.rank > 2 ? colours : 0;
    sf_value *result = sf_new_value(program, &shape);
    if (!result)
        return SF_OUT_OF_MEMORY();
    sf_reduce reduce =
        asked->across ? clipped_tiles(&shape, asked) : (sf_reduce){SF_EQUALIZE, colours};
    for (int first = 0; first < colours; first += reduce.channels)
        SF_TRY(emit_channels(program, &source, first, reduce, result));
    sf_resume_from(program, &source);
    program->output = result;
    return SFUMO_OK;
}

/* The fourth channel of an array is most likely alpha, and of a file that has none, a band. */
static bool is_in_colour(const sf_program *program) {
    return sf_count_colours(program) == 3 ||
           (sf_count_colours(program) == 4 && !program->usage.from_picture &&
            program->alpha != SFUMO_ALPHA_STRAIGHT);
}

/* Adds the change in grey to each colour, which keeps Cb and Cr. The last channel of an even number
 * stays as it is. */
static sfumo_status emit_brightened(sf_program *program, const sf_result *source, sf_value *grey) {
    const sfumo_tensor *picture = &source->value->tensor;
    int channels = sf_channels(picture), results[SF_RGBA_CHANNELS];
    sf_assembler assembler = {program->heap}, *code = &assembler;
    int before = sf_sample(code, 1, 0), change = SF_DO(SUBTRACT, sf_sample(code, 2, 0), before);
    if (source->meaning.has_no_data)
        change = SF_DO(SELECT, sf_is_missing(code, &source->meaning, before), sf_literal(code, 0),
                       change);
    int count = channels == 3 ? 1 : channels;
    for (int c = 0; c < count; c++) {
        int sample = sf_sample(code, 0, count == 1 ? SF_EACH_CHANNEL : c);
        results[c] = c + 1 == channels ? sample : SF_DO(ADD, sample, change);
    }
    sf_value *inputs[] = {source->value, grey, program->output};
    sf_resume_from(program, source);
    return sf_emit_code(program, code, results, count, inputs, 3, channels, picture->type);
}

/* A file may say that its white is less than the type's, as with 12 bits. */
static sfumo_status fill_type(sf_program *program) {
    const sf_meaning *meaning = &program->meaning;
    sfumo_type type = program->output->tensor.type;
    sf_value *input = program->output;
    if (type == SFUMO_S16 || !meaning->white || meaning->white != program->usage.meaning.white ||
        meaning->white == sf_natural_white(type))
        return SFUMO_OK;
    SF_TRY(sf_emit_shown(program, type));
    return sf_carry_no_data(program, input);
}

static sfumo_status lower(sf_program *program, const void *options) {
    const equalize *asked = options;
    SF_TRY(sf_require_levels(program, "takes"));
    if (program->output->tensor.type != SFUMO_U8 && asked->across * asked->down > MOST_DEEP_TILES)
        return SF_FAIL(SFUMO_BAD_DATA, "--tiles %dx%d is more than the %d that 16 bits may have",
                       asked->across, asked->down, MOST_DEEP_TILES);
    SF_TRY(fill_type(program));
    const sf_result source = sf_latest_result(program);
    bool joins = is_in_colour(program) || program->meaning.opaque;
    SF_TRY(joins ? sf_op_gray.lower(program, NULL) : SFUMO_OK);
    sf_value *grey = program->output;
    SF_TRY(emit_equalised(program, asked));
    SF_TRY(joins ? emit_brightened(program, &source, grey) : SFUMO_OK);
    sf_reset_levels(program);
    return sf_carry_no_data(program, source.value);
}

static sfumo_status prepare_clahe(void *options, sf_heap *heap) {
    (void)heap;
    equalize *asked = options;
    asked->across = asked->across ? asked->across : DEFAULT_TILES;
    asked->down = asked->down ? asked->down : asked->across;
    return SFUMO_OK;
}

static const sf_option equalize_options[] = {SF_ALPHA_OPTION(equalize), {0}};

static const sf_option clahe_options[] = {
    {"limit", "L", "clip each count at L times the mean; 2 to 4 are mild, 0 is none (default: 40)",
     SF_OPTION_VALUES, offsetof(equalize, limit), .high = 1e9},
    {"tiles", "W[xH]", "how many lie across and down (default: 8)", SF_OPTION_SIZE,
     offsetof(equalize, across), .low = 1, .high = MOST_TILES},
    SF_ALPHA_OPTION(equalize),
    {0},
};

const sf_op sf_op_equalize = {
    .name = "equalize",
    .summary = "spread the brightness evenly from black to white",
    .options = equalize_options,
    .size = sizeof(equalize),
    .lower = lower,
};

const sf_op sf_op_clahe = {
    .name = "clahe",
    .summary = "equalize tile by tile, with a limit on the contrast",
    .options = clahe_options,
    .size = sizeof(equalize),
    .prepare = prepare_clahe,
    .lower = lower,
};
