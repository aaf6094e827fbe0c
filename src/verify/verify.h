/* Checking one device's results against the reference's. */
#pragma once

#include "plan/plan.h"

/* Outlives one check, so that devices share the reference's slow results. */
typedef struct sf_checker {
    sfumo_graph *graph;
    sfumo_device *reference;
    sf_usage usage;        /* of the current inputs */
    bool full;             /* never settle for windows */
    sfumo_run_options run; /* for each run that it makes */
    bool wants_picture;
    sfumo_tensor picture; /* u8, brighter where any device has differed more; free its data */
    struct sf_answer *answers;
} sf_checker;

/* The inputs are in host memory, and in the graph's order. */
sfumo_status sf_check_device(sf_checker *checker, sfumo_device *device, const sfumo_tensor *inputs,
                             sfumo_verdict *total);

/* Forgets the reference's results, which only one set of inputs has a use for. */
void sf_forget_answers(sf_checker *checker);

/* ---- compare.c ---- */

typedef struct sf_area {
    int64_t x, y, width, height;
} sf_area;

/* Adds an area of two packed tensors to `verdict`, whose tolerance is set, and to `picture` unless
 * that is NULL. Axis 0 is y, axis 1 is x, and any others count as channels. */
void sf_compare_area(const sfumo_tensor *got, const sfumo_tensor *expected, sf_area area,
                     sfumo_verdict *verdict, const sfumo_tensor *picture);

/* The same for all of two tensors, which as tables of corners may differ in length. */
void sf_compare(const sfumo_tensor *got, const sfumo_tensor *expected, sfumo_verdict *verdict,
                const sfumo_tensor *picture);

/* The whole of a tensor. */
sf_area sf_area_of(const sfumo_tensor *tensor);

/* Adds a part to the total, which a mismatch replaces. */
void sf_merge_verdicts(sfumo_verdict *total, sfumo_verdict part);
