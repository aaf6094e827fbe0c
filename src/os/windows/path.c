#include "os/path.h"

#include <ctype.h>

#include "base/text.h"
#include "os/windows/win32.h"

static bool has_drive(const char *path) {
    return isalpha((unsigned char)*path) && path[1] == ':';
}

const char *sf_base_name(const char *path) {
    const char *name = has_drive(path) ? path + 2 : path;
    for (const char *at = name; *at; at++)
        name = sf_is_separator(*at) ? at + 1 : name;
    return name;
}

static bool to_comparable(const char *path, sf_wide *wide) {
    if (!sf_to_wide(path, wide))
        return false;
    for (wchar_t *at = wide->text; (at = wcschr(at, '\\'));)
        *at = '/';
    return true;
}

int sf_compare_paths(const char *a, const char *b) {
    sf_wide first, second;
    if (!to_comparable(a, &first) || !to_comparable(b, &second))
        return strcmp(a, b);
    return CompareStringOrdinal(first.text, -1, second.text, -1, true) - CSTR_EQUAL;
}

sf_path sf_folder_of(const char *path) {
    sf_path folder;
    sf_format(folder.text, sizeof folder.text, "%.*s.", (int)(sf_base_name(path) - path), path);
    return folder;
}

/* Some drives, such as those in memory, cannot say where a file lies. They have no links either. */
bool sf_real_path(const char *path, char real[PATH_MAX]) {
    sf_wide wide;
    HANDLE file = sf_open_handle(path, 0, 0);
    if (!file)
        return false;
    bool found = sf_path_of_handle(file, &wide) || sf_wide_path(path, &wide);
    CloseHandle(file);
    return found && sf_from_wide(wide.text, real);
}

sf_path sf_program_path(void) {
    sf_path path;
    sf_wide wide;
    DWORD length = GetModuleFileNameW(NULL, wide.text, PATH_MAX);
    if (!length || length >= PATH_MAX || !sf_from_wide(wide.text, path.text))
        *path.text = 0;
    return path;
}

sf_path sf_absolute_prefix(const char *path) {
    sf_path prefix = {""};
    sf_wide folder;
    if (sf_is_separator(*path) || has_drive(path))
        return prefix;
    DWORD length = GetFullPathNameW(L".\\", PATH_MAX, folder.text, NULL);
    if (!length || length >= PATH_MAX || !sf_from_wide(folder.text, prefix.text))
        *prefix.text = 0;
    return prefix;
}

static bool read_variable(const char *name, char value[PATH_MAX]) {
    sf_wide wide_name, wide;
    DWORD length = sf_to_wide(name, &wide_name)
                       ? GetEnvironmentVariableW(wide_name.text, wide.text, PATH_MAX)
                       : 0;
    return length && length < PATH_MAX && sf_from_wide(wide.text, value);
}

const char *sf_get_variable(const char *name, sf_heap *heap) {
    char value[PATH_MAX];
    return read_variable(name, value) ? sf_heap_copy(heap, value, strlen(value) + 1) : NULL;
}

static bool find_within(const char *variable, const char *rest, char folder[PATH_MAX]) {
    char base[PATH_MAX];
    return read_variable(variable, base) &&
           sf_format(folder, PATH_MAX, "%s%s", base, rest) < PATH_MAX;
}

bool sf_find_cache_folder(char folder[PATH_MAX]) {
    return find_within("SFUMO_CACHE_DIR", "", folder) ||
           find_within("LOCALAPPDATA", "\\sfumo\\cache", folder);
}

bool sf_find_data_folder(char folder[PATH_MAX]) {
    return find_within("LOCALAPPDATA", "\\sfumo", folder);
}
