/* A layer's formula on a GPU: its source, and the constants that it reads. */
#pragma once

#include "gpu/gpu.h"

/* Those of the formula, beside the first. */
static inline int sf_further_operands(const sf_layer *layer) {
    return layer->formula.count ? layer->operand_count - 1 - layer->is_gated : 0;
}

/* Defines what formula.h among the kernels needs, or formula.glsl among the shaders. */
void sf_define_formula(const sf_gpu *gpu, sf_recipe *recipe, const sf_layer *layer);

/* Appends the steps as statements, which set RESULT. */
void sf_write_formula(sf_text *text, const sf_formula *formula);

/* A bit for each operand whose overflow the result might hide. */
int sf_hidden_operands(const sf_formula *formula);

/* The numbers are arguments, so that layers which differ only in them share a kernel. */
void sf_set_numbers(const sf_formula *formula, float *numbers);

/* A layer's constants start with rows of an f32 for each sum: the bias, and then the terms of the
 * formula. sf_pack_terms() returns their end. */
int sf_term_rows(const sf_formula *formula);
int64_t sf_term_bytes(const sf_layer *layer, int sums);
void *sf_pack_terms(const sf_layer *layer, int pitch, int sums, void *bytes);
