#include "io/fit.h"

#include <math.h>

#include "io/metadata/geo.h"

/* A plain array's second or fourth channel is taken for alpha, but a TIFF's further bands are not.
 */
static bool has_alpha(const sf_image *image) {
    int channels = sf_channels(&image->pixels);
    return image->meaning.opaque ||
           ((channels == 2 || channels == 4) && !image->metadata.band_count);
}

/* A format that holds both floats and integers shows its floats from 0 to 1. */
static bool stays_f32(const sf_format_info *format, const sf_image *image) {
    const sf_meaning *meaning = &image->meaning;
    return format->f32 && image->pixels.type == SFUMO_F32 &&
           (!sf_has_levels(meaning) || (meaning->black == 0 && meaning->white == 1));
}

bool sf_keeps_values(const sf_format_info *format, const sf_image *image) {
    return format->holds >= SF_HOLDS_ANY_PICTURE || stays_f32(format, image) ||
           (format->holds == SF_HOLDS_FLOATS && image->pixels.type > SFUMO_U16 &&
            !has_alpha(image) && sf_means_srgb(&image->metadata.colour.profile));
}

/* What came from bytes goes back to them. s16 has levels only so. */
static sfumo_type working_type(const sf_image *image) {
    sfumo_type type = image->pixels.type;
    return type == SFUMO_U8 || type == SFUMO_S16 || type == SFUMO_BOOL ||
                   (sf_is_float(type) && image->meaning.white - image->meaning.black == UINT8_MAX)
               ? SFUMO_U8
               : SFUMO_U16;
}

static sfumo_type stored_type(const sf_format_info *format, const sf_image *image) {
    switch (format->holds) {
    case SF_HOLDS_8_BITS: return SFUMO_U8;
    case SF_HOLDS_16_BITS: return stays_f32(format, image) ? SFUMO_F32 : working_type(image);
    case SF_HOLDS_FLOATS: return SFUMO_F32;
    default: return image->pixels.type;
    }
}

static sfumo_status check_shape(const sf_format_info *format, const sfumo_tensor *tensor) {
    if (tensor->rank < 2 || tensor->rank > 3 || !sf_elements(tensor) ||
        (tensor->rank == 3 && tensor->shape[2] > SF_MAX_CHANNELS))
        return SF_FAIL(SFUMO_BAD_DATA, "%s is not a picture that %s can hold: write .npy",
                       sf_describe(tensor).text, format->name);
    int longest = format->longest_side ? format->longest_side : SF_MAX_SIDE;
    if (SF_MAX(tensor->shape[0], tensor->shape[1]) > longest)
        return SF_FAIL(SFUMO_BAD_DATA, "%s cannot hold %s: its sides are at most %d", format->name,
                       sf_describe(tensor).text, longest);
    if (format->most_pixels && tensor->shape[0] * tensor->shape[1] > format->most_pixels)
        return SF_FAIL(SFUMO_BAD_DATA, "%s cannot hold %s: it takes at most %d pixels",
                       format->name, sf_describe(tensor).text, format->most_pixels);
    return SFUMO_OK;
}

/* Those of JPEG XL are for PQ and HLG alone, and only PNG's can say that RGB has a narrow range. */
static sfumo_status check_codes(const sf_format_info *format, const sf_colour *colour) {
    sf_codes codes = colour->codes;
    sf_colour_space space;
    sf_space_of_codes(codes, &space);
    bool is_hdr =
        (codes.transfer == SF_PQ_TRANSFER || codes.transfer == SF_HLG_TRANSFER) && *space.white > 0;
    int needed = codes.narrow ? SF_NARROW_CODES : is_hdr ? SF_HDR_CODES : SF_ANY_CODES;
    if (!colour->only_codes || (int)format->codes >= needed)
        return SFUMO_OK;
    return SF_FAIL(SFUMO_BAD_DATA,
                   "%s cannot hold its colour space, which is HDR or rare: write .png%s or .npy",
                   format->name, needed == SF_HDR_CODES ? ", .avif, .jxl" : "");
}

sfumo_status sf_check_format(const sf_format_info *format, const sf_image *image, sf_loss *loss) {
    *loss = (sf_loss){0};
    if (format->holds == SF_HOLDS_ANY_ARRAY)
        return SFUMO_OK;
    SF_TRY(check_shape(format, &image->pixels));
    sfumo_type type = image->pixels.type, stored = stored_type(format, image);
    bool is_tiff = format->holds == SF_HOLDS_ANY_PICTURE;
    bool can_show = type <= SFUMO_U16 || sf_is_float(type) || sf_has_levels(&image->meaning) ||
                    (type == SFUMO_S16 && sf_keeps_values(format, image));
    if (type == SFUMO_S32 && !is_tiff)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s cannot hold s32 samples: write .tif or .npy, or if they fit, end with "
                       "'convert --type u16 --scale 1'",
                       format->name);
    if (sf_lacks_look(&image->meaning, type) && !sf_keeps_values(format, image))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s cannot hold these %s samples, which are not colours and have no white: "
                       "write .tif or .npy, or end with 'convert --type u8 --scale S'",
                       format->name, sf_types[type].name);
    if (is_tiff ? type == SFUMO_BOOL : !can_show)
        return SF_FAIL(
            SFUMO_BAD_DATA,
            "%s cannot hold %s samples: write .npy, or end with 'convert --type u8 --scale auto'",
            format->name, sf_types[type].name);
    int channels = sf_channels(&image->pixels);
    if (channels > SF_RGBA_CHANNELS ? !format->bands
                                    : !is_tiff && channels % 2 == 0 && !has_alpha(image))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s cannot hold %d bands: write .tif or .npy, or pick some with "
                       "slice --index ':, :, :%d'",
                       format->name, channels, channels < 3 ? 1 : 3);
    SF_TRY(check_codes(format, &image->metadata.colour));
    bool is_shallower =
        stored == SFUMO_U8 || (format->most_bits && sf_bits_of(image) > format->most_bits);
    const char *depth =
        type == SFUMO_U16 && is_shallower ? "16-bit samples"
        : sf_is_float(type) && !sf_is_float(stored) && !sf_has_levels(&image->meaning) ? "floats"
                                                                                       : "";
    bool loses_place = !is_tiff && sf_is_on_the_map(&image->metadata.geo);
    sf_format(loss->text, sizeof loss->text, "%s%s%s", depth, *depth && loses_place ? " or " : "",
              loses_place ? "its place on the map" : "");
    return SFUMO_OK;
}

static sf_range range_of(const sf_image *image) {
    sfumo_tensor colours =
        sf_some_channels(image->pixels, 0, sf_channels(&image->pixels) - has_alpha(image));
    return sf_find_range(&colours);
}

sfumo_status sf_find_levels(const sf_format_info *format, sf_image *image, const sf_image *original,
                            double least_white) {
    if (!sf_is_float(image->pixels.type) || sf_keeps_values(format, image))
        return SFUMO_OK;
    sf_range range = range_of(image);
    if (range.has_holes)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "%s cannot hold NaN or infinity: write .tif or .npy, or end with "
                       "'convert --type u8 --scale S', which makes NaN 0",
                       format->name);
    if (sf_has_levels(&image->meaning))
        return SFUMO_OK;
    const sf_range clues[] = {original ? range_of(original) : range, range};
    for (int i = 0; i < SF_COUNT(clues); i++) {
        double white;
        if (sf_white_of_range((sf_range){clues[i].lowest, fmax(clues[i].highest, least_white)},
                              &white)) {
            image->meaning.black = 0;
            image->meaning.white = white;
            return SFUMO_OK;
        }
    }
    return SF_FAIL(SFUMO_BAD_DATA,
                   "%s cannot hold samples from %g to %g, which do not say what is white: "
                   "write .tif or .npy, or end with 'convert --type u8 --scale S'",
                   format->name, range.lowest, range.highest);
}

/* Keeps the profile, makes it grey, or converts to sRGB where the file could not have it. */
static sfumo_status fit_colour(sf_fitting *fitting, const sf_format_info *format, int colours) {
    sf_colour *colour = &fitting->page.metadata.colour;
    int stored_colours = sf_channels(&fitting->page.pixels) < 3 && !format->only_rgb ? 1 : 3;
    if (colours == 1 && sf_profile_colours(&colour->profile) == 3) {
        if (!sf_means_srgb(&colour->profile))
            SF_TRY(sf_grey_profile(&colour->profile, &fitting->grey_profile));
        colour->profile = fitting->grey_profile;
    }
    if (sf_profile_colours(&colour->profile) != colours)
        colour->profile.size = 0;
    if (fitting->meaning.black < 0) /* slopes are not light */
        *colour = (sf_colour){.converted = true};
    if (!fitting->working || !colour->profile.size ||
        (colour->profile.size <= format->largest_profile && stored_colours == colours)) {
        if (fitting->has_alpha && !format->alpha)
            sf_colour_from_srgb(&colour->profile, fitting->background);
        return SFUMO_OK;
    }
    fitting->conversion =
        (sf_to_srgb){SF_GREY_OR_RGB, fitting->working, colours, fitting->has_alpha};
    SF_TRY(sf_start_conversion(&fitting->conversion, &colour->profile));
    *colour = (sf_colour){.converted = true};
    return SFUMO_OK;
}

sfumo_status sf_start_fitting(sf_fitting *fitting, const sf_format_info *format,
                              const sf_image *image, const sf_encoding *encoding) {
    const sfumo_tensor *pixels = &image->pixels;
    *fitting = (sf_fitting){*image, .meaning = image->meaning, .background = {1, 1, 1}};
    fitting->page.pixels = sf_packed(pixels);
    if (format->holds == SF_HOLDS_ANY_ARRAY)
        return SFUMO_OK;
    sf_meaning *meaning = &fitting->meaning;
    if ((fitting->has_alpha = has_alpha(image)) && !meaning->opaque)
        meaning->opaque = sf_has_levels(meaning) ? meaning->white : sf_natural_white(pixels->type);
    if (pixels->type <= SFUMO_U16)
        meaning->black = 0, meaning->white = sf_natural_white(pixels->type);
    fitting->working = sf_keeps_values(format, image) ? 0 : working_type(image);
    const double *behind = encoding->background ? encoding->background : fitting->background;
    int channels = sf_channels(pixels), colours = channels < 3 ? 1 : 3;
    if (fitting->has_alpha && !format->alpha)
        channels = behind[0] == behind[1] && behind[1] == behind[2] ? colours : 3;
    memmove(fitting->background, behind, sizeof fitting->background);
    fitting->page.pixels = sfumo_picture(NULL, stored_type(format, image), sf_width(pixels),
                                         sf_height(pixels), channels, 0);
    return fit_colour(fitting, format,
                      image->metadata.band_count && image->metadata.colours == 1 ? 1 : colours);
}

void sf_end_fitting(sf_fitting *fitting) {
    sf_end_conversion(&fitting->conversion);
    free(fitting->grey_profile.data);
    *fitting = (sf_fitting){0};
}
