/* Canny's gradient, and its ridges.
 *
 * A row of slopes has three arrays of 32-bit lanes: keys, dx and dy. But |dx| + |dy| of bytes fits
 * 16 bits, which doubles the pace. Those keys lie with all the even pixels before all the odd ones,
 * so no byte changes its lane on the way in or out. The second array then has |dx|, below a sign
 * bit that is set where dx and dy differ in theirs. */
#pragma once

#include "cpu/kernels/common.h"
#include "cpu/label.h"

SF_INLINE vshort larger(vshort a, vshort b) {
    return (vshort)greater_shorts((vint)a, (vint)b);
}

static bool fits_shorts(const sf_thinning *thinning) {
    return thinning->type == SFUMO_U8 && !thinning->squares;
}

static ptrdiff_t padded_width(const sf_thinning *thinning) {
    return sf_round_up(thinning->width, SF_WORD_BITS);
}

SF_INLINE vshort load_shorts(const char *from) {
    return (vshort)load_ints(from);
}

/* ---- In 16 bits ---- */

/* Where the odd pixels of an array start. */
static ptrdiff_t odd_half(const sf_thinning *thinning) {
    return padded_width(thinning) + SF_SLOPE_MARGIN;
}

typedef struct short_slopes {
    vshort key, lean;
} short_slopes;

/* Of the even and the odd pixels among those from byte `at`. */
SF_INLINE void sobel_in_shorts(short_slopes *slopes, const char *const *rows, ptrdiff_t at) {
    vshort sums[4], rises[4];
    REPEAT(i, 4) {
        vshort column[3];
        REPEAT(j, 3) {
            vword pairs = (vword)load_ints(rows[j] + at + (i == 0 ? -1 : i == 3));
            column[j] = (vshort)(i < 2 ? pairs & UINT8_MAX : pairs >> 8);
        }
        sums[i] = column[0] + column[1] + column[1] + column[2];
        rises[i] = column[2] - column[0];
    }
    REPEAT(i, 2) {
        vshort dx = sums[i + 2] - sums[i],
               dy = (rises[i] + rises[i + 1]) + (rises[i + 1] + rises[i + 2]),
               across = absolute_shorts(dx);
        slopes[i] = (short_slopes){across + absolute_shorts(dy), across | ((dx ^ dy) & INT16_MIN)};
    }
}

SF_INLINE void find_short_slopes(char *out, const char *const *given, const char *ahead,
                                 const sf_thinning *thinning, int channels) {
    const ptrdiff_t pitch = thinning->pitch, odd = odd_half(thinning), width = thinning->width;
    const char *rows[] = {given[0], given[1], given[2]};
    for (ptrdiff_t x = 0, end = padded_width(thinning); x < end; x += VECTOR_BYTES) {
        short_slopes best[2], next[2];
        __builtin_prefetch(ahead + x * channels);
        sobel_in_shorts(best, rows, x);
        for (int c = 1; c < channels; c++) {
            __builtin_prefetch(ahead + x * channels + c * VECTOR_BYTES);
            sobel_in_shorts(next, rows, x + c * pitch);
            REPEAT(i, 2) {
                vint lean = blend((vint)(next[i].key > best[i].key), (vint)next[i].lean,
                                  (vint)best[i].lean);
                best[i] = (short_slopes){larger(next[i].key, best[i].key), (vshort)lean};
            }
        }
        REPEAT(i, 2) {
            store_ints(out + i * odd + x, (vint)best[i].key);
            store_ints(out + pitch + i * odd + x, (vint)best[i].lean);
        }
    }
    memset(out + odd - 2, 0, 2);
    memset(out + width % 2 * odd + width / 2 * 2, 0, 2);
}

/* The keys that pixels must exceed to be ridges. The three offsets are of the pixels themselves,
 * and of their neighbours to the left and the right. As tan(22.5) |dx| is whole only at 0, its
 * floor decides the direction. */
SF_INLINE vshort bar_in_shorts(char *const *rows, ptrdiff_t pitch, ptrdiff_t left, ptrdiff_t at,
                               ptrdiff_t right) {
    vshort key = load_shorts(rows[1] + at), lean = load_shorts(rows[1] + pitch + at),
           across = lean & INT16_MAX,
           flat = across + (vshort)multiply_high((vword)across, 2 * SF_TANGENT);
    vshort row = larger(load_shorts(rows[1] + left), load_shorts(rows[1] + right) - 1),
           column = larger(load_shorts(rows[0] + at), load_shorts(rows[2] + at) - 1),
           falling = larger(load_shorts(rows[0] + left), load_shorts(rows[2] + right)),
           rising = larger(load_shorts(rows[0] + right), load_shorts(rows[2] + left));
    vint bar = blend((vint)(lean >> 15), (vint)rising, (vint)falling);
    bar = blend((vint)(key > flat + across + across), (vint)column, bar);
    return (vshort)blend((vint)(key > flat), bar, (vint)row);
}

SF_INLINE uint64_t bits_of_halves(vshort even, vshort odd) {
    return byte_signs(blend(ints_of(0x00ff00ff), (vint)even, (vint)odd));
}

static void thin_shorts(uint64_t *weak, uint64_t *strong, char *const *given,
                        const sf_thinning *thinning) {
    enum { VECTORS = SF_WORD_BITS / VECTOR_BYTES };
    const ptrdiff_t pitch = thinning->pitch, odd = odd_half(thinning);
    const vshort low = (vshort){0} + (int16_t)thinning->limits.low,
                 high = (vshort){0} + (int16_t)thinning->limits.high;
    char *rows[] = {given[0], given[1], given[2]};
    for (ptrdiff_t x = 0, end = padded_width(thinning); x < end; x += SF_WORD_BITS) {
        vshort most = low;
        REPEAT(n, 2 * VECTORS)
            most = larger(most, load_shorts(rows[1] + n % 2 * odd + x + n / 2 * VECTOR_BYTES));
        uint64_t ridges = 0, steep = 0;
        if (byte_signs((vint)(most > low))) {
            REPEAT(v, VECTORS) {
                const ptrdiff_t at = x + v * VECTOR_BYTES;
                vshort keys[] = {load_shorts(rows[1] + at), load_shorts(rows[1] + odd + at)};
                vshort bars[] = {bar_in_shorts(rows, pitch, odd + at - 2, at, odd + at),
                                 bar_in_shorts(rows, pitch, at, odd + at, at + 2)};
                ridges |=
                    bits_of_halves(keys[0] > larger(bars[0], low), keys[1] > larger(bars[1], low))
                    << v * VECTOR_BYTES;
                steep |= bits_of_halves(keys[0] > high, keys[1] > high) << v * VECTOR_BYTES;
            }
        }
        *weak++ = ridges & ~steep;
        *strong++ = ridges & steep;
    }
}

/* ---- In 32 bits ---- */

typedef struct wide_slopes {
    vint key;
    vfloat dx, dy;
} wide_slopes;

SF_INLINE vfloat absolute_floats(vfloat v) {
    return (vfloat)((vint)v & INT32_MAX);
}

SF_INLINE vint sobel_sum(const char *first, const char *middle, const char *last) {
    return load_u8(first) + 2 * load_u8(middle) + load_u8(last);
}

/* `plane` is the offset of the channel. */
SF_INLINE wide_slopes slopes_at(const char *const *rows, ptrdiff_t plane, ptrdiff_t x,
                                sfumo_type type, bool squares) {
    if (type == SFUMO_F32) {
        vfloat dx = load_floats(rows[0] + plane + 4 * x), dy = load_floats(rows[1] + plane + 4 * x);
        vfloat size = squares ? fused(dx, dx, dy * dy) : absolute_floats(dx) + absolute_floats(dy);
        return (wide_slopes){(vint)size & (size < __builtin_inff()), dx, dy};
    }
    vint dx, dy;
    if (type == SFUMO_S16) {
        dx = load_s16(rows[0] + plane + 2 * x);
        dy = load_s16(rows[1] + plane + 2 * x);
    } else {
        const char *top = rows[0] + plane + x, *middle = rows[1] + plane + x,
                   *bottom = rows[2] + plane + x;
        dx =
            sobel_sum(top + 1, middle + 1, bottom + 1) - sobel_sum(top - 1, middle - 1, bottom - 1);
        dy = sobel_sum(bottom - 1, bottom, bottom + 1) - sobel_sum(top - 1, top, top + 1);
    }
    vint key = squares ? add_ints(multiply_ints(dx, dx), multiply_ints(dy, dy))
                       : greater_ints(dx, -dx) + greater_ints(dy, -dy);
    return (wide_slopes){key, to_floats(dx), to_floats(dy)};
}

SF_INLINE void find_wide_slopes(char *out, const char *const *given, const char *ahead,
                                const sf_thinning *thinning, sfumo_type type, bool squares) {
    const ptrdiff_t pitch = thinning->pitch, channels = thinning->channels,
                    pixel = channels * sf_size_of(type);
    const char *rows[] = {given[0], given[1], given[2]};
    for (ptrdiff_t x = 0, end = padded_width(thinning); x < end; x += LANES) {
        __builtin_prefetch(ahead + x * pixel);
        wide_slopes best = slopes_at(rows, 0, x, type, squares);
        for (ptrdiff_t c = 1; c < channels; c++) {
            wide_slopes next = slopes_at(rows, c * pitch, x, type, squares);
            vint wins = next.key > best.key;
            best = (wide_slopes){greater_ints(next.key, best.key),
                                 (vfloat)blend(wins, (vint)next.dx, (vint)best.dx),
                                 (vfloat)blend(wins, (vint)next.dy, (vint)best.dy)};
        }
        store_ints(out + 4 * x, best.key);
        store_floats(out + pitch + 4 * x, best.dx);
        store_floats(out + 2 * pitch + 4 * x, best.dy);
    }
    memset(out - 4, 0, 4);
    memset(out + 4 * (ptrdiff_t)thinning->width, 0, 4);
}

/* As bar_in_shorts(). A fused multiply-add has the sign of the exact result. */
SF_INLINE vint bar_in_ints(char *const *rows, ptrdiff_t pitch, ptrdiff_t at) {
    const float tangent = (float)SF_TANGENT / (1 << SF_TANGENT_BITS);
    vfloat dx = load_floats(rows[1] + pitch + at), dy = load_floats(rows[1] + 2 * pitch + at),
           across = absolute_floats(dx), down = absolute_floats(dy);
    vint row = greater_ints(load_ints(rows[1] + at - 4),
                            subtract_ints(load_ints(rows[1] + at + 4), ints_of(1))),
         column = greater_ints(load_ints(rows[0] + at),
                               subtract_ints(load_ints(rows[2] + at), ints_of(1))),
         falling = greater_ints(load_ints(rows[0] + at - 4), load_ints(rows[2] + at + 4)),
         rising = greater_ints(load_ints(rows[0] + at + 4), load_ints(rows[2] + at - 4));
    vint bar = blend(((vint)dx ^ (vint)dy) >> 31, rising, falling);
    bar = blend(fused(across, floats_of(tangent + 2), -down) < 0, column, bar);
    return blend(fused(across, floats_of(tangent), -down) > 0, row, bar);
}

static void thin_ints(uint64_t *weak, uint64_t *strong, char *const *given,
                      const sf_thinning *thinning) {
    const ptrdiff_t pitch = thinning->pitch;
    const vint low = ints_of(thinning->limits.low), high = ints_of(thinning->limits.high);
    char *rows[] = {given[0], given[1], given[2]};
    for (ptrdiff_t x = 0, end = padded_width(thinning); x < end; x += SF_WORD_BITS) {
        vint most = low;
        REPEAT(v, SF_WORD_BITS / LANES)
            most = greater_ints(most, load_ints(rows[1] + 4 * x + v * VECTOR_BYTES));
        uint64_t ridges = 0, steep = 0;
        for (int i = any(most > low) ? 0 : SF_WORD_BITS; i < SF_WORD_BITS; i += LANES) {
            vint key = load_ints(rows[1] + 4 * (x + i));
            ridges |= lane_signs(key > greater_ints(bar_in_ints(rows, pitch, 4 * (x + i)), low))
                      << i;
            steep |= lane_signs(key > high) << i;
        }
        *weak++ = ridges & ~steep;
        *strong++ = ridges & steep;
    }
}

static void find_slopes(char *slopes, const char *const *rows, const char *ahead,
                        const sf_thinning *thinning) {
    if (fits_shorts(thinning) && thinning->channels == 1)
        find_short_slopes(slopes, rows, ahead, thinning, 1);
    else if (fits_shorts(thinning))
        find_short_slopes(slopes, rows, ahead, thinning, thinning->channels);
    else if (thinning->type == SFUMO_U8)
        find_wide_slopes(slopes, rows, ahead, thinning, SFUMO_U8, true);
    else if (thinning->type == SFUMO_S16)
        find_wide_slopes(slopes, rows, ahead, thinning, SFUMO_S16, thinning->squares);
    else
        find_wide_slopes(slopes, rows, ahead, thinning, SFUMO_F32, thinning->squares);
}

static void thin(uint64_t *weak, uint64_t *strong, char *const *slopes,
                 const sf_thinning *thinning) {
    (fits_shorts(thinning) ? thin_shorts : thin_ints)(weak, strong, slopes, thinning);
    int last = (thinning->width - 1) / SF_WORD_BITS;
    uint64_t pixels = UINT64_MAX >> (padded_width(thinning) - thinning->width);
    weak[last] &= pixels;
    strong[last] &= pixels;
}
