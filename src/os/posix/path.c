#include "os/path.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

const char *sf_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int sf_compare_paths(const char *a, const char *b) {
    return strcmp(a, b);
}

sf_path sf_folder_of(const char *path) {
    sf_path folder;
    sf_format(folder.text, sizeof folder.text, "%.*s.", (int)(sf_base_name(path) - path), path);
    return folder;
}

bool sf_real_path(const char *path, char real[PATH_MAX]) {
    return realpath(path, real);
}

sf_path sf_program_path(void) {
    const char *started = (const char *)getauxval(AT_EXECFN); /* NOLINT: it is an address */
    sf_path path;
    sf_format(path.text, sizeof path.text, "%s", started ? started : "");
    return path;
}

sf_path sf_absolute_prefix(const char *path) {
    sf_path prefix;
    if (*path == '/' || !getcwd(prefix.text, sizeof prefix.text - 1))
        *prefix.text = 0;
    else
        memcpy(strchr(prefix.text, 0), "/", sizeof "/");
    return prefix;
}

const char *sf_get_variable(const char *name, sf_heap *heap) {
    (void)heap;
    return getenv(name);
}

static bool find_within(const char *variable, const char *rest, char folder[PATH_MAX]) {
    const char *base = secure_getenv(variable);
    return base && *base && sf_format(folder, PATH_MAX, "%s%s", base, rest) < PATH_MAX;
}

bool sf_find_cache_folder(char folder[PATH_MAX]) {
    return find_within("SFUMO_CACHE_DIR", "", folder) ||
           find_within("XDG_CACHE_HOME", "/sfumo", folder) ||
           find_within("HOME", "/.cache/sfumo", folder);
}

bool sf_find_data_folder(char folder[PATH_MAX]) {
    return find_within("XDG_DATA_HOME", "/sfumo", folder) ||
           find_within("HOME", "/.local/share/sfumo", folder);
}

sfumo_status sf_make_folders(const char *path) {
    char folder[PATH_MAX];
    if (sf_format(folder, sizeof folder, "%s", path) >= PATH_MAX)
        return sf_fail_system("create the folder", ENAMETOOLONG);
    for (size_t end = 1, length = strlen(path); end <= length; end++) {
        if (path[end] && path[end] != '/')
            continue;
        folder[end] = 0;
        if (mkdir(folder, 0777) && errno != EEXIST)
            return sf_fail_system("create the folder", errno);
        folder[end] = path[end];
    }
    return SFUMO_OK;
}

static int is_below(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

sfumo_status sf_list_folder(const char *path, sf_heap *heap, const char ***names) {
    struct dirent **entries;
    int count = scandir(path, &entries, is_below, alphasort);
    if (count < 0)
        return sf_fail_system("read", errno);
    bool fits = (*names = sf_heap_new(heap, (size_t)count + 1, sizeof **names));
    for (int i = 0; i < count; free(entries[i++])) {
        const char *name = entries[i]->d_name;
        fits = fits && ((*names)[i] = sf_heap_copy(heap, name, strlen(name) + 1));
    }
    free(entries);
    return fits ? SFUMO_OK : SF_OUT_OF_MEMORY();
}
