/* A pipeline is checked in segments: runs of exact stages, which must give the reference's bytes,
 * and networks, which have a tolerance. Both sides start each segment from the device's own result
 * so far, so a network's small errors are not magnified by the stages after it. */
#include "check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/copy.h"

#define MOST_REFERENCE_FLOPS 8e9 /* a few seconds */

enum { WINDOW = 8, MAX_WINDOWS = 9 }; /* the side is in input pixels */

typedef struct answer {
    struct answer *next;
    uint64_t question;
    sfumo_tensor result;
} answer;

typedef struct segment {
    checker *checker;
    sfumo_device *device;
    sf_part part;
    const sfumo_tensor *input; /* packed */
    sfumo_tensor result;       /* the device's */
    int layers, reach;         /* 0 unless it is a network */
    int tile_width, tile_height;
    double flops;
    bool half;
} segment;

/* The result belongs to the checker. */
static sfumo_status ask_reference(checker *checker, sf_part part, const sfumo_tensor *input,
                                  const sfumo_tensor **result) {
    sf_shape_text shape = sf_describe(input);
    uint64_t question =
        sf_hash(sf_hash(SF_HASH_SEED, &part, sizeof part), shape.text, strlen(shape.text));
    question = sf_hash(question, sf_origin(input), (size_t)sf_packed_size(input));
    answer *found = checker->answers;
    while (found && found->question != question)
        found = found->next;
    if (!found) {
        if (!(found = calloc(1, sizeof *found)))
            return SF_OUT_OF_MEMORY();
        found->next = checker->answers;
        checker->answers = found;
        SF_TRY(run_part(checker->reference, checker->graph, part, input, &found->result));
        found->question = question;
    }
    *result = &found->result;
    return SFUMO_OK;
}

void forget_answers(checker *checker) {
    for (answer *known; (known = checker->answers);) {
        checker->answers = known->next;
        free(known->result.data);
        free(known);
    }
}

static sfumo_status pack(const sfumo_tensor *from, sfumo_tensor *packed) {
    *packed = sf_packed(from);
    SF_TRY(sf_allocate_host(packed));
    sf_copy_host(from, packed);
    return SFUMO_OK;
}

static double tolerance_of(const segment *segment, double white, bool integers) {
    return segment->layers ? fmax(white * (segment->half ? 2 / 255.0 : 1e-4), integers) : 0;
}

/* The window of input pixels around an output position, and a crop with all that it depends on. */
static sfumo_status crop_around(const segment *segment, int64_t x, int64_t y, area *window,
                                sfumo_tensor *crop) {
    sfumo_tensor view = *segment->input;
    int64_t scale = sf_width(&segment->result) / sf_width(&view), centre[] = {y, x}, at[2], size[2],
            skip[2];
    for (int axis = 0; axis < 2; axis++) {
        size[axis] = SF_MIN(WINDOW, view.shape[axis]);
        at[axis] = sf_clamp(centre[axis] / scale - WINDOW / 2, 0, view.shape[axis] - size[axis]);
        skip[axis] = SF_MIN(segment->reach, at[axis]);
        view.offset += (at[axis] - skip[axis]) * view.strides[axis];
        view.shape[axis] =
            SF_MIN(size[axis] + segment->reach, view.shape[axis] - at[axis]) + skip[axis];
    }
    *window = (area){at[1] * scale,   at[0] * scale,   size[1] * scale,
                     size[0] * scale, skip[1] * scale, skip[0] * scale};
    return pack(&view, crop);
}

/* A seam between tiles, or anywhere if there is one tile. */
static int64_t pick_seam(uint64_t *seed, int64_t length, int64_t tile) {
    uint64_t seams = (uint64_t)((length - 1) / tile), pick = sf_random(seed);
    return seams ? (int64_t)(pick % seams + 1) * tile : (int64_t)(pick % (uint64_t)length);
}

static sfumo_status compare_windows(const segment *segment, verdict *verdict,
                                    const sfumo_tensor *picture) {
    int64_t width = sf_width(&segment->result), height = sf_height(&segment->result);
    for (uint64_t n = 0, seed = 1; n < MAX_WINDOWS; n++, verdict->windows++) {
        /* Four corners, a vertical seam, a horizontal one, a crossing, and two anywhere. */
        int64_t x = pick_seam(&seed, width, n == 4 || n == 6 ? segment->tile_width : width);
        int64_t y = pick_seam(&seed, height, n == 5 || n == 6 ? segment->tile_height : height);
        const sfumo_tensor *expected;
        sfumo_tensor crop;
        area window;
        SF_TRY(crop_around(segment, n < 4 ? (n & 1 ? width : 0) : x,
                           n < 4 ? (n & 2 ? height : 0) : y, &window, &crop));
        sfumo_status status = ask_reference(segment->checker, segment->part, &crop, &expected);
        free(crop.data);
        SF_TRY(status);
        compare_area(&segment->result, expected, window, verdict, picture);
    }
    return SFUMO_OK;
}

static void compare_whole(const sfumo_tensor *got, const sfumo_tensor *expected, verdict *verdict,
                          const sfumo_tensor *picture) {
    area whole = area_of(got); /* tables of corners can differ in length */
    whole.height = SF_MIN(whole.height, area_of(expected).height);
    compare_area(got, expected, whole, verdict, picture);
    verdict->differing += llabs(sf_elements(got) - sf_elements(expected));
    verdict->mismatch |= !sf_same_shape(got, expected);
}

static double largest_feature(const sfumo_tensor *features) {
    double largest = 1;
    for (int64_t i = 0; i < sf_elements(features); i++)
        largest = fmax(largest, fabsf(((const float *)features->data)[i]));
    return largest;
}

static sfumo_status diverges(const segment *segment, sf_part part, const sfumo_tensor *input,
                             bool *differs) {
    const sfumo_tensor *expected;
    sfumo_tensor got;
    SF_TRY(ask_reference(segment->checker, part, input, &expected));
    sfumo_status status = run_part(segment->device, segment->checker->graph, part, input, &got);
    if (!status) {
        verdict verdict = {
            .tolerance = part.layers ? tolerance_of(segment, largest_feature(expected), false) : 0};
        compare_whole(&got, expected, &verdict, NULL);
        *differs = verdict.mismatch;
    }
    free(got.data);
    return status;
}

/* Runs ever more of the segment, on a crop around the first error if it is a network. */
static sfumo_status find_cause(const segment *segment, verdict *verdict) {
    sfumo_tensor crop = {0};
    sf_part part = {segment->part.first, segment->layers ? 1 : 0};
    int *length = segment->layers ? &part.layers : &part.count;
    if (segment->layers)
        SF_TRY(crop_around(segment, verdict->first->x, verdict->first->y, &(area){0}, &crop));
    sfumo_status status = SFUMO_OK;
    bool differs = false;
    while (!status && !differs && *length < SF_MAX(segment->layers, segment->part.count)) {
        ++*length;
        status = diverges(segment, part, segment->layers ? &crop : segment->input, &differs);
    }
    free(crop.data);
    int stage = part.first + part.count;
    size_t at =
        (size_t)sf_format(verdict->cause, sizeof verdict->cause, "first diverges at stage %d (%s)",
                          stage, segment->checker->graph->stages[stage - 1].op->name);
    if (segment->layers)
        sf_format(verdict->cause + at, sizeof verdict->cause - at,
                  differs ? ", layer %d"
                          : ", though its %d layers agree on a crop: suspect tiles or alpha",
                  part.layers);
    return status;
}

static sfumo_status run_segment(segment *segment) {
    sfumo_plan *plan;
    SF_TRY(sf_plan_create(segment->device, segment->checker->graph, segment->part, segment->input,
                          &plan));
    sfumo_status status = run_to_new(plan, segment->input, NULL, &segment->result);
    segment->half = plan->device->feature_type == SFUMO_F16;
    for (const sf_node *node = plan->program.nodes;
         node < plan->program.nodes + plan->program.node_count; node++) {
        if (node->kind == SF_TILE_LOAD) {
            segment->tile_width = node->tile.width;
            segment->tile_height = node->tile.height;
        }
    }
    segment->flops = plan->flops;
    sfumo_plan_free(plan);
    return status;
}

/* The difference picture follows the latest segment, and gathers all devices that got that far. */
static sfumo_status picture_for(checker *checker, const sfumo_tensor *result,
                                const sfumo_tensor **picture) {
    area whole = area_of(result);
    sfumo_tensor wanted =
        sfumo_picture(NULL, SFUMO_U8, SF_MAX(whole.width, 1), SF_MAX(whole.height, 1), 1, 0);
    *picture = checker->wants_picture ? &checker->picture : NULL;
    if (!*picture || sf_same_shape(&wanted, *picture))
        return SFUMO_OK;
    SF_TRY(sf_allocate_host(&wanted));
    free(checker->picture.data);
    checker->picture = wanted;
    memset(wanted.data, 0, (size_t)sf_packed_size(&wanted));
    return SFUMO_OK;
}

static sfumo_status check_segment(segment *segment, verdict *verdict) {
    const sfumo_tensor *result = &segment->result, *expected, *picture;
    SF_TRY(run_segment(segment));
    SF_TRY(picture_for(segment->checker, result, &picture));
    bool integers = !sf_is_float(result->type);
    verdict->tolerance =
        tolerance_of(segment, integers ? sf_types[result->type].high : 1, integers);
    if (segment->layers && !segment->checker->full && segment->flops > MOST_REFERENCE_FLOPS) {
        SF_TRY(compare_windows(segment, verdict, picture));
    } else {
        SF_TRY(ask_reference(segment->checker, segment->part, segment->input, &expected));
        compare_whole(result, expected, verdict, picture);
    }
    if (!verdict->mismatch)
        return SFUMO_OK;
    segment->checker->wants_picture = false; /* it now shows the first mismatch */
    return find_cause(segment, verdict);
}

static segment segment_from(checker *checker, sfumo_device *device, int first,
                            const sfumo_tensor *input) {
    const sfumo_graph *graph = checker->graph;
    const sf_stage *stages = graph->stages + first;
    segment made = {checker, device, {first, 1}, input};
    if (stages->op->measure)
        stages->op->measure(stages->options, &made.layers, &made.reach);
    else
        while (first + made.part.count < graph->stage_count && !stages[made.part.count].op->measure)
            made.part.count++;
    return made;
}

static void merge(verdict *total, verdict part) {
    if (!part.mismatch) {
        part.compared += total->compared;
        part.differing += total->differing;
        part.windows += total->windows;
        part.largest = fmax(part.largest, total->largest);
        part.tolerance = fmax(part.tolerance, total->tolerance);
    }
    *total = part;
}

/* The segments agree with the reference; the whole plan must agree with the segments. */
static sfumo_status check_joined(checker *checker, sfumo_device *device, const sfumo_tensor *input,
                                 const sfumo_tensor *in_segments, verdict *total) {
    sfumo_tensor joined;
    verdict part = {.cause = "the whole pipeline differs from its stages run one by one"};
    sfumo_status status =
        run_part(device, checker->graph, (sf_part){0, checker->graph->stage_count}, input, &joined);
    if (!status)
        compare_whole(&joined, in_segments, &part, NULL);
    if (part.mismatch)
        *total = part;
    free(joined.data);
    return status;
}

sfumo_status check_device(checker *checker, sfumo_device *device, const sfumo_tensor *input,
                          verdict *total) {
    sfumo_tensor current;
    *total = (verdict){0};
    sfumo_status status = pack(input, &current);
    int segments = 0;
    for (int first = 0; !status && !total->mismatch && first < checker->graph->stage_count;
         segments++) {
        segment next = segment_from(checker, device, first, &current);
        verdict part = {0};
        status = check_segment(&next, &part);
        merge(total, part);
        free(current.data);
        current = next.result;
        first += next.part.count;
    }
    if (!status && !total->mismatch && segments > 1 && !device->backend->choose)
        status = check_joined(checker, device, input, &current, total);
    free(current.data);
    return status;
}
