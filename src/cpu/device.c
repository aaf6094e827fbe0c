#include <string.h>

#include "base/text.h"
#include "cpu/chain.h"
#include "cpu/counts.h"
#include "cpu/doubles.h"
#include "cpu/integer_resample.h"
#include "cpu/label.h"

#if defined(__x86_64__)
#include <cpuid.h>

/* The builtin also asks whether the system saves the registers. */
static bool has_avx2(void) {
    unsigned a, b, features = 0, d;
    __get_cpuid(1, &a, &b, &features, &d);
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && features & bit_F16C;
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

/* Best first. */
static const struct isa {
    const sf_kernels *kernels;
    bool (*supported)(void);
} isas[] = {
#if defined(__x86_64__)
    {&sf_kernels_avx512, has_avx512},
    {&sf_kernels_avx2, has_avx2},
#endif
#if defined(__aarch64__)
    {&sf_kernels_neon, NULL},
#else
    {&sf_kernels_baseline, NULL},
#endif
};

static const char unsupported[] = "the processor or the system lacks this instruction set";

static bool is_supported(const struct isa *isa) {
    return !isa->supported || isa->supported();
}

static const struct isa *best_isa(void) {
    const struct isa *isa = isas;
    while (!is_supported(isa))
        isa++;
    return isa;
}

static void describe(const struct isa *isa, char *name, size_t size) {
    char brand[49] = "processor";
#if defined(__x86_64__)
    unsigned words[3][4] = {0};
    for (unsigned i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + i, &words[i][0], &words[i][1], &words[i][2], &words[i][3]);
    if (words[0][0])
        memcpy(brand, words, sizeof words);
#endif
    const char *start = sf_skip_space(brand);
    int length = (int)strlen(start);
    while (length && sf_is_space(start[length - 1]))
        length--;
    sf_format(name, size, "%.*s, %s", length, start, isa->kernels->isa);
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

typedef struct spin_job {
    const sf_kernels *kernels;
    _Atomic int64_t operations;
} spin_job;

static void spin(void *context, int64_t index, int worker) {
    (void)index, (void)worker;
    spin_job *job = context;
    job->operations += (int64_t)job->kernels->spin();
}

static sfumo_status measure_flops(sfumo_device *device, bool half, double *per_second) {
    (void)half;
    spin_job job = {((sf_cpu *)device)->kernels};
    double start = sf_now();
    sf_thread_pool_run(((sf_cpu *)device)->pool, 32 * (int64_t)device->options.threads, spin, &job);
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
    cpu->device.feature_block = isa->kernels->lanes;
    cpu->device.fuses_loads = true;
    sf_format(cpu->device.id, sizeof cpu->device.id, "cpu%s%s", isa_name ? ":" : "",
              isa_name ? isa_name : "");
    describe(isa, cpu->device.name, sizeof cpu->device.name);
    cpu->pool = sf_thread_pool_create(cpu->device.options.threads);
    return cpu->pool ? SFUMO_OK : SF_OUT_OF_MEMORY();
}
