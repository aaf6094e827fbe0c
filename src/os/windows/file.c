#include "os/file.h"

#include <fcntl.h>

#include "os/windows/win32.h"

/* Other kinds of reparse point, such as a file in the cloud, are the file itself. */
static bool is_link(HANDLE file) {
    FILE_ATTRIBUTE_TAG_INFO about;
    return GetFileInformationByHandleEx(file, FileAttributeTagInfo, &about, sizeof about) &&
           IsReparseTagNameSurrogate(about.ReparseTag);
}

/* Some network drives give every file the number 0. */
static uint64_t number_from_path(HANDLE file) {
    sf_wide path;
    return sf_path_of_handle(file, &path)
               ? sf_hash(SF_HASH_SEED, path.text, wcslen(path.text) * sizeof *path.text)
               : 0;
}

static sf_file_info info_of(HANDLE file) {
    BY_HANDLE_FILE_INFORMATION about;
    FILE_BASIC_INFO times;
    if (GetFileType(file) != FILE_TYPE_DISK)
        return (sf_file_info){SF_SPECIAL_FILE};
    if (!GetFileInformationByHandle(file, &about) ||
        !GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times)) {
        sf_last_errno();
        return (sf_file_info){0};
    }
    uint64_t number = (uint64_t)about.nFileIndexHigh << 32 | about.nFileIndexLow;
    int64_t modified = times.LastWriteTime.QuadPart, changed = times.ChangeTime.QuadPart;
    return (sf_file_info){about.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT && is_link(file)
                              ? SF_LINK
                          : about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? SF_FOLDER
                                                                              : SF_REGULAR_FILE,
                          {about.dwVolumeSerialNumber, number ? number : number_from_path(file),
                           (uint64_t)about.nFileSizeHigh << 32 | about.nFileSizeLow,
                           sf_unix_time(modified), sf_unix_time(changed ? changed : modified)}};
}

/* Such as NUL, CON or \\.\pipe\name. Opening a pipe to look at it would use it up. */
static bool is_device(const char *path) {
    sf_wide wide;
    return sf_wide_path(path, &wide) && !wcsncmp(wide.text, L"\\\\.\\", 4) && wide.text[5] != ':';
}

static sf_file_info info_at(const char *path, DWORD flags) {
    if (is_device(path))
        return (sf_file_info){SF_SPECIAL_FILE};
    HANDLE file = sf_open_handle(path, FILE_READ_ATTRIBUTES, flags);
    if (!file)
        return (sf_file_info){0};
    sf_file_info info = info_of(file);
    CloseHandle(file);
    return info;
}

sf_file_info sf_stat(const char *path) {
    return info_at(path, 0);
}

sf_file_info sf_stat_link(const char *path) {
    return info_at(path, FILE_FLAG_OPEN_REPARSE_POINT);
}

sf_file_info sf_stat_stream(FILE *stream) {
    return info_of(sf_handle_of(stream));
}

FILE *sf_open_to_read(const char *path) {
    HANDLE file = sf_open_handle(path, GENERIC_READ, 0);
    if (!file)
        return NULL;
    if (info_of(file).kind != SF_FOLDER)
        return sf_stream_for(file, "rb");
    CloseHandle(file);
    errno = EISDIR;
    return NULL;
}

FILE *sf_as_binary(FILE *stream) {
    if (_fileno(stream) >= 0) /* a program without a console has none */
        _setmode(_fileno(stream), _O_BINARY);
    return stream;
}

/* The C runtime would report a position in a pipe too. */
static bool can_seek(FILE *stream) {
    if (GetFileType(sf_handle_of(stream)) == FILE_TYPE_DISK)
        return true;
    errno = ESPIPE;
    return false;
}

int64_t sf_tell(FILE *stream) {
    return can_seek(stream) ? _ftelli64(stream) : -1;
}

bool sf_seek(FILE *stream, int64_t offset) {
    return can_seek(stream) && !_fseeki64(stream, offset, SEEK_SET);
}

void sf_touch(const char *path) {
    HANDLE file = sf_open_handle(path, FILE_WRITE_ATTRIBUTES, 0);
    if (!file)
        return;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime(file, NULL, &now, &now);
    CloseHandle(file);
}

void sf_remove_file(const char *path) {
    sf_wide wide;
    if (sf_wide_path(path, &wide))
        DeleteFileW(wide.text);
}
