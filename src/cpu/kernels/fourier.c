/* Wide kernels, by the Fourier transform along rows: see conv_fourier.c. */
#include "cpu/kernels/conv.h"

/* The product's roles are exchanged: the matrix is its input, and the vectors are its weights. */
void FOR_ISA(sf_transform)(float *out, ptrdiff_t pitch, const sf_transform *matrix,
                           const float *in) {
    product product = {1,
                       1,
                       0,
                       matrix->columns,
                       .tiles = 1,
                       .points = 1,
                       .step = VECTOR_BYTES,
                       .plane = (ptrdiff_t)matrix->rows * VECTOR_BYTES,
                       .next = (const char *)matrix->entries};
    wish_list wishes;
    clear_wishes(product.wishes = &wishes);
    vfloat sums[TILE];
    for (int row = 0, count; row < matrix->rows; row += count) {
        count = even_tile(matrix->rows - row);
        FOR_ISA(sf_multipliers)
        [ONE_PLANE][count - 1](sums, (const char *)(matrix->entries + row * LANES), in, &product);
        for (int n = 0; n < count; n++, out += pitch)
            store_floats(out, sums[n]);
    }
}

/* To [point][plane][row], with `pitch` vectors for a point. */
static void load_patches(const sf_conv_plan *plan, vfloat *points, ptrdiff_t pitch, place at,
                         int rows) {
    const sf_conv *conv = &plan->conv;
    const sf_patch *in = conv->launch->in;
    const int side = plan->side, left = conv->across.first_input + at.x;
    vfloat padded[SF_LONGEST_FOURIER];
    for (int plane = 0; plane < conv->in_planes; plane++) {
        for (int j = 0, y = conv->down.first_input + at.y; j < rows; j++, y++) {
            const vfloat *from = (const vfloat *)sf_patch_at(in, at.n, plane, y, left);
            const unsigned width = y >= 0 && y < in->size[SF_Y] ? (unsigned)in->size[SF_X] : 0;
            for (int x = 0; x < side; x++) {
                __builtin_prefetch((const char *)&from[x] + in->stride[SF_Y], 0, 2);
                padded[x] = (unsigned)(left + x) < width ? from[x] : (vfloat){0};
            }
            FOR_ISA(sf_transform)
            ((float *)points++, pitch * LANES, &plan->inputs, (const float *)padded);
        }
    }
}

void FOR_ISA(sf_fourier)(const sf_conv_plan *plan, sf_conv_part part) {
    const sf_conv *conv = &plan->conv;
    const sf_slide *down = &conv->layer->slide[SF_Y];
    const place at = place_of(conv, part.first, SF_FOURIER_ROWS, plan->sums.rows);
    const int points = plan->inputs.rows, rows = SF_MIN(conv->down.count - at.y, SF_FOURIER_ROWS),
              input_rows = rows + sf_extent(down) - 1;
    const ptrdiff_t pitch =
        (ptrdiff_t)conv->in_planes * input_rows | 1; /* odd, to use all the cache's sets */
    vfloat *inputs = part.scratch, *products = inputs + points * pitch; /* [plane][row][point] */
    load_patches(plan, inputs, pitch, at, input_rows);

    for (const sf_conv_group *group = plan->groups + part.first_group;
         group < plan->groups + part.end_group; group++) {
        const float *weights = plan->packed + group->offset;
        const ptrdiff_t floats = (group[1].offset - group->offset) / points;
        product product = {down->taps,
                           1,
                           0,
                           group->inputs,
                           (ptrdiff_t)down->dilation * VECTOR_BYTES,
                           .step = VECTOR_BYTES,
                           .plane = (ptrdiff_t)input_rows * VECTOR_BYTES,
                           .sums_pitch = TILE,
                           .tiles = 1,
                           .points = 1};
        wish_list wishes;
        clear_wishes(product.wishes = &wishes);
        pace_wishes(&wishes, sf_ceil_div(rows, TILE) * down->taps * group->inputs, weights + floats,
                    floats);
        vfloat sums[LONGEST_BATCH];
        for (int point = 0; point < points; point++, weights += floats) {
            for (int row = 0, count; row < rows; row += count) {
                count = even_tile(rows - row);
                product.next = (const char *)(inputs + (point + 1) * pitch + row);
                multiplier_for(group, count)(sums, (const char *)(inputs + point * pitch + row),
                                             weights, &product);
                for (int plane = 0; plane < group->planes; plane++)
                    for (int n = 0; n < count; n++)
                        products[(plane * rows + row + n) * points + point] =
                            sums[plane * TILE + n];
            }
        }
        for (int line = 0; line < group->planes * rows; line++) {
            FOR_ISA(sf_transform)
            ((float *)sums, LANES, &plan->sums, (const float *)(products + line * points));
            let_out_run(conv, &conv->outlets[group->first_plane + line / rows],
                        (place){at.n, at.y + line % rows, at.x}, sums,
                        SF_MIN(conv->across.count - at.x, plan->sums.rows));
        }
    }
}
