/* An entry is a checksum of the rest, the whole key with its zero byte, and the binary. Drivers can
 * crash on a damaged binary, so they only see one that has passed both checks. */
#include "gpu/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

#define SUFFIX ".sfumo-kernel"

static bool find_folder(char folder[PATH_MAX]) {
    static const char *const places[][2] = {
        {"SFUMO_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/sfumo"}, {"HOME", "/.cache/sfumo"}};
    for (int i = 0; i < SF_COUNT(places); i++) {
        const char *base = secure_getenv(places[i][0]);
        if (base && *base)
            return sf_format(folder, PATH_MAX, "%s%s", base, places[i][1]) < PATH_MAX;
    }
    return false;
}

static bool find_entry(const char *key, char folder[PATH_MAX], char path[PATH_MAX]) {
    return find_folder(folder) && sf_format(path, PATH_MAX, "%s/%016" PRIx64 SUFFIX, folder,
                                            sf_hash(SF_HASH_SEED, key, strlen(key))) < PATH_MAX;
}

bool sf_cache_read(const char *key, sf_bytes *binary) {
    char folder[PATH_MAX], path[PATH_MAX];
    sf_bytes entry;
    if (!find_entry(key, folder, path) || sf_read_file(path, SF_ANY_SIZE, &entry))
        return false;
    uint64_t checksum;
    size_t key_size = strlen(key) + 1, head = sizeof checksum + key_size;
    bool sound = entry.size > head && !memcmp(entry.data + sizeof checksum, key, key_size);
    if (sound) {
        checksum =
            sf_hash(SF_HASH_SEED, entry.data + sizeof checksum, entry.size - sizeof checksum);
        sound = !memcmp(entry.data, &checksum, sizeof checksum);
    }
    if (!sound) {
        free(entry.data);
        return false;
    }
    utimensat(AT_FDCWD, path, NULL, 0); /* marks it as used */
    *binary = (sf_bytes){memmove(entry.data, entry.data + head, entry.size - head + 1),
                         entry.size - head};
    return true;
}

typedef struct entry {
    char name[32];
    int64_t size;
    double used;
} entry;

static int latest_first(const void *a, const void *b) {
    double first = ((const entry *)a)->used, second = ((const entry *)b)->used;
    return (first < second) - (first > second);
}

static void trim(const char *path, int64_t capacity) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    sf_heap heap = {0};
    entry *entries = NULL;
    int count = 0;
    for (const struct dirent *file; (file = readdir(folder));) {
        struct stat about;
        if (strlen(file->d_name) != 16 + strlen(SUFFIX) || strcmp(file->d_name + 16, SUFFIX) != 0 ||
            fstatat(dirfd(folder), file->d_name, &about, 0))
            continue;
        entry *grown = sf_heap_grow(&heap, entries, count, sizeof *entries);
        if (!grown)
            break;
        entries = grown;
        entries[count] =
            (entry){.size = about.st_size,
                    .used = (double)about.st_mtim.tv_sec + (double)about.st_mtim.tv_nsec * 1e-9};
        sf_format(entries[count++].name, sizeof entries->name, "%s", file->d_name);
    }
    if (count)
        qsort(entries, (size_t)count, sizeof *entries, latest_first);
    for (int i = 0; i < count; i++)
        if ((capacity -= entries[i].size) < 0)
            unlinkat(dirfd(folder), entries[i].name, 0);
    sf_heap_free(&heap);
    closedir(folder);
}

void sf_cache_write(const char *key, const sf_bytes *binary, int64_t capacity) {
    char folder[PATH_MAX], path[PATH_MAX];
    sf_output output;
    if (!find_entry(key, folder, path) || sf_make_folders(folder) || sf_output_open(&output, path))
        return;
    size_t key_size = strlen(key) + 1;
    uint64_t checksum = sf_hash(sf_hash(SF_HASH_SEED, key, key_size), binary->data, binary->size);
    fwrite(&checksum, sizeof checksum, 1, output.stream);
    fwrite(key, 1, key_size, output.stream);
    fwrite(binary->data, 1, binary->size, output.stream);
    sf_output_close(&output, SFUMO_OK);
    trim(folder, capacity);
}
