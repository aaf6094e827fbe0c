#include "frames.h"

#include <stdlib.h>

#include "../video.h"
#include "os/pipe.h"
#include "run/team.h"

#define MOST_BYTES (INT64_C(1) << 30) /* of all the workers' frames */

enum { MAX_WORKERS = 12, MAX_FOR_ENCODER = 6 };

typedef struct crew {
    traffic *traffic;

    sf_mutex reading;
    int64_t frames_read;
    bool ended;
    void *latest_input; /* a worker's, which takes the spare before it reads the next frame too */
    void *spare_input;

    sf_mutex writing;
    sf_condition written;
    int64_t frames_written;
    frame latest_result; /* only its out_planes and its tables */
    double first_time, first_share;
    _Atomic sfumo_status status; /* of the first frame that failed */
    char error[SF_ERROR_SIZE];
} crew;

typedef struct load {
    frame frame;
    moment moment;
    int64_t turn; /* -1 past the end */
    bool repeats;
} load;

static void swap(void **a, void **b) {
    void *was = *a;
    *a = *b, *b = was;
}

static sfumo_status read_frame(crew *crew, load *load) {
    source *source = crew->traffic->source;
    void **bytes = &load->frame.in_planes;
    sf_mutex_lock(&crew->reading);
    if (*bytes == crew->latest_input)
        swap(bytes, &crew->spare_input);
    bool found = !crew->ended && !crew->status;
    const sfumo_status status =
        found ? read_source(source, *bytes, &load->moment, &found) : SFUMO_OK;
    crew->ended |= !found || status;
    load->repeats = !crew->ended && crew->latest_input &&
                    !memcmp(*bytes, crew->latest_input, (size_t)source->bytes);
    load->turn = found || status ? crew->frames_read++ : -1;
    crew->latest_input = *bytes;
    sf_mutex_unlock(&crew->reading);
    return status;
}

static sfumo_status compute(const traffic *traffic, frame *frame) {
    if (!traffic->out_bytes)
        return find_tables(traffic->route, frame, &traffic->job->options);
    if (traffic->gives_pages &&
        !(frame->out_planes = sf_fresh_pages(frame->out_planes, (size_t)traffic->out_bytes)))
        return SF_OUT_OF_MEMORY();
    return follow_route(traffic->route, frame, &traffic->job->options);
}

/* The pace is measured from the first frame, which also waited for everything to start. */
static void tell_progress(crew *crew, const moment *moment) {
    const traffic *traffic = crew->traffic;
    const double now = sf_now(), done = share_done(traffic->source, moment);
    if (!crew->frames_written)
        crew->first_time = now, crew->first_share = done;
    const double seconds = now - crew->first_time, gained = done - crew->first_share;
    if (seconds > 0)
        show_video_progress(
            &(video_progress){sf_base_name(sf_input_name(traffic->job->input)),
                              gained > 0 ? done : 0, gained > 0 ? (1 - done) * seconds / gained : 0,
                              (double)crew->frames_written / seconds, moment->number + 1});
}

static sfumo_status put(crew *crew, load *load) {
    traffic *traffic = crew->traffic;
    frame *result = &crew->latest_result;
    if (!load->repeats) {
        swap(&result->out_planes, &load->frame.out_planes);
        sf_free_results(result->tables);
        memcpy(result->tables, load->frame.tables, sizeof result->tables);
        memset(load->frame.tables, 0, sizeof result->tables);
    }
    const sfumo_status status = traffic->put(traffic->user, &load->moment, result);
    traffic->put_failed = status;
    if (traffic->job->shows_progress)
        tell_progress(crew, &load->moment);
    return status;
}

/* Keeps the first failure. The caller holds the lock for writing. */
static void fail(crew *crew, sfumo_status status) {
    if (status && !crew->status) {
        sf_format(crew->error, sizeof crew->error, "%s", sfumo_error());
        crew->status = status;
    }
}

static void write_frame(crew *crew, load *load, sfumo_status status) {
    sf_mutex_lock(&crew->writing);
    while (crew->frames_written < load->turn)
        sf_condition_wait(&crew->written, &crew->writing);
    if (status)
        sf_prefix_error("frame %lld", (long long)load->moment.number + 1);
    else if (!crew->status)
        status = put(crew, load);
    fail(crew, status);
    crew->frames_written++;
    sf_condition_broadcast(&crew->written);
    sf_mutex_unlock(&crew->writing);
}

static sfumo_status allocate_frame(const traffic *traffic, frame *frame) {
    const route *route = traffic->route;
    sfumo_device *device = route->plan->device;
    *frame = (struct frame){*route->inputs, sf_plan_output(route->plan, 0)};
    SF_TRY(sfumo_allocate(device, SFUMO_MEMORY_PINNED, &frame->picture));
    if (traffic->out_bytes) {
        SF_TRY(sfumo_allocate(device, SFUMO_MEMORY_PINNED, &frame->result));
        if (!(frame->out_planes = sf_fresh_pages(NULL, (size_t)traffic->out_bytes)))
            return SF_OUT_OF_MEMORY();
    }
    frame->in_planes = sf_fresh_pages(NULL, (size_t)traffic->source->bytes);
    return frame->in_planes ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static void free_frame(const traffic *traffic, frame *frame) {
    sfumo_release(traffic->route->plan->device, &frame->picture);
    sfumo_release(traffic->route->plan->device, &frame->result);
    sf_drop_pages(frame->in_planes, (size_t)traffic->source->bytes);
    sf_drop_pages(frame->out_planes, (size_t)traffic->out_bytes);
}

/* Only the first worker must have its memory: the others are help. */
static void work(void *context, int64_t index, int worker) {
    (void)worker;
    crew *crew = context;
    load load = {0};
    const sfumo_status lack = allocate_frame(crew->traffic, &load.frame);
    if (lack && !index) {
        sf_mutex_lock(&crew->writing);
        fail(crew, lack);
        sf_mutex_unlock(&crew->writing);
    }
    while (!lack) {
        const sfumo_status status = read_frame(crew, &load);
        if (load.turn < 0)
            break;
        write_frame(crew, &load,
                    status || load.repeats ? status : compute(crew->traffic, &load.frame));
        sf_free_results(load.frame.tables);
    }
    free_frame(crew->traffic, &load.frame);
}

static int count_workers(const traffic *traffic) {
    const route *route = traffic->route;
    const sfumo_tensor result = sf_plan_output(route->plan, 0);
    const int64_t each = traffic->source->bytes + traffic->out_bytes +
                         sf_packed_size(route->inputs) + sf_packed_size(&result);
    const int threads = route->plan->device->options.threads;
    const int devices = sf_device_count(traffic->job->device);
    if (traffic->job->options.profile || (threads == 1 && devices == 1))
        return 1;
    const int workers =
        (int)sf_clamp(MOST_BYTES / each, 1,
                      SF_MIN(threads + 1, traffic->is_encoded ? MAX_FOR_ENCODER : MAX_WORKERS));
    return devices == 1 ? workers : workers + devices;
}

sfumo_status carry_frames(traffic *traffic) {
    crew crew = {traffic, .reading = SF_MUTEX_INITIALIZER, .writing = SF_MUTEX_INITIALIZER,
                 .written = SF_CONDITION_INITIALIZER};
    const size_t in_bytes = (size_t)traffic->source->bytes, out_bytes = (size_t)traffic->out_bytes;
    const int workers = count_workers(traffic);
    sf_thread_pool *pool = sf_thread_pool_create(workers);
    crew.spare_input = sf_fresh_pages(NULL, in_bytes);
    crew.latest_result.out_planes = out_bytes ? sf_fresh_pages(NULL, out_bytes) : NULL;
    const bool is_ready = pool && crew.spare_input && (crew.latest_result.out_planes || !out_bytes);
    if (is_ready)
        sf_thread_pool_run(pool, workers, work, &crew);
    sf_thread_pool_free(pool);
    sf_drop_pages(crew.spare_input, in_bytes);
    sf_drop_pages(crew.latest_result.out_planes, out_bytes);
    sf_free_results(crew.latest_result.tables);
    if (!is_ready)
        return SF_OUT_OF_MEMORY();
    return crew.status ? SF_FAIL(crew.status, "%s", crew.error) : SFUMO_OK;
}
