/* sfumo bench. */
#include <stdlib.h>

#include "activity.h"
#include "profile.h"
#include "timing.h"

/* Of one run, on a device that was neither named nor is the first. */
#define LONGEST_UNASKED_RUN 10.0

typedef struct result {
    const char *input;
    char device[32], name[192];
    sf_shape_text shape;
    timing first_call, compute, with_transfers, with_pinned;
    double bytes, flops; /* of one run */
    limits limits;
} result;

typedef struct bench {
    const command *command;
    sf_checker checker;
    profile profile;
    activity activity;
    device_names names;
    limits limits[MAX_DEVICES]; /* measured once for each device */
    sfumo_run_options timed;    /* reports progress only where that cannot change the time */
    int printed;
} bench;

static double share_of(double amount, double limit, const result *result) {
    return limit ? amount / result->compute.median / limit : 0;
}

static void print_timing_json(const char *name, timing timing) {
    printf(",\n   \"%s\": {\"median_ms\": %.6g, \"spread_ms\": %.6g, \"samples\": %d}", name,
           timing.median * 1e3, timing.spread * 1e3, timing.samples);
}

static void print_json(const bench *bench, const result *result) {
    const char *texts[][2] = {{"pipeline", bench->command->pipeline},
                              {"input", result->input},
                              {"shape", result->shape.text},
                              {"device", result->device},
                              {"name", result->name}};
    fputs(bench->printed ? ",\n  {" : "\n  {", stdout);
    for (int i = 0; i < SF_COUNT(texts); i++) {
        printf("\"%s\": ", texts[i][0]);
        print_json_string(stdout, texts[i][1]);
        fputs(", ", stdout);
    }
    fputs("\"verified\": true", stdout);
    print_timing_json("first_call", result->first_call);
    print_timing_json("compute", result->compute);
    print_timing_json("with_transfers", result->with_transfers);
    print_timing_json("with_pinned_transfers", result->with_pinned);
    printf(",\n   \"gb_per_s\": %.6g, \"gflop_per_s\": %.6g, \"copy_gb_per_s\": %.6g, "
           "\"peak_gflop_per_s\": %.6g,\n"
           "   \"share_of_copy\": %.4g, \"share_of_peak\": %.4g}",
           result->bytes / result->compute.median * 1e-9,
           result->flops / result->compute.median * 1e-9, result->limits.bytes * 1e-9,
           result->limits.flops * 1e-9, share_of(result->bytes, result->limits.bytes, result),
           share_of(result->flops, result->limits.flops, result));
}

static void print_timing(const char *name, timing timing) {
    printf("  %-22s %10.4f ms, spread %.4f, %d samples\n", name, timing.median * 1e3,
           timing.spread * 1e3, timing.samples);
}

static void print_rate(const result *result, double amount, double limit, const char *unit,
                       const char *best) {
    printf("  %33.1f %s", amount / result->compute.median * 1e-9, unit);
    if (limit)
        printf(", %.0f%% of %s (%.0f)", 100 * share_of(amount, limit, result), best, limit * 1e-9);
    putchar('\n');
}

static void print_text(const result *result) {
    char name[PATH_MAX];
    sf_format(name, sizeof name, "%s", result->input);
    sf_make_printable(name);
    printf("%s (%s) on %s (%s), verified\n", name, result->shape.text, result->device,
           result->name);
    print_timing("first call", result->first_call);
    print_timing("compute alone", result->compute);
    print_timing("with transfers", result->with_transfers);
    print_timing("with pinned transfers", result->with_pinned);
    print_rate(result, result->bytes, result->limits.bytes, "GB/s", "a copy");
    print_rate(result, result->flops, result->limits.flops, "GFLOP/s", "the peak");
}

static sfumo_status time_runs(bench *bench, sfumo_plan *plan, const loaded_inputs *inputs,
                              sfumo_tensor *outputs, result *result) {
    activity *activity = &bench->activity;
    sfumo_run_options options = start_activity(activity, result->device, "warming up");
    SF_TRY(sf_run_to_new(plan, inputs->tensors, &options, outputs));
    bool is_long = sf_now() - activity->run_start > LONG_RUN_SECONDS;
    activity->most_seconds = 0;
    bench->timed =
        is_long ? start_activity(activity, result->device, "timing") : (sfumo_run_options){0};
    SF_TRY(time_plan(plan, SFUMO_MEMORY_DEVICE, inputs->tensors, outputs, &bench->timed,
                     &result->compute));
    result->with_transfers = result->with_pinned = result->compute; /* the host has none */
    if (sf_has_own_memory(plan->device)) {
        SF_TRY(time_plan(plan, SFUMO_MEMORY_HOST, inputs->tensors, outputs, &bench->timed,
                         &result->with_transfers));
        SF_TRY(time_plan(plan, SFUMO_MEMORY_PINNED, inputs->tensors, outputs, &bench->timed,
                         &result->with_pinned));
    }
    /* A step that reads a view touches only that. */
    const sf_program *program = &plan->program;
    bool is_plain = program->input_count == 1 && program->output_count == 1 && program->batch == 1;
    result->bytes = is_plain
                        ? sf_value_bytes(program->nodes->input) + (double)sf_packed_size(outputs)
                        : sf_port_bytes(program);
    result->flops = plan->flops;
    options = profiling(&bench->profile);
    if (!options.profile)
        return SFUMO_OK;
    sf_free_results(outputs);
    return sf_run_to_new(plan, inputs->tensors, &options, outputs);
}

static sfumo_status check_and_time(bench *bench, sfumo_device *device, const loaded_inputs *inputs,
                                   limits *limits, result *result) {
    const command *command = bench->command;
    sfumo_verdict verdict;
    bench->checker.run = start_activity(&bench->activity, device->id, "checking");
    SF_TRY(sf_check_device(&bench->checker, device, inputs->tensors, &verdict));
    tell(NULL, NULL);
    if (verdict.mismatch) {
        print_verdict(stderr, device->id, &verdict);
        return SF_FAIL(SFUMO_DEVICE_ERROR, "%s differs from the reference, so it is not timed",
                       device->id);
    }
    sfumo_plan *plan;
    sfumo_tensor outputs[SF_MAX_PORTS] = {0};
    SF_TRY(plan_loaded(command, device, inputs, &plan));
    if (command->explain)
        fputs(sfumo_plan_explain(plan), stderr);
    sf_format(result->device, sizeof result->device, "%s", plan->device->id);
    sf_format(result->name, sizeof result->name, "%s", plan->device->name);
    bench->activity.most_seconds = limits == bench->limits ? 0 : LONGEST_UNASKED_RUN;
    sfumo_status status = time_runs(bench, plan, inputs, outputs, result);
    bench->activity.most_seconds = 0;
    const sf_tiling *network = sf_main_tiling(plan);
    if (!status && (!limits->bytes || plan->device != device))
        status = measure_limits(
            plan->device, network && (network->type == SFUMO_F16 || network->in_bf16), limits);
    result->limits = *limits;
    sf_free_results(outputs);
    sfumo_plan_free(plan);
    return status;
}

static sfumo_status bench_on(bench *bench, int index, const char *path,
                             const loaded_inputs *inputs) {
    const char *name = bench->names.ids[index];
    result result = {path, .shape = sf_describe(inputs->tensors)};
    sfumo_device *device;
    SF_TRY(sfumo_device_open(name, &bench->command->device_options, &device));
    sfumo_status status = check_and_time(bench, device, inputs, &bench->limits[index], &result);
    sfumo_device_close(device);
    if (status == SFUMO_CANCELLED) {
        warn(bench->command,
             "%s is not timed, as a run would take over %.0f s: name it with --device", name,
             LONGEST_UNASKED_RUN);
        return SFUMO_OK;
    }
    if (status ||
        (status = time_first_call(bench->command, name, inputs, &bench->timed, &result.first_call)))
        return SF_BLAME(status, "%s", path);
    tell(NULL, NULL);
    if (bench->command->json)
        print_json(bench, &result);
    else
        print_text(&result);
    bench->printed++;
    fflush(stdout);
    return SFUMO_OK;
}

static int bench_file(bench *bench, const char *path) {
    loaded_inputs inputs;
    sfumo_status status = load_inputs(bench->command, path, &inputs);
    if (status) {
        free_inputs(&inputs);
        return report(status);
    }
    bench->checker.usage = inputs.usage;
    int worst = EXIT_DONE;
    for (int i = 0; i < bench->names.count && !blames_input(status); i++) {
        int exit_status = report(status = bench_on(bench, i, path, &inputs));
        worst = SF_MAX(worst, exit_status);
    }
    sf_forget_answers(&bench->checker);
    free_inputs(&inputs);
    return worst;
}

int bench_files(const command *command) {
    bench bench = {command, {command->graph, .full = command->full}, {command}, {command}};
    int worst = report(sfumo_device_open("reference", NULL, &bench.checker.reference));
    if (worst)
        return worst;
    name_devices(command, &bench.names);
    fputs(command->json ? "[" : "", stdout);
    for (int i = 0; i < command->input_count; i++) {
        int exit_status = bench_file(&bench, command->inputs[i]);
        worst = SF_MAX(worst, exit_status);
    }
    fputs(command->json ? "\n]\n" : "", stdout);
    sfumo_device_close(bench.checker.reference);
    return report(finish_profile(&bench.profile)) && !worst ? EXIT_FAILED : worst;
}
