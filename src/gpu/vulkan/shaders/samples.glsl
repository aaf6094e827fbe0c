/* Samples of any type, as f32. Conversions that Vulkan leaves inexact are done in integers. */
#define SIZE_OF(type)                                  \
    ((type) == SFUMO_U8 || (type) == SFUMO_BOOL   ? 1 \
     : (type) == SFUMO_F32 || (type) == SFUMO_S32 ? 4 \
     : (type) == SFUMO_F64                        ? 8 \
                                                  : 2)

/* `bits` >> `shift`, to the nearest, with ties to even. */
uint shift_rounding(uint64_t bits, int shift) {
    return uint((bits + (1ul << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift);
}

float double_to_float(uvec2 words) {
    const uint sign = words.y & 0x80000000u;
    const int exponent = int(words.y >> 20 & 0x7ff) - 1023 + 127;
    const uint64_t fraction = packUint2x32(uvec2(words.x, words.y & 0xfffff));
    if (exponent >= 255)
        return exponent == 0x7ff - 1023 + 127 && fraction != 0
                   ? NAN
                   : uintBitsToFloat(sign | 0x7f800000u);
    const uint rounded = shift_rounding(fraction | 1ul << 52, min(29 + max(1 - exponent, 0), 63));
    return uintBitsToFloat(sign | ((uint(max(exponent - 1, 0)) << 23) + rounded));
}

float half_to_float(uint bits) {
    const uint size = (bits & 0x7fff) << 13;
    const uint wide = size >= 0x0f800000 ? size | 0x7f800000
                      : size >= 0x800000 ? size + 0x38000000
                                         : floatBitsToUint(float(size >> 13) / 16777216);
    return uintBitsToFloat(wide | bits >> 15 << 31);
}

/* As sf_to_half(). */
uint float_to_half(float value) {
    const uint word = floatBitsToUint(value), size = min(word & 0x7fffffffu, 0x47800000u);
    const uint bits = size < 0x38800000 ? uint(roundEven(uintBitsToFloat(size) * 16777216))
                                        : shift_rounding(size - 0x38000000, 13);
    return isnan(value) ? 0x7e00 : bits | (word >> 16 & 0x8000);
}

float read_sample(int type, int64_t address) {
    if (SIZE_OF(type) == 1)
        return float(uint(READ(uint8_t, address)));
    if (SIZE_OF(type) == 8)
        return double_to_float(READ(uvec2, address));
    if (SIZE_OF(type) == 4)
        return type == SFUMO_S32 ? float(READ(int, address)) : READ(float, address);
    const uint bits = uint(READ(uint16_t, address));
    return type == SFUMO_F16   ? half_to_float(bits)
           : type == SFUMO_S16 ? float(int(bits << 16) >> 16)
                               : float(bits);
}

/* A word whose low bytes are the sample to store. */
uint sample_bits(int type, float value) {
    if (type == SFUMO_F32)
        return floatBitsToUint(value);
    if (type == SFUMO_F16)
        return float_to_half(value);
    if (type == SFUMO_BOOL)
        return uint(floatBitsToUint(value) << 1 != 0);
    const float whole = isnan(value) ? 0 : roundEven(value);
    if (type == SFUMO_S32)
        return whole >= 2147483648.0 ? 0x7fffffff : int(max(whole, -2147483648.0));
    return int(type == SFUMO_S16 ? clamp(whole, -32768, 32767)
                                 : clamp(whole, 0, type == SFUMO_U8 ? 255 : 65535));
}

void write_sample(int type, int64_t address, float value) {
    const uint bits = sample_bits(type, value);
    if (SIZE_OF(type) == 1)
        WRITE(uint8_t, address) = uint8_t(bits);
    else if (SIZE_OF(type) == 2)
        WRITE(uint16_t, address) = uint16_t(bits);
    else
        WRITE(uint, address) = bits;
}
