/* sfumo_run_files(): a job with a caller's names and options. */
#include "api/devices.h"
#include "base/float_mode.h"
#include "base/guard.h"
#include "job/public.h"
#include "stages/stages.h"

#define REFUSE(...) SF_FAIL(SFUMO_BAD_ARGUMENT, __VA_ARGS__)

sfumo_status sf_take_file_options(const sfumo_file_options *given, sf_file_options *options) {
    SF_TRY(SF_CHECK_RESERVED(given));
    given = given ? given : &(sfumo_file_options){0};
    const struct {
        const char *name;
        int value, low, high;
    } ranges[] = {{"page", given->page, 0, SF_MAX_PAGES},
                  {"metadata", (int)given->metadata, 0, SFUMO_KEEP_NONE},
                  {"batch", (int)given->batch, 0, SFUMO_NCHW},
                  {"quality", given->quality, 0, 100},
                  {"compression", given->compression, SFUMO_UNCOMPRESSED, 9}};
    for (int i = 0; i < SF_COUNT(ranges); i++)
        if (ranges[i].value < ranges[i].low || ranges[i].value > ranges[i].high)
            return REFUSE("%s must be from %d to %d, not %d", ranges[i].name, ranges[i].low,
                          ranges[i].high, ranges[i].value);
    for (int c = 0; given->background && c < 3; c++)
        if (!(given->background[c] >= 0 && given->background[c] <= 1))
            return REFUSE("background must be from 0 to 1, not %g", given->background[c]);
    int effort = given->compression ? SF_MAX(given->compression, 0) + 1 : 0;
    *options = (sf_file_options){given->page,
                                 (sf_privacy)given->metadata,
                                 given->lenient,
                                 {given->quality, effort, 1, given->background},
                                 given->batch};
    return SFUMO_OK;
}

sfumo_status sf_name_for_format(const char *path, const sfumo_file_options *given, sf_path *name) {
    bool is_standard = !strcmp(path, "-");
    if (is_standard && (!given || !given->format))
        return REFUSE("standard output needs a format in the options");
    sf_format(name->text, sizeof name->text, is_standard ? "-.%s" : "%s",
              is_standard ? given->format : path);
    return SFUMO_OK;
}

typedef struct request {
    sf_job job;
    const sfumo_file_options *options;
    sf_given_input inputs[SF_MAX_PORTS];
    sf_job_output outputs[SF_MAX_PORTS];
    sf_guard guard;
    const sfumo_named_file *files; /* the inputs as given */
    int file_count;
    bool gathers; /* the first input is several files */
} request;

static bool is_named(const sfumo_named_file *file, const char *name, bool is_first) {
    return file->name ? !strcmp(file->name, name) : is_first;
}

static sfumo_status find_file(const sfumo_named_file *files, int count, const char *name,
                              bool is_first, const sfumo_named_file **found) {
    while (count--)
        if (is_named(&files[count], name, is_first)) {
            *found = &files[count];
            return SFUMO_OK;
        }
    return *name ? REFUSE("'%s' is missing", name) : REFUSE("the output without a name is missing");
}

/* Several files for the first input make one table, which replaces none of them. */
static sfumo_status take_several(request *request, const sfumo_named_file *files, int count) {
    const sfumo_graph *graph = request->job.graph;
    int firsts = 0;
    for (int i = 0; files && i < count; i++)
        firsts += is_named(&files[i], SF_FIRST_INPUT, true);
    if (!files || count - SF_MAX(firsts - 1, 0) != graph->input_count)
        return REFUSE("the graph has %d inputs, not %d", graph->input_count, files ? count : 0);
    request->files = files;
    request->file_count = count;
    request->gathers = firsts > 1;
    for (int i = 0; request->gathers && i <= graph->further_count; i++)
        if (!sf_gives_table(graph, i))
            return REFUSE("only a table can hold several inputs: give a picture's input once");
    for (int i = 0; request->gathers && i < count; i++)
        if (is_named(&files[i], SF_FIRST_INPUT, true))
            SF_TRY(files[i].path ? sf_guard_input(&request->guard, files[i].path)
                                 : REFUSE("the input '%s' has no path", SF_FIRST_INPUT));
    return SFUMO_OK;
}

static sfumo_status take_inputs(request *request, const sfumo_named_file *files, int count) {
    const sfumo_graph *graph = request->job.graph;
    SF_TRY(take_several(request, files, count));
    SF_TRY(sf_guard_dependencies(&request->guard, &graph->dependencies));
    for (int i = 0; i < graph->input_count; i++) {
        const sfumo_named_file *file;
        SF_TRY(find_file(files, count, graph->input_names[i], !i, &file));
        if (!file->path && (!i || !file->values))
            return REFUSE("the input '%s' has no path", graph->input_names[i]);
        request->inputs[i].path = file->path;
        if (!file->path) {
            SF_TRY(sf_check_host_tensor(file->values));
            request->inputs[i].values = *file->values;
        }
        SF_TRY(i && file->path ? sf_guard_input(&request->guard, file->path) : SFUMO_OK);
    }
    return SFUMO_OK;
}

static sfumo_status check_name(void *user, int output, const char *path) {
    const request *request = user;
    for (int i = 0; i <= request->job.graph->further_count; i++)
        if (i != output && request->outputs[i].path &&
            sf_is_same_file(path, request->outputs[i].path))
            return REFUSE("%s is named twice, and would be overwritten", path);
    SF_TRY(sf_spare_files(&request->guard, path));
    sfumo_status status = sf_check_output(path, false);
    return status ? SF_BLAME(status, "%s", path) : SFUMO_OK;
}

static sfumo_status take_outputs(request *request, const sfumo_named_file *files, int count) {
    const sfumo_graph *graph = request->job.graph;
    if (!files || count != graph->further_count + 1)
        return REFUSE("the graph has %d outputs, not %d", graph->further_count + 1,
                      files ? count : 0);
    for (int i = 0; i < count; i++) {
        const sfumo_named_file *file;
        SF_TRY(find_file(files, count, i ? graph->further[i - 1].name : "", !i, &file));
        if (!(request->outputs[i].path = file->path))
            return REFUSE("an output has no path");
        sf_path name;
        SF_TRY(sf_name_for_format(file->path, request->options, &name));
        SF_TRY(sf_format_for_output(graph, i, name.text, &request->outputs[i].format));
        SF_TRY(check_name(request, i, file->path));
        if (!i) /* which alone may replace the first input */
            SF_TRY(sf_guard_input(&request->guard, request->inputs->path));
    }
    return SFUMO_OK;
}

static void warn(void *user, const char *text) {
    const sfumo_file_options *options = ((const request *)user)->options;
    if (options->warn)
        options->warn(options->user, text);
}

static sfumo_status gather(request *request) {
    sf_job *job = &request->job;
    const int count = job->graph->further_count + 1;
    sf_table_file tables[SF_MAX_PORTS] = {0};
    const char *paths[SF_MAX_PORTS] = {0};
    for (int i = 0; i < count; i++) {
        paths[i] = request->outputs[i].path;
        tables[i] = (sf_table_file){sf_output_table(job->graph, i),
                                    request->outputs[i].format != &sf_csv_format, true};
    }
    if (tables->as_array && tables->form.kind == SF_TABLE_OF_FINDS)
        return REFUSE("%s: an array cannot say which picture a row is from: write .csv", *paths);
    sfumo_status status = SFUMO_OK;
    job->tables = tables;
    for (int i = 0; !status && i < request->file_count; i++) {
        job->input = request->files[i].path;
        if (is_named(&request->files[i], SF_FIRST_INPUT, true))
            status = sf_run_whole_job(job);
    }
    job->tables = NULL;
    status = status ? status : sf_save_table_files(tables, paths, count);
    for (int i = 0; i < count; i++)
        sf_free_table_file(&tables[i]);
    return status;
}

static sfumo_status run(request *request) {
    static const sf_job_hooks hooks = {.warn = warn, .check_name = check_name};
    sf_job *job = &request->job;
    job->input = request->inputs->path;
    job->output = request->outputs->path;
    job->format = request->outputs->format;
    job->with = request->inputs + 1;
    job->also = request->outputs + 1;
    job->options.encoding.threads = job->device->options.threads;
    job->run = (sfumo_run_options){request->options->progress, .user = request->options->user};
    job->hooks = &hooks;
    job->user = request;
    return request->gathers ? gather(request) : sf_run_whole_job(job);
}

sfumo_status sfumo_run_files(sfumo_device *device, sfumo_graph *graph,
                             const sfumo_named_file *inputs, int input_count,
                             const sfumo_named_file *outputs, int output_count,
                             const sfumo_file_options *options) {
    SF_USE_DEFAULT_FLOAT_MODE();
    SF_TRY(sf_graph_status(graph));
    SF_TRY(sf_refuse_drawing(graph));
    request request = {{graph, device}, options ? options : &(sfumo_file_options){0}};
    SF_TRY(sf_take_file_options(options, &request.job.options));
    SF_TRY(device ? SFUMO_OK : sf_open_default_device(&request.job.device));
    sfumo_status status = take_inputs(&request, inputs, input_count);
    status = status ? status : take_outputs(&request, outputs, output_count);
    status = status ? status : run(&request);
    sfumo_plan_free(request.job.plan);
    sf_guard_free(&request.guard);
    sfumo_device_close(device ? NULL : request.job.device);
    return status;
}

sfumo_status sfumo_run_file(sfumo_device *device, sfumo_graph *graph, const char *input,
                            const char *output, const sfumo_file_options *options) {
    return sfumo_run_files(device, graph, &(sfumo_named_file){.path = input}, 1,
                           &(sfumo_named_file){.path = output}, 1, options);
}
