#include "os/library.h"

#include "os/windows/win32.h"

/* What the library itself needs is looked for beside it, but never in the current folder. */
static HMODULE open_file(const sf_wide *path) {
    return LoadLibraryExW(path->text, NULL,
                          LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

/* Drivers lie in Windows' own folder, and CUDA's installer adds NVRTC's to PATH. */
static HMODULE open_library(const char *name) {
    sf_wide file, path;
    HMODULE library = NULL;
    if (!*name)
        return GetModuleHandleExW(0, NULL, &library) ? library : NULL;
    if (!sf_to_wide(name, &file))
        return NULL;
    if (sf_find_beside_self(file.text, &path))
        return open_file(&path);
    library = LoadLibraryExW(file.text, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    return !library && sf_find_along_path(file.text, &path) ? open_file(&path) : library;
}

bool sf_load_library(const char *const *files, const char *const *names, void *functions) {
    for (; *files; files++) {
        DWORD mode;
        SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode); /* or a damaged DLL opens a dialog */
        HMODULE library = open_library(*files);
        SetThreadErrorMode(mode, NULL);
        if (!library)
            continue;
        size_t found = 0;
        for (FARPROC address; names[found] && (address = GetProcAddress(library, names[found]));)
            memcpy((char *)functions + sizeof address * found++, &address, sizeof address);
        if (!names[found])
            return true;
        FreeLibrary(library);
    }
    return false;
}

bool sf_load_library_lazily(const char *const *files, const char *const *names, void *functions) {
    return sf_load_library(files, names, functions);
}
