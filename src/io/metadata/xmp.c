/* XMP, through Expat. Each property that is kept is written out as an element that declares its own
 * namespaces, so that properties can be dropped and added one by one. */
#include <expat.h>

#include "io/metadata/metadata.h"

#define RDF "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
#define XML "http://www.w3.org/XML/1998/namespace"
#define ADOBE "http://ns.adobe.com/"
#define GOOGLE "http://ns.google.com/photos/1.0/"

enum { SEPARATOR = '\n' };

/* Lists of names have a space on both sides of each. "*" is every name. */
static const struct schema {
    const char *prefix, *uri;
    const char *public;
    const char *stale; /* previews, and what tells of the old pixels or of pictures beside them */
} schemas[] = {
    {"dc", "http://purl.org/dc/elements/1.1/",
     " contributor creator date description language publisher rights source subject title type ",
     " format "},
    {"xmp", ADOBE "xap/1.0/", " CreateDate CreatorTool Label MetadataDate ModifyDate Rating ",
     " Thumbnails PageInfo "},
    {"xmpRights", ADOBE "xap/1.0/rights/", "*"},
    {"xmpNote", ADOBE "xmp/note/", .stale = "*"},
    {"cc", "http://creativecommons.org/ns#", "*"},
    {"plus", "http://ns.useplus.org/ldf/xmp/1.0/",
     " CopyrightOwner DataMining ImageCreator ImageSupplier Licensor "},
    {"photoshop", ADOBE "photoshop/1.0/",
     " AuthorsPosition CaptionWriter Category Credit DateCreated Headline Instructions Source"
     " SupplementalCategories TransmissionReference ",
     " ColorMode ICCProfile "},
    {"Iptc4xmpCore", "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
     " AltTextAccessibility CreatorContactInfo ExtDescrAccessibility IntellectualGenre Scene"
     " SubjectCode "},
    {"Iptc4xmpExt", "http://iptc.org/std/Iptc4xmpExt/2008-02-29/", " DigitalSourceType Event "},
    {"tiff", ADOBE "tiff/1.0/", " Artist Copyright DateTime ImageDescription Make Model Software ",
     " ImageWidth ImageLength XResolution YResolution ResolutionUnit BitsPerSample Compression"
     " PhotometricInterpretation SamplesPerPixel "},
    {"exif", ADOBE "exif/1.0/",
     " ApertureValue DateTimeDigitized DateTimeOriginal ExposureBiasValue ExposureMode"
     " ExposureProgram ExposureTime FNumber Flash FocalLength FocalLengthIn35mmFilm"
     " ISOSpeedRatings MaxApertureValue MeteringMode ShutterSpeedValue UserComment WhiteBalance ",
     " PixelXDimension PixelYDimension "},
    {"exifEX", "http://cipa.jp/exif/1.0/",
     " LensMake LensModel LensSpecification PhotographicSensitivity "},
    {"aux", ADOBE "exif/1.0/aux/", " Firmware Lens LensInfo "},
    {"png", ADOBE "png/1.0/", " CreationTime Disclaimer Source Warning "},
    {"hdrgm", ADOBE "hdr-gain-map/1.0/", .stale = "*"},
    {"Container", GOOGLE "container/", .stale = "*"},
    {"GCamera", GOOGLE "camera/", .stale = "*"},
    {"GDepth", GOOGLE "depthmap/", .stale = "*"},
    {"GImage", GOOGLE "image/", .stale = "*"},
};

typedef struct name {
    char uri[256], local[128], prefix[64];
} name;

typedef struct filter {
    XML_Parser parser;
    sf_metadata *metadata;
    sf_privacy privacy;
    sf_text out;
    int depth, rdf_depth; /* of the open element, and of the rdf:RDF around it or 0 */
    int dropped_depth;    /* of the open element that is being dropped, or 0 */
} filter;

/* Expat gives the namespace, the local name and the prefix, or fewer of them. */
static name split(const char *text) {
    name parts = {.prefix = "ns"};
    const char *local = strchr(text, SEPARATOR), *prefix = local ? strchr(local + 1, SEPARATOR) : 0;
    sf_format(parts.uri, sizeof parts.uri, "%.*s", local ? (int)(local - text) : 0, text);
    local = local ? local + 1 : text;
    sf_format(parts.local, sizeof parts.local, "%.*s", (int)strcspn(local, "\n"), local);
    if (prefix)
        sf_format(parts.prefix, sizeof parts.prefix, "%s", prefix + 1);
    for (int i = 0; i < SF_COUNT(schemas); i++)
        if (!strcmp(parts.uri, schemas[i].uri))
            sf_format(parts.prefix, sizeof parts.prefix, "%s", schemas[i].prefix);
    if (!strcmp(parts.uri, RDF))
        sf_format(parts.prefix, sizeof parts.prefix, "rdf");
    return parts;
}

static bool is_syntax(const name *name) {
    return !*name->uri || !strcmp(name->uri, RDF) || !strcmp(name->uri, XML);
}

static bool lists(const char *list, const char *local) {
    char word[sizeof(name){0}.local + 2];
    sf_format(word, sizeof word, " %s ", local);
    return list && (*list == '*' || strstr(list, word));
}

static bool keeps_property(const filter *filter, const name *name) {
    if (is_syntax(name))
        return false;
    if (!strcmp(name->prefix, "tiff") && !strcmp(name->local, "Orientation"))
        return !filter->metadata->orientation; /* the pixels were not turned, so it still holds */
    for (const struct schema *schema = schemas; schema < schemas + SF_COUNT(schemas); schema++)
        if (!strcmp(name->uri, schema->uri))
            return filter->privacy == SF_KEEP_ALL ? !lists(schema->stale, name->local)
                                                  : lists(schema->public, name->local);
    return filter->privacy == SF_KEEP_ALL;
}

/* A public structure may still have a private field. */
static bool keeps_field(const filter *filter, const name *name) {
    return filter->privacy == SF_KEEP_ALL ||
           !(strstr(name->local, "GPS") || strstr(name->local, "Serial"));
}

static void append_escaped(sf_text *out, const char *text, size_t length) {
    for (const char *end = text + length, *plain; text < end; text++) {
        for (plain = text; text < end && (uint8_t)*text >= ' ' && !strchr("<>&\"", *text);)
            text++;
        sf_append(out, "%.*s", (int)(text - plain), plain);
        if (text < end && strchr("<>&\"\t\n\r", *text)) /* XML has no other control characters */
            sf_append(out, *text == '\n' ? "\n" : "&#%d;", *text);
    }
}

/* `start` is where the tag begins, which must not declare a prefix twice. */
static void declare(sf_text *out, size_t start, const name *name) {
    char declaration[sizeof name->prefix + 16];
    sf_format(declaration, sizeof declaration, " xmlns:%s=\"", name->prefix);
    if (is_syntax(name) || out->failed || strstr(out->data + start, declaration))
        return;
    sf_append(out, "%s", declaration);
    append_escaped(out, name->uri, strlen(name->uri));
    sf_append(out, "\"");
}

static void append_name(sf_text *out, const char *before, const name *name, const char *after) {
    sf_append(out, "%s%s%s%s%s", before, *name->uri ? name->prefix : "", *name->uri ? ":" : "",
              name->local, after);
}

static void open_element(filter *filter, const name *element, const char **attributes) {
    sf_text *out = &filter->out;
    size_t start = out->length;
    append_name(out, "<", element, "");
    declare(out, start, element);
    for (; attributes && *attributes; attributes += 2) {
        name field = split(*attributes);
        if (!keeps_field(filter, &field))
            continue;
        declare(out, start, &field);
        append_name(out, " ", &field, "=\"");
        append_escaped(out, attributes[1], strlen(attributes[1]));
        sf_append(out, "\"");
    }
    sf_append(out, ">");
}

/* 1 for a description, 2 for its properties, and more within those. */
static int level_of(const filter *filter) {
    return filter->rdf_depth && !filter->dropped_depth ? filter->depth - filter->rdf_depth : 0;
}

static void on_start(void *user, const char *text, const char **attributes) {
    filter *filter = user;
    name element = split(text);
    filter->depth++;
    if (!filter->rdf_depth && !strcmp(element.uri, RDF) && !strcmp(element.local, "RDF"))
        filter->rdf_depth = filter->depth;
    int level = level_of(filter);
    for (; level == 1 && *attributes; attributes += 2) {
        name property = split(*attributes);
        if (!keeps_property(filter, &property))
            continue;
        open_element(filter, &property, NULL);
        append_escaped(&filter->out, attributes[1], strlen(attributes[1]));
        append_name(&filter->out, "</", &property, ">\n");
    }
    if (level > 1 && (level == 2 ? keeps_property : keeps_field)(filter, &element))
        open_element(filter, &element, attributes);
    else if (level > 1)
        filter->dropped_depth = filter->depth;
}

static void on_end(void *user, const char *text) {
    filter *filter = user;
    name element = split(text);
    if (level_of(filter) > 1)
        append_name(&filter->out, "</", &element, level_of(filter) == 2 ? ">\n" : ">");
    if (filter->depth == filter->dropped_depth)
        filter->dropped_depth = 0;
    if (filter->depth-- == filter->rdf_depth) /* what follows is padding, and often not XML */
        XML_StopParser(filter->parser, XML_TRUE);
}

static void on_text(void *user, const char *text, int length) {
    filter *filter = user;
    if (level_of(filter) > 1)
        append_escaped(&filter->out, text, (size_t)length);
}

/* XMP has no entities, which could grow without bound. */
static void on_doctype(void *user, const char *root, const char *system, const char *public,
                       int has_subset) {
    (void)root, (void)system, (void)public, (void)has_subset;
    XML_StopParser(((filter *)user)->parser, XML_FALSE);
}

sfumo_status sf_read_xmp(sf_metadata *metadata, sf_bytes packet, sf_privacy privacy) {
    if (privacy == SF_KEEP_NONE || !packet.size)
        return SFUMO_OK;
    filter filter = {XML_ParserCreateNS(NULL, SEPARATOR), metadata, privacy};
    if (!filter.parser)
        return SF_OUT_OF_MEMORY();
    XML_SetUserData(filter.parser, &filter);
    XML_SetReturnNSTriplet(filter.parser, true);
    XML_SetElementHandler(filter.parser, on_start, on_end);
    XML_SetCharacterDataHandler(filter.parser, on_text);
    XML_SetStartDoctypeDeclHandler(filter.parser, on_doctype);
    bool whole = packet.size <= SF_MAX_METADATA_BYTES &&
                 XML_Parse(filter.parser, (const char *)packet.data, (int)packet.size, true);
    XML_ParserFree(filter.parser);
    sfumo_status status = filter.out.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
    if (!whole)
        sf_leave_out(metadata, "XMP that cannot be read");
    else if (!status)
        status = sf_append_bytes(&metadata->xmp, filter.out.data, filter.out.length);
    free(filter.out.data);
    return status;
}

void sf_add_xmp_property(sf_text *out, const char *name, sf_xmp_form form, sf_bytes items) {
    static const char *const arrays[] = {NULL, "Alt", "Seq", "Bag"};
    char start[64];
    sf_format(start, sizeof start, "<%s ", name);
    if (out->data && strstr(out->data, start))
        return;
    const struct schema *schema = schemas;
    while (strlen(schema->prefix) != strcspn(name, ":") ||
           strncmp(name, schema->prefix, strlen(schema->prefix)) != 0)
        schema++;
    sf_append(out, "%sxmlns:%s=\"%s\">", start, schema->prefix, schema->uri);
    if (form)
        sf_append(out, "<rdf:%s>", arrays[form]);
    const char *item = (const char *)items.data, *end = item + items.size;
    do {
        if (form)
            sf_append(out, "<rdf:li%s>", form == SF_XMP_ALT ? " xml:lang=\"x-default\"" : "");
        append_escaped(out, item, strlen(item));
        sf_append(out, "%s", form ? "</rdf:li>" : "");
    } while ((item += strlen(item) + 1) < end && form >= SF_XMP_SEQ);
    if (form)
        sf_append(out, "</rdf:%s>", arrays[form]);
    sf_append(out, "</%s>\n", name);
}

sfumo_status sf_write_xmp(const sf_metadata *metadata, int additions, sf_bytes *packet) {
    sf_text out = {0};
    sf_append(&out, "<?xpacket begin=\"\xef\xbb\xbf\" id=\"W5M0MpCehiHzreSzNTczkc9d\"?>\n"
                    "<x:xmpmeta xmlns:x=\"adobe:ns:meta/\"><rdf:RDF xmlns:rdf=\"" RDF "\">"
                    "<rdf:Description rdf:about=\"\">\n");
    size_t head = out.length;
    if (metadata->xmp.size)
        sf_append(&out, "%s", (const char *)metadata->xmp.data);
    if (additions & SF_ADD_IPTC)
        sf_add_iptc_to_xmp(metadata, &out);
    sf_add_notes_to_xmp(metadata, additions, &out);
    bool empty = out.length == head;
    sf_append(&out, "</rdf:Description></rdf:RDF></x:xmpmeta>\n<?xpacket end=\"w\"?>");
    *packet = (sf_bytes){(uint8_t *)out.data, empty || out.failed ? 0 : out.length};
    return out.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}
