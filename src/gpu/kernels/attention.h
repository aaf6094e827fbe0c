/* Finding windows and heads. A launch takes HEADS heads of DEPTH channels from FIRST_HEAD on, and
 * the heads of q, k and v start at the channels FIRST_Q, FIRST_K and FIRST_V. The result has
 * CHANNELS channels, and PADDED_CHANNELS with those that fill its planes. */
#define LEAST_NORM 1e-12f /* as SF_LEAST_NORM */
#define LOG2_E 1.44269504f
#define MINUS_INFINITY as_float(0xff800000u)

typedef struct window {
    int n, head, top, left;
} window;

INLINE int window_start(const sf_gpu_windows *windows, int index) {
    index += windows->first;
    return windows->step > 1 ? index : index * windows->length - windows->lead;
}

/* `place` counts the launch's windows in reading order. */
INLINE window window_at(const sf_attention_arguments *a, int n, int head, uint place) {
    window made = {n, FIRST_HEAD + head,
                   window_start(&a->down, (int)(place / (uint)a->across.count)),
                   window_start(&a->across, (int)(place % (uint)a->across.count))};
    return made;
}

/* The offset of a pixel of the window in a plane of the patch, or -1 outside it or unless `real`.
 */
INLINE int pixel_at(const sf_attention_arguments *a, const sf_gpu_patch *patch, const window *w,
                    int row, int column, bool real) {
    const uint y = w->top + row * a->down.step - patch->from[Y],
               x = w->left + column * a->across.step - patch->from[X];
    const int offset = (int)(y * (uint)patch->stride[Y] + x * 8 * FEATURE_BYTES);
    return real & (y < (uint)patch->size[Y]) & (x < (uint)patch->size[X]) ? offset : -1;
}

/* The offset of the patch's first pixel in a channel of the window's head. */
INLINE long channel_at(const sf_gpu_patch *patch, const window *w, int first, int channel) {
    return feature_at(patch, w->n, first + w->head * DEPTH + channel, 0, 0);
}

INLINE void write_feature(GLOBAL uchar *address, float value) {
    if (HALF)
        WRITE(ushort, address) = (ushort)float_to_half(value);
    else
        WRITE(float, address) = value;
}

/* The last head clears the channels that only pad the planes. `threads` threads share a pixel. */
INLINE void clear_padding(GLOBAL uchar *out, const sf_attention_arguments *a, const window *w,
                          int pixel, int thread, int threads) {
    if ((w->head + 1) * DEPTH != CHANNELS || pixel < 0)
        return;
    REPEAT(i, CEIL_DIV(PADDED_CHANNELS - CHANNELS, threads)) {
        const int channel = CHANNELS + i * threads + thread;
        if (channel < PADDED_CHANNELS)
            write_feature(out + feature_at(&a->out, w->n, channel, 0, 0) + pixel, 0);
    }
}

#ifdef ROWS /* A window has ROWS x COLUMNS queries, and KEY_ROWS x KEY_COLUMNS keys. */

#define QUERIES (ROWS * COLUMNS)
#define KEYS (KEY_ROWS * KEY_COLUMNS)
#define TOP_MARGIN ((KEY_ROWS - ROWS) / 2)
#define LEFT_MARGIN ((KEY_COLUMNS - COLUMNS) / 2)

INLINE int query_at(const sf_attention_arguments *a, const sf_gpu_patch *patch, const window *w,
                    uint query) {
    return pixel_at(a, patch, w, query / COLUMNS, query % COLUMNS, query < QUERIES);
}

INLINE int key_at(const sf_attention_arguments *a, const sf_gpu_patch *patch, const window *w,
                  uint key) {
    return pixel_at(a, patch, w, (int)(key / KEY_COLUMNS) - TOP_MARGIN,
                    (int)(key % KEY_COLUMNS) - LEFT_MARGIN, key < KEYS);
}

INLINE bool takes_part(const sf_attention_arguments *a, const window *w, uint key) {
    const uint y = w->top + key / KEY_COLUMNS * a->down.step,
               x = w->left + key % KEY_COLUMNS * a->across.step;
    return (key < KEYS) & (y < (uint)a->down.end + TOP_MARGIN) &
           (x < (uint)a->across.end + LEFT_MARGIN);
}

#endif
