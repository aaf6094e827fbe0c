/* What the tests use of POSIX and GNU, beyond src/os/windows/libc.h. It comes before each of them.
 */
#pragma once

#include <fenv.h>
#include <stdlib.h>
#include <xmmintrin.h>

/* MinGW's headers take two names that the tests have other uses for. */
#define tell tell_position
#include <io.h>
#undef tell
#undef UNALIGNED

#define _SC_PAGESIZE 0 /* NOLINT */

static inline long sysconf(int page_size) {
    (void)page_size;
    return 4096;
}

static inline int unsetenv(const char *name) {
    return _putenv_s(name, "");
}

static inline int fegetexcept(void) {
    return (int)(~_mm_getcsr() & _MM_MASK_MASK);
}

static inline void feenableexcept(int all) {
    (void)all;
    _mm_setcsr(_mm_getcsr() & ~(unsigned)(_MM_MASK_MASK | _MM_EXCEPT_MASK));
}

/* MinGW's own would leave the vector unit as it is. */
#define fesetenv(environment) (fesetenv(environment), _mm_setcsr(_MM_MASK_MASK))
