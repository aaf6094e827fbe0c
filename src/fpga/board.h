/* What the parts of the FPGA backend share. */
#pragma once

#include "fpga/fpga.h"
#include "gpu/opencl/opencl.h"

typedef struct sf_board {
    union {
        sf_gpu gpu;
        sf_opencl opencl;
    };
    sf_gpu_driver driver; /* OpenCL's, with a board's own ways to launch and to pin memory */
    sf_fpga_design design;
    sf_gpu_kernel describe; /* owns the program */
    sf_gpu_kernel kernels[SF_FPGA_KERNELS];
} sf_board;

/* binary.c. The first compiles the program into a file; the second loads one. */
sfumo_status sf_store_program(sf_board *board, const sf_fpga_design *design, const char *path);
sfumo_status sf_load_program(sf_board *board, const char *path);

/* steps.c: as in sf_backend. */
const char *sf_board_declines(const sfumo_device *device, const sf_node *node);
sfumo_status sf_board_prepare(sfumo_device *device, sf_step *step, sf_heap *heap);
sfumo_status sf_board_launch(sfumo_device *device, const sf_step *step, const sf_launch *launch);
