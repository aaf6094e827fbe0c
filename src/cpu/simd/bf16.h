/* The bf16 instructions of AVX-512 and AMX. They are spelled in assembly, as GCC's intrinsics for
 * tiles do not tell the compiler which memory they use. A tile register holds 16 vectors. */
#pragma once

#include "cpu/simd/avx512.h"

/* Rounds to the nearest, with ties to even. */
SF_INLINE vint to_bf16(vfloat low, vfloat high) {
    vint both;
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both) : "vm"(low), "v"(high));
    return both;
}

/* Adds the two products of each lane's pairs to `sums`. */
SF_INLINE vfloat dot_bf16(vint a, vint b, vfloat sums) {
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
}

/* A thread takes the tiles for each task, as other code may use them in between. */
SF_INLINE void take_tiles(void) {
    static const struct {
        uint8_t palette, reserved[15];
        uint16_t bytes[16];
        uint8_t rows[16];
    } shapes = {1, .bytes = {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" : : "m"(shapes));
}

SF_INLINE void release_tiles(void) {
    __asm__ volatile("tilerelease");
}

#define ZERO_TILE(tile) __asm__ volatile("tilezero %%tmm" #tile : :)
#define MOVE_TILE(instruction, at) \
    __asm__ volatile("" instruction : : "r"(at), "r"((ptrdiff_t)VECTOR_BYTES) : "memory")
#define LOAD_TILE(tile, from) MOVE_TILE("tileloadd (%0,%1), %%tmm" #tile, from)
#define STREAM_TILE(tile, from) MOVE_TILE("tileloaddt1 (%0,%1), %%tmm" #tile, from)
#define STORE_TILE(to, tile) MOVE_TILE("tilestored %%tmm" #tile ", (%0,%1)", to)

/* Row i of `sums` gains dot_bf16() of pair k in row i of `a` with row k of `b`, for every k. */
#define DOT_TILES(a, b, sums) \
    __asm__ volatile("tdpbf16ps %%tmm" #b ", %%tmm" #a ", %%tmm" #sums : :)
