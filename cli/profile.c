#include "profile.h"

#include <stdlib.h>
#include <string.h>

typedef struct total {
    sfumo_event sum;
    int calls;
} total;

static bool is_wanted(const profile *profile) {
    return profile->command->profile || profile->command->trace;
}

static void record(void *user, const sfumo_event *event) {
    profile *profile = user;
    sfumo_event kept = *event;
    kept.name = sf_heap_copy(&profile->heap, event->name, strlen(event->name) + 1);
    kept.device = sf_heap_copy(&profile->heap, event->device, strlen(event->device) + 1);
    sfumo_event *events =
        sf_heap_grow(&profile->heap, profile->events, profile->count, sizeof kept);
    if (!kept.name || !kept.device || !events) {
        profile->incomplete = true;
        return;
    }
    profile->events = events;
    events[profile->count++] = kept;
}

sfumo_run_options profiling(profile *profile) {
    return (sfumo_run_options){.profile = is_wanted(profile) ? record : NULL, .user = profile};
}

void record_since(profile *profile, const char *what, const char *detail, double start,
                  double bytes) {
    char name[64];
    sf_format(name, sizeof name, "%s %s", what, detail);
    if (is_wanted(profile))
        record(profile, &(sfumo_event){name, "host", start, sf_now() - start, bytes});
}

static int slowest_first(const void *a, const void *b) {
    double first = ((const total *)a)->sum.seconds, second = ((const total *)b)->sum.seconds;
    return (first < second) - (first > second);
}

static void print_rate(double amount, double seconds) {
    if (amount > 0 && seconds > 0)
        fprintf(stderr, " %9.2f", amount / seconds * 1e-9);
    else
        fprintf(stderr, " %9s", "-");
}

static sfumo_status print_table(profile *profile) {
    total *totals = sf_heap_new(&profile->heap, (size_t)profile->count, sizeof *totals);
    if (!totals)
        return SF_OUT_OF_MEMORY();
    int rows = 0;
    double all = 0;
    for (const sfumo_event *event = profile->events; event < profile->events + profile->count;
         event++) {
        total *row = totals;
        while (row->calls && (strcmp(row->sum.name, event->name) != 0 ||
                              strcmp(row->sum.device, event->device) != 0))
            row++;
        rows += !row->calls++;
        row->sum = (sfumo_event){event->name,
                                 event->device,
                                 0,
                                 row->sum.seconds + event->seconds,
                                 row->sum.bytes + event->bytes,
                                 row->sum.flops + event->flops};
        all += event->seconds;
    }
    qsort(totals, (size_t)rows, sizeof *totals, slowest_first);
    fprintf(stderr, "%10s %6s %6s %9s %9s  %-12s %s\n", "ms", "share", "calls", "GB/s", "GFLOP/s",
            "device", "step");
    for (const total *row = totals; row < totals + rows; row++) {
        fprintf(stderr, "%10.3f %5.1f%% %6d", row->sum.seconds * 1e3, 100 * row->sum.seconds / all,
                row->calls);
        print_rate(row->sum.bytes, row->sum.seconds);
        print_rate(row->sum.flops, row->sum.seconds);
        fprintf(stderr, "  %-12s %s\n", row->sum.device, row->sum.name);
    }
    return SFUMO_OK;
}

/* The Trace Event Format, with the host's work on one track and the devices' on another. */
static sfumo_status write_trace(const profile *profile, const char *path) {
    sf_output output;
    SF_TRY(sf_output_open(&output, path));
    fputs("{\"displayTimeUnit\": \"ms\", \"traceEvents\": [", output.stream);
    for (int i = 0; i < profile->count; i++) {
        const sfumo_event *event = &profile->events[i];
        fputs(i ? ",\n{\"name\": " : "\n{\"name\": ", output.stream);
        print_json_string(output.stream, event->name);
        fputs(", \"cat\": ", output.stream);
        print_json_string(output.stream, event->device);
        fprintf(output.stream,
                ", \"ph\": \"X\", \"pid\": 1, \"tid\": %d, \"ts\": %.3f, \"dur\": %.3f, "
                "\"args\": {\"bytes\": %.0f, \"flops\": %.0f}}",
                strcmp(event->device, "host") ? 2 : 1,
                (event->start - profile->events->start) * 1e6, event->seconds * 1e6, event->bytes,
                event->flops);
    }
    fputs("\n]}\n", output.stream);
    return sf_output_close(&output, SFUMO_OK);
}

sfumo_status finish_profile(profile *profile) {
    const char *trace = profile->count ? profile->command->trace : NULL;
    sfumo_status status = profile->incomplete ? SF_OUT_OF_MEMORY() : SFUMO_OK;
    if (!status && profile->count && profile->command->profile)
        status = print_table(profile);
    if (!status && trace && (status = write_trace(profile, trace)))
        sf_prefix_error("%s", trace);
    sf_heap_free(&profile->heap);
    return status;
}
