/* Storing the FPGA program, and loading it. Drivers can crash on a damaged binary, so they see one
 * of our files only after it has passed every check. docs/fpga.md gives the format. */
#include <stdlib.h>
#include <string.h>

#include "fpga/board.h"

#define MAGIC "sfumobin"

enum { FORMAT = 1 };

/* Little-endian, as every host is. The identity follows, with its zero byte, and then the driver's
 * binary. */
typedef struct header {
    char magic[sizeof MAGIC - 1];
    uint32_t format, identity_size;
    uint64_t binary_size;
    uint64_t checksum; /* of all that follows */
} header;

static sfumo_status store(const char *path, const char *identity, const sf_bytes *binary) {
    size_t identity_size = strlen(identity) + 1;
    uint64_t checksum =
        sf_hash(sf_hash(SF_HASH_SEED, identity, identity_size), binary->data, binary->size);
    header head = {MAGIC, FORMAT, (uint32_t)identity_size, binary->size, checksum};
    sf_output output;
    SF_TRY(sf_output_open(&output, path));
    fwrite(&head, sizeof head, 1, output.stream);
    fwrite(identity, 1, identity_size, output.stream);
    fwrite(binary->data, 1, binary->size, output.stream);
    return sf_output_close(&output, SFUMO_OK);
}

sfumo_status sf_store_program(sf_board *board, const sf_fpga_design *design, const char *path) {
    sf_gpu *gpu = &board->gpu;
    sf_text source = {0};
    sf_bytes binary = {0};
    sf_gpu_kernel program = {.name = SF_FPGA_DESCRIBE};
    sf_write_fpga_source(design, &source);
    sfumo_status status = source.failed ? SF_OUT_OF_MEMORY()
                                        : gpu->driver->compile(gpu, source.data, &program, &binary);
    if (!status && !binary.size)
        status = SF_FAIL(SFUMO_DEVICE_ERROR, "its runtime gives out no binaries");
    if (status)
        sf_prefix_error("%s", gpu->device.id);
    else if ((status = store(path, gpu->identity, &binary)))
        sf_prefix_error("%s", path);
    gpu->driver->unload(gpu, &program);
    free(binary.data);
    free(source.data);
    return status;
}

static bool begins_with(const sf_bytes *file, const char *magic) {
    return file->size >= strlen(magic) && !memcmp(file->data, magic, strlen(magic));
}

sfumo_status sf_unwrap_binary(const sf_bytes *file, const char *identity, sf_bytes *binary) {
    *binary = *file;
    if (begins_with(file, "\177ELF") || begins_with(file, "xclbin2")) /* .aocx, .xclbin */
        return SFUMO_OK;
    if (!begins_with(file, MAGIC))
        return SF_FAIL(SFUMO_BAD_DATA, "not a file from 'sfumo compile', an .aocx or an .xclbin");
    header head;
    if (file->size < sizeof head)
        return SF_FAIL(SFUMO_BAD_DATA, "damaged: it ends within its header");
    memcpy(&head, file->data, sizeof head);
    if (head.format != FORMAT)
        return SF_FAIL(SFUMO_BAD_DATA, "its format is version %u, and this sfumo reads version %d",
                       head.format, FORMAT);
    char *body = (char *)file->data + sizeof head;
    size_t size = file->size - sizeof head, identity_size = head.identity_size;
    if (identity_size >= size || size - identity_size != head.binary_size ||
        strlen(body) + 1 != identity_size)
        return SF_FAIL(SFUMO_BAD_DATA, "damaged: its length is not what its header says");
    if (sf_hash(SF_HASH_SEED, body, size) != head.checksum)
        return SF_FAIL(SFUMO_BAD_DATA, "damaged: its checksum is wrong");
    if (strcmp(body, identity) != 0) {
        sf_make_printable(body);
        return SF_FAIL(SFUMO_BAD_DATA, "built for another device or driver: '%.300s', not '%.300s'",
                       body, identity);
    }
    *binary = (sf_bytes){(uint8_t *)body + identity_size, size - identity_size};
    return SFUMO_OK;
}

/* Asks the program what it was built with. A page leaves room for any later version's answer. */
static sfumo_status read_design(sf_board *board) {
    sf_gpu *gpu = &board->gpu;
    sf_fpga_design *design = &board->design;
    SF_TRY(sf_reserve_arena(&gpu->device, SF_PAGE));
    void *arena = gpu->device.arena.data, *buffers[] = {arena, arena, arena, arena};
    SF_TRY(sf_gpu_launch(gpu, &board->describe, 1, 1, buffers, &(int){0}, NULL));
    SF_TRY(sf_gpu_fetch(gpu, arena, 0, design, sizeof *design));
    if (design->interface != SF_FPGA_INTERFACE)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "its kernels have interface version %d, and this sfumo needs version %d",
                       design->interface, SF_FPGA_INTERFACE);
    return sf_check_design(design) ? SF_BLAME(SFUMO_BAD_DATA, "it reports an impossible design")
                                   : SFUMO_OK;
}

static sfumo_status load(sf_board *board, const sf_bytes *file) {
    sf_bytes binary;
    SF_TRY(sf_unwrap_binary(file, board->gpu.identity, &binary));
    board->describe = (sf_gpu_kernel){.name = SF_FPGA_DESCRIBE, .argument_bytes = sizeof(int)};
    sfumo_status status = sf_opencl_load(&board->opencl, &binary, "", &board->describe);
    if (status)
        return SF_BLAME(status, "the driver does not take it as sfumo's kernels for this device");
    SF_TRY(read_design(board));
    for (int i = 0; i < SF_FPGA_KERNELS; i++) {
        sf_gpu_kernel *kernel = &board->kernels[i];
        sf_format(kernel->name, sizeof kernel->name, SF_FPGA_PREFIX "%s", sf_fpga_names[i]);
        kernel->argument_bytes = i == SF_FPGA_SLICE ? sizeof(sf_fpga_copy) : sizeof(sf_fpga_strip);
        if (sf_fpga_has(&board->design, i))
            SF_TRY(sf_opencl_find(board->describe.module, kernel));
    }
    return SFUMO_OK;
}

sfumo_status sf_load_program(sf_board *board, const char *path) {
    sf_bytes file;
    sfumo_status status = sf_read_file(path, SF_ANY_SIZE, &file);
    if (!status) {
        status = load(board, &file);
        free(file.data);
    }
    return status ? SF_BLAME(status, "%s", path) : SFUMO_OK;
}
