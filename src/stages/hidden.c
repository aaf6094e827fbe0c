#include "stages/hidden.h"

#include <math.h>

#include "stages/stencil.h"

/* A sum of weights that lies this near to 1 differs from it only by rounding. */
#define WHOLE 0x1p-18f

/* The inputs of the expression that joins the parts. The plain result is the last, if it is needed.
 */
enum { COLOURS, WEIGHTS, ORIGINAL, PLAIN };

/* An expression in the making, about a picture with hidden samples. */
typedef struct job {
    sf_program *program;
    sf_meaning meaning;
    sf_value *picture;
    int colours;
    int count;  /* of the results for the colours: one serves them all, unless there is alpha */
    bool packs; /* alpha goes through the filter beside the colours, as their weight */
    sf_assembler code;
    int results[SF_RGBA_CHANNELS];
} job;

static job start(sf_program *program, sf_value *picture) {
    bool has_alpha = program->meaning.opaque;
    int colours = sf_channels(&picture->tensor) - has_alpha;
    return (job){program, program->meaning,        picture,
                 colours, has_alpha ? colours : 1, .code = {program->heap}};
}

#define OP(name, a, b) sf_apply(&job->code, SF_OP_##name, a, b, 0)
#define SELECT(mask, a, b) sf_apply(&job->code, SF_OP_SELECT, mask, a, b)
#define NUMBER(value) sf_literal(&job->code, (float)(value))

static int colour_of(job *job, int input, int c) {
    return sf_sample(&job->code, input, job->meaning.opaque ? c : SF_EACH_CHANNEL);
}

static int alpha_of(job *job, int input) {
    return job->meaning.opaque ? sf_sample(&job->code, input, job->colours) : NUMBER(1);
}

/* The colours share one weight, unless each may be missing on its own. */
static int weight_of(job *job, int c) {
    return job->packs ? alpha_of(job, COLOURS)
                      : colour_of(job, WEIGHTS, job->meaning.has_no_data ? c : 0);
}

static int is_missing(job *job, int input, int c) {
    return sf_is_missing(&job->code, &job->meaning, colour_of(job, input, c));
}

static int is_hidden(job *job, int input, int c) {
    if (!job->meaning.opaque)
        return is_missing(job, input, c);
    int is_clear = OP(LESS_EQUAL, alpha_of(job, input), NUMBER(0));
    return job->meaning.has_no_data ? OP(OR, is_clear, is_missing(job, input, c)) : is_clear;
}

static sfumo_status emit(job *job, int count, sf_value *const *inputs, int input_count,
                         int channels, sfumo_type type) {
    SF_TRY(sf_emit_code(job->program, &job->code, job->results, count, inputs, input_count,
                        channels, type));
    job->code = (sf_assembler){job->program->heap};
    return SFUMO_OK;
}

/* The colours, with 0 for those that are hidden. */
static sfumo_status emit_colours(job *job, bool premultiplies, sfumo_type type) {
    for (int c = 0; c < job->count; c++) {
        int colour = colour_of(job, 0, c);
        if (premultiplies && job->meaning.opaque)
            colour =
                OP(MULTIPLY, colour, OP(DIVIDE, alpha_of(job, 0), NUMBER(job->meaning.opaque)));
        job->results[c] = SELECT(is_hidden(job, 0, c), NUMBER(0), colour);
    }
    job->results[job->count] = alpha_of(job, 0);
    return emit(job, job->count + job->packs, &job->picture, 1, job->colours + job->packs, type);
}

typedef enum weighing { BY_ALPHA, COUNT_VISIBLE, COUNT_HIDDEN } weighing;

static sfumo_status emit_weights(job *job, weighing how, sfumo_type type) {
    bool is_shared = !job->meaning.has_no_data;
    int count = is_shared ? 1 : job->count;
    for (int c = 0; c < count; c++)
        job->results[c] =
            how == BY_ALPHA && is_shared
                ? alpha_of(job, 0)
                : SELECT(is_hidden(job, 0, c), NUMBER(how == COUNT_HIDDEN),
                         how == BY_ALPHA ? alpha_of(job, 0) : NUMBER(how == COUNT_VISIBLE));
    return emit(job, count, &job->picture, 1, is_shared ? 1 : job->colours, type);
}

/* Emits the results for the colours, and `alpha` after them if there is one. */
static sfumo_status join(job *job, int alpha, sf_value *const *inputs, int input_count,
                         sfumo_type type) {
    const sfumo_tensor *picture = &job->picture->tensor;
    job->results[job->count] = alpha;
    return emit(job, job->count + (job->meaning.opaque != 0), inputs, input_count,
                picture->rank > 2 ? sf_channels(picture) : 0, type);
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
        node.input_count = 0;
        node.window.outside = (float)replay.outside;
        if (replay.drops_offset && node.kind == SF_SEPARABLE)
            node.separable.delta = 0;
        if (replay.drops_offset && node.kind == SF_DENSE)
            node.dense.delta = 0;
        if (replay.drops_offset && node.kind == SF_CONVERT)
            node.convert.offset = 0;
        SF_TRY(total && is_integer(&node) ? emit_sums(program, &node, total)
                                          : sf_emit(program, node, SFUMO_F32));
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
                     OP(MULTIPLY, OP(AND, sample, no_sign), NUMBER(WHOLE / 4)));
    return SELECT(is_near, sample, mean);
}

/* The plain filter is needed where it rounds in its own way, or for an alpha that the weights lack.
 * Missing samples need the original, at the result's size. */
static sfumo_status join_means(job *job, sf_value **inputs, sf_value *plain, const sf_node *filter,
                               double total) {
    sf_meaning *after = &job->program->meaning;
    sfumo_type type = plain->tensor.type;
    bool keeps_size = filter->kind != SF_RESAMPLE, snaps = after->has_no_data && sf_is_float(type);
    int count = job->packs ? WEIGHTS : ORIGINAL,
        alpha = after->opaque ? weight_of(job, 0) : NUMBER(1);
    job->program->output = job->picture;
    SF_TRY(snaps && !keeps_size ? sf_emit_resize(job->program, SFUMO_RESIZE_NEAREST, &plain->tensor)
                                : SFUMO_OK);
    if (after->has_no_data && (keeps_size || snaps))
        inputs[count++] = job->program->output;
    if (is_integer(filter) || (after->has_no_data && after->opaque)) {
        alpha = alpha_of(job, count);
        inputs[count++] = plain;
    }
    sf_fit_no_data(after, type);
    double opaque = after->opaque ? after->opaque : 1;
    for (int c = 0; c < job->count; c++) {
        int sum = colour_of(job, COLOURS, c), weight = weight_of(job, c);
        int is_whole = OP(AND, OP(LESS, NUMBER(opaque * total * (1 - WHOLE)), weight),
                          OP(LESS, weight, NUMBER(opaque * total * (1 + WHOLE))));
        int cover = opaque == 1 ? weight : OP(DIVIDE, weight, NUMBER(opaque));
        int mean = SELECT(OP(LESS, NUMBER(0), weight), OP(DIVIDE, sum, cover), NUMBER(0));
        mean = SELECT(is_whole, is_integer(filter) ? colour_of(job, count - 1, c) : sum, mean);
        mean = snaps ? snap_to(job, colour_of(job, ORIGINAL, c), mean) : mean;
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
    if (!is_integer(&filter) || total * WHOLE < 0.5)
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
    double outside = filter.window.outside, total = 1;
    if (filter.window.border == SFUMO_BORDER_CONSTANT && outside != meaning->opaque)
        meaning->all_opaque = false;
    if (!sf_hides_samples(meaning))
        return SFUMO_OK;
    sf_value *plain = program->output, *inputs[PLAIN + 1];
    job job = start(program, mixing.input);
    replay replay = {mixing.first, program->node_count};
    replay.outside = meaning->opaque ? outside * outside / meaning->opaque : outside;
    job.packs = !meaning->has_no_data && replay.outside == outside;
    SF_TRY(emit_colours(&job, true, SFUMO_F32));
    SF_TRY(run_again(program, replay, &inputs[COLOURS], &total));
    if (!job.packs) {
        SF_TRY(emit_weights(&job, BY_ALPHA, SFUMO_F32));
        replay.outside = meaning->opaque ? outside : 1;
        SF_TRY(run_again(program, replay, &inputs[WEIGHTS], &total));
    }
    SF_TRY(clean_plain(job, filter, total, &plain));
    return join_means(&job, inputs, plain, &filter, total);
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
    sfumo_type working = is_integer(filter) ? from : SFUMO_F32;
    replay replay = {mixing.first, program->node_count, filter->window.outside};
    sf_value *inputs[] = {[ORIGINAL] = mixing.input};
    job job = start(program, mixing.input);
    SF_TRY(emit_colours(&job, false, working));
    SF_TRY(run_again(program, replay, &inputs[COLOURS], NULL));
    SF_TRY(emit_weights(&job, COUNT_HIDDEN, working));
    replay = (struct replay){replay.first, replay.end, .drops_offset = true};
    SF_TRY(run_again(program, replay, &inputs[WEIGHTS], NULL));
    sf_widen_no_data(&program->meaning, from, type);
    return join_filtered(&job, inputs, type, opaque);
}

/* The weights fall so fast that the nearest pixels decide. */
static sfumo_status spread(sf_program *program, sfumo_border border, sf_value **result) {
    enum { REACH = 12, TAPS = 2 * REACH + 1 };
    double taps[TAPS];
    for (int i = 0; i < TAPS; i++)
        taps[i] = ldexp(1, -2 * (i < REACH ? REACH - i : i - REACH));
    sf_window window = sf_centred_window(program, TAPS, TAPS, border, 0);
    SF_TRY(sf_emit_separable(program, window, taps, taps, (sf_separable){0}, SFUMO_F32));
    *result = program->output;
    return SFUMO_OK;
}

sfumo_status sf_fill_hidden(sf_program *program, double grey, sfumo_border border) {
    if (!sf_hides_samples(&program->meaning))
        return SFUMO_OK;
    sf_value *inputs[] = {[ORIGINAL] = program->output};
    job *job = &(struct job){0};
    *job = start(program, program->output);
    SF_TRY(emit_colours(job, false, SFUMO_F32));
    SF_TRY(spread(program, border, &inputs[COLOURS]));
    SF_TRY(emit_weights(job, COUNT_VISIBLE, SFUMO_F32));
    SF_TRY(spread(program, border, &inputs[WEIGHTS]));
    for (int c = 0; c < job->count; c++) {
        int weight = weight_of(job, c);
        int near = SELECT(OP(LESS, NUMBER(0), weight),
                          OP(DIVIDE, colour_of(job, COLOURS, c), weight), NUMBER(grey));
        job->results[c] = SELECT(is_hidden(job, ORIGINAL, c), near, colour_of(job, ORIGINAL, c));
    }
    return join(job, alpha_of(job, ORIGINAL), inputs, PLAIN, job->picture->tensor.type);
}

sfumo_status sf_flatten_alpha(sf_program *program, double grey) {
    job *job = &(struct job){0};
    *job = start(program, program->output);
    int cover = OP(DIVIDE, alpha_of(job, 0), NUMBER(job->meaning.opaque));
    int behind = OP(MULTIPLY, OP(SUBTRACT, NUMBER(1), cover), NUMBER(grey));
    for (int c = 0; c < job->count; c++) {
        int colour = colour_of(job, 0, c);
        job->results[c] =
            SELECT(OP(LESS, NUMBER(0), cover),
                   sf_apply(&job->code, SF_OP_FMA, colour, cover, behind), NUMBER(grey));
    }
    program->meaning.opaque = 0;
    return emit(job, job->count, &job->picture, 1, job->colours, job->picture->tensor.type);
}
