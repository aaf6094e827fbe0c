/* Copying past the cache, which takes whole cache lines. */
#pragma once

#include "cpu/kernels/common.h"

SF_INLINE void stream_line(char *to, const char *from) {
    REPEAT(i, SF_CACHE_LINE / VECTOR_BYTES)
        store_past_cache(to + i * VECTOR_BYTES, load_ints(from + i * VECTOR_BYTES));
}

static void stream(void *destination, const void *source, size_t size) {
    char *to = destination;
    const char *from = source;
    size_t at = SF_MIN(size, -(uintptr_t)to % SF_CACHE_LINE);
    __asm__("" : "+r"(at)); /* GCC would copy a few bytes by a slow string instruction */
    if (at)
        memcpy(to, from, at);
    for (; at + SF_CACHE_LINE <= size; at += SF_CACHE_LINE)
        stream_line(to + at, from + at);
    if (at < size)
        memcpy(to + at, from + at, size - at);
}

/* The processor cannot foresee the jumps between runs, so a later one is prefetched at an even
 * pace. Memory delivers an unbroken stream fastest, so that includes a gap no wider than the run.
 */
static void stream_runs(char *to, const char *from, ptrdiff_t pitch, ptrdiff_t run, int64_t count) {
    enum { LINE = SF_CACHE_LINE, AHEAD = 2048 };
    const ptrdiff_t ahead = sf_ceil_div(AHEAD, run),
                    fetched = pitch > run && pitch <= 2 * run ? pitch : run + LINE,
                    step = fetched / (run / LINE * 2 - 2);
    ptrdiff_t at = (ptrdiff_t)(-(uintptr_t)to % LINE);
    memcpy(to, from, (size_t)at);
    for (; --count; to += run, from += pitch) {
        /* Where two runs meet. It is stored early: a load from fresh stores would wait for them. */
        char seam[2 * LINE];
        memcpy(seam, from + run - LINE, LINE);
        memcpy(seam + LINE, from + pitch, LINE);
        const char *later = from + SF_MIN(ahead, count) * pitch;
        for (; at + LINE <= run; at += LINE) {
            REPEAT(i, 2)
                __builtin_prefetch(later + i * step);
            later += 2 * step;
            stream_line(to + at, from + at);
        }
        if (at < run) {
            stream_line(to + at, seam + LINE - (run - at));
            at += LINE;
        }
        at -= run;
    }
    stream(to + at, from + at, (size_t)(run - at));
}
