/* The processor's peak rates, for limits.py. Each function works on registers alone for `rounds`,
 * and returns how many multiply-adds it did. */
#include <stdint.h>

#if defined(__x86_64__)
#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#if defined(__AVX512F__)
enum { BYTES = 64, SUMS = 24 };
#elif defined(__x86_64__)
enum { BYTES = 32, SUMS = 12 };
#else
enum { BYTES = 16, SUMS = 24 };
#endif

typedef float vector __attribute__((vector_size(BYTES)));

static volatile float opaque = 0.5f;

#define SPIN(instruction, constraint)                                                 \
    do {                                                                              \
        vector sums[SUMS], factor = opaque + (vector){0};                             \
        _Pragma("GCC unroll 24") for (int n = 0; n < SUMS; n++) sums[n] = factor;     \
        for (int round = 0; round < rounds; round++)                                  \
            _Pragma("GCC unroll 24") for (int n = 0; n < SUMS; n++) __asm__ volatile( \
                instruction : "+" constraint(sums[n]) : constraint(factor));          \
    } while (0)

double floats(int rounds) {
#if defined(__x86_64__)
    SPIN("vfmadd231ps %1, %1, %0", "v");
#else
    SPIN("fmla %0.4s, %1.4s, %1.4s", "w");
#endif
    return (double)rounds * SUMS * BYTES / sizeof(float);
}

double bytes(int rounds) {
#if defined(__AMX_INT8__)
    enum { ASK_FOR_STATE = 0x1023, TILE_DATA = 18 };
    static const struct {
        uint8_t palette[16];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } tiles = {{1}, {64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16}};
    if (syscall(SYS_arch_prctl, ASK_FOR_STATE, TILE_DATA) == 0) {
        _tile_loadconfig(&tiles);
        for (int round = 0; round < rounds / 4; round++) {
            _tile_dpbusd(0, 4, 5);
            _tile_dpbusd(1, 4, 5);
            _tile_dpbusd(2, 4, 5);
            _tile_dpbusd(3, 4, 5);
        }
        _tile_release();
        return (double)rounds * 16 * 16 * 64;
    }
#endif
#if defined(__AVX512VNNI__)
    SPIN("vpdpbusd %1, %1, %0", "v");
#elif defined(__x86_64__)
    SPIN("vpmaddubsw %1, %1, %0", "v"); /* its additions are taken to be free */
#elif defined(__ARM_FEATURE_DOTPROD)
    SPIN("udot %0.4s, %1.16b, %1.16b", "w");
#else
    SPIN("mla %0.16b, %1.16b, %1.16b", "w");
#endif
    return (double)rounds * SUMS * BYTES;
}
