/* Results are defined in the default floating-point mode: round to nearest, keep denormals, and
 * trap on nothing. The caller's thread may be in any other. */
#pragma once

#include <fenv.h>

#include "base/base.h"

typedef struct sf_float_mode {
    bool is_saved;
    fenv_t callers;
    unsigned mxcsr; /* x86's vector mode, which MinGW's fesetenv() leaves alone */
} sf_float_mode;

enum { SF_DEFAULT_MXCSR = 0x1f80 };

static inline unsigned sf_swap_mxcsr(unsigned mxcsr) {
#if defined(__x86_64__)
    unsigned old = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(mxcsr);
    return old;
#else
    return mxcsr;
#endif
}

/* Reading the control registers takes a few cycles, and saving the environment hundreds. */
static inline bool sf_is_default_float_mode(void) {
#if defined(__x86_64__)
    enum { SSE_FLAGS = 0x3f, X87_DEFAULT = 0x37f };
    enum { X87_EXTENDED = 0x100 }; /* Windows starts without that precision */
    uint16_t x87;                  /* strtod() and printf() round by this one */
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (__builtin_ia32_stmxcsr() & ~SSE_FLAGS) == SF_DEFAULT_MXCSR &&
           (x87 | X87_EXTENDED) == X87_DEFAULT;
#elif defined(__aarch64__)
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return !control;
#else
    return false;
#endif
}

static inline void sf_enter_float_mode(sf_float_mode *mode) {
    mode->is_saved = !sf_is_default_float_mode();
    if (mode->is_saved) {
        fegetenv(&mode->callers);
        mode->mxcsr = sf_swap_mxcsr(SF_DEFAULT_MXCSR);
        fesetenv(FE_DFL_ENV);
    }
}

static inline void sf_leave_float_mode(const sf_float_mode *mode) {
    if (mode->is_saved) {
        fesetenv(&mode->callers);
        sf_swap_mxcsr(mode->mxcsr);
    }
}

/* Puts this thread in the default mode until the enclosing block ends. Every way into the library
 * that computes with floats starts with it. */
#define SF_USE_DEFAULT_FLOAT_MODE()                                         \
    __attribute__((cleanup(sf_leave_float_mode))) sf_float_mode float_mode; \
    sf_enter_float_mode(&float_mode)
