#include "gpu/formula.h"

_Static_assert(SF_LONGEST_FORMULA == SF_COUNT((sf_gpu_layer){0}.numbers), "one for each step");
_Static_assert(SF_MAX_OPERANDS == 1 + SF_COUNT((sf_gpu_layer){0}.others), "a patch for each");

int sf_term_rows(const sf_formula *formula) {
    int rows = 0;
    for (int i = 0; i < formula->count; i++)
        rows += formula->steps[i].function == SF_TERMS;
    return rows;
}

int64_t sf_term_bytes(const sf_layer *layer, int sums) {
    return (1 + sf_term_rows(&layer->formula)) * (int64_t)sums * (int64_t)sizeof(float);
}

void *sf_pack_terms(const sf_layer *layer, int pitch, int sums, void *bytes) {
    float *next = bytes;
    for (int i = -1; i < layer->formula.count; i++) {
        const float *terms = i < 0 ? layer->map.offset : layer->formula.steps[i].terms;
        for (int sum = 0; sum < sums && (terms || i < 0); sum++)
            *next++ = sf_term_of_sum(layer, terms, pitch, sum);
    }
    return next;
}

void sf_set_numbers(const sf_formula *formula, float *numbers) {
    for (int i = 0; i < formula->count; i++)
        numbers[i] = formula->steps[i].number;
}

int sf_hidden_operands(const sf_formula *formula) {
    bool shows[SF_LONGEST_FORMULA] = {false};
    int hidden = 0;
    for (int i = formula->count - 1; i >= 0; i--) {
        const sf_formula_step *step = &formula->steps[i];
        shows[i] |= i == formula->count - 1;
        for (int k = 0; shows[i] && k < sf_arity(step->function); k++)
            shows[step->of[k]] |= sf_functions[step->function].keeps_overflow >> k & 1;
        if (step->function == SF_OPERAND && !shows[i])
            hidden |= 1 << step->operand;
    }
    return hidden;
}

/* A rectifier whose slope is from 0 to 1 takes one instruction fewer. */
static const char *name_of(const sf_formula *formula, const sf_formula_step *step) {
    const sf_formula_step *slope = &formula->steps[step->of[1]];
    bool is_gentle = step->function == SF_PRELU && slope->function == SF_NUMBER &&
                     slope->number >= 0 && slope->number <= 1;
    return is_gentle ? "gentle_prelu" : sf_functions[step->function].name;
}

void sf_write_formula(sf_text *text, const sf_formula *formula) {
    for (int i = 0, row = 0; i < formula->count; i++) {
        const sf_formula_step *step = &formula->steps[i];
        sf_append(text, " const float s%d = ", i);
        if (step->function == SF_OPERAND)
            sf_append(text, "OPERAND(%d", step->operand);
        else if (step->function == SF_NUMBER)
            sf_append(text, "NUMBER(%d", i);
        else if (step->function == SF_TERMS)
            sf_append(text, "TERM(%d", row++);
        else
            sf_append(text, "%s(s%d", name_of(formula, step), *step->of);
        for (int k = 1; k < sf_arity(step->function); k++)
            sf_append(text, ", s%d", step->of[k]);
        sf_append(text, ");");
    }
    if (formula->count)
        sf_append(text, " RESULT = s%d;", formula->count - 1);
}

static void write_code(sf_text *text, const sf_formula *formula) {
    for (int i = 0, row = 0; i < formula->count; i++) {
        const sf_formula_step *step = &formula->steps[i];
        const int first = step->function == SF_OPERAND ? step->operand
                          : step->function == SF_TERMS ? row++
                                                       : *step->of;
        sf_append(text, " %d",
                  (int)step->function | first << 8 | step->of[1] << 16 | step->of[2] << 24);
    }
}

void sf_define_formula(const sf_gpu *gpu, sf_recipe *recipe, const sf_layer *layer) {
    const sf_formula *formula = &layer->formula;
    const int operands = sf_further_operands(layer);
    int narrow = 0;
    for (int k = layer->kind != SF_FORMULA; k <= operands; k++)
        narrow |= (layer->in[k].box.size[SF_C] < layer->size[SF_C]) << k;
    sf_append(&recipe->definitions, "#define %s", gpu->driver->shaders ? "CODE" : "FORMULA");
    (gpu->driver->shaders ? write_code : sf_write_formula)(&recipe->definitions, formula);
    sf_append(&recipe->definitions, "\n");
    sf_define(recipe, "FORMULA_STEPS", formula->count);
    sf_define(recipe, "OPERANDS", operands);
    sf_define(recipe, "ONE_CHANNEL_OPERANDS", narrow);
    sf_define(recipe, "OPERANDS_BY_POSITION", layer->repeat > 1);
    sf_define(recipe, "TERM_ROWS", sf_term_rows(formula));
    sf_define(recipe, "HIDDEN_OPERANDS", sf_hidden_operands(formula));
    sf_define(recipe, "IS_TAME", sf_is_tame(formula));
}
