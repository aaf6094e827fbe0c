/* Which of a TIFF's directories are pages. Thumbnails, pyramids and masks are not. */
#include "io/formats/tiff_parts.h"

enum { METAMORPH_PLANES = 33629 };

static bool is_preview(const sf_directory *directory) {
    return sf_tag_number(directory, TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE ||
           sf_tag_number(directory, TIFFTAG_OSUBFILETYPE) == OFILETYPE_REDUCEDIMAGE;
}

static uint64_t offset_at(const sf_directory *directory, uint64_t place) {
    uint8_t bytes[8] = {0};
    size_t size = (size_t)directory->offset_size;
    return sf_read_at(directory->source, place, bytes, size) == size
               ? sf_get_number(bytes, directory->offset_size, directory->big_endian)
               : 0;
}

static void read_description(const sf_directory *directory, char *text, size_t size) {
    sf_tag tag = sf_find_tag(directory, TIFFTAG_IMAGEDESCRIPTION);
    text[sf_read_at(directory->source, tag.offset, text, SF_MIN(tag.size, size - 1))] = 0;
}

/* ImageJ, MetaMorph and tifffile can store a stack's planes one after another, uncompressed, with a
 * directory for only the first. */
static double count_planes(const sf_directory *directory) {
    char text[4096];
    read_description(directory, text, sizeof text);
    const char *at = strstr(text, "\nimages=");
    double count = 1;
    if (sf_tag_number(directory, TIFFTAG_COMPRESSION) > COMPRESSION_NONE)
        return 1;
    if (!strncmp(text, "ImageJ=", strlen("ImageJ=")) && at)
        return strtol(strchr(at, '=') + 1, NULL, 10);
    if (!strstr(text, "\"truncated\": true") || !(at = strstr(text, "\"shape\": [")))
        return (double)sf_find_tag(directory, METAMORPH_PLANES).count;
    at = strchr(at, '[');
    for (int64_t length; at += strspn(at, "[, "), sf_scan_integer(&at, &length);)
        count *= (double)length;
    static const int factors[] = {TIFFTAG_IMAGEWIDTH, TIFFTAG_IMAGELENGTH, TIFFTAG_SAMPLESPERPIXEL};
    for (int i = 0; i < SF_COUNT(factors); i++)
        count /= (double)SF_MAX(sf_tag_number(directory, factors[i]), 1);
    return count;
}

static sfumo_status add_page(sf_tiff_pages *pages, uint64_t offset) {
    if (!(pages->offsets = sf_heap_grow(&pages->heap, pages->offsets, pages->count, sizeof offset)))
        return SF_OUT_OF_MEMORY();
    pages->offsets[pages->count++] = offset;
    return SFUMO_OK;
}

/* A chain that loops comes back to `mark`, which moves up at each power of two. */
static sfumo_status follow_chain(sf_reader *reader, uint64_t offset, sf_tiff_pages *pages) {
    for (uint64_t n = 1, mark = 0; offset && pages->count <= SF_MAX_PAGES; n++) {
        sf_directory directory = sf_directory_at(&reader->source, offset);
        if (!directory.count || offset == mark) {
            pages->count = offset == mark ? SF_MIN(pages->count, 1) : pages->count;
            return SF_DAMAGE(reader, "damaged or truncated TIFF: directory %llu cannot be found",
                             (unsigned long long)n);
        }
        mark = n & (n - 1) ? mark : offset;
        if (sf_tag_number(&directory, TIFFTAG_SUBFILETYPE) & FILETYPE_MASK)
            sf_leave_out(&reader->image.metadata, "a mask");
        else if (!is_preview(&directory))
            SF_TRY(add_page(pages, offset));
        uint64_t next = offset_at(&directory, sf_directory_link(&directory));
        offset = next == offset ? 0 : next;
    }
    return SFUMO_OK;
}

sfumo_status sf_find_tiff_pages(sf_reader *reader, sf_tiff_pages *pages) {
    sf_directory first = sf_directory_at(&reader->source, 0);
    uint64_t start = offset_at(&first, (uint64_t)first.offset_size);
    SF_TRY(follow_chain(reader, start, pages));
    if (!pages->count && sf_find_tag(&first, TIFFTAG_SUBIFD).count)
        return SF_FAIL(SFUMO_BAD_DATA, "it is a camera's raw file, of which TIFF shows only a "
                                       "preview: develop it first");
    SF_TRY(pages->count ? SFUMO_OK : add_page(pages, start));
    char text[8];
    read_description(&first, text, sizeof text);
    if (!strncmp(text, "Aperio ", sizeof text - 1)) { /* its slides do not mark their pyramids */
        sf_leave_out(&reader->image.metadata, "a slide's label");
        pages->count = 1;
    }
    double planes = pages->count == 1 ? count_planes(&first) : 0;
    reader->sequence.page_count = planes > 1 ? (int)SF_MIN(planes, SF_MAX_PAGES + 1) : pages->count;
    return SFUMO_OK;
}
