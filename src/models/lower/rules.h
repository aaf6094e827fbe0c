/* What the operators' rules share. */
#pragma once

#include "models/lower/views.h"

/* Turns `x`, a copy of the current operator's first input, into its first output. */
typedef sfumo_status sf_rule(sf_net_builder *builder, sf_net_tensor *x);

/* shapes.c */
sf_rule sf_rule_reshape, sf_rule_flatten, sf_rule_squeeze, sf_rule_unsqueeze, sf_rule_transpose,
    sf_rule_expand, sf_rule_tile;
/* constants.c, fold.c */
sf_rule sf_rule_constant, sf_rule_shape, sf_rule_filled, sf_rule_range, sf_rule_size, sf_rule_cast,
    sf_rule_fold;
/* activations.c; sf_rule_exact leaves constants to sf_rule_fold */
sf_rule sf_rule_arithmetic, sf_rule_activation, sf_rule_exact, sf_rule_clip, sf_rule_negate,
    sf_rule_batch_norm;
/* windows.c, shuffles.c */
sf_rule sf_rule_conv, sf_rule_conv_transpose, sf_rule_pool, sf_rule_shuffle;
/* reductions.c, norms.c */
sf_rule sf_rule_reduce, sf_rule_global_mean, sf_rule_arg_extreme, sf_rule_softmax,
    sf_rule_running_sum, sf_rule_group_norm, sf_rule_local_norm, sf_rule_lp_norm;
/* products.c, einsum.c, token_attention.c */
sf_rule sf_rule_gemm, sf_rule_matmul, sf_rule_einsum, sf_rule_token_attention;
/* indexing.c */
sf_rule sf_rule_gather, sf_rule_scatter_nd, sf_rule_gather_nd, sf_rule_gather_elements;
/* grid_sample.c */
sf_rule sf_rule_grid_sample, sf_rule_offset_sample;
/* sampling.c, resize.c */
sf_rule sf_rule_slice, sf_rule_split, sf_rule_pad, sf_rule_concat, sf_rule_resize;

/* ---- The current operator's arguments ---- */

enum { SF_LIST_LENGTH = 64 };

/* Integers are clamped to 32 bits, so that their sums and products cannot overflow. */
typedef struct sf_list {
    int count;
    int64_t integers[SF_LIST_LENGTH];
    double reals[SF_LIST_LENGTH];
} sf_list;

bool sf_is(const sf_net_builder *builder, const char *type);

/* NULL if it is absent. */
const sf_net_tensor *sf_input(const sf_net_builder *builder, int index);
const sf_attribute *sf_attribute_named(const sf_net_builder *builder, const char *name);

double sf_number(const sf_net_builder *builder, const char *name, double otherwise);
int64_t sf_integer(const sf_net_builder *builder, const char *name, int64_t otherwise);
float sf_real(const sf_net_builder *builder, const char *name, float otherwise);

/* Which of `choices`, such as "nearest|linear", an attribute names. The first is the default. */
sfumo_status sf_choice(const sf_net_builder *builder, const char *name, const char *choices,
                       int *choice);

/* The attribute, or else the constant input that later versions of ONNX made of it. */
sfumo_status sf_get_list(const sf_net_builder *builder, const char *name, int input, sf_list *list);

/* As sf_get_list(), with axes counted from the end made positive. Refuses repeats. */
sfumo_status sf_get_axes(const sf_net_builder *builder, const char *name, int input, int rank,
                         sf_list *axes);
bool sf_lists(const sf_list *axes, int axis);
sfumo_status sf_get_axis(const sf_net_builder *builder, int64_t otherwise, int rank, int *axis);

/* ---- Terms ---- */

int64_t sf_term_count(const sf_net_tensor *x);

/* Refuses a shape that is negative or too large. */
sfumo_status sf_check_term(const sf_net_tensor *x);

void sf_pack_strides(sf_net_tensor *x);
bool sf_is_packed(const sf_net_tensor *x);
sf_net_tensor sf_constant_term(const sf_array *array);

/* Of a constant: where element `index`, in row-major order, lies in the array; and its value. */
int64_t sf_place_of(const sf_net_tensor *x, int64_t index);
double sf_value_of(const sf_net_tensor *x, int64_t index);

/* Copies `count` elements of a constant, from element `first` on. Reals read as integers give 0. */
enum { SF_CHUNK = 512 }; /* a count that suits the stack and the cache */
void sf_read_numbers(const sf_net_tensor *x, int64_t first, int64_t count, double *numbers);
void sf_read_integers(const sf_net_tensor *x, int64_t first, int64_t count, int64_t *integers);

/* Copies all of a constant into a view, of the same shape, of an array that is being filled. */
void sf_write_constant(sf_array *array, const sf_net_tensor *view, const sf_net_tensor *x);

/* Makes `x` a new constant of its own shape, for the caller to fill and seal. */
sfumo_status sf_new_constant(sf_net_builder *builder, sf_element type, sf_net_tensor *x,
                             sf_array **array);

/* A term without elements is always a constant. */
sfumo_status sf_make_empty(sf_net_builder *builder, sf_net_tensor *x);

/* Integers are truncated, and clamped to the array's type. */
void sf_set_number(sf_array *array, int64_t index, double value);

/* As sf_set_number(), but from one integer to another the low bits are kept. */
void sf_copy_number(sf_array *array, int64_t index, const sf_array *from, int64_t place);

/* Copies a constant into a packed array of that type. */
sfumo_status sf_copy_constant(sf_net_builder *builder, sf_element type, sf_net_tensor *x);

/* A constant's values as packed floats, times `factor`. */
sfumo_status sf_floats_of(sf_net_builder *builder, const sf_net_tensor *x, float factor,
                          const float **floats);

sfumo_status sf_reshape(sf_net_builder *builder, int rank, const int64_t *shape, sf_net_tensor *x);
void sf_insert_axis(sf_net_tensor *x, int axis);
void sf_remove_axis(sf_net_tensor *x, int axis);

/* Gives both terms the same rank, and `shape` the shape that they broadcast to. */
sfumo_status sf_align(sf_net_tensor *a, sf_net_tensor *b, sf_net_tensor *shape);

/* Repeats the axes of length 1. */
void sf_stretch(sf_net_tensor *x, const sf_net_tensor *shape);

/* Both, for any number of terms. */
sfumo_status sf_broadcast(sf_net_tensor *terms, int count, sf_net_tensor *shape);

/* As sf_find_layout(), but fails rather than move anything. */
bool sf_match_layout(const sf_net_tensor *x, int layout[SFUMO_MAX_RANK]);

/* As sf_find_layout(), for an operator that needs an axis of the map for each of the term. */
sfumo_status sf_find_full_layout(sf_net_builder *builder, sf_net_tensor *x,
                                 int layout[SFUMO_MAX_RANK]);

/* Adds a layer whose map holds `x`, which has its new shape, in `layout`. Unless `layer` has
 * operands or needs none, it reads x's source. */
sfumo_status sf_emit_layer(sf_net_builder *builder, sf_layer *layer, sf_layout layout,
                           sf_net_tensor *x);

/* ---- Shared by several rules ---- */

sfumo_status sf_fold_binary(sf_net_builder *builder, const char *type, sf_net_tensor *x,
                            sf_net_tensor other);

/* What a Cast or a CastLike gives. */
sf_element sf_cast_type(const sf_net_builder *builder);

/* Picks `count` elements of an axis. The indices lie within it. */
sfumo_status sf_net_take(sf_net_builder *builder, int axis, const int64_t *indices, int64_t count,
                         sf_net_tensor *x);

/* Leaves the axis with a length of 1, unless the summary is a softmax. */
sfumo_status sf_net_reduce(sf_net_builder *builder, sf_axis_summary summary, int axis,
                           sf_net_tensor *x);

/* As ONNX's MatMul. */
sfumo_status sf_net_matmul(sf_net_builder *builder, sf_net_tensor *a, sf_net_tensor b);

/* `matrix` is a constant: outputs x the length of x's `axis`. `bias` may be NULL. */
sfumo_status sf_multiply_along(sf_net_builder *builder, int axis, sf_net_tensor matrix,
                               const float *bias, sf_net_tensor *x);

/* `weights` are a constant of four axes. */
sfumo_status sf_weights_of(sf_net_builder *builder, sf_net_tensor weights, sf_weights *view);

/* Reshapes features whose new axes each hold at most one old axis and its repeats, as enlarging by
 * Expand or Tile leaves them. Unlike other reshaped views, the result can be cut into tiles. */
sfumo_status sf_merge_repeats(sf_net_builder *builder, const sf_net_tensor *shaped,
                              sf_net_tensor *x, bool *done);

/* Pixel shuffles. With `by_channel`, the phases of one channel lie together. */
sfumo_status sf_depth_to_space(sf_net_builder *builder, int down, int across, bool by_channel,
                               sf_net_tensor *x);
sfumo_status sf_space_to_depth(sf_net_builder *builder, int down, int across, bool by_channel,
                               sf_net_tensor *x);

/* A gather's table that is being filled. */
typedef struct sf_table {
    int taps;
    sf_span *spans;
    float *weights;
} sf_table;

/* Makes a table of empty spans, which `axis` then shows. */
sfumo_status sf_new_table(sf_net_builder *builder, int64_t length, int taps, sf_table *table,
                          sf_axis *axis);
