#include "job/job.h"

#include <math.h>

#include "ir/levels.h"
#include "os/limits.h"
#include "stages/stages.h"

#define CALL(job, hook, ...) \
    ((job)->hooks->hook ? (job)->hooks->hook((job)->user, __VA_ARGS__) : (void)0)

/* Where the results go: into one file, or into one for each page. */
typedef struct destination {
    bool splits;
    int digits; /* for sf_name_page() */
    int files_done;
    sf_path path;
    sf_output output; /* open while the writer has a format */
    sf_writer writer;
    double white; /* the highest that a page's floats have shown */
    sf_loss loss;
} destination;

static int count_stages(const sfumo_graph *graph, const sf_op *op) {
    int count = 0;
    for (int i = 0; i < graph->stage_count; i++)
        count += graph->stages[i].op == op;
    return count;
}

static bool yields_table(const sf_job *job) {
    return sf_op_of(job->graph, job->graph->latest)->yields_table;
}

static bool writes_pictures(const sf_job *job) {
    return !yields_table(job) && (!job->format || job->format->holds != SF_HOLDS_ANY_ARRAY);
}

static sfumo_status blame_input(const sf_job *job, sfumo_status status) {
    const char *name = sf_input_name(job->input);
    if (status && job->reader.sequence.page_count > 1 && job->reader.page >= 0)
        return SF_BLAME(status, "%s, page %d", name, job->reader.page + 1);
    return status ? SF_BLAME(status, "%s", name) : SFUMO_OK;
}

sfumo_status sf_open_job(sf_job *job, FILE *input) {
    sf_identity from = (strcmp(job->input, "-") ? sf_stat(job->input) : sf_stat_stream(stdin))
                           .identity,
                to = sf_identify(job->output);
    job->in_place = from.size && from.device == to.device && from.inode == to.inode;
    sf_reading reading = {job->options.privacy, job->options.lenient};
    if (job->in_place && !reading.privacy)
        reading.privacy = SF_KEEP_ALL;
    reading.keeps_types = count_stages(job->graph, &sf_op_slice) == job->graph->stage_count;
    /* The weights of grey are those of sRGB's primaries. */
    reading.wants_srgb = writes_pictures(job) &&
                         (reading.privacy == SF_KEEP_NONE || count_stages(job->graph, &sf_op_gray));
    SF_TRY(blame_input(job, sf_reader_open(&job->reader, input, &reading)));
    job->format = job->format ? job->format : job->reader.format;
    int count = job->reader.sequence.page_count;
    if (job->options.page > count)
        return SF_FAIL(SFUMO_BAD_DATA, "%s: it has no page %d, but only %d",
                       sf_input_name(job->input), job->options.page, count);
    return SFUMO_OK;
}

static sfumo_status refuse_in_place(const sf_job *job, const char *lost) {
    return SF_FAIL(SFUMO_BAD_DATA,
                   "%s holds %s, which writing in place would lose: write another file",
                   job->output, lost);
}

static sfumo_status check_in_place(const sf_job *job, const sf_image *result, const sf_loss *loss) {
    const sf_reader *reader = &job->reader;
    const sf_metadata *metadata = &reader->image.metadata;
    char format[32];
    sf_format(format, sizeof format, "a %s picture", reader->format->name);
    if (job->format->decoder != reader->format->decoder ||
        job->format->alpha < reader->stored.has_alpha)
        return refuse_in_place(job, format);
    if (sf_job_pages(job) < reader->sequence.page_count)
        return refuse_in_place(job, "further pages");
    if (result->metadata.stack.size < metadata->stack.size)
        return refuse_in_place(job, "a description of its stack");
    if (*loss->text && result->pixels.type == reader->image.pixels.type)
        return refuse_in_place(job, loss->text);
    if (*reader->damage)
        return refuse_in_place(job, "damaged data");
    return *metadata->left_out ? refuse_in_place(job, metadata->left_out) : SFUMO_OK;
}

static sfumo_status make_plan(sf_job *job) {
    const sf_image *page = &job->reader.image;
    sfumo_plan *old = job->plan;
    sf_usage usage = {page->meaning, .from_picture = page->is_picture,
                      .between_pictures = page->is_picture && writes_pictures(job)};
    sf_study_input(job->graph, &page->pixels, &usage);
    /* Until auto has started a GPU, each page counts towards that. */
    bool settled = old && (old->device == job->device || sf_has_own_memory(old->device));
    if (settled && sf_same_shape(&page->pixels, &old->program.input->tensor) &&
        sf_same_usage(&old->program.usage, &usage))
        return SFUMO_OK;
    double start = sf_now();
    sfumo_plan_free(old);
    SF_TRY(sf_plan_create(job->device, job->graph, (sf_part){0, job->graph->stage_count},
                          &page->pixels, &usage, &job->plan));
    CALL(job, planned, job->plan, start);
    return SFUMO_OK;
}

static sfumo_status read_page(sf_job *job) {
    double start = sf_now();
    SF_TRY(sf_read_page(&job->reader));
    CALL(job, timed, "decode", job->reader.format->name, start,
         (double)sf_packed_size(&job->reader.image.pixels));
    return SFUMO_OK;
}

/* It borrows the page's metadata. Only ImageJ's description of a stack leaves out the sizes. */
static sf_image describe_result(const sf_job *job, const destination *to) {
    const sf_program *program = &job->plan->program;
    sf_image result = job->reader.image;
    const char *stack = (const char *)result.metadata.stack.data;
    result.pixels = sfumo_plan_output(job->plan);
    result.meaning = program->meaning;
    sf_place_metadata(&result.metadata, &program->placement);
    /* ImageJ would expect the planes of an uncompressed stack to have nothing between them. */
    bool is_stored = job->options.encoding.compression == 1;
    if (stack && (to->splits || is_stored || sf_job_pages(job) < job->reader.sequence.page_count ||
                  (*stack != 'I' && !sf_same_shape(&result.pixels, &job->reader.image.pixels))))
        result.metadata.stack.size = 0;
    return result;
}

sfumo_status sf_run_to_new(sfumo_plan *plan, const sfumo_tensor *input,
                           const sfumo_run_options *options, sfumo_tensor *result) {
    sfumo_run_options counting = options ? *options : (sfumo_run_options){0};
    int64_t rows = 0;
    counting.rows = plan->program.usage.batch ? NULL : &rows;
    *result = sfumo_plan_output(plan);
    SF_TRY(sf_allocate_host(result));
    SF_TRY(sf_plan_run(plan, input, result, &counting));
    result->shape[0] = counting.rows ? rows : result->shape[0];
    return SFUMO_OK;
}

/* All that can be refused is, before the pixels are read; unless the plan depends on them. */
static sfumo_status compute(sf_job *job, destination *to, sf_image *result) {
    const sfumo_tensor *input = &job->reader.image.pixels;
    bool reads_first = sf_hides_white(input->type);
    SF_TRY(blame_input(job, reads_first ? read_page(job) : SFUMO_OK));
    SF_TRY(blame_input(job, make_plan(job)));
    *result = describe_result(job, to);
    sfumo_status status =
        yields_table(job) ? SFUMO_OK : sf_check_format(job->format, result, &to->loss);
    if (status)
        return SF_BLAME(status, "%s", job->output);
    int64_t bytes = sf_packed_size(input) + sf_packed_size(&result->pixels);
    CALL(job, reserve, bytes);
    SF_TRY(
        blame_input(job, sf_check_memory((double)(bytes - reads_first * sf_packed_size(input)))));
    SF_TRY(blame_input(job, reads_first ? SFUMO_OK : read_page(job)));
    SF_TRY(job->in_place && !yields_table(job) ? check_in_place(job, result, &to->loss) : SFUMO_OK);
    return blame_input(job, sf_run_to_new(job->plan, input, &job->run, &result->pixels));
}

static sfumo_status open_output(sf_job *job, destination *to, bool is_last) {
    sf_sequence sequence = job->reader.sequence;
    sequence.page_count = to->splits ? 1 : sf_job_pages(job);
    sf_stamp stamp = job->stamp;
    stamp.continues = to->splits && !is_last;
    sf_stamp_outputs(&stamp);
    sfumo_status status = sf_output_open(&to->output, to->path.text);
    sf_stamp_outputs(NULL);
    return status ? status
                  : sf_writer_open(&to->writer, to->output.stream, job->format, &sequence,
                                   &job->options.encoding);
}

static sfumo_status close_output(destination *to, sfumo_status status) {
    if (to->writer.format)
        status = sf_output_close(&to->output, sf_writer_close(&to->writer, status));
    to->files_done += !status;
    return status;
}

static sfumo_status write_page(sf_job *job, destination *to, sf_image *result, bool is_last) {
    double start = sf_now();
    bool has_levels = sf_has_levels(&result->meaning);
    const sf_image *page = &job->reader.image;
    const sf_tones *tones = &job->plan->program.tones;
    bool is_alike = sf_is_float(page->pixels.type) && page->pixels.rank == result->pixels.rank &&
                    tones->gain == 1 && tones->origin == 0;
    SF_TRY(sf_find_levels(job->format, result, is_alike ? page : NULL, to->white));
    to->white = has_levels ? to->white : result->meaning.white;
    SF_TRY(to->writer.format ? SFUMO_OK : open_output(job, to, is_last));
    SF_TRY(sf_start_page(&to->writer, result));
    SF_TRY(sf_write_rows(&to->writer, &result->pixels));
    SF_TRY(to->splits || is_last ? close_output(to, SFUMO_OK) : SFUMO_OK);
    CALL(job, timed, "encode", job->format->name, start, (double)sf_packed_size(&result->pixels));
    return SFUMO_OK;
}

static sfumo_status do_page(sf_job *job, destination *to, int page, bool is_last) {
    SF_TRY(blame_input(job, sf_go_to_page(&job->reader, page)));
    sf_image result = {0};
    sfumo_status status = compute(job, to, &result);
    if (to->splits)
        to->path = sf_name_page(job->output, to->digits, page + 1);
    if (!status && yields_table(job))
        status = job->hooks->take_table(job->user, &result.pixels);
    else if (!status && (status = write_page(job, to, &result, is_last)))
        sf_prefix_error("%s", to->path.text);
    free(result.pixels.data);
    return status;
}

static sfumo_status choose_destination(const sf_job *job, int first, destination *to) {
    sf_sequence sequence = job->reader.sequence;
    sequence.page_count = sf_job_pages(job);
    sf_format(to->path.text, sizeof to->path.text, "%s", job->output);
    bool is_asked = !job->is_named_for_user && !job->in_place && sf_has_page_number(job->output);
    if (yields_table(job) || (!is_asked && sf_holds_sequence(job->format, &sequence)))
        return SFUMO_OK;
    if (!is_asked && !job->is_named_for_user) {
        const char *dot = strrchr(sf_base_name(job->output), '.');
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s has %d pages, which one %s file cannot hold: pick one with --page N, or "
                       "number the outputs with -o %.*s-%%d%.*s",
                       sf_input_name(job->input), sequence.page_count, job->format->name,
                       dot ? (int)(dot - job->output) : 4, dot ? job->output : "page",
                       (int)strcspn(dot ? dot : job->format->extensions, " "),
                       dot ? dot : job->format->extensions);
    }
    to->splits = true;
    to->digits = is_asked ? 0 : (int)log10(sequence.page_count) + 1;
    for (int page = first; page < first + sequence.page_count && job->hooks->check_name; page++)
        SF_TRY(job->hooks->check_name(job->user,
                                      sf_name_page(job->output, to->digits, page + 1).text));
    return SFUMO_OK;
}

static void tell_of_losses(const sf_job *job, const destination *to) {
    char text[SF_ERROR_SIZE];
    if (*job->reader.damage) {
        sf_format(text, sizeof text, "%s: %s", sf_input_name(job->input), job->reader.damage);
        CALL(job, warn, text);
    }
    if (*to->loss.text) {
        sf_format(text, sizeof text, "%s: %s cannot hold %s", job->output, job->format->name,
                  to->loss.text);
        CALL(job, warn, text);
    }
}

sfumo_status sf_run_job(sf_job *job) {
    int first = SF_MAX(job->options.page - 1, 0), end = first + sf_job_pages(job);
    destination to = {0};
    sfumo_status status = choose_destination(job, first, &to);
    for (int page = first; page < end && !status; page++)
        status = do_page(job, &to, page, page + 1 == end);
    if (!status) {
        tell_of_losses(job, &to);
        return SFUMO_OK;
    }
    close_output(&to, status);
    for (int i = 0; i < to.files_done; i++) /* some of the pages would pass for all of them */
        sf_remove_file(sf_name_page(job->output, to.digits, first + i + 1).text);
    return status;
}
