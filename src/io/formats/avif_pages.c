/* The pictures of an AVIF that is not an animation. libavif decodes only the one that the file
 * calls primary, so each is given that title in turn. */
#include "io/formats/avif_parts.h"
#include "io/formats/boxes.h"

enum { HIDDEN = 1, MOST_ITEMS = UINT16_MAX + 1 };

/* Thumbnails, alpha and depth refer to their picture, and a picture to its tiles. */
static void find_parts(sf_bytes file, bool is_part[MOST_ITEMS]) {
    sf_box all = sf_find_in_meta(file, "iref"), one;
    size_t size = sf_box_number(&all, 0, 1) ? 4 : 2;
    for (sf_bytes rest = sf_box_from(&all, 4); sf_next_box(&rest, &one);) {
        if (!strcmp(one.type, "thmb") || !strcmp(one.type, "auxl"))
            is_part[sf_box_number(&one, 0, (int)size) % MOST_ITEMS] = true;
        for (size_t at = size + 2; !strcmp(one.type, "dimg") && at < one.content.size; at += size)
            is_part[sf_box_number(&one, at, (int)size) % MOST_ITEMS] = true;
    }
}

/* Items with numbers of four bytes are for files with very many tiles, and are passed over. */
sfumo_status sf_list_avif_pictures(sf_bytes file, sf_bytes *ids) {
    sf_box primary = sf_find_in_meta(file, "pitm"), items = sf_find_in_meta(file, "iinf"), item;
    if (primary.content.size != 4 + SF_AVIF_ID_BYTES)
        return SFUMO_OK;
    SF_TRY(sf_append_bytes(ids, primary.content.data + 4, SF_AVIF_ID_BYTES));
    bool is_done[MOST_ITEMS] = {0};
    is_done[sf_box_number(&primary, 4, SF_AVIF_ID_BYTES)] = true;
    find_parts(file, is_done);
    for (sf_bytes rest = sf_box_from(&items, sf_box_number(&items, 0, 1) ? 8 : 6);
         sf_next_box(&rest, &item);) {
        uint64_t id = sf_box_number(&item, 4, SF_AVIF_ID_BYTES);
        sf_bytes type = sf_box_from(&item, 8);
        if (sf_box_number(&item, 0, 1) == 2 && !(sf_box_number(&item, 0, 4) & HIDDEN) &&
            !is_done[id] && (sf_skip_prefix(&type, "av01", 4) || sf_skip_prefix(&type, "grid", 4)))
            SF_TRY(sf_append_bytes(ids, item.content.data + 4, SF_AVIF_ID_BYTES));
        is_done[id] = true;
    }
    return SFUMO_OK;
}

void sf_choose_avif_picture(sf_bytes file, sf_bytes ids, int index) {
    memcpy(sf_find_in_meta(file, "pitm").content.data + 4,
           ids.data + (size_t)index * SF_AVIF_ID_BYTES, SF_AVIF_ID_BYTES);
}
