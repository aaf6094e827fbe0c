#include "ir/functions.h"

#include <float.h>
#include <math.h>

#include "ir/arithmetic.h"

#define NUMBER(value) sf_literal(code, value)
#define BITS(bits) sf_literal_bits(code, bits)
#define SIGN_BIT 0x80000000u

/* The first has so few bits that its products with exponents are exact. */
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f

enum { FRACTION_BITS = 23, ONE_BITS = 0x3f800000, ROOT_HALF_BITS = 0x3f3504f3 };

/* A number with twice the precision, as a sum. */
typedef struct pair {
    int high, low;
} pair;

int sf_negate(sf_assembler *code, int x) {
    return SF_DO(XOR, x, BITS(SIGN_BIT));
}

int sf_abs(sf_assembler *code, int x) {
    return SF_DO(AND, x, BITS(~SIGN_BIT));
}

int sf_copy_sign(sf_assembler *code, int magnitude, int sign) {
    int positive = sf_abs(code, magnitude);
    return SF_DO(OR, positive, SF_DO(AND, sign, BITS(SIGN_BIT)));
}

int sf_not(sf_assembler *code, int mask) {
    return SF_DO(XOR, mask, BITS(UINT32_MAX));
}

int sf_polynomial(sf_assembler *code, int x, const float *coefficients, int count) {
    int sum = NUMBER(*coefficients);
    for (int i = 1; i < count; i++)
        sum = SF_DO(FMA, sum, x, NUMBER(coefficients[i]));
    return sum;
}

/* Dividing a float's bits divides its logarithm, to within 4%. Halley's method goes on from there.
 */
int sf_odd_root(sf_assembler *code, int x, int degree, int steps) {
    const float share = 1 / (float)degree, one = ONE_BITS - 0.05f * (1 << FRACTION_BITS);
    int bits = SF_DO(FMA, SF_DO(TO_FLOAT, x), NUMBER(share), NUMBER((1 - share) * one));
    int root = SF_DO(TO_INT, bits), weighted = SF_DO(MULTIPLY, x, NUMBER((float)(degree - 1) / 2));
    while (steps--) {
        int square = SF_DO(MULTIPLY, root, root), power = root;
        for (int i = 1; i < degree; i += 2)
            power = SF_DO(MULTIPLY, power, square);
        int sum = SF_DO(FMA, power, NUMBER((float)(degree + 1) / 2), weighted);
        root = SF_DO(FMA, SF_DO(DIVIDE, SF_DO(SUBTRACT, x, power), sum), root, root);
    }
    return root;
}

/* Long division, 22 bits at a time, which is few enough that each remainder is exact. */
int sf_fmod(sf_assembler *code, int x, int y, double ratio) {
    enum { DIGIT = 1 << 22, MOST_DIGITS = 13 };
    int divisors[MOST_DIGITS] = {sf_abs(code, y)}, count = 1;
    for (; count < MOST_DIGITS && (ratio /= DIGIT) > 1; count++) {
        int last = divisors[count - 1], next = SF_DO(MULTIPLY, last, NUMBER(DIGIT));
        divisors[count] = SF_DO(SELECT, SF_DO(LESS, next, NUMBER(INFINITY)), next, last);
    }
    int size = sf_abs(code, x), rest = size;
    while (count--) {
        int digit = SF_DO(ROUND, SF_DO(DIVIDE, rest, divisors[count]));
        rest = SF_DO(FMA, digit, sf_negate(code, divisors[count]), rest);
    }
    int is_negative = SF_DO(LESS, rest, NUMBER(0));
    rest = SF_DO(ADD, rest, SF_DO(AND, is_negative, *divisors));
    rest = sf_copy_sign(code, rest, x);
    return SF_DO(SELECT, SF_DO(LESS, size, *divisors), x, rest);
}

/* 2 to the half of the integer in the low bits of `bits`, rounded down. */
static int two_to_half(sf_assembler *code, int bits) {
    int half = SF_DO(SHIFT_RIGHT, bits, .immediate = 1);
    int exponent = SF_DO(SHIFT_LEFT, half, .immediate = FRACTION_BITS);
    return SF_DO(ADD_INT, exponent, BITS(ONE_BITS));
}

/* 2^k e^r with a small r, by Taylor's series. 2^k comes in two factors, as it may not be a float.
 */
static int exp_of_pair(sf_assembler *code, pair x) {
    static const float series[] = {1.0f / 5040, 1.0f / 720, 1.0f / 120, 1.0f / 24,
                                   1.0f / 6,    1.0f / 2,   1,          1};
    int bounded = SF_DO(MAX, NUMBER(-128), x.high);
    bounded = SF_DO(MIN, NUMBER(128), bounded);
    int rounder = NUMBER(SF_ROUNDER), k_bits = SF_DO(FMA, bounded, NUMBER(M_LOG2E), rounder);
    int k = SF_DO(SUBTRACT, k_bits, rounder), r = SF_DO(FMA, k, NUMBER(-LN2_HIGH), bounded);
    r = SF_DO(ADD, r, SF_DO(FMA, k, NUMBER(-LN2_LOW), x.low));
    int result = sf_polynomial(code, r, series, SF_COUNT(series));
    result = SF_DO(MULTIPLY, result, two_to_half(code, k_bits));
    return SF_DO(MULTIPLY, result, two_to_half(code, SF_DO(ADD_INT, k_bits, BITS(1))));
}

int sf_exp(sf_assembler *code, int x) {
    return exp_of_pair(code, (pair){x, NUMBER(0)});
}

/* Returns m between the roots of 1/2 and 2, where x = m 2^exponent is positive. */
static int split(sf_assembler *code, int x, int *exponent) {
    int is_denormal = SF_DO(LESS, x, NUMBER(FLT_MIN));
    x = SF_DO(SELECT, is_denormal, SF_DO(MULTIPLY, x, NUMBER(0x1p24f)), x);
    int bits = SF_DO(ADD_INT, x, BITS((uint32_t)-ROOT_HALF_BITS));
    *exponent = SF_DO(TO_FLOAT, SF_DO(SHIFT_RIGHT, bits, .immediate = FRACTION_BITS));
    *exponent = SF_DO(SUBTRACT, *exponent, SF_DO(AND, is_denormal, NUMBER(24)));
    int fraction = SF_DO(AND, bits, BITS((1u << FRACTION_BITS) - 1));
    return SF_DO(ADD_INT, fraction, BITS(ROOT_HALF_BITS));
}

/* With u = 2 (m - 1) / (m + 1), log(m) is u + u^3 / 12 + u^5 / 80 + ... pow() multiplies the result
 * by as much as 100, so what each large step rounds away is kept. */
static pair log_of_positive(sf_assembler *code, int x) {
    static const float series[] = {1.0f / 11264, 1.0f / 2304, 1.0f / 448, 1.0f / 80, 1.0f / 12};
    int exponent, m = split(code, x, &exponent);
    int half = NUMBER(0.5f), f = SF_DO(SUBTRACT, m, NUMBER(1));
    int mean = SF_DO(FMA, m, half, half), u = SF_DO(DIVIDE, f, mean);
    int minus_half_f = SF_DO(MULTIPLY, f, NUMBER(-0.5f));
    int u_low = SF_DO(DIVIDE, SF_DO(FMA, u, minus_half_f, SF_DO(SUBTRACT, f, u)), mean);
    int square = SF_DO(MULTIPLY, u, u), cube = SF_DO(MULTIPLY, square, u);
    int low = SF_DO(FMA, exponent, NUMBER(LN2_LOW), u_low);
    int whole = SF_DO(MULTIPLY, exponent, NUMBER(LN2_HIGH)), high = SF_DO(ADD, whole, u);
    low = SF_DO(ADD, low, SF_DO(ADD, SF_DO(SUBTRACT, whole, high), u));
    low = SF_DO(FMA, cube, sf_polynomial(code, square, series, SF_COUNT(series)), low);
    int sum = SF_DO(ADD, high, low);
    return (pair){sum, SF_DO(ADD, SF_DO(SUBTRACT, high, sum), low)};
}

/* Also of 0, infinity and NaN, where `low` means nothing. */
static pair log_of_size(sf_assembler *code, int x) {
    pair result = log_of_positive(code, x);
    result.high = SF_DO(SELECT, SF_DO(LESS, x, NUMBER(INFINITY)), result.high, x);
    int is_zero = SF_DO(EQUAL, x, NUMBER(0));
    result.high = SF_DO(SELECT, is_zero, NUMBER(-INFINITY), result.high);
    return result;
}

int sf_log(sf_assembler *code, int x) {
    int result = log_of_size(code, x).high, is_negative = SF_DO(LESS, x, NUMBER(0));
    return SF_DO(SELECT, is_negative, NUMBER(NAN), result);
}

static int is_whole(sf_assembler *code, int x) {
    return SF_DO(EQUAL, SF_DO(FLOOR, x), x);
}

static int pow_of_size(sf_assembler *code, int size, int y) {
    pair log = log_of_size(code, size), product = {SF_DO(MULTIPLY, y, log.high)};
    product.low = SF_DO(FMA, y, log.low, SF_DO(FMA, y, log.high, sf_negate(code, product.high)));
    int reach = sf_abs(code, product.high);
    product.low = SF_DO(AND, SF_DO(LESS, reach, NUMBER(128)), product.low);
    int result = exp_of_pair(code, product), one = NUMBER(1);
    result = SF_DO(SELECT, SF_DO(EQUAL, size, one), one, result);
    return SF_DO(SELECT, SF_DO(EQUAL, y, NUMBER(0)), one, result);
}

int sf_pow(sf_assembler *code, int x, int y) {
    int result = pow_of_size(code, sf_abs(code, x), y), y_is_whole = is_whole(code, y);
    int y_is_even = is_whole(code, SF_DO(MULTIPLY, y, NUMBER(0.5f)));
    int y_is_odd = SF_DO(AND, y_is_whole, sf_not(code, y_is_even));
    result = SF_DO(OR, result, SF_DO(AND, x, SF_DO(AND, y_is_odd, BITS(SIGN_BIT))));
    int is_negative = SF_DO(LESS, x, NUMBER(0));
    int is_complex = SF_DO(AND, is_negative, SF_DO(LESS, NUMBER(-INFINITY), x));
    is_complex = SF_DO(AND, is_complex, sf_not(code, y_is_whole));
    return SF_DO(SELECT, is_complex, NUMBER(NAN), result);
}

/* The angle within one octant, mirrored into place. */
int sf_atan2(sf_assembler *code, int y, int x) {
    /* A minimax fit of (atan(t) - t) / t^3 in t^2, on 0 to 1. */
    static const float fit[] = {0x1.7ed1f6p-9f, -0x1.0c2bf8p-6f, 0x1.61fdc4p-5f, -0x1.3556aep-4f,
                                0x1.b4e128p-4f, -0x1.230adcp-3f, 0x1.9978f4p-3f, -0x1.5554dcp-2f};
    int across = sf_abs(code, x), up = sf_abs(code, y), is_steep = SF_DO(LESS, across, up);
    int shorter = SF_DO(MIN, across, up), longer = SF_DO(MAX, up, across);
    int t = SF_DO(DIVIDE, shorter, longer), has_length = SF_DO(LESS, NUMBER(0), up);
    int on_diagonal = SF_DO(AND, has_length, NUMBER(1)); /* where t may be 0 / 0 or inf / inf */
    t = SF_DO(SELECT, SF_DO(EQUAL, across, up), on_diagonal, t);
    int square = SF_DO(MULTIPLY, t, t), cube = SF_DO(MULTIPLY, square, t);
    int angle = SF_DO(FMA, cube, sf_polynomial(code, square, fit, SF_COUNT(fit)), t);
    angle = SF_DO(SELECT, is_steep, SF_DO(SUBTRACT, NUMBER(M_PI_2), angle), angle);
    int mirrored = SF_DO(SUBTRACT, NUMBER(M_PI), angle);
    angle = SF_DO(SELECT, SF_DO(SHIFT_RIGHT, x, .immediate = 31), mirrored, angle);
    return sf_copy_sign(code, angle, y);
}
