#include "models/checkpoints/zip.h"

#include <errno.h>
#include <minizip/unzip.h>

#include "os/limits.h"

enum { LONGEST_NAME = 1024, DEFLATES_BEST_RATIO = 1032, MOST_INFLATED = INT32_MAX };

/* minizip reports a lack of memory as it does damage. */
static sfumo_status failure(void) {
    return errno == ENOMEM ? SF_OUT_OF_MEMORY()
                           : SF_FAIL(SFUMO_BAD_DATA, "its zip archive is damaged or cut short");
}

/* ---- The archive as a stream for minizip ---- */

static voidpf open_memory(voidpf zip, const void *name, int mode) {
    (void)name, (void)mode;
    return zip;
}

static uLong read_memory(voidpf unused, voidpf stream, void *out, uLong size) {
    (void)unused;
    sf_zip *zip = stream;
    size_t count = SF_MIN(size, zip->file->size - zip->position);
    memcpy(out, zip->file->data + zip->position, count);
    zip->position += count;
    return (uLong)count;
}

static ZPOS64_T tell_memory(voidpf unused, voidpf stream) {
    (void)unused;
    return ((sf_zip *)stream)->position;
}

static long seek_memory(voidpf unused, voidpf stream, ZPOS64_T offset, int origin) {
    (void)unused;
    sf_zip *zip = stream;
    offset += origin == ZLIB_FILEFUNC_SEEK_END   ? zip->file->size
              : origin == ZLIB_FILEFUNC_SEEK_CUR ? zip->position
                                                 : 0;
    if (offset > zip->file->size)
        return -1;
    zip->position = offset;
    return 0;
}

static int succeed(voidpf unused, voidpf stream) {
    (void)unused, (void)stream;
    return 0;
}

/* ---- Its entries ---- */

static sfumo_status list_entry(sf_zip *zip, sf_zip_entry *entry) {
    char name[LONGEST_NAME + 1] = "";
    unz_file_info64 info;
    unz64_file_pos place;
    if (unzGetCurrentFileInfo64(zip->handle, &info, name, LONGEST_NAME, NULL, 0, NULL, 0) ||
        unzGetFilePos64(zip->handle, &place))
        return failure();
    *entry = (sf_zip_entry){sf_heap_copy(zip->heap, name, strlen(name) + 1), info.uncompressed_size,
                            place.pos_in_zip_directory, place.num_of_file};
    return entry->name ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

sfumo_status sf_zip_open(const sf_bytes *file, sf_heap *heap, sf_zip *zip) {
    zlib_filefunc64_def streams = {open_memory, read_memory, NULL,    tell_memory,
                                   seek_memory, succeed,     succeed, zip};
    *zip = (sf_zip){file, heap, .room = MOST_INFLATED};
    errno = 0;
    zip->handle = unzOpen2_64("", &streams);
    unz_global_info64 info;
    if (!zip->handle || unzGetGlobalInfo64(zip->handle, &info))
        return failure();
    if (info.number_entry > SF_MAX_ZIP_ENTRIES)
        return SF_FAIL(SFUMO_BAD_DATA, "its zip archive has more than %d entries",
                       SF_MAX_ZIP_ENTRIES);
    if (!(zip->entries = sf_heap_new(heap, info.number_entry, sizeof *zip->entries)))
        return SF_OUT_OF_MEMORY();
    for (; zip->count < (int)info.number_entry; zip->count++) {
        if (zip->count && unzGoToNextFile(zip->handle))
            return failure();
        SF_TRY(list_entry(zip, &zip->entries[zip->count]));
    }
    return SFUMO_OK;
}

void sf_zip_close(sf_zip *zip) {
    if (zip->handle)
        unzClose(zip->handle);
}

static sfumo_status inflate_entry(sf_zip *zip, uint64_t size, const uint8_t **bytes) {
    if (size / DEFLATES_BEST_RATIO > zip->file->size)
        return failure();
    SF_TRY(sf_check_memory((double)size));
    uint8_t *inflated = sf_heap_new(zip->heap, size, 1);
    if (!(*bytes = inflated))
        return SF_OUT_OF_MEMORY();
    return unzReadCurrentFile(zip->handle, inflated, (unsigned)size) == (int)size ? SFUMO_OK
                                                                                  : failure();
}

sfumo_status sf_zip_read(sf_zip *zip, const sf_zip_entry *entry, const uint8_t **bytes) {
    if (entry->size > zip->room)
        return SF_FAIL(SFUMO_BAD_DATA, "too large: unpacked, it must be under 2 GiB");
    zip->room -= entry->size;
    unz_file_info64 info;
    errno = 0;
    if (unzGoToFilePos64(zip->handle, &(unz64_file_pos){entry->place, entry->number}) ||
        unzGetCurrentFileInfo64(zip->handle, &info, NULL, 0, NULL, 0, NULL, 0) ||
        unzOpenCurrentFile(zip->handle))
        return failure();
    uint64_t start = unzGetCurrentFileZStreamPos64(zip->handle);
    if (info.compression_method)
        SF_TRY(inflate_entry(zip, entry->size, bytes));
    else if (start <= zip->file->size && entry->size <= zip->file->size - start)
        *bytes = zip->file->data + start;
    else
        return failure();
    /* PyTorch can be told to leave the checksums at zero. */
    return !info.crc || info.crc == crc32_z(0, *bytes, entry->size) ? SFUMO_OK : failure();
}
