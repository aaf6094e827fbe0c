/* See ir/resample.h. */
#include "ir/resample.h"
#include "reference/reference.h"

static int rounded(int sum) {
    return (int)sf_clamp((sum + (1 << (SF_WEIGHT_BITS - 1))) >> SF_WEIGHT_BITS, 0, UINT8_MAX);
}

static int along_row(const sf_axis *axis, const sfumo_tensor *in, int x, int y, int channel) {
    int sum = 0;
    for (int n = 0; n < axis->spans[x].count; n++)
        sum += sf_whole_weight(axis, x, n) * (int)sf_read(in, axis->spans[x].first + n, y, channel);
    return rounded(sum);
}

/* The scratch holds one column of the first pass. */
void sf_define_integer_resample(const sf_node *node, const sf_launch *launch) {
    const sf_axis *down = &node->resample.y;
    const sfumo_tensor *out = &launch->output;
    uint8_t *column = (uint8_t *)sf_origin(&launch->scratch);
    for (int x = 0; sf_goes_on(launch, x, sf_width(out)); x++)
        for (int c = 0; c < sf_channels(out); c++)
            for (int y = 0, known = 0; y < sf_height(out); y++) {
                const sf_span span = down->spans[y];
                for (known = SF_MAX(known, span.first); known < span.first + span.count; known++)
                    column[known] =
                        (uint8_t)along_row(&node->resample.x, &launch->input, x, known, c);
                int sum = 0;
                for (int n = 0; n < span.count; n++)
                    sum += sf_whole_weight(down, y, n) * column[span.first + n];
                sf_write(out, x, y, c, rounded(sum));
            }
}
