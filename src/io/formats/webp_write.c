#include <webp/encode.h>
#include <webp/mux.h>

#include "io/writer.h"
#include "os/limits.h"

enum { DEFAULT_LEVEL = 2 }; /* of 9, for lossless files: higher ones take seconds to save little */
enum { MAX_DURATION = (1 << 24) - 1 };

/* A lossy picture stays lossy: at the first of these qualities that does not swell it. */
static const int qualities[] = {90, 75, 50};
#define MOST_SWELLING 1.5

typedef struct encoder {
    WebPMux *mux;
    uint32_t *pixels, *previous; /* as ARGB */
    int quality_step;
} encoder;

typedef struct rectangle {
    int left, top, right, bottom;
} rectangle;

static sfumo_status add_metadata(WebPMux *mux, const sf_image *page) {
    sf_blocks blocks;
    sfumo_status status = sf_write_blocks(&page->metadata, &page->pixels, SF_ADD_ALL, &blocks);
    const sf_bytes chunks[] = {page->metadata.colour.profile, blocks.exif, blocks.xmp};
    static const char *const types[] = {"ICCP", "EXIF", "XMP "};
    for (int i = 0; i < SF_COUNT(types) && !status; i++)
        if (chunks[i].size &&
            WebPMuxSetChunk(mux, types[i], &(WebPData){chunks[i].data, chunks[i].size}, true) !=
                WEBP_MUX_OK)
            status = SF_OUT_OF_MEMORY();
    sf_free_blocks(&blocks);
    return status;
}

static sfumo_status start_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    size_t size = (size_t)sf_width(&writer->first) * (size_t)sf_height(&writer->first) * 4;
    uint32_t *spare = encoder->previous;
    SF_TRY(spare ? SFUMO_OK : sf_check_memory(2.0 * (double)size));
    encoder->previous = encoder->pixels;
    if (!(encoder->pixels = spare ? spare : malloc(size)))
        return SF_OUT_OF_MEMORY();
    if (writer->page)
        return SFUMO_OK;
    const WebPMuxAnimParams animation = {.loop_count = SF_MIN(writer->sequence.plays, UINT16_MAX)};
    if (!(encoder->mux = WebPMuxNew()) ||
        (writer->sequence.is_animation &&
         WebPMuxSetAnimationParams(encoder->mux, &animation) != WEBP_MUX_OK))
        return SF_OUT_OF_MEMORY();
    return add_metadata(encoder->mux, sf_page_of(writer));
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    int channels = sf_channels(&writer->first), step = channels > 2;
    uint32_t *out = ((encoder *)writer->state)->pixels + writer->row * sf_width(&writer->first);
    const uint8_t *in = rows;
    for (int64_t i = count * sf_width(&writer->first); i--; in += channels)
        *out++ = (channels % 2 ? 255u : in[channels - 1]) << 24 |
                 (uint32_t)(in[0] << 16 | in[step] << 8 | in[step + step]);
    return SFUMO_OK;
}

/* A frame starts on even coordinates, and is never empty. */
static rectangle find_changes(const encoder *encoder, int width, int height) {
    if (!encoder->previous)
        return (rectangle){0, 0, width, height};
    rectangle box = {width - 1, height - 1, 0, 0};
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            if (encoder->pixels[y * width + x] != encoder->previous[y * width + x])
                box = (rectangle){SF_MIN(box.left, x), SF_MIN(box.top, y), SF_MAX(box.right, x + 1),
                                  y + 1};
    return box.right ? (rectangle){box.left & ~1, box.top & ~1, box.right, box.bottom}
                     : (rectangle){0, 0, 1, 1};
}

/* A quality of 0 is lossless. */
static sfumo_status compress(const sf_writer *writer, rectangle box, int quality,
                             WebPMemoryWriter *written) {
    const sf_encoding *encoding = &writer->encoding;
    WebPConfig config;
    WebPPicture picture;
    if (!WebPConfigInit(&config) || !WebPPictureInit(&picture))
        return SF_FAIL(SFUMO_IO_ERROR, "cannot write WebP: libwebp is of another version");
    config.quality = (float)quality;
    config.use_sharp_yuv = config.exact = true;
    config.thread_level = encoding->threads > 1;
    if (!quality)
        WebPConfigLosslessPreset(&config,
                                 encoding->compression ? encoding->compression - 1 : DEFAULT_LEVEL);
    picture.use_argb = true;
    picture.width = box.right - box.left, picture.height = box.bottom - box.top;
    picture.argb_stride = sf_width(&writer->first);
    picture.argb = ((encoder *)writer->state)->pixels + box.top * picture.argb_stride + box.left;
    picture.writer = WebPMemoryWrite, picture.custom_ptr = written;
    written->size = 0;
    bool done = WebPEncode(&config, &picture);
    bool overflows = picture.error_code == VP8_ENC_ERROR_PARTITION0_OVERFLOW ||
                     picture.error_code == VP8_ENC_ERROR_PARTITION_OVERFLOW;
    WebPPictureFree(&picture);
    if (overflows)
        return SF_FAIL(SFUMO_BAD_DATA, "lossy WebP cannot hold so much detail: lower --quality, "
                                       "or give --compression for a lossless file");
    return done ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static sfumo_status compress_as_before(const sf_writer *writer, rectangle box,
                                       WebPMemoryWriter *written) {
    const sf_encoding *encoding = &writer->encoding;
    double before = sf_page_of(writer)->metadata.lossy_bytes * sf_width(&writer->first) *
                    sf_height(&writer->first);
    if (encoding->quality || encoding->compression || !before)
        return compress(writer, box, encoding->quality, written);
    for (int *step = &((encoder *)writer->state)->quality_step;; ++*step) {
        SF_TRY(compress(writer, box, qualities[*step], written));
        if ((double)written->size <= MOST_SWELLING * before || *step + 1 == SF_COUNT(qualities))
            return SFUMO_OK;
    }
}

static sfumo_status end_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    rectangle box = find_changes(encoder, sf_width(&writer->first), sf_height(&writer->first));
    WebPMemoryWriter written;
    WebPMemoryWriterInit(&written);
    sfumo_status status = compress_as_before(writer, box, &written);
    const WebPMuxFrameInfo frame = {{written.mem, written.size},
                                    box.left,
                                    box.top,
                                    (int)sf_count_ticks(writer, 1000, MAX_DURATION),
                                    WEBP_CHUNK_ANMF,
                                    WEBP_MUX_DISPOSE_NONE,
                                    WEBP_MUX_NO_BLEND};
    if (!status && (writer->sequence.is_animation
                        ? WebPMuxPushFrame(encoder->mux, &frame, true)
                        : WebPMuxSetImage(encoder->mux, &frame.bitstream, true)) != WEBP_MUX_OK)
        status = SF_OUT_OF_MEMORY();
    WebPMemoryWriterClear(&written);
    return status;
}

static sfumo_status finish(sf_writer *writer) {
    WebPData whole = {0};
    if (WebPMuxAssemble(((encoder *)writer->state)->mux, &whole) != WEBP_MUX_OK)
        return SF_OUT_OF_MEMORY();
    fwrite(whole.bytes, 1, whole.size, writer->stream);
    WebPDataClear(&whole);
    return SFUMO_OK;
}

static void close_webp(sf_writer *writer) {
    encoder *encoder = writer->state;
    WebPMuxDelete(encoder->mux);
    free(encoder->pixels);
    free(encoder->previous);
}

const sf_encoder sf_webp_encoder = {sizeof(encoder), start_page, write_rows,
                                    end_page,        finish,     close_webp};
