/* infer --top: the best classes of a model's result, and their names. */
#pragma once

#include "stages/stages.h"

/* Adds a stage that ranks the result of `infer`, the latest stage. */
sfumo_status sf_add_top(sfumo_graph *graph, const sf_infer_stage *infer);

/* Reads a file of labels into `names`; docs/stages.md lists what is understood. */
sfumo_status sf_read_labels(const char *path, sf_heap *heap, const char *const **names, int *count);
