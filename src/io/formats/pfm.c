/* PFM: floats, grey or RGB, from the bottom row up. The sign of a third number gives their order.
 */
#include "io/reader.h"
#include "io/writer.h"

typedef struct pfm_file {
    uint64_t start;
    bool big_endian;
} pfm_file;

static sfumo_status open_pfm(sf_reader *reader) {
    pfm_file *file = reader->state;
    char header[256] = {0};
    sf_read_at(&reader->source, 0, header, sizeof header - 1);
    const char *at = header + 2;
    double fields[3];
    for (int i = 0; i < SF_COUNT(fields); i++)
        if (at = sf_skip_space(at), !sf_scan_number(&at, &fields[i]) || !sf_is_space(*at) ||
                                        fields[i] == 0 || fields[i] * fields[i] > 1e30)
            return SF_FAIL(SFUMO_BAD_DATA, "the PFM header is damaged");
    SF_TRY(sf_store_as(reader, SFUMO_F32, (int64_t)fields[0], (int64_t)fields[1],
                       header[1] == 'F' ? 3 : 1));
    uint64_t size = (uint64_t)sf_packed_size(&reader->stored.samples);
    file->big_endian = fields[2] > 0;
    file->start = (uint64_t)(at + 1 - header);
    file->start += *at == '\r' && at[1] == '\n' && file->start + size < reader->source.size;
    if (file->start + size + 1 < reader->source.size)
        return SF_FAIL(SFUMO_BAD_DATA, "the PFM file is longer than its one picture");
    return sf_source_holds(&reader->source, file->start, size)
               ? SFUMO_OK
               : SF_DAMAGE(reader, "damaged PFM: " SF_OVERSTATED);
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    const pfm_file *file = reader->state;
    size_t size = (size_t)sf_row_bytes(&reader->stored.samples);
    for (int64_t y = 0; y < count; y++) {
        uint64_t below = (uint64_t)(sf_height(&reader->stored.samples) - 1 - reader->row - y);
        char *row = (char *)rows + (size_t)y * size;
        if (sf_read_at(&reader->source, file->start + below * size, row, size) < size &&
            !reader->options.lenient)
            return SF_FAIL(SFUMO_BAD_DATA, "the PFM file is truncated");
        sf_swap_bytes(row, size, file->big_endian ? sizeof(float) : 1);
    }
    return SFUMO_OK;
}

const sf_decoder sf_pfm_decoder = {sizeof(pfm_file), open_pfm, NULL, read_rows};

static sfumo_status start_page(sf_writer *writer) {
    const sfumo_tensor *picture = &sf_page_of(writer)->pixels;
    fprintf(writer->stream, "P%c\n%d %d\n-1.0\n", sf_channels(picture) == 1 ? 'f' : 'F',
            sf_width(picture), sf_height(picture));
    return SFUMO_OK;
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    return sf_gather_rows(writer, rows, count, writer->state);
}

static sfumo_status end_page(sf_writer *writer) {
    const sfumo_tensor *page = writer->state;
    for (int y = sf_height(page); y--;)
        fwrite(sf_sample_at(page, 0, y, 0), 1, (size_t)sf_row_bytes(page), writer->stream);
    return SFUMO_OK;
}

static void close_pfm(sf_writer *writer) {
    free(((sfumo_tensor *)writer->state)->data);
}

const sf_encoder sf_pfm_encoder = {sizeof(sfumo_tensor), start_page, write_rows, end_page,
                                   .close = close_pfm};
