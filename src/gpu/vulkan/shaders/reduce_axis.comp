/* Reductions and softmaxes along AXIS. A line is a list of pixels of planes, which TEAM threads
 * share. Along the channels they are the planes of one pixel, whose lanes are then combined too. */
#include "common.glsl"
#include "features.glsl"
#include "tensor_layers.glsl"

GIVEN(11, SUMMARY)
GIVEN(12, AXIS)
GIVEN(13, TAKES_LAST)
GIVEN(14, TEAM)

const int STEP = AXIS == C ? 8 : 1;
const bool SEEKS_PLACE = SUMMARY == SF_AXIS_ARGMAX || SUMMARY == SF_AXIS_ARGMIN;

shared run parts[TEAM > 1 ? THREADS : 1];

int64_t line;
int line_length; /* 0 for a thread that has no line, but must meet the barriers */

/* An SF_AXIS_ARGMAX finds the least key among the elements that equal a pivot. */
#define SEEKS_LEAST(how) ((how) == SF_AXIS_MIN || (how) == SF_AXIS_ARGMAX)

float merge(int how, float total, float v) {
    return how == SF_AXIS_PRODUCT ? total * v
           : how == SF_AXIS_MAX   ? (v > total ? v : total)
           : SEEKS_LEAST(how)     ? (v < total ? v : total)
                                  : total + v;
}

float term_of(int how, float v, float pivot, int place) {
    return how == SF_AXIS_L1            ? abs(v)
           : how == SF_AXIS_SQUARES     ? v * v
           : how == SF_AXIS_LOG_SUM_EXP ? exp(v - pivot)
           : how == SF_AXIS_ARGMAX
               ? (v == pivot ? float(TAKES_LAST != 0 ? -place : place) : INFINITY)
               : v;
}

/* Every thread of the team gets the totals. */
run fold(int how, run pivots) {
    const int member = remainder(THREAD, TEAM);
    run totals = run_of(how == SF_AXIS_PRODUCT ? 1
                        : how == SF_AXIS_MAX   ? -INFINITY
                        : SEEKS_LEAST(how)     ? INFINITY
                                               : 0);
    for (int i = member; i * STEP < line_length; i += TEAM) {
        const run v = read_features(line + i * source.stride[AXIS]);
        REPEAT(c, 8) {
            const int place = AXIS == C ? 8 * i + c : i;
            if (place < line_length)
                CHANNEL(totals, c) = merge(how, CHANNEL(totals, c),
                                           term_of(how, CHANNEL(v, c), CHANNEL(pivots, c), place));
        }
    }
    if (TEAM > 1) {
        barrier();
        for (int gap = TEAM / 2; gap > 0; gap /= 2) {
            parts[THREAD] = totals;
            barrier();
            const run other = parts[THREAD ^ gap];
            REPEAT(c, 8)
                CHANNEL(totals, c) = merge(how, CHANNEL(totals, c), CHANNEL(other, c));
            barrier();
        }
    }
    REPEAT(c, AXIS == C ? 7 : 0)
        totals[0].x = merge(how, totals[0].x, CHANNEL(totals, 1 + c));
    return AXIS == C ? run_of(totals[0].x) : totals;
}

float conclude(float v, float first, float second) {
    switch (SUMMARY) {
    case SF_AXIS_MEAN: return first / float(line_length);
    case SF_AXIS_L2: return sqrt(first);
    case SF_AXIS_LOG_SUM_EXP: return isinf(first) ? first : first + log(second);
    case SF_AXIS_SOFTMAX: return exp(v - first) / second;
    case SF_AXIS_LOG_SOFTMAX: return v - first - log(second);
    default: return !SEEKS_PLACE ? first : isinf(second) ? 0 : abs(second);
    }
}

void main() {
    int64_t rest = int64_t(BLOCK_X) * (THREADS / TEAM) + quotient(THREAD, TEAM);
    ivec4 at = ivec4(AXIS == N ? 0 : target.from[N] + BLOCK_Y, 0, 0, 0);
    REPEAT(i, 3) {
        const int axis = X - i, size = axis == C ? planes : target.size[axis];
        if (axis != AXIS) {
            at[axis] = target.from[axis] + int(rest % size) * (axis == C ? 8 : 1);
            rest /= size;
        }
    }
    line = IN + place_in(source, at);
    line_length = rest != 0 || at[C] >= source.size[C] ? 0 : source.size[AXIS];
    const run first = fold(SUMMARY == SF_AXIS_L2            ? SF_AXIS_SQUARES
                           : SUMMARY == SF_AXIS_ARGMIN      ? SF_AXIS_MIN
                           : SUMMARY >= SF_AXIS_LOG_SUM_EXP ? SF_AXIS_MAX
                                                            : SUMMARY,
                           run_of(0));
    run second = first, v = first;
    if (SUMMARY >= SF_AXIS_LOG_SUM_EXP)
        second = fold(SEEKS_PLACE ? SF_AXIS_ARGMAX : SF_AXIS_LOG_SUM_EXP, first);
    if (rest != 0)
        return;
    if (SEEKS_PLACE && line_length > 0)
        watch(first);
    for (int i = remainder(THREAD, TEAM); i < (AXIS == C ? planes : target.size[AXIS]); i += TEAM) {
        at[AXIS] = target.from[AXIS] + i * STEP;
        if (SUMMARY >= SF_AXIS_SOFTMAX && at[C] < source.size[C])
            v = read_features(line + at[AXIS] / STEP * source.stride[AXIS]);
        REPEAT(c, 8)
            CHANNEL(v, c) = conclude(CHANNEL(v, c), CHANNEL(first, c), CHANNEL(second, c));
        write_plane(at, v);
    }
}
