#include "base/npy.h"

#include <inttypes.h>

#include "io/reader.h"
#include "io/writer.h"

enum { MAX_HEADER_BYTES = 1 << 20, HEADER_ALIGNMENT = 64 };

typedef struct npy_file {
    sfumo_tensor array;
    bool big_endian;
} npy_file;

static sfumo_status open_npy(sf_reader *reader) {
    npy_file *npy = reader->state;
    sf_bytes head;
    uint8_t start[12] = {0}; /* the magic, the version, and the header's length */
    sf_read_at(&reader->source, 0, start, sizeof start);
    uint64_t size = sizeof start + sf_get_number(start + 8, start[6] == 1 ? 2 : 4, false);
    size = SF_MIN(size, MAX_HEADER_BYTES);
    SF_TRY(sf_load_at(&reader->source, 0, SF_MIN(reader->source.size, size), &head));
    sfumo_status status = sf_read_npy_header(&head, &npy->array, &npy->big_endian);
    free(head.data);
    if (!status && sf_check_npy_size(&npy->array, reader->source.size))
        return sf_note_damage(reader);
    return status;
}

static sfumo_status describe(sf_reader *reader) {
    sfumo_tensor array = ((npy_file *)reader->state)->array;
    array.offset = 0;
    reader->stored =
        (sf_stored){array, .band_rows = sf_is_packed_from(&array, 0) ? 1 : sf_row_count(&array)};
    return SFUMO_OK;
}

static sfumo_status read_rows(sf_reader *reader, void *rows, int64_t count) {
    const npy_file *npy = reader->state;
    int64_t each = sf_row_bytes(&npy->array);
    size_t size = (size_t)(count * each),
           read = sf_read_at(&reader->source, (uint64_t)(npy->array.offset + reader->row * each),
                             rows, size);
    if (npy->big_endian)
        sf_swap_npy(npy->array.type, rows, size);
    return read < size ? SF_FAIL(SFUMO_BAD_DATA, "the NPY file is truncated") : SFUMO_OK;
}

const sf_decoder sf_npy_decoder = {sizeof(npy_file), open_npy, describe, read_rows};

/* Pages are stacked on a new first axis. */
static sfumo_status start_page(sf_writer *writer) {
    const sfumo_tensor *array = &sf_page_of(writer)->pixels;
    const sf_type_info *type = &sf_types[array->type];
    if (writer->page)
        return SFUMO_OK;
    char header[320];
    size_t length = (size_t)sf_format(header, sizeof header,
                                      "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                                      type->size > 1 ? '<' : '|', type->kind, type->size);
    for (int axis = writer->sequence.page_count > 1 ? -1 : 0; axis < array->rank; axis++)
        length += (size_t)sf_format(header + length, sizeof header - length, "%" PRId64 ",",
                                    axis < 0 ? writer->sequence.page_count : array->shape[axis]);
    length += (size_t)sf_format(header + length, sizeof header - length, ")}");
    int padded = (int)sf_round_up((int64_t)length + 11, HEADER_ALIGNMENT) - 10;
    fprintf(writer->stream, SF_NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8,
            padded - 1, header);
    return SFUMO_OK;
}

static sfumo_status write_rows(sf_writer *writer, const void *rows, int64_t count) {
    fwrite(rows, 1, (size_t)(count * sf_row_bytes(&sf_page_of(writer)->pixels)), writer->stream);
    return SFUMO_OK;
}

const sf_encoder sf_npy_encoder = {0, start_page, write_rows};
