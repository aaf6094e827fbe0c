/* The files that something was made from, so that they can be protected and watched. */
#pragma once

#include "base/memory.h"
#include "os/file.h"

typedef struct sf_dependency {
    struct sf_dependency *next;
    const char *name, *path; /* as given, and absolute */
    sf_identity identity;    /* just before reading; zero for a file that was sought in vain */
    bool is_recent;          /* written so shortly before that another write may leave no trace */
} sf_dependency;

typedef struct sf_dependencies {
    sf_dependency *first;
    sf_heap *heap;
} sf_dependencies;

/* Makes `dependencies` the list that this thread's sf_note_dependency() adds to. NULL stops that.
 */
void sf_collect_dependencies(sf_dependencies *dependencies);

/* Called before a file is read. It fails only for lack of memory. */
sfumo_status sf_note_dependency(const char *path);

/* Whether reading the same names again, from the current folder, could give something else. Unless
 * `missing_counts`, a name that leads nowhere is passed over. */
bool sf_dependencies_changed(const sf_dependencies *dependencies, bool missing_counts);
