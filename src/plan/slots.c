#include "plan/slots.h"

#include <stdlib.h>

enum { LISTS = 256, LEAST_PERIOD = 64 /* steps */ };

static int largest_first(const void *first, const void *second) {
    const sf_slot *a = first, *b = second;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size) : a->first - b->first;
}

/* Moves a slot above those of a list that are in its way, and the list on. */
static bool avoid(const sf_slot *slot, const sf_slot **list) {
    int64_t before = *slot->offset;
    for (const sf_slot *other; (other = *list) && *other->offset < *slot->offset + slot->size;
         *list = other->above)
        if (slot->first <= other->last && other->first <= slot->last)
            *slot->offset = SF_MAX(*slot->offset, *other->offset + other->size);
    return *slot->offset > before;
}

/* Each goes at the lowest offset that is free. Those placed so far are in lists of rising offsets:
 * one for the slots that live longer than a period, and one for the others of each period. */
int64_t sf_place_slots(sf_slot *slots, int count, int64_t base) {
    qsort(slots, (size_t)count, sizeof *slots, largest_first);
    int period = LEAST_PERIOD;
    for (int i = 0; i < count; i++)
        period = SF_MAX(period, SF_MAX(slots[i].first, slots[i].last) / LISTS + 1);
    sf_slot *brief[LISTS] = {0}, *lasting = NULL;
    int64_t top = base;
    for (sf_slot *slot = slots; slot < slots + count; slot++) {
        const sf_slot *near[LISTS + 1];
        near[0] = lasting;
        int lists = 1;
        for (int i = SF_MAX(slot->first / period - 1, 0); i <= slot->last / period; i++)
            near[lists++] = brief[i];
        *slot->offset = base;
        for (int i = 0, calm = 0; calm < lists; i = (i + 1) % lists)
            calm = avoid(slot, &near[i]) ? 1 : calm + 1;
        top = SF_MAX(top, *slot->offset + slot->size);
        sf_slot **link =
            slot->last - slot->first > period ? &lasting : &brief[slot->first / period];
        while (*link && *(*link)->offset < *slot->offset)
            link = &(*link)->above;
        slot->above = *link;
        *link = slot;
    }
    return top;
}
