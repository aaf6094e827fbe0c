#include "models/types.h"

#include <string.h>

const sf_element_traits *sf_traits_of(int64_t code) {
    static const sf_element_traits traits[] = {
        {"an unknown type"},
        {"float", 4},
        {"uint8", 1, true, 0, UINT8_MAX},
        {"int8", 1, true, INT8_MIN, INT8_MAX},
        {"uint16", 2, true, 0, UINT16_MAX},
        {"int16", 2, true, INT16_MIN, INT16_MAX},
        {"int32", 4, true, INT32_MIN, INT32_MAX},
        {"int64", 8, true, INT64_MIN, INT64_MAX},
        {"string"},
        {"bool", 1, true, 0, 1},
        {"float16", 2},
        {"double", 8},
        {"uint32", 4, true, 0, UINT32_MAX},
        {"uint64", 8, true, 0, INT64_MAX},
        {"complex64"},
        {"complex128"},
        {"bfloat16", 2},
        {"float8e4m3fn"},
        {"float8e4m3fnuz"},
        {"float8e5m2"},
        {"float8e5m2fnuz"},
        {"uint4"},
        {"int4"},
        {"float4e2m1"},
        {"float8e8m0"},
        {"uint2"},
        {"int2"},
        {"float6e2m3"},
        {"float6e3m2"},
    };
    return &traits[code > 0 && code < SF_COUNT(traits) ? code : 0];
}

int64_t sf_wrap_integer(sf_element type, uint64_t bits) {
    if (type == SF_BOOL)
        return bits != 0;
    int unused = 64 - 8 * sf_traits_of(type)->size;
    return sf_traits_of(type)->least < 0 ? (int64_t)(bits << unused) >> unused
                                         : (int64_t)(bits << unused >> unused);
}

float sf_load_bfloat16(const uint8_t *from) {
    float value;
    memcpy(&value, (uint8_t[]){0, 0, from[0], from[1]}, sizeof value);
    return value;
}
