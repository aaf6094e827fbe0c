/* The plans of verify and bench, which are those that a run on the same file makes. */
#include "check.h"

void study_file(checker *checker, const sf_image *image, const sf_format_info *format) {
    checker->usage =
        (sf_usage){image->meaning, .from_picture = format->holds != SF_HOLDS_ANY_ARRAY};
    sf_study_input(checker->graph, &image->pixels, &checker->usage);
}

sfumo_status plan_checked(const checker *checker, sfumo_device *device, const sfumo_tensor *input,
                          sfumo_plan **plan) {
    return sf_plan_create(device, checker->graph, (sf_part){0, checker->graph->stage_count}, input,
                          &checker->usage, plan);
}

sfumo_status run_stages(sfumo_device *device, sfumo_graph *graph, sf_part part,
                        const sf_usage *usage, const sfumo_tensor *input, sfumo_tensor *result) {
    sfumo_plan *plan;
    *result = (sfumo_tensor){0};
    SF_TRY(sf_plan_create(device, graph, part, input, usage, &plan));
    sfumo_status status = run_to_new(plan, input, NULL, result);
    sfumo_plan_free(plan);
    return status;
}
