/* Reading PNG's chunks about colour, size and text. A damaged one is left out, as viewers do. */
#include <math.h>
#include <zlib.h>

#include "io/formats/png_parts.h"

enum { CICP, SRGB, GAMA, CHRM, MDCV, CLLI, COLOUR_CHUNKS };
enum { PER_METRE = 1, MAX_NOTES = 4096 };

static const struct {
    const char *type;
    size_t size;
} colour_chunks[COLOUR_CHUNKS] = {{"cICP", 4},  {"sRGB", 1},  {"gAMA", 4},
                                  {"cHRM", 32}, {"mDCV", 24}, {"cLLI", 8}};

/* EXIF depends on the colours, and XMP on EXIF, so all are gathered before any is read. */
typedef struct findings {
    sf_metadata *metadata;
    sf_privacy privacy;
    sf_bytes colours[COLOUR_CHUNKS], profile, exif, xmp, header, palette;
    size_t room; /* for inflated text */
    int notes;
} findings;

static sfumo_status inflate_text(findings *found, sf_bytes deflated, sf_bytes *text) {
    z_stream stream = {.next_in = deflated.data, .avail_in = (uInt)deflated.size};
    if (inflateInit(&stream))
        return SF_OUT_OF_MEMORY();
    sfumo_status status = SFUMO_OK;
    int code = Z_OK;
    for (uint8_t part[1 << 14]; code == Z_OK && !status && found->room;) {
        size_t size = SF_MIN(sizeof part, found->room);
        stream.next_out = part, stream.avail_out = (uInt)size;
        code = inflate(&stream, Z_NO_FLUSH);
        found->room -= size - stream.avail_out;
        status = sf_append_bytes(text, part, size - stream.avail_out);
    }
    inflateEnd(&stream);
    return status || code == Z_STREAM_END ? status : SFUMO_BAD_DATA;
}

static sfumo_status keep_first(sf_bytes *kept, sf_bytes block) {
    return kept->size ? SFUMO_OK : sf_append_bytes(kept, block.data, block.size);
}

/* A line with its kind, one with its length, and then the digits. They are decoded in place. */
static sfumo_status take_raw_block(findings *found, const char *kind, sf_bytes text) {
    char *at = text.size ? strchr((char *)text.data + 1, '\n') : NULL;
    sf_bytes block = {text.data, 0};
    for (at = at ? strchr(at + 1, '\n') : NULL; at && *(at += strspn(at, "\r\n ")) && at[1];
         at += 2)
        block.data[block.size++] = (uint8_t)strtol((char[]){at[0], at[1], 0}, NULL, 16);
    if (!strcasecmp(kind, "exif") || !strcasecmp(kind, "APP1"))
        return keep_first(&found->exif, block);
    if (!strcasecmp(kind, "xmp"))
        return keep_first(&found->xmp, block);
    if (!strcasecmp(kind, "icc") || !strcasecmp(kind, "icm"))
        return keep_first(&found->profile, block);
    if (strcasecmp(kind, "iptc") != 0 && strcasecmp(kind, "8bim") != 0)
        return SFUMO_BAD_DATA;
    return (block.size && *block.data == '8' ? sf_read_photoshop : sf_read_iptc)(
        found->metadata, block, found->privacy);
}

/* Moves past a field that ends with a zero. */
static const char *take_field(sf_bytes *rest) {
    const char *field = (const char *)rest->data;
    size_t size = SF_MIN(strlen(field) + 1, rest->size);
    *rest = (sf_bytes){rest->data + size, rest->size - size};
    return field;
}

/* tEXt, zTXt, iTXt and iCCP all start with a keyword. */
static sfumo_status take_text(findings *found, const char *type, sf_bytes rest) {
    const char *keyword = take_field(&rest);
    bool is_international = !strcmp(type, "iTXt"), is_plain = !strcmp(type, "tEXt");
    size_t flags = is_international ? 2 : !is_plain;
    if (rest.size < flags || ++found->notes > MAX_NOTES)
        return SFUMO_BAD_DATA;
    bool deflated = is_international ? *rest.data : !is_plain;
    rest = (sf_bytes){rest.data + flags, rest.size - flags};
    if (is_international)
        take_field(&rest), take_field(&rest); /* the language, and the keyword in it */
    sf_bytes text = {0};
    sfumo_status status = deflated ? inflate_text(found, rest, &text) : keep_first(&text, rest);
    if (!status && !strcmp(type, "iCCP"))
        status = keep_first(&found->profile, text);
    else if (!status && !strcmp(keyword, SF_PNG_XMP))
        status = keep_first(&found->xmp, text);
    else if (!status && !strncmp(keyword, SF_PNG_RAW, strlen(SF_PNG_RAW)))
        status = take_raw_block(found, keyword + strlen(SF_PNG_RAW), text);
    else if (!status)
        status = sf_add_note(found->metadata, keyword, text, found->privacy);
    free(text.data);
    return status;
}

static double number_in(const sf_bytes *chunk, size_t index) {
    return (double)sf_get_number(chunk->data + 4 * index, 4, true);
}

static sfumo_status take_density(sf_metadata *metadata, const sf_bytes *data) {
    if (data->size != 9)
        return SFUMO_BAD_DATA;
    double across = number_in(data, 0), down = number_in(data, 1);
    metadata->only_aspect = data->data[8] != PER_METRE;
    if (across && down && (across != down || !metadata->only_aspect)) {
        metadata->density[0] = metadata->only_aspect ? down : sf_per_inch(down);
        metadata->density[1] = metadata->only_aspect ? across : sf_per_inch(across);
    }
    return SFUMO_OK;
}

/* An index into the palette, or samples of the file's depth in two bytes each. */
static void take_backdrop(const findings *found, sf_bytes data) {
    sf_metadata *metadata = found->metadata;
    bool is_index = data.size == 1 && (size_t)*data.data < found->palette.size / 3;
    if (found->header.size != 13 || !(is_index || data.size == 2 || data.size == 6))
        return;
    metadata->has_backdrop = found->privacy == SF_KEEP_ALL;
    for (size_t c = 0; c < 3; c++)
        metadata->backdrop[c] =
            is_index ? found->palette.data[(size_t)*data.data * 3 + c] / 255.0
                     : (double)sf_get_number(data.data + 2 * c % data.size, 2, true) /
                           (ldexp(1, SF_MAX(found->header.data[8], 1)) - 1);
}

static sfumo_status take_chunk(findings *found, const char *type, sf_bytes data) {
    if (!strcmp(type, "IHDR") || !strcmp(type, "PLTE"))
        return keep_first(*type == 'I' ? &found->header : &found->palette, data);
    if (!strcmp(type, "bKGD")) {
        take_backdrop(found, data);
        return SFUMO_OK;
    }
    for (int i = 0; i < COLOUR_CHUNKS; i++)
        if (!strcmp(type, colour_chunks[i].type))
            return data.size == colour_chunks[i].size ? keep_first(&found->colours[i], data)
                                                      : SFUMO_BAD_DATA;
    if (!strcmp(type, "eXIf"))
        return keep_first(&found->exif, data);
    return strcmp(type, "pHYs") ? take_text(found, type, data)
                                : take_density(found->metadata, &data);
}

static sfumo_status gather(findings *found, sf_source *source) {
    static const char taken[] =
        "IHDR PLTE bKGD cICP sRGB gAMA cHRM mDCV cLLI eXIf pHYs tEXt zTXt iTXt iCCP";
    /* The pixels, and hints that are true only of the old ones. */
    static const char passed[] = "tRNS IDAT acTL fcTL fdAT sBIT hIST sPLT tIME iDOT";
    sf_png_chunk chunk;
    uint64_t at = SF_PNG_SIGNATURE_BYTES;
    while (sf_next_png_chunk(source, &at, &chunk) && strcmp(chunk.type, "IEND") != 0) {
        bool is_named = strcspn(chunk.type, " ") == 4;
        if (is_named && strstr(passed, chunk.type))
            continue;
        sf_bytes data = {0};
        sfumo_status status =
            is_named && strstr(taken, chunk.type) && chunk.size <= SF_MAX_METADATA_BYTES
                ? sf_load_png_chunk(source, &chunk, &data)
                : SFUMO_BAD_DATA;
        status = status ? status : take_chunk(found, chunk.type, data);
        free(data.data);
        if (status == SFUMO_BAD_DATA)
            sf_leave_out(found->metadata, "a %s chunk", chunk.type);
        else
            SF_TRY(status);
    }
    if (at < source->size)
        sf_leave_out(found->metadata, "data after the picture");
    return SFUMO_OK;
}

/* cICP outranks a profile, which outranks sRGB, which outranks gAMA and cHRM. */
static sfumo_status settle_colour(const findings *found, int colours) {
    sf_colour *colour = &found->metadata->colour;
    const sf_bytes *chunks = found->colours;
    const uint8_t *codes = chunks[CICP].data;
    bool has_codes = codes && codes[0] != SF_UNSPECIFIED_CODE && codes[1] != SF_UNSPECIFIED_CODE;
    if (has_codes)
        colour->codes = (sf_codes){codes[0], codes[1], !codes[3]};
    else
        SF_TRY(sf_set_profile(colour, found->profile, colours));
    for (int i = 0; i < COLOUR_CHUNKS; i++)
        if (chunks[i].size && !(i == SRGB && colour->profile.size))
            SF_TRY(sf_append_png_chunk(&colour->png_chunks, colour_chunks[i].type, chunks[i].data,
                                       chunks[i].size));
    sf_colour_space space = sf_srgb;
    if (has_codes && !sf_space_of_codes(colour->codes, &space)) {
        colour->only_codes = true;
        return sf_set_profile(colour, found->profile, colours);
    }
    if (!has_codes && (colour->profile.size || chunks[SRGB].size))
        return SFUMO_OK;
    if (!has_codes && chunks[GAMA].size && number_in(&chunks[GAMA], 0) > 0)
        space.gamma = 1e5 / number_in(&chunks[GAMA], 0);
    for (size_t i = 0; i < 8 && !has_codes && chunks[CHRM].size; i++)
        (i < 2 ? space.white : space.primaries[i / 2 - 1])[i % 2] =
            number_in(&chunks[CHRM], i) / 1e5;
    colour->from_chunks = !found->profile.size; /* it was there for viewers that know no cICP */
    return sf_describe_space(colour, &space, colours);
}

sfumo_status sf_read_png_metadata(sf_reader *reader, int colours) {
    findings found = {&reader->image.metadata, reader->options.privacy,
                      .room = SF_MAX_METADATA_BYTES};
    sfumo_status status = gather(&found, &reader->source);
    if (!status && !(status = settle_colour(&found, colours)) &&
        !(status = sf_read_exif(found.metadata, found.exif, found.privacy, colours)))
        status = sf_read_xmp(found.metadata, found.xmp, found.privacy);
    for (int i = 0; i < COLOUR_CHUNKS; i++)
        free(found.colours[i].data);
    free(found.header.data);
    free(found.palette.data);
    free(found.profile.data);
    free(found.exif.data);
    free(found.xmp.data);
    return status;
}
