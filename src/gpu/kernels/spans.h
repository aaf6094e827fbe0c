/* The inputs and weights of one output, along one axis of a resampling. */

typedef struct span {
    int first, count;
    GLOBAL const float *weights;
} span;

INLINE span span_at(GLOBAL const uchar *constants, const sf_gpu_axis *axis, int index) {
    int2 ends = ((GLOBAL const int2 *)(constants + axis->spans))[index];
    span found = {ends.x, ends.y,
                  (GLOBAL const float *)(constants + axis->weights) + (long)index * axis->taps};
    return found;
}
