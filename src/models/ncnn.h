/* One layer of an ncnn model, between the parser and the translation into operators.
 *
 * A blob becomes a tensor with the batch before its own dimensions. Where a layer's meaning depends
 * on the shapes of its blobs, it becomes an operator named "ncnn.", which lower/ncnn.h lists. */
#pragma once

#include "models/model.h"

enum { NCNN_PARAMETERS = 32, NCNN_LIST = 64, NCNN_TEXT = 255 };
enum { NCNN_UNSET = -233 };

typedef struct ncnn_parameter {
    const char *source; /* "id=value" in the file, or NULL if it is not given */
    int source_length;
    bool is_list, is_real, was_read;
    const char *text;
    int count;
    double values[NCNN_LIST];
} ncnn_parameter;

typedef struct ncnn_layer {
    sf_model *model;
    const char *type, *name;
    int inputs[NCNN_LIST], outputs[NCNN_LIST]; /* wires */
    int input_count, output_count;
    int inputs_taken; /* 1, unless the translation says otherwise */
    ncnn_parameter parameters[NCNN_PARAMETERS];
    const ncnn_parameter *misfit; /* one that was asked for as a kind that it is not */
    const char *wanted;           /* that kind */

    const uint8_t *weights, *end; /* what is left of the .bin file */
} ncnn_layer;

/* ---- ncnn_parameters.c ---- */

/* Reads up to the end of the line. */
sfumo_status sf_scan_ncnn_parameters(const char **at, ncnn_layer *layer);

/* Each of these marks its parameter as read. A list that is not given is empty, and a text NULL. */
int64_t sf_ncnn_whole(ncnn_layer *layer, int id, int64_t otherwise);
float sf_ncnn_real(ncnn_layer *layer, int id, float otherwise);
const ncnn_parameter *sf_ncnn_list(ncnn_layer *layer, int id, bool of_reals);
const char *sf_ncnn_text(ncnn_layer *layer, int id);

sfumo_status sf_refuse_ncnn_parameter(const ncnn_layer *layer, int id);

/* Refuses a parameter of the wrong kind, and if the translation has `succeeded`, an unread one. */
sfumo_status sf_check_ncnn_parameters(const ncnn_layer *layer, bool succeeded);

/* ---- ncnn.c ---- */

/* Reads the next array of the .bin file. Those of weights are `tagged` with their encoding. */
sfumo_status sf_take_ncnn_array(ncnn_layer *layer, bool tagged, int rank, const int64_t *shape,
                                int *wire);

/* ---- ncnn_cugan.c ---- */

/* Notes in the model what a graph of Real-CUGAN's needs around it. */
void sf_recognise_cugan(sf_model *model);

/* ---- ncnn_layers.c ---- */

bool sf_knows_ncnn_layer(const char *type);

/* Adds the operators that write the layer's outputs. */
sfumo_status sf_translate_ncnn_layer(ncnn_layer *layer);

/* Turns `wire`, the first input, into the output. The numbers in these are ncnn's parameter ids. */
typedef sfumo_status ncnn_translation(ncnn_layer *layer, int *wire);

/* The activation that a layer with weights may end with. */
ncnn_translation sf_ncnn_activation;
/* ncnn_windows.c */
ncnn_translation sf_ncnn_convolution, sf_ncnn_deconvolution, sf_ncnn_inner_product, sf_ncnn_pooling;
/* ncnn_shapes.c */
ncnn_translation sf_ncnn_concat, sf_ncnn_crop, sf_ncnn_flatten, sf_ncnn_interp, sf_ncnn_padding,
    sf_ncnn_reshape, sf_ncnn_shuffle;

/* Shorthand for the translations, which all have a `layer`. */
#define WHOLE(id, otherwise) sf_ncnn_whole(layer, id, otherwise)
#define REAL(id, otherwise) sf_ncnn_real(layer, id, otherwise)
#define APPLY(type, ...) SF_APPLY(layer->model, type, layer->name, __VA_ARGS__)
#define SET(name, ...) \
    sf_add_attribute(layer->model, name, NULL, SF_INTEGERS(layer->model, __VA_ARGS__))
#define SET_REALS(name, ...) \
    sf_add_attribute(layer->model, name, NULL, SF_REALS(layer->model, __VA_ARGS__))
#define SET_TEXT(name, text) sf_add_attribute(layer->model, name, text, NULL)
#define INTEGERS(...) sf_wire_of_list(layer->model, SF_INTEGERS(layer->model, __VA_ARGS__))
#define REALS(...) sf_wire_of_list(layer->model, SF_REALS(layer->model, __VA_ARGS__))

/* A layer that lacks it is refused after its translation. */
static inline int sf_ncnn_second_input(ncnn_layer *layer) {
    layer->inputs_taken = SF_MAX(layer->inputs_taken, 2);
    return layer->input_count > 1 ? layer->inputs[1] : SF_ABSENT;
}
