/* The parameters on a line of a .param file. Whatever no translation asks for is refused. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "models/ncnn.h"

/* Any layer may have these. They only help ncnn to choose its kernels. */
enum { SHAPE_HINTS = 30, FEATURE_MASK = 31 };
enum { LIST_KEYS = -23300, MOST_SHOWN = 40 };

static const char ends_of_word[] = " \t\r\n";

static bool ends_word(char c) {
    return strchr(ends_of_word, c);
}

/* The spelling decides whether a number is whole. */
static bool scan_value(const char **at, double *value, bool *is_real) {
    size_t length = strspn(*at, "+-0123456789.eE");
    const char *end = *at + length;
    *is_real = strcspn(*at, ".eE") < length;
    if (!sf_scan_number(at, value) || *at != end)
        return false;
    if (*is_real)
        *value = fmin(fmax(*value, -FLT_MAX), FLT_MAX);
    return *is_real || (*value >= INT32_MIN && *value <= INT32_MAX);
}

static bool scan_text(const char **at, sf_model *model, ncnn_parameter *parameter) {
    bool quoted = sf_scan_word(at, "\"");
    size_t length = strcspn(*at, quoted ? "\"\r\n" : ends_of_word);
    if (length > NCNN_TEXT)
        return false;
    parameter->text = sf_keep_text(model, *at, length);
    *at += length;
    return !quoted || sf_scan_word(at, "\"");
}

/* A number, or a list in which the first decides the kind of all. "1," is a list. */
static bool scan_values(const char **at, ncnn_parameter *parameter) {
    for (bool more = true, is_real; more; parameter->count++) {
        if (parameter->count == NCNN_LIST ||
            !scan_value(at, &parameter->values[parameter->count], &is_real))
            return false;
        if (!parameter->count)
            parameter->is_real = is_real;
        if (is_real && !parameter->is_real)
            return false;
        more = sf_scan_word(at, ",");
        parameter->is_list |= more;
        more &= !ends_word(**at);
    }
    return true;
}

/* The older kind of list, after its count. ncnn takes the bits of each number as being of the last
 * one's kind, so only a 0 may be of the other. */
static bool scan_counted_values(const char **at, ncnn_parameter *parameter) {
    int64_t promised;
    bool has_kind[2] = {false};
    parameter->is_list = true;
    if (!sf_scan_integer(at, &promised) || promised < 0 || promised > NCNN_LIST)
        return false;
    for (; parameter->count < promised; parameter->count++) {
        double *value = &parameter->values[parameter->count];
        if (!sf_scan_word(at, ",") || !scan_value(at, value, &parameter->is_real))
            return false;
        has_kind[parameter->is_real] |= *value != 0;
    }
    return !has_kind[!parameter->is_real];
}

static bool scan_parameter(const char **at, ncnn_layer *layer) {
    const char *start = *at;
    int64_t key;
    if (!sf_scan_integer(at, &key) || !sf_scan_word(at, "="))
        return false;
    int64_t id = key <= LIST_KEYS ? LIST_KEYS - key : key;
    if (id < 0 || id >= NCNN_PARAMETERS)
        return false;
    if (id == SHAPE_HINTS || id == FEATURE_MASK) {
        *at += strcspn(*at, ends_of_word);
        return true;
    }
    ncnn_parameter *parameter = &layer->parameters[id];
    *parameter = (ncnn_parameter){start};
    bool is_text = **at == '"' || ((**at | ' ') >= 'a' && (**at | ' ') <= 'z');
    bool scanned = key < 0   ? scan_counted_values(at, parameter)
                   : is_text ? scan_text(at, layer->model, parameter)
                             : scan_values(at, parameter);
    parameter->source_length = (int)SF_MIN(*at - start, MOST_SHOWN);
    return scanned && ends_word(**at);
}

sfumo_status sf_scan_ncnn_parameters(const char **at, ncnn_layer *layer) {
    layer->misfit = NULL;
    for (int id = 0; id < NCNN_PARAMETERS; id++)
        layer->parameters[id].source = NULL;
    while (*(*at += strspn(*at, " \t\r")) && **at != '\n') {
        const char *start = *at;
        if (!scan_parameter(at, layer))
            return SF_FAIL(SFUMO_BAD_DATA,
                           "cannot read the parameter '%.*s': it must be a number, a list of up to "
                           "%d of one kind, or up to %d characters of text",
                           (int)SF_MIN(strcspn(start, ends_of_word), MOST_SHOWN), start, NCNN_LIST,
                           NCNN_TEXT);
    }
    return SFUMO_OK;
}

/* Whether the parameter is given, and `fits` what is `wanted`. */
static bool take(ncnn_layer *layer, ncnn_parameter *parameter, bool fits, const char *wanted) {
    parameter->was_read = true;
    if (parameter->source && !fits)
        layer->misfit = parameter, layer->wanted = wanted;
    return parameter->source && fits;
}

int64_t sf_ncnn_whole(ncnn_layer *layer, int id, int64_t otherwise) {
    ncnn_parameter *given = &layer->parameters[id];
    return take(layer, given, !given->text && !given->is_list && !given->is_real, "a whole number")
               ? (int64_t)*given->values
               : otherwise;
}

float sf_ncnn_real(ncnn_layer *layer, int id, float otherwise) {
    ncnn_parameter *given = &layer->parameters[id];
    return take(layer, given, !given->text && !given->is_list, "a number") ? (float)*given->values
                                                                           : otherwise;
}

const ncnn_parameter *sf_ncnn_list(ncnn_layer *layer, int id, bool of_reals) {
    static const ncnn_parameter empty;
    ncnn_parameter *given = &layer->parameters[id];
    return take(layer, given, given->is_list && (of_reals || !given->is_real),
                of_reals ? "a list" : "a list of whole numbers")
               ? given
               : &empty;
}

const char *sf_ncnn_text(ncnn_layer *layer, int id) {
    ncnn_parameter *given = &layer->parameters[id];
    return take(layer, given, given->text, "text") && *given->text ? given->text : NULL;
}

sfumo_status sf_refuse_ncnn_parameter(const ncnn_layer *layer, int id) {
    const ncnn_parameter *given = &layer->parameters[id];
    return given->source ? SF_FAIL(SFUMO_BAD_DATA, "%s with %.*s is not supported", layer->type,
                                   given->source_length, given->source)
                         : SF_FAIL(SFUMO_BAD_DATA, "%s needs its parameter %d", layer->type, id);
}

sfumo_status sf_check_ncnn_parameters(const ncnn_layer *layer, bool succeeded) {
    if (layer->misfit)
        return SF_FAIL(SFUMO_BAD_DATA, "cannot read the parameter '%.*s': %s takes %s there",
                       layer->misfit->source_length, layer->misfit->source, layer->type,
                       layer->wanted);
    for (int id = 0; succeeded && id < NCNN_PARAMETERS; id++)
        if (layer->parameters[id].source && !layer->parameters[id].was_read)
            return sf_refuse_ncnn_parameter(layer, id);
    return SFUMO_OK;
}
