/* The JPEG XL decoder. A first pass skips the pixels, and finds the frames and the metadata. */
#include "base/memory.h"
#include "io/formats/boxes.h"
#include "io/formats/jxl_parts.h"
#include "os/limits.h"

/* Before version 0.9, the calls about colour took a format, which they did not use. */
#if JPEGXL_MAJOR_VERSION == 0 && JPEGXL_MINOR_VERSION < 9
#define ORIGINAL NULL, JXL_COLOR_PROFILE_TARGET_ORIGINAL
#else
#define ORIGINAL JXL_COLOR_PROFILE_TARGET_ORIGINAL
#endif

typedef struct jxl_file {
    sf_bytes bytes, exif, xmp, *filling;
    sf_jxl_threads threads;
    JxlDecoder *decoder;
    JxlBasicInfo info;
    sf_heap heap;
    uint32_t *durations;
    int frame_count, decoded;
    bool has_last_frame;

    /* libjxl cannot turn a lossy picture back into the colours of a profile. It then gives linear
     * sRGB, as floats that may pass 0 and 1, and this is the profile to convert those to. */
    sf_bytes profile;
} jxl_file;

static sfumo_status fail(JxlDecoderStatus event) {
    return SF_FAIL(SFUMO_BAD_DATA, event == JXL_DEC_NEED_MORE_INPUT
                                       ? "the JPEG XL file is truncated"
                                       : "damaged JPEG XL");
}

#define CHECK(call) SF_TRY(sf_jxl.call ? fail(JXL_DEC_ERROR) : SFUMO_OK)

static sfumo_status start_pass(jxl_file *file, int events) {
    JxlDecoder *decoder = file->decoder;
    sf_jxl.JxlDecoderReset(decoder);
    CHECK(JxlDecoderSubscribeEvents(decoder, events | JXL_DEC_COLOR_ENCODING));
    CHECK(JxlDecoderSetParallelRunner(decoder, sf_run_for_jxl, &file->threads));
    CHECK(JxlDecoderSetKeepOrientation(decoder, JXL_TRUE));
    CHECK(JxlDecoderSetUnpremultiplyAlpha(decoder, JXL_TRUE));
    CHECK(JxlDecoderSetDecompressBoxes(decoder, JXL_TRUE));
    CHECK(JxlDecoderSetInput(decoder, file->bytes.data, file->bytes.size));
    return SFUMO_OK;
}

static sfumo_status take_header(sf_reader *reader) {
    jxl_file *file = reader->state;
    const JxlBasicInfo *info = &file->info;
    sf_metadata *metadata = &reader->image.metadata;
    CHECK(JxlDecoderGetBasicInfo(file->decoder, &file->info));
    int alphas = 0;
    for (size_t i = 0; i < info->num_extra_channels; i++) {
        JxlExtraChannelInfo extra;
        CHECK(JxlDecoderGetExtraChannelInfo(file->decoder, i, &extra));
        if (extra.type == JXL_CHANNEL_BLACK)
            return SF_FAIL(SFUMO_BAD_DATA, "sfumo reads no JPEG XL in CMYK");
        if (extra.type != JXL_CHANNEL_ALPHA || alphas++)
            sf_leave_out(metadata, "further channels");
    }
    metadata->bits = (int)SF_MAX(info->bits_per_sample, info->alpha_bits);
    bool is_float = info->exponent_bits_per_sample || metadata->bits > 16;
    metadata->bits = is_float ? 0 : metadata->bits;
    if (!metadata->coding)
        metadata->coding = info->uses_original_profile ? SF_LOSSLESS_BY_CHOICE : SF_LOSSY;
    SF_TRY(sf_store_as(reader,
                       is_float             ? SFUMO_F32
                       : metadata->bits > 8 ? SFUMO_U16
                                            : SFUMO_U8,
                       info->xsize, info->ysize,
                       (int)info->num_color_channels + (info->alpha_bits > 0)));
    reader->stored.band_rows = info->ysize;
    /* libjxl works in floats, and would end the process for want of memory. */
    return sf_check_memory((double)sf_elements(&reader->stored.samples) *
                           (info->have_animation ? 12 : 6));
}

static sfumo_status take_colour(sf_reader *reader) {
    jxl_file *file = reader->state;
    sf_colour *colour = &reader->image.metadata.colour;
    int colours = (int)file->info.num_color_channels;
    JxlColorEncoding encoding;
    sf_codes codes;
    bool has_encoding =
        !sf_jxl.JxlDecoderGetColorAsEncodedProfile(file->decoder, ORIGINAL, &encoding);
    if (has_encoding && sf_codes_from_jxl(&encoding, &codes))
        return sf_set_codes(colour, codes.primaries, codes.transfer, colours);
    sf_bytes *profile = &file->profile;
    CHECK(JxlDecoderGetICCProfileSize(file->decoder, ORIGINAL, &profile->size));
    if (!(profile->data = malloc(profile->size + 1)))
        return SF_OUT_OF_MEMORY();
    CHECK(JxlDecoderGetColorAsICCProfile(file->decoder, ORIGINAL, profile->data, profile->size));
    SF_TRY(sf_set_profile(colour, *profile, colours));
    if (has_encoding || file->info.uses_original_profile)
        sf_free_bytes(profile);
    return SFUMO_OK;
}

static sfumo_status take_frame(jxl_file *file) {
    JxlFrameHeader header;
    CHECK(JxlDecoderGetFrameHeader(file->decoder, &header));
    if (!(file->durations =
              sf_heap_grow(&file->heap, file->durations, file->frame_count, sizeof(uint32_t))))
        return SF_OUT_OF_MEMORY();
    file->durations[file->frame_count++] = header.duration;
    file->has_last_frame = header.is_last;
    return SFUMO_OK;
}

static void end_box(jxl_file *file) {
    if (file->filling)
        file->filling->size =
            SF_MAX_METADATA_BYTES - sf_jxl.JxlDecoderReleaseBoxBuffer(file->decoder);
    file->filling = NULL;
}

/* A box may be compressed, so its size is not known. Memory that stays untouched costs nothing. */
static sfumo_status take_box(sf_reader *reader) {
    jxl_file *file = reader->state;
    sf_metadata *metadata = &reader->image.metadata;
    char type[5] = {0};
    end_box(file);
    CHECK(JxlDecoderGetBoxType(file->decoder, type, JXL_TRUE));
    sf_bytes *block = !strcmp(type, "Exif")   ? &file->exif
                      : !strcmp(type, "xml ") ? &file->xmp
                                              : NULL;
    if (block && !block->data) {
        if (!(block->data = calloc(SF_MAX_METADATA_BYTES + 1, 1)))
            return SF_OUT_OF_MEMORY();
        CHECK(JxlDecoderSetBoxBuffer(file->decoder, block->data, SF_MAX_METADATA_BYTES));
        file->filling = block;
    } else if (!strcmp(type, "jbrd")) { /* it was made of a JPEG */
        metadata->coding = SF_LOSSY;
    } else if (!strstr("JXL ,ftyp,jxlc,jxlp,jxll,jxli,free", type)) {
        sf_leave_out(metadata, "a %s box", type);
    }
    return SFUMO_OK;
}

static sfumo_status survey(sf_reader *reader) {
    jxl_file *file = reader->state;
    SF_TRY(start_pass(file, JXL_DEC_BASIC_INFO | JXL_DEC_FRAME | JXL_DEC_BOX));
    while (file->frame_count <= SF_MAX_PAGES) {
        JxlDecoderStatus event = sf_jxl.JxlDecoderProcessInput(file->decoder);
        switch (event) {
        case JXL_DEC_BASIC_INFO: SF_TRY(take_header(reader)); break;
        case JXL_DEC_COLOR_ENCODING: SF_TRY(take_colour(reader)); break;
        case JXL_DEC_FRAME: SF_TRY(take_frame(file)); break;
        case JXL_DEC_BOX: SF_TRY(take_box(reader)); break;
        case JXL_DEC_BOX_NEED_MORE_OUTPUT:
            return SF_FAIL(SFUMO_BAD_DATA, "it has a block of metadata of over %d MiB",
                           SF_MAX_METADATA_BYTES >> 20);
        default: return file->has_last_frame && event != JXL_DEC_ERROR ? SFUMO_OK : fail(event);
        }
    }
    return SFUMO_OK;
}

static sfumo_status open_jxl(sf_reader *reader) {
    jxl_file *file = reader->state;
    SF_TRY(sf_load_boxes(reader, &file->bytes));
    SF_TRY(sf_start_jxl(reader->options.threads, &file->threads));
    if (!(file->decoder = sf_jxl.JxlDecoderCreate(NULL)))
        return SF_OUT_OF_MEMORY();
    sfumo_status status = survey(reader);
    SF_TRY(status == SFUMO_BAD_DATA && file->frame_count ? sf_note_damage(reader) : status);
    end_box(file);
    reader->sequence = (sf_sequence){file->frame_count, file->info.have_animation,
                                     (int)SF_MIN(file->info.animation.num_loops, INT32_MAX)};
    SF_TRY(sf_read_boxed_metadata(reader, file->exif, file->xmp, (int)file->info.orientation));
    return start_pass(file, JXL_DEC_FULL_IMAGE);
}

static sfumo_status describe(sf_reader *reader) {
    const jxl_file *file = reader->state;
    const JxlAnimationHeader *rate = &file->info.animation;
    if (reader->sequence.is_animation)
        sf_set_delay(reader, (uint64_t)file->durations[reader->page] * rate->tps_denominator,
                     rate->tps_numerator);
    return SFUMO_OK;
}

/* After a failure, the picture has all that could be decoded. */
static sfumo_status decode(jxl_file *file, int page, const sfumo_tensor *picture) {
    JxlPixelFormat layout = sf_jxl_layout(picture);
    JxlColorEncoding linear;
    sf_codes_to_jxl((sf_codes){SF_BT709_PRIMARIES, SF_LINEAR_TRANSFER}, sf_channels(picture) < 3,
                    &linear);
    if (page > file->decoded)
        sf_jxl.JxlDecoderSkipFrames(file->decoder, (size_t)(page - file->decoded));
    file->decoded = page + 1;
    for (JxlDecoderStatus event;
         (event = sf_jxl.JxlDecoderProcessInput(file->decoder)) != JXL_DEC_FULL_IMAGE;) {
        if (event == JXL_DEC_NEED_IMAGE_OUT_BUFFER) {
            CHECK(JxlDecoderSetImageOutBuffer(file->decoder, &layout, picture->data,
                                              (size_t)sf_packed_size(picture)));
        } else if (event != JXL_DEC_COLOR_ENCODING) {
            if (event == JXL_DEC_NEED_MORE_INPUT)
                sf_jxl.JxlDecoderFlushImage(file->decoder);
            return fail(event);
        } else if (file->profile.size) {
            CHECK(JxlDecoderSetPreferredColorProfile(file->decoder, &linear));
        }
    }
    return SFUMO_OK;
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    (void)count;
    jxl_file *file = reader->state;
    sfumo_tensor page = reader->stored.samples, light = page;
    page.data = rows;
    if (!file->profile.size)
        return decode(file, reader->page, &page);
    light.type = SFUMO_F32;
    SF_TRY(sf_allocate_host(&light));
    sfumo_status status = decode(file, reader->page, &light);
    status = status ? status : sf_convert_light(&light, &file->profile, file->threads.pool, &page);
    free(light.data);
    return status;
}

static void close_jxl(sf_reader *reader) {
    jxl_file *file = reader->state;
    if (file->decoder)
        sf_jxl.JxlDecoderDestroy(file->decoder);
    sf_thread_pool_free(file->threads.pool);
    sf_heap_free(&file->heap);
    free(file->bytes.data);
    free(file->exif.data);
    free(file->xmp.data);
    free(file->profile.data);
}

const sf_decoder sf_jxl_decoder = {sizeof(jxl_file), open_jxl, describe, read_rows, close_jxl};
