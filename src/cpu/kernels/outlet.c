/* The outlet of a convolution, and of a pointwise layer. */
#include "cpu/kernels/outlet.h"

#include "cpu/kernels/formula.h"

typedef struct batch {
    const sf_conv *conv;
    const sf_outlet *outlet;
    const run *runs, *end;
    int count;
    bool is_inside; /* all of it */
} batch;

/* The positions of a run, counted from its first, whose sums all lie inside the output. */
SF_INLINE sf_span inner_part(const sf_conv *conv, const sf_outlet *outlet, run of) {
    if (conv->keeps_places)
        return (sf_span){0, of.count};
    const int first = SF_MIN(SF_MAX(outlet->first_x - of.at.x, 0), of.count);
    const bool has_row = of.at.y >= outlet->first_y && of.at.y < outlet->end_y;
    return (sf_span){first,
                     has_row ? SF_MAX(SF_MIN(outlet->end_x - of.at.x, of.count) - first, 0) : 0};
}

SF_INLINE bool has_index(sf_span span, int index) {
    return (unsigned)(index - span.first) < (unsigned)span.count;
}

/* Whether a batch lies evenly spaced in a map. */
SF_INLINE bool find_stream(const batch *batch, const char *data, const ptrdiff_t steps[3],
                           stream *found) {
    const ptrdiff_t first = offset_of(steps, batch->runs->at);
    ptrdiff_t next = first + batch->runs->count * steps[2];
    for (const run *each = batch->runs + 1; each < batch->end; next += each++->count * steps[2])
        if (offset_of(steps, each->at) != next)
            return false;
    if (batch->is_inside)
        *found = (stream){(char *)data + first, steps[2]};
    return batch->is_inside;
}

/* The pixel of the output that a lane's sum belongs to. It may lie outside. */
static place pixel_of(const sf_conv *conv, const sf_outlet *outlet, place at, int lane) {
    const int *factor = conv->layer->shuffle.factor;
    return (place){at.n, conv->down.first_output + at.y * factor[SF_Y] + outlet->phase_y[lane],
                   conv->across.first_output + at.x * factor[SF_X] + outlet->phase_x[lane]};
}

/* ---- Operands ---- */

/* For the network's output, where each lane has its own channel and pixel. */
static vfloat read_each(const sf_conv *conv, const sf_outlet *outlet, const sf_patch *in,
                        place at) {
    const int *size = in->size;
    vfloat v = {0};
    for (int lane = 0; lane < outlet->lanes; lane++) {
        const place from = conv->layer->repeat > 1 ? at : pixel_of(conv, outlet, at, lane);
        const int channel = SF_MIN(outlet->channels[lane], size[SF_C] - 1);
        v[lane] =
            ((const float *)sf_patch_at(in, SF_MIN(from.n, size[SF_N] - 1), channel / LANES,
                                        (int)sf_clamp(from.y, 0, size[SF_Y] - 1),
                                        (int)sf_clamp(from.x, 0, size[SF_X] - 1)))[channel % LANES];
    }
    return v;
}

/* The operand where it lies if that serves, and otherwise a copy. */
static stream read_operand(const batch *batch, int k, vfloat *copy) {
    const sf_conv *conv = batch->conv;
    const sf_layer *layer = conv->layer;
    const sf_inlet *inlet = &batch->outlet->operands[k];
    const sf_patch *in = &conv->launch->in[k];
    const bool has_one_channel = in->size[SF_C] < layer->size[SF_C],
               moves_lanes = has_one_channel || layer->stores,
               is_scattered = layer->stores && (in->size[SF_C] > LANES ||
                                                (layer->repeat == 1 && sf_phases(layer) > 1));
    stream found = {(char *)copy, VECTOR_BYTES};
    if (!moves_lanes && find_stream(batch, inlet->data, inlet->steps, &found))
        return found;
    const vint lanes = has_one_channel ? (vint){0} : load_ints(batch->outlet->channels);
    const ptrdiff_t step = inlet->steps[2];
    for (const run *each = batch->runs; each < batch->end; copy += each++->count) {
        const sf_span inner = is_scattered ? (sf_span){0} : inner_part(conv, batch->outlet, *each);
        const char *from = inlet->data + offset_of(inlet->steps, each->at) + inner.first * step;
        for (int i = inner.first; i < inner.first + inner.count; i++, from += step)
            copy[i] = moves_lanes ? (vfloat)shuffle(load_ints(from), lanes) : load_floats(from);
        for (int i = 0; inner.count < each->count && i < each->count; i++)
            if (!has_index(inner, i))
                copy[i] = layer->stores ? read_each(conv, batch->outlet, in,
                                                    (place){each->at.n, each->at.y, each->at.x + i})
                                        : (vfloat){0};
    }
    return found;
}

/* ---- Results ---- */

/* Each sum on its own, as at the output's edges, where only some phases lie inside. */
static void store_each(const sf_conv *conv, const sf_outlet *outlet, place at, vfloat v) {
    const sf_patch *out = &conv->launch->out;
    for (int lane = 0; lane < outlet->lanes; lane++) {
        const place to = pixel_of(conv, outlet, at, lane);
        if ((unsigned)to.y >= (unsigned)out->size[SF_Y] ||
            (unsigned)to.x >= (unsigned)out->size[SF_X])
            continue;
        if (v[lane] != v[lane])
            *conv->stored_nan = true;
        store_sample(out->type, sf_patch_at(out, to.n, outlet->channels[lane], to.y, to.x),
                     v[lane] * conv->layer->store_scale);
    }
}

/* Copies `length` bytes of each position, as two pieces of `size` that may overlap. */
SF_INLINE void copy_stretches(char *to, ptrdiff_t step, const uint8_t *from, int count, int length,
                              int size) {
    for (; count; count--, to += step, from += LANES) {
        memcpy(to, from, (size_t)size);
        if (size > 1)
            memcpy(to + length - size, from + length - size, (size_t)size);
    }
}

/* Neighbouring lanes are mostly neighbouring samples too, and move together. */
static void store_bytes(const sf_conv *conv, const sf_outlet *outlet, char *out,
                        const vfloat *results, int count) {
    const float scale = conv->layer->store_scale;
    uint8_t bytes[LONGEST_BATCH * LANES];
    vint is_nan = {0};
    for (int first = 0; first < count; first += 4) {
        vint levels[4];
        REPEAT(i, 4) {
            const vfloat result = results[SF_MIN(first + i, count - 1)];
            is_nan |= nan_lanes(result);
            levels[i] = to_bytes(result * scale);
        }
        store_u8(bytes + first * LANES, levels);
    }
    if (any(is_nan))
        for (int lane = 0; lane < outlet->lanes; lane++)
            if (is_nan[lane])
                *conv->stored_nan = true;
    const ptrdiff_t step = outlet->steps[2], *offsets = outlet->offsets;
    for (int lane = 0, length; lane < outlet->lanes; lane += length) {
        for (length = 1;
             lane + length < outlet->lanes && offsets[lane + length] == offsets[lane] + length;)
            length++;
        char *to = out + offsets[lane];
        if (LANES >= 8 && length >= 8)
            copy_stretches(to, step, bytes + lane, count, length, 8);
        else if (length >= 4)
            copy_stretches(to, step, bytes + lane, count, length, 4);
        else if (length >= 2)
            copy_stretches(to, step, bytes + lane, count, length, 2);
        else
            copy_stretches(to, step, bytes + lane, count, length, 1);
    }
}

static void write_run(const sf_conv *conv, const sf_outlet *outlet, run of, vfloat *results) {
    const bool stores = conv->layer->stores;
    const sf_span inner =
        stores && conv->launch->out.type != SFUMO_U8 ? (sf_span){0} : inner_part(conv, outlet, of);
    for (int i = 0; stores && inner.count < of.count && i < of.count; i++)
        if (!has_index(inner, i))
            store_each(conv, outlet, (place){of.at.n, of.at.y, of.at.x + i}, results[i]);
    if (!inner.count)
        return;
    const ptrdiff_t step = outlet->steps[2];
    char *out = outlet->out + offset_of(outlet->steps, of.at) + inner.first * step;
    if (stores)
        store_bytes(conv, outlet, out, results + inner.first, inner.count);
    else
        for (int i = 0; i < inner.count; i++)
            store_floats(out + i * step, results[inner.first + i]);
}

static void clear_padding(stream results, int count, int lanes) {
    vint real = {0};
    for (int lane = 0; lane < lanes; lane++)
        real[lane] = -1;
    for (; count; count--, results.data += results.step)
        store_floats(results.data, keep_if(real, load_floats(results.data)));
}

/* A pointwise layer has no sums, and brings just the room for them. */
static void interpret(const sf_conv *conv, const sf_outlet *outlet, const run *runs, int run_count,
                      vfloat *sums) {
    const sf_layer *layer = conv->layer;
    batch batch = {conv, outlet, runs, runs + run_count, .is_inside = true};
    for (const run *each = runs; each < batch.end; each++) {
        batch.count += each->count;
        batch.is_inside &= inner_part(conv, outlet, *each).count == each->count;
    }
    vfloat copies[SF_MAX_OPERANDS - 1][LONGEST_BATCH];
    stream results = {(char *)sums, VECTOR_BYTES}, operands[SF_MAX_OPERANDS] = {results};
    for (int k = layer->kind != SF_FORMULA; k < layer->operand_count; k++)
        operands[k] = read_operand(&batch, k, k ? copies[k - 1] : sums);

    bool is_written = outlet->holds_results;
    if (conv->formula.call_count) {
        is_written = is_written ||
                     (!layer->stores && find_stream(&batch, outlet->out, outlet->steps, &results));
        run_formula(&conv->formula, outlet->constants, operands, results, batch.count);
    } else if (operands->data != results.data) {
        for (int i = 0; i < batch.count; i++)
            sums[i] = load_floats(operands->data + i * operands->step);
    }
    if (conv->clears_padding && outlet->lanes < LANES)
        clear_padding(results, batch.count, outlet->lanes);
    for (const run *each = runs; !is_written && each < batch.end; sums += each++->count)
        write_run(conv, outlet, *each, sums);
}

/* In steps of `together`, for as long as that many are left. Returns where it stopped. */
SF_INLINE int finish_from(int first, int end, int together, const ending *ending,
                          const vfloat *sums, const char *other, stream out) {
    for (; first + together <= end; first += together) {
        vfloat results[4];
        REPEAT(i, together)
            results[i] = sums[first + i];
        finish(ending, results, together, other + first * ending->step);
        REPEAT(i, together)
            store_floats(out.data + (first + i) * out.step, results[i]);
    }
    return first;
}

void FOR_ISA(sf_let_out)(const sf_conv *conv, const sf_outlet *outlet, const run *runs,
                         int run_count, vfloat *sums) {
    const ending ending = ending_of(conv, outlet);
    vfloat *next = sums;
    for (const run *each = runs; each < runs + run_count; next += each++->count) {
        if (!conv->is_plain) {
            for (int i = 0, count = each->count; i < count; i++)
                next[i] += ending.bias;
            continue;
        }
        const sf_span inner = inner_part(conv, outlet, *each);
        const int end = inner.first + inner.count;
        const char *other = other_at(outlet, each->at);
        const stream out =
            outlet->holds_results
                ? (stream){(char *)next, VECTOR_BYTES}
                : (stream){outlet->out + offset_of(outlet->steps, each->at), outlet->steps[2]};
        const int rest = finish_from(inner.first, end, 4, &ending, next, other, out);
        finish_from(rest, end, 1, &ending, next, other, out);
    }
    if (!conv->is_plain)
        interpret(conv, outlet, runs, run_count, sums);
}

static void pointwise_rows(const sf_conv *conv, const sf_outlet *outlet, int n, int y, int count) {
    const ptrdiff_t width = conv->across.count;
    const int together = conv->is_dense ? count : 1;
    vfloat room[LONGEST_BATCH];
    for (int top = y; top < y + count; top += together) {
        for (ptrdiff_t x = 0; x < together * width; x += LONGEST_BATCH) {
            const run part = {{n, top, (int)x}, (int)SF_MIN(together * width - x, LONGEST_BATCH)};
            interpret(conv, outlet, &part, 1, room);
        }
    }
}

const sf_outlet_kernels FOR_ISA(sf_outlet_kernels) = {pointwise_rows};
