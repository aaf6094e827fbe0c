/* A lookup. A thread takes one piece of each of ROWS rows. The table is the kernel's constants.
 *
 * TYPE, ENTRY_SIZE  of the samples, and the bytes of an entry
 * COLUMNS           of the table
 * IS_HELD           the table is small, so a block first copies it to shared memory
 * IS_TILED          it has a row for each tile */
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

/* As sf_tiles_around(), with the offsets of the two tiles' tables. */
typedef struct between {
    int first, second;
    float weight;
} between;

INLINE between tiles_around(const sf_lookup_arguments *a, int axis, int at) {
    float position = (float)(at + a->origins[axis]) * a->reciprocals[axis] - 0.5f,
          cell = floor(position);
    int step = (int)a->table.row * (axis ? 1 : a->counts[1]);
    between found = {max((int)cell, 0) * step, min((int)cell + 1, a->counts[axis] - 1) * step,
                     position - cell};
    return found;
}

INLINE float blend_along(GLOBAL const uchar *table, between across) {
    return small_to_float(READ(entry, table + across.first)) * (1 - across.weight) +
           small_to_float(READ(entry, table + across.second)) * across.weight;
}

/* Of sample `x` of row `y`. */
INLINE entry look_up(const sf_lookup_arguments *a, GLOBAL const uchar *table,
                     LOCAL const entry *held, int x, int y, uint bits) {
    int level = TYPE == S16 ? bits ^ 0x8000 : bits, column = (uint)x % COLUMNS;
    if (IS_HELD)
        return held[column * 256 + level];
    if (!IS_TILED)
        return READ(entry, table + level * a->table.row + column * a->table.pixel);
    between down = tiles_around(a, 0, y), across = tiles_around(a, 1, x);
    table += level * SIZE;
    return (entry)as_uint(blend_along(table + down.first, across) * (1 - down.weight) +
                          blend_along(table + down.second, across) * down.weight + SF_ROUNDER);
}

INLINE result look_up_piece(const sf_lookup_arguments *a, GLOBAL const uchar *table,
                            LOCAL const entry *held, int x, int y, piece samples) {
    result found = {0};
    REPEAT(i, SAMPLES) {
        uint word = samples.words[i * SIZE / 4];
        ulong bits = look_up(a, table, held, x + i, y,
                             SIZE == 1 ? pick_bytes(word, 0, 0x4440 + i % 4)
                                       : word >> 16 * (i % 2) & 0xffff);
        found.words[i * ENTRY_SIZE / 4] += (uint)bits << 8 * (i * ENTRY_SIZE % 4);
        if (ENTRY_SIZE == 8)
            found.words[2 * i + 1] = (uint)(bits >> 32);
    }
    return found;
}

KERNEL {
    SHARED entry held[IS_HELD ? 256 * COLUMNS : 1];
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
#if IS_HELD
    for (int i = THREAD; i < 256 * COLUMNS; i += THREADS)
        held[i] = READ(entry, table + i % 256 * a.table.row + i / 256 * a.table.pixel);
    BARRIER();
#endif
    if (is_whole) {
        REPEAT(r, ROWS)
            if (top + r < a.in.height)
                WRITE(result, out + a.out.offset + (long)(top + r) * a.out.pitch + x * ENTRY_SIZE) =
                    look_up_piece(&a, table, held, x, top + r, pieces[r]);
        return;
    }
    for (int y = top; y < min(top + ROWS, a.in.height); y++)
        for (int at = x; at < min(x + SAMPLES, width); at++)
            WRITE(entry, out + sample_offset(&a.out, a.channels, at, y)) = look_up(
                &a, table, held, at, y, READ(sample, in + sample_offset(&a.in, a.channels, at, y)));
}
