/* A graph lowered for the shapes of its inputs: nodes in the order they run, joined by values. */
#pragma once

#include "base/meaning.h"
#include "ir/batch.h"
#include "ir/network.h"

/* The most inputs, and the most outputs, of a node, a step or a graph. */
enum { SF_MAX_PORTS = 16 };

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
    bool is_turned; /* instead, its rows are its parent's items, and the reverse; see depth.h */

    /* What picture stages read instead of a model's result, which has the model's axes; or NULL. */
    struct sf_value *picture;

    /* The rest is only of a value that is no view, and counts what its views do. */
    bool is_batched, is_output;
    bool holds_truths; /* 0 and 1 from a comparison, which ~ exchanges */
    int readers, writers;
    const struct sf_node *last_reader, *last_writer; /* or NULL */
    int64_t step;                                    /* between its items in the arena */
    sf_stack *handed; /* its host memory, if it passes between legs */
} sf_value;

typedef struct sf_node {
    sf_kind kind;
    union {
        sf_value *input; /* the first, which most kinds have alone */
        sf_value *inputs[SF_MAX_PORTS];
    };
    int input_count;
    sf_value *output;
    const char *label; /* the stage or layer that it came from */
    sf_window window;  /* 1x1 where the kind has none */
    sf_depth depth;
    sf_doubles doubles;
    union {
        sf_expression expression;
        sf_convert convert;
        sf_separable separable;
        sf_integer_taps integer_taps;
        sf_dense dense;
        sf_susan susan;
        sf_fast fast;
        sf_peaks peaks;
        sf_resample resample;
        sf_network network;
        const struct sf_rank *rank;
        const struct sf_bilateral *bilateral;
        const struct sf_warp *warp;
        const struct sf_pad *pad;
        const struct sf_lookup *lookup;
        const struct sf_reduce *reduce;
        const struct sf_labelling *labelling;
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
    int blended_side; /* of an upscale's tiles, once the planner has found that it must blend */
    sfumo_batch batch;
    bool is_item; /* the inputs are one item of a batch, and only the result's shape is wanted */
    sf_meaning further[SF_MAX_PORTS]; /* of the inputs after the first, by their index */
} sf_usage;

/* What a stage leaves for those that read it. */
typedef struct sf_result {
    sf_value *value;
    sf_meaning meaning;
    sf_tones tones;
    sf_placement placement; /* in the first input */
} sf_result;

typedef struct sf_program {
    sf_heap *heap; /* owns all of it */
    sf_node *nodes;
    int node_count;
    union {
        sf_value *input; /* the first */
        sf_value *inputs[SF_MAX_PORTS];
    };
    sf_result outputs[SF_MAX_PORTS];
    int input_count, output_count;
    int64_t batch; /* its items; 1 without a batch */

    sf_value
        *output; /* the latest result, which the next node reads; in the end the first output */
    sf_result **results;        /* of the inputs, and then of each stage; see sf_result_of() */
    sf_result *further_results; /* for the stage that is being lowered to fill in */
    const bool *wants_further;  /* which of them anything may read */
    const char *label;          /* given to new nodes */
    sfumo_alpha alpha;          /* as the stage that is being lowered is to take it */
    sf_size_check *check_size;

    sf_usage usage;
    sf_meaning meaning;     /* of the latest result */
    sf_tones tones;         /* likewise */
    sf_placement placement; /* of the latest result in the input */
    sf_reliance reliance;
    bool implies_batch; /* only a stage's third axis has made the input one */
    bool widens;        /* a derivative chose another type than its input's */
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

/* Appends `node`, which writes `output`; NULL is out of memory. Without inputs of its own, it reads
 * the latest result. */
sfumo_status sf_emit_to(sf_program *program, sf_node node, sf_value *output);

/* As sf_emit_to(), for a new value of the shape that its kind gives, and of `type`. */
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

/* Drops the nodes that no output needs, and counts each value's readers and writers. */
void sf_settle_program(sf_program *program);

/* Which of the program's inputs or outputs a value is, or -1. */
int sf_input_index(const sf_program *program, const sf_value *value);
int sf_output_index(const sf_program *program, const sf_value *value);

/* Of one item. */
static inline double sf_value_bytes(const sf_value *value) {
    return (double)sf_packed_size(&value->tensor);
}

/* Of all the inputs and outputs, in all their items. */
double sf_port_bytes(const sf_program *program);
