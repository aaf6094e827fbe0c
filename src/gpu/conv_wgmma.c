/* The host's side of conv_wgmma.cu. */
#include "gpu/conv.h"
#include "gpu/formula.h"
#include "gpu/kernels/conv_arguments.h"

enum {
    MAX_STAGES = 16,
    AMPLE_STAGES = 6,
    BARRIER_BYTES = 1 << 10,
    MAX_BOX_WIDTH = 128,
    OTHER_REGISTERS = 48, /* beside the totals, and the pixels or operands */
};

static int teams_of(const sf_conv_design *design) {
    return design->threads / SF_WARPGROUP - 1;
}

static int filler_registers(const sf_conv_design *design) {
    return teams_of(design) == 2 ? 40 : 32;
}

/* The block starts with an equal share for each thread. */
static int crew_registers(const sf_conv_design *design) {
    int all = (64 << 10) / design->threads / 8 * 8 * (teams_of(design) + 1);
    return (all - filler_registers(design)) / teams_of(design) / 8 * 8;
}

/* Fills in what follows from the other numbers. Returns whether there is room for the stages. */
static bool complete(const sf_gpu *gpu, sf_conv_design *design, int least_stages, int width) {
    const sf_layer *layer = design->layer;
    const int chunks = (int)sf_ceil_div(design->own_inputs, SF_CHUNK);
    const int steps = (int)sf_ceil_div(chunks, design->stage_chunks);
    design->stage_chunks = (int)sf_ceil_div(chunks, steps);
    design->inputs = steps * design->stage_chunks * SF_CHUNK;
    if (sf_is_pointwise(layer))
        design->unrolled_columns = design->stage_chunks;
    sf_shape_tile(design, teams_of(design) / design->crews * 64 * design->rows, width,
                  MAX_BOX_WIDTH);
    int spare = crew_registers(design) - design->rows * design->outputs / 2 - OTHER_REGISTERS;
    design->fetched = sf_fetched_pieces(design, spare);
    design->fetched_early = sf_fetched_pieces(design, spare - 8 * design->batch_rows);

    int64_t weights = design->stage_chunks * sf_chunk_bytes(design);
    int64_t patch = sf_patch_span(design, SF_Y) * sf_patch_span(design, SF_X) *
                    design->stage_chunks * SF_CHUNK * 2;
    int64_t stage = sf_round_up(patch, 128) + (design->streams ? weights : 0);
    int64_t fixed = BARRIER_BYTES + (design->streams ? 0 : steps * weights);
    int64_t most = sf_clamp(INT64_C(2) * steps, AMPLE_STAGES, MAX_STAGES); /* more is slower */
    design->stages = (int)sf_clamp((gpu->max_dynamic_bytes - fixed) / stage, 0, most);
    design->dynamic_bytes = (int)SF_MIN(fixed + design->stages * stage, INT32_MAX);
    return design->stages >= least_stages;
}

/* Three crews take turns. Where the weights stream, two warpgroups share each stage of them. */
static void form_crews(sf_conv_design *design, bool streams) {
    design->streams = streams;
    design->crews = streams ? 1 : 3;
    design->threads = SF_WARPGROUP * (streams ? 3 : 4);
}

/* These are bound by memory, so the groups are as few as can be. All read a tile at about the same
 * time, which therefore comes from memory once. */
static bool design_pointwise(const sf_gpu *gpu, sf_conv_design *design, bool streams) {
    enum { LEAST_STAGES = 4, LEAST_OUTPUTS = 64, STAGE_CHUNKS = 4, WIDTH = 64 };
    form_crews(design, streams);
    design->rows = design->batch_rows = streams ? 2 : 1;
    const bool lacks_registers = streams || sf_further_operands(design->layer) > 1;
    for (int most = lacks_registers ? 128 : 192; most >= LEAST_OUTPUTS; most -= SF_CHUNK) {
        design->outputs = sf_share_of_sums(design, most, SF_CHUNK);
        design->stage_chunks = STAGE_CHUNKS;
        if (complete(gpu, design, LEAST_STAGES, WIDTH))
            return true;
    }
    return false;
}

/* A thread has as many rows as its registers allow, as they share the pixels that it loads. */
static bool design_window(const sf_gpu *gpu, sf_conv_design *design, bool streams, int most) {
    enum { WIDTH = 32, LEAST_STACKED_TAPS = 9 };
    const sf_layer *layer = design->layer;
    const sf_slide *down = &layer->slide[SF_Y];
    const bool is_large = sf_has_many_taps(layer);
    const int totals = streams ? 128 : sf_further_operands(layer) ? 72 : 96;
    form_crews(design, streams);
    design->outputs = sf_share_of_sums(design, most, SF_CHUNK);
    design->rows = SF_MIN(2 * totals / design->outputs, is_large || streams ? 4 : 8);
    bool is_tall = is_large && down->taps >= LEAST_STACKED_TAPS && down->dilation == 1;
    design->stack = is_tall && design->outputs == SF_CHUNK ? 2 : 1;
    design->batch_rows = is_large ? 5 : 3;
    design->stage_chunks = 1;
    return complete(gpu, design, is_large || streams ? 2 : 4, WIDTH);
}

/* Patches for other strides would be large, and mostly unused. */
static bool overlaps_little(const sf_layer *layer) {
    const sf_slide *down = &layer->slide[SF_Y], *across = &layer->slide[SF_X];
    return (down->stride == 1 && across->stride == 1) ||
           (down->stride == 2 && across->stride == 2 && sf_extent(down) == 2 &&
            sf_extent(across) == 2);
}

bool sf_design_wgmma(const sf_gpu *gpu, sf_conv_design *design) {
    const sf_layer *layer = design->layer;
    if (!gpu->has_warpgroups || layer->loads || !overlaps_little(layer))
        return false;
    if (sf_is_pointwise(layer))
        return design_pointwise(gpu, design, false) || design_pointwise(gpu, design, true);
    for (int most = 64; most >= SF_CHUNK; most /= 2)
        if (design_window(gpu, design, false, most) || design_window(gpu, design, true, most))
            return true;
    return false;
}

/* The instruction names each of its sums. */
void sf_write_product(sf_text *text, int outputs, bool has_pixels_in_registers) {
    const int count = outputs / 2;
    sf_append(text, "asm volatile(\"wgmma.mma_async.sync.aligned.m64n%dk16.f32.f16.f16 ", outputs);
    for (int i = 0; i < count; i++)
        sf_append(text, "%s%%%d", i ? ", " : "{", i);
    if (has_pixels_in_registers)
        sf_append(text, "}, {%%%d, %%%d, %%%d, %%%d}, %%%d, 1, 1, 1, 0;\" :", count + 1, count + 2,
                  count + 3, count + 4, count);
    else
        sf_append(text, "}, %%%d, %%%d, 1, 1, 1, 0, 0;\" :", count + 1, count);
    for (int i = 0; i < count; i++)
        sf_append(text, " \"+f\"(sums[%d])%s", i, i + 1 < count ? "," : " : \"l\"(weights)");
    for (int i = 0; i < 4 && has_pixels_in_registers; i++)
        sf_append(text, ", \"r\"(pixels[%d])", i);
    sf_append(text, "%s);", has_pixels_in_registers ? "" : ", \"l\"(pixels)");
}

void sf_define_wgmma(sf_recipe *recipe, const sf_conv_design *design) {
    recipe->argument_bytes = sizeof(sf_box_arguments);
    recipe->starts_early = true;
    sf_define(recipe, "MIN_BLOCKS", 1);
    sf_define(recipe, "SHARED_BYTES", design->dynamic_bytes);
    sf_define(recipe, "FILLER_REGISTERS", filler_registers(design));
    sf_define(recipe, "CREW_REGISTERS", crew_registers(design));
    sf_define(recipe, "GATE", design->layer->is_gated ? design->layer->operand_count - 1 : 0);
    sf_define(recipe, "CREWS", design->crews);
    sf_define(recipe, "STAGES", design->stages);
    sf_define(recipe, "STAGE_CHUNKS", design->stage_chunks);
    sf_define(recipe, "STREAMS", design->streams);
    sf_define(recipe, "BATCH_ROWS", design->batch_rows);
    sf_define(recipe, "FETCHED_EARLY", design->fetched_early);
    sf_append(&recipe->definitions, "#define PRODUCT ");
    sf_write_product(&recipe->definitions, design->stack * design->outputs, true);
    sf_append(&recipe->definitions, "\n");
}

sfumo_status sf_map_input(sf_gpu *gpu, const sf_patch *in, int width, int height, int planes,
                          void *map) {
    const sf_gpu_boxes boxes = {
        (char *)in->data + in->offset,
        {2 * (uint64_t)in->size[SF_X], (uint64_t)in->size[SF_Y],
         (uint64_t)sf_ceil_div(in->size[SF_C], SF_PLANE), (uint64_t)in->size[SF_N]},
        {(uint64_t)in->stride[SF_Y], (uint64_t)in->stride[SF_C], (uint64_t)in->stride[SF_N]},
        {2 * (uint32_t)width, (uint32_t)height, (uint32_t)planes, 1}};
    return gpu->driver->map_boxes(&boxes, map);
}

/* The launch is never cut: its blocks share the job out themselves, and Hopper has no display. */
sfumo_status sf_launch_wgmma(sf_gpu *gpu, const sf_step *step, const sf_layer_launch *launch,
                             const sf_layer_arguments *arguments, void *const *buffers,
                             int64_t tasks) {
    const sf_gpu_layer_step *state = step->state;
    const sf_conv_design *design = state->design;
    sf_box_arguments all = {.layer = arguments->layer};
    SF_TRY(sf_map_input(gpu, launch->in, (int)sf_patch_span(design, SF_X),
                        (int)sf_patch_span(design, SF_Y), 2 * design->stage_chunks, all.input_map));
    int groups = design->sums / design->outputs;
    int64_t blocks = groups * sf_clamp(gpu->multiprocessors / groups, 1, tasks / groups);
    return sf_gpu_launch(gpu, state->kernels[0], (int)blocks, 1, buffers, &all, launch->seconds);
}
