#include "os/text.h"

#include <locale.h>

#include "base/file.h"
#include "os/windows/win32.h"

typedef struct saved_locale {
    int scope; /* the process's, or the thread's own */
    wchar_t name[];
} saved_locale;

/* Only the decimal point matters, and changing the locale is slow. */
void *sf_enter_c_locale(void) {
    if (!strcmp(localeconv()->decimal_point, "."))
        return NULL;
    int scope = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    const wchar_t *name = _wsetlocale(LC_NUMERIC, NULL);
    saved_locale *callers = malloc(sizeof *callers + (wcslen(name) + 1) * sizeof *name);
    if (!callers) {
        _configthreadlocale(scope);
        return NULL;
    }
    callers->scope = scope;
    wcscpy(callers->name, name);
    _wsetlocale(LC_NUMERIC, L"C");
    return callers;
}

void sf_restore_locale(void *callers) {
    saved_locale *saved = callers;
    if (!saved)
        return;
    _wsetlocale(LC_NUMERIC, saved->name);
    _configthreadlocale(saved->scope);
    free(saved);
}

/* Returns how many units it wrote, or -1 for text that is not valid. */
static int to_utf16(const char *encoding, const sf_bytes *text, wchar_t *out) {
    const uint8_t *bytes = text->data;
    int size = (int)text->size, count = 0;
    if (!strcmp(encoding, "WINDOWS-1252"))
        return MultiByteToWideChar(1252, 0, (const char *)bytes, size, out, size);
    bool is_big = size >= 2 && !memcmp(bytes, "\xfe\xff", 2);
    bool is_marked = is_big || (size >= 2 && !memcmp(bytes, "\xff\xfe", 2));
    for (int at = is_marked ? 2 : 0; at + 1 < size; at += 2)
        out[count++] = (wchar_t)(bytes[at + is_big] | bytes[at + !is_big] << 8);
    return size % 2 ? -1 : count;
}

sfumo_status sf_decode_text(const char *encoding, sf_bytes *text) {
    size_t room = 3 * text->size;
    wchar_t *wide = room < INT_MAX ? calloc(text->size + 1, sizeof *wide) : NULL;
    char *decoded = wide ? calloc(room + 1, 1) : NULL;
    int count = decoded ? to_utf16(encoding, text, wide) : 0, size = 0;
    if (count > 0)
        size = WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, count, decoded, (int)room,
                                   NULL, NULL);
    free(wide);
    if (!decoded)
        return SF_OUT_OF_MEMORY();
    free(text->data);
    *text = (sf_bytes){(uint8_t *)decoded, (size_t)size};
    return size || !count ? SFUMO_OK : SF_FAIL(SFUMO_BAD_DATA, "it is not valid %s", encoding);
}

bool sf_matches_pattern(const char *text, const char *pattern) {
    if (*pattern == '*')
        return sf_matches_pattern(text, pattern + 1) ||
               (*text && sf_matches_pattern(text + 1, pattern));
    if (!*text || !*pattern)
        return *text == *pattern;
    if (*pattern == '[')
        return *text >= pattern[1] && *text <= pattern[3] &&
               sf_matches_pattern(text + 1, pattern + strlen("[0-9]"));
    return (*pattern == '?' || *pattern == *text) && sf_matches_pattern(text + 1, pattern + 1);
}
