/* The tile registers of Intel's AMX, which a process must ask the system for. */
#pragma once

#include <stdbool.h>

/* Returns whether all threads of the process, and of its forks, may now use them. Signal frames
 * then grow by 8 KiB: the system refuses if a thread has too small a stack for signals, and later
 * refuses such stacks. So ask only when there is work for them. The first answer stands. */
bool sf_ask_for_tile_registers(void);
