/* Hands each sample that is not hidden, in a block's part of a unit, to the kernel's take().
 *
 * TYPE, CHANNELS          of the pixels; of a picture with more than four, one channel
 * COUNTED                 the first so many are reduced
 * HAS_ALPHA, HAS_NO_DATA  as in sf_reduce
 * TAKES_FLAT              a piece of equal bytes is taken at once. Otherwise `times` is always 1 */
#define SIZE SIZE_OF(TYPE)
#define PIXELS (SF_PIECE_BYTES / SIZE) /* of a piece, whose first lies at a multiple of this */

#if TYPE == F64
typedef ulong word;
#else
typedef uint word;
#endif

typedef struct reducer reducer;
INLINE void take(reducer *to, int channel, word bits, uint times);

typedef struct tile {
    GLOBAL const uchar *picture;
    int left, right, top;
    uint first, end; /* the block's pieces, counted row by row */
} tile;

INLINE tile find_tile(GLOBAL const uchar *in, const sf_reduce_arguments *a, int unit, int part) {
    int index = unit / a->bands % a->tiles, left = index % a->across * a->tile_width;
    uint first = (uint)part * a->span;
    tile found = {in + a->in.offset + unit / a->bands / a->tiles * a->in.item +
                      unit % a->bands * a->in.sample,
                  left,
                  left + a->tile_width,
                  index / a->across * a->tile_height,
                  first,
                  min(first + a->span, (uint)a->pieces * a->tile_height)};
    return found;
}

INLINE void take_pixel(reducer *to, const sf_reduce_arguments *a, const word *bits, uint times) {
    bool is_clear = HAS_ALPHA && sf_is_clear(TYPE, bits[CHANNELS - 1]);
    REPEAT(c, COUNTED) {
        bool is_missing = HAS_NO_DATA && (word)sf_key_of(TYPE, bits[c]) == (word)a->no_data;
        if ((HAS_ALPHA && c == CHANNELS - 1) || !(is_clear || is_missing))
            take(to, c, bits[c], times);
    }
}

INLINE void take_pixel_at(reducer *to, const sf_reduce_arguments *a, tile tile, int x, int y) {
    GLOBAL const uchar *pixel = tile.picture +
                                border_index(y, a->in.height, REFLECT101) * a->in.row +
                                border_index(x, a->in.width, REFLECT101) * a->in.pixel;
    word bits[CHANNELS];
    REPEAT(c, CHANNELS) {
        GLOBAL const uchar *sample = pixel + c * a->in.sample;
        bits[c] = SIZE == 1 ? *sample : SIZE == 2 ? READ(ushort, sample) : READ(word, sample);
    }
    take_pixel(to, a, bits, 1);
}

typedef struct piece {
    int x, y;
    bool is_whole; /* and so loaded */
    uint words[4 * CHANNELS];
} piece;

INLINE void load_piece(piece *to, const sf_reduce_arguments *a, tile tile, bool is_wanted) {
    to->is_whole = is_wanted && a->in.pitch && to->x >= tile.left &&
                   to->x + PIXELS <= min(tile.right, a->in.width) && to->y < a->in.height;
    if (!to->is_whole)
        return;
    GLOBAL const uchar *from = tile.picture + (long)to->y * a->in.pitch + to->x * CHANNELS * SIZE;
    REPEAT(i, CHANNELS) {
        uint4 four = READ(uint4, from + 16 * i);
        to->words[4 * i] = four.x, to->words[4 * i + 1] = four.y;
        to->words[4 * i + 2] = four.z, to->words[4 * i + 3] = four.w;
    }
}

INLINE word sample_in(const uint *words, int i) {
    return SIZE == 1   ? pick_bytes(words[i / 4], 0, 0x4440 + i % 4)
           : SIZE == 2 ? words[i / 2] >> 16 * (i % 2) & 0xffff
           : SIZE == 4 ? words[i]
                       : (word)((ulong)words[2 * i + 1] << 32 | words[2 * i]);
}

INLINE bool is_flat(const uint *words) {
    uint first = words[0];
    return !((first ^ pick_bytes(first, 0, 0)) | (first ^ words[1]) | (first ^ words[2]) |
             (first ^ words[3]));
}

/* Each piece is loaded while the one before is taken. */
INLINE void scan(reducer *to, const sf_reduce_arguments *a, tile tile) {
    const int start = tile.left / PIXELS * PIXELS, width = a->pieces * PIXELS;
    const int down = THREADS / a->pieces, along = THREADS % a->pieces * PIXELS;
    uint at = tile.first + THREAD;
    piece next = {start + (int)(at % a->pieces) * PIXELS, tile.top + (int)(at / a->pieces)};
    load_piece(&next, a, tile, at < tile.end);
    while (at < tile.end) {
        const piece now = next;
        bool wraps = next.x + along >= start + width;
        next.x += along - (wraps ? width : 0);
        next.y += down + wraps;
        load_piece(&next, a, tile, (at += THREADS) < tile.end);
        if (TAKES_FLAT && now.is_whole && is_flat(now.words)) {
            word bits[CHANNELS] = {sample_in(now.words, 0)};
            take_pixel(to, a, bits, PIXELS);
        } else if (now.is_whole) {
            REPEAT(i, PIXELS) {
                word bits[CHANNELS];
                REPEAT(c, CHANNELS)
                    bits[c] = sample_in(now.words, i * CHANNELS + c);
                take_pixel(to, a, bits, 1);
            }
        } else {
            for (int x = max(now.x, tile.left); x < min(now.x + PIXELS, tile.right); x++)
                take_pixel_at(to, a, tile, x, now.y);
        }
    }
}
