#include <webp/decode.h>
#include <webp/demux.h>

#include "base/copy.h"
#include "io/reader.h"
#include "os/limits.h"

#define DAMAGED "damaged or truncated WebP"

enum { LOSSY = 1, RIFF_HEAD = 12, CHUNK_HEAD = 8 };

typedef struct webp_file {
    sf_bytes bytes;
    WebPDemuxer *parts;
    WebPAnimDecoder *animation;
    uint8_t *canvas;
    int drawn;
} webp_file;

static sf_bytes find_chunk(const webp_file *file, const char *type) {
    WebPChunkIterator chunk;
    return WebPDemuxGetChunk(file->parts, type, 1, &chunk)
               ? (sf_bytes){(uint8_t *)chunk.chunk.bytes, chunk.chunk.size}
               : (sf_bytes){0};
}

static sfumo_status read_metadata(sf_reader *reader) {
    const webp_file *file = reader->state;
    sf_metadata *metadata = &reader->image.metadata;
    SF_TRY(sf_set_profile(&metadata->colour, find_chunk(file, "ICCP"), 3));
    SF_TRY(sf_read_exif(metadata, find_chunk(file, "EXIF"), reader->options.privacy, 3));
    SF_TRY(sf_read_xmp(metadata, find_chunk(file, "XMP "), reader->options.privacy));
    for (size_t at = RIFF_HEAD, size; at + CHUNK_HEAD <= file->bytes.size;
         at += CHUNK_HEAD + size) {
        char type[5] = {0};
        memcpy(type, file->bytes.data + at, 4);
        size = (sf_get_number(file->bytes.data + at + 4, 4, false) + 1) / 2 * 2;
        if (!strstr("VP8X,VP8 ,VP8L,ALPH,ANIM,ANMF,ICCP,EXIF,XMP ", type))
            sf_leave_out(metadata, "a %s chunk", type);
    }
    return SFUMO_OK;
}

/* The largest lossy frame's. */
static double count_lossy_bytes(const webp_file *file) {
    size_t largest = 0;
    WebPIterator frame;
    for (bool more = WebPDemuxGetFrame(file->parts, 1, &frame); more;
         more = WebPDemuxNextFrame(&frame)) {
        WebPBitstreamFeatures features;
        /* Only a lossy frame starts with alpha, which the features do not expect alone. */
        if (frame.fragment.size > 4 &&
            (!memcmp(frame.fragment.bytes, "ALPH", 4) ||
             (!WebPGetFeatures(frame.fragment.bytes, frame.fragment.size, &features) &&
              features.format == LOSSY)))
            largest = SF_MAX(largest, frame.fragment.size);
    }
    return (double)largest;
}

static sfumo_status open_webp(sf_reader *reader) {
    webp_file *file = reader->state;
    SF_TRY(sf_load_at(&reader->source, 0, reader->source.size, &file->bytes));
    WebPBitstreamFeatures features;
    WebPDemuxState state;
    file->parts = WebPDemuxPartial(&(WebPData){file->bytes.data, file->bytes.size}, &state);
    if (!file->parts || WebPGetFeatures(file->bytes.data, file->bytes.size, &features))
        return SF_FAIL(SFUMO_BAD_DATA, DAMAGED);
    if (SF_MAX(features.width, features.height) > 16383)
        return SF_FAIL(SFUMO_BAD_DATA, "it is %dx%d, but a WebP's sides are at most 16383",
                       features.width, features.height);
    SF_TRY(sf_store_as(reader, SFUMO_U8, features.width, features.height, 3 + features.has_alpha));
    reader->stored.band_rows = features.height;
    /* A lossy block of 16x16 takes a bit or more. Lossless codes have no such bound. */
    double pixels = (double)features.width * features.height;
    if (features.format == LOSSY && pixels / 256 / 8 > (double)file->bytes.size)
        SF_TRY(SF_DAMAGE(reader, "damaged WebP: " SF_OVERSTATED));
    if (state != WEBP_DEMUX_DONE)
        SF_TRY(SF_DAMAGE(reader, DAMAGED));
    if (features.has_animation)
        reader->sequence =
            (sf_sequence){(int)SF_MAX(WebPDemuxGetI(file->parts, WEBP_FF_FRAME_COUNT), 1), true,
                          (int)WebPDemuxGetI(file->parts, WEBP_FF_LOOP_COUNT)};
    reader->image.metadata.lossy_bytes = count_lossy_bytes(file) / pixels;
    if (reader->image.metadata.lossy_bytes)
        reader->image.metadata.coding = SF_LOSSY;
    return read_metadata(reader);
}

static sfumo_status describe(sf_reader *reader) {
    WebPIterator frame;
    bool found = WebPDemuxGetFrame(((webp_file *)reader->state)->parts, reader->page + 1, &frame);
    reader->image.delay[0] = found ? (uint32_t)frame.duration : 0;
    reader->image.delay[1] = 1000;
    return SFUMO_OK;
}

/* The animation decoder takes only whole files, so a truncated one ends after its last whole chunk.
 */
static WebPData whole_chunks(sf_bytes *bytes) {
    size_t end = RIFF_HEAD, most = sf_get_number(bytes->data + 4, 4, false) + CHUNK_HEAD;
    if (most <= bytes->size)
        return (WebPData){bytes->data, bytes->size};
    for (size_t next; end + CHUNK_HEAD <= bytes->size; end = next)
        if ((next = end + CHUNK_HEAD +
                    (sf_get_number(bytes->data + end + 4, 4, false) + 1) / 2 * 2) > bytes->size)
            break;
    sf_put_number(bytes->data + 4, 4, false, end - CHUNK_HEAD);
    return (WebPData){bytes->data, end};
}

/* A frame may cover only part of the canvas, and the animation decoder places it. */
static sfumo_status read_frame(sf_reader *reader, const sfumo_tensor *picture) {
    webp_file *file = reader->state;
    sfumo_tensor canvas =
        sfumo_picture(NULL, SFUMO_U8, sf_width(picture), sf_height(picture), 4, 0);
    if (!file->animation) {
        SF_TRY(sf_check_memory(2.0 * (double)sf_packed_size(&canvas)));
        WebPData data = whole_chunks(&file->bytes);
        file->animation = WebPAnimDecoderNew(&data, NULL);
    }
    for (; file->drawn <= reader->page; file->drawn++)
        if (!file->animation || !WebPAnimDecoderGetNext(file->animation, &file->canvas, &(int){0}))
            return SF_FAIL(SFUMO_BAD_DATA, DAMAGED);
    canvas.data = file->canvas;
    canvas.shape[2] = sf_channels(picture);
    sf_copy_host(&canvas, picture);
    return SFUMO_OK;
}

/* The incremental decoder leaves the rows that it could read. */
static sfumo_status read_still(const sf_reader *reader, const sfumo_tensor *picture) {
    const sf_bytes *bytes = &((webp_file *)reader->state)->bytes;
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return SF_FAIL(SFUMO_IO_ERROR, "cannot read WebP: libwebp is of another version");
    config.output.colorspace = sf_channels(picture) == 4 ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = true;
    config.output.u.RGBA =
        (WebPRGBABuffer){picture->data, (int)picture->strides[0], (size_t)sf_packed_size(picture)};
    WebPIDecoder *partial = reader->options.lenient ? WebPIDecode(NULL, 0, &config) : NULL;
    VP8StatusCode code = partial ? WebPIUpdate(partial, bytes->data, bytes->size)
                                 : WebPDecode(bytes->data, bytes->size, &config);
    WebPIDelete(partial);
    return code == VP8_STATUS_OUT_OF_MEMORY ? SF_OUT_OF_MEMORY()
           : code                           ? SF_FAIL(SFUMO_BAD_DATA, DAMAGED)
                                            : SFUMO_OK;
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    (void)count;
    sfumo_tensor picture = reader->stored.samples;
    picture.data = rows;
    return reader->sequence.is_animation ? read_frame(reader, &picture)
                                         : read_still(reader, &picture);
}

static void close_webp(sf_reader *reader) {
    webp_file *file = reader->state;
    WebPAnimDecoderDelete(file->animation);
    WebPDemuxDelete(file->parts);
    free(file->bytes.data);
}

const sf_decoder sf_webp_decoder = {sizeof(webp_file), open_webp, describe, read_rows, close_webp};
