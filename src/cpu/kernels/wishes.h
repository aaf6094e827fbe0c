/* Prefetching into the L2 cache. A core has few loads from farther away in flight at once, so a
 * burst of prefetches would stall it: a product grants a few wishes at each plane of its inputs. */
#pragma once

#include "cpu/kernels/outlet.h"

enum { MOST_WISHES = 64 };

typedef struct wish {
    const char *row;
    ptrdiff_t stride;
    int rows, lines; /* cache lines in each row */
} wish;

typedef struct wish_list {
    const char *next; /* in the row that is being fetched, */
    int left;         /* of which so many lines remain */
    int rate;         /* lines for each grant */
    wish *first, *end;
    wish wishes[MOST_WISHES];
} wish_list;

SF_INLINE void clear_wishes(wish_list *list) {
    list->first = list->end = list->wishes;
    list->next = NULL;
    list->left = list->rate = 0;
}

SF_INLINE void wish_for(wish_list *list, const void *row, ptrdiff_t vectors, int rows,
                        ptrdiff_t stride) {
    if (list->end < list->wishes + MOST_WISHES && vectors > 0 && rows > 0)
        *list->end++ =
            (wish){row, stride, rows,
                   (int)SF_MIN(sf_ceil_div(vectors * VECTOR_BYTES, SF_CACHE_LINE), 1 << 20)};
}

/* For where a box of sums will go, and the operands of their formula there. */
static inline void wish_for_outlet(wish_list *list, const sf_conv *conv, const sf_outlet *outlet,
                                   place at, int width, int height) {
    if (conv->layer->stores)
        return;
    wish_for(list, outlet->out + offset_of(outlet->steps, at),
             width * outlet->steps[2] / VECTOR_BYTES, height, outlet->steps[1]);
    for (const sf_inlet *in = outlet->operands + 1;
         in < outlet->operands + conv->layer->operand_count; in++)
        wish_for(list, in->data + offset_of(in->steps, at), width * in->steps[2] / VECTOR_BYTES,
                 height, in->steps[1]);
}

SF_INLINE void spread_wishes(wish_list *list, int64_t grants) {
    int64_t lines = 0;
    for (const wish *each = list->first; each < list->end; each++)
        lines += (int64_t)each->rows * each->lines;
    list->rate = (int)sf_ceil_div(lines, grants);
}

SF_INLINE void grant(wish_list *list) {
    const char *next = list->next;
    int left = list->left;
    for (int n = list->rate; n; n--, left--, next += SF_CACHE_LINE) {
        if (!left) {
            wish *first = list->first;
            if (first == list->end)
                break;
            next = first->row, left = first->lines;
            first->row += first->stride;
            list->first += !--first->rows;
        }
        __builtin_prefetch(next, 0, 2);
    }
    list->next = next, list->left = left;
}
