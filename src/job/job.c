#include "job/job.h"

#include <stdlib.h>

#include "ir/levels.h"
#include "job/destination.h"
#include "job/early_read.h"
#include "job/stream.h"
#include "job/volume.h"
#include "os/limits.h"
#include "stages/stages.h"

#define CALL(job, hook, ...) \
    ((job)->hooks->hook ? (job)->hooks->hook((job)->user, __VA_ARGS__) : (void)0)

static int count_stages(const sfumo_graph *graph, const sf_op *op) {
    int count = 0;
    for (int i = 0; i < graph->stage_count; i++)
        count += graph->stages[i].op == op;
    return count;
}

static bool assumes_srgb(const sfumo_graph *graph) {
    bool does = false;
    for (int i = 0; i < graph->stage_count; i++)
        does |= sf_assumes_srgb(&graph->stages[i]);
    return does;
}

static bool takes_s32(const sfumo_graph *graph) {
    for (const sf_stage *stage = graph->stages; stage < graph->stages + graph->stage_count;
         stage++) {
        const sf_op *op = stage->op;
        if (op == &sf_op_resize
                ? ((const sfumo_resize_options *)stage->options)->method != SFUMO_RESIZE_NEAREST
                : op != &sf_op_slice && op != &sf_op_crop &&
                      !(op->further_types & SF_TYPE_BIT(S32)))
            return false;
    }
    return true;
}

static bool writes_pictures(const sf_job *job) {
    return !sf_gives_table(job->graph, 0) &&
           (!job->format || job->format->holds != SF_HOLDS_ANY_ARRAY);
}

static sfumo_status blame_input(const sf_job *job, sfumo_status status) {
    const char *name = sf_input_name(job->input);
    if (status && job->reader.sequence.page_count > 1 && job->reader.page >= 0)
        return SF_BLAME(status, "%s, page %d", name, job->reader.page + 1);
    return status ? SF_BLAME(status, "%s", name) : SFUMO_OK;
}

static bool is_in_place(const sf_job *job) {
    sf_identity from = strcmp(job->input, "-") ? sf_identify(job->input)
                                               : sf_stat_stream(stdin).identity,
                to = sf_identify(job->output);
    return from.size && from.device == to.device && from.inode == to.inode;
}

sfumo_status sf_open_job(sf_job *job, FILE *input) {
    job->in_place = job->sink ? job->in_place : is_in_place(job);
    sf_reading reading = {job->options.privacy, job->options.lenient,
                          .threads = job->options.encoding.threads};
    if (job->in_place && !reading.privacy)
        reading.privacy = SF_KEEP_ALL;
    reading.keeps_types = count_stages(job->graph, &sf_op_slice) == job->graph->stage_count;
    reading.keeps_s32 = takes_s32(job->graph);
    reading.wants_srgb =
        writes_pictures(job) && (reading.privacy == SF_KEEP_NONE || assumes_srgb(job->graph));
    SF_TRY(blame_input(job, sf_reader_open(&job->reader, input, &reading)));
    job->format = job->format ? job->format : sf_format_after(job->reader.format);
    if (job->options.batch && job->reader.format->holds != SF_HOLDS_ANY_ARRAY)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "%s: --batch is for a stack in an NPY file, and this is a %s picture",
                       sf_input_name(job->input), job->reader.format->name);
    int count = job->reader.sequence.page_count;
    if (job->options.page > count)
        return SF_FAIL(SFUMO_BAD_DATA, "%s: it has no page %d, but only %d",
                       sf_input_name(job->input), job->options.page, count);
    return SFUMO_OK;
}

/* A job that is under way. */
typedef struct work {
    sf_job *job;
    sf_further_inputs further;
    sf_bands bands; /* of the current page */
    int output_count;
    sf_destination to[]; /* for each output */
} work;

static bool suits(const sfumo_plan *plan, const sfumo_tensor *inputs, const sf_usage *usage) {
    bool same = !plan->needs && sf_same_usage(&plan->program.usage, usage);
    for (int i = 0; i < plan->program.input_count; i++)
        same = same && sf_same_shape(&inputs[i], &plan->given[i]);
    return same;
}

static void describe_usage(const sf_job *job, sf_usage *usage) {
    const sf_image *page = &job->reader.image;
    usage->meaning = sf_meaning_of(page);
    usage->from_picture = page->is_picture;
    usage->between_pictures = page->is_picture && writes_pictures(job);
    usage->batch = job->options.batch;
}

/* A pipe could not take back the bands before a failure. */
static sfumo_status choose_bands(work *work, sf_usage usage) {
    const sf_job *job = work->job;
    const sf_destination *to = work->to;
    work->bands = (sf_bands){0};
    if (sf_gives_table(job->graph, 0) || !strcmp(job->output, "-") ||
        sf_stat(job->output).kind > SF_REGULAR_FILE)
        return SFUMO_OK;
    describe_usage(job, &usage);
    return sf_choose_bands(job->graph, &job->reader, &usage, to->named.format, &work->bands);
}

static sfumo_status need_device(sf_job *job) {
    return job->device ? SFUMO_OK : job->hooks->open_device(job->user, &job->device);
}

/* Plans the first band of a page that is streamed, and otherwise all of it. */
static sfumo_status make_plan(sf_job *job, const sf_bands *bands, sf_usage *usage) {
    sfumo_plan *old = job->plan;
    describe_usage(job, usage);
    if (!bands->rows)
        sf_study_input(job->graph, &job->reader.image.pixels, usage);
    /* Until auto has started a GPU, each page counts towards that. */
    bool settled = old && (!job->device->backend->choose || sf_has_own_memory(old->device));
    if (settled && !bands->rows && suits(old, job->inputs, usage))
        return SFUMO_OK;
    sf_early_read read = {0};
    if (!old && !bands->rows && !job->shares_memory)
        sf_start_early_read(&read, job);
    sfumo_status status = need_device(job);
    if (status)
        return sf_end_early_read(&read, status);
    double start = sf_now();
    sfumo_plan_free(old);
    status = sf_plan_create(job->device, job->graph,
                            (sf_part){0, job->graph->stage_count, .region = bands->first},
                            job->inputs, usage, &job->plan);
    SF_TRY(blame_input(job, sf_end_early_read(&read, status)));
    CALL(job, planned, job->plan, start);
    return SFUMO_OK;
}

static sfumo_status read_page(sf_job *job) {
    double start = sf_now();
    SF_TRY(blame_input(job, sf_read_page(&job->reader)));
    job->inputs[0] = job->reader.image.pixels;
    CALL(job, timed, "decode", job->reader.format->name, start,
         (double)sf_packed_size(job->inputs));
    return SFUMO_OK;
}

/* All that can be refused is, before the pixels are read; unless they are read early, or the plan
 * depends on them. */
static sfumo_status prepare(work *work, int page) {
    sf_job *job = work->job;
    const sf_image *image = &job->reader.image;
    sf_usage usage = {0};
    SF_TRY(blame_input(job, sf_go_to_page(&job->reader, page)));
    job->inputs[0] = image->pixels;
    SF_TRY(sf_read_further(&work->further, image, page, job->inputs, &usage));
    SF_TRY(blame_input(job, choose_bands(work, usage)));
    if (!work->bands.rows && (sf_hides_white(image->pixels.type) || image->meaning.opaque))
        SF_TRY(read_page(job));
    SF_TRY(make_plan(job, &work->bands, &usage));
    for (int i = 0; i < work->output_count; i++)
        SF_TRY(sf_prepare_page(&work->to[i]));
    return SFUMO_OK;
}

static bool uses_spare(const work *work) {
    return work->job->spare && work->output_count == 1 && !work->to->table;
}

static void reserve(const work *work, int64_t bytes) {
    int64_t encoder_bytes = 0;
    for (const sf_destination *to = work->to; to < work->to + work->output_count; to++)
        if (!to->table)
            encoder_bytes +=
                to->named.format->encoder->bytes_per_sample * sf_elements(&to->result.pixels);
    CALL(work->job, reserve, bytes, encoder_bytes);
}

static sfumo_status make_room(const work *work) {
    sf_job *job = work->job;
    int64_t held = 0, wanted = 0;
    for (int i = 0; i < job->graph->input_count; i++)
        *(job->inputs[i].data ? &held : &wanted) += sf_packed_size(&job->inputs[i]);
    for (int i = 0; i < work->output_count; i++)
        wanted += sf_packed_size(&work->to[i].result.pixels);
    if (uses_spare(work)) {
        sf_fit_spare(job->spare, sf_packed_size(&work->to->result.pixels));
        held += job->spare->size;
        wanted -= job->spare->size ? sf_packed_size(&work->to->result.pixels) : 0;
    }
    reserve(work, held + wanted);
    return blame_input(job, sf_check_memory((double)wanted));
}

static sfumo_status write_results(work *work, const sfumo_tensor *results, bool is_last) {
    sf_job *job = work->job;
    double start = sf_now(), bytes = 0;
    const sf_format_info *format = NULL;
    for (sf_destination *to = work->to; to < work->to + work->output_count; to++) {
        const sfumo_tensor *pixels = &results[to->index];
        if (to->table) {
            SF_TRY(sf_add_table(to, pixels));
            format = format || !is_last || job->tables ? format : to->named.format;
            continue;
        }
        to->result.pixels = *pixels;
        sfumo_status status = sf_begin_page(to, is_last);
        if (status || (status = sf_write_rows(&to->writer, pixels)))
            return SF_BLAME(status, "%s", to->path.text);
        bytes += (double)sf_packed_size(pixels);
        format = format ? format : to->named.format;
    }
    SF_TRY(sf_end_pages(work->to, work->output_count, is_last));
    if (format)
        CALL(job, timed, "encode", format->name, start, bytes);
    return SFUMO_OK;
}

static sfumo_status stream_page(work *work, bool is_last) {
    sf_job *job = work->job;
    sf_destination *to = work->to;
    reserve(work, work->bands.bytes);
    SF_TRY(blame_input(job, sf_check_memory((double)work->bands.bytes)));
    SF_TRY(sf_check_in_place(to));
    double start = sf_now();
    sf_stream stream = {work->bands, job->device, job->plan, &job->reader, &to->writer, job->run};
    sfumo_status status = sf_begin_page(to, is_last);
    if (status)
        return SF_BLAME(status, "%s", to->path.text);
    if ((status = sf_run_stream(&stream)))
        return stream.writer_failed ? SF_BLAME(status, "%s", to->path.text)
                                    : blame_input(job, status);
    SF_TRY(sf_check_in_place(to)); /* damage shows only on the way */
    CALL(job, timed, "stream", to->named.format->name, start,
         (double)(sf_packed_size(job->inputs) + sf_packed_size(&to->result.pixels)));
    return sf_end_pages(to, 1, is_last);
}

static sfumo_status do_page(work *work, int page, bool is_last) {
    sf_job *job = work->job;
    SF_TRY(prepare(work, page));
    if (work->bands.rows)
        return stream_page(work, is_last);
    SF_TRY(make_room(work));
    SF_TRY(job->inputs->data ? SFUMO_OK : read_page(job));
    SF_TRY(sf_check_in_place(work->to));
    sfumo_tensor results[SF_MAX_PORTS] = {0};
    if (uses_spare(work)) {
        SF_TRY(blame_input(
            job, sf_run_to_spare(job->plan, job->inputs, &job->run, job->spare, results)));
        return write_results(work, results, is_last);
    }
    sfumo_status status =
        blame_input(job, sf_run_to_new(job->plan, job->inputs, &job->run, results));
    status = status ? status : write_results(work, results, is_last);
    sf_free_results(results);
    return status;
}

/* Prepares every output for a page of the volume, and writes it if there are results. */
static sfumo_status put_plane(work *work, sf_page_stack *volume, int page,
                              const sfumo_tensor *results) {
    sfumo_tensor planes[SF_MAX_PORTS];
    sfumo_status status = SFUMO_OK;
    sf_swap_page(volume, page, &work->job->reader);
    for (int i = 0; !status && i < work->output_count; i++)
        if (!(status = sf_prepare_page(&work->to[i])) && results)
            planes[i] = sf_page_of_result(work->job->plan, results, i, page);
    status = status ? status : sf_check_in_place(work->to);
    status = status || !results ? status : write_results(work, planes, page + 1 == volume->count);
    sf_swap_page(volume, page, &work->job->reader);
    return status;
}

static sfumo_status run_volume(work *work, sf_page_stack *volume, sfumo_tensor *results) {
    sf_job *job = work->job;
    sf_usage usage = {.between_pictures = writes_pictures(job)};
    SF_TRY(need_device(job));
    double start = sf_now();
    SF_TRY(sf_read_volume(job, &work->further, volume, &usage));
    CALL(job, timed, "decode", job->reader.format->name, start,
         (double)sf_packed_size(job->inputs));
    sfumo_plan_free(job->plan);
    start = sf_now();
    sfumo_status status =
        sf_plan_create(job->device, job->graph, (sf_part){0, job->graph->stage_count}, job->inputs,
                       &usage, &job->plan);
    if (status)
        return SF_BLAME(status, "%s", sf_input_name(job->input));
    CALL(job, planned, job->plan, start);
    SF_TRY(put_plane(work, volume, 0, NULL));
    reserve(work, (int64_t)sf_port_bytes(&job->plan->program));
    if ((status = sf_run_to_new(job->plan, job->inputs, &job->run, results)))
        return SF_BLAME(status, "%s", sf_input_name(job->input));
    for (int page = 0; page < volume->count; page++)
        SF_TRY(put_plane(work, volume, page, results));
    return SFUMO_OK;
}

static sfumo_status do_volume(work *work) {
    sf_page_stack volume = {0};
    sfumo_tensor results[SF_MAX_PORTS] = {0};
    sfumo_status status = run_volume(work, &volume, results);
    sf_free_results(results);
    sf_free_volume(&volume);
    return status;
}

static void tell_of_damage(const sf_job *job, const char *path, const sf_reader *reader) {
    char text[SF_ERROR_SIZE];
    if (*reader->damage) {
        sf_format(text, sizeof text, "%s: %s", sf_input_name(path), reader->damage);
        CALL(job, warn, text);
    }
}

static void tell_of_losses(const work *work) {
    const sf_job *job = work->job;
    char text[SF_ERROR_SIZE];
    tell_of_damage(job, job->input, &job->reader);
    for (int i = 0; i < work->further.count; i++)
        tell_of_damage(job, job->with[i].path, &work->further.files[i].reader);
    for (const sf_destination *to = work->to; to < work->to + work->output_count; to++)
        if (sf_describe_loss(to, text, sizeof text))
            CALL(job, warn, text);
}

static sfumo_status do_pages(work *work) {
    sf_job *job = work->job;
    for (int i = 0; i < work->output_count; i++)
        SF_TRY(sf_choose_destination(job, i, &work->to[i]));
    SF_TRY(sf_open_further(&work->further, job->graph, job->with, &job->reader.options,
                           job->reader.sequence.page_count));
    int first = SF_MAX(job->options.page - 1, 0), end = first + sf_job_pages(job);
    if (sf_takes_volume(job))
        SF_TRY(do_volume(work));
    else
        for (int page = first; page < end; page++)
            SF_TRY(do_page(work, page, page + 1 == end));
    tell_of_losses(work);
    return SFUMO_OK;
}

sfumo_status sf_run_job(sf_job *job) {
    int count = job->graph->further_count + 1;
    work *work = calloc(1, sizeof *work + (size_t)count * sizeof *work->to);
    if (!work)
        return SF_OUT_OF_MEMORY();
    work->job = job;
    work->output_count = count;
    sfumo_status status = do_pages(work);
    for (int i = 0; status && i < count; i++)
        sf_discard_destination(&work->to[i], status);
    for (int i = 0; i < count; i++)
        sf_free_table_file(&work->to[i].own);
    sf_close_further(&work->further);
    free(work);
    return status;
}

sfumo_status sf_run_whole_job(sf_job *job) {
    FILE *stream;
    sfumo_status status = sf_input_open(job->input, &stream);
    if (status)
        return SF_BLAME(status, "%s", job->input);
    if (!(status = sf_open_job(job, stream)))
        status = sf_run_job(job);
    sf_reader_close(&job->reader);
    sf_input_close(stream);
    return status;
}
