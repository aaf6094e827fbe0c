#include "io/metadata/directory.h"

#include "base/tensor.h"

enum { BIG_TIFF = 43, SIGNED_RATIONAL = 10 };

static int size_of_type(int type) {
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8};
    return type < SF_COUNT(sizes) ? sizes[type] : 0;
}

static uint64_t number_at(const sf_directory *directory, uint64_t offset, int size) {
    uint8_t bytes[8] = {0};
    sf_read_at(directory->source, offset, bytes, (size_t)size);
    return sf_get_number(bytes, size, directory->big_endian);
}

static uint64_t entry_size(const sf_directory *directory) {
    return 4 + 2 * (uint64_t)directory->offset_size;
}

sf_directory sf_directory_at(sf_source *source, uint64_t offset) {
    sf_directory directory = {source};
    directory.big_endian = number_at(&directory, 0, 1) == 'M';
    int wide = directory.offset_size = number_at(&directory, 2, 2) == BIG_TIFF ? 8 : 4;
    int count_size = wide == 8 ? 8 : 2;
    offset = offset ? offset : number_at(&directory, (uint64_t)wide, wide);
    directory.entries = offset + (uint64_t)count_size;
    uint64_t count = number_at(&directory, offset, count_size);
    if (count <= UINT16_MAX &&
        sf_source_holds(source, directory.entries, count * entry_size(&directory)))
        directory.count = count;
    return directory;
}

uint64_t sf_directory_link(const sf_directory *directory) {
    return directory->entries + directory->count * entry_size(directory);
}

sf_tag sf_tag_at(const sf_directory *directory, uint64_t index) {
    int wide = directory->offset_size;
    uint64_t entry = directory->entries + index * entry_size(directory);
    sf_tag tag = {.id = (int)number_at(directory, entry, 2), .offset = entry + 4 + (uint64_t)wide};
    tag.type = (int)number_at(directory, entry + 2, 2);
    tag.count = number_at(directory, entry + 4, wide);
    tag.size = SF_MIN(tag.count, UINT64_MAX / 8) * (uint64_t)size_of_type(tag.type);
    if (tag.size > (uint64_t)wide)
        tag.offset = number_at(directory, tag.offset, wide);
    return tag;
}

sf_tag sf_find_tag(const sf_directory *directory, int id) {
    for (uint64_t i = 0; i < directory->count; i++) {
        if ((int)number_at(directory, directory->entries + i * entry_size(directory), 2) != id)
            continue;
        sf_tag tag = sf_tag_at(directory, i);
        if (tag.size)
            return tag;
    }
    return (sf_tag){id};
}

uint64_t sf_tag_item(const sf_directory *directory, const sf_tag *tag, uint64_t index) {
    int size = size_of_type(tag->type);
    return index < tag->count ? number_at(directory, tag->offset + index * (uint64_t)size, size)
                              : 0;
}

uint64_t sf_tag_number(const sf_directory *directory, int id) {
    sf_tag tag = sf_find_tag(directory, id);
    return sf_tag_item(directory, &tag, 0);
}

sf_directory sf_subdirectory(const sf_directory *directory, int id) {
    uint64_t offset = sf_tag_number(directory, id);
    return offset ? sf_directory_at(directory->source, offset) : (sf_directory){0};
}

sfumo_status sf_load_tag(const sf_directory *directory, const sf_tag *tag, sf_bytes *values) {
    SF_TRY(sf_load_at(directory->source, tag->offset, tag->size, values));
    bool is_fraction = tag->type == SF_TAG_RATIONAL || tag->type == SIGNED_RATIONAL;
    if (directory->big_endian)
        sf_swap_bytes(values->data, values->size, is_fraction ? 4 : size_of_type(tag->type));
    return SFUMO_OK;
}
