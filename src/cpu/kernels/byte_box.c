/* The mean of a box of bytes, in 16-bit lanes. */
#include "cpu/kernels/narrow.h"

enum { WORDS = VECTOR_BYTES / 2, GROUP = 4 };

sf_byte_box FOR_ISA(sf_byte_box);

SF_INLINE vword words_at(const uint16_t *from) {
    return (vword)load_ints(from);
}

/* A row sums groups of columns, and then those that are left over. */
void FOR_ISA(sf_byte_box)(uint8_t *out, const sf_node *node, const sf_byte_stencil *mean,
                          uint16_t *sums, uint16_t *spare, const uint8_t *add, const uint8_t *drop,
                          int count) {
    const ptrdiff_t channels = sf_channels(&node->input->tensor),
                    span = node->window.width * channels;
    const ptrdiff_t padded = count + span - channels, group = GROUP * channels;
    const ptrdiff_t grouped = span / group * group;
    const sf_byte_stencil divisor = *mean;
    for (ptrdiff_t x = 0; x < padded; x += WORDS) {
        vword sum = words_at(sums + x) + (vword)load_as_words(add + x);
        store_ints(sums + x, (vint)(drop ? sum - (vword)load_as_words(drop + x) : sum));
    }
    for (ptrdiff_t x = 0; out && grouped && x < count + grouped - group; x += WORDS) {
        vword sum = {0};
        REPEAT(i, GROUP)
            sum += words_at(sums + x + i * channels);
        store_ints(spare + x, (vint)sum);
    }
    for (ptrdiff_t x = 0; out && x < count; x += 4 * WORDS) {
        vword totals[4];
        REPEAT(v, 4)
            totals[v] = divisor.start + (vword){0};
        for (ptrdiff_t at = 0; at < span; at += at < grouped ? group : channels)
            REPEAT(v, 4)
                totals[v] += words_at((at < grouped ? spare : sums) + x + at + v * WORDS);
        REPEAT(v, 4)
            totals[v] = multiply_high(totals[v], divisor.multiplier) >> divisor.shift;
        REPEAT(v, 2)
            store_ints(out + x + v * VECTOR_BYTES,
                       words_as_bytes((vint)totals[2 * v], (vint)totals[2 * v + 1]));
    }
}
