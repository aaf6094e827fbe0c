/* What a backend provides, and what every device keeps for its plans. */
#pragma once

#include <stdatomic.h>

#include "ir/kinds.h"
#include "os/thread.h"
#include "plan/ports.h"

/* Read-only data on a device, such as packed weights, shared by the plans that use it. */
typedef struct sf_constant {
    struct sf_constant *next; /* most recently used first */
    uint64_t key;
    int users;
    sfumo_tensor bytes;
    struct sf_slab *slab; /* that holds the bytes, if any */
} sf_constant;

typedef struct sf_tiling sf_tiling;

/* Nodes that run as one, or one layer of a network node. */
typedef struct sf_step {
    const sf_node *nodes;
    int count;
    const sf_ports *ports;
    const sf_layer *layer;
    sf_tiling *tiling; /* of a network, and for each of its layers */
    bool refuses_nan;  /* for a layer that stores: its results end as integers */
    int64_t items;     /* of a batch; 1 if all of them share its outputs */
    int64_t *rows;     /* for a kind that counts rows: how many each item had in the latest run */

    /* Set by the backend. */
    char name[64];
    int64_t scratch;    /* bytes, valid during one launch */
    bool takes_batches; /* or else it is launched for each item in turn */
    sf_constant *constant;
    void *state;
} sf_step;

/* For people to read: the name of a step's layer, or its stages joined by '+'. */
void sf_label_step(const sf_step *step, char *label, size_t size);

/* What a layer that refuses NaN fails with. */
#define SF_MET_NAN()                                                                           \
    SF_FAIL(SFUMO_BAD_DATA, "the network gives NaN, which a picture of integers cannot hold: " \
                            "check the model, or convert the input to f32 to see where")

/* The first item of each of a step's ports. */
typedef struct sf_launch {
    union {
        sfumo_tensor input;
        sfumo_tensor inputs[SF_MAX_PORTS];
    };
    union {
        sfumo_tensor output;
        sfumo_tensor outputs[SF_MAX_PORTS];
    };
    int64_t items; /* 1, unless the step takes batches */
    int64_t input_steps[SF_MAX_PORTS], output_steps[SF_MAX_PORTS]; /* as in sf_stack */
    sfumo_tensor scratch;
    int64_t *rows;   /* a kind that counts rows reports each item's; too many fail the run */
    double *seconds; /* if not NULL, a device that queues its work adds the time it took */
    struct sf_lookout *lookout; /* or NULL; see turns.h */
} sf_launch;

/* All calls but close() come with the device's lock held, and with checked arguments. */
typedef struct sf_backend {
    void (*close)(sfumo_device *device);

    /* Only for a device that hands each job to another. `bytes` are its input and output.
     * A job without arithmetic goes to the CPU. */
    sfumo_device *(*choose)(sfumo_device *device, double flops, double bytes, bool has_network);

    /* Only for a device with a fallback. Why it cannot run a node, or NULL. Needs no lock. */
    const char *(*declines)(const sfumo_device *device, const sf_node *node);

    /* How many of `count` nodes make the first step. NULL means 1. Each has one input and feeds
     * only the next, unless the backend `fuses_branches`; then they must pass sf_find_step_ports().
     */
    int (*fuse)(sfumo_device *device, const sf_node *nodes, int count);
    bool fuses_branches;
    bool takes_bands; /* or else its nodes go through sf_split_bands() */

    /* Compiles and packs. A network comes layer by layer, before its tiles have a size. */
    sfumo_status (*prepare)(sfumo_device *device, sf_step *step, sf_heap *heap);
    sfumo_status (*prepare_layer)(sfumo_device *device, sf_step *step, sf_heap *heap);
    /* Optional. Comes last for each plan, with how that went, and returns the same or its own. */
    sfumo_status (*finish_preparing)(sfumo_device *device, sfumo_status status);
    sfumo_status (*launch)(sfumo_device *device, const sf_step *step, const sf_launch *launch);
    sfumo_status (*launch_layer)(sfumo_device *device, const sf_step *step,
                                 const sf_layer_launch *launch);

    /* Optional. Times multiply-adds on registers. */
    sfumo_status (*measure_flops)(sfumo_device *device, bool half, double *per_second);

    /* Only for a device with memory of its own. Copies from ordinary host memory have read it, and
     * copies to it have written it, when they return; other work may still be queued. Those
     * copies, and finish(), fail if a layer since the last of them overflowed or met NaN. */
    sfumo_status (*allocate)(sfumo_device *device, sfumo_memory memory, int64_t size, void **data);
    void (*release)(sfumo_device *device, sfumo_memory memory, void *data);
    sfumo_status (*copy)(sfumo_device *device, const sfumo_tensor *from, const sfumo_tensor *to);
    sfumo_status (*finish)(sfumo_device *device);

    /* Optional. Makes later work on the caller's stream wait for what the device has queued if
     * `device_first`, and otherwise the reverse. */
    sfumo_status (*order)(sfumo_device *device, void *stream, bool device_first);

    /* Optional. How many of `count` convolutions in f16 it would run as an SF_CASCADE, or 1. */
    int (*cascade)(const sfumo_device *device, const sf_layer *layers, int count);

    /* Optional. Whether it could run a convolution that `is_gated`. */
    bool (*takes_gate)(sf_tiling *tiling, const sf_layer *conv);
} sf_backend;

/* Each backend's device struct begins with this one. */
struct sfumo_device {
    const sf_backend *backend;
    char id[32], name[192];
    sfumo_device_options options;

    int feature_block; /* channels in a plane; f16 features come in pairs of planes */
    bool has_half, has_bf16, fuses_loads, runs_plain_layers;
    bool skips_zeros;       /* between the groups of a convolution */
    int64_t tile_bytes;     /* what suits it best */
    int64_t free_bytes;     /* 0 until known */
    bool opaque_buffers;    /* device `data` is a handle, not an address */
    bool moves_pages;       /* it transfers only packed bytes, from the start of a page */
    sfumo_device *fallback; /* its own; runs what it declines */

    sf_mutex lock;
    atomic_int users;
    atomic_int brief_waiters; /* these three: see turns.h */
    bool may_lend, is_lent;
    sfumo_tensor arena; /* bytes, shared by all plans, as only one runs at a time */
    sf_constant *constants;

    struct {
        int64_t compiled, loaded_from_disk, constants, arenas, launches, transfers;
    } counts;
};

/* Allocates a zeroed device struct of `size` bytes with one user, or returns NULL. */
void *sf_device_create(size_t size, const sf_backend *backend, const sfumo_device_options *options);

static inline bool sf_has_own_memory(const sfumo_device *device) {
    return device->backend->allocate;
}

/* The rest need the lock held. */

/* Sets the strides that suit the device, and returns the bytes that the tensor then takes. */
int64_t sf_lay_out(const sfumo_device *device, sfumo_tensor *tensor);

sfumo_status sf_device_copy(sfumo_device *device, const sfumo_tensor *from, const sfumo_tensor *to);
sfumo_status sf_device_finish(sfumo_device *device);

/* Makes the arena at least `size` bytes. Its contents are lost. */
sfumo_status sf_reserve_arena(sfumo_device *device, int64_t size);
void sf_release_arena(sfumo_device *device);

/* Frees the arena, which the next run takes again, and the constants that no plan uses. */
void sf_release_idle_memory(sfumo_device *device);

/* Gives `step` the constant that `key` names. If the device lacks it, `fill` writes it into
 * `size` zeroed bytes. */
typedef void sf_fill(void *bytes, const void *source);
sfumo_status sf_use_constant(sfumo_device *device, sf_step *step, uint64_t key, int64_t size,
                             sf_fill *fill, const void *source);

/* Refuses a tensor that the device cannot address. `role` is for the message. */
sfumo_status sf_check_tensor(const sfumo_device *device, const sfumo_tensor *tensor,
                             const char *role);

/* Whether writing one of two tensors may change the other. */
bool sf_may_alias(const sfumo_device *device, const sfumo_tensor *a, const sfumo_tensor *b);

/* Also that it has data, in memory that the host can read. */
static inline sfumo_status sf_check_host_tensor(const sfumo_tensor *tensor) {
    SF_TRY(sf_check_shape(tensor));
    if (tensor->memory == SFUMO_MEMORY_DEVICE || (!tensor->data && sf_elements(tensor)))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "the tensor must have data in host memory");
    return SFUMO_OK;
}
