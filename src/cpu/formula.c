#include "cpu/formula.h"

sf_vector_formula sf_vectorize_formula(const sf_formula *formula) {
    sf_vector_formula made = {0};
    int places[SF_LONGEST_FORMULA] = {0}, last_read[SF_LONGEST_FORMULA] = {0},
        taken_until[SF_LONGEST_FORMULA] = {0};
    for (int i = 0; i < formula->count; i++)
        for (int k = 0; k < sf_arity(formula->steps[i].function); k++)
            last_read[formula->steps[i].of[k]] = i;
    for (int i = 0; i < formula->count; i++) {
        const sf_formula_step *step = &formula->steps[i];
        if (!sf_arity(step->function)) {
            places[i] = step->function == SF_OPERAND ? step->operand : ~made.constant_count++;
            continue;
        }
        int slot = 0;
        while (taken_until[slot] > i)
            slot++;
        taken_until[slot] = last_read[i];
        places[i] = SF_MAX_OPERANDS + slot;
        made.slot_count = SF_MAX(made.slot_count, slot + 1);
        sf_vector_call *call = &made.calls[made.call_count++];
        *call = (sf_vector_call){(uint8_t)step->function, (uint8_t)slot};
        for (int k = 0; k < SF_MAX_ARGUMENTS; k++)
            call->of[k] = (int8_t)places[step->of[k]];
    }
    return made;
}
