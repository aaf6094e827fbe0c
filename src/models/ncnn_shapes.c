/* ncnn's layers that move, pick or interpolate values. */
#include "models/ncnn.h"

static int apply_to_all(ncnn_layer *layer, const char *type) {
    layer->inputs_taken = SF_MAX(layer->input_count, 1);
    return sf_apply_operator(layer->model, type, layer->name, layer->input_count, layer->inputs);
}

/* The wire of the list that a shape expression gives. */
static int evaluate(ncnn_layer *layer, const char *expression) {
    int wire = apply_to_all(layer, "ncnn.Expression");
    SET_TEXT("text", expression);
    return wire;
}

static int wire_of_list(ncnn_layer *layer, const ncnn_parameter *list) {
    int64_t values[NCNN_LIST];
    for (int i = 0; i < list->count; i++)
        values[i] = (int64_t)list->values[i];
    return sf_wire_of_list(layer->model, sf_list_integers(layer->model, list->count, values));
}

sfumo_status sf_ncnn_concat(ncnn_layer *layer, int *wire) {
    *wire = apply_to_all(layer, "ncnn.Concat");
    SET("axis", WHOLE(0, 0));
    return SFUMO_OK;
}

/* Expressions come before lists, and lists before offsets. With offsets alone, a second blob gives
 * the size. */
sfumo_status sf_ncnn_crop(ncnn_layer *layer, int *wire) {
    enum { STARTS, ENDS, AXES, LISTS };
    const ncnn_parameter *lists[LISTS];
    const char *expressions[LISTS];
    int64_t offsets[4], sizes[4], margins[4];
    bool has_size = false;
    for (int i = 0; i < LISTS; i++) {
        lists[i] = sf_ncnn_list(layer, 9 + i, false);
        expressions[i] = sf_ncnn_text(layer, 19 + i);
    }
    for (int i = 0; i < 4; i++) { /* width, height, depth, channels */
        static const int ids[][3] = {{0, 3, 6}, {1, 4, 7}, {13, 14, 15}, {2, 5, 8}};
        offsets[i] = WHOLE(ids[i][0], 0);
        sizes[i] = WHOLE(ids[i][1], 0);
        margins[i] = WHOLE(ids[i][2], 0);
        has_size |= sizes[i] || margins[i];
    }
    bool computed = expressions[STARTS] || expressions[ENDS] || expressions[AXES];
    if (computed && !(expressions[STARTS] && expressions[ENDS]))
        return sf_refuse_ncnn_parameter(layer, expressions[STARTS] ? 20 : 19);
    if (computed || lists[STARTS]->count || lists[ENDS]->count || lists[AXES]->count) {
        int wires[LISTS];
        for (int i = 0; i < LISTS; i++)
            wires[i] = !computed        ? wire_of_list(layer, lists[i])
                       : expressions[i] ? evaluate(layer, expressions[i])
                                        : SF_ABSENT;
        *wire = APPLY("ncnn.Slice", *wire, wires[STARTS], wires[ENDS], wires[AXES]);
        return SFUMO_OK;
    }
    if (*offsets == NCNN_UNSET) /* the second blob's values give the box */
        return sf_refuse_ncnn_parameter(layer, 0);
    *wire = APPLY("ncnn.Crop", *wire, has_size ? SF_ABSENT : sf_ncnn_second_input(layer));
    SET("offsets", offsets[0], offsets[1], offsets[2], offsets[3]);
    SET("sizes", sizes[0], sizes[1], sizes[2], sizes[3]);
    SET("margins", margins[0], margins[1], margins[2], margins[3]);
    return SFUMO_OK;
}

sfumo_status sf_ncnn_flatten(ncnn_layer *layer, int *wire) {
    *wire = APPLY("Flatten", *wire);
    return SFUMO_OK;
}

sfumo_status sf_ncnn_interp(ncnn_layer *layer, int *wire) {
    int64_t kind = WHOLE(0, 0), height = WHOLE(3, 0), width = WHOLE(4, 0), follows = WHOLE(5, 0);
    const char *expression = sf_ncnn_text(layer, 9);
    if (kind < 1 || kind > 3)
        return sf_refuse_ncnn_parameter(layer, 0);
    if (follows < 0 || follows > 1)
        return sf_refuse_ncnn_parameter(layer, 5);
    if (!expression && !follows && !width != !height)
        return sf_refuse_ncnn_parameter(layer, width ? 3 : 4);
    int size = expression ? evaluate(layer, expression)
               : follows  ? evaluate(layer, "1w,1h")
               : width    ? INTEGERS(width, height)
                          : SF_ABSENT;
    if (follows)
        sf_ncnn_second_input(layer);
    *wire = APPLY("ncnn.Interp", *wire, size);
    SET("kind", kind);
    SET("align_corners", WHOLE(6, 0));
    SET_REALS("scales", REAL(2, 1), REAL(1, 1));
    return SFUMO_OK;
}

sfumo_status sf_ncnn_padding(ncnn_layer *layer, int *wire) {
    static const int ids[] = {2, 3, 0, 1, 7, 8}; /* both ends of a row, a column and the depth */
    int64_t kind = WHOLE(4, 0), pads[SF_COUNT(ids)];
    if (kind < 0 || kind > 2 || WHOLE(6, 0))
        return sf_refuse_ncnn_parameter(layer, WHOLE(6, 0) ? 6 : 4);
    for (int i = 0; i < SF_COUNT(ids); i++)
        if ((pads[i] = WHOLE(ids[i], 0)) < 0)
            return sf_refuse_ncnn_parameter(layer, ids[i]);
    *wire = APPLY("ncnn.Padding", *wire);
    sf_add_attribute(layer->model, "pads", NULL,
                     sf_list_integers(layer->model, SF_COUNT(pads), pads));
    SET("kind", kind);
    SET_REALS("value", REAL(5, 0));
    return SFUMO_OK;
}

sfumo_status sf_ncnn_reshape(ncnn_layer *layer, int *wire) {
    enum { PERMUTES = 3, INPUT_BATCH_AXIS = 12, OUTPUT_BATCH_AXIS, NO_AXIS = 233 };
    int64_t width = WHOLE(0, NCNN_UNSET), height = WHOLE(1, NCNN_UNSET),
            channels = WHOLE(2, NCNN_UNSET), depth = WHOLE(11, NCNN_UNSET);
    const char *expression = sf_ncnn_text(layer, 6);
    if (WHOLE(PERMUTES, 0))
        return sf_refuse_ncnn_parameter(layer, PERMUTES);
    for (int id = INPUT_BATCH_AXIS; id <= OUTPUT_BATCH_AXIS; id++)
        if (WHOLE(id, NO_AXIS) != NO_AXIS)
            return sf_refuse_ncnn_parameter(layer, id);
    if (!expression && width == NCNN_UNSET)
        return sf_refuse_ncnn_parameter(layer, 0);
    int shape = expression               ? evaluate(layer, expression)
                : height == NCNN_UNSET   ? INTEGERS(width)
                : channels == NCNN_UNSET ? INTEGERS(width, height)
                : depth == NCNN_UNSET    ? INTEGERS(width, height, channels)
                                         : INTEGERS(width, height, depth, channels);
    *wire = APPLY("ncnn.Reshape", *wire, shape);
    return SFUMO_OK;
}

sfumo_status sf_ncnn_shuffle(ncnn_layer *layer, int *wire) {
    int64_t mode = WHOLE(1, 0);
    if (mode < 0 || mode > 1)
        return sf_refuse_ncnn_parameter(layer, 1);
    *wire =
        APPLY(*layer->type == 'P' ? "DepthToSpace" : "ncnn.Reorg", APPLY("ncnn.Picture", *wire));
    SET("blocksize", WHOLE(0, 1));
    SET_TEXT("mode", mode ? "DCR" : "CRD");
    return SFUMO_OK;
}
