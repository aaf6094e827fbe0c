/* A resampling in floats, as a link of a chain: its plan, and its kernels. */
#pragma once

#include "cpu/kernels.h"

enum { SF_GROUP_BYTES = 16 };        /* within which any processor shuffles bytes */
enum { SF_LEAST_SHARED = 128 };      /* samples in one call of down_pair() */
enum { SF_MOST_DOUBLED = 768 };      /* input samples in one call of double_across() */
enum { SF_TRIPLES_PERIOD = 3 * 64 }; /* bytes: whole vectors, and whole pairs of RGB pixels */

/* An sf_axis with an entry for each sample of a row. From any pixel on, the first inputs of `step`
 * samples lie within one vector. */
typedef struct sf_sample_taps {
    const int32_t *firsts, *counts;
    const float *weights; /* a row for each tap, `pitch` apart; -0 past a sample's count */
    ptrdiff_t pitch;
    int taps, channels, step;
} sf_sample_taps;

/* An axis along which bytes are enlarged by 2. From pixel `begin` to `end`, each two outputs share
 * a span, which lies one pixel on from that of the two before, and has the same weights. */
typedef struct sf_doubling {
    int begin, end, taps, channels;
    const float *weights[2];
    uint8_t zip[SF_GROUP_BYTES];           /* puts the two outputs' samples in turn */
    uint8_t triples[2][SF_TRIPLES_PERIOD]; /* then gathers RGB, from 2 bytes before and 2 after */
} sf_doubling;

/* A row that is only picked from. Each run of `pixels` is a shuffle of the group of bytes that
 * starts at its first input. */
typedef struct sf_picking {
    uint8_t (*shuffles)[SF_GROUP_BYTES];
    int pixels, size; /* the bytes of a pixel */
} sf_picking;

/* A row of bytes whose taps are sixteenths. Each group of outputs is made from one group of inputs.
 * For each of its halves, `orders` puts two inputs in every word, and `weights` has their taps. */
typedef struct sf_sixteenths {
    int32_t *firsts; /* the input's byte for each group, in every fourth entry */
    uint8_t *orders[2], *weights[2];
} sf_sixteenths;

struct sf_band;

/* Only the parts that `compute` needs are not zeros. */
typedef struct sf_resampling {
    void (*compute)(const struct sf_band *band);
    sf_sample_taps spread;
    sf_doubling doubling, doubling_down;
    sf_picking picking;
    sf_sixteenths sixteenths;
} sf_resampling;

void sf_resample_band(const struct sf_band *band);
void sf_double_band(const struct sf_band *band);
void sf_bilinear_band(const struct sf_band *band);
void sf_sixteenths_band(const struct sf_band *band);
void sf_pick_band(const struct sf_band *band);
void sf_halve_band(const struct sf_band *band);

/* Whether each output of a resampling is the mean of the next square of four inputs. */
bool sf_halves(const sf_node *node);

/* Rows that a kernel reads from sample `x` on. For each byte, it prefetches the one `ahead` on. */
typedef struct sf_source_rows {
    const void *const *rows;
    ptrdiff_t x, ahead;
    sfumo_type type;
} sf_source_rows;

/* A band whose rows each lie between two of the input, which are given from pixel 0. */
typedef struct sf_blended_rows {
    const char *top,
        *next[SF_BAND];      /* the lower of the two, or NULL if it is that of the row before */
    uint16_t below[SF_BAND]; /* its weight, in sixteenths */
    ptrdiff_t ahead;
} sf_blended_rows;

typedef struct sf_resample_kernels {
    /* Exact. The column pass for one row. */
    void (*down)(float *out, const sf_source_rows *in, const float *weights, int taps, int count);
    /* Exact. The same for two rows of integers whose spans overlap, at which the axis starts. */
    void (*down_pair)(sf_rows out, const sf_source_rows *in, const sf_axis *axis, int count);
    /* Exact. The same for a band of bytes that lies within the doubling and starts mid-pair. */
    void (*double_down)(sf_rows out, const sf_source_rows *in, const sf_doubling *doubling,
                        int count);

    /* The row pass. `in` starts at the first span, and has as many rows again to spare. */
    void (*across)(sf_rows out, sf_rows in, const sf_axis *axis, int pixels, int channels);
    /* The same, for `count` samples from sample `x` of the row. */
    void (*across_samples)(sf_rows out, sf_rows in, const sf_sample_taps *taps, ptrdiff_t x,
                           int count);
    /* The same for one row, to bytes: 2 * `count` of them. NULL if bytes are slow to shuffle. */
    void (*double_across)(uint8_t *out, const float *in, const sf_doubling *doubling, int count);

    /* These go on with the sums in `out`: of a row, and of one pixel in each row. */
    void (*down_onto)(float *out, sfumo_type type, const void *const *rows, const float *weights,
                      int taps, int count);
    void (*across_onto)(sf_rows out, sf_rows in, const float *weights, int taps, int channels);

    /* Exact. Both passes, from two rows of u8, or of f32 with a vector's worth of 1, 2 or 4
     * channels. */
    void (*halve)(void *out, const sf_source_rows *in, int channels, int count);
    /* Both passes on bytes, for spans of at most 2 and at least SF_MAX_LANES pixels. The taps have
     * four samples for each pixel, and it reads a group of bytes from each first. NULL as above. */
    void (*bilinear)(uint8_t *out, const sf_source_rows *in, const float weights[2],
                     const sf_sample_taps *taps, ptrdiff_t first, int pixels);
    /* Both passes on bytes, from sample `first`, which starts a group. It may read a group before
     * the first span. NULL as above. */
    void (*sixteenths)(sf_rows out, const sf_blended_rows *in, const sf_sixteenths *table,
                       ptrdiff_t first, int count);
    /* Gives `count` runs from run `first`. `in` is at pixel 0. NULL as above. */
    void (*pick)(char *out, const char *in, const sf_picking *picking, const sf_span *spans,
                 int first, int count);
} sf_resample_kernels;
