/* Arithmetic that gives the reference's bytes, on the bits of f32.
 *
 * Vulkan lets a device flush denormals, round a multiply-add twice, and divide roughly. So a shader
 * first computes quickly, and learns whether all of that was surely right. A thread that is
 * `in_doubt` then computes again carefully, in integers. */
#include "samples.glsl"

#define as_float uintBitsToFloat
#define as_bits floatBitsToUint

const uint SIGN = 0x80000000u, ONE = 0x3f800000u, INFINITE = 0x7f800000u;

bool in_doubt = false;

/* ---- Quickly ---- */

/* Of zeros and of numbers from 2^-40 to 2^40, no result is denormal or infinite. */
float moderate(uint bits) {
    in_doubt = in_doubt || ((bits & ~SIGN) != 0 && (bits & ~SIGN) - (87 << 23) > 80 << 23);
    return as_float(bits);
}

/* Vulkan promises that all of a shader's precise multiply-adds work alike, so one tells whether
 * they round once. The compiler cannot know the zero. */
float fused(float a, float b, float c) {
    const float above_one = as_float(ONE + 1 + uint(first_block.x >> 31));
    precise const float lost = fma(above_one, above_one, -as_float(ONE + 2)), result = fma(a, b, c);
    in_doubt = in_doubt || lost == 0;
    return result;
}

/* The distance to the next smaller number. */
float step_below(float value) {
    return as_float((as_bits(abs(value)) - 1 & INFINITE) - (23 << 23));
}

/* These correct an estimate, and then prove it by what is left over. */
float quick_quotient(float a, float b) {
    const float rough = a / b, result = fused(fused(-b, rough, a), 1 / b, rough);
    const bool is_right = abs(fused(-b, result, a)) < abs(b) * step_below(result) / 2;
    in_doubt = in_doubt || b == 0 || (a != 0 && !is_right);
    return a == 0 ? as_float((as_bits(a) ^ as_bits(b)) & SIGN) : result;
}

float quick_root(float a) {
    const float rough = sqrt(a), result = fused(fused(-rough, rough, a), 0.5 / rough, rough);
    const bool is_right = abs(fused(-result, result, a)) < result * step_below(result);
    in_doubt = in_doubt || a < 0 || (a != 0 && !is_right);
    return a == 0 ? a : result;
}

/* ---- Carefully ---- */

/* digits * 2^exponent, without its sign. */
struct number {
    uint64_t digits;
    int exponent;
};

bool is_ordinary(uint bits) {
    return (bits & ~SIGN) - 1 < INFINITE - 1;
}

/* Where a zero, an infinity or a NaN decides the result, only the others' signs matter. */
float in_outline(uint bits) {
    return as_float(is_ordinary(bits) ? (bits & SIGN) | ONE : bits);
}

/* Gives an ordinary number 24 digits. */
number unpack(uint bits) {
    const int exponent = int(bits >> 23 & 0xff);
    const uint digits = (bits & 0x7fffff) | uint(exponent > 0) << 23;
    const int shift = 23 - findMSB(digits);
    return number(digits << shift, max(exponent, 1) - 150 - shift);
}

/* The digits are from 1 to below 2^63. */
uint round_to_float(uint sign, number value) {
    const uvec2 words = unpackUint2x32(value.digits);
    const int top = words.y != 0 ? 32 + findMSB(words.y) : findMSB(words.x);
    const int exponent = top + value.exponent + 127, shift = top - 23 + max(1 - exponent, 0);
    const uint digits = shift <= 0   ? words.x << -shift
                        : shift < 64 ? shift_rounding(value.digits, shift)
                                     : 0;
    return sign | (exponent > 254 ? INFINITE : (uint(max(exponent - 1, 0)) << 23) + digits);
}

/* The lowest digit remembers whether any was lost. */
uint64_t digits_at(number value, int exponent) {
    const int shift = min(exponent - value.exponent, 63);
    return value.digits >> shift | uint64_t((value.digits & (1ul << shift) - 1) != 0);
}

uint careful_fma(uint a, uint b, uint c) {
    const bool adds_zero = (c & ~SIGN) == 0;
    if (!is_ordinary(a) || !is_ordinary(b) || !(is_ordinary(c) || adds_zero)) {
        precise const float product = in_outline(a) * in_outline(b), sum = product + in_outline(c);
        return product == 0 && is_ordinary(c) ? c : as_bits(sum);
    }
    const number x = unpack(a), y = unpack(b), z = unpack(adds_zero ? ONE : c);
    const number product = number(x.digits * y.digits << 14, x.exponent + y.exponent - 14);
    const number addend =
        adds_zero ? number(0, product.exponent) : number(z.digits << 38, z.exponent - 38);
    const int exponent = max(product.exponent, addend.exponent);
    const uint64_t first = digits_at(product, exponent), second = digits_at(addend, exponent);
    const uint sign = (first >= second ? a ^ b : c) & SIGN;
    const uint64_t sum =
        ((a ^ b ^ c) & SIGN) == 0 ? first + second : max(first, second) - min(first, second);
    return sum == 0 ? 0 : round_to_float(sign, number(sum, exponent));
}

uint careful_quotient(uint a, uint b) {
    const uint sign = (a ^ b) & SIGN, above = a & ~SIGN, below = b & ~SIGN;
    if (!is_ordinary(a) || !is_ordinary(b))
        return max(above, below) > INFINITE || above == below
                   ? as_bits(NAN)
                   : sign | (above > below ? INFINITE : 0);
    const number x = unpack(a), y = unpack(b);
    const uint64_t digits = (x.digits << 32) / y.digits;
    return round_to_float(sign, number(digits | uint64_t(digits * y.digits != x.digits << 32),
                                       x.exponent - y.exponent - 32));
}

uint careful_root(uint a) {
    if (!is_ordinary(a) || a > SIGN)
        return a > SIGN ? as_bits(NAN) : a;
    const number x = unpack(a);
    const int shift = 32 + (x.exponent & 1);
    uint64_t root = 0;
    [[dont_unroll]] for (uint bit = 1 << 28; bit > 0; bit >>= 1)
        root |= (root | bit) * (root | bit) <= x.digits << shift ? bit : 0;
    return round_to_float(0, number(root | uint64_t(root * root != x.digits << shift),
                                    (x.exponent - shift) >> 1));
}

/* ---- Either way ---- */

uint exact_fma(bool is_careful, uint a, uint b, uint c) {
    return is_careful ? careful_fma(a, b, c)
                      : as_bits(fused(moderate(a), moderate(b), moderate(c)));
}

/* Numbers compare as these do, unless either is NaN. */
int rank_of(uint bits) {
    return bits < SIGN ? int(bits) : -int(bits & ~SIGN);
}

bool are_ordered(uint a, uint b) {
    return max(a & ~SIGN, b & ~SIGN) <= INFINITE;
}

bool is_less(uint a, uint b) {
    return are_ordered(a, b) && rank_of(a) < rank_of(b);
}

/* For rounding to whole numbers, a denormal is as good as any small number. */
float without_denormal(uint bits) {
    return as_float(is_ordinary(bits) && (bits & INFINITE) == 0 ? bits | 1 << 23 : bits);
}
