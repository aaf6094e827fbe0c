#include "base/json.h"

#include <errno.h>
#include <locale.h>

#include "base/process.h"

/* cJSON writes a global, and follows the locale's decimal mark only if that is one byte. */
SF_STATIC_MUTEX(parser);

sfumo_status sf_parse_json(const char *text, size_t size, cJSON **root) {
    const char *end = text;
    *root = NULL;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return SF_OUT_OF_MEMORY();
    locale_t callers = uselocale(plain);
    pthread_mutex_lock(&parser);
    errno = 0;
    *root = cJSON_ParseWithLengthOpts(text, size + 1, &end, true);
    bool starved = errno == ENOMEM;
    pthread_mutex_unlock(&parser);
    uselocale(callers);
    freelocale(plain);
    if (*root)
        return SFUMO_OK;
    return starved
               ? SF_OUT_OF_MEMORY()
               : SF_FAIL(SFUMO_BAD_DATA, "its JSON breaks at byte %td of %zu", end - text, size);
}
