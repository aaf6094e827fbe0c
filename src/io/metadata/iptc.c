/* IPTC's records, and the Photoshop resources that they travel in. */
#include "io/metadata/metadata.h"

enum { RECORD_MARK = 0x1c, DATE_CREATED = 0x237, FIRST_PREVIEW = 0x2c8, LAST_PREVIEW = 0x2ca };
enum { IPTC_RESOURCE = 1028 };

#define RESOURCE_MARK "8BIM"

/* An id is the record's number and the data set's. */
static const struct data_set {
    int id;
    const char *property;
    sf_xmp_form form;
    bool is_private;
} data_sets[] = {
    {0x100}, /* versions, and the character set */
    {0x15a},
    {0x200},
    {0x205, "dc:title", SF_XMP_ALT},
    {0x20f, "photoshop:Category"},
    {0x214, "photoshop:SupplementalCategories", SF_XMP_BAG},
    {0x219, "dc:subject", SF_XMP_BAG},
    {0x228, "photoshop:Instructions"},
    {DATE_CREATED, "photoshop:DateCreated"},
    {0x23c}, /* further dates and times, and the program */
    {0x23e},
    {0x23f},
    {0x241, "xmp:CreatorTool"},
    {0x250, "dc:creator", SF_XMP_SEQ},
    {0x255, "photoshop:AuthorsPosition"},
    {0x25a, "photoshop:City", .is_private = true},
    {0x25f, "photoshop:State", .is_private = true},
    {0x265, "photoshop:Country", .is_private = true},
    {0x267, "photoshop:TransmissionReference"},
    {0x269, "photoshop:Headline"},
    {0x26e, "photoshop:Credit"},
    {0x273, "photoshop:Source"},
    {0x274, "dc:rights", SF_XMP_ALT},
    {0x276}, /* whom to contact */
    {0x278, "dc:description", SF_XMP_ALT},
    {0x27a, "photoshop:CaptionWriter"},
};

/* Takes the next data set off `rest`. */
static bool next_data_set(sf_bytes *rest, int *id, sf_bytes *value) {
    if (rest->size < 5 || *rest->data != RECORD_MARK)
        return false;
    *id = (int)sf_get_number(rest->data + 1, 2, true);
    size_t size = sf_get_number(rest->data + 3, 2, true), head = 5;
    if (size > INT16_MAX) { /* then it is the size of the size */
        head += size & INT16_MAX;
        if (head > SF_MIN(rest->size, 13))
            return false;
        size = sf_get_number(rest->data + 5, (int)head - 5, true);
    }
    if (size > rest->size - head)
        return false;
    *value = (sf_bytes){rest->data + head, size};
    *rest = (sf_bytes){value->data + size, rest->size - head - size};
    return true;
}

static bool is_kept(int id, sf_privacy privacy) {
    if (privacy == SF_KEEP_ALL)
        return id < FIRST_PREVIEW || id > LAST_PREVIEW;
    for (int i = 0; i < SF_COUNT(data_sets) && privacy != SF_KEEP_NONE; i++)
        if (data_sets[i].id == id)
            return !data_sets[i].is_private;
    return false;
}

sfumo_status sf_read_iptc(sf_metadata *metadata, sf_bytes records, sf_privacy privacy) {
    if (metadata->iptc.size) /* a TIFF may have them twice */
        return SFUMO_OK;
    int id;
    sf_bytes value;
    for (const uint8_t *start = records.data; next_data_set(&records, &id, &value);
         start = records.data)
        if (is_kept(id, privacy))
            SF_TRY(sf_append_bytes(&metadata->iptc, start, (size_t)(records.data - start)));
    if (records.size && *records.data)
        sf_leave_out(metadata, "damaged IPTC records");
    return SFUMO_OK;
}

/* Previews, and copies of the resolution, profile, EXIF and XMP, which would be out of date. */
static bool is_derived(uint64_t resource) {
    static const uint16_t derived[] = {1005, 1033, 1036, 1039, 1058, 1059, 1060, 1061};
    for (int i = 0; i < SF_COUNT(derived); i++)
        if (resource == derived[i])
            return true;
    return false;
}

/* A resource is a mark, an id, a name and a size, and then data. Name and data are padded to even.
 */
sfumo_status sf_read_photoshop(sf_metadata *metadata, sf_bytes resources, sf_privacy privacy) {
    for (size_t at = 0, end; at + 12 <= resources.size; at = end) {
        uint8_t *start = resources.data + at;
        size_t head = 6 + (start[6] + 2u) / 2 * 2 + 4, left = resources.size - at;
        size_t size = head <= left ? sf_get_number(start + head - 4, 4, true) : SIZE_MAX;
        if (memcmp(start, RESOURCE_MARK, 4) != 0 || head > left || size > left - head) {
            sf_leave_out(metadata, "damaged Photoshop resources");
            break;
        }
        end = at + head + size + size % 2;
        uint64_t id = sf_get_number(start + 4, 2, true);
        if (id == IPTC_RESOURCE) {
            SF_TRY(sf_read_iptc(metadata, (sf_bytes){start + head, size}, privacy));
        } else if (privacy == SF_KEEP_ALL && !is_derived(id)) {
            SF_TRY(sf_append_bytes(&metadata->photoshop, start, head + size));
            SF_TRY(sf_append_bytes(&metadata->photoshop, "", size % 2));
        }
    }
    return SFUMO_OK;
}

sfumo_status sf_write_photoshop(const sf_metadata *metadata, sf_bytes *resources) {
    const sf_bytes *iptc = &metadata->iptc;
    if (iptc->size) {
        uint8_t head[12] = RESOURCE_MARK;
        sf_put_number(head + 4, 2, true, IPTC_RESOURCE);
        sf_put_number(head + 8, 4, true, iptc->size);
        SF_TRY(sf_append_bytes(resources, head, sizeof head));
        SF_TRY(sf_append_bytes(resources, iptc->data, iptc->size + iptc->size % 2));
    }
    return sf_append_bytes(resources, metadata->photoshop.data, metadata->photoshop.size);
}

void sf_add_iptc_to_xmp(const sf_metadata *metadata, sf_text *out) {
    for (const struct data_set *set = data_sets; set < data_sets + SF_COUNT(data_sets); set++) {
        sf_text items = {0};
        sf_bytes rest = metadata->iptc, value;
        for (int id; set->property && next_data_set(&rest, &id, &value);) {
            if (id != set->id)
                continue;
            const char *text = (const char *)value.data;
            if (id == DATE_CREATED && value.size == 8)
                sf_append(&items, "%.4s-%.2s-%.2s", text, text + 4, text + 6);
            else
                sf_append_utf8(&items, value);
            sf_append(&items, "%c", 0);
        }
        out->failed |= items.failed;
        if (items.length && !items.failed)
            sf_add_xmp_property(out, set->property, set->form,
                                (sf_bytes){(uint8_t *)items.data, items.length});
        free(items.data);
    }
}
