/* Finding weights by name, and checking their shapes. */
#include "models/architectures/assembly.h"

#include <string.h>

#include "base/text.h"

enum { NAME_SIZE = 160, MAX_MADE = 1 << 28 };

const char *sf_vname(sf_assembly *net, const char *format, va_list arguments) {
    char name[NAME_SIZE];
    sf_vformat(name, sizeof name, format, arguments);
    return sf_keep_text(net->model, name, strlen(name));
}

const char *sf_name(sf_assembly *net, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *name = sf_vname(net, format, arguments);
    va_end(arguments);
    return name;
}

static const sf_parameter *find(const sf_assembly *net, const char *name) {
    return sf_has_failed(net) ? NULL : sf_find_parameter(net->dict, name);
}

static const sf_parameter *require(sf_assembly *net, const char *name) {
    const sf_parameter *found = find(net, name);
    if (found && found->array)
        return found;
    SF_REJECT(net, "it has no tensor '%s'", name);
    return NULL;
}

bool sf_has(sf_assembly *net, const char *format, ...) {
    char name[NAME_SIZE];
    va_list arguments;
    va_start(arguments, format);
    sf_vformat(name, sizeof name, format, arguments);
    va_end(arguments);
    return find(net, name);
}

bool sf_take_flag(sf_assembly *net, const char *name) {
    const sf_parameter *found = find(net, name);
    if (found)
        net->used[found - net->dict->parameters] = true;
    return found;
}

typedef struct shape_text {
    char text[24 * SFUMO_MAX_RANK];
} shape_text;

static shape_text describe(int rank, const int64_t *shape) {
    shape_text made = {""};
    for (int axis = 0, at = 0; axis < rank; axis++) {
        char length[24] = "any";
        if (shape[axis] != SF_ANY)
            sf_format(length, sizeof length, "%lld", (long long)shape[axis]);
        at += sf_format(made.text + at, sizeof made.text - (size_t)at, "%s%s", axis ? ", " : "",
                        length);
    }
    return made;
}

int sf_length_of(sf_assembly *net, int axis, const char *format, ...) {
    char name[NAME_SIZE];
    va_list arguments;
    va_start(arguments, format);
    sf_vformat(name, sizeof name, format, arguments);
    va_end(arguments);
    const sf_parameter *found = require(net, name);
    if (!found)
        return 1;
    const sf_array *array = found->array;
    if (axis < array->rank && array->count)
        return (int)array->shape[axis];
    SF_REJECT(net, "'%s' cannot have the shape [%s]", name,
              describe(array->rank, array->shape).text);
    return 1;
}

const sf_array *sf_take(sf_assembly *net, const char *module, const char *leaf, int rank,
                        const int64_t *shape) {
    char name[NAME_SIZE];
    sf_format(name, sizeof name, "%s.%s", module, leaf);
    const sf_parameter *found = require(net, name);
    if (!found)
        return NULL;
    const sf_array *array = found->array;
    bool fits = array->rank == rank;
    for (int axis = 0; fits && axis < rank; axis++)
        fits = shape[axis] == SF_ANY ? array->shape[axis] > 0 : array->shape[axis] == shape[axis];
    if (!fits)
        SF_REJECT(net, "'%s' has the shape [%s], not [%s]", name,
                  describe(array->rank, array->shape).text, describe(rank, shape).text);
    if (!array->reals)
        SF_REJECT(net, "'%s' holds integers", name);
    net->used[found - net->dict->parameters] = true;
    return net->status ? NULL : array;
}

sf_array *sf_new_weights(sf_assembly *net, int rank, const int64_t *shape) {
    sf_array *array = NULL;
    double count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= (double)shape[axis];
    if ((net->made += count) > MAX_MADE)
        SF_REJECT(net, "its weights unfold into more than 2^28 numbers");
    if (!sf_has_failed(net))
        net->status = sf_new_array(net->model->heap, rank, shape, SF_FLOAT32, &array);
    return array;
}

void sf_describe_trunk(sf_features trunk, const char *architecture, int count, const char *part) {
    trunk.net->model->architecture = sf_name(trunk.net, "%s, %d %s%s of %d channels", architecture,
                                             count, part, count == 1 ? "" : "s", trunk.channels);
}
