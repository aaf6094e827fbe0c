/* 3x3 convolution on AMX, in patches of four runs that lie one above another.
 *
 * Each row of inputs serves three rows of taps from its register, and each tile of weights four
 * runs, so 12 products need 9 loads. All else happens in small pieces between the products, where
 * it costs no time: letting out the last sums, rounding the next patch's inputs, and prefetching.
 */
#include "cpu/bf16.h"

#if defined(__AVX512BW__)
#include "cpu/kernels/bf16_outlet.h"

enum {
    ROWS = SF_PATCH_ROWS,
    PLANE_SUMS = ROWS * SF_RUN,
    LINES = SF_RUN + 2,   /* in a row of a patch's sheet */
    PIECES = 2 * ROWS,    /* in which the sums of two planes are let out */
    AHEAD = 3,            /* patches, to prefetch */
    QUARTER = SF_RUN / 4, /* lines that are prefetched together */
    MOST_FETCHES = 128,
};

typedef struct patch {
    place at;
    const char *corner; /* of its inputs in the operand, or NULL if they need padding */
    char *sheets;
} patch;

/* The sums of one or two planes of a patch. */
typedef struct batch {
    vfloat sums[2 * PLANE_SUMS];
    place at;
    const sf_outlet *outlets;
    int planes;
} batch;

/* Work in `count` pieces, to be spread over some steps. */
typedef struct chore {
    int done, count, due /* in 1/65536 */, rate;
} chore;

typedef struct chores {
    chore letting, filling, fetching;
    batch *before;
    patch next;
    uint8_t filled[SF_MOST_PATCH_SHEETS]; /* those of its sheets that it cannot read in place */
    const char *fetches[MOST_FETCHES];    /* runs of lines */
} chores;

SF_INLINE chore spread(int count, int steps) {
    return (chore){0, count, 0, (count << 16) / steps + 1};
}

/* Counts a step, and returns how many pieces should then be done. */
SF_INLINE int advance(chore *chore) {
    chore->due += chore->rate;
    return SF_MIN((chore->due + 0xffff) >> 16, chore->count);
}

SF_INLINE place patch_after(const sf_conv *conv, place at) {
    return at.x + SF_RUN < conv->across.count ? (place){at.n, at.y, at.x + SF_RUN}
           : at.y + ROWS < conv->down.count   ? (place){at.n, at.y + ROWS}
                                              : (place){at.n + 1};
}

/* ---- Inputs ---- */

static void plan_next(chores *chores, const sf_bf16_conv *shared, place at, char *sheets,
                      int steps) {
    const sf_conv *conv = &shared->conv;
    const sf_patch *in = conv->launch->in;
    const int top = conv->down.first_input + at.y, left = conv->across.first_input + at.x;
    const bool is_inside =
        top >= 0 && left >= 0 && top + ROWS + 2 <= in->size[SF_Y] && left + LINES <= in->size[SF_X];
    chores->next = (patch){at, is_inside ? sf_patch_at(in, at.n, 0, top, left) : NULL};
    chores->next.sheets = sheets;
    int count = 0;
    for (int sheet = 0; sheet < shared->sheet_count; sheet++)
        if (!is_inside || !shared->in_pairs[2 * sheet])
            chores->filled[count++] = (uint8_t)sheet;
    chores->filling = spread(count * (ROWS + 2), steps);
}

static void fill_row(const sf_bf16_conv *shared, const patch *patch, int sheet, int j) {
    const sf_conv *conv = &shared->conv;
    const sf_patch *in = conv->launch->in;
    const int plane = 2 * sheet, is_alone = plane + 1 == conv->in_planes,
              y = conv->down.first_input + patch->at.y + j,
              left = conv->across.first_input + patch->at.x;
    const vfloat *low = (const vfloat *)sf_patch_at(in, patch->at.n, plane, y, left),
                 *high = low + (is_alone ? 1 : in->stride[SF_C] / VECTOR_BYTES);
    vint *lines = (vint *)(patch->sheets + sheet * SF_PATCH_SHEET_BYTES) + j * LINES;
    const unsigned width = y >= 0 && y < in->size[SF_Y] ? (unsigned)in->size[SF_X] : 0;
    const vfloat zero = {0};
    if (shared->in_pairs[plane]) {
        REPEAT(i, LINES)
            lines[i] = (vint)((unsigned)(left + i) < width ? low[i] : zero);
    } else if (patch->corner) {
        REPEAT(i, LINES - 1)
            lines[i] = to_bf16(low[i], high[i]);
        if (!is_alone)
            lines[LINES - 1] = to_bf16(low[LINES - 1], high[LINES - 1]);
    } else {
        for (int i = 0; i < LINES; i++)
            lines[i] = to_bf16((unsigned)(left + i) < width ? low[i] : zero,
                               (unsigned)(left + i + is_alone) < width ? high[i] : zero);
    }
}

/* ---- Prefetching ---- */

SF_INLINE int add_fetches(chores *chores, int count, const char *row, ptrdiff_t stride) {
    REPEAT(j, ROWS)
        chores->fetches[count + j] = row + j * stride;
    return SF_MIN(count + ROWS, MOST_FETCHES - ROWS);
}

/* The inputs that the patches above and before it did not read, and where its sums go. */
static void plan_fetches(chores *chores, const sf_bf16_conv *shared, place at, int steps) {
    const sf_conv *conv = &shared->conv;
    const sf_patch *in = conv->launch->in;
    int count = 0;
    for (int plane = 0; plane < conv->in_planes; plane += 1 + shared->in_pairs[plane])
        count = add_fetches(chores, count,
                            sf_patch_at(in, at.n, plane, conv->down.first_input + at.y + 2,
                                        conv->across.first_input + at.x + 2),
                            in->stride[SF_Y]);
    for (int plane = 0; plane < conv->planes; plane++) {
        const sf_outlet *outlet = &conv->outlets[plane];
        if (conv->keeps_places && (plane % 2 == 0 || !outlet->holds_results))
            count = add_fetches(chores, count, outlet->out + offset_of(outlet->steps, at),
                                outlet->steps[1]);
        for (const sf_inlet *other = outlet->operands + 1;
             other < outlet->operands + conv->layer->operand_count; other++)
            count = add_fetches(chores, count, other->data + offset_of(other->steps, at),
                                other->steps[1]);
    }
    chores->fetching = spread(4 * count, 2 * steps);
}

SF_INLINE void fetch_some(chores *chores) {
    int done = chores->fetching.done;
    for (const int end = advance(&chores->fetching); done < end; done++)
        REPEAT(line, QUARTER)
            __builtin_prefetch(
                chores->fetches[done >> 2] + ((done & 3) * QUARTER + line) * SF_CACHE_LINE, 0, 2);
    chores->fetching.done = done;
}

/* ---- Sums ---- */

/* A piece is half a row of both planes where that is quick, and otherwise a row of one. */
static void let_out_piece(const sf_conv *conv, batch *batch, int piece) {
    const int row = piece >> 1, part = piece & 1;
    if (!batch->planes)
        return;
    const run run = {{batch->at.n, batch->at.y + row, batch->at.x},
                     SF_MIN(conv->across.count - batch->at.x, SF_RUN)};
    vfloat *sums = batch->sums + row * SF_RUN;
    if (run.at.y >= conv->down.count)
        return;
    if (conv->is_plain && conv->keeps_places && run.count == SF_RUN) {
        let_out_half(conv, batch->outlets, batch->planes,
                     (place){run.at.n, run.at.y, run.at.x + part * HALF_RUN},
                     sums + part * HALF_RUN, PLANE_SUMS);
    } else if (part < batch->planes) {
        FOR_ISA(sf_let_out)(conv, batch->outlets + part, &run, 1, sums + part * PLANE_SUMS);
        if (part && batch->outlets->holds_results)
            store_pair(batch->outlets, run, sums, PLANE_SUMS);
    }
}

SF_INLINE void let_out_to(const sf_conv *conv, chores *chores, int end) {
    while (chores->letting.done < end)
        let_out_piece(conv, chores->before, chores->letting.done++);
}

SF_INLINE void fill_to(const sf_bf16_conv *shared, chores *chores, int end) {
    for (int *done = &chores->filling.done; *done < end; ++*done)
        fill_row(shared, &chores->next, chores->filled[*done / (ROWS + 2)], *done % (ROWS + 2));
}

/* A step takes one column of taps. Tiles 0 to 3 hold the sums, and 5 to 7 the weights. */
static void sum_plane(const sf_bf16_conv *shared, const patch *patch, const char *weights,
                      vfloat *sums, chores *chores) {
    const sf_patch *in = shared->conv.launch->in;
    ZERO_TILE(0);
    ZERO_TILE(1);
    ZERO_TILE(2);
    ZERO_TILE(3);
    for (const sf_bf16_product *product = shared->products;
         product < shared->products + shared->depth;
         product += 3, weights += 6 * SF_OPERAND_BYTES) {
        const bool in_place = patch->corner && shared->in_pairs[2 * product->sheet];
        const ptrdiff_t down = in_place ? in->stride[SF_Y] : LINES * SF_CACHE_LINE;
        const char *lines = (in_place ? patch->corner + 2 * in->stride[SF_C] * product->sheet
                                      : patch->sheets + product->sheet * SF_PATCH_SHEET_BYTES) +
                            product->across * SF_CACHE_LINE;
        STREAM_TILE(5, weights);
        LOAD_TILE(4, lines);
        DOT_TILES(4, 5, 0);
        STREAM_TILE(6, weights + 2 * SF_OPERAND_BYTES);
        LOAD_TILE(4, lines + down);
        DOT_TILES(4, 5, 1);
        DOT_TILES(4, 6, 0);
        STREAM_TILE(7, weights + 4 * SF_OPERAND_BYTES);
        LOAD_TILE(4, lines + 2 * down);
        DOT_TILES(4, 5, 2);
        DOT_TILES(4, 6, 1);
        DOT_TILES(4, 7, 0);
        fetch_some(chores);
        fill_to(shared, chores, advance(&chores->filling));
        LOAD_TILE(4, lines + 3 * down);
        DOT_TILES(4, 5, 3);
        DOT_TILES(4, 6, 2);
        DOT_TILES(4, 7, 1);
        /* The first rows are complete before the last, whose products then hide their stores. */
        const bool is_last = product + 3 == shared->products + shared->depth;
        LOAD_TILE(5, lines + 4 * down);
        if (is_last)
            STORE_TILE(sums, 0);
        DOT_TILES(5, 6, 3);
        DOT_TILES(5, 7, 2);
        LOAD_TILE(4, lines + 5 * down);
        if (is_last)
            STORE_TILE(sums + SF_RUN, 1);
        DOT_TILES(4, 7, 3);
        fetch_some(chores);
        let_out_to(&shared->conv, chores, advance(&chores->letting));
    }
    STORE_TILE(sums + 2 * SF_RUN, 2);
    STORE_TILE(sums + 3 * SF_RUN, 3);
}

void sf_convolve_bf16_patches(const sf_bf16_conv *shared, int64_t first, int64_t count,
                              char *sheets) {
    const sf_conv *conv = &shared->conv;
    const int plane_steps = shared->depth / 3, steps = plane_steps * conv->planes;
    const int64_t across = sf_ceil_div(conv->across.count, SF_RUN),
                  down = sf_ceil_div(conv->down.count, ROWS);
    place later = {(int)(first / across / down), (int)(first / across % down) * ROWS,
                   (int)(first % across) * SF_RUN};
    batch batches[2], *made = batches;
    chores chores;
    chores.before = batches + 1;
    chores.before->planes = 0;
    plan_next(&chores, shared, later, sheets, steps);
    fill_to(shared, &chores, chores.filling.count);
    for (int i = 0; i < AHEAD; i++)
        later = patch_after(conv, later);
    take_tiles();
    for (int64_t n = 1; n <= count; n++, later = patch_after(conv, later)) {
        const patch here = chores.next;
        if (n < count)
            plan_next(&chores, shared, patch_after(conv, here.at),
                      sheets + n % 2 * shared->sheet_count * SF_PATCH_SHEET_BYTES, steps);
        plan_fetches(&chores, shared, later, steps);
        for (int plane = 0; plane < conv->planes; plane += 2) {
            made->at = here.at;
            made->outlets = conv->outlets + plane;
            made->planes = SF_MIN(conv->planes - plane, 2);
            chores.letting = spread(PIECES, made->planes * plane_steps);
            for (int i = 0; i < made->planes; i++)
                sum_plane(shared, &here,
                          shared->weights + plane * sf_plane_weights(shared) + i * SF_OPERAND_BYTES,
                          made->sums + i * PLANE_SUMS, &chores);
            batch *spent = chores.before;
            chores.before = made, made = spent;
        }
    }
    release_tiles();
    chores.letting.done = 0;
    let_out_to(conv, &chores, PIECES);
}
#endif
