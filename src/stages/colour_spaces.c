/* Each space converts to and from RGB, or to and from linear light, where 1 is white.
 * cpu/kernels/colours.h repeats the usual conversions of bytes. */
#include "stages/colour_spaces.h"

#include <float.h>

#include "base/meaning.h"
#include "ir/colours.h"
#include "ir/functions.h"

#define NUMBER(value) sf_literal(code, (float)(value))

static double white_of(const sf_colour *colour) {
    return sf_natural_white(colour->type);
}

static bool has_bytes(const sf_colour *colour) {
    return colour->type == SFUMO_U8 && colour->is_whole;
}

static void set_reals(sf_colour *colour, int first, int second, int third) {
    *colour = (sf_colour){{first, second, third}, colour->type};
}

static int scaled(sf_assembler *code, int x, double scale, double offset) {
    if (offset)
        return SF_DO(FMA, x, NUMBER(scale), NUMBER(offset));
    return scale == 1 ? x : SF_DO(MULTIPLY, x, NUMBER(scale));
}

static int clamped(sf_assembler *code, int x, double high) {
    return SF_DO(MIN, SF_DO(MAX, x, NUMBER(0)), NUMBER(high));
}

static void scale_all(sf_assembler *code, sf_colour *colour, double scale) {
    const int *v = colour->values;
    set_reals(colour, scaled(code, v[0], scale, 0), scaled(code, v[1], scale, 0),
              scaled(code, v[2], scale, 0));
}

static int weighted(sf_assembler *code, const int *values, const double *weights) {
    int sum = scaled(code, values[0], weights[0], 0);
    sum = SF_DO(FMA, values[1], NUMBER(weights[1]), sum);
    return SF_DO(FMA, values[2], NUMBER(weights[2]), sum);
}

/* ---- BGR ---- */

static void exchange_ends(sf_assembler *code, sf_colour *colour) {
    (void)code;
    int first = colour->values[0];
    colour->values[0] = colour->values[2];
    colour->values[2] = first;
}

/* ---- HSV and HLS ---- */

/* Bytes count pairs of degrees, and words 257 times as much. */
static double sixth_of_circle(const sf_colour *colour) {
    return colour->type == SFUMO_F32 ? 60 : 30 * white_of(colour) / UINT8_MAX;
}

/* Gives 0 for 0 / 0. */
static int share(sf_assembler *code, const sf_colour *colour, int part, double scale, int whole) {
    int size = colour->is_whole ? whole : sf_abs(code, whole);
    int divisor = SF_DO(MAX, size, NUMBER(colour->is_whole ? 1 : FLT_MIN));
    return SF_DO(DIVIDE, scaled(code, part, scale, 0), divisor);
}

typedef struct extremes {
    int top, bottom, chroma, hue;
} extremes;

/* The largest channel chooses a third of the circle, and the other two the place in it. */
static extremes find_hue(sf_assembler *code, const sf_colour *colour) {
    const int r = colour->values[0], g = colour->values[1], b = colour->values[2];
    const double sixth = sixth_of_circle(colour);
    int top = SF_DO(MAX, SF_DO(MAX, r, g), b), bottom = SF_DO(MIN, SF_DO(MIN, r, g), b);
    int chroma = SF_DO(SUBTRACT, top, bottom);
    int is_red = SF_DO(EQUAL, top, r), is_green = SF_DO(EQUAL, top, g);
    int ahead = SF_DO(SELECT, is_red, g, SF_DO(SELECT, is_green, b, r));
    int behind = SF_DO(SELECT, is_red, b, SF_DO(SELECT, is_green, r, g));
    int red = SF_DO(AND, SF_DO(LESS, g, b), NUMBER(6 * sixth));
    int others = SF_DO(SELECT, is_green, NUMBER(2 * sixth), NUMBER(4 * sixth));
    int hue = share(code, colour, SF_DO(SUBTRACT, ahead, behind), sixth, chroma);
    hue = colour->type == SFUMO_F32 ? hue : SF_DO(ROUND, hue); /* perhaps to the full circle */
    hue = SF_DO(ADD, hue, SF_DO(SELECT, is_red, red, others));
    return (extremes){top, bottom, chroma, SF_DO(AND, SF_DO(LESS, hue, NUMBER(6 * sixth)), hue)};
}

static void to_hsv(sf_assembler *code, sf_colour *colour) {
    extremes found = find_hue(code, colour);
    set_reals(colour, found.hue, share(code, colour, found.chroma, white_of(colour), found.top),
              found.top);
}

static void to_hls(sf_assembler *code, sf_colour *colour) {
    extremes found = find_hue(code, colour);
    int sum = SF_DO(ADD, found.top, found.bottom);
    int room = SF_DO(MIN, sum, SF_DO(SUBTRACT, NUMBER(2 * white_of(colour)), sum));
    int mean =
        colour->is_whole ? SF_DO(FLOOR, scaled(code, sum, 0.5, 0.5)) : scaled(code, sum, 0.5, 0);
    set_reals(colour, found.hue, mean, share(code, colour, found.chroma, white_of(colour), room));
}

/* A channel is at the top within a sixth of its own hue, and falls by the chroma in the next. */
static void from_hue(sf_assembler *code, sf_colour *colour, int top, int chroma) {
    int turns = scaled(code, colour->values[0], 1 / (6 * sixth_of_circle(colour)), 0);
    int hue = SF_DO(SUBTRACT, turns, SF_DO(FLOOR, turns)), falls = sf_negate(code, chroma), rgb[3];
    for (int c = 0; c < 3; c++) {
        int distance = sf_abs(code, scaled(code, hue, 6, c ? -2 * c : -3)); /* red: from cyan */
        int fall = c ? SF_DO(SUBTRACT, distance, NUMBER(1)) : SF_DO(SUBTRACT, NUMBER(2), distance);
        rgb[c] = SF_DO(FMA, clamped(code, fall, 1), falls, top);
    }
    set_reals(colour, rgb[0], rgb[1], rgb[2]);
}

static void from_hsv(sf_assembler *code, sf_colour *colour) {
    int value = colour->values[2], chroma = SF_DO(MULTIPLY, value, colour->values[1]);
    from_hue(code, colour, value, scaled(code, chroma, 1 / white_of(colour), 0));
}

static void from_hls(sf_assembler *code, sf_colour *colour) {
    int lightness = colour->values[1], rest = SF_DO(SUBTRACT, NUMBER(white_of(colour)), lightness);
    int chroma = SF_DO(MULTIPLY, SF_DO(MIN, lightness, rest), colour->values[2]);
    chroma = scaled(code, chroma, 2 / white_of(colour), 0);
    from_hue(code, colour, SF_DO(FMA, chroma, NUMBER(0.5), lightness), chroma);
}

/* ---- Y'CrCb ---- */

/* Bytes take OpenCV's fixed point, which floats hold exactly. Other types keep their fractions. */
static int add_weighted(sf_assembler *code, const sf_colour *colour, int x, double weight, int to) {
    double fixed = (double)sf_fixed_weight(weight) / (1 << SF_WEIGHT_BITS);
    return SF_DO(FMA, x, NUMBER(has_bytes(colour) ? fixed : weight), to);
}

/* base + the weighted sum of `a` and, unless its weight is 0, `b`. */
static int offset_by(sf_assembler *code, const sf_colour *colour, int base, int a, double a_weight,
                     int b, double b_weight) {
    int sum = add_weighted(code, colour, a, a_weight, has_bytes(colour) ? NUMBER(0.5) : base);
    sum = b_weight ? add_weighted(code, colour, b, b_weight, sum) : sum;
    return has_bytes(colour) ? SF_DO(ADD, SF_DO(FLOOR, sum), base) : sum;
}

static int neutral(sf_assembler *code, const sf_colour *colour) {
    return NUMBER(colour->type == SFUMO_F32 ? 0.5 : (white_of(colour) + 1) / 2);
}

static void to_ycrcb(sf_assembler *code, sf_colour *colour) {
    const int r = colour->values[0], g = colour->values[1], b = colour->values[2];
    int y = offset_by(code, colour, g, SF_DO(SUBTRACT, r, g), SF_LUMA_OF_RED, SF_DO(SUBTRACT, b, g),
                      SF_LUMA_OF_BLUE);
    int cr =
        offset_by(code, colour, neutral(code, colour), SF_DO(SUBTRACT, r, y), SF_CR_OF_RED, 0, 0);
    int cb =
        offset_by(code, colour, neutral(code, colour), SF_DO(SUBTRACT, b, y), SF_CB_OF_BLUE, 0, 0);
    set_reals(colour, y, cr, cb);
}

static void from_ycrcb(sf_assembler *code, sf_colour *colour) {
    int y = colour->values[0], cr = SF_DO(SUBTRACT, colour->values[1], neutral(code, colour)),
        cb = SF_DO(SUBTRACT, colour->values[2], neutral(code, colour));
    int r = offset_by(code, colour, y, cr, 1.403, 0, 0);
    int g = offset_by(code, colour, y, cr, -0.714, cb, -0.344);
    set_reals(colour, r, g, offset_by(code, colour, y, cb, 1.773, 0, 0));
}

/* ---- Linear light ---- */

static int decode_byte(sf_assembler *code, int x) {
    int foot = SF_DO(MIN, x, NUMBER(SF_SRGB_FOOT)), above = SF_DO(SUBTRACT, x, foot);
    int slope = sf_polynomial(code, above, sf_srgb_fit, SF_COUNT(sf_srgb_fit));
    return SF_DO(FMA, slope, above, scaled(code, foot, SF_SRGB_FOOT_SLOPE, 0));
}

/* The power 2.4 is the square of x times its fifth root. */
static int decode(sf_assembler *code, const sf_colour *colour, int x) {
    const double white = white_of(colour);
    int knee = NUMBER(0.04045 * white);
    int base = scaled(code, SF_DO(MAX, x, knee), 1 / (1.055 * white), 0.055 / 1.055);
    int half = SF_DO(MULTIPLY, base, sf_odd_root(code, base, 5, 2));
    return SF_DO(SELECT, SF_DO(LESS, knee, x), SF_DO(MULTIPLY, half, half),
                 scaled(code, x, 1 / (12.92 * white), 0));
}

/* The power 1 / 2.4 is the cube root times its own fourth root. */
static int encode(sf_assembler *code, const sf_colour *colour, int x) {
    const double white = white_of(colour);
    int knee = NUMBER(0.0031308), steps = colour->type == SFUMO_U8 ? 1 : 2;
    int root = sf_odd_root(code, SF_DO(MAX, x, knee), 3, steps);
    int power = SF_DO(MULTIPLY, root, SF_DO(SQRT, SF_DO(SQRT, root)));
    return SF_DO(SELECT, SF_DO(LESS, knee, x), scaled(code, power, 1.055 * white, -0.055 * white),
                 scaled(code, x, 12.92 * white, 0));
}

static void change_gamma(sf_assembler *code, sf_colour *colour, bool to_linear) {
    for (int *x = colour->values; x < colour->values + 3; x++)
        *x = !to_linear          ? encode(code, colour, *x)
             : has_bytes(colour) ? decode_byte(code, *x)
                                 : decode(code, colour, *x);
    colour->is_whole = false;
}

static void to_linear(sf_assembler *code, sf_colour *colour) {
    scale_all(code, colour, white_of(colour));
}

static void from_linear(sf_assembler *code, sf_colour *colour) {
    scale_all(code, colour, 1 / white_of(colour));
}

/* ---- L*a*b*, for D65 ---- */

/* What a sample adds for 1 of L, what it adds for 1 of a or b, and where those are 0. */
typedef struct lab_units {
    double lightness, step, zero;
} lab_units;

static lab_units units_of(const sf_colour *colour) {
    double step = white_of(colour) / UINT8_MAX;
    return colour->type == SFUMO_F32 ? (lab_units){1, 1, 0}
                                     : (lab_units){white_of(colour) / 100, step, 128 * step};
}

static int compress(sf_assembler *code, const sf_colour *colour, int t) {
    int above = SF_DO(MAX, t, NUMBER(SF_LAB_KNEE_CUBED));
    int root = colour->type == SFUMO_U8 ? sf_polynomial(code, SF_DO(SQRT, above), sf_cube_root_fit,
                                                        SF_COUNT(sf_cube_root_fit))
                                        : sf_odd_root(code, above, 3, 2);
    return SF_DO(MIN, root, scaled(code, t, SF_LAB_FOOT_SLOPE, SF_LAB_FOOT_START));
}

static int expand(sf_assembler *code, int f) {
    return SF_DO(SELECT, SF_DO(LESS, NUMBER(SF_LAB_KNEE), f),
                 SF_DO(MULTIPLY, SF_DO(MULTIPLY, f, f), f),
                 scaled(code, f, 1 / SF_LAB_FOOT_SLOPE, -SF_LAB_FOOT_START / SF_LAB_FOOT_SLOPE));
}

static void to_lab(sf_assembler *code, sf_colour *colour) {
    const lab_units units = units_of(colour);
    int f[3];
    for (int i = 0; i < 3; i++)
        f[i] = compress(code, colour, weighted(code, colour->values, sf_to_xyz[i]));
    int lightness = SF_DO(SUBTRACT, f[1], NUMBER(SF_LAB_FOOT_START)); /* so that black is just 0 */
    set_reals(colour, scaled(code, lightness, 116 * units.lightness, 0),
              scaled(code, SF_DO(SUBTRACT, f[0], f[1]), 500 * units.step, units.zero),
              scaled(code, SF_DO(SUBTRACT, f[1], f[2]), 200 * units.step, units.zero));
}

static void from_lab(sf_assembler *code, sf_colour *colour) {
    static const double to_rgb[3][3] = {
        {3.24048134 * SF_WHITE_X, -1.53715152, -0.49853633 * SF_WHITE_Z},
        {-0.96925495 * SF_WHITE_X, 1.87599, 0.04155593 * SF_WHITE_Z},
        {0.05564664 * SF_WHITE_X, -0.20404134, 1.05731107 * SF_WHITE_Z}};
    const lab_units units = units_of(colour);
    int a = SF_DO(SUBTRACT, colour->values[1], NUMBER(units.zero)),
        b = SF_DO(SUBTRACT, colour->values[2], NUMBER(units.zero));
    int y = scaled(code, colour->values[0], 1 / (116 * units.lightness), SF_LAB_FOOT_START);
    const int xyz[] = {expand(code, SF_DO(FMA, a, NUMBER(1 / (500 * units.step)), y)),
                       expand(code, y),
                       expand(code, SF_DO(FMA, b, NUMBER(-1 / (200 * units.step)), y))};
    set_reals(colour, weighted(code, xyz, to_rgb[0]), weighted(code, xyz, to_rgb[1]),
              weighted(code, xyz, to_rgb[2]));
}

/* ---- From one to another ---- */

static const struct space {
    void (*leave)(sf_assembler *code, sf_colour *colour);
    void (*enter)(sf_assembler *code, sf_colour *colour);
    bool is_linear; /* these two give and take linear light */
    bool is_wider;  /* it has colours that RGB lacks */
} spaces[] = {
    [SF_IN_BGR] = {exchange_ends, exchange_ends},
    [SF_IN_HSV] = {from_hsv, to_hsv},
    [SF_IN_HLS] = {from_hls, to_hls},
    [SF_IN_LAB] = {from_lab, to_lab, .is_linear = true, .is_wider = true},
    [SF_IN_YCRCB] = {from_ycrcb, to_ycrcb, .is_wider = true},
    [SF_IN_LINEAR] = {from_linear, to_linear, .is_linear = true},
};

void sf_convert_colour(sf_assembler *code, sf_colour *colour, sf_colour_space from,
                       sf_colour_space to) {
    const struct space *source = &spaces[from], *target = &spaces[to];
    if (source->leave)
        source->leave(code, colour);
    bool clamps = source->is_wider && colour->type != SFUMO_F32 && to > SF_IN_GRAY;
    for (int *x = colour->values; clamps && x < colour->values + 3; x++)
        *x = clamped(code, *x, source->is_linear ? 1 : white_of(colour));
    if (source->is_linear != target->is_linear)
        change_gamma(code, colour, target->is_linear);
    if (target->enter)
        target->enter(code, colour);
}
