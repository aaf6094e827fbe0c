/* The FPGA program's source, and what its design implies. */
#include "fpga/fpga.h"

enum { MAX_ARGUMENT_BYTES = 256 }; /* on Intel's boards */

_Static_assert(SF_MAX(sizeof(sf_fpga_strip), sizeof(sf_fpga_copy)) +
                       SF_FPGA_BUFFERS * sizeof(uint64_t) <=
                   MAX_ARGUMENT_BYTES,
               "the arguments fit every board");

/* Stored binaries know the public enumerations by these numbers. */
_Static_assert(SF_FPGA_U8 == SFUMO_U8 && SF_FPGA_U16 == SFUMO_U16 && SF_FPGA_S16 == SFUMO_S16 &&
                   SF_FPGA_F32 == SFUMO_F32,
               "the types are those of interface 1");
_Static_assert(SF_FPGA_REFLECT == SFUMO_BORDER_REFLECT &&
                   SF_FPGA_REPLICATE == SFUMO_BORDER_REPLICATE &&
                   SF_FPGA_WRAP == SFUMO_BORDER_WRAP && SF_FPGA_CONSTANT == SFUMO_BORDER_CONSTANT,
               "the borders are those of interface 1");
_Static_assert(sizeof(sf_fpga_design) == 36 && sizeof(sf_fpga_view) == 48 &&
                   sizeof(sf_fpga_strip) == 200 && sizeof(sf_fpga_copy) == 224,
               "the structs are those of interface 1");

const char *const sf_fpga_names[] = {"separable",    "filter",  "separable_float",
                                     "filter_float", "corners", "slice"};

typedef struct field {
    const char *macro, *option;
    size_t offset;
    int low, high;
} field;

#define FIELD(name) offsetof(sf_fpga_design, name)

static const field fields[] = {
    {"KERNELS", "kernels", FIELD(kernels), 1, (1 << SF_FPGA_KERNELS) - 1},
    {"PIXELS", "pixels", FIELD(pixels), 1, 32},
    {"MAX_CHANNELS", "max-channels", FIELD(channels), 1, SF_FPGA_MAX_CHANNELS},
    {"MAX_BITS", "max-bits", FIELD(bits), 8, 16},
    {"MAX_WIDTH", "max-width", FIELD(width), 16, 8192},
    {"MAX_TAPS", "max-taps", FIELD(taps), 3, 63},
    {"MAX_SIDE", "max-filter", FIELD(side), 3, 15},
    {"MAX_RADIUS", "max-radius", FIELD(radius), 2, 9},
};

static int value_of(const sf_fpga_design *design, const field *field) {
    return *(const int *)((const char *)design + field->offset);
}

sfumo_status sf_check_design(const sf_fpga_design *design) {
    if (design->bits != 8 && design->bits != 16)
        return SF_FAIL(SFUMO_BAD_ARGUMENT, "--max-bits must be 8 or 16, not %d", design->bits);
    for (const field *field = fields; field < fields + SF_COUNT(fields); field++)
        if (value_of(design, field) < field->low || value_of(design, field) > field->high)
            return SF_FAIL(SFUMO_BAD_ARGUMENT, "--%s must be from %d to %d, not %d", field->option,
                           field->low, field->high, value_of(design, field));
    return SFUMO_OK;
}

static bool is_dense(sf_fpga_kernel kernel) {
    return kernel == SF_FPGA_FILTER || kernel == SF_FPGA_FILTER_FLOAT;
}

static bool is_real(sf_fpga_kernel kernel) {
    return kernel > SF_FPGA_FILTER;
}

void sf_write_fpga_source(const sf_fpga_design *design, sf_text *text) {
    sf_append(text, "/* sfumo " SF_VERSION ": the kernels for FPGAs. */\n");
    for (const field *field = fields; field < fields + SF_COUNT(fields); field++)
        sf_append(text, "#define %s %d\n", field->macro, value_of(design, field));
    static const char *const headers[] = {"arithmetic.h", "interface.h", "prelude.h", "stream.h"};
    for (int i = 0; i < SF_COUNT(headers); i++)
        sf_append(text, "\n%s", sf_fpga_source(headers[i]));
    for (int kernel = 0; kernel < SF_FPGA_KERNELS; kernel++) {
        const char *file = kernel == SF_FPGA_SLICE     ? "slice.cl"
                           : kernel == SF_FPGA_CORNERS ? "corners.cl"
                                                       : "filter.cl";
        if (sf_fpga_has(design, kernel))
            sf_append(text,
                      "\n#define NAME " SF_FPGA_PREFIX "%s\n#define DENSE %d\n#define REAL %d\n"
                      "%s#undef NAME\n#undef DENSE\n#undef REAL\n",
                      sf_fpga_names[kernel], is_dense(kernel), is_real(kernel),
                      sf_fpga_source(file));
    }
}

sf_fpga_shape sf_fpga_shape_of(const sf_fpga_design *design, sf_fpga_kernel kernel) {
    int channels = kernel == SF_FPGA_CORNERS ? 1 : design->channels;
    int lanes = design->pixels * channels;
    int side = kernel == SF_FPGA_CORNERS ? 2 * design->radius + 1
               : is_dense(kernel)        ? design->side
                                         : design->taps;
    int64_t turns = sf_fpga_turns(sf_fpga_strip_samples(design, lanes),
                                  sf_fpga_lead(side, channels, lanes), lanes);
    return (sf_fpga_shape){lanes, side,
                           turns * lanes * (side - 1) * (is_real(kernel) ? 4 : design->bits / 8)};
}
