/* Rows of bits: from bytes, to runs, and back to pixels. */
#include "cpu/kernels/thinning.h"

typedef uint64_t vbits __attribute__((vector_size(VECTOR_BYTES)));

#define EACH_BYTE UINT64_C(0x0101010101010101)
#define BIT_OF_EACH_BYTE UINT64_C(0x8040201008040201)

SF_INLINE int count_bits(uint64_t word) {
    return __builtin_popcountll(word);
}

/* For each pixel of a word, the one to its left. */
SF_INLINE uint64_t to_the_left(const uint64_t *word) {
    return word[0] << 1 | word[-1] >> 63;
}

SF_INLINE uint64_t pack_word(const uint8_t *bytes) {
    uint64_t zeros = 0;
    REPEAT(v, SF_WORD_BITS / VECTOR_BYTES)
        zeros |= byte_signs((vint)((vbyte)load_ints(bytes + v * VECTOR_BYTES) == 0))
                 << v * VECTOR_BYTES;
    return ~zeros;
}

static int pack(uint64_t *bits, const uint8_t *bytes, int width) {
    enum { AHEAD = 2048 };
    int runs = 0;
    uint8_t last[SF_WORD_BITS] = {0};
    memcpy(last, bytes + width - width % SF_WORD_BITS, (size_t)(width % SF_WORD_BITS));
    uint64_t before = 0;
    for (int x = 0; x < width; x += SF_WORD_BITS) {
        __builtin_prefetch(bytes + x + AHEAD);
        uint64_t word = *bits++ = pack_word(x + SF_WORD_BITS <= width ? bytes + x : last);
        runs += count_bits(word & ~(word << 1 | before));
        before = word >> 63;
    }
    return runs;
}

SF_INLINE void unpack_word(uint8_t *bytes, uint64_t word) {
    vbits sources = {0};
    REPEAT(i, LANES / 2)
        sources[i] = (uint64_t)i * EACH_BYTE;
    const vbyte places = (vbyte)((vbits){0} + BIT_OF_EACH_BYTE);
    REPEAT(v, SF_WORD_BITS / VECTOR_BYTES) {
        vint spread = shuffle_groups((vint)((vbits){0} + word),
                                     (vint)(sources + (uint64_t)(v * LANES / 2) * EACH_BYTE));
        store_ints(bytes + v * VECTOR_BYTES, (vint)(((vbyte)spread & places) == places));
    }
}

static void unpack(uint8_t *bytes, const uint64_t *bits, int width) {
    for (; width >= SF_WORD_BITS; width -= SF_WORD_BITS, bytes += SF_WORD_BITS)
        unpack_word(bytes, *bits++);
    uint8_t last[SF_WORD_BITS];
    unpack_word(last, *bits);
    memcpy(bytes, last, (size_t)width);
}

/* In each byte, how many of the low 8 bits are set, up to that byte's own. */
SF_INLINE uint64_t running_counts(uint64_t bits) {
    uint64_t apart = (bits & UINT8_MAX) * EACH_BYTE & BIT_OF_EACH_BYTE;
    return ((apart + INT8_MAX * EACH_BYTE) >> 7 & EACH_BYTE) * EACH_BYTE;
}

/* Paints a word's pixels. `label` is that of the latest run to start, and is returned for the next
 * word. */
SF_INLINE const uint32_t *paint_word(char *out, uint64_t word, uint64_t starts,
                                     const uint32_t *label, bool past_cache) {
    typedef uint64_t two_words __attribute__((vector_size(16)));
    vint places = {0};
    REPEAT(i, LANES)
        places[i] = 1 << i;
    REPEAT(v, SF_WORD_BITS / LANES) {
        vint labels = {0};
        if (word) {
            uint64_t own = starts >> v * LANES & ((1u << LANES) - 1), low = running_counts(own);
            two_words counts = {low,
                                LANES > 8 ? running_counts(own >> 8) + (low >> 56) * EACH_BYTE : 0};
            labels = shuffle(load_ints(label), load_u8(&counts)) &
                     ((ints_of((int32_t)(word >> v * LANES)) & places) == places);
            label += count_bits(own);
        }
        if (past_cache)
            store_past_cache(out + v * VECTOR_BYTES, labels);
        else
            store_ints(out + v * VECTOR_BYTES, labels);
    }
    return label;
}

static const uint32_t *paint_few(char *out, uint64_t word, uint64_t starts, const uint32_t *label,
                                 int count) {
    uint32_t all[SF_WORD_BITS];
    uint64_t wanted = (UINT64_C(1) << count) - 1;
    label = paint_word((char *)all, word & wanted, starts & wanted, label, false);
    memcpy(out, all, (size_t)count * sizeof *all);
    return label;
}

/* Streaming takes whole cache lines, so the words are read from the first pixel that starts one. */
static void paint(char *out, const uint64_t *bits, const uint32_t *labels, int width,
                  bool past_cache) {
    past_cache &= (uintptr_t)out % sizeof *labels == 0;
    const int lead = past_cache ? (int)(-(uintptr_t)out % SF_CACHE_LINE / sizeof *labels) : 0;
    const uint32_t *label = labels - 1;
    uint64_t before = 0;
    if (lead) {
        label = paint_few(out, *bits, *bits & ~(*bits << 1), label, SF_MIN(lead, width));
        before = *bits >> (lead - 1) & 1;
    }
    for (int x = lead; x < width; x += SF_WORD_BITS, bits++) {
        uint64_t word = bits[0] >> lead | bits[1] << 1 << (63 - lead),
                 starts = word & ~(word << 1 | before);
        char *to = out + (size_t)x * sizeof *labels;
        before = word >> 63;
        if (x + SF_WORD_BITS > width)
            paint_few(to, word, starts, label, width - x);
        else if (past_cache)
            label = paint_word(to, word, starts, label, true);
        else
            label = paint_word(to, word, starts, label, false);
    }
}

/* Two runs touch where the later of them starts. Each is then the latest to start in its row. */
static int list_contacts(sf_contact *contacts, const uint64_t *upper, const uint64_t *lower,
                         int words, bool joins_corners) {
    const uint64_t corners = joins_corners ? UINT64_MAX : 0;
    sf_contact *next = contacts, latest = {UINT32_MAX, UINT32_MAX};
    for (const uint64_t *end = lower + words; lower < end; upper++, lower++) {
        uint64_t upper_left = to_the_left(upper), upper_starts = *upper & ~upper_left,
                 lower_left = to_the_left(lower), lower_starts = *lower & ~lower_left;
        uint64_t places = (lower_starts & (*upper | (upper_left & corners))) |
                          (upper_starts & (*lower | (lower_left & corners)));
        for (; places; places &= places - 1) {
            uint64_t so_far = places ^ (places - 1);
            *next++ = (sf_contact){latest.upper + (uint32_t)count_bits(upper_starts & so_far),
                                   latest.lower + (uint32_t)count_bits(lower_starts & so_far)};
        }
        latest.upper += (uint32_t)count_bits(upper_starts);
        latest.lower += (uint32_t)count_bits(lower_starts);
    }
    return (int)(next - contacts);
}

static int list_ends(int32_t *ends, const uint64_t *bits, int words) {
    int32_t *next = ends;
    for (int i = 0; i <= words; i++)
        for (uint64_t places = bits[i] ^ to_the_left(bits + i); places; places &= places - 1)
            *next++ = i * SF_WORD_BITS + __builtin_ctzll(places);
    return (int)(next - ends);
}

SF_INLINE vbits load_bits(const uint64_t *from) {
    return (vbits)load_ints(from);
}

/* The pixels of some words that are strong or touch a strong one, in three rows. */
SF_INLINE vbits find_touched(const uint64_t *above, const uint64_t *own, const uint64_t *below) {
    vbits near[3];
    REPEAT(n, 3)
        near[n] = load_bits(above + n - 1) | load_bits(own + n - 1) | load_bits(below + n - 1);
    return near[0] >> 63 | near[1] << 1 | near[1] | near[1] >> 1 | near[2] << 63;
}

/* The next words are read before these are written: a load that overlaps a fresh store waits. */
static int promote(uint64_t *weak, uint64_t *strong, const uint64_t *above, const uint64_t *below,
                   int words, uint32_t *changed, uint32_t first) {
    enum { WORDS = LANES / 2 };
    int count = 0;
    vbits touched = find_touched(above, strong, below);
    for (int i = 0, next = WORDS; i < words; i = next, next += WORDS) {
        vbits open = load_bits(weak + i), gained = open & touched;
        if (next < words)
            touched = find_touched(above + next, strong + next, below + next);
        REPEAT(n, 3)
            gained |= open & (gained << 1 | gained >> 1);
        store_ints(weak + i, (vint)(open ^ gained));
        store_ints(strong + i, (vint)(load_bits(strong + i) | gained));
        if (!changed || !any((vint)gained != 0))
            continue;
        REPEAT(n, WORDS) {
            changed[count] = first + (uint32_t)(i + n);
            count += gained[n] != 0;
        }
    }
    return count;
}

const sf_label_kernels FOR_ISA(sf_label_kernels) = {
    .pack = pack,
    .unpack = unpack,
    .paint = paint,
    .list_contacts = list_contacts,
    .list_ends = list_ends,
    .find_slopes = find_slopes,
    .thin = thin,
    .promote = promote,
};
