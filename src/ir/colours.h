/* The numbers of the colour spaces, for their expressions and for the CPU's shortcuts to those. */
#pragma once

/* Y'CrCb. Bytes take each weight in 14 bits, as OpenCV does. */
#define SF_LUMA_OF_RED 0.299
#define SF_LUMA_OF_BLUE 0.114
#define SF_CR_OF_RED 0.713
#define SF_CB_OF_BLUE 0.564

enum { SF_WEIGHT_BITS = 14 };

static inline int sf_fixed_weight(double weight) {
    return (int)(weight * (1 << SF_WEIGHT_BITS) + (weight < 0 ? -0.5 : 0.5));
}

/* A byte's linear light is a straight line up to this level. The part above it, times a polynomial
 * in that part, adds the rest to within 4e-5. */
enum { SF_SRGB_FOOT = 10 };
#define SF_SRGB_FOOT_SLOPE (1 / (12.92 * 255))
static const float sf_srgb_fit[] = {8.228395e-14f, -6.969309e-11f, 3.7651965e-8f, 9.131416e-6f,
                                    3.0049583e-4f};

/* L*a*b*, for D65. Below the knee, the cube root gives way to its tangent. */
#define SF_WHITE_X 0.950456
#define SF_WHITE_Z 1.088754
#define SF_LAB_KNEE (6.0 / 29)
#define SF_LAB_KNEE_CUBED (SF_LAB_KNEE * SF_LAB_KNEE * SF_LAB_KNEE)
#define SF_LAB_FOOT_SLOPE (1 / (3 * SF_LAB_KNEE * SF_LAB_KNEE))
#define SF_LAB_FOOT_START (4.0 / 29)

static const double sf_to_xyz[3][3] = {
    {0.412453 / SF_WHITE_X, 0.357580 / SF_WHITE_X, 0.180423 / SF_WHITE_X},
    {0.212671, 0.715160, 0.072169},
    {0.019334 / SF_WHITE_Z, 0.119193 / SF_WHITE_Z, 0.950227 / SF_WHITE_Z}};

/* For bytes. This polynomial in the square root is within 1.5e-4 of the cube root, up to 1. */
static const float sf_cube_root_fit[] = {-1.3310907f, 5.0303736f, -7.8022532f, 6.5266916f,
                                         -3.4085832f, 1.9344008f, 0.050322169f};
