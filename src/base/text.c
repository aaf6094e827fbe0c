#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int sf_vformat(char *out, size_t size, const char *format, va_list arguments) {
    void *callers = sf_enter_c_locale();
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): every caller starts the list */
    int length = vsnprintf(out, size, format, arguments);
    sf_restore_locale(callers);
    return length;
}

int sf_format(char *out, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = sf_vformat(out, size, format, arguments);
    va_end(arguments);
    return length;
}

void sf_append(sf_text *text, const char *format, ...) {
    while (!text->failed) {
        size_t room = text->capacity - text->length;
        va_list arguments;
        va_start(arguments, format);
        int length = sf_vformat(room ? text->data + text->length : NULL, room, format, arguments);
        va_end(arguments);
        if (length >= 0 && (size_t)length < room) {
            text->length += (size_t)length;
            return;
        }
        size_t capacity = 2 * (text->length + (size_t)length) + 256;
        char *grown = length < 0 ? NULL : realloc(text->data, capacity);
        text->failed = !grown;
        if (grown) {
            text->data = grown;
            text->capacity = capacity;
        }
    }
}

void sf_replace(char *text, char from, char to) {
    while ((text = strchr(text, from)))
        *text++ = to;
}

uint32_t sf_scan_character(const char **cursor) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*cursor)++;
    if (*bytes < 0x80)
        return *bytes;
    int more = (*bytes >= 0xc0) + (*bytes >= 0xe0) + (*bytes >= 0xf0);
    uint32_t code = *bytes & 0x7fu >> more;
    for (int i = 1; i <= more; i++) {
        if (bytes[i] >> 6 != 2)
            return SF_MALFORMED;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    if (!more || code < least[more] || code > 0x10ffff || is_surrogate)
        return SF_MALFORMED;
    *cursor += more;
    return code;
}

bool sf_is_printable(uint32_t code) {
    bool is_control = code < ' ' || (code >= 0x7f && code <= 0x9f);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !is_control && !reorders && code != SF_MALFORMED;
}

void sf_make_printable(char *text) {
    for (const char *next = text; *text; text += next - text)
        if (!sf_is_printable(sf_scan_character(&next)))
            memset(text, '?', (size_t)(next - text));
}

static bool scan_decimal(const char **cursor, double *number) {
    size_t decimal = strspn(*cursor, "+-.0123456789eE"); /* no hex, no "nan", no leading space */
    char *end;
    void *callers = sf_enter_c_locale();
    *number = strtod(*cursor, &end);
    sf_restore_locale(callers);
    if (end == *cursor || end > *cursor + decimal)
        return false;
    *cursor = end;
    return true;
}

bool sf_scan_number(const char **cursor, double *number) {
    const char *at = *cursor;
    double divisor = 1;
    if (!scan_decimal(&at, number) || (sf_scan_word(&at, "/") && !scan_decimal(&at, &divisor)))
        return false;
    if (divisor == 0 || !isfinite(*number /= divisor))
        return false;
    *cursor = at;
    return true;
}

bool sf_scan_integer(const char **cursor, int64_t *integer) {
    const char *at = *cursor;
    if (!sf_is_digit(at[*at == '-' || *at == '+']))
        return false;
    char *end;
    *integer = strtoll(at, &end, 10);
    *cursor = end;
    return true;
}

bool sf_scan_word(const char **cursor, const char *word) {
    size_t length = strlen(word);
    if (strncmp(*cursor, word, length) != 0)
        return false;
    *cursor += length;
    return true;
}
