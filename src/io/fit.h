/* Making a picture one that a format holds, so that it shows as it did. */
#pragma once

#include "io/format.h"

/* Each is 0 for the format's default. */
typedef struct sf_encoding {
    int quality;     /* 1 to 100 */
    int compression; /* 1 more than zlib's levels, so 1 to 10 */
    int threads;
    const double
        *background; /* sRGB from 0 to 1, behind alpha that the format lacks; NULL: white */
} sf_encoding;

/* Fails if the format cannot hold such an image, whose pixels need no data. Otherwise `loss` lists
 * what the format has no room for, or is empty. */
typedef struct sf_loss {
    char text[128];
} sf_loss;
sfumo_status sf_check_format(const sf_format_info *format, const sf_image *image, sf_loss *loss);

/* Whether the format takes the samples as they are, and so needs no levels. */
bool sf_keeps_values(const sf_format_info *format, const sf_image *image);

/* If the format needs levels, floats without any get them from samples, or are refused. Those of
 * the `original`, floats on the same scale or NULL, tell better than a crop or a sharpened copy.
 * White is no less than `least_white`, which keeps a dark page in step with those before. */
sfumo_status sf_find_levels(const sf_format_info *format, sf_image *image, const sf_image *original,
                            double least_white);

typedef struct sf_fitting {
    sf_image page; /* as the file will hold it, with no data. It borrows the metadata */
    bool has_alpha;

    sf_meaning meaning;
    sfumo_type working; /* u8 or u16, to change colours in; 0 where the values stay as they are */
    sf_to_srgb conversion;
    sf_bytes grey_profile;
    double background[3];
} sf_fitting;

/* The image has passed both calls above. End the fitting after a failure too. */
sfumo_status sf_start_fitting(sf_fitting *fitting, const sf_format_info *format,
                              const sf_image *image, const sf_encoding *encoding);
void sf_end_fitting(sf_fitting *fitting);

/* Whether the file can take the rows as they lie. */
bool sf_fit_already(const sf_fitting *fitting, const sfumo_tensor *rows);

/* Takes any strides, and packs. */
sfumo_status sf_fit_rows(const sf_fitting *fitting, const sfumo_tensor *rows, void *fitted);
