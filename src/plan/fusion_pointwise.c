/* Merging a pointwise layer into the layers that it reads. */
#include <math.h>

#include "plan/fusion.h"
#include "plan/fusion_draft.h"

/* A layer's formula and operands while they are rewritten. */
typedef struct rewrite {
    sf_layer *layer;
    sf_draft draft;
    bool has_too_many;
} rewrite;

static int operand_step(rewrite *rewrite, int operand) {
    return sf_draft_step(&rewrite->draft, (sf_formula_step){SF_OPERAND, .operand = operand});
}

/* The step that reads a map, which becomes an operand unless it is one from `first` on. */
static int read_map(rewrite *rewrite, const sf_operand *map, int first) {
    sf_layer *layer = rewrite->layer;
    int k = first;
    while (k < layer->operand_count && memcmp(&layer->in[k], map, sizeof *map) != 0)
        k++;
    if ((rewrite->has_too_many |= k == SF_MAX_OPERANDS))
        return 0;
    layer->in[k] = *map;
    layer->operand_count = SF_MAX(layer->operand_count, k + 1);
    return operand_step(rewrite, k);
}

static bool finish(sf_fusion *fusion, rewrite *rewrite, int result) {
    sf_draft *draft = &rewrite->draft;
    if (rewrite->has_too_many || !sf_trim_draft(draft, result))
        return false;
    sf_formula_step *steps = sf_fusion_new(fusion, (size_t)draft->count, sizeof *steps);
    if (!steps)
        return false;
    memcpy(steps, draft->steps, (size_t)draft->count * sizeof *steps);
    rewrite->layer->formula = (sf_formula){steps, draft->count > 1 ? draft->count : 0};
    return true;
}

/* ---- Two formulas as one ---- */

/* Writes the formula of `layer` again, and in place of operand `inlined` that of its source. */
static bool inline_operand(sf_fusion *fusion, const sf_layer *layer, int inlined,
                           sf_layer *merged) {
    rewrite rewrite = {merged};
    int outer[SF_MAX_OPERANDS] = {0}, inner[SF_MAX_OPERANDS] = {0};
    *merged = *layer;
    merged->operand_count = 0;
    memset(merged->in, 0, sizeof merged->in);
    for (int k = 0; k < layer->operand_count; k++) {
        const sf_layer *source = &fusion->layers[layer->in[k].layer];
        for (int i = 0; k == inlined && i < source->operand_count; i++) {
            sf_operand map = source->in[i];
            sf_crop_operand(&map, &layer->in[k].box);
            inner[i] = read_map(&rewrite, &map, 0);
        }
        outer[k] = k == inlined ? sf_draft_formula(&rewrite.draft, &source->formula, inner)
                                : read_map(&rewrite, &layer->in[k], 0);
    }
    return finish(fusion, &rewrite, sf_draft_formula(&rewrite.draft, &layer->formula, outer));
}

static bool repeats_an_operand(const sf_layer *layer) {
    for (int k = 0; k < layer->operand_count; k++)
        for (int i = 0; i < k; i++)
            if (!memcmp(&layer->in[i], &layer->in[k], sizeof *layer->in))
                return true;
    return false;
}

/* A smaller operand is left alone, as each of its values would be computed many times. */
bool sf_merge_formulas(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    if (repeats_an_operand(layer))
        return inline_operand(fusion, layer, -1, merged);
    for (int k = 0; k < layer->operand_count; k++) {
        const sf_operand *operand = &layer->in[k];
        const sf_layer *source = &fusion->layers[operand->layer];
        if (source->kind == SF_FORMULA && fusion->readers[operand->layer] == 1 &&
            sf_same_size(operand->box.size, layer->size) &&
            source->size[SF_C] == layer->size[SF_C] && inline_operand(fusion, layer, k, merged))
            return true;
    }
    return false;
}

/* ---- A scale and an offset ---- */

double sf_offset_of(const sf_formula *formula, int channel) {
    return sf_formula_value(formula, channel, (double[SF_MAX_OPERANDS]){0});
}

/* The far point keeps a large offset from swallowing a small scale. */
double sf_scale_of(const sf_formula *formula, int operand, int channel) {
    double far[SF_MAX_OPERANDS] = {0};
    far[operand] = 0x1p100;
    return (sf_formula_value(formula, channel, far) - sf_offset_of(formula, channel)) /
           far[operand];
}

/* A quotient that may be rounded or compared later must stay exact, and so cannot be a product. */
static bool has_linear_steps(const sf_layer *layer, bool may_divide) {
    bool varies[SF_LONGEST_FORMULA] = {false};
    for (int i = 0; i < layer->formula.count; i++) {
        const sf_formula_step *step = &layer->formula.steps[i];
        const bool a = varies[step->of[0]], b = varies[step->of[1]];
        switch (step->function) {
        case SF_OPERAND: varies[i] = true; continue;
        case SF_NUMBER:
        case SF_TERMS: continue;
        case SF_ADD:
        case SF_SUBTRACT: break;
        case SF_MULTIPLY:
        case SF_MULTIPLY_ADD:
            if (a && b)
                return false;
            break;
        case SF_DIVIDE:
            if (b || !may_divide)
                return false;
            break;
        default: return false;
        }
        varies[i] = a || b || (step->function == SF_MULTIPLY_ADD && varies[step->of[2]]);
    }
    return true;
}

bool sf_is_linear(const sf_fusion *fusion, const sf_layer *layer) {
    if (!has_linear_steps(layer, !fusion->has_jumps))
        return false;
    for (int k = 0; k < layer->operand_count; k++) {
        if (!sf_same_size(layer->in[k].box.size, layer->size))
            return false;
        for (int c = 0; c < layer->size[SF_C]; c++)
            if (!isfinite((float)sf_scale_of(&layer->formula, k, c)))
                return false;
    }
    return true;
}

static bool fold_into_load(const sf_layer *layer, const sf_layer *load, sf_layer *merged) {
    const sf_formula *formula = &layer->formula;
    const int channels = layer->size[SF_C];
    const double scale = sf_scale_of(formula, 0, 0);
    for (int c = 1; c < channels; c++)
        if (sf_scale_of(formula, 0, c) != scale ||
            (channels > SF_LOADED_CHANNELS && sf_offset_of(formula, c) != sf_offset_of(formula, 0)))
            return false;
    *merged = *load;
    merged->load.scale = (float)(load->load.scale * scale);
    for (int c = 0; c < SF_LOADED_CHANNELS; c++)
        merged->load.offsets[c] =
            (float)(load->load.offsets[c] * scale + sf_offset_of(formula, c % channels));
    return true;
}

static int output_at(const sf_layer *conv, int phase, int channel) {
    return phase * conv->shuffle.phase_step + channel * conv->shuffle.channel_step;
}

static bool fold_into_sums(sf_fusion *fusion, const sf_formula *formula, sf_layer *conv) {
    const sf_map old = conv->map;
    float *scale = sf_fusion_new(fusion, 2 * (size_t)conv->weights.outputs, sizeof *scale);
    if (!scale)
        return false;
    float *offset = scale + conv->weights.outputs;
    for (int c = 0; c < conv->size[SF_C]; c++) {
        const double factor = sf_scale_of(formula, 0, c), added = sf_offset_of(formula, c);
        for (int phase = 0; phase < sf_phases(conv); phase++) {
            int at = output_at(conv, phase, c);
            scale[at] = (float)((old.scale ? old.scale[at] : 1) * factor);
            offset[at] = (float)((old.offset ? old.offset[at] : 0) * factor + added);
        }
    }
    conv->map = (sf_map){scale, offset};
    return true;
}

bool sf_fold_into_source(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    if (layer->operand_count > 1)
        return false;
    const sf_layer *source = sf_sole_source(fusion, layer->in);
    if (source && source->kind == SF_LOAD)
        return sf_is_linear(fusion, layer) && fold_into_load(layer, source, merged);
    return sf_open_sums(fusion, layer->in, merged) && !merged->formula.count &&
           sf_is_linear(fusion, layer) && fold_into_sums(fusion, &layer->formula, merged);
}

/* ---- The store of a convolution ---- */

/* Terms for the channels of a convolution, as terms for the outputs of its weights. */
static const float *by_output(sf_fusion *fusion, const sf_layer *conv, const float *terms) {
    if (sf_phases(conv) == 1 && conv->shuffle.channel_step == 1)
        return terms;
    float *spread = sf_fusion_new(fusion, (size_t)conv->weights.outputs, sizeof *spread);
    for (int phase = 0; spread && phase < sf_phases(conv); phase++)
        for (int c = 0; c < conv->size[SF_C]; c++)
            spread[output_at(conv, phase, c)] = terms[c];
    return spread;
}

int sf_repetition_of(const sf_layer *layer) {
    const sf_axis *axes = layer->gather.axes;
    if (layer->kind != SF_GATHER || axes[SF_N].spans || axes[SF_C].spans ||
        layer->gather.transposes)
        return 0;
    int repeat = layer->size[SF_X] / layer->in->box.size[SF_X];
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        if (!repeat || !axes[axis].spans || axes[axis].taps != 1)
            return 0;
        for (int i = 0; i < layer->size[axis]; i++)
            if (axes[axis].spans[i].first != i / repeat || !axes[axis].spans[i].count ||
                axes[axis].weights[i] != 1)
                return 0;
    }
    return repeat;
}

/* A further operand that only enlarges a map as the shuffle does is read before it is enlarged. */
static void skip_enlarging(const sf_fusion *fusion, sf_layer *conv) {
    const sf_layer *source = conv->operand_count == 2 ? sf_sole_source(fusion, &conv->in[1]) : NULL;
    int repeat = source && sf_same_size(source->size, conv->size) ? sf_repetition_of(source) : 0;
    for (int axis = SF_Y; axis <= SF_X && repeat > 1; axis++)
        if (conv->shuffle.factor[axis] != repeat || conv->shuffle.crop[axis] % repeat)
            repeat = 0;
    if (repeat) {
        conv->in[1] = *source->in;
        conv->repeat = repeat;
    }
}

/* Appends the formula of `layer` to that of `conv`, which is its operand `summed`. */
static bool extend_store(sf_fusion *fusion, const sf_layer *layer, int summed, sf_layer *conv) {
    if (conv->repeat > 1 && layer->operand_count > 1)
        return false;
    rewrite rewrite = {conv};
    int inner[SF_MAX_OPERANDS] = {0}, outer[SF_MAX_OPERANDS] = {0};
    for (int k = 0; k < conv->operand_count; k++)
        inner[k] = operand_step(&rewrite, k);
    for (int k = 0; k < layer->operand_count; k++)
        outer[k] = k == summed ? sf_draft_formula(&rewrite.draft, &conv->formula, inner)
                               : read_map(&rewrite, &layer->in[k], 1);
    sf_formula_step steps[SF_LONGEST_FORMULA];
    for (int i = 0; i < layer->formula.count; i++)
        if ((steps[i] = layer->formula.steps[i]).terms)
            steps[i].terms = by_output(fusion, conv, steps[i].terms);
    if (conv->operand_count > 1 && !conv->repeat) {
        conv->repeat = 1;
        skip_enlarging(fusion, conv);
    }
    const sf_formula formula = {steps, layer->formula.count};
    return finish(fusion, &rewrite, sf_draft_formula(&rewrite.draft, &formula, outer)) &&
           !fusion->failed;
}

/* Of several convolutions the latest takes it, as that delays none of them. */
bool sf_fuse_into_store(sf_fusion *fusion, const sf_layer *layer, sf_layer *merged) {
    int latest = -1;
    for (int k = 0; k < layer->operand_count; k++) {
        sf_layer conv;
        if (layer->in[k].layer > latest && sf_same_size(layer->in[k].box.size, layer->size) &&
            sf_open_sums(fusion, &layer->in[k], &conv) && extend_store(fusion, layer, k, &conv)) {
            latest = layer->in[k].layer;
            *merged = conv;
        }
    }
    return latest >= 0;
}
