/* Fitting what `infer` is given to the inputs that its model declares. */
#pragma once

#include "models/lower/builder.h"
#include "stages/stages.h"

static inline int sf_channel_axis(const sf_model *model) {
    return model->channels_last ? SF_X : SF_C;
}

/* Looks up the name of each of the model's inputs after the first. */
sfumo_status sf_bind_model_inputs(sf_infer_stage *infer, sfumo_graph *graph, sf_stage *stage);

/* Loads the latest result, and then the further inputs. They become the inputs of `node`, and the
 * terms in `loaded`. With 0 `channels`, a first input that is a picture keeps its own. */
sfumo_status sf_load_model_inputs(sf_program *program, sf_net_builder *builder,
                                  const sf_infer_stage *infer, int64_t channels, sf_node *node,
                                  sf_net_tensor loaded[SF_MAX_PORTS]);

/* Says what the model takes instead of `given`. */
sfumo_status sf_refuse_shape(const sf_model *model, const sf_net_tensor *given);
