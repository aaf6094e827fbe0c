/* A layer over a real OpenCL runtime that makes one of its devices as strict as an FPGA board.
 * Link it, or put it in LD_PRELOAD. It reads these at each call:
 *
 *   STRICT_BOARD     part of the name of the platform whose devices become boards
 *   STRICT_HANG      part of a kernel's name: on any device, it waits for strict_release()
 *   STRICT_THREADS   on any device, the largest work-group that a kernel may have
 *   STRICT_MEMORY    a board refuses buffers of more bytes than this
 *   STRICT_VAGUE     if set, it does so with CL_OUT_OF_RESOURCES
 *   STRICT_GPU       "VENDOR UNITS MHZ": every device reports itself as such a GPU
 *   STRICT_SOURCES   a folder, which gets a copy of each program that is compiled
 *
 * A call that breaks a rule fails, and the rule is printed on standard error. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#pragma GCC visibility push(default)

/* Of boards only. */
typedef struct strict_counts {
    atomic_int programs, buffers, launches, violations;
    const char *rule; /* the latest that was broken */
} strict_counts;

strict_counts *strict_record(void);

/* Makes every device give this answer to clGetDeviceInfo(), until the next call. 0 asks nothing. */
void strict_answer(unsigned what, const void *value, size_t size);

/* Lets the hung kernels run. */
void strict_release(void);

#pragma GCC visibility pop
