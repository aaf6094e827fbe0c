#include "base/guard.h"

#include <search.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* A file, or the folder of an input. */
typedef struct guarded {
    uint64_t device, inode;
    const char *path;
} guarded;

static int by_identity(const void *a, const void *b) {
    return memcmp(a, b, offsetof(guarded, path));
}

static const guarded *find(const sf_guard *guard, const struct stat *about) {
    guarded **found = tfind(&(guarded){about->st_dev, about->st_ino}, &guard->entries, by_identity);
    return found ? *found : NULL;
}

static sfumo_status add(sf_guard *guard, const struct stat *about, const char *path) {
    if (find(guard, about))
        return SFUMO_OK;
    guarded *added = malloc(sizeof *added);
    if (!added)
        return SF_OUT_OF_MEMORY();
    *added = (guarded){about->st_dev, about->st_ino, path};
    if (tsearch(added, &guard->entries, by_identity))
        return SFUMO_OK;
    free(added);
    return SF_OUT_OF_MEMORY();
}

/* Finds the folder that a file is in, and for a link also the one that it leads to. */
static int folders_of(const char *path, struct stat folders[2]) {
    char real[PATH_MAX];
    struct stat about;
    int count = !stat(sf_folder_of(path).text, folders);
    if (!lstat(path, &about) && S_ISLNK(about.st_mode) && realpath(path, real))
        count += !stat(sf_folder_of(real).text, folders + count);
    return count;
}

sfumo_status sf_guard_file(sf_guard *guard, const char *path) {
    struct stat about;
    return !stat(path, &about) && S_ISREG(about.st_mode) ? add(guard, &about, path) : SFUMO_OK;
}

sfumo_status sf_guard_dependencies(sf_guard *guard, const sf_dependencies *dependencies) {
    for (const sf_dependency *dependency = dependencies->first; dependency;
         dependency = dependency->next)
        SF_TRY(sf_guard_file(guard, dependency->path));
    return SFUMO_OK;
}

sfumo_status sf_guard_input(sf_guard *guard, const char *path) {
    struct stat about[2];
    if (!strcmp(path, "-"))
        return !fstat(STDIN_FILENO, about) && S_ISREG(about->st_mode)
                   ? add(guard, about, sf_input_name(path))
                   : SFUMO_OK;
    for (int i = folders_of(path, about); i--;)
        SF_TRY(add(guard, &about[i], path));
    return sf_guard_file(guard, path);
}

sfumo_status sf_spare_files(const sf_guard *guard, const char *output) {
    struct stat about;
    bool exists = strcmp(output, "-") != 0 && !stat(output, &about) && S_ISREG(about.st_mode);
    const guarded *same = exists ? find(guard, &about) : NULL;
    return same ? SF_FAIL(SFUMO_BAD_ARGUMENT,
                          "%s would be overwritten, and this job reads it: write somewhere else",
                          same->path)
                : SFUMO_OK;
}

sfumo_status sf_spare_originals(const sf_guard *guard, const char *output, const sf_stamp *stamp) {
    struct stat about[2];
    if (stat(output, about) || !S_ISREG(about->st_mode) || sf_is_made_from(output, stamp))
        return SFUMO_OK;
    for (int i = folders_of(output, about); i--;)
        if (find(guard, &about[i]))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "%s would be overwritten, and may be an original, as it lies beside an "
                           "input: give another folder, or remove it",
                           output);
    return SFUMO_OK;
}

void sf_guard_free(sf_guard *guard) {
    tdestroy(guard->entries, free);
    guard->entries = NULL;
}
