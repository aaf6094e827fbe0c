/* PTX for Hopper's barriers, copy engine and warpgroups. Shared memory is named by its own 32-bit
 * addresses. */

struct shared_address {
    uint bytes;

    __device__ shared_address(const void *pointer, uint offset = 0)
        : bytes((uint)__cvta_generic_to_shared(pointer) + offset) {
    }
};

/* A barrier goes through phases. One ends when `arrivals` have come, and all expected bytes. */
INLINE void create_barrier(shared_address barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier.bytes), "r"(arrivals)
                 : "memory");
}

/* Makes a thread's new barriers and stores known to the copy engine and the tensor cores. */
INLINE void publish_shared() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

INLINE void arrive(shared_address barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier.bytes) : "memory");
}

INLINE void arrive_and_expect(shared_address barrier, uint bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier.bytes),
                 "r"(bytes)
                 : "memory");
}

/* Waits until the latest phase that has ended has this parity. A new barrier has ended an odd one.
 */
INLINE void await_phase(shared_address barrier, uint parity) {
    asm volatile("{.reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], "
                 "%1; @!ended bra again;}" ::"r"(barrier.bytes),
                 "r"(parity)
                 : "memory");
}

/* Both of these copies count their bytes on `barrier`. */
INLINE void start_words(shared_address to, const uchar *from, uint words, shared_address barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], "
                 "%2, [%3];" ::"r"(to.bytes),
                 "l"(from), "r"(16 * words), "r"(barrier.bytes)
                 : "memory");
}

/* A box of a tensor map of four axes, the innermost first. What lies outside becomes zeros. */
INLINE void start_box(shared_address to, const void *map, int x, int y, int z, int w,
                      shared_address barrier) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(to.bytes),
                 "l"(map), "r"(x), "r"(y), "r"(z), "r"(w), "r"(barrier.bytes)
                 : "memory");
}

/* A kernel that starts early may read only constants before this. It lets the next one start. */
INLINE void await_earlier_kernels() {
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
}

/* For each thread of a warpgroup. A block starts with equal shares of all there are. */
template <int COUNT> INLINE void set_registers() {
    if constexpr (COUNT < 65536 / THREADS / 8 * 8)
        asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
    else
        asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

/* Two or four 8x8 matrices. Each eight lanes give the addresses of the rows of one. */
template <int COUNT> INLINE void store_matrices(shared_address row, const uint *m) {
    if constexpr (COUNT == 2)
        asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::"r"(row.bytes),
                     "r"(m[0]), "r"(m[1])
                     : "memory");
    else
        asm volatile(
            "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row.bytes),
            "r"(m[0]), "r"(m[1]), "r"(m[2]), "r"(m[3])
            : "memory");
}

/* Products start between these two. */
INLINE void open_products() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

INLINE void commit_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/* Waits for all but the latest PENDING commits. */
template <int PENDING> INLINE void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving any use of these across this point. */
INLINE void pin(float *values, int count) {
    REPEAT(i, count)
        asm volatile("" : "+f"(values[i])::"memory");
}

/* Unswizzled 8x8 matrices, so many words apart along the inputs and along the other axis. */
INLINE ulong describe_matrices(shared_address first, ulong along = 8, ulong across = 16) {
    return first.bytes / 16 | along << 16 | across << 32;
}
