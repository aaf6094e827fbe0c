/* The PNG encoder. Bands of rows are filtered and deflated on their own, in parallel. Each ends on
 * a byte, so that they join into one zlib stream. */
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <math.h>
#include <zlib.h>

#include "base/thread_pool.h"
#include "io/formats/png_filter.h"
#include "io/formats/png_parts.h"
#include "io/writer.h"

enum { BAND_BYTES = 1 << 19, BANDS_PER_THREAD = 4, DEFAULT_LEVEL = 6 };

/* In a filtered photograph, matches from further back than a pixel cost more bits than they save.
 */
enum { NEAR_BITS = 2, FAR_BITS = 15 };

typedef struct band {
    uint8_t *filtered, *deflated, *spare;
    size_t size, deflated_size; /* 0 after a failure */
    uint32_t adler;
} band;

typedef struct encoder {
    const sfumo_tensor *picture;
    size_t row_bytes, capacity; /* of each buffer of a band */
    int64_t rows_per_band, at_once;
    int level;
    sf_thread_pool *pool;
    band *bands;
    uint8_t *memory, *last_row;

    /* The rows that the bands are taken from, and the one above them or NULL. */
    const uint8_t *rows, *before;
    int64_t row_count;

    uLong adler;
    uint32_t sequence_number; /* of an animation's chunks */
} encoder;

static size_t deflate_quickly(const encoder *encoder, uint8_t *out, uint8_t *in, size_t size,
                              int window_bits) {
    struct {
        struct isal_zstream stream;
        uint8_t buffer[ISAL_DEF_LVL1_DEFAULT];
    } *state = malloc(sizeof *state);
    if (!state)
        return 0;
    struct isal_zstream *stream = &state->stream;
    isal_deflate_init(stream);
    stream->level = 1, stream->level_buf = state->buffer,
    stream->level_buf_size = sizeof state->buffer;
    stream->hist_bits = (uint16_t)window_bits, stream->flush = SYNC_FLUSH;
    stream->next_in = in, stream->avail_in = (uint32_t)size;
    stream->next_out = out, stream->avail_out = (uint32_t)encoder->capacity;
    size = isal_deflate(stream) == COMP_OK && stream->avail_out ? stream->total_out : 0;
    free(state);
    return size;
}

static size_t deflate_thoroughly(const encoder *encoder, uint8_t *out, uint8_t *in, size_t size) {
    z_stream stream = {.avail_in = (uInt)size, .avail_out = (uInt)encoder->capacity};
    stream.next_in = in, stream.next_out = out;
    if (deflateInit2(&stream, encoder->level, Z_DEFLATED, -FAR_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY))
        return 0;
    size = !deflate(&stream, Z_SYNC_FLUSH) && stream.avail_out ? stream.total_out : 0;
    deflateEnd(&stream);
    return size;
}

/* Text and patterns do. A band that shrinks well is quick to try whole; of others, a part tells. */
static bool repeats_itself(const encoder *encoder, const band *band) {
    bool whole = 6 * band->deflated_size < band->size;
    size_t size = whole ? band->size : band->size / 8;
    size_t near = whole ? band->deflated_size
                        : deflate_quickly(encoder, band->spare, band->filtered, size, NEAR_BITS);
    return deflate_quickly(encoder, band->spare, band->filtered, size, FAR_BITS) < near;
}

static void compress_band(void *context, int64_t index, int worker) {
    (void)worker;
    const encoder *encoder = context;
    band *band = &encoder->bands[index];
    int64_t first = index * encoder->rows_per_band;
    int64_t rows = SF_MIN(encoder->rows_per_band, encoder->row_count - first);
    const uint8_t *from = encoder->rows + (size_t)first * encoder->row_bytes;
    band->size = (size_t)rows * (encoder->row_bytes + 1);
    band->deflated_size = 0;
    if (!sf_filter_png_rows(encoder->picture, first ? from - encoder->row_bytes : encoder->before,
                            from, rows, encoder->level > 0, band->filtered))
        return;
    band->adler = isal_adler32(1, band->filtered, band->size);
    band->deflated_size = encoder->level ? deflate_quickly(encoder, band->deflated, band->filtered,
                                                           band->size, NEAR_BITS)
                                         : 0;
    if (encoder->level == 1 ||
        (encoder->level && encoder->level <= DEFAULT_LEVEL && !repeats_itself(encoder, band)))
        return;
    size_t size = deflate_thoroughly(encoder, band->spare, band->filtered, band->size);
    if (size && (size < band->deflated_size || !band->deflated_size))
        memcpy(band->deflated, band->spare, band->deflated_size = size);
}

static uint8_t *put_word(uint8_t *out, uint64_t word) {
    return sf_put_number(out, 4, true, word);
}

/* The chunks of an animation's frames start with a running number. */
static void write_chunk(sf_writer *writer, const char *type, const uint8_t *data, size_t size) {
    encoder *encoder = writer->state;
    uint8_t head[12], tail[4];
    size_t number = *type == 'f' ? 4 : 0;
    memcpy(put_word(head, number + size), type, 4);
    if (number)
        put_word(head + 8, encoder->sequence_number++);
    put_word(tail, crc32_gzip_refl(crc32_gzip_refl(0, head + 4, 4 + number), data, size));
    fwrite(head, 1, 8 + number, writer->stream);
    fwrite(data, 1, size, writer->stream);
    fwrite(tail, 1, sizeof tail, writer->stream);
}

static void write_pixels(sf_writer *writer, const uint8_t *data, size_t size) {
    write_chunk(writer, writer->page ? "fdAT" : "IDAT", data, size);
}

static sfumo_status write_header(sf_writer *writer) {
    static const uint8_t colour_types[] = {0, 4, 2, 6};
    const sfumo_tensor *picture = &writer->first;
    uint8_t fields[13] = {[8] = (uint8_t)(8 * sf_size_of(picture->type)),
                          colour_types[sf_channels(picture) - 1]};
    put_word(put_word(fields, (uint64_t)sf_width(picture)), (uint64_t)sf_height(picture));
    fputs(SF_PNG_SIGNATURE, writer->stream);
    write_chunk(writer, "IHDR", fields, sizeof fields);
    put_word(put_word(fields, (uint64_t)writer->sequence.page_count),
             (uint64_t)writer->sequence.plays);
    if (writer->sequence.is_animation)
        write_chunk(writer, "acTL", fields, 8);
    sf_bytes chunks = {0};
    sfumo_status status = sf_write_png_metadata(sf_page_of(writer), &chunks);
    if (!status)
        fwrite(chunks.data, 1, chunks.size, writer->stream);
    free(chunks.data);
    return status;
}

/* Each frame replaces the whole of the one before. */
static void write_frame_control(sf_writer *writer) {
    const uint32_t *delay = sf_page_of(writer)->delay;
    uint32_t ticks = delay[0], per_second = delay[1];
    if (SF_MAX(ticks, per_second) > UINT16_MAX) {
        double seconds = (double)ticks / SF_MAX(per_second, 1);
        per_second = (uint32_t)fmax(60000 / fmax(seconds, 1), 1);
        ticks = (uint32_t)fmin(rint(seconds * per_second), UINT16_MAX);
    }
    uint8_t fields[22] = {0};
    put_word(put_word(fields, (uint64_t)sf_width(&writer->first)),
             (uint64_t)sf_height(&writer->first));
    put_word(fields + 16, ticks << 16 | per_second);
    write_chunk(writer, "fcTL", fields, sizeof fields);
}

static sfumo_status prepare(encoder *encoder, const sfumo_tensor *picture,
                            const sf_encoding *encoding) {
    int64_t height = sf_height(picture), row_bytes = sf_row_bytes(picture);
    int threads = SF_MAX(encoding->threads, 1);
    *encoder = (struct encoder){
        picture, (size_t)row_bytes,
        .rows_per_band = SF_MIN(sf_ceil_div(BAND_BYTES, row_bytes + 1), height),
        .level = encoding->compression ? encoding->compression - 1 : DEFAULT_LEVEL};
    size_t capacity = encoder->capacity =
        (size_t)(encoder->rows_per_band * (row_bytes + 1)) / 4 * 5 + 4096;
    encoder->at_once = SF_MIN(threads > 1 ? threads * BANDS_PER_THREAD : 1,
                              sf_ceil_div(height, encoder->rows_per_band));
    uint8_t *memory = encoder->memory = malloc((size_t)encoder->at_once * 3 * capacity);
    encoder->last_row = malloc(encoder->row_bytes);
    encoder->bands = calloc((size_t)encoder->at_once, sizeof *encoder->bands);
    encoder->pool = sf_thread_pool_create((int)SF_MIN(threads, encoder->at_once));
    if (!memory || !encoder->last_row || !encoder->bands || !encoder->pool)
        return SF_OUT_OF_MEMORY();
    for (int64_t i = 0; i < encoder->at_once; i++, memory += 3 * capacity)
        encoder->bands[i] = (band){memory, memory + capacity, memory + 2 * capacity};
    return SFUMO_OK;
}

static sfumo_status start_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    if (!writer->page) {
        SF_TRY(prepare(encoder, &writer->first, &writer->encoding));
        SF_TRY(write_header(writer));
    }
    if (writer->sequence.is_animation)
        write_frame_control(writer);
    write_pixels(writer, (const uint8_t[]){0x78, 0x9c}, 2);
    encoder->adler = 1;
    encoder->before = NULL;
    return SFUMO_OK;
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    encoder *encoder = writer->state;
    for (encoder->rows = rows; count && !ferror(writer->stream); count -= encoder->row_count) {
        encoder->row_count = SF_MIN(count, encoder->at_once * encoder->rows_per_band);
        int64_t bands = sf_ceil_div(encoder->row_count, encoder->rows_per_band);
        sf_thread_pool_run(encoder->pool, bands, compress_band, encoder);
        for (const band *band = encoder->bands; band < encoder->bands + bands; band++) {
            if (!band->deflated_size)
                return SF_OUT_OF_MEMORY();
            write_pixels(writer, band->deflated, band->deflated_size);
            encoder->adler = adler32_combine(encoder->adler, band->adler, (z_off_t)band->size);
        }
        encoder->rows += (size_t)encoder->row_count * encoder->row_bytes;
        encoder->before =
            memcpy(encoder->last_row, encoder->rows - encoder->row_bytes, encoder->row_bytes);
    }
    return SFUMO_OK;
}

static sfumo_status end_page(sf_writer *writer) {
    uint8_t ending[] = {3, 0, 0, 0, 0, 0}; /* an empty last block, and the checksum */
    put_word(ending + 2, ((encoder *)writer->state)->adler);
    write_pixels(writer, ending, sizeof ending);
    if (writer->page + 1 == writer->sequence.page_count)
        write_chunk(writer, "IEND", ending, 0);
    return SFUMO_OK;
}

static void close_png(sf_writer *writer) {
    encoder *encoder = writer->state;
    sf_thread_pool_free(encoder->pool);
    free(encoder->bands);
    free(encoder->last_row);
    free(encoder->memory);
}

const sf_encoder sf_png_encoder = {sizeof(encoder), start_page, write_rows, end_page,
                                   .close = close_png};
