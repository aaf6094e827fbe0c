/* PTX for the tensor cores, from Turing on. Sizes are in 16-byte words. */

/* Copies a word, or unless `real` writes zeros. Before Ampere, it does so at once. */
INLINE void start_copy(uint4 *to, const uchar *from, bool real) {
#if PTX >= 80
    asm volatile(
        "cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((uint)__cvta_generic_to_shared(to)),
        "l"(from), "r"(real ? 16 : 0)
        : "memory");
#else
    *to = real ? READ(uint4, from) : make_uint4(0, 0, 0, 0);
#endif
}

INLINE void commit_copies() {
#if PTX >= 80
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits for the copies that this thread has committed. */
INLINE void await_copies() {
#if PTX >= 80
    asm volatile("cp.async.wait_group 0;" ::: "memory");
#endif
}

/* Four 8x8 matrices; each lane gives the address of one row. */
INLINE void load_matrices(uint *m, const uint4 *row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"((uint)__cvta_generic_to_shared(row))
                 : "memory");
}

/* 16 pixels x 8 or 16 inputs, times those inputs x 8 outputs. */
template <int DEEP> INLINE void multiply(float *sum, const uint *pixels, const uint *weights) {
    if constexpr (PTX >= 80 && DEEP == 16)
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
            "{%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(pixels[0]), "r"(pixels[1]), "r"(pixels[2]), "r"(pixels[3]), "r"(weights[0]),
              "r"(weights[1]));
    else
        REPEAT(part, DEEP / 8)
            asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, "
                "{%6}, {%0, %1, %2, %3};"
                : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                : "r"(pixels[2 * part]), "r"(pixels[2 * part + 1]), "r"(weights[part]));
}
