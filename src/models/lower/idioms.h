/* Exporters spell attention and layer normalisation out in many operators. Each is lowered as it
 * stands; but where one completes such an idiom, its result becomes a single layer, and nothing
 * reads the earlier layers any more. */
#pragma once

#include "models/lower/rules.h"

/* `x` is the current operator's result, whose layers start at `first_layer`. */
sfumo_status sf_recognise_idioms(sf_net_builder *builder, int first_layer, sf_net_tensor *x);

/* ---- Shared by the idioms ---- */

/* The operator of that type that writes a wire, past any that change nothing; or NULL. */
const sf_operator *sf_writer_of(const sf_net_builder *builder, int wire, const char *type);

static inline const sf_net_tensor *sf_term_on(const sf_net_builder *builder, int wire) {
    return &builder->terms[wire];
}

static inline bool sf_is_scalar(const sf_net_tensor *x) {
    return x->constant && sf_term_count(x) == 1;
}

sfumo_status sf_recognise_attention(sf_net_builder *builder, sf_net_tensor *x);
