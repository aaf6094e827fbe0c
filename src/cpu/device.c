#include <string.h>

#include "base/text.h"
#include "cpu/bf16.h"
#include "cpu/chain.h"
#include "cpu/counts.h"
#include "cpu/doubles.h"
#include "cpu/integer_resample.h"
#include "cpu/label.h"
#include "cpu/processor.h"
#include "os/amx.h"

/* Best first. */
static const struct isa {
    const sf_kernels *kernels;
    unsigned needs;
} isas[] = {
#if defined(__x86_64__)
    {&sf_kernels_avx512, SF_HAS_AVX512},
    {&sf_kernels_avx2, SF_HAS_AVX2},
#endif
#if defined(__aarch64__)
    {&sf_kernels_neon},
#else
    {&sf_kernels_baseline},
#endif
};

static const char unsupported[] = "the processor or the system lacks this instruction set";

static bool is_supported(const struct isa *isa) {
    return sf_processor_has(isa->needs);
}

static const struct isa *best_isa(void) {
    const struct isa *isa = isas;
    while (!is_supported(isa))
        isa++;
    return isa;
}

static void describe(const struct isa *isa, char *name, size_t size) {
    sf_format(name, size, "%s, %s", sf_processor_name(), isa->kernels->isa);
}

void sf_list_cpu(void (*visit)(void *user, const sfumo_device_info *info), void *user) {
    char id[32], name[128];
    describe(best_isa(), name, sizeof name);
    visit(user, &(sfumo_device_info){"cpu", name, NULL});
    for (const struct isa *isa = isas; isa < isas + SF_COUNT(isas); isa++) {
        if (isa == best_isa())
            continue;
        sf_format(id, sizeof id, "cpu:%s", isa->kernels->isa);
        describe(isa, name, sizeof name);
        visit(user, &(sfumo_device_info){id, name, is_supported(isa) ? NULL : unsupported});
    }
}

static void copy(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    (void)step;
    sf_copy_on_cpu(cpu, &launch->input, &launch->output);
}

/* For work too small to be worth a kernel. */
static void define(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    (void)cpu;
    sf_kind_of(step->nodes)->reference(step->nodes, launch);
}

static const sf_cpu_method copying = {.launch = copy}, defining = {.launch = define},
                           chaining = {sf_prepare_chain, sf_launch_chain};

static const sf_cpu_method *method_of(const sf_node *node) {
    if (sf_in_doubles(node))
        return &sf_cpu_in_doubles;
    switch (node->kind) {
    case SF_INTEGER_RESAMPLE: return &sf_resampling_integers;
    case SF_REDUCE: return &sf_reducing;
    case SF_TOP: return &defining;
    case SF_COPY: return &copying;
    case SF_LABEL:
    case SF_LABEL_STATS: return &sf_cpu_labelling;
    case SF_WARP: return &sf_warping;
    case SF_PAD: return &sf_padding;
    case SF_NETWORK: return NULL;
    default: return &chaining;
    }
}

static int fuse(sfumo_device *device, const sf_node *nodes, int count) {
    (void)device;
    int length = 0;
    while (length < SF_MIN(count, SF_MAX_LINKS) && method_of(&nodes[length]) == &chaining)
        length++;
    return length ? sf_chain_length(nodes, length) : 1;
}

static sfumo_status prepare(sfumo_device *device, sf_step *step, sf_heap *heap) {
    const sf_cpu_method *method = method_of(step->nodes);
    SF_TRY(method->prepare ? method->prepare((sf_cpu *)device, step, heap) : SFUMO_OK);
    if (!step->name[0])
        sf_format(step->name, sizeof step->name, "%s", sf_kind_of(step->nodes)->name);
    return SFUMO_OK;
}

static sfumo_status launch(sfumo_device *device, const sf_step *step, const sf_launch *launch) {
    method_of(step->nodes)->launch((sf_cpu *)device, step, launch);
    return SFUMO_OK;
}

const sf_bf16_kernels *sf_bf16_kernels_of(const sf_cpu *cpu) {
#if defined(__x86_64__)
    if (cpu->may_use_amx && sf_ask_for_tile_registers())
        return &sf_bf16_on_amx;
    if (cpu->device.has_bf16)
        return &sf_bf16_on_avx512;
#endif
    (void)cpu;
    return NULL;
}

typedef struct spin_job {
    double (*spin)(void);
    _Atomic int64_t operations;
} spin_job;

static void spin(void *context, int64_t index, int worker) {
    (void)index, (void)worker;
    spin_job *job = context;
    job->operations += (int64_t)job->spin();
}

static sfumo_status measure_flops(sfumo_device *device, bool half, double *per_second) {
    const sf_cpu *cpu = (sf_cpu *)device;
    const sf_bf16_kernels *bf16 = half ? sf_bf16_kernels_of(cpu) : NULL;
    spin_job job = {bf16 ? bf16->spin : cpu->kernels->spin};
    double start = sf_now();
    sf_thread_pool_run(cpu->pool, 32 * (int64_t)device->options.threads, spin, &job);
    *per_second = (double)job.operations / (sf_now() - start);
    return SFUMO_OK;
}

static void close_cpu(sfumo_device *device) {
    sf_thread_pool_free(((sf_cpu *)device)->pool);
}

static sfumo_status find_isa(const char *name, const struct isa **found) {
    *found = best_isa();
    if (!name)
        return SFUMO_OK;
    for (*found = isas; *found < isas + SF_COUNT(isas); ++*found)
        if (!strcmp((*found)->kernels->isa, name))
            return is_supported(*found) ? SFUMO_OK : SF_FAIL(SFUMO_DEVICE_ERROR, "%s", unsupported);
    return SF_FAIL(SFUMO_BAD_ARGUMENT, "unknown instruction set (see 'sfumo devices')");
}

sfumo_status sf_open_cpu(const char *isa_name, const sfumo_device_options *options,
                         sfumo_device **device) {
    static const sf_backend backend = {.close = close_cpu,
                                       .fuse = fuse,
                                       .fuses_branches = true,
                                       .takes_bands = true,
                                       .prepare = prepare,
                                       .prepare_layer = sf_prepare_cpu_layer,
                                       .launch = launch,
                                       .launch_layer = sf_launch_cpu_layer,
                                       .measure_flops = measure_flops};
    const struct isa *isa;
    SF_TRY(find_isa(isa_name, &isa));
    sf_cpu *cpu = sf_device_create(sizeof *cpu, &backend, options);
    if (!cpu)
        return SF_OUT_OF_MEMORY();
    *device = &cpu->device;
    cpu->kernels = isa->kernels;
    cpu->device.has_bf16 = isa->needs & SF_HAS_AVX512 && sf_processor_has(SF_HAS_AVX512_BF16);
    cpu->may_use_amx = !isa_name && cpu->device.has_bf16 && sf_processor_has(SF_HAS_AMX);
    cpu->device.feature_block = isa->kernels->lanes;
    cpu->device.fuses_loads = cpu->device.skips_zeros = true;
    sf_format(cpu->device.id, sizeof cpu->device.id, "cpu%s%s", isa_name ? ":" : "",
              isa_name ? isa_name : "");
    describe(isa, cpu->device.name, sizeof cpu->device.name);
    cpu->pool = sf_thread_pool_create(cpu->device.options.threads);
    return cpu->pool ? SFUMO_OK : SF_OUT_OF_MEMORY();
}
