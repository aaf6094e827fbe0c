/* An attribute is a named stream of the file, which NTFS has and FAT does not. */
#include "os/attributes.h"

#include "base/stamp.h"
#include "os/windows/win32.h"

static bool has_streams(HANDLE file) {
    DWORD features = 0;
    GetVolumeInformationByHandleW(file, NULL, 0, NULL, NULL, &features, NULL, 0);
    return features & FILE_NAMED_STREAMS;
}

static HANDLE open_stream(HANDLE file, const char *name, DWORD access, DWORD creation) {
    sf_wide path, stream;
    if (!has_streams(file) || !sf_path_of_handle(file, &path) || !sf_to_wide(name, &stream) ||
        wcslen(path.text) + 1 + wcslen(stream.text) >= PATH_MAX)
        return INVALID_HANDLE_VALUE;
    wcscat(wcscat(path.text, L":"), stream.text);
    return CreateFileW(path.text, access, SF_SHARE_ALL, NULL, creation, 0, NULL);
}

bool sf_get_attribute(const char *path, const char *name, void *value, size_t size) {
    HANDLE file = sf_stat(path).kind == SF_REGULAR_FILE ? sf_open_handle(path, 0, 0) : NULL;
    if (!file)
        return false;
    HANDLE stream = open_stream(file, name, GENERIC_READ, OPEN_EXISTING);
    CloseHandle(file);
    if (stream == INVALID_HANDLE_VALUE)
        return false;
    DWORD count;
    bool found = GetFileSize(stream, NULL) == size &&
                 ReadFile(stream, value, (DWORD)size, &count, NULL) && count == size;
    CloseHandle(stream);
    return found;
}

static void write_stream(FILE *file, const char *name, const void *value, size_t size,
                         DWORD creation) {
    HANDLE stream = open_stream(sf_handle_of(file), name, GENERIC_WRITE, creation);
    if (stream == INVALID_HANDLE_VALUE)
        return;
    WriteFile(stream, value, (DWORD)size, &(DWORD){0}, NULL);
    CloseHandle(stream);
}

void sf_set_attribute(FILE *stream, const char *name, const void *value, size_t size) {
    write_stream(stream, name, value, size, CREATE_ALWAYS);
}

bool sf_cannot_hold_attribute(const char *path, const char *name) {
    (void)name;
    HANDLE file = sf_open_handle(path, 0, 0);
    if (!file)
        return false;
    bool cannot = !has_streams(file);
    CloseHandle(file);
    return cannot;
}

/* ReplaceFileW() will bring over the access list, and each stream that the new file lacks. The old
 * stamp must not be one of those. */
sfumo_status sf_inherit_attributes(const char *old, FILE *stream) {
    (void)old;
    write_stream(stream, SF_STAMP_ATTRIBUTE, "", 0, CREATE_NEW);
    return SFUMO_OK;
}
