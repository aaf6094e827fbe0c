/* A warp. A block takes `tiles` tiles side by side, and a thread RUN neighbouring pixels at a time.
 * A turned tile reads many rows, so the box under it is first staged in shared memory, if it fits.
 *
 * BY_MAP       whether the guide is a map
 * NUMBERS      in a guide of GUIDE_TYPE: 1 for an angle, 6 or 9 for a matrix, or 0
 * PROJECTIVE   whether W can be other than 1
 * BOX_BYTES    the room for a box */
#define TILE SF_WARP_TILE
#define ACROSS (TILE / RUN)

INLINE sf_pair read_number(GLOBAL const uchar *guide, const sf_view *view, int index) {
    guide += view->offset + index / 3 * view->row + index % 3 * view->pixel;
    if (GUIDE_TYPE != F64)
        return sf_single(GUIDE_TYPE == S64 ? (float)READ(long, guide)
                                           : read_sample(GUIDE_TYPE, guide));
    const ulong bits = READ(ulong, guide); /* as sf_split_double() */
    const float high = double_to_float(bits & ~(ulong)0x1fffffff);
    return sf_pair_of(high, (float)((uint)bits & 0x1fffffff) * 0x1p-52f *
                                as_float(as_uint(high) & 0xff800000u));
}

INLINE sf_frame find_frame(GLOBAL const uchar *guide, const sf_warp_arguments *a, int left,
                           int top) {
    const sf_warp_sides sides = {a->in.width, a->in.height, a->out.width, a->out.height};
    sf_matrix m = a->matrix;
    if (NUMBERS == 1)
        m = sf_warp_by_angle(read_number(guide, &a->guide, 0), sides);
    if (NUMBERS > 1) {
        REPEAT(i, 9)
            m.at[i] = i < NUMBERS ? read_number(guide, &a->guide, i) : sf_single(i == 8);
        m = sf_warp_by(m, a->is_inverse, sides);
    }
    return sf_frame_at(&m, left, top);
}

/* Far from overflow, this one step is all that NVIDIA's exact reciprocal does. */
INLINE float reciprocal(float w, bool is_tame) {
#if PTX
    if (is_tame) {
        float estimate;
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(w));
        return FUSED(estimate, FUSED(-w, estimate, 1.0f), estimate);
    }
#endif
    return w > 0 ? divide_exactly(1, w) : SF_NAN;
}

/* Of the pixel (i, j) from a tile's centre. */
INLINE void find_position(float *at, const float *m, float i, float j, bool is_tame) {
    const float scale = PROJECTIVE ? reciprocal(sf_frame_row(m + 6, i, j), is_tame) : 1;
    REPEAT(axis, 2)
        at[axis] = PROJECTIVE ? sf_frame_row(m + 3 * axis, i, j) * scale
                              : sf_frame_row(m + 3 * axis, i, j);
}

INLINE void read_positions(float (*at)[2], GLOBAL const uchar *map, const sf_warp_arguments *a,
                           int x, int y) {
    const sf_view *view = &a->guide;
    if (RUN > 1 && view->pitch && x + RUN <= view->width) {
        read_floats(map + view->offset + (long)y * view->pitch + x * 8, at[0], 2 * RUN);
        return;
    }
    REPEAT(n, RUN)
        REPEAT(axis, 2)
            at[n][axis] =
                READ(float, map + view->offset + y * view->row +
                                min(x + n, view->width - 1) * view->pixel + axis * view->sample);
}

INLINE void write_pixels(GLOBAL uchar *out, const sf_warp_arguments *a, int x, int y,
                         const uint *bits) {
    if (RUN * PIXEL % 4 == 0 && a->out.pitch && x + RUN <= a->out.width) {
        write_words(TYPE, out + a->out.offset + (long)y * a->out.pitch + x * PIXEL, RUN * PIXEL,
                    bits, 0);
        return;
    }
    REPEAT(i, RUN * CHANNELS)
        if (x + i / CHANNELS < a->out.width)
            write_element(out, a, x + i / CHANNELS, y, i % CHANNELS, bits[i]);
}

/* A run straight from the input. */
INLINE void warp_directly(GLOBAL const uchar *in, GLOBAL uchar *out, const sf_warp_arguments *a,
                          int x, int y, const int *origin, float (*at)[2]) {
    const source from = {0, in, a->in.row};
    bool inside =
        SIZE < 8 && is_packed(&a->in) && (PIXEL % 4 || (a->in.offset | a->in.row) % 4 == 0);
    bool outside = SIZE < 8 && a->border == CONSTANT;
    place across[RUN], down[RUN];
    REPEAT(n, RUN) { /* NaN is placed far outside */
        across[n] = place_anywhere(at[n][0]), down[n] = place_anywhere(at[n][1]);
        across[n].first += origin[0], down[n].first += origin[1];
        inside &= (uint)across[n].first < (uint)max(a->in.width - (TAPS + SLACK - 1), 0) &&
                  (uint)down[n].first < (uint)max(a->in.height - (TAPS - 1), 0);
    }
    uint bits[RUN * CHANNELS];
    if (inside) {
        REPEAT(n, RUN)
            mix_inside(bits + n * CHANNELS, false, from,
                       a->in.offset + down[n].first * a->in.row + across[n].first * PIXEL,
                       across[n].past, down[n].past);
    } else {
        REPEAT(n, RUN)
            outside &= (uint)(across[n].first + TAPS) >= (uint)(a->in.width + TAPS) ||
                       (uint)(down[n].first + TAPS) >= (uint)(a->in.height + TAPS);
        REPEAT(i, RUN * CHANNELS)
            bits[i] = fill_of(a, i % CHANNELS);
    }
    if (inside || outside) {
        write_pixels(out, a, x, y, bits);
        return;
    }
    _Pragma("unroll 1") for (int end = min(x + RUN, a->out.width); x < end; x++) {
        mix_anywhere(in, out, a, x, y, origin, at[0][0], at[0][1]);
        REPEAT(n, RUN - 1)
            at[n][0] = at[n + 1][0], at[n][1] = at[n + 1][1];
    }
}

/* Where a tile's box lies in the input, in words of 16 bytes across. */
typedef struct box {
    int left, top, words, rows, pitch;
    uint corner; /* the offset for the first taps that place_nearby() calls 0 */
} box;

/* It has no rows if the tile cannot be staged, and -1 if all of it is the fill. */
INLINE box find_box(const sf_frame *frame, const sf_warp_arguments *a) {
    const int left = frame->origin[0] + frame->low[0] - BEFORE,
              top = frame->origin[1] + frame->low[1] - BEFORE;
    const int right = frame->origin[0] + frame->high[0] + TAPS / 2 + (TAPS == 1),
              bottom = frame->origin[1] + frame->high[1] + TAPS / 2 + (TAPS == 1);
    box found = {0, top, 0, 0, 0, 0};
    if (SIZE < 8 && frame->has_box && a->border == CONSTANT &&
        (right <= 0 || bottom <= 0 || left >= a->in.width || top >= a->in.height))
        found.rows = -1;
    if (!BOX_BYTES || !frame->has_box || !a->in.pitch || (left | top) < 0 || right > a->in.width ||
        bottom > a->in.height)
        return found;
    REPEAT(axis, 2)
        if (frame->low[axis] < -NEARBY || frame->high[axis] > NEARBY)
            return found;
    found.left = left * PIXEL / 16;
    found.words = CEIL_DIV(right * PIXEL, 16) - found.left;
    found.pitch = 16 * (found.words | 1); /* odd, to spread a column over the banks */
    found.corner = ((uint)(frame->origin[1] - top) - NEARBY_EXCESS) * found.pitch +
                   ((uint)frame->origin[0] - NEARBY_EXCESS) * PIXEL - found.left * 16;
    if ((found.left + found.words) * 16 <= a->in.width * PIXEL &&
        (bottom - top) * found.pitch + 16 <= BOX_BYTES)
        found.rows = bottom - top;
    return found;
}

INLINE void stage(LOCAL uchar *to, GLOBAL const uchar *in, const sf_warp_arguments *a, box box) {
    const float per_word = 1.0f / box.words;
    in += a->in.offset + (long)box.top * a->in.pitch + box.left * 16;
    for (int n = THREAD; n < box.words * box.rows; n += THREADS) {
        const int y = (int)((n + 0.5f) * per_word), x = (n - y * box.words) * 16;
#if PTX >= 80 && defined(__CUDACC_RTC__)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                     :
                     : "r"((uint)__cvta_generic_to_shared(to + y * box.pitch + x)),
                       "l"(in + (long)y * a->in.pitch + x)
                     : "memory");
#else
        *(LOCAL uint4 *)(to + y * box.pitch + x) = READ(uint4, in + (long)y * a->in.pitch + x);
#endif
    }
#if PTX >= 80 && defined(__CUDACC_RTC__)
    asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

INLINE void warp_staged(LOCAL const uchar *staged, GLOBAL uchar *out, const sf_warp_arguments *a,
                        const sf_frame *frame, box box, int left, int top) {
    const source from = {staged, 0, box.pitch};
    /* Each 32 threads take a compact patch, whose taps meet in fewer banks. */
    const int wide = min(max(8, ACROSS * 32 / THREADS), 32), patches = ACROSS / wide,
              patch = THREAD / 32;
    const int x = (THREAD % wide + patch % patches * wide) * RUN,
              bottom = min(TILE, a->out.height - top);
    int y = THREAD % 32 / wide + patch / patches * (32 / wide);
    for (float j = y - TILE / 2; y < bottom; y += THREADS / ACROSS, j += THREADS / ACROSS) {
        uint bits[RUN * CHANNELS];
        REPEAT(n, RUN) {
            float at[2];
            find_position(at, frame->m, x + n - TILE / 2, j, true);
            const place across = place_nearby(at[0]), down = place_nearby(at[1]);
            mix_inside(
                bits + n * CHANNELS, true, from,
                (int)(box.corner + (uint)down.first * box.pitch + (uint)across.first * PIXEL),
                across.past, down.past);
        }
        write_pixels(out, a, left + x, top + y, bits);
    }
}

KERNEL {
    SHARED sf_frame frames[SF_WARP_MOST_TILES];
    SHARED box boxes[SF_WARP_MOST_TILES];
    SHARED uint4 staged[BOX_BYTES / 16 + 1];
    ENTER_ITEM();
    constants += ITEM(a) * a.guide.item;
    const int first = BLOCK_X * a.tiles * TILE, top = STRIP * TILE;
    if (!BY_MAP) {
        if (THREAD < a.tiles) {
            const sf_frame frame = find_frame(constants, &a, first + THREAD * TILE, top);
            frames[THREAD] = frame;
            boxes[THREAD] = find_box(&frame, &a);
        }
    }
    for (int tile = 0, left = first; tile < a.tiles && left < a.out.width; tile++, left += TILE) {
        sf_frame frame = {{0}};
        box box = {0};
        if (!BY_MAP) {
            BARRIER();
            frame = frames[tile], box = boxes[tile];
            stage((LOCAL uchar *)staged, in, &a, box);
            BARRIER();
        }
        if (BOX_BYTES && box.rows > 0) {
            warp_staged((LOCAL const uchar *)staged, out, &a, &frame, box, left, top);
            continue;
        }
        _Pragma("unroll 1") for (int n = THREAD; n < ACROSS * TILE; n += THREADS) {
            const int x = n % ACROSS * RUN, y = n / ACROSS;
            if (left + x >= a.out.width || top + y >= a.out.height)
                continue;
            if (box.rows < 0) {
                uint bits[RUN * CHANNELS];
                REPEAT(i, RUN * CHANNELS)
                    bits[i] = fill_of(&a, i % CHANNELS);
                write_pixels(out, &a, left + x, top + y, bits);
                continue;
            }
            float at[RUN][2];
            if (BY_MAP)
                read_positions(at, constants, &a, left + x, top + y);
            else
                REPEAT(i, RUN)
                    find_position(at[i], frame.m, x + i - TILE / 2, y - TILE / 2, false);
            warp_directly(in, out, &a, left + x, top + y, frame.origin, at);
        }
    }
}
