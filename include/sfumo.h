/* sfumo: image filters and small convolutional networks on CPU vector units, CUDA, Vulkan and
 * OpenCL.
 *
 * One call does the common jobs on your own memory:
 *
 *     sfumo_tensor in = sfumo_picture(pixels, SFUMO_U8, width, height, 3, stride);
 *     if (sfumo_blur(NULL, &in, &in, &(sfumo_blur_options){.sigma = 2}))
 *         puts(sfumo_error());
 *
 * To run many pictures, build a graph, plan it for one shape, and run the plan.
 *
 * Errors     A call that can fail returns a status, and sfumo_error() then names the cause.
 *            The library never prints, exits or aborts.
 * Options    Fill option structs with designated initialisers. Zero, or a NULL struct, means the
 *            default. Later versions put new fields in `reserved`, so a struct with
 *            anything but zero there is refused.
 * Ownership  Nothing you pass in is referred to after the call returns, except a device tensor
 *            with work still queued. Handles may be freed in any order, and NULL is ignored.
 * Arithmetic Results do not depend on the caller's floating-point mode, which calls leave as it is.
 * Threads    Devices and plans may be shared by threads; runs on one device take turns, and a long
 * one lets short ones in. A graph is built by one thread, and may then be planned by many.
 * Processes  A forked child may use and close all that it inherits, but a GPU gives it an error.
 *            The library may be unloaded whenever no call is running.
 */
#ifndef SFUMO_H
#define SFUMO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32) && defined(SFUMO_EXPORTS)
#define SFUMO_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define SFUMO_API __attribute__((visibility("default")))
#else
#define SFUMO_API
#endif

typedef enum sfumo_status {
    SFUMO_OK,
    SFUMO_BAD_ARGUMENT, /* an option, name or pipeline that makes no sense */
    SFUMO_BAD_DATA,     /* a damaged file, or a tensor that the stage cannot take */
    SFUMO_IO_ERROR,     /* a file could not be read or written */
    SFUMO_DEVICE_ERROR, /* the device is absent, or it failed */
    SFUMO_NO_MEMORY,
    SFUMO_CANCELLED,
    SFUMO_OVERFLOW, /* a network's numbers outgrew fp16: use a device opened with SFUMO_FP32 */
} sfumo_status;

SFUMO_API const char *sfumo_version(void);

/* One line about this thread's latest failure. Valid until the thread's next sfumo call. */
SFUMO_API const char *sfumo_error(void);

/* ---- Tensors ---- */

typedef enum sfumo_type {
    SFUMO_SAME_TYPE, /* in options: the input's type */
    SFUMO_U8,
    SFUMO_U16,
    SFUMO_S16,
    SFUMO_F32,
    SFUMO_F64, /* the filters, resize, convert and calc keep it; others round it to f32 */
    /* These can be sliced and copied. convert, calc and nearest resize take bool, f16 and s32. */
    SFUMO_BOOL,
    SFUMO_S8,
    SFUMO_F16,
    SFUMO_U32,
    SFUMO_S32,
    SFUMO_U64,
    SFUMO_S64,
    SFUMO_C64,
} sfumo_type;

typedef enum sfumo_memory {
    SFUMO_MEMORY_HOST,   /* any memory of the process */
    SFUMO_MEMORY_PINNED, /* host memory from sfumo_allocate(), which the device reaches fastest */
    SFUMO_MEMORY_DEVICE, /* the device's own: `data` is a CUdeviceptr or a cl_mem */
} sfumo_memory;

#define SFUMO_MAX_RANK 8

/* A view of memory. A picture is height x width (x 1 to 256 channels, such as R, G, B, alpha).
 * Element (i, j, ...) lies at byte offset + i * strides[0] + j * strides[1] + ... of `data`.
 * Strides may be negative. Host elements need no alignment; device elements need their own. */
typedef struct sfumo_tensor {
    void *data;
    int64_t offset;
    sfumo_memory memory;
    sfumo_type type;
    int rank;
    int64_t shape[SFUMO_MAX_RANK];
    int64_t strides[SFUMO_MAX_RANK];
} sfumo_tensor;

/* Describes interleaved pixels in host memory. A row_stride of 0 means packed rows. */
SFUMO_API sfumo_tensor sfumo_picture(const void *data, sfumo_type type, int64_t width,
                                     int64_t height, int channels, int64_t row_stride);

/* ---- Devices ---- */

typedef struct sfumo_device sfumo_device;

typedef enum sfumo_precision {
    SFUMO_DEFAULT_PRECISION, /* for upscalers, fp16 on tensor cores; otherwise as exact as fp32 */
    SFUMO_FP32,
    SFUMO_FP16, /* allows fp16 with fp32 accumulation; other devices stay in fp32 */
    SFUMO_BF16, /* the same for bf16, on a CPU with AMX or AVX-512 BF16 */
} sfumo_precision;

typedef struct sfumo_device_options {
    int threads;               /* default: the cores that affinity and cgroups allow */
    sfumo_precision precision; /* of networks; filters are always exact */
    uint64_t memory;           /* bytes for tiles, and a GPU's pictures; default: by the device */
    /* Seconds that a kernel or transfer may take on a GPU or a board. After that the device is
     * lost: all later work on it fails. Default: 30 on accelerators, and elsewhere INFINITY. */
    double timeout;
    /* A file from `sfumo compile`, an .aocx or an .xclbin, for an OpenCL device (auto then means
     * opencl:accelerator). It is loaded once, and the device compiles nothing. */
    const char *binary;
    const char *fallback; /* the device for the stages that the binary lacks; default: cpu */
    uint64_t reserved[5];
} sfumo_device_options;

/* `name` is auto, reference, cpu[:ISA], cuda[:N], vulkan[:N] or
 * opencl[:N|:gpu|:cpu|:accelerator|:NAME].
 * NULL means $SFUMO_DEVICE, or else auto, which chooses for each plan. A list such as
 * cuda:0,cuda:1 shares each run among its devices, and takes only tensors in host memory. */
SFUMO_API sfumo_status sfumo_device_open(const char *name, const sfumo_device_options *options,
                                         sfumo_device **device);
SFUMO_API void sfumo_device_close(sfumo_device *device);

/* Waits for queued work. Only calls that write to device memory leave any. If a network among it
 * overflowed fp16 or gave NaN, this call reports that, unless a run or copy to the host has. */
SFUMO_API sfumo_status sfumo_device_finish(sfumo_device *device);

typedef struct sfumo_device_info {
    const char *id; /* as sfumo_device_open() takes it */
    const char *name;
    const char *unavailable; /* why, or NULL if the device works */
} sfumo_device_info;

/* Calls `visit` for each device, and for each kind that is missing. Strings last for that call. */
SFUMO_API void sfumo_list_devices(void (*visit)(void *user, const sfumo_device_info *info),
                                  void *user);

/* Gives memory, with the best strides, to a tensor whose type, rank and shape are set.
 * Release it unchanged, before closing the device. Only a GPU that was opened by name has pinned
 * or device memory: other devices, auto too, give host memory. These three take no NULL device. */
SFUMO_API sfumo_status sfumo_allocate(sfumo_device *device, sfumo_memory memory,
                                      sfumo_tensor *tensor);
SFUMO_API void sfumo_release(sfumo_device *device, sfumo_tensor *tensor);

/* Copies between tensors of one type and shape, wherever they live. */
SFUMO_API sfumo_status sfumo_copy(sfumo_device *device, const sfumo_tensor *source,
                                  const sfumo_tensor *destination);

/* ---- Stages: docs/stages.md defines each result exactly ---- */

typedef enum sfumo_border {
    SFUMO_BORDER_REFLECT101, /* cb|abc|ba */
    SFUMO_BORDER_REFLECT,    /* ba|abc|cb */
    SFUMO_BORDER_REPLICATE,  /* aa|abc|cc */
    SFUMO_BORDER_WRAP,       /* bc|abc|ab */
    SFUMO_BORDER_CONSTANT,   /* border_value, in the input's type; other borders refuse one */
} sfumo_border;

/* How a stage that mixes pixels takes the last of two or four channels. */
typedef enum sfumo_alpha {
    SFUMO_DEFAULT_ALPHA,  /* weighted, if a file or the plan's options say that it is alpha */
    SFUMO_ALPHA_WEIGHTED, /* it is alpha, so the colour that it hides never shows */
    SFUMO_ALPHA_STRAIGHT, /* all channels are filtered alike, and hidden colour is kept */
} sfumo_alpha;

typedef struct sfumo_point {
    int x, y;
} sfumo_point;

typedef struct sfumo_kernel {
    const double *taps; /* row by row */
    int width, height;
} sfumo_kernel;

typedef struct sfumo_blur_options {
    double sigma, sigma_y; /* default: from the size; sigma_y as sigma */
    int width, height;     /* odd; default: from sigma; height as width */
    sfumo_border border;
    double border_value;
    sfumo_alpha alpha;
    uint64_t reserved[3];
} sfumo_blur_options;

typedef struct sfumo_box_options {
    int width, height; /* default: 3; height as width */
    sfumo_border border;
    double border_value;
    sfumo_alpha alpha;
    uint64_t reserved[3];
} sfumo_box_options;

typedef struct sfumo_filter_options {
    sfumo_kernel kernel;
    const sfumo_point *anchor; /* default: the centre */
    double delta;
    sfumo_type type;
    sfumo_border border;
    double border_value;
    sfumo_alpha alpha;
    uint64_t reserved[3];
} sfumo_filter_options;

typedef struct sfumo_sepfilter_options {
    sfumo_kernel kx, ky; /* each one row or one column; default: as the other */
    const sfumo_point *anchor;
    double delta;
    sfumo_type type;
    sfumo_border border;
    double border_value;
    sfumo_alpha alpha;
    uint64_t reserved[3];
} sfumo_sepfilter_options;

/* For Sobel, Scharr (which takes no size) and the Laplacian (which takes no orders). */
typedef struct sfumo_derivative_options {
    int dx, dy;
    int size;     /* odd, up to 31; default: 3 for Sobel, 1 for the Laplacian */
    double scale; /* default: 1 */
    double delta;
    sfumo_type type; /* default: s16 or f32, to hold every result; but see sfumo_plan_run() */
    sfumo_border border;
    double border_value;
    sfumo_alpha alpha;
    uint64_t reserved[3];
} sfumo_derivative_options;

typedef struct sfumo_unsharp_options {
    double sigma;  /* default: 1 */
    double amount; /* default: 1 */
    sfumo_border border;
    double border_value;
    sfumo_alpha alpha;
    uint64_t reserved[3];
} sfumo_unsharp_options;

/* As a scale, it keeps the look: black and white go to the ends of the type's range, or to 0 and 1.
 */
#define SFUMO_AUTO_SCALE 1e300

typedef struct sfumo_convert_options {
    sfumo_type type;
    double scale; /* default: 1 */
    double offset;
    uint64_t reserved[4];
} sfumo_convert_options;

typedef enum sfumo_resize_method {
    SFUMO_RESIZE_LANCZOS,
    SFUMO_RESIZE_NEAREST,
    SFUMO_RESIZE_LINEAR,
    SFUMO_RESIZE_CUBIC,
    SFUMO_RESIZE_AREA,
} sfumo_resize_method;

typedef struct sfumo_resize_options {
    double scale;
    int width, height; /* instead of scale; one alone keeps the proportions */
    sfumo_resize_method method;
    int : 32; /* padding, which a compiled caller may not have cleared */
    sfumo_alpha alpha;
    uint64_t reserved[3];
} sfumo_resize_options;

typedef struct sfumo_slice_options {
    const char *index; /* NumPy's notation, such as "10:-10, ::-1" */
    uint64_t reserved[4];
} sfumo_slice_options;

typedef struct sfumo_corners_options {
    int radius;   /* 1 to 9; default: 3 */
    int edge;     /* default: 3, or the radius if that is more */
    double diff;  /* in sample units; default: 32/255 of white */
    double geom;  /* default: 10 */
    double ratio; /* most corners per pixel; default: 0.05 */
    int max;      /* most corners; default: no further limit */
    int : 32;     /* padding, which a compiled caller may not have cleared */
    sfumo_alpha alpha;
    uint64_t reserved[3];
} sfumo_corners_options;

/* Picks a model from a folder. With a built-in model, it picks the strength that is shown. */
typedef enum sfumo_noise {
    SFUMO_NO_NOISE,
    SFUMO_NOISE_0, /* 0.5 */
    SFUMO_NOISE_1, /* 0.7 */
    SFUMO_NOISE_2, /* 0.85 */
    SFUMO_NOISE_3, /* 1, which is also the default */
} sfumo_noise;

/* Any other strength is given as text, such as "upscale --strength 0". */
typedef struct sfumo_upscale_options {
    double scale;      /* default: the model's, which is 2 for those built in; 1 only restores */
    int width, height; /* instead of scale; one alone keeps the proportions */
    sfumo_noise noise;
    bool tta;          /* average the 8 orientations */
    const char *model; /* "fast", the default; "best"; a model's file, or a folder of them */
    int model_scale;   /* for a vgg_7 file: 1 (denoises) or 2; default: what its name says */
    int tile;          /* a tile's largest side in input pixels; default: what fits */
    double white; /* default: the type's maximum, or for floats and s16 what the samples show */
    sfumo_alpha alpha;   /* default: weighted, in plain arrays too */
    sfumo_border border; /* replicate, the default, or wrap for a texture that tiles */
    int overlap; /* blend tiles that share this many input pixels; default: only if need be */
    uint64_t reserved[9];
} sfumo_upscale_options;

typedef struct sfumo_infer_options {
    const char *model;
    uint64_t reserved[8];
} sfumo_infer_options;

/* ---- Graphs: stages that read earlier results, for inputs of any shape ---- */

typedef struct sfumo_graph sfumo_graph;

/* A graph keeps its first error: every later call on it, planning included, returns that error,
 * so one check at the end is enough. A NULL graph counts as out of memory. */
SFUMO_API sfumo_graph *sfumo_graph_create(void);
SFUMO_API void sfumo_graph_free(sfumo_graph *graph);

/* Adds statements written as on the command line: "soft = gray | blur --sigma 2; ...". The first
 * goes on from the latest result. */
SFUMO_API sfumo_status sfumo_add_pipeline(sfumo_graph *graph, const char *text);

/* Each stage reads the latest result, which at first is the input "in". The last one is the output.
 *  - input:  declares a further input, which has that name
 *  - name:   gives the latest result a name
 *  - from:   makes a named result the latest, so that a branch starts there
 *  - output: makes a named result a further output */
SFUMO_API sfumo_status sfumo_graph_input(sfumo_graph *graph, const char *name);
SFUMO_API sfumo_status sfumo_graph_name(sfumo_graph *graph, const char *name);
SFUMO_API sfumo_status sfumo_graph_from(sfumo_graph *graph, const char *name);
SFUMO_API sfumo_status sfumo_graph_output(sfumo_graph *graph, const char *name);

SFUMO_API sfumo_status sfumo_add_blur(sfumo_graph *graph, const sfumo_blur_options *options);
SFUMO_API sfumo_status sfumo_add_box(sfumo_graph *graph, const sfumo_box_options *options);
SFUMO_API sfumo_status sfumo_add_filter(sfumo_graph *graph, const sfumo_filter_options *options);
SFUMO_API sfumo_status sfumo_add_sepfilter(sfumo_graph *graph,
                                           const sfumo_sepfilter_options *options);
SFUMO_API sfumo_status sfumo_add_sobel(sfumo_graph *graph, const sfumo_derivative_options *options);
SFUMO_API sfumo_status sfumo_add_scharr(sfumo_graph *graph,
                                        const sfumo_derivative_options *options);
SFUMO_API sfumo_status sfumo_add_laplacian(sfumo_graph *graph,
                                           const sfumo_derivative_options *options);
SFUMO_API sfumo_status sfumo_add_unsharp(sfumo_graph *graph, const sfumo_unsharp_options *options);
SFUMO_API sfumo_status sfumo_add_gray(sfumo_graph *graph);
SFUMO_API sfumo_status sfumo_add_convert(sfumo_graph *graph, const sfumo_convert_options *options);
SFUMO_API sfumo_status sfumo_add_resize(sfumo_graph *graph, const sfumo_resize_options *options);
SFUMO_API sfumo_status sfumo_add_slice(sfumo_graph *graph, const sfumo_slice_options *options);
SFUMO_API sfumo_status sfumo_add_upscale(sfumo_graph *graph, const sfumo_upscale_options *options);

/* Ends a graph. The output is f32 rows of (x, y, score), strongest first; see `rows` below. */
SFUMO_API sfumo_status sfumo_add_corners(sfumo_graph *graph, const sfumo_corners_options *options);

/* The result is the model's first output, as f32. Several outputs also get the model's names. */
SFUMO_API sfumo_status sfumo_add_infer(sfumo_graph *graph, const sfumo_infer_options *options);

/* ---- Plans: a graph compiled for one device, and for its inputs' types and shapes ---- */

typedef struct sfumo_plan sfumo_plan;

/* One kernel, layer or transfer of a run. */
typedef struct sfumo_event {
    const char *name;
    const char *device;
    double start, seconds; /* start is on CLOCK_MONOTONIC */
    double bytes, flops;   /* the least that the work needs */
} sfumo_event;

/* The callbacks run on the calling thread, and must not use the plan's device. */
typedef struct sfumo_run_options {
    /* Called with a fraction from 0 to 1: after each step and tile, several times a second in long
     * ones, and while the run waits for the device. Non-zero cancels the run. */
    int (*progress)(void *user, double done);
    /* Called after each step. Timing makes the device wait between them. */
    void (*profile)(void *user, const sfumo_event *event);
    void *user;
    /* Receives how many rows of the output were written: all of them, or the corners found.
     * For a batch, it points to a count for each item. */
    int64_t *rows;
    /* A CUstream. On CUDA the run follows the work queued on it, and its later work follows the
     * run; between device tensors, and without a timeout, the host waits for neither. */
    void *stream;
    uint64_t reserved[7];
} sfumo_run_options;

/* Only the type and shape of `input` matter. A NULL device is a shared one, opened on first use. */
SFUMO_API sfumo_status sfumo_plan_create(sfumo_device *device, sfumo_graph *graph,
                                         const sfumo_tensor *input, sfumo_plan **plan);
SFUMO_API void sfumo_plan_free(sfumo_plan *plan);

/* The output's type and shape, with packed strides and no data. */
SFUMO_API sfumo_tensor sfumo_plan_output(const sfumo_plan *plan);

/* The plan's device, steps and memory, for people to read. Lasts as long as the plan. */
SFUMO_API const char *sfumo_plan_explain(const sfumo_plan *plan);

/* Compiles nothing and allocates nothing, except in the first run of each of these kinds:
 *  - The input and output overlap, so it takes room for a copy of the output.
 *  - The output has the type that it would have if derivatives kept their input's. They then do.
 *  - A stage needs white, and the input's floats do not run from 0 to 1 (or its s16 to 32767).
 *    Each run reads the samples to find that out; see "White" in docs/stages.md.
 * A run that sfumo_plan_explain() shows in pieces allocates a few rows, or in place that copy.
 * After a failure the output's contents are unspecified. */
SFUMO_API sfumo_status sfumo_plan_run(sfumo_plan *plan, const sfumo_tensor *input,
                                      const sfumo_tensor *output, const sfumo_run_options *options);

/* ---- Plans with further inputs or outputs, or for a batch or a region ---- */

/* A NULL name is the input "in", or the graph's last result. */
typedef struct sfumo_named_tensor {
    const char *name;
    sfumo_tensor tensor;
} sfumo_named_tensor;

/* Grey pictures may lack the axis of channels. A further input without the first axis is shared by
 * all the items. Outputs have the same layout. */
typedef enum sfumo_batch { SFUMO_NO_BATCH, SFUMO_NHWC, SFUMO_NCHW } sfumo_batch;

/* Columns and rows of a picture, or of each picture of a batch. */
typedef struct sfumo_rect {
    int64_t x, y, width, height;
} sfumo_rect;

typedef struct sfumo_plan_options {
    sfumo_batch batch; /* "in" is a stack of pictures, each processed on its own */
    bool has_alpha; /* the last of the 2 or 4 channels of "in" is alpha; in floats, 1 is opaque */
    /* Only this part of the result is computed, and of each further result of the same size. Plan
     * with the shapes of the whole inputs, and run on the parts that sfumo_plan_needs() names. */
    sfumo_rect region;
    uint64_t reserved[11];
} sfumo_plan_options;

/* These three are as those above, and take every input or output, in any order. */
SFUMO_API sfumo_status sfumo_plan_create_named(sfumo_device *device, sfumo_graph *graph,
                                               const sfumo_named_tensor *inputs, int input_count,
                                               const sfumo_plan_options *options,
                                               sfumo_plan **plan);
SFUMO_API sfumo_tensor sfumo_plan_output_named(const sfumo_plan *plan, const char *name);
SFUMO_API sfumo_status sfumo_plan_run_named(sfumo_plan *plan, const sfumo_named_tensor *inputs,
                                            int input_count, const sfumo_named_tensor *outputs,
                                            int output_count, const sfumo_run_options *options);

/* The part of an input that the plan takes: all of it, unless the plan is for a region.
 * All zero for an unknown name. */
SFUMO_API sfumo_rect sfumo_plan_needs(const sfumo_plan *plan, const char *name);

/* ---- Checking a device against the reference, as `sfumo verify` does ---- */

typedef struct sfumo_verify_options {
    sfumo_batch batch;
    bool has_alpha; /* these two are as for a plan */
    bool full;      /* check all of a large network's result, however long the reference takes */
    int (*progress)(void *user, double done); /* of each of its runs; non-zero cancels */
    void *user;
    uint64_t reserved[7];
} sfumo_verify_options;

typedef struct sfumo_verdict {
    bool mismatch;
    bool cropped;                /* both sides ran a network on a crop instead */
    int windows;                 /* of a network's result; 0 unless only these were compared */
    int64_t compared, differing; /* samples, of all the outputs */
    double largest, tolerance;   /* errors. Only networks have a tolerance */
    struct {
        int64_t x, y, channel;
    } first[5]; /* `listed` samples that are beyond it */
    int listed;
    char cause[256]; /* of a mismatch: the first stage or layer that diverges */
    uint64_t reserved[4];
} sfumo_verdict;

/* The inputs are in host memory. A mismatch is no failure of the call: see the verdict. */
SFUMO_API sfumo_status sfumo_verify(sfumo_device *device, sfumo_graph *graph,
                                    const sfumo_named_tensor *inputs, int input_count,
                                    const sfumo_verify_options *options, sfumo_verdict *verdict);

/* ---- One call: build, plan and run. `output` may be `input`; `device` may be NULL. ---- */

/* Where fp16 overflows, these run again in fp32. They wait for a network in fp16, and for one that
 * gives integers, which fails on NaN. */

SFUMO_API sfumo_status sfumo_apply(sfumo_device *device, const sfumo_tensor *input,
                                   const sfumo_tensor *output, const char *pipeline);
SFUMO_API sfumo_status sfumo_blur(sfumo_device *device, const sfumo_tensor *input,
                                  const sfumo_tensor *output, const sfumo_blur_options *options);
SFUMO_API sfumo_status sfumo_upscale(sfumo_device *device, const sfumo_tensor *input,
                                     const sfumo_tensor *output,
                                     const sfumo_upscale_options *options);

#ifdef __cplusplus
}
#endif

#endif
