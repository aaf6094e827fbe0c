/* Debian 12's minizip ignores the ZIP64 fields of a directory, so this reads it. The records are
 * those of PKWARE's APPNOTE, 4.3. */
#include <zlib.h>

#include "io/format.h"
#include "io/zip.h"

#define MEMBER_LIMIT (UINT64_C(2) << 30)
#define ARCHIVE_LIMIT (UINT64_C(32) << 30)
#define DIRECTORY_LIMIT (UINT64_C(64) << 20)

enum { ENTRY_BYTES = 46, END_BYTES = 22, LOCATOR_BYTES = 20, END64_BYTES = 56 };

/* The tags of extra fields. */
enum {
    ZIP64 = 1,
    NTFS_TIMES = 10,
    UNIX_TIMES = 0x5455,
    UNICODE_COMMENT = 0x6375,
    UNICODE_NAME = 0x7075
};

static uint64_t number(const uint8_t *from, int size) {
    return sf_get_number(from, size, false);
}

static bool read_record(sf_zip_reader *zip, uint64_t at, const char *signature, uint8_t *record,
                        size_t size) {
    return sf_read_at(&zip->source, at, record, size) == size && !memcmp(record, signature, 4);
}

/* With a zero after it. Moves `*at` on. */
static sfumo_status read_text(sf_zip_reader *zip, uint64_t *at, size_t size, char **text) {
    if (!(*text = sf_heap_new(&zip->heap, size + 1, 1)))
        return SF_OUT_OF_MEMORY();
    *at += size;
    return sf_read_at(&zip->source, *at - size, *text, size) == size ? SFUMO_OK : SF_DAMAGED_ZIP();
}

/* Comic books are often named for another kind of archive than they are. */
static sfumo_status check_kind(sf_zip_reader *zip) {
    char head[4] = "";
    sf_read_at(&zip->source, 0, head, sizeof head);
    const char *kind = !memcmp(head, "Rar!", 4)         ? "RAR"
                       : !memcmp(head, "7z\xbc\xaf", 4) ? "7z"
                                                        : NULL;
    if (kind)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "it is a %s archive, and sfumo reads only ZIP: unpack it into a folder",
                       kind);
    return memcmp(head, "PK", 2) != 0 ? SF_FAIL(SFUMO_BAD_DATA, "it is not a ZIP archive")
                                      : SFUMO_OK;
}

typedef struct directory {
    uint64_t count, size, start, disk;
} directory;

/* The end record is the last one that its directory leads up to. So it is not that of a stored
 * archive, at which a truncated one happens to stop. */
static sfumo_status find_directory(sf_zip_reader *zip, directory *found) {
    uint64_t size = zip->source.size;
    for (uint64_t back = END_BYTES; back <= SF_MIN(size, END_BYTES + UINT16_MAX); back++) {
        uint8_t end[END_BYTES], locator[LOCATOR_BYTES], end64[END64_BYTES];
        uint64_t at = size - back, comment = at + END_BYTES;
        if (!read_record(zip, at, "PK\5\6", end, sizeof end))
            continue;
        *found = (directory){number(end + 10, 2), number(end + 12, 4), number(end + 16, 4),
                             number(end + 4, 2)};
        if (read_record(zip, at - LOCATOR_BYTES, "PK\6\7", locator, sizeof locator) &&
            read_record(zip, number(locator + 8, 8), "PK\6\6", end64, sizeof end64)) {
            at = number(locator + 8, 8);
            *found = (directory){number(end64 + 32, 8), number(end64 + 40, 8),
                                 number(end64 + 48, 8), number(end64 + 16, 4)};
        }
        if (!found->disk && found->start <= at && found->size == at - found->start)
            return read_text(zip, &comment, number(end + 20, 2), &zip->comment);
    }
    return SF_DAMAGED_ZIP();
}

/* The field has a number for each of these that did not fit. */
static void take_large_numbers(sf_zip_member *member, const uint8_t *field, size_t size) {
    uint64_t *numbers[] = {&member->size, &member->packed_size, &member->place};
    for (int i = 0; i < SF_COUNT(numbers) && size >= 8; i++)
        if (*numbers[i] == UINT32_MAX) {
            *numbers[i] = number(field, 8);
            field += 8;
            size -= 8;
        }
}

/* The field holds a version, and the checksum of the name that it stands for. */
static sfumo_status take_unicode_name(sf_heap *heap, sf_zip_member *member, const uint8_t *field,
                                      size_t size) {
    enum { HEAD = 5 };
    if (size <= HEAD ||
        number(field + 1, 4) != crc32_z(0, (const Bytef *)member->name, strlen(member->name)))
        return SFUMO_OK;
    char *name = sf_heap_new(heap, size - HEAD + 1, 1);
    if (!name)
        return SF_OUT_OF_MEMORY();
    member->unicode_name = memcpy(name, field + HEAD, size - HEAD);
    return SFUMO_OK;
}

/* Each field is a tag, a size and that many bytes. Those that are dropped describe the old data. */
static sfumo_status sift_fields(sf_heap *heap, sf_zip_member *member) {
    uint8_t *kept = member->extra.data, *end = kept + member->extra.size;
    for (uint8_t *field = kept, *next; end - field >= 4; field = next) {
        size_t tag = number(field, 2), size = number(field + 2, 2);
        if (size > (size_t)(end - field - 4))
            break;
        next = field + 4 + size;
        if (tag == ZIP64)
            take_large_numbers(member, field + 4, size);
        SF_TRY(tag == UNICODE_NAME ? take_unicode_name(heap, member, field + 4, size) : SFUMO_OK);
        if (tag == NTFS_TIMES || tag == UNIX_TIMES || tag == UNICODE_COMMENT || tag == UNICODE_NAME)
            kept = (uint8_t *)memmove(kept, field, 4 + size) + 4 + size;
    }
    member->extra.size = (size_t)(kept - member->extra.data);
    return SFUMO_OK;
}

static sfumo_status list_member(sf_zip_reader *zip, uint64_t *at, sf_zip_member *member) {
    uint8_t entry[ENTRY_BYTES];
    if (!read_record(zip, *at, "PK\1\2", entry, sizeof entry))
        return SF_DAMAGED_ZIP();
    *at += ENTRY_BYTES;
    char *name, *extra, *comment;
    SF_TRY(read_text(zip, at, number(entry + 28, 2), &name));
    SF_TRY(read_text(zip, at, number(entry + 30, 2), &extra));
    SF_TRY(read_text(zip, at, number(entry + 32, 2), &comment));
    *member = (sf_zip_member){name,
                              comment,
                              .extra = {(uint8_t *)extra, number(entry + 30, 2)},
                              .made_by = (uint16_t)number(entry + 4, 2),
                              .flags = (uint16_t)number(entry + 8, 2),
                              .method = (uint16_t)number(entry + 10, 2),
                              .date = (uint32_t)number(entry + 12, 4),
                              .checksum = (uint32_t)number(entry + 16, 4),
                              .packed_size = number(entry + 20, 4),
                              .size = number(entry + 24, 4),
                              .attributes = (uint32_t)number(entry + 38, 4),
                              .place = number(entry + 42, 4)};
    return strlen(name) == number(entry + 28, 2) ? sift_fields(&zip->heap, member)
                                                 : SF_DAMAGED_ZIP();
}

sfumo_status sf_open_zip(sf_zip_reader *zip, const char *path) {
    *zip = (sf_zip_reader){0};
    if (sf_stat(path).kind == SF_SPECIAL_FILE)
        return SF_FAIL(SFUMO_BAD_DATA, "an archive must be a file, and not a pipe");
    SF_TRY(sf_input_open(path, &zip->stream));
    SF_TRY(sf_source_open(&zip->source, zip->stream, 0));
    SF_TRY(check_kind(zip));
    directory directory;
    SF_TRY(find_directory(zip, &directory));
    if (directory.count > SF_MAX_ZIP_MEMBERS)
        return SF_FAIL(SFUMO_BAD_DATA, "it has %llu members, and the limit is %d",
                       (unsigned long long)directory.count, SF_MAX_ZIP_MEMBERS);
    if (directory.size > DIRECTORY_LIMIT)
        return SF_FAIL(SFUMO_BAD_DATA, "too large: its directory may have up to 64 MiB");
    if (!(zip->members = sf_heap_new(&zip->heap, directory.count + 1, sizeof *zip->members)))
        return SF_OUT_OF_MEMORY();
    uint64_t at = directory.start, end = at + directory.size;
    for (; zip->count < (int)directory.count; zip->count++)
        SF_TRY(at < end ? list_member(zip, &at, &zip->members[zip->count]) : SF_DAMAGED_ZIP());
    /* Old writers let the count wrap at 65,536. */
    return at < end ? SF_FAIL(SFUMO_BAD_DATA, "it has more members than it says") : SFUMO_OK;
}

void sf_close_zip(sf_zip_reader *zip) {
    if (zip->stream)
        sf_input_close(zip->stream);
    sf_free_bytes(&zip->source.window);
    sf_heap_free(&zip->heap);
}

static sfumo_status check_member(const sf_zip_member *member) {
    if (member->flags & SF_ZIP_ENCRYPTED)
        return SF_FAIL(SFUMO_BAD_DATA, "it is encrypted: unpack the archive into a folder");
    if (member->method && member->method != Z_DEFLATED)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "it is packed by ZIP's method %u, and sfumo reads only Deflate: unpack the "
                       "archive into a folder",
                       (unsigned)member->method);
    if (member->size >= MEMBER_LIMIT)
        return SF_FAIL(SFUMO_BAD_DATA, "too large: unpacked, a member must be under 2 GiB");
    return member->size / SF_BEST_DEFLATE_RATIO > member->packed_size ? SF_DAMAGED_ZIP() : SFUMO_OK;
}

/* Members that together are larger than the file overlap, which only those of a bomb do. */
sfumo_status sf_check_zip(const sf_zip_reader *zip) {
    uint64_t unpacked = 0, room = zip->source.size;
    for (const sf_zip_member *member = zip->members; member < zip->members + zip->count; member++) {
        sfumo_status status = check_member(member);
        if (status)
            return SF_BLAME(status, "%.200s", member->name);
        if ((unpacked += member->size) >= ARCHIVE_LIMIT)
            return SF_FAIL(SFUMO_BAD_DATA, "too large: unpacked, an archive must be under 32 GiB");
        if (member->packed_size > room)
            return SF_DAMAGED_ZIP();
        room -= member->packed_size;
    }
    return SFUMO_OK;
}

/* The high half of the attributes is a Unix mode, or zero. */
bool sf_is_plain_member(const sf_zip_member *member) {
    enum { FOLDER = 4, LINK = 10 };
    uint32_t type = member->attributes >> 28;
    const char *slash = strrchr(member->name, '/');
    return type != FOLDER && type != LINK && !(slash && !slash[1]);
}

/* Readers ignore the field, once its checksum is not that of the name. */
void sf_prefer_unicode_name(sf_zip_member *member) {
    if (!member->unicode_name)
        return;
    member->name = member->unicode_name;
    member->flags |= SF_ZIP_UTF8;
    member->extra.size = 0;
}
