/* The words are UTF-8 because program.manifest says so. */
#include "os/startup.h"

#include "base/text.h"
#include "os/path.h"
#include "os/windows/win32.h"

/* The console is the shell's too, so it must get these back. */
static UINT code_page;
static DWORD console_mode;
static bool has_mode;

void sf_restore_console(void) {
    SetConsoleOutputCP(code_page);
    if (has_mode)
        SetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), console_mode);
}

static void finish(void) {
    fflush(NULL);
    sf_restore_console();
}

void sf_start_program(void) {
    SetDllDirectoryW(L""); /* a folder of pictures is no place to take code from */
    sf_as_binary(stdin);
    sf_as_binary(stdout);
    sf_as_binary(stderr);
    code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    if ((has_mode = GetConsoleMode(console, &console_mode)))
        SetConsoleMode(console, console_mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    atexit(finish);
}

/* ---- Wildcards. Windows' own search would also match names by their short, 8.3 forms. ---- */

typedef struct list {
    char **paths;
    int count;
    sf_heap *heap;
} list;

static sfumo_status add(list *list, const char *path) {
    if (!(list->paths = sf_heap_grow(list->heap, list->paths, list->count, sizeof *list->paths)) ||
        !(list->paths[list->count++] = sf_heap_copy(list->heap, path, strlen(path) + 1)))
        return SF_OUT_OF_MEMORY();
    return SFUMO_OK;
}

/* Brackets are no wildcards here. As in a shell, only a dot matches the dot that starts a name. */
static bool matches(const wchar_t *name, const wchar_t *pattern) {
    const wchar_t *after_star = NULL, *swallowed = NULL;
    if (*name == '.' && *pattern != '.')
        return false;
    while (*name) {
        if (*pattern == '*')
            after_star = ++pattern, swallowed = name;
        else if (*pattern == '?' || CompareStringOrdinal(name, 1, pattern, 1, true) == CSTR_EQUAL)
            name++, pattern++;
        else if (after_star)
            name = ++swallowed, pattern = after_star;
        else
            return false;
    }
    return !pattern[wcsspn(pattern, L"*")];
}

static sfumo_status add_matches(list *list, const char *path) {
    const char *wild = strpbrk(path + (strncmp(path, "\\\\?\\", 4) ? 0 : 4), "*?"), **names;
    if (!wild)
        return sf_stat_link(path).kind ? add(list, path) : SFUMO_OK;
    const char *rest = wild + strcspn(wild, "/\\");
    char head[PATH_MAX], match[PATH_MAX];
    sf_wide pattern, name;
    sf_format(head, sizeof head, "%.*s", (int)(rest - path), path);
    if (!sf_to_wide(sf_base_name(head), &pattern) ||
        sf_list_folder(sf_folder_of(head).text, list->heap, &names))
        return SFUMO_OK;
    for (int folder = (int)(sf_base_name(head) - head); *names; names++)
        if (!strpbrk(*names, "*?") && sf_to_wide(*names, &name) &&
            matches(name.text, pattern.text) &&
            sf_format(match, sizeof match, "%.*s%s%s", folder, head, *names, rest) < PATH_MAX)
            SF_TRY(add_matches(list, match));
    return SFUMO_OK;
}

sfumo_status sf_expand_wildcards(char ***paths, int *count, sf_heap *heap) {
    list list = {.heap = heap};
    for (int i = 0; i < *count; i++) {
        int before = list.count;
        if (strpbrk((*paths)[i], "*?"))
            SF_TRY(add_matches(&list, (*paths)[i]));
        if (list.count == before)
            SF_TRY(add(&list, (*paths)[i]));
    }
    *paths = list.paths;
    *count = list.count;
    return SFUMO_OK;
}
