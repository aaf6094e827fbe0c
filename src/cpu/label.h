/* Connected pixels on the CPU. A picture becomes rows of bits, in strips that threads work on
 * apart. Only the seams between strips are joined by one thread. */
#pragma once

#include "cpu/cpu.h"
#include "ir/label.h"
#include "run/turns.h"

extern const sf_cpu_method sf_cpu_labelling;

/* Bit i of word n is pixel 64 n + i. A row has whole vectors of words, and one more word on each
 * side. All that is no pixel is 0. */
enum { SF_WORD_BITS = 64 };

/* Two runs of set pixels that touch, each by its number within its row. */
typedef struct sf_contact {
    uint32_t upper, lower;
} sf_contact;

/* The gradient of one row, in a form that is the kernels' own. It takes SF_SLOPE_PARTS arrays,
 * `pitch` bytes apart, with 4 bytes a pixel and a margin of SF_SLOPE_MARGIN on each side. All zeros
 * is a row without any slope. */
enum { SF_SLOPE_PARTS = 3, SF_SLOPE_MARGIN = 128 };

typedef struct sf_thinning {
    sfumo_type type; /* of the node's input */
    bool squares;
    int channels, width;
    ptrdiff_t pitch; /* also between the planes of the channels */
    sf_edge_limits limits;
} sf_thinning;

typedef struct sf_label_kernels {
    /* Exact. Sets the bits of the bytes that are not 0, and returns how many runs they make. */
    int (*pack)(uint64_t *bits, const uint8_t *bytes, int width);
    /* Exact. Writes 255 for each set bit, and otherwise 0. */
    void (*unpack)(uint8_t *bytes, const uint64_t *bits, int width);
    /* Exact. Writes each run's label, and 0 between them. It reads a vector to each side of
     * `labels`. */
    void (*paint)(char *out, const uint64_t *bits, const uint32_t *labels, int width,
                  bool past_cache);

    /* Both return how many they list, from left to right. A run has two ends: its first pixel, and
     * the one after its last. */
    int (*list_contacts)(sf_contact *contacts, const uint64_t *upper, const uint64_t *lower,
                         int words, bool joins_corners);
    int (*list_ends)(int32_t *ends, const uint64_t *bits, int words);

    /* `rows` are planes: three rows of bytes with their border, or dx and dy. It prefetches as much
     * of `ahead` as a row of all the channels has. */
    void (*find_slopes)(char *slopes, const char *const *rows, const char *ahead,
                        const sf_thinning *thinning);
    /* Finds the ridges in the middle one of three rows. No pixel is both weak and strong. */
    void (*thin)(uint64_t *weak, uint64_t *strong, char *const *slopes,
                 const sf_thinning *thinning);
    /* Makes strong the weak pixels that touch a strong one, and a few beside those. Lists the words
     * that changed, counted from `first`, and returns how many. Without a list it returns 0. */
    int (*promote)(uint64_t *weak, uint64_t *strong, const uint64_t *above, const uint64_t *below,
                   int words, uint32_t *changed, uint32_t first);
} sf_label_kernels;

/* The same for all the pictures of a step. */
typedef struct sf_strips {
    int width, height;
    int words, stride;                   /* of a row of bits: those with pixels, and all */
    int rows, count;                     /* of a strip, and of strips */
    bool by_items;                       /* each thread takes whole pictures of a batch */
    int workers;                         /* that have scratch memory */
    int64_t picture_bytes, worker_bytes; /* of scratch memory */
} sf_strips;

/* The work on one picture. */
typedef struct sf_label_job {
    const sf_kernels *kernels;
    const sf_node *node;
    const sf_launch *launch;
    sf_strips strips;
    int64_t item;
    sfumo_tensor inputs[3], output;
    char *memory;  /* the picture's */
    char *scratch; /* that of the worker who does what lies between the passes */

    sf_thread_pool *pool; /* NULL if one worker does all of it */
    int worker;           /* that one */
} sf_label_job;

/* Hands out parts of scratch memory. Without `memory`, it only adds up their sizes. */
typedef struct sf_carver {
    char *memory;
    int64_t size;
} sf_carver;

static inline void *sf_carve(sf_carver *carver, int64_t count, size_t size) {
    char *part = carver->memory ? carver->memory + carver->size : NULL;
    carver->size += sf_round_up(count * (int64_t)size, SF_CACHE_LINE);
    return part;
}

static inline sf_span sf_rows_of_strip(const sf_strips *strips, int64_t index) {
    int first = (int)index * strips->rows;
    return (sf_span){first, SF_MIN(strips->rows, strips->height - first)};
}

static inline uint64_t *sf_bit_row(const sf_strips *strips, uint64_t *bits, int y) {
    return bits + (ptrdiff_t)y * strips->stride + 1;
}

/* The same, once the words around its pixels are 0. */
uint64_t *sf_start_bit_row(const sf_strips *strips, uint64_t *bits, int y);

/* Runs a task for each strip, with its worker's scratch memory. Returns false if the run is
 * cancelled. `context` begins with the job. */
typedef void sf_strip_task(void *context, int index, void *scratch);
bool sf_for_each_strip(void *context, sf_strip_task *task);

/* One channel of a row, with its samples side by side. */
void sf_gather_row(const sf_label_job *job, char *to, const sfumo_tensor *picture, int y,
                   int channel);

/* Where to make a row of the result: in the output if its samples lie side by side, or else in
 * `spare`, from which sf_finish_row() copies it. */
char *sf_place_row(const sf_label_job *job, int y, char *spare);
void sf_finish_row(const sf_label_job *job, int y, char *row);

/* components.c and edges.c. The first of each sets the sizes of the scratch memory. */
void sf_size_components(const sf_node *node, sf_strips *strips);
void sf_find_components(const sf_label_job *job);
void sf_size_edges(const sf_node *node, sf_strips *strips);
void sf_find_edges(const sf_label_job *job);
