/* Reductions and softmaxes along AXIS. A line is a list of pixels of planes, which TEAM threads
 * share. Along the channels they are the planes of one pixel, whose lanes are then combined too. */
#define SEEKS_LEAST(how) ((how) == AXIS_MIN || (how) == AXIS_ARGMAX)
#define STEP (AXIS == C ? 8 : 1)

typedef struct line {
    GLOBAL const uchar *in;
    long stride;
    int length; /* 0 for a thread that has no line, but must meet the barriers */
    LOCAL float *shared;
} line;

INLINE float merge(int how, float total, float v) {
    return how == AXIS_PRODUCT ? total * v
           : how == AXIS_MAX   ? fmax(total, v)
           : SEEKS_LEAST(how)  ? fmin(total, v)
                               : total + v;
}

/* An AXIS_ARGMAX finds the least key among the elements that equal `pivot`. */
INLINE float term_of(int how, float v, float pivot, int place) {
    return how == AXIS_L1            ? fabs(v)
           : how == AXIS_SQUARES     ? v * v
           : how == AXIS_LOG_SUM_EXP ? exp(v - pivot)
           : how == AXIS_ARGMAX ? (v == pivot ? (float)(TAKES_LAST ? -place : place) : UNBOUNDED)
                                : v;
}

/* Every thread of the team gets the totals. */
INLINE void fold(int how, const line *line, const float *pivots, float *totals) {
    REPEAT(c, 8)
        totals[c] = how == AXIS_PRODUCT ? 1.0f
                    : how == AXIS_MAX   ? -UNBOUNDED
                    : SEEKS_LEAST(how)  ? UNBOUNDED
                                        : 0.0f;
    for (int i = THREAD % TEAM; i * STEP < line->length; i += TEAM) {
        float v[8];
        read_features(line->in + i * line->stride, v, 8);
        REPEAT(c, 8)
            if (AXIS != C || 8 * i + c < line->length)
                totals[c] =
                    merge(how, totals[c], term_of(how, v[c], pivots[c], AXIS == C ? 8 * i + c : i));
    }
    if (AXIS == C)
        REPEAT(c, 7)
            totals[0] = merge(how, totals[0], totals[1 + c]);
#if TEAM > 1
    BARRIER();
    REPEAT(c, 8 / STEP)
        line->shared[c * THREADS + THREAD] = totals[c];
    for (int gap = TEAM / 2; gap; gap /= 2) {
        BARRIER();
        if (THREAD % TEAM < gap)
            REPEAT(c, 8 / STEP) {
                LOCAL float *own = line->shared + c * THREADS + THREAD;
                *own = merge(how, *own, own[gap]);
            }
    }
    BARRIER();
    REPEAT(c, 8 / STEP)
        totals[c] = line->shared[c * THREADS + THREAD / TEAM * TEAM];
#endif
    if (AXIS == C)
        REPEAT(c, 7)
            totals[1 + c] = totals[0];
}

INLINE float conclude(float first, float second, int length) {
    return SUMMARY == AXIS_MEAN          ? first / (float)length
           : SUMMARY == AXIS_L2          ? sqrt(first)
           : SUMMARY == AXIS_LOG_SUM_EXP ? (isinf(first) ? first : first + log(second))
           : SUMMARY >= AXIS_ARGMAX      ? (isinf(second) ? 0.0f : fabs(second))
                                         : first;
}

KERNEL {
    SHARED float shared[TEAM > 1 ? 8 * THREADS : 1];
    long rest = (long)BLOCK_X * (THREADS / TEAM) + THREAD / TEAM;
    int at[4] = {AXIS == N ? 0 : LAYER.out.from[N] + BLOCK_Y};
    REPEAT(i, 3) {
        int axis = X - i, count = axis == C ? LAYER.planes : LAYER.out.size[axis];
        if (axis == AXIS)
            continue;
        long next = rest >> 32 ? rest / count : (long)((uint)rest / (uint)count);
        at[axis] = LAYER.out.from[axis] + (int)(rest - next * count) * (axis == C ? 8 : 1);
        rest = next;
    }
    line line = {in + place_in(&LAYER.in, at[N], at[C], at[Y], at[X]), LAYER.in.stride[AXIS],
                 rest || at[C] >= LAYER.in.size[C] ? 0 : LAYER.in.size[AXIS], shared};
    float first[8], second[8] = {0}, v[8];
    fold(SUMMARY == AXIS_MEAN          ? AXIS_SUM
         : SUMMARY == AXIS_L2          ? AXIS_SQUARES
         : SUMMARY == AXIS_ARGMIN      ? AXIS_MIN
         : SUMMARY >= AXIS_LOG_SUM_EXP ? AXIS_MAX
                                       : SUMMARY,
         &line, second, first);
    if (SUMMARY >= AXIS_LOG_SUM_EXP)
        fold(SUMMARY == AXIS_ARGMAX || SUMMARY == AXIS_ARGMIN ? AXIS_ARGMAX : AXIS_LOG_SUM_EXP,
             &line, first, second);
    if (rest)
        return;
    if (line.length && (SUMMARY == AXIS_ARGMAX || SUMMARY == AXIS_ARGMIN))
        watch(alarms, first, 8);
    for (int i = THREAD % TEAM; i < (AXIS == C ? LAYER.planes : LAYER.out.size[AXIS]); i += TEAM) {
        at[AXIS] = LAYER.out.from[AXIS] + i * STEP;
        if (SUMMARY < AXIS_SOFTMAX || at[C] >= LAYER.in.size[C]) {
            REPEAT(c, 8)
                v[c] = conclude(first[c], second[c], line.length);
        } else {
            read_features(line.in + at[AXIS] / STEP * line.stride, v, 8);
            REPEAT(c, 8)
                v[c] = SUMMARY == AXIS_SOFTMAX ? exp(v[c] - first[c]) * (1 / second[c])
                                               : v[c] - first[c] - log(second[c]);
        }
        write_plane(out, &LAYER.out, at, v);
    }
}
