/* Signals. Only a program may take them, never the library. */
#pragma once

/* From here on, Ctrl-C and other requests to end call `clean_up`, on a thread of its own, before
 * they end the process. A write to a closed pipe, or past the limit on a file's size, fails as any
 * other does. Call it before any thread starts. */
void sf_take_signals(void (*clean_up)(void));
