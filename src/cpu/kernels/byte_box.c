/* The mean of a box of bytes, in 16-bit lanes. */
#include "cpu/kernels/narrow.h"

enum { WORDS = VECTOR_BYTES / 2, GROUP = 4 };

SF_INLINE vword words_at(const uint16_t *from) {
    return (vword)load_ints(from);
}

/* A window takes groups of columns up to `grouped`, and then those that are left over. */
typedef struct row {
    const uint16_t *columns, *groups;
    ptrdiff_t channels, span, grouped;
} row;

/* A large window's total wraps around. The high bytes of its terms then give a mean that is a
 * little too low, and what that leaves of the total fits again. */
SF_INLINE void write_means(uint8_t *out, row in, sf_byte_stencil divisor, bool is_large,
                           uint16_t area, int count) {
    const uint16_t reciprocal = is_large ? (uint16_t)((1 << 24) / area) : 0;
    for (ptrdiff_t x = 0; x < count; x += 4 * WORDS) {
        vword totals[4], highs[4] = {0};
        REPEAT(v, 4)
            totals[v] = divisor.start + (vword){0};
        for (ptrdiff_t at = 0; at < in.span; at += (at < in.grouped ? GROUP : 1) * in.channels) {
            REPEAT(v, 4) {
                vword term =
                    words_at((at < in.grouped ? in.groups : in.columns) + x + at + v * WORDS);
                totals[v] += term;
                highs[v] += term >> 8;
            }
        }
        REPEAT(v, 4) {
            vword rough = is_large ? multiply_high(highs[v], reciprocal) : (vword){0};
            totals[v] = rough + (multiply_high(totals[v] - rough * area, divisor.multiplier) >>
                                 divisor.shift);
        }
        REPEAT(v, 2)
            store_ints(out + x + v * VECTOR_BYTES,
                       words_as_bytes((vint)totals[2 * v], (vint)totals[2 * v + 1]));
    }
}

void FOR_ISA(sf_byte_box)(uint8_t *out, const sf_node *node, const sf_byte_stencil *mean,
                          uint16_t *sums, uint16_t *spare, const uint8_t *add, const uint8_t *drop,
                          int count) {
    const ptrdiff_t channels = sf_channels(&node->input->tensor),
                    span = node->window.width * channels;
    const ptrdiff_t padded = count + span - channels, group = GROUP * channels;
    const ptrdiff_t grouped = span / group * group;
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
    const row row = {sums, spare, channels, span, grouped};
    const int area = node->window.width * node->window.height;
    if (out && area > SF_BOX_TIES_UP_AREA)
        write_means(out, row, *mean, true, (uint16_t)area, count);
    else if (out)
        write_means(out, row, *mean, false, (uint16_t)area, count);
}
