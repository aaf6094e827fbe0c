/* Maps alone. Each thread takes four samples of ROWS rows. */
KERNEL {
    ENTER_ITEM();
    int x = (BLOCK_X * THREADS + THREAD) * 4, y = STRIP * ROWS;
    if (x >= a.out.width * CHANNELS)
        return;
    quad quads[ROWS];
    fetch(quads, ROWS, in, &a, x, y);
    REPEAT(r, ROWS)
        put(out, &a, x, y + r, quads[r].v);
}
