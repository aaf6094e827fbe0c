/* The ways in which the CPU runs a network's layers. */
#pragma once

#include "cpu/cpu.h"

/* A layer goes to the first method in network.c that takes it. */
typedef struct sf_layer_method {
    bool (*takes)(const sf_cpu *cpu, const sf_step *step);
    sfumo_status (*prepare)(sf_cpu *cpu, sf_step *step, sf_heap *heap);
    /* Returns whether it put a NaN in the network's output. */
    bool (*launch)(const sf_cpu *cpu, const sf_step *step, const sf_layer_launch *launch);
} sf_layer_method;

extern const sf_layer_method sf_attending, sf_convolving_in_bf16, sf_convolving,
    sf_convolving_patches, sf_convolving_planes, sf_convolving_spectra, sf_picking_channels,
    sf_computing_formulas, sf_computing_rows;

enum {
    SF_SHARING_CYCLES = 4000, /* that it costs to involve other threads */
    SF_FOREIGN_COST = 2,      /* of reading what another core has just written, against a weight */
};

typedef void sf_plane_task(void *context, int n, int plane, sf_span rows);

/* Runs a task on all the rows of all the planes of a map, each of whose vectors takes about so
 * long. */
void sf_share_planes(const sf_cpu *cpu, const int size[SF_AXES], double vector_cycles,
                     sf_plane_task *task, void *context);

/* The lanes that a plane of the result takes from one plane of an operand. */
typedef struct sf_pick {
    int32_t from[SF_MAX_LANES]; /* a lane of that plane, or -1 */
    int operand, plane;
} sf_pick;

typedef struct sf_layer_kernels {
    /* `count` pixels of one plane, from the start of a row on. */
    void (*pick)(const sf_layer_launch *launch, const sf_pick *picks, int pick_count, int n,
                 int plane, int y, ptrdiff_t count);
    /* A row of one plane. Returns as a method's launch does. */
    bool (*row)(const sf_layer *layer, const sf_layer_launch *launch, int n, int plane, int y);
} sf_layer_kernels;
