#include "compare_page.h"

#include <errno.h>

#include "base/text.h"

const char *sf_page_source(const char *name);

/* All but letters and digits become references, which mean the same in any place and encoding. */
static void write_text(FILE *stream, const char *text) {
    while (*text) {
        const uint32_t code = sf_scan_character(&text), letter = code | ('a' - 'A');
        if ((letter >= 'a' && letter <= 'z') || (code >= '0' && code <= '9') || code == '.')
            fputc((int)code, stream);
        else
            fprintf(stream, "&#%u;", sf_is_printable(code) ? code : '?');
    }
}

static sfumo_status write_base64(FILE *stream, FILE *from) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { GROUPS = 4096 };
    uint8_t bytes[3 * GROUPS + 2];
    char text[4 * GROUPS];
    if (!sf_seek(from, 0))
        return sf_fail_system("read a temporary file", errno);
    for (size_t count; (count = fread(bytes, 1, sizeof bytes - 2, from));) {
        size_t length = 0;
        bytes[count] = bytes[count + 1] = 0;
        for (size_t at = 0; at < count; at += 3) {
            const int bits = bytes[at] << 16 | bytes[at + 1] << 8 | bytes[at + 2];
            for (size_t i = 0; i < 4; i++)
                text[length++] = (char)(at + i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=');
        }
        fwrite(text, 1, length, stream);
    }
    return ferror(from) ? sf_fail_system("read a temporary file", errno) : SFUMO_OK;
}

static void write_box(FILE *stream, const double box[2][2]) {
    char style[160];
    sf_format(style, sizeof style, "top: %.6f%%; height: %.6f%%; left: %.6f%%; width: %.6f%%",
              100 * box[0][0], 100 * box[0][1], 100 * box[1][0], 100 * box[1][1]);
    fputs(style, stream);
}

/* Writes what a name such as "after.size" stands for, and moves `*at` past it. */
static sfumo_status write_field(FILE *stream, const compare_page *page, const char **at) {
    const shown_picture *picture = sf_scan_word(at, "before.") ? &page->before : &page->after;
    sf_scan_word(at, "after.");
    if (sf_scan_word(at, "png"))
        return write_base64(stream, picture->png);
    if (sf_scan_word(at, "name"))
        write_text(stream, picture->name);
    else if (sf_scan_word(at, "width"))
        fprintf(stream, "%lld", (long long)picture->width);
    else if (sf_scan_word(at, "height"))
        fprintf(stream, "%lld", (long long)picture->height);
    else if (sf_scan_word(at, "box"))
        write_box(stream, page->box);
    else if (sf_scan_word(at, "page") && page->page_count > 1)
        fprintf(stream, ", page %d of %d", page->page, page->page_count);
    return SFUMO_OK;
}

sfumo_status write_compare_page(FILE *stream, const compare_page *page) {
    const char *at = sf_page_source("compare.html");
    for (const char *field; (field = strstr(at, "{{")); sf_scan_word(&at, "}}")) {
        fwrite(at, 1, (size_t)(field - at), stream);
        at = field + 2;
        SF_TRY(write_field(stream, page, &at));
    }
    fputs(at, stream);
    return SFUMO_OK;
}
