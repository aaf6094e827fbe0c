/* Constants that fix results, shared by the C sources and the GPU kernels. */
#ifndef SF_ARITHMETIC_H
#define SF_ARITHMETIC_H

/* OpenCV's grey, for integers and for floats. */
#define SF_RED 9798
#define SF_GREEN 19235
#define SF_BLUE 3735
#define SF_GRAY_ROUND(sum) (((sum) + 16384) >> 15)
#define SF_GRAY_FIXED(r, g, b) SF_GRAY_ROUND(SF_RED *(r) + SF_GREEN * (g) + SF_BLUE * (b))
#define SF_GRAY_FLOAT(FMA, r, g, b) FMA(b, 0.114f, FMA(g, 0.587f, (r)*0.299f))

/* Adding this to a float of magnitude up to 2^22 rounds it into the low bits of the sum. */
#define SF_ROUNDER 12582912.0f
#define SF_ROUNDER_BITS 0x4b400000

/* A box mean rounds ties up for u8 windows to this area, and otherwise to even, as in OpenCV. */
#define SF_BOX_TIES_UP_AREA 256

/* SUSAN weighs a neighbour by exp(-(difference / diff)^6), as an integer in units of 2^-22, so
 * that the order of the sum cannot matter. With u = difference * reciprocal, where the reciprocal
 * also carries the change of base, that is 2^-z for z = u^6, limited to SF_SUSAN_LIMIT. The whole
 * part of z goes into the exponent, and the rest, f, through a polynomial for 2^f on [-1/2, 1/2]
 * that is within 1e-7. */
#define SF_SUSAN_BITS 22
#define SF_SUSAN_UNIT (1.0f / (1 << SF_SUSAN_BITS))
#define SF_SUSAN_LIMIT 24.0f
#define SF_EXP2(FMA, K, f)                                                                   \
    FMA(FMA(FMA(FMA(FMA(K(0x1.5bba14p-10f), f, K(0x1.3cea88p-7f)), f, K(0x1.c6b752p-5f)), f, \
                K(0x1.ebf9bcp-3f)),                                                          \
            f, K(0x1.62e42ap-1f)),                                                           \
        f, K(1.0f))
#define SF_SUSAN_COVERS(dx, dy, radius) ((dx) * (dx) + (dy) * (dy) < (radius) * (radius))

#endif
