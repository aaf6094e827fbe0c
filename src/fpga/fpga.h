/* Devices that run one program, built ahead of time: the set in kernels/. They share the OpenCL
 * driver, queue and transfers with the GPUs, but no kernel source and no struct of arguments. */
#pragma once

#include "base/file.h"
#include "base/text.h"
#include "fpga/kernels/interface.h"

/* The order is part of the interface. */
typedef enum sf_fpga_kernel {
    SF_FPGA_SEPARABLE,
    SF_FPGA_FILTER,
    SF_FPGA_SEPARABLE_FLOAT,
    SF_FPGA_FILTER_FLOAT,
    SF_FPGA_CORNERS,
    SF_FPGA_SLICE,
    SF_FPGA_KERNELS,
} sf_fpga_kernel;

/* As the user names them. In the program they have this prefix. */
extern const char *const sf_fpga_names[SF_FPGA_KERNELS];
#define SF_FPGA_PREFIX "sfumo_"
#define SF_FPGA_DESCRIBE SF_FPGA_PREFIX "describe"

static inline bool sf_fpga_has(const sf_fpga_design *design, int kernel) {
    return design->kernels >> kernel & 1;
}

/* Opens the OpenCL device that `selector` names, and loads options->binary. After a failure, close
 * `*device`. */
sfumo_status sf_open_board(const char *selector, const sfumo_device_options *options,
                           sfumo_device **device);

/* Builds the program with the compiler of that device, and stores it. */
sfumo_status sf_compile_board(const char *selector, const sf_fpga_design *design, const char *path);

/* Points `binary` at the driver's part of such a file, or at all of a vendor's. */
sfumo_status sf_unwrap_binary(const sf_bytes *file, const char *identity, sf_bytes *binary);

/* ---- design.c ---- */

/* The text of a file in kernels/, embedded by the build. */
const char *sf_fpga_source(const char *name);

/* Refuses a design whose fields are out of range. */
sfumo_status sf_check_design(const sf_fpga_design *design);

/* The whole program, which needs no other file and no compiler option. */
void sf_write_fpga_source(const sf_fpga_design *design, sf_text *text);

/* How a stencil kernel is laid out. */
typedef struct sf_fpga_shape {
    int lanes;      /* samples a clock */
    int side;       /* of its largest window */
    int64_t memory; /* bytes of line buffer */
} sf_fpga_shape;
sf_fpga_shape sf_fpga_shape_of(const sf_fpga_design *design, sf_fpga_kernel kernel);

/* The words that lead in a window of `width`, and all those of a row of `samples`. */
static inline int sf_fpga_lead(int width, int channels, int lanes) {
    return (int)sf_ceil_div((width - 1) * channels, lanes);
}

static inline int sf_fpga_turns(int samples, int lead, int lanes) {
    return SF_MAX((int)sf_ceil_div(samples, lanes) + lead, SF_FPGA_MIN_TURNS);
}

/* The most samples of a row in one strip. */
static inline int sf_fpga_strip_samples(const sf_fpga_design *design, int lanes) {
    return (int)sf_ceil_div(design->width, design->pixels) * lanes;
}
