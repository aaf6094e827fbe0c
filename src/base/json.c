#include "base/json.h"

#include <errno.h>

#include "os/process.h"
#include "os/text.h"

/* cJSON writes a global, and follows the locale's decimal mark only if that is one byte. */
SF_STATIC_MUTEX(parser);

sfumo_status sf_parse_json(const char *text, size_t size, cJSON **root) {
    const char *end = text;
    *root = NULL;
    void *callers = sf_enter_c_locale();
    sf_mutex_lock(&parser);
    errno = 0;
    *root = cJSON_ParseWithLengthOpts(text, size + 1, &end, true);
    bool starved = errno == ENOMEM;
    sf_mutex_unlock(&parser);
    sf_restore_locale(callers);
    if (*root)
        return SFUMO_OK;
    return starved
               ? SF_OUT_OF_MEMORY()
               : SF_FAIL(SFUMO_BAD_DATA, "its JSON breaks at byte %td of %zu", end - text, size);
}
