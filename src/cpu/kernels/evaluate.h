/* What each operation of the machines does to their accumulator. */
#pragma once

#include "cpu/kernels/other_types.h"
#include "cpu/machine.h"

SF_INLINE vfloat on_floats(int opcode, vfloat a, vfloat b, vfloat c, int shift) {
    switch (opcode) {
    case SF_OP_ADD: return a + b;
    case SF_OP_SUBTRACT: return a - b;
    case SF_OP_MULTIPLY: return a * b;
    case SF_OP_DIVIDE: return a / b;
    case SF_OP_FMA: return fused(a, b, c);
    case SF_OP_SQRT: return square_root(a);
    case SF_OP_FLOOR: return round_down(a);
    case SF_OP_ROUND: return round_to_even(a);
    case SF_OP_MIN: return at_most(a, b);
    case SF_OP_MAX: return at_least(a, b);
    case SF_OP_LESS: return (vfloat)(a < b);
    case SF_OP_LESS_EQUAL: return (vfloat)(a <= b);
    case SF_OP_EQUAL: return (vfloat)(a == b);
    case SF_OP_ADD_INT: return (vfloat)add_ints((vint)a, (vint)b);
    case SF_OP_SHIFT_LEFT: return (vfloat)((vuint)a << shift);
    case SF_OP_SHIFT_RIGHT: return (vfloat)((vint)a >> shift);
    case SF_OP_TO_INT: return (vfloat)nearest(a);
    default: return to_floats((vint)a);
    }
}

/* `rest` is 255 - `weight`. */
SF_INLINE vword mix_words(vint a, vint b, vint weight, vint rest) {
    return multiply_high((vword)a * (vword)weight + (vword)b * (vword)rest + SF_MIX_BIAS,
                         SF_MIX_FACTOR);
}

SF_INLINE vint mix_bytes(vint a, vint b, vint weight) {
    vword halves[2];
    REPEAT(i, 2)
        halves[i] = mix_words(unpack_bytes(a, i), unpack_bytes(b, i), unpack_bytes(weight, i),
                              unpack_bytes(~weight, i));
    return clamp_to_bytes((wide_words){halves[0], halves[1]});
}

SF_INLINE vint on_bytes(int opcode, vint a, vint b, sf_immediates with) {
    const vbyte x = (vbyte)a, y = (vbyte)b, none = {0};
    switch (opcode) {
    case SF_OP_ADD: return (vint)(x + y);
    case SF_OP_SUBTRACT: return (vint)(x - y);
    case SF_OP_MULTIPLY: return (vint)(x * y);
    case SF_OP_MIN: return lesser_bytes(a, b);
    case SF_OP_MAX: return greater_bytes(a, b);
    case SF_OP_LESS: return (vint)(x < y);
    case SF_OP_LESS_EQUAL: return (vint)(x <= y);
    case SF_OP_EQUAL: return (vint)(x == y);
    case SF_OP_DISTANCE: return excess_of_bytes(a, b) | excess_of_bytes(b, a);
    case SF_OP_EXCESS: return excess_of_bytes(a, b);
    case SF_OP_CAPPED_SUM:
        return lesser_bytes(saturated_bytes(a, b), (vint)(none + (uint8_t)with.bias));
    default: return a;
    }
}

/* The even words, or the odd ones. Signed ones come out 2^16 times too large. */
SF_INLINE vfloat half_of_words(vint v, bool is_odd, bool is_signed) {
    const vuint bits = (vuint)v;
    return to_floats((vint)(is_signed ? (is_odd ? bits & 0xffff0000 : bits << 16)
                                      : (is_odd ? bits >> 16 : bits & 0xffff)));
}

SF_INLINE vint divide_words(vint a, vint b, bool is_signed) {
    vuint quotients[2];
    REPEAT(odd, 2)
        quotients[odd] =
            (vuint)nearest(half_of_words(a, odd, is_signed) / half_of_words(b, odd, is_signed));
    return (vint)((is_signed ? quotients[0] & 0xffff : quotients[0]) | quotients[1] << 16);
}

SF_INLINE vint on_words(int opcode, vint a, vint b, sf_immediates with) {
    const vword x = (vword)a, y = (vword)b, none = {0};
    switch (opcode) {
    case SF_OP_ADD: return (vint)(x + y);
    case SF_OP_SUBTRACT: return (vint)(x - y);
    case SF_OP_MULTIPLY: return (vint)(x * y);
    case SF_OP_MIN: return lesser_words(a, b);
    case SF_OP_MAX: return greater_words(a, b);
    case SF_OP_LESS: return (vint)(x < y);
    case SF_OP_LESS_EQUAL: return (vint)(x <= y);
    case SF_OP_EQUAL: return (vint)(x == y);
    case SF_OP_DISTANCE: return excess_of_words(a, b) | excess_of_words(b, a);
    case SF_OP_EXCESS: return excess_of_words(a, b);
    case SF_OP_CAPPED_SUM:
        return lesser_words(saturated_words(a, b), (vint)(none + (uint16_t)with.bias));
    case SF_OP_QUOTIENT:
        return (vint)(multiply_high(x + (uint16_t)with.bias, (uint16_t)with.factor) >> with.shift);
    case SF_OP_DOT: return dot_words(a, b, with.factor, with.bias, with.shift);
    case SF_OP_SCALE: return scale_words(a, (int16_t)with.factor);
    case SF_OP_RATIO: return divide_words(a, b, false);
    case SF_OP_SIGNED_RATIO: return divide_words(a, b, true);
    case SF_OP_NEGATE: return (vint)-x;
    case SF_OP_SIGNED_ABS: return greater_shorts(a, (vint)-x);
    case SF_OP_SIGNED_DISTANCE:
        return (vint)((vword)greater_shorts(a, b) - (vword)lesser_shorts(a, b));
    case SF_OP_SIGNED_MIN: return lesser_shorts(a, b);
    case SF_OP_SIGNED_MAX: return greater_shorts(a, b);
    case SF_OP_SIGNED_LESS: return (vint)((vshort)a < (vshort)b);
    case SF_OP_SIGNED_LESS_EQUAL: return (vint)((vshort)a <= (vshort)b);
    default: return a;
    }
}

SF_INLINE vfloat is_within(sf_lanes lanes, vint x, vint low, vint high) {
    return lanes == SF_BYTE_LANES
               ? (vfloat)((vbyte)greater_bytes(x, low) == (vbyte)lesser_bytes(x, high))
               : (vfloat)((vword)greater_words(x, low) == (vword)lesser_words(x, high));
}

SF_INLINE vfloat operate(sf_lanes lanes, int opcode, vfloat a, vfloat b, vfloat c,
                         sf_immediates with) {
    switch (opcode) {
    case SF_OP_SELECT: return (vfloat)blend((vint)a, (vint)b, (vint)c);
    case SF_OP_WITHIN: return is_within(lanes, (vint)a, (vint)b, (vint)c);
    case SF_OP_AND: return (vfloat)((vint)a & (vint)b);
    case SF_OP_OR: return (vfloat)((vint)a | (vint)b);
    case SF_OP_XOR: return (vfloat)((vint)a ^ (vint)b);
    default:
        return lanes == SF_BYTE_LANES   ? (vfloat)on_bytes(opcode, (vint)a, (vint)b, with)
               : lanes == SF_WORD_LANES ? (vfloat)on_words(opcode, (vint)a, (vint)b, with)
                                        : on_floats(opcode, a, b, c, with.shift);
    }
}

/* Vector `v` of a round. The type is no wider than the lanes. */
SF_INLINE vfloat load_lanes(sf_lanes lanes, int type, const char *from, ptrdiff_t v) {
    if (lanes == SF_FLOAT_LANES && type != SFUMO_F32)
        return to_floats(load_integers((sfumo_type)type, from, v * LANES));
    if (type == SF_LOOSE_BYTES)
        return (vfloat)unpack_bytes((vint)held(load_floats(from + v / 2 * VECTOR_BYTES)), v % 2);
    return lanes == SF_WORD_LANES && type == SFUMO_U8
               ? (vfloat)load_as_words(from + v * VECTOR_BYTES / 2)
               : load_floats(from + v * VECTOR_BYTES);
}

/* The accumulator is operand number `position`; `first` and `second` are the others, in order. */
SF_INLINE void operate_on(sf_lanes lanes, vfloat *total, int opcode, int position, int form,
                          const char *first, const char *second, sf_immediates with) {
    const int same = SF_MAX(form - SF_AS_LANES, 0);
    const vfloat all_first = same & SF_SAME_FIRST ? load_floats(first) : *total,
                 all_second = same & SF_SAME_SECOND ? load_floats(second) : *total;
    REPEAT(v, SF_ROUND_VECTORS) {
        vfloat own = total[v], p = own, q = own;
        if (first)
            p = same & SF_SAME_FIRST ? all_first : load_floats(first + v * VECTOR_BYTES);
        if (second)
            q = same & SF_SAME_SECOND ? all_second : load_floats(second + v * VECTOR_BYTES);
        if (form < SF_AS_LANES)
            p = form == SF_PRODUCT && lanes == SF_FLOAT_LANES ? p * q
                                                              : load_lanes(lanes, form, first, v);
        total[v] = held(position == 0   ? operate(lanes, opcode, own, p, q, with)
                        : position == 1 ? operate(lanes, opcode, p, own, q, with)
                                        : operate(lanes, opcode, p, q, own, with));
    }
}

SF_INLINE void load_round(sf_lanes lanes, vfloat *total, int type, const char *from) {
    REPEAT(v, SF_ROUND_VECTORS)
        total[v] = held(load_lanes(lanes, type, from, v));
}

SF_INLINE void keep_round(char *to, const vfloat *total) {
    REPEAT(v, SF_ROUND_VECTORS)
        store_floats(to + v * VECTOR_BYTES, total[v]);
}

/* It needs more registers than the accumulator leaves, so that passes through memory. */
SF_INLINE void mix_round(sf_lanes lanes, vfloat *total, int position, const char *first,
                         const char *second) {
    vint spilled[SF_ROUND_VECTORS];
    char *const own = (char *)spilled;
    const char *a = position ? first : own,
               *b = position == 1 ? own
                    : position    ? second
                                  : first,
               *weights = position == 2 ? own : second;
    keep_round(own, total);
#pragma GCC unroll 1
    for (ptrdiff_t at = 0; at < (ptrdiff_t)sizeof spilled; at += VECTOR_BYTES) {
        const vint x = load_ints(a + at), y = load_ints(b + at), weight = load_ints(weights + at);
        store_ints(own + at,
                   lanes == SF_BYTE_LANES
                       ? mix_bytes(x, y, weight)
                       : (vint)mix_words(x, y, weight, (vint)((vword)weight ^ UINT8_MAX)));
    }
    load_round(SF_FLOAT_LANES, total, SFUMO_F32, own);
}

/* One vector of a type that is narrower than the lanes. */
SF_INLINE vint pack_lanes(sf_lanes lanes, int type, const vfloat *from) {
    if (lanes == SF_FLOAT_LANES)
        return type == SF_AS_HALVES ? narrowed_other(SFUMO_F16, (const float *)from)
                                    : narrowed((sfumo_type)type, from);
    return type == SF_LOOSE_BYTES ? clamp_to_bytes((wide_words){(vword)from[0], (vword)from[1]})
                                  : words_as_bytes((vint)from[0], (vint)from[1]);
}

SF_INLINE void store_round(sf_lanes lanes, char *to, int type, const vfloat *total,
                           bool past_cache) {
    const bool is_byte = type == SFUMO_U8 || (lanes == SF_WORD_LANES && type == SF_LOOSE_BYTES);
    const int merged = (1 << lanes) / (is_byte ? 1 : type == SFUMO_F32 ? 4 : 2);
    REPEAT(v, SF_ROUND_VECTORS / merged) {
        vint packed = merged == 1 ? (vint)total[v] : pack_lanes(lanes, type, total + v * merged);
        if (past_cache)
            store_past_cache(to + v * VECTOR_BYTES, packed);
        else
            store_ints(to + v * VECTOR_BYTES, packed);
    }
}
