/* The simple layers. KIND is an sf_layer_kind, and a thread takes a pixel of a plane. Positions
 * `at` are those in the whole map, and their channel is the plane's first. */
#include "common.glsl"
#include "features.glsl"

#define UNION ivec4 words[6]; /* of a pool or a gather */
#include "layer.glsl"
#include "formula.glsl"

GIVEN(11, KIND)
GIVEN(12, POOLING)
GIVEN(13, TRANSPOSES)

int64_t find(int operand, ivec4 at) {
    const box of = operand == 0 ? source : others[0];
    return (operand == 0 ? IN : SCRATCH) +
           feature_at(of, at[N] - of.from[N], at[C], at[Y] - of.from[Y], at[X] - of.from[X]);
}

run pool(ivec4 at) {
    const ivec4 taps = words[0], stride = words[1], dilation = words[2], pad = words[3];
    const ivec2 counted_y = words[5].xy, counted_x = words[5].zw;
    run v = run_of(POOLING == SF_LARGEST ? -INFINITY : 0);
    int counted = 0;
    for (int j = 0; j < taps[Y]; j++) {
        for (int i = 0; i < taps[X]; i++) {
            const ivec2 tap = at.zw * stride.zw + ivec2(j, i) * dilation.zw - pad.zw;
            counted += int(tap[0] >= counted_y[0] && tap[0] < counted_y[1] &&
                           tap[1] >= counted_x[0] && tap[1] < counted_x[1]);
            if (!is_within(tap[0], sizes[0][Y]) || !is_within(tap[1], sizes[0][X]))
                continue;
            const run under = read_features(find(0, ivec4(at.xy, tap)));
            if (POOLING == SF_LARGEST)
                watch(under);
            v = POOLING == SF_LARGEST ? run(max(v[0], under[0]), max(v[1], under[1])) : v + under;
        }
    }
    return POOLING == SF_AVERAGE ? v / float(max(counted, 1)) : v;
}

/* Of the parts that sums.comp has left. */
run mean(ivec4 at) {
    const int64_t plane = int64_t(at[N] - source.from[N]) * planes + at[C] / 8;
    run v = run_of(0);
    for (int i = 0; i < SF_MEAN_PARTS; i++)
        v += read_floats(SCRATCH + others[0].offset + (plane * SF_MEAN_PARTS + i) * 32);
    return v / (float(sizes[0][Y]) * float(sizes[0][X]));
}

run join(ivec4 at) {
    const int split = sizes[0][C], first = at[C];
    if (first + 8 <= split)
        return read_features(find(0, at));
    if (first >= split && (split & 7) == 0)
        return read_features(find(1, at - ivec4(0, split, 0, 0)));
    run v;
    REPEAT(c, 8) {
        at[C] = first + c < split ? first + c : min(first + c - split, sizes[1][C] - 1);
        CHANNEL(v, c) = read_feature(first + c < split ? find(0, at) : find(1, at));
    }
    return v;
}

/* A gather's part of the union. Its offsets take two words each. */
#define GATHER_OFFSET(i) int64_t(packInt2x32((i) % 2 == 0 ? words[(i) / 2].xy : words[(i) / 2].zw))
#define GATHER_TAPS words[4]
#define GATHER_FILL intBitsToFloat(words[5].x)

struct span {
    int first, count;
    int64_t weights;
};

/* The constants start with a weight of 1, for the axes that stay as they are. */
span span_at(int axis, int at) {
    const int taps = GATHER_TAPS[axis];
    const int64_t entry = CONSTANTS + GATHER_OFFSET(axis) + 8 * int64_t(at),
                  weights = CONSTANTS + GATHER_OFFSET(4 + axis) + 4 * int64_t(at) * taps;
    return taps == 0 ? span(at, 1, weights) : span(READ(int, entry), READ(int, entry + 4), weights);
}

#define WEIGHT(span, i) READ(float, span.weights + 4 * (i))

/* The plane at `channel`, or that channel alone, summed over the other axes. */
run add_taps(span spans[4], int channel, bool is_alone) {
    run v = run_of(0);
    for (int n = 0; n < spans[N].count; n++) {
        for (int j = 0; j < spans[Y].count; j++) {
            for (int i = 0; i < spans[X].count; i++) {
                const ivec2 tap = ivec2(spans[Y].first + j, spans[X].first + i);
                const int64_t address =
                    find(0, ivec4(spans[N].first + n, channel, TRANSPOSES != 0 ? tap.yx : tap));
                v += WEIGHT(spans[N], n) * WEIGHT(spans[Y], j) * WEIGHT(spans[X], i) *
                     (is_alone ? run_of(read_feature(address)) : read_features(address));
            }
        }
    }
    return v;
}

run gather(ivec4 at) {
    span spans[4];
    REPEAT(axis, 4)
        spans[axis] = span_at(axis, at[axis]);
    run v = run_of(GATHER_FILL);
    if (spans[N].count == 0 || spans[Y].count == 0 || spans[X].count == 0)
        return v;
    if (GATHER_TAPS[C] == 0)
        return add_taps(spans, at[C], false);
    for (int c = 0; c < min(target.size[C] - at[C], 8); c++) {
        const span channels = span_at(C, at[C] + c);
        float sum = channels.count > 0 ? 0 : GATHER_FILL;
        for (int i = 0; i < channels.count; i++)
            sum += WEIGHT(channels, i) * add_taps(spans, channels.first + i, true)[0].x;
        REPEAT(lane, 8)
            CHANNEL(v, lane) = lane == c ? sum : CHANNEL(v, lane);
    }
    return v;
}

run compute(ivec4 at) {
    const ivec4 local = at - target.from;
    switch (KIND) {
    case SF_LOAD: return load_plane(at[N], at[C] >> 3, at[Y], at[X]);
    case SF_STORE: return read_features(find(0, at));
    case SF_POOL: return pool(at);
    case SF_MEAN: return mean(at);
    case SF_FORMULA: return read_operand(IN, source, 0, local[N], at[C], local[Y], local[X]);
    case SF_JOIN: return join(at);
    default: return gather(at);
    }
}

void main() {
    ivec4 at;
    if (!find_own_run(at))
        return;
    const ivec4 local = ivec4(at[N] - target.from[N], at[C], at.zw - target.from.zw);
    const int channels_left = target.size[C] - local[C];
    run v = run_of(0);
    fetch_terms(local[C], 8 * planes);
    if (channels_left > 0)
        v = apply_formula(compute(at), fetch_run(local[N], local[C], local[Y], local[X]));
    REPEAT(c, STORE_TYPE != 0 ? 8 : 0)
        if (c < channels_left)
            store(OUT + sample_at(target, local[N], local[C] + c, local[Y], local[X]),
                  CHANNEL(v, c));
    if (STORE_TYPE == 0)
        write_features(OUT + feature_at(target, local[N], local[C], local[Y], local[X]),
                       without_padding(v, channels_left));
}
