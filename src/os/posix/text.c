#include "os/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/file.h"

static locale_t c_locale;

static void create_c_locale(void) {
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

void *sf_enter_c_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_c_locale);
    return uselocale(c_locale);
}

void sf_restore_locale(void *callers) {
    uselocale(callers);
}

sfumo_status sf_decode_text(const char *encoding, sf_bytes *text) {
    iconv_t decoder = iconv_open("UTF-8", encoding);
    if ((intptr_t)decoder == -1)
        return sf_fail_system("decode its text", errno);
    size_t left = text->size, room = 3 * left;
    char *in = (char *)text->data, *decoded = calloc(room + 1, 1), *out = decoded;
    bool is_valid = decoded && iconv(decoder, &in, &left, &out, &room) != (size_t)-1;
    iconv_close(decoder);
    if (!decoded)
        return SF_OUT_OF_MEMORY();
    free(text->data);
    *text = (sf_bytes){(uint8_t *)decoded, (size_t)(out - decoded)};
    return is_valid ? SFUMO_OK : SF_FAIL(SFUMO_BAD_DATA, "it is not valid %s", encoding);
}

bool sf_matches_pattern(const char *text, const char *pattern) {
    return !fnmatch(pattern, text, 0);
}
