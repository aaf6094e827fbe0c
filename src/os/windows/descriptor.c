#include "os/descriptor.h"

#include <fcntl.h>

#include "os/thread.h"
#include "os/windows/win32.h"

enum { MOST_AT_ONCE = 1 << 30 };

int sf_descriptor_of(FILE *stream) {
    return _fileno(stream);
}

/* Reading nothing succeeds only with the right to read. */
bool sf_is_blank_and_seekable(int descriptor) {
    HANDLE file = sf_handle_behind(descriptor);
    return GetFileType(file) == FILE_TYPE_DISK && !_filelengthi64(descriptor) &&
           ReadFile(file, &(char){0}, 0, &(DWORD){0}, NULL);
}

/* Windows keeps a short-lived file in its cache for as long as there is room. */
int sf_open_memory_file(void) {
    wchar_t folder[MAX_PATH + 1], path[MAX_PATH];
    if (GetTempPathW(SF_COUNT(folder), folder) && GetTempFileNameW(folder, L"sfu", 0, path))
        return _wopen(path,
                      _O_CREAT | _O_RDWR | _O_BINARY | _O_NOINHERIT | _O_TEMPORARY | _O_SHORT_LIVED,
                      0600);
    sf_last_errno();
    return -1;
}

void sf_close_descriptor(int descriptor) {
    _close(descriptor);
}

/* Each call to Windows moves the file's position, even one with an offset of its own. */
static int64_t transfer(int descriptor, uint64_t offset, char *data, size_t size, bool writes) {
    static sf_mutex locks[64];
    sf_mutex *lock = &locks[descriptor % SF_COUNT(locks)];
    HANDLE file = sf_handle_behind(descriptor);
    LARGE_INTEGER position = {0};
    size_t done = 0;
    int error = 0;
    sf_mutex_lock(lock);
    SetFilePointerEx(file, position, &position, FILE_CURRENT);
    for (DWORD part = 1; done < size && part && !error; done += part) {
        OVERLAPPED at = {.Offset = (DWORD)(offset + done), .OffsetHigh = (offset + done) >> 32};
        DWORD asked = (DWORD)SF_MIN(size - done, MOST_AT_ONCE);
        bool worked = writes ? WriteFile(file, data + done, asked, &part, &at)
                             : ReadFile(file, data + done, asked, &part, &at);
        error = worked || GetLastError() == ERROR_HANDLE_EOF ? 0 : sf_last_errno();
    }
    SetFilePointerEx(file, position, NULL, FILE_BEGIN);
    sf_mutex_unlock(lock);
    return error ? -1 : (int64_t)done;
}

int64_t sf_read_descriptor(int descriptor, uint64_t offset, void *out, size_t size) {
    return transfer(descriptor, offset, out, size, false);
}

int sf_write_descriptor(int descriptor, uint64_t offset, const void *data, size_t size) {
    return transfer(descriptor, offset, (char *)data, size, true) < 0 ? errno : 0;
}
