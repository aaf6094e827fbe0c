#include "base/dependencies.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND };

static _Thread_local sf_dependencies *collected;

/* Files are dated by a clock that ticks every few milliseconds, or on FAT every two seconds. */
static bool is_recent(int64_t changed) {
    return llabs(sf_calendar_time() - changed) < (changed % SECOND ? 20 * MILLISECOND : 2 * SECOND);
}

void sf_collect_dependencies(sf_dependencies *dependencies) {
    collected = dependencies;
}

sfumo_status sf_note_dependency(const char *path) {
    if (!collected)
        return SFUMO_OK;
    sf_dependency **end = &collected->first;
    for (; *end; end = &(*end)->next)
        if (!strcmp((*end)->name, path))
            return SFUMO_OK;
    sf_path prefix = sf_absolute_prefix(path);
    size_t start = strlen(prefix.text), size = start + strlen(path) + 1;
    sf_dependency *dependency = sf_heap_new(collected->heap, 1, sizeof *dependency);
    char *whole = sf_heap_new(collected->heap, size, 1);
    if (!dependency || !whole)
        return SF_OUT_OF_MEMORY();
    sf_format(whole, size, "%s%s", prefix.text, path);
    *dependency =
        (sf_dependency){.name = whole + start, .path = whole, .identity = sf_identify(path)};
    dependency->is_recent = is_recent(dependency->identity.changed);
    *end = dependency;
    return SFUMO_OK;
}

bool sf_dependencies_changed(const sf_dependencies *dependencies, bool missing_counts) {
    bool has_recent = false, has_missing = false;
    for (const sf_dependency *dependency = dependencies->first; dependency;
         dependency = dependency->next) {
        sf_identity now = sf_identify(dependency->name);
        has_recent |= dependency->is_recent;
        if (!memcmp(&now, &dependency->identity, sizeof now))
            continue;
        if (now.inode || missing_counts)
            return true;
        has_missing = true;
    }
    return has_recent && !has_missing;
}
