#include "job/destination.h"

#include <errno.h>
#include <math.h>

#include "io/metadata/geo.h"

static int first_page(const sf_job *job) {
    return SF_MAX(job->options.page - 1, 0);
}

static sfumo_status refuse_pages(const sf_destination *to) {
    const char *path = to->named.path, *dot = strrchr(sf_base_name(path), '.');
    const sf_format_info *format = to->named.format;
    if (to->job->sink)
        return SF_FAIL(SFUMO_BAD_DATA, "%s has %d pages, which one %s file cannot hold",
                       to->job->input, sf_job_pages(to->job), format->name);
    return SF_FAIL(SFUMO_BAD_ARGUMENT,
                   "%s has %d pages, which one %s file cannot hold: pick one with --page N, or "
                   "number the outputs with %s%.*s-%%d%.*s",
                   sf_input_name(to->job->input), sf_job_pages(to->job), format->name,
                   to->index ? "the name " : "-o ", dot ? (int)(dot - path) : 4,
                   dot ? path : "page", (int)strcspn(dot ? dot : format->extensions, " "),
                   dot ? dot : format->extensions);
}

sfumo_status sf_format_for_output(const sfumo_graph *graph, int output, const char *path,
                                  const sf_format_info **format) {
    const char *name = sf_base_name(path), *dot = strrchr(name, '.');
    if (!sf_gives_table(graph, output) || (dot && !strcasecmp(dot, ".npy")))
        return sf_format_for(path, format);
    *format = &sf_csv_format;
    if (!dot || dot == name || !strcasecmp(dot, ".csv"))
        return SFUMO_OK;
    const sf_op *op = sf_op_of(graph, output ? graph->further[output - 1].ref : graph->latest);
    return SF_FAIL(SFUMO_BAD_ARGUMENT,
                   "%s: %s gives a table, which is written as CSV or .npy, so the name must end "
                   "in .csv or .npy%s",
                   path, op->name,
                   sf_find_option(op->options, "--draw") ? "; --draw writes a picture" : "");
}

static sfumo_status choose_format(sf_destination *to) {
    const sf_job *job = to->job;
    const char *path = to->named.path;
    if (!to->named.format)
        SF_TRY(sf_format_for_output(job->graph, to->index, path, &to->named.format));
    bool is_array = job->reader.format->holds == SF_HOLDS_ANY_ARRAY;
    if ((job->options.batch || (job->graph->has_depth && is_array)) &&
        to->named.format->holds != SF_HOLDS_ANY_ARRAY)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s: the results of a batch are a stack: write .npy",
                       path);
    return SFUMO_OK;
}

static sfumo_status start_table(sf_destination *to) {
    const sf_job *job = to->job;
    to->own = (sf_table_file){sf_output_table(job->graph, to->index),
                              to->named.format != &sf_csv_format, sf_job_pages(job) > 1};
    to->table = job->tables ? &job->tables[to->index] : &to->own;
    if (to->own.as_array && to->own.names_rows && to->own.form.kind == SF_TABLE_OF_FINDS)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s: an array cannot say which page a row is from: write .csv, or pick one "
                       "with --page N",
                       to->named.path);
    return SFUMO_OK;
}

sfumo_status sf_choose_destination(const sf_job *job, int index, sf_destination *to) {
    to->job = job;
    to->index = index;
    if (index && !job->also)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the output '%s' is missing",
                       job->graph->further[index - 1].name);
    to->named = index ? job->also[index - 1]
                      : (sf_job_output){job->output, job->format, job->is_named_for_user};
    const char *path = to->named.path;
    sf_format(to->path.text, sizeof to->path.text, "%s", path);
    SF_TRY(choose_format(to));
    sf_sequence sequence = job->reader.sequence;
    sequence.page_count = sf_job_pages(job);
    bool is_asked = !job->sink && !to->named.is_named_for_user && (index || !job->in_place) &&
                    sf_has_page_number(path);
    if (is_asked && to->named.format == &sf_csv_format)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "%s: one CSV file holds every page: leave out the %%d",
                       path);
    if (sf_gives_table(job->graph, index) && (!is_asked || job->tables))
        return start_table(to);
    if (!is_asked && sf_holds_sequence(to->named.format, &sequence))
        return SFUMO_OK;
    if (!is_asked && !to->named.is_named_for_user)
        return refuse_pages(to);
    to->splits = true;
    to->digits = is_asked ? 0 : (int)log10(sequence.page_count) + 1;
    for (int i = 0; i < sequence.page_count && job->hooks->check_name; i++)
        SF_TRY(job->hooks->check_name(
            job->user, index, sf_name_page(path, to->digits, first_page(job) + i + 1).text));
    return SFUMO_OK;
}

/* A picture format would take the planes for rows. */
static sfumo_status check_axes(const sf_format_info *format, const sf_value *value) {
    if (format->holds == SF_HOLDS_ANY_ARRAY || !value->picture || value->tensor.rank != 3 ||
        sf_same_shape(&value->tensor, &value->picture->tensor))
        return SFUMO_OK;
    return SF_FAIL(SFUMO_BAD_DATA, "%s cannot hold %s, whose channels come first: write .npy",
                   format->name, sf_describe(&value->tensor).text);
}

/* Only ImageJ's description of a stack leaves out the sizes. */
sfumo_status sf_prepare_page(sf_destination *to) {
    const sf_job *job = to->job;
    const sf_result *planned = &job->plan->program.outputs[to->index];
    const sf_image *page = &job->reader.image;
    const char *stack = (const char *)page->metadata.stack.data;
    sf_image *result = &to->result;
    *result = *page;
    result->pixels = job->plan->needs   ? job->plan->lowering->program.output->tensor
                     : page->is_picture ? planned->value->tensor
                                        : sf_plan_output(job->plan, to->index);
    result->meaning = planned->meaning;
    sf_place_metadata(&result->metadata, &planned->placement);
    to->leaves_map = !to->table && sf_is_on_the_map(&page->metadata.geo) &&
                     !sf_is_on_the_map(&result->metadata.geo);
    if (result->meaning.is_coded) {
        result->metadata.colour = (sf_colour){.converted = true};
        result->metadata.lossy_bytes = 0;
    }
    /* ImageJ would expect the planes of an uncompressed stack to have nothing between them. */
    bool is_stored = job->options.encoding.compression == 1;
    if (stack && (to->splits || is_stored || sf_job_pages(job) < job->reader.sequence.page_count ||
                  (*stack != 'I' && !sf_same_shape(&result->pixels, &page->pixels))))
        result->metadata.stack.size = 0;
    if (to->splits)
        to->path = sf_name_page(to->named.path, to->digits, job->reader.page + 1);
    if (to->table)
        return SFUMO_OK;
    sfumo_status status = check_axes(to->named.format, planned->value);
    status = status ? status : sf_check_format(to->named.format, result, &to->loss);
    return status ? SF_BLAME(status, "%s", to->named.path) : SFUMO_OK;
}

bool sf_describe_loss(const sf_destination *to, char *text, size_t size) {
    const char *path = to->named.path, *format = to->named.format->name;
    if (to->leaves_map && to->named.format->holds != SF_HOLDS_ANY_ARRAY)
        sf_format(text, size, "%s: the stages do not keep its place on the map", path);
    else if (*to->loss.text)
        sf_format(text, size, "%s: %s cannot hold %s", path, format, to->loss.text);
    else if (to->result.meaning.is_coded && !strcmp(format, "JPEG") &&
             !to->job->options.encoding.quality)
        sf_format(text, size, "%s: JPEG cannot hold masks or other codes exactly, but PNG can",
                  path);
    else
        return false;
    return true;
}

static sfumo_status refuse_in_place(const sf_job *job, const char *lost) {
    return SF_FAIL(SFUMO_BAD_DATA,
                   "%s holds %s, which writing in place would lose: write another file",
                   job->output, lost);
}

sfumo_status sf_check_in_place(const sf_destination *to) {
    const sf_job *job = to->job;
    const sf_image *result = &to->result;
    const sf_reader *reader = &job->reader;
    const sf_metadata *metadata = &reader->image.metadata;
    if (!job->in_place || to->table)
        return SFUMO_OK;
    char format[32];
    sf_format(format, sizeof format, "a %s picture", reader->format->name);
    if (job->format->decoder != reader->format->decoder ||
        job->format->alpha < reader->stored.has_alpha)
        return refuse_in_place(job, format);
    if (sf_job_pages(job) < reader->sequence.page_count)
        return refuse_in_place(job, "further pages");
    if (result->metadata.stack.size < metadata->stack.size)
        return refuse_in_place(job, "a description of its stack");
    if (*to->loss.text && result->pixels.type == reader->image.pixels.type)
        return refuse_in_place(job, to->loss.text);
    if (to->leaves_map)
        return refuse_in_place(job, "its place on the map");
    if (*reader->damage)
        return refuse_in_place(job, "damaged data");
    return *metadata->left_out ? refuse_in_place(job, metadata->left_out) : SFUMO_OK;
}

static sfumo_status open_output(sf_destination *to, bool is_last) {
    const sf_job *job = to->job;
    if ((to->output.stream = job->sink))
        return SFUMO_OK;
    SF_TRY(job->hooks->make_folders ? job->hooks->make_folders(job->user) : SFUMO_OK);
    sf_stamp stamp = job->stamp;
    stamp.continues = to->splits && !is_last;
    sf_stamp_outputs(&stamp);
    sfumo_status status = sf_output_open(&to->output, to->path.text);
    sf_stamp_outputs(NULL);
    if (status)
        to->output.stream = NULL;
    return status;
}

static sfumo_status close_output(sf_destination *to, sfumo_status status) {
    FILE *sink = to->job->sink;
    if (sink)
        return ferror(sink) ? sf_fail_system("write a temporary file", errno) : status;
    status = sf_output_close(&to->output, status);
    to->files_done += !status;
    return status;
}

static sfumo_status open_file(sf_destination *to, bool is_last) {
    const sf_job *job = to->job;
    sf_sequence sequence = job->reader.sequence;
    sequence.page_count = to->splits ? 1 : sf_job_pages(job);
    SF_TRY(open_output(to, is_last));
    if (to->table)
        return SFUMO_OK;
    return sf_writer_open(&to->writer, to->output.stream, to->named.format, &sequence,
                          &job->options.encoding);
}

sfumo_status sf_begin_page(sf_destination *to, bool is_last) {
    sf_image *result = &to->result;
    const sf_image *page = &to->job->reader.image;
    const sf_result *planned = &to->job->plan->program.outputs[to->index];
    bool has_levels = sf_has_levels(&result->meaning);
    bool is_alike = sf_is_float(page->pixels.type) && page->pixels.rank == result->pixels.rank &&
                    planned->tones.gain == 1 && planned->tones.origin == 0;
    SF_TRY(sf_find_levels(to->named.format, result, is_alike ? page : NULL, to->white));
    to->white = has_levels ? to->white : result->meaning.white;
    SF_TRY(to->output.stream ? SFUMO_OK : open_file(to, is_last));
    return sf_start_page(&to->writer, result);
}

sfumo_status sf_add_table(sf_destination *to, const sfumo_tensor *values) {
    const sf_job *job = to->job;
    char name[PATH_MAX + 32];
    sf_format(name, sizeof name, sf_job_pages(job) > 1 ? "%s[page %d]" : "%s", job->input,
              job->reader.page + 1);
    SF_TRY(job->hooks->see_table ? job->hooks->see_table(job->user, to->index, values) : SFUMO_OK);
    return sf_add_table_parts(to->table, &(sf_table_part){name, .values = *values}, 1);
}

static sfumo_status close_file(sf_destination *to, sfumo_status status) {
    status = close_output(to, to->table ? status : sf_writer_close(&to->writer, status));
    to->output.stream = NULL;
    return status;
}

static sfumo_status finish_file(sf_destination *to) {
    SF_TRY(to->table ? open_file(to, true) : SFUMO_OK);
    sfumo_status status = to->table ? sf_write_table_file(to->output.stream, to->table)
                                    : sf_writer_close(&to->writer, SFUMO_OK);
    return status || fflush(to->output.stream) || ferror(to->output.stream)
               ? close_file(to, status ? status : SFUMO_IO_ERROR)
               : SFUMO_OK;
}

/* All are whole before any appears. The first comes last, as it may replace the input. */
sfumo_status sf_end_pages(sf_destination *all, int count, bool is_last) {
    for (int round = 0; round < 2; round++)
        for (int i = count; i--;) {
            sf_destination *to = &all[i];
            if ((to->table && to->job->tables) || !(to->splits || is_last))
                continue;
            sfumo_status status = round ? close_file(to, SFUMO_OK) : finish_file(to);
            if (status)
                return SF_BLAME(status, "%s", to->path.text);
        }
    return SFUMO_OK;
}

/* Some of the pages, or of the outputs, would pass for all of them. */
void sf_discard_destination(sf_destination *to, sfumo_status status) {
    char error[SF_ERROR_SIZE];
    sf_format(error, sizeof error, "%s", sfumo_error());
    bool is_cause = to->output.stream && ferror(to->output.stream); /* of what its encoder said */
    if (to->output.stream)
        close_file(to, status);
    if (is_cause)
        sf_format(error, sizeof error, "%s: %s", to->path.text, sfumo_error());
    for (int i = 0; i < to->files_done; i++) {
        sf_path path = to->splits
                           ? sf_name_page(to->named.path, to->digits, first_page(to->job) + i + 1)
                           : to->path;
        if (strcmp(path.text, "-") != 0 && sf_stat(path.text).kind == SF_REGULAR_FILE)
            sf_remove_file(path.text);
    }
    sf_set_error("%s", error);
}
