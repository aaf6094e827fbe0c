#include "base/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/dependencies.h"

/* 0 if it is not known. */
static size_t length_of(FILE *stream) {
    sf_file_info file = sf_stat_stream(stream);
    return file.kind == SF_REGULAR_FILE ? file.identity.size : 0;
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
    FILE *stream = sf_open_to_read(path);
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
    *stream = strcmp(path, "-") ? sf_open_to_read(path) : sf_as_binary(stdin);
    return *stream ? SFUMO_OK : sf_fail_system("read", errno);
}

void sf_input_close(FILE *stream) {
    if (stream != stdin)
        fclose(stream);
}

const char *sf_input_name(const char *path) {
    return strcmp(path, "-") ? path : "standard input";
}

sfumo_status sf_read_part(const char *path, int64_t offset, size_t size, sf_bytes *bytes) {
    SF_TRY(sf_note_dependency(path));
    sf_file_info file = sf_stat(path);
    if (!file.kind)
        return sf_fail_system("read", errno);
    if (file.kind != SF_REGULAR_FILE || offset < 0 || (uint64_t)offset > file.identity.size ||
        size > file.identity.size - (uint64_t)offset)
        return SF_FAIL(SFUMO_BAD_DATA, "does not hold %zu bytes at %lld", size, (long long)offset);
    uint8_t *data = calloc(size + 1, 1);
    if (!data)
        return SF_OUT_OF_MEMORY();
    FILE *stream = sf_open_to_read(path);
    bool whole = stream && sf_seek(stream, offset) && fread(data, 1, size, stream) == size;
    sfumo_status status = whole ? SFUMO_OK : sf_fail_system("read", errno);
    if (stream)
        fclose(stream);
    if (whole)
        *bytes = (sf_bytes){data, size};
    else
        free(data);
    return status;
}

static bool is_same_inode(const char *a, const char *b) {
    sf_file_info first = sf_stat(a), second = sf_stat(b);
    return first.kind && second.kind && first.identity.device == second.identity.device &&
           first.identity.inode == second.identity.inode;
}

bool sf_is_same_file(const char *a, const char *b) {
    return !strcmp(a, b) || is_same_inode(a, b) ||
           (!sf_compare_paths(sf_base_name(a), sf_base_name(b)) &&
            is_same_inode(sf_folder_of(a).text, sf_folder_of(b).text));
}
