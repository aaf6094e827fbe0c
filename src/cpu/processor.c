#include "cpu/processor.h"

#include <string.h>

#include "base/text.h"
#include "os/thread.h"

static unsigned found;
static char name[49] = "processor";

#if defined(__x86_64__)
#include <cpuid.h>

static void read_name(void) {
    unsigned words[4][4] = {0};
    for (unsigned i = 0; i < 3; i++)
        __cpuid(0x80000002 + i, words[i][0], words[i][1], words[i][2], words[i][3]);
    const char *start = sf_skip_space((const char *)words);
    int length = (int)strlen(start);
    while (length && sf_is_space(start[length - 1]))
        length--;
    if (length)
        sf_format(name, sizeof name, "%.*s", length, start);
}

/* The builtin also asks whether the system saves the registers. */
static void inquire(void) {
    enum { AMX_BF16_AND_TILES = 1 << 22 | 1 << 24 };
    enum { ZEN_3 = 0x19 - 0xf }; /* its extended family */
    unsigned a, b, c, d;
    read_name();
    __cpuid(1, a, b, c, d);
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !(c & bit_F16C))
        return;
    found =
        SF_HAS_AVX2 | (__builtin_cpu_is("amd") && (a >> 20 & 0xff) >= ZEN_3 ? SF_HAS_FAST_L3 : 0);
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return;
    __cpuid_count(7, 0, a, b, c, d);
    found |= SF_HAS_AVX512 | (__builtin_cpu_supports("avx512bf16") ? SF_HAS_AVX512_BF16 : 0) |
             (__builtin_cpu_supports("avx512vnni") ? SF_HAS_AVX512_VNNI : 0) |
             ((d & AMX_BF16_AND_TILES) == AMX_BF16_AND_TILES ? SF_HAS_AMX : 0);
}
#else
static void inquire(void) {
}
#endif

static sf_once once = SF_ONCE_INITIALIZER;

bool sf_processor_has(unsigned features) {
    sf_call_once(&once, inquire);
    return (found & features) == features;
}

const char *sf_processor_name(void) {
    sf_call_once(&once, inquire);
    return name;
}
