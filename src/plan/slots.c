#include "plan/slots.h"

#include <stdlib.h>

static int largest_first(const void *first, const void *second) {
    const sf_slot *a = first, *b = second;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size) : a->first - b->first;
}

/* Each goes at the lowest offset that is free. Those placed so far are kept in rising order. */
int64_t sf_place_slots(sf_slot *slots, int count, int64_t base) {
    qsort(slots, (size_t)count, sizeof *slots, largest_first);
    int64_t top = base;
    for (int i = 0; i < count; i++) {
        sf_slot slot = slots[i];
        int64_t offset = base;
        for (int j = 0; j < i && *slots[j].offset < offset + slot.size; j++)
            if (slot.first <= slots[j].last && slots[j].first <= slot.last)
                offset = SF_MAX(offset, *slots[j].offset + slots[j].size);
        *slot.offset = offset;
        top = SF_MAX(top, offset + slot.size);
        int at = i;
        for (; at && *slots[at - 1].offset > offset; at--)
            slots[at] = slots[at - 1];
        slots[at] = slot;
    }
    return top;
}
