/* Real-CUGAN's ncnn graphs leave part of the network to the program that runs them. */
#include <string.h>

#include "models/ncnn.h"

static int count_of(const sf_model *model, const char *type) {
    int count = 0;
    for (int i = 0; i < model->operator_count; i++)
        count += !strcmp(model->operators[i].type, type);
    return count;
}

static bool is_pair_of(const sf_model *model, int wire, int64_t value) {
    const sf_array *list = wire == SF_ABSENT ? NULL : model->wires[wire].constant;
    return list && list->count == 2 && list->integers[0] == value && list->integers[1] == value;
}

static int count_crops(const sf_model *model, int margin) {
    int count = 0;
    for (const sf_operator *op = model->operators; op < model->operators + model->operator_count;
         op++)
        count += !strcmp(op->type, "ncnn.Slice") && is_pair_of(model, op->inputs[1], margin) &&
                 is_pair_of(model, op->inputs[2], -margin);
    return count;
}

/* It has two U-Nets with four short cuts. So has waifu2x's cunet, but that crops each to the size
 * of another blob. A graph that pads was converted whole. */
void sf_recognise_cugan(sf_model *model) {
    if (count_crops(model, 4) != 2 || count_crops(model, 16) != 1 || count_crops(model, 20) != 1 ||
        count_of(model, "ConvTranspose") != 4 || count_of(model, "ncnn.Padding"))
        return;
    model->architecture = "Real-CUGAN";
    model->mirrors_edge = true;
    model->gives_residual = count_of(model, "DepthToSpace") && !count_of(model, "ncnn.Interp");
}
