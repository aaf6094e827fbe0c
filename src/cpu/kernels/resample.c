/* Resampling. Along a row each output has taps of its own. Where the inputs of neighbours lie close
 * together, they share a vector; otherwise a pixel's channels do, or for grey the rows of a band.
 */
#include "cpu/kernels/bilinear.h"
#include "cpu/kernels/doubling.h"
#include "cpu/kernels/halve.h"
#include "cpu/kernels/resample_down.h"
#include "cpu/kernels/sixteenths.h"

SF_INLINE void transpose(quad v[4]) {
    quad a = {v[0][0], v[1][0], v[0][1], v[1][1]}, b = {v[0][2], v[1][2], v[0][3], v[1][3]};
    quad c = {v[2][0], v[3][0], v[2][1], v[3][1]}, d = {v[2][2], v[3][2], v[2][3], v[3][3]};
    v[0] = (quad){a[0], a[1], c[0], c[1]}, v[1] = (quad){a[2], a[3], c[2], c[3]};
    v[2] = (quad){b[0], b[1], d[0], d[1]}, v[3] = (quad){b[2], b[3], d[2], d[3]};
}

/* Adds to one pixel in each of `rows` lines, whose pixels are `step` bytes apart. */
SF_INLINE void weigh(quad *total, const char *in, ptrdiff_t stride, ptrdiff_t step,
                     const float *weights, int taps, int rows) {
    for (int n = 0; n < taps; n++, in += step)
        REPEAT(r, rows)
            total[r] = fused_quads(weights[n] - (quad){0}, load_quad(in + r * stride), total[r]);
}

static void resample_across_onto(sf_rows out, sf_rows in, const float *weights, int taps,
                                 int channels) {
    for (int first = 0; first < channels; first += 4) {
        quad total[SF_BAND];
        REPEAT(r, SF_BAND)
            total[r] = load_quad((float *)sf_row(out, r) + first);
        weigh(total, in.data + 4 * first, in.stride, 4 * (ptrdiff_t)channels, weights, taps,
              SF_BAND);
        REPEAT(r, SF_BAND)
            for (int c = 0; c < SF_MIN(channels - first, 4); c++)
                ((float *)sf_row(out, r))[first + c] = total[r][c];
    }
}

/* A whole sum by weigh(), unrolled if the span has `usual` taps. */
SF_INLINE void weigh_span(quad *total, const char *in, ptrdiff_t stride, ptrdiff_t step,
                          const float *weights, sf_span span, int usual, int rows) {
    in += span.first * step;
    REPEAT(r, rows)
        total[r] = -(quad){0};
    if (usual && __builtin_expect(span.count == usual, true))
        weigh(total, in, stride, step, weights, usual, rows);
    else
        weigh(total, in, stride, step, weights, span.count, rows);
}

/* The next pixel overwrites the lanes that were too many. */
SF_INLINE void resample_colour(target out, target in, sf_axis axis, int pixels, int channels,
                               int usual) {
    const ptrdiff_t step = 4 * (ptrdiff_t)channels;
    in.data -= axis.spans->first * step;
    for (int x = 0; x < pixels; x++, axis.weights += axis.taps, out.data += step) {
        quad total[SF_BAND];
        weigh_span(total, in.data, in.stride, step, axis.weights, axis.spans[x], usual, SF_BAND);
        REPEAT(r, SF_BAND)
            store_quad(out.data + r * out.stride, total[r]);
    }
}

static void resample_bands(sf_rows to, sf_rows from, const sf_axis *taps, int pixels,
                           int channels) {
    target out = target_of(to), in = target_of(from);
    sf_axis axis = *taps;
    const ptrdiff_t step = 4 * (ptrdiff_t)channels;
    in.data -= axis.spans->first * step;
    for (int x = 0; x < pixels; x++, axis.weights += axis.taps, out.data += step) {
        for (ptrdiff_t at = 0; at < step; at += sizeof(quad)) {
            quad total[SF_BAND];
            weigh_span(total, in.data + at, in.stride, step, axis.weights, axis.spans[x], 0,
                       SF_BAND);
            REPEAT(r, SF_BAND)
                store_quad(out.data + r * out.stride + at, total[r]);
        }
    }
}

SF_INLINE void resample_grey(target out, target in, sf_axis axis, int pixels, int usual) {
    _Static_assert(SF_BAND == 4, "a column of a band is one quad");
    const sf_span last = axis.spans[pixels - 1];
    quad *columns = (quad *)(in.data + SF_BAND * in.stride), v[4];
    for (ptrdiff_t x = 0; x < last.first + last.count - axis.spans->first; x += 4) {
        REPEAT(r, 4)
            v[r] = load_quad(in.data + r * in.stride + 4 * x);
        transpose(v);
        REPEAT(i, 4)
            columns[x + i] = v[i];
    }
    const char *origin = (const char *)(columns - axis.spans->first);
    for (ptrdiff_t x = 0; x < pixels; x += 4) {
        REPEAT(i, 4) {
            ptrdiff_t at = SF_MIN(x + i, pixels - 1);
            weigh_span(&v[i], origin, 0, sizeof(quad), axis.weights + at * axis.taps,
                       axis.spans[at], usual, 1);
        }
        transpose(v);
        REPEAT(r, 4)
            store_quad(out.data + r * out.stride + 4 * x, v[r]);
    }
}

SF_INLINE void resample_with(sf_rows out, sf_rows in, const sf_axis *axis, int pixels, int channels,
                             int usual) {
    if (channels == 1)
        resample_grey(target_of(out), target_of(in), *axis, pixels, usual);
    else if (channels == 3)
        resample_colour(target_of(out), target_of(in), *axis, pixels, 3, usual);
    else
        resample_colour(target_of(out), target_of(in), *axis, pixels, channels, usual);
}

static void resample_across(sf_rows out, sf_rows in, const sf_axis *axis, int pixels,
                            int channels) {
    if (channels > SF_KERNEL_CHANNELS) {
        resample_bands(out, in, axis, pixels, channels);
        return;
    }
    switch (axis->spans[pixels / 2].count) {
    case 2: resample_with(out, in, axis, pixels, channels, 2); break;
    case 4: resample_with(out, in, axis, pixels, channels, 4); break;
    case 6: resample_with(out, in, axis, pixels, channels, 6); break;
    case 12: resample_with(out, in, axis, pixels, channels, 12); break;
    default: resample_with(out, in, axis, pixels, channels, 0);
    }
}

/* Past its last tap a lane adds 0 times -0, which changes no sum. The next vector overwrites the
 * lanes that were too many. */
static void resample_samples(sf_rows out, sf_rows in, const sf_sample_taps *table, ptrdiff_t from,
                             int count) {
    const sf_sample_taps t = *table;
    const target to = target_of(out), lines = target_of(in);
    const char *origin = lines.data - 4 * (ptrdiff_t)t.firsts[from];
    for (ptrdiff_t x = from; x < from + count; x += t.step) {
        const vint places = (load_ints(t.firsts + x) - t.firsts[x]) & (LANES - 1);
        const vint counts = load_ints(t.counts + x);
        const char *window = origin + 4 * (ptrdiff_t)t.firsts[x];
        vfloat total[SF_BAND];
        REPEAT(r, SF_BAND)
            total[r] = floats_of(-0.0f);
        for (int n = 0; n < t.taps; n++, window += 4 * (ptrdiff_t)t.channels) {
            const vfloat weights = held(load_floats(t.weights + n * t.pitch + x));
            REPEAT(r, SF_BAND) {
                vint samples = shuffle(load_ints(window + r * lines.stride), places);
                total[r] = fused(weights, keep_if(counts > n, (vfloat)samples), total[r]);
            }
        }
        REPEAT(r, SF_BAND)
            store_floats(to.data + r * to.stride + 4 * (x - from), total[r]);
    }
}

static void pick(char *out, const char *in, const sf_picking *picking, const sf_span *spans,
                 int first, int count) {
    const sf_picking p = *picking;
    const ptrdiff_t size = p.size, step = size * p.pixels;
#pragma GCC unroll 4
    for (ptrdiff_t run = first; run < first + count; run++, out += step) {
        const quad group = load_quad(in + spans[run * p.pixels].first * size),
                   order = load_quad(p.shuffles[run]);
#if LANES == 4
        store_ints(out, shuffle_groups((vint)group, (vint)order));
#else
        store_quad(out, (quad)_mm_shuffle_epi8((__m128i)group, (__m128i)order));
#endif
    }
}

const sf_resample_kernels FOR_ISA(sf_resample_kernels) = {
    .down = resample_down,
    .down_pair = resample_pair_down,
    .double_down = double_down,
    .across = resample_across,
    .across_samples = resample_samples,
    .double_across = HAS_BYTE_SHUFFLE ? double_across : NULL,
    .down_onto = resample_down_onto,
    .across_onto = resample_across_onto,
    .halve = halve,
    .bilinear = HAS_BYTE_SHUFFLE ? bilinear : NULL,
    .sixteenths = HAS_BYTE_SHUFFLE ? sum_sixteenths : NULL,
    .pick = HAS_BYTE_SHUFFLE ? pick : NULL,
};
