/* The responses of SUSAN and FAST, and the search for peaks. */
#include "cpu/corners.h"

#include <math.h>

#include "cpu/kernels/structure.h"

enum { MAX_MASK = 17 * 17, MASK_VECTORS = 4 };
enum { SEARCHED = 64, LISTED = 4 }; /* pixels, and peaks, at a time */

SF_INLINE vfloat magnitude(vfloat v) {
    return (vfloat)((vint)v & INT32_MAX);
}

SF_INLINE vint weight_of(vfloat u) {
    vfloat square = u * u, z = at_most(square * square * square, floats_of(SF_SUSAN_LIMIT));
    vfloat rounded = z + SF_ROUNDER, rest = (rounded - SF_ROUNDER) - z;
    vuint exponent = (SF_SUSAN_BITS - (vuint)rounded) << 23;
    return nearest((vfloat)((vuint)SF_EXP2(fused, floats_of, rest) + exponent));
}

SF_INLINE vfloat response_at(const float *const *mask, int size, ptrdiff_t x, vfloat centre,
                             sf_susan susan) {
    vint area = ints_of(1 << SF_SUSAN_BITS);
    for (int i = 0; i < size; i++)
        area += weight_of((load_floats(mask[i] + x) - centre) * susan.reciprocal);
    vfloat response = susan.geom - to_floats(area) * SF_SUSAN_UNIT;
    return keep_if((response > 0) & (magnitude(centre) < INFINITY), response);
}

static void susan(float *out, const sf_node *node, const void *const *rows, int count) {
    const sf_susan susan = node->susan;
    const float *mask[MAX_MASK]; /* the neighbours, without the centre */
    int reach = susan.radius - 1, size = 0;
    for (int j = -reach; j <= reach; j++)
        for (int i = -reach; i <= reach; i++)
            if ((i || j) && SF_SUSAN_COVERS(i, j, susan.radius))
                mask[size++] = (const float *)rows[j + reach] + i + reach;
    const float *centres = (const float *)rows[reach] + reach;

    for (ptrdiff_t x = 0; x < count; x += MASK_VECTORS * LANES) {
        vfloat centre[MASK_VECTORS];
        vint lacking[MASK_VECTORS];
        REPEAT(v, MASK_VECTORS) {
            centre[v] = load_floats(centres + x + v * LANES);
            lacking[v] = ints_of(susan.enough);
        }
        for (int i = 0; i < size; i++)
            REPEAT(v, MASK_VECTORS)
                lacking[v] +=
                    magnitude(load_floats(mask[i] + x + v * LANES) - centre[v]) < susan.close;
        REPEAT(v, MASK_VECTORS)
            store_floats(out + x + v * LANES,
                         any(lacking[v] > 0)
                             ? response_at(mask, size, x + v * LANES, centre[v], susan)
                             : (vfloat){0});
    }
}

/* What follows is for vectors of bytes or of floats alike. */

SF_INLINE vint lesser(bool bytes, vint a, vint b) {
    return bytes ? lesser_bytes(a, b) : (vint)at_most((vfloat)a, (vfloat)b);
}

SF_INLINE vint greater(bool bytes, vint a, vint b) {
    return bytes ? greater_bytes(a, b) : (vint)at_least((vfloat)a, (vfloat)b);
}

SF_INLINE vint exceeds(bool bytes, vint a, vint b) {
    return bytes ? (vint)((vbyte)a > (vbyte)b) : (vfloat)a > (vfloat)b;
}

/* Of a number that is not negative. A byte exceeds it just if it exceeds its whole part. */
SF_INLINE vint limit_of(bool bytes, float limit) {
    return bytes ? (vint)((uint8_t)SF_MIN(limit, UINT8_MAX) + (vbyte){0}) : (vint)floats_of(limit);
}

SF_INLINE vint load_at(bool bytes, const void *row, ptrdiff_t x) {
    return load_ints((const char *)row + x * (bytes ? 1 : 4));
}

SF_INLINE vint ring_at(bool bytes, const void *const *rows, ptrdiff_t x, int n) {
    return load_at(bytes, rows[SF_FAST_RADIUS + SF_FAST_Y(n)], x + SF_FAST_RADIUS + SF_FAST_X(n));
}

SF_INLINE vint weaker(bool bytes, bool is_bright, vint a, vint b) {
    return is_bright ? lesser(bytes, a, b) : greater(bytes, a, b);
}

/* The weakest sample of the strongest arc. Two arcs share each four of the ring's eight pairs. */
SF_INLINE vint best_arc(bool bytes, bool is_bright, const void *const *rows, ptrdiff_t x) {
    vint pairs[8], fours[8], best = {0};
    REPEAT(n, 8)
        pairs[n] = weaker(bytes, is_bright, ring_at(bytes, rows, x, 2 * n),
                          ring_at(bytes, rows, x, 2 * n + 1));
    REPEAT(n, 8)
        fours[n] = weaker(bytes, is_bright, pairs[n], pairs[(n + 1) % 8]);
    REPEAT(n, 8) {
        vint end = weaker(bytes, !is_bright, ring_at(bytes, rows, x, 2 * n + 15),
                          ring_at(bytes, rows, x, 2 * n + 8));
        vint arc =
            weaker(bytes, is_bright, weaker(bytes, is_bright, fours[n], end), fours[(n + 2) % 8]);
        best = n ? weaker(bytes, !is_bright, best, arc) : arc;
    }
    return best;
}

SF_INLINE vint fast_at(bool bytes, const void *const *rows, ptrdiff_t x, sf_fast fast) {
    vint centre = load_at(bytes, rows[SF_FAST_RADIUS], x + SF_FAST_RADIUS);
    vint bright = best_arc(bytes, true, rows, x);
    __asm__("" ::: "memory"); /* loading the ring again is quicker than keeping it */
    vint dark = best_arc(bytes, false, rows, x);
    if (bytes) {
        vint contrast = greater_bytes((vint)((vbyte)greater_bytes(bright, centre) - (vbyte)centre),
                                      (vint)((vbyte)centre - (vbyte)lesser_bytes(dark, centre)));
        return (vint)((vbyte)contrast - 1) &
               exceeds(true, contrast, limit_of(true, fast.threshold));
    }
    vfloat zero = (vfloat)centre * 0; /* or NaN, if a sample is not finite */
    REPEAT(n, 16)
        zero = multiply_add((vfloat)ring_at(false, rows, x, n), (vfloat){0}, zero);
    vfloat contrast = at_least((vfloat)bright - (vfloat)centre, (vfloat)centre - (vfloat)dark);
    return (vint)keep_if(contrast + zero > fast.threshold, contrast - fast.step);
}

static void fast(void *out, const sf_node *node, const void *const *rows, int count) {
    const sf_fast fast = node->fast;
    const void *window[2 * SF_FAST_RADIUS + 1];
    REPEAT(j, SF_COUNT(window))
        window[j] = rows[j];
    if (node->output->tensor.type == SFUMO_U8)
        for (ptrdiff_t x = 0; x < count; x += VECTOR_BYTES)
            store_ints((uint8_t *)out + x, fast_at(true, window, x, fast));
    else
        for (ptrdiff_t x = 0; x < count; x += LANES)
            store_ints((float *)out + x, fast_at(false, window, x, fast));
}

/* A bit for each peak among a vector of pixels. */
SF_INLINE uint64_t peaks_at(bool bytes, const void *const *rows, ptrdiff_t x, vint floor,
                            vint takes_ties) {
    vint centre = load_at(bytes, rows[1], x + 1), earlier = load_at(bytes, rows[0], x),
         later = floor;
    REPEAT(n, 4) {
        earlier = n ? greater(bytes, earlier, load_at(bytes, rows[n / 3], x + n % 3)) : earlier;
        later = greater(bytes, later, load_at(bytes, rows[(n + 5) / 3], x + (n + 5) % 3));
    }
    later = greater(bytes, later, earlier & ~takes_ties);
    vint is_peak = exceeds(bytes, centre, later) & ~exceeds(bytes, earlier, centre);
    return bytes ? byte_signs(is_peak) : lane_signs(is_peak);
}

/* Lists a few bits whether or not there are so many, as a branch on that is hard to predict. */
SF_INLINE int list_bits(int32_t *found, uint64_t bits, int first) {
    int count = 0;
    do {
        REPEAT(n, LISTED) {
            found[count] = first + __builtin_ctzll(bits | UINT64_C(1) << 63);
            count += bits != 0;
            bits &= bits - 1;
        }
    } while (bits);
    return count;
}

SF_INLINE int find_peaks(bool bytes, int32_t *found, const void *const *given, float floor,
                         bool takes_ties, int count) {
    const void *const rows[] = {given[0], given[1], given[2]};
    const int step = bytes ? VECTOR_BYTES : LANES;
    const vint limit = limit_of(bytes, floor);
    int total = 0;
    for (int x = 0; x < count; x += SEARCHED) {
        vint most = limit;
        REPEAT(v, bytes ? 0 : SEARCHED / step)
            most = greater(bytes, most, load_at(bytes, rows[1], x + v * step + 1));
        if (!bytes && count - x >= SEARCHED && !any(exceeds(bytes, most, limit)))
            continue;
        uint64_t bits = 0;
        REPEAT(v, SEARCHED / step)
            bits |= peaks_at(bytes, rows, x + v * step, limit, ints_of(-takes_ties)) << v * step;
        total += list_bits(found + total, bits & UINT64_MAX >> SF_MAX(x + SEARCHED - count, 0), x);
    }
    return total;
}

static int peaks(int32_t *found, const sf_node *node, const void *const *rows, float floor,
                 int count) {
    return node->input->tensor.type == SFUMO_U8
               ? find_peaks(true, found, rows, floor, node->peaks.takes_ties, count)
               : find_peaks(false, found, rows, floor, node->peaks.takes_ties, count);
}

SF_INLINE float strongest_of(bool bytes, const void *row, int count) {
    enum { CHAINS = 4 };
    const int step = bytes ? VECTOR_BYTES : LANES;
    vint most[CHAINS] = {0};
    for (int x = 0; x < count && count >= step; x += CHAINS * step)
        REPEAT(v, CHAINS)
            most[v] =
                greater(bytes, most[v], load_at(bytes, row, SF_MIN(x + v * step, count - step)));
    REPEAT(v, CHAINS - 1)
        most[0] = greater(bytes, most[0], most[v + 1]);
    vint lanes = most[0];
    row = count < step ? row : &lanes;
    float result = 0;
    for (int x = 0; x < SF_MIN(count, step); x++) {
        float value;
        if (bytes)
            value = ((const uint8_t *)row)[x];
        else
            memcpy(&value, (const float *)row + x, sizeof value);
        result = SF_MAX(result, value);
    }
    return result;
}

static float strongest(sfumo_type type, const void *row, int count) {
    return type == SFUMO_U8 ? strongest_of(true, row, count) : strongest_of(false, row, count);
}

const sf_corner_kernels FOR_ISA(sf_corner_kernels) = {susan,     fast,        peaks,
                                                      strongest, find_slopes, find_moments};
