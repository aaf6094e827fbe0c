/* sfumo verify. */
#include <inttypes.h>
#include <stdlib.h>

#include "activity.h"
#include "profile.h"

void print_verdict(FILE *stream, const char *device, const sfumo_verdict *verdict) {
    fprintf(stream, "  %-13s %-8s largest error %g, %" PRId64 " of %" PRId64 " samples differ",
            device, verdict->mismatch ? "MISMATCH" : "ok", verdict->largest, verdict->differing,
            verdict->compared);
    if (verdict->tolerance)
        fprintf(stream, " (tolerance %g)", verdict->tolerance);
    fputc('\n', stream);
    if (verdict->windows)
        fprintf(stream,
                "    checked %d seeded windows (corners, tile seams, interior); --full checks "
                "everything\n",
                verdict->windows);
    if (verdict->cropped)
        fputs("    checked on a crop, as any window depends on too much of the picture; --full "
              "checks everything\n",
              stream);
    for (int i = 0; i < verdict->listed; i++)
        fprintf(stream, "%s (%" PRId64 ", %" PRId64 ", %" PRId64 ")%s",
                i ? "" : "    first at (x, y, channel):", verdict->first[i].x, verdict->first[i].y,
                verdict->first[i].channel, i + 1 < verdict->listed ? "" : "\n");
    if (verdict->mismatch)
        fprintf(stream, "    %s\n", verdict->cause);
}

typedef struct audit {
    const command *command;
    sf_checker checker;
    profile profile;
    activity activity;
    device_names names;
    sfumo_device *devices[MAX_DEVICES];
    int exit_status;
} audit;

static sfumo_status note(audit *audit, sfumo_status status) {
    int exit_status = report(status);
    audit->exit_status = SF_MAX(audit->exit_status, exit_status);
    return status;
}

/* The checks run a pipeline in parts, so --explain and --profile show a run of their own. */
static sfumo_status show_run(audit *audit, sfumo_device *device, const loaded_inputs *inputs) {
    sfumo_run_options options = profiling(&audit->profile);
    sfumo_tensor results[SF_MAX_PORTS] = {0};
    sfumo_plan *plan;
    if (!audit->command->explain && !options.profile)
        return SFUMO_OK;
    SF_TRY(plan_loaded(audit->command, device, inputs, &plan));
    if (audit->command->explain)
        fputs(sfumo_plan_explain(plan), stderr);
    sfumo_status status =
        options.profile ? sf_run_to_new(plan, inputs->tensors, &options, results) : SFUMO_OK;
    sf_free_results(results);
    sfumo_plan_free(plan);
    return status;
}

/* A verdict must not be taken for the device's where its fallback did the work. */
static sfumo_status show_fallback(audit *audit, sfumo_device *device, const loaded_inputs *inputs) {
    sfumo_plan *plan;
    SF_TRY(plan_loaded(audit->command, device, inputs, &plan));
    sf_text text = {0};
    sf_describe_fallback(plan, "    ", &text);
    if (plan->next_leg && !plan->next_leg->next_leg)
        sf_append(&text, "    nothing ran on %s itself\n", device->id);
    if (text.data)
        fputs(text.data, stdout);
    free(text.data);
    sfumo_plan_free(plan);
    return text.failed ? SF_OUT_OF_MEMORY() : SFUMO_OK;
}

static sfumo_status verify_on(audit *audit, int index, const loaded_inputs *inputs) {
    sfumo_device *device = audit->devices[index];
    SF_TRY(show_run(audit, device, inputs));
    sfumo_verdict verdict;
    audit->checker.run = start_activity(&audit->activity, device->id, "checking");
    SF_TRY(sf_check_device(&audit->checker, device, inputs->tensors, &verdict));
    tell(NULL, NULL);
    print_verdict(stdout, device->id, &verdict);
    if (device->fallback)
        SF_TRY(show_fallback(audit, device, inputs));
    fflush(stdout);
    audit->exit_status = SF_MAX(audit->exit_status, verdict.mismatch ? EXIT_FAILED : EXIT_DONE);
    return SFUMO_OK;
}

static void verify_file(audit *audit, const char *path) {
    loaded_inputs inputs;
    if (note(audit, load_inputs(audit->command, path, &inputs))) {
        free_inputs(&inputs);
        return;
    }
    audit->checker.usage = inputs.usage;
    char name[PATH_MAX];
    sf_format(name, sizeof name, "%s", path);
    sf_make_printable(name);
    printf("%s (%s)\n", name, sf_describe(inputs.tensors).text);
    for (int i = 0; i < audit->names.count; i++) {
        sfumo_status status = audit->devices[i] ? verify_on(audit, i, &inputs) : SFUMO_OK;
        if (status && blames_input(note(audit, SF_BLAME(status, "%s", path))))
            break;
    }
    sf_forget_answers(&audit->checker);
    free_inputs(&inputs);
}

static sfumo_status verify_all(audit *audit) {
    const command *command = audit->command;
    if (command->diff && command->input_count > 1)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--diff takes one input");
    if (command->diff)
        SF_TRY(sf_format_for(command->diff, &(const sf_format_info *){NULL}));
    SF_TRY(sfumo_device_open("reference", NULL, &audit->checker.reference));
    name_devices(command, &audit->names);
    int opened = 0;
    for (int i = 0; i < audit->names.count; i++)
        opened += !note(audit, sfumo_device_open(audit->names.ids[i], &command->device_options,
                                                 &audit->devices[i]));
    for (int i = 0; i < command->input_count && opened; i++)
        verify_file(audit, command->inputs[i]);
    if (!audit->checker.picture.data)
        return SFUMO_OK;
    return save_image(command, command->diff, &(sf_image){audit->checker.picture});
}

int verify_files(const command *command) {
    audit audit = {command,
                   {command->graph, .full = command->full, .wants_picture = command->diff},
                   {command},
                   {command}};
    note(&audit, verify_all(&audit));
    note(&audit, finish_profile(&audit.profile));
    for (int i = 0; i < audit.names.count; i++)
        sfumo_device_close(audit.devices[i]);
    sfumo_device_close(audit.checker.reference);
    free(audit.checker.picture.data);
    return audit.exit_status;
}
