/* The backend for FPGA boards. docs/fpga.md lists the rules that their runtimes set. */
#include <stdlib.h>

#include "fpga/board.h"

/* These end the identity in a stored file, so they are fixed. */
#define BUILD_OPTIONS "-cl-std=CL1.2 -w"

/* ---- Where a board's driver differs from a GPU's ---- */

static sfumo_status launch_one_item(sf_gpu *gpu, const sf_gpu_kernel *kernel, int across, int down,
                                    void *const *buffers, const void *arguments, double *seconds) {
    (void)across, (void)down;
    SF_TRY(sf_opencl_set_arguments(kernel, buffers, SF_FPGA_BUFFERS, arguments));
    return sf_opencl_enqueue(gpu, kernel, 1, &(size_t){1}, &(size_t){1}, seconds);
}

/* A board's DMA takes any aligned memory. */
static sfumo_status allocate(sf_gpu *gpu, sfumo_memory memory, int64_t size, void **data) {
    if (memory == SFUMO_MEMORY_DEVICE)
        return sf_opencl_driver.allocate(gpu, memory, size, data);
    return (*data = sf_allocate_pages((size_t)size)) ? SFUMO_OK : SF_OUT_OF_MEMORY();
}

static void release(sf_gpu *gpu, sfumo_memory memory, void *data) {
    if (memory == SFUMO_MEMORY_DEVICE)
        sf_opencl_driver.release(gpu, memory, data);
    else
        sf_free_pages(data);
}

/* ---- The backend ---- */

static int fuse(sfumo_device *device, const sf_node *nodes, int count) {
    (void)device, (void)count;
    return nodes->kind == SF_SUSAN ? 2 : 1; /* with its peaks */
}

static bool is_movable(const sfumo_tensor *tensor) {
    intptr_t base = tensor->memory == SFUMO_MEMORY_DEVICE ? 0 : (intptr_t)tensor->data;
    return sf_is_packed_from(tensor, 0) && (base + tensor->offset) % SF_PAGE == 0;
}

static sfumo_status copy_item(sf_gpu *gpu, const sfumo_tensor *from, const sfumo_tensor *to) {
    sfumo_tensor sides[] = {*from, *to};
    for (int i = 0; i < 2; i++) {
        if (is_movable(&sides[i]))
            continue;
        if (sides[i].memory == SFUMO_MEMORY_DEVICE)
            return SF_FAIL(SFUMO_BAD_ARGUMENT,
                           "a tensor in a board's memory can be copied only if it is packed, and "
                           "its offset is a multiple of 4096");
        sides[i].memory = SFUMO_MEMORY_HOST; /* which is staged */
    }
    return sf_gpu_copy(gpu, &sides[0], &sides[1]);
}

/* A plan starts each item of a batch on a page of its own. */
static bool has_paged_items(const sfumo_tensor *tensor) {
    return tensor->memory == SFUMO_MEMORY_DEVICE && !sf_is_packed_from(tensor, 0) &&
           sf_is_packed_from(tensor, 1) && tensor->strides[0] % SF_PAGE == 0;
}

static sfumo_status copy(sfumo_device *device, const sfumo_tensor *from, const sfumo_tensor *to) {
    sf_gpu *gpu = (sf_gpu *)device;
    SF_TRY(sf_gpu_health(gpu));
    if (!has_paged_items(from) && !has_paged_items(to))
        return copy_item(gpu, from, to);
    sfumo_tensor source = *from, target = *to;
    source.shape[0] = target.shape[0] = 1;
    for (int64_t item = 0; item < from->shape[0]; item++) {
        source.offset = from->offset + item * from->strides[0];
        target.offset = to->offset + item * to->strides[0];
        SF_TRY(copy_item(gpu, &source, &target));
    }
    return SFUMO_OK;
}

static sfumo_status finish(sfumo_device *device) {
    SF_TRY(sf_gpu_health((sf_gpu *)device));
    return sf_gpu_finish((sf_gpu *)device);
}

static void close_board(sfumo_device *device) {
    sf_board *board = (sf_board *)device;
    if (board->describe.module && !finish(device)) {
        for (int i = 0; i < SF_FPGA_KERNELS; i++)
            board->driver.unload(&board->gpu, &board->kernels[i]);
        board->driver.unload(&board->gpu, &board->describe);
    }
    sf_gpu_stop(&board->gpu);
}

static sfumo_status connect_board(const char *selector, const sfumo_device_options *options,
                                  sfumo_device **device) {
    static const sf_backend backend = {.close = close_board,
                                       .declines = sf_board_declines,
                                       .fuse = fuse,
                                       .prepare = sf_board_prepare,
                                       .launch = sf_board_launch,
                                       .allocate = sf_gpu_allocate,
                                       .release = sf_gpu_release,
                                       .copy = copy,
                                       .finish = finish};
    sf_opencl_entry entry;
    SF_TRY(sf_find_opencl(selector, options->binary, &entry));
    sf_board *board = sf_device_create(sizeof *board, &backend, options);
    if (!board)
        return SF_OUT_OF_MEMORY();
    *device = &board->gpu.device;
    board->gpu.device.moves_pages = true;
    board->gpu.driver = &board->driver;
    board->driver = sf_opencl_driver;
    board->driver.launch = launch_one_item;
    board->driver.allocate = allocate;
    board->driver.release = release;
    return sf_connect_opencl(&board->opencl, &entry, BUILD_OPTIONS);
}

sfumo_status sf_open_board(const char *selector, const sfumo_device_options *options,
                           sfumo_device **device) {
    SF_TRY(connect_board(selector, options, device));
    SF_TRY(sf_gpu_start_queue((sf_gpu *)*device));
    return sf_load_program((sf_board *)*device, options->binary);
}

sfumo_status sf_compile_board(const char *selector, const sf_fpga_design *design,
                              const char *path) {
    sfumo_device *device = NULL;
    sfumo_status status = connect_board(selector, &(sfumo_device_options){0}, &device);
    if (status)
        sf_prefix_error("device opencl%s%s", selector ? ":" : "", selector ? selector : "");
    else
        status = sf_store_program((sf_board *)device, design, path);
    sfumo_device_close(device);
    return status;
}
