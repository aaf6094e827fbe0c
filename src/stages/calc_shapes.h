/* What an expression reads for the shapes of one plan, and the channels of each term. */
#pragma once

#include "stages/calc.h"

/* What lowering learns of a term. */
typedef struct sf_calc_facts {
    int channels;
    bool has_axis; /* of channels, even if there is only one */
    sf_numbers numbers;
    const struct sf_calc_source *alpha; /* the picture whose alpha goes along with these colours */

    const struct sf_calc_source *source; /* of a name, */
    int first;                           /* and the channel or element where it starts */

    int wanted, value; /* while assembling: the channel, and its instruction */
} sf_calc_facts;

/* An input of the node. */
typedef struct sf_calc_source {
    const sf_result *named;
    sf_opcode load;
    sf_result result; /* as the node reads it */
} sf_calc_source;

typedef struct sf_calc_job {
    sf_program *program;
    const sf_calc *calc;
    sf_calc_facts *facts;
    sf_calc_source sources[SF_MAX_PORTS]; /* the first gives the result its size */
    int source_count;
    bool builds_channels;
} sf_calc_job;

static inline bool sf_is_piped(const sf_calc_job *job, const sf_calc_source *source) {
    return source->named->value == sf_result_of(job->program, job->calc->piped)->value;
}

/* Completes a job that has its program and calc, or says which term does not fit. */
sfumo_status sf_study_calc(sf_calc_job *job);

/* Whether f32 would lose some of what a studied expression reads of its pictures. */
bool sf_reads_wide_samples(const sf_calc_job *job);

/* Makes the latest result a view with another rank. Axes of length 1 come or go in front. */
sfumo_status sf_view_as(sf_program *program, int rank);
