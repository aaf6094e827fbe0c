#include "verify/segment.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/copy.h"
#include "base/text.h"

/* What the reference is given to do: seconds of work, at most some tens. */
#define WHOLE_FLOPS 8e9
#define WINDOWS_FLOPS 6e10
#define CROP_FLOPS 2e10

enum { WINDOW = 16, WINDOWS = 9 /* output pixels */, CROP = 32 /* input pixels */ };

typedef struct sf_answer {
    struct sf_answer *next;
    uint64_t question;
    sfumo_tensor results[SF_MAX_PORTS];
} sf_answer;

static uint64_t question_for(const sf_segment *segment, sf_part part, const sfumo_tensor *inputs) {
    const sfumo_graph *graph = segment->graph;
    int view[] = {graph->stage_count, graph->latest.stage, graph->latest.port,
                  graph->further_count};
    uint64_t hash =
        sf_hash(sf_hash(SF_HASH_SEED, view, sizeof view), &part, offsetof(sf_part, windows));
    hash = sf_hash(hash, part.windows, (size_t)part.window_count * sizeof *part.windows);
    for (const sfumo_tensor *input = inputs; input < inputs + graph->input_count; input++) {
        sf_shape_text shape = sf_describe(input);
        hash = sf_hash(hash, shape.text, strlen(shape.text));
        hash = sf_hash(hash, sf_origin(input), (size_t)sf_packed_size(input));
    }
    return hash;
}

/* The results belong to the checker. */
static sfumo_status ask_reference(const sf_segment *segment, sf_part part,
                                  const sfumo_tensor *inputs, const sfumo_tensor **results) {
    sf_checker *checker = segment->checker;
    uint64_t question = question_for(segment, part, inputs);
    sf_answer *found = checker->answers;
    while (found && found->question != question)
        found = found->next;
    if (!found) {
        if (!(found = calloc(1, sizeof *found)))
            return SF_OUT_OF_MEMORY();
        found->next = checker->answers;
        checker->answers = found;
        SF_TRY(sf_run_part(checker->reference, segment->graph, part, &segment->usage, inputs,
                           &segment->checker->run, found->results));
        found->question = question;
    }
    *results = found->results;
    return SFUMO_OK;
}

void sf_forget_answers(sf_checker *checker) {
    for (sf_answer *known; (known = checker->answers);) {
        checker->answers = known->next;
        sf_free_results(known->results);
        free(known);
    }
}

sfumo_status sf_pack(const sfumo_tensor *from, sfumo_tensor *packed) {
    *packed = sf_packed(from);
    SF_TRY(sf_allocate_host(packed));
    sf_copy_host(from, packed);
    return SFUMO_OK;
}

/* Whether one of a part's outputs is a table. */
static bool is_table(const sf_segment *segment, sf_part part, int output) {
    const sfumo_graph *graph = segment->graph;
    int end = part.first + part.count;
    return sf_table_of(graph, output                      ? graph->further[output - 1].ref
                              : end == graph->stage_count ? graph->latest
                                                          : (sf_ref){end - 1})
        .kind;
}

static bool ends_in_table(const sf_segment *segment) {
    return is_table(segment, segment->part, 0);
}

/* Only then do windows and crops of its input and of its result go together. */
static bool is_lone_network(const sf_segment *segment) {
    return segment->network && segment->part.count == 1 && !segment->usage.batch &&
           segment->plan->program.output_count == 1 &&
           !segment->graph->stages[segment->part.first].from.port;
}

/* Makes a packed copy of the input: for a picture, only of the part around a place, which is given
 * as shares of the width and height. The dearer the network, the smaller that part. */
static sfumo_status crop_around(const sf_segment *segment, double across, double down,
                                sfumo_tensor *crop) {
    sfumo_tensor view = *segment->inputs;
    double centre[] = {down, across};
    for (int axis = 0; axis < 2 && !ends_in_table(segment); axis++) {
        double pixels = (double)sf_width(segment->inputs) * (double)sf_height(segment->inputs);
        double affordable = sqrt(CROP_FLOPS * pixels / fmax(segment->plan->flops, 1));
        int64_t length = view.shape[axis], side = (int64_t)fmin(fmax(affordable, WINDOW), CROP);
        view.shape[axis] = SF_MIN(side, length);
        view.offset += sf_clamp((int64_t)(centre[axis] * (double)length) - side / 2, 0,
                                length - view.shape[axis]) *
                       view.strides[axis];
    }
    return sf_pack(&view, crop);
}

/* A window across a seam between tiles, or anywhere if there is one tile. */
static int pick_seam(uint64_t *seed, int length, int tile) {
    uint64_t seams = (uint64_t)((length - 1) / tile), pick = sf_random(seed);
    return (seams ? (int)(pick % seams + 1) * tile : (int)(pick % (uint64_t)length)) - WINDOW / 2;
}

static sfumo_status compare_windows(const sf_segment *segment, sfumo_verdict *verdict,
                                    const sfumo_tensor *picture) {
    const int *tile = segment->network->passes[segment->network->pass_count - 1].side;
    sf_bounds windows[WINDOWS];
    uint64_t seed = 1;
    /* Four corners, a horizontal seam, a vertical one, a crossing, and two anywhere. */
    for (int n = 0; n < WINDOWS; n++) {
        windows[n] = (sf_bounds){.size = {1, 1}};
        for (int axis = SF_Y; axis <= SF_X; axis++) {
            int length = (int)segment->results->shape[axis - SF_Y], size = SF_MIN(WINDOW, length);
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
    SF_TRY(ask_reference(segment, part, segment->inputs, &expected));
    for (const sf_bounds *box = windows; box < windows + WINDOWS; box++)
        sf_compare_area(
            segment->results, expected,
            (sf_area){box->from[SF_X], box->from[SF_Y], box->size[SF_X], box->size[SF_Y]}, verdict,
            picture);
    return SFUMO_OK;
}

static double largest_feature(const sfumo_tensor *features) {
    double largest = 1;
    for (int64_t i = 0; i < sf_elements(features); i++)
        largest = fmax(largest, fabsf(((const float *)features->data)[i]));
    return largest;
}

/* Measures a network's errors against its largest value, or against white. */
static double tolerance_for(const sf_segment *segment, sf_part part, int output,
                            const sfumo_tensor *expected) {
    if (!segment->network)
        return 0;
    const sf_tones *tones = &segment->plan->program.outputs[output].tones;
    bool is_features = part.layers || is_table(segment, part, output) ||
                       (tones->is_guess && !is_lone_network(segment));
    double white = is_features && expected->type == SFUMO_F32 ? largest_feature(expected)
                                                              : tones->white - tones->black;
    double share = segment->network->in_bf16             ? 16 / 255.0 /* it has 3 bits fewer */
                   : segment->network->type == SFUMO_F16 ? 2 / 255.0
                                                         : 1e-4;
    return fmax(white * share, !sf_is_float(expected->type));
}

/* Compares the first result of a part of the segment. */
static sfumo_status compare_runs(const sf_segment *segment, sf_part part, const sfumo_tensor *first,
                                 sfumo_verdict *verdict) {
    const sfumo_tensor *expected;
    sfumo_tensor inputs[SF_MAX_PORTS] = {*first}, got[SF_MAX_PORTS] = {0};
    for (int i = 1; i < segment->graph->input_count; i++)
        inputs[i] = segment->inputs[i];
    SF_TRY(ask_reference(segment, part, inputs, &expected));
    sfumo_status status = sf_run_part(segment->device, segment->graph, part, &segment->usage,
                                      inputs, &segment->checker->run, got);
    verdict->tolerance = tolerance_for(segment, part, 0, expected);
    if (!status)
        sf_compare(got, expected, verdict, NULL);
    sf_free_results(got);
    return status;
}

/* Runs ever more of a network, on a crop around the first error. */
static sfumo_status find_layer(const sf_segment *segment, sfumo_verdict *verdict) {
    sfumo_tensor crop;
    sf_heap heap = {0};
    sf_program program = {&heap, .usage = segment->usage};
    sf_area area = sf_area_of(segment->results);
    SF_TRY(crop_around(segment, (double)verdict->first->x / (double)SF_MAX(area.width, 1),
                       (double)verdict->first->y / (double)SF_MAX(area.height, 1), &crop));
    sfumo_tensor inputs[SF_MAX_PORTS] = {crop};
    for (int i = 1; i < segment->graph->input_count; i++)
        inputs[i] = segment->inputs[i];
    sfumo_status status = sf_lower(segment->graph, segment->part, inputs, &program);
    const sf_network *network = status ? &(sf_network){0} : &sf_main_network(&program)->network;
    sfumo_verdict found = {0};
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

/* Runs ever more of the stages. `output` is the one that differs. */
static sfumo_status find_cause(const sf_segment *segment, int output, sfumo_verdict *verdict) {
    const sfumo_graph *graph = segment->graph;
    sf_part part = {segment->part.first, 1};
    sfumo_verdict found = {0};
    for (; part.count < segment->part.count; part.count++) {
        SF_TRY(compare_runs(segment, part, segment->inputs, &found));
        if (found.mismatch)
            break;
    }
    int stage = part.first + SF_MIN(part.count, segment->part.count);
    const char *name = output ? graph->further[output - 1].name : "";
    if (output && !found.mismatch)
        stage = graph->further[output - 1].ref.stage + 1;
    sf_format(verdict->cause, sizeof verdict->cause, "%s%sfirst diverges at stage %d (%s)", name,
              output ? ": " : "", stage, sf_op_of(graph, (sf_ref){stage - 1})->name);
    sf_make_printable(verdict->cause);
    return is_lone_network(segment) ? find_layer(segment, verdict) : SFUMO_OK;
}

/* The difference picture follows the latest segment, and gathers all devices that got that far. */
static sfumo_status picture_for(sf_checker *checker, const sfumo_tensor *result,
                                const sfumo_tensor **picture) {
    sf_area whole = sf_area_of(result);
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

/* The arithmetic that one window in the middle of the result depends on. */
static double flops_for_window(const sf_tiling *tiling) {
    const sf_pass *pass = &tiling->passes[tiling->pass_count - 1];
    sf_bounds window = sf_whole(tiling->network.layers[pass->target].size);
    for (int axis = SF_Y; axis <= SF_X; axis++) {
        window.from[axis] = SF_MAX(window.size[axis] - WINDOW, 0) / 2;
        window.size[axis] = SF_MIN(window.size[axis], WINDOW);
    }
    sf_find_boxes(tiling, pass, &window);
    double flops = 0;
    for (int i = 0; i <= pass->target; i++)
        flops += sf_layer_flops(&tiling->network.layers[i], tiling->boxes[i].size);
    return flops;
}

typedef enum scope { EVERYTHING, IN_WINDOWS, ON_A_CROP } scope;

static scope choose_scope(const sf_segment *segment) {
    if (!is_lone_network(segment) || segment->checker->full || segment->plan->flops < WHOLE_FLOPS ||
        ends_in_table(segment))
        return EVERYTHING;
    return segment->network->pass_count == 1 && sf_cell_count(&segment->network->network) == 1 &&
                   WINDOWS * flops_for_window(segment->network) < WINDOWS_FLOPS
               ? IN_WINDOWS
               : ON_A_CROP;
}

static sfumo_status compare_output(const sf_segment *segment, scope scope, int output,
                                   sfumo_verdict *verdict, const sfumo_tensor *picture) {
    const sfumo_tensor *result = &segment->results[output], *expected;
    if (scope == EVERYTHING) {
        SF_TRY(ask_reference(segment, segment->part, segment->inputs, &expected));
        verdict->tolerance = tolerance_for(segment, segment->part, output, &expected[output]);
        sf_area area = sf_area_of(result);
        bool fits = picture && area.width <= sf_width(picture) && area.height <= sf_height(picture);
        sf_compare(result, &expected[output], verdict, fits ? picture : NULL);
        return SFUMO_OK;
    }
    if (scope == IN_WINDOWS) {
        verdict->tolerance = tolerance_for(segment, segment->part, 0, result);
        return compare_windows(segment, verdict, picture);
    }
    sfumo_tensor crop;
    SF_TRY(crop_around(segment, 0.5, 0.5, &crop));
    sfumo_status status = compare_runs(segment, segment->part, &crop, verdict);
    free(crop.data);
    verdict->cropped = true;
    return status;
}

sfumo_status sf_check_segment(sf_segment *segment, sfumo_verdict *verdict) {
    const sfumo_tensor *picture;
    SF_TRY(sf_plan_create(segment->device, segment->graph, segment->part, segment->inputs,
                          &segment->usage, &segment->plan));
    segment->network = sf_main_tiling(segment->plan);
    scope scope = choose_scope(segment);
    if (scope == ON_A_CROP &&
        segment->checker->graph->stage_count == 1) { /* nothing reads the result */
        *segment->results = sf_plan_output(segment->plan, 0);
    } else {
        SF_TRY(sf_run_to_new(segment->plan, segment->inputs, &segment->checker->run,
                             segment->results));
    }
    SF_TRY(picture_for(segment->checker, segment->results, &picture));
    for (int output = 0; output < segment->plan->program.output_count; output++) {
        sfumo_verdict part = {0};
        SF_TRY(compare_output(segment, scope, output, &part, picture));
        sf_merge_verdicts(verdict, part);
        if (verdict->mismatch) {
            segment->checker->wants_picture = false; /* it now shows the first mismatch */
            return find_cause(segment, output, verdict);
        }
    }
    return SFUMO_OK;
}
