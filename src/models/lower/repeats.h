/* Exporters repeat the work on shapes, such as a whole mask for each block of a transformer. This
 * finds an earlier operator that did the same to the same values. */
#pragma once

#include "models/lower/rules.h"

typedef struct sf_repeats {
    bool *varies; /* for each wire: it depends on more than constants and shapes */
    struct sf_seen {
        uint64_t key;
        int wire; /* the operator's output, plus 1 */
    } * seen;
    int capacity;
} sf_repeats;

sfumo_status sf_start_repeats(const sf_model *model, sf_repeats *repeats);
void sf_free_repeats(sf_repeats *repeats);

/* Call it for each operator in turn. Returns the wire that has its result already, or SF_ABSENT. */
int sf_find_repeat(sf_repeats *repeats, const sf_net_builder *builder);
