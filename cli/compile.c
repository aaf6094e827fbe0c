/* sfumo compile: the FPGA kernels, as a binary or as source for a vendor's compiler. */
#include <stdlib.h>
#include <string.h>

#include "api/auto.h"
#include "cli.h"

#define CLOCK_HZ 240e6 /* an assumption: only synthesis can tell */

enum { FRAME_WIDTH = 1920, FRAME_HEIGHT = 1080 };

static sfumo_status parse_kernels(const char *list, int *kernels) {
    *kernels = list ? 0 : (1 << SF_FPGA_KERNELS) - 1;
    for (const char *at = list; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
        size_t length = strcspn(at, ",");
        int i = 0;
        while (i < SF_FPGA_KERNELS &&
               (strlen(sf_fpga_names[i]) != length || strncmp(at, sf_fpga_names[i], length) != 0))
            i++;
        if (i == SF_FPGA_KERNELS)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--kernels: '%.*s' is not one of " KERNEL_NAMES,
                           (int)length, at);
        *kernels |= 1 << i;
    }
    return SFUMO_OK;
}

static sfumo_status choose_design(const command *command, sf_fpga_design *design) {
    const sf_fpga_design *given = &command->design;
    *design = (sf_fpga_design){
        .interface = SF_FPGA_INTERFACE,
        .pixels = given->pixels ? given->pixels : 4,
        .channels = given->channels ? given->channels : 3,
        .bits = given->bits ? given->bits : 16,
        .width = given->width ? given->width : FRAME_WIDTH,
        .taps = given->taps ? given->taps : 15,
        .side = given->side ? given->side : 5,
        .radius = given->radius ? given->radius : 3,
    };
    SF_TRY(parse_kernels(command->kernels, &design->kernels));
    return sf_check_design(design);
}

static void write_aoc_script(const sf_fpga_design *design, sf_text *text) {
    (void)design;
    sf_append(text, "#!/bin/sh\n# Builds sfumo.aocx.\n"
                    "# Add no -fp-relaxed or -fpc: they change results.\n"
                    "set -eu\nboard=${1:?give the board}\ncd \"$(dirname \"$0\")\"\n"
                    "aoc -report -board=\"$board\" sfumo.cl -o sfumo.aocx\n");
}

static void write_vitis_script(const sf_fpga_design *design, sf_text *text) {
    sf_append(text, "#!/bin/sh\n# Builds sfumo.xclbin.\n"
                    "set -eu\nplatform=${1:?give the platform}\ncd \"$(dirname \"$0\")\"\n");
    for (int pass = 0; pass < 2; pass++) {
        if (pass)
            sf_append(text, "v++ -l -t hw --platform \"$platform\" -o sfumo.xclbin");
        for (int i = -1; i < SF_FPGA_KERNELS; i++) {
            const char *name = i < 0 ? "describe" : sf_fpga_names[i];
            if (i >= 0 && !sf_fpga_has(design, i))
                continue;
            if (pass)
                sf_append(text, " %s.xo", name);
            else
                sf_append(text,
                          "v++ -c -t hw --platform \"$platform\" -k " SF_FPGA_PREFIX
                          "%s -o %s.xo sfumo.cl\n",
                          name, name);
        }
    }
    sf_append(text, "\n");
}

static sfumo_status write_text(const char *path, const sf_text *text) {
    sf_output output;
    if (text->failed)
        return SF_OUT_OF_MEMORY();
    SF_TRY(sf_output_open(&output, path));
    fputs(text->data, output.stream);
    return sf_output_close(&output, SFUMO_OK);
}

static const struct {
    const char *name;
    void (*write)(const sf_fpga_design *design, sf_text *text);
} files[] = {{"sfumo.cl", sf_write_fpga_source},
             {"intel.sh", write_aoc_script},
             {"amd.sh", write_vitis_script}};

static sfumo_status check_paths(const command *command) {
    sfumo_status status = command->output ? sf_check_output(command->output, false) : SFUMO_OK;
    if (status)
        return SF_BLAME(status, "%s", command->output);
    for (int i = 0; command->emit && i < SF_COUNT(files); i++) {
        char path[PATH_MAX + 1]; /* so that one that is cut short is still too long */
        sf_format(path, sizeof path, "%s/%s", command->emit, files[i].name);
        if (command->output && (sf_is_same_file(path, command->output) ||
                                sf_is_same_file(command->emit, command->output)))
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "both -o and --emit would write %s",
                           command->output);
        if ((status = sf_check_output(path, true)))
            return SF_BLAME(status, "%s", path);
    }
    return SFUMO_OK;
}

static sfumo_status emit(const sf_fpga_design *design, const char *folder) {
    sfumo_status status = sf_make_folders(folder);
    for (int i = 0; !status && i < SF_COUNT(files); i++) {
        char path[PATH_MAX];
        sf_text text = {0};
        files[i].write(design, &text);
        sf_format(path, sizeof path, "%s/%s", folder, files[i].name);
        status = write_text(path, &text);
        free(text.data);
    }
    return status ? SF_BLAME(status, "%s", folder) : SFUMO_OK;
}

static sfumo_status build(const command *command, const sf_fpga_design *design) {
    const char *name = sf_device_name_or_default(command->device), *rest = name;
    if (!sf_scan_word(&rest, "opencl") || (*rest && (*rest != ':' || !rest[1])))
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "-o needs an OpenCL --device to compile for, not %s",
                       name);
    return sf_compile_board(*rest ? rest + 1 : NULL, design, command->output);
}

/* The turns that a frame with the most channels takes under the largest window. */
static double frame_turns(const sf_fpga_design *design, sf_fpga_shape shape) {
    int channels = shape.lanes / design->pixels, turns = 0;
    int most = sf_fpga_strip_samples(design, shape.lanes);
    for (int rest = FRAME_WIDTH * channels; rest > 0; rest -= most)
        turns += sf_fpga_turns(SF_MIN(rest, most), sf_fpga_lead(shape.side, channels, shape.lanes),
                               shape.lanes);
    return (double)turns * (FRAME_HEIGHT + shape.side - 1);
}

static void print_estimates(const sf_fpga_design *design, FILE *stream) {
    fprintf(stream,
            "Arithmetic, not measurement: it assumes %.0f MHz, one turn a clock, and no stalls.\n"
            "%d pixels a clock are %.0f Mpixel/s. Transfers come on top.\n\n%-16s %7s %13s %10s\n",
            CLOCK_HZ * 1e-6, design->pixels, design->pixels * CLOCK_HZ * 1e-6, "kernel", "window",
            "line buffer", "1080p");
    int64_t memory = 0;
    for (int i = 0; i < SF_FPGA_SLICE; i++) {
        if (!sf_fpga_has(design, i))
            continue;
        sf_fpga_shape shape = sf_fpga_shape_of(design, i);
        char window[16];
        sf_format(window, sizeof window, "%dx%d", shape.side, shape.side);
        fprintf(stream, "%-16s %7s %9.1f KiB %7.2f ms\n", sf_fpga_names[i], window,
                (double)shape.memory / 1024, frame_turns(design, shape) / CLOCK_HZ * 1e3);
        memory += shape.memory;
    }
    fprintf(stream, "%-24s %9.1f KiB\n", "on-chip memory", (double)memory / 1024);
}

static sfumo_status compile(const command *command) {
    sf_fpga_design design;
    if (!command->output && !command->emit)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "give -o FILE for a binary, or --emit DIR for source");
    if (command->device && !command->output)
        return SF_FAIL(SFUMO_BAD_ARGUMENT,
                       "--device is only for -o: the source from --emit suits every device");
    SF_TRY(choose_design(command, &design));
    SF_TRY(check_paths(command));
    if (command->output)
        SF_TRY(build(command, &design));
    if (command->emit)
        SF_TRY(emit(&design, command->emit));
    print_estimates(&design, command->output && !strcmp(command->output, "-") ? stderr : stdout);
    return SFUMO_OK;
}

int compile_kernels(const command *command) {
    return report(compile(command));
}
