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

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* A bit for each kind of register that the system saves. */
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static void inquire(void) {
    enum { YMM = 0x6, ZMM = 0xe0, AMX_BF16_AND_TILES = 1 << 22 | 1 << 24 };
    enum { ZEN_3 = 0x19 - 0xf }; /* its extended family */
    unsigned a, b, c, d;
    read_name();
    __cpuid(0, a, b, c, d);
    const bool is_amd = b == signature_AMD_ebx;
    __cpuid(1, a, b, c, d);
    const unsigned family = a >> 20 & 0xff;
    if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
        !has_all(saved_registers(), YMM) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
        !(b & bit_AVX2))
        return;
    found = SF_HAS_AVX2 | (is_amd && family >= ZEN_3 ? SF_HAS_FAST_L3 : 0);
    if (!has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) ||
        !has_all(saved_registers(), ZMM))
        return;
    found |= SF_HAS_AVX512 | (c & bit_AVX512VNNI ? SF_HAS_AVX512_VNNI : 0) |
             (has_all(d, AMX_BF16_AND_TILES) ? SF_HAS_AMX : 0);
    if (a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & bit_AVX512BF16)
        found |= SF_HAS_AVX512_BF16;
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
