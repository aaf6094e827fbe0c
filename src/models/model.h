/* Model files, read into layers. */
#pragma once

#include "base/memory.h"
#include "core/primitive.h"

/* Each layer feeds the next. */
typedef struct sf_model {
    const sf_layer *layers;
    int layer_count;
} sf_model;

/* Reads a waifu2x JSON file of plain 3x3 convolutions (vgg_7). `region` owns the result. */
sfumo_status sf_read_waifu2x(const char *path, sf_region *region, sf_model *model);
