/* Getting a term, which may be any view of up to 8 axes, into the map that a layer needs.
 *
 * A layout may put several axes of a term on one axis of the map, where they keep their order.
 * Moves are composed with the move before them, so it costs nothing to settle on a layout that the
 * next operator changes again.
 */
#pragma once

#include "models/lower/builder.h"

/* Elements from one position along an axis of a packed map to the next. */
static inline int64_t sf_map_stride(const int size[SF_AXES], int axis) {
    int64_t stride = 1;
    while (++axis < SF_AXES)
        stride *= size[axis];
    return stride;
}

/* Whether `x` is features, and repeats none of them. A view never leaves any out. */
bool sf_shows_each_once(const sf_net_tensor *x);

/* All of an operand, as an NCHW term. */
sf_net_tensor sf_whole_map(sf_operand source);

/* Sets x's strides, and the size of its source, to those of a map in that layout. */
sfumo_status sf_lay_out_term(sf_layout layout, sf_net_tensor *x);

/* ---- moves.c ---- */

/* Steps through elements, for a part of one axis. */
typedef struct sf_stride_run {
    int64_t length, stride;
    int axis;
} sf_stride_run;

/* A view whose axes may each take several runs. Runs go from the innermost to the outermost. */
typedef struct sf_map_walk {
    sf_stride_run runs[SF_MAX_DIGITS];
    int count;
    int64_t offset;
} sf_map_walk;

/* Appends a run, merged with the last if it can be. Returns false if there is no room. */
bool sf_extend_walk(sf_map_walk *walk, sf_stride_run run);

/* Writes a walk through a map in digits, unless a run would cross from one row to another. */
bool sf_find_digits(const sf_map_walk *walk, const int size[SF_AXES], sf_rearrange *found);

/* Makes `source` a map whose axes are those of the walk through it. */
sfumo_status sf_move_along(sf_net_builder *builder, const sf_map_walk *walk, sf_operand *source);

/* ---- views.c ---- */

/* Deals the elements of `x`, in order, out to the axes of `shaped`. It fails if an axis would end
 * in the middle of a run. */
bool sf_walk_through(const sf_net_tensor *x, const sf_net_tensor *shaped, sf_map_walk *walk);

/* A layout that is cheap to move to. `channels` is the axis that must be those, and `alone` one
 * that must share with no other; either may be SF_ABSENT. */
void sf_choose_layout(const sf_net_tensor *x, int channels, int alone, int layout[SFUMO_MAX_RANK]);

/* If a constant would fill `count` elements mostly by repeating itself, makes it features that hold
 * each of its own once. */
sfumo_status sf_spare_repeats(sf_net_builder *builder, int64_t count, sf_net_tensor *x);

/* Takes `count` elements of an axis of features. */
sfumo_status sf_slice_view(sf_net_builder *builder, int axis, int64_t start, int64_t step,
                           int64_t count, sf_net_tensor *x);

/* Makes `x` a view of each element of its map, in which `axis` is all of one axis of the map.
 * `along` is SF_C to ask for the channels or else SF_ABSENT, and returns the map's axis. */
sfumo_status sf_isolate(sf_net_builder *builder, int axis, int *along, sf_net_tensor *x);

/* The axis of the map on which a term already lies so, or SF_ABSENT. */
int sf_isolated_along(const sf_net_tensor *x, int axis);

/* Makes an isolated term a view of `map`, which differs from its source only in length `along`. */
void sf_view_resized(sf_net_tensor *x, int axis, int along, sf_operand map);

/* Adds a layer that reads an isolated term, and gives the axis a new length. */
sfumo_status sf_emit_along(sf_net_builder *builder, sf_layer *layer, int axis, int along,
                           int64_t length, sf_net_tensor *x);

/* ---- alignment.c ---- */

/* Broadcasts terms for a pointwise layer, and moves as little as it can. Each becomes NCHW, with a
 * length of 1 where it repeats: features a whole map, and constants still constants. `result` gets
 * the shape, the strides and the size of its source; it lacks only the layer. */
sfumo_status sf_align_maps(sf_net_builder *builder, sf_net_tensor *terms, int count,
                           sf_net_tensor *result);

/* Makes `x` a whole NCHW map that lies as that of `leader` does, which is isolated and has its
 * shape but along `axis`. The leader may have to move too. */
sfumo_status sf_follow_along(sf_net_builder *builder, int axis, int *along, sf_net_tensor *leader,
                             sf_net_tensor *x);
