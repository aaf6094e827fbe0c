/* The SUSAN response, and the search for its peaks. */
#pragma once

#include <math.h>

#include "cpu/kernels/common.h"

enum { MAX_MASK = 17 * 17, MASK_VECTORS = 4 };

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

static int peaks(int32_t *found, const void *const *rows, int count) {
    int total = 0;
    for (int x = 0; x < count; x += LANES) {
        vfloat centre = load_floats((const float *)rows[1] + x + 1);
        vint above = centre > 0; /* responses are never negative, and nearly all are 0 */
        if (!any(above))
            continue;
        REPEAT(n, 9)
            if (n != 4)
                above &= centre > load_floats((const float *)rows[n / 3] + x + n % 3);
        REPEAT(i, LANES) {
            found[total] = x + i;
            total += above[i] && x + i < count;
        }
    }
    return total;
}
