/* What calc's operators mean. Each gives what NumPy gives on float32, or on float64. */
#include <float.h>
#include <math.h>

#include "ir/doubles.h"
#include "ir/functions.h"
#include "stages/calc.h"

#define NUMBER(value) sf_literal(code, value)
#define INTEGER_LIMIT 0x1p31f

/* ---- On numbers alone ---- */

static bool fits_integer(double number) {
    return number == floor(number) && fabs(number) < INTEGER_LIMIT;
}

static double calculate_bits(sf_calc_op op, double a, double b) {
    if (!fits_integer(a) || !fits_integer(b))
        return NAN;
    int32_t left = (int32_t)a, right = (int32_t)b;
    return op == SF_CALC_AND ? left & right : op == SF_CALC_OR ? left | right : left ^ right;
}

static double calculate_modulo(double a, double b) {
    double rest = fmod(a, b);
    return !rest ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

double sf_calculate(sf_calc_op op, const double *operands) {
    double a = operands[0], b = operands[1];
    switch (op) {
    case SF_CALC_NEGATE: return -a;
    case SF_CALC_INVERT: return calculate_bits(SF_CALC_XOR, a, -1);
    case SF_CALC_ABS: return fabs(a);
    case SF_CALC_FLOOR: return floor(a);
    case SF_CALC_ROUND: return rint(a);
    case SF_CALC_SQRT: return sqrt(a);
    case SF_CALC_EXP: return exp(a);
    case SF_CALC_LOG: return log(a);
    case SF_CALC_ADD: return a + b;
    case SF_CALC_SUBTRACT: return a - b;
    case SF_CALC_MULTIPLY: return a * b;
    case SF_CALC_DIVIDE: return a / b;
    case SF_CALC_FLOOR_DIVIDE: return b ? rint((a - fmod(a, b)) / b) - (fmod(a, b) * b < 0) : a / b;
    case SF_CALC_MODULO: return calculate_modulo(a, b);
    case SF_CALC_POW: return pow(a, b);
    case SF_CALC_ATAN2: return atan2(a, b);
    case SF_CALC_MIN: return b < a || isnan(b) ? b : a;
    case SF_CALC_MAX: return b > a || isnan(b) ? b : a;
    case SF_CALC_WHERE: return a ? b : operands[2];
    default: return calculate_bits(op, a, b);
    }
}

/* ---- What is certain of the values ---- */

sf_numbers sf_numbers_of_type(sfumo_type type) {
    switch (type) {
    case SFUMO_BOOL: return (sf_numbers){SF_TRUTHS, 1};
    case SFUMO_U8: return (sf_numbers){SF_BYTES, UINT8_MAX};
    case SFUMO_U16: return (sf_numbers){SF_WORDS, UINT16_MAX};
    case SFUMO_S16: return (sf_numbers){SF_INTEGERS, -INT16_MIN};
    case SFUMO_S32: return (sf_numbers){SF_INTEGERS, INTEGER_LIMIT};
    default: return (sf_numbers){SF_REALS, INFINITY};
    }
}

/* A bound leaves room for rounding, and one past the floats allows infinities, and so NaN. */
static sf_numbers bounded(sf_number_kind kind, double bound) {
    return (sf_numbers){kind, bound < FLT_MAX / 2 ? bound * (1 + FLT_EPSILON) : INFINITY};
}

sf_numbers sf_numbers_of_literal(double number) {
    return bounded(fits_integer(number) ? SF_WHOLE_LITERAL : SF_REALS, fabs(number));
}

static bool are_integers(sf_numbers numbers) {
    return numbers.kind != SF_REALS && numbers.bound < INTEGER_LIMIT;
}

sf_numbers sf_numbers_after(sf_calc_op op, const sf_numbers *operands, int count) {
    sf_numbers a = operands[op == SF_CALC_WHERE], b = operands[count - 1];
    sf_number_kind mixed = SF_MAX(a.kind, b.kind), whole = mixed < SF_BYTES ? SF_INTEGERS : mixed;
    sf_number_kind kept = mixed == SF_TRUTHS ? mixed : whole;
    double larger = fmax(a.bound, b.bound);
    bool are_whole = are_integers(a) && are_integers(b);
    switch (op) {
    case SF_CALC_CHANNEL:
    case SF_CALC_JOIN:
    case SF_CALC_ABS:
    case SF_CALC_MIN:
    case SF_CALC_MAX:
    case SF_CALC_WHERE: return bounded(kept, larger);
    case SF_CALC_NEGATE: return bounded(whole, larger);
    case SF_CALC_FLOOR:
    case SF_CALC_ROUND: return bounded(SF_MIN(whole, SF_INTEGERS), larger + 1);
    case SF_CALC_ADD:
    case SF_CALC_SUBTRACT: return bounded(whole, a.bound + b.bound);
    case SF_CALC_MULTIPLY: return bounded(kept, a.bound * b.bound);
    case SF_CALC_FLOOR_DIVIDE:
    case SF_CALC_MODULO: /* by 0 gives NaN */
        return bounded(whole, are_whole && b.kind == SF_WHOLE_LITERAL && b.bound ? larger : NAN);
    case SF_CALC_INVERT: return bounded(kept, are_whole ? larger + UINT16_MAX : NAN);
    case SF_CALC_AND:
    case SF_CALC_OR:
    case SF_CALC_XOR: return bounded(SF_MIN(kept, SF_INTEGERS), are_whole ? 2 * larger : NAN);
    default: return sf_numbers_of_type(op >= SF_CALC_LESS ? SFUMO_BOOL : SFUMO_F32);
    }
}

/* ---- Assembling ---- */

typedef struct operand {
    int value;
    sf_numbers numbers;
} operand;

/* A truth is the number 0 or 1. */
static int truth_of(sf_assembler *code, int mask) {
    return SF_DO(AND, mask, NUMBER(1));
}

static int mask_of(sf_assembler *code, int value) {
    int one = NUMBER(1);
    if (!code->status && code->code[value].opcode == SF_OP_AND && code->code[value].b == one)
        return code->code[value].a;
    return sf_not(code, SF_DO(EQUAL, value, NUMBER(0)));
}

static int call(sf_assembler *code, sf_call function, int a, int b) {
    return SF_DO(CALL, a, b, .immediate = (int32_t)function);
}

/* Clears the mask `valid` where the value is no integer. */
static int to_integer(sf_assembler *code, operand x, int *valid) {
    if (are_integers(x.numbers))
        return SF_DO(TO_INT, x.value);
    int size = sf_abs(code, x.value),
        fits = SF_DO(LESS, size, NUMBER(code->in_doubles ? 0x1p52 : INTEGER_LIMIT));
    fits = SF_DO(AND, fits, SF_DO(EQUAL, SF_DO(FLOOR, x.value), x.value));
    *valid = SF_DO(AND, *valid, fits);
    return SF_DO(TO_INT, SF_DO(AND, fits, x.value));
}

static int combine_bits(sf_assembler *code, sf_opcode opcode, operand a, operand b) {
    if (a.numbers.kind == SF_TRUTHS && b.numbers.kind == SF_TRUTHS) {
        int left = mask_of(code, a.value);
        return truth_of(code, sf_apply(code, opcode, left, mask_of(code, b.value), 0));
    }
    int valid = sf_literal_bits(code, UINT32_MAX), left = to_integer(code, a, &valid);
    int result = SF_DO(TO_FLOAT, sf_apply(code, opcode, left, to_integer(code, b, &valid), 0));
    return SF_DO(SELECT, valid, result, NUMBER(NAN));
}

static int invert(sf_assembler *code, operand x) {
    sf_number_kind kind = x.numbers.kind;
    if (kind == SF_TRUTHS)
        return truth_of(code, sf_not(code, mask_of(code, x.value)));
    if (kind == SF_BYTES || kind == SF_WORDS)
        return SF_DO(SUBTRACT, NUMBER(kind == SF_BYTES ? UINT8_MAX : UINT16_MAX), x.value);
    return combine_bits(code, SF_OP_XOR, x, (operand){NUMBER(-1), sf_numbers_of_literal(-1)});
}

/* The operation alone passes on a NaN only from its second operand. */
static int extreme(sf_assembler *code, sf_opcode opcode, operand a, operand b) {
    int result = sf_apply(code, opcode, b.value, a.value, 0);
    if (isfinite(b.numbers.bound))
        return result;
    return SF_DO(SELECT, SF_DO(EQUAL, b.value, b.value), result, b.value);
}

/* The quotient is rounded down, so the remainder has the divisor's sign. */
static int divide_down(sf_assembler *code, operand a, operand b, bool wants_rest) {
    double divisor = sf_constant_of(code, b.value);
    int quotient = SF_DO(DIVIDE, a.value, b.value), zero = NUMBER(0);
    if (are_integers(a.numbers) && a.numbers.bound < 0x1p22 && are_integers(b.numbers) &&
        divisor > 0) {
        quotient = SF_DO(FLOOR, quotient);
        return wants_rest ? SF_DO(FMA, quotient, NUMBER(-divisor), a.value) : quotient;
    }
    double least = !isnan(divisor) ? fabs(divisor) : b.numbers.kind != SF_REALS ? 1 : FLT_TRUE_MIN;
    int rest = code->in_doubles
                   ? call(code, SF_CALL_FMOD, a.value, b.value)
                   : sf_fmod(code, a.value, b.value, fmin(a.numbers.bound, FLT_MAX) / least);
    int is_exact = SF_DO(EQUAL, rest, zero), rest_is_negative = SF_DO(LESS, rest, zero);
    int overshoots = SF_DO(XOR, rest_is_negative, SF_DO(LESS, b.value, zero));
    if (wants_rest) {
        rest = SF_DO(SELECT, overshoots, SF_DO(ADD, rest, b.value), rest);
        return SF_DO(SELECT, is_exact, sf_copy_sign(code, zero, b.value), rest);
    }
    int near = SF_DO(DIVIDE, SF_DO(SUBTRACT, a.value, rest), b.value);
    overshoots = SF_DO(AND, overshoots, sf_not(code, is_exact));
    near = SF_DO(SUBTRACT, near, truth_of(code, overshoots));
    int whole = SF_DO(FLOOR, near), fraction = SF_DO(SUBTRACT, near, whole);
    whole = SF_DO(ADD, whole, truth_of(code, SF_DO(LESS, NUMBER(0.5f), fraction)));
    int signed_zero = sf_copy_sign(code, zero, quotient);
    whole = SF_DO(SELECT, SF_DO(EQUAL, near, zero), signed_zero, whole);
    return SF_DO(SELECT, SF_DO(EQUAL, b.value, zero), quotient, whole);
}

static int power(sf_assembler *code, int x, int y) {
    double n = sf_constant_of(code, y);
    if (n == 0.5f)
        return SF_DO(SQRT, x);
    if (n != floor(n) || n < -2 || n > 4)
        return code->in_doubles ? call(code, SF_CALL_POW, x, y) : sf_pow(code, x, y);
    if (n < 0)
        x = SF_DO(DIVIDE, NUMBER(1), x);
    int result = n ? x : NUMBER(1);
    for (int i = 1; i < (int)fabs(n); i++)
        result = SF_DO(MULTIPLY, result, x);
    return result;
}

int sf_assemble_operator(sf_assembler *code, sf_calc_op op, const int *values,
                         const sf_numbers *numbers) {
    int a = values[0], b = values[1];
    operand left = {a, numbers[0]}, right = {b, numbers[1]};
    switch (op) {
    case SF_CALC_NEGATE: return sf_negate(code, a);
    case SF_CALC_INVERT: return invert(code, left);
    case SF_CALC_ABS: return sf_abs(code, a);
    case SF_CALC_FLOOR: return SF_DO(FLOOR, a);
    case SF_CALC_ROUND: return SF_DO(ROUND, a);
    case SF_CALC_SQRT: return SF_DO(SQRT, a);
    case SF_CALC_EXP: return code->in_doubles ? call(code, SF_CALL_EXP, a, a) : sf_exp(code, a);
    case SF_CALC_LOG: return code->in_doubles ? call(code, SF_CALL_LOG, a, a) : sf_log(code, a);
    case SF_CALC_ADD: return SF_DO(ADD, a, b);
    case SF_CALC_SUBTRACT: return SF_DO(SUBTRACT, a, b);
    case SF_CALC_MULTIPLY: return SF_DO(MULTIPLY, a, b);
    case SF_CALC_DIVIDE: return SF_DO(DIVIDE, a, b);
    case SF_CALC_FLOOR_DIVIDE: return divide_down(code, left, right, false);
    case SF_CALC_MODULO: return divide_down(code, left, right, true);
    case SF_CALC_POW: return power(code, a, b);
    case SF_CALC_ATAN2:
        return code->in_doubles ? call(code, SF_CALL_ATAN2, a, b) : sf_atan2(code, a, b);
    case SF_CALC_MIN: return extreme(code, SF_OP_MIN, left, right);
    case SF_CALC_MAX: return extreme(code, SF_OP_MAX, left, right);
    case SF_CALC_AND: return combine_bits(code, SF_OP_AND, left, right);
    case SF_CALC_OR: return combine_bits(code, SF_OP_OR, left, right);
    case SF_CALC_XOR: return combine_bits(code, SF_OP_XOR, left, right);
    case SF_CALC_WHERE: return SF_DO(SELECT, mask_of(code, a), b, values[2]);
    case SF_CALC_LESS: return truth_of(code, SF_DO(LESS, a, b));
    case SF_CALC_LESS_EQUAL: return truth_of(code, SF_DO(LESS_EQUAL, a, b));
    case SF_CALC_GREATER: return truth_of(code, SF_DO(LESS, b, a));
    case SF_CALC_GREATER_EQUAL: return truth_of(code, SF_DO(LESS_EQUAL, b, a));
    case SF_CALC_EQUAL: return truth_of(code, SF_DO(EQUAL, a, b));
    default: return truth_of(code, sf_not(code, SF_DO(EQUAL, a, b)));
    }
}
