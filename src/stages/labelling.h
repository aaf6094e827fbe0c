/* What components and canny share. */
#pragma once

#include "ir/label.h"
#include "stages/stages.h"

/* Appends a labelling of the inputs of `node`. Its result has no alpha or missing samples. */
sfumo_status sf_emit_labelling(sf_program *program, sf_node node, sf_labelling labelling);
