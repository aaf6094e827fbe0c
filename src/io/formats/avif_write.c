/* The AVIF encoder. */
#include <math.h>

#include "base/copy.h"
#include "io/formats/avif_parts.h"
#include "io/writer.h"
#include "os/limits.h"

enum { DEFAULT_QUALITY = 90, FULL_CHROMA = 90, LOSSLESS = 100, DEFAULT_EFFORT = 1 };
enum { BYTES_PER_SAMPLE = 16 }; /* that libaom takes */

typedef struct encoder {
    avifEncoder *avif;
    avifImage *image; /* it borrows the blocks and the profile */
    sf_blocks blocks;
    sf_bytes profile;
    sfumo_tensor rgb;
} encoder;

#define CHECK(call) SF_TRY(sf_avif_status(sf_avif.call, &encoder->avif->diag, "cannot write AVIF"))

static int choose_quality(const sf_writer *writer) {
    const sf_image *page = sf_page_of(writer);
    return writer->encoding.quality ? writer->encoding.quality
           : page->meaning.is_coded || page->metadata.coding == SF_LOSSLESS_BY_CHOICE
               ? LOSSLESS
               : DEFAULT_QUALITY;
}

/* Alpha is always exact. */
static void set_options(const sf_writer *writer, int quality, avifEncoder *avif) {
    const sf_encoding *encoding = &writer->encoding;
    avif->maxThreads = SF_MAX(encoding->threads, 1);
    avif->speed =
        AVIF_SPEED_FASTEST - (encoding->compression ? encoding->compression - 1 : DEFAULT_EFFORT);
    avif->autoTiling = AVIF_TRUE;
    avif->timescale = sf_ticks_per_second(writer);
#if AVIF_VERSION_MAJOR >= 1
    avif->quality = quality;
    avif->qualityAlpha = LOSSLESS;
    avif->repetitionCount =
        writer->sequence.plays ? writer->sequence.plays - 1 : AVIF_REPETITION_COUNT_INFINITE;
#else
    avif->minQuantizer = avif->maxQuantizer =
        ((LOSSLESS - quality) * AVIF_QUANTIZER_WORST_QUALITY + 50) / 100;
    avif->minQuantizerAlpha = avif->maxQuantizerAlpha = AVIF_QUANTIZER_LOSSLESS;
#endif
}

/* Codes that the input had outrank its profile, and without either it is sRGB. */
static sfumo_status describe_colours(encoder *encoder, const sf_colour *colour) {
    avifImage *image = encoder->image;
    bool has_codes = colour->codes.primaries && !colour->codes.narrow;
    sf_codes codes = has_codes              ? colour->codes
                     : colour->profile.size ? (sf_codes){SF_UNSPECIFIED_CODE, SF_UNSPECIFIED_CODE}
                                            : (sf_codes){SF_BT709_PRIMARIES, SF_SRGB_TRANSFER};
    image->colorPrimaries = (avifColorPrimaries)codes.primaries;
    image->transferCharacteristics = (avifTransferCharacteristics)codes.transfer;
    return has_codes
               ? SFUMO_OK
               : sf_append_bytes(&encoder->profile, colour->profile.data, colour->profile.size);
}

static avifRWData lend(sf_bytes bytes) {
    return (avifRWData){bytes.size ? bytes.data : NULL, bytes.size};
}

static sfumo_status make_image(sf_writer *writer, int quality) {
    encoder *encoder = writer->state;
    const sf_image *page = sf_page_of(writer);
    int bits = sf_bits_of(page);
    bool is_grey = sf_channels(&page->pixels) < 3;
    avifImage *image = encoder->image = sf_avif.avifImageCreate(
        (uint32_t)sf_width(&page->pixels), (uint32_t)sf_height(&page->pixels),
        bits == 8    ? 8
        : bits <= 10 ? 10
                     : 12,
        is_grey                  ? AVIF_PIXEL_FORMAT_YUV400
        : quality >= FULL_CHROMA ? AVIF_PIXEL_FORMAT_YUV444
                                 : AVIF_PIXEL_FORMAT_YUV420);
    if (!image)
        return SF_OUT_OF_MEMORY();
    SF_TRY(describe_colours(encoder, &page->metadata.colour));
    image->matrixCoefficients = quality == LOSSLESS && !is_grey ? AVIF_MATRIX_COEFFICIENTS_IDENTITY
                                : image->colorPrimaries == AVIF_COLOR_PRIMARIES_BT2020
                                    ? AVIF_MATRIX_COEFFICIENTS_BT2020_NCL
                                    : AVIF_MATRIX_COEFFICIENTS_BT601;
    const double *density = page->metadata.density;
    if (page->metadata.only_aspect && density[0] != density[1]) {
        image->transformFlags = AVIF_TRANSFORM_PASP;
        image->pasp =
            (avifPixelAspectRatioBox){(uint32_t)ceil(density[0]), (uint32_t)ceil(density[1])};
    }
    SF_TRY(sf_write_blocks(&page->metadata, &page->pixels, SF_ADD_ALL, &encoder->blocks));
    image->icc = lend(encoder->profile);
    image->exif = lend(encoder->blocks.exif);
    image->xmp = lend(encoder->blocks.xmp);
    return SFUMO_OK;
}

static sfumo_status start_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    const sfumo_tensor *first = &writer->first;
    if (writer->page)
        return SFUMO_OK;
    SF_TRY(sf_load_module(&sf_avif_module));
    SF_TRY(sf_check_memory(BYTES_PER_SAMPLE * (double)sf_elements(first)));
    if (!(encoder->avif = sf_avif.avifEncoderCreate()))
        return SF_OUT_OF_MEMORY();
    set_options(writer, choose_quality(writer), encoder->avif);
    SF_TRY(make_image(writer, choose_quality(writer)));
    encoder->rgb = sfumo_picture(NULL, first->type, sf_width(first), sf_height(first),
                                 4 - sf_channels(first) % 2, 0);
    return sf_allocate_host(&encoder->rgb);
}

/* libavif takes grey as RGB. */
static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    sfumo_tensor from = writer->first, to = ((encoder *)writer->state)->rgb;
    if (sf_channels(&from) > 2)
        return sf_gather_rows(writer, rows, count, &to);
    from.data = (void *)rows;
    from.shape[0] = to.shape[0] = count;
    to.offset = writer->row * to.strides[0];
    for (int c = 0; c < sf_channels(&to); c++) {
        sfumo_tensor in = sf_some_channels(from, c / 3, 1), out = sf_some_channels(to, c, 1);
        sf_copy_host(&in, &out);
    }
    return SFUMO_OK;
}

static sfumo_status end_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    avifRGBImage rgb = sf_avif_rgb(encoder->image, &encoder->rgb, writer->encoding.threads);
    CHECK(avifImageRGBToYUV(encoder->image, &rgb));
    uint32_t ticks = sf_count_shown_ticks(writer, (uint32_t)encoder->avif->timescale);
    CHECK(avifEncoderAddImage(encoder->avif, encoder->image, ticks,
                              writer->sequence.is_animation ? AVIF_ADD_IMAGE_FLAG_NONE
                                                            : AVIF_ADD_IMAGE_FLAG_SINGLE));
    return SFUMO_OK;
}

static sfumo_status finish(sf_writer *writer) {
    encoder *encoder = writer->state;
    avifRWData file = {0};
    sf_bytes ending = {0};
    sfumo_status status = sf_avif_status(sf_avif.avifEncoderFinish(encoder->avif, &file),
                                         &encoder->avif->diag, "cannot write AVIF");
    if (!status && AVIF_VERSION_MAJOR < 1 && writer->sequence.is_animation)
        status =
            sf_write_avif_plays((sf_bytes){file.data, file.size}, writer->sequence.plays, &ending);
    if (!status)
        fwrite(file.data, 1, file.size, writer->stream);
    if (!status && ending.size)
        fwrite(ending.data, 1, ending.size, writer->stream);
    sf_avif.avifRWDataFree(&file);
    free(ending.data);
    return status;
}

static void close_avif(sf_writer *writer) {
    encoder *encoder = writer->state;
    if (encoder->image) {
        encoder->image->icc = encoder->image->exif = encoder->image->xmp = (avifRWData){0};
        sf_avif.avifImageDestroy(encoder->image);
    }
    if (encoder->avif)
        sf_avif.avifEncoderDestroy(encoder->avif);
    sf_free_blocks(&encoder->blocks);
    free(encoder->profile.data);
    free(encoder->rgb.data);
}

const sf_encoder sf_avif_encoder = {sizeof(encoder), start_page, write_rows,      end_page,
                                    finish,          close_avif, BYTES_PER_SAMPLE};
