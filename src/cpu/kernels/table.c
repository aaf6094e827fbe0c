/* Compiled once for each instruction set, with SF_ISA naming it. */
#include "cpu/counts.h"
#include "cpu/kernels.h"

#define QUOTE(text) #text
#define QUOTE_VALUE(text) QUOTE(text)

#include "cpu/bilateral.h"
#include "cpu/corners.h"
#include "cpu/doubles.h"
#include "cpu/integer_resample.h"
#include "cpu/kernels/channels.h"
#include "cpu/kernels/conv.h"
#include "cpu/kernels/halve.h"
#include "cpu/kernels/integer.h"
#include "cpu/kernels/layers.h"
#include "cpu/kernels/pointwise.h"
#include "cpu/kernels/resample.h"
#include "cpu/kernels/sliding.h"
#include "cpu/kernels/stream.h"
#include "cpu/kernels/sums.h"
#include "cpu/kernels/winograd.h"
#include "cpu/rank.h"

extern const sf_rank_kernels FOR_ISA(sf_rank_kernels);
extern const sf_median_kernels FOR_ISA(sf_median_kernels);

extern const sf_double_kernels FOR_ISA(sf_double_kernels);

extern const sf_moment_kernels FOR_ISA(sf_moment_kernels);
extern const sf_lookup_kernels FOR_ISA(sf_lookup_kernels);
sf_byte_box FOR_ISA(sf_byte_box);

extern const struct sf_label_kernels FOR_ISA(sf_label_kernels);

extern const struct sf_warp_kernels FOR_ISA(sf_warp_kernels);

extern const struct sf_machine_kernels FOR_ISA(sf_machine_kernels);

const sf_kernels FOR_ISA(sf_kernels) = {
    .isa = QUOTE_VALUE(SF_ISA),
    .lanes = LANES,
    .panel = PANEL,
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
    .sum_band = sum_band,
    .column_band = column_band,
    .sum_line = sum_line,
    .sliding_band = sliding_band,
    .weave = FOR_ISA(sf_weave),
    .sharpen = sharpen,
    .halve = halve,
    .resample_down = resample_down,
    .resample_across = resample_across,
    .resample_bands = resample_bands,
    .resample_samples = resample_samples,
    .resample_down_onto = resample_down_onto,
    .resample_across_onto = resample_across_onto,
    .integer_resample = &FOR_ISA(sf_integer_resample_kernels),
    .rank = &FOR_ISA(sf_rank_kernels),
    .median = &FOR_ISA(sf_median_kernels),
    .gaussian_rows = gaussian_rows,
    .gaussian_columns = gaussian_columns,
    .byte_stencil = byte_stencil,
    .fixed_column = fixed_column,
    .fixed_row = fixed_row,
    .box_slide = box_slide,
    .box_row = box_row,
    .corners = &FOR_ISA(sf_corner_kernels),
    .bilateral = &FOR_ISA(sf_bilateral_kernels),
    .moments = &FOR_ISA(sf_moment_kernels),
    .lookup = &FOR_ISA(sf_lookup_kernels),
    .byte_box = FOR_ISA(sf_byte_box),
    .conv_direct = conv_direct,
    .conv_winograd = conv_winograd,
    .layer_row = layer_row,
    .label = &FOR_ISA(sf_label_kernels),
    .spin = spin,
    .warp = &FOR_ISA(sf_warp_kernels),
};
