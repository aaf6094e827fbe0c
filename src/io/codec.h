/* File formats. Decoders read a whole file from memory; encoders write to a stream. */
#pragma once

#include "base/file.h"
#include "base/tensor.h"

typedef struct sf_image {
    sfumo_tensor pixels; /* any strides; `data` is released with free() */
    sf_bytes profile;    /* ICC, or empty */
} sf_image;

/* May take the file's memory for the pixels, and then sets file->data to NULL. After a failure the
 * image must still be freed. */
typedef sfumo_status sf_decoder(sf_bytes *file, sf_image *image);

/* Gets packed pixels, and only types and channels that its format holds. Write errors
 * are left in the stream. */
typedef sfumo_status sf_encoder(FILE *stream, const sf_image *image);

sf_decoder sf_decode_npy, sf_decode_pnm, sf_decode_png, sf_decode_jpeg;
sf_encoder sf_encode_npy, sf_encode_pnm, sf_encode_pam, sf_encode_png, sf_encode_jpeg;

#define SF_NPY_MAGIC "\x93NUMPY"

/* Gives an image packed memory for a picture. */
sfumo_status sf_allocate_picture(sf_image *image, sfumo_type type, int64_t width, int64_t height,
                                 int channels);

/* Turns the picture upright, by its strides, as the EXIF block (from its TIFF header on) says. */
void sf_apply_orientation(sfumo_tensor *picture, const uint8_t *exif, size_t size);
