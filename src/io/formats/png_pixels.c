#include <png.h>

#include "io/formats/png_parts.h"

enum { SALVAGED_PIECE_BYTES = 16 };

static void on_error(png_structp png, png_const_charp message) {
    sf_set_error("damaged PNG: %s", message);
    png_longjmp(png, 1);
}

/* libpng only warns if the pixels' checksum fails after the last row. Its words vary by version. */
static void on_warning(png_structp png, png_const_charp message) {
    if (!strncmp(message, "IDAT", 4) &&
        (strstr(message, "data check") || strstr(message, "ADLER32")))
        png_error(png, message);
}

static void on_read(png_structp png, png_bytep out, size_t size) {
    sf_png_pixels *pixels = png_get_io_ptr(png);
    size_t read = sf_read_at(pixels->source, pixels->at, out, size);
    pixels->at += size;
    if (read < size)
        png_error(png, "it is truncated");
}

/* May leave by longjmp. */
static sfumo_status read_header(sf_png_pixels *pixels, bool adds_alpha) {
    png_structp png = pixels->png;
    png_infop info = pixels->info;
    png_set_read_fn(png, pixels, on_read);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_chunk_malloc_max(png, pixels->source->size);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* all but tRNS */
    png_read_info(png, info);
    png_uint_32 width = png_get_image_width(png, info), height = png_get_image_height(png, info);
    SF_TRY(sf_check_picture(width, height));
    pixels->stored_bytes = (double)png_get_rowbytes(png, info) * height;
    png_set_expand(png);
    png_set_swap(png);
    if (adds_alpha)
        png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    pixels->passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    pixels->shape = sfumo_picture(NULL, png_get_bit_depth(png, info) == 16 ? SFUMO_U16 : SFUMO_U8,
                                  width, height, png_get_channels(png, info), 0);
    return SFUMO_OK;
}

sfumo_status sf_open_png_pixels(sf_png_pixels *pixels, sf_source *source, bool adds_alpha) {
    *pixels =
        (sf_png_pixels){png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning),
                        .source = source};
    if (!(pixels->info = png_create_info_struct(pixels->png)))
        return SF_OUT_OF_MEMORY();
    if (setjmp(png_jmpbuf(pixels->png)))
        return SFUMO_BAD_DATA;
    return read_header(pixels, adds_alpha);
}

/* May leave by longjmp. */
static void read_passes(const sf_png_pixels *pixels, png_bytep rows, int64_t count, bool salvages) {
    if (salvages) /* libpng decodes none of a piece that it cannot read whole */
        png_set_compression_buffer_size(pixels->png, SALVAGED_PIECE_BYTES);
    for (int pass = 0; pass < pixels->passes; pass++)
        for (int64_t y = 0; y < count; y++)
            png_read_row(pixels->png, salvages ? NULL : rows + y * pixels->shape.strides[0],
                         salvages ? rows + y * pixels->shape.strides[0] : NULL);
}

sfumo_status sf_read_png_pixels(sf_png_pixels *pixels, void *rows, int64_t count, bool salvages) {
    if (setjmp(png_jmpbuf(pixels->png)))
        return SFUMO_BAD_DATA;
    read_passes(pixels, rows, count, salvages);
    return SFUMO_OK;
}

void sf_close_png_pixels(sf_png_pixels *pixels) {
    png_destroy_read_struct(&pixels->png, &pixels->info, NULL);
}
