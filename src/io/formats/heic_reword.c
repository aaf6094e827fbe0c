/* Before version 1.18, libheif stumbles over two things in valid files. Both can be said in another
 * way that takes no more room, so that none of the data moves. */
#include "io/formats/boxes.h"

enum { VERSION_BYTES = 4, MOST_SHORTENED = 64, MOST_PROPERTIES = 1024 };

static void resize(const sf_box *box, int64_t change) {
    sf_put_number(box->whole.data, 4, true, box->whole.size + (uint64_t)change);
}

/* Since iOS 18, metadata and maps also refer to an item that stands for the picture in HDR. This
 * leaves one such reference with its first item alone, and gives the room to the list of brands. */
static bool shorten_a_reference(sf_bytes file) {
    sf_box brands = sf_find_box(file, "ftyp"), meta = sf_find_box(file, "meta"),
           all = sf_find_in_meta(file, "iref"), one;
    if (!all.content.size || meta.whole.data != file.data + brands.whole.size)
        return false;
    size_t id_bytes = *all.content.data ? 4 : 2, kept = 2 * id_bytes + 2;
    for (sf_bytes rest = sf_box_from(&all, VERSION_BYTES); sf_next_box(&rest, &one);) {
        if (one.content.size <= kept || strlen(one.type) < 4 || !strstr("cdsc,auxl,thmb", one.type))
            continue;
        int64_t spare = (int64_t)(one.content.size - kept);
        sf_put_number(one.content.data + id_bytes, 2, true, 1);
        resize(&one, -spare), resize(&all, -spare), resize(&meta, -spare), resize(&brands, spare);
        memmove(meta.whole.data + spare, meta.whole.data,
                (size_t)(one.content.data + kept - meta.whole.data));
        return true;
    }
    return false;
}

/* Sony's cameras list a picture's turn before its size, which libheif then gives unturned. */
static void put_sizes_first(sf_bytes file) {
    sf_box property, links = sf_find_in_meta(file, "iprp/ipma");
    bool is_size[MOST_PROPERTIES] = {0};
    sf_bytes rest = sf_find_in_meta(file, "iprp/ipco").content;
    for (int i = 1; i < MOST_PROPERTIES && sf_next_box(&rest, &property); i++)
        is_size[i] = !strcmp(property.type, "ispe");
    size_t id_bytes = sf_box_number(&links, 0, 1) ? 4 : 2,
           size = 1 + sf_box_number(&links, 3, 1) % 2;
    for (size_t at = VERSION_BYTES + 4 + id_bytes; at < links.content.size; at += id_bytes) {
        size_t count = links.content.data[at++];
        uint8_t *first = links.content.data + at;
        for (size_t i = 0; i < count; i++, at += size) {
            uint64_t link = sf_box_number(&links, at, (int)size),
                     index = link & (size == 1 ? 0x7f : 0x7fff);
            if (index < MOST_PROPERTIES && is_size[index]) {
                memmove(first + size, first, i * size);
                sf_put_number(first, (int)size, true, link);
            }
        }
    }
}

void sf_reword_heic(sf_bytes file) {
    for (int i = 0; i < MOST_SHORTENED && shorten_a_reference(file);)
        i++;
    put_sizes_first(file);
}
