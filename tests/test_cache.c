/* The disk cache of compiled kernels. */
#include <unistd.h>

#include "gpu/cache.h"
#include "support.h"

static char folder[PATH_MAX];

static void use_new_folder(void) {
    static int serial;
    sf_format(folder, sizeof folder, "%s/%d/not yet made", scratch_folder(), serial++);
    setenv("SFUMO_CACHE_DIR", folder, true);
}

static sf_bytes only_entry(char path[PATH_MAX]) {
    sf_heap heap = {0};
    const char **names;
    sf_bytes entry;
    assert_ok(sf_list_folder(folder, &heap, &names));
    assert_true(names[0] && !names[1]);
    sf_format(path, PATH_MAX, "%s/%s", folder, *names);
    sf_heap_free(&heap);
    assert_ok(sf_read_file(path, SF_ANY_SIZE, &entry));
    return entry;
}

static void overwrite(const char *path, const uint8_t *data, size_t size) {
    sf_output output;
    assert_ok(sf_output_open(&output, path));
    fwrite(data, 1, size, output.stream);
    assert_ok(sf_output_close(&output, SFUMO_OK));
}

static bool is_cached(const char *key) {
    sf_bytes binary = {0};
    bool found = sf_cache_read(key, &binary);
    if (found)
        assert_string_equal((const char *)binary.data, "machine code");
    free(binary.data);
    return found;
}

static void store(const char *key, int64_t capacity) {
    sf_cache_write(key, &(sf_bytes){(uint8_t *)"machine code", 12}, capacity);
    usleep(20000); /* file times are coarse */
}

static void any_damage_is_a_miss(void **state) {
    (void)state;
    char path[PATH_MAX];
    use_new_folder();
    store("key", SF_CACHE_BYTES);
    assert_true(is_cached("key"));
    assert_false(is_cached("key2"));
    sf_bytes entry = only_entry(path);
    for (size_t at = 0; at < entry.size; at++) {
        overwrite(path, entry.data, at);
        assert_false(is_cached("key"));
        entry.data[at] ^= 0x10;
        overwrite(path, entry.data, entry.size);
        assert_false(is_cached("key"));
        entry.data[at] ^= 0x10;
    }
    free(entry.data);
}

static void the_least_recently_used_go_first(void **state) {
    (void)state;
    enum { TWO_ENTRIES = 2 * (8 + 2 + 12) };
    char other[PATH_MAX + 16];
    use_new_folder();
    store("a", TWO_ENTRIES);
    sf_format(other, sizeof other, "%s/notes.txt", folder);
    overwrite(other, (const uint8_t *)folder, 100);
    store("b", TWO_ENTRIES);
    assert_true(is_cached("a"));
    usleep(20000);
    store("c", TWO_ENTRIES);
    assert_false(is_cached("b"));
    assert_true(is_cached("a") && is_cached("c"));
    assert_int_equal(access(other, F_OK), 0);
}

/* Opens the device anew, checks a result, and says whether that took the compiler. */
static bool compiles_to_run(const char *name) {
    sfumo_device *device = open_device(name, (sfumo_device_options){0});
    uint8_t pixels[] = {1, 3, 5, 7};
    sfumo_tensor picture = sfumo_picture(pixels, SFUMO_U8, 4, 1, 1, 0);
    assert_ok(sfumo_apply(device, &picture, &picture, "slice --index ':, ::-1'"));
    assert_memory_equal(pixels, ((uint8_t[]){7, 5, 3, 1}), sizeof pixels);
    assert_int_equal(device->counts.compiled + device->counts.loaded_from_disk, 1);
    bool compiled = device->counts.compiled;
    sfumo_device_close(device);
    return compiled;
}

static void a_bad_cache_costs_only_time(void **state) {
    char path[PATH_MAX];
    use_new_folder();
    assert_true(compiles_to_run(*state));
    assert_false(compiles_to_run(*state));

    sf_bytes entry = only_entry(path);
    entry.data[entry.size - 100] ^= 1;
    overwrite(path, entry.data, entry.size);
    free(entry.data);
    assert_true(compiles_to_run(*state));
    assert_false(compiles_to_run(*state));

    setenv("SFUMO_CACHE_DIR", path, true); /* a file, so nothing can be written under it */
    assert_true(compiles_to_run(*state));
}

int main(void) {
    const struct CMUnitTest general[] = {cmocka_unit_test(any_damage_is_a_miss),
                                         cmocka_unit_test(the_least_recently_used_go_first)};
    const struct CMUnitTest on_devices[] = {cmocka_unit_test(a_bad_cache_costs_only_time)};
    int failures = cmocka_run_group_tests(general, NULL, NULL);
    return failures + run_on_each_device(GPUS, on_devices, SF_COUNT(on_devices)) != 0;
}
