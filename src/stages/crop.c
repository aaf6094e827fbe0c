/* crop: a rectangle of a picture, as a view. */
#include <math.h>

#include "stages/stages.h"

/* Rows, then columns. */
typedef struct crop_options {
    int size[2];
    sf_values start[2];
} crop_options;

static sfumo_status prepare(void *options, sf_heap *heap) {
    (void)heap;
    const crop_options *crop = options;
    if (!crop->size[0] && !crop->size[1] && !sf_is_given(&crop->start[0]) &&
        !sf_is_given(&crop->start[1]))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give --width, --height, --x or --y");
    return SFUMO_OK;
}

static sfumo_status lower(sf_program *program, const void *options) {
    const crop_options *crop = options;
    sf_value *picture = program->output->picture ? program->output->picture : program->output;
    if (picture->tensor.rank < 2 || picture->tensor.rank > 3)
        SF_TRY(sf_require_picture(program)); /* which says why it is none */
    sf_value *view = program->output = sf_new_value(program, &picture->tensor);
    if (!view)
        return SF_OUT_OF_MEMORY();
    view->parent = picture;
    view->slice = (sf_slice){.axis = {0, 1, 2}, .step = {1, 1, 1}};
    for (int axis = 0; axis < 2; axis++) {
        double length = (double)picture->tensor.shape[axis], size = crop->size[axis];
        /* Half a pixel goes to the even side, as in torchvision, which classifiers learn with. */
        double start = sf_number_or(&crop->start[axis], size ? rint((length - size) / 2) : 0);
        size = size ? size : fmax(length - start, 1);
        if (start < 0 || start + size > length)
            return SF_FAIL(SFUMO_BAD_DATA,
                           "the picture has %.0f %s, and this needs %.0f: take less, or first "
                           "pad or resize it",
                           length, axis ? "columns" : "rows", fmax(start, 0) + size);
        view->tensor.shape[axis] = (int64_t)size;
        view->slice.start[axis] = (int64_t)start;
        program->placement.origin[axis] += start * program->placement.step[axis];
    }
    return SFUMO_OK;
}

static const sf_option options[] = {
    {"width", "W", "how many columns to keep (default: all, from --x on)", SF_OPTION_INTEGER,
     offsetof(crop_options, size[1]), .low = 1, .high = SF_MAX_SIDE},
    {"height", "H", "how many rows to keep (default: all, from --y on)", SF_OPTION_INTEGER,
     offsetof(crop_options, size[0]), .low = 1, .high = SF_MAX_SIDE},
    {"x", "X", "the first column (default: centred)", SF_OPTION_VALUES,
     offsetof(crop_options, start[1]), .high = SF_MAX_SIDE, .is_whole = true},
    {"y", "Y", "the first row (default: centred)", SF_OPTION_VALUES,
     offsetof(crop_options, start[0]), .high = SF_MAX_SIDE, .is_whole = true},
    {0},
};

const sf_op sf_op_crop = {
    .name = "crop",
    .summary = "keep a rectangle, by default from the centre",
    .options = options,
    .size = sizeof(crop_options),
    .takes_any_tensor = true,
    .prepare = prepare,
    .lower = lower,
};
