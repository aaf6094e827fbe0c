/* Operators that pick, pad and join elements. */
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

/* Applies a table of single picks, or none, to each axis. `lengths` are those of the tables. */
static sfumo_status pick_all(sf_net_builder *builder, const sf_axis *tables, const int64_t *lengths,
                             double fill, sf_net_tensor *x) {
    if (!x->constant && sf_has_spare_batch(x) && !tables->spans) {
        sf_remove_axis(x, 0);
        SF_TRY(pick_all(builder, tables + 1, lengths + 1, fill, x));
        sf_insert_axis(x, 0);
        return SFUMO_OK;
    }
    int layout[SFUMO_MAX_RANK] = {0};
    if (!x->constant)
        SF_TRY(sf_find_full_layout(builder, x, layout));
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

/* A crop of images, rows or columns is only a smaller operand. */
static void crop(sf_layout layout, int axis, int64_t start, int64_t count, sf_net_tensor *x) {
    sf_bounds *box = &x->source.box;
    box->from[layout[axis]] += (int)start;
    box->size[layout[axis]] = (int)(x->shape[axis] = count);
    for (int i = 0; i < x->rank; i++) {
        x->strides[i] = 1;
        for (int inner = layout[i] + 1; inner < SF_AXES; inner++)
            x->strides[i] *= box->size[inner];
    }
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
    if (x->rank <= SF_AXES && (step == 1 || count == 1)) {
        int layout[SFUMO_MAX_RANK] = {0};
        SF_TRY(sf_find_full_layout(builder, x, layout));
        if (layout[axis] != SF_C) {
            crop(layout, axis, start, count, x);
            return SFUMO_OK;
        }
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

sfumo_status sf_rule_gather(sf_net_builder *builder, sf_net_tensor *x) {
    const sf_net_tensor *indices = sf_input(builder, 1);
    int axis;
    SF_TRY(sf_get_axis(builder, 0, x->rank, &axis));
    if (!indices->constant || x->rank - 1 + indices->rank > SFUMO_MAX_RANK)
        return SF_REFUSE("its indices must be constants with few axes");
    sf_axis tables[SFUMO_MAX_RANK] = {0};
    int64_t lengths[SFUMO_MAX_RANK] = {0}, shape[SFUMO_MAX_RANK];
    sf_table table;
    SF_TRY(sf_new_table(builder, lengths[axis] = sf_term_count(indices), 1, &table, &tables[axis]));
    for (int64_t i = 0; i < lengths[axis]; i++) {
        double index = sf_value_of(indices, i), length = (double)x->shape[axis];
        if (!(index >= -length && index < length))
            return SF_REFUSE("the index %g lies outside a length of %g", index, length);
        pick(&table, i, (int64_t)(index < 0 ? index + length : index));
    }
    SF_TRY(pick_all(builder, tables, lengths, 0, x));
    int rank = 0;
    for (int i = 0; i < x->rank; i++)
        for (int j = 0; j < (i == axis ? indices->rank : 1); j++)
            shape[rank++] = i == axis ? indices->shape[j] : x->shape[i];
    return sf_reshape(builder, rank, shape, x);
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

static bool same_operand(const sf_operand *a, const sf_operand *b) {
    for (int axis = 0; axis < SF_AXES; axis++)
        if (a->box.from[axis] != b->box.from[axis] || a->box.size[axis] != b->box.size[axis])
            return false;
    return a->layer == b->layer;
}

/* Dense blocks join ever longer lists that start alike, so a recent join may serve again. */
static sfumo_status join(sf_net_builder *builder, sf_layout layout, int axis, sf_net_tensor *x,
                         const sf_net_tensor *other) {
    enum { LOOK_BACK = 64 };
    sf_layer layer = {SF_JOIN, .operand_count = 2, .in = {x->source, other->source}};
    x->shape[axis] += other->shape[axis];
    SF_TRY(sf_emit_layer(builder, &layer, layout, x));
    for (int i = SF_MAX(x->source.layer - LOOK_BACK, 0); i < x->source.layer; i++) {
        const sf_layer *old = &builder->network.layers[i];
        if (old->kind == SF_JOIN && same_operand(old->in, layer.in) &&
            same_operand(old->in + 1, layer.in + 1)) {
            builder->network.count--;
            x->source.layer = i;
        }
    }
    return SFUMO_OK;
}

sfumo_status sf_net_concat(sf_net_builder *builder, int axis, sf_net_tensor *x,
                           sf_net_tensor other) {
    for (int i = 0; i < x->rank; i++)
        if (other.rank != x->rank || (i != axis && other.shape[i] != x->shape[i]))
            return SF_REFUSE("cannot join %s and %s", sf_describe_net_tensor(x).text,
                             sf_describe_net_tensor(&other).text);
    if (!x->shape[axis] || !other.shape[axis]) {
        *x = x->shape[axis] ? *x : other;
        return SFUMO_OK;
    }
    if (x->rank <= SF_AXES && (!x->constant || !other.constant)) {
        int layout[SFUMO_MAX_RANK] = {0};
        SF_TRY(sf_find_full_layout(builder, x->constant ? &other : x, layout));
        SF_TRY(sf_conform(builder, layout, x));
        SF_TRY(sf_conform(builder, layout, &other));
        if (layout[axis] == SF_C)
            return join(builder, layout, axis, x, &other);
    }
    /* Along any other axis, each is padded with zeros in the other's place. */
    int64_t none[SFUMO_MAX_RANK] = {0}, before[SFUMO_MAX_RANK] = {0}, after[SFUMO_MAX_RANK] = {0};
    before[axis] = x->shape[axis];
    after[axis] = other.shape[axis];
    SF_TRY(sf_net_pad(builder, none, after, SFUMO_BORDER_CONSTANT, 0, x));
    SF_TRY(sf_net_pad(builder, before, none, SFUMO_BORDER_CONSTANT, 0, &other));
    return sf_net_combination(builder, SF_ADD, x, other);
}

sfumo_status sf_rule_concat(sf_net_builder *builder, sf_net_tensor *x) {
    int axis;
    SF_TRY(sf_get_axis(builder, 1, x->rank, &axis));
    for (int i = 1; sf_input(builder, i); i++)
        SF_TRY(sf_net_concat(builder, axis, x, *sf_input(builder, i)));
    return SFUMO_OK;
}

sfumo_status sf_net_transpose(sf_net_builder *builder, sf_net_tensor *x) {
    SF_TRY(sf_conform(builder, sf_nchw, x));
    sf_swap_axes(x, SF_Y, SF_X);
    return sf_emit_layer(builder, &(sf_layer){SF_GATHER, .gather.transposes = true}, sf_nchw, x);
}
