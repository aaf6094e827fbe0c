/* What a picture's colours mean, and converting them, with Little CMS. */
#pragma once

#include "base/tensor.h"
#include "base/thread_pool.h"
#include "io/source.h"

/* A colour space by its codes in ITU-T H.273, or all 0. */
typedef struct sf_codes {
    int primaries, transfer;
    bool narrow;
} sf_codes;

enum { SF_BT709_PRIMARIES = 1, SF_UNSPECIFIED_CODE = 2 };
enum { SF_LINEAR_TRANSFER = 8, SF_SRGB_TRANSFER = 13, SF_PQ_TRANSFER = 16, SF_HLG_TRANSFER = 18 };

typedef struct sf_colour {
    /* ICC: the file's own, or one made from whatever else it says. Without one, colours are sRGB.
     */
    sf_bytes profile;
    sf_bytes png_chunks; /* PNG's other chunks about colour, whole */
    bool from_chunks;    /* the profile says what those do, so a PNG does not need it */
    sf_codes codes;      /* if the file gave them. They outrank the profile */
    bool only_codes;     /* no profile can say what they do, as for HDR */
    bool converted;      /* to sRGB, so whatever else the file says of its colours is void */
} sf_colour;

void sf_free_colour(sf_colour *colour);

/* Takes a copy, unless the profile is for another number of colours (1, 3 or 4). */
sfumo_status sf_set_profile(sf_colour *colour, sf_bytes profile, int colours);

/* 1, 3 or 4; or 0 if there is no profile. */
int sf_profile_colours(const sf_bytes *profile);

/* True also for a profile that cannot be used, which viewers ignore. */
bool sf_means_srgb(const sf_bytes *profile);

/* A colour space by its numbers. */
typedef struct sf_colour_space {
    double white[2], primaries[3][2]; /* as x and y */
    double gamma;                     /* linear light is the sample to this power; or 0, and: */
    int transfer;                     /* a code of ITU-T H.273 */
    bool narrow;                      /* black is 16/255, and white 235/255 */
} sf_colour_space;

extern const sf_colour_space sf_srgb, sf_adobe_rgb;

/* Fails if a profile cannot describe them. The white and the primaries are then still set, or 0. */
bool sf_space_of_codes(sf_codes codes, sf_colour_space *space);

/* For the codes of HEIC and AVIF, after any profile, which outranks all but those of HDR. */
sfumo_status sf_set_codes(sf_colour *colour, int primaries, int transfer, int colours);

/* Makes a profile, unless the space is sRGB or no space at all. */
sfumo_status sf_describe_space(sf_colour *colour, const sf_colour_space *space, int colours);

/* The grey profile under which a sample shows as a neutral colour does under an RGB one. */
sfumo_status sf_grey_profile(const sf_bytes *rgb, sf_bytes *grey);

/* Turns an sRGB colour, from 0 to 1, into the samples that show it. Grey is in all three. */
void sf_colour_from_srgb(const sf_bytes *profile, double colour[3]);

/* Turns packed f32 in linear sRGB or its grey, which may pass 0 and 1, into the samples of a
 * picture that has the profile. It overwrites the floats. Alpha is only scaled. */
sfumo_status sf_convert_light(const sfumo_tensor *light, const sf_bytes *profile,
                              sf_thread_pool *pool, const sfumo_tensor *picture);

typedef enum sf_colour_model {
    SF_GREY_OR_RGB,
    SF_CMYK,
    SF_INVERTED_CMYK,
    SF_CIELAB, /* a and b are signed */
    SF_ICCLAB,
} sf_colour_model;

/* Converts pixels of u8 or u16 to sRGB, or to its grey. Alpha is left as it is. */
typedef struct sf_to_srgb {
    sf_colour_model model;
    sfumo_type type;
    int colours;
    bool has_alpha;
    void *transform;
} sf_to_srgb;

/* Set all but `transform` first. */
sfumo_status sf_start_conversion(sf_to_srgb *conversion, const sf_bytes *profile);
void sf_end_conversion(sf_to_srgb *conversion);

/* False where the pixels are sRGB already. */
static inline bool sf_converts(const sf_to_srgb *conversion) {
    return conversion->transform || conversion->model != SF_GREY_OR_RGB;
}

/* `to` may be `from`, except for CMYK. */
void sf_convert_colours(const sf_to_srgb *conversion, const void *from, void *to, int64_t pixels);
