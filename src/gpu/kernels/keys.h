/* Samples as unsigned keys, which keep their order: see ir/rank.h. The host defines TYPE, CHANNELS,
 * ORDER and the window: WIDTH, HEIGHT, ANCHOR_X and ANCHOR_Y.
 *
 * A register holds one key of 32 bits, or two lanes of 16. A byte's key is the upper half of its
 * lane. The lower half may hold anything, as it only orders bytes that are equal. */
#define SIZE SIZE_OF(TYPE)
#define LANES (SIZE == 4 ? 1 : 2)
#define NEUTRAL (ORDER == GREATEST ? 0u : ~0u)

/* Turning the keys of floats by this much brings all the NaNs to the end that loses. */
#define TURN (ORDER == GREATEST ? 0x7fffffu : -0x7fffffu)
#define IS_NUMBER(key) (TYPE != F32 || (key) <= 0xff800000u + TURN) /* for a median */

#define SF_INLINE INLINE

typedef uint keys;

/* These take a word of packed samples. */
INLINE uint to_keys(uint word) {
    return TYPE == F32   ? (word ^ ((uint)((int)word >> 31) | 0x80000000u)) + TURN
           : TYPE == S16 ? word ^ 0x80008000u
                         : word;
}

INLINE uint from_keys(uint word) {
    return TYPE == F32 ? (word - TURN) ^ ((uint)((int)~(word - TURN) >> 31) | 0x80000000u)
                       : to_keys(word);
}

#if PTX >= 90 && (!defined(__CUDACC_RTC__) || __CUDACC_VER_MAJOR__ >= 12)
#define IN_LANES(op, a, b) asm(#op ".u16x2 %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b))
#elif defined(__CUDACC_RTC__)
#define IN_LANES(op, a, b) a = pick_bytes(op(a << 16, b << 16), op(a, b), 0x7632)
#else
#define IN_LANES(op, a, b) a = as_uint(op(as_ushort2(a), as_ushort2(b)))
#endif

INLINE keys lower(int type, keys a, keys b) {
    if (type == F32)
        return min(a, b);
    IN_LANES(min, a, b);
    return a;
}

INLINE keys upper(int type, keys a, keys b) {
    if (type == F32)
        return max(a, b);
    IN_LANES(max, a, b);
    return a;
}

INLINE keys extreme(keys a, keys b) {
    return ORDER == GREATEST ? upper(TYPE, a, b) : lower(TYPE, a, b);
}

/* A word of samples of the constant border. */
INLINE uint outside_word(const sf_arguments *a) {
    uint bits = sample_bits(TYPE, a->outside);
    return pick_bytes(bits, 0, SIZE == 1 ? 0 : SIZE == 2 ? 0x1010 : 0x3210);
}

INLINE uint read_bits(GLOBAL const uchar *address) {
    return SIZE == 1 ? *address : SIZE == 2 ? READ(ushort, address) : READ(uint, address);
}

/* A sample at any position, in the low bytes of a word. */
INLINE uint fetch_bits(GLOBAL const uchar *in, const sf_arguments *a, int x, int y, int channel) {
    x = border_index(x, a->in.width, a->border);
    y = border_index(y, a->in.height, a->border);
    return (x | y) < 0 ? outside_word(a) >> (32 - 8 * SIZE)
                       : read_bits(in + a->in.offset + y * a->in.row + x * a->in.pixel +
                                   channel * a->in.sample);
}

/* Writes a word of samples from sample `x`, leaving out any beyond the picture. */
INLINE void put_word(GLOBAL uchar *out, const sf_arguments *a, int x, int y, uint word) {
#pragma unroll 1
    for (int i = 0; i < 4 / SIZE && x + i < a->out.width * CHANNELS; i++)
        write_bits(TYPE, out + sample_offset(&a->out, CHANNELS, x + i, y), word >> 8 * SIZE * i);
}
