#include "io/metadata/exif.h"

#include <math.h>

#include "io/metadata/directory.h"

#define PREFIX "Exif\0"

enum { MOST_PIECES = 1024 }; /* of a thumbnail */
enum { NO_UNIT = 1, INCH, CENTIMETRE };
enum { SRGB_SPACE = 1, ADOBE_SPACE }; /* the second is not standard, but some cameras write it */
enum { PAGE_NAME = 0x11d, HOST_COMPUTER = 0x13c, RATING = 0x4746, RATING_PERCENT = 0x4749 };

typedef struct range {
    int first, last;
} range;

static const range public_main_tags[] = {
    {EXIF_TAG_DOCUMENT_NAME, EXIF_TAG_MODEL},
    {PAGE_NAME, PAGE_NAME},
    {EXIF_TAG_SOFTWARE, EXIF_TAG_DATE_TIME},
    {EXIF_TAG_ARTIST, EXIF_TAG_ARTIST},
    {RATING, RATING},
    {RATING_PERCENT, RATING_PERCENT},
    {EXIF_TAG_COPYRIGHT, EXIF_TAG_COPYRIGHT},
    {EXIF_TAG_XP_TITLE, EXIF_TAG_XP_SUBJECT},
};

/* Dates, comments, the lens and the exposure. The last range is EXIF 3's title and authors. */
static const range public_camera_tags[] = {
    {EXIF_TAG_EXPOSURE_TIME, EXIF_TAG_FNUMBER},
    {EXIF_TAG_EXPOSURE_PROGRAM, EXIF_TAG_SPECTRAL_SENSITIVITY},
    {EXIF_TAG_ISO_SPEED_RATINGS, 0x8835},
    {EXIF_TAG_EXIF_VERSION, 0x9012},
    {EXIF_TAG_SHUTTER_SPEED_VALUE, EXIF_TAG_FOCAL_LENGTH},
    {EXIF_TAG_USER_COMMENT, EXIF_TAG_SUB_SEC_TIME_DIGITIZED},
    {EXIF_TAG_FLASH_PIX_VERSION, EXIF_TAG_PIXEL_Y_DIMENSION},
    {EXIF_TAG_EXPOSURE_INDEX, EXIF_TAG_SCENE_TYPE},
    {EXIF_TAG_CUSTOM_RENDERED, EXIF_TAG_SHARPNESS},
    {EXIF_TAG_SUBJECT_DISTANCE_RANGE, EXIF_TAG_SUBJECT_DISTANCE_RANGE},
    {EXIF_TAG_LENS_SPECIFICATION, EXIF_TAG_LENS_MODEL},
    {0xa436, 0xa43c},
};

/* How the old pixels were stored, and blocks that could hold a preview. */
static const range storage_tags[] = {
    {EXIF_TAG_NEW_SUBFILE_TYPE, EXIF_TAG_FILL_ORDER},
    {EXIF_TAG_STRIP_OFFSETS, EXIF_TAG_STRIP_OFFSETS},
    {EXIF_TAG_SAMPLES_PER_PIXEL, EXIF_TAG_STRIP_BYTE_COUNTS},
    {EXIF_TAG_PLANAR_CONFIGURATION, EXIF_TAG_PLANAR_CONFIGURATION},
    {EXIF_TAG_SUB_IFDS, EXIF_TAG_SUB_IFDS},
    {EXIF_TAG_JPEG_PROC, EXIF_TAG_JPEG_INTERCHANGE_FORMAT_LENGTH},
    {EXIF_TAG_XML_PACKET, EXIF_TAG_XML_PACKET},
    {EXIF_TAG_IMAGE_RESOURCES, EXIF_TAG_IMAGE_RESOURCES},
};

static bool is_within(const range *ranges, int count, int id) {
    for (int i = 0; i < count; i++)
        if (id >= ranges[i].first && id <= ranges[i].last)
            return true;
    return false;
}

#define IS_AMONG(ranges, id) is_within(ranges, SF_COUNT(ranges), id)

bool sf_is_descriptive_tag(int id) {
    return id == HOST_COMPUTER || IS_AMONG(public_main_tags, id);
}

static bool is_kept(ExifIfd directory, int id, sf_privacy privacy) {
    if (privacy == SF_KEEP_NONE || directory == EXIF_IFD_1)
        return false;
    if (privacy == SF_KEEP_ALL)
        return directory != EXIF_IFD_0 || !IS_AMONG(storage_tags, id);
    return directory == EXIF_IFD_0 ? IS_AMONG(public_main_tags, id)
                                   : directory == EXIF_IFD_EXIF && IS_AMONG(public_camera_tags, id);
}

/* libexif would otherwise add tags, drop some, and rewrite maker notes. */
static ExifData *new_exif(ExifByteOrder order) {
    ExifData *exif = exif_data_new();
    exif_data_unset_option(exif, EXIF_DATA_OPTION_IGNORE_UNKNOWN_TAGS |
                                     EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    exif_data_set_option(exif, EXIF_DATA_OPTION_DONT_CHANGE_MAKER_NOTE);
    exif_data_set_byte_order(exif, order);
    return exif;
}

sfumo_status sf_start_exif(sf_metadata *metadata, ExifByteOrder order) {
    return (metadata->exif = new_exif(order)) ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static void remove_tag(ExifContent *directory, int id) {
    exif_content_remove_entry(directory, exif_content_get_entry(directory, (ExifTag)id));
}

sfumo_status sf_set_exif_tag(ExifContent *directory, int id, int type, sf_bytes values) {
    size_t each = exif_format_get_size((ExifFormat)type);
    if (!each || !values.size)
        return SFUMO_OK;
    ExifEntry *entry = exif_entry_new();
    if (entry && (entry->data = malloc(values.size))) {
        entry->tag = (ExifTag)id, entry->format = (ExifFormat)type;
        entry->size = (unsigned)values.size, entry->components = values.size / each;
        memcpy(entry->data, values.data, values.size);
        remove_tag(directory, id);
        exif_content_add_entry(directory, entry);
    }
    bool added = entry && entry->parent;
    exif_entry_unref(entry);
    return added ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

/* A value of a tag of whole numbers or fractions, or 0. */
static double number_of(ExifData *exif, ExifIfd directory, ExifTag id, unsigned index) {
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[directory], id);
    ExifByteOrder order = exif_data_get_byte_order(exif);
    if (!entry || index >= entry->components)
        return 0;
    const unsigned char *value = entry->data + (size_t)index * exif_format_get_size(entry->format);
    if (entry->format != EXIF_FORMAT_RATIONAL)
        return entry->format == EXIF_FORMAT_SHORT  ? exif_get_short(value, order)
               : entry->format == EXIF_FORMAT_LONG ? exif_get_long(value, order)
                                                   : 0;
    ExifRational fraction = exif_get_rational(value, order);
    return fraction.denominator ? (double)fraction.numerator / fraction.denominator : 0;
}

static void take_density(sf_metadata *metadata) {
    double unit = number_of(metadata->exif, EXIF_IFD_0, EXIF_TAG_RESOLUTION_UNIT, 0),
           across = number_of(metadata->exif, EXIF_IFD_0, EXIF_TAG_X_RESOLUTION, 0),
           down = number_of(metadata->exif, EXIF_IFD_0, EXIF_TAG_Y_RESOLUTION, 0);
    if (!across || !down || (*metadata->density && !metadata->only_aspect) ||
        (unit == NO_UNIT && across == down))
        return;
    metadata->density[0] = down * (unit == CENTIMETRE ? 2.54 : 1);
    metadata->density[1] = across * (unit == CENTIMETRE ? 2.54 : 1);
    metadata->only_aspect = unit == NO_UNIT;
}

/* Cameras mark Adobe RGB by the index R03, and embed no profile. */
static sfumo_status take_colour_space(sf_metadata *metadata, int colours) {
    ExifData *exif = metadata->exif;
    const ExifEntry *index = exif_content_get_entry(exif->ifd[EXIF_IFD_INTEROPERABILITY],
                                                    EXIF_TAG_INTEROPERABILITY_INDEX);
    double code = number_of(exif, EXIF_IFD_EXIF, EXIF_TAG_COLOR_SPACE, 0);
    if (metadata->colour.profile.size || metadata->colour.png_chunks.size ||
        metadata->colour.codes.primaries || code == SRGB_SPACE || colours > 3)
        return SFUMO_OK;
    if (code == ADOBE_SPACE || (index && index->size >= 3 && !memcmp(index->data, "R03", 3)))
        return sf_describe_space(&metadata->colour, &sf_adobe_rgb, colours);
    sf_colour_space space = sf_srgb;
    space.gamma = number_of(exif, EXIF_IFD_EXIF, EXIF_TAG_GAMMA, 0);
    for (unsigned i = 0; i < 2 && number_of(exif, EXIF_IFD_0, EXIF_TAG_WHITE_POINT, 1); i++)
        space.white[i] = number_of(exif, EXIF_IFD_0, EXIF_TAG_WHITE_POINT, i);
    for (unsigned i = 0; i < 6 && number_of(exif, EXIF_IFD_0, EXIF_TAG_PRIMARY_CHROMATICITIES, 5);
         i++)
        space.primaries[i / 2][i % 2] =
            number_of(exif, EXIF_IFD_0, EXIF_TAG_PRIMARY_CHROMATICITIES, i);
    return sf_describe_space(&metadata->colour, &space, colours);
}

sfumo_status sf_digest_exif(sf_metadata *metadata, sf_privacy privacy, int colours) {
    double orientation = number_of(metadata->exif, EXIF_IFD_0, EXIF_TAG_ORIENTATION, 0);
    metadata->orientation = orientation <= 8 ? (int)orientation : 0;
    take_density(metadata);
    SF_TRY(take_colour_space(metadata, colours));
    for (ExifIfd i = 0; i < EXIF_IFD_COUNT; i++) {
        ExifContent *directory = metadata->exif->ifd[i];
        for (unsigned n = directory->count; n--;)
            if (!is_kept(i, (int)directory->entries[n]->tag, privacy))
                exif_content_remove_entry(directory, directory->entries[n]);
    }
    return SFUMO_OK;
}

void sf_blank_previews(sf_bytes bytes) {
    uint8_t *end = bytes.data + bytes.size;
    for (uint8_t *at = bytes.data; (at = memmem(at, (size_t)(end - at), "\xff\xd8\xff", 3));) {
        uint8_t *last = memmem(at, (size_t)(end - at), "\xff\xd9", 2);
        if (!last)
            return;
        memset(at, 0, (size_t)(last + 2 - at));
    }
}

/* Two lists of numbers give where the pieces start, and their sizes. */
static void blank_pieces(sf_bytes block, const sf_directory *directory, int starts_id,
                         int sizes_id) {
    sf_tag starts = sf_find_tag(directory, starts_id), sizes = sf_find_tag(directory, sizes_id);
    for (uint64_t i = 0; i < SF_MIN(starts.count, MOST_PIECES); i++) {
        uint64_t start = sf_tag_item(directory, &starts, i);
        if (start && start < block.size)
            memset(block.data + start, 0,
                   SF_MIN(sf_tag_item(directory, &sizes, i), block.size - start));
    }
}

/* The second directory has it, as a JPEG or as plain pixels. */
static void unlink_thumbnail(sf_bytes block) {
    sf_source source = sf_source_of(block);
    sf_directory main = sf_directory_at(&source, 0);
    uint64_t link = sf_directory_link(&main);
    if (!main.count || !sf_source_holds(&source, link, 4))
        return;
    uint64_t offset = sf_get_number(block.data + link, 4, main.big_endian);
    sf_directory second = offset ? sf_directory_at(&source, offset) : (sf_directory){0};
    blank_pieces(block, &second, EXIF_TAG_STRIP_OFFSETS, EXIF_TAG_STRIP_BYTE_COUNTS);
    blank_pieces(block, &second, EXIF_TAG_JPEG_INTERCHANGE_FORMAT,
                 EXIF_TAG_JPEG_INTERCHANGE_FORMAT_LENGTH);
    memset(block.data + link, 0, 4);
}

sfumo_status sf_read_exif(sf_metadata *metadata, sf_bytes block, sf_privacy privacy, int colours) {
    sf_skip_prefix(&block, PREFIX, sizeof PREFIX);
    if (metadata->exif || block.size > UINT16_MAX)
        sf_leave_out(metadata, "more than 64 KiB of EXIF");
    if (metadata->exif || !block.size)
        return SFUMO_OK;
    sf_bytes copy = {0};
    sfumo_status status = sf_append_bytes(&copy, PREFIX, sizeof PREFIX);
    if (!status && !(status = sf_append_bytes(&copy, block.data, SF_MIN(block.size, UINT16_MAX))) &&
        !(status = sf_start_exif(metadata, EXIF_BYTE_ORDER_INTEL))) {
        block = (sf_bytes){copy.data + sizeof PREFIX, copy.size - sizeof PREFIX};
        unlink_thumbnail(block);
        sf_blank_previews(block);
        exif_data_load_data(metadata->exif, copy.data, (unsigned)copy.size);
        status = sf_digest_exif(metadata, privacy, colours);
    }
    if (!status && exif_content_get_entry(metadata->exif->ifd[EXIF_IFD_EXIF], EXIF_TAG_MAKER_NOTE))
        status = sf_append_bytes(&metadata->whole_exif, block.data, block.size);
    free(copy.data);
    return status;
}

/* ---- Writing ---- */

/* The tags that follow from the new pixels. */
typedef struct fact {
    ExifIfd directory;
    int id, type;
    double value;
} fact;

enum { DENSITY_FACTS = 3, FACTS = 7, DENSITY_DIVISOR = 100 };

static void list_facts(const sf_metadata *metadata, const sfumo_tensor *picture,
                       fact facts[FACTS]) {
    const fact all[FACTS] = {
        {EXIF_IFD_0, EXIF_TAG_Y_RESOLUTION, SF_TAG_RATIONAL, metadata->density[0]},
        {EXIF_IFD_0, EXIF_TAG_X_RESOLUTION, SF_TAG_RATIONAL, metadata->density[1]},
        {EXIF_IFD_0, EXIF_TAG_RESOLUTION_UNIT, SF_TAG_SHORT,
         metadata->only_aspect ? NO_UNIT : INCH},
        {EXIF_IFD_0, EXIF_TAG_ORIENTATION, SF_TAG_SHORT, 1},
        {EXIF_IFD_EXIF, EXIF_TAG_PIXEL_X_DIMENSION, SF_TAG_LONG, sf_width(picture)},
        {EXIF_IFD_EXIF, EXIF_TAG_PIXEL_Y_DIMENSION, SF_TAG_LONG, sf_height(picture)},
        {EXIF_IFD_EXIF, EXIF_TAG_COLOR_SPACE, SF_TAG_SHORT,
         metadata->colour.converted ? SRGB_SPACE : 0},
    };
    memcpy(facts, all, sizeof all);
    facts[DENSITY_FACTS - 1].value *= *metadata->density > 0;
}

/* Returns the size. */
static size_t encode(uint8_t *out, int type, bool big_endian, double value) {
    if (type == SF_TAG_RATIONAL) {
        int divisor = value == rint(value) ? 1 : DENSITY_DIVISOR;
        sf_put_number(out + 4, 4, big_endian, (uint64_t)divisor);
        value *= divisor;
    }
    sf_put_number(out, type == SF_TAG_SHORT ? 2 : 4, big_endian,
                  (uint64_t)fmin(rint(value), UINT32_MAX));
    return exif_format_get_size((ExifFormat)type);
}

static bool copy_tags(ExifData *from, ExifData *to) {
    for (ExifIfd i = 0; from && i < EXIF_IFD_COUNT; i++) {
        for (unsigned n = 0; n < from->ifd[i]->count; n++) {
            const ExifEntry *entry = from->ifd[i]->entries[n];
            if (sf_set_exif_tag(to->ifd[i], (int)entry->tag, (int)entry->format,
                                (sf_bytes){entry->data, entry->size}))
                return false;
        }
    }
    return true;
}

ExifData *sf_exif_for(const sf_metadata *metadata, const sfumo_tensor *picture,
                      bool states_density) {
    ExifByteOrder order =
        metadata->exif ? exif_data_get_byte_order(metadata->exif) : EXIF_BYTE_ORDER_INTEL;
    ExifData *exif = new_exif(order);
    bool done = exif && copy_tags(metadata->exif, exif);
    fact facts[FACTS];
    list_facts(metadata, picture, facts);
    for (const fact *fact = facts; done && fact < facts + FACTS; fact++) {
        ExifContent *directory = exif->ifd[fact->directory];
        uint8_t value[8];
        size_t size = encode(value, fact->type, order == EXIF_BYTE_ORDER_MOTOROLA, fact->value);
        if (fact->value && (exif_content_get_entry(directory, (ExifTag)fact->id) ||
                            (states_density && fact < facts + DENSITY_FACTS)))
            done = !sf_set_exif_tag(directory, fact->id, fact->type, (sf_bytes){value, size});
    }
    if (done && metadata->colour.converted) {
        remove_tag(exif->ifd[EXIF_IFD_0], EXIF_TAG_WHITE_POINT);
        remove_tag(exif->ifd[EXIF_IFD_0], EXIF_TAG_PRIMARY_CHROMATICITIES);
        remove_tag(exif->ifd[EXIF_IFD_EXIF], EXIF_TAG_GAMMA);
        remove_tag(exif->ifd[EXIF_IFD_INTEROPERABILITY], EXIF_TAG_INTEROPERABILITY_INDEX);
    }
    if (!done)
        exif_data_unref(exif);
    return done ? exif : NULL;
}

/* A maker note points to places in the block, so its tags are corrected where they lie. */
static void correct_in_place(const sf_metadata *metadata, const sfumo_tensor *picture,
                             sf_bytes block) {
    sf_source source = sf_source_of(block);
    sf_directory main = sf_directory_at(&source, 0),
                 camera = sf_subdirectory(&main, EXIF_TAG_EXIF_IFD_POINTER);
    fact facts[FACTS];
    list_facts(metadata, picture, facts);
    for (const fact *fact = facts; fact < facts + FACTS; fact++) {
        sf_tag tag = sf_find_tag(fact->directory == EXIF_IFD_0 ? &main : &camera, fact->id);
        if (fact->value && tag.type >= SF_TAG_SHORT && tag.type <= SF_TAG_RATIONAL &&
            sf_source_holds(&source, tag.offset, tag.size))
            encode(block.data + tag.offset, tag.type, main.big_endian, fact->value);
    }
}

sfumo_status sf_write_exif(const sf_metadata *metadata, const sfumo_tensor *picture,
                           bool states_density, sf_bytes *block) {
    /* The tag that says sRGB outranks any others about colour. */
    if (metadata->whole_exif.size &&
        (!metadata->colour.converted ||
         number_of(metadata->exif, EXIF_IFD_EXIF, EXIF_TAG_COLOR_SPACE, 0))) {
        SF_TRY(sf_append_bytes(block, metadata->whole_exif.data, metadata->whole_exif.size));
        correct_in_place(metadata, picture, *block);
        return SFUMO_OK;
    }
    if (!metadata->exif && !(states_density && *metadata->density))
        return SFUMO_OK;
    ExifData *exif = sf_exif_for(metadata, picture, states_density);
    unsigned char *saved = NULL;
    unsigned size = 0, tags = 0;
    for (ExifIfd i = 0; exif && i < EXIF_IFD_COUNT; i++)
        tags += exif->ifd[i]->count;
    if (tags)
        exif_data_save_data(exif, &saved, &size);
    sfumo_status status = !exif || (tags && size <= sizeof PREFIX) ? SF_OUT_OF_MEMORY() : SFUMO_OK;
    if (tags && !status)
        status = sf_append_bytes(block, saved + sizeof PREFIX, size - sizeof PREFIX);
    free(saved);
    exif_data_unref(exif);
    return status;
}
