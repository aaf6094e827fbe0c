#include "run/slabs.h"

#include "base/memory.h"
#include "os/pages.h"

enum { SLAB_BYTES = 16 << 20, SMALLEST = 64 << 10, LARGEST = SLAB_BYTES / 4 };

/* It lies at the start of its own memory. */
struct sf_slab {
    int64_t used;
    int takers;
};

bool sf_suits_slab(int64_t size) {
    return size >= SMALLEST && size < LARGEST;
}

void *sf_take_from_slab(sf_slab **slab, int64_t size) {
    if (!*slab || (*slab)->used + size > SLAB_BYTES) {
        if (!(*slab = sf_allocate_pages(SLAB_BYTES)))
            return NULL;
        **slab = (sf_slab){SF_CACHE_LINE};
    }
    char *bytes = (char *)*slab + (*slab)->used;
    (*slab)->used += sf_round_up(size, SF_CACHE_LINE);
    (*slab)->takers++;
    return bytes;
}

void sf_leave_slab(sf_slab *slab) {
    if (!--slab->takers)
        sf_free_pages(slab);
}
