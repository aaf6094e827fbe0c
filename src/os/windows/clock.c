#include "os/clock.h"

#include "os/windows/win32.h"

double sf_now(void) {
    LARGE_INTEGER ticks, each_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&each_second);
    return (double)ticks.QuadPart / (double)each_second.QuadPart;
}

int64_t sf_calendar_time(void) {
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return sf_unix_time((int64_t)now.dwHighDateTime << 32 | now.dwLowDateTime);
}

/* Sleep() would take 16 ms at the least. */
void sf_sleep(double seconds) {
    enum { HIGH_RESOLUTION = 2 };
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    LARGE_INTEGER from_now = {.QuadPart = -(int64_t)(seconds * 1e7)};
    if (SetWaitableTimer(timer, &from_now, 0, NULL, NULL, false))
        WaitForSingleObject(timer, INFINITE);
    CloseHandle(timer);
}
