/* ncnn's shape expressions, such as "//(0w,2),*(0h,2),-1". "0w" is the first input's width.
 *
 * Whole numbers stay whole under the functions that allow it, and all else is in f32. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "models/lower/ncnn.h"

enum { MAX_NESTING = 32, MAX_VALUES = 4 };

typedef struct value {
    double number;
    bool whole;
} value;

static float reciprocal(float x) {
    return 1 / x;
}

static float reciprocal_root(float x) {
    return 1 / sqrtf(x);
}

static float quotient(float a, float b) {
    return a / b;
}

static float floored_remainder(float a, float b) {
    return fmodf(a, b) + (a * b < 0 ? b : 0); /* ncnn adds b even to a remainder of 0 */
}

static float log_add_exp(float a, float b) {
    return fmaxf(a, b) + log1pf(expf(-fabsf(a - b)));
}

/* The functions that never give whole numbers. */
static const struct function {
    const char *name;
    float (*unary)(float), (*binary)(float, float);
} functions[] = {
    {"acos", acosf},
    {"acosh", acoshf},
    {"asin", asinf},
    {"asinh", asinhf},
    {"atan", atanf},
    {"atanh", atanhf},
    {"cos", cosf},
    {"cosh", coshf},
    {"erf", erff},
    {"exp", expf},
    {"log", logf},
    {"log10", log10f},
    {"reciprocal", reciprocal},
    {"rsqrt", reciprocal_root},
    {"sin", sinf},
    {"sinh", sinhf},
    {"sqrt", sqrtf},
    {"tan", tanf},
    {"tanh", tanhf},
    {"/", NULL, quotient},
    {"atan2", NULL, atan2f},
    {"fmod", NULL, fmodf},
    {"logaddexp", NULL, log_add_exp},
    {"pow", NULL, powf},
    {"remainder", NULL, floored_remainder},
};

/* These give NaN for a function that they do not know. */

static value apply_unary(const char *name, value x) {
    double a = x.number;
    double rounded = !strcmp(name, "trunc")   ? trunc(a)
                     : !strcmp(name, "ceil")  ? ceil(a)
                     : !strcmp(name, "floor") ? floor(a)
                     : !strcmp(name, "round") ? round(a)
                                              : NAN;
    if (!isnan(rounded))
        return (value){rounded, true};
    return (value){!strcmp(name, "abs")      ? fabs(a)
                   : !strcmp(name, "neg")    ? -a
                   : !strcmp(name, "sign")   ? (double)((a > 0) - (a < 0))
                   : !strcmp(name, "square") ? a * a
                                             : NAN,
                   x.whole};
}

static double apply_to_bits(const char *name, int32_t a, int32_t b) {
    bool can_shift = b >= 0 && b < 32;
    return !strcmp(name, "and")                   ? (double)(a & b)
           : !strcmp(name, "or")                  ? (double)(a | b)
           : !strcmp(name, "xor")                 ? (double)(a ^ b)
           : !strcmp(name, "lshift") && can_shift ? ldexp(a, b)
           : !strcmp(name, "rshift") && can_shift ? floor(ldexp(a, -b))
                                                  : NAN;
}

static value apply_binary(const char *name, value x, value y) {
    bool whole = x.whole && y.whole;
    double a = whole ? x.number : (float)x.number, b = whole ? y.number : (float)y.number;
    return (value){!strcmp(name, "+")     ? a + b
                   : !strcmp(name, "-")   ? a - b
                   : !strcmp(name, "*")   ? a * b
                   : !strcmp(name, "//")  ? whole ? trunc(a / b) : floorf((float)(a / b))
                    : !strcmp(name, "max") ? fmax(a, b)
                   : !strcmp(name, "min") ? fmin(a, b)
                   : whole                ? apply_to_bits(name, (int32_t)a, (int32_t)b)
                                          : NAN,
                   whole};
}

static value apply(const char *name, int count, const value *arguments) {
    float a = (float)arguments[0].number, b = (float)arguments[count - 1].number;
    for (const struct function *f = functions; f < functions + SF_COUNT(functions); f++)
        if (!strcmp(name, f->name) && count == (f->unary ? 1 : 2))
            return (value){f->unary ? f->unary(a) : f->binary(a, b)};
    return count == 1 ? apply_unary(name, *arguments)
                      : apply_binary(name, arguments[0], arguments[1]);
}

static value value_of(const sf_net_builder *builder, const char *word) {
    static const char dimensions[] = "whdcn";
    if (sf_is_digit(*word) && strlen(word) == 2 && strchr(dimensions, word[1])) {
        const sf_net_tensor *blob = sf_input(builder, *word - '0');
        int dimension = (int)(strchr(dimensions, word[1]) - dimensions);
        return (value){blob ? (double)sf_blob_length(blob, dimension) : NAN, true};
    }
    const char *end = word;
    double number;
    int64_t leading;
    if (strchr(word, '/') || !sf_scan_number(&end, &number) || *end)
        return (value){NAN};
    return sf_scan_integer(&word, &leading) && (float)leading == (float)number
               ? (value){(double)leading, true}
               : (value){number};
}

static sfumo_status scan_list(const sf_net_builder *builder, const char **at, int depth, int most,
                              value *values, int *count);

static sfumo_status scan_term(const sf_net_builder *builder, const char **at, int depth,
                              value *result) {
    char word[32];
    const char *start = *at = sf_skip_space(*at);
    *at += strcspn(*at, "(),");
    bool fits = *at - start < (ptrdiff_t)sizeof word;
    sf_format(word, sizeof word, "%.*s", (int)(*at - start), start);
    if (sf_scan_word(at, "(")) {
        value arguments[2];
        int count;
        if (depth == MAX_NESTING)
            return SF_REFUSE("has more than %d levels of nesting", MAX_NESTING);
        SF_TRY(scan_list(builder, at, depth + 1, SF_COUNT(arguments), arguments, &count));
        if (!sf_scan_word(at, ")"))
            return SF_REFUSE("lacks a closing bracket");
        *result = apply(word, count, arguments);
    } else {
        *result = value_of(builder, word);
    }
    if (!fits || !(fabs(result->number) < 0x1p31))
        return SF_REFUSE("has '%.*s', which is unknown or out of range",
                         (int)SF_MIN(*at - start, 60), start);
    if (!result->whole)
        result->number = (float)result->number;
    return SFUMO_OK;
}

static sfumo_status scan_list(const sf_net_builder *builder, const char **at, int depth, int most,
                              value *values, int *count) {
    *count = 0;
    do {
        if (*count == most)
            return SF_REFUSE("has more than %d values in a list", most);
        SF_TRY(scan_term(builder, at, depth, &values[(*count)++]));
    } while (sf_scan_word(at, ","));
    return SFUMO_OK;
}

sfumo_status sf_rule_ncnn_expression(sf_net_builder *builder, sf_net_tensor *x) {
    const char *at = sf_attribute_named(builder, "text")->text;
    value values[MAX_VALUES];
    int count;
    sfumo_status status = scan_list(builder, &at, 0, MAX_VALUES, values, &count);
    if (status || *at) {
        char reason[SF_ERROR_SIZE];
        sf_format(reason, sizeof reason, "%s", status ? sfumo_error() : "goes on after its end");
        return SF_REFUSE("its expression %s", reason);
    }
    sf_array *array;
    *x = (sf_net_tensor){1, {count}};
    SF_TRY(sf_new_constant(builder, SF_INT64, x, &array));
    for (int i = 0; i < count; i++)
        array->integers[i] = (int64_t)values[i].number;
    return SFUMO_OK;
}
