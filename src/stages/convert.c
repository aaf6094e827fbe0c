/* convert, and what it does to black and white. */
#include <math.h>

#include "stages/no_data.h"
#include "stages/stages.h"

enum { LARGEST_HALF = 65504 };

static bool is_near(double value, double wanted, double span) {
    return fabs(value - wanted) <= span / 100;
}

static bool is_customary(double low, double high) {
    return is_near(low, 0, high) &&
           (is_near(high, 1, 1) || is_near(high, 255, 255) || is_near(high, 65535, 65535));
}

/* A map either edits the picture, as inverting and darkening do, or moves it to another range. */
typedef enum effect { EDITS, MOVES, UNCLEAR } effect;

static effect effect_of(const sf_tones *tones, double low, double high, bool changes_type) {
    double gain = (high - low) / (tones->white - tones->black);
    if (is_near(gain, 1, 1) || !gain)
        return EDITS;
    if (is_customary(low, high) || (changes_type && is_near(low, -1, 2) && is_near(high, 1, 2)))
        return MOVES;
    return gain > 8 || (changes_type && gain < 1.0 / 8) ? UNCLEAR : EDITS;
}

static sfumo_status check_look(const sf_program *program, sfumo_type to) {
    const sf_tones *tones = &program->tones;
    sfumo_type from = program->output->tensor.type;
    if (!program->usage.between_pictures || to == from || to == SFUMO_F32 || to == SFUMO_F64)
        return SFUMO_OK;
    bool fills = !tones->black && tones->white == sf_natural_white(to);
    bool fits = tones->white - tones->black >= 255 && tones->black >= sf_types[to].low &&
                tones->white <= sf_types[to].high;
    if (tones->is_guess)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "these %s samples have no known white: give --scale 1 to keep their values "
                       "in %s, or the --scale that fits them into it",
                       sf_types[from].name, sf_types[to].name);
    if (!sf_has_levels(&program->meaning) || (to == SFUMO_F16      ? tones->white <= LARGEST_HALF
                                              : sf_hides_white(to) ? fits
                                                                   : fills))
        return SFUMO_OK;
    return SF_FAIL(SFUMO_BAD_DATA,
                   "black to white is %g to %g here, but 0 to %g in %s: give --scale 1 to keep "
                   "the values, or --scale auto to keep the look",
                   tones->black, tones->white, sf_natural_white(to), sf_types[to].name);
}

static bool keeps_values(const sfumo_convert_options *convert) {
    return convert->scale == 1 && !convert->offset;
}

static sfumo_status lower_to_unsigned(sf_program *program, const sfumo_convert_options *convert,
                                      double scale, sfumo_type to) {
    sf_tones before = program->tones;
    bool edits = to == program->output->tensor.type;
    SF_TRY(sf_emit_map(program, scale, convert->offset, to, 0));
    if (!edits || is_near(before.white * scale, sf_natural_white(to), sf_natural_white(to)))
        sf_reset_levels(program);
    if (before.depth == 1)
        return SFUMO_OK;
    if (edits)
        program->tones.depth =
            keeps_values(convert) || fabs(scale) < SF_DEEP_GAIN ? 1 : program->tones.white / 255;
    else if (!convert->scale)
        program->tones.depth = to == SFUMO_U8 ? NAN : before.depth;
    return SFUMO_OK;
}

static sfumo_status lower_to_signed(sf_program *program, const sfumo_convert_options *convert,
                                    double scale, sfumo_type to) {
    sf_tones *tones = &program->tones;
    double ends[] = {tones->black * scale + convert->offset,
                     tones->white * scale + convert->offset};
    double low = fmin(ends[0], ends[1]), high = fmax(ends[0], ends[1]);
    effect effect = effect_of(tones, low, high, to != program->output->tensor.type);
    bool has_look = sf_has_levels(&program->meaning) && effect == MOVES;
    SF_TRY(sf_emit_map(program, scale, convert->offset, to,
                       effect == MOVES && sf_is_float(to) ? high : 0));
    tones->depth = keeps_values(convert) ? 1 : tones->depth;
    tones->gain *= fabs(scale);
    tones->origin = tones->origin * scale + convert->offset;
    if (effect != EDITS) {
        tones->contrast *= (high - low) / (tones->white - tones->black);
        sf_set_levels(program, low, high, has_look);
    }
    return SFUMO_OK;
}

static sfumo_status emit(sf_program *program, const sfumo_convert_options *convert) {
    sfumo_type from = program->output->tensor.type, to = convert->type ? convert->type : from;
    if (convert->scale == SFUMO_AUTO_SCALE && program->tones.is_guess)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "--scale auto cannot tell which of these %s samples is white: give a number",
                       sf_types[from].name);
    if (convert->scale == SFUMO_AUTO_SCALE)
        return sf_emit_shown(program, to);
    if (!convert->scale)
        SF_TRY(check_look(program, to));
    return (sf_hides_white(to) ? lower_to_signed : lower_to_unsigned)(
        program, convert, convert->scale ? sf_meant(convert->scale) : 1, to);
}

static sfumo_status lower(sf_program *program, const void *options) {
    sf_value *input = program->output;
    SF_TRY(emit(program, options));
    return sf_carry_no_data(program, input);
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    const sfumo_convert_options *convert = options;
    if (convert->scale == SFUMO_AUTO_SCALE && convert->offset)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--scale auto sets the offset too: leave out --offset");
    return SFUMO_OK;
}

static const sf_option options[] = {
    SF_ANY_TYPE_OPTION(sfumo_convert_options, "the input's"),
    {"scale", "S|auto", "multiplies each sample, such as 1/255; auto keeps the look (default: 1)",
     SF_OPTION_NUMBER, offsetof(sfumo_convert_options, scale), .zero_is_meant = true,
     .takes_auto = true},
    {"offset", "O", "added after scaling", SF_OPTION_NUMBER,
     .offset = offsetof(sfumo_convert_options, offset)},
    {0},
};

const sf_op sf_op_convert = {
    .name = "convert",
    .summary = "scale, offset and change the type of each sample",
    .options = options,
    .size = sizeof(sfumo_convert_options),
    .uses_levels = true,
    .further_types = SF_FURTHER_TYPES,
    .prepare = prepare,
    .lower = lower,
};

SF_DEFINE_ADD(convert, sfumo_convert_options)
