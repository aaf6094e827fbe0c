/* Convolutions within each plane: see conv_depthwise.c. A few neighbouring sums stay in registers,
 * and each input is loaded once for all the taps of a row that read it. */
#include "cpu/kernels/conv.h"

enum { SPAN = 7, MOST_TAPS = 7, AHEAD = 4096 /* bytes */ };

SF_INLINE void prefetch_span(const char *here, int vectors) {
    REPEAT(line, (vectors * VECTOR_BYTES + SF_CACHE_LINE - 1) / SF_CACHE_LINE)
        __builtin_prefetch(here + AHEAD + line * SF_CACHE_LINE, 0, 2);
}

/* Adds a row of taps. Bit i of `inside` says that input i is no padding. */
SF_INLINE void add_row(vfloat total[SPAN], const vfloat *in, const vfloat *weights, uint32_t inside,
                       int taps, int stride) {
    vfloat w[MOST_TAPS];
    REPEAT(i, taps)
        w[i] = held(weights[i]);
    REPEAT(x, (SPAN - 1) * stride + taps) {
        if (!__builtin_expect(inside >> x & 1, 1))
            continue;
        const vfloat v = held(in[x]);
        REPEAT(n, SPAN)
            if (x - n * stride >= 0 && x - n * stride < taps)
                total[n] = multiply_add(v, w[x - n * stride], total[n]);
    }
}

SF_INLINE void add_any_row(vfloat total[SPAN], const vfloat *row, const vfloat *weights,
                           const sf_slide *across, int left, unsigned width) {
    for (int i = 0; i < across->taps; i++, left += across->dilation)
        REPEAT(n, SPAN)
            if ((unsigned)(left + n * across->stride) < width)
                total[n] = multiply_add(row[left + n * across->stride], weights[i], total[n]);
}

/* `taps` and `stride` are those across, or 0 for any. */
SF_INLINE void convolve_rows(const sf_conv *conv, const vfloat *weights, int turns, int n,
                             int plane, sf_span rows, int taps, int stride) {
    const sf_patch *in = conv->launch->in;
    const sf_slide down = conv->layer->slide[SF_Y], across = conv->layer->slide[SF_X];
    const char *const image = sf_patch_at(in, n, plane, 0, 0);
    const int height = in->size[SF_Y], width = in->size[SF_X], count = conv->across.count;
    const ptrdiff_t row_stride = in->stride[SF_Y],
                    turn_weights = (ptrdiff_t)down.taps * across.taps;
    const sf_outlet *outlet = &conv->outlets[plane];
    const bool is_large =
        conv->keeps_places && (int64_t)rows.count * count * VECTOR_BYTES > 4 * AHEAD;
    vint onward;
    REPEAT(lane, LANES)
        onward[lane] = lane;
    onward = (onward & -turns) | ((onward + 1) & (turns - 1));

    vfloat sums[LONGEST_BATCH];
    place start = {n, rows.first};
    int summed = 0;
    for (int y = rows.first; y < rows.first + rows.count; y++) {
        const int top = conv->down.first_input + y * down.stride;
        int first = 0, end = down.taps;
        while (first < end && top + first * down.dilation < 0)
            first++;
        while (first < end && top + (end - 1) * down.dilation >= height)
            end--;
        for (int x = 0; x < count; x += SPAN) {
            if (summed + SPAN > LONGEST_BATCH) {
                let_out_run(conv, outlet, start, sums, summed);
                start = (place){n, y, x}, summed = 0;
            }
            const int left = conv->across.first_input + x * across.stride;
            const uint32_t inside =
                (1u << sf_clamp(width - left, 0, 31)) - (1u << sf_clamp(-left, 0, 31));
            if (is_large) {
                const char *to = outlet->out + offset_of(outlet->steps, (place){n, y, x}),
                           *from = image + (top + sf_extent(&down) - 1) * row_stride +
                                   left * VECTOR_BYTES;
                prefetch_span(to, SPAN);
                REPEAT(j, stride)
                    prefetch_span(from - j * row_stride, SPAN * stride);
            }
            vfloat total[SPAN];
            REPEAT(i, SPAN)
                total[i] = (vfloat){0};
            for (int turn = 0;;) {
                for (int j = first; j < end; j++) {
                    const vfloat *row = (const vfloat *)(image +
                                                         (top + j * down.dilation) * row_stride),
                                 *w = weights + turn * turn_weights + (ptrdiff_t)j * across.taps;
                    if (taps)
                        add_row(total, row + left, w, inside, taps, stride);
                    else
                        add_any_row(total, row, w, &across, left, (unsigned)width);
                }
                if (++turn == turns)
                    break;
                REPEAT(i, SPAN)
                    total[i] = (vfloat)shuffle((vint)total[i], onward);
            }
            REPEAT(i, SPAN)
                sums[summed + i] = total[i];
            summed += SF_MIN(count - x, SPAN);
        }
    }
    let_out_run(conv, outlet, start, sums, summed);
}

void FOR_ISA(sf_depthwise)(const sf_conv *conv, const float *weights, int turns, int n, int plane,
                           sf_span rows) {
    const sf_slide *across = &conv->layer->slide[SF_X];
    const vfloat *w = (const vfloat *)weights;
    switch (across->dilation == 1 && across->stride <= 2 ? 10 * across->taps + across->stride : 0) {
    case 31: convolve_rows(conv, w, turns, n, plane, rows, 3, 1); break;
    case 32: convolve_rows(conv, w, turns, n, plane, rows, 3, 2); break;
    case 51: convolve_rows(conv, w, turns, n, plane, rows, 5, 1); break;
    case 52: convolve_rows(conv, w, turns, n, plane, rows, 5, 2); break;
    case 71: convolve_rows(conv, w, turns, n, plane, rows, 7, 1); break;
    case 72: convolve_rows(conv, w, turns, n, plane, rows, 7, 2); break;
    default: convolve_rows(conv, w, turns, n, plane, rows, 0, 0);
    }
}
