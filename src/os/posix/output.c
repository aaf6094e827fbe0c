/* Outputs that appear whole or not at all. One is written with no name, so that even a killed
 * process leaves nothing; or under a hidden name, where the file system cannot do that. */
#include "os/output.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/stamp.h"
#include "base/text.h"
#include "os/attributes.h"
#include "os/process.h"

#define OPEN_FILES "/proc/self/fd"

SF_STATIC_MUTEX(lock);
static sf_output *hidden_outputs;

static int folder_length(const sf_output *output) {
    return (int)(sf_base_name(output->path) - output->path);
}

/* A replacement is private until it has the old file's access. libtiff reads back what it wrote.
 * Returns 0 or an errno. */
static int create(sf_output *output, const char *path, int flags) {
    int file = open(path, flags | O_RDWR | O_CLOEXEC, output->replaces ? 0600 : 0666);
    if (file < 0)
        return errno;
    if ((output->stream = fdopen(file, "wb")))
        return 0;
    close(file);
    if (flags & O_CREAT)
        unlink(path);
    return ENOMEM;
}

static bool open_unnamed(sf_output *output) {
    return output->unnamed = !access(OPEN_FILES, X_OK) &&
                             !create(output, sf_folder_of(output->path).text, O_TMPFILE);
}

/* Creates the file at a path that must be new, or gives it that name. Returns 0 or an errno. */
static int appear_as(sf_output *output, const char *path) {
    if (!output->unnamed)
        return create(output, path, O_CREAT | O_EXCL);
    char handle[64];
    sf_format(handle, sizeof handle, OPEN_FILES "/%d", fileno(output->stream));
    return linkat(AT_FDCWD, handle, AT_FDCWD, path, AT_SYMLINK_FOLLOW) ? errno : 0;
}

static int appear_hidden(sf_output *output) {
    static unsigned serial;
    int error = EEXIST;
    pthread_mutex_lock(&lock);
    while (error == EEXIST)
        error = sf_format(output->hidden, PATH_MAX, "%.*s.sfumo-%ld-%u.tmp", folder_length(output),
                          output->path, (long)getpid(), serial++) < PATH_MAX
                    ? appear_as(output, output->hidden)
                    : ENAMETOOLONG;
    if (error) {
        *output->hidden = 0;
    } else {
        output->next = hidden_outputs;
        hidden_outputs = output;
    }
    pthread_mutex_unlock(&lock);
    return error;
}

static void forget_hidden(const sf_output *output) {
    pthread_mutex_lock(&lock);
    sf_output **link = &hidden_outputs;
    while (*link != output)
        link = &(*link)->next;
    *link = output->next;
    pthread_mutex_unlock(&lock);
}

void sf_abandon_outputs(void) {
    pthread_mutex_lock(&lock);
    for (const sf_output *output = hidden_outputs; output; output = output->next)
        unlink(output->hidden);
}

static sfumo_status outcome(int error) {
    return error ? sf_fail_system("write", error) : SFUMO_OK;
}

sfumo_status sf_output_open(sf_output *output, const char *path) {
    *output = (sf_output){.stream = strcmp(path, "-") ? NULL : stdout};
    if (output->stream)
        return SFUMO_OK;
    struct stat old;
    bool exists = output->replaces = !stat(path, &old);
    if (!exists && errno != ENOENT)
        return outcome(errno);
    if (exists && !S_ISREG(old.st_mode))
        return outcome((output->stream = fopen(path, "wbe")) ? 0 : errno);
    if (exists && access(path, W_OK)) /* renaming would replace a protected file too */
        return outcome(errno);
    bool resolved = exists && realpath(path, output->path); /* a link then leads to the new file */
    if (!resolved && sf_format(output->path, PATH_MAX, "%s", path) >= PATH_MAX)
        return outcome(ENAMETOOLONG);
    if (!open_unnamed(output))
        SF_TRY(outcome(appear_hidden(output)));
    sf_apply_stamp(output->stream);
    sfumo_status status = exists ? sf_inherit_attributes(path, output->stream) : SFUMO_OK;
    return status ? sf_output_close(output, status) : SFUMO_OK;
}

/* Cuts a path back to the first name in it that is missing. Returns 0 or an errno. */
static int cut_to_first_missing(char *path) {
    for (char *slash; (slash = strrchr(path, '/')) && slash > path; *slash = 0) {
        if (strlen(slash + 1) > NAME_MAX)
            return ENAMETOOLONG;
        if (!access(sf_folder_of(path).text, F_OK) || errno != ENOENT)
            break;
    }
    return 0;
}

/* Only trying tells for sure. A pipe is not tried, as its reader would take that for the end. */
sfumo_status sf_check_output(const char *path, bool makes_folders) {
    struct stat about;
    if (!strcmp(path, "-"))
        return SFUMO_OK;
    if (!stat(path, &about) && !S_ISREG(about.st_mode))
        return outcome(S_ISDIR(about.st_mode) ? EISDIR : access(path, W_OK) ? errno : 0);
    char first[PATH_MAX];
    if (sf_format(first, sizeof first, "%s", path) >= PATH_MAX)
        return outcome(ENAMETOOLONG);
    SF_TRY(outcome(makes_folders ? cut_to_first_missing(first) : 0));
    sf_output trial;
    SF_TRY(sf_output_open(&trial, first));
    sf_output_close(&trial, SFUMO_IO_ERROR); /* any failure discards it */
    return SFUMO_OK;
}

sfumo_status sf_output_close(sf_output *output, sfumo_status status) {
    /* A failed write is the cause of whatever the encoder reported. */
    if (fflush(output->stream) || ferror(output->stream))
        status = sf_fail_system("write", errno);
    if (!status && output->unnamed) { /* only renaming can replace a file */
        int error = appear_as(output, output->path);
        status = outcome(error == EEXIST ? appear_hidden(output) : error);
    }
    if (output->stream != stdout && fclose(output->stream) && !status)
        status = outcome(errno);
    if (!*output->hidden)
        return status;
    if (!status && rename(output->hidden, output->path))
        status = outcome(errno);
    if (status)
        unlink(output->hidden);
    forget_hidden(output);
    return status;
}
