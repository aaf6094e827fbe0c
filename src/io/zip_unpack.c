#include <errno.h>
#include <zlib.h>

#include "io/zip.h"
#include "os/descriptor.h"

/* A member that is being read. */
typedef struct unpacker {
    int descriptor;
    uint64_t at, left; /* of its packed bytes */
    bool is_deflated;
    z_stream stream;
    uint8_t packed[SF_ZIP_CHUNK_BYTES];
} unpacker;

/* The data follows a local header, with a name and fields of its own. Call inflateEnd() after a
 * failure too. */
static sfumo_status begin(const sf_zip_reader *zip, const sf_zip_member *member, unpacker *from) {
    uint8_t head[30];
    *from = (unpacker){zip->source.descriptor, .left = member->packed_size,
                       .is_deflated = member->method};
    if (!sf_source_holds(&zip->source, member->place, sizeof head) ||
        sf_read_descriptor(from->descriptor, member->place, head, sizeof head) != sizeof head ||
        memcmp(head, "PK\3\4", 4) != 0)
        return SF_DAMAGED_ZIP();
    from->at = member->place + sizeof head + sf_get_number(head + 26, 2, false) +
               sf_get_number(head + 28, 2, false);
    return from->is_deflated && inflateInit2(&from->stream, -MAX_WBITS) ? SF_OUT_OF_MEMORY()
                                                                        : SFUMO_OK;
}

static sfumo_status read_packed(unpacker *from, uint8_t *to, size_t size) {
    if (!size || size > from->left)
        return SF_DAMAGED_ZIP();
    int64_t count = sf_read_descriptor(from->descriptor, from->at, to, size);
    from->at += size;
    from->left -= size;
    return count < 0              ? sf_fail_system("read", errno)
           : (size_t)count < size ? SF_DAMAGED_ZIP()
                                  : SFUMO_OK;
}

/* Fails unless there are `size` more bytes. */
static sfumo_status read_on(unpacker *from, uint8_t *to, size_t size) {
    if (!from->is_deflated)
        return size ? read_packed(from, to, size) : SFUMO_OK;
    z_stream *stream = &from->stream;
    stream->next_out = to;
    for (stream->avail_out = (uInt)size; stream->avail_out;) {
        if (!stream->avail_in && from->left) {
            stream->avail_in = (uInt)SF_MIN(from->left, sizeof from->packed);
            SF_TRY(read_packed(from, stream->next_in = from->packed, stream->avail_in));
        }
        int error = inflate(stream, Z_NO_FLUSH);
        if (error && (error != Z_STREAM_END || stream->avail_out))
            return error == Z_MEM_ERROR ? SF_OUT_OF_MEMORY() : SF_DAMAGED_ZIP();
    }
    return SFUMO_OK;
}

sfumo_status sf_peek_at_member(const sf_zip_reader *zip, const sf_zip_member *member, void *head,
                               size_t size) {
    unpacker from;
    sfumo_status status = begin(zip, member, &from);
    status = status ? status : read_on(&from, head, SF_MIN(size, member->size));
    inflateEnd(&from.stream);
    return status;
}

static sfumo_status copy_all(unpacker *from, const sf_zip_member *member, FILE *to) {
    uint8_t chunk[SF_ZIP_CHUNK_BYTES];
    uLong checksum = 0;
    for (uint64_t left = member->size, size; left && !ferror(to); left -= size) {
        SF_TRY(read_on(from, chunk, size = SF_MIN(left, sizeof chunk)));
        checksum = crc32_z(checksum, chunk, size);
        fwrite(chunk, 1, size, to);
    }
    if (fflush(to) || ferror(to))
        return sf_fail_system("unpack it", errno);
    return checksum == member->checksum ? SFUMO_OK : SF_DAMAGED_ZIP();
}

sfumo_status sf_unpack_member(const sf_zip_reader *zip, const sf_zip_member *member, FILE *to) {
    unpacker from;
    sfumo_status status = begin(zip, member, &from);
    status = status ? status : copy_all(&from, member, to);
    inflateEnd(&from.stream);
    return status;
}
