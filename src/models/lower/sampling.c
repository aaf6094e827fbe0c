/* Operators that pick and pad elements. */
#include "models/lower/rules.h"

sfumo_status sf_new_table(sf_net_builder *builder, int64_t length, int taps, sf_table *table,
                          sf_axis *axis) {
    if (length < 0 || length * taps > SF_MAX_LENGTH)
        return SF_REFUSE("a length of %lld is out of range", (long long)length);
    *table = (sf_table){taps, sf_heap_new(builder->heap, (size_t)length, sizeof(sf_span)),
                        sf_heap_new(builder->heap, (size_t)(length * taps), sizeof(float))};
    *axis = (sf_axis){taps, table->spans, table->weights};
    return table->spans && table->weights ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

/* A negative index picks the fill. */
static void pick(const sf_table *table, int64_t at, int64_t index) {
    table->spans[at] = (sf_span){(int32_t)SF_MAX(index, 0), index >= 0};
    table->weights[at] = 1;
}

static sfumo_status pick_constants(sf_net_builder *builder, const sf_axis *tables, double fill,
                                   const sf_net_tensor *old, sf_net_tensor *x) {
    sf_array *array;
    SF_TRY(sf_new_constant(builder, sf_element_of(old->constant), x, &array));
    for (int64_t i = 0; i < array->count; i++) {
        int64_t place = old->offset, rest = i;
        bool inside = true;
        for (int axis = x->rank - 1; axis >= 0; rest /= x->shape[axis--]) {
            const sf_span *span =
                tables[axis].spans ? &tables[axis].spans[rest % x->shape[axis]] : NULL;
            inside &= !span || span->count;
            place += (span ? span->first : rest % x->shape[axis]) * old->strides[axis];
        }
        if (inside)
            sf_copy_number(array, i, old->constant, place);
        else
            sf_set_number(array, i, fill);
    }
    sf_seal_array(array);
    return SFUMO_OK;
}

static sfumo_status pick_in_turn(sf_net_builder *builder, const sf_axis *tables,
                                 const int64_t *lengths, double fill, sf_net_tensor *x) {
    for (int axis = 0; axis < x->rank; axis++) {
        if (tables[axis].spans && !lengths[axis]) {
            for (int i = 0; i < x->rank; i++)
                x->shape[i] = tables[i].spans ? lengths[i] : x->shape[i];
            return sf_make_empty(builder, x);
        }
    }
    for (int axis = 0; axis < x->rank; axis++) {
        sf_layer layer = {SF_GATHER, .gather.fill = (float)fill};
        int along = SF_ABSENT;
        if (!tables[axis].spans)
            continue;
        SF_TRY(sf_isolate(builder, axis, &along, x));
        layer.gather.axes[along] = tables[axis];
        SF_TRY(sf_emit_along(builder, &layer, axis, along, lengths[axis], x));
    }
    return SFUMO_OK;
}

/* Applies a table of single picks, or none, to each axis. `lengths` are those of the tables. */
static sfumo_status pick_all(sf_net_builder *builder, const sf_axis *tables, const int64_t *lengths,
                             double fill, sf_net_tensor *x) {
    int layout[SFUMO_MAX_RANK] = {0};
    if (!x->constant && (x->rank > SF_AXES || !sf_match_layout(x, layout)))
        return pick_in_turn(builder, tables, lengths, fill, x);
    const sf_net_tensor old = *x;
    sf_layer layer = {SF_GATHER, .gather.fill = (float)fill};
    for (int axis = 0; axis < x->rank; axis++) {
        x->shape[axis] = tables[axis].spans ? lengths[axis] : x->shape[axis];
        if (!x->constant)
            layer.gather.axes[layout[axis]] = tables[axis];
    }
    return x->constant ? pick_constants(builder, tables, fill, &old, x)
                       : sf_emit_layer(builder, &layer, layout, x);
}

sfumo_status sf_net_slice(sf_net_builder *builder, int axis, int64_t start, int64_t step,
                          int64_t count, sf_net_tensor *x) {
    if (step == 1 && count == x->shape[axis])
        return SFUMO_OK;
    if (x->constant || !count) {
        x->offset += count ? start * x->strides[axis] : 0;
        x->strides[axis] *= count > 1 ? step : 0;
        x->shape[axis] = count;
        return x->constant ? SFUMO_OK : sf_make_empty(builder, x);
    }
    int along = sf_isolated_along(x, axis);
    if (along == SF_ABSENT)
        return sf_slice_view(builder, axis, start, step, count, x);
    if (along != SF_C && (step == 1 || count == 1)) { /* only a smaller operand */
        sf_operand cropped = x->source;
        cropped.box.from[along] += (int)start;
        cropped.box.size[along] = (int)count;
        sf_view_resized(x, axis, along, cropped);
        return SFUMO_OK;
    }
    sf_axis tables[SFUMO_MAX_RANK] = {0};
    int64_t lengths[SFUMO_MAX_RANK] = {0};
    sf_table table;
    SF_TRY(sf_new_table(builder, lengths[axis] = count, 1, &table, &tables[axis]));
    for (int64_t i = 0; i < count; i++)
        pick(&table, i, start + i * step);
    return pick_all(builder, tables, lengths, 0, x);
}

sfumo_status sf_rule_slice(sf_net_builder *builder, sf_net_tensor *x) {
    sf_list starts, ends, axes, steps;
    SF_TRY(sf_get_list(builder, "starts", 1, &starts));
    SF_TRY(sf_get_list(builder, "ends", 2, &ends));
    SF_TRY(sf_get_axes(builder, "axes", 3, x->rank, &axes));
    SF_TRY(sf_get_list(builder, "steps", 4, &steps));
    if (starts.count > x->rank || ends.count != starts.count ||
        (axes.count && axes.count != starts.count) || (steps.count && steps.count != starts.count))
        return SF_REFUSE("its starts, ends, axes and steps do not match %s",
                         sf_describe_net_tensor(x).text);
    for (int i = 0; i < starts.count; i++) {
        int axis = axes.count ? (int)axes.integers[i] : i;
        int64_t length = x->shape[axis], step = steps.count ? steps.integers[i] : 1;
        int64_t start = starts.integers[i], end = ends.integers[i], back = step < 0;
        if (!step)
            return SF_REFUSE("has a step of 0");
        if (back && end == INT32_MAX) /* to ONNX Runtime, the largest end is open either way */
            end = -length - 1;
        start = sf_clamp(start < 0 ? start + length : start, 0, length - back);
        end = sf_clamp(end < 0 ? end + length : end, -back, length - back);
        int64_t count =
            sf_ceil_div(SF_MAX(back ? start - end : end - start, 0), back ? -step : step);
        SF_TRY(sf_net_slice(builder, axis, start, step, length ? count : 0, x));
    }
    return SFUMO_OK;
}

sfumo_status sf_rule_split(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor whole = *x;
    sf_list lengths;
    int axis, parts = builder->op->output_count;
    SF_TRY(sf_get_axis(builder, 0, x->rank, &axis));
    SF_TRY(sf_get_list(builder, "split", 1, &lengths));
    if ((lengths.count && lengths.count != parts) ||
        sf_integer(builder, "num_outputs", parts) != parts)
        return SF_REFUSE("does not split into as many parts as it has outputs");
    int64_t start = 0, length = x->shape[axis];
    for (int i = 0; i < parts; i++) {
        int64_t count = i < lengths.count ? lengths.integers[i]
                                          : SF_MIN(sf_ceil_div(length, parts), length - start);
        if (count < 0 || start + count > length || (i == parts - 1 && start + count < length))
            return SF_REFUSE("its parts do not add up to %lld", (long long)length);
        sf_net_tensor part = whole;
        SF_TRY(sf_net_slice(builder, axis, start, 1, count, &part));
        if (builder->op->outputs[i] != SF_ABSENT)
            *(i ? &builder->terms[builder->op->outputs[i]] : x) = part;
        start += count;
    }
    return SFUMO_OK;
}

sfumo_status sf_net_take(sf_net_builder *builder, int axis, const int64_t *indices, int64_t count,
                         sf_net_tensor *x) {
    bool is_even = count > 0;
    for (int64_t i = 1; i < count && is_even; i++)
        is_even = indices[i] == *indices + i;
    if (is_even)
        return sf_net_slice(builder, axis, *indices, 1, count, x);
    sf_axis tables[SFUMO_MAX_RANK] = {0};
    int64_t lengths[SFUMO_MAX_RANK] = {0};
    sf_table table;
    SF_TRY(sf_new_table(builder, lengths[axis] = count, 1, &table, &tables[axis]));
    for (int64_t i = 0; i < count; i++)
        pick(&table, i, indices[i]);
    return pick_all(builder, tables, lengths, 0, x);
}

sfumo_status sf_merge_repeats(sf_net_builder *builder, const sf_net_tensor *shaped,
                              sf_net_tensor *x, bool *done) {
    sf_net_tensor plain = *x;
    int64_t each[SFUMO_MAX_RANK]; /* how often in a row an element comes */
    *done = false;
    plain.rank = shaped->rank;
    for (int axis = 0, from = 0; axis < shaped->rank; axis++) {
        int64_t length = 1;
        plain.shape[axis] = each[axis] = 1;
        for (; length < shaped->shape[axis] && from < x->rank; length *= x->shape[from++]) {
            if (x->shape[from] == 1 || !x->strides[from]) {
                each[axis] *= x->shape[from];
                continue;
            }
            if (plain.shape[axis] > 1)
                return SFUMO_OK;
            plain.shape[axis] = x->shape[from], plain.strides[axis] = x->strides[from];
            each[axis] = 1;
        }
        if (length != shaped->shape[axis])
            return SFUMO_OK;
    }
    sf_axis tables[SFUMO_MAX_RANK] = {0};
    for (int axis = 0; axis < shaped->rank; axis++) {
        sf_table table;
        if (plain.shape[axis] == shaped->shape[axis])
            continue;
        SF_TRY(sf_new_table(builder, shaped->shape[axis], 1, &table, &tables[axis]));
        for (int64_t i = 0; i < shaped->shape[axis]; i++)
            pick(&table, i, i / each[axis] % plain.shape[axis]);
    }
    *x = plain;
    *done = true;
    return pick_all(builder, tables, shaped->shape, 0, x);
}

sfumo_status sf_net_pad(sf_net_builder *builder, const int64_t *before, const int64_t *after,
                        sfumo_border border, double fill, sf_net_tensor *x) {
    sf_axis tables[SFUMO_MAX_RANK] = {0};
    int64_t lengths[SFUMO_MAX_RANK] = {0};
    bool any = false;
    for (int axis = 0; axis < x->rank; axis++) {
        sf_table table;
        if (!before[axis] && !after[axis])
            continue;
        any = true;
        lengths[axis] = before[axis] + x->shape[axis] + after[axis];
        /* Negative pads crop first, so that a border repeats only what is left. */
        int64_t cut = SF_MAX(-before[axis], 0),
                left = x->shape[axis] - cut + SF_MIN(after[axis], 0);
        if (SF_MAX(before[axis], after[axis]) > SF_MAX_LENGTH ||
            (left < 1 && border != SFUMO_BORDER_CONSTANT))
            return SF_REFUSE("cannot pad %s so", sf_describe_net_tensor(x).text);
        SF_TRY(sf_new_table(builder, lengths[axis], 1, &table, &tables[axis]));
        for (int i = 0; i < lengths[axis]; i++) {
            int at = sf_border_index(i - (int)(before[axis] + cut), (int)SF_MAX(left, 0), border);
            pick(&table, i, at < 0 ? at : at + cut);
        }
    }
    return any ? pick_all(builder, tables, lengths, fill, x) : SFUMO_OK;
}

sfumo_status sf_rule_pad(sf_net_builder *builder, sf_net_tensor *x) {
    static const sfumo_border borders[] = {SFUMO_BORDER_CONSTANT, SFUMO_BORDER_REFLECT101,
                                           SFUMO_BORDER_REPLICATE, SFUMO_BORDER_WRAP};
    sf_list pads, fill, axes;
    int mode;
    SF_TRY(sf_choice(builder, "mode", "constant|reflect|edge|wrap", &mode));
    SF_TRY(sf_get_list(builder, builder->model->opset < 2 ? "paddings" : "pads", 1, &pads));
    SF_TRY(sf_get_list(builder, "value", 2, &fill));
    SF_TRY(sf_get_axes(builder, "axes", 3, x->rank, &axes));
    int count = axes.count ? axes.count : x->rank;
    if (pads.count != 2 * count)
        return SF_REFUSE("has %d pads for %d axes", pads.count, count);
    int64_t before[SFUMO_MAX_RANK] = {0}, after[SFUMO_MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        before[axes.count ? axes.integers[i] : i] = pads.integers[i];
        after[axes.count ? axes.integers[i] : i] = pads.integers[count + i];
    }
    return sf_net_pad(builder, before, after, borders[mode], fill.count ? *fill.reals : 0, x);
}

sfumo_status sf_net_transpose(sf_net_builder *builder, sf_net_tensor *x) {
    SF_TRY(sf_conform(builder, sf_nchw, x));
    sf_swap_axes(x, SF_Y, SF_X);
    return sf_emit_layer(builder, &(sf_layer){SF_GATHER, .gather.transposes = true}, sf_nchw, x);
}
