#include "base/stamp.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/file.h"

static _Thread_local const sf_stamp *threads_stamp;

/* Archives and copies restore sizes and modification times, so those two could be another file's.
 * The device's number is left out, as it differs among the machines that share a file system. */
sf_stamp sf_stamp_for(const char *input, uint64_t recipe) {
    const char *name = sf_base_name(input);
    sf_stamp stamp = {sf_hash(SF_HASH_SEED, name, strlen(name))};
    struct stat about;
    if (!strcmp(input, "-") || stat(input, &about) || !S_ISREG(about.st_mode))
        return stamp;
    int64_t state[] = {(int64_t)about.st_ino, about.st_size,        about.st_mtim.tv_sec,
                       about.st_mtim.tv_nsec, about.st_ctim.tv_sec, about.st_ctim.tv_nsec};
    stamp.work = sf_hash(recipe, state, sizeof state);
    return stamp;
}

static bool read_stamp(const char *path, sf_stamp *stamp) {
    return getxattr(path, SF_STAMP_ATTRIBUTE, stamp, sizeof *stamp) == sizeof *stamp;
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
    return getxattr(path, SF_STAMP_ATTRIBUTE, NULL, 0) < 0 && errno == ENOTSUP;
}

void sf_stamp_outputs(const sf_stamp *stamp) {
    threads_stamp = stamp;
}

/* A failure costs only that the output is made again. */
void sf_apply_stamp(int file) {
    if (threads_stamp && threads_stamp->name)
        fsetxattr(file, SF_STAMP_ATTRIBUTE, threads_stamp, sizeof *threads_stamp, 0);
}
