/* Writing PNG's chunks about colour, size and text. */
#include <math.h>
#include <zlib.h>

#include "io/formats/png_parts.h"

static sfumo_status add_profile(sf_bytes *chunks, const sf_bytes *profile) {
    static const char name[] = "ICC profile\0"; /* and the method, 0 */
    uLongf size = compressBound(profile->size);
    uint8_t *data = malloc(sizeof name + size);
    sfumo_status status = data && !compress(data + sizeof name, &size, profile->data, profile->size)
                              ? sf_append_png_chunk(chunks, "iCCP", memcpy(data, name, sizeof name),
                                                    sizeof name + size)
                              : SF_OUT_OF_MEMORY();
    free(data);
    return status;
}

/* tEXt is Latin-1, so it takes only ASCII as it is. */
static sfumo_status add_text(sf_bytes *chunks, const char *keyword, const char *text) {
    bool is_ascii = true;
    for (const char *at = text; *at; at++)
        is_ascii &= (uint8_t)*at < 0x80;
    sf_bytes data = {0};
    sfumo_status status = sf_append_bytes(&data, keyword, strlen(keyword));
    if (!status && !(status = sf_append_bytes(&data, "\0\0\0\0", is_ascii ? 1 : 5)) &&
        !(status = sf_append_bytes(&data, text, strlen(text))))
        status = sf_append_png_chunk(chunks, is_ascii ? "tEXt" : "iTXt", data.data, data.size);
    free(data.data);
    return status;
}

static sfumo_status add_density(sf_bytes *chunks, const sf_metadata *metadata) {
    uint8_t fields[9], *at = fields;
    double unit = metadata->only_aspect ? 1 : SF_INCHES_PER_METRE;
    for (int axis = 1; axis >= 0; axis--)
        at = sf_put_number(at, 4, true,
                           (uint64_t)fmin(rint(metadata->density[axis] * unit), INT32_MAX));
    *at = !metadata->only_aspect;
    return sf_append_png_chunk(chunks, "pHYs", fields, sizeof fields);
}

static sfumo_status add_backdrop(sf_bytes *chunks, const sf_image *page) {
    const double *colour = page->metadata.backdrop;
    bool is_grey = sf_channels(&page->pixels) < 3;
    uint8_t fields[6], *at = fields;
    for (int c = 0; c < (is_grey ? 1 : 3); c++)
        at = sf_put_number(
            at, 2, true,
            (uint64_t)rint(fmin(colour[is_grey ? 1 : c], 1) * sf_natural_white(page->pixels.type)));
    return sf_append_png_chunk(chunks, "bKGD", fields, (size_t)(at - fields));
}

static sfumo_status add_photoshop(sf_bytes *chunks, const sf_bytes *resources) {
    sf_text text = {0};
    sf_append(&text, "\nIPTC profile\n%8zu", resources->size);
    for (size_t i = 0; i < resources->size; i++)
        sf_append(&text, "%s%02x", i % 36 ? "" : "\n", resources->data[i]);
    sf_append(&text, "\n");
    sfumo_status status =
        text.failed ? SF_OUT_OF_MEMORY() : add_text(chunks, SF_PNG_RAW "iptc", text.data);
    free(text.data);
    return status;
}

sfumo_status sf_write_png_metadata(const sf_image *page, sf_bytes *chunks) {
    const sf_metadata *metadata = &page->metadata;
    const sf_colour *colour = &metadata->colour;
    SF_TRY(sf_append_bytes(chunks, colour->png_chunks.data, colour->png_chunks.size));
    const uint8_t codes[] = {(uint8_t)colour->codes.primaries, (uint8_t)colour->codes.transfer, 0,
                             1};
    if (colour->only_codes && !colour->png_chunks.size)
        SF_TRY(sf_append_png_chunk(chunks, "cICP", codes, sizeof codes));
    if (colour->profile.size && !colour->from_chunks)
        SF_TRY(add_profile(chunks, &colour->profile));
    if (*metadata->density > 0)
        SF_TRY(add_density(chunks, metadata));
    if (metadata->has_backdrop)
        SF_TRY(add_backdrop(chunks, page));
    for (const char *keyword = NULL, *text; sf_next_note(metadata, &keyword, &text);)
        SF_TRY(add_text(chunks, keyword, text));
    sf_blocks blocks;
    sfumo_status status = sf_write_blocks(metadata, &page->pixels, SF_ADD_IPTC, &blocks);
    if (!status && blocks.exif.size)
        status = sf_append_png_chunk(chunks, "eXIf", blocks.exif.data, blocks.exif.size);
    if (!status && blocks.xmp.size)
        status = add_text(chunks, SF_PNG_XMP, (const char *)blocks.xmp.data);
    if (!status && blocks.photoshop.size)
        status = add_photoshop(chunks, &blocks.photoshop);
    sf_free_blocks(&blocks);
    return status;
}
