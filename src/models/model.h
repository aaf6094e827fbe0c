/* A model file as a graph of operators. Every format is read into ONNX's vocabulary. */
#pragma once

#include "base/file.h"
#include "base/memory.h"
#include "base/tensor.h"
#include "models/types.h"

enum { SF_ABSENT = -1, SF_MAX_OPERATORS = 1 << 16 };

#define SF_MAX_NUMBERS (INT64_C(1) << 30) /* in one array */

#define SF_REFUSE(...) SF_FAIL(SFUMO_BAD_DATA, __VA_ARGS__)

/* Packed numbers: either `reals` or `integers` is set. */
typedef struct sf_array {
    int rank;
    int64_t shape[SFUMO_MAX_RANK];
    int64_t count;
    float *reals;
    int64_t *integers;
    uint64_t digest; /* of the reals */
    sf_element type; /* unstated: SF_FLOAT32 or SF_INT64 */
    double *doubles; /* beside the reals of SF_FLOAT64, since sizes may depend on their last bits */
} sf_array;

typedef struct sf_attribute {
    const char *name;
    const char *text;
    const sf_array *numbers;
} sf_attribute;

/* Operators are joined by wires, which are numbered from 0. */
typedef struct sf_operator {
    const char *type, *name;
    int *inputs, *outputs; /* wires, or SF_ABSENT */
    sf_attribute *attributes;
    int input_count, output_count, attribute_count;
    const int *guard; /* in a branch of an If: the wire that is true if the branch is taken */
} sf_operator;

typedef struct sf_wire {
    const char *name;
    const sf_array *constant;
    int writer; /* an operator, or SF_ABSENT */
    bool is_further_input;
} sf_wire;

/* As declared. The rank may be SF_ABSENT, and a length that is not fixed is 0. */
typedef struct sf_model_input {
    int wire, rank;
    sf_element type;
    int64_t shape[SFUMO_MAX_RANK];
} sf_model_input;

typedef struct sf_model {
    sf_heap *heap;          /* owns all of it */
    sf_operator *operators; /* once read: those that the output needs, each after its inputs */
    sf_wire *wires;
    int operator_count, wire_count;
    int input, output;           /* wires */
    int *further, further_count; /* wires: the outputs after the first */
    bool gives_further;          /* `operators` has those that they need too */
    sf_operator *all_operators;  /* as the file has them */
    int all_operator_count;
    int opset;
    bool is_onnx; /* so its attributes are the file's own, and need checking */

    /* As declared. The rank may be SF_ABSENT, and a length that is not fixed is 0. */
    sf_element input_type;
    int input_rank;
    int64_t input_shape[SFUMO_MAX_RANK];
    bool channels_last; /* an input of four axes is NHWC rather than NCHW */

    sf_model_input *further_inputs;
    int further_input_count;

    bool hides_scale;    /* it may expect a picture that was enlarged first, as vgg_7 does */
    bool mirrors_edge;   /* what it loses of a picture is to be mirrored, not repeated */
    bool gives_residual; /* the picture, with its pixels repeated, is to be added to its result */
    int scale; /* if it is known to enlarge a picture of any size by just that, or else 0 */
    const char *architecture; /* such as "ESRGAN, 23 blocks of 64 channels", or NULL */

    /* While reading. Once memory has run out, the builders below do nothing. */
    bool failed;
    int *named, named_capacity; /* a hash table of wires */
} sf_model;

/* Reads a state dict, waifu2x's JSON, ncnn's .param with its .bin, or ONNX. Messages leave out
 * `path`. */
sfumo_status sf_read_model(const char *path, sf_heap *heap, sf_model *model);

/* Lists the extensions of model files, with their dots, and then gives NULL. */
const char *sf_model_extension(int index);

/* As sf_read_model(), for a file that is in memory. Others that it refers to lie beside `path`. */
sfumo_status sf_parse_model(const sf_bytes *file, const char *path, sf_heap *heap, sf_model *model);

/* A file in models/, by its name less the extension. It has no data if there is no such file. */
sf_bytes sf_builtin_file(const char *name);

/* A model that also gives those of its further outputs that are `wanted`, and lists only them. It
 * shares its constants with the original. */
sfumo_status sf_extend_model(const sf_model *model, const bool *wanted, sf_heap *heap,
                             sf_model *extended);

/* Likewise, one whose only output is that further one. */
sfumo_status sf_branch_model(const sf_model *model, int further, sf_heap *heap, sf_model *branch);

static inline int sf_further_given(const sf_model *model) {
    return model->gives_further ? model->further_count : 0;
}

static inline double sf_number_at(const sf_array *array, int64_t index) {
    return array->integers  ? (double)array->integers[index]
           : array->doubles ? array->doubles[index]
                            : array->reals[index];
}

static inline sf_element sf_element_of(const sf_array *array) {
    return array->type ? array->type : array->integers ? SF_INT64 : SF_FLOAT32;
}

/* Refuses a shape that is negative or too large. Fill the array, then seal it. */
sfumo_status sf_new_array(sf_heap *heap, int rank, const int64_t *shape, sf_element type,
                          sf_array **array);
void sf_seal_array(sf_array *array);

/* Sets `count` numbers, from `first` on, to little-endian ones of the array's type that lie `step`
 * bytes apart. */
sfumo_status sf_fill_array(sf_array *array, int64_t first, int64_t count, const uint8_t *from,
                           size_t step);

/* ---- For the readers ---- */

typedef sfumo_status sf_model_reader(const sf_bytes *file, const char *path, sf_model *model);
sf_model_reader sf_read_waifu2x, sf_read_ncnn, sf_read_onnx;

const char *sf_keep_text(sf_model *model, const char *text, size_t length);

/* The wire of that name, which is made if it is new. A NULL name always makes one. */
int sf_wire_named(sf_model *model, const char *name);
int sf_constant_wire(sf_model *model, sf_array *array);

const sf_array *sf_list_integers(sf_model *model, int count, const int64_t *values);
const sf_array *sf_list_reals(sf_model *model, int count, const float *values);
int sf_wire_of_list(sf_model *model, const sf_array *list);

/* Appends an operator, whose strings must last as long as the model. */
void sf_add_operator(sf_model *model, const char *type, const char *name, int input_count,
                     const int *inputs, int output_count, const int *outputs);

/* As sf_add_operator(), with one new wire as the output, which it returns. */
int sf_apply_operator(sf_model *model, const char *type, const char *name, int input_count,
                      const int *inputs);

/* Declares an output. The first to be declared is the main one. */
void sf_add_output(sf_model *model, int wire);

/* Gives the latest operator an attribute. */
void sf_add_attribute(sf_model *model, const char *name, const char *text, const sf_array *numbers);

#define SF_LIST(type, ...)                              \
    SF_COUNT(((type[]){__VA_ARGS__})), (const type[]) { \
        __VA_ARGS__                                     \
    }
#define SF_APPLY(model, type, name, ...) \
    sf_apply_operator(model, type, name, SF_LIST(int, __VA_ARGS__))
#define SF_INTEGERS(model, ...) sf_list_integers(model, SF_LIST(int64_t, __VA_ARGS__))
#define SF_REALS(model, ...) sf_list_reals(model, SF_LIST(float, __VA_ARGS__))
