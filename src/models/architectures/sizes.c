/* What changes the size of a map. The picture's own size is known only to the graph. */
#include <math.h>

#include "models/architectures/assembly.h"

/* Arithmetic on wires that hold a height and a width. */
#define SIZES(type, ...) SF_OPERATE(x, type, __VA_ARGS__).wire

static int size_of(sf_features x) {
    int size = SIZES("Shape", x.wire);
    SF_SET(x, "start", 2);
    return size;
}

/* How far a size is from the next multiple. */
static int shortfall(sf_features x, int size, int multiple) {
    return SIZES("Mod", SIZES("Sub", SF_SIZES(x, 0), size), SF_SIZES(x, multiple));
}

static sf_features pad(sf_features x, const char *mode, int before, int after_wire) {
    int pads = SIZES("Concat", SF_SIZES(x, 0, 0, before, before, 0, 0), after_wire);
    SF_SET(x, "axis", 0);
    x = SF_OPERATE(x, "Pad", x.wire, pads);
    SF_SET_TEXT(x, "mode", mode);
    return x;
}

sf_features sf_picture(sf_assembly *net, int channels) {
    sf_model *model = net->model;
    model->input = sf_wire_named(model, "input");
    model->input_rank = 4;
    model->input_shape[1] = channels;
    return (sf_features){net, "input", model->input, channels, 1};
}

sf_features sf_grow_picture(sf_features x, int least, int multiple) {
    int size = size_of(x), enough = SIZES("Max", size, SF_SIZES(x, least));
    int missing = SIZES("Add", SIZES("Sub", enough, size), shortfall(x, enough, multiple));
    int mirrored = SIZES("Min", missing, SIZES("Sub", size, SF_SIZES(x, 1)));
    return pad(pad(x, "reflect", 0, mirrored), "edge", 0, SIZES("Sub", missing, mirrored));
}

sf_features sf_pad_to(sf_features x, const char *mode, int multiple, int margin) {
    return pad(x, mode, margin,
               SIZES("Add", shortfall(x, size_of(x), multiple), SF_SIZES(x, margin)));
}

sf_features sf_trim(sf_features x, int margin) {
    return SF_OPERATE(x, "Slice", x.wire, SF_SIZES(x, margin, margin),
                      SF_SIZES(x, -margin, -margin), SF_SIZES(x, 2, 3));
}

sf_features sf_trim_to(sf_features x, sf_features picture) {
    int size = SIZES("Mul", size_of(picture), SF_SIZES(x, (int64_t)x.scale));
    return SF_OPERATE(x, "Slice", x.wire, SF_SIZES(x, 0, 0), size, SF_SIZES(x, 2, 3));
}

sf_features sf_repeat_pixels(sf_features x, int factor) {
    int scales = SF_WIRE(x, SF_REALS(x.net->model, 1, 1, (float)factor, (float)factor));
    x = SF_OPERATE(x, "Resize", x.wire, SF_ABSENT, scales);
    x.scale *= factor;
    return x;
}

sf_features sf_unshuffle(sf_features x, int factor) {
    if (factor == 1)
        return x;
    x = sf_activate(x, "SpaceToDepth");
    SF_SET(x, "blocksize", factor);
    SF_SET_TEXT(x, "mode", "CRD");
    x.channels *= factor * factor;
    x.scale /= factor;
    return x;
}

int sf_side_of(sf_assembly *net, const char *name, int length, int unit) {
    int side = (int)lround(sqrt((double)length / unit));
    if ((int64_t)side * side * unit == length)
        return side;
    SF_REJECT(net, "'%s' has a length of %d, which is not %d times a square", name, length, unit);
    return 1;
}

sf_features sf_shuffle_to(sf_features x, int channels) {
    int factor = sf_side_of(x.net, x.name, x.channels, channels);
    if (factor > 1) {
        x = sf_activate(x, "DepthToSpace");
        SF_SET(x, "blocksize", factor);
        SF_SET_TEXT(x, "mode", "CRD");
    }
    x.channels = channels;
    x.scale *= factor;
    return x;
}
