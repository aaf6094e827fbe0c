#include "os/windows/win32.h"

#include <fcntl.h>

#define LONG_PATH L"\\\\?\\"
#define LONG_SHARE L"\\\\?\\UNC"

static int errno_for(DWORD error) {
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_DELETE_PENDING: return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION: return EACCES;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER: return ENAMETOOLONG;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY: return ENOMEM;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA: return EPIPE;
    case ERROR_INVALID_NAME: return EINVAL;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_WRITE_PROTECT: return EROFS;
    case ERROR_FILE_TOO_LARGE: return EFBIG;
    case ERROR_NO_UNICODE_TRANSLATION: return EILSEQ;
    default: return EIO;
    }
}

int sf_last_errno(void) {
    return errno = errno_for(GetLastError());
}

bool sf_to_wide(const char *text, sf_wide *wide) {
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide->text, PATH_MAX) ||
           !sf_last_errno();
}

bool sf_from_wide(const wchar_t *wide, char text[PATH_MAX]) {
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, PATH_MAX, NULL, NULL) ||
           !sf_last_errno();
}

bool sf_wide_path(const char *path, sf_wide *wide) {
    enum { ROOM = SF_COUNT(LONG_SHARE) };
    sf_wide given;
    wchar_t *full = wide->text + ROOM;
    if (!sf_to_wide(path, &given))
        return false;
    DWORD length = GetFullPathNameW(given.text, PATH_MAX - ROOM, full, NULL);
    if (!length || length >= PATH_MAX - ROOM) {
        errno = length ? ENAMETOOLONG : ENOENT;
        return false;
    }
    bool has_drive = full[1] == ':', is_share = !has_drive && !wcschr(L"?.", full[2]);
    const wchar_t *prefix = has_drive ? LONG_PATH : is_share ? LONG_SHARE : L"";
    wmemcpy(wide->text, prefix, wcslen(prefix));
    wmemmove(wide->text + wcslen(prefix), full + is_share, length + 1 - is_share);
    return true;
}

bool sf_path_of_handle(HANDLE file, sf_wide *wide) {
    DWORD length = GetFinalPathNameByHandleW(file, wide->text, PATH_MAX, 0);
    if (!length || length >= PATH_MAX)
        errno = length ? ENAMETOOLONG : errno_for(GetLastError());
    return length && length < PATH_MAX;
}

static bool find_in(const wchar_t *folders, const wchar_t *name, sf_wide *path) {
    DWORD length = SearchPathW(folders, name, L".exe", PATH_MAX, path->text, NULL);
    return length && length < PATH_MAX;
}

bool sf_find_beside_self(const wchar_t *name, sf_wide *path) {
    extern IMAGE_DOS_HEADER __ImageBase; /* NOLINT: the linker's name for this DLL or program */
    sf_wide self;
    DWORD length = GetModuleFileNameW((HMODULE)&__ImageBase, self.text, PATH_MAX);
    if (!length || length + wcslen(name) >= PATH_MAX)
        return false;
    wcscpy(wcsrchr(self.text, '\\') + 1, name);
    return find_in(NULL, self.text, path);
}

bool sf_find_along_path(const wchar_t *name, sf_wide *path) {
    DWORD size = GetEnvironmentVariableW(L"PATH", NULL, 0);
    wchar_t *folders = calloc(size + 1, sizeof *folders);
    bool found =
        folders && GetEnvironmentVariableW(L"PATH", folders, size) && find_in(folders, name, path);
    free(folders);
    return found;
}

HANDLE sf_open_handle(const char *path, DWORD access, DWORD flags) {
    sf_wide wide;
    if (!sf_wide_path(path, &wide))
        return NULL;
    HANDLE file = CreateFileW(wide.text, access, SF_SHARE_ALL, NULL, OPEN_EXISTING,
                              flags | FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file != INVALID_HANDLE_VALUE)
        return file;
    if (sf_last_errno() == EINVAL) /* nothing can have such a name */
        errno = ENOENT;
    return NULL;
}

FILE *sf_stream_for(HANDLE file, const char *mode) {
    int descriptor = _open_osfhandle((intptr_t)file, _O_BINARY | _O_NOINHERIT);
    FILE *stream = descriptor < 0 ? NULL : _fdopen(descriptor, mode);
    if (descriptor < 0)
        CloseHandle(file);
    else if (!stream)
        _close(descriptor);
    return stream;
}
