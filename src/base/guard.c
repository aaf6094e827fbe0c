#include "base/guard.h"

#include <stdlib.h>

#include "base/file.h"

/* A file, or the folder of an input. An empty slot has no path. */
typedef struct sf_guarded {
    uint64_t device, inode;
    const char *path;
} guarded;

static guarded *slot_for(const sf_guard *guard, guarded file) {
    for (uint64_t at = sf_hash(SF_HASH_SEED, &file, offsetof(guarded, path));; at++) {
        guarded *slot = &guard->slots[at % guard->capacity];
        if (!slot->path || (slot->device == file.device && slot->inode == file.inode))
            return slot;
    }
}

/* The path that a file was guarded under, or NULL. */
static const char *find(const sf_guard *guard, sf_identity file) {
    return guard->count ? slot_for(guard, (guarded){file.device, file.inode})->path : NULL;
}

static sfumo_status grow(sf_guard *guard) {
    sf_guard larger = {.count = guard->count, .capacity = 2 * guard->capacity + 15};
    if (!(larger.slots = calloc(larger.capacity, sizeof *larger.slots)))
        return SF_OUT_OF_MEMORY();
    for (size_t i = 0; i < guard->capacity; i++)
        if (guard->slots[i].path)
            *slot_for(&larger, guard->slots[i]) = guard->slots[i];
    free(guard->slots);
    *guard = larger;
    return SFUMO_OK;
}

static sfumo_status add(sf_guard *guard, sf_identity file, const char *path) {
    if (find(guard, file))
        return SFUMO_OK;
    if (2 * guard->count >= guard->capacity)
        SF_TRY(grow(guard));
    guarded added = {file.device, file.inode, path};
    *slot_for(guard, added) = added;
    guard->count++;
    return SFUMO_OK;
}

static sfumo_status add_if_regular(sf_guard *guard, sf_file_info file, const char *path) {
    return file.kind == SF_REGULAR_FILE ? add(guard, file.identity, path) : SFUMO_OK;
}

/* Finds the folder that a file is in, and for a link also the one that it leads to. */
static int folders_of(const char *path, sf_file_info folders[2]) {
    char real[PATH_MAX];
    folders[0] = sf_stat(sf_folder_of(path).text);
    int count = folders[0].kind == SF_FOLDER;
    if (sf_stat_link(path).kind != SF_LINK || !sf_real_path(path, real))
        return count;
    folders[count] = sf_stat(sf_folder_of(real).text);
    return count + (folders[count].kind == SF_FOLDER);
}

sfumo_status sf_guard_file(sf_guard *guard, const char *path) {
    return add_if_regular(guard, sf_stat(path), path);
}

sfumo_status sf_guard_dependencies(sf_guard *guard, const sf_dependencies *dependencies) {
    for (const sf_dependency *dependency = dependencies->first; dependency;
         dependency = dependency->next)
        SF_TRY(sf_guard_file(guard, dependency->path));
    return SFUMO_OK;
}

sfumo_status sf_guard_input(sf_guard *guard, const char *path) {
    sf_file_info folders[2];
    if (!strcmp(path, "-"))
        return add_if_regular(guard, sf_stat_stream(stdin), sf_input_name(path));
    for (int i = folders_of(path, folders); i--;)
        SF_TRY(add(guard, folders[i].identity, path));
    return sf_guard_file(guard, path);
}

sfumo_status sf_spare_files(const sf_guard *guard, const char *output) {
    sf_file_info file = sf_stat(output);
    bool exists = strcmp(output, "-") != 0 && file.kind == SF_REGULAR_FILE;
    const char *same = exists ? find(guard, file.identity) : NULL;
    return same ? SF_FAIL(SFUMO_BAD_ARGUMENT,
                          "%s would be overwritten, and this job reads it: write somewhere else",
                          same)
                : SFUMO_OK;
}

sfumo_status sf_spare_originals(const sf_guard *guard, const char *output, const sf_stamp *stamp) {
    sf_file_info folders[2];
    if (sf_stat(output).kind != SF_REGULAR_FILE || sf_is_made_from(output, stamp))
        return SFUMO_OK;
    for (int i = folders_of(output, folders); i--;)
        if (find(guard, folders[i].identity))
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "%s would be overwritten, and may be an original, as it lies beside an "
                           "input: give another folder, or remove it",
                           output);
    return SFUMO_OK;
}

void sf_guard_free(sf_guard *guard) {
    free(guard->slots);
    *guard = (sf_guard){0};
}
