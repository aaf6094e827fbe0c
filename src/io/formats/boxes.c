#include "io/formats/boxes.h"

enum { TO_THE_END, HAS_LONG_SIZE, HEADER_BYTES = 8 };

bool sf_next_box(sf_bytes *rest, sf_box *box) {
    *box = (sf_box){0};
    if (rest->size < HEADER_BYTES)
        return false;
    uint64_t size = sf_get_number(rest->data, 4, true);
    size_t header = size == HAS_LONG_SIZE ? 2 * HEADER_BYTES : HEADER_BYTES;
    if (size == TO_THE_END)
        size = rest->size;
    else if (size == HAS_LONG_SIZE && rest->size >= header)
        size = sf_get_number(rest->data + HEADER_BYTES, 8, true);
    if (size < header)
        return false;
    memcpy(box->type, rest->data + 4, 4);
    box->is_cut = size > rest->size;
    box->whole = (sf_bytes){rest->data, SF_MIN(size, rest->size)};
    box->content = (sf_bytes){rest->data + header, box->whole.size - header};
    *rest = (sf_bytes){rest->data + box->whole.size, rest->size - box->whole.size};
    return true;
}

sf_box sf_find_box(sf_bytes boxes, const char *path) {
    sf_box box;
    while (sf_next_box(&boxes, &box))
        if (!memcmp(box.type, path, 4))
            return path[4] ? sf_find_box(box.content, path + 5) : box;
    return box;
}

sf_bytes sf_box_from(const sf_box *box, size_t offset) {
    return box->content.size > offset
               ? (sf_bytes){box->content.data + offset, box->content.size - offset}
               : (sf_bytes){0};
}

sf_box sf_find_in_meta(sf_bytes file, const char *path) {
    sf_box meta = sf_find_box(file, "meta");
    return sf_find_box(sf_box_from(&meta, 4), path);
}

uint64_t sf_box_number(const sf_box *box, size_t offset, int size) {
    return offset + (size_t)size <= box->content.size
               ? sf_get_number(box->content.data + offset, size, true)
               : 0;
}

/* Phones add data of their own at the end, which need not be boxes. */
sfumo_status sf_load_boxes(sf_reader *reader, sf_bytes *file) {
    SF_TRY(sf_load_at(&reader->source, 0, reader->source.size, file));
    sf_box box;
    bool is_cut = false;
    for (sf_bytes rest = *file; sf_next_box(&rest, &box);)
        if (strlen(box.type) == 4 &&
            strstr("ftyp,meta,moov,mdat,jxlc,jxlp,brob,Exif,xml ", box.type))
            is_cut = box.is_cut || !strcmp(box.type, "ftyp");
    return is_cut ? SF_DAMAGE(reader, "the %s file is truncated", reader->format->name) : SFUMO_OK;
}

sfumo_status sf_read_boxed_metadata(sf_reader *reader, sf_bytes exif, sf_bytes xmp,
                                    int orientation) {
    sf_metadata *metadata = &reader->image.metadata;
    while (exif.size >= 4 && memcmp(exif.data, "II*", 4) != 0 && memcmp(exif.data, "MM\0*", 4) != 0)
        exif.data++, exif.size--;
    int colours = sf_channels(&reader->stored.samples) - reader->stored.has_alpha;
    if (exif.size >= 4)
        SF_TRY(sf_read_exif(metadata, exif, reader->options.privacy, colours));
    metadata->orientation = orientation;
    return sf_read_xmp(metadata, xmp, reader->options.privacy);
}
