/* ZIP archives, member by member. A name is only bytes here, and never a path. */
#pragma once

#include "io/source.h"

enum { SF_MAX_ZIP_MEMBERS = 65000, SF_ZIP_CHUNK_BYTES = 32 << 10 };
enum { SF_ZIP_ENCRYPTED = 1, SF_ZIP_UTF8 = 1 << 11 }; /* flags */

#define SF_DAMAGED_ZIP() SF_FAIL(SFUMO_BAD_DATA, "the ZIP archive is truncated or damaged")

/* All that an archive says of a member, so that another can say the same. */
typedef struct sf_zip_member {
    const char *name, *comment;
    const char *unicode_name; /* that some writers add to a name in a code page; or NULL */
    sf_bytes extra;           /* the fields that hold that, and exact times */
    uint64_t size, packed_size, place;
    uint32_t date, checksum, attributes;
    uint16_t method, flags, made_by;
} sf_zip_member;

typedef struct sf_zip_reader {
    FILE *stream;
    sf_source source;
    sf_heap heap;
    sf_zip_member *members;
    int count;
    char *comment;
} sf_zip_reader;

/* Lists the members. Close the reader after a failure too. */
sfumo_status sf_open_zip(sf_zip_reader *zip, const char *path);
void sf_close_zip(sf_zip_reader *zip);

/* Refuses members that are encrypted, packed in a way that is not supported, or past the limits. */
sfumo_status sf_check_zip(const sf_zip_reader *zip);

/* Neither a folder nor a link. */
bool sf_is_plain_member(const sf_zip_member *member);

/* For a checked archive, from any threads. The first reads up to `size` bytes from the start. */
sfumo_status sf_peek_at_member(const sf_zip_reader *zip, const sf_zip_member *member, void *head,
                               size_t size);
sfumo_status sf_unpack_member(const sf_zip_reader *zip, const sf_zip_member *member, FILE *to);

/* Makes `unicode_name`, if there is one, the only name. */
void sf_prefer_unicode_name(sf_zip_member *member);

/* The stream must be able to seek. End the writer after a failure too. */
typedef struct sf_zip_writer {
    void *handle;
} sf_zip_writer;

sfumo_status sf_begin_zip(sf_zip_writer *zip, FILE *stream);
sfumo_status sf_end_zip(sf_zip_writer *zip, const char *comment, sfumo_status status);

/* Adds a member like that one, with all that the file `from` holds. */
sfumo_status sf_pack_member(sf_zip_writer *zip, const sf_zip_member *like, FILE *from);
