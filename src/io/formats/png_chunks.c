#include <isa-l/crc.h>

#include "io/formats/png_parts.h"

static uint32_t checksum(const char *type, const void *data, size_t size) {
    return crc32_gzip_refl(crc32_gzip_refl(0, (const uint8_t *)type, 4), data, size);
}

bool sf_next_png_chunk(sf_source *source, uint64_t *at, sf_png_chunk *chunk) {
    uint8_t head[8];
    if (sf_read_at(source, *at, head, sizeof head) < sizeof head)
        return false;
    *chunk =
        (sf_png_chunk){.offset = *at + sizeof head, .size = (uint32_t)sf_get_number(head, 4, true)};
    memcpy(chunk->type, head + 4, 4);
    *at += chunk->size + (uint64_t)SF_PNG_FRAMING;
    return true;
}

sfumo_status sf_load_png_chunk(sf_source *source, const sf_png_chunk *chunk, sf_bytes *data) {
    SF_TRY(sf_load_at(source, chunk->offset, chunk->size + (size_t)4, data));
    uint8_t *end = data->data + (data->size = chunk->size);
    if (sf_get_number(end, 4, true) != checksum(chunk->type, data->data, data->size)) {
        sf_free_bytes(data);
        return SF_FAIL(SFUMO_BAD_DATA, "%s: CRC error", chunk->type);
    }
    *end = 0;
    return SFUMO_OK;
}

sfumo_status sf_append_png_chunk(sf_bytes *out, const char *type, const void *data, size_t size) {
    uint8_t head[8], tail[4];
    memcpy(sf_put_number(head, 4, true, size), type, 4);
    sf_put_number(tail, 4, true, checksum(type, data, size));
    SF_TRY(sf_append_bytes(out, head, sizeof head));
    SF_TRY(sf_append_bytes(out, data, size));
    return sf_append_bytes(out, tail, sizeof tail);
}
