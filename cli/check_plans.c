/* The plans of verify and bench, which are those that a run on the same file makes. */
#include "check.h"

void study_file(checker *checker, const sf_image *image) {
    checker->usage = (sf_usage){image->meaning, .from_picture = image->is_picture};
    sf_study_input(checker->graph, &image->pixels, &checker->usage);
}

sfumo_status plan_checked(const checker *checker, sfumo_device *device, const sfumo_tensor *input,
                          sfumo_plan **plan) {
    return sf_plan_create(device, checker->graph, (sf_part){0, checker->graph->stage_count}, input,
                          &checker->usage, plan);
}
