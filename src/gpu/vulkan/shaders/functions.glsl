/* The functions of a formula (ir/formula.h), on four channels. */
#define WHERE(condition, yes, no) mix(vec4(no), vec4(yes), condition)
#define IS_NEGATIVE(x) lessThan(x, vec4(0))

vec4 sigmoid(vec4 x) {
    return 1 / (1 + exp(min(-x, 87))) + WHERE(isnan(x), x, 0);
}

/* normal(-a) for a >= 0, with the polynomial of kernels/formula.h. */
vec4 normal_tail(vec4 a) {
    const vec4 q =
        (((a * -0.000502870916 + 0.00730068025) * a - 0.0523880656) * a - 0.459368184) * a;
    return exp2((q - 1.15107016) * a - 1);
}

vec4 normal(vec4 x) {
    const vec4 tail = normal_tail(abs(x));
    return WHERE(IS_NEGATIVE(x), tail, 1 - tail);
}

vec4 hyperbolic_tangent(vec4 x) {
    return 2 * sigmoid(2 * x) - 1;
}

vec4 softplus(vec4 x) {
    return max(x, 0) + log(1 + exp(-abs(x)));
}

/* Vulkan's own may err by 2^-11. This is the sine of x and so many right angles. */
vec4 sine(vec4 x, int quarters) {
    const vec4 turns = roundEven(x * 0.636619772);
    precise const vec4 r = x - turns * 1.5703125 - turns * 4.83751297e-4 - turns * 7.54978995e-8;
    const vec4 s = r * r;
    const vec4 odd = r * (1 - s / 6 * (1 - s / 20 * (1 - s / 42 * (1 - s / 72))));
    const vec4 even = 1 - s / 2 * (1 - s / 12 * (1 - s / 30 * (1 - s / 56)));
    const ivec4 quadrant = ivec4(mod(turns, 4)) + quarters;
    return WHERE(bvec4(quadrant & 1), even, odd) * vec4(1 - (quadrant & 2));
}

/* One step of Newton's method mends the device's. */
vec4 angle_of(vec4 y, vec4 x) {
    const vec4 rough = atan(y, x), s = sine(rough, 0), c = sine(rough, 1);
    return rough + (y * c - x * s) / (x * c + y * s);
}

vec4 power(vec4 a, vec4 b) {
    const vec4 size = WHERE(equal(b, vec4(0)), 1, exp2(b * log2(abs(a))));
    const vec4 sign = WHERE(equal(b, floor(b)), 1 - 4 * fract(b / 2), NAN);
    return WHERE(IS_NEGATIVE(a), sign * size, size);
}

/* A device's quotient or root may be a little off, and rounding it down would make that a lot. */
vec4 corrected(vec4 rough, vec4 factor, vec4 product, vec4 slope) {
    precise const vec4 error = fma(-rough, factor, product) / slope;
    return WHERE(lessThan(abs(error), abs(rough)), rough + error, rough);
}

vec4 divide(vec4 a, vec4 b) {
    return corrected(a / b, b, a, b);
}

/* With the sign of `a`, as fmod(). */
vec4 truncated_remainder(vec4 a, vec4 b) {
    precise const vec4 rest = fma(-abs(b), floor(divide(abs(a), abs(b))), abs(a));
    return WHERE(lessThan(abs(a), abs(b)), a,
                 sign(a) * WHERE(IS_NEGATIVE(rest), rest + abs(b), rest));
}

vec4 modulo(vec4 a, vec4 b) {
    const vec4 rest = truncated_remainder(a, b);
    return WHERE(IS_NEGATIVE(sign(rest) * b), rest + b, rest);
}

vec4 function_of(int function, vec4 a, vec4 b, vec4 c) {
    switch (function) {
    case SF_ABS: return abs(a);
    case SF_SIGN: return WHERE(isnan(a), a, sign(a));
    case SF_FLOOR: return floor(a);
    case SF_CEIL: return ceil(a);
    case SF_ROUND: return roundEven(a);
    case SF_SQRT: return corrected(sqrt(a), sqrt(a), a, 2 * sqrt(a));
    case SF_EXP: return exp(a);
    case SF_LOG: return log(a);
    case SF_SIGMOID: return sigmoid(a);
    case SF_TANH: return hyperbolic_tangent(a);
    case SF_ERF: return 2 * normal(a * sqrt(2.0)) - 1;
    case SF_NORMAL: return normal(a);
    case SF_SOFTPLUS: return softplus(a);
    case SF_SWISH: return a / (1 + exp(min(-a, 87)));
    case SF_HARD_SWISH: return a * clamp(a * (1 / 6.0) + 0.5, 0, 1);
    case SF_MISH: return a * hyperbolic_tangent(softplus(a));
    case SF_GELU: return max(a, 0) - abs(a) * normal_tail(abs(a));
    case SF_SIN: return sine(a, 0);
    case SF_COS: return sine(a, 1);
    case SF_TAN: return sine(a, 0) / sine(a, 1);
    case SF_ASIN: return angle_of(a, sqrt((1 - a) * (1 + a)));
    case SF_ACOS: return angle_of(sqrt((1 - a) * (1 + a)), a);
    case SF_ATAN: return angle_of(WHERE(isinf(a), sign(a), a), WHERE(isinf(a), 0, 1));
    case SF_SINH: return sinh(a);
    case SF_COSH: return cosh(a);
    case SF_ASINH: return sign(a) * asinh(abs(a));
    case SF_ACOSH: return acosh(a);
    case SF_ATANH: return atanh(a);
    case SF_ADD: return a + b;
    case SF_SUBTRACT: return a - b;
    case SF_MULTIPLY: return a * b;
    case SF_DIVIDE: return divide(a, b);
    case SF_PRELU: return WHERE(IS_NEGATIVE(a), a * b, a);
    case SF_ELU: return WHERE(IS_NEGATIVE(a), (exp(a) - 1) * b, a);
    case SF_LARGER: return max(a, b);
    case SF_SMALLER: return min(a, b);
    case SF_POWER: return power(a, b);
    case SF_REMAINDER: return truncated_remainder(a, b);
    case SF_MODULO: return modulo(a, b);
    case SF_LESS: return vec4(lessThan(a, b));
    case SF_LESS_EQUAL: return vec4(lessThanEqual(a, b));
    case SF_EQUAL: return vec4(equal(a, b));
    case SF_MULTIPLY_ADD: return a * b + c;
    case SF_CLIP: return WHERE(isnan(a), a, min(max(a, b), c));
    default: return WHERE(notEqual(a, vec4(0)), b, c);
    }
}
