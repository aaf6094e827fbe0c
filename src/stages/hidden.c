#include "stages/hidden.h"

#include <math.h>

#include "ir/arithmetic.h"
#include "ir/resample.h"
#include "ir/warp.h"
#include "stages/hidden_parts.h"

/* A sum of weights that lies this near to 1 differs from it only by rounding. */
static double slack_of(const job *job) {
    return job->code.in_doubles ? 0x1p-47 : 0x1p-18;
}

static double outside_of(const sf_node *filter) {
    return sf_in_doubles(filter) ? filter->window.wide_outside : filter->window.outside;
}

static sfumo_type unrounded_type(const sf_node *filter) {
    return sf_in_doubles(filter) ? SFUMO_F64 : SFUMO_F32;
}

/* The parts are as precise as the filter. */
static job start_for(sf_program *program, sf_mixing mixing) {
    job job = start(program, mixing.input);
    job.code.in_doubles = sf_in_doubles(&program->nodes[mixing.first]);
    return job;
}

static bool is_integer(const sf_node *node) {
    return node->kind == SF_INTEGER_SEPARABLE || node->kind == SF_BOX;
}

/* An integer mean in floats. It leaves out the division, by `total`. */
static sfumo_status emit_sums(sf_program *program, const sf_node *node, double *total) {
    int width = node->window.width, height = node->window.height;
    double *taps = sf_new_taps(program, height + width);
    if (!taps)
        return SF_OUT_OF_MEMORY();
    const sf_integer_taps *given = node->kind == SF_BOX ? NULL : &node->integer_taps;
    for (int i = 0; i < height + width; i++)
        taps[i] = !given ? 1 : i < height ? given->column[i] : given->row[i - height];
    *total = given ? ldexp(1, given->shift) : (double)width * height;
    return sf_emit_separable(program, node->window, taps, taps + height, (sf_separable){0},
                             SFUMO_F32);
}

/* How to run a stage's nodes again, on the latest result and without rounding. */
typedef struct replay {
    int first, end;
    double outside;
    bool drops_offset;
} replay;

static sfumo_status run_again(sf_program *program, replay replay, sf_value **result,
                              double *total) {
    for (int i = replay.first; i < replay.end; i++) {
        sf_node node = program->nodes[i];
        node.kind = sf_resamples(&node) ? SF_RESAMPLE : node.kind;
        node.input_count = 0;
        node.window.outside = (float)(node.window.wide_outside = replay.outside);
        if (replay.drops_offset)
            node.doubles.delta = 0;
        if (replay.drops_offset && node.kind == SF_SEPARABLE)
            node.separable.delta = 0;
        if (replay.drops_offset && node.kind == SF_DENSE)
            node.dense.delta = 0;
        if (replay.drops_offset && node.kind == SF_CONVERT)
            node.convert.offset = 0;
        SF_TRY(total && is_integer(&node)
                   ? emit_sums(program, &node, total)
                   : sf_emit(program, node, unrounded_type(&program->nodes[replay.first])));
    }
    *result = program->output;
    return SFUMO_OK;
}

/* A filter's result is missing where its centre is. A resampled one is where most of its weight is.
 */
static int lacks_mean(job *job, bool keeps_size, int c, int weight, int alpha) {
    if (!keeps_size)
        return OP(LESS, OP(ADD, weight, weight), alpha);
    return OP(OR, is_missing(job, ORIGINAL, c),
              OP(AND, OP(LESS_EQUAL, weight, NUMBER(0)), OP(LESS, NUMBER(0), alpha)));
}

/* A flat area stays exactly flat, though its weights are rounded. */
static int snap_to(job *job, int sample, int mean) {
    int no_sign = sf_literal_bits(&job->code, INT32_MAX);
    int is_near = OP(LESS, OP(AND, OP(SUBTRACT, mean, sample), no_sign),
                     OP(MULTIPLY, OP(AND, sample, no_sign), NUMBER(slack_of(job) / 4)));
    return SELECT(is_near, sample, mean);
}

/* For a small mean of bytes, floats hold the sums exactly, and so can round as its node does. */
static bool rounds_ties_up(const sf_node *filter, double total) {
    return sf_is_byte_gaussian(filter) ||
           (filter->kind == SF_BOX && filter->input->tensor.type == SFUMO_U8 &&
            total <= SF_BOX_TIES_UP_AREA);
}

/* Runs a node again on the latest result, with the parameters `warp`. */
static sfumo_status warp_again(sf_program *program, sf_node node, sf_warp warp) {
    node.input = program->output;
    node.warp = sf_heap_copy(program->heap, &warp, sizeof warp);
    return node.warp ? sf_emit(program, node, SFUMO_SAME_TYPE) : SF_OUT_OF_MEMORY();
}

/* The sample nearest to each that a resampling or a warp gives. */
static sfumo_status emit_nearest(sf_program *program, const sf_node *filter,
                                 const sfumo_tensor *shape) {
    if (filter->kind != SF_WARP)
        return sf_emit_resize(program, SFUMO_RESIZE_NEAREST, shape);
    sf_warp nearest = *filter->warp;
    nearest.taps = 1;
    return warp_again(program, *filter, nearest);
}

/* The plain filter is needed where it rounds in its own way, or for an alpha that the weights lack.
 * Missing samples need the original, at the result's size. */
static sfumo_status join_means(job *job, sf_value **inputs, sf_value *plain, const sf_node *filter,
                               double total) {
    sf_meaning *after = &job->program->meaning;
    sfumo_type type = plain->tensor.type;
    bool keeps_size = !sf_resamples(filter) && filter->kind != SF_WARP;
    bool snaps = after->has_no_data && sf_is_float(type);
    bool ties_up = rounds_ties_up(filter, total);
    bool takes_plain = (is_integer(filter) && !ties_up) || filter->kind == SF_INTEGER_RESAMPLE;
    int count = job->packs ? WEIGHTS : ORIGINAL,
        alpha = after->opaque ? weight_of(job, 0) : NUMBER(1);
    if (ties_up && after->opaque)
        alpha = OP(FLOOR, OP(ADD, OP(DIVIDE, alpha, NUMBER(total)), NUMBER(0.5)), 0);
    job->program->output = job->picture;
    SF_TRY(snaps && !keeps_size ? emit_nearest(job->program, filter, &plain->tensor) : SFUMO_OK);
    if (after->has_no_data && (keeps_size || snaps))
        inputs[count++] = job->program->output;
    if (takes_plain || (after->has_no_data && after->opaque)) {
        alpha = alpha_of(job, count);
        inputs[count++] = plain;
    }
    sf_fit_no_data(after, type);
    double opaque = after->opaque ? after->opaque : 1;
    for (int c = 0; c < job->count; c++) {
        int weight = weight_of(job, c), cover = OP(MULTIPLY, weight, NUMBER(1 / opaque));
        int is_whole = OP(AND, OP(LESS, NUMBER(total * (1 - slack_of(job))), cover),
                          OP(LESS, cover, NUMBER(total * (1 + slack_of(job)))));
        cover = SELECT(is_whole, NUMBER(total),
                       SELECT(OP(LESS, NUMBER(0), cover), cover, NUMBER(INFINITY)));
        int mean = OP(DIVIDE, colour_of(job, COLOURS, c), cover);
        if (takes_plain)
            mean = SELECT(is_whole, colour_of(job, count - 1, c), mean);
        else if (ties_up)
            mean = OP(FLOOR, OP(ADD, mean, NUMBER(0.5)), 0);
        else if (snaps)
            mean = snap_to(job, colour_of(job, ORIGINAL, c), mean);
        job->results[c] = after->has_no_data
                              ? sf_mark_missing(&job->code, after, type,
                                                lacks_mean(job, keeps_size, c, weight, alpha), mean)
                              : mean;
    }
    return join(job, alpha, inputs, count, type);
}

/* Where a weight can be too small to tell from none, the plain filter must not see what is hidden.
 */
static sfumo_status clean_plain(job job, sf_node filter, double total, sf_value **plain) {
    if (!is_integer(&filter) || total * slack_of(&job) < 0.5)
        return SFUMO_OK;
    job.packs = job.meaning.opaque;
    SF_TRY(emit_colours(&job, false, job.picture->tensor.type));
    filter.input_count = 0;
    SF_TRY(sf_emit(job.program, filter, SFUMO_SAME_TYPE));
    *plain = job.program->output;
    return SFUMO_OK;
}

sfumo_status sf_average_visible(sf_program *program, sf_mixing mixing) {
    sf_meaning *meaning = &program->meaning;
    const sf_node filter = program->nodes[mixing.first];
    double outside = outside_of(&filter), total = 1;
    if (filter.window.border == SFUMO_BORDER_CONSTANT && outside != meaning->opaque)
        meaning->all_opaque = false;
    if (!sf_hides_samples(meaning))
        return SFUMO_OK;
    sf_value *plain = program->output, *inputs[PLAIN + 1];
    job job = start_for(program, mixing);
    replay replay = {mixing.first, program->node_count};
    replay.outside = meaning->opaque ? outside * outside / meaning->opaque : outside;
    job.packs = !meaning->has_no_data && replay.outside == outside;
    SF_TRY(emit_colours(&job, true, unrounded_type(&filter)));
    SF_TRY(run_again(program, replay, &inputs[COLOURS], &total));
    if (!job.packs) {
        SF_TRY(emit_weights(&job, BY_ALPHA, unrounded_type(&filter)));
        replay.outside = meaning->opaque ? outside : 1;
        SF_TRY(run_again(program, replay, &inputs[WEIGHTS], &total));
    }
    SF_TRY(clean_plain(job, filter, total, &plain));
    return join_means(&job, inputs, plain, &filter, total);
}

/* The fill is parted into colours and weights as the picture is. */
sfumo_status sf_warp_visible(sf_program *program) {
    const sf_meaning *meaning = &program->meaning;
    if (!sf_hides_samples(meaning))
        return SFUMO_OK;
    const sf_node filter = program->nodes[program->node_count - 1];
    sf_value *inputs[PLAIN + 1];
    job job = start(program, filter.input);
    job.packs = !meaning->has_no_data;
    sf_warp colours = *filter.warp, weights = colours;
    const double *fill = filter.warp->canvas.fill, opaque = meaning->opaque ? meaning->opaque : 1;
    for (int c = 0; c < (meaning->opaque ? job.colours : SF_RGBA_CHANNELS); c++) {
        bool is_missing = meaning->has_no_data && (isnan(fill[c]) || fill[c] == meaning->no_data);
        double weight = is_missing ? 0 : meaning->opaque ? fill[job.colours] : 1;
        colours.canvas.fill[c] = weight > 0 ? (float)(fill[c] * weight / opaque) : 0;
        weights.canvas.fill[c] = weight;
    }
    SF_TRY(emit_colours(&job, true, SFUMO_F32));
    SF_TRY(warp_again(program, filter, colours));
    inputs[COLOURS] = program->output;
    if (!job.packs) {
        SF_TRY(emit_weights(&job, BY_ALPHA, SFUMO_F32));
        SF_TRY(warp_again(program, filter, weights));
        inputs[WEIGHTS] = program->output;
    }
    return join_means(&job, inputs, filter.output, &filter, 1);
}

static sfumo_status join_filtered(job *job, sf_value *const *inputs, sfumo_type type,
                                  double opaque) {
    sf_meaning *after = &job->program->meaning;
    sf_fit_no_data(after, type);
    for (int c = 0; c < job->count; c++) {
        int sum = colour_of(job, COLOURS, c), lacking = weight_of(job, c);
        sum = SELECT(OP(EQUAL, lacking, NUMBER(0)), sum,
                     sf_apply(&job->code, SF_OP_FMA, lacking, colour_of(job, ORIGINAL, c), sum));
        sum = SELECT(is_hidden(job, ORIGINAL, c), NUMBER(0), sum);
        job->results[c] = after->has_no_data ? sf_mark_missing(&job->code, after, type,
                                                               is_missing(job, ORIGINAL, c), sum)
                                             : sum;
    }
    int alpha = OP(MULTIPLY, alpha_of(job, ORIGINAL), NUMBER(opaque ? opaque / after->opaque : 1));
    after->opaque = opaque;
    return join(job, alpha, inputs, PLAIN, type);
}

sfumo_status sf_filter_visible(sf_program *program, sf_mixing mixing, double opaque) {
    if (!sf_hides_samples(&program->meaning))
        return sf_carry_alpha(program, mixing.input, opaque);
    const sf_node *filter = &program->nodes[mixing.first];
    sfumo_type type = program->output->tensor.type, from = mixing.input->tensor.type;
    sfumo_type working = is_integer(filter) ? from : unrounded_type(filter);
    replay replay = {mixing.first, program->node_count, outside_of(filter)};
    sf_value *inputs[] = {[ORIGINAL] = mixing.input};
    job job = start_for(program, mixing);
    SF_TRY(emit_colours(&job, false, working));
    SF_TRY(run_again(program, replay, &inputs[COLOURS], NULL));
    SF_TRY(emit_weights(&job, COUNT_HIDDEN, working));
    replay = (struct replay){replay.first, replay.end, .drops_offset = true};
    SF_TRY(run_again(program, replay, &inputs[WEIGHTS], NULL));
    sf_widen_no_data(&program->meaning, from, type);
    return join_filtered(&job, inputs, type, opaque);
}
