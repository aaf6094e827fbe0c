/* Where a convolution's sums go, whichever kernel made them. */
#pragma once

#include "cpu/cpu.h"
#include "cpu/formula.h"

/* Where one plane of an operand of the formula lies. */
typedef struct sf_inlet {
    const char *data;
    ptrdiff_t steps[3];
} sf_inlet;

/* Where one plane of a convolution's sums goes during one launch. */
typedef struct sf_outlet {
    /* Vectors. `slopes` and `shifts` serve a plain convolution, and `constants` any other. */
    const float *biases, *slopes, *shifts, *constants;
    bool holds_results; /* sf_let_out() leaves them in the sums, for the caller to store */

    /* For positions in this range, or any if it keeps_places, all of its sums lie inside the
     * output, and these serve. */
    int first_y, end_y, first_x, end_x;
    char *out;
    ptrdiff_t steps[3]; /* between images, rows and columns of positions */
    sf_inlet operands[SF_MAX_OPERANDS];

    /* The lanes that do not just pad. In the network's output, each has its own place. */
    int lanes, plane; /* `plane` is of the features */
    int32_t channels[SF_MAX_LANES], phase_y[SF_MAX_LANES], phase_x[SF_MAX_LANES];
    ptrdiff_t offsets[SF_MAX_LANES];
} sf_outlet;

typedef enum sf_plain_curve {
    SF_LEAK,      /* x < 0 ? x * slope : x */
    SF_OWN_GATE,  /* x * (sigmoid(x) + slope) */
    SF_SUMS_GATE, /* x * (sigmoid(sums) + slope) */
} sf_plain_curve;

/* The formulas that most networks end their convolutions with, which need no interpreting: a curve,
 * then a shift, and another map added before or after those. */
typedef struct sf_plain_formula {
    sf_plain_curve curve;
    bool adds_before, adds_after;
} sf_plain_formula;

/* One launch of a layer that sums under a window. */
typedef struct sf_conv {
    const sf_layer *layer;
    const sf_layer_launch *launch;
    sf_sweep down, across;
    int lanes, pitch;      /* of a plane, and as in sf_weight() */
    int in_planes, planes; /* of inputs, and of sums */
    bool keeps_places;     /* a plane of sums is a plane of features */
    bool is_dense;         /* that, and in this launch each row follows on from the last */
    bool is_plain;         /* it writes features, and `plain` is its formula */
    bool clears_padding;   /* which its formula might make infinite */
    sf_plain_formula plain;
    sf_vector_formula formula;
    sf_outlet *outlets;      /* one for each plane of sums */
    atomic_bool *stored_nan; /* set by any thread that puts one in the network's output */
} sf_conv;

/* Fills in all that is the same in every launch. */
sfumo_status sf_prepare_outlets(const sf_cpu *cpu, const sf_step *step, sf_heap *heap,
                                sf_conv *conv);

/* Fills in the rest, in a copy of what sf_prepare_outlets() made. */
void sf_aim_outlets(sf_conv *conv, const sf_layer_launch *launch, atomic_bool *stored_nan);

typedef struct sf_outlet_kernels {
    /* `count` rows of one plane of an SF_FORMULA layer. */
    void (*pointwise_rows)(const sf_conv *conv, const sf_outlet *outlet, int n, int y, int count);
} sf_outlet_kernels;
