/* Checking one device's results against the reference's. */
#pragma once

#include "cli.h"
#include "ir/levels.h"

/* Outlives one check, so that devices share the reference's slow results. */
typedef struct checker {
    sfumo_graph *graph;
    sfumo_device *reference;
    sf_usage usage; /* of the current input */
    bool full;      /* never settle for windows */
    bool wants_picture;
    sfumo_tensor picture; /* u8, brighter where any device has differed more; free its data */
    struct answer *answers;
} checker;

typedef struct verdict {
    bool mismatch;
    int64_t compared, differing; /* samples */
    double largest, tolerance;
    int windows;  /* 0 unless only these were compared */
    bool cropped; /* both sides ran on a crop instead */
    struct {
        int64_t x, y, channel;
    } first[5]; /* beyond the tolerance */
    int listed;
    char cause[256]; /* of a mismatch: the first stage or layer that diverges */
} verdict;

/* Makes `image` the checker's input. */
void study_file(checker *checker, const sf_image *image);

/* Plans the whole graph for that input. */
sfumo_status plan_checked(const checker *checker, sfumo_device *device, const sfumo_tensor *input,
                          sfumo_plan **plan);

sfumo_status check_device(checker *checker, sfumo_device *device, const sfumo_tensor *input,
                          verdict *total);

/* Forgets the reference's results, which only one input has a use for. */
void forget_answers(checker *checker);

void print_verdict(FILE *stream, const char *device, const verdict *verdict);

typedef struct area {
    int64_t x, y, width, height;
} area;

/* Adds an area of two packed tensors to `verdict`, whose tolerance is set, and to `picture` unless
 * that is NULL. Axis 0 is y, axis 1 is x, and any others count as channels. */
void compare_area(const sfumo_tensor *got, const sfumo_tensor *expected, area area,
                  verdict *verdict, const sfumo_tensor *picture);

/* The whole of a tensor. */
area area_of(const sfumo_tensor *tensor);
