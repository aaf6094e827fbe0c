#include "ir/option.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/tensor.h"
#include "ir/taps.h"

size_t sf_name_length(const char *text) {
    static const char letters[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return sf_is_digit(*text) ? 0 : strspn(text, letters);
}

const sf_option *sf_find_option(const sf_option *table, const char *word) {
    if (!sf_scan_word(&word, "--"))
        return NULL;
    for (; table->name; table++) {
        const char *rest = word;
        if (sf_scan_word(&rest, table->name) && (!*rest || *rest == '='))
            return table;
    }
    return NULL;
}

static sfumo_status check_range(const sf_option *option, double value) {
    bool bounded = option->low || option->high;
    double low = bounded ? option->low : -FLT_MAX, high = bounded ? option->high : FLT_MAX;
    if (!(value >= low && value <= high) && !(option->takes_nan && isnan(value)))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s must be from %.9g to %.9g, not %.9g", option->name,
                       low, high, value);
    if (option->nonzero && value == 0)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s must not be 0", option->name);
    return SFUMO_OK;
}

static sfumo_status misspelled(const sf_option *option, const char *text) {
    const char *expected = option->kind == SF_OPTION_INTEGER  ? "a whole number"
                           : option->takes_auto               ? "a number or auto"
                           : option->kind == SF_OPTION_NUMBER ? "a number"
                           : option->kind == SF_OPTION_BYTES  ? "a size such as 512M"
                                                              : option->value;
    return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s takes %s, not '%s'", option->name, expected, text);
}

/* Reads one number, or as many as the option takes with `separator` between them. Returns how many
 * through `count`. */
static sfumo_status read_numbers(const sf_option *option, const char *text, const char *separator,
                                 double numbers[3], int *count) {
    bool whole = option->kind != SF_OPTION_NUMBER && option->kind != SF_OPTION_NUMBERS;
    const char *at = text;
    *count = 0;
    do {
        double *number = &numbers[(*count)++];
        int64_t integer = 0;
        at = sf_skip_space(at);
        if (option->takes_nan && (sf_scan_word(&at, "nan") || sf_scan_word(&at, "NaN")))
            *number = NAN;
        else if (whole ? !sf_scan_integer(&at, &integer) : !sf_scan_number(&at, number))
            return misspelled(option, text);
        if (whole)
            *number = (double)integer;
        at = sf_skip_space(at);
    } while (*count < (option->third ? 3 : 2) && separator && sf_scan_word(&at, separator));
    if (*at)
        return misspelled(option, text);
    for (int i = 0; i < *count; i++)
        SF_TRY(check_range(option, numbers[i]));
    return SFUMO_OK;
}

static sfumo_status read_choice(const sf_option *option, const char *text, int *choice) {
    *choice = (int)option->low;
    for (const char *name = option->value;; name++, ++*choice) {
        size_t length = strcspn(name, "|");
        if (length == strlen(text) && !strncmp(name, text, length))
            return SFUMO_OK;
        if (!*(name += length))
            return misspelled(option, text);
    }
}

static sfumo_status read_type(const sf_option *option, const char *text, int *type) {
    SF_TRY(read_choice(option, text, type));
    for (*type = SFUMO_U8; strcmp(sf_types[*type].name, text) != 0;)
        ++*type;
    return SFUMO_OK;
}

static sfumo_status check_type(const sf_option *option, int type) {
    if ((unsigned)type >= SF_TYPE_COUNT)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s takes %s, not %d", option->name, option->value,
                       type);
    return type ? read_choice(option, sf_types[type].name, &type) : SFUMO_OK;
}

static sfumo_status read_bytes(const sf_option *option, const char *text, uint64_t *bytes) {
    static const char units[] = "KkMmGgTt";
    const char *at = text;
    double number;
    if (!sf_scan_number(&at, &number))
        return misspelled(option, text);
    const char *unit = *at ? strchr(units, *at) : NULL;
    if (unit) {
        number = ldexp(number, 10 * (int)((unit - units) / 2 + 1));
        at += 1 + (at[1] == 'i');
    }
    if (at[*at == 'B'] || number < 1 || number > 0x1p62)
        return misspelled(option, text);
    *bytes = (uint64_t)number;
    return SFUMO_OK;
}

static sfumo_status read_kernel(const sf_option *option, const char *text, sf_heap *heap,
                                sfumo_kernel *kernel) {
    sfumo_status status =
        *text == '@' ? sf_read_taps(text + 1, heap, kernel) : sf_parse_taps(text, heap, kernel);
    return status ? SF_BLAME(status, "--%s%s%s", option->name, *text == '@' ? " " : "",
                             *text == '@' ? text : "")
                  : SFUMO_OK;
}

static sfumo_status read_values(const sf_option *option, const char *text, sf_heap *heap,
                                sf_values *values) {
    *values = (sf_values){0};
    bool spells_number = !strcmp(text, "nan") || !strcmp(text, "inf");
    if (option->takes_name && *text && !text[sf_name_length(text)] && !spells_number) {
        values->name = text;
        return SFUMO_OK;
    }
    if (option->takes_nan && (!strcmp(text, "nan") || !strcmp(text, "NaN"))) {
        static const double not_a_number = NAN;
        values->numbers = (sfumo_kernel){.taps = &not_a_number, .width = 1, .height = 1};
        return SFUMO_OK;
    }
    SF_TRY(read_kernel(option, text, heap, &values->numbers));
    int count = sf_count_values(values), most = SF_MAX(option->most, 1);
    if (count > most)
        return most == 1 ? SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s takes one number, not %d",
                                   option->name, count)
                         : SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s takes at most %d numbers, not %d",
                                   option->name, most, count);
    for (const double *number = values->numbers.taps; count--; number++) {
        SF_TRY(check_range(option, *number));
        if (option->is_whole && *number != floor(*number))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s must be whole, not %.9g", option->name,
                           *number);
    }
    return SFUMO_OK;
}

static sfumo_status read_value(const sf_option *option, const char *text, void *options,
                               sf_heap *heap) {
    void *field = (char *)options + option->offset;
    double numbers[3] = {0};
    int count = 0;
    switch (option->kind) {
    case SF_OPTION_FLAG: *(bool *)field = true; break;
    case SF_OPTION_TEXT: *(const char **)field = text; break;
    case SF_OPTION_CHOICE:
        return (option->names_types ? read_type : read_choice)(option, text, field);
    case SF_OPTION_BYTES: return read_bytes(option, text, field);
    case SF_OPTION_NUMBER:
        if (option->takes_auto && !strcmp(text, "auto"))
            numbers[0] = SFUMO_AUTO_SCALE;
        else
            SF_TRY(read_numbers(option, text, NULL, numbers, &count));
        *(double *)field = numbers[0] == 0 && option->zero_is_meant ? DBL_MIN : numbers[0];
        break;
    case SF_OPTION_NUMBERS:
        SF_TRY(read_numbers(option, text, ",", numbers, &count));
        for (int i = 0; i < count; i++) /* a 0 beside another number is meant */
            if (!numbers[i] && (option->zero_is_meant || numbers[0] || numbers[1] || numbers[2]))
                numbers[i] = DBL_MIN;
        memcpy(field, numbers, 2 * sizeof *numbers);
        if (option->third)
            *(double *)((char *)options + option->third) = numbers[2];
        break;
    case SF_OPTION_INTEGER:
        SF_TRY(read_numbers(option, text, NULL, numbers, &count));
        *(int *)field = (int)numbers[0];
        break;
    case SF_OPTION_SIZE:
        SF_TRY(read_numbers(option, text, "x", numbers, &count));
        numbers[1] = numbers[count > 1];
        if ((numbers[0] && !numbers[1]) || (count == 3 && !numbers[2]))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s '%s' has a %s of 0", option->name, text,
                           numbers[1] ? "depth" : "height");
        memcpy(field, (int[]){(int)numbers[0], (int)numbers[1]}, 2 * sizeof(int));
        if (option->third)
            *(int *)((char *)options + option->third) = (int)numbers[2];
        break;
    case SF_OPTION_POINT: {
        SF_TRY(read_numbers(option, text, ",", numbers, &count));
        if (count < 2)
            return misspelled(option, text);
        sfumo_point point = {(int)numbers[0], (int)numbers[1]};
        if (!(*(sfumo_point **)field = sf_heap_copy(heap, &point, sizeof point)))
            return SF_OUT_OF_MEMORY();
        break;
    }
    case SF_OPTION_KERNEL: return read_kernel(option, text, heap, field);
    case SF_OPTION_VALUES: return read_values(option, text, heap, field);
    }
    return SFUMO_OK;
}

sfumo_status sf_read_option(const sf_option *option, char *const *words, int count, int *at,
                            void *options, sf_heap *heap) {
    const char *joined = strchr(words[(*at)++], '=');
    if (option->kind == SF_OPTION_FLAG)
        return joined ? SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s takes no value", option->name)
                      : read_value(option, "", options, heap);
    if (!joined && *at == count)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s needs a value: %s", option->name, option->value);
    return read_value(option, joined ? joined + 1 : words[(*at)++], options, heap);
}

static sfumo_status adopt_kernel(const sf_option *option, sfumo_kernel *kernel, sf_heap *heap) {
    if (!kernel->taps)
        return SFUMO_OK;
    if (SF_MIN(kernel->width, kernel->height) < 1 ||
        SF_MAX(kernel->width, kernel->height) > option->high)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s is %dx%d, but its sides must be from 1 to %g",
                       option->name, kernel->width, kernel->height, option->high);
    size_t count = (size_t)kernel->width * (size_t)kernel->height;
    for (size_t i = 0; i < count; i++)
        if (!(fabs(kernel->taps[i]) <= FLT_MAX))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s holds %g, which is not a finite f32",
                           option->name, kernel->taps[i]);
    kernel->taps = sf_heap_copy(heap, kernel->taps, count * sizeof *kernel->taps);
    return kernel->taps ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static sfumo_status adopt_pointer(const void **pointer, size_t size, sf_heap *heap) {
    return (*pointer = sf_heap_copy(heap, *pointer, size)) ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static sfumo_status adopt_values(sf_values *values, sf_heap *heap) {
    if (values->name)
        return adopt_pointer((const void **)&values->name, strlen(values->name) + 1, heap);
    size_t size = (size_t)sf_count_values(values) * sizeof(double);
    return size ? adopt_pointer((const void **)&values->numbers.taps, size, heap) : SFUMO_OK;
}

static sfumo_status adopt(const sf_option *option, void *field, sf_heap *heap) {
    double values[2] = {0};
    if (option->names_types)
        return check_type(option, *(int *)field);
    switch (option->kind) {
    case SF_OPTION_SIZE: values[1] = ((int *)field)[1]; /* fall through */
    case SF_OPTION_CHOICE:
    case SF_OPTION_INTEGER: values[0] = *(int *)field; break;
    case SF_OPTION_NUMBERS: values[1] = ((double *)field)[1]; /* fall through */
    case SF_OPTION_NUMBER: values[0] = *(double *)field; break;
    case SF_OPTION_KERNEL: return adopt_kernel(option, field, heap);
    case SF_OPTION_VALUES: return adopt_values(field, heap);
    case SF_OPTION_TEXT:
        return *(char **)field ? adopt_pointer(field, strlen(*(char **)field) + 1, heap) : SFUMO_OK;
    case SF_OPTION_POINT:
        return *(void **)field ? adopt_pointer(field, sizeof(sfumo_point), heap) : SFUMO_OK;
    default: break;
    }
    for (int i = 0; i < 2; i++)
        if (values[i] != 0 && !(option->takes_auto && values[i] == SFUMO_AUTO_SCALE))
            SF_TRY(check_range(option, values[i]));
    return SFUMO_OK;
}

sfumo_status sf_adopt_options(const sf_option *table, void *options, sf_heap *heap) {
    for (; table->name; table++)
        SF_TRY(adopt(table, (char *)options + table->offset, heap));
    return SFUMO_OK;
}

static uint64_t hash_pointed(uint64_t hash, const void *data, size_t size) {
    size = data ? size : 0;
    return sf_hash(sf_hash(hash, &size, sizeof size), data, size);
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return hash_pointed(hash, text, text ? strlen(text) : 0);
}

static uint64_t hash_kernel(uint64_t hash, const sfumo_kernel *kernel) {
    return hash_pointed(sf_hash(hash, &kernel->width, sizeof kernel->width), kernel->taps,
                        sizeof *kernel->taps * kernel->width * kernel->height);
}

static double third_of(const sf_option *option, const void *options) {
    const void *field = (const char *)options + option->third;
    return !option->third                   ? 0
           : option->kind == SF_OPTION_SIZE ? *(const int *)field
                                            : *(const double *)field;
}

bool sf_has_third(const sf_option *table, const void *options) {
    while (table->name && !third_of(table, options))
        table++;
    return table->name;
}

uint64_t sf_hash_options(uint64_t hash, const sf_option *table, const void *options) {
    static const size_t sizes[] = {
        [SF_OPTION_FLAG] = sizeof(bool),          [SF_OPTION_INTEGER] = sizeof(int),
        [SF_OPTION_SIZE] = 2 * sizeof(int),       [SF_OPTION_NUMBER] = sizeof(double),
        [SF_OPTION_NUMBERS] = 2 * sizeof(double), [SF_OPTION_BYTES] = sizeof(uint64_t),
        [SF_OPTION_CHOICE] = sizeof(int)};
    for (; table->name; table++) {
        const void *field = (const char *)options + table->offset;
        if (table->kind == SF_OPTION_TEXT) {
            hash = hash_text(hash, *(const char *const *)field);
        } else if (table->kind == SF_OPTION_POINT) {
            hash = hash_pointed(hash, *(const sfumo_point *const *)field, sizeof(sfumo_point));
        } else if (table->kind == SF_OPTION_KERNEL) {
            hash = hash_kernel(hash, field);
        } else if (table->kind == SF_OPTION_VALUES) {
            const sf_values *values = field;
            hash = hash_text(hash_kernel(hash, &values->numbers), values->name);
        } else {
            double third = third_of(table, options);
            hash =
                sf_hash(sf_hash(hash, field, sizes[table->kind]), &third, third ? sizeof third : 0);
        }
    }
    return hash;
}

sfumo_status sf_check_reserved(const uint64_t *words, int count) {
    for (int i = 0; i < count; i++)
        if (words[i])
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "the options' reserved field is not zero: they are "
                           "uninitialised, or for a later sfumo than " SF_VERSION);
    return SFUMO_OK;
}

void sf_describe_options(const sf_option *table, sf_text *help) {
    enum { COLUMN = 24 };
    for (; table->name; table++) {
        char flag[128];
        int width = sf_format(flag, sizeof flag, "  --%s %s", table->name, table->value);
        if (width < COLUMN)
            sf_append(help, "%-*s%s\n", COLUMN, flag, table->help);
        else
            sf_append(help, "%s\n%*s%s\n", flag, COLUMN, "", table->help);
    }
}
