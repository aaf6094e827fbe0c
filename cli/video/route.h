/* How the frames of a video pass through a plan, so that no more is lost than it requires. */
#pragma once

#include "io/y4m.h"
#include "plan/plan.h"

typedef struct route {
    sfumo_plan *plan;
    sfumo_tensor inputs[SF_MAX_PORTS]; /* from index 1, the same for every frame */
    sf_y4m from, to;
    int packed;               /* as in a footage, of both */
    const double *background; /* for packed frames whose alpha will be lost, or NULL */
    enum {
        AS_PLANES,       /* a crop or flip that leaves chroma in its place: the plan is not run */
        AS_YUV,          /* weighted means give the same result in any colour space */
        AS_RGB_AND_REST, /* the stages keep the levels, so what RGB cannot hold is added again */
        AS_RGB,
        AS_PACKED, /* the frames are RGB already */
    } kind;
    int sources[2]; /* for the result's top and bottom field: the parity of the input's */
} route;

/* Completes a route that has its plan and its input. The result has the input's matrix, or else
 * the one that players assume for its size. */
sfumo_status choose_route(route *route, bool keeps_matrix);

/* One frame's memory. The picture and the result are those of the plan. */
typedef struct frame {
    sfumo_tensor picture, result;
    void *in_planes, *out_planes;      /* or packed pixels */
    sfumo_tensor tables[SF_MAX_PORTS]; /* instead of the result; see sf_run_to_new() */
} frame;

sfumo_status follow_route(const route *route, const frame *frame, const sfumo_run_options *options);

/* For a plan that gives tables, which needs no chosen route either. It sees both fields at once. */
sfumo_status find_tables(const route *route, frame *frame, const sfumo_run_options *options);

/* excess.c. Adds what RGB could not hold of `from` to the pixels of `to` that lie at the same
 * place. */
sfumo_status restore_excess(const sf_planes *from, const sf_placement *placement, bool with_chroma,
                            const sf_planes *to);

/* packed.c. Puts a result of one to four channels in the route's packed layout. It may lie there
 * already. */
void pack_result(const route *route, const sfumo_tensor *result, void *bytes);
