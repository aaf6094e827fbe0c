/* Plain texts: those of a PNG, and a JPEG's comments. */
#include "io/metadata/metadata.h"

/* The keywords that PNG defines. Others may hold anything: a position, a path or a prompt. */
static const struct known {
    const char *keyword, *property;
    sf_xmp_form form;
} known[] = {
    {"Title", "dc:title", SF_XMP_ALT},
    {"Author", "dc:creator", SF_XMP_SEQ},
    {"Description", "dc:description", SF_XMP_ALT},
    {"Copyright", "dc:rights", SF_XMP_ALT},
    {"Creation Time", "png:CreationTime"},
    {"Software", "xmp:CreatorTool"},
    {"Disclaimer", "png:Disclaimer"},
    {"Warning", "png:Warning"},
    {"Source", "png:Source"},
    {"Comment", "exif:UserComment", SF_XMP_ALT},
};

static bool is_known(const char *keyword) {
    for (int i = 0; i < SF_COUNT(known); i++)
        if (!strcasecmp(keyword, known[i].keyword))
            return true;
    return false;
}

void sf_append_utf8(sf_text *out, sf_bytes text) {
    int length = (int)strnlen((const char *)text.data, text.size);
    size_t start = out->length;
    sf_append(out, "%.*s", length, (const char *)text.data);
    bool is_utf8 = true;
    for (const char *at = out->data + start; !out->failed && *at && is_utf8;)
        is_utf8 = sf_scan_character(&at) != SF_MALFORMED;
    out->length = is_utf8 ? out->length : start;
    for (const uint8_t *at = text.data; !is_utf8 && at < text.data + length; at++) {
        if (*at < 0x80)
            sf_append(out, "%c", *at);
        else
            sf_append(out, "%c%c", 0xc0 | *at >> 6, *at & 0xbf);
    }
}

sfumo_status sf_add_note(sf_metadata *metadata, const char *keyword, sf_bytes text,
                         sf_privacy privacy) {
    if (privacy == SF_KEEP_NONE || (privacy != SF_KEEP_ALL && !is_known(keyword)))
        return SFUMO_OK;
    if (text.size && memchr(text.data, 0, text.size - 1)) {
        sf_leave_out(metadata, "a comment that is not text");
        return SFUMO_OK;
    }
    sf_text note = {0};
    sf_append(&note, "%s%c", keyword, 0);
    sf_append_utf8(&note, text);
    sfumo_status status = note.failed
                              ? SF_OUT_OF_MEMORY()
                              : sf_append_bytes(&metadata->notes, note.data, note.length + 1);
    free(note.data);
    return status;
}

bool sf_next_note(const sf_metadata *metadata, const char **keyword, const char **text) {
    const char *start = (const char *)metadata->notes.data;
    *keyword = *keyword ? *text + strlen(*text) + 1 : start;
    if ((size_t)(*keyword - start) == metadata->notes.size)
        return false;
    *text = *keyword + strlen(*keyword) + 1;
    return true;
}

void sf_add_notes_to_xmp(const sf_metadata *metadata, int additions, sf_text *out) {
    for (const struct known *kind = known; kind < known + SF_COUNT(known); kind++) {
        int addition = strcmp(kind->keyword, "Comment") ? SF_ADD_NOTES : SF_ADD_COMMENTS;
        for (const char *keyword = NULL, *text; sf_next_note(metadata, &keyword, &text);)
            if (additions & addition && !strcasecmp(keyword, kind->keyword))
                sf_add_xmp_property(out, kind->property, kind->form,
                                    (sf_bytes){(uint8_t *)text, strlen(text) + 1});
    }
}
