/* Writing a formula from the steps of others, in its quickest form. */
#pragma once

#include "ir/formula.h"

enum { SF_LONGEST_DRAFT = 4 * SF_LONGEST_FORMULA };

/* Start with a count of 0. A draft that has run out of room stays full, and yields no formula. */
typedef struct sf_draft {
    int count;
    sf_formula_step steps[SF_LONGEST_DRAFT];
} sf_draft;

/* Both return the step that has the result. Nothing is computed twice, and an activation that was
 * spelled out becomes one step. `operands` are the steps that stand for the formula's own. */
int sf_draft_step(sf_draft *draft, sf_formula_step step);
int sf_draft_formula(sf_draft *draft, const sf_formula *formula, const int *operands);

/* Keeps only the steps that `result` needs. Returns false if they are too many for a formula. */
bool sf_trim_draft(sf_draft *draft, int result);
