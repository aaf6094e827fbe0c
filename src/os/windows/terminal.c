#include "os/terminal.h"

#include "os/windows/win32.h"

/* The C runtime's lock cannot be tried, so this one is taken before it. */
static CRITICAL_SECTION lock;

__attribute__((constructor)) static void create_lock(void) {
    InitializeCriticalSection(&lock);
}

/* _isatty() would also count NUL. */
bool sf_is_terminal(FILE *stream) {
    return GetConsoleMode(sf_handle_of(stream), &(DWORD){0});
}

int sf_terminal_width(FILE *stream) {
    CONSOLE_SCREEN_BUFFER_INFO screen;
    return GetConsoleScreenBufferInfo(sf_handle_of(stream), &screen)
               ? screen.srWindow.Right - screen.srWindow.Left + 1
               : 0;
}

/* fprintf() would write to stderr a byte at a time, which flickers and splits characters. */
static void take(FILE *stream) {
    static char buffer[4096];
    _lock_file(stream);
    if (stream == stderr)
        setvbuf(stream, buffer, _IOFBF, sizeof buffer);
}

void sf_lock_stream(FILE *stream) {
    EnterCriticalSection(&lock);
    take(stream);
}

bool sf_try_lock_stream(FILE *stream) {
    if (!TryEnterCriticalSection(&lock))
        return false;
    take(stream);
    return true;
}

void sf_unlock_stream(FILE *stream) {
    if (stream == stderr)
        setvbuf(stream, NULL, _IONBF, 0); /* which flushes it */
    _unlock_file(stream);
    LeaveCriticalSection(&lock);
}
