/* A lookup. A thread takes one piece of each of ROWS rows. The table is the kernel's constants.
 *
 * TYPE, ENTRY_SIZE  of the samples, and the bytes of an entry
 * COLUMNS           of the table
 * IS_HELD           the table is small, so a block first copies it to shared memory
 * IS_TILED          it has a row for each tile
 * CELLS             the most that a block meets along a row, if it holds them. A cell lies between
 *                   four tiles, and has their entries of a level in one word */
#define SIZE SIZE_OF(TYPE)
#define SAMPLES (SF_PIECE_BYTES / (SIZE > ENTRY_SIZE || ENTRY_SIZE == 8 ? SIZE : ENTRY_SIZE))

#if ENTRY_SIZE == 1
typedef uchar entry;
#elif ENTRY_SIZE == 2
typedef ushort entry;
#elif ENTRY_SIZE == 4
typedef uint entry;
#else
typedef ulong entry;
#endif

#if SIZE == 1
typedef uchar sample;
#else
typedef ushort sample;
#endif

typedef struct __attribute__((aligned(SAMPLES * SIZE))) piece {
    uint words[SAMPLES * SIZE / 4];
} piece;

typedef struct __attribute__((aligned(SAMPLES * ENTRY_SIZE > 8 ? 16 : 8))) result {
    uint words[SAMPLES * ENTRY_SIZE / 4];
} result;

#if IS_TILED
typedef uint held_entry;
#define HELD (2 * CELLS * 256)
#else
typedef entry held_entry;
#define HELD (COLUMNS * 256)
#endif

/* As in sf_tiles_around(). */
INLINE float among_tiles(const sf_lookup_arguments *a, int axis, int at) {
    return (float)(at + a->origins[axis]) * a->reciprocals[axis] - 0.5f;
}

INLINE int cell_of(const sf_lookup_arguments *a, int axis, int at) {
    return (int)floor(among_tiles(a, axis, at));
}

/* Corners are numbered row by row. */
INLINE uint corner_entry(const sf_lookup_arguments *a, GLOBAL const uchar *table, int down,
                         int across, int corner, int level) {
    int row = min(max(down + corner / 2, 0), a->counts[0] - 1),
        column = min(max(across + corner % 2, 0), a->counts[1] - 1);
    return READ(entry, table + ((row * a->counts[1] + column) * (int)a->table.row + level * SIZE));
}

/* Returns where cell 0 of the picture's row 0 would lie. */
INLINE int hold_cells(const sf_lookup_arguments *a, GLOBAL const uchar *table,
                      LOCAL held_entry *held, int x, int y) {
    int top = cell_of(a, 0, y), left = cell_of(a, 1, x);
    int bottom = cell_of(a, 0, y + ROWS - 1),
        right = cell_of(a, 1, min(x + THREADS * SAMPLES, a->in.width) - 1);
    for (int down = top; down <= bottom; down++) {
        for (int i = THREAD; i < (right - left + 1) * 256; i += THREADS) {
            uint four = 0;
            REPEAT(corner, 4)
                four |= corner_entry(a, table, down, left + i / 256, corner, i % 256) << 8 * corner;
            held[(down - top) * CELLS * 256 + i] = four;
        }
    }
    return -(top * CELLS + left) * 256;
}

typedef struct tables {
    GLOBAL const uchar *whole;
    LOCAL const held_entry *held;
    int origin;
} tables;

/* Of sample `x` of row `y`. */
INLINE entry look_up(const sf_lookup_arguments *a, tables in, int x, int y, uint bits) {
    int level = TYPE == S16 ? bits ^ 0x8000 : bits, column = (uint)x % COLUMNS;
    if (!IS_TILED)
        return IS_HELD ? in.held[column * 256 + level]
                       : READ(entry, in.whole + level * a->table.row + column * a->table.pixel);
    int down = cell_of(a, 0, y), across = cell_of(a, 1, x);
    float lower = among_tiles(a, 0, y) - (float)down, right = among_tiles(a, 1, x) - (float)across;
    uint four = IS_HELD ? in.held[in.origin + down * CELLS * 256 + across * 256 + level] : 0;
    float corners[4];
    REPEAT(i, 4)
        corners[i] = IS_HELD ? unpack(U8, &four, i)
                             : small_to_float(corner_entry(a, in.whole, down, across, i, level));
    return (entry)as_uint((corners[0] * (1 - right) + corners[1] * right) * (1 - lower) +
                          (corners[2] * (1 - right) + corners[3] * right) * lower + SF_ROUNDER);
}

INLINE result look_up_piece(const sf_lookup_arguments *a, tables in, int x, int y, piece samples) {
    result found = {0};
    REPEAT(i, SAMPLES) {
        uint word = samples.words[i * SIZE / 4];
        ulong bits = look_up(a, in, x + i, y,
                             SIZE == 1 ? pick_bytes(word, 0, 0x4440 + i % 4)
                                       : word >> 16 * (i % 2) & 0xffff);
        found.words[i * ENTRY_SIZE / 4] += (uint)bits << 8 * (i * ENTRY_SIZE % 4);
        if (ENTRY_SIZE == 8)
            found.words[2 * i + 1] = (uint)(bits >> 32);
    }
    return found;
}

KERNEL {
    SHARED held_entry held[IS_HELD ? HELD : 1];
    const int item = BLOCK_Y / a.strips, top = BLOCK_Y % a.strips * ROWS;
    const int x = (BLOCK_X * THREADS + THREAD) * SAMPLES, width = a.in.width * a.channels;
    const bool is_whole = a.in.pitch && a.out.pitch && x + SAMPLES <= width;
    GLOBAL const uchar *table = constants + a.table.offset + item * a.table.item;
    in += item * a.in.item, out += item * a.out.item;
    piece pieces[ROWS];
    REPEAT(r, ROWS)
        if (is_whole)
            pieces[r] =
                READ(piece, in + a.in.offset + (long)min(top + r, a.in.height - 1) * a.in.pitch +
                                x * SIZE);
    tables own = {table, held, 0};
#if IS_HELD && IS_TILED
    own.origin = hold_cells(&a, table, held, BLOCK_X * THREADS * SAMPLES, top);
    BARRIER();
#elif IS_HELD
    for (int i = THREAD; i < HELD; i += THREADS)
        held[i] = READ(entry, table + i % 256 * a.table.row + i / 256 * a.table.pixel);
    BARRIER();
#endif
    if (is_whole) {
        REPEAT(r, ROWS) {
            const int y = min(top + r, a.in.height - 1); /* a test would keep rows from sharing */
            WRITE(result, out + a.out.offset + (long)y * a.out.pitch + x * ENTRY_SIZE) =
                look_up_piece(&a, own, x, y, pieces[r]);
        }
        return;
    }
    for (int y = top; y < min(top + ROWS, a.in.height); y++)
        for (int at = x; at < min(x + SAMPLES, width); at++)
            WRITE(entry, out + sample_offset(&a.out, a.channels, at, y)) =
                look_up(&a, own, at, y, READ(sample, in + sample_offset(&a.in, a.channels, at, y)));
}
