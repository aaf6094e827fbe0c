/* Samples that a file marks as missing stay so in each result, and no other sample becomes so. */
#pragma once

#include "ir/levels.h"

/* Appends the expression as a node on `inputs`. Its result is as large as the first of them, and
 * has no axis of channels if `channels` is 0. */
sfumo_status sf_emit_code(sf_program *program, sf_assembler *code, const int *results,
                          int result_count, sf_value *const *inputs, int input_count, int channels,
                          sfumo_type type);

/* A mask: whether a sample of a picture with that meaning is missing. */
int sf_is_missing(sf_assembler *code, const sf_meaning *meaning, int sample);

/* Gives a meaning the nearest no-data value that `type` holds. NaN becomes the lowest integer,
 * and f16, whose steps are coarse, takes NaN. */
void sf_fit_no_data(sf_meaning *meaning, sfumo_type type);

/* A result in a new, signed type may well have a value that marked its input, such as 0. This gives
 * it NaN instead, to be fitted. */
void sf_widen_no_data(sf_meaning *meaning, sfumo_type from, sfumo_type to);

/* The no-data value where the mask `missing` is set. Elsewhere it is `value`, or the next value of
 * `type` if that would pass for missing. */
int sf_mark_missing(sf_assembler *code, const sf_meaning *meaning, sfumo_type type, int missing,
                    int value);

/* Marks each of `count` results as missing where a sample that it depends on is. A test for the
 * no-data value does not count. `inputs` are the meanings of the node's, and the latest result,
 * which the code is to fill, gets a no-data value if any has one. */
sfumo_status sf_spread_no_data(sf_program *program, sf_assembler *code, const sf_result *inputs,
                               int input_count, int *results, int count);

/* Marks the latest result as missing where `source` is, a picture of the same size. If that has
 * more colours, any of them counts. Without a no-data value it does nothing. */
sfumo_status sf_carry_no_data(sf_program *program, sf_value *source);
