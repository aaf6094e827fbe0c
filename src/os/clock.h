/* Clocks. */
#pragma once

#include <stdint.h>

/* Seconds on a clock that never jumps. */
double sf_now(void);

/* Nanoseconds on the calendar's clock, by which files are dated. */
int64_t sf_calendar_time(void);

/* A signal may cut it short. */
void sf_sleep(double seconds);
