/* An entry is a checksum of the rest, the whole key with its zero byte, and the binary. Drivers can
 * crash on a damaged binary, so they only see one that has passed both checks. */
#include "gpu/cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define SUFFIX ".sfumo-kernel"

static bool find_entry(const char *key, char folder[PATH_MAX], char path[PATH_MAX]) {
    return sf_find_cache_folder(folder) &&
           sf_format(path, PATH_MAX, "%s/%016" PRIx64 SUFFIX, folder,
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
    sf_touch(path); /* marks it as used */
    *binary = (sf_bytes){memmove(entry.data, entry.data + head, entry.size - head + 1),
                         entry.size - head};
    return true;
}

typedef struct entry {
    const char *path;
    sf_identity file;
} entry;

static int latest_first(const void *a, const void *b) {
    int64_t first = ((const entry *)a)->file.modified, second = ((const entry *)b)->file.modified;
    return (first < second) - (first > second);
}

static void trim(const char *folder, int64_t capacity, sf_heap *heap) {
    const char **names;
    if (sf_list_folder(folder, heap, &names))
        return;
    entry *entries = NULL;
    int count = 0;
    for (; *names; names++) {
        if (strlen(*names) != 16 + strlen(SUFFIX) || strcmp(*names + 16, SUFFIX) != 0)
            continue;
        size_t size = strlen(folder) + strlen(*names) + sizeof "/";
        char *path = sf_heap_new(heap, size, 1);
        if (!path || !(entries = sf_heap_grow(heap, entries, count, sizeof *entries)))
            return;
        sf_format(path, size, "%s/%s", folder, *names);
        entries[count++] = (entry){path, sf_identify(path)};
    }
    if (count)
        qsort(entries, (size_t)count, sizeof *entries, latest_first);
    for (int i = 0; i < count; i++)
        if ((capacity -= (int64_t)entries[i].file.size) < 0)
            sf_remove_file(entries[i].path);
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
    sf_heap heap = {0};
    trim(folder, capacity, &heap);
    sf_heap_free(&heap);
}
