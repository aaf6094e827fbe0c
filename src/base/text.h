/* Building and reading text. Numbers are spelled as in the C locale, whatever the caller's is. */
#pragma once

#include <stdarg.h>

#include "base/file.h"
#include "os/text.h"

/* As snprintf. */
int sf_format(char *out, size_t size, const char *format, ...) SF_PRINTF(3, 4);
int sf_vformat(char *out, size_t size, const char *format, va_list arguments) SF_PRINTF(3, 0);

/* A growing string. Start from {0}, check `failed` once at the end, and free `data`. */
typedef struct sf_text {
    char *data;
    size_t length, capacity;
    bool failed;
} sf_text;

void sf_append(sf_text *text, const char *format, ...) SF_PRINTF(2, 3);

void sf_replace(char *text, char from, char to);

/* Reads a UTF-8 character, or one byte that starts none, and moves `*cursor` past it. */
enum { SF_MALFORMED = 0xfffd };
uint32_t sf_scan_character(const char **cursor);

/* False for whatever could steer a terminal, or break or reorder a line. */
bool sf_is_printable(uint32_t code);

/* Replaces all else with question marks. For names, which may come from any file. */
void sf_make_printable(char *text);

/* Reads a finite decimal number, or a fraction such as 1/9, and moves `*cursor` past it. */
bool sf_scan_number(const char **cursor, double *number);

/* Reads a decimal integer, saturating at the ends of the range, and moves `*cursor` past it. */
bool sf_scan_integer(const char **cursor, int64_t *integer);

/* Moves `*cursor` past `word` if that comes next. */
bool sf_scan_word(const char **cursor, const char *word);

static inline bool sf_is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool sf_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline const char *sf_skip_space(const char *text) {
    while (sf_is_space(*text))
        text++;
    return text;
}
