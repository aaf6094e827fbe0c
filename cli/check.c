/* A pipeline is checked in segments: runs of exact stages, which must give the reference's bytes,
 * and networks, which have a tolerance. Both sides start each segment from the device's own result
 * so far, so a network's small errors are not magnified by the stages after it. */
#include "check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "base/text.h"
#include "stages/stages.h"

#define MOST_REFERENCE_FLOPS 8e9 /* a few seconds */

enum { WINDOW = 16, WINDOWS = 9 /* output pixels */, CROP = 32 /* input pixels */ };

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
    sf_usage usage;
    sfumo_tensor result; /* the device's */
    sfumo_plan *plan;
    const sf_tiling *network; /* the plan's largest, or NULL */
} segment;

/* The result belongs to the checker. */
static sfumo_status ask_reference(const segment *segment, sf_part part, const sfumo_tensor *input,
                                  const sfumo_tensor **result) {
    checker *checker = segment->checker;
    sf_shape_text shape = sf_describe(input);
    uint64_t question = sf_hash(sf_hash(SF_HASH_SEED, &part, offsetof(sf_part, windows)),
                                shape.text, strlen(shape.text));
    question = sf_hash(question, part.windows, (size_t)part.window_count * sizeof *part.windows);
    question = sf_hash(question, sf_origin(input), (size_t)sf_packed_size(input));
    answer *found = checker->answers;
    while (found && found->question != question)
        found = found->next;
    if (!found) {
        if (!(found = calloc(1, sizeof *found)))
            return SF_OUT_OF_MEMORY();
        found->next = checker->answers;
        checker->answers = found;
        SF_TRY(run_stages(checker->reference, checker->graph, part, &segment->usage, input,
                          &found->result));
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

static bool ends_in_table(const segment *segment) {
    return segment->checker->graph->stages[segment->part.first + segment->part.count - 1]
        .op->yields_table;
}

static double tolerance_of(const segment *segment, double white, bool integers) {
    if (!segment->network)
        return 0;
    return fmax(white * (segment->network->type == SFUMO_F16 ? 2 / 255.0 : 1e-4), integers);
}

/* Makes a packed copy of the input: for a picture, only of the part around a pixel of the result.
 */
static sfumo_status crop_around(const segment *segment, int64_t x, int64_t y, sfumo_tensor *crop) {
    sfumo_tensor view = *segment->input;
    int64_t centre[] = {y, x};
    for (int axis = 0; axis < 2 && !ends_in_table(segment); axis++) {
        int64_t length = view.shape[axis], at = centre[axis] * length / segment->result.shape[axis];
        view.shape[axis] = SF_MIN(CROP, length);
        view.offset += sf_clamp(at - CROP / 2, 0, length - view.shape[axis]) * view.strides[axis];
    }
    return pack(&view, crop);
}

/* A window across a seam between tiles, or anywhere if there is one tile. */
static int pick_seam(uint64_t *seed, int length, int tile) {
    uint64_t seams = (uint64_t)((length - 1) / tile), pick = sf_random(seed);
    return (seams ? (int)(pick % seams + 1) * tile : (int)(pick % (uint64_t)length)) - WINDOW / 2;
}

static sfumo_status compare_windows(const segment *segment, verdict *verdict,
                                    const sfumo_tensor *picture) {
    const int *tile = segment->network->passes[segment->network->pass_count - 1].side;
    sf_bounds windows[WINDOWS];
    uint64_t seed = 1;
    /* Four corners, a horizontal seam, a vertical one, a crossing, and two anywhere. */
    for (int n = 0; n < WINDOWS; n++) {
        windows[n] = (sf_bounds){.size = {1, 1}};
        for (int axis = SF_Y; axis <= SF_X; axis++) {
            int length = (int)segment->result.shape[axis - SF_Y], size = SF_MIN(WINDOW, length);
            int from =
                n < 4 ? (n >> (axis - SF_Y) & 1) * length
                      : pick_seam(&seed, length, n == 2 + axis || n == 6 ? tile[axis] : length);
            windows[n].from[axis] = (int)sf_clamp(from, 0, length - size);
            windows[n].size[axis] = size;
        }
    }
    sf_part part = segment->part;
    part.windows = windows;
    part.window_count = verdict->windows = WINDOWS;
    const sfumo_tensor *expected;
    SF_TRY(ask_reference(segment, part, segment->input, &expected));
    for (const sf_bounds *box = windows; box < windows + WINDOWS; box++)
        compare_area(&segment->result, expected,
                     (area){box->from[SF_X], box->from[SF_Y], box->size[SF_X], box->size[SF_Y]},
                     verdict, picture);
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

/* The size that a network's errors are measured against. */
static double white_of(const segment *segment, sf_part part, const sfumo_tensor *expected) {
    const sf_tones *tones = &segment->plan->program.tones;
    return segment->network && (part.layers || ends_in_table(segment))
               ? largest_feature(expected)
               : tones->white - tones->black;
}

static sfumo_status compare_runs(const segment *segment, sf_part part, const sfumo_tensor *input,
                                 verdict *verdict) {
    const sfumo_tensor *expected;
    sfumo_tensor got;
    SF_TRY(ask_reference(segment, part, input, &expected));
    sfumo_status status =
        run_stages(segment->device, segment->checker->graph, part, &segment->usage, input, &got);
    verdict->tolerance =
        tolerance_of(segment, white_of(segment, part, expected), !sf_is_float(expected->type));
    if (!status)
        compare_whole(&got, expected, verdict, NULL);
    free(got.data);
    return status;
}

/* Runs ever more of a network, on a crop around the first error. */
static sfumo_status find_layer(const segment *segment, verdict *verdict) {
    sfumo_tensor crop;
    sf_heap heap = {0};
    sf_program program = {&heap, .usage = segment->usage};
    SF_TRY(crop_around(segment, verdict->first->x, verdict->first->y, &crop));
    sfumo_status status = sf_lower(segment->checker->graph, segment->part, &crop, &program);
    const sf_network *network = status ? &(sf_network){0} : &sf_main_network(&program)->network;
    struct verdict found = {0};
    sf_part part = segment->part;
    while (!status && !found.mismatch && ++part.layers < network->count)
        status = compare_runs(segment, part, &crop, &found);
    size_t at = strlen(verdict->cause);
    if (found.mismatch)
        sf_format(verdict->cause + at, sizeof verdict->cause - at, ", in %s",
                  network->layers[part.layers - 1].name);
    else
        sf_format(verdict->cause + at, sizeof verdict->cause - at,
                  ", though its layers agree on a crop: suspect tiles or alpha");
    sf_make_printable(verdict->cause);
    sf_heap_free(&heap);
    free(crop.data);
    return status;
}

static sfumo_status find_cause(const segment *segment, verdict *verdict) {
    sf_part part = {segment->part.first, 1};
    for (struct verdict found = {0}; part.count < segment->part.count; part.count++) {
        SF_TRY(compare_runs(segment, part, segment->input, &found));
        if (found.mismatch)
            break;
    }
    int stage = part.first + part.count;
    sf_format(verdict->cause, sizeof verdict->cause, "first diverges at stage %d (%s)", stage,
              segment->checker->graph->stages[stage - 1].op->name);
    return segment->network ? find_layer(segment, verdict) : SFUMO_OK;
}

static sfumo_status run_segment(segment *segment) {
    SF_TRY(sf_plan_create(segment->device, segment->checker->graph, segment->part, segment->input,
                          &segment->usage, &segment->plan));
    segment->network = sf_main_tiling(segment->plan);
    return sf_run_to_new(segment->plan, segment->input, NULL, &segment->result);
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
    bool in_full = !segment->network || segment->checker->full ||
                   segment->plan->flops < MOST_REFERENCE_FLOPS || ends_in_table(segment);
    if (in_full) {
        SF_TRY(ask_reference(segment, segment->part, segment->input, &expected));
        verdict->tolerance = tolerance_of(segment, white_of(segment, segment->part, expected),
                                          !sf_is_float(result->type));
        compare_whole(result, expected, verdict, picture);
    } else if (segment->network->pass_count > 1) { /* with a mean, any window needs all the input */
        sfumo_tensor crop;
        SF_TRY(crop_around(segment, sf_width(result) / 2, sf_height(result) / 2, &crop));
        sfumo_status status = compare_runs(segment, segment->part, &crop, verdict);
        free(crop.data);
        SF_TRY(status);
        verdict->cropped = true;
    } else {
        verdict->tolerance = tolerance_of(segment, white_of(segment, segment->part, result),
                                          !sf_is_float(result->type));
        SF_TRY(compare_windows(segment, verdict, picture));
    }
    if (!verdict->mismatch)
        return SFUMO_OK;
    segment->checker->wants_picture = false; /* it now shows the first mismatch */
    return find_cause(segment, verdict);
}

static segment segment_from(checker *checker, sfumo_device *device, int first,
                            const sfumo_tensor *input, sf_usage usage) {
    const sfumo_graph *graph = checker->graph;
    const sf_stage *stages = graph->stages + first;
    segment made = {checker, device, {first, 1}, input, usage};
    while (!stages->op->is_network && first + made.part.count < graph->stage_count &&
           !stages[made.part.count].op->is_network)
        made.part.count++;
    return made;
}

static void merge(verdict *total, verdict part) {
    if (!part.mismatch) {
        part.compared += total->compared;
        part.differing += total->differing;
        part.windows += total->windows;
        part.cropped |= total->cropped;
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
        run_stages(device, checker->graph, (sf_part){0, checker->graph->stage_count},
                   &checker->usage, input, &joined);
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
    SF_TRY(sf_refuse_drawing(checker->graph));
    sfumo_status status = pack(input, &current);
    int segments = 0;
    sf_usage usage = checker->usage;
    for (int first = 0; !status && !total->mismatch && first < checker->graph->stage_count;
         segments++) {
        segment next = segment_from(checker, device, first, &current, usage);
        verdict part = {0};
        status = check_segment(&next, &part);
        if (next.plan) {
            usage.meaning = next.plan->program.meaning;
            usage.tones = next.plan->program.tones;
        }
        sfumo_plan_free(next.plan);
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
