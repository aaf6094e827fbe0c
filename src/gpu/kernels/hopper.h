/* PTX for Hopper's barriers, copy engine and warpgroups. Shared memory is named by its own 32-bit
 * addresses. */

INLINE uint shared_address(const void *pointer) {
    return (uint)__cvta_generic_to_shared(pointer);
}

/* A barrier goes through phases. One ends when `arrivals` have come, and all expected bytes. */
INLINE void create_barrier(ulong *barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)),
                 "r"(arrivals)
                 : "memory");
}

/* Makes new barriers known to the copy engine. */
INLINE void publish_barriers() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

INLINE void arrive(ulong *barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier))
                 : "memory");
}

INLINE void arrive_and_expect(ulong *barrier, uint bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
        "r"(bytes)
        : "memory");
}

/* Waits until the latest phase that has ended has this parity. A new barrier has ended an odd one.
 */
INLINE void await_phase(ulong *barrier, uint parity) {
    asm volatile("{.reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], "
                 "%1; @!ended bra again;}" ::"r"(shared_address(barrier)),
                 "r"(parity)
                 : "memory");
}

/* Both of these copies count their bytes on `barrier`. */
INLINE void start_words(uint4 *to, const uchar *from, uint words, ulong *barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], "
                 "%2, [%3];" ::"r"(shared_address(to)),
                 "l"(from), "r"(16 * words), "r"(shared_address(barrier))
                 : "memory");
}

/* A box of a tensor map of four axes, the innermost first. What lies outside becomes zeros. */
INLINE void start_box(uint4 *to, const void *map, int x, int y, int z, int w, ulong *barrier) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared_address(to)),
                 "l"(map), "r"(x), "r"(y), "r"(z), "r"(w), "r"(shared_address(barrier))
                 : "memory");
}

/* A kernel that starts early may read only constants before this. It lets the next one start. */
INLINE void await_earlier_kernels() {
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
}

/* For each thread of a warpgroup. */
template <int COUNT> INLINE void lower_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> INLINE void raise_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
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

/* Unswizzled 8x8 matrices, 8 words apart along the inputs and 16 along the outputs. */
INLINE ulong describe_matrices(const uint4 *weights) {
    return shared_address(weights) / 16 | 8UL << 16 | 16UL << 32;
}
