/* File formats. Decoders read a whole file from memory; encoders write to a stream. */
#pragma once

#include "base/file.h"
#include "base/meaning.h"

/* What a picture's result inherits. */
typedef struct sf_metadata {
    sf_bytes profile;    /* ICC, or empty */
    sf_bytes png_colour; /* PNG's other colour chunks, whole */
    double density[2];   /* pixels per inch, down and across, or 0 */
    bool only_aspect;    /* the densities have no unit */
    bool white_is_one;   /* for floats, which otherwise have no range */
} sf_metadata;

typedef struct sf_image {
    sfumo_tensor pixels; /* any strides; `data` is released with free() */
    sf_metadata metadata;
    sf_meaning meaning;
    int64_t further_frames; /* or pages, which were not read */
} sf_image;

/* Each is 0 for the format's default. */
typedef struct sf_encoding {
    int quality;     /* 1 to 100 */
    int compression; /* 1 more than zlib's levels, so 1 to 10 */
    int threads;
} sf_encoding;

/* May take the file's memory for the pixels, and then sets file->data to NULL. After a failure the
 * image must still be freed. */
typedef sfumo_status sf_decoder(sf_bytes *file, sf_image *image);

/* Gets packed pixels, and only types and channels that its format holds. Write errors
 * are left in the stream. */
typedef sfumo_status sf_encoder(FILE *stream, const sf_image *image, const sf_encoding *encoding);

/* Refuses a file by its header, before it is read. `head` is the start of its `size` bytes. */
typedef sfumo_status sf_screener(const sf_bytes *head, int descriptor, size_t size);

sf_screener sf_screen_npy, sf_screen_pnm, sf_screen_png, sf_screen_tiff;
sf_decoder sf_decode_npy, sf_decode_pnm, sf_decode_png, sf_decode_jpeg, sf_decode_webp,
    sf_decode_tiff;
sf_encoder sf_encode_npy, sf_encode_pnm, sf_encode_pam, sf_encode_png, sf_encode_jpeg,
    sf_encode_webp, sf_encode_tiff;

#define SF_NPY_MAGIC "\x93NUMPY"
#define SF_OVERSTATED "it is truncated, or its header promises too many pixels"
#define SF_INCHES_PER_METRE (100 / 2.54)

enum { SF_BEST_DEFLATE_RATIO = 1032 };

/* The most pixels in a picture that is read or made. Set it before any thread starts. */
extern uint64_t sf_pixel_limit;
sfumo_status sf_check_pixels(int64_t width, int64_t height);

/* Checks the sides as well. */
sfumo_status sf_check_picture(int64_t width, int64_t height);

/* Gives an image packed memory for a picture. */
sfumo_status sf_allocate_picture(sf_image *image, sfumo_type type, int64_t width, int64_t height,
                                 int channels);

sfumo_status sf_append_bytes(sf_bytes *bytes, const void *data, size_t size);

/* Turns the picture upright, by its strides. The orientation is EXIF's, from 1 to 8. */
void sf_orient(sf_image *image, uint32_t orientation);

/* Applies the orientation in an EXIF block, and takes its resolution unless there is one. */
void sf_apply_exif(sf_image *image, const uint8_t *exif, size_t size);

/* Writes an EXIF block that holds only the resolution. */
enum { SF_EXIF_BYTES = 66 };
void sf_make_exif(const sf_metadata *metadata, uint8_t exif[SF_EXIF_BYTES]);
