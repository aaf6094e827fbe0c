/* The BMP encoder. It writes what the most programs read: plain rows from the bottom up, and the
 * short header unless there is alpha or a profile. */
#include <math.h>

#include "io/formats/bmp.h"
#include "io/writer.h"

enum { PERCEPTUAL = 4 };

typedef struct encoder {
    sfumo_tensor page;
    uint8_t *row;
} encoder;

/* Grey has a palette, and grey with alpha becomes RGBA. */
static int bytes_per_pixel(const sfumo_tensor *picture) {
    return sf_channels(picture) == 2 ? 4 : sf_channels(picture);
}

static size_t stride_of(const sfumo_tensor *picture) {
    return (size_t)sf_round_up((int64_t)sf_width(picture) * bytes_per_pixel(picture), 4);
}

static void put(uint8_t *header, int offset, uint64_t value) {
    sf_put_number(header + offset, 4, false, value);
}

static sfumo_status start_page(sf_writer *writer) {
    static const uint32_t masks[] = {0xff0000, 0xff00, 0xff, 0xff000000};
    const sfumo_tensor *picture = &writer->first;
    const sf_metadata *metadata = &sf_page_of(writer)->metadata;
    size_t profile_size = metadata->colour.profile.size;
    int bytes = bytes_per_pixel(picture), greys = bytes == 1 ? 256 : 0;
    size_t header_size = bytes == 4 || profile_size ? SF_BMP_V5 : SF_BMP_V3;
    uint64_t start = SF_BMP_FILE_HEADER + header_size + 4 * (uint64_t)greys,
             size = stride_of(picture) * (uint64_t)sf_height(picture);

    uint8_t all[SF_BMP_FILE_HEADER + SF_BMP_V5] = "BM", *header = all + SF_BMP_FILE_HEADER;
    put(all, SF_BMP_FILE_SIZE, start + size + profile_size);
    put(all, SF_BMP_PIXELS, start);
    put(header, 0, header_size);
    put(header, SF_BMP_WIDTH, (uint64_t)sf_width(picture));
    put(header, SF_BMP_HEIGHT, (uint64_t)sf_height(picture));
    header[SF_BMP_PLANES] = 1;
    header[SF_BMP_BITS] = (uint8_t)(8 * bytes);
    put(header, SF_BMP_CODING, bytes == 4 ? SF_BMP_FIELDS : SF_BMP_PLAIN);
    put(header, SF_BMP_PIXEL_BYTES, size);
    for (int i = 0; i < 2 && !metadata->only_aspect; i++)
        put(header, SF_BMP_DENSITY + 4 * i,
            (uint64_t)fmin(rint(metadata->density[1 - i] * SF_INCHES_PER_METRE), INT32_MAX));
    put(header, SF_BMP_PALETTE_SIZE, (uint64_t)greys);
    for (int c = 0; c < 4 && bytes == 4; c++)
        put(header, SF_BMP_MASKS + 4 * c, masks[c]);
    put(header, SF_BMP_SPACE, profile_size ? SF_BMP_EMBEDDED : SF_BMP_SRGB);
    put(header, SF_BMP_INTENT, PERCEPTUAL);
    put(header, SF_BMP_PROFILE, profile_size ? start + size - SF_BMP_FILE_HEADER : 0);
    put(header, SF_BMP_PROFILE + 4, profile_size);
    fwrite(all, 1, SF_BMP_FILE_HEADER + header_size, writer->stream);
    for (int i = 0; i < greys; i++)
        fwrite((uint8_t[]){(uint8_t)i, (uint8_t)i, (uint8_t)i, 0}, 1, 4, writer->stream);

    encoder *encoder = writer->state;
    return (encoder->row = calloc(1, stride_of(picture))) ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    return sf_gather_rows(writer, rows, count, &((encoder *)writer->state)->page);
}

static sfumo_status end_page(sf_writer *writer) {
    const encoder *encoder = writer->state;
    const sfumo_tensor *page = &encoder->page;
    int64_t width = sf_width(page), channels = sf_channels(page), bytes = bytes_per_pixel(page);
    for (int y = sf_height(page); y--;) {
        for (int c = 0; c < bytes; c++) {
            const char *in = sf_sample_at(page, 0, y,
                                          c == 3         ? (int)channels - 1
                                          : channels > 2 ? 2 - c
                                                         : 0);
            uint8_t *out = encoder->row + c;
            for (int64_t x = 0; x < width; x++)
                out[x * bytes] = (uint8_t)in[x * channels];
        }
        fwrite(encoder->row, 1, stride_of(page), writer->stream);
    }
    const sf_bytes *profile = &sf_page_of(writer)->metadata.colour.profile;
    if (profile->size)
        fwrite(profile->data, 1, profile->size, writer->stream);
    return SFUMO_OK;
}

static void close_bmp(sf_writer *writer) {
    encoder *encoder = writer->state;
    free(encoder->page.data);
    free(encoder->row);
}

const sf_encoder sf_bmp_encoder = {sizeof(encoder), start_page, write_rows, end_page,
                                   .close = close_bmp};
