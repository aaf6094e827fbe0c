#include "filter_kernels.h"

#include "cpu/bytes.h"
#include "cpu/chain.h"
#include "cpu/processor.h"
#include "plan/plan.h"

bool has_quads(const sfumo_device *device) {
    return ((const sf_cpu *)device)->kernels->bytes->has_quads &&
           sf_processor_has(SF_HAS_AVX512_VNNI);
}

static filter_kernel row_pass_of(const sf_byte_separable *taps) {
    return taps->quads              ? QUADS
           : taps->neighbours       ? NEIGHBOURS
           : taps->pairs.count == 3 ? THREE_PAIRS
                                    : ANY_PAIRS;
}

filter_kernel kernel_of(const sfumo_plan *plan) {
    const sf_kernels *kernels = ((const sf_cpu *)plan->device)->kernels;
    const sf_link *link = ((const sf_chain *)plan->steps->state)->links;
    if (link->on_bytes) {
        sf_byte_kernel *own = link->on_bytes->kernel;
        return own == kernels->bytes->stencil     ? STENCIL
               : own == kernels->bytes->separable ? row_pass_of(&link->on_bytes->separable)
               : own == kernels->bytes->dense     ? BYTE_DENSE
               : own == kernels->bytes->box       ? RUNNING_SUMS
                                                  : OTHER;
    }
    return !sf_sums_floats(link)                         ? OTHER
           : link->one_pass == kernels->sums->dense_3x3  ? DENSE_3X3
           : link->one_pass == kernels->sums->dense      ? DENSE
           : link->one_pass == kernels->sums->tall_dense ? TALL_DENSE
           : link->one_pass == kernels->sums->slide      ? SLIDE
           : link->one_pass == kernels->sums->weave      ? WEAVE
                                                         : TWO_PASSES;
}
