/* The operators that stand for those of ncnn's layers whose meaning depends on their blobs' shapes.
 *
 * A blob of one to four dimensions is a term of Nxw, Nxhxw, Nxcxhxw or Nxcxdxhxw. */
#pragma once

#include "models/lower/rules.h"

enum { SF_BLOB_WIDTH, SF_BLOB_HEIGHT, SF_BLOB_DEPTH, SF_BLOB_CHANNELS, SF_BLOB_DIMENSIONS };

/* The term's axis for that dimension, or 0 if the blob lacks it. */
static inline int sf_blob_axis(const sf_net_tensor *blob, int dimension) {
    switch (dimension) {
    case SF_BLOB_WIDTH: return blob->rank - 1;
    case SF_BLOB_HEIGHT: return blob->rank > 2 ? blob->rank - 2 : 0;
    case SF_BLOB_DEPTH: return blob->rank > 4 ? 2 : 0;
    case SF_BLOB_CHANNELS: return blob->rank > 3;
    default: return 0;
    }
}

static inline int64_t sf_blob_length(const sf_net_tensor *blob, int dimension) {
    int axis = sf_blob_axis(blob, dimension);
    return axis ? blob->shape[axis] : 1;
}

/* ncnn_blobs.c */
sf_rule sf_rule_ncnn_alike, sf_rule_ncnn_broadcast, sf_rule_ncnn_channels, sf_rule_ncnn_concat,
    sf_rule_ncnn_crop, sf_rule_ncnn_output, sf_rule_ncnn_padding, sf_rule_ncnn_reshape,
    sf_rule_ncnn_slice;
/* ncnn_windows.c */
sf_rule sf_rule_ncnn_convolution, sf_rule_ncnn_inner_product, sf_rule_ncnn_picture,
    sf_rule_ncnn_pool, sf_rule_ncnn_reorg;
/* ncnn_expression.c, resize.c */
sf_rule sf_rule_ncnn_expression, sf_rule_ncnn_interp;
