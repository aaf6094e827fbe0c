/* The AVIF decoder. */
#include <math.h>

#include "base/copy.h"
#include "io/formats/avif_parts.h"
#include "io/formats/boxes.h"
#include "os/limits.h"

struct sf_libavif sf_avif;
sf_module sf_avif_module = SF_MODULE("AVIF", SF_AVIF_FILES, SF_AVIF_FUNCTIONS, &sf_avif, NULL);

avifRGBImage sf_avif_rgb(const avifImage *image, const sfumo_tensor *pixels, int threads) {
    avifRGBImage rgb;
    sf_avif.avifRGBImageSetDefaults(&rgb, image);
    rgb.depth = 8 * (uint32_t)sf_size_of(pixels->type);
    rgb.format = sf_channels(pixels) == 4 ? AVIF_RGB_FORMAT_RGBA : AVIF_RGB_FORMAT_RGB;
    rgb.pixels = pixels->data;
    rgb.rowBytes = (uint32_t)pixels->strides[0];
#if AVIF_VERSION_MAJOR >= 1
    rgb.maxThreads = SF_MAX(threads, 1);
#else
    (void)threads;
#endif
    return rgb;
}

sfumo_status sf_avif_status(avifResult result, const avifDiagnostics *details,
                            const char *context) {
    if (result == AVIF_RESULT_OK || result == AVIF_RESULT_OUT_OF_MEMORY)
        return result ? SF_OUT_OF_MEMORY() : SFUMO_OK;
    return SF_FAIL(SFUMO_BAD_DATA, "%s: %s", context,
                   *details->error ? details->error : sf_avif.avifResultToString(result));
}

typedef struct avif_file {
    sf_bytes bytes, ids;
    avifDecoder *decoder;
    int64_t start[2]; /* the first row and column that show */
    sfumo_tensor rgb; /* all that is coded */
} avif_file;

#define CHECK(call) SF_TRY(sf_avif_status(sf_avif.call, &file->decoder->diag, "cannot read AVIF"))

/* EXIF's code for the turn, which is anticlockwise, and then the mirror. */
static int orientation_of(const avifImage *image) {
    static const int codes[4][3] = {{1, 4, 2}, {8, 5, 7}, {3, 2, 4}, {6, 7, 5}};
#if AVIF_VERSION_MAJOR >= 1
    int axis = image->imir.axis & 1;
#else
    int axis = image->imir.mode & 1;
#endif
    return codes[image->transformFlags & AVIF_TRANSFORM_IROT ? image->irot.angle % 4 : 0]
                [image->transformFlags & AVIF_TRANSFORM_IMIR ? 1 + axis : 0];
}

/* The clean aperture is a size, and the offset of its centre. One that does not fit is ignored. */
static void find_aperture(const avifImage *image, int64_t start[2], int64_t size[2]) {
    const avifCleanApertureBox *box = &image->clap;
    const uint32_t fractions[2][4] = {{box->heightN, box->heightD, box->vertOffN, box->vertOffD},
                                      {box->widthN, box->widthD, box->horizOffN, box->horizOffD}};
    start[0] = start[1] = 0;
    for (int axis = 0; axis < 2 && image->transformFlags & AVIF_TRANSFORM_CLAP; axis++) {
        const uint32_t *of = fractions[axis];
        double length = rint((double)of[0] / of[1]),
               first = floor(((double)size[axis] - length) / 2 + (double)(int32_t)of[2] / of[3]);
        if (length >= 1 && first >= 0 && first + length <= (double)size[axis])
            start[axis] = (int64_t)first, size[axis] = (int64_t)length;
    }
}

/* Of the pictures that go with another, only alpha is read. It has two names. */
static void note_what_is_left(sf_bytes file, sf_metadata *metadata) {
    sf_box box = sf_find_box(file, "ftyp");
    if (memmem(box.content.data, box.content.size, "tmap", 4))
        sf_leave_out(metadata, "a gain map");
    for (sf_bytes rest = sf_find_in_meta(file, "iprp/ipco").content; sf_next_box(&rest, &box);) {
        if (!strcmp(box.type, "clli") || !strcmp(box.type, "mdcv"))
            sf_leave_out(metadata, "the light levels of HDR");
        if (!strcmp(box.type, "auxC") && !memmem(box.content.data, box.content.size, ":alpha", 6) &&
            !memmem(box.content.data, box.content.size, ":auxid:1", 8))
            sf_leave_out(metadata, "a map of depth, or the like");
    }
}

static sfumo_status read_metadata(sf_reader *reader, int colours) {
    const avif_file *file = reader->state;
    const avifImage *image = file->decoder->image;
    sf_metadata *metadata = &reader->image.metadata;
    metadata->bits = (int)image->depth;
    metadata->coding =
        image->matrixCoefficients == AVIF_MATRIX_COEFFICIENTS_IDENTITY && colours == 3
            ? SF_LOSSLESS_BY_CHOICE
            : SF_LOSSY;
    const avifPixelAspectRatioBox *aspect = &image->pasp;
    if (image->transformFlags & AVIF_TRANSFORM_PASP && aspect->hSpacing && aspect->vSpacing &&
        aspect->hSpacing != aspect->vSpacing) {
        metadata->density[0] = aspect->hSpacing, metadata->density[1] = aspect->vSpacing;
        metadata->only_aspect = true;
    }
    note_what_is_left(file->bytes, metadata);
    SF_TRY(
        sf_set_profile(&metadata->colour, (sf_bytes){image->icc.data, image->icc.size}, colours));
    SF_TRY(sf_set_codes(&metadata->colour, image->colorPrimaries, image->transferCharacteristics,
                        colours));
    return sf_read_boxed_metadata(reader, (sf_bytes){image->exif.data, image->exif.size},
                                  (sf_bytes){image->xmp.data, image->xmp.size},
                                  orientation_of(image));
}

static sfumo_status describe_picture(sf_reader *reader) {
    avif_file *file = reader->state;
    const avifDecoder *decoder = file->decoder;
    sf_free_metadata(&reader->image.metadata);
    free(file->rgb.data);
    file->rgb.data = NULL;
    const avifImage *image = decoder->image;
    int colours = image->yuvFormat == AVIF_PIXEL_FORMAT_YUV400 ? 1 : 3;
    sfumo_type type = image->depth > 8 ? SFUMO_U16 : SFUMO_U8;
    int64_t size[] = {image->height, image->width};
    SF_TRY(sf_check_picture(size[1], size[0]));
    file->rgb = sfumo_picture(NULL, type, size[1], size[0], 3 + decoder->alphaPresent, 0);
    find_aperture(image, file->start, size);
    SF_TRY(sf_store_as(reader, type, size[1], size[0], colours + decoder->alphaPresent));
    reader->stored.band_rows = size[0];
    return read_metadata(reader, colours);
}

static sfumo_status open_avif(sf_reader *reader) {
    avif_file *file = reader->state;
    SF_TRY(sf_load_boxes(reader, &file->bytes));
    SF_TRY(sf_load_module(&sf_avif_module));
    avifDecoder *decoder = file->decoder = sf_avif.avifDecoderCreate();
    if (!decoder)
        return SF_OUT_OF_MEMORY();
    decoder->maxThreads = SF_MAX(reader->options.threads, 1);
    decoder->strictFlags =
        AVIF_STRICT_DISABLED; /* older encoders left out boxes that say nothing new */
    decoder->imageCountLimit = SF_MAX_PAGES;
    CHECK(avifDecoderSetIOMemory(decoder, file->bytes.data, file->bytes.size));
    if (reader->options.lenient) /* frames past the end are then missed only in their turn */
        decoder->io->sizeHint = 0;
    CHECK(avifDecoderParse(decoder));
    reader->sequence = (sf_sequence){decoder->imageCount, decoder->imageCount > 1,
                                     sf_read_avif_plays(file->bytes)};

    if (!reader->sequence.is_animation) {
        SF_TRY(sf_list_avif_pictures(file->bytes, &file->ids));
        reader->sequence.page_count = SF_MAX((int)file->ids.size / SF_AVIF_ID_BYTES, 1);
    }
    return describe_picture(reader);
}

static sfumo_status describe(sf_reader *reader) {
    const avif_file *file = reader->state;
    avifImageTiming timing;
    if (reader->sequence.is_animation) {
        CHECK(avifDecoderNthImageTiming(file->decoder, (uint32_t)reader->page, &timing));
        sf_set_delay(reader, timing.durationInTimescales, timing.timescale);
    } else if (reader->page) {
        sf_choose_avif_picture(file->bytes, file->ids, reader->page);
        CHECK(avifDecoderParse(file->decoder));
        return describe_picture(reader);
    }
    return SFUMO_OK;
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    (void)count;
    avif_file *file = reader->state;
    const avifImage *image = file->decoder->image;
    int index = reader->sequence.is_animation ? reader->page : 0;
    sfumo_tensor page = reader->stored.samples;
    page.data = rows;
    SF_TRY(sf_check_memory(3.0 * (double)sf_packed_size(&file->rgb)));
    CHECK(avifDecoderNthImage(file->decoder, (uint32_t)index));
    if (image->width != file->rgb.shape[1] || image->height != file->rgb.shape[0])
        return SF_FAIL(SFUMO_BAD_DATA,
                       "damaged AVIF: its pixels are not of the size that it states");
    bool is_direct = sf_same_shape(&page, &file->rgb);
    SF_TRY(is_direct || file->rgb.data ? SFUMO_OK : sf_allocate_host(&file->rgb));
    avifRGBImage rgb = sf_avif_rgb(image, is_direct ? &page : &file->rgb, reader->options.threads);
    CHECK(avifImageYUVToRGB(image, &rgb));
    if (is_direct)
        return SFUMO_OK;
    sfumo_tensor shown = file->rgb;
    memcpy(shown.shape, page.shape, sizeof page.shape);
    shown.offset = file->start[0] * shown.strides[0] + file->start[1] * shown.strides[1];
    shown.strides[2] *= sf_channels(&page) == 2 ? 3 : 1; /* from red to alpha */
    sf_copy_host(&shown, &page);
    return SFUMO_OK;
}

static void close_avif(sf_reader *reader) {
    avif_file *file = reader->state;
    if (file->decoder)
        sf_avif.avifDecoderDestroy(file->decoder);
    free(file->rgb.data);
    free(file->ids.data);
    free(file->bytes.data);
}

const sf_decoder sf_avif_decoder = {sizeof(avif_file), open_avif, describe, read_rows, close_avif};
