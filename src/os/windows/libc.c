#include "os/windows/libc.h"

void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size) {
    if (!wanted_size)
        return (void *)bytes;
    if (size < wanted_size)
        return NULL;
    const char *at = bytes, *end = at + (size - wanted_size + 1);
    for (; (at = memchr(at, *(const char *)wanted, (size_t)(end - at))); at++)
        if (!memcmp(at, wanted, wanted_size))
            return (void *)at;
    return NULL;
}

int setenv(const char *name, const char *value, int replaces) {
    return (replaces || !getenv(name)) && _putenv_s(name, value) ? -1 : 0;
}

char *strcasestr(const char *text, const char *wanted) {
    for (size_t length = strlen(wanted); _strnicmp(text, wanted, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *strndup(const char *text, size_t most) {
    size_t length = strnlen(text, most);
    char *copy = calloc(length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

char *strsep(char **rest, const char *separators) {
    char *field = *rest;
    if (field && (*rest = strpbrk(field, separators)))
        *(*rest)++ = 0;
    return field;
}
