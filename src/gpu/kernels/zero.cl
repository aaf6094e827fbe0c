/* Clears 16 bytes of the scratch for each thread. */
KERNEL {
    const uint4 zeros = {0, 0, 0, 0};
    WRITE(uint4, scratch + a.scratch + ((long)BLOCK_X * THREADS + THREAD) * 16) = zeros;
}
