/* A TIFF's tags beyond its pixels. libtiff gives each tag a calling convention of its own and drops
 * those that it does not know, so they are read as they lie, and EXIF's are written so. */
#include "io/formats/tiff_parts.h"
#include "io/metadata/exif.h"
#include "io/metadata/geo.h"

enum { MAX_TAGS = 1024, BYTE = 1, UNDEFINED = 7 };

static const int pointers[EXIF_IFD_COUNT] = {
    [EXIF_IFD_EXIF] = EXIF_TAG_EXIF_IFD_POINTER,
    [EXIF_IFD_GPS] = EXIF_TAG_GPS_INFO_IFD_POINTER,
    [EXIF_IFD_INTEROPERABILITY] = EXIF_TAG_INTEROPERABILITY_IFD_POINTER,
};

/* Leaves `values` empty, and says so, if they are cut off or too long. */
static sfumo_status load(sf_metadata *metadata, const sf_directory *directory, sf_tag tag,
                         sf_bytes *values) {
    *values = (sf_bytes){0};
    if (!tag.size)
        return SFUMO_OK;
    if (tag.size <= SF_MAX_METADATA_BYTES &&
        sf_source_holds(directory->source, tag.offset, tag.size))
        return sf_load_tag(directory, &tag, values);
    sf_leave_out(metadata, "tag %d", tag.id);
    return SFUMO_OK;
}

/* Blocks are bytes, whatever type their writer gave them. */
static sfumo_status load_block(sf_metadata *metadata, const sf_directory *directory, int id,
                               sf_bytes *block) {
    sf_tag tag = sf_find_tag(directory, id);
    tag.type = UNDEFINED;
    return load(metadata, directory, tag, block);
}

/* Those that EXIF's reader takes its facts from. */
static bool is_digested(int id) {
    return id == TIFFTAG_ORIENTATION || id == TIFFTAG_XRESOLUTION || id == TIFFTAG_YRESOLUTION ||
           id == TIFFTAG_RESOLUTIONUNIT || id == TIFFTAG_WHITEPOINT ||
           id == TIFFTAG_PRIMARYCHROMATICITIES;
}

/* Tags about storage and the pixels, hints about the old values, and those that are read below. */
static bool is_accounted_for(int id) {
    static const uint16_t ranges[][2] = {
        {254, 284},     {292, 293},     {296, 297},     {317, 317},     {320, 328},
        {332, 334},     {338, 341},     {347, 347},     {512, 532},     {700, 700},
        {32995, 32998}, {33723, 33723}, {34377, 34377}, {34665, 34665}, {34675, 34675},
        {34853, 34853}, {50674, 50674},
    };
    for (int i = 0; i < SF_COUNT(ranges); i++)
        if (id >= ranges[i][0] && id <= ranges[i][1])
            return true;
    for (int i = 0; i < SF_GEO_TAGS; i++)
        if (id == sf_geo_tags[i].id)
            return true;
    return false;
}

/* Whether a description names the lengths of some axes, and none of them spans all the pages. */
static bool mixes_axes(const char *text, int pages) {
    static const char *const keys[] = {"\nslices=", "\nframes=", "\nchannels=",  " SizeZ=\"",
                                       " SizeT=\"", " SizeC=\"", "{\"shape\": ["};
    bool names = false;
    for (int i = 0; i < SF_COUNT(keys); i++) {
        const char *at = strstr(text, keys[i]);
        int64_t length = 1;
        if (!at)
            continue;
        at += strlen(keys[i]);
        while (sf_scan_integer(&at, &length) && length == 1 && sf_scan_word(&at, ", "))
            ;
        if (length == pages)
            return false;
        names = true;
    }
    return names;
}

/* A description of how the pages make a stack is true only of some results. One that gives no more
 * than the shape is not worth keeping, and OME's names instruments and people. */
static bool takes_stack(sf_reader *reader, sf_bytes *description) {
    const char *text = (const char *)description->data;
    bool is_ome = !strncmp(text, "<?xml", 5) && strstr(text, "<OME");
    bool is_json = !strncmp(text, "{\"shape\"", 8);
    if (!is_ome && !is_json && strncmp(text, "ImageJ=", 7) != 0)
        return false;
    sf_privacy privacy = reader->options.privacy;
    reader->mixes_axes |= !reader->page && mixes_axes(text, reader->sequence.page_count);
    if (!reader->page && privacy != SF_KEEP_NONE && (!is_ome || privacy == SF_KEEP_ALL) &&
        (!is_json || (strstr(text, "], \"") && !strstr(text, "\"truncated\"")))) {
        sf_free_bytes(&reader->image.metadata.stack);
        reader->image.metadata.stack = *description;
        *description = (sf_bytes){0};
    }
    return true;
}

static sfumo_status read_tags(sf_reader *reader, const sf_directory *directory, ExifIfd kind) {
    sf_metadata *metadata = &reader->image.metadata;
    size_t total = 0;
    for (uint64_t i = 0; i < SF_MIN(directory->count, MAX_TAGS); i++) {
        sf_tag tag = sf_tag_at(directory, i);
        sf_bytes values;
        if (kind == EXIF_IFD_0 && !sf_is_descriptive_tag(tag.id) && !is_digested(tag.id)) {
            sf_directory below =
                tag.id == TIFFTAG_SUBIFD ? sf_subdirectory(directory, tag.id) : *directory;
            if (!is_accounted_for(tag.id) &&
                !(sf_tag_number(&below, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE))
                sf_leave_out(metadata, "tag %d", tag.id);
            continue;
        }
        if ((total += tag.size) > SF_MAX_METADATA_BYTES || tag.id == EXIF_TAG_MAKER_NOTE)
            sf_leave_out(metadata, "tag %d", tag.id); /* a maker note points into the old file */
        if (total > SF_MAX_METADATA_BYTES || tag.id == pointers[EXIF_IFD_INTEROPERABILITY])
            continue;
        SF_TRY(load(metadata, directory, tag, &values));
        sfumo_status status = SFUMO_OK;
        if (values.size && !(tag.id == TIFFTAG_IMAGEDESCRIPTION && takes_stack(reader, &values))) {
            sf_blank_previews(values);
            status = sf_set_exif_tag(metadata->exif->ifd[kind], tag.id, tag.type, values);
        }
        free(values.data);
        SF_TRY(status);
    }
    return SFUMO_OK;
}

static sfumo_status read_exif(sf_reader *reader, const sf_directory *directory, int colours) {
    sf_directory camera = sf_subdirectory(directory, pointers[EXIF_IFD_EXIF]);
    const sf_directory all[EXIF_IFD_COUNT] = {
        [EXIF_IFD_0] = *directory,
        [EXIF_IFD_EXIF] = camera,
        [EXIF_IFD_GPS] = sf_subdirectory(directory, pointers[EXIF_IFD_GPS]),
        [EXIF_IFD_INTEROPERABILITY] = sf_subdirectory(&camera, pointers[EXIF_IFD_INTEROPERABILITY]),
    };
    SF_TRY(sf_start_exif(&reader->image.metadata, EXIF_BYTE_ORDER_INTEL));
    for (ExifIfd kind = 0; kind < EXIF_IFD_COUNT; kind++)
        SF_TRY(read_tags(reader, &all[kind], kind));
    return sf_digest_exif(&reader->image.metadata, reader->options.privacy, colours);
}

sfumo_status sf_read_tiff_metadata(sf_reader *reader, const sf_directory *directory, int colours) {
    static const struct {
        int id;
        sfumo_status (*read)(sf_metadata *metadata, sf_bytes block, sf_privacy privacy);
    } blocks[] = {{TIFFTAG_XMLPACKET, sf_read_xmp},
                  {TIFFTAG_RICHTIFFIPTC, sf_read_iptc},
                  {TIFFTAG_PHOTOSHOP, sf_read_photoshop}};
    sf_metadata *metadata = &reader->image.metadata;
    sf_bytes block;
    SF_TRY(load_block(metadata, directory, TIFFTAG_ICCPROFILE, &block));
    sfumo_status status = sf_set_profile(&metadata->colour, block, colours);
    free(block.data);
    SF_TRY(status ? status : read_exif(reader, directory, colours));
    for (int i = 0; i < SF_COUNT(blocks); i++) {
        SF_TRY(load_block(metadata, directory, blocks[i].id, &block));
        status = blocks[i].read(metadata, block, reader->options.privacy);
        free(block.data);
        SF_TRY(status);
    }
    for (int i = 0; i < SF_GEO_TAGS; i++) {
        sf_tag tag = sf_find_tag(directory, sf_geo_tags[i].id);
        if (tag.type == sf_geo_tags[i].type)
            SF_TRY(load(metadata, directory, tag, &metadata->geo.tags[i]));
    }
    if (reader->options.privacy == SF_KEEP_NONE)
        sf_take_off_the_map(&metadata->geo);
    return SFUMO_OK;
}

/* ---- Writing ---- */

/* A tag that libtiff does not know is declared to it as a counted list. */
static void set_tag(TIFF *tiff, int id, int type, uint32_t count, const void *values) {
    const TIFFFieldInfo list = {(ttag_t)id,   TIFF_VARIABLE2, TIFF_VARIABLE2, (TIFFDataType)type,
                                FIELD_CUSTOM, true,           true,           "metadata"};
    if (!count)
        return;
    if (!sf_tiff.FindField(tiff, list.field_tag, TIFF_ANY))
        sf_tiff.MergeFieldInfo(tiff, &list, 1);
    const TIFFField *field = sf_tiff.FindField(tiff, list.field_tag, TIFF_ANY);
    char *text = type == SF_TAG_ASCII ? strndup(values, count) : NULL;
    if (field && sf_tiff.FieldPassCount(field) &&
        sf_tiff.DataWidth(sf_tiff.FieldDataType(field)) == sf_tiff.DataWidth(list.field_type))
        sf_tiff.SetField(tiff, list.field_tag, count, values);
    else if (field && text && sf_tiff.FieldDataType(field) == TIFF_ASCII)
        sf_tiff.SetField(tiff, list.field_tag, text);
    free(text);
}

static int by_id(const void *a, const void *b) {
    return (int)(*(ExifEntry *const *)a)->tag - (int)(*(ExifEntry *const *)b)->tag;
}

/* Appends the values and then the directory, and gives its offset, or 0 if it is empty. */
static sfumo_status append_directory(sf_tiff_stream *stream, int wide, ExifContent *content,
                                     uint64_t *offset) {
    uint8_t *table = calloc(content->count + 1, 4 + 2 * (size_t)wide);
    if (!table)
        return SF_OUT_OF_MEMORY();
    if (content->count)
        qsort(content->entries, content->count, sizeof(ExifEntry *), by_id);
    uint8_t *at = sf_put_number(table, wide == 8 ? 8 : 2, false, content->count);
    for (unsigned n = 0; n < content->count; n++, at += wide) {
        const ExifEntry *entry = content->entries[n];
        at = sf_put_number(sf_put_number(at, 2, false, entry->tag), 2, false, entry->format);
        at = sf_put_number(at, wide, false, entry->components);
        if (entry->size <= (unsigned)wide)
            memcpy(at, entry->data, entry->size);
        else
            sf_put_number(at, wide, false, sf_append_to_tiff(stream, entry->data, entry->size));
    }
    *offset = content->count ? sf_append_to_tiff(stream, table, (size_t)(at + wide - table)) : 0;
    free(table);
    return SFUMO_OK;
}

/* libexif turns only whole numbers and fractions. */
static void make_little_endian(ExifData *exif) {
    if (exif_data_get_byte_order(exif) == EXIF_BYTE_ORDER_INTEL)
        return;
    exif_data_set_byte_order(exif, EXIF_BYTE_ORDER_INTEL);
    for (ExifIfd kind = 0; kind < EXIF_IFD_COUNT; kind++) {
        for (unsigned n = 0; n < exif->ifd[kind]->count; n++) {
            ExifEntry *entry = exif->ifd[kind]->entries[n];
            if (entry->format == EXIF_FORMAT_FLOAT || entry->format == EXIF_FORMAT_DOUBLE)
                sf_swap_bytes(entry->data, entry->size, exif_format_get_size(entry->format));
        }
    }
}

static sfumo_status write_exif(TIFF *tiff, sf_tiff_stream *stream, ExifData *exif) {
    make_little_endian(exif);
    for (unsigned n = 0; n < exif->ifd[EXIF_IFD_0]->count; n++) {
        const ExifEntry *entry = exif->ifd[EXIF_IFD_0]->entries[n];
        if (sf_is_descriptive_tag((int)entry->tag))
            set_tag(tiff, (int)entry->tag, (int)entry->format, (uint32_t)entry->components,
                    entry->data);
    }
    for (ExifIfd kind = EXIF_IFD_INTEROPERABILITY; kind >= EXIF_IFD_EXIF; kind--) {
        uint64_t offset;
        SF_TRY(append_directory(stream, sf_tiff.IsBigTIFF(tiff) ? 8 : 4, exif->ifd[kind], &offset));
        if (offset && kind != EXIF_IFD_INTEROPERABILITY)
            sf_tiff.SetField(tiff, (uint32_t)pointers[kind], offset);
        else if (offset && offset <= UINT32_MAX)
            SF_TRY(sf_set_exif_tag(exif->ifd[EXIF_IFD_EXIF], pointers[kind], SF_TAG_LONG,
                                   (sf_bytes){(uint8_t *)&offset, 4}));
    }
    return SFUMO_OK;
}

static sfumo_status write_geo(TIFF *tiff, const sf_image *page) {
    sf_bytes tags[SF_GEO_TAGS] = {0};
    sfumo_status status = sf_write_geo(&page->metadata.geo, &page->meaning, tags);
    for (int i = 0; i < SF_GEO_TAGS; free(tags[i++].data)) {
        int type = sf_geo_tags[i].type;
        if (!status)
            set_tag(tiff, sf_geo_tags[i].id, type,
                    (uint32_t)tags[i].size / (uint32_t)sf_tiff.DataWidth((TIFFDataType)type),
                    tags[i].data);
    }
    return status;
}

sfumo_status sf_write_tiff_metadata(TIFF *tiff, sf_tiff_stream *stream, const sf_image *page) {
    const sf_metadata *metadata = &page->metadata;
    if (*metadata->density > 0) {
        sf_tiff.SetField(tiff, TIFFTAG_YRESOLUTION, metadata->density[0]);
        sf_tiff.SetField(tiff, TIFFTAG_XRESOLUTION, metadata->density[1]);
        sf_tiff.SetField(tiff, TIFFTAG_RESOLUTIONUNIT,
                         metadata->only_aspect ? RESUNIT_NONE : RESUNIT_INCH);
    }
    const sf_bytes *profile = &metadata->colour.profile;
    set_tag(tiff, TIFFTAG_ICCPROFILE, UNDEFINED, (uint32_t)profile->size, profile->data);
    set_tag(tiff, TIFFTAG_RICHTIFFIPTC, UNDEFINED, (uint32_t)metadata->iptc.size,
            metadata->iptc.data);
    SF_TRY(write_geo(tiff, page));
    sf_blocks blocks;
    sfumo_status status =
        sf_write_blocks(metadata, &page->pixels, SF_ADD_NOTES | SF_ADD_COMMENTS, &blocks);
    set_tag(tiff, TIFFTAG_XMLPACKET, BYTE, (uint32_t)blocks.xmp.size, blocks.xmp.data);
    set_tag(tiff, TIFFTAG_PHOTOSHOP, BYTE, (uint32_t)blocks.photoshop.size, blocks.photoshop.data);
    sf_free_blocks(&blocks);
    ExifData *exif = status ? NULL : sf_exif_for(metadata, &page->pixels, false);
    status = exif ? write_exif(tiff, stream, exif) : SF_OUT_OF_MEMORY();
    exif_data_unref(exif);
    return status;
}
