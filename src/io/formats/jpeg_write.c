#include <math.h>

#include "io/formats/jpeg_parts.h"
#include "io/writer.h"

enum { QUALITY = 95, FULL_CHROMA_QUALITY = 90, MARKER_BYTES = 65533 };

typedef struct encoder {
    struct jpeg_compress_struct jpeg;
    sf_jpeg_errors errors;
    sf_blocks blocks;
} encoder;

/* Data that is too long for one marker goes on in the next. */
static void write_markers(j_compress_ptr jpeg, int marker, const char *prefix, size_t prefix_size,
                          const void *data, size_t size) {
    for (size_t at = 0, part; at < size; at += part) {
        part = SF_MIN(size - at, MARKER_BYTES - prefix_size);
        jpeg_write_m_header(jpeg, marker, (unsigned)(prefix_size + part));
        for (size_t i = 0; i < prefix_size + part; i++)
            jpeg_write_m_byte(jpeg, i < prefix_size ? prefix[i]
                                                    : ((const char *)data)[at + i - prefix_size]);
    }
}

#define WRITE_BLOCK(jpeg, marker, prefix, block) \
    write_markers(jpeg, marker, prefix, sizeof(prefix), (block).data, (block).size)

/* May leave by longjmp. */
static void write_header(sf_writer *writer) {
    encoder *encoder = writer->state;
    j_compress_ptr jpeg = &encoder->jpeg;
    const sf_metadata *metadata = &sf_page_of(writer)->metadata;
    int quality = writer->encoding.quality ? writer->encoding.quality : QUALITY;
    jpeg_create_compress(jpeg);
    jpeg_stdio_dest(jpeg, writer->stream);
    jpeg->image_width = (JDIMENSION)sf_width(&writer->first);
    jpeg->image_height = (JDIMENSION)sf_height(&writer->first);
    jpeg->input_components = sf_channels(&writer->first);
    jpeg->in_color_space = jpeg->input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, quality, TRUE);
    if (quality >= FULL_CHROMA_QUALITY)
        jpeg->comp_info[0].h_samp_factor = jpeg->comp_info[0].v_samp_factor = 1;
    if (*metadata->density > 0) {
        jpeg->density_unit = !metadata->only_aspect;
        jpeg->Y_density = (UINT16)fmin(fmax(rint(metadata->density[0]), 1), UINT16_MAX);
        jpeg->X_density = (UINT16)fmin(fmax(rint(metadata->density[1]), 1), UINT16_MAX);
    }
    jpeg_start_compress(jpeg, TRUE);
    WRITE_BLOCK(jpeg, SF_JPEG_EXIF_MARKER, SF_JPEG_EXIF, encoder->blocks.exif);
    WRITE_BLOCK(jpeg, SF_JPEG_EXIF_MARKER, SF_JPEG_XMP, encoder->blocks.xmp);
    if (metadata->colour.profile.size)
        jpeg_write_icc_profile(jpeg, metadata->colour.profile.data,
                               (unsigned)metadata->colour.profile.size);
    WRITE_BLOCK(jpeg, SF_JPEG_PHOTOSHOP_MARKER, SF_JPEG_PHOTOSHOP, encoder->blocks.photoshop);
    for (const char *keyword = NULL, *text; sf_next_note(metadata, &keyword, &text);)
        if (!strcasecmp(keyword, "Comment"))
            write_markers(jpeg, JPEG_COM, "", 0, text, strlen(text));
}

static sfumo_status start_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    sf_blocks *blocks = &encoder->blocks;
    SF_TRY(sf_write_blocks(&sf_page_of(writer)->metadata, &writer->first, SF_ADD_NOTES, blocks));
    if (blocks->exif.size + sizeof SF_JPEG_EXIF > MARKER_BYTES ||
        blocks->xmp.size + sizeof SF_JPEG_XMP > MARKER_BYTES)
        return SF_FAIL(SFUMO_BAD_DATA, "JPEG cannot hold 64 KiB of EXIF or of XMP: write another "
                                       "format, or keep less with --metadata");
    encoder->jpeg.err = sf_catch_jpeg_errors(&encoder->errors, "cannot write JPEG");
    if (setjmp(encoder->errors.escape))
        return sf_jpeg_failure(&encoder->errors, SFUMO_IO_ERROR);
    write_header(writer);
    return SFUMO_OK;
}

/* May leave by longjmp. */
static void compress(j_compress_ptr jpeg, const JSAMPLE *rows, int64_t count) {
    for (; count--; rows += (size_t)jpeg->image_width * (size_t)jpeg->input_components)
        jpeg_write_scanlines(jpeg, &(JSAMPROW){(JSAMPROW)rows}, 1);
    if (jpeg->next_scanline == jpeg->image_height)
        jpeg_finish_compress(jpeg);
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    encoder *encoder = writer->state;
    if (setjmp(encoder->errors.escape))
        return sf_jpeg_failure(&encoder->errors, SFUMO_IO_ERROR);
    compress(&encoder->jpeg, rows, count);
    return SFUMO_OK;
}

static void close_jpeg(sf_writer *writer) {
    encoder *encoder = writer->state;
    jpeg_destroy_compress(&encoder->jpeg);
    sf_free_blocks(&encoder->blocks);
}

const sf_encoder sf_jpeg_encoder = {sizeof(encoder), start_page, write_rows, .close = close_jpeg};
