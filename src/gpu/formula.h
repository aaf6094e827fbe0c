/* A layer's formula on a GPU: its source, and the constants that it reads. */
#pragma once

#include "gpu/gpu.h"

/* Defines what formula.h among the kernels needs. */
void sf_define_formula(sf_recipe *recipe, const sf_layer *layer);

/* The numbers are arguments, so that layers which differ only in them share a kernel. */
void sf_set_numbers(const sf_formula *formula, sf_gpu_layer *arguments);

/* A layer's constants start with rows of an f32 for each sum: the bias, and then the terms of the
 * formula. sf_pack_terms() returns their end. */
int64_t sf_term_bytes(const sf_layer *layer, int sums);
void *sf_pack_terms(const sf_layer *layer, int pitch, int sums, void *bytes);
