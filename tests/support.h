/* What the C tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "ir/levels.h"

#define assert_ok(call)                           \
    do {                                          \
        if (call)                                 \
            stop("%s: %s", #call, sfumo_error()); \
    } while (0)

#define assert_fails(call, status, words)                                 \
    do {                                                                  \
        assert_int_equal(call, status);                                   \
        if (!strstr(sfumo_error(), words))                                \
            stop("'%s' is not in the message: %s", words, sfumo_error()); \
    } while (0)

/* Fails the test. */
_Noreturn void stop(const char *format, ...) SF_PRINTF(1, 2);

/* Those in $SFUMO_TEST_DEVICES, apart by spaces, or else all that work but the reference. */
const device_names *test_devices(void);

/* Runs the tests once for each test device of the given kinds, whose name is their state. */
enum { CPUS = 1, GPUS = 2 };
int run_on_each_device(int kinds, const struct CMUnitTest *tests, int count);

sfumo_device *open_device(const char *name, sfumo_device_options options);
sfumo_graph *graph_of(const char *pipeline);

/* Packed host memory; free its data. */
sfumo_tensor new_picture(sfumo_type type, int width, int height, int channels);
void fill_with(const sfumo_tensor *picture, double value);
void fill_randomly(const sfumo_tensor *picture, uint64_t seed);

/* Runs a pipeline into new memory, and fails unless the work was launched on `device`. */
sfumo_tensor run_on(sfumo_device *device, const char *pipeline, const sfumo_tensor *input);

/* Both are packed. A tolerance of 0 demands the same bytes, NaN payloads aside. */
void assert_close(const sfumo_tensor *got, const sfumo_tensor *expected, double tolerance,
                  const char *what);

/* A folder that is removed when the program ends. */
const char *scratch_folder(void);

/* The path of a seeded random model that doubles, with awkward channel counts. */
const char *random_model(void);

/* As random_model(), with branches and every kind of layer but a rearrangement. */
const char *random_graph(void);

/* With those that a GPU has handed to the CPU, which are only of nodes in f64. */
int64_t launches_of(const sfumo_device *device);

/* As random_model(), of 1x, with attention and layer normalisation. */
const char *random_transformer(void);

/* A model that moves, multiplies, reduces, normalises and samples two channels. */
const char *tensor_model(void);

struct Sfonnx__Graph;
void save_onnx(const char *path, struct Sfonnx__Graph *graph);

/* A model that gives the samples as scores, exactly. */
const char *flattening_model(void);
