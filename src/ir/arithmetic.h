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

/* FAST's ring of 16 pixels, clockwise from the top. Each hex digit is an offset plus the radius. */
#define SF_FAST_RADIUS 3
#define SF_FAST_X(n) ((int)(0x2100012345666543 >> (n) % 16 * 4 & 15) - SF_FAST_RADIUS)
#define SF_FAST_Y(n) SF_FAST_X((n) + 12)

/* The bilateral filter clamps samples to SF_BOUND either way, and takes NaN as its negative, so
 * that these are unlike all others. With u = distance * reciprocal, the likeness is 2^-z for
 * z = u * u, limited to SF_UNLIKE, less the value that it has there. As for SUSAN, the whole part
 * of z goes into an exponent. The polynomial for the rest is within 3e-6. */
#define SF_BOUND 0x1p120f
#define SF_UNLIKE 32.0f
#define SF_LEAST_LIKENESS 0x1p-32f
#define SF_EXPONENT_ROUNDER (SF_ROUNDER + 127)
#define SF_ROUGH_EXP2(FMA, K, f)                                                        \
    FMA(FMA(FMA(FMA(K(0x1.3a02cep-7f), f, K(0x1.c9fc48p-5f)), f, K(0x1.ec0378p-3f)), f, \
            K(0x1.62e12cp-1f)),                                                         \
        f, K(1.0f))

#endif
