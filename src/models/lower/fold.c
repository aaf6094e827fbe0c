/* Casts, and the arithmetic on shapes that exporters leave in a graph. */
#include <math.h>
#include <string.h>

#include "models/lower/rules.h"

/* ONNX leaves the result undefined otherwise. */
static sfumo_status check_fit(double value, sf_element type) {
    const sf_element_traits *traits = sf_traits_of(type);
    if (!(trunc(value) >= (double)traits->least && value < (double)traits->most + 1))
        return SF_REFUSE("%g does not fit %s", value, traits->name);
    return SFUMO_OK;
}

/* Whether integer features keep their values. Those beyond int32 are not exact in any case. */
static bool always_fit(const sf_net_builder *builder, const sf_net_tensor *x,
                       const sf_element_traits *to) {
    const sf_element_traits *from = sf_traits_of(x->type);
    const sf_layer *source = &builder->network.layers[x->source.layer];
    while (source->kind == SF_REARRANGE && source->operand_count)
        source = &builder->network.layers[source->in->layer];
    if (from->is_integer && source->kind == SF_REDUCE_AXIS &&
        (source->reduction.summary == SF_AXIS_ARGMAX ||
         source->reduction.summary == SF_AXIS_ARGMIN))
        return source->in->box.size[source->reduction.axis] - 1 <= to->most;
    return from->is_integer && to->least <= SF_MAX(from->least, INT32_MIN) &&
           to->most >= SF_MIN(from->most, INT32_MAX);
}

sf_element sf_cast_type(const sf_net_builder *builder) {
    return sf_is(builder, "CastLike")
               ? sf_input(builder, 1)->type
               : (sf_element)sf_clamp(sf_integer(builder, "to", 0), 0, UINT8_MAX);
}

/* For features, all floating-point types are one: the device's precision decides. */
sfumo_status sf_rule_cast(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_element type = sf_cast_type(builder);
    const sf_element_traits *from = sf_traits_of(x->type), *to = sf_traits_of(type);
    if (!x->constant && type == SF_BOOL && x->type != SF_BOOL) {
        SF_TRY(sf_net_with_number(builder, SF_EQUAL, x, 0));
        return sf_net_with_number(builder, SF_EQUAL, x, 0);
    }
    if (!to->size || type == SF_BFLOAT16 ||
        (to->is_integer && !x->constant && !always_fit(builder, x, to)))
        return SF_REFUSE("Cast from %s to %s is not supported", from->name, to->name);
    if (!x->constant || type == x->type)
        return SFUMO_OK;
    bool wraps = type == SF_BOOL || (from->is_integer && type != SF_UINT64);
    sf_net_tensor old = *x;
    SF_TRY(sf_copy_constant(builder, type, x));
    for (int64_t i = 0; to->is_integer && !wraps && i < x->constant->count; i++)
        SF_TRY(check_fit(sf_value_of(&old, i), type));
    return SFUMO_OK;
}

typedef enum operation {
    ADD,
    SUB,
    MUL,
    DIV,
    MOD,
    MAX,
    MIN,
    PRELU,
    EQUAL,
    ABS,
    CEIL,
    FLOOR,
    POW, /* these two never use integer arithmetic */
    SQRT,
} operation;

static operation operation_named(const char *type) {
    static const char *const types[] = {"Add",   "Sub",   "Mul", "Div",  "Mod",   "Max", "Min",
                                        "PRelu", "Equal", "Abs", "Ceil", "Floor", "Pow", "Sqrt"};
    int i = 0;
    while (i < SQRT && strcmp(type, types[i]) != 0)
        i++;
    return (operation)i;
}

static double apply(operation how, double a, double b, bool truncates) {
    switch (how) {
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return a / b;
    case MOD: a = fmod(a, b); return !truncates && a != 0 && (a < 0) != (b < 0) ? a + b : a;
    case MAX: return fmax(a, b);
    case MIN: return fmin(a, b);
    case PRELU: return a < 0 ? a * b : a;
    case EQUAL: return a == b;
    case ABS: return fabs(a);
    case CEIL: return ceil(a);
    case FLOOR: return floor(a);
    case POW: return pow(a, b);
    default: return sqrt(a);
    }
}

/* Sums and products wrap, and a quotient is truncated. The caller refuses a divisor of 0. */
static uint64_t apply_to_integers(operation how, int64_t a, int64_t b, bool truncates) {
    const uint64_t x = (uint64_t)a, y = (uint64_t)b;
    switch (how) {
    case ADD: return x + y;
    case SUB: return x - y;
    case MUL: return x * y;
    case DIV: return b == -1 ? -x : (uint64_t)(a / b);
    case MOD:
        a = b == -1 ? 0 : a % b;
        return (uint64_t)(!truncates && a && (a < 0) != (b < 0) ? a + b : a);
    case MAX: return (uint64_t)SF_MAX(a, b);
    case MIN: return (uint64_t)SF_MIN(a, b);
    case PRELU: return a < 0 ? x * y : x;
    case EQUAL: return a == b;
    case ABS: return a < 0 ? -x : x;
    default: return x;
    }
}

typedef struct folding {
    operation how;
    bool truncates;
    sf_net_tensor terms[2];
    sf_array *result;
} folding;

static sfumo_status fold_reals(const folding *job, int64_t first, int count) {
    double a[SF_CHUNK], b[SF_CHUNK];
    sf_array *result = job->result;
    sf_read_numbers(&job->terms[0], first, count, a);
    sf_read_numbers(&job->terms[1], first, count, b);
    for (int i = 0; i < count; i++) {
        const double value = apply(job->how, a[i], b[i], job->truncates);
        SF_TRY(result->integers && job->how != EQUAL ? check_fit(value, result->type) : SFUMO_OK);
        sf_set_number(result, first + i, value);
    }
    return SFUMO_OK;
}

static sfumo_status fold_integers(const folding *job, int64_t first, int count) {
    int64_t *a = job->result->integers + first, b[SF_CHUNK];
    const sf_element type = job->result->type;
    sf_read_integers(&job->terms[0], first, count, a);
    sf_read_integers(&job->terms[1], first, count, b);
    for (int i = 0; i < count; i++) {
        if (!b[i] && (job->how == DIV || job->how == MOD))
            return SF_REFUSE("%s divides an integer by 0", job->how == DIV ? "Div" : "Mod");
        const uint64_t bits = apply_to_integers(job->how, a[i], b[i], job->truncates);
        a[i] = type == SF_INT64 ? (int64_t)bits : sf_wrap_integer(type, bits);
        if (type == SF_UINT64 && a[i] < 0)
            return SF_REFUSE("a uint64 of 2^63 or more is not supported");
    }
    return SFUMO_OK;
}

sfumo_status sf_fold_binary(sf_net_builder *builder, const char *type, sf_net_tensor *x,
                            sf_net_tensor other) {
    folding job = {
        operation_named(type), builder->op && sf_integer(builder, "fmod", 0), {*x, other}};
    const bool is_exact = x->constant->integers && other.constant->integers && job.how < POW;
    const sf_element result = job.how == EQUAL ? SF_BOOL : sf_element_of(x->constant);
    SF_TRY(sf_broadcast(job.terms, 2, x));
    SF_TRY(sf_new_constant(builder, result, x, &job.result));
    for (int64_t first = 0, count = job.result->count; first < count; first += SF_CHUNK)
        SF_TRY((is_exact ? fold_integers : fold_reals)(&job, first,
                                                       (int)SF_MIN(count - first, SF_CHUNK)));
    sf_seal_array(job.result);
    return SFUMO_OK;
}

static sfumo_status fold_where(sf_net_builder *builder, sf_net_tensor *x) {
    sf_net_tensor terms[] = {*x, *sf_input(builder, 1), *sf_input(builder, 2)};
    sf_array *array;
    SF_TRY(sf_broadcast(terms, SF_COUNT(terms), x));
    SF_TRY(sf_new_constant(builder, sf_element_of(terms[1].constant), x, &array));
    sf_write_constant(array, x, &terms[2]);
    for (int64_t first = 0; first < array->count; first += SF_CHUNK) {
        const int64_t count = SF_MIN(array->count - first, SF_CHUNK);
        const bool are_integers = array->integers;
        double conditions[SF_CHUNK], reals[SF_CHUNK];
        int64_t integers[SF_CHUNK];
        sf_read_numbers(&terms[0], first, count, conditions);
        if (are_integers)
            sf_read_integers(&terms[1], first, count, integers);
        else
            sf_read_numbers(&terms[1], first, count, reals);
        for (int i = 0; i < count; i++) {
            if (conditions[i] != 0 && are_integers)
                array->integers[first + i] = integers[i];
            else if (!are_integers && conditions[i] != 0)
                sf_set_number(array, first + i, reals[i]);
        }
    }
    sf_seal_array(array);
    return SFUMO_OK;
}

sfumo_status sf_rule_fold(sf_net_builder *builder, sf_net_tensor *x) {
    for (int i = 0; i < builder->op->input_count; i++)
        if (!sf_input(builder, i) || !sf_input(builder, i)->constant)
            return SF_REFUSE("%s takes only constants and shapes", builder->op->type);
    if (sf_is(builder, "Where"))
        return fold_where(builder, x);
    if (builder->op->input_count == 1)
        return sf_fold_binary(builder, builder->op->type, x, *x);
    for (int i = 1; i < builder->op->input_count; i++)
        SF_TRY(sf_fold_binary(builder, builder->op->type, x, *sf_input(builder, i)));
    return SFUMO_OK;
}
