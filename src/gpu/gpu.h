/* What CUDA, OpenCL and Vulkan share: everything but the calls into the driver. */
#pragma once

#include "base/file.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "gpu/kernels/arguments.h"
#include "run/device.h"

typedef struct sf_gpu sf_gpu;

enum { SF_MIN_THREADS = 32 };     /* in a block */
enum { SF_BASE_ALIGNMENT = 256 }; /* of the buffers that kernels get */
enum { SF_STAGING_SLOTS = 4, SF_SLOT_BYTES = 2 << 20, SF_KERNEL_BUFFERS = 4 };

/* What OpenCL's full profile lets a kernel's arguments take. */
enum { SF_ARGUMENT_BYTES = 1024 };
_Static_assert((SF_KERNEL_BUFFERS + 1) * sizeof(void *) + sizeof(sf_arguments) <= SF_ARGUMENT_BYTES,
               "a kernel's arguments must fit");
_Static_assert((SF_KERNEL_PORTS + 1) * sizeof(void *) + sizeof(sf_port_arguments) <=
                   SF_ARGUMENT_BYTES,
               "and so must those of one with ports");
_Static_assert(SF_KERNEL_PORTS > SF_MAX_PORTS, "which has room for any one node's");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the host must lay them out as kernels do");

/* Places in the queue that the host can wait for: one for each staging slot, then queue.c's. */
enum { SF_BATCH_FENCE = SF_STAGING_SLOTS, SF_LAST_FENCE = SF_BATCH_FENCE + 2, SF_FENCES };

/* At most two batches of commands are ever outstanding. */
enum { SF_BATCH = 64 };

/* A compiled kernel. It lasts as long as its device. */
typedef struct sf_gpu_kernel {
    struct sf_gpu_kernel *next;
    char *definitions; /* with `sources`, its identity */
    const char *const *sources;
    char name[64];
    int threads, dynamic_bytes, argument_bytes, buffer_count;
    bool starts_early;       /* it waits for the kernel before it by itself, as Hopper allows */
    bool is_batched;         /* its grid has the blocks of each item in turn */
    void *module, *function; /* the driver's */
    int max_threads;         /* what the driver allows this kernel, or 0 if it does not say */
    bool is_deferred;        /* until sf_finish_builds() */
    sf_bytes binary;         /* while that runs */
} sf_gpu_kernel;

/* Rows of bytes, on the device or in pinned memory. */
typedef struct sf_gpu_rows {
    sfumo_memory memory;
    void *data;
    int64_t offset, pitch;
} sf_gpu_rows;

/* Four axes of 8-byte elements, the innermost first, of which a kernel copies boxes. */
typedef struct sf_gpu_boxes {
    void *data;
    uint64_t size[4], stride[3]; /* in bytes, of all but the innermost */
    uint32_t box[4];
} sf_gpu_boxes;

/* For a driver whose kernels are not those in kernels/. Each of its steps is one node. */
typedef struct sf_gpu_step sf_gpu_step;
typedef sfumo_status sf_gpu_prepare(sf_gpu *gpu, sf_step *step, sf_gpu_step *state);
typedef struct sf_gpu_shaders {
    const char *(*declines)(const sf_node *node);    /* as in sf_backend */
    sf_gpu_prepare *prepare;                         /* any node but a network */
    uint64_t (*digest)(const sf_gpu_kernel *kernel); /* of its code, without the definitions */
} sf_gpu_shaders;

/* Work is queued in order. Only queue.c launches, copies and waits through these. */
typedef struct sf_gpu_driver {
    /* Optional. Every other call comes between these two. */
    sfumo_status (*enter)(sf_gpu *gpu);
    void (*leave)(sf_gpu *gpu);
    void (*close)(sf_gpu *gpu);

    /* Both make `kernel` ready to launch. `binary` may come back empty. */
    sfumo_status (*compile)(sf_gpu *gpu, const char *source, sf_gpu_kernel *kernel,
                            sf_bytes *binary);
    sfumo_status (*load)(sf_gpu *gpu, const sf_bytes *binary, sf_gpu_kernel *kernel);
    void (*unload)(sf_gpu *gpu, sf_gpu_kernel *kernel);

    /* Passes the kernel's buffers, the arguments and the alarms. With `seconds`, waits for the
     * kernel and adds its time. */
    sfumo_status (*launch)(sf_gpu *gpu, const sf_gpu_kernel *kernel, int across, int down,
                           void *const *buffers, const void *arguments, double *seconds);

    sfumo_status (*allocate)(sf_gpu *gpu, sfumo_memory memory, int64_t size, void **data);
    void (*release)(sf_gpu *gpu, sfumo_memory memory, void *data);
    /* May refuse the pitches of several rows, with SFUMO_BAD_ARGUMENT. */
    sfumo_status (*copy)(sf_gpu *gpu, sf_gpu_rows from, sf_gpu_rows to, int64_t row_bytes,
                         int64_t rows);

    /* await() returns once the work queued before the fence's latest signal(), if any, is done.
     * poll() tells whether it is, without waiting. */
    sfumo_status (*signal)(sf_gpu *gpu, int fence);
    sfumo_status (*await)(sf_gpu *gpu, int fence);
    sfumo_status (*poll)(sf_gpu *gpu, int fence, bool *done);
    sfumo_status (*finish)(sf_gpu *gpu);

    /* Optional. As in sf_backend. */
    sfumo_status (*order)(sf_gpu *gpu, void *stream, bool device_first);

    /* With warpgroups. Writes the 128 bytes that the copy engine needs. */
    sfumo_status (*map_boxes)(const sf_gpu_boxes *boxes, void *map);

    /* Optional. Gives the kernel the binary that compile() would, on any thread and at any time. */
    sfumo_status (*translate)(const sf_gpu *gpu, const char *source, sf_gpu_kernel *kernel);

    const sf_gpu_shaders *shaders; /* or NULL */
} sf_gpu_driver;

/* Vulkan's cooperative matrices: a `subgroup` of threads multiplies m x k numbers by k x n. */
typedef struct sf_matrices {
    int m, n, k, subgroup;
} sf_matrices;

/* Each driver's device struct begins with this one. */
struct sf_gpu {
    sfumo_device device;
    const sf_gpu_driver *driver;

    /* Set by the driver. */
    char identity[512]; /* of the device, driver, compiler and options: part of each cache key */
    int max_threads, max_shared_bytes;
    int max_blocks_across;  /* in one launch, or 0 for any number */
    bool reaches_pinned;    /* kernels do, although its buffers are opaque */
    bool has_packed_halves; /* shaders compute in f16 */
    bool is_software;       /* it runs on the CPU, and compiles matrices very slowly */
    sf_matrices matrices;   /* or zeros */
    int ptx;                /* the compute capability, such as 90, if kernels may hold PTX */
    bool has_tensor_cores, has_warpgroups;
    bool divides_exactly;                   /* and takes square roots so, without PTX */
    bool has_few_registers;                 /* too few for a thread to keep 64 sums */
    int multiprocessors, max_dynamic_bytes; /* the second only with tensor cores */
    double flops;                           /* a second, in f32, at the peak that it reports */

    double timeout;              /* seconds, or 0 for none */
    uint64_t commands, finished; /* how many were queued: so far, and at the latest finish */
    double unfenced;             /* the work of the launches since grid.c's latest fence */
    const char *running;         /* the kernel that is being waited for, or NULL */
    char lost[128];              /* why, after a reset or a timeout */

    void *alarms;         /* SF_ALARMS ints, as kernels reach them */
    volatile int *raised; /* the same, or a copy, in pinned memory */
    bool may_be_alarmed;  /* a layer that can set one has been queued since the last look */

    sf_gpu_kernel *kernels;
    char *staging; /* pinned, in SF_STAGING_SLOTS parts */
    int next_slot;
    sf_thread_pool *pool; /* fills and empties the staging memory */
};

/* Allocates a zeroed struct of `size` bytes. The driver fills in its part, then calls the next. */
sf_gpu *sf_gpu_create(size_t size, const sf_gpu_driver *driver,
                      const sfumo_device_options *options);
sfumo_status sf_gpu_start(sf_gpu *gpu);

/* The parts of this backend that another one, with kernels of its own, needs for its queue and
 * memory. The last two are as in sf_backend. */
sfumo_status sf_gpu_start_queue(sf_gpu *gpu);
void sf_gpu_stop(sf_gpu *gpu);
sfumo_status sf_gpu_allocate(sfumo_device *device, sfumo_memory memory, int64_t size, void **data);
void sf_gpu_release(sfumo_device *device, sfumo_memory memory, void *data);

/* What `auto` learns of a working GPU without opening it. */
typedef void sf_gpu_offer(void *user, const char *id, double flops);

/* The f32 lanes in a multiprocessor of an NVIDIA GPU, by its compute capability, such as 90. */
static inline int sf_nvidia_lanes(int capability) {
    return capability < 50                                              ? 192
           : capability == 60 || (capability >= 70 && capability <= 80) ? 64
                                                                        : 128;
}

/* queue.c: the driver's calls of these names, within the bound on commands and the timeout. */
sfumo_status sf_gpu_launch(sf_gpu *gpu, const sf_gpu_kernel *kernel, int across, int down,
                           void *const *buffers, const void *arguments, double *seconds);
sfumo_status sf_gpu_copy_rows(sf_gpu *gpu, sf_gpu_rows from, sf_gpu_rows to, int64_t row_bytes,
                              int64_t rows);
sfumo_status sf_gpu_await(sf_gpu *gpu, int fence);
sfumo_status sf_gpu_finish(sf_gpu *gpu);

static inline bool sf_copies_alarms(const sf_gpu *gpu) {
    return gpu->device.opaque_buffers && !gpu->reaches_pinned;
}

/* alarms.c. Checking waits if a layer may have set one, and then reports and clears it. */
enum { SF_ALARM_BYTES = SF_ALARMS * sizeof(int) };
sfumo_status sf_create_alarms(sf_gpu *gpu);
sfumo_status sf_check_alarms(sf_gpu *gpu);

/* Fails if the device is lost. */
sfumo_status sf_gpu_health(const sf_gpu *gpu);

sfumo_status sf_gpu_copy(sf_gpu *gpu, const sfumo_tensor *from, const sfumo_tensor *to);

/* Copies `size` bytes, one or more, from a device buffer to the host. */
sfumo_status sf_gpu_fetch(sf_gpu *gpu, void *buffer, int64_t offset, void *host, size_t size);

/* The text of a file in kernels/, embedded by the build. */
const char *sf_kernel_source(const char *name);

/* A kernel to be built: `sources` names its files, after the common ones, and ends with NULL. */
typedef struct sf_recipe {
    const char *const *sources;
    char name[64];
    int threads, dynamic_bytes;
    int argument_bytes; /* if they are not sf_arguments */
    bool has_ports;     /* it is a PORT_KERNEL */
    bool is_batched, starts_early;
    sf_text definitions;
} sf_recipe;

void sf_define(sf_recipe *recipe, const char *name, int value);

/* Finds the kernel in memory or on disk, or compiles it. Uses the recipe up. If the kernel cannot
 * have so many threads, fails and lowers gpu->max_threads. */
sfumo_status sf_build(sf_gpu *gpu, sf_recipe *recipe, const sf_gpu_kernel **built);

/* A driver that can translate has its compiling put off until here, where threads share it.
 * After a failure, its own or that in `status`, the kernels that still wait are freed. */
sfumo_status sf_finish_builds(sf_gpu *gpu, sfumo_status status);
void sf_free_kernels(sf_gpu *gpu);

/* What a step keeps: its kernels, and the arguments that do not change from run to run. */
struct sf_gpu_step {
    sfumo_status (*launch)(sf_gpu *gpu, const sf_step *step, const sf_launch *launch);
    const sf_gpu_kernel *kernels[7];
    sf_heap *heap; /* the plan's */
    void *host;    /* room in it, for a step that works on the host too */
    union {
        sf_arguments arguments;
        sf_port_arguments port_arguments;
    };
    int tile, rows; /* what a block covers, where the step chooses that */
    int channels;
    int lead;        /* of a walk: see its kernel */
    unsigned tables; /* and a bit for each input of which it reads only elements */
};

/* Blocks, and their work: its arithmetic, and SF_SAMPLE_WORK for each sample read or written. A
 * grid of no work is never cut across. */
enum { SF_SAMPLE_WORK = 32 };

typedef struct sf_grid {
    int64_t across, down;
    double work;
} sf_grid;

/* Launches a grid, in parts if it is tall or would take long. `arguments` is their first member. */
sfumo_status sf_launch_grid(sf_gpu *gpu, const sf_gpu_kernel *kernel, sf_grid grid,
                            void *const *buffers, sf_block *arguments, double *seconds);

/* For one item. */
double sf_step_flops(const sf_step *step);

/* Kernels judge alignment by offsets, so an address gives its low bits to the offset. */
void *sf_base_of(const sf_gpu *gpu, const sfumo_tensor *tensor, int64_t *offset);

/* The same for a picture, whose items lie `item` bytes apart. */
void *sf_view_of(const sf_gpu *gpu, const sfumo_tensor *tensor, int64_t item, sf_view *view);

/* For a kernel that starts with ENTER_ITEM(): has one launch take all the items of a batch. */
void sf_take_batches(sf_step *step, sf_recipe *recipe);

/* As sf_launch_grid(), between two tensors. Fills in the arguments' views. */
typedef struct sf_dispatch {
    const sf_gpu_kernel *kernel;
    const sfumo_tensor *in, *out;
    int64_t across, down;
} sf_dispatch;

sfumo_status sf_dispatch_kernel(sf_gpu *gpu, const sf_step *step, const sf_launch *launch,
                                sf_dispatch dispatch, sf_arguments *arguments);

/* `wanted`, or the largest power of two below it that the device allows in a block. */
int sf_block_threads(const sf_gpu *gpu, int wanted);

/* Each kind of step: these fill in step->state. */
sf_gpu_prepare sf_prepare_fused, sf_prepare_large, sf_prepare_box, sf_prepare_rank,
    sf_prepare_resample, sf_prepare_peaks, sf_prepare_copy, sf_prepare_walk, sf_prepare_expression,
    sf_prepare_integer_resample, sf_prepare_label, sf_prepare_warp, sf_prepare_pad,
    sf_prepare_bilateral, sf_prepare_fast, sf_prepare_top;

typedef enum sf_gpu_pass { SF_GPU_DENSE_PASS, SF_GPU_COLUMN_PASS, SF_GPU_ROW_PASS } sf_gpu_pass;

/* How a stencil's kernel sums. All but the first are exact. */
typedef enum sf_gpu_arithmetic {
    SF_GPU_FLOATS,
    SF_GPU_BOX,      /* floats, whose sums stay below 2^24 */
    SF_GPU_UNSIGNED, /* 32-bit column sums and 64-bit row sums */
    SF_GPU_SIGNED,
} sf_gpu_arithmetic;

sf_gpu_arithmetic sf_arithmetic_of(const sf_node *node);

/* How many of `nodes` one kernel can run, or 0: a stencil with its maps, or a walk. */
int sf_walkable(const sf_gpu *gpu, const sf_node *nodes, int count);
int sf_fusable(const sf_gpu *gpu, const sf_node *nodes, int count);

/* Defines what pixels.h needs for a kernel without maps, which writes four samples a thread. */
void sf_define_plain_pixels(sf_recipe *recipe, sfumo_type in, sfumo_type out, int channels);

/* Names a kernel by its node and method, and not by a window, as it may serve several. */
void sf_name_variant(sf_recipe *recipe, const sf_node *node, const char *variant);

/* Up to five arrays, laid end to end as a step's constant. */
typedef struct sf_parts {
    const void *data[5];
    size_t size[5];
} sf_parts;

sfumo_status sf_use_parts(sf_gpu *gpu, sf_step *step, const sf_parts *parts);
sfumo_status sf_use_dense_taps(sf_gpu *gpu, sf_step *step, const sf_node *node);
void sf_set_window(sf_arguments *arguments, const sf_node *node);

/* The kernel that copies a launch's input to its output. */
sfumo_status sf_build_copy(sf_gpu *gpu, const sf_gpu_kernel **kernel);
sfumo_status sf_launch_copy(sf_gpu *gpu, const sf_gpu_kernel *kernel, const sf_step *step,
                            const sf_launch *launch);
