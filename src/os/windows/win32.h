/* What the files of this folder share. Paths go to Windows as UTF-16, so that the library needs
 * nothing of its host's code page, and in the form that has no limit of 260 characters. */
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <errno.h>
#include <io.h>
#include <wchar.h>

#include "os/file.h"
#include "os/path.h"

#define SF_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

typedef struct sf_wide {
    wchar_t text[PATH_MAX];
} sf_wide;

/* Sets errno to what GetLastError() means, and returns it. */
int sf_last_errno(void);

/* All of these set errno when they fail. sf_wide_path() makes the path absolute. */
bool sf_to_wide(const char *text, sf_wide *wide);
bool sf_from_wide(const wchar_t *wide, char text[PATH_MAX]);
bool sf_wide_path(const char *path, sf_wide *wide);
bool sf_path_of_handle(HANDLE file, sf_wide *wide);

/* Both look for a DLL or a program: in the folder of this code's own file, and in those of PATH. */
bool sf_find_beside_self(const wchar_t *name, sf_wide *path);
bool sf_find_along_path(const wchar_t *name, sf_wide *path);

/* Opens a file or a folder that exists, and hinders nobody else. Returns NULL with errno set. */
HANDLE sf_open_handle(const char *path, DWORD access, DWORD flags);

/* The stream owns the handle, which is closed if there is none. */
FILE *sf_stream_for(HANDLE file, const char *mode);

static inline HANDLE sf_handle_behind(int descriptor) {
    return (HANDLE)_get_osfhandle(descriptor); /* NOLINT: the C runtime gives it as a number */
}

static inline HANDLE sf_handle_of(FILE *stream) {
    return sf_handle_behind(_fileno(stream));
}

/* In nanoseconds since 1970, from tenths of microseconds since 1601. */
static inline int64_t sf_unix_time(int64_t ticks) {
    return (int64_t)(((uint64_t)ticks - UINT64_C(116444736000000000)) * 100);
}

/* Puts the console back as sf_start_program() found it. */
void sf_restore_console(void);
