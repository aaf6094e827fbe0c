/* The directories of tags that TIFF, EXIF and JPEG's multi-picture index all consist of, as they
 * lie in the file. The libraries tell neither where a tag lies, nor which ones they passed over. */
#pragma once

#include "io/source.h"

enum { SF_TAG_ASCII = 2, SF_TAG_SHORT, SF_TAG_LONG, SF_TAG_RATIONAL, SF_TAG_DOUBLE = 12 };

typedef struct sf_tag {
    int id, type;
    uint64_t count, offset, size; /* of its values, which may lie beyond the file's end */
} sf_tag;

typedef struct sf_directory {
    sf_source *source;
    bool big_endian;
    int offset_size; /* 4, or 8 in BigTIFF */
    uint64_t entries, count;
} sf_directory;

/* The source starts with a TIFF header. An offset of 0 gives the first directory. One that cannot
 * be read has no tags. */
sf_directory sf_directory_at(sf_source *source, uint64_t offset);

/* Where the offset of the next directory is kept. */
uint64_t sf_directory_link(const sf_directory *directory);

sf_tag sf_tag_at(const sf_directory *directory, uint64_t index);

/* One that is absent has a count of 0. */
sf_tag sf_find_tag(const sf_directory *directory, int id);

/* The first value of a tag of whole numbers, or 0. */
uint64_t sf_tag_number(const sf_directory *directory, int id);

/* The same for any of a tag's values. */
uint64_t sf_tag_item(const sf_directory *directory, const sf_tag *tag, uint64_t index);

/* The directory that a tag points to. */
sf_directory sf_subdirectory(const sf_directory *directory, int id);

/* The values, in little-endian order. */
sfumo_status sf_load_tag(const sf_directory *directory, const sf_tag *tag, sf_bytes *values);
