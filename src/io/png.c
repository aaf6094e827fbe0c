#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "io/codec.h"

enum { BEST_DEFLATE_RATIO = 1032 };

static void on_error(png_structp png, png_const_charp message) {
    sf_set_error("%s: %s", (const char *)png_get_error_ptr(png), message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) {
    (void)png, (void)message;
}

static void on_read(png_structp png, png_bytep out, size_t size) {
    sf_bytes *rest = png_get_io_ptr(png);
    if (size > rest->size)
        png_error(png, "it is truncated");
    memcpy(out, rest->data, size);
    *rest = (sf_bytes){rest->data + size, rest->size - size};
}

static sfumo_status read_profile(png_structp png, png_infop info, sf_bytes *profile) {
    png_charp name;
    png_bytep data;
    png_uint_32 size;
    int compression;
    if (!png_get_iCCP(png, info, &name, &compression, &data, &size))
        return SFUMO_OK;
    if (!(profile->data = malloc(size)))
        return SF_OUT_OF_MEMORY();
    memcpy(profile->data, data, profile->size = size);
    return SFUMO_OK;
}

/* May leave by longjmp. */
static sfumo_status read_picture(png_structp png, png_infop info, sf_bytes *rest, sf_image *image) {
    png_set_read_fn(png, rest, on_read);
    png_set_user_limits(png, SF_MAX_SIDE, SF_MAX_SIDE);
    png_read_info(png, info);
    png_uint_32 height = png_get_image_height(png, info);
    if (png_get_rowbytes(png, info) * height / BEST_DEFLATE_RATIO > rest->size)
        png_error(png, "it is truncated, or its header promises too many pixels");
    png_set_expand(png); /* palettes, few bits and tRNS become plain channels */
    png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    SF_TRY(sf_allocate_picture(image, png_get_bit_depth(png, info) == 16 ? SFUMO_U16 : SFUMO_U8,
                               png_get_image_width(png, info), height,
                               png_get_channels(png, info)));
    while (passes--)
        for (png_uint_32 y = 0; y < height; y++)
            png_read_row(png, (png_bytep)sf_sample_at(&image->pixels, 0, y, 0), NULL);
    png_read_end(png, info);
#ifdef PNG_eXIf_SUPPORTED
    png_bytep exif;
    png_uint_32 size;
    if (png_get_eXIf_1(png, info, &size, &exif))
        sf_apply_orientation(&image->pixels, exif, size);
#endif
    return read_profile(png, info, &image->profile);
}

static sfumo_status try_reading(png_structp png, png_infop info, sf_bytes *rest, sf_image *image) {
    if (setjmp(png_jmpbuf(png)))
        return SFUMO_BAD_DATA;
    return read_picture(png, info, rest, image);
}

sfumo_status sf_decode_png(sf_bytes *file, sf_image *image) {
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, "damaged PNG", on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    sf_bytes rest = *file;
    sfumo_status status = info ? try_reading(png, info, &rest, image) : SF_OUT_OF_MEMORY();
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}

static sfumo_status try_writing(png_structp png, png_infop info, FILE *stream,
                                const sf_image *image) {
    static const int colours[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                  PNG_COLOR_TYPE_RGBA};
    const sfumo_tensor *picture = &image->pixels;
    if (setjmp(png_jmpbuf(png)))
        return SFUMO_IO_ERROR;
    png_init_io(png, stream);
    png_set_user_limits(png, SF_MAX_SIDE, SF_MAX_SIDE);
    png_set_benign_errors(png, 1); /* a quirk in a profile is no reason to lose the picture */
    png_set_IHDR(png, info, (png_uint_32)sf_width(picture), (png_uint_32)sf_height(picture),
                 8 * sf_size_of(picture->type), colours[sf_channels(picture) - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (image->profile.size)
        png_set_iCCP(png, info, "ICC profile", 0, image->profile.data,
                     (png_uint_32)image->profile.size);
    /* Several times faster than the defaults, and about as small on photographs. */
    png_set_filter(png, 0, PNG_FILTER_PAETH);
    png_set_compression_strategy(png, Z_RLE);
    png_write_info(png, info);
    png_set_swap(png);
    for (int y = 0; y < sf_height(picture); y++)
        png_write_row(png, (png_const_bytep)sf_sample_at(picture, 0, y, 0));
    png_write_end(png, NULL);
    return SFUMO_OK;
}

sfumo_status sf_encode_png(FILE *stream, const sf_image *image) {
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, "cannot write PNG", on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    sfumo_status status = info ? try_writing(png, info, stream, image) : SF_OUT_OF_MEMORY();
    png_destroy_write_struct(&png, &info);
    return status;
}
