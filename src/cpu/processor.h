/* What the processor is. It is asked only once, as that is slow in a virtual machine. */
#pragma once

#include <stdbool.h>

enum {
    SF_HAS_AVX2 = 1,
    SF_HAS_AVX512 = 2,
    SF_HAS_AVX512_BF16 = 4,
    SF_HAS_AMX = 8,
    SF_HAS_AVX512_VNNI = 16,
    SF_HAS_FAST_L3 = 32, /* a core writes to it quicker than past it, as on AMD's since Zen 3 */
};

/* Whether it has all of these, and the system saves their registers. For AMX, see os/amx.h. */
bool sf_processor_has(unsigned features);

const char *sf_processor_name(void);
