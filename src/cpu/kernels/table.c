/* Compiled once for each instruction set, with SF_ISA naming it. */
#include "cpu/kernels/channels.h"
#include "cpu/kernels/gray.h"
#include "cpu/kernels/integer.h"
#include "cpu/kernels/pointwise.h"
#include "cpu/kernels/stream.h"

#define QUOTE(text) #text
#define QUOTE_VALUE(text) QUOTE(text)

/* The families that have a source file of their own. */
#define FAMILY(name) extern const struct name FOR_ISA(name)
FAMILY(sf_attention_kernels);
FAMILY(sf_bilateral_kernels);
FAMILY(sf_byte_kernels);
FAMILY(sf_conv_kernels);
FAMILY(sf_corner_kernels);
FAMILY(sf_double_kernels);
FAMILY(sf_integer_resample_kernels);
FAMILY(sf_label_kernels);
FAMILY(sf_layer_kernels);
FAMILY(sf_lookup_kernels);
FAMILY(sf_machine_kernels);
FAMILY(sf_median_kernels);
FAMILY(sf_moment_kernels);
FAMILY(sf_outlet_kernels);
FAMILY(sf_rank_kernels);
FAMILY(sf_resample_kernels);
FAMILY(sf_sum_kernels);
FAMILY(sf_tensor_kernels);
FAMILY(sf_warp_kernels);

static double spin(void) {
    enum { ACCUMULATORS = REGISTERS * 3 / 4, ROUNDS = 1 << 18 };
    volatile float opaque = 0.5f; /* so that the work can be neither folded nor dropped */
    vfloat total[ACCUMULATORS], factor = floats_of(opaque);
    REPEAT(n, ACCUMULATORS)
        total[n] = floats_of(opaque);
    for (int round = 0; round < ROUNDS; round++)
        REPEAT(n, ACCUMULATORS)
            total[n] = multiply_add(total[n], factor, factor);
    REPEAT(n, ACCUMULATORS)
        factor += total[n];
    REPEAT(i, LANES)
        opaque += factor[i];
    return 2.0 * ROUNDS * ACCUMULATORS * LANES;
}

const sf_kernels FOR_ISA(sf_kernels) = {
    .isa = QUOTE_VALUE(SF_ISA),
    .lanes = LANES,
    .uses_twins = USES_TWINS,
    .doubles = &FOR_ISA(sf_double_kernels),
    .to_f32 = to_f32,
    .from_f32 = from_f32,
    .gray = gray,
    .machines = &FOR_ISA(sf_machine_kernels),
    .pick_channel = pick_channel,
    .interleave = interleave,
    .stream = stream,
    .stream_runs = stream_runs,
    .end_streaming = end_streaming,
    .sums = &FOR_ISA(sf_sum_kernels),
    .resample = &FOR_ISA(sf_resample_kernels),
    .integer_resample = &FOR_ISA(sf_integer_resample_kernels),
    .rank = &FOR_ISA(sf_rank_kernels),
    .median = &FOR_ISA(sf_median_kernels),
    .bytes = &FOR_ISA(sf_byte_kernels),
    .fixed_column = fixed_column,
    .fixed_row = fixed_row,
    .box_slide = box_slide,
    .box_row = box_row,
    .corners = &FOR_ISA(sf_corner_kernels),
    .bilateral = &FOR_ISA(sf_bilateral_kernels),
    .moments = &FOR_ISA(sf_moment_kernels),
    .lookup = &FOR_ISA(sf_lookup_kernels),
    .conv = &FOR_ISA(sf_conv_kernels),
    .layers = &FOR_ISA(sf_layer_kernels),
    .attention = &FOR_ISA(sf_attention_kernels),
    .outlets = &FOR_ISA(sf_outlet_kernels),
    .tensors = &FOR_ISA(sf_tensor_kernels),
    .label = &FOR_ISA(sf_label_kernels),
    .spin = spin,
    .warp = &FOR_ISA(sf_warp_kernels),
};
