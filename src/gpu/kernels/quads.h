/* Four neighbouring samples, moved with one aligned access. */

/* Four samples take as many words as one has bytes. */
INLINE void fetch_four(int type, uint *words, GLOBAL const uchar *address) {
    if (SIZE_OF(type) == 1) {
        words[0] = READ(uint, address);
    } else if (SIZE_OF(type) == 2) {
        uint2 two = READ(uint2, address);
        words[0] = two.x, words[1] = two.y;
    } else {
        REPEAT(i, SIZE_OF(type) / 4) {
            uint4 four = READ(uint4, address + 16 * i);
            words[4 * i] = four.x, words[4 * i + 1] = four.y;
            words[4 * i + 2] = four.z, words[4 * i + 3] = four.w;
        }
    }
}

/* The four bytes that start `skip` bytes, at most 3, into `low`. */
INLINE uint bytes_from(uint low, uint high, int skip) {
    return (uint)(((ulong)high << 32 | low) >> 8 * (skip & 3));
}

INLINE float unpack(int type, const uint *words, int i) {
    if (SIZE_OF(type) == 1)
        return as_float(pick_bytes(words[0], SF_ROUNDER_BITS, 0x7650 + i)) - SF_ROUNDER;
    if (type == F32)
        return as_float(words[i]);
    if (type == S32)
        return (float)(int)words[i];
    if (type == F64)
        return double_to_float((ulong)words[2 * i + 1] << 32 | words[2 * i]);
    uint bits = words[i / 2] >> 16 * (i % 2) & 0xffff, flip = type == S16 ? 0x8000 : 0;
    return type == F16 ? half_to_float(bits)
                       : as_float(bits ^ (flip | SF_ROUNDER_BITS)) - (SF_ROUNDER + flip);
}

INLINE void read_four(int type, float *v, GLOBAL const uchar *address) {
    uint words[SIZE_OF(F64)];
    fetch_four(type, words, address);
    REPEAT(i, 4)
        v[i] = unpack(type, words, i);
}

/* A word of packed samples. Each is in the low bytes of its `bits` or, if it is 8 bits, in the
 * given `byte`. */
INLINE uint word_of(int type, const uint *bits, int word, int byte) {
    bits += 4 / SIZE_OF(type) * word;
    return SIZE_OF(type) == 4 ? bits[0]
           : SIZE_OF(type) == 2
               ? pick_bytes(bits[0], bits[1], 0x5410)
               : pick_bytes(pick_bytes(bits[0], bits[1], 0x40 + 0x11 * byte),
                            pick_bytes(bits[2], bits[3], 0x40 + 0x11 * byte), 0x5410);
}

/* Writes `bytes` of such samples in the widest pieces that divide them. */
INLINE void write_words(int type, GLOBAL uchar *to, int bytes, const uint *bits, int byte) {
    if (bytes % 16 == 0) {
        REPEAT(i, bytes / 16) {
            uint4 words;
            words.x = word_of(type, bits, 4 * i, byte);
            words.y = word_of(type, bits, 4 * i + 1, byte);
            words.z = word_of(type, bits, 4 * i + 2, byte);
            words.w = word_of(type, bits, 4 * i + 3, byte);
            WRITE(uint4, to + 16 * i) = words;
        }
    } else if (bytes % 8 == 0) {
        REPEAT(i, bytes / 8) {
            uint2 words;
            words.x = word_of(type, bits, 2 * i, byte);
            words.y = word_of(type, bits, 2 * i + 1, byte);
            WRITE(uint2, to + 8 * i) = words;
        }
    } else {
        REPEAT(i, bytes / 4)
            WRITE(uint, to + 4 * i) = word_of(type, bits, i, byte);
    }
}
