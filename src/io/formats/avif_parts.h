/* libavif, loaded on first use, and what AVIF's decoder and encoder share. */
#pragma once

#include <avif/avif.h>

#include "io/module.h"
#include "io/source.h"

/* clang-format off */
#define SF_AVIF_FUNCTIONS(X)                                                                      \
    X(avifDecoderCreate) X(avifDecoderDestroy) X(avifDecoderSetIOMemory) X(avifDecoderParse)      \
    X(avifDecoderNthImage) X(avifDecoderNthImageTiming) X(avifEncoderCreate)                      \
    X(avifEncoderDestroy) X(avifEncoderAddImage) X(avifEncoderFinish) X(avifImageCreate)          \
    X(avifImageDestroy) X(avifImageRGBToYUV) X(avifImageYUVToRGB) X(avifRGBImageSetDefaults)      \
    X(avifRWDataFree) X(avifResultToString)
/* clang-format on */

extern struct sf_libavif { SF_AVIF_FUNCTIONS(SF_MODULE_POINTER) } sf_avif;
extern sf_module sf_avif_module;

/* Describes packed RGB or RGBA, of u8 or u16, for a conversion from or to the image. */
avifRGBImage sf_avif_rgb(const avifImage *image, const sfumo_tensor *pixels, int threads);

/* Fails with libavif's reason, unless the result is OK. */
sfumo_status sf_avif_status(avifResult result, const avifDiagnostics *details, const char *context);

/* avif_loops.c. How often an animation plays, or 0 for ever. libavif knows it only from 1.0 on. */
int sf_read_avif_plays(sf_bytes file);

/* For a file that does not say yet. It changes the file, and gives what must follow that. */
sfumo_status sf_write_avif_plays(sf_bytes file, int plays, sf_bytes *ending);

/* avif_pages.c. The list starts with the primary picture, and may be empty. */
enum { SF_AVIF_ID_BYTES = 2 };
sfumo_status sf_list_avif_pictures(sf_bytes file, sf_bytes *ids);

/* Changes the file, so that libavif finds that picture of the list. */
void sf_choose_avif_picture(sf_bytes file, sf_bytes ids, int index);
