#include "io/source.h"

#include <errno.h>

#include "os/descriptor.h"
#include "os/limits.h"

enum { WINDOW_BYTES = 64 << 10 };

sfumo_status sf_source_open(sf_source *source, FILE *stream, size_t head) {
    sf_file_info file = sf_stat_stream(stream);
    *source = (sf_source){.descriptor = sf_descriptor_of(stream)};
    if (file.kind != SF_REGULAR_FILE || sf_tell(stream)) {
        source->descriptor = -1;
        return sf_read_more(stream, head, &source->window);
    }
    source->size = file.identity.size;
    if (!(source->window.data = malloc(WINDOW_BYTES)))
        return SF_OUT_OF_MEMORY();
    int64_t size = sf_read_descriptor(source->descriptor, 0, source->window.data, WINDOW_BYTES);
    source->window.size = (size_t)SF_MAX(size, 0);
    return size < 0 ? sf_fail_system("read", errno) : SFUMO_OK;
}

sfumo_status sf_source_gather(sf_source *source, FILE *stream) {
    if (source->descriptor >= 0)
        return SFUMO_OK;
    for (size_t most = WINDOW_BYTES; !feof(stream); most += most / 2) {
        SF_TRY(sf_check_memory((double)(most - source->window.size)));
        SF_TRY(sf_read_more(stream, most, &source->window));
    }
    source->size = source->window.size;
    return SFUMO_OK;
}

static size_t read_from_disk(const sf_source *source, uint64_t offset, uint8_t *out, size_t size) {
    int64_t count = sf_read_descriptor(source->descriptor, offset, out, size);
    return (size_t)SF_MAX(count, 0);
}

size_t sf_read_at(sf_source *source, uint64_t offset, void *out, size_t size) {
    if (offset >= source->size)
        return 0;
    size = SF_MIN(size, source->size - offset);
    sf_bytes *window = &source->window;
    if (offset < source->window_offset || offset + size > source->window_offset + window->size) {
        if (size > WINDOW_BYTES / 2)
            return read_from_disk(source, offset, out, size);
        source->window_offset = offset;
        window->size = read_from_disk(source, offset, window->data,
                                      SF_MIN(WINDOW_BYTES, source->size - offset));
        size = SF_MIN(size, window->size);
    }
    memcpy(out, window->data + (offset - source->window_offset), size);
    return size;
}

sfumo_status sf_load_at(sf_source *source, uint64_t offset, size_t size, sf_bytes *bytes) {
    if (!sf_source_holds(source, offset, size))
        return SF_FAIL(SFUMO_BAD_DATA, "it is truncated");
    SF_TRY(sf_check_memory((double)size));
    uint8_t *data = malloc(size + 1);
    if (!data)
        return SF_OUT_OF_MEMORY();
    if (sf_read_at(source, offset, data, size) < size) {
        free(data);
        return sf_fail_system("read", errno);
    }
    data[size] = 0;
    *bytes = (sf_bytes){data, size};
    return SFUMO_OK;
}

sfumo_status sf_append_bytes(sf_bytes *bytes, const void *data, size_t size) {
    uint8_t *grown = realloc(bytes->data, bytes->size + size + 1);
    if (!grown)
        return SF_OUT_OF_MEMORY();
    if (size)
        memcpy(grown + bytes->size, data, size);
    *bytes = (sf_bytes){grown, bytes->size + size};
    grown[bytes->size] = 0;
    return SFUMO_OK;
}
