#include "cpu/outlet.h"

static bool is_constant(const sf_formula_step *step) {
    return step->function == SF_NUMBER || step->function == SF_TERMS;
}

static bool is_other_map(const sf_formula_step *step) {
    return step->function == SF_OPERAND && step->operand == 1;
}

/* If step `at` adds such a term, returns the term and moves on to what it is added to. */
static const sf_formula_step *take_term(const sf_formula_step *steps, int *at,
                                        bool (*is_wanted)(const sf_formula_step *)) {
    const sf_formula_step *sum = &steps[*at];
    for (int k = 0; k < 2 && sum->function == SF_ADD; k++) {
        if (is_wanted(&steps[sum->of[k]])) {
            *at = sum->of[1 - k];
            return &steps[sum->of[k]];
        }
    }
    return NULL;
}

static bool is_sums(const sf_formula_step *step) {
    return step->function == SF_OPERAND && step->operand == 0;
}

/* A number, or one for each channel. */
typedef struct constant {
    sf_formula_step step;
    bool is_negated;
} constant;

/* The same for a constant, which may also be subtracted. Returns 0 if there is none. */
static constant take_constant(const sf_formula_step *steps, int *at) {
    const sf_formula_step *last = &steps[*at];
    if (last->function == SF_SUBTRACT && is_constant(&steps[last->of[1]])) {
        *at = last->of[0];
        return (constant){steps[last->of[1]], true};
    }
    const sf_formula_step *term = take_term(steps, at, is_constant);
    return (constant){term ? *term : (sf_formula_step){SF_NUMBER}};
}

/* If step `at` multiplies by a sigmoid of the sums, moves on to what is multiplied. */
static bool take_gate(const sf_formula_step *steps, int *at, constant *slope) {
    const sf_formula_step *product = &steps[*at];
    for (int k = 0; k < 2 && product->function == SF_MULTIPLY; k++) {
        int gate = product->of[k];
        const constant offset = take_constant(steps, &gate);
        if (steps[gate].function == SF_SIGMOID && is_sums(&steps[steps[gate].of[0]])) {
            *slope = offset, *at = product->of[1 - k];
            return true;
        }
    }
    return false;
}

/* Reads a formula from its end. The slope and the shift stay as they are if it has none. */
static bool read_plain_formula(const sf_layer *layer, sf_plain_formula *plain, constant *slope,
                               constant *shift) {
    const sf_formula_step *steps = layer->formula.steps;
    int at = layer->formula.count - 1;
    if (at < 0)
        return true;
    plain->adds_after = take_term(steps, &at, is_other_map);
    *shift = take_constant(steps, &at);
    plain->adds_after = plain->adds_after || take_term(steps, &at, is_other_map);
    const sf_formula_step *curve = &steps[at];
    if (curve->function == SF_PRELU && is_constant(&steps[curve->of[1]])) {
        *slope = (constant){steps[curve->of[1]]}, at = curve->of[0];
    } else if (curve->function == SF_SWISH) {
        *slope = (constant){{SF_NUMBER}}, at = curve->of[0];
        plain->curve = SF_OWN_GATE;
    } else if (take_gate(steps, &at, slope)) {
        plain->curve = SF_SUMS_GATE;
    }
    plain->adds_before = take_term(steps, &at, is_other_map);
    return is_sums(&steps[at]) &&
           (layer->operand_count == 1 || layer->in[1].box.size[SF_C] == layer->size[SF_C]);
}

/* Returns the end of the vector. */
static float *set_constant(const sf_conv *conv, int plane, constant of, float *vector) {
    for (int lane = 0, sum = plane * conv->lanes; lane < conv->lanes; lane++, sum++) {
        const float value = of.step.function == SF_NUMBER
                                ? of.step.number
                                : sf_term_of_sum(conv->layer, of.step.terms, conv->pitch, sum);
        *vector++ = of.is_negated ? -value : value;
    }
    return vector;
}

static void set_lanes(const sf_conv *conv, int plane, sf_outlet *outlet) {
    const sf_layer *layer = conv->layer;
    const int first = plane * conv->lanes, across = layer->shuffle.factor[SF_X];
    outlet->lanes = SF_MIN(conv->lanes, layer->stores ? sf_phases(layer) * conv->pitch - first
                                                      : layer->size[SF_C] - first % conv->pitch);
    outlet->plane = layer->stores ? 0 : first % conv->pitch / conv->lanes;
    for (int lane = 0, sum = first; lane < outlet->lanes; lane++, sum++) {
        outlet->channels[lane] = sum % conv->pitch;
        outlet->phase_y[lane] = sum / conv->pitch / across;
        outlet->phase_x[lane] = sum / conv->pitch % across;
    }
}

sfumo_status sf_prepare_outlets(const sf_cpu *cpu, const sf_step *step, sf_heap *heap,
                                sf_conv *conv) {
    constant slope = {{SF_NUMBER, .number = 1}}, shift = {{SF_NUMBER}};
    const sf_layer *layer = step->layer;
    const sf_formula *formula = &layer->formula;
    const int lanes = cpu->kernels->lanes;
    *conv = (sf_conv){layer, .lanes = lanes, .pitch = sf_pitch(layer, lanes)};
    conv->planes = (int)sf_ceil_div((int64_t)sf_phases(layer) * conv->pitch, lanes);
    conv->in_planes = (int)sf_ceil_div(sf_inputs(layer), lanes);
    conv->keeps_places = sf_phases(layer) == 1 && !layer->stores;
    conv->is_plain = !layer->stores && read_plain_formula(layer, &conv->plain, &slope, &shift);
    conv->clears_padding = !layer->stores && !sf_is_tame(formula);
    conv->formula = sf_vectorize_formula(formula);

    size_t vectors = (size_t)conv->planes * (3 + (size_t)conv->formula.constant_count);
    conv->outlets = sf_heap_new(heap, (size_t)conv->planes, sizeof *conv->outlets);
    char *memory = sf_heap_new(heap, vectors * (size_t)lanes * sizeof(float) + SF_CACHE_LINE, 1);
    if (!conv->outlets || !memory)
        return SF_OUT_OF_MEMORY();
    float *next = (float *)(memory + -(uintptr_t)memory % SF_CACHE_LINE);
    for (int plane = 0; plane < conv->planes; plane++) {
        conv->outlets[plane] = (sf_outlet){next, next + lanes, next + 2 * (ptrdiff_t)lanes,
                                           next + 3 * (ptrdiff_t)lanes};
        set_lanes(conv, plane, &conv->outlets[plane]);
        next = set_constant(conv, plane, (constant){{SF_TERMS, .terms = layer->map.offset}}, next);
        next = set_constant(conv, plane, slope, next);
        next = set_constant(conv, plane, shift, next);
        for (int i = 0; i < formula->count; i++)
            if (is_constant(&formula->steps[i]))
                next = set_constant(conv, plane, (constant){formula->steps[i]}, next);
    }
    return SFUMO_OK;
}

/* The positions whose outputs, from phase `low` to phase `high`, all lie inside along an axis. */
static void find_inside(const sf_conv *conv, int axis, int low, int high, int *first, int *end) {
    int start = (axis == SF_Y ? conv->down : conv->across).first_output,
        factor = conv->layer->shuffle.factor[axis];
    *first = start + low < 0;
    *end = (int)sf_ceil_div(SF_MAX(conv->launch->out.size[axis] - start - high, 0), factor);
}

static const int walked_axes[] = {SF_N, SF_Y, SF_X};

/* `corner` is where the first position's sums go. */
static sf_inlet aim_inlet(const sf_layer *layer, const sf_patch *in, int plane,
                          const int corner[3]) {
    sf_inlet inlet = {sf_patch_at(in, 0, in->size[SF_C] > 1 ? plane : 0, 0, 0)};
    for (int i = 0; i < 3; i++) {
        const int axis = walked_axes[i];
        const ptrdiff_t stride = in->size[axis] > 1 ? in->stride[axis] : 0;
        inlet.data += layer->repeat > 1 ? 0 : corner[i] * stride;
        inlet.steps[i] = layer->repeat > 1 ? stride : layer->shuffle.factor[axis] * stride;
    }
    return inlet;
}

static void aim_outlet(const sf_conv *conv, sf_outlet *outlet) {
    const sf_layer *layer = conv->layer;
    const sf_patch *out = &conv->launch->out;
    const int *factor = layer->shuffle.factor;
    for (int lane = 0; layer->stores && lane < outlet->lanes; lane++)
        outlet->offsets[lane] = outlet->channels[lane] * out->stride[SF_C] +
                                outlet->phase_y[lane] * out->stride[SF_Y] +
                                outlet->phase_x[lane] * out->stride[SF_X];
    const int y = layer->stores ? 0 : *outlet->phase_y, x = layer->stores ? 0 : *outlet->phase_x,
              plane = outlet->plane;
    if (!conv->keeps_places) {
        find_inside(conv, SF_Y, y, layer->stores ? factor[SF_Y] - 1 : y, &outlet->first_y,
                    &outlet->end_y);
        find_inside(conv, SF_X, x, layer->stores ? factor[SF_X] - 1 : x, &outlet->first_x,
                    &outlet->end_x);
    }

    const int corner[] = {0, y + conv->down.first_output, x + conv->across.first_output};
    outlet->out = sf_patch_at(out, 0, plane, corner[1], corner[2]);
    for (int i = 0; i < 3; i++)
        outlet->steps[i] = out->stride[walked_axes[i]] * factor[walked_axes[i]];
    for (int k = layer->kind != SF_FORMULA; k < layer->operand_count; k++)
        outlet->operands[k] = aim_inlet(layer, &conv->launch->in[k], plane, corner);
}

void sf_aim_outlets(sf_conv *conv, const sf_layer_launch *launch, atomic_bool *stored_nan) {
    conv->launch = launch;
    conv->stored_nan = stored_nan;
    conv->down = sf_sweep_along(conv->layer, launch, SF_Y);
    conv->across = sf_sweep_along(conv->layer, launch, SF_X);
    for (int plane = 0; plane < conv->planes; plane++)
        aim_outlet(conv, &conv->outlets[plane]);
    const sf_outlet *first = conv->outlets;
    const int width = conv->across.count;
    conv->is_dense = conv->keeps_places && first->steps[1] == width * first->steps[2];
    for (int k = 0; k < SF_MAX_OPERANDS; k++)
        conv->is_dense &= first->operands[k].steps[1] == width * first->operands[k].steps[2];
}
