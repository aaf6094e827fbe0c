#include "os/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/descriptor.h"

/* Returns 0 or an errno. The program takes the signals that this process blocks. */
static int spawn(const char *const *words, sf_piping piping, int far_end, sf_child *child) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    for (int stream = STDIN_FILENO; stream <= STDOUT_FILENO; stream++)
        if (piping == (stream == STDIN_FILENO ? SF_PIPE_TO : SF_PIPE_FROM))
            posix_spawn_file_actions_adddup2(&files, far_end, stream);
        else
            posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&files, child->messages, STDERR_FILENO);

    posix_spawnattr_t settings;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&settings);
    posix_spawnattr_setsigmask(&settings, &none);
    posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGMASK);

    pid_t process;
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no exit status to wait for */
    int error = posix_spawnp(&process, *words, &files, &settings, (char *const *)words, environ);
    child->process = error ? 0 : process;
    posix_spawnattr_destroy(&settings);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static int spawn_with_pipe(const char *const *words, sf_piping piping, sf_child *child) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return errno;
    const bool writes = piping == SF_PIPE_TO;
    child->pipe = fdopen(ends[writes], writes ? "wb" : "rb");
    int error = child->pipe ? spawn(words, piping, ends[!writes], child) : ENOMEM;
    close(ends[!writes]);
    if (error)
        child->pipe ? fclose(child->pipe) : close(ends[writes]);
    return error;
}

sfumo_status sf_start_child(const char *const *words, sf_piping piping, sf_child *child) {
    *child = (sf_child){.messages = sf_open_memory_file()};
    int error = child->messages < 0 ? errno
                : piping            ? spawn_with_pipe(words, piping, child)
                                    : spawn(words, piping, -1, child);
    if (!error)
        return SFUMO_OK;
    if (child->messages >= 0)
        sf_close_descriptor(child->messages);
    *child = (sf_child){0};
    return SF_FAIL(SFUMO_IO_ERROR, "cannot run %s: %s", *words, strerror(error));
}

bool sf_end_child(sf_child *child, bool kills, char *messages, size_t size) {
    *messages = 0;
    if (!child->process)
        return true;
    if (kills)
        kill((pid_t)child->process, SIGKILL);
    if (child->pipe)
        fclose(child->pipe);
    int status = -1;
    while (waitpid((pid_t)child->process, &status, 0) < 0 && errno == EINTR)
        ;
    int64_t length = sf_read_descriptor(child->messages, 0, messages, size - 1);
    messages[SF_MAX(length, 0)] = 0;
    sf_close_descriptor(child->messages);
    *child = (sf_child){0};
    return !status;
}
