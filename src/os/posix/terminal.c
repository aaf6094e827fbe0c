#include "os/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

bool sf_is_terminal(FILE *stream) {
    return isatty(fileno(stream));
}

int sf_terminal_width(FILE *stream) {
    struct winsize window = {0};
    ioctl(fileno(stream), TIOCGWINSZ, &window);
    return window.ws_col;
}

void sf_lock_stream(FILE *stream) {
    flockfile(stream);
}

bool sf_try_lock_stream(FILE *stream) {
    return !ftrylockfile(stream);
}

void sf_unlock_stream(FILE *stream) {
    funlockfile(stream);
}
