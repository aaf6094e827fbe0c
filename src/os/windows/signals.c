#include "os/signals.h"

#include "os/windows/win32.h"

static void (*on_signal)(void);

/* It runs on a new thread. The status tells a batch file what happened. */
static BOOL WINAPI take_event(DWORD event) {
    (void)event;
    on_signal();
    sf_restore_console();
    return TerminateProcess(GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
}

void sf_take_signals(void (*clean_up)(void)) {
    on_signal = clean_up;
    SetConsoleCtrlHandler(take_event, true);
}
