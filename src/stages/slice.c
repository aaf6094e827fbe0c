/* slice: NumPy's basic indexing, as a view. */
#include <inttypes.h>

#include "stages/stages.h"

enum { MAX_TERMS = 2 * SFUMO_MAX_RANK + 1 };

typedef struct term {
    enum { RANGE, SINGLE, NEW_AXIS, ELLIPSIS } kind;
    int64_t start, stop, step;
    bool has_start, has_stop;
} term;

typedef struct slice_stage {
    sfumo_slice_options options;
    term terms[MAX_TERMS];
    int count;
    int indexed; /* how many axes the terms name */
} slice_stage;

static bool accept(const char **cursor, const char *word) {
    *cursor = sf_skip_space(*cursor);
    return sf_scan_word(cursor, word);
}

static bool accept_bound(const char **cursor, int64_t *bound) {
    return !accept(cursor, "None") && sf_scan_integer(cursor, bound);
}

static bool parse_term(const char **cursor, term *parsed) {
    const char *ahead = *cursor;
    bool none = accept(&ahead, "None");
    *parsed = (term){ELLIPSIS, .step = 1};
    if (accept(cursor, "..."))
        return true;
    parsed->has_start = accept_bound(cursor, &parsed->start);
    if (!accept(cursor, ":")) {
        parsed->kind = none ? NEW_AXIS : SINGLE;
        return none || parsed->has_start;
    }
    parsed->kind = RANGE;
    parsed->has_stop = accept_bound(cursor, &parsed->stop);
    if (accept(cursor, ":"))
        accept_bound(cursor, &parsed->step);
    return true;
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    slice_stage *slice = options;
    const char *text = slice->options.index, *at = text;
    if (!text)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --index");
    bool bracketed = accept(&at, "["), parsed;
    int ellipses = 0;
    do {
        if (slice->count == MAX_TERMS)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--index '%s' has too many axes", text);
        term *next = &slice->terms[slice->count++];
        parsed = parse_term(&at, next);
        if (!next->step)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--index '%s' has a step of 0", text);
        if (next->kind == ELLIPSIS && ++ellipses > 1)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--index '%s' has more than one '...'", text);
        slice->indexed += next->kind == RANGE || next->kind == SINGLE;
    } while (parsed && accept(&at, ",") && *(at = sf_skip_space(at)) && *at != ']');
    if (!parsed || (bracketed && !accept(&at, "]")) || *sf_skip_space(at))
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--index takes NumPy's notation, such as '10:-10, ::-1', "
                       "not '%s'",
                       text);
    return SFUMO_OK;
}

static int64_t resolve(int64_t bound, int64_t length, bool backward) {
    return sf_clamp(bound < 0 ? bound + length : bound, -backward, length - backward);
}

static sfumo_status add_axis(sf_value *view, int axis, int64_t length, int64_t step) {
    int at = view->tensor.rank++;
    if (at == SFUMO_MAX_RANK)
        return SF_FAIL(SFUMO_BAD_DATA, "the result has more than %d axes", SFUMO_MAX_RANK);
    view->tensor.shape[at] = length;
    view->slice.axis[at] = axis;
    view->slice.step[at] = step;
    return SFUMO_OK;
}

static sfumo_status take(sf_value *view, int axis, const term *term) {
    int64_t length = view->parent->tensor.shape[axis];
    if (term->kind == SINGLE) {
        if (term->start < -length || term->start >= length)
            return SF_FAIL(SFUMO_BAD_DATA,
                           "index %" PRId64 " is outside axis %d, of length %" PRId64, term->start,
                           axis, length);
        view->slice.start[axis] = resolve(term->start, length, false);
        return SFUMO_OK;
    }
    bool backward = term->step < 0;
    int64_t step = sf_clamp(term->step, -length - 1, length + 1); /* larger ones act the same */
    int64_t start = term->has_start ? resolve(term->start, length, backward)
                    : backward      ? length - 1
                                    : 0;
    int64_t stop = term->has_stop ? resolve(term->stop, length, backward) : backward ? -1 : length;
    int64_t count = backward ? sf_ceil_div(start - stop, -step) : sf_ceil_div(stop - start, step);
    view->slice.start[axis] = count > 0 ? start : 0;
    return add_axis(view, axis, SF_MAX(count, 0), count > 1 ? step : 1);
}

/* Each pixel of the view is centred on the one that it shows. */
static void place(sf_placement *placement, const sf_value *view) {
    const sf_slice *slice = &view->slice;
    for (int axis = 0; axis < 2; axis++) {
        double step = (double)slice->step[axis];
        placement->lost |= view->tensor.rank < 2 || slice->axis[axis] != axis || !step;
        placement->origin[axis] +=
            ((double)slice->start[axis] + (1 - step) / 2) * placement->step[axis];
        placement->step[axis] *= step;
    }
}

/* Alpha is still alpha only as the last of two or four channels. */
static bool keeps_alpha(const sf_value *view) {
    const sf_slice *slice = &view->slice;
    int64_t count = view->tensor.shape[2], last = slice->start[2] + (count - 1) * slice->step[2];
    return view->tensor.rank == 3 && slice->axis[2] == 2 && count && count % 2 == 0 &&
           count <= SF_RGBA_CHANNELS && last == view->parent->tensor.shape[2] - 1;
}

static bool is_only_alpha(const sf_value *view) {
    for (int axis = 0; axis < view->tensor.rank; axis++)
        if (view->slice.axis[axis] == 2 && view->tensor.shape[axis] > 1)
            return false;
    return view->slice.start[2] == view->parent->tensor.shape[2] - 1;
}

static sfumo_status lower(sf_program *program, const void *options) {
    static const term everything = {RANGE, .step = 1};
    const slice_stage *slice = options;
    const sfumo_tensor *input = &program->output->tensor;
    if (program->implies_batch)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "beside a stage with a third axis, this would index each plane, not the "
                       "stack: say so with a batch of nhwc, or slice the stack on its own");
    if (slice->indexed > input->rank)
        return SF_FAIL(SFUMO_BAD_DATA, "--index '%s' names %d axes, but the input is %s",
                       slice->options.index, slice->indexed, sf_describe(input).text);
    sf_value *view = sf_new_value(program, &(sfumo_tensor){.type = input->type});
    if (!view)
        return SF_OUT_OF_MEMORY();
    view->parent = program->output;
    int axis = 0;
    for (const term *term = slice->terms; term < slice->terms + slice->count; term++) {
        if (term->kind == NEW_AXIS)
            SF_TRY(add_axis(view, 0, 1, 0));
        else if (term->kind != ELLIPSIS)
            SF_TRY(take(view, axis++, term));
        else
            for (int i = slice->indexed; i < input->rank; i++)
                SF_TRY(take(view, axis++, &everything));
    }
    while (axis < input->rank)
        SF_TRY(take(view, axis++, &everything));
    place(&program->placement, view);
    if (program->meaning.opaque && is_only_alpha(view)) {
        program->meaning.has_no_data = false;
        program->tones.contrast = program->meaning.opaque;
        sf_set_levels(program, 0, program->meaning.opaque, true);
    }
    if (!keeps_alpha(view))
        program->meaning.opaque = 0;
    program->output = view;
    return SFUMO_OK;
}

static const sf_option options[] = {
    {"index", "INDEX", "NumPy's notation, rows first, such as '10:-10, ::-1'", SF_OPTION_TEXT,
     .offset = offsetof(sfumo_slice_options, index)},
    {0},
};

const sf_op sf_op_slice = {
    .name = "slice",
    .summary = "crop, flip, skip or pick channels",
    .options = options,
    .size = sizeof(slice_stage),
    .takes_any_tensor = true,
    .prepare = prepare,
    .lower = lower,
};

SF_DEFINE_ADD(slice, sfumo_slice_options)
