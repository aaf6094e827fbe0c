/* The operators of transformers.
 *
 * LayerNormalization and RMSNormalization are ONNX's. The other two take NCHW maps q, k and v of
 * one shape, whose channels are `heads` heads side by side, and give a map of that shape. They read
 * a Slice or Split of a map's channels in place, wherever it starts. Sizes are [rows, columns].
 *
 * sfumo.WindowAttention(q, k, v, bias): the bias is optional, a constant [heads][queries][keys].
 *   scale       of the scores; by default 1 / sqrt(the channels of a head)
 *   window      by default the whole map
 *   shift       the windows start this far into the map, and are cut at its edges
 *   key_window  a larger window of keys about the same centre, which sees zeros beyond the map
 *   grid        1: the pixels of a window are spread evenly over the map
 *   crossed     1: the second half of the heads has the rows and columns of its window and shift
 *               exchanged
 *   multiple    the map counts as padded with zeros, below and on the right, to a multiple of
 *               this. By default that is the window.
 *
 * sfumo.ChannelAttention(q, k, v, temperature): one constant for each head.
 *   window      the pixels that q and k are compared over; by default the whole map
 *   grid        1: over those that have the same place in their windows
 */
#pragma once

#include "models/lower/rules.h"

sf_rule sf_rule_layer_norm, sf_rule_window_attention, sf_rule_channel_attention;

/* Normalises along one axis. The arrays of `norm` must outlast the plan. */
sfumo_status sf_normalise_along(sf_net_builder *builder, int axis, sf_layer_norm norm,
                                sf_net_tensor *x);
