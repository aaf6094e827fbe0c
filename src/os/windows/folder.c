/* os/folder.h, and the part of os/path.h that makes and lists folders. */
#include "os/folder.h"

#include "os/path.h"
#include "os/windows/win32.h"

#include <sddl.h>

/* All rights, for what lies in it too, to the system, the administrators and the owner alone. */
#define PRIVATE L"D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;OW)"

/* Upwards from the last name, as a drive or a network share can be neither made nor recognised. */
static bool make_folder(wchar_t *path) {
    if (GetFileAttributesW(path) != INVALID_FILE_ATTRIBUTES || CreateDirectoryW(path, NULL) ||
        GetLastError() == ERROR_ALREADY_EXISTS)
        return true;
    wchar_t *last = wcsrchr(path, '\\');
    if (GetLastError() != ERROR_PATH_NOT_FOUND || !last || last[-1] == ':')
        return false;
    *last = 0;
    bool has_parent = make_folder(path);
    *last = '\\';
    return has_parent && (CreateDirectoryW(path, NULL) || GetLastError() == ERROR_ALREADY_EXISTS);
}

sfumo_status sf_make_folders(const char *path) {
    sf_wide wide;
    if (!*path)
        return SFUMO_OK;
    if (!sf_wide_path(path, &wide))
        return sf_fail_system("create the folder", errno);
    return make_folder(wide.text) ? SFUMO_OK : sf_fail_system("create the folder", sf_last_errno());
}

sfumo_status sf_make_private_folder(const char *path) {
    sf_wide wide;
    SECURITY_ATTRIBUTES access = {sizeof access};
    if (!sf_wide_path(path, &wide))
        return sf_fail_system("make a folder", errno);
    bool is_made = ConvertStringSecurityDescriptorToSecurityDescriptorW(
                       PRIVATE, SDDL_REVISION_1, &access.lpSecurityDescriptor, NULL) &&
                   CreateDirectoryW(wide.text, &access);
    int error = is_made ? 0 : sf_last_errno();
    LocalFree(access.lpSecurityDescriptor);
    return is_made || (error == EEXIST && sf_stat_link(path).kind == SF_FOLDER)
               ? SFUMO_OK
               : sf_fail_system("make a folder", error);
}

/* The file would take the folder's access list along, and stay private. */
bool sf_move_out(const char *from, const char *to) {
    (void)from, (void)to;
    return false;
}

void sf_remove_folder(const char *path) {
    sf_wide wide;
    if (sf_wide_path(path, &wide))
        RemoveDirectoryW(wide.text);
}

static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static sfumo_status add_name(const char *name, sf_heap *heap, const char ***names, int count) {
    if (!(*names = sf_heap_grow(heap, *names, count, sizeof **names)))
        return SF_OUT_OF_MEMORY();
    (*names)[count] = name ? sf_heap_copy(heap, name, strlen(name) + 1) : NULL;
    return name && !(*names)[count] ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

/* `entry` is the first of the search. */
static sfumo_status add_names(HANDLE search, WIN32_FIND_DATAW *entry, sf_heap *heap,
                              const char ***names, int *count) {
    do {
        char name[PATH_MAX];
        if (sf_from_wide(entry->cFileName, name) && strcmp(name, ".") != 0 &&
            strcmp(name, "..") != 0)
            SF_TRY(add_name(name, heap, names, (*count)++));
    } while (FindNextFileW(search, entry));
    return GetLastError() == ERROR_NO_MORE_FILES ? SFUMO_OK
                                                 : sf_fail_system("read", sf_last_errno());
}

sfumo_status sf_list_folder(const char *path, sf_heap *heap, const char ***names) {
    sf_wide pattern;
    if (!sf_wide_path(path, &pattern))
        return sf_fail_system("read", errno);
    size_t length = wcslen(pattern.text);
    if (length + SF_COUNT(L"\\*") > PATH_MAX)
        return sf_fail_system("read", ENAMETOOLONG);
    wcscat(pattern.text, pattern.text[length - 1] == '\\' ? L"*" : L"\\*");
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileExW(pattern.text, FindExInfoBasic, &entry, FindExSearchNameMatch,
                                     NULL, FIND_FIRST_EX_LARGE_FETCH);
    int count = 0;
    *names = NULL;
    if (search != INVALID_HANDLE_VALUE) {
        sfumo_status status = add_names(search, &entry, heap, names, &count);
        FindClose(search);
        SF_TRY(status);
    } else if (GetLastError() != ERROR_FILE_NOT_FOUND) { /* that is an empty drive */
        return sf_fail_system("read", sf_last_errno());
    }
    SF_TRY(add_name(NULL, heap, names, count));
    qsort(*names, (size_t)count, sizeof **names, by_name);
    return SFUMO_OK;
}
