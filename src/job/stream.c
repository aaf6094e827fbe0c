#include "job/stream.h"

#include "run/share.h"

/* Rows of the input, from `top` down to the reader's row at the time. */
typedef struct window {
    sfumo_tensor rows;
    int64_t top;
} window;

/* Reading or writing one band, beside the thread that computes. */
typedef struct errand {
    sfumo_status (*work)(const struct errand *errand);
    sf_stream *stream;
    window *window;             /* to read into */
    const struct window *above; /* the band before */
    sfumo_rect needs;
    sfumo_tensor result; /* to write */

    sf_thread thread;
    bool has_thread;
    sfumo_status status;
    char error[SF_ERROR_SIZE];
} errand;

/* Rows that no band needs are decoded too, so that damage there is not passed over. */
static sfumo_status skip_to(sf_reader *reader, int64_t row, const sfumo_tensor *room) {
    while (reader->row < row)
        SF_TRY(sf_read_rows(reader, room->data, SF_MIN(room->shape[0], row - reader->row)));
    return SFUMO_OK;
}

static sfumo_status read_band(const errand *errand) {
    sf_reader *reader = errand->stream->reader;
    window *window = errand->window;
    int64_t unit = SF_MAX(reader->stored.band_rows, 1), each = window->rows.strides[0];
    int64_t end = SF_MIN(sf_round_up(errand->needs.y + errand->needs.height, unit),
                         sf_row_count(&reader->unturned));
    SF_TRY(skip_to(reader, errand->needs.y / unit * unit, &window->rows));
    window->top = SF_MIN(errand->needs.y, reader->row);
    int64_t kept = reader->row - window->top;
    if (kept)
        memcpy(window->rows.data,
               sf_origin(&errand->above->rows) + (window->top - errand->above->top) * each,
               (size_t)(kept * each));
    return end > reader->row
               ? sf_read_rows(reader, sf_origin(&window->rows) + kept * each, end - reader->row)
               : SFUMO_OK;
}

static sfumo_status write_band(const errand *errand) {
    return sf_write_rows(errand->stream->writer, &errand->result);
}

static void *do_errand(void *argument) {
    errand *errand = argument;
    if ((errand->status = errand->work(errand)))
        sf_format(errand->error, sizeof errand->error, "%s", sfumo_error());
    return NULL;
}

static void start(errand *errand) {
    errand->has_thread = errand->work && errand->stream->device->options.threads > 1 &&
                         sf_thread_start(&errand->thread, do_errand, errand);
    if (errand->work && !errand->has_thread)
        do_errand(errand);
}

/* Gives the earlier failure, if there is one. */
static sfumo_status finish(errand *errand, sfumo_status earlier) {
    if (errand->has_thread)
        sf_thread_join(errand->thread);
    return earlier || !errand->status ? earlier : SF_FAIL(errand->status, "%s", errand->error);
}

/* ---- Computing ---- */

static const sf_program *whole_of(const sf_stream *stream) {
    return &stream->first->lowering->program;
}

/* A band without transparent pixels is spared the work of weighing them. */
static sfumo_status plan_band(const sf_stream *stream, sfumo_rect band, const sfumo_tensor *input,
                              sfumo_plan **plan) {
    const sfumo_plan *first = stream->first;
    sf_usage usage = first->program.usage;
    usage.meaning.all_opaque = usage.meaning.opaque && !sf_main_network(&first->program) &&
                               sf_is_all_opaque(input, usage.meaning.opaque);
    sf_part part = first->part;
    part.region = band;
    return sf_plan_create(stream->device, first->graph, part, first->given, &usage, plan);
}

static sfumo_status compute(const sf_stream *stream, sfumo_rect band, const window *window,
                            const sfumo_tensor *result) {
    sfumo_rect needs;
    SF_TRY(sf_find_needs(whole_of(stream), band, &needs));
    needs.y -= window->top;
    sfumo_tensor input = sf_crop(window->rows, needs);
    sfumo_plan *plan;
    SF_TRY(plan_band(stream, band, &input, &plan));
    double height = (double)whole_of(stream)->output->tensor.shape[0];
    sf_share share = {&stream->options, (double)band.y / height, (double)band.height / height};
    sfumo_run_options options = sf_options_for(&share);
    sfumo_status status = sf_plan_run(plan, &input, result, &options);
    sfumo_plan_free(plan);
    return status;
}

/* ---- The three at once ---- */

typedef struct buffers {
    window windows[2];
    sfumo_tensor results[2];
} buffers;

static sfumo_rect band_number(const sf_stream *stream, int64_t index) {
    return sf_band_at(whole_of(stream), stream->bands.rows, index * stream->bands.rows);
}

static sfumo_tensor result_number(const sf_stream *stream, const buffers *buffers, int64_t index) {
    sfumo_tensor result = buffers->results[index % 2];
    result.shape[0] = band_number(stream, index).height;
    return result;
}

/* Reads band `step`, computes the one before, and writes the one before that. */
static sfumo_status take_step(sf_stream *stream, buffers *buffers, int64_t step, int64_t count) {
    window *above = &buffers->windows[(step + 1) % 2];
    errand reading = {step < count ? read_band : NULL, stream, &buffers->windows[step % 2], above},
           writing = {step >= 2 ? write_band : NULL, stream};
    if (reading.work)
        SF_TRY(sf_find_needs(whole_of(stream), band_number(stream, step), &reading.needs));
    if (writing.work)
        writing.result = result_number(stream, buffers, step - 2);
    start(&reading);
    start(&writing);
    sfumo_status status = SFUMO_OK;
    if (step >= 1 && step <= count) {
        sfumo_tensor result = result_number(stream, buffers, step - 1);
        status = compute(stream, band_number(stream, step - 1), above, &result);
    }
    status = finish(&reading, status);
    bool was_sound = !status;
    status = finish(&writing, status);
    stream->writer_failed = was_sound && status;
    return status;
}

static sfumo_status allocate(const sf_stream *stream, buffers *buffers) {
    for (int i = 0; i < 2; i++) {
        sfumo_tensor *rows = &buffers->windows[i].rows, *result = &buffers->results[i];
        *rows = sf_packed(&stream->reader->unturned);
        rows->shape[0] = stream->bands.held_rows;
        *result = sf_packed(&whole_of(stream)->output->tensor);
        result->shape[0] = stream->bands.rows;
        SF_TRY(sf_allocate_host(rows));
        SF_TRY(sf_allocate_host(result));
    }
    return SFUMO_OK;
}

sfumo_status sf_run_stream(sf_stream *stream) {
    buffers buffers = {0};
    int64_t count = sf_ceil_div(whole_of(stream)->output->tensor.shape[0], stream->bands.rows);
    sfumo_status status = allocate(stream, &buffers);
    for (int64_t step = 0; step < count + 2 && !status; step++)
        status = take_step(stream, &buffers, step, count);
    if (!status)
        status = skip_to(stream->reader, sf_row_count(&stream->reader->unturned),
                         &buffers.windows->rows);
    for (int i = 0; i < 2; i++) {
        free(buffers.windows[i].rows.data);
        free(buffers.results[i].data);
    }
    return status;
}
