/* The mean of a box of bytes, in a time that does not depend on its size. Each sample keeps the sum
 * of its window. A step down changes that by the window's sum over one row less another, which fits
 * a word. Those changes are running sums along the row, for two rows at once. */
#include "cpu/kernels/box_mean.h"
#include "cpu/kernels/bytes.h"

/* Two steps down. Each weighs the row that enters and the one that leaves. */
typedef struct steps {
    const uint8_t *enters[2], *leaves[2];
    int32_t weights[2];
    vint changes; /* the last lanes have those of the next pixel */
} steps;

/* For the rows that enter at `first` and after it. Those above the band only enter. */
SF_INLINE steps steps_at(const sf_byte_filter *filter, const sf_byte_block *block, int first,
                         int channels) {
    const sf_window *window = &filter->node->window;
    const int span = window->width * channels;
    uint16_t changes[2 * LANES] = {0};
    steps two;
    for (int r = 0; r < 2; r++) {
        const int row = first + r, in = row >= 0, out = -(row >= window->height);
        const uint8_t *enters = (const uint8_t *)block->rows[SF_MAX(row, 0)] + block->x;
        const uint8_t *leaves =
            out ? (const uint8_t *)block->rows[row - window->height] + block->x : enters;
        two.enters[r] = enters, two.leaves[r] = leaves;
        two.weights[r] = sf_pair_weights(in, out);
        int change[SF_KERNEL_CHANNELS] = {0};
        for (int x = 0; x < span; x += channels)
            REPEAT(c, channels)
                change[c] += enters[x + c] - (leaves[x + c] & out);
        REPEAT(c, channels)
            changes[2 * (LANES - channels + c) + r] = (uint16_t)(in * change[c]);
    }
    two.changes = load_ints(changes);
    return two;
}

/* Moves a vector of bytes' worth of sums down, and gives them after each step. */
SF_INLINE void step_down(vint sums[2][4], int32_t *kept, steps *two, ptrdiff_t x, ptrdiff_t span,
                         int channels) {
    wide_words growths[2]; /* of the changes, from each pixel to the next */
    REPEAT(r, 2) {
        const uint8_t *enters = two->enters[r] + x, *leaves = two->leaves[r] + x;
        const wide_words left = dot_signed(load_ints(enters), load_ints(leaves), two->weights[r]),
                         right = dot_signed(load_ints(enters + span), load_ints(leaves + span),
                                            two->weights[r]);
        growths[r] = (wide_words){right.low - left.low, right.high - left.high};
    }
    vint pairs[4], before = two->changes, last_pixel = {0};
    zip_in_order(pairs, growths[0], growths[1]);
    REPEAT(i, LANES)
        last_pixel[i] = LANES - channels + i % channels;
    REPEAT(v, 4) {
        vword running = (vword)pairs[v];
        REPEAT(round, 4)
            if (channels << round < LANES)
                running += (vword)lanes_up((vint)running, channels << round);
        running += (vword)shuffle(before, last_pixel);
        before = (vint)running;
        const vint changes = (vint)(running - (vword)pairs[v]);
        sums[0][v] = load_ints(kept + x + v * LANES) + dot_halves(changes, 1);
        sums[1][v] = sums[0][v] + (changes >> 16);
        store_ints(kept + x + v * LANES, sums[1][v]);
    }
    two->changes = before;
}

SF_INLINE void box_of(const sf_byte_filter *filter, const sf_byte_block *block, int channels) {
    const int height = filter->node->window.height;
    const ptrdiff_t span = filter->node->window.width * channels,
                    count = sf_round_up(block->count, SF_CACHE_LINE);
    const box_divisor divisor = divisor_of(filter->node);
    const target out = target_of(block->out);
    int32_t *kept = block->kept;
    vint sums[2][4];
    if (!block->follows) {
        memset(kept, 0, (size_t)count * sizeof *kept);
        for (int first = -(height % 2); first < height; first += 2) {
            steps two = steps_at(filter, block, first, channels);
            for (ptrdiff_t x = 0; x < count; x += VECTOR_BYTES)
                step_down(sums, kept, &two, x, span, channels);
        }
    }
    steps band[] = {steps_at(filter, block, height, channels),
                    steps_at(filter, block, height + 2, channels)};
    for (ptrdiff_t x = 0; x < count; x += VECTOR_BYTES) {
        tend(block, x);
        for (int n = 0; n < 2; n++) {
            vint bytes[2];
            step_down(sums, kept, &band[n], x, span, channels);
            divide_sums((vint *)sums, 8, divisor);
            REPEAT(r, 2)
                bytes[r] = pack_bytes(sums[r]);
            store_all(out, 2 * n * out.stride + x, bytes, 2, 1);
        }
    }
}

void FOR_ISA(sf_byte_box)(const sf_byte_filter *filter, const sf_byte_block *block) {
    switch (filter->channels) {
    case 1: box_of(filter, block, 1); break;
    case 2: box_of(filter, block, 2); break;
    case 3: box_of(filter, block, 3); break;
    default: box_of(filter, block, 4);
    }
}
