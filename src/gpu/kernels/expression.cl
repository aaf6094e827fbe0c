/* An expression that is too long for walk.cl, or has too many channels. A thread takes one
 * position in ROWS rows.
 *
 * EXPRESSION   the printed statements
 * REPEATS      the channels for each of which they run, or 1 if they give all of a pixel's */
#define SAMPLE(port, type, channel) read_at(PORT(port), type, x, y, channel)
#define RESULT(port, type, channel, bits) write_at(PORT(port), type, x, y, channel, bits)

INLINE uint read_at(GLOBAL const uchar *origin, const sf_port *port, int type, int x, int y,
                    int channel) {
    return as_uint(read_sample(type, origin + port_offset(port, x, y, channel)));
}

INLINE void write_at(GLOBAL uchar *origin, const sf_port *port, int type, int x, int y, int channel,
                     uint bits) {
    write_bits(type, origin + port_offset(port, x, y, channel), sample_bits(type, as_float(bits)));
}

PORT_KERNEL {
    const long position = (long)BLOCK_X * THREADS + THREAD;
    const int item = BLOCK_Y / a.strips, x = (int)(position / REPEATS),
              each_channel = (int)(position % REPEATS);
    if (x >= a.width)
        return;
    REPEAT(r, ROWS) {
        const int y = min(BLOCK_Y % a.strips * ROWS + r, a.height - 1);
        EXPRESSION
    }
}
