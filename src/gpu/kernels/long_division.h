/* Correctly rounded division and square roots in integers, for OpenCL devices that have neither. */
#if !ROUNDS_EXACTLY

INLINE bool is_special(float x) {
    return !(as_uint(x) << 1) || as_uint(x) << 1 >= 0xff000000u;
}

/* The 24 bits that, times 2^exponent, are the magnitude of `x`. */
INLINE ulong significand(float x, int *exponent) {
    uint bits = as_uint(x) & 0x7fffffff;
    int shift = max((int)clz(bits) - 8, 0);
    *exponent = max((int)(bits >> 23), 1) - 150 - shift;
    return (bits << shift & 0x7fffff) | 0x800000;
}

/* The float nearest to value * 2^exponent. The value has 26 to 62 bits, and is odd if inexact. */
INLINE float round_scaled(ulong value, int exponent) {
    int dropped = clamp(-149 - exponent, 40 - (int)clz(value), 63);
    ulong kept = value >> dropped, rest = value - (kept << dropped),
          tie = (ulong)1 << (dropped - 1);
    kept += rest > tie || (rest == tie && (kept & 1));
    long bits = (long)(exponent + dropped + 149) * 0x800000 + (long)kept;
    return as_float((uint)clamp(bits, (long)0, (long)0x7f800000));
}

INLINE float long_quotient(float dividend, float divisor) {
    if (is_special(dividend) || is_special(divisor))
        return dividend / divisor;
    int above, below;
    ulong top = significand(dividend, &above) << 32, bottom = significand(divisor, &below);
    float size = round_scaled(top / bottom | (top % bottom != 0), above - below - 32);
    return as_float(as_uint(size) | ((as_uint(dividend) ^ as_uint(divisor)) & 0x80000000u));
}

/* One of Newton's steps from the device's own root gives the whole root, or 1 more. */
INLINE float long_root(float square) {
    if (is_special(square) || as_int(square) < 0)
        return sqrt(square);
    int exponent;
    ulong value = significand(square, &exponent);
    int shift = 30 + (exponent & 1);
    value <<= shift;
    ulong root = (ulong)sqrt((float)value);
    root = (root + value / root) / 2;
    root -= root * root > value;
    return round_scaled(root | (root * root != value), (exponent - shift) / 2);
}

#endif
