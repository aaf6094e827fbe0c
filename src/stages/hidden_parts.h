/* The expressions that part a picture into its visible colours and their weights, and join them. */
#pragma once

#include "stages/stencil.h"

/* The inputs of the expression that joins the parts. The plain result is the last, if it is needed.
 */
enum { COLOURS, WEIGHTS, ORIGINAL, PLAIN };

/* An expression in the making, about a picture with hidden samples. */
typedef struct job {
    sf_program *program;
    sf_meaning meaning;
    sf_value *picture;
    int colours;
    int count;  /* of the results for the colours: one serves them all, unless there is alpha */
    bool packs; /* alpha goes through the filter beside the colours, as their weight */
    sf_assembler code;
    int results[SF_RGBA_CHANNELS];
} job;

static inline job start(sf_program *program, sf_value *picture) {
    bool has_alpha = program->meaning.opaque;
    int colours = sf_channels(&picture->tensor) - has_alpha;
    return (job){program, program->meaning,        picture,
                 colours, has_alpha ? colours : 1, .code = {program->heap}};
}

#define OP(name, a, b) sf_apply(&job->code, SF_OP_##name, a, b, 0)
#define SELECT(mask, a, b) sf_apply(&job->code, SF_OP_SELECT, mask, a, b)
#define NUMBER(value) sf_literal(&job->code, value)

static inline int colour_of(job *job, int input, int c) {
    return sf_sample(&job->code, input, job->meaning.opaque ? c : SF_EACH_CHANNEL);
}

static inline int alpha_of(job *job, int input) {
    return job->meaning.opaque ? sf_sample(&job->code, input, job->colours) : NUMBER(1);
}

/* The colours share one weight, unless each may be missing on its own. */
static inline int weight_of(job *job, int c) {
    return job->packs ? alpha_of(job, COLOURS)
                      : colour_of(job, WEIGHTS, job->meaning.has_no_data ? c : 0);
}

static inline int is_missing(job *job, int input, int c) {
    return sf_is_missing(&job->code, &job->meaning, colour_of(job, input, c));
}

static inline int is_hidden(job *job, int input, int c) {
    if (!job->meaning.opaque)
        return is_missing(job, input, c);
    int is_clear = OP(LESS_EQUAL, alpha_of(job, input), NUMBER(0));
    return job->meaning.has_no_data ? OP(OR, is_clear, is_missing(job, input, c)) : is_clear;
}

static inline sfumo_status emit(job *job, int count, sf_value *const *inputs, int input_count,
                                int channels, sfumo_type type) {
    SF_TRY(sf_emit_code(job->program, &job->code, job->results, count, inputs, input_count,
                        channels, type));
    job->code = (sf_assembler){job->program->heap, job->code.in_doubles};
    return SFUMO_OK;
}

/* The colours, with 0 for those that are hidden. */
static inline sfumo_status emit_colours(job *job, bool premultiplies, sfumo_type type) {
    for (int c = 0; c < job->count; c++) {
        int colour = colour_of(job, 0, c);
        if (premultiplies && job->meaning.opaque)
            colour =
                OP(MULTIPLY, colour, OP(DIVIDE, alpha_of(job, 0), NUMBER(job->meaning.opaque)));
        job->results[c] = SELECT(is_hidden(job, 0, c), NUMBER(0), colour);
    }
    job->results[job->count] = alpha_of(job, 0);
    return emit(job, job->count + job->packs, &job->picture, 1, job->colours + job->packs, type);
}

typedef enum weighing { BY_ALPHA, COUNT_VISIBLE, COUNT_HIDDEN } weighing;

static inline sfumo_status emit_weights(job *job, weighing how, sfumo_type type) {
    bool is_shared = !job->meaning.has_no_data;
    int count = is_shared ? 1 : job->count;
    for (int c = 0; c < count; c++)
        job->results[c] =
            how == BY_ALPHA && is_shared
                ? alpha_of(job, 0)
                : SELECT(is_hidden(job, 0, c), NUMBER(how == COUNT_HIDDEN),
                         how == BY_ALPHA ? alpha_of(job, 0) : NUMBER(how == COUNT_VISIBLE));
    return emit(job, count, &job->picture, 1, is_shared ? 1 : job->colours, type);
}

/* Emits the results for the colours, and `alpha` after them if there is one. */
static inline sfumo_status join(job *job, int alpha, sf_value *const *inputs, int input_count,
                                sfumo_type type) {
    const sfumo_tensor *picture = &job->picture->tensor;
    job->results[job->count] = alpha;
    return emit(job, job->count + (job->meaning.opaque != 0), inputs, input_count,
                picture->rank > 2 ? sf_channels(picture) : 0, type);
}
