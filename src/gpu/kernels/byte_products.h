/* PTX for products of bytes on the tensor cores, from Ampere on, under either runtime.
 *
 * A word holds four bytes that are neighbours along the sum. Lane 4 g + t has word t of line g in
 * each 8 x 16 matrix, and of a 16 x 8 result has columns 2 t and 2 t + 1 of rows g and g + 8. */

INLINE uint address_in_block(LOCAL const uint4 *pointer) {
#ifdef __CUDACC_RTC__
    return (uint)__cvta_generic_to_shared(pointer);
#else
    return (uint)(size_t)pointer;
#endif
}

/* The value itself, which the compiler must then keep in a register and not work out again. */
INLINE int kept(int value) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, 0, 31, -1;" : "+r"(value));
    return value;
}

INLINE void start_fetch(LOCAL uint4 *to, GLOBAL const uchar *from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address_in_block(to)), "l"(from)
                 : "memory");
}

/* Reads `count` bytes, and makes the rest of the piece 0. */
INLINE void start_short_fetch(LOCAL uint4 *to, GLOBAL const uchar *from, int count) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address_in_block(to)),
                 "l"(from), "r"(count)
                 : "memory");
}

INLINE void sync_warp(void) {
    asm volatile("bar.warp.sync -1;" ::: "memory");
}

INLINE void commit_fetches(void) {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Waits for all but the latest `pending` of this thread's commits. */
#define AWAIT_FETCHES(pending) asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

/* Four 8 x 16 matrices; each lane gives the address of one line. */
INLINE void load_bytes(uint *words, LOCAL const uint4 *line) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(address_in_block(line))
                 : "memory");
}

/* Adds 16 lines of taps times 8 lines of samples, which are 16 bytes long or, if `is_long`, 32. */
INLINE void multiply_bytes(uint *sums, const uint *taps, const uint *samples, bool is_long) {
    if (is_long)
        asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, "
                     "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
                     : "r"(taps[0]), "r"(taps[1]), "r"(taps[2]), "r"(taps[3]), "r"(samples[0]),
                       "r"(samples[1]));
    else
        asm volatile("mma.sync.aligned.m16n8k16.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, {%4, %5}, "
                     "{%6}, {%0, %1, %2, %3};"
                     : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
                     : "r"(taps[0]), "r"(taps[1]), "r"(samples[0]));
}
