#include "base/stealing.h"

static uint64_t range_of(uint64_t first, uint64_t end) {
    return end << 32 | first;
}

static uint32_t first_of(uint64_t range) {
    return (uint32_t)range;
}

static uint32_t length_of(uint64_t range) {
    return (uint32_t)(range >> 32) - first_of(range);
}

void sf_deal_steps(const sf_schedule *schedule, uint32_t steps) {
    const uint64_t workers = (uint64_t)schedule->workers;
    for (uint64_t n = 0; n < workers; n++) {
        atomic_store_explicit(&schedule->each[n].is_begun, false, memory_order_relaxed);
        atomic_store_explicit(&schedule->each[n].left,
                              range_of(steps * n / workers, steps * (n + 1) / workers),
                              memory_order_relaxed);
    }
}

/* Cuts the longest range so that both its workers would end together, or takes all of one whose
 * worker has not come. Returns the far part, or an empty one. */
static uint64_t cut_longest(const sf_schedule *schedule, int worker) {
    for (;;) {
        sf_steps *longest = NULL;
        uint64_t found = 0;
        for (int n = 1; n < schedule->workers; n++) {
            sf_steps *other = &schedule->each[(worker + n) % schedule->workers];
            uint64_t left = other->left;
            if (length_of(left) > length_of(found))
                longest = other, found = left;
        }
        if (!longest)
            return 0;
        uint32_t cut = first_of(found), end = cut + length_of(found);
        if (longest->is_begun)
            cut += (length_of(found) + schedule->restart) / 2;
        if (cut >= end)
            return 0;
        if (atomic_compare_exchange_strong(&longest->left, &found, range_of(first_of(found), cut)))
            return range_of(cut, end);
    }
}

int64_t sf_take_step(const sf_schedule *schedule, int worker) {
    sf_steps *own = &schedule->each[worker];
    atomic_store_explicit(&own->is_begun, true, memory_order_relaxed);
    for (uint64_t left = own->left; length_of(left);)
        if (atomic_compare_exchange_weak(&own->left, &left, left + 1))
            return first_of(left);
    uint64_t taken = cut_longest(schedule, worker);
    if (!length_of(taken))
        return -1;
    own->left = taken + 1;
    return first_of(taken);
}
