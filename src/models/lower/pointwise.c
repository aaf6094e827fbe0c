/* Functions of tensors, with broadcasting. Each becomes a layer, and fusion merges them later. */
#include "models/lower/rules.h"

static sfumo_status set_formula(sf_net_builder *builder, const sf_formula_step *steps, int count,
                                sf_layer *layer) {
    layer->formula.steps = sf_heap_copy(builder->heap, steps, (size_t)count * sizeof *steps);
    layer->formula.count = count;
    return layer->formula.steps ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

/* The view of `x` serves the new map as it did the old. */
static sfumo_status emit_under_view(sf_net_builder *builder, sf_layer *layer, sf_net_tensor *x) {
    sf_net_tensor whole = sf_whole_map(x->source);
    SF_TRY(sf_emit_layer(builder, layer, sf_nchw, &whole));
    x->source = whole.source;
    return SFUMO_OK;
}

sfumo_status sf_net_map(sf_net_builder *builder, sf_map map, sf_net_tensor *x) {
    const sf_formula_step steps[] = {{SF_OPERAND},
                                     {map.scale ? SF_TERMS : SF_NUMBER, .number = 1, map.scale},
                                     {map.offset ? SF_TERMS : SF_NUMBER, .terms = map.offset},
                                     {SF_MULTIPLY_ADD, {0, 1, 2}}};
    sf_layer layer = {SF_FORMULA};
    SF_TRY(set_formula(builder, steps, SF_COUNT(steps), &layer));
    return emit_under_view(builder, &layer, x);
}

/* Gives the arguments one rank, and `shape` the shape that they broadcast to. */
static sfumo_status align_all(sf_net_tensor *arguments, int count, sf_net_tensor *shape) {
    *shape = *arguments;
    for (int i = 0; i < 2 * count; i++) { /* twice, for all to reach the whole rank */
        sf_net_tensor so_far = *shape;
        SF_TRY(sf_align(&so_far, &arguments[i % count], shape));
    }
    return SFUMO_OK;
}

static sfumo_status fold(sf_net_builder *builder, sf_function function, sf_net_tensor *arguments) {
    static const char *const exact_on_integers[SF_FUNCTIONS] = {
        [SF_ADD] = "Add",     [SF_SUBTRACT] = "Sub", [SF_MULTIPLY] = "Mul", [SF_DIVIDE] = "Div",
        [SF_PRELU] = "PRelu", [SF_LARGER] = "Max",   [SF_SMALLER] = "Min"};
    if (exact_on_integers[function])
        return sf_fold_binary(builder, exact_on_integers[function], arguments, arguments[1]);
    const int count = sf_arity(function);
    sf_net_tensor result;
    SF_TRY(align_all(arguments, count, &result));
    for (int k = 0; k < count; k++)
        sf_stretch(&arguments[k], &result);
    sf_element type =
        sf_compares(function) ? SF_BOOL : sf_element_of(arguments[function == SF_SELECT].constant);
    sf_array *array;
    SF_TRY(sf_new_constant(builder, type, &result, &array));
    for (int64_t first = 0; first < array->count; first += SF_CHUNK) {
        const int64_t length = SF_MIN(array->count - first, SF_CHUNK);
        double chunks[SF_MAX_ARGUMENTS][SF_CHUNK], values[SF_MAX_ARGUMENTS] = {0};
        for (int k = 0; k < count; k++)
            sf_read_numbers(&arguments[k], first, length, chunks[k]);
        for (int64_t i = 0; i < length; i++) {
            for (int k = 0; k < count; k++)
                values[k] = chunks[k][i];
            sf_set_number(array, first + i, sf_function_value(function, values));
        }
    }
    sf_seal_array(array);
    *arguments = result;
    return SFUMO_OK;
}

static bool is_number(const sf_net_tensor *x) {
    return x->constant && sf_term_count(x) == 1;
}

/* Whether two tensors show their maps alike, so that the maps can be combined as they lie. */
static bool have_one_view(const sf_net_tensor *a, const sf_net_tensor *b) {
    bool same = !a->constant && !b->constant;
    for (int axis = 0; axis < SF_AXES; axis++)
        same &= a->source.box.size[axis] == b->source.box.size[axis];
    for (int axis = 0; axis < a->rank; axis++)
        same &= a->shape[axis] == b->shape[axis] &&
                (a->shape[axis] == 1 || a->strides[axis] == b->strides[axis]);
    return same;
}

static bool varies_by_channel(const sf_net_tensor *x, sf_layout layout) {
    for (int axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] != 1 && (!x->shape[axis] || layout[axis] != SF_C))
            return false;
    return x->constant;
}

/* The step that reads an argument. Without a layout, maps are taken as they lie. */
static sfumo_status read_argument(sf_net_builder *builder, sf_layout layout, sf_net_tensor *x,
                                  sf_layer *layer, sf_formula_step *step) {
    if (is_number(x)) {
        *step = (sf_formula_step){SF_NUMBER, .number = (float)sf_value_of(x, 0)};
        return SFUMO_OK;
    }
    if (layout && varies_by_channel(x, layout)) {
        *step = (sf_formula_step){SF_TERMS};
        return sf_floats_of(builder, x, 1, &step->terms);
    }
    if (layout)
        SF_TRY(sf_conform(builder, layout, x));
    *step = (sf_formula_step){SF_OPERAND, .operand = layer->operand_count};
    layer->in[layer->operand_count++] = x->source;
    return SFUMO_OK;
}

sfumo_status sf_net_call(sf_net_builder *builder, sf_function function, sf_net_tensor *arguments) {
    const int count = sf_arity(function);
    sf_net_tensor shape, *largest = NULL;
    for (sf_net_tensor *each = arguments; each < arguments + count; each++)
        if (!each->constant && (!largest || sf_term_count(each) > sf_term_count(largest)))
            largest = each;
    if (!largest)
        return fold(builder, function, arguments);
    SF_TRY(align_all(arguments, count, &shape));
    bool keeps_view = true;
    for (int k = 0; k < count; k++)
        keeps_view &= is_number(&arguments[k]) || have_one_view(&arguments[k], largest);
    sf_net_tensor result = *largest;
    SF_TRY(keeps_view ? SFUMO_OK : sf_align_maps(builder, arguments, count, &result));
    sf_layer layer = {SF_FORMULA};
    sf_formula_step steps[SF_MAX_ARGUMENTS + 1], call = {function};
    for (int k = 0; k < count; k++) {
        SF_TRY(
            read_argument(builder, keeps_view ? NULL : sf_nchw, &arguments[k], &layer, &steps[k]));
        call.of[k] = k;
    }
    steps[count] = call;
    SF_TRY(set_formula(builder, steps, count + 1, &layer));
    *arguments = result;
    return emit_under_view(builder, &layer, arguments);
}

sfumo_status sf_net_apply(sf_net_builder *builder, sf_function function, sf_net_tensor *x) {
    return sf_net_call(builder, function, x);
}

sfumo_status sf_net_combination(sf_net_builder *builder, sf_function function, sf_net_tensor *x,
                                sf_net_tensor other) {
    sf_net_tensor arguments[SF_MAX_ARGUMENTS] = {*x, other};
    SF_TRY(sf_net_call(builder, function, arguments));
    *x = *arguments;
    return SFUMO_OK;
}

sfumo_status sf_net_number(sf_net_builder *builder, float number, sf_net_tensor *x) {
    sf_array *array;
    *x = (sf_net_tensor){0};
    SF_TRY(sf_new_constant(builder, SF_FLOAT32, x, &array));
    sf_set_number(array, 0, number);
    sf_seal_array(array);
    return SFUMO_OK;
}

sfumo_status sf_net_with_number(sf_net_builder *builder, sf_function function, sf_net_tensor *x,
                                float number) {
    sf_net_tensor other;
    SF_TRY(sf_net_number(builder, number, &other));
    return sf_net_combination(builder, function, x, other);
}

sfumo_status sf_net_clip(sf_net_builder *builder, float low, float high, sf_net_tensor *x) {
    sf_net_tensor arguments[] = {*x, {0}, {0}};
    SF_TRY(sf_net_number(builder, low, &arguments[1]));
    SF_TRY(sf_net_number(builder, high, &arguments[2]));
    SF_TRY(sf_net_call(builder, SF_CLIP, arguments));
    *x = *arguments;
    return SFUMO_OK;
}
