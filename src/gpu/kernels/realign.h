/* Moving words of 16 bytes from any address. */

INLINE uint shifted(uint low, uint high, int bits) {
    return (uint)(((ulong)high << 32 | low) >> bits);
}

/* The word that starts `skip` bytes into two aligned ones. */
INLINE uint4 realign(uint4 first, uint4 second, int skip) {
    uint w[8] = {first.x, first.y, first.z, first.w, second.x, second.y, second.z, second.w};
    REPEAT(i, 6)
        w[i] = skip & 8 ? w[i + 2] : w[i];
    REPEAT(i, 5)
        w[i] = skip & 4 ? w[i + 1] : w[i];
    int bits = skip % 4 * 8;
    uint4 word;
    word.x = shifted(w[0], w[1], bits), word.y = shifted(w[1], w[2], bits);
    word.z = shifted(w[2], w[3], bits), word.w = shifted(w[3], w[4], bits);
    return word;
}
