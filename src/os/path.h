/* The names of files, and the folders that hold them. */
#pragma once

#include <limits.h>

#include "base/memory.h"

/* Between the names of a path, and between the paths in an environment variable. A slash serves on
 * every system. On Windows, paths are UTF-8. */
#ifdef _WIN32
#define SF_SEPARATOR '\\'
#define SF_PATH_LIST_SEPARATOR ';'
#else
#define SF_SEPARATOR '/'
#define SF_PATH_LIST_SEPARATOR ':'
#endif

static inline bool sf_is_separator(char c) {
    return c == '/' || c == SF_SEPARATOR;
}

const char *sf_base_name(const char *path);

/* Whether a name can follow it at once: it is empty, or ends in a separator. */
static inline bool sf_ends_in_separator(const char *path) {
    return !*sf_base_name(path);
}

/* As strcmp(), but 0 for two spellings of one path. Windows minds neither case nor the slant. */
int sf_compare_paths(const char *a, const char *b);

/* The folder that a path's last name is in: "a/." for "a/b", and "." for "b". */
typedef struct sf_path {
    char text[PATH_MAX];
} sf_path;
sf_path sf_folder_of(const char *path);

/* The absolute path without links. On failure, errno says why. */
bool sf_real_path(const char *path, char real[PATH_MAX]);

/* What makes a path absolute when put before it: the current folder and a separator, or nothing. */
sf_path sf_absolute_prefix(const char *path);

/* The path of a file that `owner` names. Refuses a name that leads out of the owner's folder,
 * unless both are links into one folder of blobs. */
sfumo_status sf_path_beside(const char *owner, const char *name, char path[PATH_MAX]);

/* The file that the program was started as. If that is a link, it is not followed. */
sf_path sf_program_path(void);

/* The folder for the files that sfumo keeps to save time. It may not exist yet. */
bool sf_find_cache_folder(char folder[PATH_MAX]);

/* The folder for the user's own files, such as models. It may not exist. */
bool sf_find_data_folder(char folder[PATH_MAX]);

/* As getenv(), for a variable that holds paths. The value may lie in `heap`. */
const char *sf_get_variable(const char *name, sf_heap *heap);

/* Creates a folder and those above it. */
sfumo_status sf_make_folders(const char *path);

/* The names in a folder, sorted, without "." and "..". The list ends with NULL. */
sfumo_status sf_list_folder(const char *path, sf_heap *heap, const char ***names);
