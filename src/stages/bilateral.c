/* bilateral: OpenCV's bilateralFilter. */
#include "ir/bilateral.h"

#include "stages/hidden_parts.h"

#define RADIUS_PER_SIGMA 1.5
#define DEFAULT_SIGMA_COLOR 0.1 /* of white */
#define LEAST_SIGMA 1e-30
#define MOST_SIGMA 1e30 /* far below SF_BOUND */

enum { DEFAULT_SIZE = 5, MOST_SIZE = 2 * SF_MAX_BILATERAL_RADIUS + 1 };

typedef struct bilateral_options {
    int size;
    double sigma_color, sigma_space;
    sfumo_border border;
    double border_value;
    sfumo_alpha alpha;
} bilateral_options;

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    bilateral_options *filter = options;
    double size = filter->size          ? filter->size
                  : filter->sigma_space ? 2 * rint(RADIUS_PER_SIGMA * filter->sigma_space) + 1
                                        : DEFAULT_SIZE;
    if (size > MOST_SIZE)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--sigma-space %g needs a window of more than %d pixels: give a --size",
                       filter->sigma_space, MOST_SIZE);
    int radius = SF_MAX((int)size / 2, 1);
    filter->size = 2 * radius + 1;
    filter->sigma_space = filter->sigma_space ? filter->sigma_space : radius / RADIUS_PER_SIGMA;
    return sf_check_border(filter->border, filter->border_value);
}

static sfumo_status emit_filter(sf_program *program, const bilateral_options *filter,
                                sf_window window) {
    double sigma = filter->sigma_color;
    if (!sigma)
        sigma = DEFAULT_SIGMA_COLOR * sf_consult_tones(program, SF_NEEDS_WHITE).contrast;
    int count = window.anchor_x * window.anchor_x + 1;
    sf_bilateral *weights =
        sf_heap_new(program->heap, 1, sizeof *weights + (size_t)count * sizeof(float));
    if (!weights)
        return SF_OUT_OF_MEMORY();
    weights->reciprocal = (float)(sqrt(M_LOG2E / 2) / fmin(fmax(sigma, LEAST_SIGMA), MOST_SIGMA));
    for (int square = 0; square < count; square++) {
        double nearness = exp(-square / (2 * filter->sigma_space * filter->sigma_space));
        weights->nearness[square] = nearness < SF_LEAST_LIKENESS ? 0 : (float)nearness;
    }
    return sf_emit(program, (sf_node){SF_BILATERAL, .window = window, .bilateral = weights},
                   SFUMO_SAME_TYPE);
}

/* The colours alone, with NaN for those that are hidden: no other sample is like that. */
static sfumo_status emit_visible(job *job, bool hides) {
    for (int c = 0; c < job->count; c++) {
        int colour = colour_of(job, 0, c);
        job->results[c] = hides ? SELECT(is_hidden(job, 0, c), NUMBER(NAN), colour) : colour;
    }
    return emit(job, job->count, &job->picture, 1, job->colours,
                hides ? SFUMO_F32 : job->picture->tensor.type);
}

static sfumo_status join_filtered(job *job) {
    enum { GIVEN, FILTERED };
    sfumo_type type = job->picture->tensor.type;
    for (int c = 0; c < job->count; c++) {
        int colour = SELECT(is_hidden(job, GIVEN, c), NUMBER(0), colour_of(job, FILTERED, c));
        job->results[c] = job->meaning.has_no_data
                              ? sf_mark_missing(&job->code, &job->meaning, type,
                                                is_missing(job, GIVEN, c), colour)
                              : colour;
    }
    return join(job, alpha_of(job, GIVEN), (sf_value *[]){job->picture, job->program->output}, 2,
                type);
}

static sfumo_status lower(sf_program *program, const void *options) {
    const bilateral_options *filter = options;
    const sf_meaning *meaning = &program->meaning;
    SF_TRY(sf_require_colours(program));
    sf_window window = sf_centred_window(program, filter->size, filter->size, filter->border,
                                         filter->border_value);
    if (!meaning->opaque && !meaning->has_no_data)
        return emit_filter(program, filter, window);
    bool hides_outside = window.border == SFUMO_BORDER_CONSTANT &&
                         ((meaning->opaque && window.outside <= 0) ||
                          (meaning->has_no_data && window.outside == (float)meaning->no_data));
    window.outside = hides_outside ? NAN : window.outside;
    job job = start(program, program->output);
    SF_TRY(emit_visible(&job, hides_outside || sf_hides_samples(meaning)));
    SF_TRY(emit_filter(program, filter, window));
    return join_filtered(&job);
}

static const sf_option options[] = {
    {"size", "N", "the round window's diameter (default: 3 times --sigma-space, or 5)",
     SF_OPTION_INTEGER, offsetof(bilateral_options, size), .low = 1, .high = MOST_SIZE},
    {"sigma-color", "S", "how much samples may differ and still mix (default: 1/10 of white)",
     SF_OPTION_NUMBER, offsetof(bilateral_options, sigma_color), .low = LEAST_SIGMA,
     .high = MOST_SIGMA, .nonzero = true},
    {"sigma-space", "S", "how far pixels mix (default: 2/3 of the window's radius)",
     SF_OPTION_NUMBER, offsetof(bilateral_options, sigma_space), .low = LEAST_SIGMA,
     .high = MOST_SIGMA, .nonzero = true},
    SF_BORDER_OPTIONS(bilateral_options),
    SF_ALPHA_OPTION(bilateral_options),
    {0},
};

const sf_op sf_op_bilateral = {
    .name = "bilateral",
    .summary = "smooth, but keep the edges",
    .options = options,
    .size = sizeof(bilateral_options),
    .uses_levels = true,
    .prepare = prepare,
    .lower = lower,
};
