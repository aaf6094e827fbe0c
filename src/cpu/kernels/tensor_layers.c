/* Products, sampling and moments; and the table of the kernels for ir/tensor_layers.h. */
#include "cpu/kernels/rearrange.h"
#include "cpu/kernels/reduce_axis.h"

/* ---- Products ---- */

enum { PIXELS = REGISTERS < 32 ? 6 : 12 };

typedef struct factors {
    const char *first, *second;
    char *out;
    ptrdiff_t first_stride, second_stride, out_stride; /* between planes */
    int depth;
    vint real[SF_MATMUL_PLANES];
} factors;

SF_INLINE void multiply_block(const factors *of, int x, int pixels, int planes) {
    vfloat sums[SF_MATMUL_PLANES][PIXELS];
    REPEAT(p, planes)
        REPEAT(i, pixels)
            sums[p][i] = (vfloat){0};
    const char *first = of->first + (ptrdiff_t)x * VECTOR_BYTES, *second = of->second;
    for (int left = of->depth; left > 0; left -= LANES, first += of->first_stride) {
        for (const float *a = (const float *)first, *end = a + SF_MIN(left, LANES); a < end;
             a++, second += VECTOR_BYTES) {
            vfloat b[SF_MATMUL_PLANES];
            REPEAT(p, planes)
                b[p] = held(load_floats(second + p * of->second_stride));
            REPEAT(i, pixels)
                REPEAT(p, planes)
                    sums[p][i] = multiply_add(floats_of(a[i * LANES]), b[p], sums[p][i]);
        }
    }
    REPEAT(p, planes)
        REPEAT(i, pixels)
            ((vfloat *)(of->out + p * of->out_stride))[x + i] = keep_if(of->real[p], sums[p][i]);
}

SF_INLINE void multiply_planes(const factors *of, int width, int planes) {
    int x = 0;
    for (; x + PIXELS <= width; x += PIXELS)
        multiply_block(of, x, PIXELS, planes);
    for (; x + 4 <= width; x += 4)
        multiply_block(of, x, 4, planes);
    for (; x < width; x++)
        multiply_block(of, x, 1, planes);
}

static void multiply(const sf_stretch_of_row *row) {
    const sf_patch *in = row->launch->in, *out = &row->launch->out;
    const int *at = row->at, left = row->layer->size[SF_C] - at[SF_C];
    const char *starts[2];
    for (int k = 0; k < 2; k++) {
        const int *size = row->layer->in[k].box.size;
        starts[k] = (const char *)plane_at(&in[k], size[SF_N] > 1 ? at[SF_N] : 0, k ? at[SF_C] : 0,
                                           size[SF_Y] > 1 ? at[SF_Y] : 0, k ? 0 : at[SF_X]);
    }
    const factors of = {starts[0],
                        starts[1],
                        (char *)start_of(row, out),
                        in[0].stride[SF_C],
                        in[1].stride[SF_C],
                        out->stride[SF_C],
                        sf_inputs(row->layer),
                        {lane_numbers() < left, lane_numbers() < left - LANES}};
    if (left > LANES)
        multiply_planes(&of, row->width, SF_MATMUL_PLANES);
    else
        multiply_planes(&of, row->width, 1);
}

/* ---- Sampling ---- */

SF_INLINE int place_within(int at, int length, sfumo_border border) {
    return (unsigned)at < (unsigned)length ? at : sf_border_index(at, length, border);
}

/* Sets the lanes of one group, and keeps those before them. */
SF_INLINE void sample_group(const sf_stretch_of_row *row, int group, int each, int taps) {
    const sf_grid_sample grid = row->layer->grid;
    const sf_patch *in = row->launch->in, *places = &row->launch->in[1];
    const int *at = row->at, second = places->size[SF_C] / 2 + group;
    const vfloat *xs = plane_at(places, at[SF_N], group, at[SF_Y], at[SF_X]),
                 *ys = plane_at(places, at[SF_N], second, at[SF_Y], at[SF_X]);
    const char *plane = (const char *)plane_at(in, at[SF_N], at[SF_C], 0, 0);
    const vint real = real_lanes(row), earlier = lane_numbers() < group * each - at[SF_C];
    vfloat *out = start_of(row, &row->launch->out);
    for (int x = 0; x < row->width; x++) {
        float across[4], down[4];
        const int left =
                      sf_grid_taps(grid.across, taps, at[SF_X] + x, xs[x][group % LANES], across),
                  top = sf_grid_taps(grid.down, taps, at[SF_Y], ys[x][second % LANES], down);
        vfloat sum = {0};
        REPEAT(j, taps) {
            const int y = place_within(top + j, in->size[SF_Y], grid.border);
            REPEAT(i, taps) {
                const int column = place_within(left + i, in->size[SF_X], grid.border);
                if ((y | column) >= 0)
                    sum = multiply_add(((const vfloat *)(plane + y * in->stride[SF_Y]))[column],
                                       floats_of(down[j] * across[i]), sum);
            }
        }
        sum = keep_if(real, sum);
        out[x] = group * each > at[SF_C] ? choose(earlier, out[x], sum) : sum;
    }
}

static void sample(const sf_stretch_of_row *row) {
    const int channels = row->layer->size[SF_C], taps = row->layer->grid.taps;
    const int each = channels / (row->launch->in[1].size[SF_C] / 2), first = row->at[SF_C];
    for (int group = first / each; group * each < SF_MIN(first + LANES, channels); group++) {
        if (taps == 1)
            sample_group(row, group, each, 1);
        else if (taps == 2)
            sample_group(row, group, each, 2);
        else
            sample_group(row, group, each, 4);
    }
}

/* ---- Moments ---- */

/* Each short run is summed about its first pixel, so that a large mean cancels nothing. */
static void add_moments(float *part, const sf_patch *in, int n, int plane, int64_t first,
                        int64_t count) {
    enum { RUN = 256 };
    const int width = in->size[SF_X];
    for (int x = (int)(first % width), y = (int)(first / width); count;) {
        const int added = (int)SF_MIN(count, RUN);
        const vfloat pivot = *(const vfloat *)sf_patch_at(in, n, plane, y, x);
        vfloat sum = {0}, squares = {0};
        for (int left = added; left;) {
            const vfloat *line = (const vfloat *)sf_patch_at(in, n, plane, y, x);
            const int length = SF_MIN(left, width - x);
            for (int i = 0; i < length; i++) {
                sum += line[i] - pivot;
                squares = multiply_add(line[i] - pivot, line[i] - pivot, squares);
            }
            left -= length;
            if ((x += length) == width)
                x = 0, y++;
        }
        float *pixels = &part[LANES + LANES];
        for (int lane = 0; lane < LANES; lane++)
            sf_add_to_part(&part[lane], &part[LANES + lane], *pixels, (float)added, pivot[lane],
                           sum[lane], squares[lane]);
        *pixels += (float)added;
        count -= added;
    }
}

const sf_tensor_kernels FOR_ISA(sf_tensor_kernels) = {rearrange, sample, multiply, reduce_axis,
                                                      add_moments};
