/* Prefetching into the L2 cache. A core has few loads from farther away in flight at once, so a
 * burst of prefetches would stall it: a product grants its wishes a line at a time as it goes. */
#pragma once

#include "cpu/kernels/outlet.h"

/* Keeps the compiler from deriving one address from another with further instructions. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

enum { MOST_WISHES = 64 };

typedef struct wish {
    const char *row;
    ptrdiff_t stride;
    int rows, lines; /* cache lines in each row, */
    int spacing;     /* which lie so many apart */
} wish;

/* A step that is shorter than a line fetches each line several times, which costs less than a
 * branch would. With nothing to fetch it stays on a line that is in the cache. */
typedef struct fetcher {
    const char *next;
    ptrdiff_t step;
} fetcher;

typedef struct wish_list {
    fetcher weights; /* that a product will need next */
    fetcher row;     /* of the first wish */
    const char *row_end;
    int pace, rate; /* bytes for each prefetch, and prefetches for each grant() */
    wish *first, *end;
    wish wishes[MOST_WISHES];
} wish_list;

SF_INLINE void clear_wishes(wish_list *list) {
    list->first = list->end = list->wishes;
    list->weights = list->row = (fetcher){list->row_end = (const char *)list};
    list->pace = list->rate = 0;
}

/* For rows of `count` vectors that lie `step` bytes apart. */
SF_INLINE void wish_for(wish_list *list, const void *row, ptrdiff_t count, ptrdiff_t step, int rows,
                        ptrdiff_t stride) {
    if (list->end < list->wishes + MOST_WISHES && count > 0 && step > 0 && rows > 0)
        *list->end++ = (wish){
            row, stride, rows,
            (int)SF_MIN(sf_ceil_div(count * SF_MIN(step, SF_CACHE_LINE), SF_CACHE_LINE), 1 << 20),
            (int)sf_ceil_div(step, SF_CACHE_LINE)};
}

/* For where a box of sums will go, and the operands of their formula there. */
static inline void wish_for_outlet(wish_list *list, const sf_conv *conv, const sf_outlet *outlet,
                                   place at, int width, int height) {
    if (!conv->layer->stores)
        wish_for(list, outlet->out + offset_of(outlet->steps, at), width, outlet->steps[2], height,
                 outlet->steps[1]);
    for (const sf_inlet *in = outlet->operands + 1;
         in < outlet->operands + conv->layer->operand_count; in++)
        wish_for(list, in->data + offset_of(in->steps, at), width, in->steps[2], height,
                 in->steps[1]);
}

/* Spreads the wishes over so many prefetches, or as many grants if those are too few. A row may be
 * noticed `late` prefetches after its end. */
SF_INLINE void spread_wishes(wish_list *list, int64_t prefetches, int late) {
    int64_t lines = 0;
    for (const wish *each = list->first; each < list->end; each++)
        lines += (int64_t)each->rows * each->lines, prefetches -= (int64_t)each->rows * late;
    const int64_t bytes = sf_ceil_div(lines * SF_CACHE_LINE, SF_MAX(prefetches, 1));
    list->pace = (int)SF_MIN(bytes, SF_CACHE_LINE);
    list->rate = (int)sf_ceil_div(bytes, SF_CACHE_LINE);
}

SF_INLINE fetcher next_row(wish_list *list) {
    wish *first = list->first;
    if (first == list->end) {
        list->row_end = (const char *)(list + 1);
        return (fetcher){(const char *)list};
    }
    const fetcher row = {first->row, (ptrdiff_t)list->pace * first->spacing};
    list->row_end = first->row + (ptrdiff_t)first->lines * first->spacing * SF_CACHE_LINE;
    first->row += first->stride;
    list->first += !--first->rows;
    return row;
}

SF_INLINE void fetch(fetcher *fetcher) {
    __builtin_prefetch(fetcher->next, 0, 2);
    fetcher->next += fetcher->step;
    OPAQUE(fetcher->next);
}

SF_INLINE void grant(wish_list *list) {
    fetcher row = list->row;
    for (int n = list->rate; n; n--) {
        if (row.next >= list->row_end)
            row = next_row(list);
        fetch(&row);
    }
    list->row = row;
}
