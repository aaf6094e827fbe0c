/* Reading a convolution's weights in bulk, to pack them. */
#pragma once

#include "ir/network.h"

/* Writes what sf_weight() gives for one sum, `count` inputs from `first` on, and every tap. The
 * weight of input first + i at tap y * taps across + x goes to to[i * input_step + tap * tap_step].
 */
void sf_list_weights(const sf_layer *conv, int pitch, int sum, int first, int count, float *to,
                     ptrdiff_t input_step, ptrdiff_t tap_step);

/* As sf_to_half(), for many floats. */
void sf_to_halves(const float *restrict from, uint16_t *restrict to, int count);
