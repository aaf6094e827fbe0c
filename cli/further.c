/* --with and --also: a graph's further inputs and outputs, from the command line. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/levels.h"
#include "models/lower/builder.h"
#include "stages/stages.h"
#include "targets.h"

#define REFUSE(...) SF_FAIL(SFUMO_BAD_ARGUMENT, __VA_ARGS__)

sfumo_status add_pair(pairs *all, const char *option, const char *text, sf_heap *heap) {
    size_t length = strcspn(text, "=");
    if (all->count == SF_COUNT(all->list))
        return REFUSE("--%s is given more than %d times", option, all->count);
    char *name = sf_heap_new(heap, length + 1, 1);
    if (!name)
        return SF_OUT_OF_MEMORY();
    bool has_path = text[length] && text[length + 1];
    all->list[all->count++] =
        (struct pair){memcpy(name, text, length), has_path ? text + length + 1 : NULL};
    return SFUMO_OK;
}

/* One number, a list with commas, or rows of them with semicolons. Other text leaves no data. */
static sfumo_status read_numbers(const char *text, sf_heap *heap, sfumo_tensor *values) {
    double *numbers = sf_heap_new(heap, strlen(text) / 2 + 1, sizeof *numbers);
    if (!numbers)
        return SF_OUT_OF_MEMORY();
    int64_t count = 0, rows = 0, columns = 0;
    bool is_even = true, is_finite = true;
    const char *at = text;
    do {
        do {
            double number;
            at = sf_skip_space(at);
            if (!sf_scan_number(&at, &number))
                return SFUMO_OK;
            is_finite &= isfinite((float)(numbers[count++] = number)) != 0;
        } while (sf_scan_word(&at, ","));
        columns = rows++ ? columns : count;
        is_even &= count == rows * columns;
    } while (sf_scan_word(&at, ";"));
    if (*at)
        return SFUMO_OK;
    if (!is_even || !is_finite)
        return REFUSE("'%s' has %s", text,
                      is_even ? "a number beyond f32" : "rows of different lengths");
    *values = sf_packed(&(sfumo_tensor){.type = SFUMO_F64,
                                        .rank = rows > 1 ? 2 : count > 1,
                                        .shape = {rows > 1 ? rows : count, columns}});
    values->data = numbers;
    return SFUMO_OK;
}

static sfumo_status declare_input(command *command, int index, sf_heap *heap) {
    const struct pair *pair = &command->with.list[index];
    sf_given_input *given = &command->given[index];
    if (!pair->path)
        return REFUSE("it takes NAME=FILE, or NAME=NUMBERS");
    if (!strcmp(pair->name, SF_FIRST_INPUT) || sf_find_op(pair->name))
        return REFUSE("that name is taken by %s: give another",
                      sf_find_op(pair->name) ? "a stage" : "the first input");
    if (has_extension(pair->path, ".y4m"))
        return REFUSE("a further input is a picture or an array, and only the first may be video");
    SF_TRY(read_numbers(pair->path, heap, &given->values));
    if (given->values.data && sf_stat(pair->path).kind)
        return REFUSE("%s is both a number and a file: write ./%s for the file, or +%s", pair->path,
                      pair->path, pair->path);
    given->path = given->values.data ? NULL : pair->path;
    return sfumo_graph_input(command->graph, pair->name);
}

sfumo_status declare_inputs(command *command, sf_heap *heap) {
    for (int i = 0; i < command->with.count; i++) {
        sfumo_status status = declare_input(command, i, heap);
        if (status)
            return SF_BLAME(status, "--with %s", command->with.list[i].name);
    }
    return SFUMO_OK;
}

static sfumo_status check_model_output(const sfumo_graph *graph, sf_ref ref) {
    const sf_model *model = &((const sf_infer_stage *)graph->stages[ref.stage].options)->model;
    if (graph->further_count + 1 == SF_MAX_PORTS)
        return REFUSE("a graph has at most %d outputs", SF_MAX_PORTS);
    sf_heap heap = {0};
    sf_model extended;
    bool *wanted = sf_heap_new(&heap, (size_t)model->further_count, sizeof *wanted);
    if (!wanted)
        return SF_OUT_OF_MEMORY();
    wanted[ref.port - 1] = true;
    sfumo_status status = sf_extend_model(model, wanted, &heap, &extended);
    status = status ? status : sf_check_operators(&extended);
    sf_heap_free(&heap);
    return status;
}

/* Without --also, a model's further outputs go beside its first. */
static sfumo_status add_model_outputs(command *command, bool writes) {
    sfumo_graph *graph = command->graph;
    bool has_file = !writes || (command->output && !is_stream(command->output));
    for (const sf_name *name = graph->names; name < graph->names + graph->name_count; name++) {
        if (!name->is_offered || name->is_read || !name->ref.port || graph->latest.port ||
            !sf_op_of(graph, name->ref)->is_network)
            continue;
        if (!has_file || name->ref.stage != graph->latest.stage) {
            warn(command, "the model's output '%s' is left out: --also '%s=FILE' writes it",
                 name->name, name->name);
        } else if (check_model_output(graph, name->ref)) {
            warn(command, "the model's output '%s' is left out: %s", name->name, sfumo_error());
        } else {
            SF_TRY(sfumo_graph_output(graph, name->name));
            command->also.list[command->also.count++] = (struct pair){name->name};
        }
    }
    return SFUMO_OK;
}

sfumo_status declare_outputs(command *command, bool writes) {
    sfumo_graph *graph = command->graph;
    for (int i = 0; i < command->also.count; i++) {
        const struct pair *pair = &command->also.list[i];
        if (writes && (!pair->path || !strcmp(pair->path, "-")))
            return REFUSE("--also %s: it takes NAME=FILE, or NAME=FOLDER/", pair->name);
        if (!writes && pair->path)
            warn(command, "'%s' is checked, but only run writes %s", pair->name, pair->path);
        sfumo_status status = sfumo_graph_output(graph, pair->name);
        if (status)
            return SF_BLAME(status, "--also");
    }
    for (const sf_name *name = graph->names; name < graph->names + graph->name_count; name++)
        if (name->ref.stage == SF_FROM_INPUT && !name->is_read)
            return REFUSE("--with %s: nothing reads that name, so leave it out", name->name);
    return command->also.count ? SFUMO_OK : add_model_outputs(command, writes);
}

sfumo_status find_partner(const char *folder, const char *relative, sf_path *partner) {
    const char *slash = sf_ends_in_separator(folder) ? "" : "/";
    sf_format(partner->text, sizeof partner->text, "%s%s%s", folder, slash, relative);
    if (sf_stat(partner->text).kind)
        return SFUMO_OK;
    sf_path other, found = {""};
    int stem = (int)(extension_of(partner->text) - partner->text);
    for (const sf_format_info *format = sf_formats; format->name; format++)
        for (const char *at = format->extensions; *at; at += strcspn(at, " ") + 1) {
            sf_format(other.text, sizeof other.text, "%.*s%.*s", stem, partner->text,
                      (int)strcspn(at, " "), at);
            if (!sf_stat(other.text).kind)
                continue;
            if (*found.text)
                return REFUSE("both %s and %s could go with %s", found.text, other.text, relative);
            found = other;
        }
    if (!*found.text)
        return SF_FAIL(SFUMO_IO_ERROR, "%s has no picture named as %s is, with any extension",
                       folder, relative);
    *partner = found;
    return SFUMO_OK;
}

sfumo_status load_inputs(const command *command, const char *path, loaded_inputs *loaded) {
    *loaded = (loaded_inputs){0};
    sf_image *first = &loaded->first;
    SF_TRY(sf_read_image(path, first));
    if (command->files.batch && first->is_picture)
        return REFUSE("%s: --batch is for a stack in an NPY file", path);
    for (int i = 0; i < command->with.count; i++) {
        const char *given = command->given[i].path;
        sf_path partner;
        if (given && is_folder(given)) {
            SF_TRY(find_partner(given, sf_base_name(path), &partner));
            given = partner.text;
        }
        sf_image *image = &loaded->further[i];
        SF_TRY(given ? sf_read_image(given, image) : SFUMO_OK);
        loaded->tensors[i + 1] = given ? image->pixels : command->given[i].values;
        loaded->usage.further[i + 1] = sf_meaning_of(image);
    }
    loaded->tensors[0] = first->pixels;
    loaded->usage.meaning = sf_meaning_of(first);
    loaded->usage.from_picture = first->is_picture;
    loaded->usage.batch = command->files.batch;
    sf_study_input(command->graph, &first->pixels, &loaded->usage);
    return SFUMO_OK;
}

void free_inputs(loaded_inputs *loaded) {
    sf_free_image(&loaded->first);
    for (int i = 0; i < SF_COUNT(loaded->further); i++)
        sf_free_image(&loaded->further[i]);
}
