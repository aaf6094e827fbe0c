#include "base/stamp.h"

#include "os/attributes.h"
#include "os/path.h"

static _Thread_local const sf_stamp *threads_stamp;

/* Archives and copies restore sizes and modification times, so those two could be another file's.
 * The device's number is left out, as it differs among the machines that share a file system. */
sf_stamp sf_stamp_for(const char *input, uint64_t recipe) {
    const char *name = sf_base_name(input);
    sf_stamp stamp = {sf_hash(SF_HASH_SEED, name, strlen(name))};
    sf_file_info file = sf_stat(input);
    if (!strcmp(input, "-") || file.kind != SF_REGULAR_FILE)
        return stamp;
    file.identity.device = 0;
    stamp.work = sf_hash(recipe, &file.identity, sizeof file.identity);
    return stamp;
}

static bool read_stamp(const char *path, sf_stamp *stamp) {
    return sf_get_attribute(path, SF_STAMP_ATTRIBUTE, stamp, sizeof *stamp);
}

bool sf_is_up_to_date(const char *path, const sf_stamp *stamp) {
    sf_stamp found;
    return stamp->work && read_stamp(path, &found) && !memcmp(&found, stamp, sizeof found);
}

bool sf_is_made_from(const char *path, const sf_stamp *stamp) {
    sf_stamp found;
    return read_stamp(path, &found) && found.name == stamp->name;
}

bool sf_cannot_be_stamped(const char *path) {
    return sf_cannot_hold_attribute(path, SF_STAMP_ATTRIBUTE);
}

void sf_stamp_outputs(const sf_stamp *stamp) {
    threads_stamp = stamp;
}

/* A failure costs only that the output is made again. */
void sf_apply_stamp(FILE *stream) {
    if (threads_stamp && threads_stamp->name)
        sf_set_attribute(stream, SF_STAMP_ATTRIBUTE, threads_stamp, sizeof *threads_stamp);
}
