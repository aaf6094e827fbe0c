/* The exact sums behind SF_STATS, and the statistics from them, in integers for every device.
 *
 * Each finite sample is a whole number of its type's least step. A channel's tally holds the sum of
 * those numbers and of their squares, in as many 32-bit digits as they can ever need. */
#ifndef SF_MOMENTS_H
#define SF_MOMENTS_H

#ifndef THREADS
#include "ir/portable.h"
#endif

#define SF_STATISTICS 5 /* min, max, mean, deviation, sum */

#define SF_IS_REAL(type) ((type) == SFUMO_F32 || (type) == SFUMO_F64)
#define SF_FRACTION_BITS(type) ((type) == SFUMO_F64 ? 52 : 23)
#define SF_SIGN_BIT(type) ((type) == SFUMO_F64 ? (uint64_t)1 << 63 : (uint64_t)1 << 31)
#define SF_INFINITE(type) ((type) == SFUMO_F64 ? (uint64_t)0x7ff << 52 : (uint64_t)0xff << 23)
#define SF_LEAST_STEP(type) ((type) == SFUMO_F64 ? -1074 : (type) == SFUMO_F32 ? -149 : 0)
#define SF_DIGITS(type) ((type) == SFUMO_F64 ? 67 : (type) == SFUMO_F32 ? 10 : 2)

/* A tally's words. It starts as zeros, so the least key is held inverted. Keys take two words, and
 * like the sums have their low one first. The sum is in two's complement. */
#define SF_AT_LEAST 0
#define SF_AT_MOST 2
#define SF_AT_COUNT 4
#define SF_AT_SUM 5
#define SF_AT_SQUARES(type) (SF_AT_SUM + SF_DIGITS(type))
#define SF_MOMENT_WORDS(type) (SF_AT_SUM + 3 * SF_DIGITS(type))

/* ---- Samples, by their bits ---- */

/* Keys are in the order of the values, and -0 has that of 0. An integer's key is its level. */
SF_PORTABLE uint64_t sf_key_of(int type, uint64_t bits) {
    if (!SF_IS_REAL(type))
        return type == SFUMO_S16 ? bits ^ 0x8000 : bits;
    return bits & SF_SIGN_BIT(type) ? 2 * SF_SIGN_BIT(type) - bits : bits + SF_SIGN_BIT(type);
}

SF_PORTABLE bool sf_is_nan(int type, uint64_t bits) {
    return SF_IS_REAL(type) && (bits & ~SF_SIGN_BIT(type)) > SF_INFINITE(type);
}

/* Whether an alpha hides its pixel. */
SF_PORTABLE bool sf_is_clear(int type, uint64_t bits) {
    return sf_key_of(type, bits) <= sf_key_of(type, 0);
}

/* whole * 2^shift of the least steps */
typedef struct sf_steps {
    int64_t whole;
    int shift;
    bool is_infinite;
} sf_steps;

SF_PORTABLE sf_steps sf_steps_of(int type, uint64_t key) {
    sf_steps steps = {(int64_t)(key - sf_key_of(type, 0)), 0, false};
    if (!SF_IS_REAL(type))
        return steps;
    int64_t size = steps.whole < 0 ? -steps.whole : steps.whole;
    int exponent = (int)(size >> SF_FRACTION_BITS(type));
    steps.is_infinite = (uint64_t)size == SF_INFINITE(type);
    steps.shift = exponent ? exponent - 1 : 0;
    size -= (int64_t)steps.shift << SF_FRACTION_BITS(type);
    steps.whole = steps.whole < 0 ? -size : size;
    return steps;
}

/* ---- Adding ---- */

/* Threads may do this at once, as each passes on the carry that it causes. */
SF_PORTABLE void sf_add_from(SF_IN_BLOCK unsigned *digits, int count, int at, int64_t value) {
    for (; value && at < count; at++) {
        unsigned low = (unsigned)value, before = SF_FETCH_ADD(digits + at, low);
        value = (value >> 32) + (before + low < low);
    }
}

SF_PORTABLE void sf_add_shifted(SF_IN_BLOCK unsigned *digits, int count, int64_t value, int shift) {
    sf_add_from(digits, count, shift / 32, (value & 0xffffffff) << shift % 32);
    sf_add_from(digits, count, shift / 32 + 1, (value >> 32) * ((int64_t)1 << shift % 32));
}

SF_PORTABLE void sf_add_to_sum(SF_IN_BLOCK unsigned *tally, int type, int64_t value, int shift) {
    sf_add_shifted(tally + SF_AT_SUM, SF_DIGITS(type), value, shift);
}

SF_PORTABLE void sf_add_to_squares(SF_IN_BLOCK unsigned *tally, int type, int64_t value,
                                   int shift) {
    sf_add_shifted(tally + SF_AT_SQUARES(type), 2 * SF_DIGITS(type), value, shift);
}

/* To the two sums. An infinity shows in the least or the greatest key instead. */
SF_PORTABLE void sf_add_sample(SF_IN_BLOCK unsigned *tally, int type, uint64_t key) {
    sf_steps steps = sf_steps_of(type, key);
    if (steps.is_infinite)
        return;
    sf_add_to_sum(tally, type, steps.whole, steps.shift);
    int64_t size = steps.whole < 0 ? -steps.whole : steps.whole;
    int64_t high = size >> 27, low = size & 0x7ffffff;
    sf_add_to_squares(tally, type, low * low, 2 * steps.shift);
    if (type == SFUMO_F64) {
        sf_add_to_squares(tally, type, high * low, 2 * steps.shift + 28);
        sf_add_to_squares(tally, type, high * high, 2 * steps.shift + 54);
    }
}

/* ---- Concluding ---- */

/* Unrolled, the loops over the digits of f64 would take a GPU's compiler minutes. */
#if defined(THREADS) && TYPE == F64
#define SF_ROLLED _Pragma("unroll 1")
#else
#define SF_ROLLED
#endif

/* size * 2^exponent. The size is odd if it is inexact. */
typedef struct sf_real {
    uint64_t size;
    int exponent;
} sf_real;

/* Gives the size 62 bits, or leaves it 0. */
SF_PORTABLE sf_real sf_normalise(uint64_t size, int exponent) {
    int shift = size ? SF_LEADING_ZEROS(size) - 2 : 0;
    sf_real real = {shift >= 0 ? size << shift : size >> -shift | (size << (64 + shift) != 0),
                    exponent - shift};
    return real;
}

SF_PORTABLE sf_real sf_real_of(const unsigned *digits, int count, int exponent) {
    uint64_t size = 0;
    SF_ROLLED
    for (int i = count - 1, taken; i >= 0; i--) {
        taken = size >> 32 ? SF_LEADING_ZEROS(size) : 32;
        uint64_t rest = (uint64_t)digits[i] << taken;
        size = size << taken | rest >> 32 | ((unsigned)rest != 0);
        exponent += 32 - taken;
    }
    return sf_normalise(size, exponent);
}

SF_PORTABLE sf_real sf_divide_real(sf_real real, unsigned divisor) {
    int shift = 64 - SF_LEADING_ZEROS(divisor);
    uint64_t rest = real.size % divisor << shift;
    return sf_normalise(real.size / divisor << shift | rest / divisor | (rest % divisor != 0),
                        real.exponent - shift);
}

/* Each step takes two more bits of the square, and gives one of the root. */
SF_PORTABLE sf_real sf_root_of_real(sf_real real) {
    int spare = 2 - (real.exponent & 1);
    uint64_t square = real.size << spare, root = 0, rest = 0;
    for (int i = 0; i < 60; i++, square <<= 2) {
        rest = rest << 2 | square >> 62;
        root <<= 1;
        if (rest > 2 * root)
            rest -= 2 * root++ + 1;
    }
    return sf_normalise(root | (rest != 0), (real.exponent - spare) / 2 - 28);
}

/* The bits of the nearest f64. */
SF_PORTABLE uint64_t sf_pack_real(sf_real real, bool is_negative) {
    int dropped = real.exponent + 9 < -1074 ? -1074 - real.exponent : 9;
    int64_t exponent = real.exponent + dropped + 1074;
    if (!real.size || dropped > 63)
        return 0;
    uint64_t kept =
        (real.size + ((uint64_t)1 << (dropped - 1)) - 1 + (real.size >> dropped & 1)) >> dropped;
    return (uint64_t)is_negative << 63 |
           (exponent > 2045 ? SF_INFINITE(SFUMO_F64) : ((uint64_t)exponent << 52) + kept);
}

SF_PORTABLE uint64_t sf_pack_steps(int type, sf_steps steps) {
    return sf_pack_real(sf_normalise((uint64_t)(steps.whole < 0 ? -steps.whole : steps.whole),
                                     steps.is_infinite ? 2048 : steps.shift + SF_LEAST_STEP(type)),
                        steps.whole < 0);
}

/* Turns the squares into count * squares - sum^2, which is count^2 times the variance. */
SF_PORTABLE void sf_centre_squares(unsigned *squares, const unsigned *sum, int digits,
                                   unsigned count) {
    uint64_t carry = 0;
    SF_ROLLED
    for (int i = 0; i < 2 * digits; i++, carry >>= 32)
        squares[i] = (unsigned)(carry += (uint64_t)squares[i] * count);
    SF_ROLLED
    for (int i = 0; i < digits; i++) {
        uint64_t owed = 0;
        SF_ROLLED
        for (int j = 0; sum[i] && i + j < 2 * digits; j++) {
            owed += j < digits ? (uint64_t)sum[i] * sum[j] : 0;
            unsigned low = (unsigned)owed;
            owed = (owed >> 32) + (squares[i + j] < low);
            squares[i + j] -= low;
        }
    }
}

/* Gives the bits of the statistics, and uses the tally up. Infinities act as in IEEE arithmetic. */
SF_PORTABLE void sf_conclude_moments(unsigned *tally, int type, uint64_t *statistics) {
    const uint64_t nan = (uint64_t)0x7ff8 << 48;
    const int digits = SF_DIGITS(type), step = SF_LEAST_STEP(type);
    unsigned count = tally[SF_AT_COUNT], *sum = tally + SF_AT_SUM;
    for (int i = 0; i < SF_STATISTICS; i++)
        statistics[i] = i < 4 ? nan : 0;
    if (!count)
        return;
    sf_steps least =
        sf_steps_of(type, ~((uint64_t)tally[SF_AT_LEAST + 1] << 32 | tally[SF_AT_LEAST]));
    sf_steps most = sf_steps_of(type, (uint64_t)tally[SF_AT_MOST + 1] << 32 | tally[SF_AT_MOST]);
    statistics[0] = sf_pack_steps(type, least);
    statistics[1] = sf_pack_steps(type, most);
    if (least.is_infinite || most.is_infinite) {
        bool cancel = least.is_infinite && most.is_infinite && least.whole != most.whole;
        statistics[2] = statistics[4] = cancel             ? nan
                                        : most.is_infinite ? statistics[1]
                                                           : statistics[0];
        return;
    }
    bool is_negative = sum[digits - 1] >> 31;
    SF_ROLLED
    for (int i = 0, carry = 1; is_negative && i < digits; i++)
        carry &= (sum[i] = ~sum[i] + (unsigned)carry) == 0;
    sf_real total = sf_real_of(sum, digits, step);
    sf_centre_squares(sum + digits, sum, digits, count);
    sf_real spread = sf_root_of_real(sf_real_of(sum + digits, 2 * digits, 2 * step));
    statistics[2] = sf_pack_real(sf_divide_real(total, count), is_negative);
    statistics[3] = sf_pack_real(sf_divide_real(spread, count), false);
    statistics[4] = sf_pack_real(total, is_negative);
}

#endif
