/* Finding, sorting and listing peaks on the device. Only their count comes back in between, and
 * for a least distance, the keys that it takes to fill the table. */
#include "cpu/spacing.h"
#include "gpu/gpu.h"

enum { CLEAR, FIND, SIFT, SORT, MERGE, LIST, PASSES };
enum { SIFTING_BLOCKS = 1024, FIRST_FETCHED = 1 << 13, MOST_FETCHED = 1 << 17 };
enum { ROWS = 16, SORTED = 512, WAYS = 8, COUNTER_BYTES = 16 };

typedef struct search {
    sf_gpu *gpu;
    const sf_step *step;
    const sf_launch *launch;
    sf_arguments arguments;
} search;

static const sf_gpu_kernel *kernel_of(const search *search, int pass) {
    return ((const sf_gpu_step *)search->step->state)->kernels[pass];
}

/* Each pass reads the keys that the one before wrote. */
static sfumo_status run_pass(search *search, int pass, int64_t across, int64_t down) {
    int64_t written = search->arguments.u.peaks.to;
    search->arguments.u.peaks.to = search->arguments.u.peaks.from;
    search->arguments.u.peaks.from = written;
    sf_dispatch dispatch = {kernel_of(search, pass), &search->launch->input,
                            &search->launch->output, across, down};
    return sf_dispatch_kernel(search->gpu, search->step, search->launch, dispatch,
                              &search->arguments);
}

static sfumo_status find(search *search, int32_t *count) {
    const sf_launch *launch = search->launch;
    const sf_peaks *peaks = &search->step->nodes->peaks;
    int width = sf_width(&launch->input) - 2 * peaks->margin,
        height = sf_height(&launch->input) - 2 * peaks->margin;
    if (width < 1 || height < 1)
        return SFUMO_OK;
    SF_TRY(run_pass(search, CLEAR, 1, 1));
    SF_TRY(run_pass(search, FIND, sf_ceil_div(width + 2, kernel_of(search, FIND)->threads),
                    sf_ceil_div(height + 2, ROWS)));
    if (peaks->quality) {
        int threads = kernel_of(search, SIFT)->threads;
        int64_t blocks =
            SF_MIN(sf_ceil_div(sf_most_peaks(&launch->input), threads), SIFTING_BLOCKS);
        search->arguments.u.peaks.run = (int)blocks * threads;
        SF_TRY(run_pass(search, SIFT, blocks, 1));
    }
    return sf_gpu_fetch(search->gpu, launch->scratch.data,
                        launch->scratch.offset + (peaks->quality ? (int)sizeof *count : 0), count,
                        sizeof *count);
}

static sfumo_status move_keys(const search *search, void *keys, int64_t first, int64_t count,
                              bool to_host) {
    const sfumo_tensor *scratch = &search->launch->scratch;
    sfumo_tensor host = {keys, 0, SFUMO_MEMORY_HOST, SFUMO_U8, 1, {count * 8}, {1}}, device = host;
    device.data = scratch->data;
    device.offset = scratch->offset + search->arguments.u.peaks.to + first * 8;
    device.memory = SFUMO_MEMORY_DEVICE;
    return sf_gpu_copy(search->gpu, to_host ? &device : &host, to_host ? &host : &device);
}

/* Moves the sorted keys that the least distance keeps to the front. */
static sfumo_status space_out(const search *search, int32_t *count) {
    uint64_t *keys = ((const sf_gpu_step *)search->step->state)->host;
    sf_spacer spacer = sf_start_spacing(search->step->nodes, keys + MOST_FETCHED);
    int64_t total = 0;
    for (int64_t at = 0, part; at < *count && spacer.room; at += part) {
        part = SF_MIN(*count - at, sf_clamp(at + 2 * spacer.room, FIRST_FETCHED, MOST_FETCHED));
        SF_TRY(move_keys(search, keys, at, part, true));
        int64_t kept = sf_space_out(&spacer, keys, part);
        SF_TRY(kept ? move_keys(search, keys, total, kept, false) : SFUMO_OK);
        total += kept;
    }
    *count = (int32_t)total;
    return SFUMO_OK;
}

static sfumo_status launch_peaks(sf_gpu *gpu, const sf_step *step, const sf_launch *launch) {
    search search = {gpu, step, launch, ((const sf_gpu_step *)step->state)->arguments};
    int32_t count = 0;
    SF_TRY(find(&search, &count));
    *launch->rows = 0;
    if (!count)
        return SFUMO_OK;
    search.arguments.u.peaks.count = count;
    SF_TRY(run_pass(&search, SORT, sf_ceil_div(count, SORTED), 1));
    for (int64_t run = SORTED; run < count; run *= WAYS) {
        search.arguments.u.peaks.run = (int)run;
        SF_TRY(run_pass(&search, MERGE, sf_ceil_div(count, kernel_of(&search, MERGE)->threads), 1));
    }
    SF_TRY(step->nodes->peaks.spacing ? space_out(&search, &count) : SFUMO_OK);
    *launch->rows = SF_MIN(count, launch->output.shape[0]);
    search.arguments.u.peaks.count = (int)*launch->rows;
    return run_pass(&search, LIST, sf_ceil_div(*launch->rows, kernel_of(&search, LIST)->threads),
                    1);
}

sfumo_status sf_prepare_peaks(sf_gpu *gpu, sf_step *step, sf_gpu_step *state) {
    static const char *const sources[] = {"peaks.cl", NULL};
    static const char *const passes[] = {"CLEAR", "FIND", "SIFT", "SORT", "MERGE", "LIST"};
    static const char *const names[] = {"clear", "find", "sift", "sort", "merge", "list"};
    const sf_peaks *peaks = &step->nodes->peaks;
    int64_t key_bytes = sf_most_peaks(&step->nodes->input->tensor) * (int64_t)sizeof(uint64_t);
    step->scratch = COUNTER_BYTES + 2 * key_bytes;
    sf_format(step->name, sizeof step->name, "peaks");
    state->launch = launch_peaks;
    state->arguments.u.peaks.margin = peaks->margin;
    state->arguments.u.peaks.quality = peaks->quality;
    state->arguments.u.peaks.from = COUNTER_BYTES;
    state->arguments.u.peaks.to = COUNTER_BYTES + key_bytes;
    size_t host_bytes = MOST_FETCHED * sizeof(uint64_t) + (size_t)sf_spacer_bytes(step->nodes);
    if (peaks->spacing && !(state->host = sf_heap_new(state->heap, 1, host_bytes)))
        return SF_OUT_OF_MEMORY();
    for (int pass = 0; pass < PASSES; pass++) {
        if (pass == SIFT && !peaks->quality)
            continue;
        sf_recipe recipe = {sources, .threads = sf_block_threads(gpu, pass == SORT ? 256 : 128)};
        sf_format(recipe.name, sizeof recipe.name, "peaks_%s", names[pass]);
        for (int i = 0; i < PASSES; i++)
            sf_define(&recipe, passes[i], i);
        sf_define(&recipe, "PASS", pass);
        sf_define(&recipe, "ROWS", ROWS);
        sf_define(&recipe, "SORTED", SORTED);
        sf_define(&recipe, "WAYS", WAYS);
        if (pass == FIND) {
            sf_define(&recipe, "TYPE", (int)step->nodes->input->tensor.type);
            sf_define(&recipe, "HAS_FLOOR", peaks->quality > 0);
            sf_define(&recipe, "TAKES_TIES", peaks->takes_ties);
        }
        SF_TRY(sf_build(gpu, &recipe, &state->kernels[pass]));
    }
    return SFUMO_OK;
}
