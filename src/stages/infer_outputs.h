/* From what a model gives to the values of a program. */
#pragma once

#include "ir/program.h"
#include "models/lower/builder.h"

/* Emits networks that read the latest result and store the outputs, each with the model's shape. */
/* `node` is an SF_NETWORK with its inputs. */
sfumo_status sf_emit_model_outputs(sf_program *program, sf_net_builder *builder,
                                   const sf_node *node, const sf_net_tensor *outputs, int count,
                                   sf_value **values);
