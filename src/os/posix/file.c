#include "os/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static int64_t nanoseconds(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static sf_file_info info_of(const struct stat *about) {
    return (sf_file_info){S_ISREG(about->st_mode)   ? SF_REGULAR_FILE
                          : S_ISDIR(about->st_mode) ? SF_FOLDER
                          : S_ISLNK(about->st_mode) ? SF_LINK
                                                    : SF_SPECIAL_FILE,
                          {about->st_dev, about->st_ino, (uint64_t)about->st_size,
                           nanoseconds(about->st_mtim), nanoseconds(about->st_ctim)}};
}

sf_file_info sf_stat(const char *path) {
    struct stat about;
    return stat(path, &about) ? (sf_file_info){0} : info_of(&about);
}

sf_file_info sf_stat_link(const char *path) {
    struct stat about;
    return lstat(path, &about) ? (sf_file_info){0} : info_of(&about);
}

sf_file_info sf_stat_stream(FILE *stream) {
    struct stat about;
    return fstat(fileno(stream), &about) ? (sf_file_info){0} : info_of(&about);
}

FILE *sf_open_to_read(const char *path) {
    return fopen(path, "rbe");
}

FILE *sf_as_binary(FILE *stream) {
    return stream;
}

int64_t sf_tell(FILE *stream) {
    return ftello(stream);
}

bool sf_seek(FILE *stream, int64_t offset) {
    return !fseeko(stream, offset, SEEK_SET);
}

void sf_touch(const char *path) {
    utimensat(AT_FDCWD, path, NULL, 0);
}

void sf_remove_file(const char *path) {
    unlink(path);
}
