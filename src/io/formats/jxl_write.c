/* The JPEG XL encoder. */
#include "io/formats/jxl_parts.h"
#include "io/writer.h"
#include "os/limits.h"

enum { DEFAULT_QUALITY = 95, LOSSLESS = 100, LOSSY_EFFORT = 3, LOSSLESS_EFFORT = 2 };
enum { BYTES_PER_SAMPLE = 24 }; /* that libjxl takes */

typedef struct encoder {
    sf_jxl_threads threads;
    JxlEncoder *jxl;
    JxlEncoderFrameSettings *settings;
    uint32_t per_second;
    sfumo_tensor page;
} encoder;

static sfumo_status fail(const encoder *encoder) {
    JxlEncoderError code = sf_jxl.JxlEncoderGetError(encoder->jxl);
    return code == JXL_ENC_ERR_OOM
               ? SF_OUT_OF_MEMORY()
               : SF_FAIL(SFUMO_BAD_DATA, "cannot write JPEG XL: libjxl's error %d", (int)code);
}

#define CHECK(call) SF_TRY(sf_jxl.call ? fail(encoder) : SFUMO_OK)

static int choose_quality(const sf_writer *writer) {
    const sf_image *page = sf_page_of(writer);
    bool stays_lossy =
        page->metadata.coding == SF_LOSSY && !page->meaning.is_coded && page->meaning.black >= 0;
    return writer->encoding.quality ? writer->encoding.quality
           : stays_lossy            ? DEFAULT_QUALITY
                                    : LOSSLESS;
}

/* From 30 on, this is cjxl's scale, on which 90 gives 1: a difference that is just visible. */
static float distance_of(int quality) {
    return 0.1f + 0.09f * (float)(LOSSLESS - quality) + 0.2f * (float)SF_MAX(30 - quality, 0);
}

/* A lossless file has all the bits that it was given. */
static sfumo_status write_header(sf_writer *writer, bool is_lossless) {
    encoder *encoder = writer->state;
    const sf_image *page = sf_page_of(writer);
    int channels = sf_channels(&page->pixels);
    bool is_float = page->pixels.type == SFUMO_F32;
    JxlBasicInfo info;
    sf_jxl.JxlEncoderInitBasicInfo(&info);
    info.xsize = (uint32_t)sf_width(&page->pixels), info.ysize = (uint32_t)sf_height(&page->pixels);
    info.bits_per_sample =
        (uint32_t)(is_lossless || is_float ? 8 * sf_size_of(page->pixels.type) : sf_bits_of(page));
    info.exponent_bits_per_sample = is_float ? 8 : 0;
    info.uses_original_profile = is_lossless;
    info.num_color_channels = channels < 3 ? 1 : 3;
    if ((info.num_extra_channels = channels % 2 == 0))
        info.alpha_bits = info.bits_per_sample,
        info.alpha_exponent_bits = info.exponent_bits_per_sample;
    info.have_animation = writer->sequence.is_animation;
    encoder->per_second = sf_ticks_per_second(writer);
    info.animation = (JxlAnimationHeader){encoder->per_second, 1, (uint32_t)writer->sequence.plays};
    CHECK(JxlEncoderSetBasicInfo(encoder->jxl, &info));

    const sf_colour *colour = &page->metadata.colour;
    JxlColorEncoding encoding;
    if (!sf_codes_to_jxl(colour->codes, channels < 3, &encoding)) {
        if (colour->profile.size && !sf_jxl.JxlEncoderSetICCProfile(
                                        encoder->jxl, colour->profile.data, colour->profile.size))
            return SFUMO_OK;
        if (!sf_means_srgb(&colour->profile))
            return SF_FAIL(SFUMO_BAD_DATA,
                           "libjxl refuses its colour profile: --metadata none converts to sRGB");
        sf_jxl.JxlColorEncodingSetToSRGB(&encoding, channels < 3);
    }
    CHECK(JxlEncoderSetColorEncoding(encoder->jxl, &encoding));
    return SFUMO_OK;
}

/* EXIF follows the offset of its header. Few programs read boxes that are compressed. */
static sfumo_status add_boxes(const encoder *encoder, const sf_blocks *blocks, sf_bytes *exif) {
    if (!blocks->exif.size && !blocks->xmp.size)
        return SFUMO_OK;
    SF_TRY(sf_append_bytes(exif, "\0\0\0", 4));
    SF_TRY(sf_append_bytes(exif, blocks->exif.data, blocks->exif.size));
    CHECK(JxlEncoderUseBoxes(encoder->jxl));
    if (blocks->exif.size)
        CHECK(JxlEncoderAddBox(encoder->jxl, "Exif", exif->data, exif->size, JXL_FALSE));
    if (blocks->xmp.size)
        CHECK(
            JxlEncoderAddBox(encoder->jxl, "xml ", blocks->xmp.data, blocks->xmp.size, JXL_FALSE));
    sf_jxl.JxlEncoderCloseBoxes(encoder->jxl);
    return SFUMO_OK;
}

static sfumo_status write_metadata(const sf_writer *writer) {
    const sf_image *page = sf_page_of(writer);
    sf_blocks blocks;
    sf_bytes exif = {0};
    sfumo_status status = sf_write_blocks(&page->metadata, &page->pixels, SF_ADD_ALL, &blocks);
    status = status ? status : add_boxes(writer->state, &blocks, &exif);
    sf_free_blocks(&blocks);
    free(exif.data);
    return status;
}

static sfumo_status start_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    const sf_encoding *encoding = &writer->encoding;
    if (writer->page)
        return SFUMO_OK;
    SF_TRY(sf_start_jxl(encoding->threads, &encoder->threads));
    SF_TRY(sf_check_memory(BYTES_PER_SAMPLE * (double)sf_elements(&writer->first)));
    if (!(encoder->jxl = sf_jxl.JxlEncoderCreate(NULL)))
        return SF_OUT_OF_MEMORY();
    CHECK(JxlEncoderSetParallelRunner(encoder->jxl, sf_run_for_jxl, &encoder->threads));
    int quality = choose_quality(writer);
    SF_TRY(write_header(writer, quality == LOSSLESS));
    if (!(encoder->settings = sf_jxl.JxlEncoderFrameSettingsCreate(encoder->jxl, NULL)))
        return SF_OUT_OF_MEMORY();
    int effort = encoding->compression ? SF_MAX(encoding->compression - 1, 1)
                 : quality == LOSSLESS ? LOSSLESS_EFFORT
                                       : LOSSY_EFFORT;
    /* The difference between two floats may overflow, and lower efforts always take differences. */
    if (writer->first.type == SFUMO_F32 && quality == LOSSLESS) {
        effort = SF_MAX(effort, 4);
        CHECK(JxlEncoderFrameSettingsSetOption(encoder->settings,
                                               JXL_ENC_FRAME_SETTING_MODULAR_PREDICTOR, 0));
    }
    CHECK(
        JxlEncoderFrameSettingsSetOption(encoder->settings, JXL_ENC_FRAME_SETTING_EFFORT, effort));
    CHECK(JxlEncoderSetFrameLossless(encoder->settings, quality == LOSSLESS));
    CHECK(JxlEncoderSetFrameDistance(encoder->settings,
                                     quality == LOSSLESS ? 0 : distance_of(quality)));
    return write_metadata(writer);
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    return sf_gather_rows(writer, rows, count, &((encoder *)writer->state)->page);
}

static sfumo_status end_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    if (writer->sequence.is_animation) {
        JxlFrameHeader header;
        sf_jxl.JxlEncoderInitFrameHeader(&header);
        header.duration = sf_count_shown_ticks(writer, encoder->per_second);
        CHECK(JxlEncoderSetFrameHeader(encoder->settings, &header));
    }
    JxlPixelFormat layout = sf_jxl_layout(&encoder->page);
    CHECK(JxlEncoderAddImageFrame(encoder->settings, &layout, encoder->page.data,
                                  (size_t)sf_packed_size(&encoder->page)));
    if (writer->page + 1 == writer->sequence.page_count)
        sf_jxl.JxlEncoderCloseInput(encoder->jxl);
    for (JxlEncoderStatus status = JXL_ENC_NEED_MORE_OUTPUT; status;) {
        uint8_t part[1 << 16], *end = part;
        status = sf_jxl.JxlEncoderProcessOutput(encoder->jxl, &end, &(size_t){sizeof part});
        if (status && status != JXL_ENC_NEED_MORE_OUTPUT)
            return fail(encoder);
        fwrite(part, 1, (size_t)(end - part), writer->stream);
    }
    return SFUMO_OK;
}

static void close_jxl(sf_writer *writer) {
    encoder *encoder = writer->state;
    if (encoder->jxl)
        sf_jxl.JxlEncoderDestroy(encoder->jxl);
    sf_thread_pool_free(encoder->threads.pool);
    free(encoder->page.data);
}

const sf_encoder sf_jxl_encoder = {sizeof(encoder), start_page,         write_rows,
                                   end_page,        .close = close_jxl, BYTES_PER_SAMPLE};
