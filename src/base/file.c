#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/dependencies.h"
#include "base/text.h"

/* 0 if it is not known. */
static size_t length_of(FILE *stream) {
    struct stat about;
    return !fstat(fileno(stream), &about) && S_ISREG(about.st_mode) ? (size_t)about.st_size : 0;
}

sfumo_status sf_read_more(FILE *stream, size_t most, sf_bytes *bytes) {
    for (size_t room = SF_MAX(length_of(stream), bytes->size) + 4096;; room *= 2) {
        room = SF_MIN(room, most);
        uint8_t *grown = realloc(bytes->data, room + 1);
        if (!grown)
            return SF_OUT_OF_MEMORY();
        bytes->data = grown;
        bytes->size += fread(grown + bytes->size, 1, room - bytes->size, stream);
        grown[bytes->size] = 0;
        if (bytes->size < room || room == most)
            return ferror(stream) ? sf_fail_system("read", errno) : SFUMO_OK;
    }
}

sfumo_status sf_read_file(const char *path, size_t limit, sf_bytes *bytes) {
    SF_TRY(sf_note_dependency(path));
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return sf_fail_system("read", errno);
    sf_bytes file = {0};
    bool fits = length_of(stream) < limit;
    sfumo_status status = fits ? sf_read_more(stream, limit, &file) : SFUMO_OK;
    fclose(stream);
    if (!fits || file.size == limit)
        status = SF_FAIL(SFUMO_BAD_DATA, "too large: it must be under %zu MiB", limit >> 20);
    if (status)
        free(file.data);
    else
        *bytes = file;
    return status;
}

sfumo_status sf_input_open(const char *path, FILE **stream) {
    *stream = strcmp(path, "-") ? fopen(path, "rbe") : stdin;
    return *stream ? SFUMO_OK : sf_fail_system("read", errno);
}

void sf_input_close(FILE *stream) {
    if (stream != stdin)
        fclose(stream);
}

const char *sf_input_name(const char *path) {
    return strcmp(path, "-") ? path : "standard input";
}

const char *sf_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

sf_path sf_folder_of(const char *path) {
    sf_path folder;
    sf_format(folder.text, sizeof folder.text, "%.*s.", (int)(sf_base_name(path) - path), path);
    return folder;
}

sfumo_status sf_read_part(const char *path, int64_t offset, size_t size, sf_bytes *bytes) {
    SF_TRY(sf_note_dependency(path));
    struct stat about;
    if (stat(path, &about))
        return sf_fail_system("read", errno);
    if (!S_ISREG(about.st_mode) || offset < 0 || offset > about.st_size ||
        size > (size_t)(about.st_size - offset))
        return SF_FAIL(SFUMO_BAD_DATA, "does not hold %zu bytes at %lld", size, (long long)offset);
    uint8_t *data = calloc(size + 1, 1);
    if (!data)
        return SF_OUT_OF_MEMORY();
    FILE *stream = fopen(path, "rbe");
    bool whole =
        stream && !fseeko(stream, offset, SEEK_SET) && fread(data, 1, size, stream) == size;
    sfumo_status status = whole ? SFUMO_OK : sf_fail_system("read", errno);
    if (stream)
        fclose(stream);
    if (whole)
        *bytes = (sf_bytes){data, size};
    else
        free(data);
    return status;
}

sfumo_status sf_path_beside(const char *owner, const char *name, char path[PATH_MAX]) {
    char joined[PATH_MAX], folder[PATH_MAX];
    int length = (int)(sf_base_name(owner) - owner);
    if (!realpath(sf_folder_of(owner).text, folder))
        return sf_fail_system("read", errno);
    sf_format(joined, sizeof joined, "%.*s%s", length, owner, name);
    if (!realpath(joined, path))
        return sf_fail_system("read", errno);
    size_t shared = strcmp(folder, "/") ? strlen(folder) : 0;
    if (strncmp(path, folder, shared) != 0 || path[shared] != '/')
        return SF_FAIL(SFUMO_BAD_DATA, "lies outside the folder of %s", sf_base_name(owner));
    return SFUMO_OK;
}

sfumo_status sf_make_folders(const char *path) {
    char folder[PATH_MAX];
    if (sf_format(folder, sizeof folder, "%s", path) >= PATH_MAX)
        return sf_fail_system("create the folder", ENAMETOOLONG);
    for (size_t end = 1, length = strlen(path); end <= length; end++) {
        if (path[end] && path[end] != '/')
            continue;
        folder[end] = 0;
        if (mkdir(folder, 0777) && errno != EEXIST)
            return sf_fail_system("create the folder", errno);
        folder[end] = path[end];
    }
    return SFUMO_OK;
}
