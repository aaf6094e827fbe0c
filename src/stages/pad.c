/* pad: margins around a picture. */
#include "stages/canvas.h"

/* Rows, then columns. */
typedef struct pad_options {
    sf_values before[2], after[2];
    int size[2];
    sf_outside_options outside;
} pad_options;

static bool has_margins(const pad_options *pad, int axis) {
    return sf_is_given(&pad->before[axis]) || sf_is_given(&pad->after[axis]);
}

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    const pad_options *pad = options;
    if (!has_margins(pad, 0) && !has_margins(pad, 1) && !pad->size[0] && !pad->size[1])
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "give --top, --bottom, --left or --right; or --width or --height");
    for (int axis = 0; axis < 2; axis++)
        if (pad->size[axis] && has_margins(pad, axis))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "give either %s",
                           axis ? "--width, or --left and --right"
                                : "--height, or --top and --bottom");
    return sf_check_outside(&pad->outside);
}

static sfumo_status lower(sf_program *program, const void *options) {
    const pad_options *given = options;
    double before[2], size[2];
    bool grows = false;
    for (int axis = 0; axis < 2; axis++) {
        double length = (double)program->output->tensor.shape[axis];
        before[axis] = sf_number_or(&given->before[axis], 0);
        size[axis] = before[axis] + length + sf_number_or(&given->after[axis], 0);
        if (given->size[axis]) {
            size[axis] = given->size[axis];
            before[axis] = floor((size[axis] - length) / 2);
        }
        if (size[axis] < length)
            return SF_FAIL(SFUMO_BAD_DATA,
                           "the picture already has %.0f %s, which is more than %.0f: crop it, or "
                           "use resize --fit",
                           length, axis ? "columns" : "rows", size[axis]);
        grows |= size[axis] > length;
        program->placement.origin[axis] -= before[axis] * program->placement.step[axis];
    }
    sf_pad *pad = sf_heap_new(program->heap, 1, sizeof *pad);
    if (!pad)
        return SF_OUT_OF_MEMORY();
    *pad = (sf_pad){.left = (int)before[1], .top = (int)before[0]};
    SF_TRY(sf_make_canvas(program, &given->outside, size[1], size[0], &pad->canvas));
    if (!grows)
        return SFUMO_OK;
    if (pad->canvas.border == SFUMO_BORDER_CONSTANT)
        sf_show_fill(program, &pad->canvas);
    return sf_emit(program, (sf_node){SF_PAD, .pad = pad}, SFUMO_SAME_TYPE);
}

#define MARGIN(name, help, field)                                                             \
    {                                                                                         \
        name, "N", help, SF_OPTION_VALUES, offsetof(pad_options, field), .high = SF_MAX_SIDE, \
                                                                         .is_whole = true     \
    }

static const sf_option options[] = {
    MARGIN("top", "rows to add above", before[0]),
    MARGIN("bottom", "rows to add below", after[0]),
    MARGIN("left", "columns to add on the left", before[1]),
    MARGIN("right", "columns to add on the right", after[1]),
    {"width", "W", "the new width, with the picture in the centre", SF_OPTION_INTEGER,
     offsetof(pad_options, size[1]), .low = 1, .high = SF_MAX_SIDE},
    {"height", "H", "the new height, likewise", SF_OPTION_INTEGER, offsetof(pad_options, size[0]),
     .low = 1, .high = SF_MAX_SIDE},
    SF_OUTSIDE_OPTIONS(pad_options),
    {0},
};

const sf_op sf_op_pad = {
    .name = "pad",
    .summary = "add margins",
    .options = options,
    .size = sizeof(pad_options),
    .further_types = SF_FURTHER_TYPES,
    .prepare = prepare,
    .lower = lower,
};
