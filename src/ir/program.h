/* A graph lowered for one input shape: primitives in the order they run, joined by values. */
#pragma once

#include "base/meaning.h"
#include "ir/network.h"

/* How a view reads its parent. */
typedef struct sf_slice {
    int64_t start[SFUMO_MAX_RANK]; /* for each axis of the parent */
    int axis[SFUMO_MAX_RANK];      /* for each axis of the view: the parent's axis, */
    int64_t step[SFUMO_MAX_RANK];  /* and the step along it, 0 for a new axis */
} sf_slice;

typedef struct sf_value {
    /* The type and shape. The planner adds the strides and the offset in the arena. */
    sfumo_tensor tensor;

    /* A view has no memory of its own. */
    struct sf_value *parent;
    sf_slice slice;

    int readers;
} sf_value;

typedef struct sf_node {
    sf_primitive kind;
    sf_value *input, *output;
    const char *label; /* the stage or layer that it came from */
    sf_window window;  /* 1x1 where the primitive has none */
    union {
        sf_convert convert;
        sf_separable separable;
        sf_integer_taps integer_taps;
        sf_dense dense;
        sf_susan susan;
        sf_peaks peaks;
        sf_resample resample;
        sf_network network;
    };
} sf_node;

typedef sfumo_status sf_size_check(int64_t width, int64_t height);

/* What stages know of a result's values. Unlike a meaning, it always has levels. */
typedef struct sf_tones {
    double black, white;
    double contrast;   /* from black to white of the picture, before any derivative widened them */
    bool from_samples; /* they go back to an input whose type does not tell white */
    bool is_guess;     /* and nor did its samples */

    /* A sample of a 16-bit file is `depth` times what the file's 8-bit version has, or NaN once
     * clipped. Since then, maps have multiplied it by `gain`, and moved 0 to `origin`. */
    double depth, gain, origin;
} sf_tones;

/* A smaller gain is meant for 16 bits: no pipeline for bytes divides by more than 256. */
#define SF_DEEP_GAIN (1 / 256.5)

/* How a program's samples depend on a white that only its input's samples can tell. */
typedef enum sf_reliance {
    SF_IGNORES_WHITE,
    SF_PREFERS_WHITE, /* where they cannot be read, floats are taken as 0 to 1 */
    SF_NEEDS_WHITE,
} sf_reliance;

/* What a caller knows of a job, beyond its input's type and shape. All zero for plain arrays. */
typedef struct sf_usage {
    sf_meaning meaning;    /* of the input */
    double peak;           /* stands in for white where the meaning has none; 0 if not known */
    bool has_holes;        /* some of the input's samples are not finite */
    bool from_picture;     /* the input is a picture or video file, not an array */
    bool between_pictures; /* both the input and the result are picture files */
    bool even_sides[2];    /* rows, columns: a side that a stage works out must be even */
    sfumo_type shown_as;   /* if set, the result ends in this type, with its levels filling it */
    bool keeps_types;      /* derivatives give their input's type, as the caller's output has it */
    bool adapts;           /* each run's tensors may call for another usage: see variants.h */
    sf_tones tones;        /* for a part of a graph: those that the stages before it leave */
} sf_usage;

typedef struct sf_program {
    sf_heap *heap; /* owns all of it */
    sf_node *nodes;
    int node_count;
    sf_value *input;
    sf_value *output;  /* the latest result: what the next node reads */
    const char *label; /* given to new nodes */
    sf_size_check *check_size;

    sf_usage usage;
    sf_meaning meaning;     /* of the latest result */
    sf_tones tones;         /* likewise */
    sf_placement placement; /* of the latest result in the input */
    sf_reliance reliance;
    bool widens; /* a derivative chose another type than its input's */
} sf_program;

/* Whether a stage may yield `shape`. Each is checked afterwards; one whose own tables grow with its
 * result asks first. */
sfumo_status sf_check_result_size(const sf_program *program, const sfumo_tensor *shape);

/* The length of a side that a stage works out: the nearest to `exact` that the usage allows. */
double sf_round_side(const sf_program *program, int axis, double exact);

/* Records that the latest result is about to be stretched to `shape`. */
void sf_place_stretched(sf_program *program, const sfumo_tensor *shape);

/* A value with the type and shape of `shape`, or NULL without memory. */
sf_value *sf_new_value(sf_program *program, const sfumo_tensor *shape);

/* Appends `node`, which reads the latest result and writes `output`. NULL is out of memory. */
sfumo_status sf_emit_to(sf_program *program, sf_node node, sf_value *output);

/* As sf_emit_to(), for a new value of the same shape and the given type. */
sfumo_status sf_emit(sf_program *program, sf_node node, sfumo_type type);

/* A view of `count` channels of a picture, or NULL without memory. */
sf_value *sf_channel_view(sf_program *program, sf_value *picture, int first, int count);

/* A view as a network takes it. Axis i of `value` becomes axes[i], or if that is -1 has length 1.
 */
sf_value *sf_network_view(sf_program *program, sf_value *value, const int *axes);

/* The tensor that `view` sees, given its parent's. */
sfumo_tensor sf_apply_view(const sf_value *view, const sfumo_tensor *parent);

static inline sf_value *sf_root(sf_value *value) {
    while (value->parent)
        value = value->parent;
    return value;
}

static inline bool sf_is_map(const sf_node *node) {
    return node->kind == SF_CONVERT || node->kind == SF_GRAY;
}

/* The most used filter, for which each backend has kernels of its own. */
static inline bool sf_is_byte_gaussian(const sf_node *node) {
    return node->kind == SF_INTEGER_SEPARABLE && node->integer_taps.gaussian &&
           node->input->tensor.type == SFUMO_U8;
}

/* The network with the most arithmetic, or NULL. */
sf_node *sf_main_network(const sf_program *program);

const char *sf_primitive_name(sf_primitive kind);

/* Names a node on pictures for profilers, such as "separable_f32c3_7x7". */
void sf_name_kernel(const sf_node *node, char *name, size_t size);

/* The bytes of a value, and the arithmetic of a node as its definition counts it. */
double sf_value_bytes(const sf_value *value);
double sf_node_flops(const sf_node *node);
