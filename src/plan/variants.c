#include "plan/variants.h"

#include "ir/levels.h"

sf_usage sf_adaptive_usage(sfumo_type type) {
    return (sf_usage){.meaning.white = type == SFUMO_F32 || type == SFUMO_F64 || type == SFUMO_F16,
                      .peak = type == SFUMO_S16 ? INT16_MAX : 0,
                      .adapts = true};
}

/* Two threads may both add the same variant, which only costs its memory. */
static sfumo_status find_variant(sfumo_plan *first, const sf_usage *usage, sfumo_plan **found) {
    for (*found = first; *found; *found = (*found)->variant)
        if (sf_same_usage(&(*found)->program.usage, usage))
            return SFUMO_OK;
    SF_TRY(sf_plan_for_usage(first, usage, found));
    sfumo_plan *next = first->variant;
    do
        (*found)->variant = next;
    while (!atomic_compare_exchange_weak(&first->variant, &next, *found));
    return SFUMO_OK;
}

/* Pinned memory may still be filling from the caller's stream. */
static bool can_read(const sfumo_tensor *input, const sfumo_run_options *options) {
    return input->memory == SFUMO_MEMORY_HOST ||
           (input->memory == SFUMO_MEMORY_PINNED && !(options && options->stream));
}

sfumo_status sf_choose_variant(sfumo_plan **plan, const sfumo_tensor *input,
                               const sfumo_tensor *output, const sfumo_run_options *options) {
    const sf_program *program = &(*plan)->program;
    bool narrows = program->widens && output && output->type != program->output->tensor.type;
    if (!program->usage.adapts || (!program->reliance && !narrows))
        return SFUMO_OK;
    sf_usage usage = program->usage;
    if (program->reliance && can_read(input, options)) {
        usage = (sf_usage){usage.meaning, .from_picture = usage.from_picture, .adapts = true,
                           .batch = usage.batch};
        usage.meaning.black = usage.meaning.white = 0;
        sf_study_input((*plan)->graph, input, &usage);
        if ((*plan)->needs && !sf_same_usage(&usage, &program->usage))
            return SF_FAIL(SFUMO_BAD_DATA,
                           "a region cannot tell the white of the whole picture, and these %s "
                           "samples do not run from 0 to %s: give the stage a number for it, such "
                           "as --white or --scale",
                           sf_types[input->type].name, sf_is_float(input->type) ? "1" : "32767");
    } else if (program->reliance == SF_NEEDS_WHITE) {
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "cannot tell white from %s samples on a device: give corners a --diff, "
                       "bilateral a --sigma-color, "
                       "and convert a number as its --scale",
                       sf_types[input->type].name);
    }
    usage.keeps_types = narrows;
    sfumo_plan *variant;
    SF_TRY(find_variant(*plan, &usage, &variant));
    /* An output that suits neither is refused in the terms of the plan that the caller knows. */
    if (!narrows || output->type == variant->program.output->tensor.type)
        *plan = variant;
    return SFUMO_OK;
}
