/* inrange: a mask of the pixels whose channels all lie between their bounds. */
#include "ir/functions.h"
#include "stages/no_data.h"
#include "stages/stages.h"

typedef struct inrange_options {
    sf_values low, high;
} inrange_options;

typedef struct bound {
    const sf_values *values;
    int count; /* 0 if it was left out */
    int input; /* of the node, if it is a value of each run */
} bound;

typedef struct job {
    sf_program *program;
    sf_value *inputs[3];
    int input_count;
    int channels, colours;
} job;

static sfumo_status find_bound(job *job, const char *option, const sf_values *values,
                               bound *found) {
    int64_t count = sf_count_values(values);
    *found = (bound){values};
    if (values->name) {
        sf_value *named = sf_result_of(job->program, values->ref)->value;
        if (named->tensor.type > SFUMO_F64 && named->tensor.type != SFUMO_S32)
            return SF_FAIL(SFUMO_BAD_DATA,
                           "--%s %s is %s: it must be u8, u16, s16, s32, f32 or f64", option,
                           values->name, sf_describe(&named->tensor).text);
        count = sf_elements(&named->tensor);
        job->inputs[found->input = job->input_count++] = named;
    }
    if (sf_is_given(values) && count != 1 && count != job->colours && count != job->channels)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "--%s has %.0f numbers for %s: give 1, or one for each channel", option,
                       (double)count, sf_describe(&job->inputs[0]->tensor).text);
    found->count = (int)count;
    return SFUMO_OK;
}

/* Alpha is tested only if it has a number of its own. */
static bool has_number(const job *job, const bound *bound, int channel) {
    return channel < (bound->count == 1 ? job->colours : bound->count);
}

static int number_of(sf_assembler *code, const bound *bound, int channel) {
    int index = bound->count > 1 ? channel : 0;
    return bound->input ? SF_DO(ELEMENT, .input = bound->input, .immediate = index)
                        : sf_literal(code, bound->values->numbers.taps[index]);
}

static int assemble_test(const job *job, sf_assembler *code, const bound *low, const bound *high) {
    const sf_meaning *meaning = &job->program->meaning;
    const int all = sf_literal_bits(code, UINT32_MAX);
    int inside = all;
    for (int c = 0; c < job->channels; c++) {
        int sample = sf_sample(code, 0, c);
        bool has_low = has_number(job, low, c), has_high = has_number(job, high, c);
        int above = has_low ? SF_DO(LESS_EQUAL, number_of(code, low, c), sample) : all;
        int below = has_high ? SF_DO(LESS_EQUAL, sample, number_of(code, high, c)) : all;
        inside = SF_DO(AND, inside, SF_DO(AND, above, below));
        if (c < job->colours && meaning->has_no_data)
            inside = SF_DO(AND, inside, sf_not(code, sf_is_missing(code, meaning, sample)));
        if (c == job->colours && !has_low && !has_high && !meaning->all_opaque)
            inside = SF_DO(AND, inside, SF_DO(LESS, sf_literal(code, 0), sample));
    }
    return inside;
}

static sfumo_status lower(sf_program *program, const void *options) {
    const inrange_options *range = options;
    const int channels = sf_channels(&program->output->tensor);
    job job = {program, {program->output}, 1, channels, channels - (program->meaning.opaque != 0)};
    bound low, high;
    SF_TRY(find_bound(&job, "low", &range->low, &low));
    SF_TRY(find_bound(&job, "high", &range->high, &high));
    sf_assembler code = {program->heap, .in_doubles = program->output->tensor.type == SFUMO_F64};
    int inside = assemble_test(&job, &code, &low, &high);
    int mask = sf_apply(&code, SF_OP_AND, inside, sf_literal(&code, UINT8_MAX), 0);
    SF_TRY(sf_emit_code(program, &code, &mask, 1, job.inputs, job.input_count, 0, SFUMO_U8));
    program->meaning = (sf_meaning){.is_coded = true};
    sf_reset_levels(program);
    return SFUMO_OK;
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    const inrange_options *range = options;
    if (!sf_is_given(&range->low) && !sf_is_given(&range->high))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --low, --high or both, such as --low 20,100,100");
    return SFUMO_OK;
}

static const sf_option options[] = {
    {"low", "A,B,C|NAME", "the least value of each channel, or one for all (default: none)",
     SF_OPTION_VALUES, offsetof(inrange_options, low), .most = SF_MAX_CHANNELS, .takes_name = true},
    {"high", "A,B,C|NAME", "the greatest value, likewise", SF_OPTION_VALUES,
     offsetof(inrange_options, high), .most = SF_MAX_CHANNELS, .takes_name = true},
    {0},
};

const sf_op sf_op_inrange = {
    .name = "inrange",
    .summary = "a mask of the pixels that lie between two colours",
    .options = options,
    .size = sizeof(inrange_options),
    .further_types = SF_TYPE_BIT(F64),
    .prepare = prepare,
    .lower = lower,
};
