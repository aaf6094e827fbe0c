/* The TGA encoder writes plain rows, from the top. */
#include "io/formats/tga.h"
#include "io/writer.h"

/* Copies as much of the `index`th note with that keyword as fits, in whole characters. */
static size_t put_text(const sf_writer *writer, const char *wanted, int index, uint8_t *out,
                       size_t most) {
    for (const char *keyword = NULL, *text;
         sf_next_note(&sf_page_of(writer)->metadata, &keyword, &text);) {
        if (strcasecmp(keyword, wanted) != 0 || index--)
            continue;
        size_t size = strnlen(text, most);
        while (size && (text[size] & 0xc0) == 0x80)
            size--;
        memcpy(out, text, size);
        return size;
    }
    return 0;
}

typedef struct encoder {
    uint8_t *row;
    uint64_t size; /* of all before the extension */
} encoder;

static sfumo_status start_page(sf_writer *writer) {
    encoder *encoder = writer->state;
    const sfumo_tensor *picture = &writer->first;
    int channels = sf_channels(picture);
    uint8_t header[HEADER_BYTES + UINT8_MAX] = {[KIND] = channels < 3 ? GREY : COLOUR,
                                                [BITS] = (uint8_t)(8 * channels),
                                                [FLAGS] = channels % 2 ? FROM_TOP : FROM_TOP | 8};
    sf_put_number(header + WIDTH, 2, false, (uint64_t)sf_width(picture));
    sf_put_number(header + HEIGHT, 2, false, (uint64_t)sf_height(picture));
    header[COMMENT_SIZE] =
        (uint8_t)put_text(writer, "Comment", 0, header + HEADER_BYTES, UINT8_MAX);
    fwrite(header, 1, HEADER_BYTES + header[COMMENT_SIZE], writer->stream);
    encoder->size = HEADER_BYTES + header[COMMENT_SIZE] + (uint64_t)sf_packed_size(picture);
    return (encoder->row = malloc((size_t)sf_row_bytes(picture))) ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    uint8_t *out = ((encoder *)writer->state)->row;
    size_t size = (size_t)sf_row_bytes(&writer->first),
           channels = (size_t)sf_channels(&writer->first);
    for (const uint8_t *in = rows; count--; in += size) {
        memcpy(out, in, size);
        for (size_t i = 0; i < size && channels > 2; i += channels)
            out[i] = in[i + 2], out[i + 2] = in[i];
        fwrite(out, 1, size, writer->stream);
    }
    return SFUMO_OK;
}

static sfumo_status end_page(sf_writer *writer) {
    uint64_t size = ((encoder *)writer->state)->size;
    uint8_t ending[EXTENSION_BYTES + FOOTER_BYTES] = {0}, *footer = ending + EXTENSION_BYTES;
    sf_put_number(ending, 2, false, EXTENSION_BYTES);
    put_text(writer, "Author", 0, ending + AUTHOR, NAME_BYTES - 1);
    put_text(writer, "Title", 0, ending + JOB, NAME_BYTES - 1);
    put_text(writer, "Software", 0, ending + SOFTWARE, NAME_BYTES - 1);
    for (ptrdiff_t line = 0; line < LINES; line++)
        put_text(writer, "Description", (int)line, ending + COMMENTS + line * LINE_BYTES,
                 LINE_BYTES - 1);
    ending[ALPHA_KIND] = sf_channels(&writer->first) % 2 ? 0 : STRAIGHT;
    sf_put_number(footer, 4, false, size > UINT32_MAX ? 0 : size);
    memcpy(footer + 8, SIGNATURE, sizeof SIGNATURE);
    fwrite(ending, 1, sizeof ending, writer->stream);
    return SFUMO_OK;
}

static void close_tga(sf_writer *writer) {
    free(((encoder *)writer->state)->row);
}

const sf_encoder sf_tga_encoder = {sizeof(encoder), start_page, write_rows, end_page,
                                   .close = close_tga};
